"""Loss curves, and the parts of a series that count."""

import random
from itertools import accumulate, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seatrial.timing import loss, series
from seatrial.timing.model import Series

FALLING = [2.3, 1.5, 1.0, 0.7, 0.5, 0.4, 0.3, 0.25, 0.2, 0.2]
SLOWLY = [round(2.3 - 0.02 * step, 2) for step in range(30)]


def curve(values):
    return dict(enumerate(values, start=1))


def towards(floor, start=2.3, steps=40):
    return [floor + (start - floor) * 0.8 ** (40 * step / steps) for step in range(steps)]


def verdict(base, head, catch=loss.CATCH):
    """Add pairs from the two functions for as long as the rule is unsure. Return its outcome and the pairs."""
    runs = []
    while len(runs) < 10:
        runs.append((base(), head()))
        outcome, _ = loss.assess(*zip(*runs, strict=True), catch)
        if outcome != "unsure":
            break
    return outcome, len(runs)


def repeated(base, head, catch=loss.CATCH):
    return verdict(lambda: curve(base), lambda: curve(head), catch)


DIVERGING = {
    "learns nothing": (FALLING, [2.3] * 10),
    "blows up": (FALLING, [2.3 * 3**step for step in range(10)]),
    "is huge throughout": (FALLING, [1e6] * 10),
    "blows up and settles": (FALLING, [2.3, 9, 80, 7, 2.4, 2.3, 2.3, 2.31, 2.3, 2.3]),
    "rises from a flat base": ([0.5] * 10, [0.5, 0.6, 0.7, 1, 1, 2, 2, 3, 3, 3]),
    "stays at 0": (SLOWLY, SLOWLY[:9] + [0.0] * 21),
    "is 0 throughout": (SLOWLY, [0.0] * 30),
    "drops to 0 beside a base near 0": (towards(0.001), towards(0.001)[:5] + [0.0] * 35),
}
HIGHER = {
    "learns nothing, in three points": ([0.85, 0.37, 0.32], [2.3, 2.31, 2.32]),
    "learns slowly, in four points": ([1.04, 0.57, 0.4, 0.34], [1.86, 1.5, 1.24, 1.04]),
    "twelve times": (towards(0.1), towards(1.2)),
    "by half": (towards(0.4), towards(0.61)),
    "by half, from another first loss": (towards(0.4), towards(0.61, start=2.35)),
    "by an offset": (towards(0.4), [value + 1 for value in towards(0.4)]),
    "far below a high start": (towards(1, start=1000, steps=400)[::2] + [1] * 99, [1000, 500] + [9] * 297),
    "negative": (towards(-2), towards(-0.5)),
    "turns round": (SLOWLY, [*SLOWLY[:24], 1.9, 2.0, 2.1, 2.2, 2.3, 2.4]),
    "the only point": ([0.1], [1.2]),
}
PASSING = {
    "the same": (FALLING, FALLING),
    "better": (towards(0.4), towards(0.1)),
    "under the limit": (towards(0.4), towards(0.56)),
    "a sum for a mean": (FALLING, [64 * value for value in FALLING]),
    "a mean for a sum, negative": ([-64 * value for value in FALLING[::-1]], [-value for value in FALLING[::-1]]),
    "flat": ([0.5] * 10, [0.55] * 10),
    "near zero": (towards(0.001), towards(0.01)),
    "below the last digit": (
        [round(v, 3) for v in towards(0.001)],
        [round(v, 3) for v in towards(-0.0001)[:34]] + [0] * 6,
    ),
    "0 on both sides": (FALLING + [0.0] * 5, FALLING[:8] + [0.0] * 7),
    "one bad batch": (towards(0.4), [*towards(0.4)[:-2], 9, 0.4]),
    "one point": ([0.4], [0.7]),
    "three points": ([2.2, 0.9, 0.4], [2.3, 0.7, 0.8]),
    "no points": ([], []),
}


@pytest.mark.parametrize("name", DIVERGING)
def test_a_diverging_loss_blocks_in_two_pairs_whatever_the_catch(name):
    assert [repeated(*DIVERGING[name], catch) for catch in (loss.CATCH, 1000)] == [("worse", 2)] * 2


