"""Chooses the one field that each series is read from, where several lines or fields offer a metric."""

from itertools import pairwise
from typing import NamedTuple

from seatrial.timing.logs.fields import STEP_TIME, THROUGHPUT
from seatrial.timing.logs.layout import Layout
from seatrial.timing.logs.names import LAST_RESORT, VAGUE_TIME
from seatrial.timing.logs.numbers import Field, inverse

# When one field has come so many times, any other that belongs to the same steps has come twice.
_ENOUGH = 3
_MAX_HELD = 32
# No trainer prints its lines so few seconds apart.
_LEAST_BETWEEN_LINES = 0.002
# A smaller "rate" or "speed" with no unit may as well be a learning rate or a time.
_LEAST_RATE = 10


class Reading(NamedTuple):
    """One value of a field with its resolution, and what its line says of the run's progress."""

    # This is the key of the kind of line.
    key: str
    layout: Layout
    field: Field
    value: tuple[float, float]
    # This is None where the training line counts neither steps nor epochs.
    steps_done: int | None
    # This is the line's time stamp or elapsed time in seconds, if it has one.
    clock: float | None
    # These are the steps since the last training line, and the number of such lines so far.
    steps: int | None = None
    lines: int = 0
    # This is the throughput on the same line, 0 if only other lines give one, or None if none does.
    rate: float | None = None
    # The value is from another kind of line than the training line.
    is_added: bool = False
    # This is the step of the sample that the value becomes.
    step: int = 0
    # This is the value of a "total time" on the same line.
    total_time: float | None = None
    # These are the seconds that the line says are left, for each step up to its counter's total.
    left_per_step: float | None = None
    # Each training line so far has had an epoch of its own.
    counts_epochs: bool = False

    @property
    def origin(self) -> tuple[str, str, int, str]:
        """Return what tells this field from others, even where its unit changes from line to line."""
        rank = -1 if self.field.label.endswith(("it/s", "s/it")) else self.field.rank
        rank = -2 if rank >= VAGUE_TIME and self.field.label.lower().startswith("total") else rank
        return self.field.metric, self.key, rank, self.field.rate_unit

    def as_throughput(self) -> "Reading":
        """Return the rate of steps that this time was derived from."""
        rate, resolution = inverse(*self.value)
        field = self.field._replace(metric=THROUGHPUT, is_inverted=False, rate_unit="steps/s")
        return self._replace(field=field, value=(float(f"{rate:.12g}"), resolution))


class FieldChoice:
    """Holds back the first readings of each field until the best field for its metric is known."""

    def __init__(self) -> None:
        self._held: dict[object, list[Reading]] = {}
        self._chosen: dict[str, object] = {}
        self._refused: set[object] = set()
        self.doubts: dict[str, str] = {}
        # These rates count steps of another kind than training's, such as an environment's.
        self._throughputs: set[object] = set()

    def add(self, reading: Reading, is_best: bool) -> list[Reading]:
        """Take a reading, and return those that belong to a series. `is_best` chooses its field without waiting."""
        if reading.origin in self._throughputs:
            reading = reading.as_throughput()
        metric, origin = reading.field.metric, reading.origin
        if self._chosen.get(metric) == origin:
            return [reading]
        if origin in self._refused or (origin not in self._held and len(self._held) == _MAX_HELD):
            return []
        held = self._held.setdefault(origin, [])
        if len(held) < _MAX_HELD:
            held.append(reading)
        if is_best and metric not in self._chosen:
            self._chosen[metric] = origin
            return self._held.pop(origin)
        return self.choose(metric) if len(held) >= _ENOUGH else []

    def refuse(self, reading: Reading) -> None:
        """Rule out a reading's field, so that another can give its metric."""
        self._refused.add(reading.origin)
        if self._chosen.get(reading.field.metric) == reading.origin:
            del self._chosen[reading.field.metric]

    def choose(self, metric: str) -> list[Reading]:
        """Choose a metric's field if it has none, and return the readings that were held back."""
        if metric in self._chosen:
            return []
        rivals = [held for held in self._held.values() if held[0].field.metric == metric]
        # A field that repeats beats one that came once, a printed time beats a derived one, and tokens beat samples.
        # Of fields that are equal in all that, one with few digits loses.
        rivals.sort(key=lambda held: 100 * held[0].value[1] > held[0].value[0])
        rivals.sort(key=lambda held: (held[0].field.is_inverted, held[0].field.rate_unit != "tokens/s"))
        rivals.sort(key=lambda held: (len(held) < 2, held[0].layout.has_loose_time, held[0].field.rank))
        rates: list[Reading] = []
        for held in rivals:
            origin = held[0].origin
            if metric == STEP_TIME and held[0].field.is_inverted and _counts_other_steps(held, rivals[0]):
                self._throughputs.add(origin)
                rates += self._held.pop(origin)
            elif metric == THROUGHPUT and (doubt := _why_no_rate(held)):
                self.doubts[metric] = f'"{held[0].field.label}" {doubt}'
                self._refused.add(origin)
                del self._held[origin]
            elif metric not in self._chosen:
                self._chosen[metric] = origin
        chosen = self._held.pop(self._chosen.get(metric), [])
        return chosen + [one for rate in rates for one in self.add(rate, is_best=False)]


def is_plain(field: Field) -> bool:
    """Return whether a field of the training line is so clear that no other line can do better."""
    if field.metric != STEP_TIME:
        return not is_bare_rate(field)
    return not (field.is_inverted or field.rank >= VAGUE_TIME)


def is_bare_rate(field: Field) -> bool:
    """Return whether a field is named like a rate and has no unit."""
    return field.metric == THROUGHPUT and field.rank == LAST_RESORT


def _why_no_rate(held: list[Reading]) -> str | None:
    """Return why the values of a field that is named like a rate are none, or None."""
    values = [one.value[0] for one in held]
    rises = [b - a for a, b in pairwise(values)]
    if len(rises) > 1 and max(rises) < 1.01 * min(rises) and values[-1] >= 2 * values[0]:
        return "rises evenly, like a running total"
    return "has no unit" if is_bare_rate(held[0].field) and max(values) < _LEAST_RATE else None


def _counts_other_steps(rates: list[Reading], best: list[Reading]) -> bool:
    """Return whether a rate of steps is far too high for the best step time, the step counter or the clock."""
    seconds = max(one.value[0] for one in rates)
    if best[0].field.scale and is_plain(best[0].field) and min(one.value[0] for one in best) > 10 * seconds:
        return True
    is_too_high = [
        (b.steps_done - a.steps_done) * seconds
        < max(_LEAST_BETWEEN_LINES, 0 if a.clock is None or b.clock is None else (b.clock - a.clock - 1) / 10)
        for a, b in pairwise(rates)
        if a.steps_done is not None and b.steps_done is not None and b.steps_done > a.steps_done
    ]
    return bool(is_too_high) and all(is_too_high)
