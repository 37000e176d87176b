"""Benchmarks whose command prints recorded times, so that no result depends on this machine's speed."""

import pytest

BENCH = "[bench.train]\nrun = 'cat log'\n"
STEP_TIME = "metric.step-time = { match = 'time (\\S+)' }\n"


def log(*times):
    return {"log": "".join(f"step {step} time {time}\n" for step, time in enumerate(times, start=1))}


def codes(result):
    return [finding["code"] for finding in result.json["findings"]]


@pytest.mark.parametrize(
    ("time", "outcome", "code"), [(1.0, "ok", 0), (1.005, "ok", 0), (1.08, "worse", 1), (0.8, "better", 0)]
)
def test_outcomes_after_a_warm_up_step(project, time, outcome, code):
    project.start(BENCH + STEP_TIME, log(9, 1, 1, 1))
    project.commit(log(50, time, time, time))
    result = project.check()
    (metric,) = result.step("train", "both")["metrics"]
    assert (result.code, metric["outcome"], metric["case"]) == (code, outcome, "train")
    assert metric["change"] == pytest.approx(time - 1)
    assert metric["low"] < metric["change"] < metric["high"]
    assert metric["runs"] == 2 * len(metric["pairs"]) >= 10


def test_lower_throughput_is_worse(project):
    project.propose(BENCH + STEP_TIME.replace("step-time", "throughput"), log(100, 100, 100), log(80, 80, 80))
    result = project.check()
    assert result.found() == [("train", "worse", "throughput")]
    assert result.step("train", "both")["metrics"][0]["change"] == pytest.approx(-0.2)


def test_a_cost_in_every_seventh_step_shows_in_the_total(project):
    project.propose(BENCH + STEP_TIME, log(*[1] * 22), log(1, *[1, 1, 1, 1, 1, 1, 1.7] * 3))
    assert "in the total of all steps" in project.check().finding("worse")["message"]


def test_a_budget_that_ends_first_is_undecided(project):
    project.propose(BENCH + STEP_TIME + "budget = 0.001", log(1, 1))
    result = project.check()
    assert (result.code, result.found("undecided")) == (3, [("train", "inconclusive", "step-time")])
    assert 'raise "budget"' in result.text


@pytest.mark.parametrize(
    ("base", "head", "code"),
    [
        (log(1, 1, 1), log(1, 1), "failed"),
        (log(1, 1), log(), "failed"),
        (log(1, 1), log(1, "nan"), "failed"),
        (log(1, 1), {"log": None}, "failed"),
        ({}, log(1, 1), "no-baseline"),
        ({}, None, "inherited"),
    ],
    ids=["fewer steps", "no steps", "nan", "head fails", "base fails", "both fail"],
)
def test_what_was_not_measured_does_not_pass(project, base, head, code):
    project.propose(BENCH + STEP_TIME, base, head)
    result = project.check()
    assert (result.code, codes(result)) == (1, [code])


def test_the_command_and_the_limits_are_the_targets(project):
    disarmed = "[bench.train]\nrun = 'echo time 1'\nmetric.step-time = { match = 'time (\\S+)', catch = '900%' }"
    project.propose(BENCH + STEP_TIME, log(1, 1), {"seatrial.toml": disarmed, **log(2, 2)})
    assert project.check().found() == [("train", "worse", "step-time")]


def test_absolute_limits_need_no_base(project):
    project.propose(BENCH + "metric.loss = { match = 'time (\\S+)', take = 'last', max = 2 }", log(5, 1), log(1, 3))
    result = project.check()
    assert (result.found(), [step["side"] for step in result.json["steps"]]) == ([("train", "limit", "loss")], ["head"])


def test_without_metrics_the_whole_command_is_timed(project):
    project.propose("[bench.train]\nrun = 'sleep 0.05'\nbudget = 0.001")
    (metric,) = project.check().step("train", "both")["metrics"]
    assert (metric["name"], metric["head"] >= 0.05) == ("wall-time", True)


def test_every_run_starts_with_an_empty_directory_and_a_coin_picks_the_first(project):
    # Head is by turns twice and half as slow, so all 30 pairs are run.
    project.propose("[bench.train]\nrun = 'sh run.sh {out}'\n" + STEP_TIME, {"run.sh": 'mkdir "$1/new" && echo time 1'})
    project.commit({"run.sh": 'mkdir "$1/new" && if rm flip; then echo time 0.5; else touch flip; echo time 2; fi'})
    result = project.check()
    (metric,) = result.step("train", "both")["metrics"]
    assert (codes(result), metric["runs"]) == (["inconclusive"], 60)
    assert {pair["first"] for pair in metric["pairs"]} == {"base", "head"}
