"""Works out from a command's system calls which files it depended on, and which it made for itself."""

import posixpath
import re
from collections.abc import Iterable
from typing import Literal

from seatrial.reuse.calls import FORKS, Call, Doubt, descriptor_path

# A process has only looked at a path, read the file, or listed the directory.
Use = Literal["look", "read", "list"]

_OPENS = {"open", "openat", "creat"}
_LOOKS = {"stat", "lstat", "newfstatat", "statx", "statfs", "access", "faccessat", "faccessat2", "chdir"}
_LOOKS |= {"readlink", "readlinkat", "getxattr", "lgetxattr", "listxattr", "llistxattr"}
_EDITS = {"unlink", "unlinkat", "rmdir", "truncate", "chmod", "fchmodat", "chown", "lchown", "fchownat", "utimensat"}
_EDITS |= {"utime", "utimes", "setxattr", "lsetxattr"}
_MAKES = {"mkdir", "mkdirat", "mknod", "mknodat"}
_MOVES = {"rename", "renameat", "renameat2", "link", "linkat"}
# These describe the machine and the process itself, and differ at every reading.
_MACHINE = re.compile(r"/(?:proc|sys|dev(?!/shm/))(?:/|$)")
_THROUGH_A_PROCESS = re.compile(r"/(?:proc/.*|dev)/(?:cwd|root|fd/\d+)/")
# Python's bytecode holds its source's time, so the source stands in for it.
_BYTECODE = re.compile(r"(.*)/__pycache__(?:/([^/]+?)\.(?:cpython|pypy)[^/]*\.pyc(?:\.\d+)?)?")


class Footprint:
    """The files that one command and all its processes have used."""

    def __init__(self, calls: Iterable[Call], private: Iterable[str]) -> None:
        """Raise Doubt if the calls reach beyond files, or edit a file that the command has not made.

        `private` has the files and directories that seatrial has made for this one run, which are no inputs.
        """
        self.uses: set[tuple[Use, str]] = set()
        # This says whether each path was there, where a call has shown that.
        self.existed: dict[str, bool] = {}
        self.programs: set[str] = set()
        self.made: set[str] = set()
        self._private = set(private)
        # Each child process repeats most uses of the others.
        self._seen: set[tuple[Use, str, bool | None]] = set()
        for call in calls:
            self._add(call)

    def _add(self, call: Call) -> None:
        """Note what one call used or made. A call that is not known here is a doubt."""
        name, paths = call.name, call.paths
        if call.result.startswith("?"):
            raise Doubt("was ended in the middle of a system call")
        if name in FORKS or name in ("getcwd", "fchdir"):
            if "CLONE_NEW" in call.arguments:
                raise Doubt("uses namespaces")
        elif name in ("socket", "connect", "listen"):
            self._add_socket(call)
        elif name in ("getdents", "getdents64") and (directory := descriptor_path(call.arguments)):
            self._use("list", directory, True)
        elif name in ("execve", "execveat") and paths:
            self._use("look" if call.error else "read", paths[0], _existence(call))
            self.programs.update(() if call.error else paths[:1])
        elif name in _LOOKS:
            # With an empty path, it asks about a file that is open already.
            if any(call.strings):
                self._use("look", paths[0], _existence(call))
        elif name in _OPENS and paths:
            self._add_open(call, paths[0])
        elif name in _EDITS or name in _MAKES or name in _MOVES or name in ("symlink", "symlinkat"):
            self._add_write(call, paths or list(filter(None, [descriptor_path(call.arguments)])))
        else:
            raise Doubt(f"calls {name}")

    def _add_socket(self, call: Call) -> None:
        """Allow only what exchanges nothing, such as glibc's try at a name service that is not there."""
        if call.name == "connect" and call.error == "ENOENT" and call.paths:
            self._use("look", call.paths[0], False)
        elif call.name != "socket" or "SOCK_STREAM" not in call.arguments:
            raise Doubt("uses a socket")

    def _add_open(self, call: Call, path: str) -> None:
        flags = set(re.findall(r"O_[A-Z]+", call.arguments)) or {"O_WRONLY", "O_CREAT", "O_TRUNC"}
        if "O_CREAT" in flags:
            self._use("look", posixpath.dirname(path), None)
        if call.error or "O_TMPFILE" in flags:
            self._use("look", path, _existence(call))
        elif "O_CREAT" in flags and (flags & {"O_EXCL", "O_TRUNC"} or self.existed.get(path) is False):
            self._make(path)
        elif flags & {"O_WRONLY", "O_RDWR", "O_CREAT", "O_TRUNC"}:
            self._edit(path)
        else:
            self._use("read", path, True)
            # A link such as /proc/self/fd/3 may lead to any file.
            if (real := descriptor_path(call.result)) and real.startswith("/") and _MACHINE.match(path):
                self._use("read", real, True)

    def _add_write(self, call: Call, paths: list[str]) -> None:
        """Note a call that makes, edits, moves or links a file."""
        if call.name.startswith("symlink"):
            paths[0] = posixpath.join(posixpath.dirname(paths[1]), call.strings[0])
        if call.error:
            for path in paths:
                self._use("look", path, _existence(call) if len(paths) == 1 else None)
                self._use("look", posixpath.dirname(path), None)
        elif call.name in _MAKES:
            self._make(paths[0])
        elif paths:
            # What is done through a new name would escape notice, so only the command's own files may get one.
            self._edit(paths[0])
            for path in paths[1:]:
                self._make(path)

    def _use(self, use: Use, path: str, existed: bool | None) -> None:
        if (use, path, existed) in self._seen:
            return
        self._seen.add((use, path, existed))
        if (bytecode := _BYTECODE.fullmatch(path)) and bytecode[2] and use == "read":
            path, existed = f"{bytecode[1]}/{bytecode[2]}.py", None
        if not self._is_no_input(path):
            self.uses.add((use, path))
            if existed is not None and self.existed.setdefault(path, existed) != existed:
                raise Doubt(f"saw {path} come or go")

    def _make(self, path: str) -> None:
        """Note that the command made this path. It then depends on the path's being free."""
        if not self._is_no_input(path):
            if self.existed.get(path):
                raise Doubt(f"writes {path}")
            self._use("look", posixpath.dirname(path.rstrip("/")), True)
            self._use("look", path, False)
            self.made.add(posixpath.normpath(path))

    def _edit(self, path: str) -> None:
        if not self._is_no_input(path):
            raise Doubt(f"writes or links to {path}")

    def _is_no_input(self, path: str) -> bool:
        """Tell whether the path is the command's own, seatrial's, the machine's, or Python's bytecode."""
        if _THROUGH_A_PROCESS.match(path):
            raise Doubt(f"uses {path}, which only it can follow")
        path = posixpath.normpath(path)
        if _MACHINE.match(path) or _BYTECODE.fullmatch(path):
            return True
        while path.strip("/") and path not in self.made and path not in self._private:
            path = posixpath.dirname(path)
        return bool(path.strip("/"))


def _existence(call: Call) -> bool | None:
    """Return whether the call shows that its path exists, or None if its error leaves that open."""
    return {None: True, "EEXIST": True, "ENOENT": False}.get(call.error)
