"""Runs a test's job under strace, and again without it if the tracing may have changed its result."""

import mmap
import os
import re
import sys
from collections.abc import Generator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from seatrial.host import helper, scratch, toolchain
from seatrial.model.guard import GUARD_VARIABLE
from seatrial.model.job import Exit, Job
from seatrial.reuse import calls
from seatrial.reuse.calls import Doubt
from seatrial.reuse.footprint import Footprint
from seatrial.workspace import Workspace

_TRIAL_TIMEOUT = 60
# Reading a longer trace would hold up the other tests.
_MAX_TRACE_BYTES = 100_000_000
# strace stops a process twice for each call, which with the reading of its line takes about this long.
_SECONDS_PER_CALL = 1e-4
_LEAK_SANITIZER = re.compile(rb"libasan\.so|liblsan\.so|libclang_rt\.asan|LeakSanitizer")
_OTHER_TRACER = re.compile(rb" ptrace\(|CLONE_UNTRACED")


def find_strace(work: Workspace) -> str | None:
    """Return the path of strace if it can trace a program here."""
    env = work.inherited_env()
    if not (strace := toolchain.find("strace", env)):
        return None
    with scratch.directory() as directory:
        file = directory / "trial"
        argv = [strace, *calls.OPTIONS, "-o", str(file), sys.executable, "-ISc", ""]
        helper.run_for_effect(argv, env, _TRIAL_TIMEOUT)
        return strace if _is_undisturbed(file) else None


class Trace:
    """The target's run of one unit of reuse. Its method `run` is the `Tracer` that the suite's kind is given."""

    def __init__(self, strace: str | None, file: Path) -> None:
        """Without `strace`, the unit is only timed."""
        self._strace, self._file, self._runs = strace, file, 0
        self.ended: Exit | None = None
        # The exit that counts is that of a run under strace.
        self.is_traced = False
        # This is an estimate of the time that tracing has added.
        self.tracing_seconds = 0.0
        self._result: Footprint | Doubt = Doubt("did not run as one process of its own")

    def run(self, job: Job, private: Sequence[Path]) -> Generator[Job, Exit, Exit]:
        """Run the job, keep its footprint or the doubt about it, and return its exit."""
        self._runs += 1
        if not self._strace or self._runs > 1:
            self.ended = yield job
            return self.ended
        if _has_leak_sanitizer(job):
            self._result = Doubt("has LeakSanitizer, which does not work under strace")
            return (yield job)
        argv = (self._strace, *calls.OPTIONS, "-o", str(self._file), "--", *job.argv)
        ended = yield structs.replace(job, argv=argv)
        if ended.how == "timed-out" or not _is_undisturbed(self._file):
            self._result = Doubt("does not work under strace, and so ran twice")
            self.tracing_seconds = ended.seconds
            if job.heartbeat:
                job.heartbeat.file.write_text("")
            self.ended = yield job
        else:
            with self._file.open("rb") as lines:
                self.is_traced, self.tracing_seconds = True, _SECONDS_PER_CALL * sum(1 for _ in lines)
            # strace lives as long as any process that the test has left.
            self.ended = structs.replace(ended, leaked=[one for one in ended.leaked if one[1] != "strace"])
            try:
                self._result = self._read_footprint(job, ended, private)
            except Doubt as doubt:
                self._result = doubt
        self._file.unlink(missing_ok=True)
        return self.ended

    def footprint(self) -> Footprint:
        """Return what the unit has used, or raise Doubt."""
        if self._runs > 1:
            raise Doubt("ran in more than one process")
        if isinstance(self._result, Doubt):
            raise self._result
        return self._result

    def _read_footprint(self, job: Job, ended: Exit, private: Sequence[Path]) -> Footprint:
        if ended.leaked:
            raise Doubt("leaves a process running")
        if self._file.stat().st_size > _MAX_TRACE_BYTES:
            raise Doubt("makes too many system calls")
        # The guard's settings hold the time of the run.
        own = [*map(str, private), *(str(path.resolve()) for path in private), job.env.get(GUARD_VARIABLE, "")]
        with self._file.open(encoding="ascii", errors="replace") as lines:
            footprint = Footprint(calls.read(lines, str(job.cwd)), own)
        # Another test or step may need that file.
        if left := sorted(filter(os.path.lexists, footprint.made)):
            raise Doubt(f"leaves {left[0]} behind")
        footprint.uses.add(("look", str(job.cwd)))
        return footprint


def _has_leak_sanitizer(job: Job) -> bool:
    """Tell whether the job's own program is sure to fail under strace, so that it need not run twice."""
    if _LEAK_SANITIZER.search(os.fsencode(job.env.get("LD_PRELOAD", ""))):
        return True
    with (
        suppress(OSError, ValueError),
        open(job.cwd / job.argv[0], "rb") as program,
        mmap.mmap(program.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        return _LEAK_SANITIZER.search(data) is not None
    return False


def _is_undisturbed(file: Path) -> bool:
    """Tell whether strace started the command, and no process tried to trace another or to escape tracing.

    LeakSanitizer does both, and then fails its program.
    """
    if not file.exists():
        return False
    with file.open("rb") as lines:
        first = lines.readline().rstrip()
        return b" execve(" in first and first.endswith(b"= 0") and not any(map(_OTHER_TRACER.search, lines))
