"""Rewrites the ways in which lines put a name after its number, or apart from it, as `name: number`."""

import re

from seatrial.timing.logs.numbers import COUNT, UNIT, parse_count

_WRAPPER = re.compile(
    r"(?:tf\.)?(?:[Tt]ensor|(?:Device)?[Aa]rray|np\.float\d+)\("
    r"(?:shape=\[[\d, ]{0,20}\], dtype=[\w.]+, (?:place=\S+ stop_gradient=\w+,\s*)?(?:value=)?)?"
)
# In "Train loss 7 0.53", the whole number counts the steps.
_COUNTED_LOSS = re.compile(r"(?<=[Ll]oss) +(\d+)[:,]? +(?=(-?\d+\.\d+(?:e[-+]?\d+)?|-?nan\b|-?inf\b))")
# So it does in "train 7 0.53".
_COUNTED_TRAINING = re.compile(r"(?<=\b[Tt]rain) +(\d+) +(?=-?(?:\d+\.\d|nan\b|inf\b))")
# A counter has no fraction, so "iter: 0.38" beside a data time is the time of an iteration.
_TIMED_STEP = re.compile(r"(?<=[\d,|] )( *(?i:iter|step|batch))(?=[:=]? *(?:0\.\d+|\d+\.\d*[1-9]\d*)(?:[ ,|]|$))")
# After the terms of a loss, a plain "total" with a fraction and no unit is their sum.
_TOTAL_OF_TERMS = re.compile(
    r"(?i)((?:loss|\b(?:mse|mae|b?ce|nll|kld?)\b)(?:(?!time|data|reward|mem|correct|\d ?m?s\b).){0,120}?"
    r"(?:\d|nan|:)[,;|\s]+['\"]?(?:total|sum))(?=['\"]?[:=]? *(-?\d+\.\d+(?:e[-+]?\d+)?|-?nan\b|-?inf\b))"
)
_NUMBERED_LOSS = re.compile(r"(?<=[Ll]oss)(?:\[(\d)\]| (\d)(?=:))")
_COUNTER = r"(?:global[ _])?(?:step|iter|iteration|batch|mini-?batch|update|epoch)"
# In "Style 2 loss", the digit is a part of the term's name.
_NUMBERED_TERM = re.compile(rf"(?i)^(\s*(?!{_COUNTER}|ep\b|it\b|rank|gpu|round|train)[a-z]+) (\d)(?= loss\b)")
# The members of such a dict take its name, as in "loss": {"total": 0.53, "ce": 0.5}.
_GROUP = re.compile(r"(?i)\b(loss|tim(?:e|ing|er))(?:e?s)?['\"]? ?[:=] ?\{([^{}]*)\}")
_SPREAD = re.compile(r" ?(?:±|\+/-) ?\d[\d.]*(?:e-?\d+)?")
# In "epoch 1,100/500", the comma separates two counters.
_EPOCH_COMMA = re.compile(r"(poch[:= ]*\d+,)(?=\d+/)")
# "E3 S100" counts epochs and steps.
_INITIALS = re.compile(r"\b[Ee]p?(\d+)[ /,:|-]{1,3}(?:[SsBbIi]|[Ii]t)(\d+)\b")
# "[#100]" counts steps.
_HASH_COUNTER = re.compile(r"\[#(\d+)\]")
_SCALED_PAIR = re.compile(rf"(?<![\w.])({COUNT})(it|step|batch)/({COUNT})\2\b")
_GROUPED_DIGITS = re.compile(r"(?<![\w.-])\d{1,3}(?:_\d{3})+(?![\w.])")
# A GAN may name its losses only after its two networks, as in "D_real: 0.53 G_GAN: 0.61" or "errD: 0.53 errG: 0.61".
_PLAYER = re.compile(
    r"(?i)(?<![\w#(])(?:(?:err_?)?([dg])|(d(?=isc?)|g(?=en))(?:isc?|en))"
    r"(?:[_/](?!(?:\w*_)?(?:lr|acc|grad|norm|time|step|iter|score|prob))\w+)?(?=['\"]? ?[:= ] ?\[?#)"
)
# These patterns match a line's shape, in which `#` stands for each number. Every `#` has to stay, in its order.
_REWRITES = tuple(
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in (
        # Padding comes and goes with the width of a number.
        (r"(?:(?<=[\[(])|(?<=#[-/])) (?=#)", ""),
        # Minibatch[101-200]
        (rf"({_COUNTER})(?:e?s)?[:= \[]*# ?- ?#(?![-:]#)", r"| # | \1 #"),
        # time=520[µs], and 4.2[sec/100iter]
        (r"# ?[\[(]([mµu]?s|sec)[\])]", r"# \1"),
        (r"# ?[\[(]((?:ms|s|sec)/#? ?[a-z]+)[\])](?! ?[:=])", r"# \1 |"),
        # 0.24+0.01s, and 0.24s+0.01s
        (r"#(?:(m?s)\+#\1|\+# ?(m?s))\b(?!/)", r"#\1\2+#"),
        # Beside its accuracy, a number that is only called "train" measures an error.
        (r"\btrain(?=[:=] ?#.*\btrain[_ ]acc)", "train result"),
        # {train loss}=0.53
        (r"\{([\w /]+)\}(?==#)", r"| \1"),
        # [D] loss: 0.53, and loss: [0.53, 0.61]
        (r"\[([dg]|disc\w*|gen(?:erator)?|actor|critic)\](.*?)\bloss", r"\2| \1_loss"),
        (r"\b(loss(?:es)?) ?[:=]? ?\[#,? #", r"\1_first: #, \1_second: #"),
        # Average loss at step 100: 0.53
        (
            rf"\b(\w*loss|cost)(?: \([\w ]+\))? (?:at|after|for|in|on|of|@) "
            rf"((?:{_COUNTER} ?#(?:/#)?(?:,| &| and)? ?)+)(?:\([\w -]+\) ?)?(?:[:=]|is) ?#",
            r"\2, \1: #",
        ),
        # After 100 training steps, loss on the training batch is 0.53
        (r"loss (?:on|of|for|in) (?:the |this )?(?:train\w* )?(?:batch|set|data|epoch) ?(?:[:=]|is) ?#", "loss: #"),
        (rf"\bafter # (?:train\w* )?({_COUNTER})(?:e?s|\(s\))?(?=[,:].*loss)", r"\1 #"),
        # 100/500 batches
        (rf"(^|[,;|] +)#/ ?# ({_COUNTER})(?:e?s)?(?= ?[,;|:])", r"\1\2 #/#"),
        # time: 00: 01: 30
        (r"(time\W*)#: #: #", r"\1#:#:#"),
        # Epoch 3 [28.5 s]
        (rf"({_COUNTER}:? ?#(?:/#)?) ?[(\[](# ?(?:s|sec))( \+ # ?s)?[)\]]", r"\1, time: \2,\3,"),
        # step time: mean: 250 ms
        (r"(time): +(mean|avg|median): ?#", r"\1 \2: #"),
        # 24.5 batch / sec
        (r"(# [a-z]+) / (s|sec)\b(?! ?[:=]? ?#)", r"\1/\2"),
        # [0:01:30<0:05:00]
        (r"\[(#:#(?::#)?) ?< ?(?=#:#)", r"| elapsed: \1 | left: "),
        # Loss after 100 steps: 0.53
        (rf"(loss|cost) (?:at|after) # ({_COUNTER})(?:e?s)? ?(?:[:=]|is) ?#", r"\2 #, \1: #"),
        # Mean loss over the last 100 steps: 0.53
        (rf"loss (?:over|of|for|in) (?:the )?[lp]ast # (?:train\w* )?{_COUNTER}(?:e?s)? ?[:=] ?#", "| # | loss: #"),
        # 1epoch:train:1-100batch
        (r"(?<![#.])((?:#-)?)#(epoch|batch|iter|step)(?=[:,]| [a-z])", r"| \1 | \2 #,"),
        # Train: [3][100/500]
        (r"\b(train(?:ing)?):? (?=\[#\]\[#/#\])", r"\1 epoch "),
        # iter: 3 100 1100
        (rf"\b({_COUNTER}):?((?: #)+) #(?= \|)", r"|\2 | \1 #"),
        # 0.52(0.51s r0.01)s/iter
        (r"#(\([^()]*\))(m?s/\w+)", r"# \2 | \1"),
        # [1/10:100/500]
        (r"\[#/# ?: ?#/#\]", "| epoch #/#, step #/# |"),
        # 2.5 b/s counts batches, since bytes have a capital.
        (r"# ?(?-i:b/s)\b", "# batch/s"),
        # [1] 100 || loss: 0.53
        (r"^\[ ?#\] # \|", "epoch #, step # |"),
        # 100: 0.53, 0.61 avg loss
        (r"(#: )#, # (avg loss)\b", r"\1loss: #, \2: #"),
        # acc/loss: 0.9/0.53, and val/train loss: 0.61/0.53
        (r"\b(?=[\w/]*loss|\w+/\w+ (?:loss|time))(\w+)/(\w+)( loss| time)? ?[:=]? ?#/ ?#", r"| \1\3: # | \2\3: #"),
        # loss (train/val): 0.53/0.61
        (r"\b(loss|time) ?\((\w+)/(\w+)\) ?[:=]? ?#/ ?#", r"| \2 \1: # | \3 \1: #"),
        # loss 0.61/0.53 (avg/cur)
        (r"\b(loss|time) ?[:=]? ?#/ ?# \((\w+)/(\w+)\)", r"| \2 \1: # | \3 \1: #"),
        # 0.25 (0.26) s/iter
        (r"# \(#\) (\w+/\w+)(?! ?[:=]? ?#)", r"# \1 (#)"),
        # time (data): 0.25 (0.01)
        (r"\btime \(data\): # \(#\)", "time: #, data: #"),
        # Data 0.01 (0.02) Batch 0.25 (0.26)
        (r"\bbatch(?=:? # \(#\),? data)|(?<=# \(#\) )batch(?=:? # \(#\))", "batch time"),
        # loss: 0.5 + 0.03 = 0.53
        (r"(loss) ?[:=]? ?(#(?: ?[+*] ?#)+) ?= ?#", r"parts: \2, \1: #"),
        # train=[0.53 = 0.5 + 0.03]
        (r"\btrain ?[:=]+ ?\[?(?=# ?= ?# ?\+)", "train loss: "),
        # Step 100: CrossEntropyLoss | 0.53
        (r"(loss) +\| #$", r"\1: #"),
        # loss 0.61 -> 0.53 has two losses, and does not say which is the step's.
        (r"\b(\w*loss\w*) ?[:=]? ?# ?(?:-+>|=>|→) ?#", r"\1_old: #, \1_new: #"),
        # loss*100: 0.53
        (r"(loss) ?[*x] ?#(?=[:=]? ?#)", r"| scale # | \1"),
        # [('loss', 0.53), ('acc', 0.9)]
        (r"\('(\w+)', #\)", r"\1: #"),
        # loss -> 0.53
        (r" ?(?:-+|=)> ?(?=#)", ": "),
        # 5000 5% (1m 30s) 0.53, and 1m 30s (- 28m 30s) (5000 5%) 0.53
        (r"^# #% \((#m #s)\)(?= #)", r"step #, #%, elapsed: \1,"),
        (r"^(#m #s) (?:\(- (#m #s)\) )?\(# #%\)(?= #)", r"elapsed: \1, left: \2, step #, #%,"),
        # time: all: 0.25, data: 0.01
        (r"\btime(?:: (?:all|total|step|iter)|_all):(?= ?#)", "step time:"),
        # errG: 0.53
        (r"\berr(?-i:([DG]))(?=: #$)", r"\1_loss"),
        # loss: 60%[====>...]0.53
        (r"(loss): # ?% ?\[[-*=>. ]+\] ?#", r"| #% | \1: #"),
        # [100 | 34.6] loss=0.53
        (r"^\[# \| #\](?= loss)", "step #, elapsed: # s,"),
        # [loss    ]: 0.53
        (r"\[(\w+) *\](?=: #$)", r"| \1"),
        # ---- time ---- 0.25
        (r"[-=*]{4,}", " "),
        # loss - 0.53
        (r"(loss|_per_\w+|_time) - (?=#(?! ?[-:/a-z]))", r"\1: "),
        # loss: 0.53 | 0:01:30s
        (r"\| +(?=#:#:#s$)", "| elapsed: "),
        # avg. loss 0.53
        (r"\b(avg|tot|val)\. ", r"\1 "),
        # 250 ms run, 3 ms python, 30 s left
        (r"(^|[,;|] |[(\t])(# ?(?:ms|s|sec)) ([a-z]+)(?= ?[,;|)\t]|$)", r"\1\3: \2"),
        (r"(# ?[a-z]+) (left|remaining)(?= ?[],;|)]|$)", r"| \2: \1"),
        # 100 steps, 0.53 loss
        (rf"(^|[,;|)] |\t ?)# ((?:\w+ )?loss|{_COUNTER}(?:e?s)?(?=.*loss))(?= ?[,;|\t]|$)", r"\1\2: #"),
        # A line that begins with "100: 0.53," or "100, 0.4: 0.53," counts steps. A rank's label has no such values.
        (r"^(?=#(?:, #)?: (?:loss: #, avg loss: )?#,)", "step "),
    )
)


