"""Works out what the numbers of a log line mean. Lines that differ only in their numbers share that work."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice, pairwise

from seatrial.timing.logs import names, phrases
from seatrial.timing.logs.fields import LOSS, STEP_TIME
from seatrial.timing.logs.formats import FORMATS
from seatrial.timing.logs.layout import Layout
from seatrial.timing.logs.names import TRAINING, words
from seatrial.timing.logs.numbers import NUMBER, Field
from seatrial.timing.logs.slots import STEP_NAME, Slot, counters_of, has_total, slots_of, training_slots
from seatrial.timing.logs.terms import loss_candidates, loss_of_terms

# Of a line with more numbers, some in the middle are left out.
_MAX_NUMBERS, _LAST_NUMBERS = 120, 12
NUMBERS = re.compile(
    rf"(?=[-+.\dnNiI∞])(?:(?<![\w.])|(?<=\.\.)|(?:(?<=[Ss]tep)|(?<=poch)|(?<=[Ii]ter))(?!-)|(?<=\dT)"
    r"|(?<=\b[Ee]p)(?=\d)|(?<=[Ll]oss)(?=\d+\.\d))"
    rf"((?!nan iter){NUMBER}|(?:null|None)\b)",
    re.ASCII,
)
_LONG_TIME = re.compile(r"(?<![#:-])(?:#:#(?::#)?(?!:#)|(?:# ?h ?)?# ?m(?:in)? ?# ?s\b)")
_STEPS = (
    r"(?:(?:the )?(?:last|past) )?(?P<steps>#) ?(?:train(?:ing)? )?"
    r"(?:steps?|its?|iters?|iterations?|(?:mini-?)?batch(?:es)?|updates?)\b"
)
_TIME = r"(?P<time>#)(?: ?(?P<unit>ms|s|secs?|seconds)\b(?! ?(?:/|per ) ?[a-z]++(?! #)))"
_TOOK = r"(?:(?:done |completed |finished )?in|took|takes?|taken|costs?|used|spent)"
# These are the ways to print the time of several steps together with their number.
_TIMES_OF_MANY = (
    re.compile(rf"{_TIME} ?(?:/|per|for) ?{_STEPS}"),
    re.compile(rf"(?i)time(?: {_TOOK})? ?(?:[(/]|for|of|per) ?{_STEPS}\)? ?[:=]? ?{_TIME}?(?(unit)|(?= ?[,;|]|$))"),
    re.compile(rf"(?<!/)(?<!/ )(?<!of ){_STEPS} {_TOOK}:? {_TIME}"),
)
_PATH = re.compile(
    r"(?<![\w./-])[\w./-]*\.(?:py|cc|cpp)\b|(?<![\w#])/[\w.-]+/[\w./-]*|(?<=\| )[\w.-]+/[\w./-]+(?= \|.*:)"
)
_CHORE = re.compile(
    r"\b(?:sav(?:e|ed|ing)|checkpoint|resum\w+|restor\w+|best|namespace|raise|assert|print|if|whether|overflow)\b"
)
# These words rule out a line that has no loss.
_PREPARATION = re.compile(r"\b(?:(?:down)?load(?:ed|ing)|config\w*|args|(?:pre)?process(?:ed|ing)|tokeniz|generat[ei])")
_SKIPPED = re.compile(r"(?i)\bskip(?:ping|ped)?\b(?![\w ]{0,12}[:=] ?#| #)|loss is #\W+False")
# A sentence with these words tells of an event, and only mentions its step.
_EVENT = re.compile(r"\b(?:stop(?:s|ped|ping)?|warning)\b|[a-z] (?:at|after|on|in|from|until|since) (?:global )?\w+$")
_PROGRESS = re.compile(r"\b(?:train|learn|ep|step|it|batch|update|ppl|perplexity)")
_PASS = re.compile(r"(?:forward|backward|fwd|bwd)(?: time)?")
_TOTAL_TIME = re.compile(r"\b(?:total (?:step )?time|time total)(?: m?s)?$")
_DIVERGED = re.compile(r"Invalid loss, terminating|(?i:loss is not finite|non-?finite loss)")


def parse(line: str) -> tuple[Layout, list[str]]:
    """Return a line's layout and the text of its numbers."""
    line = phrases.plain_line(line)
    parts = NUMBERS.split(line)
    if len(parts) > 2 * _MAX_NUMBERS + 1:
        parts[2 * (_MAX_NUMBERS - _LAST_NUMBERS) : -2 * _LAST_NUMBERS - 1] = []
    texts = [text.replace("#", "") for text in parts[::2]] if "#" in line else parts[::2]
    return _layout("#".join(texts)), parts[1::2]


