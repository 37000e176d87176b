"""Takes jobs from standard input, and answers on standard output once a job has no process left."""

from __future__ import annotations

import os
import sys
import time

from seatrial.host.supervisor import system, wire
from seatrial.host.supervisor.ending import end, outlasts
from seatrial.host.supervisor.output import Output

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_SEARCH_SECONDS = 60
_CHECK_EVERY_SECONDS = 0.1
# A helper that ends by itself this soon after its parent, as Python's resource tracker does, is no leak.
_SETTLE_SECONDS = 0.5
# A training run's memory is sampled this often, or less often if that would take more than this share of the time.
_MEMORY_EVERY_SECONDS, _MEMORY_TIME_SHARE = 0.25, 0.02
# An unpaused training run's use of the CPU is read at each check, but not before its age has grown by this factor.
_CPU_READING_GROWTH = 1.02


class LimitExceeded(Exception):
    """A job has exceeded a limit on time or output. The arguments are a `how` and a message of `model.job.Exit`."""


class JobMonitor:
    """Runs one job, and enforces its limits from its start to its end."""

    def __init__(self, job: dict[str, Any], output: Output, inbox: system.Inbox) -> None:
        """Change to the job's directory, and start its command."""
        self._job, self._output, self._inbox = job, output, inbox
        os.chdir(job["cwd"])
        self.family = system.Family(job["executable"], job["argv"], job["env"], output.theirs)
        self._timeout, self._timeout_start = job["timeout"], 0.0
        self._heartbeat_size = self._searched_bytes = 0
        self._search_at, self._renewed = 0.0, time.monotonic()
        self._sample_memory_at, self._resumed_at, self._pauses = 0.0, 0.0, 0
        self._cpu_readings: list[tuple[float, int, float, float]] = []
        self._read_cpu_at = 0.0

    def result(self) -> dict[str, Any]:
        """Wait for the job to end, ending it if it exceeds a limit, and return the answer for seatrial."""
        job, family = self._job, self.family
        try:
            self._wait()
            seconds, own = family.seconds, family.status
            status = family.failure_status() if job["measured"] else own
            note = "a background process: " if status and not own else ""
            result: dict[str, Any] = {"how": "exited", "status": status, "note": note}
            if job["lingers"] and family.is_alive():
                result["lingering"] = True
            else:
                result |= self.end_leftovers()
            self._output.flush()
            result |= {"seconds": seconds, "memory": family.memory, "matched": self._search_all()}
            result["cpu_readings"] = self._cpu_readings
            if job["captured"] and self._output.transcript:
                result["output"] = self._output.transcript.read()
            return result
        except LimitExceeded as limit:
            how, message = limit.args
            if job["measured"] and family.status == 0:
                message = f"the command had exited, but not all that it started: {message}"
            seconds = family.seconds
        if sys.platform != "win32" and how == "timed-out" and job["timeout_signal"] and family.status is None:
            family.signal_leader(job["timeout_signal"][0])
            outlasts(family, job["timeout_signal"][1], self._output.relay)
        stuck = not end(family, self._output.relay)
        self._output.flush()
        return {"how": how, "note": message, "seconds": seconds, "stuck": stuck}

    def end_leftovers(self) -> dict[str, Any]:
        """End the processes that the command left behind, and return the answer's `leaked` and `stuck` fields."""
        settle = 0 if self._job["measured"] else _SETTLE_SECONDS
        leaked = self.family.names() if outlasts(self.family, settle, self._output.relay) and settle else []
        return {"leaked": leaked, "stuck": not end(self.family, self._output.relay)}

    def linger(self) -> None:
        """Keep logging and reaping the processes that the command left running, until seatrial sends END."""
        self._output.drop_transcript()
        while self._next_order(None) != wire.END:
            self.family.is_alive()

    def _wait(self) -> None:
        """Wait for the job to end, obeying orders to pause and resume. Raises LimitExceeded at a limit."""
        family, check_at = self.family, time.monotonic() + min(_CHECK_EVERY_SECONDS, self._timeout)
        while True:
            alive = family.is_alive()
            # A training run lasts as long as its workers do.
            if (family.failure_status() or not alive) if self._job["measured"] else family.status is not None:
                return
            if time.monotonic() >= check_at:
                self._check_limits()
                seconds_left = self._timeout_start + self._timeout - family.seconds
                check_at = time.monotonic() + max(0.001, min(_CHECK_EVERY_SECONDS, seconds_left))
            order = self._next_order(None if family.stopped else max(0.0, check_at - time.monotonic()))
            if sys.platform != "win32" and order in (wire.PAUSE, wire.PAUSE_IF_BUSY):
                if order == wire.PAUSE or family.is_busy():
                    family.pause()
                self._relay()
                self._sample_memory()
                wire.send(1, family.stopped)
            elif sys.platform != "win32" and order == wire.RESUME:
                family.resume()
                self._resumed_at, self._pauses = family.seconds, self._pauses + 1

    def _relay(self) -> None:
        """Log the job's pending output, and for a training run the time of its arrival."""
        if self._output.stamps:
            self._output.stamps.now = self.family.seconds, self._pauses
        self._output.relay()

    def _sample_memory(self) -> None:
        """Update the peak memory of a training run, if a sample is due."""
        if self.family.seconds >= self._sample_memory_at:
            began = time.monotonic()
            self.family.sample_memory()
            gap = max(_MEMORY_EVERY_SECONDS, (time.monotonic() - began) / _MEMORY_TIME_SHARE)
            self._sample_memory_at = self.family.seconds + gap

    def _read_cpu(self) -> None:
        """Add readings of how the training run has been scheduled, if they are due."""
        if sys.platform != "win32" and self.family.seconds >= self._read_cpu_at:
            self._cpu_readings += self.family.cpu_readings()
            self._read_cpu_at = self.family.seconds * _CPU_READING_GROWTH

    def _next_order(self, seconds: float | None) -> object:
        """Wait up to `seconds` for an event, log any output, and return seatrial's order, or None.

        Raises Abandoned if the lease has run out.
        """
        lease = self._job["lease"]
        has_order = self._inbox.wait(1.0 if lease and seconds is None else seconds, self._output.ours, self.family)
        self._relay()
        if not has_order and lease and time.monotonic() > self._renewed + lease:
            raise wire.Abandoned
        return self._read_order() if has_order else None

    def _read_order(self) -> object:
        """Read and return seatrial's next order, which also renews the lease."""
        self._renewed = time.monotonic()
        return wire.order()

    def _check_limits(self) -> None:
        """Raise LimitExceeded if the job has timed out or printed too much, and sample a training run's usage.

        A heartbeat, or a match of `after_match`, restarts the clock with its own time-out.
        """
        job, family, transcript = self._job, self.family, self._output.transcript
        # In lockstep the samples are taken in the pauses, where they disturb no step.
        if job["measured"] and family.seconds > self._resumed_at + _MEMORY_EVERY_SECONDS:
            self._sample_memory()
        if job["measured"] and not self._pauses:
            self._read_cpu()
        if job["heartbeat"] and (size := os.stat(job["heartbeat"][0]).st_size) != self._heartbeat_size:
            self._heartbeat_size, self._timeout_start, self._timeout = size, family.seconds, job["heartbeat"][1]
        if message := self._output.flood_message(family.leader):
            raise LimitExceeded("flooded", message)
        overdue = family.seconds - self._timeout_start > self._timeout
        fresh = job["after_match"] and transcript and transcript.lines_end > self._searched_bytes
        if fresh and transcript and (overdue or time.monotonic() > self._search_at):
            began, self._searched_bytes = time.monotonic(), transcript.lines_end
            if self._search(job["after_match"][0]):
                self._timeout_start, self._timeout, job["after_match"] = family.seconds, job["after_match"][1], None
                return
            # Each search begins at the top, so a long output is searched less often.
            self._search_at = time.monotonic() + 4 * (time.monotonic() - began)
        if overdue:
            raise LimitExceeded("timed-out", f"timed out after {self._timeout:g} s")

    def _search_all(self) -> list[bytes]:
        """Return those of the job's patterns that match its whole output. Raises LimitExceeded if that is too long."""
        if not self._output.transcript:
            return []
        if message := self._output.flood_message(0):
            raise LimitExceeded("flooded", message)
        self._output.transcript.finish()
        return self._search(self._job["patterns"])

    def _search(self, patterns: list[bytes]) -> list[bytes]:
        """Return the patterns that match the output so far, or raise LimitExceeded if the search takes too long.

        A regex can take for ever, and only a signal can interrupt it.
        """
        deadline = time.monotonic() + MAX_SEARCH_SECONDS

        def check_deadline(*_: object) -> None:
            """Read any pending order, and raise LimitExceeded if the search is past its deadline."""
            if system.has_order():
                self._read_order()
            if time.monotonic() > deadline:
                message = f"searching its output for a regex took more than {MAX_SEARCH_SECONDS} s"
                raise LimitExceeded("flooded", message)

        stop = system.interrupt(_CHECK_EVERY_SECONDS, check_deadline)
        try:
            return self._output.transcript.matches(patterns) if self._output.transcript else []
        finally:
            stop()


