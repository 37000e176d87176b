"""Tracks and controls a command and all the processes that it starts, on Linux and macOS.

On Linux the supervisor is a child subreaper, so orphans and daemons stay its descendants. Elsewhere it reaches the
command's process group, and those that have left it but still descend from a member when it looks, and once all of
these have ended, those that carry the supervisor's mark.
"""

import contextlib
import errno
import os
import signal
import sys
import time

from seatrial.host.supervisor import _posix_cpu, wire
from seatrial.host.supervisor import _posix_table as processes

assert sys.platform != "win32"

_PR_SET_CHILD_SUBREAPER = 36
# A pause waits this long for a running process to stop, which one of another user never does.
_STOP_SECONDS = 1.0
# The busiest process so far may be a launcher that has done its work, so the CPU use of this many is read.
_READ_PROCESSES = 3
# A launcher ends its own helpers with these.
_DISMISSAL_STATUSES = (-signal.SIGTERM, -signal.SIGINT, -signal.SIGHUP, -signal.SIGPIPE)


def adopt_orphans() -> None:
    """Make this process a child subreaper on Linux, so that orphaned descendants become its children."""
    if processes.HAS_PROC:
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _send_signals(pids: list[int], *signals: int) -> None:
    """Send each of the signals to each process, ignoring those that are gone or belong to another user."""
    for pid in pids:
        for number in signals:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(pid, number)


def _exists(pid: int) -> bool:
    """Tell whether a process, or a group for a negative id, exists and may be signalled."""
    with contextlib.suppress(OSError):
        os.kill(pid, 0)
        return True
    return False


def end_orphans(session: int, mark: str, stopped: list[int]) -> None:
    """Kill what an ended supervisor has left: the processes that it had stopped, are in its session or have its mark.

    Their descendants are killed too.
    """
    _send_signals(stopped, signal.SIGKILL)
    killed: set[int] = set()
    # A process may start another between the look and the signal.
    while True:
        table = processes.read()
        found = [pid for pid in table if processes.session(pid) == session] + processes.marked(table, mark)
        if not (fresh := {*found, *processes.descendants(table, found)} - killed):
            return
        _send_signals(list(fresh), signal.SIGKILL)
        killed |= fresh


def _spawn(executable: str, argv: list[str], env: dict[str, str], output: int) -> int:
    """Start a program in a new process group, with no input and both outputs on `output`, and return its pid."""
    files = [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0), *((os.POSIX_SPAWN_DUP2, output, n) for n in (1, 2))]
    ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
    # The group stays in our session: if we are killed while it is stopped, the kernel sends it SIGHUP and SIGCONT.
    return os.posix_spawn(executable, argv, env, file_actions=files, setpgroup=0, setsigdef=ignored_by_python)