@lru_cache(maxsize=512)
def _layout(shape: str) -> Layout:
    """Return the layout of the lines that are `shape` with a number at each `#`."""
    # The padding of numbers varies from line to line.
    shape = re.sub(r" +(?=#)", " ", shape.strip(" \b\0"))
    begins = next((one for one in FORMATS if one.skipped_passage and re.search(one.skipped_passage[0], shape)), None)
    ends = tuple(one for one in FORMATS if one.skipped_passage and re.search(one.skipped_passage[1], shape))
    format = next((one for one in FORMATS if re.search(one.line, shape)), None)
    for pattern, replacement in format.rewrites if format else ():
        shape = re.sub(pattern, replacement, shape)
    shape = phrases.plain_shape(_PATH.sub(" ", shape))
    # A table may have a row for each name.
    shape = re.sub(r"^\|([^|#]+)\| # +\|$", r"\1: #", shape)
    slots = list(islice(slots_of(shape), _MAX_NUMBERS))
    training, is_labelled_evaluation = training_slots(shape, slots)
    units = {slot.position: slot.unit for slot in slots if not (slot.is_part_of_clock or _is_mean(slot, slots))}
    for long in _LONG_TIME.finditer(shape):
        units[shape.count("#", 0, long.start())] = names.LONG_UNITS[long[0].count("#")]
    fields, doubts = names.choose([(at, name, units[at]) for at, name, *_ in training if at in units])
    if LOSS not in fields and (total := loss_of_terms(training)):
        fields[LOSS] = total
        doubts.pop(LOSS, None)
    many = _time_of_many(shape, training)
    named_time = fields.get(STEP_TIME)
    if many and (not named_time or named_time.rank >= names.VAGUE_TIME or named_time.position == many.position):
        fields[STEP_TIME] = many
    losses = tuple(slot.position for slot in training if names.is_loss(slot.name) and not slot.unit)
    # Names such as "Lm" and "box" are those of losses only in a line about training.
    is_guess = LOSS in fields and not losses
    if is_guess and not _PROGRESS.search(words(shape)):
        del fields[LOSS]
    elif is_guess:
        losses = (fields[LOSS].position,)
    has_evaluation = is_labelled_evaluation or len(training) < len(slots)
    if has_evaluation and not losses:
        return Layout(is_evaluation=True, begins=begins, ends=ends)
    # A chore's word counts before the first value. After it, it is a remark on a step, as in "(best so far)".
    first = min([*losses, *(one.position for one in fields.values())], default=len(slots))
    lead = "#".join(shape.split("#")[: first + 1])
    lead = words(re.sub(r"(?i)(?<=#)[^#]*best[ _]\w+\W{1,3}#|overflow\W+(?:false|#)", " ", lead))
    if _SKIPPED.search(shape) or (not format and (_CHORE.search(lead) or (not losses and _PREPARATION.search(lead)))):
        return Layout(begins=begins, ends=ends)
    taken = {one.position for one in fields.values()}
    uncounted = [slot for slot in training if slot.position not in taken]
    epoch, step, counters = counters_of(shape, uncounted, slots)
    if step and not (fields or losses or TRAINING.search(lead)) and _EVENT.search(words(step.before)):
        return Layout(begins=begins, ends=ends)
    # A counter such as "1.2k" is too coarse to count, but its line is of the same kind as that of step 900.
    coarse = [slot._replace(unit="") if slot.unit in ("k", "K", "M") else slot for slot in uncounted]
    counting = [slot.position for slot in counters_of(shape, coarse, slots)[2]]
    named = [words(slots[at].name).rpartition(" ")[2] or "#" for at in counting]
    by_name = {words(slot.name): slot.position for slot in training if slot.name}
    unfit = (names.EPOCH_TIME,) if step else () if losses or counters else (names.UNNAMED_TIME, names.OTHER_TIME)
    if STEP_TIME in fields and fields[STEP_TIME].rank in unfit:
        del fields[STEP_TIME]
    time = _whole_time(fields, doubts, slots)
    totals = tuple(at for name, at in by_name.items() if _TOTAL_TIME.search(name))
    leading = slots[:first] + [slot for slot in slots[first : min(losses, default=0)] if slot.name]
    # Lines with neither a counter nor a loss are told apart by their fields.
    subject = [fields[LOSS]] if LOSS in fields else [] if losses or counters else fields.values()
    labels = words(" ".join(one.label for one in subject if not one.other_terms))
    # A line that shows how far its epoch has come is no summary of that epoch.
    share = "share " if not step and re.search(r"[(\[]#%|^[^#]*#% ?[|\[]", shape) else ""
    # A framework's summary of an epoch may have the fields of its steps.
    share = "summary " if format and losses and epoch and not step else share
    return Layout(
        format=format,
        fields=fields,
        doubts=doubts,
        key=f"{share}{format.name if format else ' '.join(named)}:{'loss ' if losses else ''}{labels}",
        names=frozenset(words(slot.name) for slot in training if slot.name and slot.position not in counting),
        title=re.sub(r"\d|^[km] ", "", words(shape.split("#")[min(counting, default=first)])),
        counters=tuple(slot.position for slot in counters),
        step=step.position if step else None,
        total=step.position + 1 if step and has_total(step, slots) else None,
        epoch=epoch.position if epoch else None,
        possible_counters=() if counters else tuple(slot.position for slot in leading if slot.may_count_steps),
        shows_progress=any(STEP_NAME.search(name) or name.startswith("ep") for name in named),
        names_step=bool(step and STEP_NAME.search(words(step.name))),
        rank=_rank(shape, slots, counters),
        losses=losses,
        is_loss_a_guess=is_guess and bool(losses),
        loss_candidates=() if LOSS in fields else loss_candidates([one for one in uncounted if one not in counters]),
        skipped=next((at for name, at in by_name.items() if "skipped" in name and "samples" not in name), None),
        nans=next((at for name, at in by_name.items() if name.endswith("nan iterations")), None),
        has_evaluation=has_evaluation,
        says_training=bool(TRAINING.search(words(shape))),
        says_diverged=bool(_DIVERGED.search(shape)),
        has_meter=time is not None
        and (
            any(re.search(r"\bdata(?: time| t| s)?$|\b(?:d?t|time) data$|^forward time$", name) for name in by_name)
            or re.fullmatch(r"s? ?\( ?", slots[time.position].after) is not None
        ),
        has_loose_time=time is not None and time.rank >= names.VAGUE_TIME and not losses and not counters,
        parts_of_time=tuple(
            at
            for name, at in by_name.items()
            if time and _PASS.fullmatch(name) and slots[at].unit == slots[time.position].unit
        ),
        total_time=totals[:1] if time and time.rank < names.VAGUE_TIME else (),
        clock=_clock(slots, time),
        time_left=_time_left(shape),
        begins=begins,
        ends=ends,
    )


