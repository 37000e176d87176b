"""Runs batches of tests in one of several pytest processes, which claim them through a shared file."""

from __future__ import annotations

import contextlib
import errno
import itertools
import json
import os
import pathlib
import stat
import sys
from collections.abc import Generator, Iterator
from time import sleep
from typing import Any

from .ids import adopt_listed_ids
from .output import MAX_OUTPUT
from .report import REQUEST, emit, name_of

if sys.platform == "win32":
    import msvcrt

LOCK_OFFSET = 2**30
# A waiting process looks for its request this often before it slows down, which takes a minute.
PATIENT_TURNS = 30_000
# A conftest.py may replace the built-in one.
real_open = open


class Lane:
    """A pytest plugin that replaces the test loop, so that this process runs only the batches that it claims."""

    def __init__(self, files: contextlib.ExitStack) -> None:
        """`files` closes what the lane opens."""
        self.files = files
        self.tickets: Any = None
        self.has_failed = False
        self.failed_reports = 0

    def pytest_collectreport(self, report: Any) -> None:
        """Count the report if pytest counts it as a failure."""
        self.failed_reports += report.failed and not hasattr(report, "wasxfail")

    def pytest_runtest_logreport(self, report: Any) -> None:
        """Note whether a phase of a test failed, and count the failure."""
        self.has_failed |= report.failed
        self.pytest_collectreport(report)

    def pytest_runtest_call(self) -> Generator[None, Any, None]:
        """Cut huge captured output down to its end once the test has run."""
        yield
        # pytest is about to read all that it captured into memory.
        for descriptor in (1, 2):
            with contextlib.suppress(OSError):
                keep_tail(descriptor)

    def pytest_runtestloop(self, session: Any) -> bool:
        """Run this process's tests in place of pytest's own loop, and keep their failures out of the exit code."""
        if "next_request" in REQUEST:
            await_next_request(self.files)
        if REQUEST["batches"] is None:
            session.config.option.collectonly = True
        else:
            self.tickets = self.files.enter_context(real_open(REQUEST["tickets"], "ab", buffering=0))
            self.run(session)
        # Failed tests have been reported. The exit code then shows only other failures, such as a limit on coverage.
        session.testsfailed = max(0, session.testsfailed - self.failed_reports)
        return True

    def run(self, session: Any) -> None:
        """Run this process's own tests and then each batch that it claims, stopping at a failure if so requested."""
        if REQUEST["is_isolated"] and not set(map(name_of, session.items)).issuperset(REQUEST["own"]):
            emit(needs_other_files=True)
            return
        adopt_listed_ids(session.items)
        by_name: dict[str, list[Any]] = {}
        for item in [] if session.config.option.collectonly else session.items:
            by_name.setdefault(name_of(item), []).append(item)
        batches = [[item for name in names for item in by_name.get(name, ())] for names in REQUEST["batches"]]
        own = [item for name in REQUEST["own"] for item in by_name.get(name, ())]
        firsts = [(number, items[0], set(items[0].listchain())) for number, items in enumerate(batches) if items]
        for items in self.claimed_batches(own, batches):
            for index, item in enumerate(items, start=1):
                following = items[index] if index < len(items) else self.least_related_test(item, firsts)
                self.run_test(item, following)
                if session.shouldfail or session.shouldstop:
                    raise session.Interrupted(session.shouldfail or session.shouldstop)
                if self.has_failed and REQUEST["stop_at_failure"]:
                    emit(stopped=True)
                    return

    def run_test(self, item: Any, following: Any) -> None:
        """Run one test, and if it has encores, again until it passes."""
        encores = REQUEST["encores"].get(name_of(item), 0)
        if encores:
            forget_failing_examples(item)
        for _ in range(1 + encores):
            failed_before = self.failed_reports
            # Given the test's parent as what comes next, pytest tears down only the test's own fixtures.
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=item.parent if encores else following)
            if self.failed_reports == failed_before:
                break

    def claimed_batches(self, own: list[Any], batches: list[list[Any]]) -> Iterator[list[Any]]:
        """Yield this process's own tests, and then each batch that it claims, until none is left."""
        yield own
        while (number := claim_batch_number(self.tickets)) < len(batches):
            emit(batch=number)
            yield batches[number]

    def least_related_test(self, item: Any, firsts: list[tuple[int, Any, set[Any]]]) -> Any:
        """Return, of the unclaimed batches' first tests, the one sharing fewest parents with `item`, or None.

        pytest keeps the fixtures that the next test shares. The real next test is not known, so the fewest are kept.
        """
        chain, given_out = set(item.listchain()), self.tickets.seek(0, os.SEEK_END)
        left = (first for first in firsts if first[0] >= given_out)
        return min(left, key=lambda first: len(chain & first[2]), default=(0, None))[1]


