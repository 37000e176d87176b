"""The cases of a benchmark, put through the sequential rule and turned into findings."""

import math
from collections.abc import Iterator, Sequence
from statistics import median

from msgspec import structs

from seatrial.analysis import metrics
from seatrial.analysis.bench import faults, loss, method, sequential
from seatrial.analysis.bench.pairs import sign_of
from seatrial.analysis.bench.totals import totals
from seatrial.analysis.compare import failures, no_baseline
from seatrial.config.limits import limits_of, may_be_timed, metrics_of
from seatrial.config.settings import Bench, Metric
from seatrial.model.facts import Facts
from seatrial.model.finding import Finding
from seatrial.model.report import MetricReport, PairReport
from seatrial.model.text import count
from seatrial.model.training import Reading, Trial

# Two views of one quantity.
_SPEED = ("step-time", "throughput")


def comparisons(step: Bench, trials: Sequence[Trial]) -> int:
    """How many decisions share the allowance of false alarms."""
    return sum(len({"speed" if m.name in _SPEED else m.name for m in _gated(step, trial)}) for trial in trials)


def is_settled(step: Bench, trial: Trial, shared: int) -> bool:
    """More pairs would change nothing."""
    if trial.failures or len(trial.pairs) >= sequential.MAX_PAIRS:
        return True
    decisions = (_decide(step, trial, metric, shared, final=False) for metric in _gated(step, trial))
    return all(decision.outcome != "inconclusive" for decision in decisions)


def judge(step: Bench, trials: Sequence[Trial], no_base: str | None) -> tuple[list[Finding], list[MetricReport]]:
    """`no_base` says why head ran alone."""
    findings: list[Finding] = []
    reports: list[MetricReport] = []
    for trial in trials:
        found = list(_failures(step, trial, no_base))
        for report, more in () if trial.failures else _metrics(step, trial, trials):
            reports.append(report)
            found += more
        findings += (structs.replace(finding, case=trial.case if step.matrix else None) for finding in found)
    return findings, reports


def notices(step: Bench, trials: Sequence[Trial]) -> list[str]:
    found: dict[str, list[str]] = {}
    for trial in (trial for trial in trials if not trial.failures):
        logged = trial.pairs[0].head if trial.pairs else trial.alone
        if logged.keys() <= {"wall-time", "memory"} and "wall-time" not in step.metric:
            text = f"only the whole command is timed: {faults.unknown_format(trial.suggestion)}"
            found.setdefault(text, []).append(trial.case)
        if trial.serial and trial.pairs:
            found.setdefault(f"the sides ran one after the other: {trial.serial}", []).append(trial.case)
    return [
        f"{step.name} ({'; '.join(cases)}): {text}" if step.matrix else f"{step.name}: {text}"
        for text, cases in found.items()
    ]


def _failures(step: Bench, trial: Trial, no_base: str | None) -> Iterator[Finding]:
    head = Facts(failure=trial.failures.get("head"), retried=tuple(trial.retried))
    base = Facts(failure=trial.failures.get("base"))
    yield from failures(step, head, base if trial.paired else None, no_base)
    if base.failure and not head.failure:
        yield no_baseline(step.name, base.failure, [trial.case])


def _gated(step: Bench, trial: Trial) -> list[Metric]:
    if not trial.pairs:
        return []
    gated = method.gated(step, trial.pairs[0].ratios)
    # Where one view of the speed is printed with enough digits, the other need not be.
    sharp = any(metric.name in _SPEED and not _is_coarse(step, trial, metric) for metric in gated)
    return [m for m in gated if not (sharp and m.name in _SPEED and _is_coarse(step, trial, m))]


def _is_coarse(step: Bench, trial: Trial, metric: Metric) -> bool:
    """A worsening of `catch` could hide in the rounding."""
    first = trial.pairs[0]
    return max(first.base[metric.name].coarseness, first.head[metric.name].coarseness) > _limits(step, trial, metric)[1]


def _limits(step: Bench, trial: Trial, metric: Metric) -> tuple[float, float]:
    """`tolerate` and `catch` as shares of the base's value."""
    limits = limits_of(step, metric)
    unit = 1 if limits.relative else abs(trial.pairs[0].base[metric.name].value) or 1
    return limits.tolerate / unit, (limits.catch or 0) / unit


def _decide(step: Bench, trial: Trial, metric: Metric, shared: int, *, final: bool) -> sequential.Decision:
    ratios = [pair.ratios[metric.name] for pair in trial.pairs]
    rule = sequential.rule_for(*_limits(step, trial, metric), shared)
    return sequential.decide(rule, [ratio.typical for ratio in ratios], *totals(ratios), final=final)


