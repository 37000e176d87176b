"""The whole method, from the first pair to the findings, on simulated runs. No process starts, and no clock is read."""

import itertools
import math
import random
from dataclasses import dataclass, replace

import pytest

from seatrial.config.settings import Metric
from seatrial.kinds.bench.settings import KIND
from seatrial.model.observation import Failure
from seatrial.timing import decision, method, trials
from seatrial.timing.model import OUTPUT, PLAIN, Marker, Marks, Run, Series, Trial, Waits
from seatrial.timing.pair_runner import PairRunner


@dataclass(frozen=True)
class Script:
    steps: int = 100
    start_up: float = 1.0
    # Both are seconds by step number. A pause hides the waiting, as it hides a prefetching reader's.
    working: object = lambda step: 0.02
    waiting: object = lambda step: 0.0
    # On a busy machine, an unpaused run queues for a CPU for this share of its work. None means that nothing is known.
    queueing: float | None = None
    spins: bool = False
    # Pauses make the work take this many times as long.
    pause_cost: float = 1.0
    ending: float = 0.0
    memory: float = 300e6
    # The log's own time for a step is one of None, "step", "running mean" and a number.
    logs: object = None
    logs_rate: bool = False
    # The log reader refuses that time in this share of the runs.
    is_doubted: float = 0.0
    prints: bool = True
    dies_if_paused: bool = False
    # A line comes after so many steps. It names the step or not, and has the loss that this function gives the step.
    every: int = 1
    counter: str = "step"
    loss: object = None
    loss_file: str | None = None
    # The log reader has only guessed that the number of this name is the loss.
    guess: str = ""
    # With early stopping, each run ends at one of these steps.
    stops: tuple = ()
    says_stopped_early: bool = False


def single(value):
    return {OUTPUT: Series(values=[value], steps=[1])}


