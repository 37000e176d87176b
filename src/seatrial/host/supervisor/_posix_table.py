"""Reads the machine's process table: from /proc on Linux, and elsewhere from ps."""

import contextlib
import os
import resource
import sys
from collections.abc import Iterable

from seatrial.host.supervisor import wire

assert sys.platform != "win32"

# This avoids `sys.platform`, so that mypy checks both ways on either system.
HAS_PROC = os.uname().sysname == "Linux"
STATE, PARENT, GROUP, _USER_TIME, _SYSTEM_TIME = 0, 1, 2, 11, 12
# Every other file below /dev is taken for a device that works by itself, as a GPU does.
_IDLE_DEVICES = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/pts/", "/dev/shm/")
# Linux has not enforced this limit since 2.4.25, and Python has no name for it.
_RLIMIT_LOCKS = 10
Table = dict[int, list[bytes]]


def read() -> Table:
    """Map each process's pid to the fields of its /proc/PID/stat that follow the name.

    From ps, the fields are the state, parent, group and program.
    """
    if not HAS_PROC:
        lines = _ps("-A", *(f"-o{column}=" for column in ("pid", "stat", "ppid", "pgid", "comm")))
        rows = (line.split(None, 4) for line in lines)
        return {int(pid): fields for pid, *fields in rows}
    table = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        if fields := _read_proc_file(pid, "stat").rpartition(b")")[2].split():
            table[pid] = fields
    return table


def descendants(table: Table, roots: list[int]) -> list[int]:
    """Return the pids of all descendants of the root processes, parents first."""
    children: dict[int, list[int]] = {}
    for pid, fields in table.items():
        children.setdefault(int(fields[PARENT]), []).append(pid)
    found = list(roots)
    for pid in found:
        found.extend(children.pop(pid, ()))
    return found[len(roots) :]


def is_running(table: Table, pid: int) -> bool:
    """Tell whether any thread of a process is running or ready to. The table has only the first thread's state."""
    if table[pid][STATE].startswith(b"R"):
        return True
    with contextlib.suppress(OSError):
        threads = (_read_proc_file(pid, f"task/{thread}/stat") for thread in os.listdir(f"/proc/{pid}/task"))
        return any(stat.rpartition(b")")[2].startswith(b" R") for stat in threads)
    return False


def busiest_first(table: Table, pids: Iterable[int]) -> list[int]:
    """Return these processes in the order of the CPU time that they have used, on Linux."""
    return sorted(pids, key=lambda pid: -int(table[pid][_USER_TIME]) - int(table[pid][_SYSTEM_TIME]))


def holds_a_device(pid: int) -> bool:
    """Tell whether a process has a device open that may work by itself, or hides its open files."""
    try:
        numbers = os.listdir(f"/proc/{pid}/fd")
    except OSError:
        return True
    for number in numbers:
        with contextlib.suppress(OSError):
            path = os.readlink(f"/proc/{pid}/fd/{number}")
            if path.startswith("/dev/") and not path.startswith(_IDLE_DEVICES):
                return True
    return False


def scheduled_seconds(pid: int) -> tuple[float, float] | None:
    """Return how long a process's first thread has been awake, and how long all its threads have queued for a CPU.

    Return None where Linux does not say.
    """
    with contextlib.suppress(OSError, ValueError):
        ran, queued, _ = map(int, _read_proc_file(pid, "schedstat").split())
        threads = (_read_proc_file(pid, f"task/{one}/schedstat").split() for one in os.listdir(f"/proc/{pid}/task"))
        return (ran + queued) / 1e9, sum(int(fields[1]) for fields in threads if fields) / 1e9
    return None


def resident_bytes(pids: list[int]) -> int:
    """Return the memory that these processes hold on Linux, with each page that they share counted once.

    Mapped files count as much as in the process that maps most. Their proportional size would fall whenever another
    program maps the same library.
    """
    own = files = 0
    every_share = {pid: _sizes(pid, "smaps_rollup") if len(pids) > 1 else {} for pid in pids}
    for pid, shares in every_share.items():
        sizes = _sizes(pid, "status")
        # A process that has ended meanwhile has left its share to the others, so its pages would count twice.
        if b"VmRSS" not in sizes:
            continue
        files = max(files, sizes.get(b"RssFile", 0))
        if b"Pss_Anon" in shares:
            own += shares[b"Pss_Anon"] + shares[b"Pss_Shmem"]
        else:
            own += shares.get(b"Pss", sizes[b"VmRSS"] - sizes.get(b"RssFile", 0))
    return own + files


def _sizes(pid: int, file: str) -> dict[bytes, int]:
    """Return the sizes that a file of /proc/PID lists, in bytes by name."""
    rows = (line.split() for line in _read_proc_file(pid, file).splitlines())
    return {row[0].rstrip(b":"): 1024 * int(row[1]) for row in rows if row[2:] == [b"kB"] and row[1].isdigit()}


def name(table: Table, pid: int) -> str:
    """Return the name of a process's program, without its arguments, which may hold secrets."""
    text = _read_proc_file(pid, "comm") if HAS_PROC else os.path.basename(b"".join(table[pid][3:]))
    return text.strip().decode(errors="replace") or "a process"


def variables(pid: int) -> bytes:
    """Return a process's environment with each NAME=VALUE between two NULs, or one NUL if it cannot be read."""
    return b"\0" + _read_proc_file(pid, "environ")


def mark_descendants(mark: str) -> None:
    """Put the mark in a resource limit, which a daemon keeps even if it clears or overwrites its variables."""
    if HAS_PROC:
        # Under a lower hard limit, the variable is the only mark.
        with contextlib.suppress(OSError, ValueError):
            resource.setrlimit(_RLIMIT_LOCKS, (int(mark, 16), resource.RLIM_INFINITY))


def inherited_mark() -> int:
    """Return the limit in which `mark_descendants` puts a mark, as this process has it. It is negative if unlimited."""
    return resource.getrlimit(_RLIMIT_LOCKS)[0]


def marked(table: Table, mark: str) -> list[int]:
    """Return the pids of the processes that carry a supervisor's mark."""
    variable = f"{wire.MARK}={mark}"
    if HAS_PROC:
        limit = [b"Max", b"file", b"locks", b"%d" % int(mark, 16)]
        return [
            pid
            for pid in table
            if f"\0{variable}\0".encode() in variables(pid)
            or any(line.split()[:4] == limit for line in _read_proc_file(pid, "limits").splitlines())
        ]
    # Without a dash, "e" puts the variables after the arguments.
    rows = map(bytes.split, _ps("axeww", "-opid=", "-ocommand="))
    return [int(row[0]) for row in rows if variable.encode() in row and row[0].isdigit()]


def session(pid: int) -> int | None:
    """Return the id of a process's session, or None if it cannot be read."""
    with contextlib.suppress(OSError):
        return os.getsid(pid)
    return None


def _ps(*arguments: str) -> list[bytes]:
    """Run ps with these arguments, and return the lines of its output."""
    import subprocess

    # ps gets a session of its own, since a Ctrl-C must not cut the clearing up short.
    return subprocess.check_output(["/bin/ps", *arguments], start_new_session=True).splitlines()


def _read_proc_file(pid: int, file: str) -> bytes:
    """Return the bytes of /proc/PID/FILE, or b"" if it cannot be read."""
    with contextlib.suppress(OSError), open(f"/proc/{pid}/{file}", "rb", buffering=0) as opened:
        return opened.read() if HAS_PROC else b""
    return b""
