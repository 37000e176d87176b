"""Follows the progress bars of tqdm, Rich and Keras by their counters, and gives one sample for each count."""

import re
from functools import lru_cache
from typing import NamedTuple

from seatrial.timing.logs import names
from seatrial.timing.logs.captions import Caption
from seatrial.timing.logs.fields import LOSS, NAN_LOSS, STEP_TIME, THROUGHPUT, Sample, Source, Values, is_diverged
from seatrial.timing.logs.numbers import COUNT, NULLS, inverse, parse_count, parse_number, read_values
from seatrial.timing.logs.shapes import parse

_FRAMES = {
    "tqdm": re.compile(
        rf"(?<![\d./])(?=\d)(?P<count>{COUNT})(?:/(?P<total>{COUNT})|/\?| ?[a-z]{{2,10}}(?= )) ?\[[\d:]+(?:<[\d:?]+)?"
        r"(?P<rest>(?:,[^\[\]]*+(?:\[[^\[\]]*+\][^\[\]]*+)*+)?)(?:\]|$)"
    ),
    "keras": re.compile(r"^ *(?P<count>\d{1,9})/(?P<total>\d{1,9}|Unknown) (?:━+ \d|\[[=>.]+\] -|- \d+s)(?P<rest>.*)"),
    "rich": re.compile(
        r"(?<![━╸╺])[━╸╺]{5,}+ +(?:(?:\d+% +(?:• )?)?(?P<count>\d{1,12})/(?:(?P<total>\d{1,12})|\?|-+)"
        r"|(?P<percent>\d{1,3})%)(?P<rest>.*)"
    ),
}
_UNIT = r"(it|batch|ba|step|iter|epoch|update|sample|img|image|tok)[a-z]{0,5}"
# A narrow terminal may cut the end off a frame.
_RATE = re.compile(rf"(?<![\d.])(\d+\.?\d*) ?(?:([kM]?){_UNIT}(?:/s|/?$)|s/{_UNIT})(?!\w)")
_OTHER_RATE = re.compile(r"[\d?] ?(?:[kMG]?i?B|examples?|files?|rows?|docs?|shards?|ba)/s|\d [kMG]B\b")
_CHORE = re.compile(r"load|fetch|generat|tokeni|process|prepar|extract|scan|cach|sav|writ|read|convert|split|map|filt")
_TRAINING = re.compile(r"train|epoch|step|iter|batch|tun(?:e|ing)|\bfit|optimi")
_EPOCH = re.compile(r"(?i)epoch\W{0,3}(\d{1,12})")
# These levels say how sure it is that a bar shows training, from least to most.
NOT, UNNAMED, NAMED, WITH_LOSS = range(4)
# A rank's bar may be this many steps behind another's.
_LAG = 8
_MAX_BARS = 32


class Frame(NamedTuple):
    """One drawing of a progress bar."""

    style: str
    title: str
    done: int
    total: int
    # This is the text after the counter that belongs to the bar.
    rest: str
    # This is what the program printed after the bar, on the same line.
    printed: str


class Rate(NamedTuple):
    """The rate that one frame shows, with its resolution."""

    value: tuple[float, float]
    unit: str
    says_training: bool

    @property
    def label(self) -> str:
        """Return what the rate is called where a series is read from it."""
        return "the bar's rate" + ("" if self.says_training else ", taken as that of training")


def frame_of(line: str) -> Frame | None:
    """Return the frame that a line draws, or None if it draws none."""
    for style, pattern in _FRAMES.items() if "/" in line or "━" in line or " [" in line else ():
        if match := pattern.search(line):
            title = re.split(r"\d*%\||\|(?= *\| *$)", line[: match.start()], maxsplit=1)[0]
            done, total = (match["count"], match["total"]) if match["count"] else (match["percent"], "100")
            total = total if total and total[0].isdigit() else "0"
            return Frame(style, title, parse_count(done), parse_count(total), match["rest"], line[match.end() :])
    return None


