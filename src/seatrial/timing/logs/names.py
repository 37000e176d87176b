"""Decides from the names and units of a log's fields which of them holds which metric."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from seatrial.timing.logs.fields import GRAD_NORM, LOSS, MEMORY, STEP_TIME, THROUGHPUT
from seatrial.timing.logs.numbers import Field

# These patterns match text as `words` writes it.
EVALUATION = re.compile(
    r"\b(?:eval(?:uat\w+)?|val|vali|cv|valid(?:at\w+|loss)?|(?:val|eval|test)(?:loss|acc)|vloss|test(?:ing)?"
    r"|(?<!std )dev|predict(?:ing|ion)?|infer(?:ence|ring)?|sanity|held ?out|hold ?out"
    r"|(?:va|vl|te|tst)(?= \w*(?:loss|acc|err|mse)))\b"
)
TRAINING = re.compile(r"\b(?:train(?:ing)?|trn)\b")
_ONE_STEP = r"(?:step|it|itr|iter|iteration|batch|update)"
_STEP = rf"{_ONE_STEP}(?:e?s)?"
_SECONDS = r"(?:s|secs?|seconds?)"
_TIME_UNITS = {"ms": r"ms|msecs?|millis(?:econds?)?", "us": r"us|µs|usecs?|microseconds?", "s": _SECONDS}
_TIME_UNIT = f"(?:{'|'.join(_TIME_UNITS.values())})"
MEAN = r"avg|average|mean|running|smooth(?:ed)?|ema|moving|median"
# These words change nothing in the name of a step's time.
_FILLER = r"one|a|the|single|train\w*|process\w*|exec\w*|run|wall|taken|used|spent|elapsed|this|required|needed"
# Some words name a property of the loss after it, as in "loss scale", and a term before it, as in "box scale loss".
_NO_LOSS = re.compile(
    r"\b(?:coef\w*|factor|lambda|best|min|max|lowest|std|var|ppl|perplexity|threshold|target|patience|delta|change"
    r"|improve\w*|prev\w*|window|(?:scal(?:e|er|ing)|weights?|ratio|time|type|diff|count|tokens|norm|freq\w*)(?! loss)"
    r"|loss (?:fn|func\w*))\b"
)
_LOSS_BY_ANOTHER_NAME = r"objective|objf|criterion|r?mse|mae|bce|l1|huber|bp[bcd]|bits? (?:per )?(?:dim|char\w*|byte)"
_STAND_INS = r"(?i:train(?:ing)?[ _/]?(?:err(?:or)?|result)|learn|err)|L[a-qs-w]?"
# These name terms of a loss without the word.
TERM = (
    r"kld?|kl div\w*|reg|policy|adv|gan|vq|commit\w*|perceptual|lpips|aux|recon\w*|vf"
    r"|b?box|obj|cls|cla|loc|dfl|landm\w*|content|style|l1"
)
PART_OF_A_STEP = re.compile(
    r"\b(?:data\w*|read\w*|load\w*|fetch\w*|io|disk|wait\w*|forward|backward|fwd|bwd|opt\w*|comm\w*|sync\w*|\w*reduce"
    r"|sav\w+|checkpoint\w*|ckpt|eta|remain\w*|left|first|warm\w*|compil\w+|init\w*|max|min|std|limit|gen\w*|sampling"
    r"|rollout|log\w*|epochs?|cumul\w*|start\w*|end|stamp|timeout|compute)\b"
)
_EPOCH_TIME = re.compile(
    rf"\b(?:epoch (?:train(?:ing)? )?(?:time|duration|took|cost|(?:completed?|finished|done) in|{_SECONDS})"
    rf"|(?:time|{_TIME_UNIT})(?: {_TIME_UNIT}| taken)?(?: per| for| of)?(?: this| the| one)? epoch)"
    rf"(?: taken| cost)?(?: {_TIME_UNIT})?$"
)
_COUNTED = {
    "samples/s": r"samples?|examples?|ex|seqs?|sequences?|instances?|items?|sents?|sentences?",
    "images/s": r"images?|imgs?|ims?",
    "tokens/s": r"tokens?|toks?|tok",
    "words/s": r"words?|wds?",
    "frames/s": r"frames?",
    "TFLOP/s": r"tflops?",
}
# "sps" stands for samples in some trainers, and for an environment's steps in others.
_RATE_NAMES = {"ips": "samples/s", "tps": "tokens/s", "tgs": "tokens/s", "wps": "words/s", "fps": "frames/s"} | {
    "qps": "queries/s",
    "imps": "images/s",
    "sps": "",
}
# So much of these a second is not the speed of training.
_NOT_COUNTED = rf"{_TIME_UNIT}|time|epochs?|m|km|rad|deg|rewards?|loss|[gmp]?flops?"
# These are the ranks of "loss", "total loss", "mean loss" and "lm loss".
_PLAIN, _TOTAL, _AVERAGED, _MAIN = range(4)
# A loss of this rank has a name of its own, as a part of a sum has.
COMPONENT = 4
# A number of this rank, such as "mse" or a "speed" with no unit, is the metric only for lack of a better one.
LAST_RESORT = 5
# A perplexity or a training error only rises and falls with the loss, and "Lm" may be something else.
_STAND_IN = 6
# A time of this rank or above does not say what it measures. It may cover many steps, or the run so far.
# One that is named as an epoch's is read only where the training line counts no steps.
VAGUE_TIME, UNNAMED_TIME, EPOCH_TIME, ELAPSED_TIME, OTHER_TIME = 3, 4, 5, 6, 7
# These are the units of times that consist of two or three numbers.
LONG_UNITS = {2: "m:s", 3: "h:m:s"}
# This matches "name|unit" where the unit, or else the end of the name, is longer than a second.
_LONG_UNIT = re.compile(
    r"(?P<name>.*)\|(?:h:m:s|m:s|m|mins?|minutes?|h|hrs?|hours?)"
    r"|(?i:(?P<bare>.*?)[ _(]*(?<![a-z])(?P<named>minutes|mins|hours|hrs|(?<=\()(?:min|h))\)?)\|"
)


@lru_cache(maxsize=1024)
def words(text: str) -> str:
    """Return text as lower-case words with single spaces. A slash before a unit becomes "per"."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])(?!B\b)|(?<=[A-Z])(?=Loss)", " ", text).lower()
    text = re.sub(r"\b(?:time.since.start|time.passed|uptime|cum(?:ulative)?.time|wall.?clock)\b", "elapsed time", text)
    text = re.sub(r"\b(?:time.since.last(?:.[a-z]+)?|interval.time)\b", "elapsed time", text)
    text = re.sub(r"\btime[/_]train(?:ing)?\b|\btrn?_time\b", "train time", text)
    text = re.sub(r"\b(?:el+a[ps]{2}e?d?|eplased?)(?![a-z])", "elapsed", text)
    # A step has short names only beside a time or its unit, as in "s/b".
    text = re.sub(r"\b(?:(?:b|updt?)_?(?=time\b|(?<=_)s\b)|bch\b)", "step ", text)
    text = re.sub(rf"\b({_TIME_UNIT}|time|t) ?/ ?(?:b|mb|bt|i|idx|st|up|upd|mini-?batch)\b", r"\1/step", text)
    text = re.sub(rf"/ ?(?=(?:{_SECONDS}|{_STEP})\b(?![_/]))", " per ", text)
    return " ".join(re.findall(r"[^\W_]+", text))