def _metrics(step: Bench, trial: Trial, trials: Sequence[Trial]) -> Iterator[metrics.Judged]:
    heads = [pair.head for pair in trial.pairs] or [trial.alone]
    for name, metric in metrics_of(step, heads[0]).items():
        head = _typical([readings[name] for readings in heads])
        report = MetricReport(name=name, case=trial.case, head=head.value)
        if not trial.pairs or name not in trial.pairs[0].ratios:
            yield report, metrics.outside_limits(step, metric, (head.lowest, head.highest), None)
            continue
        base = _typical([pair.base[name] for pair in trial.pairs])
        findings = metrics.outside_limits(step, metric, (head.lowest, head.highest), (base.lowest, base.highest))
        report = structs.replace(
            report,
            base=base.value,
            change=(head.value - base.value) / abs(base.value) if base.value else None,
            runs=2 * len(trial.pairs),
            lockstep=all(pair.lockstep for pair in trial.pairs),
        )
        if metric in _gated(step, trial):
            report, message = _decided(step, trial, metric, report, trials)
            if report.outcome != "ok":
                findings.append(Finding(step=step.name, code=report.outcome, subject=name, message=message))
        if name == "loss":
            findings += _curves(step, trial, metric, report)
            report = structs.replace(report, outcome="worse") if any(f.code == "worse" for f in findings) else report
        yield report, findings


def _typical(readings: Sequence[Reading]) -> Reading:
    value, lowest, highest = (median(getattr(one, key) for one in readings) for key in ("value", "lowest", "highest"))
    return Reading(value=value, lowest=lowest, highest=highest)


def _curves(step: Bench, trial: Trial, metric: Metric, report: MetricReport) -> Iterator[Finding]:
    base, head = [pair.losses["base"] for pair in trial.pairs], [pair.losses["head"] for pair in trial.pairs]
    if message := loss.parting(base, head):
        yield Finding(step=step.name, code="changed", subject="loss", message=message)
    if report.outcome != "worse" and sign_of(step, metric) > 0 and (message := loss.divergence(base, head)):
        yield Finding(step=step.name, code="worse", subject="loss", message=message)


def _decided(
    step: Bench, trial: Trial, metric: Metric, report: MetricReport, trials: Sequence[Trial]
) -> tuple[MetricReport, str]:
    shared, sign = comparisons(step, trials), sign_of(step, metric)
    tolerate, catch = _limits(step, trial, metric)
    rule, decision = sequential.rule_for(tolerate, catch, shared), _decide(step, trial, metric, shared, final=True)
    values = decision.values
    bounds = sequential.interval(rule, values)
    low, high = sorted(math.expm1(sign * bound) for bound in bounds) if bounds else (None, None)
    remark = "in the total of all steps; the typical step does not show it" if decision.by_total else ""
    if decision.total_unsure:
        remark = "by the typical step alone; the total was too noisy to decide"
    coarse = decision.outcome == "ok" and _is_coarse(step, trial, metric)
    report = structs.replace(
        report,
        outcome="inconclusive" if coarse else decision.outcome,
        change=math.expm1(sign * median(values)),
        low=low,
        high=high,
        runs=2 * len(values),
        remark=remark,
        pairs=tuple(
            PairReport(first=pair.first, change=math.expm1(sign * value))
            for pair, value in zip(trial.pairs, values, strict=False)
        ),
    )
    spread = f" ({low:+.1%} to {high:+.1%})" if bounds else ""
    message = ", ".join(filter(None, [f"{report.change:+.1%}{spread} in {count(report.runs, 'run')}", remark]))
    message += f"; catch is {100 * catch:.3g}%, tolerate {100 * tolerate:.3g}%"
    if coarse:
        digit = trial.pairs[0].base[metric.name].coarseness
        message += (
            f'\nThe log rounds it to {digit:.0%}, which hides anything smaller: print more digits, or widen "catch".'
        )
    elif report.outcome == "inconclusive":
        message += f"\n{_advice(step, trial, metric, rule, trials)}"
    return report, message


def _advice(step: Bench, trial: Trial, metric: Metric, rule: sequential.Rule, trials: Sequence[Trial]) -> str:
    noun = "slowdown" if may_be_timed(metric) else "worsening"
    least = sequential.detectable(rule, [pair.ratios[metric.name].typical for pair in trial.pairs])
    if least is None and len(trial.pairs) < (needed := sequential.usual_pairs(rule)):
        seconds = math.ceil(1.2 * needed * sum(one.seconds for one in trials))
        return (
            f"The budget of {step.budget:g} s can detect no {noun} of any size, since a decision takes about "
            f'{2 * needed} runs: shorten the run to some tens of steps, or raise "budget" to {seconds}.'
        )
    remedies = [f'set "catch" to {math.ceil(100 * least)}%'] if least and least > math.expm1(rule.catch) * 1.001 else []
    remedies += ['raise "budget" or shorten the run'] if len(trial.pairs) < sequential.MAX_PAIRS else []
    remedies += ["log a time for each step, which allows lockstep"] if trial.serial == method.NO_STEPS else []
    size = f"a {noun} of about {100 * least:.2g}%" if least and least < 1 else f"only a {noun} of over 100%"
    return f"These runs could detect {size}. To get a decision, {', or '.join([*remedies, 'use a quieter machine'])}."
