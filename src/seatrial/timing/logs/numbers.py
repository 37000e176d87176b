"""Parses numbers as logs print them, and turns those of a field into a value with its resolution."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from seatrial.timing.logs.fields import GRAD_NORM, LOSS, Values

# C libraries print nan(ind) and 1.#QNAN, and PaddleOCR pads with x.
_NOT_FINITE = r"1\.\#(?:[QS]NAN|IND|INF)\d*|(?i:nan(?:\(\w{0,12}\)|[qs]|x*)|inf(?:inity|x*))(?!(?!ms\b)[A-Za-z_])|∞"
NUMBER = (
    rf"[-+]?(?>{_NOT_FINITE}|(?:[1-9]\d{{0,2}}(?:,\d{{3}})+(?!\d)|\d+)(?:\.\d*)?(?:[eE][-+]?\d{{1,3}})?"
    r"|\.\d+(?:[eE][-+]?\d{1,3})?)"
)
NULLS = ("null", "None")
# This is a whole count as tqdm prints it. With `unit_scale` it has three digits, as in 7.00, 70.0, 700 and 7.00k.
COUNT = r"(?:(?:\d\.\d\d|\d\d\.\d|\d{3})[kMG]|\d{1,12}(?:\.00?)?)"
UNIT = re.compile(
    r" ?(?:(?:[kKM] ?)?(?:(?:train(?:ing)?|src|tgt) )?(?:[a-z]+-)?[A-Za-z]*(?:/| per )(?:s|sec|second)(?:/\w+)?"
    r"|(?:[mµu]?s|m?secs?|(?:milli)?seconds?)"
    r"(?: ?(?:/| per ) ?\w++(?! time))?|(?i:k?[stwfiq]ps)|[KMG]i?B|[kKM]|G(?! [Ll]oss)|m"
    r"|mins?|minutes?|h|hrs?|hours?|Hz|%)(?![\w/])(?!['\"]?[:=]| =)"
)
# Each unit is a power of ten times a factor, in seconds or bytes. Trainers that print MB and GB divide by 1024.
UNITS = {
    "": (0, 1),
    "s": (0, 1),
    "ms": (-3, 1),
    "us": (-6, 1),
    "µs": (-6, 1),
    "min": (0, 60),
    "h": (0, 3600),
    "k": (3, 1),
    "M": (6, 1),
    "MiB": (0, 2**20),
    "GiB": (0, 2**30),
}


class Field(NamedTuple):
    """Says how one metric is read from the numbers of a line or a row."""

    metric: str
    position: int
    # This is the field's name and unit as the log has them.
    label: str
    # Of several fields for one metric, the one with the lowest rank counts.
    rank: int
    # This is a key of UNITS, or None for a time with no unit.
    scale: str | None = ""
    rate_unit: str = ""
    is_inverted: bool = False
    # The number at this position says how many steps a time covers.
    steps_position: int | None = None
    # A time such as 0:01:30 or 1m 30s consists of so many numbers.
    parts: int = 1
    # The numbers at these positions are added to the field's own.
    other_terms: tuple[int, ...] = ()

    @property
    def name(self) -> str:
        """Return the label without the remark on what was assumed."""
        return self.label.partition(", taken as")[0]


def read_values(fields: Sequence[Field], numbers: Sequence[str]) -> Values:
    """Return the values of these fields among the numbers of a line. A rate of 0 gives no time."""
    values: Values = {}
    for field in fields:
        value = parse_number(numbers[field.position], field.scale or "")
        for part in numbers[field.position + 1 : field.position + field.parts]:
            rest, resolution = parse_number(part)
            value = 60 * value[0] + rest, resolution
        terms = (parse_number(numbers[at], field.scale or "") for at in field.other_terms if numbers[at] not in NULLS)
        for term, resolution in terms:
            value = value[0] + term, value[1] + resolution
        if field.steps_position is not None:
            steps = parse_number(numbers[field.steps_position])[0]
            value = (value[0] / steps, value[1] / steps) if steps >= 1 else (-1.0, 0.0)
        if field.metric == LOSS or field.metric == GRAD_NORM:
            values[field.metric] = value
        # The first line of a run often has nan or inf where no time has been measured yet.
        elif 0 <= value[0] < float("inf") and (value[0] or not field.is_inverted):
            values[field.metric] = inverse(*value) if field.is_inverted else value
    return values


def parse_number(text: str, unit: str = "") -> tuple[float, float]:
    """Parse text that NUMBER matched, and return its value and the place value of its last digit.

    Times are converted to seconds, and sizes to bytes.
    """
    text = text.replace(",", "").lower()
    if "inf" in text or "∞" in text:
        return -math.inf if text[0] == "-" else math.inf, 0.0
    if "n" in text:
        return math.nan, 0.0
    digits, _, exponent = text.partition("e")
    power, factor = UNITS[unit]
    # Moving the decimal point keeps 525.698 ms at 0.525698, which a multiplication does not.
    power += int(exponent or 0)
    value = float(f"{digits}e{power}" if power else digits)
    resolution = 10.0 ** min(power - len(digits.partition(".")[2]), 308)
    return value * factor, resolution * factor


def parse_count(text: str) -> int:
    """Return the count that text which COUNT matched stands for."""
    return round(float(text.replace("k", "e3").replace("M", "e6").replace("G", "e9")))


def inverse(value: float, resolution: float) -> tuple[float, float]:
    """Return the reciprocal of a value and the resolution of that, to turn a rate into a time or the reverse."""
    return (1 / value, resolution / value / value) if value else (math.inf, 0.0)


def whole(numbers: Sequence[str], position: int | None) -> int | None:
    """Return the number at a position if it is a count, otherwise None."""
    text = "" if position is None else numbers[position].replace(",", "").removesuffix(".").removesuffix(".0")
    return int(text) if text.isdigit() and len(text) < 16 else None


def seconds_at(positions: Sequence[int], numbers: Sequence[str]) -> float | None:
    """Return the seconds of the time stamp or the duration at these positions, or None if the line has none."""
    if not positions or not numbers:
        return None
    seconds = 0.0
    for at in positions:
        # Python's logging puts a comma before the milliseconds.
        text = numbers[at].replace(",", ".", 1) if len(positions) > 1 else numbers[at]
        seconds = 60 * seconds + abs(parse_number(text)[0])
    return seconds if math.isfinite(seconds) else None
