"""Summarises a run of base and a run of head as a pair: each metric's readings, and its ratio for the rule.

Each pair has new processes, since the steps of one process share its luck with memory layout.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from itertools import dropwhile, pairwise
from statistics import fmean, median

from msgspec import structs

from seatrial.comparing import metrics
from seatrial.config.limits import is_timed, limits_of, may_be_timed, metrics_of, take_of
from seatrial.config.settings import Metric
from seatrial.model.change import Side
from seatrial.model.grouping import grouped
from seatrial.timing import curves, series
from seatrial.timing.logs.fields import SAMPLE
from seatrial.timing.loss import last_fifth
from seatrial.timing.model import OUTPUT, Curve, Mode, Pair, Ratio, Reading, Run, Series
from seatrial.timing.settings import Bench

Ranks = Mapping[str, Series]

_MOST_STEPS_KEPT = 5000
# A quartile of fewer steps says nothing, and a block of this many is about as long as a run that is cut short.
_FEWEST_FOR_QUARTILE, _BLOCK = 12, 50
_FEWEST_TO_CHOOSE_FROM = 24
# A first step that takes this many times as long as is usual belongs to the warm-up, however busy the machine is.
_PLAINLY_COLD = 2
# This turns the median difference between neighbours into the standard deviation of normal noise.
_DEVIATIONS_PER_DIFFERENCE = 1.05
# Trainers and progress bars have several words for these rates.
STEPS_A_SECOND = ("it/s", "iter/s", "batch/s", "step/s", "update/s")
_SAME_UNITS = dict.fromkeys(STEPS_A_SECOND, "it/s") | dict.fromkeys(
    ("sample/s", "images/s", "image/s", "img/s"), "samples/s"
)


def sign_of(step: Bench, metric: Metric) -> int:
    """Return 1 if higher values of the metric are worse, and -1 if they are better."""
    return -1 if limits_of(step, metric).higher_is_better else 1


def pair(step: Bench, first: Side, base: Run, head: Run, mode: Mode) -> Pair:
    """Return the Pair that summarises two runs: readings, log ratios and curves. `first` is the side that ran first."""
    before, now = readings(step, base), readings(step, head)
    ratios = {
        name: _ratio(step, metric, base.series[name], head.series[name])
        for name, metric in present(step, before.keys() & now.keys()).items()
        # Tokens a second on one side say nothing about samples a second on the other.
        if _SAME_UNITS.get(before[name].unit, before[name].unit) == _SAME_UNITS.get(now[name].unit, now[name].unit)
    }
    losses: dict[Side, Curve] = {"base": _loss_curve(base), "head": _loss_curve(head)} if "loss" in ratios else {}
    sides: dict[Side, Run] = {"base": base, "head": head}
    return Pair(
        first=first,
        mode=mode,
        base=before,
        head=now,
        ratios=ratios,
        losses=losses,
        loss_counter=_loss_counter(base, head) if losses else None,
        start_ups={side: run.marks.seconds[0] for side, run in sides.items() if run.marks},
        waits={"base": base.waits, "head": head.waits} if base.waits and head.waits else {},
        curves=curves.of_pair(present(step, ratios), base, head, partial(_kept_values, step)),
    )


def by_total(step: Bench, one: Pair, metric: str, base: Run, head: Run) -> Pair:
    """Return the pair with the total of this time in the place of its typical step.

    In turns by the clock, the sides reach a step at different moments, so only in sum do they meet the same machine.
    They begin together, so only a warm-up that both have beyond doubt is left out.
    A metric with its own `take` or `warmup` is compared as that says.
    """
    settings = present(step, one.ratios).get(metric)
    if not settings or settings.take or settings.warmup is not None:
        return one
    steps = list(zip(head.series[metric][OUTPUT].values, base.series[metric][OUTPUT].values, strict=False))
    usual = median(map(min, steps))
    total = _total(1, list(dropwhile(lambda both: min(both) > _PLAINLY_COLD * usual, steps)))
    return structs.replace(
        one, ratios=one.ratios | {metric: structs.replace(one.ratios[metric], typical=total, total=total)}
    )


def present(step: Bench, measured: Collection[str]) -> dict[str, Metric]:
    """Return the step's metrics that were measured, by name. A run that was cut short lacks some."""
    return {name: metric for name, metric in metrics_of(step, measured).items() if name in measured}


