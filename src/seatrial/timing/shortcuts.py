"""Checks that a benchmark's two shortcuts, pausing a run and cutting it short, have not changed what it shows.

A stopped process's sleeps, reads and queued kernels go on, so a pause can give it free work. And the first steps of a
run need not stand for the rest.

A pass in lockstep counts once head has kept its pace in an unpaused run, to within the midpoint of the two limits. A
`worse` counts once an unpaused pair shows it or the base has kept its pace, and neither side gains over 25% from
pauses. Until then unpaused pairs are added, and if those decide first, theirs is the verdict. A gain that only comes
from less queueing for a CPU does not count, where the load lasts.

A pass in short runs counts if the plain pair is even: its total exceeds that of its first 50 steps by less than the gap
between the limits, with two standard deviations to spare. If noise hides that, a whole pair in lockstep has to agree. A
`worse` counts once any whole pair is over `tolerate`. Where whole runs disagree, they alone decide.
"""

import math
from itertools import accumulate
from statistics import fmean, median

from seatrial.model.change import Side
from seatrial.timing import waits
from seatrial.timing.model import PLAIN, Mode, Pair, Ratio, Trial
from seatrial.timing.sequential import Decision, Rule

# Lockstep that has not decided after this many pairs is checked, too.
_PATIENT_PAIRS = 8
# A run under load may be too slow to wait for its readers. So a pass needs this many unpaused pairs to blame the load.
_PAIRS_TO_BLAME_LOAD = 3
# Pauses that change a time by this much, as a logarithm, make its figure wrong even where the outcome is right.
_GROSS = math.log(1.25)
# A machine is busy if a run's mean step is this much slower, as a logarithm, than its quickest so many steps in a row.
_ROUGH, _STRETCH = math.log(1.1), 24


def stricter_mode(trial: Trial, metric: str, mode: Mode, rule: Rule, decision: Decision) -> Mode | None:
    """Return the mode whose pairs have to overrule a decision that was made in `mode`, or None if it stands."""
    values = decision.values or [ratio.typical for ratio in _ratios(trial, PLAIN, metric)]
    is_open = decision.outcome == "inconclusive"
    leans_worse = median(values) > rule.midpoint if is_open else decision.outcome == "worse"
    if not mode.whole and (stricter := _doubt_the_cut(trial, metric, mode, rule, leans_worse=leans_worse)):
        return stricter
    if not mode.lockstep or (is_open and decision.pairs < _PATIENT_PAIRS):
        return None
    # Sides that spin while they wait for each other, as for a lock, differ widely in either direction.
    is_erratic = is_open and median(map(abs, values)) > _GROSS
    if is_erratic or not _pauses_are_harmless(trial, metric, mode, rule, leans_worse=leans_worse):
        return Mode(lockstep=False, whole=mode.whole)
    return None


def _pauses_are_harmless(trial: Trial, metric: str, mode: Mode, rule: Rule, *, leans_worse: bool) -> bool:
    """Return whether the side that looks no slower has, without pauses, once kept the pace that it has in lockstep.

    Once is enough. Noise can slow an unpaused run, but cannot take it past the input pipeline or device it waits for.
    """
    paused, pairs = _ratios(trial, mode, metric), trial.pairs_in(Mode(lockstep=False, whole=mode.whole), metric)
    unpaused = [pair.ratios[metric] for pair in pairs]
    fewest = 1 if leans_worse else _PAIRS_TO_BLAME_LOAD
    base, head = (_free_work(side, metric, pairs, paused, rule, fewest) for side in ("base", "head"))
    if not leans_worse:
        return head <= rule.midpoint
    is_seen_unpaused = any(max(one.typical, one.total) > rule.midpoint for one in unpaused)
    return max(base, head) <= max(_GROSS, rule.midpoint) and (is_seen_unpaused or base <= rule.midpoint)


