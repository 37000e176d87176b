"""Benchmarks whose command prints recorded times, so that no result depends on this machine's speed."""

import math
import re
import sys

import pytest
from projects import seatrial, training_log

BENCH = "[bench.train]\nrun = 'cat log'\n"
STEP_TIME = "metric.step-time = { match = 'time (\\S+)' }\n"


def log(*times):
    return {"log": "".join(f"step {step} time {time:.4f}\n" for step, time in enumerate(times, start=1))}


def codes(result):
    return [finding["code"] for finding in result.json["findings"]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("time", "outcome", "code"), [(1.0, "ok", 0), (1.005, "ok", 0), (1.08, "worse", 1), (0.8, "better", 0)]
)
def test_outcomes_after_a_warm_up_step(project, time, outcome, code):
    project.start(BENCH + STEP_TIME, log(9, 1, 1, 1))
    project.commit(log(50, time, time, time))
    result = project.check()
    metric = result.metric("step-time")
    assert (result.code, metric["outcome"], metric["case"]) == (code, outcome, "train")
    assert metric["change"] == pytest.approx(time - 1)
    assert metric["low"] < metric["change"] < metric["high"]
    assert metric["runs"] == 2 * len(metric["pairs"]) >= 10


@pytest.mark.slow
def test_lower_throughput_is_worse(project):
    project.propose(BENCH + STEP_TIME.replace("step-time", "throughput"), log(100, 100, 100), log(80, 80, 80))
    result = project.check()
    assert result.found() == [("train", "worse", "throughput")]
    assert result.metric("throughput")["change"] == pytest.approx(-0.2)


@pytest.mark.slow
def test_a_cost_in_every_seventh_step_shows_in_the_total(project):
    project.propose(BENCH + STEP_TIME, log(*[1] * 22), log(1, *[1, 1, 1, 1, 1, 1, 1.7] * 3))
    assert "in the total of all steps" in project.check().finding("worse")["message"]


def test_a_budget_that_ends_first_is_undecided(project):
    # In a single pair, one stall of the machine would leave the wall time undecided too.
    project.propose(BENCH + STEP_TIME + "budget = 0.001\nmetric.wall-time.catch = '1000000%'", log(1, 1))
    result = project.check()
    assert (result.code, result.found("undecided")) == (3, [("train", "inconclusive", "step-time")])
    assert result.text.index("a decision takes about") < result.text.index("too short to detect a slowdown of 5%")
    assert 'raise "budget" to ' in result.text


@pytest.mark.parametrize(
    ("base", "head", "code"),
    [
        (log(1, 1, 1), log(1, 1), "inconclusive"),
        (log(1, 1), log(), "failed"),
        (log(1, 1), log(1, math.nan), "failed"),
        (log(1, 1), {"log": None}, "failed"),
        ({}, log(1, 1), "no-baseline"),
        ({}, None, "inherited"),
    ],
    ids=["fewer steps", "no steps", "nan", "head fails", "base fails", "both fail"],
)
def test_what_was_not_measured_does_not_pass(project, base, head, code):
    project.propose(BENCH + STEP_TIME, base, head)
    result = project.check()
    assert (result.code, codes(result)) == (3 if code in ("no-baseline", "inconclusive") else 1, [code])


@pytest.mark.slow
def test_the_command_and_the_limits_are_the_targets(project):
    disarmed = "[bench.train]\nrun = 'echo time 1'\nmetric.step-time = { match = 'time (\\S+)', catch = '900%' }"
    project.propose(BENCH + STEP_TIME, log(1, 1), {"seatrial.toml": disarmed, **log(2, 2)})
    assert project.check().found() == [("train", "worse", "step-time")]


def test_absolute_limits_need_no_base(project):
    project.commit({"seatrial.toml": BENCH + "metric.loss = { match = 'time (\\S+)', max = 2 }", **log(1, 1, 3)})
    result = project.check("--all")
    assert (result.found(), [step["side"] for step in result.json["steps"]]) == ([("train", "limit", "loss")], ["head"])


def test_a_log_without_steps_gates_the_whole_command(project):
    project.propose(BENCH + "budget = 0.001", {"log": "hello\n"})
    result = project.check()
    assert result.found("undecided") == [("train", "inconclusive", "wall-time")]
    assert "only the whole command is timed" in result.text


def test_a_built_in_metric_that_is_asked_for_and_not_logged_fails(project):
    project.propose(BENCH + "metric.step-time = { max = 1 }", {"log": "hello\n"})
    assert "finds no training step" in project.check().finding("inherited")["message"]


@pytest.mark.slow
def test_a_slower_command_is_worse_where_the_log_has_no_times(project):
    project.propose("[bench.train]\nrun = 'sh run.sh'\n", {"run.sh": "true"}, {"run.sh": "sleep 0.3"})
    assert project.check().found() == [("train", "worse", "wall-time")]


