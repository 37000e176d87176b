"""Finds the name and the unit of each number in a line, and which numbers are counters, terms or an evaluation's."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from seatrial.timing.logs import names
from seatrial.timing.logs.names import EVALUATION, TRAINING, words
from seatrial.timing.logs.numbers import UNIT

# A counter with no name begins its line, or follows a logger's level or time stamp.
_BARE_COUNTERS = re.compile(r"(?:^|(?:INFO(?::[\w.]*:)?|#:#:#)[]: -]*)(\[ ?#, #\])|^(\[?#\]? \|)")
_NAME_START = re.compile(r".*(?:[,;|\t{}\[\]()<>=]|\s-+\s|:\s|\s\s|(?<!\w)[:-]|\.\s)")
STEP_NAME = re.compile(
    r"\b(?:(?:global ?|mini ?|[gn])?(?:steps?|batch)|it|itrs?|n?iters?|iterations?|updates?|upd?)(?: idx?| num| no)?$"
)
_MAY_COUNT_STEPS = re.compile(r".*\b(?:info|debug)|total (?:steps?|its?|iters?|iterations?)|i|idx|gs|batches|epochs")
_NO_COUNTER = re.compile(
    r"\b(?:max|total|warm ?up|per|log\w*|save|every|skipped|nan|accum\w*|decay|micro|size|number of|of)\b"
)


class Slot(NamedTuple):
    """One number of a line, with its name, its unit and the text around it."""

    position: int
    name: str
    unit: str
    before: str
    after: str
    # The number is a part of a date, or of a time such as 0:01:30 or 1m 30s.
    is_part_of_clock: bool

    @property
    def may_count_steps(self) -> bool:
        """Return whether the number stands alone, with no unit and with no name that rules out a count of steps."""
        is_fit = self.after == "/" if self.name else self.after != "/"
        is_fit |= _MAY_COUNT_STEPS.fullmatch(words(self.name)) is not None
        return is_fit and not (self.unit or self.is_part_of_clock or self.before == "/")


def slots_of(shape: str) -> Iterator[Slot]:
    """Yield each number of a shape, with the name before it and the unit after it."""
    texts = shape.split("#")
    lead = texts[0]
    for position, after in enumerate(texts[1:]):
        name = _name(lead[-120:])
        unit = match[0] if (match := UNIT.match(after)) else ""
        # In "loss 2.5 ms/batch 31", what looks like a unit is the name of the next number.
        names_next = unit.startswith(" ") and after == f"{unit} " and position + 2 < len(texts)
        # That is not so where the next number has a unit of its own, as in "31 ms 900 tok/s".
        if names_next and (next_unit := UNIT.match(texts[position + 2])):
            names_next = texts[position + 2] == f"{next_unit[0]} "
        is_rate = re.search(r"(?i)(?:/| per )s(?:ec|econd)?\b|ps$", unit)
        fitting = r"speed|throughput" if is_rate else r"time|took|mem"
        if names_next and (name or lead in ("/", ":")) and not re.search(fitting, name.lower()):
            unit = ""
        lead = after[len(unit) :]
        follows = position > 0 and re.fullmatch(r":|-| ?(?:m|min|h):? ?", texts[position]) is not None
        is_part_of_clock = follows or (position + 2 < len(texts) and after in (":", "-"))
        yield Slot(position, name, unit.strip(), texts[position], after, is_part_of_clock)


def _name(text: str) -> str:
    """Return the name with which the text before a number ends, with a unit in brackets if it has one."""
    text = re.sub(r"\s(?:is|was|of)$", "", text.rstrip(" \t:=\"'([~"))
    bracket = re.search(r" ?[(\[][\w/ µ]{1,20}[)\]]$", text)
    text = text[: bracket.start()] if bracket else text
    start = match.end() if (match := _NAME_START.match(text)) else 0
    name = text[start:].strip(" \"'/.:")
    return (name + bracket[0] if bracket and name else name) if re.search(r"[^\W\d]", name) else ""


def training_slots(shape: str, slots: Sequence[Slot]) -> tuple[list[Slot], bool]:
    """Return the numbers that are not an evaluation's, and whether a label calls the whole line an evaluation."""
    labels = " ".join([*(slot.before.rpartition(slot.name)[0] if slot.name else slot.before for slot in slots)])
    labels = words(f"{labels} {shape.rpartition('#')[2]}")
    has_both = TRAINING.search(words(shape)) or sum(names.is_loss(slot.name) for slot in slots) > 1
    # A label that heads later numbers, as in "loss 0.5 val: acc 0.9", says nothing of the loss before it.
    loss_at = next((slot.position for slot in slots if names.is_loss(slot.name)), len(slots))
    first = next((slot for slot in slots if EVALUATION.search(words(slot.before))), None)
    if first and first.position > loss_at:
        has_both = has_both or any(map(EVALUATION.fullmatch, re.findall(r"(\w+) ?[:=]", first.before.lower())))
    if EVALUATION.search(labels) and not has_both:
        return [], True
    training: list[Slot] = []
    is_evaluating = is_named_evaluation = False
    for slot in slots:
        # A name of one word, such as val_loss, speaks for its own number only.
        own = slot.name.rpartition(" ")[2] if not STEP_NAME.search(words(slot.name)) else ""
        own = own if " " in words(own) else ""
        # After a training loss, an evaluation ends with its column, or with the number whose name speaks of it.
        if ("|" in slot.before or is_named_evaluation) and any(names.may_be_loss(one.name) for one in training):
            is_evaluating = False
        before = re.sub(r"(?i)\w+: n/a", "", slot.before)
        for word in words(before.replace(own, " ") if own else before).split():
            is_evaluating = bool(EVALUATION.match(word)) or (is_evaluating and not TRAINING.match(word))
        if not EVALUATION.search(words(own)) and (not is_evaluating or TRAINING.search(words(own))):
            training.append(slot)
        is_named_evaluation = bool(EVALUATION.search(words(slot.name))) and not names.is_loss(
            slots[min(slot.position + 1, len(slots) - 1)].name
        )
    return training, False


