"""A pytest plugin that lists and chooses benchmarks, notes their failures, and takes turns with the other side.

It lies alone in its directory, which is put on the project's PYTHONPATH.
"""

from __future__ import annotations

import gc
import json
import math
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from time import monotonic, perf_counter, perf_counter_ns, process_time, sleep, thread_time
from typing import Any

import pytest

# The variable is removed, so that a pytest which a test starts is left alone.
_RESULTS = os.environ.pop("SEATRIAL_RESULTS", "")
_OTHER_RESULTS = os.environ.get("SEATRIAL_OTHER_RESULTS")
_GOES_FIRST = bool(os.environ.get("SEATRIAL_GOES_FIRST"))
_NAP_SECONDS = 0.002
# The rounds of one test are spread over so many turns: the first number if they are long, and the second if short.
_FEWEST_TURNS, _MOST_TURNS = 5, 15
# In a round of this many seconds, the scheduler alternates two processes several times.
_SHORTEST_SHARED_ROUND = 0.012
# Times that differ by less than this share count as equal.
_SLACK = 0.03
# These options save or judge a run as if it were the whole suite's, and seatrial's runs are brief and partial.
_WHOLE_RUN_OPTIONS = ("autosave", "save", "histogram", "compare", "compare_fail")
# This maps each test that has run to its failure, or to None.
_outcomes: dict[str, str | None] = {}
# This has the number of the round with which each turn of a test began.
_starts: dict[str, list[int]] = {}


def _file(suffix: str) -> Path:
    """Return the path of one of this process's files."""
    return Path(_RESULTS).with_suffix(suffix)


def _mark(mark: bytes) -> None:
    """Add to this side's file of marks a line break after a test or start-up, or any other byte within a test."""
    with _file(".turns").open("ab") as file:
        file.write(mark)


def _marks(results: str) -> list[bytes]:
    """Return a side's marks in each test that it has begun."""
    turns = Path(results).with_suffix(".turns")
    return (turns.read_bytes() if turns.exists() else b"").split(b"\n")


def _wait_for_other(*, may_be_level: bool) -> bytes:
    """Wait until the other side is ahead of this one or has ended. Return its mark in the place of our last, if any."""
    own = _marks(_RESULTS)
    test, turn = len(own) - 1, len(own[-1])
    while _OTHER_RESULTS and not Path(_OTHER_RESULTS).with_suffix(".ended").exists():
        other = _marks(_OTHER_RESULTS)
        if (len(other) - 1, len(other[-1])) >= (test, turn if may_be_level else turn + 1):
            return other[test][turn - 1 : turn]
        sleep(_NAP_SECONDS)
    return b""


def _both_agree(agrees: bool) -> bool:
    """Wait until the other side has answered the same question, and return whether both said yes."""
    _mark(b"y" if agrees else b"n")
    return _wait_for_other(may_be_level=True) == b"y" and agrees


@contextmanager
def _on_first_cpu() -> Iterator[None]:
    """Keep this thread on the CPU on which both sides are timed, where the system allows that."""
    with ExitStack() as stack:
        if sys.platform == "linux":
            with suppress(OSError):
                allowed = os.sched_getaffinity(0)
                os.sched_setaffinity(0, {min(allowed)})
                stack.callback(os.sched_setaffinity, 0, allowed)
        yield


def _next_turn() -> None:
    """Yield to the other side, and then move to the CPU on which both are timed, without staying pinned to it."""
    _mark(b".")
    _wait_for_other(may_be_level=_GOES_FIRST)
    with _on_first_cpu():
        pass


def _waits() -> int:
    """Return how often this thread has waited for something. Only Linux tells, so elsewhere it grows on each call."""
    if sys.platform == "linux":
        import resource

        return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
    return perf_counter_ns()


