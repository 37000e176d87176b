"""Runs pytest's tests as tasks of the pool.

By default there is one lane with one batch, which is all tests in pytest's order.

In a suite that is split, a batch is the tests of one file that have one need. Each task is a lane that holds its
devices, and whose process takes batch after batch from the queue of that need, so that a framework is imported once a
lane. The process is replaced after a crash or a time-out, and after a failure on a device, where one illegal access
would fail every later test.

With `reuse`, each batch instead has processes of its own that import no other test file, in every round and on both
sides. A pass then depends on nothing but what its own process has used, whichever other files run. A batch
that gives other tests alone than it did in the listing runs beside all files instead, and is not reused.

On a cluster each lane has a queue to itself, since appending to a shared file is not atomic over a network.
"""

import re
import tempfile
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from msgspec import structs

from seatrial.config.keywords import files_of
from seatrial.host import scratch
from seatrial.jobs.task import Body, Task, Watched
from seatrial.kinds.pytest import probe
from seatrial.kinds.pytest.settings import Pytest
from seatrial.kinds.pytest.split import Split
from seatrial.kinds.pytest.waiting import WaitingProcess
from seatrial.model.devices import Need
from seatrial.model.job import Exit, Heartbeat, Job
from seatrial.model.observation import Case, Failure, Observation, Round
from seatrial.model.signature import Signature, Symptom
from seatrial.suites import deal
from seatrial.workspace import TEST_TIMEOUT, Workspace
from seatrial.workspace.failures import StepFailed, failure_of

# pytest numbers the parameters that it cannot name, as in "test_cast[dtype3]".
_NUMBERED_ID = re.compile(r"\[.*[A-Za-z_]\d")
_SHORTEST_TEST = 1e-6
_UNSTABLE_ID = 'not collected a second time; ids that count devices need devices("all")'


@dataclass
class _Queue:
    """The batches of tests with one need, which pytest processes take in order."""

    need: Need
    batches: list[list[str]]
    # A process takes the next batch by appending a byte to this file, whose size is then that batch's number.
    tickets: Path
    # Each of these batches has processes of its own, and no ticket.
    isolated: list[list[str]] = field(default_factory=list)

    @property
    def taken(self) -> list[str]:
        """Return the names of the tests in the batches that processes have already taken."""
        return [name for batch in self.batches[: self.tickets.stat().st_size] for name in batch]

    @property
    def left(self) -> list[list[str]]:
        """Return the batches that no process has taken yet."""
        return self.batches[self.tickets.stat().st_size :]


@dataclass
class _Process:
    """What one pytest process has reported about its progress."""

    taken: list[str]
    began: bool = False
    running: str | None = None
    stopped_early: bool = False
    has_run: bool = False
    # The process was isolated, did not find all of its tests, and so has run none.
    needs_other_files: bool = False
    # These files were listed, but skip themselves or fail in this process. Each has the event that says so.
    uncollected: dict[str, dict[str, Any]] = field(default_factory=dict)
    # So many bytes of its events have been searched for failures while it ran.
    searched_bytes: int = 0
    # These failures have been shown, and have their logs. The key is the test's name and output.
    shown: dict[tuple[str, str], Case] = field(default_factory=dict)


