"""Reads long stretches of a finished log's repeating line with one regex, which is many times faster than by line."""

import re
from collections.abc import Iterator, Sequence
from itertools import compress, repeat
from operator import add, ge, mul
from typing import NamedTuple

from seatrial.timing.logs.choices import is_bare_rate
from seatrial.timing.logs.fields import GRAD_NORM, LOSS, STEP, STEP_TIME, Sample
from seatrial.timing.logs.layout import Layout
from seatrial.timing.logs.line_kind import LAG, LineKind
from seatrial.timing.logs.numbers import UNITS, Field, whole
from seatrial.timing.logs.reader import MAX_WIDTH, Reader
from seatrial.timing.logs.shapes import NUMBERS, parse
from seatrial.timing.logs.times import Span

# So many lines at each end of a stretch go through the reader, which thus knows the steps that another rank may repeat.
_EDGE = LAG + 1
_DECIMAL = r"[0-9]{1,30}+(?:\.[0-9]{0,30}+)?+"
_EXPONENT = r"(?:[eE][-+]?[0-9]{1,2}+)?+"
_THOUSANDS = r"[1-9][0-9]{0,2}+(?:,[0-9]{3})++(?:\.[0-9]*+)?+"


class Column(NamedTuple):
    """Many finite values of one metric, one for each line up to `last_step`."""

    format: str
    metric: str
    values: list[float]
    last_step: int


def read_block(reader: Reader, block: str) -> Iterator[Sample | Column]:
    """Feed whole lines to `reader`, and yield the same values that it would give line by line. Marks may be missing."""
    lines = block.removesuffix("\n").split("\n")
    done = 0
    if len(lines) > 4 * _EDGE and (learnt := _learn(lines[len(lines) // 2])):
        layout, pattern, positions = learnt
        parts = pattern.split(block)
        width = len(positions) + 1
        gaps = parts[::width]
        starts = [0, *compress(range(1, len(gaps) - 1), gaps[1:]), len(gaps) - 1]
        # The nth match is the nth line, after the other lines before it.
        others = 0
        for first, end in zip(starts, starts[1:], strict=False):  # noqa: RUF007
            others += gaps[first].count("\n")
            if end - first <= 3 * _EDGE:
                continue
            numbers = {at: parts[first * width + n : end * width : width] for n, at in enumerate(positions, 1)}
            probe = others + first + _EDGE - 1
            for line in lines[done:probe]:
                yield from reader.feed(line)
            samples = reader.feed(lines[probe])
            yield from samples
            columns = _columns(reader, layout, samples, numbers)
            yield from columns
            done = others + end - _EDGE if columns else probe + 1
    for line in lines[done:]:
        yield from reader.feed(line)


def _learn(line: str) -> tuple[Layout, re.Pattern[str], list[int]] | None:
    """Return a line's layout, a regex for healthy lines like it, and the positions of the numbers that it captures."""
    if len(line) > MAX_WIDTH:
        return None
    layout, numbers = parse(line)
    texts = NUMBERS.split(line)[::2]
    is_special = whole(numbers, layout.nans) or (layout.format and layout.format.sums_time)
    is_special = is_special or any(one.steps_position is not None or one.other_terms for one in layout.fields.values())
    if not layout.fields or len(texts) != len(numbers) + 1 or is_special:
        return None
    fields = {field.position: field for field in layout.fields.values()}
    pattern = "^"
    for at, number in enumerate(numbers):
        text = texts[at].rstrip(" ")
        pattern += re.escape(text) + (" ++" if text != texts[at] else "")
        digits = f"(?:{_THOUSANDS}|{_DECIMAL})" if "," in number else _DECIMAL
        if at in (layout.total, layout.rank, layout.skipped, layout.nans):
            pattern += re.escape(number)
        elif at in layout.counters:
            pattern += f"({digits})"
        elif field := fields.get(at):
            is_signed = field.metric == LOSS and not (layout.format and layout.format.no_loss)
            pattern += f"({'-?+' if is_signed else ''}{digits}{'' if UNITS[field.scale or ''][0] else _EXPONENT})"
        else:
            pattern += f"-?+{digits}{_EXPONENT}"
    compiled = re.compile(pattern + re.escape(texts[-1]) + "\n", re.MULTILINE)
    positions = sorted({*layout.counters, *fields})
    return (layout, compiled, positions) if compiled.groups == len(positions) else None


def _columns(reader: Reader, layout: Layout, probe: Sequence[Sample], numbers: dict[int, list[str]]) -> list[Column]:
    """Return the values between the edges of a stretch, or nothing if its lines have to be read one by one.

    `probe` is what the reader gave for the last line of the first edge. It shows what each new step gives.
    """
    kind = reader.by_line.kinds.get(layout.key)
    if not kind or not kind.marks or reader.record.held or any(sample.format != kind.key for sample in probe):
        return []
    if layout.step is None and reader.by_line.echoes.has_found:
        return []
    if kind.time and (kind.time.divisor != 1 or kind.time.span in (Span.LINE, Span.RUN)):
        return []
    refused = kind.counter_check.refused | ({STEP_TIME} & kind.doubts.keys() - kind.counts.keys())
    refused |= {field.metric for field in layout.fields.values() if is_bare_rate(field)} - kind.counts.keys()
    fields = [field for field in layout.fields.values() if field.metric not in refused]
    if any(field.parts > 1 for field in fields):
        return []
    if sorted(sample.metric for sample in probe) != sorted([STEP, *(field.metric for field in fields)]):
        return []
    count = len(next(iter(numbers.values())))
    may_repeat = GRAD_NORM in layout.fields or layout.epoch is not None
    identity = layout.counters if layout.step is not None else list(numbers) if may_repeat else []
    # The counter of steps alone is quicker to check, and is enough within an epoch.
    if identity and len(set(numbers[identity[0] if layout.step is None else layout.step])) < count:  # noqa: SIM102
        if len(set(zip(*(numbers[at] for at in identity), strict=True))) < count:
            return []
    try:
        values = [_values(field, numbers[field.position][_EDGE:-_EDGE]) for field in fields]
    except ZeroDivisionError:
        return []
    kind.lines += count - 2 * _EDGE
    _skip_steps(kind, layout, numbers, count - 2 * _EDGE)
    for field in fields:
        kind.counts[field.metric] += count - 2 * _EDGE
    return [Column(kind.key, field.metric, one, kind.steps_done) for field, one in zip(fields, values, strict=True)]


def _skip_steps(kind: LineKind, layout: Layout, numbers: dict[int, list[str]], lines: int) -> None:
    """Move a kind's count of steps over the lines between the edges. Only new starts and the last counter matter."""
    if (position := kind.counter_position(layout)) is None:
        kind.steps_done += lines
        return
    counters = _values(Field(STEP, position, "", 0), numbers[position][_EDGE - 1 : -_EDGE])
    turns = compress(range(lines), map(ge, counters, counters[1:]))
    for at in sorted({lines, *(turn + side for turn in turns for side in (0, 1))} - {0}):
        kind.advance(int(counters[at]) if counters[at].is_integer() else None)


def _values(field: Field, texts: list[str]) -> list[float]:
    """Return the values of a field from their texts, exactly as `read_values` gives them."""
    power, factor = UNITS[field.scale or ""]
    if "," in (joined := " ".join(texts)):
        texts = joined.replace(",", "").split()
    values = map(float, map(add, texts, repeat(f"e{power}")) if power else texts)
    if field.is_inverted:
        return [1 / value for value in values]
    return list(map(mul, values, repeat(factor)) if factor != 1 else values)
