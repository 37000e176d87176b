"""Tells how much of an unpaused run's time went into sleeping, and how much into queueing for a CPU.

On a busy machine the scheduler favours a process that has just woken, so a run is quicker in lockstep than alone. That
gain helps both sides alike. Only a run that waits for something can gain by work that goes on while it is paused.
"""

import math
from collections.abc import Iterator, Sequence
from statistics import median

from seatrial.model.grouping import grouped
from seatrial.model.job import CpuReading, Exit
from seatrial.timing.model import Marks, Waits

# This share of a run is within the error of the readings.
_HARDLY_ASLEEP = 0.02


def of_run(exits: Sequence[Exit], marks: Marks | None) -> Waits | None:
    """Return the waits of the process that slept least between a run's first and last step, or in all of a silent run.

    Return None if no process's readings cover half of that time.
    """
    began, ended = (marks.seconds[0], marks.seconds[-1]) if marks else (0.0, sum(one.seconds for one in exits))
    found = []
    for readings in grouped((one[1], one) for one in _on_the_runs_clock(exits) if began <= one[0] <= ended).values():
        seconds, _, awake, queued = (last - first for first, last in zip(readings[0], readings[-1], strict=True))
        if 2 * seconds > ended - began:
            found.append(Waits(asleep=1 - awake / seconds, queued=queued / seconds))
    return min(found, key=lambda waits: waits.asleep, default=None)


def _on_the_runs_clock(exits: Sequence[Exit]) -> Iterator[CpuReading]:
    """Yield the readings of all of a run's commands, with their seconds counted from the start of the first."""
    earlier = 0.0
    for ended in exits:
        yield from ((earlier + seconds, pid, awake, queued) for seconds, pid, awake, queued in ended.cpu_readings)
        earlier += ended.seconds


def mostly_computes(waits: Waits) -> bool:
    """Return whether a run hardly sleeps, or no longer than its own threads can have kept it waiting by queueing."""
    return waits.asleep <= max(waits.queued, _HARDLY_ASLEEP)


def longer_sleep(pairs: Sequence[tuple[Waits, Waits]]) -> float:
    """Return by what share of its time the first side of these pairs sleeps longer than a second that mostly computes.

    Load shortens a wait for readers, so the longest counts. But ranks sleep by chance, so for them the usual one does.
    """
    computing = [(own, other) for own, other in pairs if mostly_computes(other)]
    take = max if all(other.asleep <= _HARDLY_ASLEEP for _, other in computing) else median
    return take([own.asleep - other.asleep for own, other in computing] or [-math.inf])


def free_work(gain: float, own: Waits, other: Waits, *, is_as_quick: bool) -> float:
    """Return how much of one side's gain from pauses may be work that goes on in them. Both are logarithms.

    That is at most its sleep, or else what queueing does not explain, since a run may also wait by spinning. Ranks
    sleep while they wait for each other. So if the side `is_as_quick` as the other, only its longer sleep counts.
    """
    if max(own.asleep, other.asleep) >= 1:
        return gain
    sleep = -math.log1p(-own.asleep) + (math.log1p(-other.asleep) if is_as_quick else 0.0)
    unexplained = gain + math.log1p(-own.queued) if own.queued < 1 else 0.0
    return min(gain, max(sleep, unexplained))