def simulate(script, cut, is_paused, noise, rng):
    if is_paused and script.dies_if_paused:
        return Run(failure=Failure(subject="train", message="exit 1"))
    script = replace(script, steps=rng.choice(script.stops)) if script.stops else script
    steps, luck = range(1, min(script.steps, cut or math.inf) + 1), math.exp(rng.gauss(0, noise))
    waits = [0 if is_paused else script.waiting(step) for step in steps]
    luck *= script.pause_cost if is_paused else 1 + (script.queueing or 0)
    times = [script.working(step) * luck * rng.uniform(0.99, 1.01) + waits[step - 1] for step in steps]
    seconds = list(itertools.accumulate(times, initial=script.start_up))[1:]
    pauses = [step // 5 * is_paused for step in steps]
    shown = slice(script.every - 1, None, script.every)
    numbers = steps[shown] if script.counter == "step" else range(1, len(steps[shown]) + 1)
    counted = {"steps": numbers, "counter": script.counter}
    marks = Marks(marker=Marker(True, "line"), seconds=seconds[shown], pauses=pauses[shown], **counted)
    is_whole = len(steps) == script.steps
    series = {"wall-time": single(seconds[-1] + script.ending), "memory": single(script.memory)} if is_whole else {}
    if script.logs and not (script.is_doubted and rng.random() < script.is_doubted):
        paused = frozenset(step - 1 for step in steps if is_paused and step % 5 == 0)
        own = [time * (6 if index in paused else 1) for index, time in enumerate(times)]
        means = [total / step for step, total in zip(steps, itertools.accumulate(own), strict=True)]
        values = {"step": own, "running mean": means}.get(script.logs) or [script.logs] * len(steps)
        series["step-time"] = {OUTPUT: Series(values=values, steps=steps, paused=paused)}
        if script.logs_rate:
            series["throughput"] = {OUTPUT: Series(values=[64 / one for one in values], steps=steps, paused=paused)}
    if script.loss and not (is_paused and script.loss_file):
        series["loss"] = {OUTPUT: Series(values=list(map(script.loss, steps[shown])), guess=script.guess, **counted)}
    ending = {"is_whole": is_whole, "says_stopped_early": script.says_stopped_early, "loss_file": script.loss_file}
    if script.queueing is not None and is_whole and not is_paused:
        queued = script.queueing * sum(map(script.working, steps)) / sum(times)
        ending["waits"] = Waits(asleep=0 if script.spins else sum(waits) / sum(times), queued=queued)
    return Run(series=series, logs={OUTPUT: "log"}, marks=marks if script.prints else None, **ending)


class Outcome:
    def __init__(self, base, head, seed=0, noise=(0.003, 0.003), at_first=None, **settings):
        """`noise` is the deviation of a run's speed, without and with lockstep. `at_first` runs in the first pair."""
        step, trial, rng = KIND.settings("train", run="", **settings), Trial(case="train"), random.Random(seed)
        self.steps_run, self.step, self.trial = 0, step, trial
        # The runner draws the order of the sides from the global generator.
        random.seed(seed)

        def run(order, mode):
            cut, scripts = None if mode.whole else trial.plan.cut, {"base": base, "head": head}
            if at_first and not trial.pairs:
                scripts = dict.fromkeys(scripts, at_first)
            self.steps_run += sum(min(script.steps, cut or math.inf) for script in scripts.values())
            return {side: simulate(scripts[side], cut, mode.lockstep, noise[mode.lockstep], rng) for side in order}

        runner, mode = PairRunner(step, trial, None), PLAIN
        runner.run = run
        while mode:
            runner.add_pair(mode)
            mode = decision.next_mode(step, trial, decision.count_decisions(step, [trial]))
        self.findings, reports = trials.judge(step, [trial], None)
        self.found = [(finding.code, finding.subject) for finding in self.findings]
        self.metrics = {report.name: report for report in reports}
        self.runs, self.notices = trial.runs, " ".join(trials.notices(step, [trial]))


SHORT, LONG, SILENT = Script(), Script(steps=2000, start_up=0.3), Script(prints=False)
UNCOUNTED = Script(counter="sample")
WORSE, UNDECIDED = [("worse", "step-time")], [("inconclusive", "steps")]


@pytest.mark.parametrize("logs", [None, "step", "running mean"])
def test_identical_code_passes_in_lockstep_whatever_time_the_log_has(logs):
    result = Outcome(replace(SHORT, logs=logs), replace(SHORT, logs=logs))
    assert (result.found, "one after the other" in result.notices, result.runs) == ([], False, 12)
    assert result.metrics["step-interval" if logs else "step-time"].lockstep
    assert result.metrics["step-time"].head == pytest.approx(0.02, rel=0.02)


@pytest.mark.parametrize(("logs", "subject"), [(None, "step-time"), ("step", "step-time"), (0.5, "step-interval")])
def test_slower_steps_are_named_once(logs, subject):
    base = replace(SHORT, logs=logs)
    assert Outcome(base, replace(base, working=lambda step: 0.0215)).found == [("worse", subject)]


def test_a_slower_step_time_is_named_although_the_throughput_is_decided_first():
    base, wide = replace(SHORT, logs="step", logs_rate=True), {"step-time": Metric("step-time", catch="15%")}
    assert ("worse", "step-time") in Outcome(base, replace(base, working=lambda step: 0.026), metric=wide).found


def test_a_logged_time_that_lockstep_cannot_check_still_blocks():
    assert Outcome(replace(SHORT, logs=0.5), replace(SHORT, logs=0.6)).found == WORSE


@pytest.mark.parametrize("base", [SHORT, LONG, replace(SHORT, logs="step")], ids=["short", "long", "own times"])
@pytest.mark.parametrize("seed", range(3))
def test_a_slowdown_that_pauses_hide_is_found_without_them(base, seed):
    result = Outcome(base, replace(base, waiting=lambda step: 0.002), seed)
    assert (result.found, result.metrics["step-time"].lockstep) == (WORSE, False)
    assert result.metrics["step-time"].change == pytest.approx(0.1, abs=0.02)
    assert "quicker with pauses" in result.notices


@pytest.mark.parametrize("waiting", [0, 0.004], ids=["one process", "ranks that wait for each other"])
def test_a_busy_machine_that_favours_a_woken_process_does_not_end_lockstep(waiting):
    busy = replace(SHORT, queueing=0.6, waiting=lambda step: waiting, pause_cost=1 + waiting / 0.02)
    result = Outcome(busy, busy)
    assert (result.found, result.metrics["step-time"].lockstep, result.runs) == ([], True, 16)


@pytest.mark.parametrize(
    ("machine", "spins"),
    [({"queueing": 0.3}, False), ({"queueing": 0.0}, True), ({"queueing": 0.0, "pause_cost": 1.1}, False)],
    ids=["beside queueing", "by spinning", "cancelled by the cost of short turns"],
)
def test_waiting_that_pauses_hide_is_not_taken_for_queueing(machine, spins):
    base = replace(SHORT, **machine)
    assert Outcome(base, replace(base, waiting=lambda step: 0.002, spins=spins)).found == WORSE


def test_load_that_hid_a_slow_reader_in_the_first_pair_does_not_excuse_it():
    base = replace(SHORT, queueing=0.0)
    head = replace(base, waiting=lambda step: 0.002)
    assert Outcome(base, head, at_first=replace(SHORT, queueing=0.15)).found == WORSE


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, True),
        ({"logs": "running mean"}, True),
        ({"logs": "step"}, False),
        ({"queueing": None}, False),
        ({"waiting": lambda step: 0.005}, False),
        ({"working": lambda step: 0.005}, False),
    ],
    ids=["computes", "a replaced time", "its own times", "a device", "waits", "quick steps"],
)
def test_turns_are_single_steps_only_where_a_pause_spoils_nothing(change, expected):
    script = replace(SHORT, **{"queueing": 0.0} | change)
    result = Outcome(script, script)
    assert method.takes_single_steps(result.step, result.trial) == expected


