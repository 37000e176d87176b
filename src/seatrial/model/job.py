"""Describes a job, which is one supervised command with all its processes, and how it ended."""

from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import Literal, TypeAlias

from msgspec import Struct


class Heartbeat(Struct, frozen=True):
    """A file whose growth shows that a job is making progress.

    Once it has begun to grow, the job's time-out gives way to a limit on each pause, and so on each test.
    """

    file: Path
    timeout: float


class Job(Struct, frozen=True, kw_only=True):
    """A command to run under a supervisor, with its environment, log and limits."""

    label: str
    argv: tuple[str, ...]
    cwd: Path
    env: dict[str, str]
    log: Path
    timeout: float
    heartbeat: Heartbeat | None = None
    # The job is a training run. It writes to a terminal, so lines are not held back, their arrival is recorded,
    # and it lasts until its last process has ended.
    measured: bool = False
    # Its output is for seatrial to read, so -v does not show it.
    quiet: bool = False
    # Its log keeps only the head and the tail of a long output.
    clipped: bool = False
    # The whole output of a clipped job is searched for these regexes.
    patterns: tuple[bytes, ...] = ()
    # Once one of these regexes matches, the clock starts again with this time-out.
    after_match: tuple[tuple[bytes, ...], float] | None = None
    # At a time-out the command first gets the signal of this name, and this many seconds to end.
    timeout_signal: tuple[str, float] | None = None
    # What the command leaves running lives on until it is dismissed.
    lingers: bool = False
    # Its exit holds the whole output, unmasked, for a reader that needs even the passwords in URLs.
    captured: bool = False
    # The values to mask in its log, each with its label. The pool fills this in.
    secrets: dict[bytes, bytes] = {}


# This holds a job's seconds, the pid of one of its processes, and two running totals of that process: the seconds for
# which its first thread was awake, and the seconds for which its threads were ready but had to queue for a CPU.
CpuReading: TypeAlias = tuple[float, int, float, float]


class Exit(Struct, frozen=True, kw_only=True):
    """The result of a job: how it ended, what it used and what it left running."""

    how: Literal["exited", "signalled", "timed-out", "flooded", "not-started"]
    message: str
    seconds: float
    log: Path
    code: int | None = None
    # The peak of resident bytes.
    memory: int = 0
    # Only a training run on Linux has these, and only until it is first paused.
    cpu_readings: Sequence[CpuReading] = ()
    # These of the job's patterns were found in its output.
    matched: Sequence[bytes] = ()
    # What a captured job printed.
    output: bytes = b""
    # The processes that outlived the command, each after the pytest test that started it, if that is known.
    leaked: Sequence[tuple[str, str]] = ()
    # One of the leaked processes could not be ended.
    stuck: bool = False
    lingering: bool = False
    # The job ran on this cluster worker. None means this machine.
    worker: str | None = None

    @property
    def ok(self) -> bool:
        """Return whether the command exited with code 0."""
        return self.code == 0


# A task calls this in place of yielding a job, to have it traced. The paths are seatrial's own files for this one job.
Tracer: TypeAlias = Callable[[Job, Sequence[Path]], Generator[Job, Exit, Exit]]
