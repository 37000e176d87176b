"""Turns the decided cases of a benchmark into findings, metric reports and notices."""

from collections.abc import Iterator, Sequence
from statistics import median

from msgspec import structs

from seatrial.comparing import metrics
from seatrial.comparing.failures import failures, no_baseline
from seatrial.config.limits import is_timed, may_be_timed, take_of, unit_of
from seatrial.config.settings import Metric
from seatrial.model.finding import Finding
from seatrial.model.observation import Observation
from seatrial.model.report import MetricReport
from seatrial.timing import curves, decision, faults, gates, lengths, loss, wide, wording
from seatrial.timing.decision import Assessment
from seatrial.timing.model import PLAIN, Pair, Reading, Trial
from seatrial.timing.pairs import STEPS_A_SECOND, present
from seatrial.timing.settings import Bench

_PAUSES_HELP = "a run was quicker with pauses than without, so its waits or queued work went on while it was stopped"


def judge(step: Bench, trials: Sequence[Trial], no_base: str | None) -> tuple[list[Finding], list[MetricReport]]:
    """Return the findings and the metric reports of all of a benchmark's cases. `no_base` says why head ran alone."""
    findings: list[Finding] = []
    reports: list[MetricReport] = []
    shared = decision.count_decisions(step, trials)
    for trial in trials:
        found = list(_failure_findings(step, trial, no_base))
        found += _length_findings(step, trial) if trial.pairs and not trial.failures else []
        for report, more in () if trial.failures else _judge_metrics(step, trial, trials, shared):
            reports.append(curves.with_curves(report, trial))
            found += more
        findings += (structs.replace(finding, case=trial.case if step.matrix else None) for finding in found)
    return findings, reports


def no_lockstep_reasons(step: Bench, trials: Sequence[Trial]) -> dict[str, str | None]:
    """Return, for each case that was measured in pairs, why its speed was judged without lockstep, or else None."""
    shared, reasons = decision.count_decisions(step, trials), {}
    for trial in (trial for trial in trials if trial.pairs and not trial.failures):
        assessed = decision.assess(step, trial, shared, final=True)
        timed = [one for name, one in assessed.items() if may_be_timed(one.metric) and name not in trial.replaced]
        is_overruled = any(not one.mode.lockstep for one in timed)
        reasons[trial.case] = trial.no_lockstep_reason or (_PAUSES_HELP if is_overruled else None)
    return reasons


def how_run(step: Bench, trials: Sequence[Trial]) -> list[str]:
    """Return each way in which the cases were run, in a few words."""
    reasons = no_lockstep_reasons(step, trials).values()
    return sorted({"one after the other" if reason else "in lockstep" for reason in reasons})


def notices(step: Bench, trials: Sequence[Trial]) -> list[str]:
    """Return notices about the cases that ran without lockstep, or of which only the whole command was timed."""
    found: dict[str, list[str]] = {}
    reasons = no_lockstep_reasons(step, trials)
    for trial in (trial for trial in trials if not trial.failures):
        logged = trial.pairs[0].head if trial.pairs else trial.alone
        if trial.plan.loss_file:
            found.setdefault(f"the loss was read from {trial.plan.loss_file}", []).append(trial.case)
        if trial.plan.loss_guess:
            found.setdefault(f"nothing is named as the loss, so it is {trial.plan.loss_guess}", []).append(trial.case)
        if (
            not faults.has_logged_metric(logged.keys() - {"loss" if trial.plan.loss_file else ""})
            and "wall-time" not in step.metric
        ):
            text = (
                'only the whole command is timed; to compare its steps, print a line such as "step 1 loss 0.5" at each'
            )
            found.setdefault(text, []).append(trial.case)
        if step.has_default_gates and "loss" not in logged:
            found.setdefault('no loss was read; print it, or name its file in "logs"', []).append(trial.case)
        if reason := reasons.get(trial.case):
            found.setdefault(f"the sides ran one after the other: {reason}", []).append(trial.case)
    return [
        f"{step.name} ({'; '.join(cases)}): {text}" if step.matrix else f"{step.name}: {text}"
        for text, cases in found.items()
    ]


def _failure_findings(step: Bench, trial: Trial, no_base: str | None) -> Iterator[Finding]:
    """Yield the findings for a trial's failed or retried runs, on head or on base."""
    head = Observation(failure=trial.failures.get("head"), retried=tuple(trial.retried))
    base = Observation(failure=trial.failures.get("base"))
    yield from failures(step, head, base if trial.paired else None, no_base)
    if base.failure and not head.failure:
        yield no_baseline(step.name, base.failure, [trial.case])


def _length_findings(step: Bench, trial: Trial) -> list[Finding]:
    """Return a finding if head's runs end at another step than the base's, and chance does not explain that."""
    if why := lengths.why_undecided(trial):
        return [Finding(step=step.name, code="inconclusive", subject="steps", message=why)]
    note = lengths.note(trial)
    return [Finding(step=step.name, code="changed", subject="steps", message=note)] if note else []