class Bar(Source):
    """Follows one bar, known by its total, through its epochs."""

    def __init__(self, key: str, frame: Frame, outer: "Bar | None", is_aside: bool) -> None:
        super().__init__(key, frame.style)
        self.sureness = UNNAMED
        self.total, self.done = frame.total, 0
        self.is_titled = False
        # This is the bar that was unfinished when this one first appeared.
        self.outer = outer
        self._is_aside = is_aside
        # The first bar inside each step of another is the finer view of the same loop. Any other is a side task.
        self.is_inner_loop = outer is not None and outer.done == 0 and not outer.has_inner_loop
        self.has_inner_loop: bool = False
        self._earlier_steps = 0
        self._epoch: list[str] = []
        self._pending: Values = {}
        self._caption = Caption()
        # A log that was saved from a terminal has only the last frame of each pass.
        self.is_always_full = True

    def feed(self, frame: Frame, values: Values, is_repeat: bool) -> list[Sample]:
        """Take a frame, and return its mark and the samples of the step that it shows to have ended.

        `is_repeat` says that the frame before it, whatever its title, had the same count and total.
        """
        epoch, done = _EPOCH.findall(frame.title), frame.done
        caption = {metric: value for metric, value in values.items() if metric != THROUGHPUT}
        self.is_always_full &= done == self.total
        if self._is_late(done, epoch):
            return []
        # Where only each epoch's last frame was kept, nothing but its title or its loss tells one from the next.
        is_other_caption = self.is_always_full and caption != self._caption.shown
        is_next_pass = epoch != self._epoch if epoch and self._epoch else is_other_caption
        starts_again = done == 0 or done < self.done - _LAG or (done == 1 < self.done and self.done >= self.total)
        samples: list[Sample] = []
        if self.done and (starts_again or (done <= self.done and is_next_pass)):
            samples = self.finish()
            # A bar that clears itself need not have shown its last count.
            self._earlier_steps += max(self.total, self.done)
            self.done, self._caption.steps_ahead, self._caption.shown = 0, 0, {}
        elif done < self.done:
            return []
        elif done > self.done:
            samples = self._release()
        is_redraw = done == self.done and (is_repeat or bool(self.marks))
        # A resumed bar begins at a later count, where it has no rate yet.
        is_first = frame.style == "tqdm" and not self._earlier_steps and (not done or frame.rest.startswith(", ?"))
        caption = self._caption.feed(caption, is_redraw=is_redraw, is_before_first_step=is_first)
        self.done, self._epoch = done, epoch
        if not done:
            return samples
        self._pending |= caption | {metric: value for metric, value in values.items() if metric == THROUGHPUT}
        return samples + self.mark(self._earlier_steps + done)

    def _is_late(self, done: int, epoch: list[str]) -> bool:
        """Return whether a frame is that of a rank which is still at the turn of the epoch that another has passed."""
        if not self.marks or self.done > min(_LAG, self.total // 4):
            return False
        if epoch and self._epoch and epoch != self._epoch:
            return int(epoch[0]) == int(self._epoch[0]) - 1
        # A bar that has shown most of its steps so far does not leap over a whole epoch.
        has_leapt = done == self.total > 3 and 2 * self.marks > self.steps_done > self.done
        return has_leapt or (done == 0 < self.done and epoch == self._epoch)

    def finish(self) -> list[Sample]:
        """Return the last samples of a pass, with those of a step that showed its values and was never counted."""
        samples, shown, done = self._release(), self._caption.shown, self.done + self._caption.steps_ahead
        if done > self.done and (not 0 < self.total < done or is_diverged(shown)):
            samples += self.samples(shown, self._earlier_steps + done)
        return samples

    def _release(self) -> list[Sample]:
        """Return the samples that were held back in case a later frame replaced them."""
        values, self._pending = self._pending, {}
        return self.samples(values, self._earlier_steps + self.done)

    @property
    def standing(self) -> tuple[int, int]:
        """Return how sure it is that this bar shows the steps of training, and how many it has shown."""
        outer = self.outer
        if outer and self.is_inner_loop and self.steps_done >= max(1, outer.steps_done - 1) * self.total / 2:
            return max(self.sureness, outer.sureness), self.steps_done
        return NOT if (outer or self._is_aside) and self.sureness == UNNAMED else self.sureness, self.steps_done


class ByFrame:
    """Reads each bar of a log that may show training as a source of its own."""

    def __init__(self) -> None:
        self.bars: dict[str, Bar] = {}
        self._last: Bar | None = None
        self._last_count = (-1, -1)
        # This is the latest rate of the bar that best shows training.
        self.rate: Rate | None = None

    def feed(self, frame: Frame, is_aside: bool = False) -> list[Sample]:
        """Take a frame, and return its mark and the samples of the step that it shows to have ended.

        `is_aside` says that a bar which begins here shows training only if its title or a loss says so.
        """
        last_count, self._last_count = self._last_count, (frame.done, frame.total)
        rate = _RATE.search(frame.rest)
        layout, numbers = parse(f"{frame.title} | {_RATE.sub('', frame.rest, count=1)}")
        loss = layout.fields.get(LOSS)
        least = WITH_LOSS if loss or frame.style == "keras" else NAMED if layout.losses else NOT
        sureness = _sureness(re.sub(r"[\d.]+", "", frame.title), least)
        speed = _speed(rate, sureness > UNNAMED) if rate and float(rate[1]) else None
        # A bar with any title may be training's while it runs, if the losses are printed meanwhile.
        if sureness == NOT and not self.bars and not _is_other_work(frame.title):
            self.rate = speed if frame.done < frame.total else None
        if sureness == NOT or (sureness < WITH_LOSS and _OTHER_RATE.search(frame.rest)):
            return []
        bar = self._bar(frame, is_aside)
        is_titled = any(map(str.isalpha, frame.title))
        if frame.done and bar.is_titled and not is_titled:
            return []
        bar.is_titled |= is_titled
        bar.sureness = max(bar.sureness, sureness)
        if bar.outer and not bar.is_inner_loop and bar.sureness == UNNAMED:
            return []
        self._last = bar
        values: Values = {}
        # ByEpoch reads the values of Keras's bars.
        if frame.style != "keras":
            bar.doubts |= layout.doubts
            if loss and numbers[loss.position] not in NULLS:
                values, bar.fields[LOSS] = read_values([loss], numbers), loss.label
            elif not loss and layout.has_diverged_term(numbers):
                values, bar.fields[LOSS] = NAN_LOSS.copy(), "a line that reports nan"
            if (time := layout.fields.get(STEP_TIME)) and time.rank < names.VAGUE_TIME and time.scale:
                values |= read_values([time], numbers)
                bar.fields[STEP_TIME] = time.label
            if speed:
                values[THROUGHPUT], bar.unit, bar.fields[THROUGHPUT] = speed.value, speed.unit, speed.label
        samples = bar.feed(frame, values, last_count == self._last_count)
        if speed and bar.standing[0] != NOT and bar is max(self.bars.values(), key=lambda one: one.standing):
            self.rate = speed
        return samples

    def finish(self) -> list[Sample]:
        """Return the samples that the bars still hold back."""
        return [sample for bar in self.bars.values() for sample in bar.finish()]

    def _bar(self, frame: Frame, is_aside: bool) -> Bar:
        """Return the bar that a frame belongs to, which may be a new one."""
        key = f"{frame.style} bar of {frame.total}"
        if key not in self.bars:
            if len(self.bars) == _MAX_BARS:
                del self.bars[min(self.bars.values(), key=lambda bar: bar.standing).key]
            last = self._last
            around = (last, last.outer) if last else ()
            outer = next((bar for bar in around if bar and bar.done < bar.total), None)
            self.bars[key] = Bar(key, frame, outer, is_aside)
            if outer:
                outer.has_inner_loop = True
        return self.bars[key]


def _speed(rate: re.Match[str], says_training: bool) -> Rate:
    """Return the rate that _RATE matched, which may be printed as its reciprocal."""
    value = parse_number(rate[1], rate[2]) if rate[3] else inverse(*parse_number(rate[1]))
    return Rate(value, f"{rate[3] or rate[4]}/s", says_training)


def _is_other_work(title: str) -> bool:
    """Return whether a bar's title names an evaluation, sampling or a chore."""
    text = names.words(title)
    return bool("sampl" in text or names.EVALUATION.search(text) or _CHORE.search(text))


@lru_cache(maxsize=64)
def _sureness(title: str, by_losses: int) -> int:
    """Return how sure it is that a bar shows training, from its title and from how sure its losses make that."""
    # A field such as "val_loss=0.5" in a title does not make its bar an evaluation's.
    text = names.words(re.sub(r"(?i)\b(?:\w+_)?(?:val[a-z]*|test|eval)(?:[_/]\w+ ?[:=]|[ _](?:loss|acc))", "", title))
    if re.search(r"\bsampling\b", text) or names.EVALUATION.search(text):
        return NOT
    if by_losses != NOT:
        return by_losses
    if _CHORE.search(text):
        return NOT
    if _TRAINING.search(text):
        return NAMED
    # "Working..." is Rich's default title.
    return UNNAMED if names.words(title.rpartition("]")[2]) in ("", "working", "progress") else NOT
