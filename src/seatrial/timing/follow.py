"""Reads the series of one rank's metrics, and the marks of its progress, from its log while the log grows."""

import re
from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field

from seatrial.config.limits import is_timed
from seatrial.host import secrets
from seatrial.host.stamped_log import Stamp, StampedFile, StampedOutput
from seatrial.timing import samples
from seatrial.timing.logs import tables
from seatrial.timing.logs.fields import LOSS, SAMPLE, STEP
from seatrial.timing.logs.matches import captured
from seatrial.timing.logs.reader import Reader, Sample
from seatrial.timing.model import Marker, Marks, Series
from seatrial.timing.settings import Bench
from seatrial.workspace.failures import StepFailed

# The samples that a `match` regex finds, and those of a table, have these as the names of their formats.
_MATCHED, _TABLE = "", "table"
# A progress bar draws this many frames in some hours.
MAX_READ_SAMPLES = 2_000_000
# Lines that begin within this many seconds of each other count as having arrived together.
_TOGETHER_SECONDS = 0.0002
# Trainers say so in these words. A setting, as in "early_stopping: true", and LightGBM's denial are left out.
_EARLY_STOP = re.compile(
    r"(?i)(?<!not meet )(?<!no )(?<!without )\bearly[ -]?stop(?:p(?:ing|ed))?\b"
    r"(?!['\"]? ?[:=] ?(?:true|false|none|off))"
    r"|\bstop(?:p(?:ing|ed))? (?:training )?early\b|signaling trainer to stop"
)


@dataclass
class _GrowingSeries:
    """A series to which samples are still being added."""

    paused: set[int]
    resolution: float
    unit: str
    values: "array[float]" = field(default_factory=lambda: array("d"))
    steps: "array[int]" = field(default_factory=lambda: array("q"))


@dataclass
class _GrowingMarks:
    """The marks of one kind of line, to which more are still being added."""

    steps: "array[int]" = field(default_factory=lambda: array("q"))
    seconds: "array[float]" = field(default_factory=lambda: array("d"))
    pauses: "array[int]" = field(default_factory=lambda: array("q"))

    def add(self, step: int, stamp: Stamp) -> None:
        """Add a mark. Of lines that arrive together, only the last says when its step was reached."""
        if self.steps and (stamp[0] < self.seconds[-1] + _TOGETHER_SECONDS or len(self.steps) == MAX_READ_SAMPLES):
            self.steps[-1] = step
            return
        self.steps.append(step)
        self.seconds.append(stamp[0])
        self.pauses.append(stamp[1])


