"""Reading `match` metrics from what a step printed or wrote."""

import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from seatrial.analysis.metrics import steady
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
        files = filter(Path.is_file, work.glob(metric.file, work.out)) if metric.file else printed
        try:
            samples[name] = tuple(_numbers(metric, files)) if metric.match else facts.samples[name]
            if not samples[name]:
                raise ValueError(f"'{metric.match}' matched no line of {metric.file or 'the output'}")
            if not steady(step, metric, samples[name]):
                raise ValueError(f'"warmup" is {metric.warmup}, which leaves none of {len(samples[name])} samples')
        except ValueError as error:
            raise StepFailed(name, str(error), work.exits[-1] if work.exits else None) from None
    return samples


def _numbers(metric: Metric, files: Iterable[Path]) -> Iterator[float]:
    pattern = re.compile(metric.match or "")
    matches = (match for file in files for line in logs.lines(file) for match in pattern.finditer(line))
    for index, match in enumerate(matches, start=1):
        try:
            number = float(match[1] or "")
        except ValueError:
            raise ValueError(f'"match" captured "{(match[1] or "")[:80]}", which is not a number') from None
        if not math.isfinite(number):
            raise ValueError(f"sample {index} is {number}")
        # A group such as ([0-9.]+) reads 1.08e+01 as 1.08, and 1,234.5 as 1.
        if rest := re.match(r"[eE][+-]?\d+|,\d{3}(?!\d)", match.string[match.end(1) : match.end(1) + 8]):
            raise ValueError(f'"match" captured only "{match[1]}" of "{match[1]}{rest[0]}"; capture the whole number')
        if index > MAX_SAMPLES:
            raise ValueError(f"has more than the limit of {MAX_SAMPLES:,} samples")
        yield number