def test_a_slowdown_that_pauses_shrink_is_reported_at_its_full_size():
    result = Outcome(SHORT, replace(SHORT, working=lambda step: 0.022, waiting=lambda step: 0.01))
    assert result.metrics["step-time"].change == pytest.approx(0.6, abs=0.03)


def test_a_small_slowdown_of_each_step_does_not_stand_for_a_large_one_of_some():
    (finding, *_) = Outcome(SHORT, replace(SHORT, working=lambda step: 0.0215 if step % 7 else 0.05)).findings
    assert "in the typical step; all steps together take" in finding.message


def test_work_that_replaces_waiting_is_not_blamed():
    base = replace(SHORT, waiting=lambda step: 0.01)
    assert Outcome(base, replace(SHORT, working=lambda step: 0.03)).found == []


@pytest.mark.parametrize("cost", ["working", "waiting"])
@pytest.mark.parametrize("noise", [(0.003, 0.003), (0.03, 0.003)], ids=["quiet", "noisy"])
def test_a_slowdown_in_the_last_quarter_is_caught(cost, noise):
    usual = getattr(LONG, cost)
    head = replace(LONG, **{cost: lambda step: usual(step) + 0.008 * (step > 1500)})
    assert Outcome(LONG, head, noise=noise).found == WORSE


def test_a_long_run_is_whole_once_or_twice_and_then_cut_short():
    result = Outcome(LONG, LONG)
    assert result.found == []
    assert result.steps_run < 3 * LONG.steps


def test_a_slow_beginning_that_the_whole_run_does_not_feel_passes():
    assert Outcome(LONG, replace(LONG, working=lambda step: 0.022 if step < 80 else 0.02), noise=(0, 0)).found == []


@pytest.mark.parametrize("base", [SHORT, LONG], ids=["short", "long"])
def test_a_huge_even_slowdown_takes_three_pairs(base):
    result = Outcome(base, replace(base, working=lambda step: 0.025))
    assert (result.found, result.runs) == (WORSE, 6)


@pytest.mark.parametrize(
    ("change", "found"),
    [
        ({"start_up": 2.5}, [("worse", "wall-time")]),
        ({"ending": 1.5}, [("worse", "wall-time")]),
        ({"start_up": 1.3}, []),
        ({"memory": 450e6}, [("worse", "memory")]),
        ({"memory": 330e6}, []),
    ],
)
def test_half_as_much_again_blocks_and_a_tenth_does_not(change, found):
    assert Outcome(SHORT, replace(SHORT, **change)).found == found


def test_one_very_long_step_is_decided_by_the_wall_time():
    result = Outcome(SHORT, replace(SHORT, working=lambda step: 3 if step == 40 else 0.02))
    assert result.found == [("worse", "wall-time")]
    assert result.runs <= 14


