"""One supervised process tree, and how it ended."""

from pathlib import Path
from typing import Literal

from msgspec import Struct


class Heartbeat(Struct, frozen=True):
    """Once this file has begun to grow, the job's time-out gives way to a limit on each pause: one for each test."""

    file: Path | None  # None is the job's log
    timeout: float


class Job(Struct, frozen=True, kw_only=True):
    label: str
    argv: tuple[str, ...]
    cwd: Path
    env: dict[str, str]
    log: Path
    timeout: float
    heartbeat: Heartbeat | None = None
    # A training run: it writes to a terminal, so lines are not held back, and lasts until its last process has ended.
    measured: bool = False


class Exit(Struct, frozen=True, kw_only=True):
    how: Literal["exited", "signalled", "timed-out", "flooded", "not-started"]
    message: str
    seconds: float
    log: Path
    code: int | None = None
    # The peak of resident bytes.
    memory: int = 0

    @property
    def ok(self) -> bool:
        return self.code == 0
