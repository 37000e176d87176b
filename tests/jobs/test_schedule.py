"""The scheduler under a simulated clock."""

import heapq
import itertools
import random
from collections import Counter
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seatrial.jobs.capacity import Capacity
from seatrial.jobs.schedule import Scheduler
from seatrial.jobs.task import Task
from seatrial.model.devices import Need

ONE = Need(shares=(Fraction(1),))
NEEDS = st.builds(
    Need,
    shares=st.lists(st.fractions(Fraction(1, 100), 1, max_denominator=101) | st.just(Fraction(1)), max_size=3).map(
        tuple
    ),
    exclusive=st.sampled_from([False] * 7 + [True]),
    alone=st.sampled_from([False] * 7 + [True]),
    cpus=st.integers(1, 5),
    locks=st.frozensets(st.sampled_from("abc")),
)
# A need, the remembered and the real duration, and earlier tasks to wait for.
TASKS = st.tuples(NEEDS, st.none() | st.integers(1, 9), st.integers(0, 9), st.sets(st.integers(0, 29), max_size=2))


def play(scheduler, lengths):
    """For each start: the time, the task, and the devices of all that then run."""
    scheduler.add(list(lengths))
    now, ends, running = 0, [], {}
    while True:
        for task, _, devices in scheduler.starts(now):
            running[task] = devices
            heapq.heappush(ends, (now + lengths[task], list(lengths).index(task), task))
            yield now, task, dict(running)
        if not ends:
            return
        now, _, task = heapq.heappop(ends)
        scheduler.finish(task)
        del running[task]


def start_times(devices, *described, **options):
    tasks = {Task(body=None, need=need, seconds=seconds): seconds for need, seconds in described}
    times = {task: now for now, task, _ in play(Scheduler([Capacity(devices, 2, strict=False)], **options), tasks)}
    return [times[task] for task in tasks]


@given(st.lists(TASKS, max_size=30), st.sampled_from([0, 3, 4]), st.integers(1, 8), st.booleans(), st.booleans())
def test_nothing_is_given_out_twice_and_every_task_runs_once(described, devices, cpus, strict, as_listed):
    lengths = {}
    for need, remembered, seconds, earlier in described:
        after = [task for index, task in enumerate(lengths) if index in earlier]
        lengths[Task(body=None, need=need, seconds=remembered, after=after)] = seconds
    started = []
    for _, task, running in play(Scheduler([Capacity(devices, cpus, strict=strict)], as_listed=as_listed), lengths):
        started.append(task)
        used = Counter()
        for one, numbers in running.items():
            shares = [1] * devices if one.need.exclusive else one.need.shares if devices else []
            assert len(set(numbers)) == len(shares)
            used.update(dict(zip(numbers, shares, strict=True)))
        assert all(0 <= number < devices and share <= 1 for number, share in used.items())
        assert max(Counter(lock for one in running for lock in one.need.locks).values(), default=1) == 1
        assert len(running) == 1 or not any(one.need.alone or (one.need.exclusive and not devices) for one in running)
        assert (devices and not strict) or sum(min(one.need.cpus, cpus) for one in running) <= cpus
        assert all(one in started and one not in running for one in task.after)
    assert Counter(started) == Counter(list(lengths))


