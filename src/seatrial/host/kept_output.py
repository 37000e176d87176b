"""Keeps a record of a step's output directory, by which a later run can tell whether it may build on that.

The record exists only while the directory is as its step left it: it is deleted when the step begins again.
"""

import hashlib
import marshal
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from seatrial.host import cache, cache_layout, tree_states
from seatrial.host.tree_states import States

# The records lie in this directory, beside the steps' own. No step's name holds a dot.
RECORDS = ".kept"


class Record(NamedTuple):
    """What a step was given, and what it left."""

    recipe: str
    variables: str
    sources: States
    # The step has written these of the sources.
    written: frozenset[str]
    # The states of the output's files stay marshalled, since they are many and only their own step needs them.
    outputs: bytes
    # This digest of those states is part of the recipe of each step that depends on this one.
    version: str
    notes: dict[str, str]


class Earlier(Struct, frozen=True, kw_only=True):
    """An earlier run's output, which is as that run left it, and how the step's inputs have changed since."""

    # The step's settings and its dependencies' outputs are the same.
    has_same_recipe: bool
    has_same_variables: bool
    # These files of the checkout have been edited, added or deleted. `edited` has the first sort only.
    changed: frozenset[str]
    edited: frozenset[str]
    # These are the paths in the output directory.
    outputs: Collection[str]
    # The step's kind has saved these with the record.
    notes: Mapping[str, str]

    @property
    def is_up_to_date(self) -> bool:
        """Tell whether nothing that the step was given has changed."""
        return self.has_same_recipe and self.has_same_variables and not self.changed


def read(out: Path) -> Record | None:
    """Return the record of a step's output directory, or None if it has none that can be read."""
    with suppress(OSError, ValueError, EOFError, TypeError):
        record = Record(*marshal.loads(_file(out).read_bytes()))
        # The cache may be another release's.
        return record if isinstance(record.outputs, bytes) else None
    return None


def forget(out: Path) -> None:
    """Delete the record of a step's output directory."""
    _file(out).unlink(missing_ok=True)


def _file(out: Path) -> Path:
    return out.parent / RECORDS / out.name


class KeptOutput:
    """One step's output directory on one side, with the means to take it over from an earlier run and to pass it on."""

    def __init__(
        self,
        src: Path,
        out: Path,
        recipe: str,
        variables: str,
        unread: Collection[str],
        *,
        runs_alone: bool,
        keeps_output: bool,
    ) -> None:
        """`recipe` and `variables` are digests of what the step is given. It does not read the files `unread`.

        Unless it `runs_alone`, what appears in the checkout meanwhile may be another step's, and is not kept.
        A step that `keeps_output` builds on its directory even without a valid record.
        """
        self._runs_alone = runs_alone
        self._src, self._out, self._recipe, self._variables, self._unread = src, out, recipe, variables, unread
        self._sources = tree_states.read(src)
        self._record: Record | None = None
        self._written: frozenset[str] = frozenset()
        self._keeps_output = keeps_output

    def take_over(self) -> None:
        """Read the directory's record, if it has one, so that the step can have it as `earlier`."""
        if record := read(self._out):
            self._record = record
            self._written = frozenset(
                path for path in record.written if self._sources.get(path) == record.sources[path]
            )

    @property
    def has_record(self) -> bool:
        return self._record is not None

    @cached_property
    def earlier(self) -> Earlier | None:
        """Put the directory back as its record has it, by deleting what tests have added, and return it.

        If anything else has changed, discard it and return None. Looking at every file of a framework takes a while,
        so a step may ask for this while it waits for a job that does not touch the directory.
        """
        if (record := self._record) is None:
            return None
        if not tree_states.restore(self._out, outputs := marshal.loads(record.outputs)):
            self._record = None
            self.remove_written()
            if not self._keeps_output:
                cache.empty(self._out)
            return None
        changed = tree_states.differing(record.sources, self._sources, self._unread)
        return Earlier(
            has_same_recipe=record.recipe == self._recipe,
            has_same_variables=record.variables == self._variables,
            changed=changed,
            edited=changed.intersection(record.sources, self._sources),
            outputs=outputs,
            notes=record.notes,
        )

    def remove_written(self) -> None:
        """Delete the files that the step wrote into the checkout in earlier runs, so that it writes them anew."""
        tree_states.remove(self._src, (path for path in self._written if path[-1] != "/"))
        for directory in sorted((path for path in self._written if path[-1] == "/"), reverse=True):
            # Another step may have put files there.
            with suppress(OSError):
                cache.remove(self._src / directory / "__pycache__")
                (self._src / directory).rmdir()
        if self._written:
            self._sources, self._written = tree_states.read(self._src), frozenset()

    def save(self, notes: Mapping[str, str], *, is_untouched: bool = False) -> None:
        """Record the directory as it is now. `is_untouched` says that the step has done nothing since `take_over`."""
        if is_untouched and self._record:
            sources, outputs, version = self._sources, self._record.outputs, self._record.version
        else:
            sources, states = tree_states.read(self._src), tree_states.read(self._out)
            outputs, version = marshal.dumps(states), hashlib.sha256(ascii(sorted(states.items())).encode()).hexdigest()
        new = {path for path, _ in sources.items() - self._sources.items()} if self._runs_alone else ()
        written = self._written.intersection(sources).union(new)
        record = Record(self._recipe, self._variables, sources, written, outputs, version, dict(notes))
        # Without a record, the next run only has more to do.
        with suppress(OSError):
            _file(self._out).parent.mkdir(exist_ok=True)
            cache_layout.write_atomically(_file(self._out), marshal.dumps(tuple(record)))
