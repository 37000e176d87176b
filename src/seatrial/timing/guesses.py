"""Decides whether a number that the log reader only guesses to be the loss is gated as one.

It is if both sides print it alike, and it falls on the base as a loss does or stops being finite on head. Otherwise the
runs count as having no loss. So they do with the sum of an agent's losses, which may rise with its reward.
"""

import math
from statistics import median

from msgspec import structs

from seatrial.timing.logs.terms import SUM_OF
from seatrial.timing.model import Run

# From its first fifth to its last, a loss falls by at least this share.
_LEAST_FALL = 0.25


def trusted(base: Run, head: Run) -> str:
    """Return the name of the guessed loss that a trial with this first pair gates, or "" if there is none."""
    guess = of_run(base)
    if not guess or guess != of_run(head) or guess.startswith(SUM_OF):
        return ""
    before, now = (list(next(iter(run.series["loss"].values())).values) for run in (base, head))
    is_sound = all(map(math.isfinite, before))
    return guess if is_sound and (_falls(before) or not all(map(math.isfinite, now))) else ""


def vetted(run: Run, trusted_guess: str) -> Run:
    """Return the run without its loss, if that is a guess other than the trusted one."""
    if of_run(run) in ("", trusted_guess):
        return run
    return structs.replace(run, series={name: ranks for name, ranks in run.series.items() if name != "loss"})


def of_run(run: Run) -> str:
    """Return the name of the run's guessed loss, or "" if it has a sure one or none."""
    return next((one.guess for one in run.series.get("loss", {}).values()), "")


def _falls(values: list[float]) -> bool:
    """Return whether the values fall far, and not only in the first fifth, as the time of a step does."""
    if not (fifth := len(values) // 5):
        return False
    first, second, last = median(values[:fifth]), median(values[fifth : 2 * fifth]), median(values[-fifth:])
    return first - last > _LEAST_FALL * abs(first) and second - last > (first - last) / 20
