"""Learns from a trial's first pairs how the later ones can be run: in which turns, and for how many steps."""

import math
from collections.abc import Collection, Iterator

from seatrial.config.limits import is_timed, may_be_timed
from seatrial.config.settings import Metric
from seatrial.timing import arrivals, gates, guesses, series, waits
from seatrial.timing.model import OUTPUT, Grid, Plan, Run, Series, Trial
from seatrial.timing.pairs import sign_of
from seatrial.timing.settings import Bench

NO_STEPS = f"the log's times do not come step by step, or all steps are over within {arrivals.SHORTEST_SECONDS} s"
# A run with fewer strides has too few turns of some steps each, and takes turns by the clock if its log allows.
_FEWEST_STRIDES_FOR_TURNS = 40
# Enough steps are in after the usual number of strides and the shortest time, or the fewest strides and a long time.
_USUAL_STRIDES, _SHORTEST_SECONDS, _FEWEST_STRIDES, _LONG_SECONDS = 60, 0.3, 30, 30.0
# After this many pairs, the steps of a short run take at least this many times as long as its start-up.
PAIRS_BEFORE_LATER_CUT, _START_UPS_LATER = 6, 3
# Runs are cut short only if that leaves at most this share of their time, and this many values of each gated time.
_LARGEST_CUT_SHARE, _FEWEST_VALUES = 0.5, 20
# A turn of one stride has to take so many seconds, beside which a switch costs little.
_SHORTEST_SINGLE_SECONDS = 0.012


def plan(step: Bench, grid: Grid | None, base: Run, head: Run) -> Plan:
    """Return how to run the later pairs of a trial, given the runs of its first pair, timed on this grid."""
    loss_file, loss_guess = head.loss_file or base.loss_file, guesses.of_run(base)
    if not (grid and base.marks and head.marks):
        return Plan(loss_file=loss_file, loss_guess=loss_guess)
    strides = len(base.series[grid.metric][OUTPUT].values)
    logged = _logged_times(step, grid, base.series)
    if grid.is_by_timer:
        by_steps = not all(is_replaceable(step, grid, metric) for metric in logged)
    else:
        by_steps = strides >= _FEWEST_STRIDES_FOR_TURNS or bool(logged)
    start, cut = base.marks.seconds[0], grid.first
    for stride in range(1, strides + 1):
        cut = grid.first + stride * grid.stride
        seconds = arrivals.seconds_at(base.marks, cut) - start
        # Steps are cheap beside a long start-up, and more of them make a pair more precise.
        if seconds >= max(_SHORTEST_SECONDS, start / 2) and stride >= (
            _FEWEST_STRIDES if seconds >= _LONG_SECONDS or grid.is_by_timer else _USUAL_STRIDES
        ):
            break
    share = arrivals.seconds_at(base.marks, cut) / base.series["wall-time"][OUTPUT].values[0]
    needs_whole = any(
        not is_replaceable(step, grid, metric) and not _has_enough_values(metric, base, cut / base.marks.steps[-1])
        for metric in gates.close(step, base.series)
    )
    saves_enough = share <= _LARGEST_CUT_SHARE and 2 * cut <= base.marks.steps[-1]
    later_cut = grid.first + math.ceil((cut - grid.first) * max(1, _START_UPS_LATER * start / seconds))
    return Plan(
        grid=grid,
        markers={"base": base.marks.marker, "head": head.marks.marker},
        turns_by_steps=by_steps,
        cut=cut if saves_enough and not needs_whole else None,
        cut_share=share,
        later_cut=later_cut,
        loss_file=loss_file,
        loss_guess=loss_guess,
    )


def takes_single_steps(step: Bench, trial: Trial) -> bool:
    """Return whether the turns of the next pair are one stride long, which cancels far more of a busy machine's noise.

    Every step then spans a pause. That spoils the log's own times, and gives a run that waits its waiting for free.
    """
    first, grid = trial.pairs[0], trial.plan.grid
    if not grid or any(metric.name not in trial.replaced for metric in _logged_times(step, grid, first.ratios)):
        return False
    computes = bool(first.waits) and all(map(waits.mostly_computes, first.waits.values()))
    return computes and grid.stride * first.base[grid.metric].value >= _SHORTEST_SINGLE_SECONDS