@pytest.mark.slow
@given(
    st.lists(TASKS, max_size=30),
    st.lists(st.integers(1, 4), min_size=1, max_size=4),
    st.lists(st.integers(0, 30), max_size=4),
)
def test_on_hosts_that_get_lost_every_task_ends_or_is_refused(described, sizes, losses):
    tasks = []
    for need, remembered, _, earlier in described:
        tasks.append(
            Task(body=None, need=need, seconds=remembered, after=[tasks[n] for n in earlier if n < len(tasks)])
        )
    capacities = [Capacity(size, 4, strict=False, most=max(sizes)) for size in sizes]
    scheduler, running, ran_on, alive = Scheduler(capacities), {}, {}, set(range(len(sizes)))
    refused = set(scheduler.add(tasks))
    for now in itertools.count():
        for host in [host for host, at in enumerate(losses) if at == now and host in alive]:
            alive.remove(host)
            again = scheduler.lose(host)
            assert {task for task in running if running[task][0] == host} <= set(again)
            running = {task: place for task, place in running.items() if task not in again}
            ran_on = {task: where for task, where in ran_on.items() if task not in again}
            refused.update(scheduler.add(again))
        for task, host, devices in scheduler.starts(now):
            assert host in alive
            assert task not in {*running, *ran_on, *refused}
            assert all(ran_on[one] == host for one in task.after)
            assert len(devices) == (max(sizes) if task.need.exclusive else len(task.need.shares))
            running[task] = host, devices
        used = Counter()
        for task, (host, devices) in running.items():
            shares = [1] * len(devices) if task.need.exclusive else task.need.shares
            used.update({(host, device): share for device, share in zip(devices, shares, strict=True)})
            used.update(task.need.locks)
        assert max(used.values(), default=0) <= 1
        if not running:
            break
        task = next(iter(running))
        ran_on[task] = running.pop(task)[0]
        scheduler.finish(task)
    assert refused | ran_on.keys() == set(tasks)
    fits = all(len(task.need.shares) <= max(sizes) for task in tasks)
    assert not (refused and fits and any(sizes[host] == max(sizes) for host in alive))


def test_six_sixths_fill_a_device_and_leave_the_other_whole():
    sixth = Need(shares=(Fraction(1, 6),))
    assert start_times(2, *[(sixth, 5)] * 7, (ONE, 4.9)) == [0] * 7 + [5]
    assert start_times(2, *[(sixth, 5)] * 6, (ONE, 4.9)) == [0] * 7


def test_exclusive_tasks_go_first_and_then_the_longest():
    assert start_times(1, (ONE, 1), (ONE, 5), (Need(exclusive=True), 2)) == [7, 2, 0]


def test_a_short_task_fills_the_gap_before_a_wide_one_and_a_long_one_does_not_delay_it():
    two = Need(shares=(Fraction(1),) * 2)
    assert start_times(2, (ONE, 10), (two, 4.9), (ONE, 9), (ONE, 2), (ONE, 1)) == [0, 10, 0, 14.9, 9]


def test_wide_tasks_go_before_narrow_ones_unless_those_would_end_last():
    two = Need(shares=(Fraction(1),) * 2)
    wide, narrow = [(two, 1)] * 2, [(ONE, 3)] * 12
    assert start_times(2, *wide, *narrow)[:3] == [0, 1, 2]
    assert start_times(3, (ONE, 20), *wide, *narrow)[:3] == [0, 0, 1]


def test_no_device_stands_idle_for_a_task_that_can_follow_one_of_its_size():
    two = Need(shares=(Fraction(1),) * 2)
    assert start_times(3, (two, 4), (two, 4), (ONE, 5)) == [0, 4, 0]


def test_devices_are_kept_for_an_urgent_task_even_while_one_of_its_size_runs():
    two = Need(shares=(Fraction(1),) * 2)
    described = [(two, 50, 2), (ONE, 1, 2), (ONE, 2, 2), (two, 1, 1), *[(ONE, 9, 0)] * 4]
    tasks = {Task(body=None, need=need, seconds=took, urgency=urgency): took for need, took, urgency in described}
    times = {task: now for now, task, _ in play(Scheduler([Capacity(4, 2, strict=False)]), tasks)}
    assert times[list(tasks)[3]] == 2


@pytest.mark.parametrize("seed", range(3))
def test_durations_that_are_a_little_off_leave_devices_idle_for_under_one_percent(seed):
    rng, quarter, two = random.Random(seed), Need(shares=(Fraction(1, 4),)), Need(shares=(Fraction(1),) * 2)
    lengths = {}
    for need in [quarter] * 200 + [ONE] * 140 + [two] * 50:
        seconds = rng.lognormvariate(0, 0.8)
        lengths[Task(body=None, need=need, seconds=seconds * rng.lognormvariate(0, 0.15))] = seconds
    end = max(now + lengths[task] for now, task, _ in play(Scheduler([Capacity(8, 2, strict=False)]), lengths))
    assert end < 1.01 * sum(seconds * sum(task.need.shares) for task, seconds in lengths.items()) / 8


def test_with_one_cpu_the_order_is_that_of_the_list():
    assert start_times(1, (ONE, 1), (ONE, 5), (Need(exclusive=True), 2), as_listed=True) == [0, 1, 6]
