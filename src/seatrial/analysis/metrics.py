"""A metric's value in one run, its absolute limits, and the comparison of exact values such as sizes."""

import math
import statistics
from collections.abc import Callable, Iterator, Sequence

from seatrial.config.limits import Limits, limits_of, metrics_of
from seatrial.config.settings import Bench, Metric, Step
from seatrial.model.facts import Facts
from seatrial.model.finding import Finding
from seatrial.model.report import MetricOutcome, MetricReport
from seatrial.model.text import shown

Judged = tuple[MetricReport, list[Finding]]

_TAKES: dict[str, Callable[[Sequence[float]], float]] = {
    "median": statistics.median,
    "mean": statistics.fmean,
    "sum": math.fsum,
    "min": min,
    "max": max,
    "first": lambda samples: samples[0],
    "last": lambda samples: samples[-1],
}


def gated(step: Step) -> list[Metric]:
    """The metrics that are compared with the base."""
    return [metric for metric in metrics_of(step).values() if limits_of(step, metric).catch is not None]


def steady(step: Step, metric: Metric, samples: Sequence[float]) -> Sequence[float]:
    """The samples after the warm-up, which by default is the first step of a benchmark's series."""
    is_series = isinstance(step, Bench) and metric.take is None and len(samples) > 1
    return samples[int(is_series) if metric.warmup is None else metric.warmup :]


def value(step: Step, metric: Metric, samples: Sequence[float]) -> float:
    return _TAKES[metric.take or "median"](steady(step, metric, samples))


def outside_limits(step: Step, metric: Metric, head: float, base: float | None) -> list[Finding]:
    limits = limits_of(step, metric)
    for word, bound, sign in (("below the min", limits.min, -1), ("above the max", limits.max, 1)):
        if bound is not None and sign * head > sign * bound:
            message = f"{shown(metric.name, head)} is {word} of {shown(metric.name, bound)}"
            on_base = None if base is None else f"{shown(metric.name, base)} on base"
            return [Finding(step=step.name, code="limit", subject=metric.name, message=message, on_base=on_base)]
    return []


def judge_once(step: Step, head: Facts, base: Facts | None) -> Iterator[Judged]:
    """From one run of head, and one of base where there is one."""
    for metric in metrics_of(step).values():
        now = value(step, metric, head.samples[metric.name])
        case = step.name if isinstance(step, Bench) else None
        if base is None or metric.name not in base.samples:
            yield MetricReport(name=metric.name, case=case, head=now), outside_limits(step, metric, now, None)
            continue
        before = value(step, metric, base.samples[metric.name])
        change = (now - before) / abs(before) if before else math.copysign(math.inf, now) if now else 0.0
        outcome = _exact_outcome(limits_of(step, metric), before, now)
        findings = outside_limits(step, metric, now, before)
        if outcome != "ok":
            figures = f"{shown(metric.name, before)} on base, {shown(metric.name, now)} now ({change:+.1%})"
            message = f'{figures}; "catch" is {metric.catch}'
            findings.append(Finding(step=step.name, code=outcome, subject=metric.name, message=message))
        report = MetricReport(
            name=metric.name, case=case, outcome=outcome, change=change, runs=2, base=before, head=now
        )
        yield report, findings


def _exact_outcome(limits: Limits, before: float, now: float) -> MetricOutcome:
    if limits.catch is None:
        return "ok"
    allowed = limits.catch * abs(before) if limits.relative else limits.catch
    if abs(now - before) <= allowed or math.isclose(abs(now - before), allowed):
        return "ok"
    return "better" if (now > before) == limits.higher_is_better else "worse"