class _Rounds:
    """Runs one test's rounds in turns with the other side's, and notes the round with which each turn begins.

    A machine's speed changes within a long round. So where both sides only compute, on one thread, they run such a
    round at once on one CPU, whose scheduler alternates them, and each counts its CPU time. That would hide polling, as
    for a GPU, so the round is repeated alone unless both took about as long as they once did alone.

    pytest-benchmark has no hook between rounds, so this wraps the private function that times one.
    """

    def __init__(self, fixture: Any, turn_seconds: float, starts: list[int]) -> None:
        self._fixture, self._turn_seconds, self._starts = fixture, turn_seconds, starts
        self._turn_ends, self._only_computes = 0.0, fixture._timer is perf_counter
        # This is the least time that one iteration has taken with a CPU to itself.
        self._least_alone = math.inf
        make_runner = fixture._make_runner
        fixture._make_runner = lambda *arguments: partial(self._run, make_runner(*arguments))

    def _run(self, runner: Callable[..., Any], loops: range | None) -> Any:
        """Run one round, which is one call if `loops` is None, and return what `runner` would."""
        # There are no statistics yet while it calibrates.
        if self._fixture.stats is not None and monotonic() >= self._turn_ends:
            self._starts.append(len(self._fixture.stats.stats.data))
            if seconds := self._run_beside_other(runner, loops):
                return seconds
            _next_turn()
            self._turn_ends = monotonic() + self._turn_seconds
        # `pedantic` promises an exact number of calls, so none of its rounds may need repeating.
        if not loops or "pedantic" in self._fixture._mode:
            return runner(loops)
        seconds = self._watched(runner, loops)[0]
        self._least_alone = min(self._least_alone, seconds / len(loops))
        return seconds

    def _run_beside_other(self, runner: Callable[..., Any], loops: range | None) -> float | None:
        """Run a round on one CPU with the other side's, and return its CPU time, or None if it has to run alone."""
        alone = self._least_alone * len(loops or ())
        may_share = self._only_computes and _SHORTEST_SHARED_ROUND <= alone < math.inf
        if may_share and len(self._starts) == 1:
            # From here on, the collector's long pauses fall into the same rounds on both sides.
            gc.collect()
        if not (_both_agree(may_share) and loops):
            return None
        with _on_first_cpu():
            seconds = self._watched(runner, loops)[1]
        return seconds if _both_agree(self._only_computes and seconds >= (1 - _SLACK) * alone) else None

    def _watched(self, runner: Callable[..., Any], loops: range) -> tuple[float, float]:
        """Run a round, note whether it waited or other threads worked, and return its own time and its CPU time."""
        waits, everyones, own = _waits(), process_time(), thread_time()
        seconds = runner(loops)
        own, everyones = thread_time() - own, process_time() - everyones
        self._only_computes &= _waits() == waits and everyones <= (1 + _SLACK) * own
        return seconds, own


def _on_roomy_stack(function: Callable[[], None]) -> None:
    """Call the function with half a megabyte of Python's stack already mapped.

    From 3.11 on, CPython maps and unmaps 16 kB whenever a call crosses the end of its stack. One more local variable
    can move that end into a hot loop, and treble its time. A frame of just over half a megabyte gets a whole one.
    """
    function()


_on_roomy_stack.__code__ = _on_roomy_stack.__code__.replace(co_stacksize=1 << 16)


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: Any) -> Any:
    """Keep pytest-cov off, since a few benchmarks never reach the project's minimum of coverage."""
    if _RESULTS:
        early_config.known_args_namespace.no_cov = True
    yield


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: Any) -> Any:
    """Turn off pytest-xdist, under which nothing is timed, and the options for whole runs, wherever they were set."""
    if _RESULTS:
        vars(config.option).update({f"benchmark_{name}": None for name in _WHOLE_RUN_OPTIONS})
        if hasattr(config.option, "numprocesses"):
            vars(config.option).update(numprocesses=0, dist="no")
        if _OTHER_RESULTS:
            config.option.benchmark_min_rounds = max(config.option.benchmark_min_rounds, _FEWEST_TURNS)
    yield


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[Any]) -> None:
    """List the benchmarks that the user's own options choose, and keep those that seatrial asks for, in its order."""
    if _RESULTS:
        found = {item.nodeid: item for item in items if "benchmark" in getattr(item, "fixturenames", ())}
        wanted = json.loads(_file(".request").read_bytes())
        items[:] = [found[name] for name in (found if wanted is None else wanted) if name in found]
        _file(".listed").write_text(json.dumps(list(found)))


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_protocol() -> Any:
    """Begin each test together with the other side. Only the timed rounds have to run alone."""
    if _RESULTS and not _outcomes:
        _mark(b"\n")
    if _RESULTS:
        _wait_for_other(may_be_level=True)
    yield
    if _RESULTS:
        _mark(b"\n")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item: Any) -> Any:
    """Have the test's rounds take turns, and write down when it ran, so that a profile holds nothing else."""
    if _RESULTS:
        item.runtest = partial(_on_roomy_stack, item.runtest)
    if _RESULTS and _OTHER_RESULTS:
        if hasattr(fixture := item.funcargs.get("benchmark"), "_make_runner"):
            seconds = float(item.config.option.benchmark_max_time) / _MOST_TURNS
            _Rounds(fixture, seconds, _starts.setdefault(item.nodeid, []))
        else:
            _next_turn()
    start = monotonic()
    yield
    if _RESULTS:
        _file(".window").write_text(json.dumps([start, monotonic()]))


def pytest_runtest_logreport(report: Any) -> None:
    """Note that a test has run, and its first failure."""
    crash = getattr(report.longrepr, "reprcrash", None)
    error = ((crash.message if crash else "") or "failed").splitlines()[0] if report.failed else None
    _outcomes[report.nodeid] = _outcomes.get(report.nodeid) or error


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtestloop() -> Any:
    """After the last test, write the outcomes, and keep the work of ending out of the other side's last turn."""
    yield
    if _RESULTS:
        _file(".outcomes").write_text(json.dumps(_outcomes))
        _file(".starts").write_text(json.dumps(_starts))
        _wait_for_other(may_be_level=True)