def _free_work(side: Side, metric: str, unpaused: list[Pair], paused: list[Ratio], rule: Rule, fewest: int) -> float:
    """Return how much pauses may have given one side for free, as a logarithm.

    That is its least gain, or what queueing for a CPU leaves of its usual gain, once `fewest` pairs have shown their
    waits. A longer sleep counts as a gain too, since load or the cost of short turns can hide it in the pace.
    """
    gains, unexplained, sleeps = [], [], []
    for pair in unpaused:
        ratio = pair.ratios[metric]
        gains.append(_gain(side, ratio, paused))
        if pair.waits:
            own, other = pair.waits[side], pair.waits["base" if side == "head" else "head"]
            is_as_quick = (ratio.total if side == "head" else -ratio.total) <= rule.midpoint
            unexplained.append(waits.free_work(gains[-1], own, other, is_as_quick=is_as_quick))
            sleeps.append((own, other))
    least = min(*gains, median(unexplained) if len(unexplained) >= fewest else math.inf)
    return max(least, waits.longer_sleep(sleeps))


def _gain(side: Side, unpaused: Ratio, paused: list[Ratio]) -> float:
    """Return the logarithm of how much longer one side took in an unpaused pair than it usually does in lockstep.

    On a busy machine the scheduler favours a process that has just woken, so there the calmest stretches are compared.
    """
    alone, gains, calm_gains, roughness = _seconds(side, unpaused), [], [], []
    for in_turns in (_seconds(side, one) for one in paused):
        if shared := alone.keys() & in_turns.keys():
            gains.append(math.log(math.fsum(map(alone.__getitem__, shared)) / sum(map(in_turns.__getitem__, shared))))
            calm = _calmest_pace(in_turns, max(shared))
            calm_gains.append(math.log(_calmest_pace(alone, max(shared)) / calm))
            roughness.append(math.log(fmean(in_turns.values()) / calm))
    if not gains:
        return math.inf
    return min(median(gains), median(calm_gains) if median(roughness) > _ROUGH else math.inf)


def _seconds(side: Side, ratio: Ratio) -> dict[int, float]:
    """Return one side's time for each step of a pair, by index."""
    half = 0.5 if side == "head" else -0.5
    return {index: length * math.exp(half * change) for index, (change, length) in ratio.steps.items()}


def _calmest_pace(seconds: dict[int, float], last: int) -> float:
    """Return the mean step of the quickest stretch up to the index `last`.

    The first third is left out, since there a reader's queue may still be full from the start-up.
    """
    times = [time for index, time in sorted(seconds.items()) if last / 3 <= index <= last]
    length, sums = min(len(times), _STRETCH), [0.0, *accumulate(times)]
    return min(later - earlier for earlier, later in zip(sums, sums[length:], strict=False)) / length


def _doubt_the_cut(trial: Trial, metric: str, mode: Mode, rule: Rule, *, leans_worse: bool) -> Mode | None:
    """Return the mode of whole pairs that are needed, or None if those so far agree with the short ones."""
    whole = Mode(lockstep=mode.lockstep, whole=True)
    plain, alike = _ratios(trial, PLAIN, metric), _ratios(trial, whole, metric)
    if leans_worse:
        return None if any(max(one.typical, one.total) > rule.tolerate for one in plain + alike) else whole
    # Only an unpaused run shows a late slowdown that consists of waiting.
    if 2 * sum(_slows_down_later(one, rule) for one in plain) >= len(plain):
        return PLAIN
    is_even = any(one.later + 2 * one.noise <= rule.catch - rule.tolerate for one in plain)
    return None if is_even or (alike and median(one.total for one in alike) <= rule.midpoint) else whole


def _slows_down_later(ratio: Ratio, rule: Rule) -> bool:
    """Return whether an unpaused pair shows a slowdown after its first steps, far beyond its own noise.

    The machine's speed drifts from one run to the next, so a very clear one counts even if the total does not show it.
    """
    if ratio.total > rule.midpoint:
        return ratio.later - 3 * ratio.noise > rule.tolerate
    return ratio.later - 6 * ratio.noise > rule.midpoint


def _ratios(trial: Trial, mode: Mode, metric: str) -> list[Ratio]:
    """Return one metric's ratio in each of the trial's pairs of this mode."""
    return [pair.ratios[metric] for pair in trial.pairs_in(mode, metric)]
