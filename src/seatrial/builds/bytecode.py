"""Lets a full check use the bytecode of earlier ones, since compiling a framework or a large suite takes seconds.

Bytecode hides the compiler's warnings, and a project may treat those as errors. So each file is vetted once, before
its first use in a later run, and is kept only if its source compiles without a warning.
"""

import hashlib
import json
import marshal
import os
import struct
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from seatrial.host import cache, cache_layout
from seatrial.host.kept_output import RECORDS
from seatrial.host.probe import probe
from seatrial.model.devices import Need
from seatrial.workspace import COMMAND_TIMEOUT, Workspace

# A file that has been vetted has this modification time, which lies in 2001.
_VETTED = 10**18
# A header holds flags and then, if those are zero, the time and size of the source.
_FLAGS, _HEADER_SIZE = slice(4, 8), 16
# This maps the path of a bytecode file to the hash of its source, whether it has been vetted, and its content.
_Saved = dict[str, tuple[bytes, bool, bytes]]


def files_beside(root: Path, paths: Iterable[str]) -> Iterator[str]:
    """Yield the bytecode files of each directory that holds a Python file among these paths below the root."""
    for directory in {path.rpartition("/")[0] for path in paths if path.endswith(".py")}:
        with suppress(OSError), os.scandir(root / directory / "__pycache__") as entries:
            yield from [entry.path for entry in entries if entry.name.endswith(".pyc")]


def vet(work: Workspace, python: str | Path, files: Collection[str]) -> None:
    """Delete those of the bytecode files that hide a warning of this Python, or all of them if it cannot tell."""
    if not files:
        return
    (listing := work.out.with_name(f"{work.out.name}.vetting")).write_text(json.dumps(list(files)), "ascii")
    argv = [python, "-IS", probe("vet_bytecode"), listing, str(_VETTED)]
    # This job is none of the step's own, whose output is read for metrics and sanitizers' reports.
    if not replace(work, exits=[]).attempt("vet bytecode", argv, timeout=COMMAND_TIMEOUT, quiet=True, need=Need()).ok:
        for file in files:
            cache.remove(Path(file))


@contextmanager
def kept_for_checkout(work: Workspace, python: str, settings: object) -> Iterator[None]:
    """Give a new checkout the bytecode that the step last made of the same sources, and afterwards save what is there.

    `settings` stands for all else that decides how the sources are compiled.
    """
    store, key = work.out.parent / RECORDS / f"{work.out.name}.bytecode", ascii((work.src, settings))
    store.parent.mkdir(exist_ok=True)
    saved: _Saved = {}
    with suppress(OSError, ValueError, EOFError, TypeError):
        saved = dict(marshal.loads(store.read_bytes())).get(key, {})
    paths = [path for path in work.files() if path.endswith(".py")]
    before = {source: _times(source) for source in (work.src / path for path in paths)}
    restored = [file for file, entry in saved.items() if _restore(Path(file), *entry)]
    vet(work, python, [file for file in restored if not saved[file][1]])
    try:
        yield
    finally:
        saved = {}
        for file in map(Path, files_beside(work.src, paths)):
            with suppress(OSError):
                source, content = _source_of(file), file.read_bytes()
                # A test may have edited a source, imported it and put it back.
                if before.get(source) == _times(source) and content == _stamped(content, source):
                    saved[str(file)] = _hash(source), file.stat().st_mtime_ns == _VETTED, content
        with suppress(OSError):
            cache_layout.write_atomically(store, marshal.dumps({key: saved}))


def _restore(file: Path, source_hash: bytes, is_vetted: bool, content: bytes) -> bool:
    """Write a saved bytecode file if it is absent and its source is the same, and return whether that was done."""
    with suppress(OSError):
        if not file.exists() and _hash(source := _source_of(file)) == source_hash:
            file.parent.mkdir(exist_ok=True)
            cache_layout.write_atomically(file, _stamped(content, source))
            if is_vetted:
                os.utime(file, ns=(_VETTED, _VETTED))
            return True
    return False


def _stamped(content: bytes, source: Path) -> bytes:
    """Return the bytecode with the time and size that its source has now, unless its header holds a hash instead."""
    status = source.stat()
    stamp = struct.pack("<II", int(status.st_mtime) % 2**32, status.st_size % 2**32)
    return content if any(content[_FLAGS]) else content[: _FLAGS.stop] + stamp + content[_HEADER_SIZE:]


def _source_of(file: Path) -> Path:
    return file.parent.with_name(f"{file.name.partition('.')[0]}.py")


def _hash(source: Path) -> bytes:
    return hashlib.sha256(source.read_bytes()).digest()


def _times(source: Path) -> tuple[int, ...]:
    """Return the times of a file, which every edit changes, or nothing if it is absent."""
    with suppress(OSError):
        status = source.stat()
        return status.st_mtime_ns, status.st_ctime_ns
    return ()
