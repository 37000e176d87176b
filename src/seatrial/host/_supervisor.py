"""The parent of one job, run as a script so that it outlives a killed seatrial just long enough to clean up.

It reads (executable, argv, cwd, env, log, measured) from standard input, starts the command, and waits until that exits
or standard input closes. Either way it then ends every process that the command left, and writes
(exit status or the reason why it did not start, seconds, peak memory, a note) to standard output.

Meanwhile "p" on standard input stops every process, and is answered with a list of their ids. "c" continues them.

On Linux it is a child subreaper, so orphans and daemons stay its descendants. Elsewhere it can only reach the
command's process group.
"""

import contextlib
import marshal
import os
import resource
import select
import signal
import sys
import time

GRACE = 2.0
PR_SET_CHILD_SUBREAPER = 36
# A launcher ends its own helpers with these.
DISMISSALS = (-signal.SIGTERM, -signal.SIGINT, -signal.SIGHUP, -signal.SIGPIPE)


def descendants() -> dict[int, list[bytes]]:
    """Parents first, each with the fields of its /proc/PID/stat that follow the name."""
    stats: dict[int, list[bytes]] = {}
    children: dict[int, list[int]] = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb", buffering=0) as stat:
            stats[pid] = stat.read(4096).rpartition(b")")[2].split()
            children.setdefault(int(stats[pid][1]), []).append(pid)
    found = [os.getpid()]
    for pid in found:
        found.extend(children.pop(pid, ()))
    return {pid: stats[pid] for pid in found[1:]}


def send(pids: list[int], *signals: int) -> None:
    for pid in pids:
        for number in signals:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(pid, number)


def tell(message: list[int] | tuple[int | str, float, int, str]) -> None:
    with contextlib.suppress(BrokenPipeError):
        os.write(1, marshal.dumps(message))


class Family:
    """The command and all that it starts."""

    def __init__(self, leader: int) -> None:
        self.leader = leader
        self.statuses: dict[int, int] = {}
        self.stopped: list[int] = []
        self.memory = 0
        # It moves forward with each pause, so that only running time counts.
        self.started = self.paused_at = time.monotonic()

    def members(self) -> list[int]:
        if sys.platform != "linux":
            return [-self.leader]
        stats = descendants()
        self.memory = max(self.memory, sum(int(stat[21]) for stat in stats.values()) * resource.getpagesize())
        return list(stats)

    def reap(self) -> bool:
        """Collect the children that have ended, and say whether any is left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                self.statuses[ended[0]] = os.waitstatus_to_exitcode(ended[1])
        except ChildProcessError:
            return False
        return True

    def has_orphans_alive(self) -> bool:
        if sys.platform == "linux":
            return self.reap()
        try:
            os.kill(-self.leader, 0)
        except OSError:
            return False
        return True

    def fault(self) -> int:
        """The command's own status, else that of the first process that outlived its parent and failed."""
        orphans = (status for pid, status in self.statuses.items() if pid != self.leader and status not in DISMISSALS)
        return self.statuses.get(self.leader, 0) or next(filter(None, orphans), 0)

    def pause(self) -> None:
        send([-self.leader], signal.SIGSTOP)
        self.paused_at = time.monotonic()
        # A process outside the group may start another between the look and the signal.
        while fresh := [pid for pid in self.members() if pid not in self.stopped]:
            send(fresh, signal.SIGSTOP)
            self.stopped += fresh

    def resume(self) -> None:
        # Children first, so that no parent sees one stopped.
        send(self.stopped[::-1], signal.SIGCONT)
        self.stopped = []
        self.started += time.monotonic() - self.paused_at

    def end(self) -> None:
        if sys.platform == "linux" and not self.reap():
            return
        send(self.members(), signal.SIGTERM, signal.SIGCONT)
        started = time.monotonic()
        # A process of another user, or one stuck in a driver, cannot be ended: do not wait for it for ever.
        while self.reap() and time.monotonic() < started + 10 * GRACE:
            if time.monotonic() > started + GRACE:
                send(self.members(), signal.SIGKILL)
            time.sleep(0.01)
        send(self.members(), signal.SIGKILL)


def open_terminal() -> tuple[int, int]:
    """It is nobody's controlling terminal, so a launcher that exits sends its workers no SIGHUP."""
    import termios

    ours, theirs = os.openpty()
    mode = termios.tcgetattr(theirs)
    mode[1] &= ~termios.OPOST
    termios.tcsetattr(theirs, termios.TCSANOW, mode)
    termios.tcsetwinsize(theirs, (50, 250))
    os.set_blocking(ours, False)
    return ours, theirs


def relay(terminal: int | None, log: int) -> None:
    # Not until it is empty, which under endless output it never is. This is more than a terminal holds.
    with contextlib.suppress(BlockingIOError):
        for _ in range(64 if terminal is not None else 0):
            os.write(log, os.read(terminal or 0, 65536))


def wait(family: Family, wakeup: int, terminal: int | None, log: int) -> bool:
    """Whether the job came to its own end. One with a terminal is a training run, whose workers are waited for."""
    weigh_at = time.monotonic() + 1
    while True:
        family.reap()
        if terminal is None and family.leader in family.statuses:
            return True
        if terminal is not None and (family.fault() or not family.has_orphans_alive()):
            return True
        ready = select.select([0, wakeup, terminal or 0], [], [], terminal and 1)[0]
        relay(terminal, log)
        if wakeup in ready and set(os.read(wakeup, 4096)) != {signal.SIGCHLD}:
            return False
        order = os.read(0, 1) if 0 in ready else None
        if order == b"":
            return False
        if order == b"p":
            family.pause()
            relay(terminal, log)
            tell(family.stopped)
        elif order == b"c":
            family.resume()
        if order is None and terminal and not family.stopped and time.monotonic() > weigh_at:
            family.members()
        if order or time.monotonic() > weigh_at:
            weigh_at = time.monotonic() + 1


def supervise(
    executable: str, argv: list[str], cwd: str, env: dict[str, str], path: str, measured: bool
) -> tuple[int | str, float, int, str]:
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    wakeup, on_signal = os.pipe()
    os.set_blocking(on_signal, False)
    signal.set_wakeup_fd(on_signal, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    log = os.open(path, os.O_WRONLY | os.O_APPEND)
    terminal, output = open_terminal() if measured else (None, log)
    files = [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0), *((os.POSIX_SPAWN_DUP2, output, n) for n in (1, 2))]
    ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
    try:
        os.chdir(cwd)
        # A group in our session: if we are killed while it is stopped, the kernel sends it SIGHUP and SIGCONT.
        family = Family(
            os.posix_spawn(executable, argv, env, file_actions=files, setpgroup=0, setsigdef=ignored_by_python)
        )
    except OSError as error:
        return f"{error.filename}: {error.strerror}", 0.0, 0, ""
    try:
        finished = wait(family, wakeup, terminal, log)
        seconds = (family.paused_at if family.stopped else time.monotonic()) - family.started
        own = family.statuses.get(family.leader)
        # A command that is told to end has not succeeded, even if it then exits 0.
        status = (family.fault() if measured else own or 0) if finished else -signal.SIGTERM.value
        note = "" if status == 0 or own else "a background process: " if finished else ""
        if not finished and own == 0:
            note = "the command had exited, but not all that it started: "
    finally:
        family.end()
    relay(terminal, log)
    largest = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1024 if sys.platform == "linux" else 1)
    return status, seconds, max(family.memory, largest), note


if __name__ == "__main__":
    tell(supervise(*marshal.load(sys.stdin.buffer)))
