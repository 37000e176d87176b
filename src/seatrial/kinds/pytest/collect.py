"""Lists a project's pytest tests, with the devices that each needs."""

from fractions import Fraction
from pathlib import Path
from typing import Any

from msgspec import Struct

from seatrial.config.keywords import files_of
from seatrial.config.needs import need_of
from seatrial.kinds.pytest import probe
from seatrial.kinds.pytest.settings import Pytest
from seatrial.kinds.pytest.waiting import WaitingProcess
from seatrial.model.devices import Need
from seatrial.model.observation import Case
from seatrial.suites.settings import excludes_file, placed
from seatrial.workspace import TEST_TIMEOUT, Workspace
from seatrial.workspace.failures import StepFailed

_USAGE = 'write devices(2), devices("all"), devices(0) or devices(1, share="1/4")'


# pytest-dependency, pytest-depends and pytest-order tie tests of different files together.
_ORDERING_MARKERS = ("dependency", "depends", "order")


class Test(Struct, frozen=True):
    """One collected pytest test, with its file, its markers and the devices it needs."""

    file: str
    # A string in place of a need says what is wrong with the test's `devices` marker.
    need: Need | str
    # Whether neither a marker nor `place` says what the test needs.
    is_guessed: bool
    # Whether a plugin's marker may make the test depend on a test of any file.
    is_tied: bool = False
    # The names of its markers.
    labels: tuple[str, ...] = ()
    # The tests of one `xdist_group` have to share a process.
    group: str | None = None
    # Its decorators may skip it with one of these reasons.
    declared_skips: tuple[str, ...] = ()


class Collection(Struct, frozen=True):
    """The result of pytest's collection of a project's tests."""

    # The tests by id, in pytest's order.
    tests: dict[str, Test]
    # The files that were skipped or failed.
    unlisted: list[Case]
    # Why one process has to run all of the tests, or None if they may be split.
    why_serial: str | None
    # The value of xdist's -n in the project's options: a count, "auto" or "logical".
    xdist_workers: int | str | None


class _Listing:
    """Follows the events of a process that lists the tests, so that a file that does not load fails at once."""

    def __init__(self, step: Pytest, work: Workspace, file: Path) -> None:
        self._step, self._work, self.file = step, work, file
        self._searched_bytes = 0
        self.broken: list[Case] = []

    def announce_broken_files(self) -> bool:
        """Announce the files that have failed since the last call, and return False to let the process run."""
        failures, self._searched_bytes = probe.failures_after(self.file, self._searched_bytes)
        for event in failures:
            self.broken.append(case := probe.case_of(event, self._work))
            if not excludes_file(self._step, case.name):
                self._work.notes.unreadable.append(case.name)
                self._work.announce(case)
        return False


def collect(step: Pytest, work: Workspace, waiting: WaitingProcess | None = None) -> Collection:
    """Run pytest's collection, and return the tests with their needs and the files that could not be listed.

    It runs in the process `waiting` if that is given, and else in one that then ends.
    """
    if waiting:
        listed = _Listing(step, work, waiting.listing)
        ended = waiting.start(listed.announce_broken_files)
    else:
        argv, file = probe.prepare(step, work, "collect", batches=None, only_files=files_of(work.pick.keywords))
        listed = _Listing(step, work, file)
        # A test's time-out is no limit for starting Python and importing a framework.
        timeout = max(work.timeout or 0, TEST_TIMEOUT)
        # Collect with every device, or a file that skips itself with fewer than two would hide its marker.
        ended = work.attempt(
            "collect tests",
            argv,
            timeout=timeout,
            need=Need(exclusive=True, only_lists=True),
            quiet=True,
            env=probe.hash_seed(work),
            look=listed.announce_broken_files,
        )
    events = list(probe.events(listed.file, ended))
    listing = next((event for event in events if "collected" in event), None)
    if ended and (listing is None or ended.code not in (0, probe.TESTS_FAILED, probe.NO_TESTS)):
        raise StepFailed("collect tests", ended.message, ended)
    assert listing
    listed.announce_broken_files()
    tests = {}
    why_serial = "pytest-cov measures them" if listing["measures_coverage"] else None
    for name, path, marker, labels, group, skips in listing["collected"]:
        amount = placed(step, name, labels)
        need = _marker_need(*marker) if marker else work.need if amount is None else need_of(amount)
        ties = [label for label in labels if label in _ORDERING_MARKERS]
        tests[name] = Test(
            path,
            need,
            is_guessed=not marker and amount is None,
            is_tied=bool(ties),
            labels=tuple(labels),
            group=group,
            declared_skips=tuple(skips),
        )
        why_serial = why_serial or next((f'some have the marker "{label}"' for label in ties), None)
    skipped = [probe.case_of(event, work) for event in events if event.get("outcome") == "skipped"]
    return Collection(tests, listed.broken + skipped, why_serial, listing["xdist_workers"])


def _marker_need(args: list[Any], keywords: dict[str, Any]) -> Need | str:
    """Return the need that the arguments of a `devices` marker state, or a usage message if they are wrong."""
    given = dict(zip(("n", "share"), args, strict=False)) | keywords
    try:
        need = need_of(given.get("n", 1))
        share = Fraction(given.get("share") or 1).limit_denominator(100)
    except (ValueError, TypeError, ArithmeticError):
        return _USAGE
    if len(args) > 2 or given.keys() - {"n", "share"} or not 0 < share <= 1:
        return _USAGE
    return Need(shares=tuple(whole * share for whole in need.shares), exclusive=need.exclusive)
