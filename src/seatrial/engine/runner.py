"""Runs the nodes of the graph as they become ready: each in a thread, and all their jobs through the dispatchers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from msgspec import structs

from seatrial import kinds
from seatrial.config import graph, needs
from seatrial.config.kind import Role
from seatrial.config.settings import Step
from seatrial.engine import keeping, observing, signatures
from seatrial.engine.baselines import Baselines
from seatrial.engine.graph import Graph, Node, StartRules
from seatrial.engine.journal import Journal
from seatrial.engine.pools import Pools
from seatrial.engine.rerun import Rerun
from seatrial.engine.slot import Slot
from seatrial.engine.step_work import step_work
from seatrial.engine.writers import Writers
from seatrial.host import signals
from seatrial.host.refusals import raise_refusal
from seatrial.jobs import threads
from seatrial.jobs.task import Work
from seatrial.model.change import SIDES, Side
from seatrial.model.devices import Need
from seatrial.model.errors import INTERRUPT, Cancelled, Unavailable, message_of
from seatrial.model.observation import Case, Observation, Round
from seatrial.model.report import Problem
from seatrial.workspace import Workspace
from seatrial.workspace.patches import with_patch
from seatrial.workspace.pick import Pick

_UNKNOWN_EDITOR = "a step edited tracked files while others ran, so the steps ran again, one at a time, to tell which"
# With jobs both here and on a cluster, each dispatcher waits so many seconds in turn.
_TURN_SECONDS = 0.005


class Runner:
    """Runs the graph's nodes, each in its own thread.

    The executor says which nodes, and what follows from their results.
    """

    def __init__(
        self,
        graph: Graph,
        journal: Journal,
        pools: Pools,
        slots: Mapping[Side, Slot],
        writers: Writers,
        baselines: Baselines | None,
        offer_passes: Callable[[Step, Workspace], Workspace],
    ) -> None:
        self.graph, self.journal, self.slots, self.writers = graph, journal, slots, writers
        self._pools, self._baselines, self._offer_passes = pools, baselines, offer_passes
        # This lists the nodes in the order in which their steps began.
        self.started: list[Node] = []
        # This maps a step of head to the reason why it could not run on this machine's devices.
        self.shortages: dict[str, str] = {}
        # For each suite that has run, this holds the means to run some of its tests again.
        self.reruns: dict[Node, Rerun] = {}
        self._is_repeating = False
        self._paired: set[str] = set()
        self._ended: list[tuple[Node, bool]] = []
        # This maps each running step to the steps that have run at the same time.
        self._concurrent_steps: dict[str, list[Step]] = {}
        self._cancel_reason: str | None = None
        self._suite_to_cut_short: str | None = None
        self._on_test: Callable[[str, Case], None] | None = None

    @property
    def is_cancelled(self) -> bool:
        return self._cancel_reason is not None

    def cancel(self, reason: str, keep_results_of: str | None = None) -> None:
        """Ask the running nodes to end, and start no more. The suite `keep_results_of` keeps its finished tests."""
        if not self.is_cancelled:
            self._cancel_reason, self._suite_to_cut_short = reason, keep_results_of

    def pair(self, name: str) -> None:
        """Mark a paired step to be measured against the base, now that the base has all that the step needs."""
        self._paired.add(name)

    def run(
        self,
        candidates: Callable[[], Iterable[Node]],
        pick: Callable[[Node], Pick],
        on_end: Callable[[Node], None],
        on_test: Callable[[str, Case], None] | None = None,
    ) -> None:
        """Run nodes until none of the candidates runs or can start. `on_end` has to finish each node in the graph."""
        self._on_test, self._cancel_reason = on_test, None
        with signals.deferred():
            while True:
                if not (self.is_cancelled or signals.is_interrupted()):
                    for node in self.graph.start(candidates()):
                        self._begin(node, pick(node))
                if not self.graph.running:
                    if self._cancel_reason != _UNKNOWN_EDITOR:
                        return
                    self.start_over(self.started[-1].side)
                    self.graph.is_parallel, self._cancel_reason = False, None
                    self.journal.notices.append(_UNKNOWN_EDITOR)
                    continue
                self._await_an_end()
                while self._ended:
                    node, was_cancelled = self._ended.pop(0)
                    if was_cancelled:
                        self.graph.finish(node, "cancelled")
                    else:
                        on_end(node)

    def repeat(self, step: Step, repeat_tests: Callable[[], None]) -> None:
        """Call the function, which runs tests of the step again on both sides, while no node runs."""

        def run() -> None:
            try:
                repeat_tests()
            except (Unavailable, OSError) as error:
                message = f"while repeating a test: {message_of(error)}"
                self.journal.errors.append(Problem(step=step.name, message=message))

        work = self._run_and_queue_end(Node(step.name, "head"), threads.as_generator(run, holds_claim=False))
        self._is_repeating, self._cancel_reason = True, None
        with signals.deferred():
            self._pools.dispatch(step, work)
            self._await_an_end()
            self._ended.clear()
        self._is_repeating = False
        self._accept_writes(SIDES)

    def replace_base(self, slot: Slot) -> None:
        """Make another commit's slot the base. The cache knows only the first one's keys, so it is used no more."""
        if self._baselines:
            self._baselines.discard_writes()
        self.slots, self._baselines = {**self.slots, "base": slot}, None
        self.graph.forget("base")

    def _await_an_end(self) -> None:
        """Advance the dispatchers until a node has ended, and pass any interrupt or cancellation on to them."""
        while not self._ended:
            busy = [dispatcher for dispatcher in self._pools.dispatchers if dispatcher.is_busy]
            reason = INTERRUPT if signals.is_interrupted() else self._cancel_reason
            for dispatcher in busy:
                if reason:
                    dispatcher.cancel(reason)
                dispatcher.advance(*([_TURN_SECONDS] if len(busy) > 1 else []))

    def start_over(self, side: Side) -> None:
        """Give the side a fresh checkout, and queue again its cancelled steps and those whose files may be used.

        A step must never run on what an earlier try left behind: it could take half-written files for finished ones.
        """
        slot = self.slots[side]
        slot.check_out_again()
        needed = {name for step in slot.steps.values() for name in graph.dependencies(step)}
        for step in slot.steps.values():
            state = self.graph.states.get(node := Node(step.name, side))
            leaves_files = step.name in needed or "files" in step.kind.provides(step)
            if state == "cancelled" or (state == "done" and leaves_files):
                self.graph.reopen(node)

    def _begin(self, node: Node, pick: Pick) -> None:
        """Hand the node's work to the dispatcher of its pool. The base's node of a paired step only marks it ready."""
        step = self.slots[node.side].steps[node.step]
        pool = self._pools.of(step)
        need = needs.of_step(step, pool.devices, is_parallel=self.graph.is_parallel)
        # A suite's tests each have their own need.
        shortage = None if step.kind.role is Role.SUITE else pool.shortage(need)
        if node.side == "base" and step.kind.role is Role.PAIRED:
            self._ended.append((node, False))
        elif node.side == "head" and shortage:
            self.shortages[step.name] = shortage
            self.journal.record(step, "head", "skipped", why=shortage)
            self._ended.append((node, False))
        else:
            observe = partial(self._observe, node, step, need, pick, shortage)
            side = "both" if step.name in self._paired else node.side
            work = step_work(self.journal, step, side, pool, Need() if shortage else need, observe)
            self._pools.dispatch(step, self._run_and_queue_end(node, work))

    def _run_and_queue_end(self, node: Node, work: Work) -> Work:
        """Run the node's work, and then queue the node as ended, with whether it was cancelled."""
        try:
            yield from work
        except KeyboardInterrupt:
            self._ended.append((node, True))
        else:
            self._ended.append((node, False))

    def _observe(self, node: Node, step: Step, need: Need, pick: Pick, shortage: str | None) -> None:
        """Observe one node, in its own thread, and enter the observation in the journal."""
        if shortage:
            raise Unavailable(f"it {shortage}")
        side, observations = node.side, self.journal.observations
        # A recalled observation must not stand in for a run that is needed after all, and then breaks off.
        observations.pop((step.name, side), None)
        self.started.append(node)
        if side == "head":
            self.writers.note_start(step)
        if step.kind.role is Role.PAIRED:
            return self._measure_paired(step, need, pick)
        work = self._workspace(side, step, need, pick)
        work = keeping.offered(work, step, self.slots[side], is_parallel=self.graph.is_parallel)
        if self._baselines and side == "base":
            work = replace(work, ready=self._baselines.wheel(step, work.out))
        seen = signatures.added(self._observe_and_watch_checkout(side, step, work), work.portable)
        observations[step.name, side] = self._baselines.observed(step, side, seen, work) if self._baselines else seen
        if side == "head" and not seen.failure:
            self.slots[side].made(step)
        return None

    def _workspace(
        self, side: Side, step: Step, need: Need, pick: Pick, *logs: str, matrix: Mapping[str, str] | None = None
    ) -> Workspace:
        """Return the step's workspace, through which head's tests also reach `on_test`."""
        work = self.slots[side].workspace(step, self._pools.of(step), need, *logs, matrix=matrix)
        work = self._offer_passes(step, work)

        def announce(case: Case) -> None:
            if not self._is_repeating:
                work.announce(case)
                if self._on_test:
                    self._on_test(step.name, case)

        def keep_rerun(run: Callable[[Round], Observation], directories: Sequence[Path]) -> None:
            self.reruns[Node(step.name, side)] = Rerun(run, replace(work, announce=announce), directories)

        def show_failure(case: Case) -> None:
            if side == "head" and not self._is_repeating:
                raise_refusal(work.env)
                self.journal.early_failures.of_test(step.name, case)

        return replace(work, pick=pick, announce=announce, show_failure=show_failure, offer_rerun=keep_rerun)

    def _observe_and_watch_checkout(self, side: Side, step: Step, work: Workspace) -> Observation:
        """Run the step and return its observation, recording what it wrote into the checkout.

        Edits of a read-only checkout are a finding, and are undone.
        """
        watch = self.slots[side].watch
        for others in self._concurrent_steps.values():
            others.append(step)
        self._concurrent_steps[step.name] = [self.slots[side].steps[name] for name in self._concurrent_steps]
        try:
            seen = observing.observe(step, work)
        except Cancelled:
            if step.name != self._suite_to_cut_short:
                raise
            so_far, unreadable = self.journal.so_far(step.name, side).cases, tuple(work.notes.unreadable)
            failed = tuple(case.name for case in so_far if case.outcome == "failed" and case.name not in unreadable)
            remark = "stopped at its first failure"
            return Observation(cases=so_far, listed=failed, unreadable=unreadable, is_cut_short=True, remark=remark)
        except Unavailable:
            watch.look()
            watch.accept()
            raise
        finally:
            concurrent = self._concurrent_steps.pop(step.name)
        writes = watch.look()
        if writes.patch and concurrent and any(map(_may_not_edit, [step, *concurrent])):
            self.cancel(_UNKNOWN_EDITOR)
            raise Cancelled(_UNKNOWN_EDITOR)
        if side == "head":
            self.writers.note_end(step, writes.paths)
        if writes.patch and _may_not_edit(step):
            watch.undo_edits()
            failure = with_patch(seen.failure, writes.patch, work, "; if the step is meant to edit, set edits = true")
            seen = structs.replace(seen, files=tuple(work.notes.files) if side == "head" else ())
            return structs.replace(seen, failure=failure) if seen.failure else structs.replace(seen, outdated=failure)
        watch.accept()
        return seen

    def _measure_paired(self, step: Step, need: Need, pick: Pick) -> None:
        """Run a paired step, on both sides if the base is ready for it, and enter the observations in the journal."""
        from seatrial.engine.lending import SuiteLender
        from seatrial.suites.borrowing import SuitePairing

        sides: tuple[Side, ...] = SIDES if step.name in self._paired else ("head",)
        steps = {side: self.slots[side].steps[step.name] for side in sides}

        def workspace(side: Side, logs: Iterable[str], matrix: Mapping[str, str]) -> Workspace:
            return self._workspace(side, steps[side], need, pick, *logs, matrix=matrix)

        lender = SuiteLender(
            step, self._pools.of(step), self.slots, self.graph, self.journal, self.writers, self.reruns
        )
        pairing = SuitePairing(steps=steps, workspace=workspace, keywords=pick.keywords, lender=lender)
        for side, seen in kinds.module_of(step.kind.name, "observe").measure(step, pairing).items():
            self.journal.observations[step.name, side] = seen
        self._accept_writes(sides)

    def _accept_writes(self, sides: Iterable[Side]) -> None:
        """Take note of what was written into these sides' checkouts, so that no later step is held to account."""
        for watch in (self.slots[side].watch for side in sides):
            watch.look()
            watch.accept()


def start_rules(step: Step, rank: int, needs: list[Node], follows: list[Node]) -> StartRules:
    """Return the scheduling rules for a graph node of this step.

    Two suites of one kind and one build may hold the same test, so they must not run at once.
    """
    tests = (step.kind.name, graph.provider(step, "CMake tree")) if step.kind.role is Role.SUITE else None
    return StartRules(rank=rank, needs=needs, follows=follows, alone=step.kind.claim(step).alone, tests=tests)


def _may_not_edit(step: Step) -> bool:
    """Tell whether the step must leave the checkout's tracked files unchanged."""
    return step.kind.claim(step).checkout == "read-only"
