"""Keeps one line of each step where several ranks, or several handlers of a logger, write to one log."""

import re
from collections import Counter
from collections.abc import Sequence

from seatrial.timing.logs.fields import GRAD_NORM, LOSS, Values, is_diverged
from seatrial.timing.logs.layout import Layout
from seatrial.timing.logs.shapes import parse

_MAX_KINDS = 64
_NUMBER = r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"
_OPENING = re.compile(r"[^\d-]+")


def glued_lines(line: str) -> list[str]:
    """Return the lines of several ranks that stand together in this one, or none.

    Python's `print` writes its line break apart from its text under torchrun, so ranks in step often come between them.
    """
    opening = _OPENING.match(line)
    if not opening or line.find(opening[0], 1) < 0:
        return []
    shape = re.sub(_NUMBER, "0", line)
    unit = shape[: (shape * 2).find(shape, 1)]
    lines = re.findall(re.escape(unit).replace("0", _NUMBER), line) if unit != shape else []
    return lines if len(lines) > 1 and (parse(lines[0])[0].counters or parse(lines[0])[0].rank is not None) else []


class RankDeduplicator:
    """Keeps the first of the lines that several ranks print for one step."""

    def __init__(self, lag: int) -> None:
        self._lag = lag
        self._recent: dict[object, Values] = {}
        self._copies: dict[object, int] = {}
        self.ranks = 1
        self._since_kept: Counter[str] = Counter()

    def numbered(self, step: object, values: Values) -> Values:
        """Return those values of a line that no earlier line gave for the same step, and any newly diverged loss."""
        known = self._recent.get(step)
        if known is None:
            self._recent[step] = values.copy()
            if len(self._recent) > self._lag:
                oldest = next(iter(self._recent))
                del self._recent[oldest]
                self._copies.pop(oldest, None)
            return values
        new = {metric: value for metric, value in values.items() if metric not in known}
        if LOSS in values and LOSS in known:
            self._copies[step] = self._copies.get(step, 1) + 1
            self.ranks = max(self.ranks, self._copies[step])
            # One rank that diverges must not hide behind the others.
            if is_diverged(values) and not is_diverged(known):
                new[LOSS] = values[LOSS]
        if LOSS not in new:
            new.pop(GRAD_NORM, None)
        known.update(new)
        return new

    def unnumbered(self, values: Values) -> Values:
        """Return the values of a line that names no step, or nothing if it is taken for another rank's repeat.

        Such lines are taken to come as many times as those that name their step.
        """
        kind = next(iter(values))
        if 0 < self._since_kept[kind] < self.ranks and not is_diverged(values):
            self._since_kept[kind] += 1
            return {}
        self._since_kept[kind] = 1
        return values

    def forget_steps(self) -> None:
        """Begin a new pass, whose steps are no repeats of the recent ones."""
        self._recent.clear()
        self._copies.clear()

    def has_seen(self, step: object) -> bool:
        """Return whether a recent line named this step."""
        return step in self._recent


class Echoes:
    """Finds the copies among lines that name no step, by the line that does, or else by their equal values."""

    def __init__(self) -> None:
        self.has_found = False
        # This counts the lines of each kind since the last step was named.
        self.since_step: Counter[str] = Counter()
        self.steps = 0
        self._step: object = None
        self._headings = 0
        # These are each kind's last fields and values, and whether its lines have all come in equal pairs.
        self._last: dict[str, tuple[object, Values, bool]] = {}

    def copies(self, layout: Layout, numbers: Sequence[str], values: Values) -> int:
        """Return how often a line counts: 0 for a copy, and 2 if the line before was wrongly taken for one."""
        key = layout.key
        if layout.step is not None:
            if (step := (key, [numbers[at] for at in layout.counters])) != self._step:
                self._step, self._headings, self.steps = step, 0, self.steps + 1
                self.since_step.clear()
            # The copies of a line with a loss are counted by its own kind.
            self._headings += not layout.losses
            return 1
        if layout.rank is not None or not values or (key not in self._last and len(self._last) == _MAX_KINDS):
            return 1
        self.since_step[key] += 1
        line, (fields, last, was_paired) = self.since_step[key], self._last.get(key, (None, {}, True))
        # Two handlers may differ in their prefixes. Few digits can be equal by chance.
        value, resolution = values.get(LOSS) or next(iter(values.values()))
        is_same = values == last and abs(value) > 100 * resolution and not layout.counters and self.steps < 2
        is_copy = 1 < line <= self._headings or (
            is_same and (fields != layout.fields or (was_paired and line % 2 == 0))
        )
        is_constant = was_paired and line == 3 and is_same and not is_copy
        self._last[key] = layout.fields, values.copy(), was_paired and not is_constant and (is_copy or line % 2 == 1)
        self.has_found |= is_copy
        return 0 if is_copy else 1 + is_constant
