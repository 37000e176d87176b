"""Describes the state of the files that a test used, so that a later run can tell whether they are the same."""

import hashlib
import os
import stat
import struct
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec import Struct

from seatrial.reuse.calls import Doubt
from seatrial.reuse.footprint import Footprint, Use

_PT_INTERP = 3


class Input(Struct, frozen=True, array_like=True):
    """One use of a path, and all that such a use can find out but the file's times, owner and inode."""

    use: Use
    path: str
    state: str


class Files:
    """Reads the states of files. A file is hashed once for as long as it stays untouched."""

    def __init__(self) -> None:
        self._digests: dict[tuple[int, ...], str] = {}

    def state(self, use: Use, path: str) -> str:
        """Return a text that differs whenever this use of the path would give another answer."""
        # A trace names what lies in an open or current directory by its real path, so links on the way count too.
        link = f"at {real}, " if (real := os.path.realpath(path)) != path else ""
        with suppress(OSError):
            link += f"link to {os.readlink(path)}, "
        try:
            status = os.stat(path)
            kind = f"{link}{stat.filemode(status.st_mode)}"
            if stat.S_ISREG(status.st_mode):
                return f"{kind} {self._digest(path, status) if use == 'read' else status.st_size}"
            return f"{kind} {_listing(path)}" if use == "list" else kind
        except OSError as error:
            return f"{link}error {error.errno}"

    def _digest(self, path: str, status: os.stat_result) -> str:
        identity = (status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns)
        if identity not in self._digests:
            with open(path, "rb") as file:
                self._digests[identity] = hashlib.file_digest(file, "sha256").hexdigest()[:32]
        return self._digests[identity]


class Snapshot:
    """The moment before a suite's tests begin. States are read after them, and count only if they were so all along."""

    def __init__(self, checkout: Path, files: Files) -> None:
        self._files, self._began = files, time.time_ns()
        # Most inputs are those of every test.
        self._input = cache(self._read_input)
        # Python's bytecode changes the times of these directories, so their entries are compared instead.
        self._listings = {path: files.state("list", path) for path, _, _ in os.walk(os.path.realpath(checkout))}

    def inputs(self, footprint: Footprint) -> list[Input]:
        """Return the footprint's inputs. Raise Doubt if one has changed since the snapshot."""
        uses = set(footprint.uses)
        for program in footprint.programs:
            uses.update(("read", path) for path in _interpreters(program))
        return [self._input(use, path, footprint.existed.get(path)) for use, path in sorted(uses)]

    def _read_input(self, use: Use, path: str, existed: bool | None) -> Input:
        found = Input(use, path, self._files.state(use, path))
        if use == "read" and _is_stream(path):
            raise Doubt(f"reads from {path}, which is no plain file")
        if self._has_changed(found, existed):
            raise Doubt(f"uses {path}, which changed while the suite ran")
        return found

    def _has_changed(self, one: Input, existed: bool | None) -> bool:
        if not os.path.lexists(one.path):
            return existed is True
        if existed is False and os.path.exists(one.path):
            return True
        if one.use == "list" and one.path in self._listings:
            return one.state != self._listings[one.path]
        target = [os.path.realpath(one.path)] if os.path.exists(one.path) else []
        return any(self._was_touched(one.use, path) for path in {one.path, *target})

    def _was_touched(self, use: Use, path: str) -> bool:
        status = os.lstat(path)
        if status.st_ctime_ns <= self._began:
            return False
        # A directory's time changes with its entries, which only a listing sees.
        if stat.S_ISDIR(status.st_mode):
            return use == "list"
        # uv links its files into each new environment on the machine, which changes their status and nothing else.
        written = max(status.st_mtime_ns, os.stat(os.path.dirname(path)).st_mtime_ns)
        return status.st_nlink == 1 or written > self._began


def _is_stream(path: str) -> bool:
    """Tell whether the path leads to a named pipe or a device, whose contents cannot be compared."""
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


def _listing(directory: str) -> str:
    """Return a digest of the names and types of a directory's entries, without Python's bytecode."""
    with os.scandir(directory) as entries:
        names = sorted((one.name, one.is_dir(), one.is_symlink()) for one in entries if one.name != "__pycache__")
    return hashlib.sha256(ascii(names).encode()).hexdigest()[:32]


def _interpreters(program: str, depth: int = 5) -> list[str]:
    """Return the files that the kernel loads to run a program, which no trace shows: those of `#!`, and the loader."""
    with suppress(OSError, struct.error, IndexError), open(program, "rb") as file:
        head = file.read(256)
        if head.startswith((b"#!/", b"#! /")):
            interpreter = os.fsdecode(head[2:].split()[0])
            return [interpreter, *(_interpreters(interpreter, depth - 1) if depth else [])]
        # This is 64-bit, little-endian ELF.
        if head.startswith(b"\x7fELF\x02\x01"):
            table, size, number = struct.unpack_from("<Q14xHH", head, 32)
            for index in range(number):
                file.seek(table + index * size)
                kind, offset, length = struct.unpack("<I4xQ16xQ", file.read(40))
                if kind == _PT_INTERP:
                    file.seek(offset)
                    return [os.fsdecode(file.read(length).rstrip(b"\0"))]
            return []
    raise Doubt(f"runs {program}, whose loader is not known")
