"""Finds the loss of a line that names no total: the generator's in a GAN, the sum of its terms, or else a guess."""

import re
from collections.abc import Sequence

from seatrial.timing.logs.fields import GUESSED, LOSS
from seatrial.timing.logs.layout import Layout
from seatrial.timing.logs.names import COMPONENT, MEAN, TERM, is_loss, words
from seatrial.timing.logs.numbers import Field
from seatrial.timing.logs.slots import Slot

SUM_OF = "the sum of "
# These patterns match names as `words` writes them.
_GENERATOR = re.compile(r"\b(?:loss)?(?:g|gen|generator)(?:loss)?\b")
_DISCRIMINATOR = re.compile(r"\b(?:loss)?(?:d|dis|disc|discr|discrim\w*)(?:loss)?\d?\b")
# The sum of these supervised terms needs no remark.
_SUPERVISED = re.compile(
    r"(?:(?:loss|train|b?box|cls|class(?:ifier|ification)?|k?obj(?:ectness)?|dfl|[cdg]?iou|loc(?:alization)?|conf|rpn"
    r"|reg|mask|seg|pose|dice|focal|b?ce|ctc|l1|mse)(?: |$))+"
)
_TERM_OR_SCORE = r"rec|conf|[cdg]iou"
# An agent's losses need not fall as it learns.
_OF_AN_AGENT = re.compile(r"\b(?:policy|surrogate|pg|pi|actor|action|critic|value|vf|qf?\d?)\b")
# These words mark two values of one loss, or scores of one error.
_NO_TERM = re.compile(r"\b(?:old|new|first|second)\b|^(?:mae|rmse)$")
# These name scores, settings and costs.
_OTHER_QUANTITY = re.compile(
    r"acc|\b(?:auc|f1|r2|prec\w*|recall|top ?\d*|m?iou|m?ap|psnr|ssim|bleu|ndcg|hits?|mrr|rew\w*|ret\w*|scores?|wins?"
    r"|lr|rate|eps\w*|temp\w*|alpha|beta|gamma|momentum|decay|wd|weights?|scale|\w*norm|grad\w*|ratio|size|len\w*"
    r"|\w*time|took|elapsed|eta|dt|t|m?s|secs?|seconds|speed|\w*mem\w*|epochs?|progress|version)\b"
)


class TermLines:
    """Joins the terms of a loss that each stand on a line of their own, once the same terms have come twice."""

    def __init__(self) -> None:
        self._terms: dict[str, str] = {}
        self._usual_names: set[str] = set()
        self._step = ""
        # The first step's line waits here until a second step has the same terms.
        self._first: list[str] = []

    def feed(self, layout: Layout, numbers: Sequence[str]) -> list[str]:
        """Take a line of training, and return a line with all the terms for each step that it completes."""
        loss = layout.fields.get(LOSS)
        if not loss or loss.rank != COMPONENT or len(layout.losses) > 1 or layout.format:
            return []
        # A name that comes again begins the next step.
        if loss.name in self._terms and len(self._terms) > 1:
            self._first = [] if self._usual_names else [self._line()]
            self._usual_names, self._terms = set(self._terms), {}
        self._terms[loss.name] = numbers[loss.position]
        self._step = "" if layout.step is None else f"step {numbers[layout.step]} | "
        if self._terms.keys() != self._usual_names:
            return []
        lines, self._first, self._terms = [*self._first, self._line()], [], {}
        return lines

    def _line(self) -> str:
        """Return the terms so far as one line."""
        return self._step + " | ".join(f"{name}: {value}" for name, value in self._terms.items())


def loss_of_terms(slots: Sequence[Slot]) -> Field | None:
    """Return the field that stands for the several losses among `slots`, or None if no convention gives one."""
    terms = [one for one in slots if not one.unit and (is_loss(one.name) or re.fullmatch(TERM, words(one.name)))]
    # These are scores beside a name that says "loss", and terms beside other terms that do not.
    if terms and not any("loss" in one.name.lower() for one in terms):
        terms = [one for one in slots if one in terms or re.fullmatch(_TERM_OR_SCORE, words(one.name))]
    if len(terms) < 2:
        return None
    if total := next((one for one in slots if 0 < one.position - terms[-1].position <= 2 and _is_total(one)), None):
        return Field(LOSS, total.position, f"{total.name}, taken as the loss", COMPONENT)
    terms = [one for one in terms if not re.search(rf"\b(?:{MEAN})\b", words(one.name))] or terms
    if any(_GENERATOR.search(words(one.name)) or "disc" in words(one.name).split() for one in terms):
        terms = [one for one in terms if not is_adversary(one.name)]
        # Beside terms that carry its name, the generator's plain loss is their total.
        whole = [one for one in terms if is_generators_whole(one.name)]
        totals = [one for one in whole if "tot" in one.name.lower()]
        if totals or (whole and all(_GENERATOR.search(words(one.name)) for one in terms)):
            terms = (totals or whole)[:1]
    labels = [words(term.name) for term in terms]
    if not terms or len(set(labels)) < len(terms) or any(map(_NO_TERM.search, labels)):
        return None
    first, *others = (term.position for term in terms)
    label = (SUM_OF if others else "") + ", ".join(term.name for term in terms)
    remark = "" if all("loss" in one and _SUPERVISED.fullmatch(one) for one in labels) else ", taken as the loss"
    remark = GUESSED if any(map(_OF_AN_AGENT.search, labels)) else remark
    return Field(LOSS, first, label + remark, COMPONENT, other_terms=tuple(others))


def loss_candidates(slots: Sequence[Slot]) -> tuple[tuple[int, str], ...]:
    """Return the position and the name of each number that nothing shows to be other than a loss, likeliest first."""
    # A number right after another, as in "0.5/0.6" or "0.5 (0.6)", is of the same quantity.
    own = [one for one in slots if not one.position or one.before.strip() not in ("/", ".", "(")]
    plain = [one for one in own if not (one.unit or one.is_part_of_clock)]
    found = [one for one in plain if one.name == "T" or not _OTHER_QUANTITY.search(_called(one))]
    # Nothing tells the members of a list apart.
    if sum(not one.name and one.before.strip() == "," for one in found) > 2:
        return ()
    found.sort(key=lambda one: not (_is_total(one) or "train" in one.name.lower()))
    return tuple((one.position, one.name) for one in found)


def _called(slot: Slot) -> str:
    """Return the last words before a number, or else the one after it, as in "0.001 rate"."""
    following = re.match(r" \w+(?=,|$)", slot.after)
    return words(" ".join(slot.name.split()[-2:]) or (following[0] if following else ""))


def is_adversary(name: str) -> bool:
    """Return whether a loss is that of a GAN's discriminator or critic."""
    text = words(name)
    return bool(_DISCRIMINATOR.search(text) or "critic" in text) and not _GENERATOR.search(text)


def _is_total(slot: Slot) -> bool:
    """Return whether a number is called a total and nothing else."""
    return not slot.unit and not slot.is_part_of_clock and words(slot.name) in ("total", "tot", "sum", "t")


def is_generators_whole(name: str) -> bool:
    """Return whether a name says no more than that it is the generator's loss."""
    rest, found = _GENERATOR.subn("", words(name))
    return bool(found) and set(rest.split()) <= {"loss", "train", "total", "tot"}
