"""Chooses among the listed tests of any kind of suite, runs them, and retries those that fail."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from msgspec import Struct, structs

from seatrial.config import keywords
from seatrial.diagnostics import sanitizers
from seatrial.host import durations, secrets
from seatrial.model.observation import Case, Observation, Round
from seatrial.model.shard import Share
from seatrial.model.text import count
from seatrial.reuse.unit import Unit
from seatrial.suites import deal
from seatrial.suites.names import is_within
from seatrial.suites.settings import SuiteStep, excludes_file, is_selected, unmatched_places
from seatrial.workspace import Workspace
from seatrial.workspace.pick import Pick

# When this many tests fail, and this share of all, the cause is no flake, and retries would only cost time.
_MASS_FAILURE = (10, 0.2)
# A group of more than a few tests gets a notice when it is this many times a shard's fair share.
_FEW, _UNEVEN = 20, 1.5


class Suite(Struct, frozen=True, kw_only=True):
    """The tests that one kind of suite has listed, and the functions that run and inspect them."""

    names: Sequence[str]
    # This holds the labels of every test, also of those that the step leaves out.
    labels: Mapping[str, Sequence[str]]
    # This runs a round. It gives a case for every name, and for any other test that had to run with them.
    run: Callable[[Round], Observation]
    # This returns the tests that may have to run before the given ones for them to pass.
    prerequisites: Callable[[Collection[str]], Collection[str]]
    # Given a test and head's reason for skipping it, this tells whether such a skip is independent of earlier tests.
    skips_by_itself: Callable[[str, str], bool] = lambda name, reason: False
    # This returns the groups of tests that have to stay together in one shard.
    tied_groups: Callable[[], Iterable[Collection[str]]] = tuple
    # This divides those of the given tests that `reuse` may skip into units, by name.
    units: Callable[[Sequence[str]], Mapping[str, Unit]] = lambda names: {}
    # This lists the parts of the given tests that have any, without running them, or None where only a run would tell.
    list_parts: Callable[[Sequence[str]], Mapping[str, tuple[str, ...] | None]] | None = None
    # This has the text of what each test runs, where that is a command.
    commands: Mapping[str, str] = {}
    # The tests may write into these directories, besides the checkout and the step's own.
    directories: Sequence[Path] = ()
    # These tests pass by making a sanitizer complain.
    expect_reports: Collection[str] = ()
    # These files were skipped or failed before their tests could be listed. The kind has announced the failures.
    unlisted: Sequence[Case] = ()


def observe(step: SuiteStep, work: Workspace, suite: Suite) -> Observation:
    """Run the tests that the step and the workspace's pick ask for, and retry those that fail."""
    pick = work.pick
    work.offer_rerun(suite.run, suite.directories)
    selected = partial(is_selected, step)
    broken = [case for case in suite.unlisted if case.outcome == "failed" and not excludes_file(step, case.name)]
    skipped = [c for c in suite.unlisted if c.outcome == "skipped" and selected(c.name) and pick.admits(c.name)]
    listed = [name for name in suite.names if selected(name) and pick.admits(name)]
    only_listed = [name for name in suite.names if is_within(name, pick.unreadable_on_head) and selected(name)]
    share = _shard_share(work, suite, listed, pick)
    wanted = set(share.names if share else listed) - pick.settled - pick.tests_of_other_shards
    inside: Mapping[str, tuple[str, ...] | None] = {}
    alone: set[str] = set()
    if pick.settled or pick.tests_of_other_shards or pick.only:
        # The parts of other shards' tests are listed too, since these facts are cached for any run.
        if suite.list_parts:
            inside = suite.list_parts([name for name in listed if name not in wanted])
        # Only a run tells whether a part that head lacks was skipped here too.
        for name, parts in inside.items():
            if parts is None or (name in pick.settled and {f"{name}::{part}" for part in parts} - pick.settled):
                wanted.add(name)
        # A test that fails on the base only for lack of its predecessors would be called inherited.
        reasons = pick.skipped_on_head
        alone = {name for name in wanted if name in reasons and suite.skips_by_itself(name, reasons[name])}
        wanted.update(filter(selected, suite.prerequisites(wanted - alone)))
    names = [name for name in suite.names if name in wanted]
    facts = (_run_tests(step, work, suite, names, share.total if share else 0)) if names else Observation()
    # Where the base has not skipped such a test just as head has, the tests before it may have a say after all.
    alike = {c.name for c in facts.cases if c.outcome == "skipped" and c.message == pick.skipped_on_head.get(c.name)}
    if lacking := set(filter(selected, suite.prerequisites(alone - alike))) - wanted if alone - alike else ():
        names = [name for name in suite.names if name in wanted or name in lacking]
        facts = _run_tests(step, work, suite, names, 0)
    others = frozenset(listed).difference(share.names if share else listed)
    tied = [group for group in suite.tied_groups() if others.intersection(group)] if others else []
    return structs.replace(
        facts,
        listed=(*listed, *only_listed),
        diagnostics=sanitizers.reports(
            work, [case for case in facts.cases if case.name not in suite.expect_reports], work.exits
        ),
        near_names=_near_names(step, work, suite) if pick.keywords and not listed else (),
        commands={name: suite.commands[name] for name in listed if name in suite.commands},
        share=share,
        tests_of_other_shards=others.union(*tied),
        cases=(*broken, *skipped, *facts.cases),
        unreadable=tuple(case.name for case in broken),
        # With -k or a file that does not load, the tests that an entry is for may only be out of sight.
        unmatched_places=() if pick.keywords or broken else _unmatched_places(step, work, suite),
        parts={name: parts for name, parts in inside.items() if parts is not None} | facts.parts,
    )


