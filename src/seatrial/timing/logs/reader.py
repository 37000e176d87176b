"""Turns the lines of a training log into samples, and chooses the bar or the kind of line that shows training."""

import re
from collections.abc import Sequence

from seatrial.timing.logs.bar_rates import BarRates
from seatrial.timing.logs.by_epoch import ByEpoch
from seatrial.timing.logs.by_frame import NOT, UNNAMED, Bar, ByFrame, frame_of
from seatrial.timing.logs.by_line import ByLine
from seatrial.timing.logs.fields import (
    EPOCH,
    GUESSED,
    LOSS,
    NAN_LOSS,
    SAMPLE,
    STEP,
    STEP_TIME,
    THROUGHPUT,
    Origin,
    Sample,
    Source,
    why_missing,
)
from seatrial.timing.logs.headers import Header
from seatrial.timing.logs.line_kind import LineKind
from seatrial.timing.logs.names import COMPONENT, EVALUATION, TRAINING, none_says, words
from seatrial.timing.logs.terms import SUM_OF
from seatrial.timing.logs.unnamed import UnnamedLoss
from seatrial.timing.logs.wraps import WrappedRecord

__all__ = ["Reader", "Sample"]

# Patterns see only so much of a line, which bounds their cost. That includes its end, where times usually stand.
MAX_WIDTH, _END_WIDTH = 3000, 200
# This many samples make a curve.
_MANY = 10
# A line that names its step is worth so many that do not, which may be those of a step's layers or micro-batches.
_WEIGHT_OF_A_STEP = 3
# A line without any of these says nothing about training.
_TELLING = re.compile(
    r"loss|step|it(?:er|r|\b)|ep(?:och|\b)|batch|update|time|/s|ms\b|\ds\b|sec|mem|train|val|test|predict|nll|cost|xent"
    r"|err[dg]|ppl|perplex|ps\b|s/|entropy|\bce\b|throughput|sampling|generating|━|\d/\d|\[\d+\]|acc(?:uracy|\b)"
)
# But a line may hold only numbers, such as a step and its loss.
_MAY_BE_BARE = re.compile(r"(?:^\s*|tensor\(|(?<![\d.])\d+[:,|]?\s+)-?(?:\d+\.\d|nan\b|inf\b)")
_EVALUATION_HEADING = re.compile(rf"{EVALUATION.pattern}(?: (?:on|at|the|set|model|(?:epoch|step) 0))*$")


