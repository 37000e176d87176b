"""Runs a project's pytest tests as a suite."""

import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path

from msgspec import structs

from seatrial.builds import venv
from seatrial.host import scratch
from seatrial.kinds.pytest import probe, split, waiting
from seatrial.kinds.pytest.batches import Lanes
from seatrial.kinds.pytest.collect import Test, collect
from seatrial.kinds.pytest.settings import Pytest
from seatrial.kinds.pytest.split import Split
from seatrial.kinds.pytest.waiting import WaitingProcess
from seatrial.model.grouping import grouped
from seatrial.model.observation import Case, Observation, Round
from seatrial.reuse.unit import Unit
from seatrial.suites import suite
from seatrial.suites.suite import Suite
from seatrial.workspace import Workspace


def observe(step: Pytest, work: Workspace) -> Observation:
    """Collect the project's tests, and run them in batches."""
    with _without_probe_files(work):
        first = WaitingProcess(step, work) if waiting.is_worthwhile(step, work) else None
        seen = suite.observe(step, work, open_suite(step, work, first))
        if first:
            first.dismiss()
    return seen


def open_suite(step: Pytest, work: Workspace, first: WaitingProcess | None = None) -> Suite:
    """Collect the project's tests, in the process `first` if given, and return them as a suite that is ready to run."""
    venv.require_variants_python(work)
    collection = collect(step, work, first)
    division = split.decide(step, work, collection)
    tests = division.tests

    def run_once(round: Round) -> Observation:
        with _without_probe_files(work), _shared_temporary_directory(work, division) as temporary:
            return Lanes(step, work, division, round, temporary).run(first)

    def run(round: Round) -> Observation:
        """Run one round of tests, and again with all devices those that may have skipped for lack of them."""
        facts = run_once(round)
        # Tests of several devices usually skip themselves where they see only one.
        if again := [case.name for case in facts.cases if tests[case.name].is_guessed and _may_want_more(case, work)]:
            tests.update({name: split.on_all_devices(tests[name]) for name in again})
            second = run_once(structs.replace(round, names=again))
            facts = structs.replace(
                facts,
                cases=tuple({case.name: case for case in facts.cases + second.cases}.values()),
                failure=facts.failure or second.failure,
                signatures=facts.signatures | second.signatures,
                may_rerun=facts.may_rerun | second.may_rerun,
                spans=facts.spans | second.spans,
            )
        return structs.replace(facts, notices=division.notices)

    def tied_groups() -> list[list[str]]:
        """Return the groups of tests that one shard has to run."""
        by_batch = defaultdict(list)
        for name, batch in division.batch_of.items():
            by_batch[batch].append(name)
        return list(by_batch.values())

    def units(names: Sequence[str]) -> dict[str, Unit]:
        """Return the units of reuse, which are the batches of a suite that is split."""
        if division.workers == 1:
            work.notes.notices.append('reuses no test, since one process runs them all; set workers = "auto"')
            return {}
        # Outside the checkout, a process leaves out only the files that are known to have tests, so those count too.
        files = {test.file for test in tests.values()}
        is_inside = all(Path(file).is_relative_to(work.src) for file in files)
        settings = (step, list(map(work.expand, step.args + step.paths)), None if is_inside else files)
        env = {**work.env, **probe.hash_seed(work)}
        batches = grouped((work.portable(division.batch_of[name]).removeprefix("{src}/"), name) for name in names)
        return {
            file: Unit(names=batch, settings=(settings, [tests[name] for name in batch]), env=env)
            for file, batch in batches.items()
        }

    labels = {name: test.labels for name, test in tests.items()}
    return Suite(
        names=list(tests),
        labels=labels,
        run=run,
        prerequisites=partial(_prerequisites, tests),
        skips_by_itself=lambda name, reason: _skips_by_itself(tests[name], reason),
        tied_groups=tied_groups,
        units=units,
        unlisted=collection.unlisted,
    )


@contextmanager
def _without_probe_files(work: Workspace) -> Iterator[None]:
    """Remove the probe's requests and events afterwards, since they hold test names and tracebacks unmasked."""
    try:
        yield
    finally:
        for events in work.out.glob("*.events"):
            # Windows refuses while a process that is being ended has the file open.
            with suppress(OSError):
                events.with_suffix(".json").unlink(missing_ok=True)
                events.unlink()


def _shared_temporary_directory(work: Workspace, division: Split) -> AbstractContextManager[Path | None]:
    """Return a context with the directory that holds the `tmp_path` of all workers, or None for a single process.

    Workers of xdist share files through it, so it has to be new. A short path leaves room for the names of sockets.
    """
    if division.workers == 1:
        return nullcontext()
    return scratch.directory() if work.pool.is_local else nullcontext(Path(tempfile.mkdtemp(dir=work.out)))


def _may_want_more(case: Case, work: Workspace) -> bool:
    """Return whether the test skipped itself while it had only some of the devices."""
    return case.outcome == "skipped" and case.message != "xfail" and 0 < len(case.devices) < len(work.pool.devices.ids)


def _skips_by_itself(test: Test, reason: str) -> bool:
    """Tell whether a decorator or an absent module is behind a test's skip, and not what earlier tests have done."""
    return not test.is_tied and (reason in test.declared_skips or reason.startswith("could not import "))


def _prerequisites(tests: Mapping[str, Test], names: Collection[str]) -> list[str]:
    """Return the tests that may have to run for the named ones to pass, including those themselves.

    These are the tests of the same files, or all tests if a named one has an ordering marker.
    """
    files = {tests[name].file for name in names}
    is_tied = any(tests[name].is_tied for name in names)
    return [name for name, test in tests.items() if is_tied or test.file in files]
