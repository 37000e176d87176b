"""Times a run's steps by when their lines arrived, which needs no time in the log.

A mark is a line that shows a step. Its time comes from a clock that stands still while the run is paused, and that a
change cannot edit. The lines of a `logs` file are timed by the file's last change, to some milliseconds. Where nothing
marks the steps, only the whole command and the log's own times are compared.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise
from statistics import median_low

from msgspec import structs

from seatrial.timing.model import OUTPUT, Grid, Marks, Run, Series

INTERVAL = "step-interval"
# Fewer or quicker marks are output that came all at once. In a smaller share of the run, they are not the training.
_FEWEST_MARKS, SHORTEST_SECONDS, _SMALLEST_SHARE = 5, 0.1, 0.02
# The arrival of a line is known to about a tenth of this, so quicker steps are timed several at once.
_SHORTEST_INTERVAL = 0.002
_MOST_INTERVALS = 20_000
# Rich draws by a timer, and so shows a step up to a step or a tenth of a second late. The ratio of two such steps is
# mostly 1, whatever their speed. So they are timed this many at once, or for this many seconds if that is fewer.
_STEPS_BY_TIMER, _SECONDS_BY_TIMER = 10, 2.0


def grid_of(base: Run, head: Run, *, have_like_steps: bool = False) -> Grid | None:
    """Return the steps at which to time runs such as these, or None if nothing marks their steps as they go on.

    The times are the metric `step-time`, or `step-interval` where the log has a step time of its own. Runs of
    different lengths get a grid only if they are known to `have_like_steps`.
    """
    if not (base.marks and head.marks and _is_live(base.marks, base) and len(head.marks.steps) > 1):
        return None
    marks = base.marks
    steps, seconds = marks.steps[-1] - marks.steps[0], marks.seconds[-1] - marks.seconds[0]
    # The sides count different things, as when one has a bar and one only epochs, or lines are printed by the clock.
    if not have_like_steps and (is_shorter(marks, head.marks) or is_shorter(head.marks, marks)):
        return None
    gap = max(median_low(later - earlier for earlier, later in pairwise(one.steps)) for one in (marks, head.marks))
    wanted = max(_SHORTEST_INTERVAL * steps / seconds, steps / _MOST_INTERVALS)
    is_by_timer = any(one.marker.source.startswith("rich ") for one in (marks, head.marks))
    if is_by_timer:
        wanted = max(wanted, min(_STEPS_BY_TIMER, _SECONDS_BY_TIMER * steps / seconds, steps // _FEWEST_MARKS))
    has_own = any("step-time" in run.series for run in (base, head))
    first = max(marks.steps[0], head.marks.steps[0])
    return Grid(INTERVAL if has_own else "step-time", first, gap * math.ceil(wanted / gap), is_by_timer)


def is_shorter(one: Series | Marks, other: Series | Marks) -> bool:
    """Return whether `one` ends at an earlier step than `other`, by at least the largest gap between their steps.

    A progress bar does not show every step, so its count is known only to within a frame.
    """
    return one.steps[-1] + stride_of(one.steps, other.steps) <= other.steps[-1]


def stride_of(*logged: Sequence[int]) -> int:
    """Return the largest gap between two logged steps of any of these runs, and at least 1."""
    return max(1, max((b - a for steps in logged for a, b in pairwise(steps)), default=1))


def _is_live(marks: Marks, run: Run) -> bool:
    """Return whether the marks of a whole run came one by one, over enough of its time to show its speed."""
    wall = run.series["wall-time"][OUTPUT].values[0] if "wall-time" in run.series else 0.0
    seconds = marks.seconds[-1] - marks.seconds[0]
    return len(marks.steps) >= _FEWEST_MARKS and seconds >= max(SHORTEST_SECONDS, _SMALLEST_SHARE * wall)


def timed(run: Run, grid: Grid | None) -> Run:
    """Return the run with the grid's metric added: the seconds for one step, in each stride of the grid."""
    marks = run.marks
    if not (grid and marks and len(marks.steps) > 1):
        return run
    if own := run.series.get("step-time", {}).get(OUTPUT):
        marks = _without_delays(marks, own)
    points = range(grid.first, max(marks.steps[-1], grid.first + grid.stride) + 1, grid.stride)
    values = [(later - earlier) / grid.stride for earlier, later in pairwise(seconds_at(marks, at) for at in points)]
    paused = frozenset(index for index, ends in enumerate(pairwise(points)) if _has_pause(marks, *ends))
    series = Series(values=values, steps=points[1:], paused=paused, counter=marks.counter)
    return structs.replace(run, series=run.series | {grid.metric: {OUTPUT: series}})


def counting_paused_steps(run: Run) -> Run:
    """Return the run with no pause in its marks, so that no step is dropped for one. Its clock leaves pauses out.

    In turns of a single stride, the few steps that miss a pause by chance must not stand for all.
    """
    return structs.replace(run, marks=run.marks and structs.replace(run.marks, pauses=[0] * len(run.marks.pauses)))


def _without_delays(marks: Marks, own: Series) -> Marks:
    """Return the marks with each late line moved back, if the log has a time of its own for every step.

    On a busy machine a line may be read late. The next one then seems to follow sooner than its step's own time allows.
    A real cost outside the log's timer delays all later lines too, and so is kept.
    """
    own_times, steps = dict(zip(own.steps, own.values, strict=True)), marks.steps
    unpaused = [at for at in range(1, len(steps)) if marks.pauses[at] == marks.pauses[at - 1]]
    if not unpaused or any(steps[at] != steps[at - 1] + 1 or steps[at] not in own_times for at in unpaused):
        return marks
    seconds = list(marks.seconds)
    # Times that usually exceed the gap between their lines are not those of single steps.
    if median_low(seconds[at] - seconds[at - 1] - own_times[steps[at]] for at in unpaused) < 0:
        return marks
    for at in reversed(unpaused):
        seconds[at - 1] = min(seconds[at - 1], seconds[at] - own_times[steps[at]])
    return structs.replace(marks, seconds=seconds) if all(a < b for a, b in pairwise(seconds)) else marks


def seconds_at(marks: Marks, step: int) -> float:
    """Return when the run reached a step, at the pace between the two nearest marks if no line shows that step."""
    after = min(max(bisect_left(marks.steps, step), 1), len(marks.steps) - 1)
    pace = (marks.seconds[after] - marks.seconds[after - 1]) / (marks.steps[after] - marks.steps[after - 1])
    return marks.seconds[after] - pace * (marks.steps[after] - step)


def _has_pause(marks: Marks, start: int, end: int) -> bool:
    """Return whether the run was paused between the marks that enclose these two steps."""
    before = max(bisect_right(marks.steps, start) - 1, 0)
    after = min(bisect_left(marks.steps, end), len(marks.steps) - 1)
    return marks.pauses[before] != marks.pauses[after]