def readings(step: Bench, run: Run) -> dict[str, Reading]:
    """Return the reading of each metric of one run, by name."""
    long_enough = [
        name
        for name, metric in present(step, run.series).items()
        if all(len(one.values) > (metric.warmup or 0) for one in run.series[name].values())
    ]
    return {name: _reading(step, metric, run.series[name]) for name, metric in present(step, long_enough).items()}


def _loss_curve(run: Run) -> Curve:
    """Return the run's loss at each step, averaged over the ranks."""
    at = grouped(point for one in run.series["loss"].values() for point in zip(one.steps, one.values, strict=True))
    return {number: fmean(values) for number, values in sorted(at.items())}


def _loss_counter(base: Run, head: Run) -> str | None:
    """Return what the steps of both runs' losses count, or None if the two sides do not count alike."""
    old, new = (next(iter(run.series["loss"].values())) for run in (base, head))
    is_unlike = old.counter == SAMPLE and base.is_whole and head.is_whole and len(old.steps) != len(new.steps)
    return old.counter if old.counter == new.counter and not is_unlike else None


def _kept_values(step: Bench, metric: Metric, one: Series, other: Series | None = None) -> dict[int, float]:
    """Return the values of a series that count, by index: without the warm-up and, for a time, without pauses.

    Beside the `other` side's series, the warm-up is the shorter of the two, since a longer one is a cost.
    """
    everything = dict(enumerate(one.values))
    if metric.take or not may_be_timed(metric):
        return {index: value for index, value in everything.items() if index >= (metric.warmup or 0)}
    sign = sign_of(step, metric)
    usable = [series.usable(side, sign) for side in (one, other) if side]
    start = min(series.warm_up(values, sign) for values in usable) if metric.warmup is None else metric.warmup
    return {index: value for index, value in usable[0].items() if index >= start} or usable[0]


def _rank_value(step: Bench, metric: Metric, one: Series) -> float:
    """Return the number by which one rank's run is reported and compared with the other side."""
    values = list(_kept_values(step, metric, one).values())
    if metric.take:
        return metrics.TAKES[metric.take](values)
    # What may be a time is compared step by step, so the typical step stands for it.
    take = "median" if may_be_timed(metric) else take_of(metric)
    # A single batch's loss or score is too noisy to compare.
    return fmean(last_fifth(values)) if take == "last" else metrics.TAKES[take or "median"](values)


def _rank_extremes(step: Bench, metric: Metric, one: Series) -> tuple[float, float]:
    """Return the values of one rank that `min` and `max` hold for. A pause spoils neither a score nor a peak."""
    if take_of(metric) in ("last", "max"):
        return metrics.bounded(metric, one.values[metric.warmup :])
    return metrics.bounded(metric, list(_kept_values(step, metric, one).values()))


def _reading(step: Bench, metric: Metric, ranks: Ranks) -> Reading:
    """Return one metric's reading over all ranks: their mean value, and the extremes that its limits apply to."""
    value = fmean(_rank_value(step, metric, one) for one in ranks.values())
    lows, highs = zip(*(_rank_extremes(step, metric, one) for one in ranks.values()), strict=True)
    if metric.name == "loss":
        return Reading(value=value, lowest=fmean(lows), highest=fmean(highs))
    digit = max(one.resolution for one in ranks.values()) if is_timed(metric) and metric.take != "sum" else 0.0
    unit = next(iter(ranks.values())).unit
    return Reading(value=value, lowest=min(lows), highest=max(highs), digit=digit, unit=unit)


def _log_ratio(head: float, base: float) -> float:
    """Return ln(head / base), or their relative difference where either is zero or negative."""
    if head > 0 and base > 0:
        return math.log(head) - math.log(base)
    # A ratio means nothing at or below zero. The difference against the larger value keeps direction and symmetry.
    return (head - base) / max(abs(head), abs(base)) if head != base else 0.0


