"""Lets the pytest process that has listed the tests wait, and then run them, so that nothing is imported twice."""

from collections.abc import Callable

from seatrial.config.keywords import files_of
from seatrial.jobs.task import Body, Task, Watched
from seatrial.kinds.pytest import probe
from seatrial.kinds.pytest.settings import Pytest
from seatrial.model.devices import Need
from seatrial.model.job import Exit, Heartbeat, Job
from seatrial.workspace import TEST_TIMEOUT, Workspace

# The scheduler starts the longest first, and the listing must not wait for another suite's tests.
_BEFORE_ANY_TEST = 1e6


def is_worthwhile(step: Pytest, work: Workspace) -> bool:
    """Tell whether one process on this machine is likely to run all tests.

    The base lists its tests in a process of their own, since only a second listing shows which ids are random.
    """
    spreads_over_devices = bool(work.pool.devices.ids) and (step.devices is not None or bool(step.place))
    return work.is_head and work.pool.is_local and step.workers in (None, 1) and not spreads_over_devices


class WaitingProcess:
    """A pytest process that lists the tests, and then waits for the request file of a lane."""

    def __init__(self, step: Pytest, work: Workspace) -> None:
        self._step, self._work, log = step, work, work.new_log("pytest")
        request, events = probe.files(work, log.stem)
        only_files = files_of(work.pick.keywords)
        argv, self.listing = probe.prepare(
            step, work, "collect", batches=None, only_files=only_files, next_request=request, next_events=events
        )
        events.write_text("")
        each = Heartbeat(events, work.timeout or TEST_TIMEOUT)
        # A test's time-out is no limit for starting Python and importing a framework.
        env, start = {**work.env, **probe.hash_seed(work)}, max(each.timeout, TEST_TIMEOUT)
        self.job = Job(
            label="pytest", argv=argv, cwd=work.src, env=env, log=log, timeout=start, heartbeat=each, clipped=True
        )
        self.is_waiting = False

    def start(self, look: Callable[[], object]) -> Exit | None:
        """Start the process with every device. Return None once it waits, or its exit if it ends before that.

        `look` is called now and then meanwhile.
        """
        exits: list[Exit] = []

        def is_waiting() -> bool:
            look()
            return probe.ends_with_waiting(self.listing)

        def body(ids: tuple[str, ...]) -> Body:
            exits.append((yield Watched(self.job, is_waiting)))

        need = Need(exclusive=bool(self._work.pool.devices.ids))
        self._work.pool.run_tasks([Task(body=body, need=need, seconds=_BEFORE_ANY_TEST)])
        self.is_waiting = exits[0].lingering
        return None if self.is_waiting else exits[0]

    def can_run(self, need: Need) -> bool:
        """Tell whether the process has the devices and variables that a new one with this need would get."""
        has_devices = need.exclusive or not self._work.pool.devices.ids
        return self.is_waiting and has_devices and self._work.env_for(need.share) == self._work.env

    def dismiss(self) -> None:
        """Let the process end its session without a test if it still waits, and raise any fault that it reports."""

        def body(ids: tuple[str, ...]) -> Body:
            _, events = probe.prepare(self._step, self._work, self.job.log.stem, batches=None)
            ended = yield Watched(self.job, lambda: False, is_resumed=True)
            self._work.note_leaks("collect tests", ended)
            list(probe.events(events, ended))

        if self.is_waiting:
            self.is_waiting = False
            self._work.pool.run_tasks([Task(body=body, need=Need(cpus=0), seconds=_BEFORE_ANY_TEST)])
