"""The parent of one job, run as a script so that it outlives a killed seatrial just long enough to clean up.

It reads (executable, argv, cwd, env, log) from standard input, starts the command, and waits until that exits or
standard input closes. Either way it then ends every process that the command left, and writes
(exit status or the reason why it did not start, seconds) to standard output.

On Linux it is a child subreaper, so orphans and daemons stay its descendants. Elsewhere it can only reach the
command's process group.
"""

import contextlib
import marshal
import os
import select
import signal
import sys
import time

GRACE = 2.0
PR_SET_CHILD_SUBREAPER = 36


def descendants() -> list[int]:
    children: dict[int, list[int]] = {}
    for entry in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{entry}/stat", "rb") as stat:
            children.setdefault(int(stat.read().rpartition(b")")[2].split()[1]), []).append(int(entry))
    found = [os.getpid()]
    for pid in found:
        found.extend(children.pop(pid, ()))
    return found[1:]


def reap(statuses: dict[int, int]) -> bool:
    """Collect the children that have ended, and say whether any is left."""
    try:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            statuses[ended[0]] = os.waitstatus_to_exitcode(ended[1])
    except ChildProcessError:
        return False
    return True


def send(leader: int, *signals: int) -> None:
    for pid in descendants() if sys.platform == "linux" else [-leader]:
        for number in signals:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(pid, number)


def end_all(leader: int, statuses: dict[int, int]) -> None:
    if sys.platform == "linux" and not reap(statuses):
        return
    send(leader, signal.SIGTERM, signal.SIGCONT)
    started = time.monotonic()
    # A process of another user, or one stuck in a driver, cannot be ended: do not wait for it for ever.
    while reap(statuses) and time.monotonic() < started + 10 * GRACE:
        if time.monotonic() > started + GRACE:
            send(leader, signal.SIGKILL)
        time.sleep(0.01)
    send(leader, signal.SIGKILL)


def supervise(executable: str, argv: list[str], cwd: str, env: dict[str, str], log: str) -> tuple[int | str, float]:
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    wakeup, on_signal = os.pipe()
    os.set_blocking(on_signal, False)
    signal.set_wakeup_fd(on_signal, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    files = [
        (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
        (os.POSIX_SPAWN_OPEN, 1, log, os.O_WRONLY | os.O_APPEND, 0),
        (os.POSIX_SPAWN_DUP2, 1, 2),
    ]
    ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
    started = time.monotonic()
    try:
        os.chdir(cwd)
        leader = os.posix_spawn(executable, argv, env, file_actions=files, setsid=True, setsigdef=ignored_by_python)
    except OSError as error:
        return f"{error.filename}: {error.strerror}", 0.0
    statuses: dict[int, int] = {}
    while reap(statuses) and leader not in statuses:
        if 0 in select.select([0, wakeup], [], [])[0] or set(os.read(wakeup, 4096)) != {signal.SIGCHLD}:
            break
    # A command that is told to end has not succeeded, even if it then exits 0.
    result = statuses.get(leader, -signal.SIGTERM.value), time.monotonic() - started
    end_all(leader, statuses)
    return result


if __name__ == "__main__":
    answer = marshal.dumps(supervise(*marshal.load(sys.stdin.buffer)))
    with contextlib.suppress(BrokenPipeError):
        os.write(1, answer)
