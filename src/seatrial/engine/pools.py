"""Decides where each step's jobs run: on this machine, or with --cluster on the cluster's workers."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from msgspec import Struct

from seatrial.config import graph, needs
from seatrial.config.kind import Role
from seatrial.config.settings import Step
from seatrial.engine.journal import Journal
from seatrial.engine.request import Request
from seatrial.host import devices
from seatrial.host.probe import probe
from seatrial.jobs.dispatcher import Dispatcher
from seatrial.jobs.launcher import Launcher
from seatrial.jobs.pool import Pool
from seatrial.jobs.task import Work
from seatrial.model.devices import NO_FAMILY, Devices
from seatrial.model.event import Waiting


class DeviceSearch(Struct, frozen=True):
    """The arguments with which `devices.find` looks for a run's devices."""

    family: str | None
    own: dict[str, devices.Family]
    cwd: Path


class Pools:
    """This machine's pool, and the one with the devices, which is the same unless there is a cluster."""

    def __init__(self, here: Pool, with_devices: Pool) -> None:
        self.here, self.with_devices = here, with_devices
        self._dispatchers = {pool: Dispatcher(pool) for pool in {here, with_devices}}
        self.dispatchers = list(self._dispatchers.values())

    def of(self, step: Step) -> Pool:
        """Return the pool on which the step's jobs run."""
        return self.with_devices if needs.may_use_devices(step) or step.kind.role is Role.PAIRED else self.here

    def dispatch(self, step: Step, work: Work) -> None:
        """Hand the step's work to its pool's dispatcher, and free an idle cluster if the step runs on this machine.

        A build may take hours, in which other runs can have the cluster.
        """
        cluster = self._dispatchers[self.with_devices]
        if self.of(step) is not self.with_devices and not cluster.is_busy:
            cluster.release_idle()
        uses_devices = needs.locks_devices_at_once(step) or bool(graph.borrowed_suites(step))
        self._dispatchers[self.of(step)].add(work, uses_devices=uses_devices)

    def close(self) -> None:
        """End every process that is left."""
        for dispatcher in self.dispatchers:
            dispatcher.close()


@contextmanager
def open_pools(request: Request, journal: Journal, wanted: DeviceSearch | None, run: Path) -> Iterator[Pools]:
    """Find the devices or connect to the cluster, yield the run's pools, and close them afterwards.

    `wanted` is None where no step may use a device. `run` is the run's directory.
    """
    with ExitStack() as stack:

        def pool(on: Devices | Launcher) -> Pool:
            return Pool(on, request.cpus, journal.listen, verbose=request.verbose)

        if request.cluster:
            here, with_devices = pool(Devices()), pool(_connect(request, journal, wanted, run, stack))
        else:
            local = devices.find(wanted.family, request.devices, wanted.own, wanted.cwd) if wanted else Devices()
            here = with_devices = pool(local)
        yield stack.enter_context(closing(Pools(here, with_devices)))


def _connect(request: Request, journal: Journal, wanted: DeviceSearch | None, run: Path, stack: ExitStack) -> Launcher:
    """Connect to the cluster and return a launcher for its workers. `stack` closes the connection."""
    from seatrial.host.cluster import agent
    from seatrial.host.cluster.link import Link
    from seatrial.jobs.cluster import Cluster

    assert request.cluster
    wanted = wanted or DeviceSearch(NO_FAMILY, {}, run)
    question = agent.DescribeRequest(
        version=agent.version(),
        paths=(run, wanted.cwd, probe("run_pytest")),
        family=wanted.family,
        ids=request.devices,
        own=wanted.own,
        cwd=wanted.cwd,
    )
    link = stack.enter_context(closing(Link(request.cluster)))
    workers, wants_devices = link.connect(question), wanted.family != NO_FAMILY
    cluster = Cluster(link, workers, lambda message: journal.listen(Waiting(message)), wants_devices=wants_devices)
    stack.callback(lambda: journal.notices.extend(cluster.notices))
    return cluster
