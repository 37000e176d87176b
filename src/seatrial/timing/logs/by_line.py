"""Reads the lines that a training loop prints again and again, in no particular format."""

import math
import re
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from seatrial.timing.logs import names
from seatrial.timing.logs.choices import is_plain
from seatrial.timing.logs.fields import GRAD_NORM, LOSS, NAN_LOSS, STEP, STEP_TIME, Sample, Values, is_diverged
from seatrial.timing.logs.formats import Format
from seatrial.timing.logs.layout import Layout
from seatrial.timing.logs.line_kind import LineKind
from seatrial.timing.logs.numbers import NULLS, read_values, whole
from seatrial.timing.logs.ranks import Echoes, glued_lines
from seatrial.timing.logs.shapes import NUMBERS, parse
from seatrial.timing.logs.terms import TermLines, is_adversary, is_generators_whole

_MAX_KINDS = 32
# A fraction or a percentage that is no part of a time stamp is a result.
_RESULT = re.compile(r"(?<![\d.])(?<!\d:)\d+(?:\.\d|%)")
_SAMPLING = re.compile(r"(?i)\b(?:sampling|generating)(?:[a-z ]{0,40}(?:\.\.\.|…|:))?\s*$")


class ByLine:
    """Sorts the lines of a log into kinds, and reads each kind as a source of its own."""

    def __init__(self) -> None:
        self.kinds: dict[str, LineKind] = {}
        self.skipping: Format | None = None
        self.epoch = ""
        self.echoes = Echoes()
        self._term_lines = TermLines()
        self._line = self._line_before = ""
        # A line has said in words that the loss is not finite.
        self.has_diverged = False
        self._follows_evaluation = False
        # The lines are indented under a heading such as "Validation:".
        self._is_in_evaluation = False
        # Under a heading with no colon, each loss comes once. So one of these that comes again is training's.
        self._keys_in_evaluation: set[str] | None = None
        # A line such as "Sampling..." has come since the last one of training, so a speed may be the sampler's.
        self._is_sampling = False
        # A line has given a time since the last one with a loss, or together with that loss.
        self._has_time = False
        # This is the last kind of line that counted a step or an epoch and had no loss.
        self._heading: LineKind | None = None
        # This counts the losses since a heading such as "Training", and is None before the first such heading.
        self._losses_under_heading: int | None = None
        # The loss scaler skips the first steps of a run, whose lines come before the first that shows their kind.
        self._early: deque[tuple[Layout, Sequence[str], Values, str]] = deque(maxlen=32)

    def feed(self, line: str) -> list[Sample]:
        """Parse one line, and return its samples and its mark."""
        layout, numbers = parse(line)
        if layout.losses and (lines := glued_lines(line)):
            return [sample for one in lines for sample in self.feed(one)]
        self._line_before, self._line = self._line, line
        was_skipping = self.skipping
        self.skipping = layout.begins or (None if was_skipping in layout.ends else was_skipping)
        if layout.epoch is not None and layout.step is None:
            self.epoch = numbers[layout.epoch]
        self._notice_evaluation(layout, line)
        if layout.says_training and not numbers:
            self._losses_under_heading = 0
        elif layout.losses and self._losses_under_heading is not None:
            self._losses_under_heading += 1
        self._is_sampling &= not (layout.losses or layout.counters or layout.says_training)
        if not layout.fields and not layout.losses and _SAMPLING.search(line):
            self._is_sampling = any(kind.layout.losses for kind in self.kinds.values())
        if was_skipping or self._is_in_evaluation or not layout.key:
            return []
        values = _values(layout, numbers, line)
        if layout.says_diverged:
            self.has_diverged = True
            return []
        is_named_time = layout.has_epoch_time or (STEP_TIME in values and is_plain(layout.fields[STEP_TIME]))
        if not (values or layout.shows_progress or layout.losses) or (self._is_sampling and not is_named_time):
            return []
        epoch = self.epoch if layout.epoch is None else numbers[layout.epoch]
        if self._follows_evaluation and self._belongs_to_evaluation(layout):
            return []
        # A rare loss that names no step may be the evaluation's, so it does not show that training has resumed.
        is_rare = 2 * (self.kinds[layout.key].lines if layout.key in self.kinds else 0) + 1 < self.echoes.steps
        self._follows_evaluation &= is_rare and bool(layout.losses) and not (layout.counters or layout.says_training)
        self._has_time = STEP_TIME in values or (self._has_time and not layout.losses)
        copies = max(self.echoes.copies(layout, numbers, values), is_diverged(values))
        samples = [sample for _ in range(copies) for sample in self._sort(layout, numbers, values.copy(), epoch)]
        joined = self._term_lines.feed(layout, numbers) if any(one.metric == LOSS for one in samples) else []
        return samples + [sample for one in joined for sample in self._read_joined(one, epoch)]

    def _read_joined(self, line: str, epoch: str) -> list[Sample]:
        """Return the samples of a line that joins the terms of a loss. It marks no step, since it was never printed."""
        layout, numbers = parse(line)
        if LOSS not in layout.fields or not layout.fields[LOSS].other_terms:
            return []
        samples: list[Sample] = []
        layout = replace(layout, key=f"joined {layout.key}")
        kind = self.kinds.get(layout.key) or self._new_kind(layout, samples)
        kind.heading = None if layout.counters else self._heading
        samples += kind.feed(layout, numbers, _values(layout, numbers, line), epoch)
        kind.marks = 0
        return [sample for sample in samples if sample.metric != STEP]

    def parts(self) -> list[LineKind]:
        """Return the kinds whose loss has a name of its own while another loss is printed about as often."""
        losses = {kind: kind.layout.fields[LOSS] for kind in self.kinds.values() if LOSS in kind.layout.fields}
        losses = {kind: loss for kind, loss in losses.items() if loss.rank <= names.COMPONENT}
        losses = {kind: loss for kind, loss in losses.items() if not kind.layout.is_loss_a_guess}
        # A line of several losses with no total is a rival of every name.
        rivals = {kind: loss.label for kind, loss in losses.items() if not is_adversary(loss.label)}
        rivals |= {kind: "" for kind in self.kinds.values() if LOSS in kind.layout.doubts}
        return [
            kind
            for kind, loss in losses.items()
            if loss.rank == names.COMPONENT
            and not (loss.other_terms or is_generators_whole(loss.name))
            and any(label != loss.label and one.lines >= max(2, 0.8 * kind.lines - 1) for one, label in rivals.items())
        ]

    def finish(self) -> list[Sample]:
        """Return the samples that only the end of the log decides."""
        return [sample for kind in self.kinds.values() for sample in kind.finish()]

    def _notice_evaluation(self, layout: Layout, line: str) -> None:
        """Note whether a line begins an evaluation, lies within one or ends one."""
        self._follows_evaluation |= layout.is_evaluation
        if layout.is_evaluation or (self._follows_evaluation and not (layout.losses or layout.counters)):
            for kind in self.kinds.values():
                kind.loop.notice(is_evaluation=layout.is_evaluation, has_result=bool(_RESULT.search(line)))
        is_indented = line.startswith((" ", "\t")) and not layout.counters
        has_colon = line.rstrip().endswith(":")
        if layout.is_evaluation and (has_colon or not (self._is_in_evaluation or _RESULT.search(line))):
            self._is_in_evaluation, self._keys_in_evaluation = True, None if has_colon else set()
            return
        keys = set() if self._keys_in_evaluation is None else self._keys_in_evaluation
        self._is_in_evaluation &= is_indented and not layout.says_training and layout.key not in keys
        keys.update([layout.key] if layout.losses else [])

    def _belongs_to_evaluation(self, layout: Layout) -> bool:
        """Return whether a line after an evaluation's is a part of it, and no line that a step still has to print."""
        if layout.counters or layout.says_training:
            return False
        is_spare, kind = self.echoes.since_step[layout.key] > 0, self.kinds.get(layout.key)
        # An epoch's time is often printed last, after the epoch's evaluation.
        if layout.has_epoch_time and not layout.losses:
            return self._has_time
        if not layout.losses:
            return is_spare or not any(layout.key in kind.added_keys for kind in self.kinds.values())
        # Training and evaluation each have a heading with one loss under it.
        if self._losses_under_heading == 2 and not NUMBERS.search(self._line_before):
            return True
        # A loss is only spare in a log that has one for each line that names a step.
        return is_spare and kind is not None and 1 < self.echoes.steps <= kind.lines <= self.echoes.steps + 1

    def _sort(self, layout: Layout, numbers: Sequence[str], values: Values, epoch: str) -> list[Sample]:
        """Give a line to its kind, and to the kinds with a loss if it has none. Return their samples."""
        samples: list[Sample] = []
        kind = next((kind for kind in self.kinds.values() if kind.key != layout.key and kind.is_like(layout)), None)
        if kind:
            if not is_diverged(values):
                values.pop(LOSS, None)
            return kind.feed(layout, numbers, values, epoch)
        usual = self.kinds.get(layout.key)
        if usual and layout.losses and usual.is_from_elsewhere(layout, numbers, epoch):
            layout = replace(layout, key=f"{layout.title} {layout.key}")
        kind = self.kinds.get(layout.key) or self._new_kind(layout, samples)
        if not layout.counters:
            kind.heading = self._heading
        elif not layout.losses and (layout.step is not None or not self._heading):
            self._heading = kind
        _drop_placeholder(kind, layout, numbers, values)
        # A time that names no step counts only beside a training line.
        own = {metric: value for metric, value in values.items() if metric != STEP_TIME or not layout.has_loose_time}
        if own or not layout.has_loose_time:
            samples += kind.feed(layout, numbers, own, epoch)
        if values and not layout.losses and LOSS not in values:
            is_numbered = bool(layout.counters or layout.format)
            for other in [other for other in self.kinds.values() if other.layout.losses or other.layout.is_heading]:
                # A line that names no step is known to belong to training only once it comes again.
                if not is_numbered and layout.key not in other.added_keys:
                    other.added_keys = (other.added_keys & self.kinds.keys()) | {layout.key}
                    samples += [sample for one in kind.last_lines for sample in other.add(*one)]
                samples += other.add(layout, numbers, values, epoch)
            if layout.has_loose_time:
                kind.last_lines.clear()
            (self._early if is_numbered else kind.last_lines).append((layout, numbers, values, epoch))
        elif layout.is_loss_a_guess:
            samples += self._share_speed(layout, numbers, values, epoch)
        return samples

    def _share_speed(self, layout: Layout, numbers: Sequence[str], values: Values, epoch: str) -> list[Sample]:
        """Give all but a guessed loss to the kinds with a named loss, and return their samples."""
        rest = {metric: value for metric, value in values.items() if metric not in (LOSS, GRAD_NORM)}
        named = [kind for kind in self.kinds.values() if kind.layout.losses and not kind.layout.is_loss_a_guess]
        return [sample for kind in named for sample in kind.add(layout, numbers, rest, epoch)]

    def _new_kind(self, layout: Layout, samples: list[Sample]) -> LineKind:
        """Begin a kind of line, and add to `samples` what earlier lines without a loss give it."""
        if len(self.kinds) == _MAX_KINDS:
            del self.kinds[min(self.kinds.values(), key=lambda kind: kind.lines).key]
        kind = self.kinds[layout.key] = LineKind(layout)
        for early in self._early if layout.losses or layout.is_heading else ():
            found = kind.feed(*early) if kind.is_like(early[0]) else kind.add(*early)
            samples += [sample for sample in found if sample.metric != STEP]
        # Where a trainer prints each line's end before its start, the first end stands on a line of its own.
        end, numbers = parse(self._line_before)
        is_end = NUMBERS.sub("#", self._line).endswith(NUMBERS.sub("#", self._line_before))
        if is_end and layout.losses and not end.losses and not end.counters:
            samples += kind.keep(kind.key, layout, _values(end, numbers, self._line_before), ())
        return kind


