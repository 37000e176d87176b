"""Real processes that take turns. Their steps sleep, so that this machine's speed decides nothing."""

import json
import os
import re
import signal
import sys
from collections import Counter
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import psutil
import pytest
from projects import check_two_pairs, seatrial, wait_until

pytestmark = [pytest.mark.big, pytest.mark.quiet]

TRAIN = """
import os, sys, time
side, mean = sys.argv[1], "mean" in sys.argv
trace = os.open(os.environ["TRACE"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
began = time.monotonic()
for step in range(1, 31):
    started = time.monotonic()
    time.sleep(0.01)
    os.write(trace, f"{side} {os.getpid()}\\n".encode())
    print(f"time {(time.monotonic() - began) / step if mean else time.monotonic() - started:.6f}")
"""
PYTHON = f'"{sys.executable}" -S'


@pytest.fixture
def trace(tmp_path, monkeypatch):
    monkeypatch.setenv("TRACE", str(tmp_path / "trace"))
    return tmp_path / "trace"


def propose(project, run, extra="", files=None, match='metric.step-time.match = "time (.*)"'):
    config = f"[bench.train]\nrun = {json.dumps(run)}\n{match}\n{extra}"
    project.propose(config, {"train.py": TRAIN, **(files or {})})


def turns(trace):
    return len(list(groupby(trace.read_text().splitlines())))


@pytest.mark.parametrize(
    "run",
    [
        f"{PYTHON} train.py x",
        f"sh -c 'setsid {PYTHON} train.py x | cat &'",
        f"env -u PYTHONUNBUFFERED {PYTHON} train.py x",
    ],
    ids=["plain", "a worker in its own session, behind a pipe", "buffered unless on a terminal"],
)
def test_the_sides_take_turns_and_pauses_are_not_counted(project, trace, run):
    propose(project, run)
    result = check_two_pairs(project)
    assert (result.metric("step-time")["lockstep"], result.step("train", "both")["why"]) == (True, "in lockstep")
    # Turns of several steps: sides that both ran on would change places at nearly every step.
    assert 8 <= turns(trace) <= 22


@pytest.mark.parametrize(
    ("run", "extra", "why"),
    [
        (f"{PYTHON} train.py x", "lockstep = false", "switched off"),
        (f"{PYTHON} train.py x", "metric.step-time.take = 'sum'", "one value for the whole run"),
        (f"{PYTHON} train.py x mean", "", "may be a running mean"),
        (f"sh -c '{PYTHON} train.py x | sort'", "", "do not come step by step"),
        ("sh alone.sh", "", "fails in lockstep, and not alone"),
    ],
)
def test_where_lockstep_cannot_work_the_report_says_why(project, trace, run, extra, why):
    propose(project, run, extra, {"alone.sh": f'exec flock --nonblock "$TRACE.lock" {PYTHON} train.py x'})
    result = check_two_pairs(project)
    assert (result.found(), result.metric("step-time")["lockstep"]) == ([], False)
    assert sum(why in notice for notice in result.json["notices"]) == 1
    # The pair that counts is the last, and in it each side ran from start to end.
    assert [len(list(run)) for _, run in groupby(trace.read_text().splitlines()[-60:])] == [30, 30]


def test_a_log_that_is_rewritten_is_read_as_it_ends(project, trace):
    script = f"{PYTHON} train.py x > rank.log; yes time 7.000 | head -30 > rank.log"
    # On head, it is as if the last ten lines were replaced before they could be read.
    unread = script.replace("> rank.log;", "| sed -un 1,20p > rank.log;")
    config = '[bench.train]\nrun = "sh run.sh"\nmetric.step-time.match = "time (.*)"\nlogs = "rank.log"'
    project.propose(config, {"train.py": TRAIN, "run.sh": script}, {"run.sh": unread})
    metric = check_two_pairs(project).metric("step-time")
    assert (metric["head"], metric["lockstep"]) == (7, False)


def test_a_lock_that_the_paused_side_holds_ends_lockstep(project, trace):
    propose(project, f"flock {trace}.lock {PYTHON} train.py x")
    result = check_two_pairs(project, "import seatrial.timing.lockstep as m; m.PATIENCE = 1")
    assert (result.found(), "as if the paused one held a lock" in result.text) == ([], True)


def test_lockstep_can_be_insisted_on(project, trace):
    propose(project, f"{PYTHON} train.py x mean", "lockstep = true")
    assert check_two_pairs(project).metric("step-time")["lockstep"] is True


def test_a_pause_does_not_count_towards_the_timeout(project, trace):
    # Each side takes 2 s to start, and in lockstep one is alive for over 4.
    propose(project, f"sh -c 'sleep 2; exec {PYTHON} train.py x'", "timeout = 3.9")
    result = check_two_pairs(project)
    assert (result.found(), result.metric("step-time")["lockstep"]) == ([], True)


