"""Decides what a time in a log covers: one step, the steps between two lines, or the run so far.

Up to 8 values decide, and the first of these that fits counts:

1. Values that never fall, or that start again from 0, are a running total, whose differences are divided by the steps.
2. The lines' clock and step counter show what the time covers.
3. A time with another name, such as "model time", is not read, since it may be a part of the step.
4. It is one step's if a data time or its own running mean stands beside it, or if every step has a line.
5. It covers the steps between two lines if it is in proportion to them, or if the throughput shows that.
6. It is one step's if the time left agrees with that.
7. Otherwise the way it is printed decides, and the label says "taken as".

The size of a time does not decide what it covers, since two runs of one script may fall on both sides of any limit.

Where the training line counts only epochs, an epoch stands for a step.
"""

import re
from enum import Enum, auto
from itertools import pairwise
from statistics import median_low

from seatrial.timing.logs.choices import Reading
from seatrial.timing.logs.names import ELAPSED_TIME, EPOCH_TIME, MEAN, OTHER_TIME, VAGUE_TIME

# So many times of single steps rise in a row by chance once in 40,320 logs.
_ENOUGH = 8
_ENOUGH_IF_NAMED = 3
# Trainers hardly ever print their lines so many seconds apart.
_MOST_BETWEEN_LINES = 300
# Lines that are fewer steps apart than the first number rarely sum their times. From the second, most lines do.
_FEWEST_SUMMED, _MOSTLY_SUMMED = 10, 50
# Time stamps are cut to their last digit, so a stretch of fewer ticks confirms nothing.
_FEWEST_TICKS = 3
_TOO_LONG = "is too long for one step, by the lines' clock and step counter"
_MAY_BE_MANY = "may be the time of all the steps between two lines"


class Span(Enum):
    """Says what one value of a time field covers."""

    STEP = auto()
    LINE = auto()
    RUN = auto()


class _DoubtError(Exception):
    """Says why a field is not read, in words that go after its name."""