def choose(fields: Sequence[tuple[int, str, str]]) -> tuple[dict[str, Field], dict[str, str]]:
    """Return the best field for each metric, and the reasons for the metrics whose field is in doubt.

    Each of `fields` is a number's position, its name and the unit after it, which may be one of LONG_UNITS.
    """
    found = [one for field in fields for one in _meanings(*field)]
    labels = {words(name) for _, name, _ in fields}
    # Beside a batch time, "DT" is the data time.
    if "bt" in labels:
        found = [field for field in found if not words(field.label).startswith("dt")]
    # Where the passes are timed one by one, "train time" is their sum, and "iter time" is the wait for data.
    if {"forward time", "backward time", "train time"} <= labels:
        found = [field for field in found if not words(field.label).startswith(("iter time", "train time"))]
        position, name, unit = next(field for field in fields if words(field[1]) == "train time")
        found.append(Field(STEP_TIME, position, f"{name} {unit}".strip(), VAGUE_TIME, _time_unit(words(unit))))
    # A time such as 0:01:30 is coarse, and a plain time is more likely a step's than its mean is.
    found.sort(key=lambda one: (one.rate_unit != "tokens/s", _qualifiers(one)))
    found.sort(key=lambda one: one.rank >= VAGUE_TIME and bool(re.search(MEAN, one.label.lower())))
    found.sort(key=lambda one: (one.parts, one.rank))
    losses = {field.rank: field for field in reversed(found) if field.metric == LOSS}
    terms = [name for _, name, _ in fields if re.fullmatch(TERM, words(name))]
    # A plain "loss" beside terms and their total is one more term. A mean beside only the main loss lags behind it.
    if {_PLAIN, _TOTAL, COMPONENT} <= losses.keys() or (losses.keys() == {_AVERAGED, _MAIN} and not terms):
        found = [field for field in found if field.metric != LOSS or field.rank != min(losses)]
    chosen: dict[str, Field] = {}
    doubts: dict[str, str] = {}
    if {_PLAIN, _TOTAL} <= losses.keys() and COMPONENT not in losses:
        doubts[losses[_TOTAL].label] = f'it may be a running sum, so "{losses[_PLAIN].label}" is taken as the loss'
    for field in found:
        chosen.setdefault(field.metric, field)
    for metric, rank in (LOSS, COMPONENT), (LOSS, LAST_RESORT), (STEP_TIME, UNNAMED_TIME), (STEP_TIME, OTHER_TIME):
        rivals = [field.label for field in found if field.metric == metric and field.rank == rank]
        rivals += [term for term in terms if term not in rivals] if metric == LOSS else []
        if len(rivals) > 1 and metric in chosen and chosen[metric].rank == rank:
            del chosen[metric]
            doubts[metric] = none_says(rivals, "total" if metric == LOSS else "time of a step")
    return chosen, doubts


