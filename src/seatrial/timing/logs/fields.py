"""Names the metrics of a training log, and defines the types in which readers hand them on."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

LOSS, STEP_TIME, THROUGHPUT, GRAD_NORM, MEMORY = "loss", "step-time", "throughput", "grad-norm", "device-memory"
# A sample of this name is no metric. It marks that training has reached its step.
STEP = "step"
# A log counts its progress in steps or in epochs. One that does neither has only its samples to count.
EPOCH, SAMPLE = "epoch", "sample"
# This ends the label of a number that need not be a loss, or need not fall as the model learns.
GUESSED = ", taken as the loss by a guess"

# This maps each metric of a line to its value and its resolution.
Values = dict[str, tuple[float, float]]
NAN_LOSS: Values = {LOSS: (math.nan, 0.0)}


class Sample(NamedTuple):
    """One value of one metric, as one source in a log gives it."""

    # This is the key of the source: a bar, or a kind of line.
    format: str
    metric: str
    value: float
    # This is how far training has come, from 1 and through all epochs, in what the source's `counter` names.
    step: int
    # This is the place value of the last printed digit, or 0 if unknown.
    resolution: float
    # This is the unit of a throughput. Times are always seconds, and memory is bytes.
    unit: str = ""


class Origin(NamedTuple):
    """Says what kind of log a source is, and where each of its series came from."""

    name: str
    # This gives the field that each metric was read from.
    fields: Mapping[str, str]
    # This says, for a metric with no series, why a field that looks like it was not read.
    doubts: Mapping[str, str]
    counter: str = SAMPLE


class Source:
    """Numbers the samples and the marks of one bar or one kind of line."""

    def __init__(self, key: str, name: str, counter: str = STEP) -> None:
        self.key, self.name, self.counter = key, name, counter
        self.fields: dict[str, str] = {}
        self.doubts: dict[str, str] = {}
        self.unit = ""
        self.counts: dict[str, int] = {}
        self.marks = self.steps_done = 0
        self.has_diverged = False

    def samples(self, values: Values, step: int | None = None) -> list[Sample]:
        """Count the values of one step, and return them as samples. Without `step`, each has its count as its step."""
        counts = self.counts
        for metric in values:
            counts[metric] = counts.get(metric, 0) + 1
        self.has_diverged |= is_diverged(values)
        return [
            Sample(self.key, metric, value, step or counts[metric], digit, self.unit if metric == THROUGHPUT else "")
            for metric, (value, digit) in values.items()
            if metric != GRAD_NORM or LOSS in values
        ]

    def mark(self, steps_done: int) -> list[Sample]:
        """Return a mark of progress if `steps_done` is higher than at the last one."""
        if steps_done <= self.steps_done:
            return []
        self.marks, self.steps_done = self.marks + 1, steps_done
        return [Sample(self.key, STEP, 0.0, steps_done, 0.0)]


def why_missing(series: Collection[str], place: str) -> dict[str, str]:
    """Return a reason for the loss, and one for the speed, if `series` lacks it because `place` names none."""
    reasons = {} if LOSS in series else {LOSS: f"nothing in {place} is named as a loss"}
    if STEP_TIME not in series and THROUGHPUT not in series:
        reasons[STEP_TIME] = f"nothing in {place} is named as the time of a step or as a rate"
    return reasons


def is_diverged(values: Values) -> bool:
    """Return whether the values hold a loss that is nan or infinite."""
    return LOSS in values and not math.isfinite(values[LOSS][0])
