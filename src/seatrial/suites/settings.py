"""Defines the settings that every suite of tests has, and the parts of a `Kind` that suites share."""

from collections.abc import Mapping, Sequence
from typing import Annotated

from msgspec import Meta, Struct, structs

from seatrial.config.kind import USUAL_EDITS, StepClaim
from seatrial.config.needs import need_of
from seatrial.config.patterns import check_paths, name_matches
from seatrial.config.settings import Amount, Config, Step, Text, Texts
from seatrial.config.validate import within
from seatrial.model.finding import Finding


class Place(Struct, frozen=True, forbid_unknown_fields=True):
    devices: Amount
    """A count, `"all"`, or a share of one such as `"1/4"`."""
    name: Text | None = None
    """A pattern for the names of the tests."""
    label: Text | None = None
    """A pattern for one of their labels."""


Places = Annotated[
    tuple[Place, ...],
    Meta(description='a list such as [{ name = "dist_*", devices = 2 }, { label = "small", devices = "1/6" }]'),
]
Budget = Annotated[float, Meta(ge=0, le=1e7, description="a number of seconds, from 0 to 10000000")]


class SuiteStep(Step, frozen=True, kw_only=True):
    select: Texts = ()
    """Names of tests to run; by default all."""
    exclude: Texts = ()
    """Names of tests to leave out."""
    require: Texts = ()
    """Each pattern must match a test that ran."""
    quarantine: Texts = ()
    """Tests whose failure is a note."""
    repeat_budget: Budget | None = None
    """Seconds for [repeating failed tests](guides/tests.md#repeats) on both sides; by default the suite's own time, and
    at least 20. `0` repeats nothing."""
    place: Places = ()
    """[Devices for tests](guides/devices.md#what-a-test-needs), by `name` or `label`."""


# A change may edit these keys in any suite. `require`, `quarantine` and `repeat-budget` are the target's.
SUITE_EDITS = USUAL_EDITS | {"select", "exclude", "place"}
SUITE_CLAIM = StepClaim(all_cpus=False, alone=False, checkout="shared", keeps_output=False)


def validate_places(step: SuiteStep, config: Config) -> None:
    """Raise ValueError for an entry of `place` that names no test or no valid amount of devices."""
    for entry in step.place:
        if entry.name is None and entry.label is None:
            raise ValueError('"place" has an entry with neither "name" nor "label"; for all tests, set "devices"')
        with within('"place" has an entry whose "devices"'):
            need_of(entry.devices)


def validate_borrower(step: Step, tests: tuple[str, ...] | None) -> None:
    """Raise ValueError for bad patterns of test files, and for keys that only the borrowed suite can have."""
    check_paths("tests", tests or ())
    if tests == ():
        raise ValueError('has an empty "tests", so no file would be a test; list patterns, or remove the key')
    for key in ("venv", "devices", "timeout", "retries", "metric"):
        if getattr(step, key):
            raise ValueError(f'has "{key}", but its tests run with the settings of their suite; set it there')


def excludes_file(step: SuiteStep, name: str) -> bool:
    """Tell whether a file that does not load is left out. Only `exclude` can do that, since its tests are unknown."""
    return any(name_matches(name + end, *step.exclude) for end in ("", "::"))


def is_selected(step: SuiteStep, name: str) -> bool:
    """Tell whether the step's `select` and `exclude` let this test run."""
    return (not step.select or name_matches(name, *step.select)) and not name_matches(name, *step.exclude)


def quarantined(step: SuiteStep, finding: Finding) -> Finding | None:
    """Return the finding as an accepted note if it is the failure of a test in `quarantine`."""
    is_failure = finding.is_case and finding.code in ("failed", "inherited", "flaky")
    if is_failure and name_matches(finding.subject, *step.quarantine):
        return structs.replace(finding, accepted_by="seatrial.toml", reason='it is in "quarantine"')
    return None


def placed(step: SuiteStep, name: str, labels: Sequence[str]) -> int | str | None:
    """Return the `devices` of the first entry of `place` that matches the test, or None if none does.

    It is meant for a test that declares no devices itself.
    """
    return next((entry.devices for entry in step.place if _matches(entry, name, labels)), None)


def unmatched_places(step: SuiteStep, labels: Mapping[str, Sequence[str]]) -> list[Place]:
    """Return the entries of `place` that match none of the tests, which are given by name with their labels."""
    return [entry for entry in step.place if not any(_matches(entry, *test) for test in labels.items())]


def _matches(entry: Place, name: str, labels: Sequence[str]) -> bool:
    """Return whether a test with this name and these labels matches both patterns of a `place` entry."""
    has_label = entry.label is None or any(name_matches(label, entry.label) for label in labels)
    return has_label and name_matches(name, entry.name or "*")
