"""Decides the gates whose limits are far above the noise: wall time, memory, device memory and loss.

One whole pair can clear such a gate. Only a suspicion costs more of them.
"""

import math
from statistics import median

from seatrial.config.limits import limits_of
from seatrial.config.settings import Metric
from seatrial.model.change import Side
from seatrial.model.report import MetricOutcome
from seatrial.timing import gates, loss, sequential
from seatrial.timing.model import Pair, Trial
from seatrial.timing.pairs import sign_of
from seatrial.timing.settings import Bench

# Pauses can hide a cost that consists of waiting. It is believed when so many unpaused pairs all show it.
_UNPAUSED_PAIRS_TO_OVERRULE = 5


def whole_pairs(trial: Trial, metric: str) -> list[Pair]:
    """Return the trial's pairs that ran to the end and have this metric."""
    return [pair for pair in trial.pairs if pair.mode.whole and metric in pair.ratios]


def blocking_share(step: Bench, metric: Metric) -> float:
    """Return the growth above which a wide gate blocks, which lies halfway between `tolerate` and `catch`."""
    limits = limits_of(step, metric)
    return (limits.tolerate + (limits.catch or gates.WIDE_CATCH)) / 2


def outcome(step: Bench, trial: Trial, metric: Metric) -> MetricOutcome:
    """Return whether a time or a size is within its wide limits, beyond them, or still needs another whole pair."""
    limits, pairs = limits_of(step, metric), whole_pairs(trial, metric.name)
    catch = limits.catch or gates.WIDE_CATCH
    rule, halfway = sequential.rule_for(limits.tolerate, catch), blocking_share(step, metric)
    shares = [sign_of(step, metric) * _growth(trial, pair, metric, catch) for pair in pairs]
    unpaused = [share for share, pair in zip(shares, pairs, strict=True) if not pair.mode.lockstep]
    if median(shares) <= halfway and min(unpaused) <= halfway:
        return "ok"
    evidence = sequential.wealth(rule, (math.log1p(max(share, -0.99)) - rule.tolerate for share in shares))
    is_consistent = (len(shares) > 1 and min(shares) > halfway) or evidence >= sequential.TOTAL_THRESHOLD
    is_waiting = len(unpaused) >= _UNPAUSED_PAIRS_TO_OVERRULE and min(unpaused) > halfway
    return "worse" if is_waiting or (is_consistent and median(unpaused) > halfway) else "inconclusive"


def _growth(trial: Trial, pair: Pair, metric: Metric, catch: float) -> float:
    """Return head's growth as a share of the base's value, or of the least value of which `catch` reaches the floor."""
    base, head = pair.base[metric.name].value, pair.head[metric.name].value
    if metric.name == "wall-time" and not metric.match and trial.plan.grid:
        base, head = base - _unusual_start_up(trial, pair, "base"), head - _unusual_start_up(trial, pair, "head")
    return (head - base) / (max(abs(base), gates.floor_of(metric) / catch) or abs(head) or 1)


def _unusual_start_up(trial: Trial, pair: Pair, side: Side) -> float:
    """Return the seconds by which one run's start-up exceeded its side's usual one, as a first start from disk does."""
    usual = [one.start_ups[side] for one in trial.pairs if side in one.start_ups]
    return pair.start_ups[side] - median(usual) if side in pair.start_ups else 0.0


def loss_outcome(step: Bench, trial: Trial, metric: Metric) -> tuple[loss.Outcome, str]:
    """Return whether head's loss is within its wide limit or needs another whole pair, and the finding's message."""
    if sign_of(step, metric) < 0:
        return "ok", ""
    pairs = whole_pairs(trial, "loss")
    catch = (limits_of(step, metric).catch if gates.is_wide(step, metric) else None) or gates.WIDE_CATCH
    base, head = [pair.losses["base"] for pair in pairs], [pair.losses["head"] for pair in pairs]
    found, message = loss.assess(base, head, catch)
    if found == "worse" and (guess := trial.plan.loss_guess):
        return "unclear", f"{message}. But {guess} is only a guess at the loss: print the loss with its name"
    return found, message