def _near_names(step: SuiteStep, work: Workspace, suite: Suite) -> tuple[str, ...]:
    """Return names like the first pattern of -k. If its file has no test, those of earlier runs stand in."""
    names = [name for name in suite.names or durations.read(work.durations) if is_selected(step, name)]
    return tuple(name for name in keywords.near(work.pick.keywords[0], names) if name not in work.pick.keywords)


def _unmatched_places(step: SuiteStep, work: Workspace, suite: Suite) -> tuple[str, ...]:
    """Return the patterns of the `place` entries that match no test. Every shard lists all tests, so each can tell."""
    # A build for the CPU may well lack the tests that need devices.
    if not any(host.devices.ids for host in work.pool.hosts):
        return ()
    # A file that skips itself, as one may that sees too few devices, stands in for its tests.
    entries = unmatched_places(step, {**{f"{file.name}::": () for file in suite.unlisted}, **suite.labels})
    return tuple(" ".join(filter(None, [one.name, one.label and f"label {one.label}"])) for one in entries)


def _shard_share(work: Workspace, suite: Suite, listed: Sequence[str], pick: Pick) -> Share | None:
    """Return this shard's share of the listed tests, and note its size, or return None if the run is not sharded."""
    if pick.shard is None:
        return None
    known = set(listed)
    tied_groups = [known.intersection(group) for group in suite.tied_groups()]
    own = deal.tests(listed, tied_groups, pick.shard.count, pick.seconds)[pick.shard.index - 1]
    work.notes.remarks.append(f"the shard {pick.shard} has {len(own):,} of {count(len(listed), 'test')}")
    largest = max(map(len, tied_groups), default=0)
    if largest > max(_FEW, _UNEVEN * len(listed) / pick.shard.count):
        work.notes.notices.append(f"has uneven shards, since {largest:,} of its {len(listed):,} tests stay together")
    # The judge checks the digest against the names in the reports, which are masked.
    digest = deal.digest(map(secrets.masked, listed))
    return Share(names=tuple(name for name in listed if name in own), total=len(listed), digest=digest)


def _run_tests(step: SuiteStep, work: Workspace, suite: Suite, names: Sequence[str], in_all_shards: int) -> Observation:
    """Run the named tests, remember their durations, retry the failures, and return the combined observation.

    Nothing is retried when too many tests fail. `in_all_shards` is the number of tests in all shards, or 0.
    """
    expected = durations.read(work.durations)
    run_first = suite.run
    if work.passes:
        from seatrial.reuse.rounds import FirstRound

        run_first = FirstRound(work, work.passes, suite.run, suite.units(names)).run
    first = run_first(Round(names, expected))
    for _ in range(work.pick.repeat - 1):
        # A repeat only shows whether a test fails, and does not find out what ran inside it.
        if first.ok and not (again := suite.run(Round(names, expected, is_repeat=True))).ok:
            first = structs.replace(again, parts=first.parts)
    durations.remember(
        work.durations, {secrets.masked(case.name): case.seconds for case in first.cases if case.seconds}
    )
    cases, parts, notices = {case.name: case for case in first.cases}, dict(first.parts), list(first.notices)
    for _ in range(step.retries):
        failed = [name for name, case in cases.items() if case.outcome == "failed"]
        if len(failed) > max(_MASS_FAILURE[0], _MASS_FAILURE[1] * max(len(cases), in_all_shards)):
            notices.append(f"retries nothing, since {len(failed):,} of {count(len(cases), 'test')} failed")
            break
        if failed:
            again = suite.run(Round(failed, expected, is_retry=True))
            retried = [case for case in again.cases if cases.get(case.name, case).outcome == "failed"]
            cases |= {case.name: tried_again(cases[case.name], case) for case in retried if case.name in cases}
            parts |= again.parts
    pool, devices = work.pool, sum(len(host.devices.ids) for host in work.pool.hosts)
    used = [count(devices, f"{pool.devices.family} device")] if devices else []
    used += [] if pool.is_local else [count(len(pool.hosts), "worker")]
    remark = f"on {' of '.join(used)}" if used else ""
    return structs.replace(first, cases=tuple(cases.values()), parts=parts, notices=tuple(notices), remark=remark)


def tried_again(failed: Case, again: Case) -> Case:
    """Return a failed test's result after one more attempt: flaky if that passed, otherwise still failed.

    It keeps the message and the log of its first failure.
    """
    outcome = "flaky" if again.outcome == "passed" else "failed"
    return structs.replace(failed, outcome=outcome, attempts=failed.attempts + again.attempts)
