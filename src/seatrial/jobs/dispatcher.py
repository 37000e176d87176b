"""Starts the tasks that the scheduler chooses, runs their jobs, and wakes each step when what it waits for is over."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from msgspec import structs

from seatrial.host import signals
from seatrial.jobs.echo import Echo
from seatrial.jobs.launcher import Supervising
from seatrial.jobs.pool import NO_HOST, Pool, Seat
from seatrial.jobs.schedule import Scheduler
from seatrial.jobs.task import Body, Dismissal, Order, Task, Watched, Work
from seatrial.model.devices import WHOLE
from seatrial.model.errors import Cancelled, DeviceHeld, HostLost, Unavailable
from seatrial.model.event import JobEnded, JobStarted
from seatrial.model.job import Exit, Job

# A job that was running on this many lost hosts may be what kills them.
_MOST_LOSSES = 3
# The pause between looks at a watched job is this share of its time so far, and at least this many seconds.
_LOOK_SHARE, _LEAST_LOOK_SECONDS = 0.01, 0.005


@dataclass(eq=False)
class _StepWork:
    """One step's work, with the round of tasks that it is waiting for."""

    work: Work
    uses_devices: bool
    round: Sequence[Task] = ()
    unfinished: set[Task] = field(default_factory=set)
    # This is the most tasks of one need that the round can run at once.
    width: int = 0
    # This is raised in the work once the round is over. Until then the step's waiting tasks are dropped.
    error: BaseException | None = None
    is_cancelled: bool = False
    # This maps the log of each job that has left a server running to that job's supervisor.
    lingering: dict[Path, Supervising] = field(default_factory=dict)


@dataclass(eq=False)
class _RunningTask:
    """A task that has its host and devices."""

    task: Task
    seat: Seat
    body: Body
    job: Job | None = None
    look: Callable[[], bool] | None = None
    started: float = field(default_factory=time.monotonic)


