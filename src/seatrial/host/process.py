"""Running one job under its supervisor."""

import marshal
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Literal

from msgspec import structs

from seatrial.host import environment, toolchain
from seatrial.model.errors import Unavailable
from seatrial.model.job import Exit, Job

MAX_LOG_BYTES = 4_000_000_000
_POLL = 0.1
_SUPERVISOR = (sys.executable, "-I", "-S", str(Path(__file__).with_name("_supervisor.py")))


def supervise(job: Job) -> Exit:
    """When this returns or raises, no process of the job is left."""
    with closing(Running(job)) as running:
        return running.finish()


class Running:
    """A job that has started. Time for which it is paused counts neither in its seconds nor towards its time-out."""

    def __init__(self, job: Job) -> None:
        if os.name != "posix":
            raise Unavailable("this version of seatrial cannot run commands on Windows; use WSL")
        executable = toolchain.locate(job.argv[0], job.env)
        job.log.parent.mkdir(parents=True, exist_ok=True)
        job.log.write_bytes(b"")
        self._job = job
        self._ended: Exit | None = None
        self._stopped: list[int] = []
        self._heard, self._timeout = 0, job.timeout
        self._last_beat = self._paused_at = time.monotonic()
        # In a session of its own, so that Ctrl-C reaches seatrial alone and there is one way to end a job.
        self._supervisor = subprocess.Popen(
            _SUPERVISOR,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment.inherited(),
            start_new_session=True,
        )
        assert self._supervisor.stdin
        assert self._supervisor.stdout
        self._orders, self._answers = self._supervisor.stdin, self._supervisor.stdout
        env = job.env | {"PWD": str(job.cwd)}
        self._order(marshal.dumps((executable, list(job.argv), str(job.cwd), env, str(job.log), job.measured)))

    def finish(self) -> Exit:
        while (ended := self.poll(_POLL)) is None:
            pass
        return ended

    def poll(self, seconds: float) -> Exit | None:
        """Wait so long for the end."""
        if self._ended is None and select.select([self._answers], [], [], seconds)[0]:
            self._hear()
        if self._ended is None and (limit := self._broken_limit()):
            self._orders.close()
            answer = self._answer()
            self._ended = structs.replace(
                _exit(self._job, *answer), code=None, how=limit[0], message=answer[3] + limit[1]
            )
        return self._ended

    def pause(self) -> None:
        """When this returns, every process is stopped, and all that they printed is in the log."""
        self._order(b"p")
        self._hear()
        self._paused_at = time.monotonic()

    def resume(self) -> None:
        self._order(b"c")
        self._last_beat += time.monotonic() - self._paused_at

    def close(self) -> None:
        """End whatever is left of the job."""
        with suppress(BrokenPipeError):
            self._orders.close()
        if self._supervisor.wait():
            # It was killed, and cannot continue those that it stopped.
            for pid in self._stopped:
                with suppress(ProcessLookupError, PermissionError):
                    os.kill(pid, signal.SIGKILL)
        self._stopped = []
        self._answers.close()

    def _order(self, order: bytes) -> None:
        # The job may just have ended, which the next answer will say.
        with suppress(BrokenPipeError):
            self._orders.write(order)
            self._orders.flush()

    def _answer(self) -> Any:
        try:
            return marshal.load(self._answers)
        except EOFError:
            raise Unavailable(
                f'the supervisor of "{self._job.label}" was killed, so its result is unknown; run again'
            ) from None

    def _hear(self) -> None:
        answer = self._answer()
        if isinstance(answer, list):
            self._stopped = answer
        else:
            self._ended = _exit(self._job, *answer)

    def _broken_limit(self) -> tuple[Literal["timed-out", "flooded"], str] | None:
        job, now = self._job, time.monotonic()
        if job.heartbeat and (size := _size(job.heartbeat.file or job.log)) != self._heard:
            self._heard, self._last_beat, self._timeout = size, now, job.heartbeat.timeout
        if now - self._last_beat > self._timeout:
            return "timed-out", f"timed out after {self._timeout:g} s"
        if _size(job.log) > MAX_LOG_BYTES:
            return "flooded", f"printed more than the limit of {MAX_LOG_BYTES:,} bytes"
        return None


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _exit(job: Job, status: int | str, seconds: float, memory: int, note: str) -> Exit:
    if isinstance(status, str):
        return Exit(how="not-started", message=f"could not start {status}", seconds=seconds, log=job.log)
    if status < 0:
        message = f"{note}killed by signal {-status} ({signal.strsignal(-status)})"
        return Exit(how="signalled", message=message, seconds=seconds, log=job.log)
    return Exit(how="exited", code=status, message=f"{note}exit {status}", seconds=seconds, log=job.log, memory=memory)
