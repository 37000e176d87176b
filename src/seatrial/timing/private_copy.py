"""Makes the private copy of a directory in which one benchmark run works, and applies the step's edits to it."""

import os
import shutil
from pathlib import Path

from seatrial.config import graph, placeholders
from seatrial.host import cache
from seatrial.timing.settings import Bench, Edit
from seatrial.workspace import Workspace
from seatrial.workspace.failures import StepFailed


def prepare(step: Bench, work: Workspace) -> Path:
    """Return the run's working directory: a fresh, edited copy if the step sets `copy`, otherwise the checkout."""
    if step.copy is None:
        return work.src
    source = (work.src / work.expand(step.copy)).resolve()
    # No step's name holds a dot. The copy keeps its own name, which scripts put in paths and imports.
    copy = work.out.with_name(f"{work.out.name}.copy") / source.name
    if not source.is_dir() or copy.is_relative_to(source):
        raise StepFailed("copy", f"{work.portable(str(source))} is no directory that can be copied")
    cache.empty(copy.parent)
    shutil.copytree(source, copy, symlinks=True)
    _repoint_links(source, copy)
    known = [*placeholders.BUILT_IN, *step.matrix, *graph.dependencies(step)]
    for edit in step.edit:
        file, old, new = (work.expand(placeholders.escaped(text, known)) for text in (edit.file, edit.old, edit.new))
        _apply_edit(Edit(file, old, new), copy)
    return copy


def _repoint_links(source: Path, copy: Path) -> None:
    """Repoint each symlink of the copy that leads out of the directory, so that it reaches its original target."""
    for parent, directories, files in os.walk(copy):
        for link in filter(Path.is_symlink, (Path(parent, name) for name in directories + files)):
            target = Path(os.path.normpath(source / link.parent.relative_to(copy) / link.readlink()))
            if not target.is_relative_to(source):
                link.unlink()
                link.symlink_to(target)


def _apply_edit(edit: Edit, copy: Path) -> None:
    """Replace the edit's old text with its new text in a file of the copy. Raise StepFailed if either is absent."""
    path = copy / edit.file
    if not path.is_file() or not path.parent.resolve().is_relative_to(copy.resolve()):
        raise StepFailed("edit", f"the copy holds no file {edit.file}")
    data, mode = path.read_bytes(), path.stat().st_mode
    newline = b"\r\n" if b"\r\n" in data else b"\n"
    old, new = (text.encode().replace(b"\r\n", b"\n").replace(b"\n", newline) for text in (edit.old, edit.new))
    if old not in data:
        raise StepFailed("edit", f'{edit.file} does not hold "{edit.old}", so the edit would do nothing')
    # Write a new file, since this path may be a link to a file that is not ours.
    cache.remove(path)
    path.write_bytes(data.replace(old, new))
    path.chmod(mode)