def forget_failing_examples(item: Any) -> None:
    """Turn off Hypothesis's database for the test. Replaying a saved example would make a flake fail every time."""
    test: Any = getattr(item, "function", None)
    if settings := getattr(test, "_hypothesis_internal_use_settings", None):
        test._hypothesis_internal_use_settings = type(settings)(settings, database=None)


def await_next_request(files: contextlib.ExitStack) -> None:
    """Wait until seatrial has chosen among the listed tests, and go on with its request and a new event file."""
    emit(waiting=True)
    REQUEST["events"] = files.enter_context(real_open(REQUEST["next_events"], "a", encoding="ascii"))
    for turn in itertools.count():
        with contextlib.suppress(FileNotFoundError), real_open(REQUEST["next_request"], encoding="ascii") as file:
            REQUEST.update(json.load(file), events=REQUEST["events"])
            break
        sleep(0.002 if turn < PATIENT_TURNS else 0.05)
        # Other suites may hold the CPUs for longer than the process's time-out.
        if turn > PATIENT_TURNS:
            emit()
    emit(collected=[])


def claim_batch_number(tickets: Any) -> int:
    """Return the next batch number, which no other process gets, by appending a byte to the shared file."""
    with append_lock(tickets):
        tickets.write(b".")
        return int(tickets.tell()) - 1


@contextlib.contextmanager
def append_lock(tickets: Any) -> Iterator[None]:
    """Hold an exclusive lock on the shared file on Windows, and do nothing elsewhere.

    On Windows an append is a seek and then a write. The lock is on a byte that the file never reaches.
    """
    if sys.platform == "win32":
        while True:
            tickets.seek(LOCK_OFFSET)
            try:
                # LK_LOCK would sleep for a second.
                msvcrt.locking(tickets.fileno(), msvcrt.LK_NBLCK, 1)
                break
            except OSError as error:
                if error.errno not in (errno.EACCES, 0):  # wine sets none
                    raise
            sleep(0.001)
    try:
        yield
    finally:
        if sys.platform == "win32":
            tickets.seek(LOCK_OFFSET)
            msvcrt.locking(tickets.fileno(), msvcrt.LK_UNLCK, 1)


def keep_tail(descriptor: int) -> None:
    """Cut pytest's capture file down to its last MAX_OUTPUT bytes, if it has grown far beyond that."""
    file = os.fstat(descriptor)
    if stat.S_ISREG(file.st_mode) and not file.st_nlink and file.st_size > 16 * MAX_OUTPUT:
        os.lseek(descriptor, -MAX_OUTPUT, os.SEEK_END)
        tail = os.read(descriptor, MAX_OUTPUT)
        os.ftruncate(descriptor, 0)
        os.lseek(descriptor, 0, os.SEEK_SET)
        os.write(descriptor, tail)


class SizeBlindStart:
    """A plugin that keeps the sizes of other test files out of the trace of an isolated process.

    In search of conftest.py, pytest asks whether each `test*` is a directory, with a call that also gives a file's
    size. With a slash after the name, the answer is the same and the call tells nothing more.
    """

    def __init__(self) -> None:
        self.is_dir = pathlib.Path.is_dir

        def is_dir(path: pathlib.Path, **options: bool) -> bool:
            return self.is_dir(path, **options) if options else os.path.isdir(os.path.join(path, ""))

        pathlib.Path.is_dir = is_dir  # type: ignore[assignment, method-assign]

    def pytest_configure(self) -> None:
        """Put the method back, now that the search is over."""
        pathlib.Path.is_dir = self.is_dir  # type: ignore[method-assign]


class UnwantedFiles:
    """A plugin for pytest 7 and later that keeps a process from collecting files that it will not run."""

    def pytest_sessionstart(self) -> None:
        """Read which files to leave out, now that the other plugins have had their say."""
        # A package's own file holds the set-up of its modules.
        self.files = {file for file in REQUEST.get("unwanted", ()) if os.path.basename(file) != "__init__.py"}
        only = dict.fromkeys(REQUEST.get("isolated_files", ())) or REQUEST["only_files"] or {}
        self.only = {os.path.join(REQUEST["src"], *file.split("/")): names for file, names in only.items()}

    def pytest_pycollect_makeitem(self, collector: Any, name: str) -> list[Any] | None:
        """Return no tests for a class or function that is not asked for, and None to leave the choice to pytest."""
        is_module = isinstance(collector.obj, type(sys))
        names = self.only.get(str(collector.path)) if is_module else None
        # If a name is misspelt, all are listed, so that the nearest can be suggested.
        return [] if names and name not in names and vars(collector.obj).keys() >= set(names) else None

    def pytest_ignore_collect(self, collection_path: object) -> bool | None:
        """Return True for a file that need not be collected, and None to leave the choice to pytest."""
        path = str(collection_path)
        # A name outside the checkout is relative to some other directory.
        if self.only and path.startswith(REQUEST["src"] + os.sep) and os.path.basename(path) != "__init__.py":
            return (
                not any((file + os.sep).startswith(path + os.sep) for file in self.only) or path in self.files or None
            )
        return path in self.files or None
