"""Which units are worth tracing, over a long series of commits."""

import pytest

from seatrial.reuse import payback

COMMITS = 1000


def traced_commits(seconds, cost, changes_every):
    """Return the commits at which the target traces a unit whose inputs change at this interval."""
    debt, has_record, traced = 0.0, False, []
    for commit in range(COMMITS):
        is_reusable = has_record and commit % changes_every != 0
        is_traced = not is_reusable and payback.is_worth_tracing(debt)
        spent = cost if is_traced else 0
        debt = payback.debt_after(debt, seconds + spent, spent, was_reusable=is_reusable)
        has_record = is_reusable or is_traced
        traced += [commit] if is_traced else []
    return traced


@pytest.mark.parametrize(("seconds", "cost", "changes_every"), [(60, 5, 1), (2, 0.9, 2), (0.01, 0.02, 5)])
def test_a_unit_is_always_traced_if_that_is_cheap_or_pays(seconds, cost, changes_every):
    assert traced_commits(seconds, cost, changes_every) == list(range(0, COMMITS, changes_every))


@pytest.mark.parametrize(("seconds", "cost"), [(1, 4), (100, 50), (0.1, 0.1)])
def test_tracing_in_vain_takes_about_a_tenth_of_the_time_and_is_tried_again(seconds, cost):
    assert len(traced_commits(seconds, cost, 1)) * cost == pytest.approx(COMMITS * seconds / 10, abs=1 + cost)
