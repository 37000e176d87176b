"""Reading `match` metrics from what a step printed or wrote."""

import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from seatrial.config.limits import metrics_of
from seatrial.config.settings import Metric, Step
from seatrial.host import logs
from seatrial.model.facts import Facts, Samples
from seatrial.steps.workspace import StepFailed, Workspace

MAX_SAMPLES = 1_000_000


def read(step: Step, work: Workspace, facts: Facts) -> Samples:
    """Every metric of the step, each with at least one finite sample after its warm-up."""
    printed = [ended.log for ended in work.exits]
    printed += [Path(case.log) for case in facts.cases if case.log and case.outcome == "passed"]
    samples = {}
    for name, metric in metrics_of(step).items():
        if metric.match is None:
            samples[name] = facts.samples[name]
        else:
            samples[name] = in_files(metric, work, None if metric.file else printed)
        if not samples[name]:
            raise _unread(metric, work, f"'{metric.match}' matched no line of {metric.file or 'the output'}")
        if not samples[name][metric.warmup :]:
            raise _unread(
                metric, work, f'"warmup" is {metric.warmup}, which leaves none of {len(samples[name])} samples'
            )
    return samples


def in_files(metric: Metric, work: Workspace, files: Iterable[Path] | None = None) -> tuple[float, ...]:
    """By default in those that the metric's `file` names."""
    if files is None:
        files = filter(Path.is_file, work.glob(metric.file or "", work.out))
    try:
        return tuple(_numbers(metric, files))
    except ValueError as error:
        raise _unread(metric, work, str(error)) from None


def captured(match: re.Match[str]) -> tuple[float, float]:
    """The number in the group, and the worth of its last digit. Raises ValueError if that is not all of a number."""
    text = match[1] or ""
    try:
        number = float(text)
    except ValueError:
        raise ValueError(f'"match" captured "{text[:80]}", which is not a number') from None
    # A group such as ([0-9.]+) reads 1.08e+01 as 1.08, and 1,234.5 as 1.
    if rest := re.match(r"[eE][+-]?\d+|,\d{3}(?!\d)", match.string[match.end(1) : match.end(1) + 8]):
        raise ValueError(f'"match" captured only "{text}" of "{text}{rest[0]}"; capture the whole number')
    digits, _, exponent = text.strip().lower().partition("e")
    return number, float(f"1e{int(exponent or 0) - len(digits.partition('.')[2])}") if math.isfinite(number) else 0.0


def _unread(metric: Metric, work: Workspace, message: str) -> StepFailed:
    return StepFailed(metric.name, message, work.exits[-1] if work.exits else None)


def _numbers(metric: Metric, files: Iterable[Path]) -> Iterator[float]:
    pattern = re.compile(metric.match or "")
    matches = (match for file in files for line in logs.lines(file) for match in pattern.finditer(line))
    for index, match in enumerate(matches, start=1):
        number, _ = captured(match)
        if not math.isfinite(number):
            raise ValueError(f"sample {index} is {number}")
        if index > MAX_SAMPLES:
            raise ValueError(f"has more than the limit of {MAX_SAMPLES:,} samples")
        yield number