def test_what_stays_far_below_the_floors_passes():
    tiny = Script(steps=10, start_up=0.05, memory=20e6)
    assert Outcome(tiny, replace(tiny, start_up=0.25, memory=60e6)).found == []
    result = Outcome(tiny, replace(tiny, start_up=0.55, memory=120e6))
    assert result.found == [("worse", "wall-time"), ("worse", "memory")]
    assert "catch is 50%, so a rise of over 30% and 60.00 MB blocks" in result.findings[1].message


def test_a_wide_limit_can_be_loosened_and_tightened():
    def found(catch, memory):
        return Outcome(LONG, replace(LONG, memory=memory), metric={"memory": Metric("memory", catch=catch)}).found

    assert (found("200%", 450e6), found("5%", 330e6)) == ([], [("worse", "memory")])


def test_the_time_between_steps_has_the_limits_of_the_logged_time():
    base = replace(SHORT, logs="step")
    limit = {"step-time": Metric("step-time", catch="40%", tolerate="20%")}
    assert Outcome(base, replace(base, working=lambda step: 0.022), metric=limit).found == []


def test_a_silent_script_keeps_the_close_limit_on_its_wall_time():
    assert Outcome(SILENT, SILENT).found == []
    result = Outcome(SILENT, replace(SILENT, start_up=1.25))
    assert (result.found, result.metrics["wall-time"].lockstep) == ([("worse", "wall-time")], True)


def test_a_silent_script_that_waits_is_timed_without_pauses():
    base = replace(SILENT, waiting=lambda step: 0.02)
    result = Outcome(base, replace(SILENT, waiting=lambda step: 0.025))
    assert result.found == [("worse", "wall-time")]
    assert result.metrics["wall-time"].change == pytest.approx(0.1, abs=0.01)


def test_a_run_that_fails_only_in_lockstep_blames_nobody():
    result = Outcome(SHORT, replace(SHORT, dies_if_paused=True))
    assert result.found == []
    assert "a run fails in lockstep, and not alone (head: exit 1)" in result.notices


def test_lines_that_come_by_the_clock_do_not_hide_a_slowdown():
    assert Outcome(UNCOUNTED, replace(UNCOUNTED, steps=127)).found == [("worse", "wall-time")]


def test_a_speed_that_head_no_longer_prints_is_timed_by_arrival():
    base = replace(SHORT, logs="step")
    assert Outcome(base, SHORT).found == []
    assert Outcome(base, replace(SHORT, working=lambda step: 0.022)).found == [("worse", "step-interval")]


@pytest.mark.parametrize("lockstep", [None, False])
def test_a_logged_time_that_only_some_runs_have_blames_nobody_and_hides_nothing(lockstep):
    base = replace(SHORT, steps=40, logs="step", is_doubted=0.2)
    slower = replace(base, working=lambda step: 0.022)
    assert [Outcome(base, base, seed, lockstep=lockstep).found for seed in range(6)] == [[]] * 6
    assert [Outcome(base, slower, seed, lockstep=lockstep).found[0][0] for seed in range(6)] == ["worse"] * 6


def falling(step):
    return 1 + 0.9**step


@pytest.mark.parametrize(
    ("base", "change"),
    [
        (SHORT, {"steps": 50}),
        (SHORT, {"steps": 99}),
        (SHORT, {"steps": 50, "working": lambda step: 0.04}),
        (SHORT, {"stops": (100, 100, 50), "steps": 0}),
        (replace(SHORT, stops=(80, 90, 100)), {"stops": (30, 40)}),
        (SHORT, {"steps": 50, "prints": False}),
        (UNCOUNTED, {"steps": 50}),
        (UNCOUNTED, {"steps": 70, "every": 5}),
        (replace(UNCOUNTED, loss=falling), {"steps": 50, "working": lambda step: 0.04}),
        (replace(UNCOUNTED, loss=falling), {"steps": 90, "every": 5}),
        (replace(SILENT, loss=falling), {"steps": 50, "says_stopped_early": True}),
    ],
)
def test_a_run_that_may_do_less_work_is_undecided_and_never_better(base, change):
    assert Outcome(base, replace(base, **change)).found == UNDECIDED


def test_a_head_that_prints_nothing_and_takes_as_long_passes():
    assert Outcome(SHORT, SILENT).found == []


def test_a_loss_in_an_unnamed_file_keeps_lockstep_unless_its_limit_is_close():
    base = replace(SHORT, loss=falling, loss_file="log.csv")
    result = Outcome(base, base)
    assert (result.found, result.metrics["step-time"].lockstep) == ([], True)
    result = Outcome(base, base, metric={"loss": Metric("loss", catch="5%")})
    assert (result.found, 'name log.csv in "logs"' in result.notices) == ([], True)


