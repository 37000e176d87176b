"""Gives the rate of a progress bar to the lines that print a loss and no speed."""

from seatrial.timing.logs.by_frame import Rate
from seatrial.timing.logs.fields import STEP_TIME, THROUGHPUT, Sample
from seatrial.timing.logs.line_kind import LineKind

# A kind of line that has shown no speed of its own in so many lines has none.
_ENOUGH = 16


class BarRates:
    """Takes the bar's latest rate at each line of one kind, and holds back the first in case the lines have a speed."""

    def __init__(self, kind: LineKind) -> None:
        self._kind = kind
        self._last: Rate | None = None
        self._held: list[tuple[Rate, int]] = []
        self._is_used = False

    def add(self, rate: Rate) -> list[Sample]:
        """Take the latest rate as a line gives its loss, and return the samples that are now known."""
        if rate is not self._last and (not self._last or rate.unit == self._last.unit):
            self._last = rate
            self._held.append((rate, self._kind.steps_done))
        return self.release() if self._is_used or len(self._held) == _ENOUGH else []

    def release(self) -> list[Sample]:
        """Return the rates that are held back, if the bar moves between the lines and these have no speed."""
        kind, held, self._held = self._kind, self._held, []
        if not self._is_used and len(held) > 1 and not kind.counts.keys() & {STEP_TIME, THROUGHPUT}:
            least_sure = min((rate for rate, _ in held), key=lambda rate: rate.says_training)
            self._is_used, kind.unit, kind.fields[THROUGHPUT] = True, least_sure.unit, least_sure.label
        return [one for rate, step in held if self._is_used for one in kind.samples({THROUGHPUT: rate.value}, step)]