def _qualifiers(field: Field) -> tuple[int, bool]:
    """Return how far a time's name narrows it to a part of the step: by further words, or "batch" or "update"."""
    text = words(field.label) if field.metric == STEP_TIME and not field.rank else ""
    further = re.sub(rf"\b(?:{_FILLER}|{_STEP}|{_TIME_UNIT}|time|cost|per)\b", "", text).split()
    return len(further), bool(re.search(r"batch|update", text))


def none_says(labels: Sequence[str], meaning: str) -> str:
    """Return the reason that none of several fields is read."""
    listed = ", ".join(f'"{label}"' for label in labels[:4])
    return f"none of {listed} says that it is the {meaning}"


def is_loss(name: str) -> bool:
    """Return whether a field's name is that of a loss or of a part of one."""
    return _loss_rank(name) not in (None, _STAND_IN)


def may_be_loss(name: str) -> bool:
    """Return whether a field's name is that of a loss, or of a number that stands in where a log has none."""
    return _loss_rank(name) is not None


def _meanings(position: int, name: str, unit: str) -> Iterator[Field]:
    """Yield the metric that a number with this name and unit may hold, if there is one."""
    label, named, after = f"{name} {unit}".strip(), words(name), words(unit)
    # In a time stamp, "T" joins the date and the time of day.
    if not (text := f"{named} {after}".strip()) or (name, unit) == ("T", LONG_UNITS[3]):
        return
    if long := _LONG_UNIT.fullmatch(f"{name}|{unit}"):
        scale = "s" if ":" in unit else "min" if (long["named"] or unit)[0] in "mM" else "h"
        for time in _meanings(position, long["name"] or long["bare"] or ("elapsed" if long["named"] else ""), "s"):
            if time.metric == STEP_TIME and time.rank not in (UNNAMED_TIME, OTHER_TIME) and not time.is_inverted:
                yield time._replace(label=label, scale=scale, parts=unit.count(":") + 1)
    elif (rank := _loss_rank(name)) is not None and not unit:
        yield Field(LOSS, position, f"{label}, taken as the loss" if rank == _STAND_IN else label, rank)
    elif re.search(r"\b(?:grad(?:ient)?s? ?(?:l2 )?norm|g ?norm|global norm)$|^norm$", named):
        yield Field(GRAD_NORM, position, label, 0)
    elif re.search(r"mem(?:ory)?\b|\bvram\b|\ballocated\b", named):
        size = re.search(r"\b([mg])(?:i?b)?\b", text)
        is_other = re.search(r"\b(?:cpu|host|rss|ram|sys\w*|free|total|avail\w*|per)\b", text)
        if size and not is_other:
            rank = 2 * bool(re.search(r"reserved|cached", text)) + (not re.search(r"\b(?:max|peak)", text))
            yield Field(MEMORY, position, label, rank, f"{size[1].upper()}iB")
    elif _EPOCH_TIME.search(text) and not PART_OF_A_STEP.search(text.replace("epoch", "")):
        yield Field(STEP_TIME, position, label, EPOCH_TIME, _time_unit(text))
    elif not PART_OF_A_STEP.search(" ".join(words(" ".join(name.split()[-4:])).split()[-5:])):
        is_mean = bool(re.search(rf"\b(?:{MEAN}|total|overall|global)\b", named))
        if field := _rate(position, label, text, unit, is_mean) or _time(position, label, named, after, is_mean):
            yield field