def _drop_placeholder(kind: LineKind, layout: Layout, numbers: Sequence[str], values: Values) -> None:
    """Remove a loss of null that stands where there is no loss yet, or in an evaluation's row. Any other is a nan.

    A loss of 0 at step 0 is the mean of no steps.
    """
    if values.get(LOSS, (1.0,))[0] == 0 == whole(numbers, layout.step) and not layout.format:
        del values[LOSS]
    is_null = LOSS in layout.fields and numbers[layout.fields[LOSS].position] in NULLS
    if is_null and (layout.has_evaluation or not kind.has_had_loss):
        values.pop(LOSS, None)


def _values(layout: Layout, numbers: Sequence[str], line: str) -> Values:
    """Return a line's values, with a loss of nan where the line shows in another way that the loss is not finite."""
    values = read_values(list(layout.fields.values()), numbers)
    if layout.format and layout.format.no_loss and re.search(layout.format.no_loss, line):
        values.pop(LOSS, None)
        values.pop(GRAD_NORM, None)
        return values | NAN_LOSS if whole(numbers, layout.nans) else values
    is_skipped = whole(numbers, layout.skipped)
    if LOSS in layout.fields:
        return values
    has_nan_norm = is_skipped == 0 and math.isnan(values.get(GRAD_NORM, (0.0,))[0])
    if whole(numbers, layout.nans) or has_nan_norm or layout.has_diverged_term(numbers):
        return values | NAN_LOSS
    values.pop(GRAD_NORM, None)
    return values
