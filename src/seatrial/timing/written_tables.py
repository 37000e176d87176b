"""Finds a run's loss in the CSV and TensorBoard files that it wrote, where the step's `logs` names none.

The directories may be the user's own, so nothing here changes a file, and what was there before the run is not read.
"""

import heapq
import math
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from seatrial.timing.follow import Follower
from seatrial.timing.logs import names, tables
from seatrial.timing.logs.fields import LOSS
from seatrial.timing.model import Series
from seatrial.timing.settings import Bench
from seatrial.workspace.failures import StepFailed

# A data set may lie beside the script, so the search is bounded: in one directory, in all, and in files that are read.
_MOST_IN_A_DIRECTORY, _MOST_ENTRIES, _MOST_READ = 5000, 50_000, 32
# Some file systems round their times by this many seconds.
_CLOCK_SLACK = 2
_TAIL_BYTES = 256


class _State(NamedTuple):
    """What a file was like before the run."""

    size: int
    changed: int
    tail: bytes


class WrittenTables:
    """Notes the tables below some directories before a run, to tell afterwards which of them the run wrote."""

    def __init__(self, directories: Sequence[Path]) -> None:
        self._directories = directories
        self._before: dict[Path, _State] = {}
        for _, path, status in self._tables():
            with suppress(OSError):
                self._before[path] = _State(status.st_size, status.st_mtime_ns, _tail(path, status.st_size))
        self._began = time.time()

    def loss(self, step: Bench) -> tuple[str, Series] | None:
        """Return the name and the loss of the written table with the longest curve, or of one that has diverged."""
        written = sorted((name, path) for name, path, status in self._tables() if self._is_written(path, status))
        curves = [(name, one) for name, path in written[:_MOST_READ] if (one := self._loss_in(path, step))]
        return max(curves, key=lambda one: (not math.isfinite(sum(one[1].values)), len(one[1].values)), default=None)

    def _is_written(self, path: Path, status: os.stat_result) -> bool:
        """Return whether the run wrote to a file. Each run makes its own event file, so an older one is another's."""
        if before := self._before.get(path):
            return "tfevents" not in path.name and (status.st_size, status.st_mtime_ns) != before[:2]
        return status.st_mtime > self._began - _CLOCK_SLACK

    def _loss_in(self, path: Path, step: Bench) -> Series | None:
        """Return a table's loss if it plainly is a training's, and not a column of some data or a part of a sum."""
        with suppress(OSError, ValueError, StepFailed), closing(Follower(step, was_paused=False)) as follower:
            table = tables.Table(path, self._old_lines(path))
            follower.read_table(table)
            layout = table.layout
            is_plain = LOSS in layout.fields and layout.fields[LOSS].rank < names.COMPONENT
            return follower.series().get(LOSS) if is_plain and (layout.step, layout.epoch) != (None, None) else None
        return None

    def _old_lines(self, path: Path) -> int:
        """Return how many lines a file had before the run appended to it, or 0 if the run wrote it anew."""
        before = self._before.get(path)
        if not before or path.stat().st_size <= before.size or _tail(path, before.size) != before.tail:
            return 0
        with path.open("rb") as file:
            return sum(1 for _ in iter(lambda: file.readline() if file.tell() < before.size else b"", b""))

    def _tables(self) -> Iterator[tuple[str, Path, os.stat_result]]:
        """Yield the relative name, the path and the status of each table, from the newest directories first.

        Links, hidden directories, Python environments and names that speak of an evaluation are left out.
        """
        waiting, entries_left = [(-math.inf, "", str(one)) for one in self._directories], _MOST_ENTRIES
        while waiting and entries_left > 0:
            _, prefix, directory = heapq.heappop(waiting)
            with suppress(OSError), os.scandir(directory) as listing:
                entries = list(islice(listing, _MOST_IN_A_DIRECTORY))
                entries_left -= len(entries)
                is_environment = bool(prefix) and any(one.name in ("pyvenv.cfg", "conda-meta") for one in entries)
                for entry in () if is_environment else entries:
                    path, name = Path(entry.path), prefix + entry.name
                    if entry.is_dir(follow_symlinks=False) and not entry.name.startswith("."):
                        heapq.heappush(waiting, (-entry.stat().st_mtime, f"{name}/", entry.path))
                    elif tables.is_table(path) and entry.is_file(follow_symlinks=False) and not _is_evaluation(path):
                        yield name, path, entry.stat()


def _is_evaluation(path: Path) -> bool:
    """Return whether a CSV file is named after an evaluation, and not after training too."""
    name = names.words(path.stem)
    return "tfevents" not in name and bool(names.EVALUATION.search(name)) and not names.TRAINING.search(name)


def _tail(path: Path, size: int) -> bytes:
    """Return the last bytes of a file's first `size`."""
    with path.open("rb") as file:
        file.seek(max(0, size - _TAIL_BYTES))
        return file.read(min(size, _TAIL_BYTES))
