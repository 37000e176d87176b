"""Runs one pair of a benchmark case in a given mode, and falls back to plain runs where a shortcut goes wrong."""

import itertools
import random
import time
from collections.abc import Callable
from contextlib import ExitStack, closing

from msgspec import structs

from seatrial.host import system
from seatrial.model.change import Side
from seatrial.model.observation import Failure
from seatrial.timing import arrivals, faults, guesses, lengths, lockstep, method, pairs
from seatrial.timing.model import PLAIN, Mode, Run, Trial
from seatrial.timing.settings import Bench
from seatrial.timing.training import TrainingRun

# Such a function makes a run that has not started, given the side, the case and the name of a directory for its logs.
Prepare = Callable[[Side, str, str], TrainingRun]
Runs = dict[Side, Run]
_RESUMED = "The first run was complete. If a run resumes from what an earlier one left, write that to {out}."


class PairRunner:
    """Adds pairs of runs to one trial, and learns from them which shortcuts the trial allows."""

    def __init__(self, step: Bench, trial: Trial, prepare: Prepare) -> None:
        self._step, self.trial, self._prepare = step, trial, prepare
        self._numbers = itertools.count(1)

    def add_pair(self, mode: Mode) -> None:
        """Run one more pair and add it to the trial, with retries. If all attempts fail, record the failures there."""
        trial = self.trial
        for _ in range(self._step.retries + 1):
            trial.retried += [trial.failures["head"]] if "head" in trial.failures else []
            try:
                trial.failures = self._attempt_pair(mode)
            except lockstep.Stalled as stalled:
                trial.no_lockstep_reason = str(stalled)
                return
            if not trial.failures:
                return

    def _attempt_pair(self, mode: Mode) -> dict[Side, Failure]:
        """Run both sides in random order, add the pair to the trial if it is usable, and return failures by side."""
        step, trial = self._step, self.trial
        # The rule's error rates rest on this order being random.
        order: list[Side] = random.sample(["base", "head"], 2)
        started = time.monotonic()
        untimed = self.run(order, mode)
        trial.seconds[mode], trial.runs = time.monotonic() - started, trial.runs + 2
        guess = trial.plan.loss_guess if trial.pairs else guesses.trusted(untimed["base"], untimed["head"])
        untimed = {side: guesses.vetted(run, guess) for side, run in untimed.items()}
        is_whole = len(untimed) == 2 and mode.whole and not any(run.failure for run in untimed.values())
        own = lengths.of_pair(untimed["base"], untimed["head"]) if is_whole else None
        every = [*trial.lengths, own] if own else trial.lengths
        # Earlier pairs of unequal runs were compared as if one side had chosen to do more work.
        was_unequal = any(map(lengths.differ, trial.lengths)) and not lengths.is_by_chance(trial.lengths)
        is_first = not trial.pairs or (mode == PLAIN and was_unequal and lengths.is_by_chance(every))
        grid = trial.plan.grid
        if is_first:
            grid = arrivals.grid_of(untimed["base"], untimed["head"], have_like_steps=lengths.have_like_steps(every))
        runs = {side: arrivals.timed(run, grid) for side, run in untimed.items()}
        if not is_first:
            trial.replaced |= method.unread_speeds(step, trial, runs.values())
        if failures := self._failures(untimed, runs, mode, is_first=is_first):
            is_certain = mode == PLAIN or any(map(faults.has_diverged, runs.values()))
            return failures if is_certain else self._try_plainly(mode, failures)
        base, head = lengths.evened(runs["base"], runs["head"], every if own else [])
        trial.lengths = every
        if is_first:
            if trial.pairs and trial.no_lockstep_reason == method.NO_STEPS:
                trial.no_lockstep_reason = None
            trial.pairs, trial.plan = [], method.plan(step, grid, runs["base"], runs["head"])
            trial.replaced = method.too_sparse(step, trial.plan, base)
            reasons = method.why_no_lockstep(step, trial.plan, base), system.NO_LOCKSTEP_REASON
            trial.no_lockstep_reason = next(filter(None, [trial.no_lockstep_reason, *reasons]), None)
        if not mode.lockstep or self._survives_pauses(runs):
            mode = Mode(mode.lockstep, whole=base.is_whole and head.is_whole)
            pair = pairs.pair(step, order[0], base, head, mode)
            if grid and grid.is_by_timer and mode.lockstep and not trial.plan.turns_by_steps:
                pair = pairs.by_total(step, pair, grid.metric, base, head)
            trial.pairs.append(pair)
            # Pairs that lack a metric would never decide it, as when its log is written only at the end.
            if not mode.whole and method.lacks_a_gate(step, trial):
                trial.plan = structs.replace(trial.plan, cut=None)
        return {}

    def _try_plainly(self, mode: Mode, failures: dict[Side, Failure]) -> dict[Side, Failure]:
        """Run a pair that failed once more without shortcuts, and give up the shortcut if that pair succeeds.

        Two copies may want one port or more memory than there is, and a watchdog may take a pause for a hang.
        """
        if again := self._attempt_pair(PLAIN):
            return again
        side, cause = next((side, failure.message.partition("\n")[0]) for side, failure in failures.items())
        if mode.lockstep:
            self.trial.no_lockstep_reason = f"a run fails in lockstep, and not alone ({side}: {cause})"
            return {}
        # Nothing but chance sets a short run apart from a whole one.
        return failures

    def _survives_pauses(self, runs: Runs) -> bool:
        """Return whether a pair in lockstep is usable. Otherwise end lockstep, and record why."""
        step, trial = self._step, self.trial
        first = not any(pair.mode.lockstep for pair in trial.pairs)
        expected = trial.pairs[0].ratios.keys() - trial.replaced
        for metric, reason in method.spoiled_by_pauses(step, trial.plan.grid, expected, runs.values(), first=first):
            if not method.is_replaceable(step, trial.plan.grid, metric):
                trial.no_lockstep_reason = reason
                return False
            trial.replaced.add(metric.name)
        return True

    def run(self, order: list[Side], mode: Mode) -> Runs:
        """Run each side once, and return the runs by side. A side that was stopped as the other failed is left out."""
        name, plan = f"pair-{next(self._numbers)}", self.trial.plan
        cut = plan.cut if len(self.trial.pairs) < method.PAIRS_BEFORE_LATER_CUT else plan.later_cut
        cut = None if mode.whole else cut

        def prepare(side: Side) -> TrainingRun:
            """Return this side's run, not yet started."""
            training = self._prepare(side, self.trial.case, name)
            training.marker = plan.markers.get(side)
            if not training.is_local:
                self.trial.no_lockstep_reason = "a cluster has no lockstep"
            return training

        if not mode.lockstep:
            watch_tables = not self.trial.pairs or bool(plan.loss_file)
            return {side: run_alone(prepare(side), cut, watch_tables=watch_tables) for side in order}
        with ExitStack() as stack:
            first, second = (stack.enter_context(closing(prepare(side))) for side in order)
            singly = method.takes_single_steps(self._step, self.trial)
            lockstep.take_turns(first, second, plan, cut, singly=singly, insist=bool(self._step.lockstep))
            runs = {side: one.result() for side, one in zip(order, (first, second), strict=True) if one.is_over}
        return {side: arrivals.counting_paused_steps(run) for side, run in runs.items()} if singly else runs

    def _failures(self, untimed: Runs, runs: Runs, mode: Mode, *, is_first: bool) -> dict[Side, Failure]:
        """Return, by side, why a run is no valid measurement. The result is empty if both runs are valid."""
        first = None if is_first else self.trial.pairs[0]
        may_lack_loss = self.trial.plan.loss_guess or (mode.lockstep and self.trial.plan.loss_file)
        excused = [*self.trial.replaced, *(["loss"] if may_lack_loss else [])]
        found = {
            side: faults.first_fault(self._step, run, getattr(first, side, ()), excused) for side, run in runs.items()
        }
        if not any(found.values()):
            found["head"] = faults.shortfall(self._step, untimed["base"], untimed["head"], excused)
        # A crash speaks for itself. A later run that ends well and logs too little has probably resumed.
        failures = {side: failure for side, failure in found.items() if failure}
        for side, failure in failures.items():
            if first and not (runs[side].failure or faults.has_diverged(runs[side])):
                failures[side] = structs.replace(failure, message=f"{failure.message}\n{_RESUMED}")
        return failures


def run_alone(training: TrainingRun, cut: int | None = None, *, watch_tables: bool = False) -> Run:
    """Run a training without pauses, to its end or until it has done `cut` steps, close it, and return its result."""
    with closing(training):
        if watch_tables:
            training.watch_tables()
        lockstep.run_unpaused(training, cut)
        return training.result()
