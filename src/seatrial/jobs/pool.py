"""Holds the hosts and devices of a run, and the calls with which a step has its jobs run on them."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import NamedTuple, cast

from msgspec import structs

from seatrial.host import secrets, signals
from seatrial.host.device_locks import DeviceLocks
from seatrial.jobs import threads
from seatrial.jobs.capacity import Capacity
from seatrial.jobs.echo import Echo
from seatrial.jobs.launcher import Launcher, Local, Supervising
from seatrial.jobs.task import Body, Task, Watched
from seatrial.model.devices import Devices, Need
from seatrial.model.event import JobEnded, JobStarted, Listener, Waiting
from seatrial.model.job import Exit, Job
from seatrial.model.text import count

NO_HOST = "the cluster's scheduler is lost, or every worker that could run this; see their logs, and run again"
# The scheduler starts the longest first. A job that lists a suite's tests must not wait for another suite's.
_BEFORE_ANY_TEST = 1e6


class Seat(NamedTuple):
    """Where a task runs: the numbers of its host and of that host's devices."""

    host: int
    devices: tuple[int, ...]


class Pool:
    """The hosts and devices on which a run's jobs execute. Steps submit their jobs and tasks through it."""

    def __init__(
        self,
        on: Devices | Launcher,
        cpus: int | None,
        listen: Listener,
        *,
        verbose: bool = False,
        locked: Devices | None = None,
    ) -> None:
        """Make a pool `on` this machine's devices, or on a launcher's machines. `cpus` is -j, for each host.

        `locked` are the devices to keep from other runs, where jobs use devices that the pool does not hand out.
        """
        locked = locked or (on if isinstance(on, Devices) else Devices())
        self.locks = DeviceLocks(locked, lambda line: listen(Waiting(line)))
        self.is_local = isinstance(on, Devices)
        self.launcher: Launcher = Local(on) if isinstance(on, Devices) else on
        self.hosts, self._cpu_limit = self.launcher.hosts, cpus
        largest = max(self.hosts, key=lambda host: len(host.devices.ids))
        # No job spans hosts, so the largest host sets what a job can have.
        self.devices, self.cpus = largest.devices, cpus or largest.cpus
        self.listen = listen
        self.echo = Echo(listen, on=verbose)
        self.is_serial = cpus == 1 and len(self.hosts) == 1
        self._empty_capacities = self.capacities()
        # This is the seat of the task whose code is running now. The dispatcher sets it.
        self.seat = Seat(0, ())

    def capacities(self) -> list[Capacity]:
        """Return a new Capacity for each host, with all its CPUs and devices free."""
        most, strict = len(self.devices.ids), self._cpu_limit is not None
        sizes = ((host.devices, self._cpu_limit or host.cpus) for host in self.hosts)
        return [
            Capacity(len(devices.ids), cpus, strict=strict, most=most, only_alone=devices.mig_instances)
            for devices, cpus in sizes
        ]

    def shortage(self, need: Need) -> str | None:
        """Return why no host has the devices to ever start a job with this need, or None if one has."""
        if any(one.could_hold(one.claim(need)) for one in self._empty_capacities):
            return None
        if max(need.shares) > 1:
            return f"needs {float(max(need.shares)):.0%} of one device"
        whose = "this run has" if self.is_local else "no worker has more than"
        mig = " that one job can use, since MIG instances cannot work together" if self.devices.mig_instances else ""
        return f"needs {count(len(need.shares), 'device')}, and {whose} {self.devices.most_for_one_job}{mig}"

    def ids_at(self, seat: Seat) -> tuple[str, ...]:
        """Return the ids of the devices that a job sees on this seat, in the seat's order.

        A task that has all devices sees the whole GPUs among them, or else a single MIG instance.
        """
        devices = self.hosts[seat.host].devices
        instances = devices.mig_instances
        numbers = [number for number in seat.devices if number not in instances] or seat.devices[:1]
        return tuple(devices.ids[number] for number in numbers)

    def width(self, need: Need) -> int:
        """Return how many jobs with this need can run at once, over all hosts."""
        return sum(one.width(claim) for one in self._empty_capacities if one.could_hold(claim := one.claim(need)))

    def run(self, job: Job | Watched, need: Need) -> Exit:
        """Run one job from a step's thread, wait for it, and return its exit.

        `need` is used only for a suite, since any other step already holds its CPUs and devices.
        """
        if threads.holds_claim():
            return cast(Exit, threads.ask(job))
        exits: list[Exit] = []

        def body(ids: tuple[str, ...]) -> Body:
            """Run the one job, and keep its exit."""
            exits.append((yield job))

        if self.shortage(need) or need.exclusive:
            need = Need(exclusive=bool(self.devices.ids), only_lists=need.only_lists)
        self.run_tasks([Task(body=body, need=need, seconds=_BEFORE_ANY_TEST, takes_what_is_left=need.exclusive)])
        return exits[-1]

    def run_tasks(self, tasks: Sequence[Task]) -> None:
        """In a suite's thread, hand the tasks to the scheduler and wait until all are over."""
        threads.ask(tasks)

    def start(self, job: Job) -> "RunningJob":
        """In a step that holds a claim, start a job that the step itself will pause, wait for and close."""
        with ExitStack() as stack:
            supervisor = stack.enter_context(closing(self.launcher.supervisor(self.seat.host)))
            self.launch(supervisor, job, self.seat)
            stack.pop_all()
        return RunningJob(supervisor, job, self.listen)

    def launch(self, supervisor: Supervising, job: Job, seat: Seat) -> None:
        """Have the supervisor start the job, with only the seat's devices visible."""
        name, devices = self.hosts[seat.host].name, self.hosts[seat.host].devices
        ids = self.ids_at(Seat(seat.host, tuple(sorted(seat.devices))))
        if devices.ids:
            job = structs.replace(job, env=devices.numbering | job.env | {devices.variable: ",".join(ids)})
        self.listen(JobStarted(job.label, job.log, tuple(f"{name}:{one}" for one in ids) if name else ids))
        supervisor.start(structs.replace(job, secrets=secrets.for_job(job, is_local=self.is_local)))


class RunningJob:
    """A handle on a running job that its step polls, pauses and closes itself.

    The listener hears of the job's end only through `close`.
    """

    def __init__(self, supervisor: Supervising, job: Job, listen: Listener) -> None:
        self._supervisor, self._log, self._listen = supervisor, job.log, listen
        self.pause, self.resume = supervisor.pause, supervisor.resume
        self._ended: Exit | None = None

    def poll(self, seconds: float) -> Exit | None:
        """Wait up to `seconds` for the job to end, and return its exit, or None if it still runs.

        Raise on an interrupt.
        """
        signals.checkpoint()
        self._ended = self._supervisor.poll(seconds)
        return self._ended

    def close(self) -> None:
        """End the job's remaining processes, and tell the listener that the job has ended."""
        self._supervisor.close()
        # A job that its step cut short has not failed.
        self._listen(JobEnded(self._log, self._ended is None or self._ended.ok))
