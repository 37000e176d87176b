"""The two sides of a suite are timed close together, in time and in place."""

import os
import subprocess
import sys
from itertools import groupby

import pytest
from projects import seatrial

from seatrial.timing.micro import same_cpu

# Its clock counts the calls, and each call outlasts a turn and fails beside another.
# Head has more rounds than the base.
SUITE = """
import os, pytest, time
now = 0.0
def clock():
    global now
    now += 1e-7
    return now
def work():
    global now
    now += 1
    with open("busy", "x"):
        time.sleep(0.01)
    os.remove("busy")
    with open("calls", "a") as calls:
        print(os.environ["SIDE"], len(os.sched_getaffinity(0)), file=calls)
@pytest.mark.benchmark(timer=clock)
def test_op(benchmark):
    benchmark.pedantic(work, rounds=4 if os.environ["SIDE"] == "base" else 6)
"""
# Each case notes on how many CPUs its calls could run.
LONG_ROUNDS = """
import os, pytest, resource, threading, time
def computes(clock=time.thread_time):
    end = clock() + 0.02
    while clock() < end:
        pass
def waits():
    computes()
    time.sleep(0.002)
def has_a_thread():
    thread = threading.Thread(target=computes)
    thread.start()
    thread.join()
def polls():
    computes(time.perf_counter)
def recurses(depth=300):
    for _ in range(50):
        recurses(0) if depth else None
    return depth and recurses(depth - 1)
def test_exact(benchmark):
    cpus = []
    benchmark.pedantic(lambda: (polls(), cpus.append(len(os.sched_getaffinity(0)))), rounds=4, iterations=2)
    with open("exact", "a") as file:
        print(*cpus, file=file)
@pytest.mark.parametrize("work", [computes, waits, has_a_thread, polls])
def test_op(benchmark, work):
    cpus = []
    benchmark(lambda: (work(), cpus.append(len(os.sched_getaffinity(0)))))
    with open(work.__name__, "a") as file:
        print(*cpus, file=file)
    recurses()
    faults = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
    recurses()
    assert resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - faults < 40, "the stack is mapped again and again"
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process choose its CPU")
def test_a_program_starts_on_the_first_cpu_and_may_use_all():
    code = "import os; print(sorted(os.sched_getaffinity(0)))"
    allowed = subprocess.check_output([*same_cpu.wrapper(), sys.executable, "-c", code], text=True)
    assert same_cpu.wrapper()[1:3] == ("-c", str(min(os.sched_getaffinity(0))))
    assert allowed.strip() == str(sorted(os.sched_getaffinity(0)))


@pytest.mark.big
def test_pytest_takes_turns_between_the_rounds_of_a_test(tmp_path):
    (tmp_path / "test_ops.py").write_text(SUITE)
    base, head = (f"env SIDE={side} {sys.executable} -m pytest --benchmark-only" for side in ("base", "head"))
    result = seatrial("bench", "--base", base, "--head", head, "--json", "-", cwd=tmp_path)
    sides, cpus = zip(*map(str.split, (tmp_path / "calls").read_text().splitlines()), strict=True)
    assert (result.code, result.metric("time")["runs"], len(sides)) == (0, 8, 10)
    assert [len(list(calls)) for _, calls in groupby(sides)][:7] == [1] * 7
    assert set(cpus) == {str(len(os.sched_getaffinity(0)))}


@pytest.mark.big
@pytest.mark.skipif(sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="it needs a choice of CPUs")
def test_long_rounds_share_a_cpu_only_where_that_hides_nothing(tmp_path):
    (tmp_path / "test_ops.py").write_text(LONG_ROUNDS)
    command = f"{sys.executable} -m pytest --benchmark-only"
    result = seatrial("bench", "--base", command, "--head", command, "--catch", "5000%", "--json", "-", cwd=tmp_path)
    names = ("computes", "waits", "has_a_thread", "exact")
    shared = {name for name in names if "1" in (tmp_path / name).read_text().split()}
    assert (result.code, shared) == (0, {"computes"}), result
    # Beside the other side, polling for 20 ms takes 10 ms of CPU.
    times = [one[side] for one in result.json["steps"][0]["metrics"] for side in ("base", "head")]
    assert len(times) == 10
    assert min(times) > 0.019
