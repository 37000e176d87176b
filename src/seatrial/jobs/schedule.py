"""Decides which task starts next, on which host and devices.

The scheduler keeps no clock and starts nothing, so it can be simulated.

Urgent tasks go first, with those that they wait for. Among the rest, and among the equally urgent, the order is this.

Tasks that take the whole machine go first, while it is empty anyway. Then come the widest, and among those the longest:
narrow tasks can use whatever a wide one frees, while devices stand idle until enough are free for a wide one. A long
task moves up so that it will not end last, and so does one that others wait for.

When the first in line has to wait for devices, it takes those of a running task of its size. If there is none, or it is
urgent, the devices that will be free soonest are kept for it, and only a task that will be over by then may use them.

Without durations, the tasks of each size go in the order listed, with the sizes evenly mixed. Sizes that ran one after
the other would each end with most devices waiting for one long task.

Hosts take from the same queues, and locks hold across them. Only a host for which something has changed is looked at.
"""

from bisect import bisect_right, insort
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from itertools import count
from math import inf
from operator import attrgetter
from statistics import fmean

from seatrial.jobs.capacity import PARTS, Capacity, Claim
from seatrial.jobs.task import Task
from seatrial.model import ties
from seatrial.model.devices import Need

_RANK = attrgetter("rank")
# A task is due when the work that is left would last this many times its duration, for each device that it takes.
# In simulations of eight mixes of tasks, any value from 2.5 to 4 did about as well.
_HEAD_START = 3


@dataclass(eq=False, slots=True)
class _Queue:
    """A queue of waiting tasks that have the same claims, so that only the first has to be checked for a fit."""

    # This maps the number of each host that may run these tasks to their claim there.
    claims: dict[int, Claim]
    entries: list["_Entry"] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class _Entry:
    """The scheduler's record of one task: its priority, its dependencies, and where it runs."""

    task: Task
    queue: _Queue
    seconds: float | None
    # The entry with the highest rank goes first.
    rank: tuple[int, bool, float, int] = (0, False, 0.0, 0)
    waits_for: int = 0
    followers: list["_Entry"] = field(default_factory=list)
    host: int = 0
    devices: tuple[int, ...] = ()
    ends: float | None = None
    is_over: bool = False

    @property
    def claim(self) -> Claim:
        """Return the task's claim on the first host that can run it."""
        return next(iter(self.queue.claims.values()))


@dataclass(eq=False)
class _Host:
    """The scheduler's record of one host: its free capacity, the queues that it serves, and its running tasks."""

    capacity: Capacity
    queues: list[_Queue] = field(default_factory=list)
    running: set[_Entry] = field(default_factory=set)
    # Tasks that wait for each other stay on one host, where a fixture's server is.
    groups: list[list[_Entry]] = field(default_factory=list)
    tied_seconds: float = 0.0