@lru_cache(maxsize=1024)
def _loss_rank(name: str) -> int | None:
    """Return how well a name fits the training loss, from 0 to _STAND_IN, or None if it names no loss."""
    parts = re.sub(r"\b[lL]_(?=[A-Za-z])|\bL(?=(?:rec|cls|box|obj|reg|adv|kl|ce|tot)\w*$)", "loss_", name).split()
    last = max((index for index, part in enumerate(parts) if re.search(r"(?i)loss(?!y|less)", part)), default=None)
    if last is None:
        text = re.sub(rf"^(?:(?:train(?:ing)?|current(?: batch)?|{MEAN}) )*", "", words(name))
        # As two words, "total cost" is more often a time.
        if re.fullmatch(r"(?i)total_?(?:cost|nll)", name):
            return _MAIN
        if re.fullmatch(r"nll|(?:disc |gen )?cost|xent(?:ropy)?|ce|(?:\w+ )?cross ?entropy", text):
            return COMPONENT
        if re.fullmatch(r"ppl|perplexity", text) or re.fullmatch(_STAND_INS, name):
            return _STAND_IN
        return LAST_RESORT if re.fullmatch(_LOSS_BY_ANOTHER_NAME, text) else None
    # Only the word before "loss" belongs to the name. Earlier ones are the logger's, and many later ones are prose.
    text = words(" ".join(parts[max(0, last - 1) :]))
    is_prose = len(parts) > last + 2 or re.match(r"(?:at|for|in|of|after|on|from|over)\b", " ".join(parts[last + 1 :]))
    if is_prose or _NO_LOSS.search(text) or re.match(r"(?i)prev|best", parts[max(0, last - 2)]):
        return None
    neutral = r"loss(?:es)?|train(?:ing)?|trn|tr|step|batch|iter|minibatch|cur(?:rent)?|reduced|info|per|the|with"
    neutral += r"|last|latest|raw|instant\w*"
    rest = re.sub(rf"\b(?:{neutral}|metrics?|global|(?<=loss )value)\b", "", text).strip()
    ranks = (
        "",
        r"tot(al)?|(over)?all|sum|full|combined|weighted|objective|mean +(overall|total)",
        rf"({MEAN}|epoch|final|total| )+",
        "lm|gpt|main",
    )
    return next((rank for rank, pattern in enumerate(ranks) if re.fullmatch(pattern, rest)), COMPONENT)


def _rate(position: int, label: str, text: str, unit: str, is_mean: bool) -> Field | None:
    """Return the field for a rate, or None. Steps a second stand for a step time."""
    if re.search(r"\b[kmgt]?(?:i?b|bytes?|bits?) per s", text):
        return None
    scale = prefix[0].replace("K", "k") if (prefix := re.match(r"[kKM](?= |$|tok|/)", unit)) else ""
    if not scale and (prefix := re.search(r"\b([kKM]) ?(?i:tok|img|im|samp|word|frame|[tswf]ps)", label)):
        scale = prefix[1].replace("K", "k")
    per_second = rf"(?: per \w+)? (?:per )?{_SECONDS}\b"
    # An environment makes many steps for each step of training.
    if re.search(rf"\b(?:env\w*|agent|sim\w*|time) steps per {_SECONDS}\b", text):
        return Field(THROUGHPUT, position, label, 2 * is_mean, scale, "steps/s")
    if re.search(rf"\b{_STEP} per {_SECONDS}\b|\b(?:steps|batches|iters) sec$|\bups$|^hz$", text):
        return None if scale else Field(STEP_TIME, position, label, 2, is_inverted=True)
    is_time = re.search(rf"time|{_SECONDS} per {_STEP}", text)
    for rate_unit, counted in _COUNTED.items():
        if re.fullmatch(rf"(?:{MEAN} )?(?:time|{_TIME_UNIT})(?: per)? (?:{counted})(?: {_TIME_UNIT})?", text):
            remark = ", inverted" if _time_unit(text) else ", taken as seconds, inverted"
            return Field(THROUGHPUT, position, label + remark, 4, _time_unit(text) or "s", rate_unit, is_inverted=True)
        if not is_time and re.search(rf"\b[km]?(?:{counted}){per_second}", text):
            return Field(THROUGHPUT, position, label, 4 if rate_unit == "TFLOP/s" else 2 * is_mean, scale, rate_unit)
    # In "throughput/total_tokens", the word only names a group of fields.
    throughput = rf"(?:throughput|th?r?put)(?! (?!per\b|(?:{MEAN}|train|global|overall|[km])\b|total$|.* per s))"
    if named := re.search(rf"\b(?:k?({'|'.join(_RATE_NAMES)})|{throughput})\b|^per s$", text):
        return Field(THROUGHPUT, position, label, 1 + 2 * is_mean, scale, _RATE_NAMES.get(named[1], ""))
    other = re.search(rf"(\w+) per {_SECONDS}(?: (?:per )?(?:gpu|device|chip|core|rank))?$", text)
    # In "M/s", the letter is a million of something that has no name.
    is_prefix = unit.startswith(("k/", "K/", "M/"))
    if other and (is_prefix or not re.fullmatch(_NOT_COUNTED, other[1])) and "time" not in text:
        return Field(THROUGHPUT, position, label, 3 + is_mean, scale, "" if is_prefix else f"{other[1]}/s")
    if re.fullmatch(rf"(?:(?:train(?:ing)?|info|{MEAN}) )*(?:speed|rate|perf)", text) and not unit:
        return Field(THROUGHPUT, position, f"{label}, taken as a rate", LAST_RESORT)
    return None