class Dispatcher:
    """Runs the work of any number of steps on one pool, with one scheduler. Only the main thread calls it."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._scheduler = Scheduler(pool.capacities(), as_listed=pool.is_serial)
        self._steps: list[_StepWork] = []
        # These steps have not begun, since another run has the devices.
        self._waiting_for_devices: list[_StepWork] = []
        self._owners: dict[Task, _StepWork] = {}
        self._running: dict[Task, _RunningTask] = {}
        self._supervisors: set[Supervising] = set()
        # Starting a supervisor takes longer than many a job, so each host keeps those that have none.
        self._idle: dict[int, list[Supervising]] = defaultdict(list)
        self._busy: dict[Supervising, _RunningTask] = {}
        self._lost_hosts: set[int] = set()
        self._losses: Counter[Task] = Counter()

    @property
    def is_busy(self) -> bool:
        """Tell whether any step's work has yet to end."""
        return bool(self._steps)

    def add(self, work: Work, *, uses_devices: bool) -> None:
        """Register a step's work, and run it until it hands over its first tasks. Task errors are raised in it.

        Work that uses devices begins only once no other run has them, so that no clock of the step counts the wait.
        """
        self._steps.append(step := _StepWork(work, uses_devices))
        if uses_devices:
            self._waiting_for_devices.append(step)
            self._begin_if_devices_are_free()
        else:
            self._resume_step(step)

    def advance(self, patience: float = Echo.EVERY) -> None:
        """Start the tasks that can start, wait up to `patience` seconds for jobs to end, and resume their tasks."""
        pool, steps = self._pool, len(self._steps)
        self._begin_if_devices_are_free()
        while lost := pool.launcher.lost - self._lost_hosts:
            self._handle_lost_host(min(lost))
        begun = (step for step in self._steps if step not in self._waiting_for_devices)
        is_held_up = any(step.uses_devices and not step.error for step in begun) and not pool.locks.try_to_take()
        for task, host, numbers in () if is_held_up else self._scheduler.starts(time.monotonic()):
            seat = Seat(host, numbers)
            running = self._running[task] = _RunningTask(task, seat, task.body(pool.ids_at(seat)))
            self._resume_task(running, None if self._owners[task].error else running.body.__next__)
        # After a step has ended, the caller may have another to start.
        if self._busy and len(self._steps) == steps:
            watched = [supervisor for supervisor, running in self._busy.items() if running.look]
            pauses = [_LOOK_SHARE * (time.monotonic() - self._busy[supervisor].started) for supervisor in watched]
            ended = pool.launcher.ended(self._busy, min([patience, *(max(p, _LEAST_LOOK_SECONDS) for p in pauses)]))
            for supervisor in ended:
                self._collect(supervisor)
            for supervisor in (supervisor for supervisor in watched if supervisor not in ended):
                self._look_at(supervisor)
            pool.echo.catch_up()
            if pool.is_local and ended:
                self._stop_surplus_supervisors()
            elif pool.is_local:
                self._prepare_a_supervisor()
        elif (is_held_up or self._waiting_for_devices) and len(self._steps) == steps:
            time.sleep(patience)

    def cancel(self, reason: str) -> None:
        """End every job, and raise Cancelled in every step. `advance` then runs the jobs with which they clean up."""
        signals.acknowledge()
        # A step hears of the cancelling only once it has begun. The tasks that it hands over are dropped.
        while self._waiting_for_devices:
            self._resume_step(self._waiting_for_devices.pop(0))
        fresh = [step for step in self._steps if not step.is_cancelled]
        for step in fresh:
            step.error, step.is_cancelled = Cancelled(reason), True
        busy = {one: running for one, running in self._busy.items() if self._owners[running.task] in fresh}
        self._close_supervisors(list(busy))
        for supervisor, running in busy.items():
            del self._busy[supervisor]
            self._report_job_cut_short(running)
            self._resume_task(running, partial(running.body.throw, Cancelled(reason)))

    def _add_idle_supervisor(self, host: int = 0) -> None:
        """Start a supervisor, which gets ready while the caller goes on. Those that are ready get their jobs first."""
        self._idle[host].insert(0, supervisor := self._pool.launcher.supervisor(host))
        self._supervisors.add(supervisor)

    def release_idle(self) -> None:
        """Stop the idle supervisors and free a cluster's workers. The dispatcher stays usable."""
        self._close_supervisors([supervisor for idle in self._idle.values() for supervisor in idle])
        self._idle.clear()
        self._pool.launcher.release()

    def close(self) -> None:
        """End every process, close the unfinished tasks and steps, and release the hosts.

        Closing a step's work lets it record each test that had ended.
        """
        self._close_supervisors(list(self._supervisors))
        for running in self._running.values():
            running.body.close()
        for step in self._steps:
            step.work.close()
        self._pool.launcher.release()
        self._pool.locks.release()

    def _begin_if_devices_are_free(self) -> None:
        """Begin the steps that wait for the devices, if no other run has them.

        This never blocks, since the other run may itself be waiting for something that a step of this run holds.
        """
        while self._waiting_for_devices and self._pool.locks.try_to_take():
            self._resume_step(self._waiting_for_devices.pop(0))

    def _resume_step(self, step: _StepWork) -> None:
        """Let the step run until it hands over its next round of tasks, or ends."""
        for task in step.round:
            del self._owners[task]
        step.round = ()
        try:
            while not step.round:
                error, step.error = step.error, None
                step.round = step.work.throw(error) if error else next(step.work)
        except StopIteration:
            self._steps.remove(step)
            self._close_supervisors(list(step.lingering.values()))
            if not any(other.uses_devices for other in self._steps):
                self._pool.locks.release()
        # A test may ask for devices though its suite does not. Then no task starts until the run has them.
        needs = (task.need for task in step.round if not task.need.only_lists)
        step.uses_devices |= any(need.shares or need.exclusive for need in needs)
        sizes = Counter(task.need for task in step.round if not task.need.locks)
        step.width = max((min(size, self._pool.width(need)) for need, size in sizes.items()), default=0)
        self._owners |= dict.fromkeys(step.round, step)
        self._schedule(step.round)

    def _schedule(self, tasks: Sequence[Task]) -> None:
        """Hand tasks to the scheduler. One that no host can run is an error of its step."""
        for task in tasks:
            self._owners[task].unfinished.add(task)
        hosts = (host for number, host in enumerate(self._pool.hosts) if number not in self._lost_hosts)
        if self._lost_hosts and (most := max((host.devices.most_for_one_job for host in hosts), default=0)):
            for task in (task for task in tasks if task.takes_what_is_left):
                task.need = structs.replace(task.need, exclusive=False, shares=(WHOLE,) * most)
        for task in self._scheduler.add(tasks):
            self._owners[task].error = self._owners[task].error or Unavailable(NO_HOST)
            self._retire(task)

    def _retire(self, task: Task) -> None:
        """Count the task as over, and resume its step if it was the last of the round."""
        step = self._owners[task]
        step.unfinished.remove(task)
        if not step.unfinished:
            self._resume_step(step)

    def _resume_task(self, running: _RunningTask, resume: Callable[[], Order] | None) -> None:
        """Resume the task's body and start the job that it yields. Without `resume`, or if the body ends, finish it."""
        step, self._pool.seat = self._owners[running.task], running.seat
        while resume:
            try:
                order = resume()
            except StopIteration:
                break
            except HostLost:
                return  # `_handle_lost_host` begins the task again.
            except (Exception, KeyboardInterrupt) as error:
                step.error = step.error or error
                break
            try:
                self._start(running, order)
                return
            except (Exception, KeyboardInterrupt) as error:
                resume = partial(running.body.throw, error)
        running.body.close()
        self._scheduler.finish(running.task)
        del self._running[running.task]
        self._retire(running.task)

    def _start(self, running: _RunningTask, order: Order) -> None:
        """Give a job to an idle or a new supervisor, or have one end what lingers of its last job."""
        running.look = order.look if isinstance(order, Watched) else None
        if isinstance(order, Dismissal):
            supervisor = self._owners[running.task].lingering.pop(order.of.log)
            supervisor.dismiss()
        elif isinstance(order, Watched) and order.is_resumed:
            supervisor, running.job = self._owners[running.task].lingering.pop(order.job.log), order.job
            self._pool.listen(JobStarted(order.job.label, order.job.log, self._pool.ids_at(running.seat)))
        else:
            order = order.job if isinstance(order, Watched) else order
            idle, running.job = self._idle[running.seat.host], order
            if not idle:
                self._add_idle_supervisor(running.seat.host)
            self._pool.launch(idle[-1], order, running.seat)
            supervisor = idle.pop()
            self._pool.echo.follow(order)
        self._busy[supervisor] = running

    def _prepare_a_supervisor(self) -> None:
        """Start one more supervisor if a running step will need it, so that no test has to wait for that."""
        steps = {self._owners[running.task] for running in self._busy.values()}
        wanted = max((min(step.width, len(step.unfinished)) for step in steps), default=0)
        if len(self._supervisors) < wanted:
            # If the system refuses, the job that needs the supervisor says so.
            with suppress(OSError):
                self._add_idle_supervisor()

    def _stop_surplus_supervisors(self) -> None:
        """Stop idle supervisors while they outnumber the CPUs and the tasks left, so that the end waits for few."""
        tasks_left = sum(len(step.unfinished) for step in self._steps)
        while self._idle[0] and self._busy and len(self._supervisors) > max(self._pool.cpus, tasks_left):
            self._close_supervisors([self._idle[0].pop(0)])

    def _look_at(self, supervisor: Supervising) -> None:
        """Call the function of a watched job, and if that asks for it, let the task go on while the job lingers."""
        running = self._busy[supervisor]
        assert running.look
        assert running.job
        try:
            if not running.look():
                return
        except Exception as error:
            self._close_supervisors([supervisor])
            resume = partial(running.body.throw, error)
        else:
            self._owners[running.task].lingering[running.job.log] = supervisor
            so_far = Exit(how="exited", message="", seconds=0.0, log=running.job.log, lingering=True)
            resume = partial(running.body.send, so_far)
        del self._busy[supervisor]
        self._pool.listen(JobEnded(running.job.log, True))
        self._resume_task(running, resume)

    def _collect(self, supervisor: Supervising) -> None:
        """Take the exit of a job that has ended, and pass it to its task unless the step has an error."""
        running = self._busy.pop(supervisor)
        step = self._owners[running.task]
        try:
            ended: Exit = supervisor.finish()
        except Unavailable as error:
            self._close_supervisors([supervisor])
            self._report_job_cut_short(running)
            self._resume_task(running, partial(running.body.throw, error))
            return
        self._pool.echo.leave(ended.log)
        self._pool.listen(JobEnded(ended.log, ended.ok))
        if ended.stuck and self._pool.devices.ids:
            raise DeviceHeld(
                f"a process could not be ended and may hold a device; end it, or reset the device\nlog: {ended.log}"
            )
        if ended.lingering:
            step.lingering[ended.log] = supervisor
        elif not ended.stuck:
            self._idle[running.seat.host].append(supervisor)
        # A job that began after the cancelling cleans up, so its step goes on.
        goes_on = step.error is None or isinstance(step.error, Cancelled)
        self._resume_task(running, partial(running.body.send, ended) if goes_on else None)

    def _report_job_cut_short(self, running: _RunningTask) -> None:
        """Tell the listeners that a job was cut short, which is no failure of its own."""
        if running.job:
            self._pool.echo.leave(running.job.log)
            self._pool.listen(JobEnded(running.job.log, True))

    def _close_supervisors(self, supervisors: Sequence[Supervising]) -> None:
        """End these supervisors with all their processes. They are all told first, so that they end side by side."""
        for supervisor in supervisors:
            supervisor.hang_up()
        for supervisor in supervisors:
            supervisor.close()
            self._supervisors.discard(supervisor)

    def _handle_lost_host(self, host: int) -> None:
        """Handle the loss of a host: abort its tasks, and schedule them again on the other hosts.

        A task that has been on too many lost hosts becomes an error of its step.
        """
        self._lost_hosts.add(host)
        self._busy = {supervisor: running for supervisor, running in self._busy.items() if running.seat.host != host}
        for running in [running for running in self._running.values() if running.seat.host == host]:
            del self._running[running.task]
            with suppress(HostLost):
                running.body.throw(HostLost())
            running.body.close()
            self._report_job_cut_short(running)
            self._losses[running.task] += 1
            if self._losses[running.task] == _MOST_LOSSES:
                name = f'"{running.job.label}"' if running.job else "this step"
                self._owners[running.task].error = Unavailable(
                    f"{_MOST_LOSSES} workers were lost while they ran {name}, which may be the cause; see their logs"
                )
        self._schedule(self._scheduler.lose(host))
