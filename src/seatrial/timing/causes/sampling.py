"""Profiles both sides in turn, until a function stands out, the slowdown proves absent or the time is up."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from statistics import fmean, median, stdev
from typing import NamedTuple, TypeVar

from msgspec import structs

from seatrial.model.change import Side
from seatrial.model.errors import Unavailable
from seatrial.timing.causes import flames, perf, py_spy, suspects
from seatrial.timing.causes.model import Function, Profile, Recording, Suspect, Window
from seatrial.timing.causes.recorder import PROFILERS, Recorder
from seatrial.workspace.failures import StepFailed

# Such a function makes one run of a side through the recorder, with its logs under the given name. It returns the part
# of the run that counts, or None if the run failed.
RunOnce = Callable[[Side, str, Recorder], Window | None]
# A run is sampled for at most this many seconds of its steps.
WINDOW_SECONDS = 6.0
# A run of fewer seconds, such as one that prints a stored log, gives too few samples.
SHORTEST_RUN = 0.1
_LEAST_PAIRS, _MOST_PAIRS = 3, 12
# A time that has doubled dwarfs what differs from run to run, so one pair may be enough.
_PLAIN_CHANGE = 1.0
# Profiling may take half as long as the verdict did. After a short verdict it may take longer, up to both of these.
_TIMES_VERDICT, _SECONDS_AFTER_SHORT_VERDICT = 5, 180.0
# Less time than this is too little for a profile.
_FEWEST_SECONDS = 15.0
_T = TypeVar("_T")
_UNSEEN = {py_spy.NAME: "Python code", perf.NAME: "native code"}


class Slowdown(NamedTuple):
    """What the verdict has measured."""

    # Head takes longer by this fraction.
    change: float
    # The base takes this long for what was timed. By default it is the time of a step in the profiled runs.
    base_seconds: float | None = None


class _Run(NamedTuple):
    window: Window
    recordings: dict[str, Recording]
    lines: dict[Function, int]

    @property
    def pace(self) -> float:
        """Return the seconds for each step, or those of the whole window if it has no steps."""
        return (self.window.end - self.window.start) / (self.window.steps or 1)


def allowance(verdict_seconds: float, budget: float) -> float:
    """Return how many seconds all profiling of a step may take, after a verdict that took so long."""
    return min(
        budget - verdict_seconds,
        max(verdict_seconds / 2, min(_SECONDS_AFTER_SHORT_VERDICT, _TIMES_VERDICT * verdict_seconds)),
    )


def with_seconds(slowdowns: Sequence[_T], allowance: float) -> Iterator[tuple[_T, float]]:
    """Yield each slowdown with the seconds that it gets. Of many, the first few get enough, and not all too little."""
    deadline = time.monotonic() + allowance
    for index, one in enumerate(slowdowns):
        left = deadline - time.monotonic()
        is_too_little = index > 0 and left < _FEWEST_SECONDS / 3
        yield one, 0 if is_too_little else min(left, max(left / min(len(slowdowns) - index, 3), _FEWEST_SECONDS))


def profile(run_once: RunOnce, slowdown: Slowdown, seconds: float, wanted: Sequence[str] = tuple(PROFILERS)) -> Profile:
    """Profile pairs of runs for at most `seconds`. A failure of a profiler or of a run only ends the profiling."""
    deadline = time.monotonic() + seconds
    runs: dict[Side, list[_Run]] = {"base": [], "head": []}
    profilers, result, longest = list(wanted), Profile(remark="no time was left for profiling"), 0.0
    for number in range(1, _MOST_PAIRS + 1):
        began = time.monotonic()
        if began + 1.2 * longest >= deadline:
            break
        order: list[Side] = ["base", "head"] if number % 2 else ["head", "base"]
        try:
            # Each run leaves some of its half of the time for writing and reading the samples.
            for side, part in zip(order, (0.5, 1.0), strict=True):
                ends_at = time.monotonic() + part * (deadline - time.monotonic())
                runs[side].append(_record(run_once, side, f"profile-{number}", profilers, ends_at))
        except (OSError, StepFailed, Unavailable) as error:
            why = str(error) if isinstance(error, NotProfiled) else "a run could not be started"
            return result if number > 1 else Profile(remark=f"not profiled: {why}")
        result = _compared(runs["base"], runs["head"], slowdown, wanted)
        longest = max(longest, time.monotonic() - began)
        is_absent = not _is_reproduced(runs["base"], runs["head"], slowdown)
        has_enough = number >= _LEAST_PAIRS or slowdown.change >= _PLAIN_CHANGE
        if has_enough and (is_absent or _is_explained(result, slowdown, runs["base"])):
            break
    return result


class NotProfiled(OSError):
    """Raised when a run gives no profile. Its message is for the report, and holds nothing of the command."""


def _record(run_once: RunOnce, side: Side, name: str, profilers: list[str], deadline: float) -> _Run:
    """Make one profiled run. If a profiler keeps the command from starting, remove it from `profilers`."""
    choices = [list(profilers), *([one] for one in profilers if len(profilers) > 1)]
    for choice in choices:
        now = time.monotonic()
        with closing(Recorder(choice, stop_at=now + 0.8 * (deadline - now), deadline=deadline)) as recorder:
            window = run_once(side, name, recorder)
            if recorder.programs and not recorder.has_started:
                continue
            if recorder.programs and window is None:
                raise NotProfiled(f"a run of {side} failed or took too long under the profiler")
            if window and (recordings := recorder.read(window)):
                profilers[:] = choice
                return _Run(window, recordings, recorder.lines)
    raise NotProfiled(f"{' and '.join(profilers)} could not be found, or may not be used here")


def _compared(base: list[_Run], head: list[_Run], slowdown: Slowdown, wanted: Sequence[str]) -> Profile:
    """Return the suspects and the flame graphs of all runs so far."""
    base_seconds = slowdown.base_seconds or median(run.pace for run in base)
    is_reproduced, found, graphs = _is_reproduced(base, head, slowdown), list[Suspect](), []
    for name in PROFILERS:
        old, new = ([one for run in runs if (one := run.recordings.get(name)) and one.seconds] for runs in (base, head))
        if old and new:
            old = suspects.under_heads_names(old, new)
            scale = _scale_of(name, base, base_seconds, slowdown)
            graphs.append(flames.graph(name, old, new, scale))
            found += suspects.find(old, new, scale, is_native=name == perf.NAME)
    lines = {function: line for run in head for function, line in run.lines.items()}
    kept = (structs.replace(one, line=lines.get(one.function)) for one in found if one.share_rose or is_reproduced)
    on_base, on_head = ({name for run in runs for name in run.recordings} for runs in (base, head))
    missing = [name for name in wanted if name not in on_base & on_head]
    remark = "; ".join(f"{name} is absent or not permitted, so {_UNSEEN[name]} is not seen" for name in missing)
    return Profile(
        suspects=tuple(sorted(kept, key=lambda one: one.function)), flame_graphs=tuple(graphs), remark=remark
    )


def _scale_of(profiler: str, base: list[_Run], base_seconds: float, slowdown: Slowdown) -> suspects.Scale:
    """Return the scale of a profiler's shares. perf's are of CPU time, of which a waiting run has little."""
    busy = []
    for run in base:
        if recording := run.recordings.get(profiler):
            # A time from the verdict is a least time, and so holds none that other programs took.
            length = run.window.end - run.window.start - (recording.preempted if slowdown.base_seconds else 0)
            busy.append(recording.whole / max(length, recording.whole, 1e-9))
    return suspects.Scale(base_seconds * fmean(busy), slowdown.change)


def _is_reproduced(base: list[_Run], head: list[_Run], slowdown: Slowdown) -> bool:
    """Tell whether the profiled runs leave room for the slowdown. Without steps, their length says nothing."""
    ratios = [math.log(new.pace / old.pace) for old, new in zip(base, head, strict=True) if old.window.steps]
    if len(ratios) < 2:
        return True
    return fmean(ratios) + 3 * stdev(ratios) / math.sqrt(len(ratios)) > math.log1p(slowdown.change) / 2


def _is_explained(result: Profile, slowdown: Slowdown, base: list[_Run]) -> bool:
    """Tell whether one function accounts for half of the slowdown, so that more runs would add little."""
    base_seconds = slowdown.base_seconds or median(run.pace for run in base)
    # perf sees only the time in which the run had a CPU.
    seen = {graph.profiler == perf.NAME: min(graph.flames[0].base, base_seconds) for graph in result.flame_graphs}
    own_times = (one for one in result.suspects if not (one.is_inclusive or one.is_tentative))
    return any(one.head - one.base >= slowdown.change * seen[one.is_native] / 2 for one in own_times)