def _time_unit(text: str) -> str | None:
    """Return the key in `numbers.UNITS` of the unit of time that the words name, or None."""
    return next((key for key, unit in _TIME_UNITS.items() if re.search(rf"\b(?:{unit})\b", text)), None)


def _time(position: int, label: str, named: str, after: str, is_mean: bool) -> Field | None:
    """Return the field for a time that may be that of a step, or None."""
    text = f"{named} {after}".strip()
    scale, core = _time_unit(text), re.sub(rf"\b(?:{_FILLER}|{MEAN}) ", "", text)
    if re.search(r"\b(?:m|mins?|minutes?|h|hrs?|hours?|ns|[kmg]i?b)\b", text) or re.search(rf"per (?!{_STEP}\b)", core):
        return None
    # A unit such as "ms/token" is that of something other than a step. A bare "T" is as often a total, and "s" a size.
    if re.fullmatch(rf"{_TIME_UNIT} \w+", after) or label == "T" or (named, after) == ("s", ""):
        return None
    timing = r"(?:time|timing|costs?|dur|duration|latency|dt|t|took|takes)"
    if after in ("k", "g"):
        scale = "s" if (scale, after) == ("ms", "k") else None
    # A step and a time are named together, in either order. Without a unit, "time step" is more likely a simulation's.
    is_of_a_step = re.search(
        rf"\b(?:{timing}|{_TIME_UNIT}) (?:per|each|for|of)(?: each)? {_ONE_STEP}\b|\b{_ONE_STEP} ?{timing}\b", core
    )
    if not is_of_a_step and not text.endswith("time step"):
        is_of_a_step = re.search(rf"\b{timing} {_ONE_STEP}$", core)
    if is_of_a_step or (scale and re.search(rf"\b{_ONE_STEP} {_TIME_UNIT}$|\b(?:{timing}|ms) {_ONE_STEP}\b", core)):
        return Field(STEP_TIME, position, label, ELAPSED_TIME if "total" in named else int(is_mean or not named), scale)
    ending = rf"(?: in)?(?: {_TIME_UNIT})?$"
    if re.search(rf"\b(?:elapsed?|wall|(?:elapsed|wall|total|train(?:ing)?|run) ?time){ending}", text) or (
        scale and re.search(rf"\b(?:tot|total|train(?:ing)?|run){ending}", text)
    ):
        # Milliseconds under one of these names are the sum of a step's parts more often than of a run's steps.
        is_sum = scale == "ms" and re.search(r"total|run", named)
        return Field(STEP_TIME, position, label, VAGUE_TIME if is_sum else ELAPSED_TIME, scale)
    lead = rf"(?:^|\b(?:{MEAN}|{_STEP}|info|perf|metrics|exec\w*|cost|used|it|done|completed|finished) )"
    verbs = r"taken|costs?|used|using|usage|consumed|spent|takes"
    if re.search(rf"{lead}(?:timer?|t|dt|bt|took|dur|duration|latency)(?: (?:{verbs}|{MEAN}))?{ending}", text) or (
        scale and re.fullmatch(rf"{verbs}|(?:{_ONE_STEP} )?(?:done|finished|completed) in", named)
    ):
        return Field(STEP_TIME, position, label, VAGUE_TIME, scale)
    if scale and re.fullmatch(rf"|in|{_TIME_UNIT}", named):
        return Field(STEP_TIME, position, label, UNNAMED_TIME, scale)
    # Any other word, as in "model time", may name a part of the step.
    is_time = re.search(rf" (?:time|{_TIME_UNIT})$", text)
    return Field(STEP_TIME, position, label, OTHER_TIME, scale) if is_time else None
