"""Reads the samples of TensorBoard event files and CSV files, whose tags and columns are named like a line's fields."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from seatrial.host import logs
from seatrial.timing.logs import events, names
from seatrial.timing.logs.choices import Reading
from seatrial.timing.logs.fields import GRAD_NORM, LOSS, SAMPLE, STEP, STEP_TIME, THROUGHPUT, Sample, Source, Values
from seatrial.timing.logs.layout import Layout
from seatrial.timing.logs.names import EVALUATION, words
from seatrial.timing.logs.numbers import NUMBER, Field, read_values, whole
from seatrial.timing.logs.times import TimeCheck

_NUMBER = re.compile(NUMBER, re.ASCII)
_EMPTY = ("", "NA", "N/A", "n/a", "null", "None", "-")
# A title or a comment may come before the header.
_MAX_TITLE_LINES = 20


def is_table(path: Path) -> bool:
    """Return whether a file's name is that of a TensorBoard event file or of a CSV file."""
    return "tfevents" in path.name or path.suffix.lower() in (".csv", ".tsv")


class Table(Source):
    """Reads one table. Its errors are ValueErrors whose message goes after the file's name."""

    def __init__(self, path: Path, old_lines: int = 0) -> None:
        """Leave out the rows among the first `old_lines` lines of a CSV file."""
        self._old_lines = old_lines
        self.is_text = path.suffix.lower() in (".csv", ".tsv")
        name = "csv" if self.is_text else "tensorboard"
        super().__init__(name, name)
        self._path = path
        self.layout = Layout()
        self._time: TimeCheck | None = None
        # This gives each metric's last step as the table has it, and what is added to that to count the steps done.
        self._steps: dict[str, tuple[int, int]] = {}

    def read(self) -> Iterator[Sample]:
        """Yield the table's samples."""
        yield from self._read_csv() if self.is_text else self._read_events()
        if self._time:
            yield from self._times(self._time.decide())
            if self._time.doubt:
                self.doubts[STEP_TIME] = self._time.doubt

    def _read_events(self) -> Iterator[Sample]:
        """Yield the samples of an event file. Without a tag for it, the step time comes from the events' clock."""
        # Keras gives evaluation the same tags as training, in a directory of its own.
        if self._path.parent.name in ("validation", "val", "eval"):
            self.doubts[LOSS] = f'the directory "{self._path.parent.name}" holds an evaluation'
            return
        counts = Counter(scalar.tag for scalar in events.scalars(self._path))
        tags = list(counts)
        # A tag with one value, such as a closing mean, does not stand in for those that repeat.
        fields = self._choose([tag if counts[tag] > 1 or max(counts.values()) == 1 else "" for tag in tags])
        if STEP_TIME in fields and fields[STEP_TIME].rank >= names.VAGUE_TIME:
            del fields[STEP_TIME]
        self._begin(Layout(fields=fields, step=0))
        by_tag = {tags[field.position]: field._replace(position=0) for field in fields.values()}
        clocked = None
        if STEP_TIME not in fields and (training := [tag for tag in tags if not EVALUATION.search(words(tag))]):
            clocked = max(training, key=lambda tag: (tag in by_tag and by_tag[tag].metric == LOSS, counts[tag]))
            self.fields[STEP_TIME] = f"the wall time between the values of {clocked}"
        last = None
        for scalar in events.scalars(self._path):
            if field := by_tag.get(scalar.tag):
                values = read_values([field], [repr(scalar.value)])
                yield from self._keep({metric: (value, 0.0) for metric, (value, _) in values.items()}, scalar.step)
            if scalar.tag == clocked and (last is None or scalar.step != last.step):
                if last and scalar.step > last.step and 0 < (seconds := scalar.wall_time - last.wall_time) < math.inf:
                    yield from self._keep({STEP_TIME: (seconds / (scalar.step - last.step), 0.0)}, scalar.step)
                elif not last:
                    self._steps[STEP_TIME] = scalar.step, int(scalar.step == 0)
                last = scalar

    def _read_csv(self) -> Iterator[Sample]:
        """Yield the samples of a CSV file, in which an empty cell is a value that was not logged at that step."""
        if cause := logs.why_not_text(self._path):
            raise ValueError(cause)
        if not (found := self._header()):
            return
        header_line, delimiter, header = found
        first_row = max(header_line, self._old_lines)
        fields = self._choose(header)
        step = _column(header, r"(?:trainer |train )?(?:global ?)?(?:steps?|it|iters?|iterations?|updates?)")
        epoch = _column(header, r"epochs?")
        self._begin(Layout(fields=fields, step=step, epoch=epoch))
        self.counter = SAMPLE if step is None else STEP
        loss = fields[LOSS].position if LOSS in fields else None
        beside_loss: set[int] = set()
        count = without_loss = most_without_loss = 0
        for line, row in _rows(islice(logs.lines(self._path), first_row, None), delimiter, first_row):
            if len(row) > len(header) and any(row[len(header) :]):
                raise ValueError(f"has {len(row)} cells in line {line}, and {len(header)} in its header")
            # A short row was cut off, and a header comes again where a run was appended.
            if len(row) < len(header) or row == header or any(EVALUATION.fullmatch(cell.lower()) for cell in row):
                continue
            filled = {at for at, cell in enumerate(row) if cell not in _EMPTY}
            present = [field for field in fields.values() if field.position in filled]
            for field in present:
                row[field.position] = _number(row[field.position], delimiter, f'line {line}, under "{field.label}"')
            if loss in filled:
                beside_loss = filled - {loss}
                most_without_loss, without_loss = max(most_without_loss, without_loss), 0
            elif filled == beside_loss and filled:
                without_loss += 1
            if present:
                count += 1
                at = whole(row, step)
                if step is not None and at is None:
                    raise ValueError(f'has "{row[step][:40]}" in line {line}, under "{header[step]}", which is no step')
                yield from self._keep(read_values(present, row), count if at is None else at)
        # pandas writes nan as an empty cell.
        if without_loss > max(1, most_without_loss) and not self.has_diverged:
            self.fields[LOSS] += f", which the last {without_loss:,} rows lack"
            yield from self._keep({LOSS: (math.nan, 0.0)}, self._steps[LOSS][0] + 1)

    def _header(self) -> tuple[int, str, list[str]] | None:
        """Return the header's line number, the delimiter and the names of the columns, or None for an empty file."""
        start = list(islice(logs.lines(self._path), _MAX_TITLE_LINES))
        candidates = []
        for number, line in enumerate(start, 1):
            delimiter = max(",;\t", key=line.count)
            header = next(_rows([line], delimiter, number - 1))[1]
            if self._choose(header) or self.doubts:
                candidates.append((number, delimiter, header))
        if not candidates and any(map(str.strip, start)):
            raise ValueError('has no header with a column such as "loss", "step_time" or "samples_per_second"')
        return max(candidates, key=lambda found: sum(map(bool, found[2])), default=None)

    def _choose(self, labels: Sequence[str]) -> dict[str, Field]:
        """Return the field of each metric among the tags or columns that are not an evaluation's."""
        training = [(at, label, "") for at, label in enumerate(labels) if not EVALUATION.search(words(label))]
        fields, self.doubts = names.choose([one for one in training if len(one[1]) < 200])
        return fields

    def _begin(self, layout: Layout) -> None:
        """Note where each metric comes from."""
        self.fields = {metric: field.label for metric, field in layout.fields.items()}
        self.unit = layout.fields[THROUGHPUT].rate_unit if THROUGHPUT in layout.fields else ""
        self.layout = layout

    def _keep(self, values: Values, step: int) -> Iterator[Sample]:
        """Yield the samples of a step. Where the table's steps start again, the count goes on."""
        for metric, value in values.items():
            last, offset = self._steps.get(metric, (step, int(step == 0)))
            offset += last + (step == 0) if step < last else 0
            self._steps[metric] = step, offset
            if metric == STEP_TIME and (field := self.layout.fields.get(metric)):
                counted = None if self.layout.step is None else step
                reading = Reading(self.key, self.layout, field, value, counted, None, step=step + offset)
                self._time = self._time or TimeCheck(reading)
                if not self._time.doubt:
                    yield from self._times(self._time.add(reading))
            elif metric == GRAD_NORM:
                yield Sample(self.key, metric, value[0], step + offset, value[1])
            else:
                yield from self.samples({metric: value}, step + offset)

    def _times(self, times: Sequence[Reading]) -> Iterator[Sample]:
        """Yield the samples of the step times that have passed the check."""
        if times and self._time:
            self.fields[STEP_TIME] = self._time.label
        for time in times:
            yield from self.samples({STEP_TIME: time.value}, time.step)


def _rows(lines: Iterable[str], delimiter: str, lines_before: int) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the stripped cells of each row."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            yield lines_before + reader.line_num, [cell.strip() for cell in row]
    except csv.Error as error:
        raise ValueError(f"is no CSV file: line {lines_before + reader.line_num} has a {error}") from None


def _column(header: Sequence[str], pattern: str) -> int | None:
    """Return the position of the first column whose name matches, or None."""
    return next((at for at, name in enumerate(header) if re.fullmatch(pattern, words(name))), None)


def _number(cell: str, delimiter: str, where: str) -> str:
    """Return a cell as text that NUMBER matches. Raise ValueError if it holds anything else."""
    # Spreadsheets that separate cells by semicolons write decimal commas.
    text = cell.replace(",", ".") if delimiter == ";" else cell
    text = match[1] if (match := re.fullmatch(r"tensor\(([^,)]+).*\)", text)) else text
    if not _NUMBER.fullmatch(text):
        raise ValueError(f'has "{cell[:40]}" in {where}, which is no number')
    return text