def test_a_running_mean_in_the_log_does_not_end_lockstep(project, trace):
    script = TRAIN.replace('print(f"time ', 'print(f"step {step} step_time ')
    propose(project, f"{PYTHON} mean.py x mean", files={"mean.py": script}, match="")
    result = check_two_pairs(project)
    assert (result.metric("step-interval")["lockstep"], result.metric("step-time")["lockstep"]) == (True, False)
    # The figure is from the first pair, which has no pauses. They would about double it.
    unpaused = (path.read_text() for path in Path(result.json["directory"]).glob("**/pair-1/**/*.log"))
    means = [float(mean) for log in unpaused for mean in re.findall(r"step_time (\S+)", log)]
    assert min(means) <= result.metric("step-time")["head"] <= max(means)


def test_the_lines_of_a_ranks_file_are_timed_by_their_arrival(project, trace):
    script = TRAIN.replace('print(f"time ', 'print(f"step {step} loss 0.5 x ')
    propose(project, f"sh -c '{PYTHON} rank.py x > rank.log'", "logs = 'rank.log'", {"rank.py": script}, match="")
    metric = check_two_pairs(project).metric("step-time")
    assert (metric["head"], metric["unit"]) == (pytest.approx(0.011, abs=0.004), "s")


# A pause can land just after a sleep has begun, which is then free. So the second of waiting is in many short sleeps.
SILENT = """
import os, sys, time
trace = os.open(os.environ["TRACE"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
for _ in range(40):
    until = time.thread_time() + 0.005
    while time.thread_time() < until:
        pass
    os.write(trace, f"x {os.getpid()}\\n".encode())
for _ in range(100):
    time.sleep(0.01)
"""


def test_silent_commands_take_turns_by_the_clock_and_do_not_sleep_for_free(project, trace):
    propose(project, f"{PYTHON} silent.py", files={"silent.py": SILENT}, match="")
    metric = check_two_pairs(project).metric("wall-time")
    assert (metric["lockstep"], turns(trace) > 10) == (True, True)
    assert min(metric["base"], metric["head"]) > 1.15


PREFETCHING = """
import os, sys, time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
latency, readers = float(sys.argv[1]), ThreadPoolExecutor(4)
batches = deque(readers.submit(time.sleep, latency) for _ in range(8))
for step in range(1, 51):
    batches.popleft().result()
    batches.append(readers.submit(time.sleep, latency))
    time.sleep(0.005)
    print(f"step {step} loss 0.5")
os._exit(0)
"""


def test_readers_that_go_on_in_a_pause_do_not_hide_their_slowness(tmp_path):
    (tmp_path / "train.py").write_text(PREFETCHING)
    sides = ("--base", f"{PYTHON} train.py 0.010", "--head", f"{PYTHON} train.py 0.032")
    result = seatrial("bench", *sides, "--json", "-", cwd=tmp_path)
    assert ("bench", "worse", "step-time") in result.found()
    # The readers deliver four batches at once, so the cost is in every fourth step.
    assert result.metric("step-time")["change"] > 0.3 or "all steps together take" in result.text


def test_later_runs_of_a_long_training_are_stopped_early(project, trace):
    script = TRAIN.replace("range(1, 31)", "range(1, 401)").replace("0.01", "PAUSE")
    base, head = ({"train.py": script.replace("PAUSE", pause)} for pause in ("0.004", "0.0051"))
    project.propose(f"[bench.train]\nrun = '{PYTHON} train.py x'\nmetric.step-time.match = 'time (.*)'", base, head)
    assert {("train", "worse", "step-time"), ("train", "worse", "step-interval")} & set(project.check().found())
    lengths = Counter(trace.read_text().splitlines()).values()
    assert (max(lengths), min(lengths) < 150) == (400, True)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL", "the supervisors are killed", "all of seatrial is killed"])
def test_nobody_is_left_stopped(project, trace, how):
    # In the second pair the second side never logs, so the first stays paused.
    first_pair = f'for run in 1 2; do mkdir "$TRACE.$run" && TRACE=/dev/null exec {PYTHON} train.py x; done'
    script = f'{first_pair}; mkdir "$TRACE.3" || exec sleep 600; setsid {PYTHON} train.py x & wait'
    propose(project, "sh run.sh", "", {"run.sh": script})
    with project.begin_check() as check:
        main = psutil.Process(check.pid)
        wait_until(lambda: trace.exists() and trace.read_text())
        worker = psutil.Process(int(trace.read_text().split()[1]))
        wait_until(lambda: worker.status() == psutil.STATUS_STOPPED and len(main.children()) == 2)
        wait_until(lambda: all(supervisor.children() for supervisor in main.children()))
        supervisors, everyone = main.children(), main.children(recursive=True)
        if how.startswith("SIG"):
            os.kill(check.pid, signal.Signals[how])
        else:
            main.suspend()
            for supervisor in supervisors:
                supervisor.kill()
            main.kill() if "all" in how else main.resume()
        check.communicate()
    try:
        wait_until(lambda: all(map(is_gone, everyone if how.startswith("SIG") else [worker])))
    finally:
        for process in everyone:
            with suppress(psutil.NoSuchProcess):
                process.kill()
