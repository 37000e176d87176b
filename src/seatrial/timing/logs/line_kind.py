"""Collects the series of one kind of line, from its own values and from those that other lines add."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from seatrial.timing.logs import names
from seatrial.timing.logs.choices import FieldChoice, Reading, is_plain
from seatrial.timing.logs.counters import CounterCheck, UnnamedCounter
from seatrial.timing.logs.fields import (
    EPOCH,
    GRAD_NORM,
    LOSS,
    MEMORY,
    NAN_LOSS,
    SAMPLE,
    STEP,
    STEP_TIME,
    THROUGHPUT,
    Sample,
    Source,
    Values,
    is_diverged,
)
from seatrial.timing.logs.layout import Layout
from seatrial.timing.logs.loops import Loop, Place
from seatrial.timing.logs.numbers import parse_number, seconds_at, whole
from seatrial.timing.logs.ranks import RankDeduplicator
from seatrial.timing.logs.times import TimeCheck

# A rank may be this many logged steps behind another. A step that comes again later than that begins a new pass.
LAG = 8
# Lines that name neither a rank nor an epoch are more likely to start again than to lag.
_UNLABELLED_LAG = 2


class LineKind(Source):
    """Collects the series of one kind of line. Lines without a loss add the metrics that it lacks."""

    def __init__(self, layout: Layout) -> None:
        counter = STEP if layout.step is not None else SAMPLE if layout.epoch is None else EPOCH
        super().__init__(layout.key, layout.format.name if layout.format else "general", counter)
        self.layout = layout
        self.lines = 0
        self.has_had_loss = False
        self.loop = Loop()
        self.doubts |= layout.doubts
        is_labelled = layout.epoch is not None or layout.rank is not None or layout.format
        self.ranks = RankDeduplicator(LAG if is_labelled else _UNLABELLED_LAG)
        self.time: TimeCheck | None = None
        time = layout.fields.get(STEP_TIME)
        self.counter_check = CounterCheck(bool(time and time.rank >= names.VAGUE_TIME))
        # This kind of line counts the steps, if this one's lines count none.
        self.heading: LineKind | None = None
        # This is the time stamp of the last line, if the lines are headings.
        self._heading_clock: float | None = None
        self._unnamed_counter = UnnamedCounter()
        self._choice = FieldChoice()
        # These are this kind's last lines, which a kind with a loss that begins later still needs.
        self.last_lines: deque[tuple[Layout, Sequence[str], Values, str]] = deque(maxlen=4)
        # These are the keys of the kinds whose last lines this one has been given.
        self.added_keys: set[str] = set()
        self._wordings = deque([(layout.title, layout.names)], maxlen=16)
        self._rank: object = None
        self._last: tuple[object, ...] = ()
        self.total: int | None = None
        self._counter: int | None = None
        self._steps_of_line: int | None = None
        self._is_total_the_step = False
        self._earlier_steps = 0
        self._without_loss = self._most_without_loss = 0

    def feed(self, layout: Layout, numbers: Sequence[str], values: Values, epoch: str) -> list[Sample]:
        """Take a line of this kind, and return its mark and those of its samples that no other rank has given."""
        total = whole(numbers, layout.total)
        # In "batch 0/100" and then "batch 0/200", the first number is the epoch and the second is the step.
        if total and self.total is not None and total > self.total + 1 and epoch in ("", str(self._counter)):
            self._is_total_the_step |= whole(numbers, layout.step) == self._counter and self.lines == 1
        if self._is_total_the_step and layout.total is not None:
            layout = replace(layout, step=layout.total, total=None, counters=(*layout.counters, layout.total))
            total = self.total = None
        count = whole(numbers, layout.step)
        # One rank's header of the next epoch can come before another rank's line for the last step.
        if layout.epoch is None and self.ranks.ranks > 1 and count == self._counter:
            epoch = self.loop.last.epoch
        place = Place(epoch, count, total, layout.epoch is not None, layout.names)
        starts_again = self.ranks.ranks == 1 and self.loop.starts_again(place)
        if not self.loop.accepts(place, self.ranks.ranks > 1):
            return []
        if starts_again:
            self.ranks.forget_steps()
        self.total = total
        if layout.step is None:
            is_new = not self._is_repeat(layout, numbers, values)
            values = values if is_new or (is_diverged(values) and not self.has_diverged) else {}
        else:
            step = (epoch, *(numbers[at] for at in layout.counters))
            is_new = not self.ranks.has_seen(step)
            values = self.ranks.numbered(step, values)
        self.lines += is_new
        if is_new and layout.is_heading:
            self._heading_clock = seconds_at(layout.clock, numbers)
        marks = self.advance(whole(numbers, self.counter_position(layout))) if is_new else []
        if is_new and self._unnamed_counter.is_credible:
            counts = (whole(numbers, at) for at in reversed(layout.possible_counters))
            self._unnamed_counter.advance(next((count for count in counts if count is not None), None))
        if LOSS in values:
            self.has_had_loss = True
            self._most_without_loss, self._without_loss = max(self._most_without_loss, self._without_loss), 0
        elif is_new and LOSS in self.layout.fields and (layout.counters or self.has_had_loss):
            is_excused = layout.has_evaluation or (layout.format and layout.format.no_loss and LOSS in layout.fields)
            has_other_terms = self.layout.fields[LOSS].other_terms and layout.losses
            self._without_loss += not (is_excused or has_other_terms or whole(numbers, layout.skipped))
        self._check_parts(self.key, layout, numbers, values)
        passed = [(values, 0)] if layout.format else self.counter_check.add(values, self.steps_done)
        return [sample for one, at in passed for sample in self.keep(self.key, layout, one, numbers, at)] + marks

    def add(self, layout: Layout, numbers: Sequence[str], values: Values, epoch: str) -> list[Sample]:
        """Take a line of another kind that has no loss, and return its samples of the metrics that this kind lacks."""
        own = {metric for metric, field in self.layout.fields.items() if is_plain(field)}
        values = {metric: value for metric, value in values.items() if metric not in own}
        if self.counter == STEP and layout.has_epoch_time:
            values.pop(STEP_TIME, None)
        if values and layout.counters:
            values = self.ranks.numbered((epoch, *(numbers[at] for at in layout.counters)), values)
        elif values:
            values = self.ranks.unnumbered(values)
        self._check_parts(layout.key, layout, numbers, values)
        return self.keep(layout.key, layout, values, numbers)

    def finish(self) -> list[Sample]:
        """Return the times that are still held back, and nan if the loss has left the line for good."""
        held = self.counter_check.finish()
        samples = [sample for values, at in held for sample in self.keep(self.key, self.layout, values, (), at)]
        for metric in self.counter_check.refused & self.layout.fields.keys():
            self.doubts[metric] = f'"{self.layout.fields[metric].label}" rises in even, whole steps, like a counter'
        # Where the time that was chosen is refused only now, the next best field has its turn.
        for metric in STEP_TIME, STEP_TIME, THROUGHPUT, MEMORY:
            samples += [sample for reading in self._choice.choose(metric) for sample in self._take(reading)]
            samples += self._times(self.time.decide()) if self.time else []
        self.doubts |= self._choice.doubts
        if self.lines == 1 and self.ranks.ranks > 1 and self.layout.rank is None:
            self.doubts["later lines"] = f"all {self.ranks.ranks:,} name the same step, so they are taken as its ranks"
        if self.loop.left_out and LOSS in self.fields:
            self.fields[LOSS] += f", without {self.loop.left_out:,} like lines taken as an evaluation's"
        for metric in STEP_TIME, THROUGHPUT:
            if 0 < 4 * self.counts.get(metric, 0) < self.counts.get(LOSS, 0):
                self.fields[metric] += ", taken as training's though most of its lines lack it"
        if self._without_loss > max(1, self._most_without_loss) and not self.has_diverged:
            self.fields[LOSS] = f"{self.layout.fields[LOSS].label}, which the last {self._without_loss:,} lines lack"
            samples += self.samples(NAN_LOSS, self.steps_done)
        return samples

    def is_from_elsewhere(self, layout: Layout, numbers: Sequence[str], epoch: str) -> bool:
        """Return whether a line with this kind's key comes from another print statement, as an epoch's summary does.

        It has another title, or both lacks and adds fields, and its counter does not go on from this kind's.
        """
        own, wording = self.layout, (layout.title, layout.names)
        if layout.format or wording in self._wordings or len({title for title, _ in self._wordings}) > 1:
            return False
        counter, least = (
            whole(numbers, self.counter_position(layout)),
            (self._counter or 0) + (self._steps_of_line or 1),
        )
        goes_on = counter is not None and (epoch != self.loop.last.epoch or counter >= least)
        is_alike = layout.title == own.title and (layout.names <= own.names or layout.names >= own.names)
        # One line does not show yet what is usual. But a word before its title, as in "Summary: loss", sets it apart.
        if goes_on or is_alike or (self.lines < 2 and not layout.title.endswith(f" {own.title}")):
            self._wordings.append(wording)
            return False
        return True

    def is_like(self, layout: Layout) -> bool:
        """Return whether `layout` is this kind of line with its loss left out."""
        own, loss, other = self.layout, self.layout.fields.get(LOSS), layout.fields.get(LOSS)
        if not loss or names.words(loss.name) in layout.names or layout.key.split(":")[0] != own.key.split(":")[0]:
            return False
        if loss.other_terms or (other and not other.other_terms and names.words(other.name) not in own.names):
            return False
        shared = len(own.names & layout.names)
        return shared > 0 and 2 * shared >= len(own.names) - 1 and 3 * shared >= 2 * len(layout.names)

    def _check_parts(self, key: str, layout: Layout, numbers: Sequence[str], values: Values) -> None:
        """Rule out a time that is shorter than a pass on the same line, as the optimizer's step is."""
        if STEP_TIME in values and layout.parts_of_time and not self.time:
            time = layout.fields[STEP_TIME]
            own, *parts = (parse_number(numbers[at])[0] for at in (time.position, *layout.parts_of_time))
            if max(parts) > own and not time.is_inverted:
                self._choice.refuse(Reading(key, layout, time, values[STEP_TIME], None, None))
                self.doubts[STEP_TIME] = f'"{time.label}" is shorter than the forward or the backward pass'

    def _is_repeat(self, layout: Layout, numbers: Sequence[str], values: Values) -> bool:
        """Return whether a line that names no step is another rank's."""
        if layout.rank is not None:
            rank = numbers[layout.rank] if isinstance(layout.rank, int) else layout.rank
            self._rank = self._rank or rank
            return rank != self._rank
        last, self._last = self._last, (self.loop.last.epoch, values.copy())
        # Two steps can print the same loss, but hardly the same gradient norm, or many digits within an epoch.
        has_norm = 0 < values.get(GRAD_NORM, (0.0,))[0] < math.inf
        loss, resolution = values.get(LOSS, (1.0, 0.0))
        is_same_epoch = layout.epoch is not None and abs(loss) > 1000 * resolution
        return last == self._last and (has_norm or is_same_epoch)

    def counter_position(self, layout: Layout) -> int | None:
        """Return the position of the number by which lines of this kind count their progress, or None."""
        return layout.epoch if self.counter == EPOCH else layout.step

    def advance(self, counter: int | None) -> list[Sample]:
        """Take the counter of a new step's line, and return its mark."""
        # Epochs count only where each line has a new and whole one.
        if self.counter == EPOCH and (counter is None or counter == self._counter):
            self.counter, self._steps_of_line = SAMPLE, None
        if counter is None or self.counter == SAMPLE:
            return self.mark(self.steps_done + 1)
        if self._counter is None:
            self._earlier_steps = int(counter == 0)
        elif counter <= self._counter:
            unlogged = max(0, (self.total or 0) - self._counter - (counter == 0))
            self._earlier_steps = self.steps_done + unlogged + (counter == 0)
        last, self._counter = self._counter, counter
        self._steps_of_line = counter - last if last is not None and counter > last else max(counter, 1)
        return self.mark(self._earlier_steps + counter)

    def keep(self, key: str, layout: Layout, values: Values, numbers: Sequence[str], step: int = 0) -> list[Sample]:
        """Return the samples of a line's loss, and those that its other values release from the chosen fields.

        Values that were held back come with their `step`.
        """
        step = step or self.steps_done or 1
        losses = {metric: values[metric] for metric in (LOSS, GRAD_NORM) if metric in values}
        for metric in losses:
            field = layout.fields.get(metric)
            self.fields[metric] = field.label if field else self.fields.get(metric, "a line that reports nan")
        samples = self.samples(losses, step)
        steps_done, steps_of_line = self._progress()
        for metric, value in values.items():
            if metric not in losses and (field := layout.fields.get(metric)):
                clock = self._clock(layout, numbers) if metric == STEP_TIME and metric not in self.counts else None
                is_sure = is_plain(field) or (layout.has_meter and field.rank == names.VAGUE_TIME)
                rate = values.get(THROUGHPUT, (0.0,))[0] or (0.0 if THROUGHPUT in self.counts else None)
                progress = steps_done, clock, steps_of_line, self.lines
                total = seconds_at(layout.total_time, numbers)
                own = Reading(key, layout, field, value, *progress, rate, key != self.key, step, total)
                if metric == STEP_TIME and metric not in self.counts:
                    counts_epochs = self.lines > 1 and self._counting().counter == EPOCH
                    own = own._replace(left_per_step=layout.left_per_step(numbers), counts_epochs=counts_epochs)
                for reading in self._choice.add(own, bool(layout.format) or (key == self.key and is_sure)):
                    samples += self._take(reading)
        return samples

    def _clock(self, layout: Layout, numbers: Sequence[str]) -> float | None:
        """Return the seconds of a line's time stamp, or else of that on its step's heading, or None."""
        return seconds_at(layout.clock, numbers) if layout.clock else self._counting()._heading_clock

    def _counting(self) -> "LineKind":
        """Return the kind whose lines count this kind's progress."""
        return self.heading if self.heading and self.heading.lines == self.lines else self

    def _progress(self) -> tuple[int | None, int | None]:
        """Return the steps done and those since the last line, or None for each that no counter shows."""
        counting = self._counting()
        if counting.counter != STEP and self._unnamed_counter.is_credible and self.lines:
            return self._unnamed_counter.steps_done, self._unnamed_counter.steps_of_line
        return None if counting.counter == SAMPLE else counting.steps_done, counting._steps_of_line

    def _take(self, reading: Reading) -> list[Sample]:
        """Return the samples that a reading of a chosen field completes."""
        field = reading.field
        if field.metric != STEP_TIME:
            self.fields[field.metric] = field.label
            self.unit = field.rate_unit if field.metric == THROUGHPUT else self.unit
            return self.samples({field.metric: reading.value}, reading.step)
        if not self.time or self.time.first.origin != reading.origin:
            self.time = TimeCheck(reading)
        return [] if self.time.doubt else self._times(self.time.add(reading))

    def _times(self, times: Sequence[Reading]) -> list[Sample]:
        """Return the samples of the step times that have passed the check, and note where they came from."""
        if self.time and self.time.doubt:
            # The reason why the training line's own time is not read says the most.
            if not (self.time.first.is_added and STEP_TIME in self.doubts):
                self.doubts[STEP_TIME] = self.time.doubt
            self._choice.refuse(self.time.first)
        elif self.time and times:
            self.fields[STEP_TIME] = self.time.label
        return [sample for time in times for sample in self.samples({STEP_TIME: time.value}, time.step)]
