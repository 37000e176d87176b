"""Parses numbers as logs print them, with their units and their resolution."""

import math
import re

# C libraries print nan(ind) and 1.#QNAN, and PaddleOCR pads with x.
_NOT_FINITE = r"1\.\#(?:[QS]NAN|IND|INF)\d*|(?i:nan(?:\(\w{0,12}\)|[qs]|x*)|inf(?:inity|x*))(?!(?!ms\b)[A-Za-z_])|∞"
NUMBER = (
    rf"[-+]?(?>{_NOT_FINITE}|(?:[1-9]\d{{0,2}}(?:,\d{{3}})+(?!\d)|\d+)(?:\.\d*)?(?:[eE][-+]?\d{{1,3}})?"
    r"|\.\d+(?:[eE][-+]?\d{1,3})?)"
)
NULLS = ("null", "None")
# With `unit_scale`, tqdm prints a count with three digits, as 7.00, 70.0, 700 and 7.00k.
SCALED_COUNT = r"(?:(?:\d\.\d\d|\d\d\.\d|\d{3})[kMG]|\d\.00|\d\d\.0|\d{3})"
UNIT = re.compile(
    r" ?(?:(?:[kKM] ?)?(?:(?:train(?:ing)?|src|tgt) )?(?:[a-z]+-)?[A-Za-z]*(?:/| per )(?:s|sec|second)(?:/\w+)?"
    r"|(?:[mµu]?s|m?secs?|(?:milli)?seconds?)"
    r"(?: ?(?:/| per ) ?\w++(?! time))?|(?i:k?[stwfiq]ps)|[KMG]i?B|[kKM]|G(?! [Ll]oss)|m"
    r"|mins?|minutes?|h|hours?|Hz|%)(?![\w/])(?!['\"]?[:=]| =)"
)
# Each unit is a power of ten times a factor, in seconds or bytes. Trainers that print MB and GB divide by 1024.
UNITS = {
    "": (0, 1),
    "s": (0, 1),
    "ms": (-3, 1),
    "us": (-6, 1),
    "µs": (-6, 1),
    "min": (0, 60),
    "k": (3, 1),
    "M": (6, 1),
    "MiB": (0, 2**20),
    "GiB": (0, 2**30),
}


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
    """Return the count that plain digits or a SCALED_COUNT stand for."""
    return round(float(text.replace("k", "e3").replace("M", "e6").replace("G", "e9")))


def inverse(value: float, resolution: float) -> tuple[float, float]:
    """Return the reciprocal of a value and the resolution of that, to turn a rate into a time or the reverse."""
    return (1 / value, resolution / value / value) if value else (math.inf, 0.0)