class Family:
    """A running command, the leader, together with all the processes that it starts."""

    def __init__(self, executable: str, argv: list[str], env: dict[str, str], output: int) -> None:
        """Start the command, with its standard output and error on the descriptor `output`."""
        try:
            self.leader = _spawn(executable, argv, env, output)
        except OSError as error:
            if error.errno != errno.ENOEXEC:
                raise
            # A script without a first line of "#!" is run by sh, as a shell and ctest do.
            self.leader = _spawn("/bin/sh", ["sh", executable, *argv[1:]], env, output)
        self.stopped: list[int] = []
        self._rows_at_pause: processes.Table = {}
        self.memory = 0
        self._statuses: dict[int, int] = {}
        # Where the supervisor cannot adopt orphans, this holds the members at the last look.
        self._seen: list[int] = []
        self._mark = env.get(wire.MARK)
        self._paused_at = self._started = time.monotonic()

    @property
    def status(self) -> int | None:
        """Return the command's exit status, or None until `is_alive` has seen it end."""
        return self._statuses.get(self.leader)

    @property
    def seconds(self) -> float:
        """Return the seconds since the command started, without the time for which it was paused."""
        return (self._paused_at if self.stopped else time.monotonic()) - self._started

    def _members(self, table: processes.Table) -> list[int]:
        """Return the pids of the family's processes in the table."""
        if not processes.HAS_PROC:
            roots = [pid for pid in table if int(table[pid][processes.GROUP]) == self.leader or pid in self._seen]
            self._seen = list(dict.fromkeys(roots + processes.descendants(table, roots)))
            return self._seen
        return processes.descendants(table, [os.getpid()])

    def sample_memory(self) -> None:
        """Update the peak memory with what the family uses now.

        That is done only on Linux, since starting ps would disturb what is being timed.
        """
        if processes.HAS_PROC:
            self.memory = max(self.memory, processes.resident_bytes(self._members(processes.read())))

    def cpu_readings(self) -> list[tuple[float, int, float, float]]:
        """Return a `model.job.CpuReading` of each of the busiest processes, on Linux.

        There is none if one of them holds a device, since CUDA waits for a GPU by spinning, which looks like work.
        """
        if not processes.HAS_PROC:
            return []
        table = processes.read()
        pids = processes.busiest_first(table, self._members(table))[:_READ_PROCESSES]
        if any(map(processes.holds_a_device, pids)):
            return []
        return [(self.seconds, pid, *totals) for pid in pids if (totals := processes.scheduled_seconds(pid))]

    def names(self) -> list[tuple[str, str]]:
        """Return for each process the pytest test that started it, or "" if unknown, and its name with its pid."""
        table, named = processes.read(), []
        for pid in self._members(table):
            test = processes.variables(pid).partition(b"PYTEST_CURRENT_TEST=")[2].partition(b"\0")[0]
            name = processes.name(table, pid)
            named.append((test.rpartition(b" (")[0].decode(errors="replace"), f"{name} (pid {pid})"))
        return named

    def is_alive(self) -> bool:
        """Reap the children that have ended, and tell whether any process of the family is left."""
        self._seen = list(filter(_exists, self._seen))
        try:
            while (ended := os.wait4(-1, os.WNOHANG))[0]:
                self._statuses[ended[0]] = os.waitstatus_to_exitcode(ended[1])
                self.memory = max(self.memory, ended[2].ru_maxrss * (1 if sys.platform == "darwin" else 1024))
        except ChildProcessError:
            return not processes.HAS_PROC and (any(map(_exists, [-self.leader, *self._seen])) or self._find_daemons())
        return True

    def _find_daemons(self) -> bool:
        """Look for processes with the supervisor's mark, remember them, and tell whether there are any.

        If there is none, none can come, so ps is not started again.
        """
        marked = processes.marked({}, self._mark) if self._mark else []
        self._seen = [pid for pid in marked if pid != os.getpid() and _exists(pid)]
        if not self._seen:
            self._mark = None
        return bool(self._seen)

    def failure_status(self) -> int:
        """Return the command's status if it failed, else that of the first orphan that failed, else 0."""
        others = (status for pid, status in self._statuses.items() if pid != self.leader)
        orphans = (status for status in others if status not in _DISMISSAL_STATUSES)
        return self.status or next(filter(None, orphans), 0)

    def is_busy(self) -> bool:
        """Tell whether any thread of the family is running or ready to, and not asleep or waiting for a file."""
        table = processes.read()
        return any(processes.is_running(table, pid) for pid in self._members(table))

    def pause(self) -> None:
        """Stop every process of the family with SIGSTOP, and stop the clock."""
        _send_signals([-self.leader], signal.SIGSTOP)
        self._paused_at = time.monotonic()
        while True:
            table = processes.read()
            members = self._members(table)
            # A process outside the group may start another between the look and the signal.
            fresh = [pid for pid in members if pid not in self.stopped]
            _send_signals(fresh, signal.SIGSTOP)
            self.stopped += fresh
            # A process that still runs may be in a fork, whose child is born stopped and has to be resumed too.
            is_settling = any(table[pid][processes.STATE].startswith(b"R") for pid in members)
            if not fresh and not (is_settling and time.monotonic() < self._paused_at + _STOP_SECONDS):
                self._rows_at_pause = {pid: table[pid] for pid in members}
                return

    def resume(self) -> None:
        """Continue the paused processes and the clock."""
        with _posix_cpu.waking_on_first_cpu(self._rows_at_pause):
            # The clock starts first, since a process that wakes up may take this one's core.
            self._started += time.monotonic() - self._paused_at
            # Children are continued first, so that no parent sees one stopped. The group has any that the pause missed.
            _send_signals([*self.stopped[::-1], -self.leader], signal.SIGCONT)
        self.stopped = []

    def signal_leader(self, name: str) -> None:
        """Send the signal of this name to the command's own process alone."""
        _send_signals([self.leader], signal.Signals[name])

    def ask_to_end(self) -> None:
        """Send SIGTERM to every process of the family, and SIGCONT in case it is paused."""
        _send_signals(self._members(processes.read()), signal.SIGTERM, signal.SIGCONT)

    def kill(self) -> None:
        """Send SIGKILL to every process of the family."""
        _send_signals([-self.leader, *self._members(processes.read())], signal.SIGKILL)

    def close(self) -> None:
        """Do nothing, since a family holds no handles on this system."""