def _ratio(step: Bench, metric: Metric, base: Ranks, head: Ranks) -> Ratio:
    """Return one metric's log ratio of head to base: step by step for a time, and otherwise of the runs' values."""
    sign = sign_of(step, metric)
    steps: list[tuple[float, float]] = []
    indexes: list[int] = []
    if may_be_timed(metric) and not metric.take:
        for old, new in zip(base.values(), head.values(), strict=False):
            before, now = _kept_values(step, metric, old, new), _kept_values(step, metric, new, old)
            common = [index for index in now if index in before]
            steps += [(now[index], before[index]) for index in common]
            indexes += common
    if len(steps) < 2:
        one, other = (_reading(step, metric, ranks).value for ranks in (head, base))
        # For a loss far below its start, a ratio is mostly noise. asinh turns it into a difference there.
        near_zero = max(abs(rank.values[0]) for rank in base.values()) / 50 if metric.name == "loss" else 0
        change = math.asinh(one / near_zero) - math.asinh(other / near_zero) if near_zero else _log_ratio(one, other)
        is_time = may_be_timed(metric) and min(one, other) > 0
        return Ratio(sign * change, sign * change, {0: _step(sign, one, other)} if is_time else {})
    changes = [sign * _log_ratio(*one) for one in steps]
    kept = {}
    if min(map(min, steps)) > 0:
        # Of several ranks, the last stands for all, since they wait for each other.
        kept = {at: _step(sign, *one) for at, one in zip(indexes, steps, strict=True) if at < _MOST_STEPS_KEPT}
    total = _total(sign, steps)
    blocks = [_total(sign, steps[at : at + _BLOCK]) for at in range(0, len(steps), _BLOCK)]
    differences = [abs(one - other) for one, other in pairwise(blocks)]
    noise = _DEVIATIONS_PER_DIFFERENCE * median(differences) if len(differences) > 2 else math.inf
    return Ratio(_typical(steps, changes), total, kept, _lower_quartiles(changes), total - blocks[0], noise)


def _typical(steps: list[tuple[float, float]], changes: list[float]) -> float:
    """Return the median change among the steadier half of the steps, or among all if they are few.

    A step that the machine has disturbed on either side is unlike its neighbours there. The choice treats both sides
    alike and ignores their level, so the sequential rule's bounds hold.
    """
    if len(steps) < _FEWEST_TO_CHOOSE_FROM:
        return median(changes)
    head, base = (_jumps(side) for side in zip(*steps, strict=True))
    jumps = list(map(max, head, base))
    usual = median(jumps)
    return median(change for change, jump in zip(changes, jumps, strict=True) if jump <= usual)


def _jumps(values: Sequence[float]) -> list[float]:
    """Return by how much each value differs from the more similar of its two neighbours, as a logarithm."""
    gaps = [math.inf, *(abs(_log_ratio(later, earlier)) for earlier, later in pairwise(values)), math.inf]
    return [min(before, after) for before, after in pairwise(gaps)]


def _step(sign: int, head: float, base: float) -> tuple[float, float]:
    """Return the log ratio of one step's two positive values, and the geometric mean of the two as times."""
    return sign * _log_ratio(head, base), (math.sqrt(head) * math.sqrt(base)) ** sign


def _total(sign: int, steps: list[tuple[float, float]]) -> float:
    """Return the log ratio of the total time of these steps, each given as head's value and the base's."""
    # A rate's total is the time that all steps took: the sum of its inverses.
    power = sign if min(map(min, steps)) > 0 else 1
    head, base = (math.fsum(value**power for value in side) for side in zip(*steps, strict=True))
    return sign * power * _log_ratio(head, base)


def _lower_quartiles(changes: list[float]) -> tuple[float, ...]:
    """Return the lower quartile of all changes and then of each quarter of them, as far as they are long enough."""
    quarter = len(changes) // 4
    stretches = [changes, *(changes[at * quarter : (at + 1) * quarter] for at in range(4))]
    return tuple(sorted(part)[len(part) // 4] for part in stretches if len(part) >= _FEWEST_FOR_QUARTILE)
