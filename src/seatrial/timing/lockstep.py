"""Lets two runs take turns of a few steps or milliseconds each, so that both meet the machine in the same state.

Where steps are marked, each side starts up alone. The length of a turn is drawn at random, and all processes of the
other side are stopped meanwhile.
"""

import math
import random
import time
from collections import deque
from dataclasses import dataclass, field
from statistics import median_low

from seatrial.timing.model import Plan
from seatrial.timing.training import TrainingRun

# A turn is so many strides of the trial's grid, or else so many seconds.
_TURN_STRIDES, _CLOCK_TURN_SECONDS = (4, 6), (0.005, 0.009)
# Once a run has had this many turns by the clock, they grow with its age, since each switch costs time.
_SHORT_CLOCK_TURNS = 1000
_SHORTEST_NAP, _RANK_LOG_NAP, _LONGEST_NAP = 0.0003, 0.004, 0.1
# A side may stay silent for so many seconds, or so many times the longest silence so far, while the other is paused.
PATIENCE, _PATIENCE_TIMES = 120.0, 10


class Stalled(Exception):
    """Raised when lockstep cannot go on, as when one side seems to wait for something that the paused one holds."""


@dataclass
class _TurnTaker:
    """One of the two runs that take turns, with its progress and its recent pace."""

    training: TrainingRun
    steps: int = 0
    longest_silence: float = 0.0
    # These are the seconds per step at the last few polls.
    paces: deque[float] = field(default_factory=lambda: deque(maxlen=9))

    @property
    def pace(self) -> float:
        """Return the median of the recent seconds per step, or 0 before any is known."""
        return median_low(self.paces or [0.0])


def run_unpaused(training: TrainingRun, cut: int | None = None) -> None:
    """Run a training without pausing it, to its end or until it has done `cut` steps."""
    began = time.monotonic()
    while not training.is_over:
        # The lines of a rank's file are timed by looking at it often. The supervisor times those of the output.
        often = min(max(_RANK_LOG_NAP, (time.monotonic() - began) / 1000), _LONGEST_NAP)
        training.wait(often if training.has_rank_logs else _LONGEST_NAP)
        if training.progress() >= (cut or math.inf) and not training.is_over:
            training.cut_short()


def take_turns(
    first: TrainingRun, second: TrainingRun, plan: Plan, cut: int | None, *, singly: bool, insist: bool
) -> None:
    """Run two trainings in turns, one paused while the other runs, until both are over or have done `cut` steps.

    `singly` makes a turn of steps one stride long. It stops if one fails. Raise Stalled if a side logs nothing for too
    long, unless `insist` is set.
    """
    one, other = leader, follower = _TurnTaker(first), _TurnTaker(second)

    def patience() -> float:
        """Return how many seconds a side may log nothing before it counts as stalled."""
        longest = max(one.longest_silence, other.longest_silence)
        return max(PATIENCE, _PATIENCE_TIMES * longest) if longest and not insist else math.inf

    # Where steps are marked, each side starts up without a pause, so that its start-up is timed as it really is.
    while plan.grid and not (first.is_over or second.is_over) and min(one.steps, other.steps) < (cut or math.inf):
        strides = (1 if singly else random.randint(*_TURN_STRIDES)) if plan.turns_by_steps else 0
        _run_turn(leader, max(one.steps, other.steps) + strides * plan.grid.stride, patience())
        if not leader.training.is_over:
            _run_turn(follower, leader.steps if strides else 0, patience())
        if not plan.turns_by_steps:
            break
        # The follower may overshoot, so the steps that are dropped for a pause favour one of the two roles.
        if not singly:
            leader, follower = random.sample([one, other], 2)
    if not plan.turns_by_steps:
        _take_turns_by_clock(first, second, cut, math.inf if insist else PATIENCE)
    for training, taker in ((first, one), (second, other)):
        if cut and taker.steps >= cut and not training.is_over:
            training.cut_short()
        elif not (first.failure or second.failure):
            run_unpaused(training, cut)


def _take_turns_by_clock(first: TrainingRun, second: TrainingRun, cut: int | None, patience: float) -> None:
    """Let two runs have turns of the same length, until one of them is over or has done `cut` steps.

    A turn goes on while its run only waits, since a sleep or a read would go on for free in the pause. Raise Stalled
    if it waits too long.
    """
    age = 0.0
    while not (first.is_over or second.is_over or (cut and max(first.progress(), second.progress()) >= cut)):
        seconds = max(random.uniform(*_CLOCK_TURN_SECONDS), age / _SHORT_CLOCK_TURNS)
        age += seconds
        for training in (first, second):
            began = time.monotonic()
            while not (first.is_over or second.is_over):
                training.wait(seconds)
                if training.pause(only_if_busy=True):
                    break
                if time.monotonic() > began + patience:
                    raise Stalled(f"one side waited for {patience:.0f} s, as if the paused one held a lock")


def _run_turn(taker: _TurnTaker, goal: int, patience: float) -> None:
    """Let one run go on until it has done `goal` steps, and at least one more, and then pause it.

    Raise Stalled if it logs nothing for `patience` seconds.
    """
    training = taker.training
    now = last_progress = time.monotonic()
    goal = max(goal, taker.steps + 1)
    while not training.is_over and taker.steps < goal:
        # Poll seldom while the goal is far, since each poll takes a core from the run.
        nap = max(taker.pace * max(0.2, (goal - taker.steps - 1) * 0.7), (now - last_progress) / 20)
        training.wait(min(max(nap, _SHORTEST_NAP), _LONGEST_NAP))
        steps, now = training.progress(), time.monotonic()
        if steps > taker.steps:
            # No pace is taken from the first poll, which spans the start of the program.
            if taker.steps:
                taker.paces.append((now - last_progress) / (steps - taker.steps))
            taker.longest_silence = max(taker.longest_silence, now - last_progress)
            last_progress, taker.steps = now, steps
        if now - last_progress > patience:
            raise Stalled(f"one side logged nothing for {patience:.0f} s, as if the paused one held a lock")
    if not training.is_over:
        # Pause well inside the next step, where the command's own clock is running.
        training.wait(min(taker.pace * random.uniform(0.05, 0.3), 10))
        training.pause()
        taker.steps = training.progress()
