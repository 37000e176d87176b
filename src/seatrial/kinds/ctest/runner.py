"""Runs CTest tests as tasks of the pool, in the order that their fixtures and dependencies require."""

import os
import time
from collections.abc import Generator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from graphlib import CycleError, TopologicalSorter

from msgspec import structs

from seatrial.host import logs
from seatrial.jobs.task import Body, Dismissal, Task
from seatrial.kinds.ctest import gtest, outcome, regex, resources, summaries
from seatrial.kinds.ctest.fixtures import Fixtures
from seatrial.kinds.ctest.launch import Launcher
from seatrial.kinds.ctest.model import RAN_NO_TEST, ListedTest
from seatrial.model.devices import Need
from seatrial.model.errors import Unavailable
from seatrial.model.job import Exit, Job, Tracer
from seatrial.model.observation import Case, Observation, Outcome, Round
from seatrial.workspace import Workspace
from seatrial.workspace.failures import StepFailed

_NO_NEED = Need(cpus=0)
# This is more than a test's clipped log can hold.
_WHOLE_LOG_BYTES = 12_000_000


@dataclass
class _Results:
    """What the tests of one round have produced so far, by test name."""

    # Whether the round finds out which googletest cases each test ran.
    with_parts: bool
    tracers: Mapping[str, Tracer]
    cases: dict[str, Case] = field(default_factory=dict)
    # Why each of these tests cannot start on this machine.
    unplaced: dict[str, str] = field(default_factory=dict)
    # The googletest cases that each test ran.
    parts: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # The exits of the fixture setups whose processes are still running.
    lingering: dict[str, Exit] = field(default_factory=dict)
    spans: dict[str, tuple[float, float]] = field(default_factory=dict)
    begun: set[str] = field(default_factory=set)