class TimeCheck:
    """Holds back the first values of a time field until they show what it covers, and turns them into step times."""

    def __init__(self, first: Reading) -> None:
        self.first, self._layout, self._field = first, first.layout, first.field
        self.label = first.field.label + (", inverted" if first.field.is_inverted else "")
        # The values are divided by this, which is 1000 where a time with no unit has turned out to be milliseconds.
        self.divisor = 1
        self._held: list[Reading] = []
        is_vague = first.field.rank >= VAGUE_TIME and not ("data time" in first.layout.names and first.layout.counters)
        self._is_apart = first.layout.has_loose_time or (first.is_added and is_vague)
        self._is_named = first.field.rank < VAGUE_TIME and first.field.scale is not None
        is_beyond_doubt = first.layout.format or first.field.is_inverted or first.field.steps_position is not None
        self._is_of_epoch = first.layout.has_epoch_time
        self._has_total = first.total_time is not None and not is_beyond_doubt
        is_unchecked = is_beyond_doubt or (first.clock is None and not self._has_total)
        self.span = Span.STEP if self._is_named and is_unchecked else None
        self._total: float | None = None
        self._steps_done: int | None = None
        if self._is_named and first.layout.format and first.layout.format.sums_time:
            self.span, self._total = Span.RUN, 0.0
        # This says why the field is not read.
        self.doubt: str | None = None

    def add(self, reading: Reading) -> list[Reading]:
        """Take a reading, and return those that are now understood, each with the time of one step as its value."""
        value, resolution = reading.value
        steps = reading.steps or 1
        if self.span is Span.RUN:
            before, self._total = self._total, value
            done_before, self._steps_done = self._steps_done, reading.steps_done
            # A total that goes on into a new epoch also covers the last steps of the one before.
            if before is not None and value >= before and done_before and reading.steps_done:
                steps = max(steps, reading.steps_done - done_before)
            # A total that starts again may be a time of day at midnight.
            if before is None or (value < before and self._field.parts > 1):
                return []
            value = round(value - before, 12) if value >= before else value
        if self.span:
            divisor = self.divisor * (1 if self.span is Span.STEP else steps)
            return [reading._replace(value=(value / divisor, resolution / divisor))]
        before = self._held[-1].value[0] if self._held else None
        self._held.append(reading)
        # A running total with few digits can stand still.
        is_fine = self._field.rank != ELAPSED_TIME and 100 * resolution <= value and resolution < 1
        is_level = before is not None and (value < before or (value == before and is_fine and bool(self._field.scale)))
        is_clear = self._field.rank < VAGUE_TIME or (is_level and (self._layout.has_meter or (reading.steps or 1) == 1))
        # A time with no unit may have lost its trailing zeros, so later values have to show its digits.
        is_clear &= bool(self._field.scale) or resolution < (1 if self._field.rank < VAGUE_TIME else 0.1)
        is_clear &= reading.clock is None and not (self._is_apart or self._has_total)
        is_full = len(self._held) == (_ENOUGH_IF_NAMED if self._is_named and not self._has_total else _ENOUGH)
        return self.decide() if is_full or is_clear else []

    def decide(self) -> list[Reading]:
        """Accept or refuse the field by its values so far, and return those that were held back if it is accepted."""
        if not self._held:
            return []
        self._is_of_epoch |= self._held[-1].counts_epochs and self._field.rank >= VAGUE_TIME
        try:
            self._check_total()
            self.span, remark = self._span()
        except _DoubtError as doubt:
            self.doubt, self._held = f'"{self._field.label}" {doubt}', []
            return []
        is_epoch = self._is_of_epoch and (self._gap() or self._is_apart or self._field.rank == EPOCH_TIME)
        self.label += remark.replace("step", "epoch") if is_epoch else remark
        # The first line of a resumed run does not cover all the steps that it counts.
        first = self._held[0]._replace(steps=min(self._held[0].steps or 1, self._gap() or 1))
        held, self._held = [first, *self._held[1:]], []
        return [value for reading in held for value in self.add(reading)]

    def _check_total(self) -> None:
        """Refuse the field if a total time beside it falls more often than a running total does, once an epoch."""
        totals = [one.total_time for one in self._held if one.total_time is not None]
        if 4 * sum(b < a for a, b in pairwise(totals)) >= max(1, len(totals)):
            raise _DoubtError("may be a part of the total time beside it, which is no running total")

    def _check_form(self, has_clock: bool) -> None:
        """Refuse a time that does not go with the training lines, or whose unit nothing can show."""
        held = self._held
        if self._field.rank == EPOCH_TIME and self._layout.step is not None:
            raise _DoubtError("is the time of an epoch")
        if self._is_apart and (len(held) < 3 or held[-1].lines - held[1].lines != len(held) - 2):
            raise _DoubtError("does not come once with each training line")
        is_whole = all(reading.value[1] >= 1 for reading in held)
        is_total = held[-1].value > held[0].value and self._is_running_total()
        if is_whole and not (self._field.scale or has_clock or self._is_of_epoch or is_total):
            raise _DoubtError("has no unit")

    def _span(self) -> tuple[Span, str]:
        """Return what the values cover, and words for what was worked out or assumed. The clock has the first say."""
        field = self._field
        clock, if_of_steps, if_of_lines = self._sums()
        if self._is_named:
            if if_of_steps > 1.5 * (clock + self._tick()) and self._fits(if_of_lines, clock):
                raise _DoubtError(_TOO_LONG)
            return Span.STEP, ""
        self._check_form(has_clock=bool(clock))
        # A meter's smoothed time may rise slowly.
        is_smoothed = self._layout.has_meter and self._held[-1].value[0] < 1.5 * self._held[0].value[0]
        if field.rank >= VAGUE_TIME and self._is_running_total() and not (is_smoothed and field.rank == VAGUE_TIME):
            return self._divided(Span.RUN, "as differences", "never falls, like the time since the start")
        for divisor, unit in ((1, ""),) if field.scale else ((1, " in seconds"), (1000, " in milliseconds")):
            seconds, least = if_of_steps / divisor, 0.85 if field.rank == OTHER_TIME else 0.6
            if self._fits(seconds, clock, least) and abs(seconds - clock) <= abs(if_of_lines / divisor - clock):
                self.divisor = divisor
                return Span.STEP, f", one step's{unit} by the lines' clock"
        if field.rank == OTHER_TIME and field.scale and self._fits(if_of_lines, clock, 0.85):
            return self._divided(Span.LINE, "the time between two lines by their clock", _TOO_LONG)
        # A mean that includes the warm-up is longer than the clock allows, which no part of a step would be.
        if field.rank == OTHER_TIME and not (self._layout.has_meter and 0 < clock < if_of_steps and field.scale):
            raise _DoubtError("may be the time of a part of the step")
        return self._span_within_clock()

    def _span_within_clock(self) -> tuple[Span, str]:
        """Return what the values cover where the clock only limits them, as when pauses have stretched it."""
        field = self._field
        clock, if_of_steps, if_of_lines = self._sums()
        most = 1.5 * (clock + self._tick())
        if not field.scale and if_of_lines > most and 50 * most < if_of_steps < 1000 * most:
            self.divisor = 1000
            return Span.STEP, ", taken as one step's in milliseconds by the lines' clock"
        if if_of_steps > most and not self._layout.has_meter:
            if field.rank >= VAGUE_TIME and self._fits(if_of_lines, clock):
                return self._divided(Span.LINE, "the time between two lines by their clock", _TOO_LONG)
            if field.rank >= VAGUE_TIME and clock < _FEWEST_TICKS * self._tick() and if_of_lines <= most:
                return self._divided(Span.LINE, "taken as the time between two lines", _TOO_LONG)
            # A mean that includes the warm-up misses the clock by far less than a line's time would.
            if not self._may_count_samples() and if_of_steps > 2 * most:
                raise _DoubtError(_TOO_LONG)
        return self._span_by_form(is_within_clock=0 < if_of_steps <= 2 * most)

    def _span_by_form(self, is_within_clock: bool) -> tuple[Span, str]:
        """Return what the values most likely cover, going by their name and digits, and words for that assumption."""
        field, gap = self._field, self._gap() or 1
        resolution = min(reading.value[1] for reading in self._held)
        unit = "" if field.scale else ", taken as seconds"
        is_one = field.rank < VAGUE_TIME or field.rank == EPOCH_TIME or self._layout.has_meter
        if not (is_one or is_within_clock) and gap > 1:
            if field.scale and (evidence := self._why_of_a_line()):
                return Span.LINE, f", the time between two lines by {evidence}, divided by the steps"
            if self._fits_time_left(1):
                return Span.STEP, f"{unit}, taken as one step's by the ETA"
            if self._fits_time_left(gap) or self._is_printed_as_a_sum(gap, resolution):
                return self._divided(Span.LINE, "taken as the time between two lines", _MAY_BE_MANY)
        if is_one:
            return Span.STEP, unit
        # A plain "t", or a "dt" that never changes, is more likely a simulation's.
        is_setting = field.label == "t" or (field.label == "dt" and len({one.value for one in self._held}) == 1)
        # A number with one decimal or none is as often in milliseconds.
        is_coarse = resolution >= (1 if is_within_clock else 0.1) and not self._is_of_epoch
        if not field.scale and (is_setting or is_coarse):
            raise _DoubtError("has no unit")
        if len(self._held) < 2 or (self._gap() is None and field.rank == ELAPSED_TIME and not self._is_of_epoch):
            raise _DoubtError(_MAY_BE_MANY)
        return Span.STEP, unit + ("" if self._gap() == 1 and not self._is_of_epoch else ", taken as one step's")

    def _is_printed_as_a_sum(self, gap: int, resolution: float) -> bool:
        """Return whether a time is printed like that of many steps. One step's is given to the millisecond or so."""
        field = self._field
        if field.rank == ELAPSED_TIME:
            return True
        if field.scale in ("ms", "us") or re.search(MEAN, field.label.lower()):
            return False
        # Six decimals or more are a language's default, which says nothing about the time.
        if gap >= _MOSTLY_SUMMED and (field.scale or resolution < 5e-6):
            return True
        return resolution >= (0.01 if gap >= _FEWEST_SUMMED else 0.1)

    def _fits_time_left(self, steps: int) -> bool:
        """Return whether the steps that remain would take about as long as the lines say, if so many take each time."""
        shares = [one.value[0] / steps / one.left_per_step for one in self._held[1:] if one.left_per_step]
        return len(shares) > 1 and 0.7 < median_low(shares) < 1.3

    def _why_of_a_line(self) -> str | None:
        """Return what shows, without a clock, that each value covers the steps since the last line, or None."""
        later = [(one.value[0], one.steps, one.rate or 0) for one in self._held[1:] if one.steps]
        times, steps = [time / steps for time, steps, _ in later], [steps for _, steps, _ in later]
        is_uneven = len(set(steps)) < len(steps) and max(steps) >= 5 * min(steps)
        if is_uneven and max(times) * min(later)[0] < max(later)[0] * min(times):
            return "their uneven steps"
        # A batch is mostly a power of two, and the steps between two lines are mostly not.
        batches = [time * rate / steps for time, steps, rate in later if steps >= 20 and steps.bit_count() > 1]
        is_batch = any(all(abs(batch / 2**power - 1) < 0.005 for batch in batches) for power in range(3, 13))
        return "the throughput" if len(batches) > 1 and is_batch else None

    def _divided(self, span: Span, remark: str, doubt: str) -> tuple[Span, str]:
        """Return a span of many steps and its words, if the log has no rate and the values give a fine enough time."""
        last, values = self._held[-1], [reading.value[0] for reading in self._held]
        if len(values) < 3 or last.steps is None or last.rate is not None or self._may_count_samples():
            raise _DoubtError(doubt)
        times = [b - a for a, b in pairwise(values) if b >= a] if span is Span.RUN else values[1:]
        usual, digit = median_low(times or [0]), last.value[1]
        # A running mean can rise for a while too, but by little, and unevenly or by very little.
        is_mean = span is Span.RUN and self._field.rank < ELAPSED_TIME and max(values) < min(1.5 * values[0], 1000)
        is_mean &= len(times) < _ENOUGH - 1 or 500 * usual < values[0] or max(times[1:]) >= 1.5 * min(times[1:])
        is_coarse = span is Span.RUN and usual < 2 * digit
        is_coarse |= not self._field.scale and digit >= 1 and usual >= _MOST_BETWEEN_LINES
        if is_mean or is_coarse or (self._field.rank == OTHER_TIME and span is Span.RUN):
            raise _DoubtError(doubt)
        return span, f"{'' if self._field.scale else ', taken as seconds'}, {remark}, divided by the steps"

    def _gap(self) -> int | None:
        """Return the usual number of steps between two lines, or None if the lines do not count steps."""
        done = [reading.steps_done for reading in self._held if reading.steps_done is not None]
        return median_low([b - a for a, b in pairwise(done)]) if len(done) > 1 else None

    def _may_count_samples(self) -> bool:
        """Return whether a counter with no name rises by a multiple of a usual batch size, and by no round number."""
        gap = self._gap() or 1
        return not self._layout.names_step and gap % 32 == 0 and str(gap).rstrip("0") not in ("1", "2", "4", "5")

    def _sums(self) -> tuple[float, float, float]:
        """Return the seconds that passed by the clock, and those if each value is one step's, and if it is a line's.

        All three are 0 unless the lines have a step counter and a clock that does not go back.
        """
        clock = if_of_steps = if_of_lines = 0.0
        for a, b in pairwise(self._held):
            if a.clock is None or b.clock is None or a.steps_done is None or b.steps_done is None or b.clock < a.clock:
                return 0, 0, 0
            clock += b.clock - a.clock
            if_of_steps += b.value[0] * (b.steps_done - a.steps_done)
            if_of_lines += b.value[0]
        return clock, if_of_steps, if_of_lines

    def _is_running_total(self) -> bool:
        """Return whether the values rise as a sum does, up to the first that falls."""
        values = [reading.value[0] for reading in self._held]
        rises = [b - a for a, b in pairwise(values)]
        fall = next((at for at, rise in enumerate(rises) if rise < 0), None)
        rises = rises[:fall]
        is_even = bool(rises) and max(rises) < 1.5 * min(rises)
        grows_from_zero = is_even and values[0] < 1.5 * rises[0]
        # A total may start again with each epoch.
        if fall is not None:
            return len(rises) > 1 and grows_from_zero
        if rises and (self._field.rank == ELAPSED_TIME or self._held[0].value[1] >= 1 or not values[0]):
            return True
        is_long = len(values) == _ENOUGH and sum(rise > 0 for rise in rises) > 1
        return is_long or grows_from_zero or (is_even and len(rises) > 1)

    def _tick(self) -> float:
        """Return the seconds to which the lines' clock is cut, or a hundredth if it is finer than that."""
        clocks = [reading.clock or 0 for reading in self._held]
        return next((10**-places for places in (0, 1) if all(round(one, places) == one for one in clocks)), 0.01)

    def _fits(self, seconds: float, clock: float, least: float = 0.6) -> bool:
        """Return whether so many seconds of training explain from the share `least` to all of a stretch of clock."""
        tick = self._tick()
        return clock >= _FEWEST_TICKS * tick and least * (clock - tick) <= seconds <= 1.25 * (clock + tick)