def _has_enough_values(metric: Metric, run: Run, share: float) -> bool:
    """Return whether this share of the run's steps is enough to compare a metric step by step."""
    fewest = min(len(one.values) for one in run.series[metric.name].values())
    is_by_step = may_be_timed(metric) and not (metric.take or metric.file)
    return is_by_step and fewest * share - (metric.warmup or 0) >= _FEWEST_VALUES


def too_sparse(step: Bench, plan: Plan, base: Run) -> set[str]:
    """Return the names of the log's own speeds of which a run that is cut short would have too few values."""
    if not (plan.cut and base.marks):
        return set()
    share = plan.cut / base.marks.steps[-1]
    return {one.name for one in _logged_times(step, plan.grid, base.series) if not _has_enough_values(one, base, share)}


def unread_speeds(step: Bench, trial: Trial, runs: Collection[Run]) -> set[str]:
    """Return the log's own speeds that the first pair had and one of these whole runs lacks, though it marks its steps.

    The log reader judges a doubtful time by its values, and so may accept it in one run and not in the next.
    """
    grid = trial.plan.grid
    marked = [run for run in runs if run.is_whole and grid and grid.metric in run.series]
    replaceable = (one for one in _logged_times(step, grid, trial.pairs[0].ratios) if is_replaceable(step, grid, one))
    return {
        one.name
        for one in replaceable
        if one.name not in step.metric and any(one.name not in run.series for run in marked)
    }


def is_replaceable(step: Bench, grid: Grid | None, metric: Metric) -> bool:
    """Return whether the time between steps can be gated in place of this metric of the log."""
    is_built_in = metric.name in gates.SPEED and not (metric.match or metric.take)
    return grid is not None and step.has_default_gates and is_built_in and metric.name != grid.metric


def _logged_times(step: Bench, grid: Grid | None, measured: Collection[str]) -> list[Metric]:
    """Return the gated metrics that the command may have timed itself, with a clock that goes on in a pause."""
    ours = ("wall-time", grid.metric if grid else "")
    is_sensitive = is_timed if step.lockstep else may_be_timed
    found = gates.close(step, measured)
    return [metric for metric in found if is_sensitive(metric) and (metric.match or metric.name not in ours)]


def why_no_lockstep(step: Bench, plan: Plan, base: Run) -> str | None:
    """Return why the step's settings or the base's first run rule out lockstep, or None if it may be tried."""
    if step.lockstep is False:
        return "lockstep is switched off"
    if plan.loss_file and any(metric.name == "loss" for metric in gates.close(step, base.series)):
        return f'the limit on the loss needs it from every run, so name {plan.loss_file} in "logs"'
    for metric in _logged_times(step, plan.grid, base.series):
        if metric.take or metric.file:
            return f"{metric.name} is one value for the whole run"
        if not plan.grid:
            return NO_STEPS
    return None


def spoiled_by_pauses(
    step: Bench, grid: Grid | None, expected: Collection[str], runs: Collection[Run], *, first: bool
) -> Iterator[tuple[Metric, str]]:
    """Yield each time of the log that lockstep's pauses made unusable in this pair of runs, with the reason.

    Only the `first` pair in lockstep decides whether the log can be trusted. Asking each would let noise end lockstep.
    """
    for metric in _logged_times(step, grid, expected):
        sign, every = sign_of(step, metric), [one for run in runs for one in run.series.get(metric.name, {}).values()]
        is_everywhere = all(metric.name in run.series for run in runs)
        if is_everywhere and not _was_paused(every):
            continue
        if not is_everywhere or not all(series.is_mostly_unpaused(one, sign) for one in every):
            yield metric, f"{metric.name} is not logged for each step, or its log is rewritten"
        elif first and not step.lockstep and not series.pauses_stand_out(every, sign):
            yield (
                metric,
                (
                    f"pauses do not show as single slow steps, so {metric.name} may be a running mean; "
                    "if each value is the time of its own step, set lockstep = true"
                ),
            )


def _was_paused(every: Collection[Series]) -> bool:
    """Return whether any of these series has a value that was logged after a pause."""
    return any(index < len(one.values) for one in every for index in one.paused)


def lacks_a_gate(step: Bench, trial: Trial) -> bool:
    """Return whether the trial's last pair lacks a metric that the sequential rule has to decide."""
    needed = {metric.name for metric in gates.close(step, trial.pairs[0].ratios)} - trial.replaced
    return not needed <= trial.pairs[-1].ratios.keys()
