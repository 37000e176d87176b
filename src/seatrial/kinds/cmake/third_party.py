"""Provides a tree of ExternalProjects that all builds with the same inputs share.

The tree is built once, and then only read.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from seatrial.builds import fingerprints
from seatrial.config import placeholders
from seatrial.config.patterns import matching_files
from seatrial.host import cache, cache_layout, system
from seatrial.kinds.cmake import tree_rules
from seatrial.kinds.cmake.settings import ThirdParty
from seatrial.model.event import Waiting
from seatrial.workspace import Workspace
from seatrial.workspace.failures import StepFailed

# This file is written last, and holds the digest of the recipe by which the tree was built.
_STAMP_FILE = "seatrial-recipe.txt"
# The stamp of a tree that cannot be shared begins with this, in place of a recipe.
_UNSHARED = "writes to "
_LABEL = "build third-party"

Configure = Callable[[Mapping[str, Path]], None]
Make = Callable[[Sequence[str], str], None]


def provide(wanted: ThirdParty, work: Workspace, settings: str, configure: Configure, make: Make) -> None:
    """Reuse or build the third-party tree, and leave the build configured to use it.

    Where the tree cannot be shared, the step builds one of its own.
    """
    link = _link(work)
    cache.remove(link)
    files = work.files()
    inputs = [(path, files[path]) for path in matching_files(files, wanted.inputs)]
    if not inputs:
        raise StepFailed("third-party", 'no file matches its "inputs", so no edit would ever build the tree anew')
    key = fingerprints.digest((settings, inputs, wanted.variable, wanted.target))
    obstacle = system.NO_SHARED_TREES
    if work.caches and not obstacle and (outside := _share(wanted, work, key, link, configure, make)):
        obstacle = f"an ExternalProject writes to {outside}"
    if work.caches and obstacle:
        work.notes.notices.append(f"shares no third-party tree, since {obstacle}")
    if obstacle or not work.caches:
        link.mkdir()
        configure({wanted.variable: link})
        _build_with_retries(wanted, work, make)


def is_in_place(wanted: ThirdParty | None, work: Workspace) -> bool:
    """Tell whether a kept build still has any shared tree that it wants, and keep that from being evicted.

    A tree of the step's own is never taken over, since no record says whether it is whole.
    """
    if wanted is None:
        return True
    if not (_link(work) / _STAMP_FILE).is_file() or not work.earlier:
        return False
    cache.touch(_link(work).resolve())
    return not any(matching_files(work.earlier.changed, wanted.inputs))


def _link(work: Workspace) -> Path:
    """Return the path under which the step's third-party tree is found."""
    return work.out.with_name(work.out.name + placeholders.THIRD_PARTY)


def _share(wanted: ThirdParty, work: Workspace, key: str, link: Path, configure: Configure, make: Make) -> str | None:
    """Configure the build for the cache's shared tree, build that tree if it is missing, and return None.

    If the tree cannot be shared, return instead a place outside it to which its projects write, and which a later build
    would find empty.
    """
    tree = cache_layout.entry("third-party", key)
    with ExitStack() as lock:
        built_by = _lock_tree(tree, work, lock)
        if built_by and built_by.startswith(_UNSHARED):
            return built_by.removeprefix(_UNSHARED)
        configure({wanted.variable: tree})
        texts = tree_rules.rule_texts(work, tree)
        recipe = tree_rules.recipe(work, texts)
        # Something that is no input has changed what the ExternalProjects would do, such as the compiler.
        if built_by not in (None, recipe):
            lock.close()
            tree = cache_layout.entry("third-party", f"{key}-{recipe}")
            built_by = _lock_tree(tree, work, lock)
            if built_by and built_by.startswith(_UNSHARED):
                return built_by.removeprefix(_UNSHARED)
            configure({wanted.variable: tree})
        if built_by is None and (outside := tree_rules.written_outside(work, texts)):
            (tree / _STAMP_FILE).write_text(f"{_UNSHARED}{outside}\n", errors="replace")
            return outside
        system.link_directory(link, tree)
        if built_by is None:
            _build_with_retries(wanted, work, make)
            (tree / _STAMP_FILE).write_text(f"{recipe}\n")
    work.notes.remarks.append(f"third-party {'reused' if built_by else 'built'}")
    tree_rules.freeze(work, tree)
    return None


def _lock_tree(tree: Path, work: Workspace, lock: ExitStack) -> str | None:
    """Lock the tree and return its stamp. If it is new or unfinished, empty it and return None."""
    waiting = Waiting("waiting for another check that builds the third-party tree")
    lock.enter_context(cache.locked(tree.with_suffix(".lock"), lambda: work.pool.listen(waiting)))
    cache.touch(tree)
    stamp = (tree / _STAMP_FILE).read_text(errors="replace") if (tree / _STAMP_FILE).is_file() else ""
    if re.fullmatch(rf"([0-9a-f]{{32}}|{_UNSHARED}.+)\n", stamp):
        return stamp.strip()
    cache.empty(tree)
    return None


def _build_with_retries(wanted: ThirdParty, work: Workspace, make: Make) -> None:
    """Build the third-party target, retrying as often as `retries` allows. A retry resumes the last attempt."""
    for attempt in range(wanted.retries + 1):
        try:
            make([wanted.target] if wanted.target else [], _LABEL)
        except StepFailed:
            if attempt == wanted.retries:
                raise
        else:
            work.notes.notices += [f"built its third-party tree at attempt {attempt + 1}"] if attempt else []
            return