@pytest.mark.parametrize("name", HIGHER)
def test_a_higher_loss_blocks_in_two_pairs_unless_the_catch_allows_it(name):
    assert repeated(*HIGHER[name]) == ("worse", 2)
    assert name == "turns round" or repeated(*HIGHER[name], catch=100) == ("ok", 1)


@pytest.mark.parametrize("name", PASSING)
def test_a_harmless_change_passes_in_one_pair(name):
    assert repeated(*PASSING[name]) == ("ok", 1)


def test_the_message_has_both_ends_the_limit_and_what_to_do():
    _, message = loss.assess([curve([2.3] + [0.4] * 9)] * 2, [curve([2.3] + [0.8] * 9)] * 2)
    assert message.startswith("ends at 0.8, where the base goes from 2.3 to 0.4: 100% higher, and the limit is 50%. ")
    assert "metric.loss.catch" in message


def test_one_run_that_goes_astray_does_not_block():
    heads = iter([[2.3] * 10] + [FALLING] * 9)
    assert verdict(lambda: curve(FALLING), lambda: curve(next(heads))) == ("ok", 3)


def test_runs_that_keep_disagreeing_do_not_pass():
    heads = [curve(towards(floor)) for floor in (0.4, 0.7, 0.4, 9, 0.7)]
    assert loss.assess([curve(towards(0.4))] * 5, heads)[0] == "unsure"


def test_a_run_that_blows_up_in_its_first_steps_is_not_taken_for_another_scale():
    assert repeated(towards(0.1, steps=100), [2.4, 200, 90, 40, 20] + [2.2] * 95) == ("worse", 2)


def plateau(until, end, start=2.4):
    """Return losses that stall at 0.6, and fall from step `until` to `end` at step 100."""
    stalled = towards(0.6, start, steps=50) + [0.6] * (until - 50)
    return stalled + [0.6 + (end - 0.6) * step / (100 - until) for step in range(1, 101 - until)]


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        (plateau(70, 0.1), ("ok", 1)),
        (plateau(70, 0.35), ("unclear", 2)),
        (plateau(70, 0.6), ("worse", 2)),
        (plateau(70, 0.1, start=2.3), ("worse", 2)),
    ],
    ids=["catches up", "still falls", "has levelled off", "the same seed"],
)
def test_another_seed_may_leave_a_plateau_later(head, expected):
    base = [2.3, *(0.1 + 2.2 * 0.95**step for step in range(1, 100))]
    assert repeated(base, head) == expected


@pytest.mark.parametrize(
    ("head", "expected"),
    [(plateau(70, 0.6), "unclear"), (plateau(70, 0.6, start=2.3), "worse"), (towards(1.5, 2.4, steps=100), "worse")],
    ids=["on the base's plateau", "the same seed", "far above that plateau"],
)
def test_another_seed_may_stay_on_a_plateau_that_the_base_left(head, expected):
    base = [2.3, *plateau(60, 0.1)[1:]]
    assert repeated(base, head) == (expected, 2)


def noisy(rng, floor=0.4, steps=100):
    return curve(value * rng.lognormvariate(0, 0.3) for value in towards(floor, steps=steps))


def wandering(rng, level, size):
    drift = accumulate((rng.gauss(0, size) for _ in range(100)), lambda total, kick: 0.95 * total + kick)
    return curve(level + value + rng.gauss(0, size) for value in drift)


CHANCE = {
    "noisy batches": noisy,
    "few noisy batches": lambda rng: noisy(rng, steps=12),
    "near zero": lambda rng: noisy(rng, floor=10 ** rng.uniform(-5, -2)),
    "adversarial": lambda rng: wandering(rng, 1, 0.08),
    "a policy's, around zero": lambda rng: wandering(rng, 0, 0.05),
    "drawn by the clock": lambda rng: {step: value for step, value in noisy(rng).items() if rng.random() < 0.3},
}


@pytest.mark.parametrize("name", CHANCE)
def test_another_seed_rarely_blocks_or_costs_a_pair(name):
    rng = random.Random(0)
    runs = [CHANCE[name](rng) for _ in range(101)]
    seeded = [verdict(base.copy, head.copy) for base, head in pairwise(runs)]
    assert seeded.count(("ok", 1)) >= 97