def _supervise(job: dict[str, Any], output: Output, inbox: system.Inbox) -> dict[str, Any]:
    """Run one job until no process of it is left, and return the answer for seatrial.

    A job that lingers also sends an answer when its command exits.
    """
    try:
        monitor = JobMonitor(job, output, inbox)
    except ChildProcessError:
        raise
    except (OSError, ValueError) as error:
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else f"the command: {error}"
        return {"how": "not-started", "note": f"could not start {cause}", "seconds": 0.0}
    try:
        result = monitor.result()
        if result.get("lingering"):
            wire.send(1, result)
            monitor.linger()
            result |= monitor.end_leftovers() | {"lingering": False}
    except BaseException:
        # The job is ended with its output unread, since the error may be that there is no room for it.
        end(monitor.family, time.sleep)
        raise
    finally:
        monitor.family.close()
        output.finish()
    return result


def serve() -> None:
    """Run the jobs that arrive on standard input, one at a time, until seatrial is gone."""
    inbox = system.Inbox()
    try:
        while True:
            job = wire.order() if inbox.wait(None, None, None) else None
            # Any other order is for a job that has just ended, and is ignored.
            if isinstance(job, dict):
                searched = bool(job["patterns"] or job["after_match"] or job["captured"])
                output = Output(
                    job["log"], job["secrets"], terminal=job["measured"], clipped=job["clipped"], searched=searched
                )
                result = _supervise(job, output, inbox)
                # This comes before the answer, since Windows deletes neither an open log nor a working directory.
                output.close()
                os.chdir("/")
                wire.send(1, result)
    except wire.Abandoned:
        pass
    except OSError as error:
        wire.send(1, str(error))
    # seatrial waits for this exit, and Python's own clean-up would take longer than many a job.
    os._exit(0)
