"""Tells the lines of training's loop from those of an evaluation that prints the same line."""

from typing import NamedTuple

# The epochs of training differ in length by less than this, even where batches are packed anew.
_LEAST_SHARE = 0.8
# A loop that ends within so many lines, before a longer one begins, only checked that the model runs.
_MOST_LINES_OF_A_CHECK = 2


class Place(NamedTuple):
    """Says where in its loop a line stands. The epoch is empty if the log has named none."""

    epoch: str
    step: int | None
    total: int | None
    # The line itself names its epoch, which thus cannot be out of date.
    names_epoch: bool
    names: frozenset[str]


class Loop:
    """Follows the loop that one kind of line counts through."""

    def __init__(self) -> None:
        self.last = self._first = Place("", None, None, False, frozenset())
        self._lines = 0
        # This counts the lines that were taken for an evaluation's.
        self.left_out = 0
        self._follows_evaluation = self._is_announced = False

    def notice(self, *, is_evaluation: bool, has_result: bool) -> None:
        """Take a line with no training loss. An evaluation's heading announces it, and any result ends it."""
        self._follows_evaluation |= is_evaluation
        self._is_announced = (self._is_announced or is_evaluation) and not has_result

    def starts_again(self, place: Place) -> bool:
        """Return whether a line goes back to training's first step after an evaluation, as a new epoch does."""
        return self._follows_evaluation and place.step == self._first.step != self.last.step

    def accepts(self, place: Place, has_ranks: bool) -> bool:
        """Take a line's place, and return whether the line belongs to training."""
        if self._lines and place.epoch == self.last.epoch and self._is_other_loop(place, has_ranks):
            self.left_out += 1
            return False
        self._first = self._first if self._lines else place
        self.last, self._lines = place, self._lines + 1
        self._follows_evaluation = self._is_announced = False
        return True

    def _is_other_loop(self, place: Place, has_ranks: bool) -> bool:
        """Return whether a line has a loop of another length, or starts again after word of an evaluation."""
        last = self.last
        if place.total is not None and last.total is not None and place.total != last.total:
            was_check = self._lines <= _MOST_LINES_OF_A_CHECK and last.step == last.total < place.total
            is_shorter = self._follows_evaluation and place.total < _LEAST_SHARE * last.total
            return (bool(place.epoch) or is_shorter) and (self._follows_evaluation or not was_check)
        if has_ranks or place.step is None or last.step is None or place.step >= last.step:
            return False
        if place.names_epoch:
            return self._follows_evaluation
        is_unlike = place.step < (self._first.step or 0) or not place.names >= last.names & self._first.names
        return self._is_announced and (bool(place.epoch) or is_unlike)
