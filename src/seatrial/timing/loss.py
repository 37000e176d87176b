"""Compares loss curves, to find whether head's departs from the base's, and whether head trains worse.

A run with another seed repeats as exactly as a run with a fault does, so more runs cannot tell the two apart. What
chance can do is therefore read from the base's own curve: how it scatters, how it wanders and how fast it still falls.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate, pairwise
from statistics import fmean, median, stdev
from typing import Literal

from seatrial.model.text import count
from seatrial.timing.model import Curve

Outcome = Literal["ok", "worse", "unsure", "unclear"]

CATCH = 0.5

_FLOOR, _GAPS = 1e-5, 10
# Fewer steps than this may agree, or differ, by chance.
_IN_A_ROW = 3
# A curve is smoothed into the means of this many parts. One with under half as many points shows no scatter.
_PARTS = 10
# A loss is near zero below this share of its start. However high it starts, it is not near zero above `_SMALL`.
_NEAR_ZERO, _SMALL = 1 / 25, 0.1
# Where seeds may differ and the curve cannot say by how much that matters, the limit is this many times as wide:
# near zero, and in a curve of a few points.
_DOUBT, _FEW_POINTS_DOUBT = 4, 2.5
# Scatter alone seldom spreads the means of the parts over more standard errors than this.
_RANGE = 4
# Runs that disagree must differ by this many standard errors.
_ERRORS = 3
# Another seed may take up to this many times as long to reach a loss, as when it stalls on a plateau.
_SLOWEST_SEED = 4
# Losses are cut off here, so that their sums and squares stay finite.
_LARGEST = 1e150
_ADVICE = "Look at the curves in the report; if this is meant, approve it or raise `metric.loss.catch`"
_BEHIND = (
    "Head starts at another loss, and is still learning or stalls where the base did, so it may only be behind. "
    "Another seed can do that: train for longer, or raise `metric.loss.catch`"
)


def last_fifth(values: list[float]) -> list[float]:
    """Return the last fifth of the values, and at least the last one."""
    return values[-max(1, len(values) // 5) :]


def describe_departure(base: Sequence[Curve], head: Sequence[Curve], counter: str = "step") -> str | None:
    """Return a message that names the first step at which head's loss leaves the base's curve, or None.

    Runs may stop early. Only steps that two runs of the base have logged say how much the base varies by itself, so
    a later step counts only if the base has repeated exactly. `counter` is the word for what the curves count.
    """
    shared = {step: values for step in sorted(set().union(*base)) if len(values := _values_at(base, step)) > 1}
    if not shared:
        return None
    if all(min(values) == max(values) for values in shared.values()):
        return _first_difference(base, head, list(shared), counter)
    gap = 0.0
    for step, before in shared.items():
        gap = max(gap, max(before) - min(before))
        now = _values_at(head, step)
        if len(now) > 1 and gap and all(abs(value - fmean(before)) > max(_FLOOR, _GAPS * gap) for value in now):
            return (
                f"parts from the base at {counter} {step}: {fmean(now):.6g} against {fmean(before):.6g}, "
                f"where the base's runs differ by {gap:.2g}"
            )
    return None


def _values_at(curves: Sequence[Curve], step: int) -> list[float]:
    """Return the loss at the step in each run that has logged it."""
    return [curve[step] for curve in curves if step in curve]


def _first_difference(base: Sequence[Curve], head: Sequence[Curve], repeated: list[int], counter: str) -> str | None:
    """Return a message that names the first step at which head differs from the base, or None.

    The base's runs agree exactly at the `repeated` steps.
    """
    common = set().union(*base) & set().union(*head)
    steps = sorted(common if len(repeated) >= _IN_A_ROW else common.intersection(repeated))
    before = {step: _values_at(base, step)[0] for step in steps}
    others = [[value for value in _values_at(head, step) if value != before[step]] for step in steps]
    # A bar that is drawn by the clock may show a step with its neighbour's loss, so there a difference has to last.
    reach = min(max(curve, default=0) for curve in (*base, *head))
    is_sampled = len({frozenset(step for step in curve if step <= reach) for curve in base}) > 1
    needed = _IN_A_ROW if is_sampled else 1
    for index, step in enumerate(steps):
        if sum(map(bool, others[index : index + needed])) == needed:
            where = "every run of the base"
            if step > repeated[-1]:
                where = f"the base, whose runs agree as far as they were repeated, to {counter} {repeated[-1]}"
            return f"first differs at {counter} {step}: {others[index][0]:.10g}, and {before[step]:.10g} in {where}"
    return None


def assess(base: Sequence[Curve], head: Sequence[Curve], catch: float = CATCH) -> tuple[Outcome, str]:
    """Return whether head trains worse, from the curves of one or more whole runs of each side, and a message.

    "unsure" asks for one more pair. One pair never blocks, since a run may go astray once. "unclear" says that
    the curves cannot tell a fault from a slow seed, and that more runs would not help.
    """
    before, now = ([_Shape.of(curve) for curve in side if curve] for side in (base, head))
    if not before or not now:
        return "ok", ""
    faults = [_fault(old, new, catch) for old in before for new in now]
    found = [fault for fault in faults if fault]
    pairs = min(len(before), len(now))
    # Both runs of a pair may differ from the others by chance, so most comparisons have to show the fault.
    if len(found) * 2 < len(faults):
        return "ok", ""
    has_one_seed_a_side = all(len({shape.start for shape in side}) == 1 for side in (before, now))
    if pairs > 1 and has_one_seed_a_side and all(_may_be_behind(old, new) for old in before for new in now):
        return "unclear", f"{found[0]}. {_BEHIND}"
    if pairs > 1 and (len(found) == len(faults) or (pairs > 2 and _stand_apart(before, now))):
        return "worse", f"{found[0]}. {_ADVICE}"
    return "unsure", f"{found[0]}. Too few runs show it to rule out chance: raise `budget`, or seed the training"


@dataclass(frozen=True)
class _Shape:
    """Holds one run's losses in order, and what the rule reads from them."""

    curve: Curve
    values: list[float]
    parts: list[float]

    @classmethod
    def of(cls, curve: Curve, scale: float = 1.0) -> "_Shape":
        """Return the shape of a curve, with each loss multiplied by `scale`."""
        values = [max(-_LARGEST, min(_LARGEST, scale * curve[step])) for step in sorted(curve)]
        parts = min(_PARTS, len(values))
        edges = [len(values) * index // parts for index in range(parts + 1)]
        return cls(curve, values, [fmean(values[low:high]) for low, high in pairwise(edges)])

    @property
    def start(self) -> float:
        """The first loss."""
        return self.values[0]

    @property
    def opening(self) -> float:
        """The mean of the first few losses, which shows the curve's scale better than one batch does."""
        return fmean(self.values[: min(_PARTS // 2, 1 + len(self.values) // 25)])

    @property
    def end(self) -> float:
        """The mean of the last fifth."""
        return fmean(last_fifth(self.values))

    @property
    def calm_end(self) -> float:
        """The mean of the last fifth without its highest tenth."""
        tail = sorted(last_fifth(self.values))
        return fmean(tail[: max(1, len(tail) * 9 // 10)])

    @property
    def lag(self) -> float:
        """How much higher the run would have ended, had it learnt a fifth later."""
        earlier = self.values[: -len(last_fifth(self.values))]
        return fmean(earlier[-len(last_fifth(self.values)) :]) - self.end if earlier else 0.0

    @property
    def noise(self) -> float:
        """How far the end of another run may lie from this one's through scatter and wandering alone."""
        late = self.values[len(self.values) // 2 :]
        # Second differences leave the trend out. They have six times the variance of the values.
        bends = [a - 2 * b + c for a, b, c in zip(late, late[1:], late[2:], strict=False)]
        scatter = math.hypot(*bends) / math.sqrt(6 * len(bends)) if bends else 0.0
        parts = self.parts[len(self.parts) // 5 :]
        rise = max(part - lowest for part, lowest in zip(parts, accumulate(parts, min), strict=True))
        # A curve wanders if it rises by a third of all that it falls, or by a tenth that scatter cannot explain.
        part_error = scatter * math.sqrt(len(self.parts) / len(self.values))
        fall = self.start - self.end
        if rise and rise > min(fall / 3, max(_RANGE * part_error, fall / 10)):
            return _ERRORS * (max(parts) - min(parts))
        # The difference of two ends has 1.4 times the error of one, and that error is itself only an estimate.
        return max(_ERRORS * 2 * scatter / math.sqrt(len(last_fifth(self.values))), 2 * rise)


def _stand_apart(before: Sequence[_Shape], now: Sequence[_Shape]) -> bool:
    """Return whether the ends of the two sides differ by more than the spread of their runs explains."""
    old, new = ([shape.end for shape in side] for side in (before, now))
    error = math.hypot(*(stdev(ends) / math.sqrt(len(ends)) for ends in (old, new)))
    return abs(fmean(new) - fmean(old)) > _ERRORS * error


def _has_same_seed(base: _Shape, head: _Shape) -> bool:
    """Return whether two runs have the same loss at the first step that both have logged."""
    first = min(base.curve.keys() & head.curve.keys(), default=None)
    return first is not None and base.curve[first] == head.curve[first]


def _may_be_behind(base: _Shape, head: _Shape) -> bool:
    """Return whether head has another seed, may go on falling, and ends at a loss that the base had not so long ago."""
    if _has_same_seed(base, head) or min(len(base.values), len(head.values)) < _PARTS:
        return False
    # At the pace of its last fifth, head would close the gap within another run's length.
    is_falling = 5 * head.lag > head.end - base.end and head.parts[-1] == min(head.parts)
    is_within_reach = base.end < head.end <= base.parts[_PARTS // _SLOWEST_SEED]
    return is_within_reach and (is_falling or _stalled_near(base, head.end))


def _stalled_near(base: _Shape, loss: float) -> bool:
    """Return whether the base had a plateau near this loss, and then fell at least twice as fast again."""
    falls = [earlier - later for earlier, later in pairwise(base.parts)]
    near = (at for at in range(len(falls) - 1) if abs(base.parts[at] - loss) < (loss - base.end) / 2)
    return any(max(falls[at + 1 :]) > max(2 * falls[at], (loss - base.end) / 4) for at in near)


def _fault(base: _Shape, head: _Shape, catch: float) -> str | None:
    """Return what is wrong with one run of head beside one run of the base, or None."""
    if collapse := _collapse(base, head):
        return collapse
    same_seed = _has_same_seed(base, head)
    # The same curve on another scale, as when a mean becomes a sum, has only changed.
    scale = base.opening / head.opening if head.opening and len(head.values) > 1 and not same_seed else 0.0
    # A run that blows up in its first steps opens high too, but its very first loss is on the base's scale.
    is_rescaled = 0 < scale < math.inf and not 0.8 < scale < 1.25
    is_rescaled = is_rescaled and abs(scale * head.start - base.start) < abs(head.start - base.start)
    # In a few points, a run that learns less has a higher first loss too, so the shapes have to agree closely.
    is_strict = len(base.values) < _PARTS // 2
    if is_rescaled and not _worsening(base, _Shape.of(head.curve, scale), catch, same_seed=is_strict):
        return None
    return _worsening(base, head, catch, same_seed=same_seed)


def _collapse(base: _Shape, head: _Shape) -> str | None:
    """Return a message if head's loss stays at exactly 0, and has not merely sunk below the last printed digit."""
    zeros = next((index for index, value in enumerate(reversed(head.values)) if value), len(head.values))
    tail = [abs(value) for value in last_fifth(base.values)]
    if zeros < min(3, len(head.values)) or not all(tail):
        return None
    digit = 10.0 ** min(int(Decimal(repr(value)).as_tuple().exponent) for value in base.values)
    faint = min(abs(base.start) / 50, max(abs(base.start) / 1000, 5 * digit))
    fell_from = abs(head.values[-zeros - 1]) if zeros < len(head.values) else math.inf
    if median(tail) <= faint and fell_from <= abs(base.start) * _NEAR_ZERO:
        return None
    return (
        f"stays at exactly 0 in its last {count(zeros, 'sample')}, where the base ends at {base.end:.5g} "
        "(some trainers print a loss that is not finite as 0)"
    )


def _worsening(base: _Shape, head: _Shape, catch: float, *, same_seed: bool) -> str | None:
    """Return a message if head's loss diverges, ends too high or climbs, by more than chance explains."""
    noise = base.noise
    gap = head.end - base.end
    # A few bad batches can lift the mean, so the rest have to show a good part of the gap too.
    lasting = head.calm_end - base.calm_end
    ends = f"ends at {head.end:.5g}, where the base goes from {base.start:.5g} to {base.end:.5g}"
    if gap > noise and lasting > max(noise, abs(base.start) * _NEAR_ZERO) / 2 and _diverges(base, head):
        return f"diverges: it {ends}"
    allowed = catch * _yardstick(base, same_seed=same_seed)
    chance = max(noise, 0 if same_seed else base.lag, head.lag if _may_be_behind(base, head) else 0)
    if gap >= allowed > 0 and gap > chance and lasting > max(noise, allowed) / 2:
        share = f"{gap / abs(base.end):.0%}" if base.end else f"{gap:.5g}"
        return f"{ends}: {share} higher, and the limit is {catch * 100:g}%"
    lowest, last = min(head.parts), head.parts[-1]
    learnt = base.start - base.end
    climb = min(last - lowest, last - base.parts[-1])
    least = catch * max(min(learnt, abs(base.end)), abs(base.start) * _NEAR_ZERO)
    stays_up = median(head.values[-max(3, len(head.values) // _PARTS) :]) - lowest > climb / 2
    if learnt > max(abs(base.start) / 10, noise) and climb > max(least, 2 * noise) and stays_up:
        return f"turns round and climbs from {lowest:.5g} to {last:.5g}, where the base ends at {base.end:.5g}"
    return None


def _yardstick(base: _Shape, *, same_seed: bool) -> float:
    """Return the loss of which `catch` is a share: the base's end, or more where a ratio would mean little."""
    wide = max(abs(base.end) * (1 if same_seed else _DOUBT), _SMALL)
    if len(base.values) < _PARTS // 2 and not same_seed:
        return max(abs(base.end) * _FEW_POINTS_DOUBT, _SMALL)
    return max(abs(base.end), min(abs(base.start) * _NEAR_ZERO, wide))


def _diverges(base: _Shape, head: _Shape) -> bool:
    """Return whether head's loss has blown up or lost what the base learns, which no `catch` allows."""
    if len(base.values) < _PARTS // 2:
        return False
    learnt = base.start - base.end
    # The first batch may be a hard one by chance, so the smoothed curve has to show the fall too.
    has_learnt = min(learnt, 2 * (base.parts[0] - base.end)) > abs(base.start) / 10
    unlearnt = has_learnt and head.end > base.start - learnt / 10
    return unlearnt or head.end - max(base.start, base.end) > max(abs(base.start), abs(base.end))