def test_the_message_for_less_work_says_what_was_counted():
    messages = [Outcome(base, replace(base, steps=50)).findings[0].message for base in (SHORT, UNCOUNTED)]
    assert [message.partition(",")[0] for message in messages] == ["50 steps", "50 samples"]


@pytest.mark.parametrize("base", [SHORT, UNCOUNTED])
def test_a_head_that_says_it_stops_early_is_compared_on_the_steps_of_both(base):
    head, note = replace(base, steps=50, says_stopped_early=True), [("changed", "steps")]
    assert Outcome(base, head).found == note
    assert Outcome(base, replace(head, working=lambda step: 0.022)).found == note + WORSE
    assert Outcome(base, replace(head, start_up=2.0)).found == [*note, ("worse", "wall-time")]


def test_a_head_that_no_longer_stops_early_pays_for_its_steps():
    base = replace(SHORT, says_stopped_early=True)
    assert Outcome(base, replace(SHORT, steps=110)).found == [("changed", "steps")]
    assert ("worse", "wall-time") in Outcome(base, replace(SHORT, steps=300)).found


@pytest.mark.slow
@pytest.mark.parametrize("says_so", [False, True])
def test_unseeded_early_stopping_is_not_blamed_and_hides_no_slowdown(says_so):
    base = replace(SHORT, stops=tuple(range(50, 200, 10)), says_stopped_early=says_so)
    slower = replace(base, working=lambda step: 0.022)
    for head, expected in ((base, []), (slower, WORSE)):
        results = [Outcome(base, head, seed) for seed in range(8)]
        assert [[one for one in result.found if one[0] != "changed"] for result in results] == [expected] * 8


@pytest.mark.slow
@pytest.mark.parametrize("base", [SHORT, UNCOUNTED, replace(UNCOUNTED, loss=falling), replace(SHORT, loss=falling)])
def test_logging_less_often_passes_and_hides_no_slowdown(base):
    assert Outcome(base, replace(base, every=5)).found == []
    assert [code for code, _ in Outcome(base, replace(base, every=5, working=lambda step: 0.023)).found] == ["worse"]


def test_noise_between_unpaused_runs_costs_few_pairs_and_no_verdict():
    results = [Outcome(SHORT, SHORT, seed, noise=(0.15, 0.01)) for seed in range(25)]
    assert [result.found for result in results] == [[]] * 25
    assert sum(result.runs for result in results) <= 25 * 17


def falling(step):
    return 0.5 + 4 * 0.95**step


@pytest.mark.parametrize(
    ("base", "head", "guess", "found"),
    [
        (falling, falling, "gap", []),
        (falling, lambda step: 4.3, "gap", [("inconclusive", "loss")]),
        (lambda step: 0.1, lambda step: 0.1 if step < 30 else math.nan, "gap", [("failed", "loss")]),
        (falling, lambda step: math.nan, "gap", [("failed", "loss")]),
        # The guess is of another number, of a score, of a time with its warm-up, and of a mean of nothing.
        (falling, lambda step: 4.3, "drift", []),
        (lambda step: step / 100, lambda step: step / 30, "gap", []),
        (lambda step: 99 if step < 15 else 12, lambda step: 40, "gap", []),
        (lambda step: math.nan, lambda step: math.nan, "gap", []),
    ],
)
def test_a_guessed_loss_is_gated_only_if_it_falls_on_the_base(base, head, guess, found):
    result = Outcome(Script(loss=base, guess="gap"), Script(loss=head, guess=guess))
    assert [one for one in result.found if one[0] != "changed"] == found


def test_an_agent_whose_losses_rise_is_not_blocked():
    base = Script(loss=falling, guess="the sum of policy_loss, value_loss")
    assert Outcome(base, replace(base, loss=lambda step: 4.3)).found == []


def test_a_guessed_loss_is_named_and_does_not_stand_in_for_a_named_one():
    guessing = Script(loss=falling, guess="gap")
    assert "so it is gap" in Outcome(guessing, guessing).notices
    assert Outcome(Script(loss=falling), guessing).found == [("failed", "loss")]