@pytest.mark.slow
def test_built_in_metrics_need_no_configuration(project):
    project.propose(BENCH, {"log": training_log([0.5] * 4)}, {"log": training_log([0.6] * 4)})
    result = project.check()
    assert result.found() == [("train", "worse", "step-time")]
    assert (result.metric("step-time")["head"], result.metric("loss")["head"]) == (0.6, 0.25)
    assert (result.metric("wall-time")["outcome"], result.metric("memory")["head"] > 100_000) == ("ok", True)


@pytest.mark.slow
def test_throughputs_in_different_units_are_undecided(project):
    base, head = (losses(*FALLING).replace("ms", f"ms {rate}") for rate in ("6400.0 tokens/s", "50.0 samples/s"))
    project.propose(BENCH, {"log": base}, {"log": head})
    result = project.check()
    assert (result.code, result.found("undecided")) == (3, [("train", "inconclusive", "throughput")])


def test_a_metric_that_only_the_base_prints_fails(project):
    quiet = "".join(line for line in training_log([0.5] * 4).splitlines(keepends=True) if "loss" not in line)
    project.propose(BENCH, {"log": training_log([0.5] * 4)}, {"log": quiet})
    assert project.check().found() == [("train", "failed", "loss")]


@pytest.mark.slow
def test_memory_is_gated_on_request(project):
    config = f"[bench.train]\nrun = '\"{sys.executable}\" -S hold.py'\nmetric.memory.catch = '20MB'\n{STEP_TIME}"
    hold = "held = b'x' * {}\nprint('time 1.000')"
    project.propose(config, {"hold.py": hold.format(30_000_000)}, {"hold.py": hold.format(90_000_000)})
    assert project.check().found() == [("train", "worse", "memory")]


@pytest.mark.slow
@pytest.mark.parametrize(("base", "head"), [("3", "3"), ("0.01", "0.02"), ("0.02", "0.01"), ("1.0000", "0.0000")])
def test_what_may_be_rounding_neither_passes_nor_blocks(project, base, head):
    project.propose(BENCH + STEP_TIME, {"log": f"time {base}\n" * 9}, {"log": f"time {head}\n" * 9, "new": ""})
    result = project.check()
    assert (result.code, "print more digits" in result.finding("inconclusive")["message"]) == (3, True)


@pytest.mark.slow
def test_a_slowdown_far_beyond_the_rounding_is_worse(project):
    project.propose(BENCH + STEP_TIME, {"log": "time 3\n" * 9}, {"log": "time 6\n" * 9})
    assert project.check().found() == [("train", "worse", "step-time")]


def test_a_metric_of_unknown_meaning_leaves_the_whole_command_gated(project):
    config = BENCH + "metric.wibble = { match = 'wibble (.+)', higher-is-better = false }\n"
    project.propose(config + "budget = 0.001", {"log": "wibble 1.0000\n" * 2})
    result = project.check()
    assert [subject for _, _, subject in result.found("undecided")] == ["wall-time", "wibble"]


def test_a_name_that_ends_in_per_second_is_a_rate(project):
    project.propose(BENCH + STEP_TIME.replace("step-time", "tokens_per_sec"), log(100, 100), log(50, 50))
    assert project.check().found() == [("train", "worse", "tokens_per_sec")]


@pytest.mark.slow
def test_time_that_the_log_does_not_count_blocks(project):
    config = "[bench.train]\nrun = 'sh run.sh'\n" + STEP_TIME
    project.propose(config, {"run.sh": "echo time 1.00"}, {"run.sh": "sleep 0.6; echo time 1.00"})
    assert project.check().found() == [("train", "worse", "wall-time")]