class Lanes:
    """Runs one round of tests in parallel lanes, each a series of pytest processes on the same devices."""

    def __init__(self, step: Pytest, work: Workspace, split: Split, round: Round, temporary: Path | None) -> None:
        """`temporary` holds the temporary directories of all workers of a suite that is split."""
        self._step, self._work, self._split, self._tests, self._round = step, work, split, split.tests, round
        self._temporary = temporary
        self._isolates = step.reuse and split.workers != 1 and work.pool.is_local
        self._worker_count = 0
        self._signatures: dict[str, Signature] = {}
        self._spans: dict[str, tuple[float, float]] = {}
        self._unstable_names: set[str] = set()
        self._may_rerun: set[str] = set()
        self._cases: dict[str, Case] = {}
        self._failure: Failure | None = None
        # This job has listed the tests, and takes the place of the first process.
        self._waiting_job: Job | None = None

    def run(self, first: WaitingProcess | None = None) -> Observation:
        """Run the round's tests, grouped by the devices they need, and return a case for each.

        If the process `first` still waits, it runs them where it can, and is dismissed otherwise.
        """
        by_need: dict[Need, list[str]] = defaultdict(list)
        unplaced = []
        for name in self._round.names:
            need = self._tests[name].need
            if isinstance(need, str):
                self._record(Case(name=name, outcome="failed", message=f"its devices marker is wrong; {need}"))
            elif shortage := self._work.pool.shortage(need):
                self._record(Case(name=name, outcome="skipped", message=shortage))
                unplaced.append(name)
            else:
                # Without devices, their number makes no difference.
                plain = not (self._work.pool.devices.ids or need.exclusive)
                by_need[Need(shares=(need.share,)) if plain else need].append(name)
        if self._round.last_waits and len(by_need) > 1:
            by_need = {Need(exclusive=True): [n for n in self._round.names if n not in self._cases]}
        if first and self._split.workers == len(by_need) == 1 and first.can_run(*by_need):
            self._waiting_job, first.is_waiting = first.job, False
        elif first:
            first.dismiss()
        self._work.pool.run_tasks([task for need, names in by_need.items() for task in self._lane_tasks(need, names)])
        lost = partial(Case, outcome="failed", message="the pytest process that took it ended without a word")
        cases = tuple(self._cases.get(name) or lost(name=name) for name in self._round.names)
        return Observation(
            cases=cases,
            unplaced=tuple(unplaced),
            failure=self._failure,
            signatures=self._signatures,
            may_rerun=frozenset(self._may_rerun),
            spans=self._spans,
            unstable_names=frozenset(self._unstable_names),
        )

    def _lane_tasks(self, need: Need, names: list[str]) -> list[Task]:
        """Split tests that have the same need into batches, and return a task for each lane that runs them."""
        known = [self._round.expected[name] for name in names if name in self._round.expected]
        mean_seconds = fmean(known) if known else 1.0

        def seconds(batch: Sequence[str]) -> float:
            """Return the expected duration of these tests, with the mean for those that have none."""
            return sum(self._round.expected.get(name, mean_seconds) for name in batch)

        limit = 1 if self._round.last_waits else self._split.workers
        width = min(self._work.pool.width(need), limit or len(names))
        by_file = defaultdict(list)
        for name in names:
            # One lane runs the tests just as pytest would.
            by_file[self._split.batch_of[name] if width > 1 or self._isolates else ""].append(name)
        urgency = self._urgencies(by_file) if len(by_file) > 1 and not self._round.is_repeat else {}
        keys = sorted(by_file, key=lambda key: (urgency.get(key, 0), seconds(by_file[key])), reverse=True)
        if self._round.last_waits:
            keys = sorted(by_file, key=lambda key: by_file[key][-1] == names[-1])
        batches = [by_file[key] for key in keys]
        lanes = min(width, len(batches))
        if self._work.pool.is_local:
            queues = [self._new_queue(need, batches)] * lanes
        else:
            dealt = deal.tests(names, batches, lanes, self._round.expected)
            queues = [self._new_queue(need, [batch for batch in batches if batch[0] in own]) for own in dealt]
        each = max(seconds(names) / lanes, *map(seconds, batches)) if known else None
        # Under a limit, the lanes of different needs have the same numbers, and a lock makes those take turns.
        first = 0 if limit else self._worker_count
        self._worker_count = max(self._worker_count, first + lanes)
        return [
            Task(
                body=partial(self._run_lane, queue, number),
                need=structs.replace(need, locks=frozenset([f"{self._work.out} gw{number}"])) if limit else need,
                seconds=each,
                takes_what_is_left=need.exclusive and not self._split.names_devices,
            )
            for number, queue in enumerate(queues, start=first)
        ]

    def _urgencies(self, batches: Mapping[str, Sequence[str]]) -> dict[str, int]:
        """Return how likely each batch is to have a failure. The tests inside a batch keep pytest's order."""
        files = {name: [name.partition("::")[0]] for names in batches.values() for name in names}
        # A test that goes first takes its whole batch along, so each counts for an equal part of that.
        expected = self._round.expected
        totals = {key: sum(expected.get(name, 0.0) for name in names) for key, names in batches.items()}
        seconds = {name: totals[key] / len(names) for key, names in batches.items() for name in names}
        suspects = self._work.suspects(files, seconds)
        return {key: max(suspects.get(name, 0) for name in names) for key, names in batches.items()}

    def _new_queue(self, need: Need, batches: list[list[str]]) -> _Queue:
        """Return a new queue of the batches, with an empty ticket file."""
        tickets = Path(tempfile.mkdtemp(prefix="queue-", dir=self._work.out), "tickets")
        queue = _Queue(need, [], tickets, batches) if self._isolates else _Queue(need, batches, tickets)
        queue.tickets.touch()
        return queue

    def _run_lane(self, queue: _Queue, number: int, ids: tuple[str, ...]) -> Body:
        """Run pytest processes one after another on the devices `ids`, until the queue is empty."""
        # If this lane began before on a host that was lost, it first runs the tests that it left unfinished there.
        own = [] if self._work.pool.is_local else [name for name in queue.taken if name not in self._cases]
        yield from self._run_processes(queue, own, number, ids, self._temporary)
        while queue.isolated:
            # What another batch has put into a shared directory would hide the inputs from which it was made.
            with scratch.directory() as temporary:
                yield from self._run_processes(queue, queue.isolated.pop(0), number, ids, temporary)

    def _run_processes(
        self, queue: _Queue, own: list[str], number: int, ids: tuple[str, ...], temporary: Path | None
    ) -> Body:
        """Run the tests `own` and then the queue's batches, in a new process whenever one ends early."""
        may_be_damaged = bool(ids) and self._split.workers != 1
        stops = self._round.is_retry or (self._work.fail_fast and not self._round.is_repeat) or may_be_damaged
        is_isolated = self._isolates
        while own or queue.left:
            waiting, self._waiting_job = self._waiting_job, None
            job = self._job(queue, number, own, waiting, temporary, stop_at_failure=stops, is_isolated=is_isolated)
            assert job.heartbeat
            process = _Process(own)
            look = partial(self._show_new_failures, process, job.heartbeat.file, ids)
            try:
                if own and temporary and (tracer := self._round.tracers.get(own[0])):
                    private = [*probe.files(self._work, job.log.stem), queue.tickets.parent, temporary]
                    ended = yield from tracer(job, private)
                else:
                    ended = yield Watched(job, look, is_resumed=bool(waiting)) if self._work.pool.is_local else job
            except (GeneratorExit, KeyboardInterrupt):
                # For the partial report. Not after HostLost: the last results of a dying host are not to be trusted.
                self._read_events(process, queue, job.heartbeat.file, None, ids)
                raise
            self._read_events(process, queue, job.heartbeat.file, ended, ids)
            self._work.exits.append(ended)
            self._work.note_leaks("pytest", ended)
            if process.needs_other_files:
                is_isolated = False
                continue
            own = self._settle_process(process, ended, ids)
            if not own and not process.taken and queue.left:
                raise StepFailed("pytest", f"{ended.message} before any test", ended)

    def _job(
        self,
        queue: _Queue,
        number: int,
        own: list[str],
        waiting: Job | None,
        temporary: Path | None,
        *,
        stop_at_failure: bool,
        is_isolated: bool,
    ) -> Job:
        """Return the job of a pytest process that runs the tests `own`, and then takes batches from the queue.

        That is `waiting` if it is given, which begins as soon as its request is written here.
        """
        work, log = self._work, waiting.log if waiting else self._work.new_log("pytest")
        wanted = {self._tests[name].file for batch in (own, *queue.left) for name in batch}
        # Plain pytest imports every file first, which may be all that it takes to make a test fail or pass.
        imports_all = (self._round.last_waits or self._isolates) and not is_isolated
        # As with `pytest FILE`, an isolated process does not even look at the other files of the checkout.
        inside = [path.relative_to(work.src).as_posix() for path in map(Path, wanted) if path.is_relative_to(work.src)]
        argv, events = probe.prepare(
            self._step,
            work,
            log.stem,
            own=own,
            batches=queue.batches,
            tickets=queue.tickets,
            listed=[name for name, test in self._tests.items() if test.file in wanted and name.endswith("]")],
            unwanted=[] if imports_all else list({test.file for test in self._tests.values()} - wanted),
            worker=temporary and {"id": f"gw{number}", "count": self._worker_count, "temporary": temporary},
            stop_at_failure=stop_at_failure,
            only_files=files_of(work.pick.keywords),
            is_isolated=is_isolated,
            isolated_files=inside if is_isolated else [],
            encores={self._round.names[-1]: self._round.encores},
        )
        each = Heartbeat(events, work.timeout or TEST_TIMEOUT)
        # A test may be flaky by the order of a set, which only a fresh seed shows.
        is_fresh = self._round.is_repeat and not any(map(_NUMBERED_ID.search, self._round.names))
        env = {**work.env_for(queue.need.share), **probe.hash_seed(work, is_fresh=is_fresh)}
        # A test's time-out is no limit for starting Python and importing a framework.
        start = max(each.timeout, TEST_TIMEOUT)
        return waiting or Job(
            label="pytest", argv=argv, cwd=work.src, env=env, log=log, timeout=start, heartbeat=each, clipped=True
        )

    def _show_new_failures(self, process: _Process, file: Path, ids: tuple[str, ...]) -> bool:
        """Show the tests that have failed since the last look at a running process, and return False to let it run."""
        failures, process.searched_bytes = probe.failures_after(file, process.searched_bytes)
        for event in (one for one in failures if not one["collector"]):
            case = process.shown[event["name"], event["output"]] = probe.case_of(event, self._work, ids)
            self._work.show_failure(case)
        return False

    def _read_events(
        self, process: _Process, queue: _Queue, file: Path, ended: Exit | None, ids: tuple[str, ...]
    ) -> _Process:
        """Read a pytest process's event file, record the results in it, and return the updated `process`."""
        finished: list[Case] = []
        for event in probe.events(file, ended):
            self._unstable_names.update(event.get("unstable", ()))
            process.began |= "collected" in event
            process.stopped_early |= "stopped" in event
            process.needs_other_files |= "needs_other_files" in event
            if "batch" in event:
                process.taken = process.taken + queue.batches[event["batch"]]
            elif "fixture" in event:
                subject, log = f"fixture {event['fixture']}", self._work.write_log(event["fixture"], event["output"])
                self._failure = self._failure or Failure(subject=subject, message="its teardown failed", log=log)
            elif "start" in event:
                process.running = event["start"]
            elif "name" in event and not event["collector"]:
                process.running, process.has_run = None, True
                case = process.shown.pop((event["name"], event["output"]), None) or probe.case_of(
                    event, self._work, ids
                )
                self._may_rerun.update([case.name] if event["may_rerun"] else [])
                finished.append(structs.replace(case, worker=ended and ended.worker))
                self._record(finished[-1], tuple(Symptom(*symptom) for symptom in event["signature"]))
            elif "name" in event:
                process.uncollected[event["name"]] = event
        # Tests mock the clock, so their moments are counted back from the end of the process.
        end = time.monotonic()
        for case in reversed([*finished, *([Case(name=process.running, outcome="failed")] if process.running else [])]):
            self._spans[case.name] = end - max(case.seconds, _SHORTEST_TEST), end
            end = self._spans[case.name][0]
        for path, event in () if process.needs_other_files else process.uncollected.items():
            if names := [name for name in process.taken if name.partition("::")[0] == path]:
                case, signature = probe.case_of(event, self._work, ids), event["signature"]
                for name in names:
                    self._record(structs.replace(case, name=name), tuple(Symptom(*one) for one in signature))
        return process

    def _settle_process(self, process: _Process, ended: Exit, ids: tuple[str, ...]) -> list[str]:
        """Fail the test that was running when the process ended, and return the tests left for a new process.

        Tests that the process took, and that a new one would not run either, are failed too.
        """
        if not process.began:
            raise StepFailed("pytest", ended.message, ended)
        failed = partial(Case, outcome="failed", devices=ids, worker=ended.worker, log=str(ended.log))
        if process.running:
            message = ended.message if ended.code is None else f"ended the test process with {ended.message}"
            # The log is that of all tests of the process, so it says nothing about this failure.
            self._record(failed(name=process.running, message=message), (Symptom(message, ""),))
        # A process that a failure has damaged may well crash on its way out.
        elif not (ended.ok or ended.code == probe.NO_TESTS or (process.stopped_early and ended.how == "signalled")):
            self._failure = self._failure or failure_of("pytest", f"{ended.message} outside any test", ended)
        rest = [name for name in process.taken if name not in self._cases]
        if process.running or process.stopped_early or (process.has_run and not ended.ok):
            return rest
        reason = _UNSTABLE_ID if ended.ok else "pytest ended before it ran"
        for name in rest:
            self._record(failed(name=name, message=reason))
        return []

    def _record(self, case: Case, signature: Signature = ()) -> None:
        """Record and announce a test's result, keeping an earlier failure of the same name."""
        # Two tests can have one id, and the second must not hide the first one's failure.
        if case.name not in self._cases or self._cases[case.name].outcome != "failed" or self._round.encores:
            self._cases[case.name] = case
            self._signatures |= {case.name: signature} if signature else {}
        self._work.announce(case)
