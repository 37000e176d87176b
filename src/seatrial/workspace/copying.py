"""Copies a tree of a step's files."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from seatrial.workspace.failures import StepFailed


def copy_tree(subject: str, source: Path, copy: Path, copy_file: Callable[[str, str], object] = shutil.copy2) -> None:
    """Copy a directory tree, following symbolic links and leaving out sockets and pipes.

    Raise StepFailed for a link to a directory that contains it.
    """

    def left_out(parent: str, names: list[str]) -> list[str]:
        """Return the names in this directory that are neither files nor directories. Raise for a link cycle."""
        paths = [Path(parent, name) for name in names]
        for path in paths:
            if path.is_symlink() and Path(parent).resolve().is_relative_to(os.path.realpath(path)):
                raise StepFailed(subject, f"{path.relative_to(source)} is a link to a directory that holds it")
        return [path.name for path in paths if not (path.is_dir() or path.is_file())]

    shutil.copytree(source, copy, ignore=left_out, copy_function=copy_file, dirs_exist_ok=True)
