"""Finds the loss of a log that calls nothing a loss, as the first unexplained number of a line if that number falls."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, pairwise

from seatrial.timing.logs.counters import UnnamedCounter
from seatrial.timing.logs.fields import LOSS, STEP, Sample, Values
from seatrial.timing.logs.layout import Layout
from seatrial.timing.logs.line_kind import LineKind
from seatrial.timing.logs.numbers import Field, parse_number, whole

_SAYS_TRAINING = re.compile(r"(?i)(?<![a-z])(?:train(?:ing|er)?|epochs?(?!\W+\d{7})|lr|learning.rate)(?![a-z])")
_MAX_GUESSES = 8
# So many first values decide. A long run of them is compared in groups, which also averages out their noise.
_MAX_VALUES, _MAX_GROUPS = 512, 64
# Values without a trend fall by so many standard errors once in 740 logs.
_LEAST_FALL = 3


class Guess(LineKind):
    """Reads a kind of line a second time, with one of its spare numbers as the loss."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.first_values: list[float] = []
        self.own_counter = UnnamedCounter()
        # The first values are all in, and do not behave like a loss.
        self.is_refuted = False

    @property
    def is_credible(self) -> bool:
        """Return whether the lines count their progress and the number behaves like a loss."""
        return (bool(self.layout.counters) or self.own_counter.is_credible) and _falls(self.first_values)


class UnnamedLosses:
    """Keeps a guess for each kind of line with a spare number. The guesses give no marks of progress."""

    def __init__(self) -> None:
        self.guesses: dict[str, Guess] = {}
        self._is_training = False

    def notice(self, line: str) -> None:
        """Take any line of the log, to learn whether the program trains at all."""
        self._is_training = self._is_training or bool(_SAYS_TRAINING.search(line))

    def feed(self, layout: Layout, numbers: Sequence[str], values: Values, epoch: str) -> list[Sample]:
        """Take a line without a loss, and return the samples that it gives to the guesses."""
        own = self._guess(layout, numbers)
        others = [one for one in self.guesses.values() if values and not (one.is_refuted or (own and one is own[0]))]
        samples = [sample for guess in others for sample in guess.add(layout, numbers, values, epoch)]
        if not own or own[0].is_refuted:
            return samples
        guess, layout = own
        loss = parse_number(numbers[layout.losses[0]])
        found = guess.feed(layout, numbers, values | {LOSS: loss}, epoch)
        if len(guess.first_values) < _MAX_VALUES and any(sample.metric == LOSS for sample in found):
            guess.first_values.append(loss[0])
            counts = (whole(numbers, at) for at in reversed(layout.possible_counters) if at < layout.losses[0])
            guess.own_counter.advance(next((count for count in counts if count is not None), None))
            guess.is_refuted = len(guess.first_values) == _MAX_VALUES and not guess.is_credible
        return samples + [sample for sample in found if sample.metric != STEP]

    def credible(self) -> list[Guess]:
        """Return the guesses that may be the loss."""
        return [guess for guess in self.guesses.values() if self._is_training and guess.is_credible]

    def _guess(self, layout: Layout, numbers: Sequence[str]) -> tuple[Guess, Layout] | None:
        """Return a line's guess, which may be a new one, and the line's layout with that loss. Or return None."""
        for position, name in layout.spare:
            key = f"{name or position} as the loss of {layout.key}"
            if key in self.guesses or "." in numbers[position]:
                loss = Field(LOSS, position, f"{name or 'a number with no name'}, taken as the loss since it falls", 0)
                fields = layout.fields | {LOSS: loss}
                own = replace(layout, key=key, fields=fields, losses=(position,), is_loss_a_guess=True)
                own = replace(own, has_loose_time=False)
                if key not in self.guesses:
                    if len(self.guesses) == _MAX_GUESSES:
                        del self.guesses[min(self.guesses.values(), key=lambda guess: guess.lines).key]
                    self.guesses[key] = Guess(own)
                return self.guesses[key], own
        return None


def _falls(values: Sequence[float]) -> bool:
    """Return whether values fall beyond chance by the Mann-Kendall test, and not as a schedule does."""
    values = [value for value in values if math.isfinite(value)]
    if len(values) < 3 or 0 in values or _is_schedule(values):
        return False
    size = math.ceil(len(values) / _MAX_GROUPS)
    groups = [sum(values[at : at + size]) for at in range(0, len(values) - size + 1, size)]
    count, falls = len(groups), sum((a > b) - (a < b) for a, b in combinations(groups, 2))
    return falls > _LEAST_FALL * math.sqrt(count * (count - 1) * (2 * count + 5) / 18)


def _is_schedule(values: Sequence[float]) -> bool:
    """Return whether values never rise, and mostly stand still, or fall evenly, or fall ever faster at first."""
    falls, shares = [a - b for a, b in pairwise(values)], [1 - b / a for a, b in pairwise(values)]
    is_even = any(max(steps) < 1.25 * min(steps) for steps in (falls, shares))
    gains_speed = all(a < b for a, b in pairwise(falls[:6]))
    return min(falls) >= 0 and (is_even or gains_speed or 2 * falls.count(0) > len(falls))