class Reader:
    """Reads every bar and every kind of line at once. Keep the samples whose format ends up in `Reader.formats`."""

    def __init__(self) -> None:
        self.by_line = ByLine()
        self._by_frame = ByFrame()
        self._keras = ByEpoch()
        self._header = Header()
        self.record = WrappedRecord()
        # These are the keys of the bars that moved on after a line had marked a step.
        self._bars_among_lines: set[str] = set()
        self._line_before = ""
        self._bar_rates: dict[LineKind, BarRates] = {}
        self._unnamed = UnnamedLoss()

    def feed(self, line: str) -> Sequence[Sample]:
        """Parse one line, split at CR or LF and without colours, and return its mark and the samples it completes."""
        return [sample for whole in self.record.feed(line) for sample in self._read(whole)]

    def _read(self, line: str) -> Sequence[Sample]:
        """Return the mark and the samples of a line that is no longer wrapped."""
        if len(line) > MAX_WIDTH:
            start = max(0, line.find("loss") - MAX_WIDTH // 3)
            middle, end = line[start : start + MAX_WIDTH - _END_WIDTH], line[start + MAX_WIDTH - _END_WIDTH :]
            line = f"{middle.rpartition(' ')[0]} | {end[-_END_WIDTH:].partition(' ')[2]}"
        # A log that was copied from a web page has no-break spaces.
        line = self._header.named(line.replace("\xa0", " "))
        if not _TELLING.search(line.lower()) and "\b" not in line:
            return self._guess(line) if _MAY_BE_BARE.search(line) else ()
        frame = frame_of(line)
        is_keras = frame is not None and frame.style == "keras"
        samples = self._keras.samples(self._keras.feed(line, is_keras) or {})
        before, self._line_before = self._line_before, "" if frame else line
        if frame is None:
            return samples + self._read_printed(line)
        self._keras.saw_nan |= is_keras and "Invalid loss" in line
        if from_bar := self._by_frame.feed(frame, self._is_aside(before)):
            samples += from_bar
            if any(kind.marks for kind in self.by_line.kinds.values()):
                self._bars_among_lines = {*self._bars_among_lines, from_bar[0].format} & self._by_frame.bars.keys()
        return samples + self._read_printed(frame.printed) if frame.printed.strip() else samples

    def _read_printed(self, text: str) -> list[Sample]:
        """Return the mark and the samples of text that is no frame, with the training bar's rate beside a loss."""
        samples, kinds = self.by_line.feed(text), self.by_line.kinds
        if rate := self._by_frame.rate:
            for kind in {kinds[one.format] for one in samples if one.metric == LOSS and one.format in kinds}:
                if kind not in self._bar_rates:
                    kept = {one: rates for one, rates in self._bar_rates.items() if one.key in kinds}
                    self._bar_rates = kept | {kind: BarRates(kind)}
                samples += self._bar_rates[kind].add(rate)
        return samples + self._guess(text)

    def _guess(self, text: str) -> list[Sample]:
        """Return a line's guess at the loss, unless some line has already given one by its name."""
        has_loss = any(kind.counts.get(LOSS, 0) > 1 for kind in self.by_line.kinds.values())
        return [] if has_loss else self._unnamed.feed(text)

    def finish(self) -> Sequence[Sample]:
        """Return the samples that were held back until more of the log was known. Call it at the log's end."""
        keras = self._keras
        samples = [sample for line in self.record.finish() for sample in self._read(line) if sample.metric != STEP]
        samples += [*keras.samples(keras.finish() or {}), *self._by_frame.finish(), *self.by_line.finish()]
        samples += [sample for rates in self._bar_rates.values() for sample in rates.release()]
        if keras.saw_nan and not keras.has_diverged:
            samples += keras.samples(NAN_LOSS)
        # A loss that is not finite counts whichever source showed it.
        best = self._best()
        sure = [source for source in self._sources() if not _is_guess(source)]
        has_diverged = self.by_line.has_diverged or any(source.has_diverged for source in sure)
        if best and has_diverged and not best.has_diverged:
            best.fields.setdefault(LOSS, "a line that reports nan")
            samples += best.samples(NAN_LOSS, best.steps_done)
        return samples

    @property
    def formats(self) -> list[str]:
        """Return the keys of the sources whose samples are the log's series. A second one only guesses the loss."""
        return [source.key for source in (self._best(), self._guessed()) if source]

    @property
    def guess(self) -> str:
        """Return the label of the loss if that is only a guess, else "". A named loss that is not finite is none."""
        best = self._best()
        source = self._guessed() or (best if best and not best.has_diverged else None)
        label = source.fields.get(LOSS, "") if source else ""
        return label.partition(GUESSED)[0] if GUESSED in label else ""

    def _guessed(self) -> Source | None:
        """Return the source of a guess at the loss, if the best source has no loss."""
        best = self._best()
        return None if best and LOSS in best.counts else self._unnamed.best

    @property
    def origin(self) -> Origin | None:
        """Return where the series came from and which fields were left unread, or None if there is neither."""
        kinds = sorted(self.by_line.kinds.values(), key=lambda kind: kind.lines)
        guessed = self._guessed()
        best = self._best() or guessed
        # A line that sums up an epoch or reports a chore does not explain what the training line lacks.
        kinds = [kind for kind in kinds if not best or kind.layout.step is not None or kind.layout.losses]
        least = max(2, best.lines // 2 if isinstance(best, LineKind) else 0)
        doubts = {metric: doubt for kind in kinds if kind.lines >= least for metric, doubt in kind.doubts.items()}
        if parts := self.by_line.parts():
            doubts[LOSS] = none_says([kind.layout.fields[LOSS].label for kind in parts], "total")
        if not best:
            return Origin("", {}, doubts) if doubts else None
        doubts = why_missing(best.counts, "the training line") | doubts | best.doubts
        read = best.counts | (guessed.counts if guessed else {})
        unread = {metric: doubts[metric] for metric in doubts if metric not in read}
        # Lines that differ only in their title may be an evaluation's, or those of another stage of training.
        alike = [kind for kind in kinds if kind.layout.losses and kind is not best and _is_twin(kind, best)]
        fields = best.fields | (guessed.fields if guessed else {})
        if isinstance(best, LineKind) and LOSS in best.fields:
            fields[LOSS] += _assumption(best)
        if alike and LOSS in fields:
            fields[LOSS] += f", without {alike[-1].lines:,} lines of another title taken as no part of training"
        return Origin(best.name, fields, unread, best.counter)

    def counter_of(self, key: str | None) -> str:
        """Return what the source with this key counts: steps, epochs or only its samples."""
        source = {self._keras.key: self._keras, **self.by_line.kinds, **self._by_frame.bars}.get(key or "")
        return source.counter if source else SAMPLE

    @property
    def marker(self) -> str | None:
        """Return the source whose marks follow training best so far, or None if nothing has marked a step."""
        kinds = [kind for kind in self.by_line.kinds.values() if kind.marks]
        lines = max(kinds, key=lambda one: (one.marks, one.counter != SAMPLE, bool(one.layout.losses)), default=None)
        bar = max((bar for bar in self._bars() if bar.marks), key=lambda bar: bar.standing, default=None)
        if not lines or not bar:
            return lines.key if lines else bar.key if bar else None
        # An untitled bar that ended before the lines began prepared something.
        is_training = bar.standing[0] > UNNAMED or bar.key in self._bars_among_lines or lines.marks < 2
        is_finer = lines.marks < 2 or lines.marks < 0.9 * bar.steps_done - 1
        return bar.key if is_training and is_finer else lines.key

    def _is_aside(self, line_before: str) -> bool:
        """Return whether an evaluation has just been announced, or training lines already count their own steps."""
        heading = words(re.sub(r"\d+", "0", line_before))
        return bool(_EVALUATION_HEADING.search(heading) and not TRAINING.search(heading)) or any(
            kind.marks > 1 and kind.layout.step is not None and (kind.layout.fields or kind.layout.losses)
            for kind in self.by_line.kinds.values()
        )

    def _bars(self) -> list[Bar]:
        """Return the bars that may show training."""
        return [bar for bar in self._by_frame.bars.values() if bar.standing[0] != NOT]

    def _sources(self) -> list[Source]:
        """Return the sources that have samples and may show training."""
        bar = max((bar for bar in self._bars() if bar.counts), key=lambda bar: bar.standing, default=None)
        sources = (self._keras, *self.by_line.kinds.values(), bar)
        return [source for source in sources if source and source.counts and _is_credible(source)]

    def _best(self) -> Source | None:
        """Return the source of the log's series, or None."""
        parts = self.by_line.parts()
        return max((source for source in self._sources() if source not in parts), key=_merit, default=None)


def _is_credible(source: Source) -> bool:
    """Return whether a source may show training. A line that came once and names no step needs a plain loss."""
    if not isinstance(source, LineKind) or source.lines > 1 or source.layout.counters or source.layout.format:
        return True
    loss = source.layout.fields.get(LOSS)
    return loss is not None and loss.rank < COMPONENT


def _is_twin(kind: LineKind, other: Source) -> bool:
    """Return whether a kind of line has another's loss and a fair share of its lines, and its fields or many steps."""
    if not isinstance(other, LineKind) or kind.key.partition(":")[2] != other.key.partition(":")[2]:
        return False
    if kind.layout.names != other.layout.names:
        return kind.counter != EPOCH and kind.lines >= max(_MANY, other.lines / 8)
    return kind.counter == other.counter and 4 * kind.lines > other.lines + 4


def _assumption(kind: LineKind) -> str:
    """Return words for what is assumed in reading this kind's loss, if its label does not have them yet."""
    loss = kind.layout.fields.get(LOSS)
    if kind.lines == 1 and not kind.layout.counters:
        return ", taken as training's though only one line has it"
    if kind.heading and kind.heading.counter == STEP and kind.lines >= 2 * kind.heading.lines > 2:
        return ", taken as training's though each step has several"
    is_lone_term = loss and loss.rank == COMPONENT and not loss.other_terms
    return ", taken as the loss" if is_lone_term and "taken as" not in kind.fields[LOSS] else ""


def _is_guess(source: Source) -> bool:
    """Return whether a source's loss is a number that no name calls a loss."""
    return isinstance(source, LineKind) and source.layout.is_loss_a_guess


def _merit(source: Source) -> tuple[int, ...]:
    """Return how good a source is. Lines come before bars, whose samples fall on other steps in each run.

    But a few lines, such as one for each epoch, say less than a bar with many samples. A printed loss beats a sum.
    """
    repeats = source.lines if isinstance(source, LineKind) else max(source.counts.values())
    loss = source.layout.fields.get(LOSS) if isinstance(source, LineKind) else None
    rank = loss.rank if loss else 0
    counts_steps = not isinstance(source, LineKind) or source.heading is not None or source.counter == STEP
    says_training = isinstance(source, LineKind) and source.layout.says_training and not source.layout.counters
    has_speed = isinstance(source, LineKind) and bool(loss and source.layout.fields.keys() & {STEP_TIME, THROUGHPUT})
    return (
        LOSS in source.counts,
        repeats > 1,
        not _is_guess(source),
        not source.fields.get(LOSS, "").startswith(SUM_OF),
        repeats >= _MANY,
        not isinstance(source, Bar) or source.is_always_full,
        repeats * (_WEIGHT_OF_A_STEP if counts_steps else 1) * (2 if has_speed or says_training else 1),
        has_speed,
        says_training,
        -rank,
        len(source.counts),
    )