def _whole_time(fields: dict[str, Field], doubts: dict[str, str], slots: Sequence[Slot]) -> Field | None:
    """Return the line's time, after adding up one such as "0.01+0.25" and removing one with several other values."""
    if not (time := fields.get(STEP_TIME)):
        return None
    if _shares_unit(time.position, slots):
        doubts[STEP_TIME] = f'"{fields.pop(STEP_TIME).label}" has two values or more'
    elif slots[time.position].after == f"{slots[time.position].unit}+" and time.position + 1 < len(slots):
        fields[STEP_TIME] = time._replace(other_terms=(time.position + 1,), label=f"{time.label}, added up")
    return fields.get(STEP_TIME)


def _time_of_many(shape: str, slots: Sequence[Slot]) -> Field | None:
    """Return the field for a time such as "2.5 s / 10 steps" among `slots`, or None."""
    for match in filter(None, (pattern.search(shape) for pattern in _TIMES_OF_MANY)):
        time, steps = (shape.count("#", 0, match.start(group)) for group in ("time", "steps"))
        name = next((slot.name for slot in slots if slot.position == time), None)
        lead = words(f"{name} {shape[: match.start()].rpartition(' | ')[2][-12:]}")
        if name is not None and not names.PART_OF_A_STEP.search(lead) and "total" not in lead:
            label, scale = match[0].replace("#", "N"), match["unit"] and ("ms" if match["unit"] == "ms" else "s")
            return Field(STEP_TIME, time, f"{label}, divided by the steps", 2, scale, steps_position=steps)
    return None


