"""Recognises counters by their values, both where they have no name and where they stand in place of a metric."""

from seatrial.timing.logs.fields import GRAD_NORM, LOSS, STEP_TIME, THROUGHPUT, Values

# So many whole numbers that rise evenly are a counter. At the end of a log, fewer have to do.
_ENOUGH, _ENOUGH_AT_END = 5, 3
# A larger first number is more likely a time stamp than a step.
_MAX_FIRST_STEP = 10**7


class UnnamedCounter:
    """Counts steps by a number such as the 20 in "[20] loss 0.5", unless its first values fail to rise evenly."""

    def __init__(self) -> None:
        self.is_credible = True
        self.steps_done = self.steps_of_line = self._lines = self._last = 0

    def advance(self, counter: int | None) -> None:
        """Take the number from a new line, or None if that line has no such whole number."""
        rise = (counter or 0) - self._last
        self._lines, self._last = self._lines + 1, counter or 0
        if self._lines == 1:
            self.is_credible = counter is not None and counter < _MAX_FIRST_STEP
        # The second line may follow step 1, and so come one step early.
        elif self._lines <= _ENOUGH:
            self.is_credible &= rise > 0 and (self._lines < 4 or rise == self.steps_of_line)
        self.steps_of_line = rise if rise > 0 else self.steps_of_line or 1
        self.steps_done += self.steps_of_line


class CounterCheck:
    """Holds back the first values of each metric while they are whole numbers that rise evenly, as in "loss 7"."""

    def __init__(self, time_may_be_total: bool) -> None:
        """Leave the time unchecked if it may be a running total, which rises evenly too."""
        metrics = (LOSS, THROUGHPUT) if time_may_be_total else (LOSS, STEP_TIME, THROUGHPUT)
        self._held: dict[str, list[tuple[Values, int]]] = {metric: [] for metric in metrics}
        # These are the metrics whose field has turned out to be a counter.
        self.refused: set[str] = set()

    def add(self, values: Values, step: int) -> list[tuple[Values, int]]:
        """Take a line's values, and return those of this and earlier lines that are no counter's, with their steps."""
        passed: list[tuple[Values, int]] = []
        for metric in [metric for metric in self._held if metric in values]:
            held, (value, resolution) = self._held[metric], values[metric]
            series = [*(one[metric][0] for one, _ in held), value]
            rises = {after - before for before, after in zip(series, series[1:], strict=False)}  # noqa: RUF007
            if metric in self.refused:
                # A value that is not finite has no resolution, and is never hidden.
                values = {name: one for name, one in values.items() if name != metric or not resolution}
            elif resolution == 1 and len(rises) < 2 and all(rise > 0 for rise in rises):
                own = (LOSS, GRAD_NORM) if metric == LOSS else (metric,)
                held.append(({name: one for name, one in values.items() if name in own}, step))
                values = {name: one for name, one in values.items() if name not in own}
                if len(held) == _ENOUGH:
                    self.refused.add(metric)
            else:
                passed += self._held.pop(metric)
        return [*passed, (values, step)]

    def finish(self) -> list[tuple[Values, int]]:
        """Return the values that are still held back and are too few to be called a counter."""
        held, self._held = self._held, {}
        self.refused |= {metric for metric, lines in held.items() if len(lines) >= _ENOUGH_AT_END}
        return [values for metric, lines in held.items() if metric not in self.refused for values in lines]
