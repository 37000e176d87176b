"""Decides which units are worth tracing, so that those which are seldom or never reused cost the target little.

Each unit has a debt in seconds. Tracing adds to it, and each commit at which its pass could be reused pays off one run.
A unit that is deep in debt is not traced, and so runs in every check.
"""

# A unit is traced as long as its debt is below so many seconds.
_MOST_DEBT = 1.0
# This share of each run's time may go to tracing without any return, so every unit gets another chance in time.
_ALLOWANCE = 0.1
# A unit can save up the time of so many runs for a series of commits that change it.
_MOST_RUNS_SAVED = 5


def is_worth_tracing(debt: float) -> bool:
    """Tell whether a unit with this debt is traced if its record is out of date."""
    return debt < _MOST_DEBT


def debt_after(debt: float, seconds: float, tracing_seconds: float, *, was_reusable: bool) -> float:
    """Return a unit's debt after a run of the target that took `seconds`, and spent `tracing_seconds` on tracing it."""
    earned = seconds if was_reusable else _ALLOWANCE * max(seconds - tracing_seconds, 0)
    return max(debt + tracing_seconds - earned, -_MOST_RUNS_SAVED * seconds)