def _judge_metrics(step: Bench, trial: Trial, trials: Sequence[Trial], shared: int) -> Iterator[metrics.Judged]:
    """Yield the report and the findings of each metric of one trial."""
    first = trial.pairs[0] if trial.pairs else None
    gated = {metric.name: metric for metric in gates.gated(step, first.ratios)} if first else {}
    assessed = decision.assess(step, trial, shared, final=True) if first else {}
    for name, configured in present(step, first.head if first else trial.alone).items():
        metric = gated.get(name, configured)
        if not first or name not in first.ratios or (may_be_timed(metric) and lengths.why_undecided(trial)):
            head = first.head[name] if first else trial.alone[name]
            report = MetricReport(name=name, case=trial.case, head=head.value, unit=head.unit or unit_of(metric))
            findings = metrics.outside_limits(step, metric, (head.lowest, head.highest), None, report.unit)
            if first and (why := _why_unlike_units(first, name)):
                report = structs.replace(report, outcome="inconclusive")
                findings.append(Finding(step=step.name, code="inconclusive", subject=name, message=why))
            yield metrics.with_limits(step, report, metric), findings
            continue
        pairs = _pairs_to_report(trial, metric, assessed.get(name))
        report, findings = _compare_readings(step, trial, metric, pairs)
        message = ""
        if name in assessed:
            report, message = wording.of_close_gate(step, trial, assessed[name], report, trials)
        elif name in gated and name != "loss" and gates.is_wide(step, metric):
            report = structs.replace(report, outcome=wide.outcome(step, trial, metric))
            report, message = wording.of_wide_gate(step, metric, report, wide.whole_pairs(trial, name))
        if name == "loss":
            report, message = _with_loss_outcome(step, trial, metric, report, message)
            findings += _loss_departure(step, trial)
        # Runs that may differ in their work show no gain by their wall time.
        if name == "wall-time" and report.outcome == "better" and any(map(lengths.differ, trial.lengths)):
            report = structs.replace(report, outcome="ok")
        if report.outcome != "ok":
            findings.append(Finding(step=step.name, code=report.outcome, subject=name, message=message))
        yield metrics.with_limits(step, report, metric), findings


def _why_unlike_units(pair: Pair, name: str) -> str | None:
    """Return why a rate that both sides log is undecided, or None. The time of a step decides a rate of steps."""
    if name in pair.ratios or name not in pair.base:
        return None
    base, head = pair.base[name].unit, pair.head[name].unit
    if base in STEPS_A_SECOND and "step-time" in pair.ratios:
        return None
    return (
        f"is in {head or 'no unit'} on head and in {base or 'no unit'} on base, which cannot be compared. "
        'Approve the new unit, or give the metric a "match" for a rate that both sides print'
    )


def _pairs_to_report(trial: Trial, metric: Metric, assessed: Assessment | None) -> list[Pair]:
    """Return the pairs whose readings stand for a metric: those that decided it, or else those without a shortcut."""
    if assessed and assessed.pairs:
        return assessed.pairs
    is_spoilt_by_pauses = may_be_timed(metric) and metric.name != "wall-time"
    if metric.name in gates.SPEED and metric.name not in trial.replaced:
        return trial.pairs_in(trial.cheapest_mode, metric.name) or trial.pairs_in(PLAIN, metric.name)
    return trial.pairs_in(PLAIN, metric.name) if is_spoilt_by_pauses else wide.whole_pairs(trial, metric.name)


def _compare_readings(step: Bench, trial: Trial, metric: Metric, pairs: list[Pair]) -> metrics.Judged:
    """Return a report with both sides' values in these pairs, and the findings of the metric's `min` and `max`."""
    base = _median_reading(metric, [pair.base[metric.name] for pair in pairs])
    head = _median_reading(metric, [pair.head[metric.name] for pair in pairs])
    report = MetricReport(
        name=metric.name,
        case=trial.case,
        base=base.value,
        head=head.value,
        unit=pairs[0].head[metric.name].unit or unit_of(metric),
        change=(head.value - base.value) / abs(base.value) if base.value else None,
        runs=2 * len(pairs),
        lockstep=any(pair.mode.lockstep for pair in pairs),
    )
    extremes = (head.lowest, head.highest), (base.lowest, base.highest)
    return report, metrics.outside_limits(step, metric, *extremes, report.unit)


def _median_reading(metric: Metric, readings: Sequence[Reading]) -> Reading:
    """Return one side's median reading. For memory, `max` holds for the highest peak of any run."""
    value, lowest, highest = (median(getattr(one, key) for one in readings) for key in ("value", "lowest", "highest"))
    if take_of(metric) == "max" and not is_timed(metric):
        highest = max(one.highest for one in readings)
    return Reading(value=value, lowest=lowest, highest=highest)


def _with_loss_outcome(
    step: Bench, trial: Trial, metric: Metric, report: MetricReport, message: str
) -> tuple[MetricReport, str]:
    """Return the loss's report and message, replaced by those of its wide gate where that has more to object to."""
    outcome, why = wide.loss_outcome(step, trial, metric)
    if outcome == "ok" or report.outcome == "worse":
        return report, message
    return structs.replace(report, outcome="worse" if outcome == "worse" else "inconclusive"), why


def _loss_departure(step: Bench, trial: Trial) -> list[Finding]:
    """Return a list with one finding if head's loss curve departs from the base's, else an empty list."""
    logged = [pair.losses for pair in trial.pairs if pair.losses]
    counter = trial.pairs[0].loss_counter
    message = counter and loss.describe_departure(
        [one["base"] for one in logged], [one["head"] for one in logged], counter
    )
    return [Finding(step=step.name, code="changed", subject="loss", message=message)] if message else []
