"""Gives the rate of a progress bar to the lines that print a loss and no speed."""

from seatrial.timing.logs.by_frame import UNNAMED, Bar
from seatrial.timing.logs.fields import STEP_TIME, THROUGHPUT, Sample
from seatrial.timing.logs.line_kind import LineKind

# A kind of line that has shown no speed of its own in so many lines has none.
_ENOUGH = 16


class BarRates:
    """Takes the bar's latest rate at each line of one kind, and holds back the first in case the lines have a speed."""

    def __init__(self, kind: LineKind) -> None:
        self._kind = kind
        self._bar: Bar | None = None
        self._bar_steps = 0
        self._held: list[tuple[tuple[float, float], int]] = []
        self._is_used = False

    def add(self, bar: Bar) -> list[Sample]:
        """Take the bar that best shows training as a line gives its loss, and return the samples that are now known."""
        if bar is not self._bar and not self._is_used:
            self._bar, self._bar_steps, self._held = bar, 0, []
        if bar is self._bar and bar.rate and bar.steps_done > self._bar_steps:
            self._bar_steps = bar.steps_done
            self._held.append((bar.rate, self._kind.steps_done))
        return self.release() if self._is_used or len(self._held) == _ENOUGH else []

    def release(self) -> list[Sample]:
        """Return the rates that are held back, if the bar moves between the lines and these have no speed."""
        kind, bar, held, self._held = self._kind, self._bar, self._held, []
        has_speed = kind.counts.keys() & {STEP_TIME, THROUGHPUT}
        self._is_used |= not has_speed and len(held) > 1
        if not bar or not self._is_used:
            return []
        remark = ", taken as that of training" if bar.standing[0] == UNNAMED else ""
        kind.unit, kind.fields[THROUGHPUT] = bar.unit, f"the bar's rate{remark}"
        return [sample for rate, step in held for sample in kind.samples({THROUGHPUT: rate}, step)]