def _is_mean(slot: Slot, slots: Sequence[Slot]) -> bool:
    """Return whether a number stands in brackets after another of the same unit, as in "0.2s (0.3s)"."""
    last = slots[slot.position - 1]
    return slot.position > 0 and slot.unit == last.unit and slot.before.replace(" ", "") == f"{slot.unit}("


def _shares_unit(position: int, slots: Sequence[Slot]) -> bool:
    """Return whether a number is one of several under one unit or name, as in "12.1/12.5 ms/step"."""
    if [slot.before for slot in slots[position + 1 : position + 3]] == [" ", " "] and slots[position].name:
        return True
    pairs = pairwise(slots[max(0, position - 1) : position + 2])
    return any(
        last.unit and (first.after in ("/", "+") or (first.after == " / " and not first.name)) for first, last in pairs
    )


def _clock(slots: Sequence[Slot], time: Field | None) -> tuple[int, ...]:
    """Return the positions of a line's time stamp, or else of the seconds since the start if they are not `time`."""
    for hours, minutes in pairwise(slots[:-1]):
        is_other = (time and time.position == hours.position) or re.search(r"(?i)eta|remain|left|day|<", hours.before)
        if hours.after == minutes.after == ":" and not is_other:
            return hours.position, minutes.position, minutes.position + 1
    for slot in slots:
        is_elapsed = re.search(r"\b(?:elapsed(?: time)?|wall(?: time)?|(?:total|run) ?time)(?: s)?$", words(slot.name))
        is_seconds = slot.unit in ("", "s", "sec", "seconds") and not slot.is_part_of_clock
        if is_elapsed and is_seconds and time and time.position != slot.position:
            return (slot.position,)
    return ()


def _time_left(shape: str) -> tuple[int, ...]:
    """Return the positions of the hours, minutes and seconds that a line says are left, if it does."""
    left = re.search(r"(?i)\b(?:eta|remain\w*(?: time)?|left)\W{0,4}?(?=#:#:#)", shape)
    first = shape.count("#", 0, left.end()) if left else 0
    return (first, first + 1, first + 2) if left else ()


def _rank(shape: str, slots: Sequence[Slot], counters: Sequence[Slot]) -> int | str | None:
    """Return the position of the number that is the process's rank, or the text that names it, or None."""
    if named := re.search(r"(?i)(?:rank|worker|default|(?<=\[)gpu)_?\d+", shape):
        return named[0]
    for slot in slots:
        is_prefix = slot.position == 0 and bool(counters) and re.match(r"#: |\[#\]", shape) and slot not in counters
        if is_prefix or re.search(r"(?:\brank|^worker|^gpu|^proc(?:ess)?)$", words(slot.name)):
            return None if slot.unit else slot.position
    return None