def plain_line(line: str) -> str:
    """Return a line with the rewrites that depend on the digits of its numbers, which its shape lacks."""
    if "(" in line:
        line = _WRAPPER.sub(" ", line)
    if "{" in line:
        line = _GROUP.sub(lambda group: re.sub(r"(?<=\w)(?=['\"]?:)", f"_{group[1]}", group[2]), line)
    if "_" in line:
        line = _GROUPED_DIGITS.sub(lambda number: number[0].replace("_", ""), line)
    if "it/" in line or "step/" in line or "batch/" in line:
        line = _SCALED_PAIR.sub(lambda pair: f"{parse_count(pair[1])}/{parse_count(pair[3])}", line)
    line = _HASH_COUNTER.sub(r"| step \1 |", line) if "#" in line else line
    line = _INITIALS.sub(r"epoch \1, step \2,", line)
    line = _EPOCH_COMMA.sub(r"\1 ", line) if "poch" in line else line
    line = _COUNTED_TRAINING.sub(r" step \1, train result ", line) if "rain " in line else line
    if "±" in line or "+/-" in line:
        line = _SPREAD.sub("", line)
    line = _NUMBERED_TERM.sub(r"\1\2", line)
    if "oss[" in line or line.count("oss ") > 1:
        line = _NUMBERED_LOSS.sub(r"_\1\2", line)
    if (counted := _COUNTED_LOSS.search(line)) and not UNIT.match(line, counted.end(2)):
        line = f"{line[: counted.start() - len('loss')]} step {counted[1]}, loss {line[counted.end() :]}"
    if (
        ("otal" in line or "um" in line)
        and (total := _TOTAL_OF_TERMS.search(line))
        and not UNIT.match(line, total.end(2))
    ):
        line = f"{line[: total.end()]} loss{line[total.end() :]}"
    if "data" in line or "Data" in line:
        line = _TIMED_STEP.sub(r"\1 time", line)
    return line


def plain_shape(shape: str) -> str:
    """Return the shape of a line with each name before its number."""
    if "loss" not in shape.lower() and len({(a or b) for a, b in _PLAYER.findall(shape.upper())}) > 1:
        shape = _PLAYER.sub(r"\g<0>_loss", shape)
    for pattern, replacement in _REWRITES:
        shape = pattern.sub(replacement, shape)
    return shape