class Scheduler:
    """Decides which waiting task starts next, on which host and on which devices."""

    def __init__(self, capacities: Sequence[Capacity], *, as_listed: bool = False) -> None:
        self._hosts, self._as_listed = dict(enumerate(map(_Host, capacities))), as_listed
        self._numbers = count()
        self._queues: dict[tuple[tuple[int, Claim], ...], _Queue] = {}
        self._held_locks: set[str] = set()
        self._locked_out: dict[str, dict[_Queue, list[_Entry]]] = defaultdict(lambda: defaultdict(list))
        self._running: dict[Task, _Entry] = {}
        # The keys are the hosts on which a task may now be able to start. They are checked in order.
        self._hosts_to_recheck: dict[int, object] = {}
        # For each queue, these hosts keep devices free for its first tasks.
        self._reserving_hosts: dict[_Queue, dict[int, None]] = defaultdict(dict)

    def add(self, tasks: Sequence[Task]) -> list[Task]:
        """Queue the tasks, and return those that no host can run.

        Raise graphlib.CycleError for tasks that wait for each other.
        """
        known = [task.seconds for task in tasks if task.seconds]
        usual = fmean(known) if known else None
        queues = {need: self._queue_for(need, self._hosts) for need in {task.need for task in tasks}}
        entries = {t: _Entry(t, queues[t.need], usual if t.seconds is None else t.seconds) for t in tasks}
        groups = [[entries[t] for t in group] for group in ties.groups((t, one) for t in tasks for one in t.after)]
        for group in sorted(groups, key=_total_seconds, reverse=True):
            self._pin_to_host(group)
        refused = [task for task in tasks if not entries[task].queue.claims]
        for task in refused:
            del entries[task]
        weights = _weights(list(entries.values()), sum(host.capacity.devices for host in self._hosts.values()))
        numbers = {task: -next(self._numbers) for task in entries}
        for task in reversed(list(TopologicalSorter({task: task.after for task in entries}).static_order())):
            entry = entries[task]
            whole = entry.claim.alone or task.need.exclusive
            weight = weights[entry] + max((follower.rank[2] for follower in entry.followers), default=0.0)
            urgency = max([task.urgency, *(follower.rank[0] for follower in entry.followers)])
            entry.rank = (0, False, 0.0, numbers[task]) if self._as_listed else (urgency, whole, weight, numbers[task])
            entry.waits_for = len(task.after)
            for earlier in task.after:
                entries[earlier].followers.append(entry)
        for entry in sorted((entry for entry in entries.values() if not entry.waits_for), key=_RANK):
            self._enqueue(entry)
        return refused

    def starts(self, now: float) -> Iterator[tuple[Task, int, tuple[int, ...]]]:
        """Yield each task that can start now, with the numbers of its host and devices, and reserve those for it."""
        while self._hosts_to_recheck:
            del self._hosts_to_recheck[number := next(iter(self._hosts_to_recheck))]
            if number in self._hosts and (entry := self._pop_startable(number, now)):
                entry.host, entry.ends = number, None if entry.seconds is None else now + entry.seconds
                self._hosts[number].capacity.take(entry.queue.claims[number], entry.devices)
                self._hosts[number].running.add(entry)
                self._held_locks |= entry.task.need.locks
                self._running[entry.task] = entry
                self._hosts_to_recheck[number] = None
                # While more wait in this queue than hosts keep devices for it, those may go on keeping them.
                if len(entry.queue.entries) < len(self._reserving_hosts[entry.queue]):
                    self._hosts_to_recheck |= self._reserving_hosts.pop(entry.queue)
                yield entry.task, number, entry.devices

    def finish(self, task: Task) -> None:
        """Free a finished task's resources, and queue the tasks that were waiting only for it."""
        entry = self._free_resources(task)
        entry.is_over = True
        for follower in entry.followers:
            follower.waits_for -= 1
            if not follower.waits_for:
                self._enqueue(follower)

    def lose(self, number: int) -> list[Task]:
        """Remove a lost host, and return the tasks to add again: those that ran there, were tied to it, or fit nowhere
        else.
        """
        host = self._hosts[number]
        again = [self._free_resources(entry.task) for entry in sorted(host.running, key=_RANK, reverse=True)]
        again += [entry for group in host.groups if not all(one.is_over for one in group) for entry in group]
        del self._hosts[number]
        for queue in host.queues:
            del queue.claims[number]
            if not queue.claims:
                again += queue.entries + [one for queues in self._locked_out.values() for one in queues.pop(queue, ())]
        return list(dict.fromkeys(entry.task for entry in again))

    def _free_resources(self, task: Task) -> _Entry:
        """Free a running task's CPUs, devices and locks, and return its entry."""
        entry = self._running.pop(task)
        self._hosts[entry.host].capacity.give_back(entry.queue.claims[entry.host], entry.devices)
        self._hosts[entry.host].running.remove(entry)
        self._hosts_to_recheck[entry.host] = None
        self._held_locks -= task.need.locks
        self._wake_lock_waiters(task.need.locks)
        return entry

    def _queue_for(self, need: Need, numbers: Iterable[int]) -> _Queue:
        """Return the queue for tasks with this need on these hosts, creating it if there is none."""
        claims = ((number, self._hosts[number].capacity.claim(need)) for number in numbers)
        key = tuple((number, claim) for number, claim in claims if self._hosts[number].capacity.could_hold(claim))
        if key not in self._queues:
            self._queues[key] = _Queue(dict(key))
            for number, _ in key:
                self._hosts[number].queues.append(self._queues[key])
        return self._queues[key]

    def _pin_to_host(self, group: list[_Entry]) -> None:
        """Assign a group of dependent tasks to one host: the one with the least pinned work among those that can run
        all.
        """
        able = set(self._hosts).intersection(*(queue.claims for queue in {entry.queue for entry in group}))
        chosen = sorted(able, key=lambda number: (self._hosts[number].tied_seconds, number))[:1]
        queues = {need: self._queue_for(need, chosen) for need in {entry.task.need for entry in group}}
        for entry in group:
            entry.queue = queues[entry.task.need]
        for number in chosen:
            self._hosts[number].groups.append(group)
            self._hosts[number].tied_seconds += _total_seconds(group)

    def _enqueue(self, entry: _Entry) -> None:
        """Insert the entry into its queue by rank, and mark the hosts that serve the queue to be checked again."""
        insort(entry.queue.entries, entry, key=_RANK)
        self._hosts_to_recheck |= entry.queue.claims

    def _wake_lock_waiters(self, locks: frozenset[str]) -> None:
        """Put tasks that were waiting for these locks back into their queues, for each lock that is now free.

        One task for each lock and queue is enough, since it passes the turn on if it cannot use it.
        """
        for lock in locks - self._held_locks:
            for entries in self._locked_out.get(lock, {}).values():
                if entries:
                    self._enqueue(entries.pop())

    def _queue_heads(self, queues: list[_Queue]) -> list[_Entry]:
        """Return each queue's first task, highest rank first, after setting aside tasks that wait for a held lock."""
        pending = list(queues)
        for queue in pending:
            while queue.entries and (held := queue.entries[-1].task.need.locks & self._held_locks):
                entry = queue.entries.pop()
                insort(self._locked_out[min(held)][queue], entry, key=_RANK)
                self._wake_lock_waiters(entry.task.need.locks)
                pending += queues if len(entry.task.need.locks) > 1 else ()
        return sorted((queue.entries[-1] for queue in queues if queue.entries), key=_RANK, reverse=True)

    def _pop_startable(self, number: int, now: float) -> _Entry | None:
        """Remove and return the next task that can start on this host, with its devices chosen, or None if none can.

        If the first task has to wait for devices, they are kept for it, and only a task that ends in time may use them.
        """
        host, until = self._hosts[number], now
        kept: set[int] = set()
        for each in host.queues:
            self._reserving_hosts[each].pop(number, None)
        for first in self._queue_heads(host.queues):
            queue, claim, index = first.queue.entries, first.queue.claims[number], -1
            if not host.capacity.admits(claim):
                continue
            devices = host.capacity.fit(claim, kept)
            if devices is None and kept and (devices := host.capacity.fit(claim)) is not None:
                index = bisect_right(queue, until - now, key=lambda entry: entry.seconds or inf) - 1
                if index < 0 or queue[index].task.need.locks & self._held_locks:
                    continue
            if devices is not None:
                queue[index].devices = devices
                return queue.pop(index)
            is_urgent = first.rank[0] > 0
            if not is_urgent and any(entry.queue is first.queue for entry in host.running):
                continue
            if not kept and first.seconds is not None and len(self._reserving_hosts[first.queue]) < len(queue):
                self._reserving_hosts[first.queue][number] = None
                kept, until = _soonest_free_devices(host, claim, now)
        return None


