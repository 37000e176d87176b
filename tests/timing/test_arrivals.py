"""When lines arrived, from the supervisor's records to the time of each step."""

import math
import random
from itertools import accumulate

import pytest

from seatrial.config.settings import Metric
from seatrial.host.stamped_log import StampedOutput
from seatrial.host.supervisor.masking import Masker
from seatrial.host.supervisor.stamps import Stamps
from seatrial.kinds.bench.settings import KIND
from seatrial.timing import arrivals, method, pairs, series
from seatrial.timing.model import OUTPUT, PLAIN, Grid, Marker, Marks, Run, Series


def stamped(tmp_path, *chunks):
    log, masker = tmp_path / "log", Masker({})
    with log.open("wb", buffering=0) as file:
        stamps = Stamps(str(log))
        for second, chunk in enumerate(chunks):
            stamps.now, logged = (float(second), second // 2), masker.feed(chunk) if chunk else masker.finish()
            file.write(logged)
            stamps.add(chunk, logged)
        stamps.close()
    reader = StampedOutput(log, (100.0, 10))
    lines = [(line, stamp) for line, stamp in reader.lines(to_the_end=True) if line]
    reader.close()
    assert list(tmp_path.glob("log*")) == [log]
    return lines


def test_a_line_counts_from_its_first_byte(tmp_path):
    lines = stamped(tmp_path, b"\xef\xbb\xbfa\nb", b"b", b"\n\x1b[1mc\x1b[0m\r\nd\n")
    assert lines == [("a", (100, 10)), ("bb", (100, 10)), ("c", (102, 11)), ("d", (102, 11))]


def test_a_frame_of_a_bar_counts_from_when_it_was_drawn(tmp_path):
    assert [stamp[0] for _, stamp in stamped(tmp_path, b"\r1/3", b"\r2/3", b"\r3/3", b"")] == [100, 101, 102]


def run(steps, seconds, pauses=None, wall=None, source="bar"):
    marks = Marks(marker=Marker(True, source), steps=steps, seconds=seconds, pauses=pauses or [0] * len(steps))
    return Run(marks=marks, series={"wall-time": {OUTPUT: Series(values=[wall or seconds[-1]], steps=[1])}})


def test_steps_that_no_line_shows_share_their_time_and_their_pause():
    timed = arrivals.timed(run([1, 2, 4, 5], [1.0, 2.0, 8.0, 9.0], [0, 0, 1, 1]), Grid("step-time", 1, 1))
    times = timed.series["step-time"][OUTPUT]
    assert (list(times.steps), times.values, times.paused) == ([2, 3, 4, 5], [1, 3, 3, 1], {1, 2})


@pytest.mark.parametrize(
    ("seconds", "own", "expected"),
    [
        ([1, 2.5, 3, 4, 5, 6], 1.0, [1, 1, 1, 1, 1]),
        ([1, 2.5, 3.5, 4.5, 5.5, 6.5], 1.0, [1.5, 1, 1, 1, 1]),
        ([1, 2.5, 3, 4, 5, 6], 9.0, [1.5, 0.5, 1, 1, 1]),
    ],
    ids=["read late", "a cost outside the timer", "a time that cannot be a step's"],
)
def test_the_logs_own_times_show_a_line_that_was_read_late(seconds, own, expected):
    logged = run(range(1, 7), seconds)
    logged.series["step-time"] = {OUTPUT: Series(values=[own] * 6, steps=range(1, 7))}
    assert arrivals.timed(logged, Grid("step-interval", 1, 1)).series["step-interval"][OUTPUT].values == expected


def test_the_typical_step_is_one_that_the_machine_left_alone():
    def timed(times):
        return arrivals.timed(run(range(61), list(accumulate(times, initial=0))), Grid("step-time", 0, 1))

    rng, step = random.Random(0), KIND.settings("train", run="x", metric={"step-time": Metric("step-time", warmup=0)})
    base, head = timed([1.0] * 60), timed([1.05 * (rng.uniform(1.2, 3) if at % 20 > 7 else 1) for at in range(60)])
    ratios = (pairs.pair(step, "base", *sides, PLAIN).ratios["step-time"] for sides in ((base, head), (head, base)))
    assert [ratio.typical for ratio in ratios] == pytest.approx([math.log(1.05), -math.log(1.05)])


def test_every_step_counts_in_turns_of_single_steps():
    paused = run(range(13), range(13), [0, 1, 2, 3, 4, 4, 4, 4, 4, 5, 6, 7, 8])
    runs = (arrivals.timed(one, Grid("step-time", 0, 1)) for one in (paused, arrivals.counting_paused_steps(paused)))
    assert [len(series.usable(one.series["step-time"][OUTPUT], 1)) for one in runs] == [4, 12]


def test_quick_steps_are_timed_several_at_once():
    quick = run(range(1, 2001), [step * 0.00025 for step in range(1, 2001)])
    assert 8 <= arrivals.grid_of(quick, quick).stride <= 9


@pytest.mark.parametrize(("seconds", "frame"), [(0.016, 0.011), (0.13, 0.1), (0.45, 0.1)])
def test_a_slowdown_shows_in_the_typical_step_of_a_bar_that_a_timer_draws(seconds, frame):
    def drawn(pace):
        frames = [frame * math.ceil(step * pace / frame) for step in range(1, 1001)]
        return run(range(1, 1001), frames, source="rich bar of 1000")

    step, base, head = KIND.settings("train", run="x"), drawn(seconds), drawn(1.1 * seconds)
    grid = arrivals.grid_of(base, head)
    base, head = arrivals.timed(base, grid), arrivals.timed(head, grid)
    assert 0.06 < pairs.pair(step, "base", base, head, PLAIN).ratios["step-time"].typical < 0.14
    plan = method.plan(step, grid, base, head)
    assert (plan.turns_by_steps, plan.cut) == (False, 1 + 30 * grid.stride)


@pytest.mark.parametrize(
    ("base", "head", "slowdown"),
    [
        # The same stalls of the machine fall on other steps, a compile does not thin out a slowdown, and one is a cost.
        ([1, 1.5, 1.5, 1.5, 1, 1, 1], [1.5, 1, 1, 1, 1.5, 1.5, 1], 1),
        ([50, 1, 1, 1, 1, 1, 1], [50, 1.1, 1.1, 1.1, 1.1, 1.1, 1.1], 1.1),
        ([1, 1, 1, 1, 1, 1, 1], [8, 1, 1, 1, 1, 1, 1], 2),
    ],
)
def test_turns_by_the_clock_are_compared_in_sum(base, head, slowdown):
    step, grid = KIND.settings("train", run="x"), Grid("step-time", 0, 1, is_by_timer=True)
    runs = [arrivals.timed(run(range(8), list(accumulate(one, initial=0))), grid) for one in (base, head)]
    ratio = pairs.by_total(step, pairs.pair(step, "base", *runs, PLAIN), "step-time", *runs).ratios["step-time"]
    assert ratio.typical == ratio.total == pytest.approx(math.log(slowdown))


@pytest.mark.parametrize("own", [{"take": "max"}, {"warmup": 6}])
def test_turns_by_the_clock_keep_a_metric_s_own_take_and_warmup(own):
    step = KIND.settings("train", run="x", metric={"step-time": Metric("step-time", **own)})
    grid, sides = Grid("step-time", 0, 1, is_by_timer=True), ([1] * 8, [1] * 6 + [1.2] * 2)
    runs = [arrivals.timed(run(range(9), list(accumulate(one, initial=0))), grid) for one in sides]
    ratio = pairs.by_total(step, pairs.pair(step, "base", *runs, PLAIN), "step-time", *runs).ratios["step-time"]
    assert ratio.typical == pytest.approx(math.log(1.2))


@pytest.mark.parametrize(
    ("base", "head"),
    [
        (run([50], [1.0]), None),
        (run(range(1, 51), [1 + step / 10_000 for step in range(50)]), None),
        (run(range(1, 11), [step / 10 for step in range(10)], wall=600), None),
        (run(range(1, 11), range(1, 11)), run(range(1, 101), [step / 10 for step in range(1, 101)])),
        (run(range(1, 101), [step / 10 for step in range(1, 101)]), run([1, 2, 3], [3.0, 6.0, 9.0])),
    ],
    ids=["one burst", "nearly at once", "a tiny share of the run", "head prints more often", "head has no bar"],
)
def test_lines_that_do_not_follow_the_training_time_nothing(base, head):
    assert arrivals.grid_of(base, head or base) is None