def test_a_doubled_loss_is_caught_among_noisy_batches():
    rng = random.Random(0)
    found = [verdict(lambda: noisy(rng), lambda: noisy(rng, floor=0.9)) for _ in range(40)]
    assert sum(outcome == "worse" and pairs <= 3 for outcome, pairs in found) >= 36


@given(*[st.lists(st.lists(st.floats(-1e308, 1e308), max_size=12).map(curve), min_size=1, max_size=3)] * 2)
def test_any_finite_curves_get_an_outcome(base, head):
    outcome, message = loss.assess(base, head)
    assert bool(message) == (outcome != "ok")


def test_runs_that_vary_part_only_beyond_the_bases_own_gap():
    rng = random.Random(0)

    def runs(shift):
        return [curve(v + rng.gauss(0, 1e-4) + shift * (i >= 5) for i, v in enumerate(FALLING)) for _ in range(6)]

    assert [loss.describe_departure(runs(0), runs(0)) for _ in range(100)] == [None] * 100
    assert "at step 6" in loss.describe_departure(runs(0), runs(0.01))


def test_short_runs_show_that_the_base_repeats_and_whole_ones_where_head_departs():
    base, head = ([curve(values), curve(values[:4])] for values in (FALLING, [*FALLING[:7], 0.2501, 0.2, 0.2]))
    assert loss.describe_departure(base, head).startswith("first differs at step 8: 0.2501, and 0.25 in the base")
    assert loss.describe_departure(base, base) is None
    assert loss.describe_departure(base[:1], head) is None


def test_a_bar_that_once_shows_a_neighbours_loss_has_not_departed():
    base = [{step: value for step, value in curve(FALLING).items() if step != missed} for missed in (2, 3)]
    assert loss.describe_departure(base, [curve(FALLING) | {5: 0.7}]) is None
    assert "at step 5" in loss.describe_departure(base, [curve(FALLING[:4] + [0.7] * 6)])


@pytest.mark.parametrize("share_drawn", [1, 0.3, 0.1])
@pytest.mark.parametrize("is_seeded", [True, False])
def test_the_same_training_does_not_depart_however_it_is_sampled(share_drawn, is_seeded):
    rng = random.Random(0)

    def runs():
        whole = (noisy(random.Random(1) if is_seeded else rng) for _ in range(3))
        return [
            {step: round(value, 2) for step, value in one.items() if step <= last and rng.random() < share_drawn}
            for one, last in zip(whole, (100, 30, 30), strict=True)
        ]

    assert sum(bool(loss.describe_departure(runs(), runs())) for _ in range(100)) <= (0 if is_seeded else 1)


@given(st.lists(st.floats(0, 1e9), min_size=2, max_size=80))
def test_the_warm_up_is_at_least_one_step_and_at_most_half(values):
    assert 1 <= series.warm_up(dict(enumerate(values)), 1) <= len(values) // 2


def test_the_warm_up_ends_where_the_steps_settle():
    assert series.warm_up(dict(enumerate([11.7, 2.1, 0.4, 0.3, 0.31, 0.29, 0.3, 0.3, 0.31, 0.3])), 1) == 3


@pytest.mark.parametrize(
    ("smooth", "usable"),
    [
        (lambda times: times[-1], True),
        (lambda times: sum(times) / len(times), False),
        (lambda times: sum(times[-10:]) / len(times[-10:]), False),
        (lambda times: sum(t * 0.3 * 0.7**age for age, t in enumerate(reversed(times))), False),
    ],
    ids=["each step", "mean so far", "window", "exponential"],
)
@pytest.mark.parametrize("sign", [1, -1])
def test_running_means_are_told_from_single_steps(smooth, usable, sign):
    paused = frozenset(range(5, 60, 5))
    times = [6.0 if index in paused else 1.0 for index in range(60)]
    logged = Series(values=[smooth(times[: end + 1]) ** sign for end in range(60)], steps=range(60), paused=paused)
    assert series.pauses_stand_out([logged], sign) == usable
