"""A `match` for a log in no known format."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from seatrial.analysis.logs.fields import LOSS, STEP_TIME, THROUGHPUT
from seatrial.analysis.logs.numbers import NUMBER

MAX_LINES = 20_000
_MAX_WIDTH = 500
_MAX_CANDIDATES = 1000
_GROUP = r"([-+]?[\d.]+(?:[eE][-+]?\d+)?|-?nan|-?inf)"
_GROUP_WITH_COMMAS = r"([\d,]*\d(?:\.\d+)?)"
_NUMBER = re.compile(rf"(?<![\w.])(?<!\d[-:/,]){NUMBER}(?![:/.-]?\d)", re.ASCII)
# Up to three words and the punctuation that leads to the number, and the unit after it.
_LABEL = re.compile(r"(?<![\w/-])((?:[A-Za-z][\w/()-]* ){0,2}[A-Za-z][\w/()-]*)([\"' ]*[:=]?[\"'\[ \t]*)$", re.ASCII)
_UNIT = re.compile(r" ?(?:[A-Za-z]+/[A-Za-z]+|[mun]?s|secs?|seconds)\b", re.ASCII)
_NOT_TRAINING = re.compile(r"\b(?:eta|remaining|elapsed|timestamp|data|scale|val|valid\w*|eval\w*|test)\b")
_RATE = re.compile(r"/s(?:ec)?\b|\b(?:throughput|speed|[fistw]ps|per sec\w*)\b")
_TIME = re.compile(r"\b(?:time|latency|took|duration|dt|[mun]?s|secs?|seconds)\b")


def suggest_match(lines: Iterable[str]) -> tuple[str, str] | None:
    """A metric's name and a regex with one group, which holds no quote. Reads at most MAX_LINES lines."""
    found: Counter[tuple[str, str, str]] = Counter()
    with_commas = set()
    for line in islice(lines, MAX_LINES):
        for candidate, number in _candidates(line[:_MAX_WIDTH]):
            if candidate in found or len(found) < _MAX_CANDIDATES:
                found[candidate] += 1
                if "," in number:
                    with_commas.add(candidate)
    if not found:
        return None
    order = (STEP_TIME, THROUGHPUT, LOSS)
    best = min(found, key=lambda candidate: (found[candidate] < 2, order.index(candidate[0]), -found[candidate]))
    metric, before, after = best
    return metric, before + (_GROUP_WITH_COMMAS if best in with_commas else _GROUP) + after


def _candidates(line: str) -> Iterator[tuple[tuple[str, str, str], str]]:
    """The metric and the patterns on either side, for each number whose label or unit says what it is."""
    for number in _NUMBER.finditer(line):
        label = _LABEL.search(line, max(0, number.start() - 60), number.start())
        unit = _UNIT.match(line, number.end())
        words = _without_units(label[1]) if label else ""
        metric = _metric(words, unit[0] if unit else "")
        if metric is None or not re.fullmatch(_GROUP, number[0].replace(",", "")):
            continue
        before = rf"\b{_literal(words + label[2])}" if label and words else r"(?<![\w.,])"
        yield (metric, before, _literal(unit[0]) + r"\b" if unit else ""), number[0]


def _without_units(words: str) -> str:
    """In "12 ms loss 0.3", the unit is the earlier number's."""
    first, _, rest = words.partition(" ")
    return rest if rest and _UNIT.fullmatch(first) else words


def _metric(label: str, unit: str) -> str | None:
    label = label.lower().replace("_", " ")
    if _NOT_TRAINING.search(label):
        return None
    for text in (unit.lower(), label):
        if "loss" in text:
            return LOSS
        if _RATE.search(text):
            return THROUGHPUT
        if _TIME.search(text):
            return STEP_TIME
    return None


def _literal(text: str) -> str:
    """Padding varies with a number's width, and a quote would end the string that the regex is pasted into."""
    escaped = re.sub(r"[()\[\]]", r"\\\g<0>", text).replace("'", ".")
    return re.sub(r"[ \t]+", r"\\s*", escaped)
