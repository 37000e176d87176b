"""Wakes a paused run on the CPU on which the other side of its benchmark has just had its turn.

At any moment, one CPU can be nearly twice as fast as the next, and Linux lets each side stay on its own. Nothing stays
pinned, since that would hide what threads gain.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache

from seatrial.host.supervisor import _posix_table as processes

assert sys.platform != "win32"

# This is a place in a row of the process table.
_LAST_CPU = 36


@contextmanager
def waking_on_first_cpu(rows: processes.Table) -> Iterator[None]:
    """Make the busiest of these stopped processes go on at the first of its CPUs, if it is continued within the block.

    Where the system does not allow that, nothing happens.
    """
    with ExitStack() as stack:
        if sys.platform == "linux" and processes.HAS_PROC and rows:
            pid = processes.busiest_first(rows, rows)[0]
            with suppress(OSError):
                allowed, own = os.sched_getaffinity(pid), os.sched_getaffinity(0)
                first = {min(allowed & _cpus_beside(int(rows[pid][_LAST_CPU])) or allowed)}
                # If the run took this process's CPU, it would stay pinned for a while, and its new threads for good.
                for one, meanwhile, usual in ((0, own - first or own, own), (pid, first, allowed)):
                    os.sched_setaffinity(one, meanwhile)
                    stack.callback(_allow, one, usual)
        yield


def _allow(pid: int, cpus: set[int]) -> None:
    """Let a process run on these CPUs, unless it has ended."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setaffinity(pid, cpus)


@cache
def _cpus_beside(cpu: int) -> set[int]:
    """Return the CPUs of this one's NUMA node, or none if unknown. Elsewhere a process's memory would be slower."""
    directory = f"/sys/devices/system/cpu/cpu{cpu}"
    with suppress(OSError):
        nodes = [name for name in os.listdir(directory) if name.startswith("node")]
        return {int(name[3:]) for node in nodes for name in os.listdir(f"{directory}/{node}") if name[3:].isdigit()}
    return set()
