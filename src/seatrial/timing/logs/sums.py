"""Adds up the losses of a line that has no total, where their names show that training lowers them all."""

import re
from collections.abc import Sequence

from seatrial.timing.logs.fields import LOSS, Field
from seatrial.timing.logs.names import COMPONENT, is_loss, is_term, words
from seatrial.timing.logs.slots import Slot

SUM_OF = "the sum of "
# These supervised terms are never negative. Any other name may be an adversary's or a policy's, which can rise.
_SUPERVISED = re.compile(
    r"(?:(?:loss|train|b?box|cls|class(?:ifier|ification)?|k?obj(?:ectness)?|dfl|[cdg]?iou|loc(?:alization)?|conf|rpn"
    r"|reg|mask|seg|pose|dice|focal|b?ce|ctc|l1|mse)(?: |$))+"
)


def sum_of_terms(slots: Sequence[Slot]) -> Field | None:
    """Return the field for the sum of the losses among `slots`, or None unless each is a different supervised term."""
    terms = [slot for slot in slots if not slot.unit and (is_loss(slot.name) or is_term(slot.name))]
    labels = [words(term.name) for term in terms]
    if len(set(labels)) < max(2, len(terms)) or not all("loss" in one and _SUPERVISED.fullmatch(one) for one in labels):
        return None
    first, *others = (term.position for term in terms)
    return Field(LOSS, first, SUM_OF + ", ".join(term.name for term in terms), COMPONENT, other_terms=tuple(others))
