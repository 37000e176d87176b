"""Runs pairs of each benchmark case in round-robin, until the rule has decided every case or the budget ends."""

import math
import time

from seatrial.model.event import Listener, Waiting
from seatrial.timing import arrivals, decision, faults, guesses, pairs
from seatrial.timing.model import PLAIN, Plan, Trial
from seatrial.timing.pair_runner import PairRunner, Prepare, run_alone
from seatrial.timing.settings import Bench


def head_alone(step: Bench, cases: list[str], prepare: Prepare) -> list[Trial]:
    """Run each case once on head only, retrying failures, and return a trial for each."""
    done = [Trial(case=case, paired=False) for case in cases]
    for trial in done:
        for attempt in range(1, step.retries + 2):
            run = run_alone(prepare("head", trial.case, f"run-{attempt}"), watch_tables=True)
            run = arrivals.timed(guesses.vetted(run, guesses.trusted(run, run)), arrivals.grid_of(run, run))
            trial.retried += trial.failures.values()
            failure = faults.first_fault(step, run, ())
            trial.failures = {"head": failure} if failure else {}
            if not failure:
                trial.alone, trial.plan = pairs.readings(step, run), Plan(loss_file=run.loss_file)
                break
    return done


def in_pairs(step: Bench, cases: list[str], prepare: Prepare, listen: Listener) -> list[Trial]:
    """Run pairs of base and head until each case is decided or the budget ends, and return a trial for each case.

    Every case gets one pair, whatever the budget.
    """
    started = time.monotonic()
    done = [Trial(case=case) for case in cases]
    runners = [PairRunner(step, trial, prepare) for trial in done]
    for runner in runners:
        runner.add_pair(PLAIN)
    shared = decision.count_decisions(step, done)
    if (needed := decision.seconds_to_decide(step, done)) > step.budget:
        warning = (
            f"{step.name}: a decision takes about {math.ceil(needed):,} s, and the budget is {step.budget:g} s, "
            'so only a very large slowdown can be found; shorten the run, or raise "budget"'
        )
        listen(Waiting(warning))
    while runners:
        runner = runners.pop(0)
        mode = decision.next_mode(step, runner.trial, shared)
        if mode and time.monotonic() + runner.trial.expected_seconds(mode) <= started + step.budget:
            runner.add_pair(mode)
            runners.append(runner)
    return done
