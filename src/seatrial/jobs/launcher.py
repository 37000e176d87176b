"""Defines the launcher, through which a pool starts jobs on its hosts, and implements it for this machine."""

import selectors
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol, cast

from msgspec import Struct

from seatrial.host import machine
from seatrial.host.process import Supervisor
from seatrial.model.devices import Devices
from seatrial.model.job import Exit, Job

_spares: list[Supervisor] = []


class Host(Struct, frozen=True):
    """A machine that can run jobs, with its devices and its number of CPUs."""

    # The name is None for this machine.
    name: str | None
    devices: Devices
    cpus: int


class Supervising(Protocol):
    """The interface of `host.process.Supervisor`, which a supervisor on a cluster's worker has too."""

    def start(self, job: Job) -> None: ...
    def poll(self, seconds: float) -> Exit | None: ...
    def finish(self) -> Exit: ...
    def pause(self, *, only_if_busy: bool = False) -> bool: ...
    def resume(self) -> None: ...
    def dismiss(self) -> None: ...
    def hang_up(self) -> None: ...
    def close(self) -> None: ...


class Launcher(Protocol):
    """The interface through which a pool gets supervisors on its hosts, and waits for their jobs."""

    hosts: Sequence[Host]
    # These are the numbers of the hosts that are gone, with all their processes.
    lost: set[int]

    def supervisor(self, host: int) -> Supervising:
        """Return a new supervisor on the host with this number."""

    def ended(self, busy: Collection[Supervising], seconds: float) -> Sequence[Supervising]:
        """Wait up to `seconds` for a job to end or a host to be lost, and return the supervisors whose job ended."""

    def release(self) -> None:
        """Let other runs use the hosts, until this run next asks for a supervisor."""


class Local:
    """The launcher that runs jobs on this machine."""

    def __init__(self, devices: Devices) -> None:
        self.hosts: Sequence[Host] = [Host(None, devices, machine.cpus())]
        self.lost: set[int] = set()

    def supervisor(self, host: int) -> Supervising:
        """Return a new supervisor on this machine."""
        return _spares.pop() if _spares else Supervisor()

    def ended(self, busy: Collection[Supervising], seconds: float) -> Sequence[Supervising]:
        """Wait up to `seconds` for a job to end, and return the supervisors whose job has ended."""
        with selectors.DefaultSelector() as selector:
            for supervisor in busy:
                selector.register(cast(Supervisor, supervisor), selectors.EVENT_READ, supervisor)
            return [key.data for key, _ in selector.select(seconds)]

    def release(self) -> None:
        """Do nothing, since runs on one machine take turns with its devices alone, which the pool locks."""


@contextmanager
def spare_supervisor() -> Iterator[None]:
    """Start the supervisor for the block's first job on this machine, so that it gets ready meanwhile.

    Windows gets none, since checks under wine took far longer with one.
    """
    _spares.extend([Supervisor()] if sys.platform != "win32" else [])
    try:
        yield
    finally:
        while _spares:
            _spares.pop().close()