class Follower:
    """Follows one rank's growing log, and collects what the log reader and the step's `match` regexes find in it."""

    def __init__(self, step: Bench, *, was_paused: bool) -> None:
        self._matches = {n: re.compile(m.match) for n, m in step.metric.items() if m.match and not m.file}
        self._custom_metrics = {name for name, metric in step.metric.items() if metric.match}
        self._timed_matches = [name for name in self._matches if is_timed(step.metric[name])]
        self._was_paused = was_paused
        self._reader = Reader()
        self._table_counter = SAMPLE
        # This is how many steps each kind of line had marked when a line last spoke of early stopping.
        self._steps_at_early_stop: dict[str, int] = {}
        self._series: dict[tuple[str, str], _GrowingSeries] = {}
        self._marks: dict[str, _GrowingMarks] = {}
        self._log: StampedOutput | StampedFile | None = None

    def open(self, log: StampedOutput | StampedFile) -> None:
        """Switch to this log. A later command's log continues the same series."""
        self.close()
        self._log = log

    def close(self) -> None:
        """Close the log file, and keep the samples read so far."""
        if self._log:
            self._log.close()
            self._log = None

    def read(self, *, to_the_end: bool = False) -> None:
        """Read the lines that the log has gained, and add their samples and marks."""
        for masked, stamp in self._log.lines(to_the_end=to_the_end) if self._log else ():
            line = secrets.revealed(masked)
            found = self._reader.feed(line)
            self._add(found)
            for mark in (sample for sample in found if sample.metric == STEP):
                self._mark(mark.format, mark.step, stamp)
            for name, pattern in self._matches.items():
                try:
                    numbers = list(captured(pattern, line))
                except ValueError as error:
                    raise StepFailed(name, str(error)) from None
                for value, digit in numbers:
                    number = self.steps_done(_source_of(name)) + 1
                    self._append(Sample(_MATCHED, name, value, number, digit), samples.MAX_SAMPLES)
                    self._mark(_source_of(name), number, stamp)
            if "top" in line.lower() and _EARLY_STOP.search(line):
                self._steps_at_early_stop = {source: self.steps_done(source) for source in self._marks}

    @property
    def says_stopped_early(self) -> bool:
        """Return whether a line has spoken of early stopping, and no step has been marked since."""
        source = self.best_source or ""
        return self._steps_at_early_stop.get(source) == self.steps_done(source)

    def read_table(self, table: tables.Table) -> None:
        """Add the samples of a TensorBoard event file or a CSV file. Raise ValueError for a bad one."""
        self._add(sample._replace(format=_TABLE) for sample in table.read())
        self._table_counter = table.counter

    def _add(self, found: Iterable[Sample]) -> None:
        """Append the log reader's samples to their series, except those of a metric that has a `match`."""
        for sample in found:
            if sample.metric != STEP and sample.metric not in self._custom_metrics:
                self._append(sample, MAX_READ_SAMPLES)

    def steps_done(self, source: str) -> int:
        """Return the step that the lines of this kind have shown so far."""
        return self._marks[source].steps[-1] if source in self._marks else 0

    @property
    def best_source(self) -> str | None:
        """Return the kind of line that marks the steps best, or None if no line does.

        The lines of a time that the step asks for come first, so that a turn of lockstep holds several of them.
        """
        timed = max(map(_source_of, self._timed_matches), key=self.steps_done, default="")
        if self.steps_done(timed) > 1:
            return timed
        others = [self._reader.marker, *map(_source_of, self._matches)]
        return next((source for source in others if source in self._marks), None)

    def marks(self, marker: Marker) -> Marks | None:
        """Return the marks of this kind of line, or None if the log has none."""
        if not (found := self._marks.get(marker.source)):
            return None
        counter = self._reader.counter_of(marker.source)
        return Marks(marker=marker, steps=found.steps, seconds=found.seconds, pauses=found.pauses, counter=counter)

    def mark_pause(self) -> None:
        """Mark the next sample of every series as one that a lockstep pause has affected."""
        self._was_paused = True
        for series in self._series.values():
            series.paused.add(len(series.values))

    def series(self) -> dict[str, Series]:
        """Return the collected series by metric. Call it once the log has been read to its end."""
        self._add(self._reader.finish())
        # A later format's series replaces an earlier one's.
        counters = {chosen: self._reader.counter_of(chosen) for chosen in self._reader.formats}
        counters |= {_TABLE: self._table_counter, _MATCHED: SAMPLE}
        return {
            name: Series(
                values=one.values,
                steps=one.steps,
                paused=frozenset(one.paused),
                resolution=one.resolution,
                unit=one.unit,
                counter=counter,
                guess=self._reader.guess if name == LOSS and form not in (_TABLE, _MATCHED) else "",
            )
            for wanted, counter in counters.items()
            for (form, name), one in self._series.items()
            if form == wanted
        }

    def _mark(self, source: str, step: int, stamp: Stamp) -> None:
        """Record that a line of this kind has shown this step."""
        if source not in self._marks:
            self._marks[source] = _GrowingMarks()
        self._marks[source].add(step, stamp)

    def _append(self, sample: Sample, most: int) -> None:
        """Append a sample to the series of its format and metric. Raise StepFailed if that has `most` already."""
        key = sample.format, sample.metric
        if key not in self._series:
            self._series[key] = _GrowingSeries({0} if self._was_paused else set(), sample.resolution, sample.unit)
        series = self._series[key]
        if len(series.values) == most:
            raise StepFailed(sample.metric, f"has more than the limit of {most:,} samples")
        series.values.append(sample.value)
        series.steps.append(sample.step)
        # Keep the finest resolution, since 0.5 may be how 0.500 is printed.
        series.resolution = min(series.resolution, sample.resolution)


def _source_of(metric: str) -> str:
    """Return the key for the marks that a metric's `match` gives."""
    return f"match for {metric}"