def _soonest_free_devices(host: _Host, claim: Claim, now: float) -> tuple[set[int], float]:
    """Return the devices that will be empty soonest, as many as the claim has parts, and when they all will be."""
    ends = dict.fromkeys(range(host.capacity.devices), now)
    for entry in host.running:
        for device in entry.devices:
            ends[device] = max(ends[device], entry.ends or now)
    devices = sorted((one for one in ends if one not in claim.unsuitable), key=ends.__getitem__)[: len(claim.parts)]
    return set(devices), ends[devices[-1]]


def _total_seconds(group: Sequence[_Entry]) -> float:
    """Return the total expected seconds of the tasks, counting one second for a task of unknown duration."""
    return sum(entry.seconds or 1.0 for entry in group)


def _weights(entries: Sequence[_Entry], devices: int) -> dict[_Entry, float]:
    """Return each task's priority: how many seconds before the end it should start, on so many devices.

    Tasks without durations get values between 0 and 1 that keep the listed order and mix the queues evenly.
    """
    sizes = Counter(entry.queue for entry in entries)
    left = sizes.copy()
    weights = {}
    for entry in entries:
        weights[entry] = (left[entry.queue] - 0.5) / sizes[entry.queue]
        left[entry.queue] -= 1
    known = {entry: entry.seconds for entry in reversed(entries) if entry.seconds is not None}
    seconds_left = 0.0
    for entry in sorted(known, key=lambda entry: (sum(entry.claim.parts), known[entry])):
        parts = entry.claim.parts
        seconds_left += known[entry] * sum(parts) / (PARTS * max(1, devices))
        weights[entry] = max(seconds_left, _HEAD_START * known[entry] * max(1, len(parts)))
    return weights
