"""Defines the layout of a line, which says what each of its numbers means."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from seatrial.timing.logs import names
from seatrial.timing.logs.fields import STEP_TIME
from seatrial.timing.logs.formats import Format
from seatrial.timing.logs.numbers import NULLS, Field, parse_number, seconds_at, whole


@dataclass(frozen=True, eq=False)
class Layout:
    """Says what each number means in the lines of one shape. Numbers are known by their position in the line."""

    format: Format | None = None
    fields: dict[str, Field] = field(default_factory=dict)
    doubts: dict[str, str] = field(default_factory=dict)
    # Lines with the same key are one kind of line, even where other fields come and go.
    key: str = ""
    names: frozenset[str] = frozenset()
    # These are the words before the first counter, or else before the first value.
    title: str = ""
    # These numbers together identify a step. `step` is the one that counts steps, and `total` is where it ends.
    counters: tuple[int, ...] = ()
    step: int | None = None
    total: int | None = None
    epoch: int | None = None
    # In a line with no counter, these numbers may count steps without saying so.
    possible_counters: tuple[int, ...] = ()
    # A counter has a name such as "step" or "epoch", so the line shows progress even without a metric.
    shows_progress: bool = False
    # The counter of steps has such a name, so it does not count samples.
    names_step: bool = False
    # The rank of the process is either one of the numbers or a part of the text.
    rank: int | str | None = None
    # These are the loss and its parts.
    losses: tuple[int, ...] = ()
    # No name says that it is a loss, so any other line's loss is better.
    is_loss_a_guess: bool = False
    # In a line that gives no loss, these are the positions and names of the numbers that may be one, likeliest first.
    loss_candidates: tuple[tuple[int, str], ...] = ()
    # These count the steps that the loss scaler skipped, and those whose loss was nan.
    skipped: int | None = None
    nans: int | None = None
    is_evaluation: bool = False
    has_evaluation: bool = False
    says_training: bool = False
    says_diverged: bool = False
    # The time stands beside a data time or its own running mean, as in the meters that time single steps.
    has_meter: bool = False
    # The time does not say that it is a step's, and its line has neither a counter nor a loss.
    has_loose_time: bool = False
    # These are times in the same unit that a step's time has to include.
    parts_of_time: tuple[int, ...] = ()
    # This is a "total time" beside the step's, which may be that of the run or of the whole step.
    total_time: tuple[int, ...] = ()
    # These are the hours, minutes and seconds of a time stamp, or the seconds since the start.
    clock: tuple[int, ...] = ()
    # These are the hours, minutes and seconds that are left.
    time_left: tuple[int, ...] = ()
    # These are the formats whose skipped passage the line begins, and those whose passage it ends.
    begins: Format | None = None
    ends: tuple[Format, ...] = ()

    @property
    def has_epoch_time(self) -> bool:
        """Return whether the time is named as an epoch's, or names no step on a line that counts only epochs."""
        rank = self.fields[STEP_TIME].rank if STEP_TIME in self.fields else 0
        return rank == names.EPOCH_TIME or (rank >= names.VAGUE_TIME and self.step is None and self.epoch is not None)

    @property
    def is_heading(self) -> bool:
        """Return whether the line only counts a step, whose values may follow on lines of their own."""
        return self.step is not None and not self.fields

    def left_per_step(self, numbers: Sequence[str]) -> float | None:
        """Return the time that a line says is left, divided by the steps that its counter has to go, or None."""
        if not (seconds := seconds_at(self.time_left, numbers)):
            return None
        steps = (whole(numbers, self.total) or 0) - (whole(numbers, self.step) or 0)
        return seconds / steps if steps > 0 else None

    def has_diverged_term(self, numbers: Sequence[str]) -> bool:
        """Return whether one of the losses among a line's numbers is not finite."""
        return not all(numbers[at] in NULLS or math.isfinite(parse_number(numbers[at])[0]) for at in self.losses)
