"""A benchmark's pairs of runs, put through the sequential rule."""

import math
from collections.abc import Iterator, Sequence
from statistics import median

from msgspec import Struct

from seatrial.analysis import metrics, sequential
from seatrial.config.limits import limits_of, metrics_of
from seatrial.config.settings import Bench, Metric
from seatrial.model.facts import Pair
from seatrial.model.finding import Finding
from seatrial.model.report import MetricReport, PairReport
from seatrial.model.text import count


class _Series(Struct, frozen=True):
    """One value a pair; positive is worse."""

    rule: sequential.Rule
    sign: int
    typical: list[float]
    total: list[float]


def _log_ratio(head: float, base: float) -> float:
    if head > 0 and base > 0:
        return math.log(head) - math.log(base)
    # A ratio means nothing at or below zero. The difference against the larger value keeps direction and symmetry.
    return (head - base) / max(abs(head), abs(base)) if head != base else 0.0


def _series(step: Bench, metric: Metric, pairs: Sequence[Pair]) -> _Series:
    limits = limits_of(step, metric)
    sign = -1 if limits.higher_is_better else 1
    series = _Series(sequential.rule_for(limits.tolerate, limits.catch or 0, len(metrics.gated(step))), sign, [], [])
    for pair in pairs:
        head, base = pair.head[metric.name], pair.base[metric.name]
        if metric.take:
            steps = [(metrics.value(step, metric, head), metrics.value(step, metric, base))]
        else:
            steps = list(zip(head, base, strict=False))[len(base) - len(metrics.steady(step, metric, base)) :]
        series.typical.append(sign * median(_log_ratio(*one) for one in steps))
        # A rate's total is the time that all steps took: the sum of its inverses.
        power = sign if min(map(min, steps)) > 0 else 1
        head_total, base_total = (math.fsum(x**power for x in side) for side in zip(*steps, strict=True))
        series.total.append(sign * power * _log_ratio(head_total, base_total) if len(steps) > 1 else series.typical[-1])
    return series


def all_decided(step: Bench, pairs: Sequence[Pair]) -> bool:
    every = (_series(step, metric, pairs) for metric in metrics.gated(step))
    return all(sequential.decide(one.rule, one.typical, one.total).outcome != "inconclusive" for one in every)


def judge(step: Bench, pairs: Sequence[Pair]) -> Iterator[metrics.Judged]:
    for metric in metrics_of(step).values():
        head = median(metrics.value(step, metric, pair.head[metric.name]) for pair in pairs)
        base = median(metrics.value(step, metric, pair.base[metric.name]) for pair in pairs)
        findings = metrics.outside_limits(step, metric, head, base)
        if metric in metrics.gated(step):
            report = _decided(step, metric, pairs, base, head)
        else:
            change = (head - base) / abs(base) if base else None
            report = MetricReport(
                name=metric.name, case=step.name, change=change, runs=2 * len(pairs), base=base, head=head
            )
        if report.outcome != "ok":
            message = _message(step, metric, report)
            findings.append(Finding(step=step.name, code=report.outcome, subject=metric.name, message=message))
        yield report, findings


def _decided(step: Bench, metric: Metric, pairs: Sequence[Pair], base: float, head: float) -> MetricReport:
    series = _series(step, metric, pairs)
    decision = sequential.decide(series.rule, series.typical, series.total, final=True)
    values = (series.total if decision.by_total else series.typical)[: decision.pairs]
    bounds = sequential.interval(series.rule, values)
    low, high = sorted(math.expm1(series.sign * bound) for bound in bounds) if bounds else (None, None)
    remark = ""
    if decision.by_total:
        remark = "in the total of all steps; the typical step does not show it"
    elif decision.total_unsure:
        remark = "by the typical step alone; the total was too noisy to decide"
    return MetricReport(
        name=metric.name,
        case=step.name,
        outcome=decision.outcome,
        change=math.expm1(series.sign * median(values)),
        low=low,
        high=high,
        runs=2 * decision.pairs,
        base=base,
        head=head,
        remark=remark,
        pairs=tuple(
            PairReport(first=pair.first, change=math.expm1(series.sign * value))
            for pair, value in zip(pairs, values, strict=False)
        ),
    )


def _message(step: Bench, metric: Metric, report: MetricReport) -> str:
    limits = limits_of(step, metric)
    spread = f" ({report.low:+.1%} to {report.high:+.1%})" if report.low is not None else ""
    message = f"{report.change:+.1%}{spread} in {count(report.runs, 'run')}"
    if report.remark:
        message += f", {report.remark}"
    message += f"; catch is {100 * (limits.catch or 0):g}%, tolerate {100 * limits.tolerate:g}%"
    if report.outcome != "inconclusive":
        return message
    if report.runs == 2 * sequential.MAX_PAIRS:
        return f'{message}\nThe runs vary too much for these limits: use a quieter machine, or widen "catch".'
    return (
        f"{message}\nThe budget of {step.budget:g} s ended first, and a decision takes 10 runs or more: "
        'shorten the run, or raise "budget".'
    )
