"""Works out which step the values beside a progress bar belong to, since its counter and its caption move apart."""

import math

from seatrial.timing.logs.fields import Values


class Caption:
    """Follows the loss and the step time that a bar shows. Setting them redraws a tqdm bar at the same count."""

    def __init__(self) -> None:
        self.shown: Values = {}
        # The loop sets its values before it counts their step, as `for batch in tqdm(...)` does.
        self._is_ahead = False
        # This counts the new values that such a loop has shown since the counter last moved.
        self.steps_ahead = 0
        # The values have changed only in redraws, so a frame that moves the counter merely repeats them.
        self._changes_in_redraws: bool | None = None
        self._was_redrawn = False

    def feed(self, values: Values, *, is_redraw: bool, is_before_first_step: bool) -> Values:
        """Take a frame's values, and return those of the step that its counter shows, if they are known by now."""
        earlier, self.shown = self.shown, values
        is_new = bool(values) and values != earlier
        if is_new:
            self._changes_in_redraws = is_redraw and self._changes_in_redraws is not False
            # A bar may begin with 0 or nan as a placeholder.
            is_measured = all(0 < abs(value) < math.inf for value, _ in values.values())
            self._is_ahead |= is_redraw and is_before_first_step and is_measured
        was_redrawn, self._was_redrawn = self._was_redrawn, is_redraw
        if not self._is_ahead:
            return values if is_redraw or not self._changes_in_redraws else {}
        self.steps_ahead = is_new + (self.steps_ahead if is_redraw else 0)
        return earlier if not is_redraw and (was_redrawn or not self._changes_in_redraws) else {}