def has_total(slot: Slot, slots: Sequence[Slot]) -> bool:
    """Return whether a number is the first of a pair such as 3/100, and no part of a date."""
    if slot.after.strip() not in ("/", "of") or slot.position + 1 == len(slots) or slot.before == "/":
        return False
    rest = [one.after for one in slots[slot.position + 1 : slot.position + 3]]
    return rest[0] != "/" and rest != [" ", ":"]


def counters_of(
    shape: str, slots: Sequence[Slot], every: Sequence[Slot]
) -> tuple[Slot | None, Slot | None, list[Slot]]:
    """Return the number of the epoch, the number that counts steps best, and all counters among `slots`."""
    epoch = outer = None
    steps: list[Slot] = []
    unnamed: list[Slot] = []
    for slot in slots:
        name = words(" ".join(slot.name.split()[-3:]))
        if slot.unit or _NO_COUNTER.search(name) or names.is_loss(slot.name) or slot.is_part_of_clock:
            continue
        if re.search(r"\b(?:epoch|ep)(?: train)?$", name):
            epoch = epoch or slot
        elif re.search(r"\b(?:round|episode)(?: number)?$", name):
            outer = outer or slot
        elif STEP_NAME.search(name) and not re.search(r"\b(?:time|ms|s|sec)\b", name):
            steps.append(slot)
        elif has_total(slot, every) and (not name or re.search(r"train|progress", name)):
            unnamed.append(slot)
    # PyTorch's tutorials print "[epoch, batch]", and others begin with "step |".
    if not steps and not unnamed and (bare := _BARE_COUNTERS.search(shape)):
        end = shape.count("#", 0, bare.end())
        unnamed = list(every[end - (bare[1] or bare[2]).count("#") : end])
    counters, epoch = steps or unnamed, epoch or outer
    # After the loss, a "batch 32" or "steps 20" with no total is more likely a size than an earlier counter is.
    loss_at = next((slot.position for slot in every if names.is_loss(slot.name)), len(every))
    sizes = [one for one in counters[1:] if one.position > loss_at and words(one.name) in ("batch", "steps")]
    likely = [one for one in counters if one not in sizes or has_total(one, every)]
    best = next((slot for slot in steps if "global" in slot.name.lower()), likely[-1] if likely else None)
    return epoch, best, [slot for slot in (epoch, *(one for one in counters if one is not best), best) if slot]
