"""`[bench.NAME]`: pairs of runs, one after the other, until the sequential rule has decided every gated metric."""

import random
import time
from collections.abc import Callable

from msgspec import structs

from seatrial.analysis import pairs, sequential
from seatrial.config.settings import Bench
from seatrial.model.change import Side
from seatrial.model.facts import Facts, Failure, Measurement, Pair
from seatrial.steps.workspace import Workspace


def observe(step: Bench, work: Workspace) -> Facts:
    """One run."""
    seconds = sum(work.run(label, argv).seconds for label, argv in work.commands(step.run))
    return Facts(samples={"wall-time": (seconds,)})


def measure(step: Bench, run_once: Callable[[Side, int], Facts]) -> Measurement:
    """`run_once` is given the side and the number of the pair."""
    done: list[Pair] = []
    retried: tuple[Failure, ...] = ()
    started = time.monotonic()
    while True:
        # The rule's error rates rest on this coin.
        order: list[Side] = random.sample(["base", "head"], 2)
        runs = {side: run_once(side, len(done) + 1) for side in order}
        base, head = runs["base"], runs["head"]
        retried += head.retried
        head = structs.replace(head, retried=retried, failure=head.failure or _shortfall(base, head))
        if base.failure or head.failure:
            break
        done.append(Pair(first=order[0], base=base.samples, head=head.samples))
        after_next = (time.monotonic() - started) * (len(done) + 1) / len(done)
        if pairs.all_decided(step, done) or len(done) == sequential.MAX_PAIRS or after_next > step.budget:
            break
    return Measurement(pairs=tuple(done), base=base, head=head)


def _shortfall(base: Facts, head: Facts) -> Failure | None:
    """A run that stops early would look fast."""
    for name, samples in base.samples.items():
        if len(head.samples[name]) < len(samples):
            message = f"logged {len(head.samples[name])} times, and {len(samples)} times on base"
            return Failure(subject=name, message=message)
    return None
