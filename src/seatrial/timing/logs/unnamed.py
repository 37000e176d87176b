"""Guesses the loss in a log that names none, as in "iter 20: 0.53".

The guess depends on a line's form and never on its values, so every run of a script gives the same one.
"""

import math
import re

from seatrial.timing.logs.counters import UnnamedCounter
from seatrial.timing.logs.fields import GUESSED, LOSS, SAMPLE, Sample, Source
from seatrial.timing.logs.numbers import NULLS, NUMBER, parse_number, whole
from seatrial.timing.logs.shapes import parse

_FEWEST_LINES, _MAX_FORMS = 5, 32
_FRACTION = re.compile(r"\d\.\d|\de[-+]?\d|(?i:\b(?:nan|inf)\b)")
# This is what `print(loss)` gives.
_ALONE = re.compile(rf"\s*(?:{NUMBER}|[Tt]ensor\({NUMBER}(?:, \w+=[^,]+)*\))\s*", re.ASCII)


class _Form(Source):
    """Collects one number from the lines of one form."""

    def __init__(self, key: str, fractions: list[tuple[int, str]], numbers: int) -> None:
        """`fractions` are the positions and names of the line's candidates, among so many `numbers`."""
        super().__init__(key, "general", SAMPLE)
        self.positions = [position for position, _ in fractions]
        # The label tells this number from one that another version of the line has in its place.
        self.fields[LOSS] = (fractions[0][1] or f"number {self.positions[0] + 1} of {numbers} in its line") + GUESSED
        self.unnamed_counter = UnnamedCounter()
        self.last_counters: list[str] = []


class UnnamedLoss:
    """Takes the likeliest fraction from each line that counts its progress, or that holds nothing else."""

    def __init__(self) -> None:
        self._forms: dict[str, _Form] = {}

    def feed(self, line: str) -> list[Sample]:
        """Take a line that is no bar's, and return the sample that it gives, if any."""
        if not _FRACTION.search(line):
            return []
        layout, numbers = parse(line)
        is_unnamed = not (layout.counters or _ALONE.fullmatch(line))
        counts = [at for at in layout.possible_counters if numbers[at].isdigit()]
        if not layout.loss_candidates or (is_unnamed and not counts):
            return []
        key = f"guess {layout.title} {layout.loss_candidates[0]}"
        if key not in self._forms:
            if not (fractions := [one for one in layout.loss_candidates if _FRACTION.search(numbers[one[0]])]):
                return []
            if len(self._forms) == _MAX_FORMS:
                del self._forms[min(self._forms.values(), key=_lines).key]
            self._forms[key] = _Form(key, fractions, len(numbers))
        form = self._forms[key]
        counters = [numbers[at] for at in (counts if is_unnamed else layout.counters)]
        # Another rank's line names the same step.
        if (counters and counters == form.last_counters) or max(form.positions) >= len(numbers):
            return []
        form.last_counters = counters
        if is_unnamed:
            form.unnamed_counter.advance(whole(numbers, counts[-1]))
        if numbers[form.positions[0]] in NULLS:
            return []
        # The loss may be any of the candidates, so one that is not finite counts.
        values = [parse_number(numbers[at]) for at in form.positions if numbers[at] not in NULLS]
        return form.samples({LOSS: min(values, key=lambda value: math.isfinite(value[0]))})

    @property
    def best(self) -> Source | None:
        """Return the credible form with the most lines, or None."""
        forms = [one for one in self._forms.values() if one.unnamed_counter.is_credible]
        return max((one for one in forms if _lines(one) >= _FEWEST_LINES), key=_lines, default=None)


def _lines(form: _Form) -> int:
    """Return how many values a form has given."""
    return form.counts.get(LOSS, 0)
