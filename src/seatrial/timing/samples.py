"""Reads the samples of metrics that have a `match` regex from what a step printed or wrote."""

import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from seatrial.config.limits import metrics_of
from seatrial.config.settings import Metric, Step
from seatrial.host import logs
from seatrial.model.observation import Observation, Samples
from seatrial.workspace import Workspace
from seatrial.workspace.failures import StepFailed

MAX_SAMPLES = 100_000


def read(step: Step, work: Workspace, facts: Observation) -> Samples:
    """Return the samples of every metric of the step, by name.

    Raise StepFailed unless each metric has at least one finite sample after its warm-up.
    """
    printed = [ended.log for ended in work.exits]
    printed += [Path(case.log) for case in facts.cases if case.log and case.outcome == "passed"]
    samples = {}
    for name, metric in metrics_of(step).items():
        if metric.match is None:
            samples[name] = facts.samples[name]
        else:
            samples[name] = in_files(metric, work, None if metric.file else printed)
        if not samples[name]:
            raise _read_error(metric, work, f"'{metric.match}' matched no line of {metric.file or 'the output'}")
        if not samples[name][metric.warmup :]:
            message = f'"warmup" is {metric.warmup}, which leaves none of {len(samples[name])} samples'
            raise _read_error(metric, work, message)
    return samples


def in_files(metric: Metric, work: Workspace, files: Iterable[Path] | None = None) -> tuple[float, ...]:
    """Return the numbers that the metric's regex captures in `files`, by default those that its `file` names."""
    if files is None:
        files = filter(Path.is_file, work.glob(metric.file or "", work.out))
    try:
        return tuple(_captured_numbers(metric, files))
    except ValueError as error:
        raise _read_error(metric, work, str(error)) from None


def _read_error(metric: Metric, work: Workspace, message: str) -> StepFailed:
    """Return the StepFailed error for a metric that could not be read, linked to the step's last job."""
    return StepFailed(metric.name, message, work.exits[-1] if work.exits else None)


def _captured_numbers(metric: Metric, files: Iterable[Path]) -> Iterator[float]:
    """Yield each number that the metric's regex captures. Raise ValueError for a non-finite one, or too many."""
    from seatrial.timing.logs.matches import captured

    pattern = re.compile(metric.match or "")
    numbers = (number for file in files for line in logs.lines(file) for number in captured(pattern, line))
    for index, (number, _) in enumerate(numbers, start=1):
        if not math.isfinite(number):
            raise ValueError(f"sample {index} is {number}")
        if index > MAX_SAMPLES:
            raise ValueError(f"has more than the limit of {MAX_SAMPLES:,} samples")
        yield number