class Runner:
    """Runs rounds of a build's CTest tests on the pool, and collects their results."""

    def __init__(
        self, work: Workspace, launcher: Launcher, entries: dict[str, ListedTest], *, with_parts: bool
    ) -> None:
        self._work, self._launcher, self._entries, self._with_parts = work, launcher, entries, with_parts
        self.fixtures = Fixtures(entries)
        self._generates_resources = any(entry.properties.generated_resource_spec_file for entry in entries.values())

    def run(self, round: Round) -> Observation:
        """Run the round's tests and return their results.

        Tests that may have skipped themselves for lack of devices run a second time with all devices.
        """
        facts = self._run_once(round)
        again = [case.name for case in facts.cases if self._may_want_more_devices(case)]
        if not again:
            return facts
        self._launcher.on_all_devices.update(again)
        second = self._run_once(structs.replace(round, names=again))
        # Fixtures keep their first result, and so does a test whose setup cannot be repeated.
        newer = {case.name: case for case in second.cases if case.name in again and case.seconds}
        cases = tuple(newer.get(case.name, case) for case in facts.cases)
        return structs.replace(facts, cases=cases, parts={**second.parts, **facts.parts})

    def _may_want_more_devices(self, case: Case) -> bool:
        """Return whether the test declares no need, and skipped itself while it had only some of the devices."""
        had_some = 0 < len(case.devices) < len(self._work.pool.devices.ids)
        return case.outcome == "skipped" and had_some and self._launcher.is_guessed(case.name, self._entries[case.name])

    def _run_once(self, round: Round) -> Observation:
        """Run the round's tests and their fixtures once, in dependency order, and return their results."""
        results, tasks = _Results(with_parts=self._with_parts and not round.is_repeat, tracers=round.tracers), {}
        names = self.fixtures.selection(round.names)
        suspects = {} if round.is_repeat else self._work.suspects({n: self._files(n) for n in names}, round.expected)
        for name in names:
            test, need = self._entries[name].properties, self._launcher.need(name, self._entries[name])
            if shortage := None if test.disabled else self._work.pool.shortage(need) or self._generated_resource(name):
                results.unplaced[name] = shortage
            seconds = round.expected.get(name) or max(test.cost, 0) or None
            body = partial(self._run_test, name, need, results)
            tasks[name] = Task(body=body, need=_NO_NEED if shortage or test.disabled else need, seconds=seconds)
            tasks[name].urgency = suspects.get(name, 0)
        order = {name: before for name in names if (before := [n for n in self.fixtures.before(name) if n in tasks])}
        if round.last_waits:
            *others, last = round.names
            order[last] = order.get(last, []) + [one for one in others if last not in self.fixtures.predecessors([one])]
        try:
            TopologicalSorter(order).prepare()
        except CycleError as error:
            raise StepFailed("list tests", f"tests wait for each other: {' -> '.join(error.args[1])}") from None
        for name, before in order.items():
            tasks[name].after = [tasks[one] for one in before]
        fixture_stops = [
            Task(
                body=partial(self._stop_fixture_processes, name, results),
                need=_NO_NEED,
                after=[tasks[n] for n in served if n in tasks],
            )
            for name in names
            if (served := self.fixtures.served_by(name))
        ]
        self._work.pool.run_tasks([*tasks.values(), *fixture_stops])
        refused = (r for name in names for r in self._entries[name].properties.regexes if not regex.translate(r))
        return Observation(
            cases=tuple(results.cases[name] for name in names),
            unplaced=tuple(results.unplaced),
            parts=results.parts,
            spans=results.spans,
            notices=tuple(
                f'has a regex that CMake refuses, so it never matches: "{r}"' for r in dict.fromkeys(refused)
            ),
        )

    def _files(self, name: str) -> list[str]:
        """Return the files of the checkout and the build that the test's command names, relative to those."""
        words = (self._work.portable(word) for word in self._entries[name].command if self._work.side.name in word)
        return [word.removeprefix("{src}/") for word in words if not os.path.isabs(word)]

    def _generated_resource(self, name: str) -> str | None:
        """Return why the test cannot run if it needs a generated resource that is not a device, or else None."""
        types = resources.non_device_types(self._entries[name].properties, self._work.pool.devices.family)
        if not (types and self._generates_resources):
            return None
        return (
            f'needs "{min(types)}" from a GENERATED_RESOURCE_SPEC_FILE, which seatrial does not read; '
            "exclude the test, and run it with ctest in a run step"
        )

    def list_parts(self, names: Sequence[str]) -> Mapping[str, tuple[str, ...] | None]:
        """Return the googletest cases of each named test, without running them.

        Tests that are not googletest programs are left out. The value is None where the cases could not be listed,
        as for a script that has run such cases on head.
        """
        with_parts_on_head = {name.rpartition("::")[0] for name in self._work.pick.settled}
        inside: dict[str, tuple[str, ...] | None] = {}

        def body(name: str, need: Need, ids: tuple[str, ...]) -> Body:
            """List the googletest cases of one test, and store them in `inside`."""
            with suppress(ValueError):
                inside[name] = yield from self._launcher.parts(self._launcher.job(name, self._entries[name], need, ids))

        tasks = []
        for name in names:
            entry = self._entries[name]
            if only := gtest.only_case(entry.command):
                inside[name] = (only,)
            elif not entry.command or gtest.is_run_by(entry.command, self._launcher.directory(entry)):
                inside[name], need = None, self._launcher.need(name, entry)
                if entry.command and not entry.properties.disabled and not self._work.pool.shortage(need):
                    tasks.append(Task(body=partial(body, name, need), need=need))
            elif name in with_parts_on_head:
                inside[name] = None
        self._work.pool.run_tasks(tasks)
        return inside

    def _run_test(self, name: str, need: Need, results: _Results, ids: tuple[str, ...]) -> Body:
        """Run one test on the devices `ids`, and record its outcome and googletest cases in `results`."""

        def conclude(result: Outcome, message: str, ended: Exit | None = None, log: str | None = None) -> None:
            """Record and announce the test's result, keeping an earlier failure."""
            case = Case(name=name, outcome=result, message=message, devices=ids, log=log)
            case = structs.replace(case, seconds=ended.seconds, worker=ended.worker) if ended else case
            # A test runs again if the host of its fixture is lost, which must not hide a failure.
            if results.cases.setdefault(name, case).outcome != "failed":
                results.cases[name] = case
            self._work.announce(results.cases[name])

        results.lingering.pop(name, None)
        if obstacle := self._outcome_without_running(name, results):
            return conclude(*obstacle)
        if not self._entries[name].command and self.fixtures.before(name):
            yield from self._fill_missing_commands()
        try:
            job = self._launcher.job(name, self._entries[name], need, ids)
        except ValueError as error:
            return conclude("failed", f"could not start: {error}")
        job = self._launcher.with_report_if_brief(job) if results.with_parts else job
        is_repeated = name in results.begun
        results.begun.add(name)
        started = time.monotonic()
        ended, result, message = yield from self._launcher.run(self._entries[name], job, results.tracers.get(name))
        results.spans[name] = started, time.monotonic()
        if is_repeated and result == "failed":
            self._raise_if_rerun_is_suspect(name, results.cases.get(name), ended)
        self._work.note_leaks(name, ended)
        if ended.lingering:
            results.lingering[name] = ended
        if ended.how == "exited":
            result, message = yield from self._read_output(name, job, ended, (result, message), results)
        self._launcher.remove_report(job)
        silent = result != "failed" and not ended.lingering and not job.log.stat().st_size
        if silent:
            job.log.unlink()
        return conclude(result, message, ended, None if silent else str(job.log))

    def _read_output(
        self, name: str, job: Job, ended: Exit, by_ctest: tuple[Outcome, str], results: _Results
    ) -> Generator[Job, Exit, tuple[Outcome, str]]:
        """Record the googletest cases that a test ran, and return its outcome and message in view of its output.

        They are ctest's, unless a skip hides a failure, or a test that is compared with the base ran nothing.
        """
        test, result = self._entries[name].properties, by_ctest[0]
        if result != "skipped" and not results.with_parts:
            return by_ctest
        output = logs.tail(job.log, _WHOLE_LOG_BYTES).replace("\r\n", "\n")
        if result == "skipped":
            failure = outcome.failure_behind_skip(test, ended, output)
            return ("failed", failure) if failure else by_ctest
        listed = yield from self._launcher.parts(job)
        ran = yield from self._launcher.parts_that_ran(job, listed, output, passed=result == "passed")
        if ran is not None:
            results.parts[name] = ran
        # The cases that a googletest program has lost are reported one by one, if the base can list them.
        if result != "passed" or test.will_fail or ran or listed is not None:
            return by_ctest
        sign = summaries.sign_of_no_test(output)
        # In brief output, only the report shows that a global environment skipped.
        if ran == () and gtest.needs_report(output, is_listed=False):
            sign = "googletest skipped every case"
        return ("skipped", f"{RAN_NO_TEST}: {sign}") if sign else by_ctest

    def _raise_if_rerun_is_suspect(self, name: str, earlier: Case | None, ended: Exit) -> None:
        """Raise Unavailable if a test's failure may only come from running again after its worker was lost.

        A lost host ran no cleanup, so a test that runs again may trip over its own files.
        """
        if earlier.outcome != "failed" if earlier else self.fixtures.served_by(name):
            raise Unavailable(
                f"{name} failed when it ran again for a lost worker, perhaps on what it had left; run again\n"
                f"log: {ended.log}"
            )

    def _outcome_without_running(self, name: str, results: _Results) -> tuple[Outcome, str] | None:
        """Return the outcome and message of a test that must not start, or None if it can start.

        Such a test is disabled, lacks devices, or has a fixture whose setup failed.
        """
        entry = self._entries[name]
        if entry.properties.disabled:
            # ctest enters the directory first.
            if not self._launcher.directory(entry).is_dir():
                return "failed", "it is disabled, but ctest fails it for a WORKING_DIRECTORY that does not exist"
            return "skipped", "disabled"
        for setup in self.fixtures.setups(name):
            if results.cases[setup].outcome == "failed":
                results.unplaced.pop(name, None)
                return "failed", f"could not start: its fixture's setup, {setup}, failed"
            if setup in results.unplaced:
                results.unplaced.setdefault(name, f"its fixture's setup, {setup}, has no device")
        return ("skipped", results.unplaced[name]) if name in results.unplaced else None

    def _fill_missing_commands(self) -> Body:
        """List the tests again and fill in missing commands, since an earlier test may have built their executables."""
        for name, entry in (yield from self._launcher.list_again()).items():
            if name in self._entries and not self._entries[name].command:
                self._entries[name] = structs.replace(self._entries[name], command=entry.command)

    def _stop_fixture_processes(self, setup: str, results: _Results, ids: tuple[str, ...]) -> Body:
        """Stop the processes that a fixture's setup test left running, and note any leaks."""
        if setup in results.lingering:
            self._work.note_leaks(setup, (yield Dismissal(results.lingering[setup])))
