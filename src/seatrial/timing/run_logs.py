"""Follows all logs of one benchmark run: the command's own output, and the files of its ranks."""

import os
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from msgspec import structs

from seatrial.host import logs, secrets
from seatrial.host.stamped_log import Stamp, StampedFile, StampedOutput
from seatrial.model.errors import UsageError
from seatrial.timing.follow import Follower
from seatrial.timing.logs import tables
from seatrial.timing.model import OUTPUT, Marker, Marks, Series
from seatrial.timing.settings import Bench
from seatrial.workspace import Workspace
from seatrial.workspace.failures import StepFailed

MAX_RANKS = 256


class RunLogs:
    """The logs of one run, by rank. Reading them raises StepFailed for a bad one."""

    def __init__(self, step: Bench, work: Workspace, directory: Path, stamp_at: Callable[[float], Stamp]) -> None:
        """Delete the rank logs that an earlier run left in `directory`. `stamp_at` reads the run's own clock."""
        self._step, self._work, self._directory, self._stamp_at = step, work, directory, stamp_at
        self._followers = {OUTPUT: Follower(step, was_paused=False)}
        self.paths: dict[str, Path] = {}
        self._was_paused = False
        for stale in self._rank_files().values():
            stale.unlink()

    def follow_output(self, log: Path, began: Stamp) -> None:
        """Follow the output of a command that has just started."""
        self.paths[OUTPUT] = log
        self._followers[OUTPUT].open(StampedOutput(log, began))

    def read(self, *, ended: bool = False) -> None:
        """Read the new lines of every log, and start to follow new rank logs. `ended` says that a command has."""
        for rank, path in self._rank_files().items():
            if rank not in self._followers:
                if len(self._followers) > MAX_RANKS:
                    raise StepFailed("logs", f"matches more than the limit of {MAX_RANKS} files")
                self.paths[rank] = path
                self._followers[rank] = Follower(self._step, was_paused=self._was_paused)
                self._followers[rank].open(StampedFile(path, self._stamp_at))
        for rank, follower in self._followers.items():
            if not tables.is_table(Path(rank)):
                follower.read(to_the_end=ended and rank == OUTPUT)

    def mark_pause(self) -> None:
        """Mark a pause in every rank's series."""
        self._was_paused = True
        for follower in self._followers.values():
            follower.mark_pause()

    def steps_done(self, marker: Marker) -> int:
        """Return the step that the marker's lines have shown so far, in the slowest rank that has shown any."""
        return min(filter(None, (one.steps_done(marker.source) for one in self._followers_of(marker))), default=0)

    def marks(self, marker: Marker | None) -> Marks | None:
        """Return the run's marks by this marker, or without one the most marks that any log has."""
        if marker:
            found = (one.marks(marker) for one in self._followers_of(marker))
        else:
            sources = ((rank, one, one.best_source) for rank, one in self._followers.items())
            found = (one.marks(Marker(rank == OUTPUT, source)) for rank, one, source in sources if source)
        return max(filter(None, found), key=lambda marks: len(marks.steps), default=None)

    @property
    def says_stopped_early(self) -> bool:
        """Return whether any log speaks of early stopping after its last step."""
        return any(follower.says_stopped_early for follower in self._followers.values())

    def close(self) -> None:
        for follower in self._followers.values():
            follower.close()

    def save(self) -> dict[str, str]:
        """Copy the ranks' logs, with secrets masked, to where no later run deletes them. Return all paths by rank."""
        kept = {}
        for rank, path in sorted(self.paths.items()):
            if path.exists():
                kept[rank] = str(path if rank == OUTPUT else self._work.logs / logs.file_name(rank))
                if rank != OUTPUT:
                    secrets.copy_masked(path, kept[rank])
        return kept

    def series(self, *, is_whole: bool) -> dict[str, dict[str, Series]]:
        """Return the series by metric and then by rank. Call it once the run is over."""
        series: dict[str, dict[str, Series]] = {}
        guessed: dict[str, Series] = {}
        # The command's own output comes last, and gives only what no rank does.
        for rank in sorted(self.paths, key=lambda rank: (rank == OUTPUT, rank)):
            found = self._followers[rank].series()
            if rank != OUTPUT and is_whole:
                found = self._read_again(rank, found) if self.paths[rank].exists() else {}
            for name, one in found.items():
                if one.guess:
                    guessed = guessed or {rank: one}
                elif rank != OUTPUT or name not in series:
                    series.setdefault(name, {})[rank] = one
        return ({"loss": guessed} if guessed else {}) | series

    def _read_again(self, rank: str, followed: dict[str, Series]) -> dict[str, Series]:
        """Read a rank's finished log afresh and return its series, with the pause marks of `followed` where they agree.

        A launcher can replace a file that is being followed, and a table is not followed at all. Then nobody knows
        where the pauses fell, so in a run that was paused every value counts as paused. The marks of a replaced file
        are those of its last contents, since it is chance how much of the earlier ones had been read.
        """
        path = self.paths[rank]
        with closing(Follower(self._step, was_paused=False)) as follower:
            if tables.is_table(path):
                try:
                    follower.read_table(tables.Table(path))
                except ValueError as error:
                    raise StepFailed("logs", f"{rank} {error}") from None
            # A `match` is tried on the lines of a CSV file too.
            if not tables.is_table(path) or path.suffix in (".csv", ".tsv"):
                follower.open(StampedFile(path, self._stamp_at))
                follower.read(to_the_end=True)
            final = follower.series()
        if any(
            name not in final or final[name].values[: len(one.values)] != one.values for name, one in followed.items()
        ):
            self._followers[rank].close()
            self._followers[rank] = follower
        for name, one in final.items():
            if name in followed and followed[name].values == one.values:
                final[name] = followed[name]
            elif self._was_paused:
                final[name] = structs.replace(one, paused=frozenset(range(len(one.values))))
        return final

    def _followers_of(self, marker: Marker) -> list[Follower]:
        """Return the followers of the logs in which the marker's lines are."""
        return [one for rank, one in self._followers.items() if (rank == OUTPUT) == marker.in_output]

    def _rank_files(self) -> dict[str, Path]:
        """Return the files that the step's `logs` pattern matches now, by rank name, which is the relative path."""
        found = self._work.glob(self._step.logs, self._directory) if self._step.logs else []
        slot = self._work.checkout.parent
        for path in found:
            # The logs of an earlier run are deleted, which must never happen to a file of the user's.
            if not path.parent.resolve().is_relative_to(slot):
                raise UsageError(f'"logs" matches {path}, which is outside the directories of this run')
        directory = self._work.portable(str(self._directory)) + os.sep
        ranks = {self._work.portable(str(path)).removeprefix(directory): path for path in found if path.is_file()}
        return {rank.replace(os.sep, "/"): path for rank, path in ranks.items()}
