"""Running one job under its supervisor."""

import marshal
import os
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

from seatrial.host import environment, toolchain
from seatrial.model.errors import Unavailable
from seatrial.model.job import Exit, Job

MAX_LOG_BYTES = 4_000_000_000
_POLL = 0.1
_SUPERVISOR = (sys.executable, "-I", "-S", str(Path(__file__).with_name("_supervisor.py")))


def supervise(job: Job) -> Exit:
    """When this returns or raises, no process of the job is left."""
    if os.name != "posix":
        raise Unavailable("this version of seatrial cannot run commands on Windows; use WSL")
    executable = toolchain.locate(job.argv[0], job.env)
    job.log.parent.mkdir(parents=True, exist_ok=True)
    job.log.write_bytes(b"")
    request = (executable, list(job.argv), str(job.cwd), job.env | {"PWD": str(job.cwd)}, str(job.log))
    # In a session of its own, so that Ctrl-C reaches seatrial alone and there is one way to end a job.
    with subprocess.Popen(
        _SUPERVISOR, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment.inherited(), start_new_session=True
    ) as supervisor:
        assert supervisor.stdin
        assert supervisor.stdout
        try:
            marshal.dump(request, supervisor.stdin)
            supervisor.stdin.flush()
            cut_short = _watch(job, supervisor.stdout.fileno())
        finally:
            supervisor.stdin.close()
            supervisor.wait()
        answer = supervisor.stdout.read()
    if not answer:
        raise Unavailable(f'the supervisor of "{job.label}" was killed, so its result is unknown; run again')
    return cut_short or _ended(job, *marshal.loads(answer))


def _watch(job: Job, answer: int) -> Exit | None:
    """Wait for the supervisor's answer, or return the reason to end the job."""
    started = last_beat = time.monotonic()
    heard, timeout = 0, job.timeout
    while not select.select([answer], [], [], _POLL)[0]:
        now = time.monotonic()
        if job.heartbeat and (size := _size(job.heartbeat.file or job.log)) != heard:
            heard, last_beat, timeout = size, now, job.heartbeat.timeout
        if now - last_beat > timeout:
            return Exit(how="timed-out", message=f"timed out after {timeout:g} s", seconds=now - started, log=job.log)
        if _size(job.log) > MAX_LOG_BYTES:
            message = f"printed more than the limit of {MAX_LOG_BYTES:,} bytes"
            return Exit(how="flooded", message=message, seconds=now - started, log=job.log)
    return None


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _ended(job: Job, status: int | str, seconds: float) -> Exit:
    if isinstance(status, str):
        return Exit(how="not-started", message=f"could not start {status}", seconds=seconds, log=job.log)
    if status < 0:
        message = f"killed by signal {-status} ({signal.strsignal(-status)})"
        return Exit(how="signalled", message=message, seconds=seconds, log=job.log)
    return Exit(how="exited", code=status, message=f"exit {status}", seconds=seconds, log=job.log)
