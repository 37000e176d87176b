"""Records the state of every file below a directory, to tell later whether anything there has been touched."""

import os
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from seatrial.host import system

# This maps each relative path to its times and size. A directory's path ends in a slash, and its state is constant.
States = dict[str, tuple[int, int, int]]
_BYTECODE = "__pycache__"


def read(root: Path) -> States:
    """Return the state of every file, link and directory below the root. Links are not followed.

    Bytecode is left out, since Python checks it against its source and making it again takes long. What else lies in
    __pycache__, such as Numba's machine code, counts.
    """
    found, prefixes = {}, [""]
    for prefix in prefixes:
        holds_bytecode = f"/{prefix}".endswith(f"/{_BYTECODE}/")
        # A job of another step may delete files meanwhile.
        with suppress(OSError), _opened(f"{root}/{prefix}") as directory, os.scandir(directory) as entries:
            for entry in entries:
                name = entry.name
                if name == ".git" or (holds_bytecode and name.endswith(".pyc")):
                    continue
                if entry.is_dir(follow_symlinks=False) and not _is_junction(entry):
                    prefixes.append(f"{prefix}{name}/")
                    if name != _BYTECODE:
                        found[prefixes[-1]] = 0, 0, 0
                else:
                    status = entry.stat(follow_symlinks=False)
                    found[prefix + name] = status.st_mtime_ns, status.st_ctime_ns, status.st_size
    return found


@contextmanager
def _opened(directory: str) -> Iterator[int | str]:
    """Yield a descriptor of the directory, through which its files are looked up sooner, or on Windows its path."""
    if sys.platform == "win32":
        yield directory
        return
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _is_junction(entry: os.DirEntry[str]) -> bool:
    """Tell whether a directory is Windows's kind of link, which Python does not count as one."""
    return os.name == "nt" and bool(getattr(entry.stat(follow_symlinks=False), "st_reparse_tag", 0))


def remove(root: Path, paths: Iterable[str]) -> None:
    """Delete these files and directories below the root, with their bytecode."""
    for path in sorted(paths, reverse=True):
        system.remove(root / path)
        drop_bytecode(root / path)


def drop_bytecode(source: Path) -> None:
    """Delete a Python file's bytecode, which Python would keep after an edit of the same size in the same second."""
    if source.suffix == ".py" and (directory := source.with_name(_BYTECODE)).is_dir():
        for file in directory.iterdir():
            if file.name.startswith(f"{source.stem}."):
                system.remove(file)


def restore(root: Path, states: States) -> bool:
    """Delete what has been added since the states were read, and return True, unless anything else has changed."""
    now = read(root)
    if not (root.is_dir() and states.items() <= now.items()):
        return False
    if len(now) > len(states):
        remove(root, now.keys() - states.keys())
    return True


def differing(old: States, new: States, unread: Collection[str] = ()) -> frozenset[str]:
    """Return the files that are new, changed or gone, without those among `unread`."""
    return frozenset(path for path, _ in old.items() ^ new.items() if path[-1] != "/" and path not in unread)
