"""Guesses the loss in a log that names none, as in "iter 20: 0.53".

The guess depends on a line's form and never on its values, so every run of a script gives the same one.
"""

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

    def __init__(self, key: str, name: str, position: int) -> None:
        super().__init__(key, "general", SAMPLE)
        self.fields[LOSS] = f"{name or 'a number with no name'}{GUESSED}"
        self.position = position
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
            fractions = (one for one in layout.loss_candidates if _FRACTION.search(numbers[one[0]]))
            if not (first := next(fractions, None)):
                return []
            if len(self._forms) == _MAX_FORMS:
                del self._forms[min(self._forms.values(), key=_lines).key]
            self._forms[key] = _Form(key, first[1], first[0])
        form = self._forms[key]
        counters = [numbers[at] for at in (counts if is_unnamed else layout.counters)]
        # Another rank's line names the same step.
        if (counters and counters == form.last_counters) or form.position >= len(numbers):
            return []
        form.last_counters = counters
        if is_unnamed:
            form.unnamed_counter.advance(whole(numbers, counts[-1]))
        text = numbers[form.position]
        return [] if text in NULLS else form.samples({LOSS: parse_number(text)})

    @property
    def best(self) -> Source | None:
        """Return the credible form with the most lines, or None."""
        forms = [one for one in self._forms.values() if one.unnamed_counter.is_credible]
        return max((one for one in forms if _lines(one) >= _FEWEST_LINES), key=_lines, default=None)


def _lines(form: _Form) -> int:
    """Return how many values a form has given."""
    return form.counts.get(LOSS, 0)