FORKS = """
import os, sys, time
held = b"x" * 150_000_000
for _ in range(int(sys.argv[1])):
    if os.fork() == 0:
        time.sleep(0.7)
        os._exit(0)
time.sleep(0.7)
print("time 1.00")
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells which pages are shared")
def test_memory_that_forks_share_counts_once(tmp_path):
    (tmp_path / "forks.py").write_text(FORKS)
    base, head = (f'"{sys.executable}" -S forks.py {forks}' for forks in (0, 4))
    result = seatrial("bench", "--base", base, "--head", head, "--budget", "0.001", "--json", "-", cwd=tmp_path)
    assert result.metric("memory")["head"] == pytest.approx(result.metric("memory")["base"], rel=0.1)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells which pages are shared")
def test_the_share_of_a_fork_that_ends_during_a_sample_counts_once(monkeypatch):
    from seatrial.host.supervisor import _posix_table

    alive = {1, 2}

    def sizes(pid, file):
        found = {b"VmRSS": 100, b"Pss": 100 // len(alive)} if pid in alive else {}
        if (pid, file) == (1, "smaps_rollup"):
            alive.remove(1)
        return found

    monkeypatch.setattr(_posix_table, "_sizes", sizes)
    assert _posix_table.resident_bytes([1, 2]) == 100


def losses(*values):
    return "".join(f"step {step} loss {value} time 10.00 ms\n" for step, value in enumerate(values, start=1))


FALLING = [round(0.1 + 2.2 * 0.7**step, 4) for step in range(30)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("head", "limit", "found"),
    [
        (FALLING, "", []),
        ([*FALLING[:-1], 0.1002], "", []),
        ([value + 0.02 * (step > 9) for step, value in enumerate(FALLING)], "", []),
        ([value + 0.02 * (step > 9) for step, value in enumerate(FALLING)], "metric.loss.catch = '5%'", ["worse"]),
        ([value + step / 30 for step, value in enumerate(FALLING)], "", ["worse"]),
        (FALLING[:10] + [0.0] * 20, "", ["worse"]),
        (FALLING[:10] + ["nan"] * 20, "", ["failed"]),
    ],
    ids=["the same", "a digit", "a fifth higher", "with a close limit", "climbs", "stays at 0", "nan"],
)
def test_the_loss_is_gated_by_default(project, head, limit, found):
    project.propose(BENCH + limit, {"log": losses(*FALLING)}, {"log": losses(*head), "new": ""})
    result = project.check()
    assert result.found() == [("train", code, "loss") for code in found]
    assert ("changed" in codes(result)) == (head != FALLING and found != ["failed"])


@pytest.mark.slow
def test_a_flag_loosens_each_wide_limit(tmp_path):
    (tmp_path / "old").write_text(losses(*FALLING).replace("ms", "ms gpu_memory 1000 MB"))
    (tmp_path / "new").write_text(losses(*FALLING).replace("ms", "ms gpu_memory 1500 MB"))
    compare = ("bench", "--base", "cat old", "--head", "cat new", "--json", "-")
    assert seatrial(*compare, cwd=tmp_path).found() == [("bench", "worse", "device-memory")]
    flags = [word for name in ("wall-time", "memory", "device-memory", "loss") for word in (f"--catch-{name}", "200%")]
    result = seatrial(*compare, *flags, cwd=tmp_path)
    assert (result.code, result.metric("wall-time")["limits"]["catch"]) == (0, 2)


@pytest.mark.slow
def test_every_run_starts_with_an_empty_directory_and_a_coin_picks_the_first(project):
    # Head is by turns twice and half as slow, so all 30 pairs are run.
    project.start(
        "[bench.train]\nrun = 'sh run.sh {out}'\n" + STEP_TIME, {"run.sh": 'mkdir "$1/new" && echo time 1.00'}
    )
    project.commit({"run.sh": 'mkdir "$1/new" && if rm flip; then echo time 0.50; else touch flip; echo time 2.00; fi'})
    result = project.check()
    metric = result.metric("step-time")
    assert (codes(result), metric["runs"]) == (["inconclusive"], 60)
    assert {pair["first"] for pair in metric["pairs"]} == {"base", "head"}
    assert re.search("could detect .*slowdown of .*%.*quieter machine", result.text)


@pytest.mark.slow
@pytest.mark.parametrize(("retries", "found"), [(0, ["failed"]), (1, ["flaky"])])
def test_a_crash_that_does_not_repeat_counts_unless_it_may_be_retried(project, retries, found):
    config = f"[bench.train]\nrun = 'sh run.sh'\nretries = {retries}\n{STEP_TIME}"
    project.propose(config, {"run.sh": "echo time 1.00"}, {"run.sh": "mkdir crashed && exit 9; echo time 1.00"})
    assert codes(project.check()) == found


@pytest.mark.slow
def test_two_commands_need_no_git_and_no_configuration(tmp_path):
    (tmp_path / "old").write_text(training_log([0.5] * 4))
    (tmp_path / "new {1}").write_text(training_log([0.55] * 4))
    compare = ("bench", "--base", "sh -c 'mkdir \"$0/new\" && cat old' {out}", "--head", "cat 'new {1}'", "--json", "-")
    result = seatrial(*compare, cwd=tmp_path)
    assert (result.code, result.found()) == (1, [("bench", "worse", "step-time")])
    assert seatrial(*compare, "--catch", "40%", "--tolerate", "20%", cwd=tmp_path).code == 0


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        (["--head", "false"], 1, "exit 1"),
        (["--head", "sh -c '(echo step 1 loss 0.5; exit 7) | tee {out}/log'"], 1, "exit 7"),
        (["--head", "no-such-program"], 3, "not on PATH"),
        (["--head", "a | b"], 2, "without a shell"),
        (["--head", "A=1 b"], 2, 'put "env" before it'),
        (["--head", "true", "--catch", "5"], 2, "write a percentage"),
        (["--head", "true", "--catch-wall-time", "1MB"], 2, "write a percentage"),
        (["--head", "true", "--tolerate", "9%"], 2, 'above "tolerate"'),
        (["--head", "true", "--match", "(.)"], 2, "write NAME=REGEX"),
        (["--head", "true", "--match", "time=x"], 2, "exactly one group"),
        (["--head", "true", "--match", "iou=(.)"], 2, "does not tell which way is worse"),
        (["--head", "true", "--timeout", "nan"], 2, "not a number"),
    ],
)
def test_what_is_wrong_with_two_commands_is_named(tmp_path, flags, code, words):
    result = seatrial("bench", "--base", "true", *flags, cwd=tmp_path)
    assert (result.code, words in result.text) == (code, True), result
