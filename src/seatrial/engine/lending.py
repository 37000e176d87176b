"""Lends suites to a paired step, in the sides' own checkouts or in new ones. suites/borrowing.py is the other end."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from msgspec import structs

from seatrial import kinds
from seatrial.config import graph, needs
from seatrial.config.kind import Role
from seatrial.config.settings import Step
from seatrial.engine import observing, signatures
from seatrial.engine.graph import Graph, Node
from seatrial.engine.journal import Journal
from seatrial.engine.rerun import Rerun
from seatrial.engine.slot import Slot
from seatrial.engine.writers import Writers
from seatrial.host import cache, changed_files, overlay, system
from seatrial.host.leftovers import Leftovers
from seatrial.host.refusals import raise_refusal
from seatrial.jobs.pool import Pool
from seatrial.model.change import Side
from seatrial.model.comparison import ChangedFile
from seatrial.model.observation import Observation, Round
from seatrial.suites.borrowing import BorrowedSuite, MoreVariables, Site
from seatrial.suites.settings import SuiteStep, is_selected
from seatrial.suites.suite import Suite
from seatrial.workspace import Workspace
from seatrial.workspace.failures import StepFailed


@dataclass(frozen=True)
class SuiteLender:
    """The `Lender` of one step, the borrower, with what the run has made so far."""

    borrower: Step
    pool: Pool
    slots: Mapping[Side, Slot]
    graph: Graph
    journal: Journal
    writers: Writers
    reruns: Mapping[Node, Rerun]

    def steps(self, side: Side) -> Mapping[str, Step]:
        change = self.slots[side].change
        return {} if side == "base" and change.base == change.head else self.slots[side].steps

    def seen(self, side: Side, step: str) -> Observation | None:
        return self.journal.observations.get((step, side))

    def changed_files(self) -> tuple[ChangedFile, ...]:
        head, base = self.slots["head"], self.slots["base"].change.base
        # An earlier commit may stand in for the base.
        is_tip = base == head.change.base
        files = head.changed_files() if is_tip else changed_files.read(head.repo, base, head.change.commit_of("head"))
        return (*files, *(ChangedFile(path, path) for path in head.change.submodules))

    def checkout(self, side: Side) -> Path:
        return self.slots[side].src

    @contextmanager
    def site(
        self,
        side: Side,
        suites: Sequence[str],
        label: str,
        *,
        files: Mapping[str, bytes | None] | None = None,
        rebuild: Callable[[Step], Step] | None = None,
    ) -> Iterator[Site]:
        slot, needed = self.slots[side], self._needed(side, suites)
        logs = slot.run / (self.borrower.name if side == "head" else f"{self.borrower.name}@base") / label
        with ExitStack() as stack:
            if rebuild or not all(self._is_made(name, side) for name in needed):
                steps = {**slot.steps, **{name: rebuild(slot.steps[name]) for name in needed if rebuild}}
                root = slot.checkout.parent / "scratch" / f"{self.borrower.name}.{label}"
                own = replace(slot, root=root, steps=steps, reusable_for=(), announce=lambda *_: None)
                overlay.write(own.src, files or {})
                for name in needed:
                    self._build(slot, own, name, logs)
                yield _Site(self, own, logs, None)
            else:
                for rerun in filter(None, (self.reruns.get(Node(name, side)) for name in suites)):
                    stack.enter_context(rerun.as_at_first())
                stack.enter_context(overlay.applied(slot.src, files or {}))
                yield _Site(self, slot, logs, stack)

    def _is_made(self, name: str, side: Side) -> bool:
        """Tell whether the step's output is in the side's slot."""
        return self.graph.states.get(Node(name, side)) == "done" and self.journal.has_run(name, side)

    def _needed(self, side: Side, suites: Sequence[str]) -> list[str]:
        """Return the steps that have to run before these suites in a new checkout, in the order of the run."""
        steps = self.slots[side].steps
        wanted = graph.with_inputs(steps, suites, lambda name: [w for w in self.writers.before(name) if w in steps])
        needed = [name for name in wanted if name not in suites and steps[name].kind.role is not Role.PAIRED]
        return [name for name in graph.in_order(steps) if name in needed]

    def _build(self, slot: Slot, own: Slot, name: str, logs: Path) -> None:
        """Run a step in the new slot `own`. An environment that does not depend on the checkout is only linked."""
        step = own.steps[name]
        if step == slot.steps[name] and step.kind.input_files(step) == () and self._is_made(name, slot.side):
            own.out(name).parent.mkdir(parents=True, exist_ok=True)
            system.link_directory(own.out(name), slot.out(name))
            return
        work = own.workspace(step, self.pool, needs.of_step(step, self.pool.devices, is_parallel=True))
        if failure := observing.observe(step, replace(work, logs=logs / name, fail_fast=False)).failure:
            failed = StepFailed(failure.subject, failure.message)
            failed.failure = structs.replace(failure, subject=f"{name}: {failure.subject}")
            raise failed


@dataclass(frozen=True)
class _Site:
    """A slot in which suites are opened."""

    lender: SuiteLender
    slot: Slot
    logs: Path
    # In a side's own slot, this clears away what the tests have made when the site closes.
    cleanup: ExitStack | None

    @property
    def src(self) -> Path:
        return self.slot.src

    def open(self, suite: str, variables: MoreVariables | None = None) -> BorrowedSuite:
        step = cast(SuiteStep, self.slot.steps[suite])
        step = structs.replace(step, env=step.env | self.lender.borrower.env)
        work = self._workspace(step, variables)
        try:
            opened: Suite = kinds.module_of(step.kind.name, "observe").open_suite(step, work)
        finally:
            raise_refusal(work.env)
        leftovers = Leftovers([work.checkout, work.out, *opened.directories])
        if self.cleanup:
            self.cleanup.callback(leftovers.remove)

        def run(round: Round) -> Observation:
            leftovers.remove()
            seen = opened.run(round)
            observing.raise_machine_fault(work, seen)
            return signatures.added(seen, work.portable)

        return BorrowedSuite(
            work=work,
            names=[name for name in opened.names if is_selected(step, name)],
            unlisted=opened.unlisted,
            commands=opened.commands,
            run=run,
        )

    def _workspace(self, step: Step, variables: MoreVariables | None) -> Workspace:
        """Return the suite's workspace, with an empty output directory and logs that are not the suite's own."""
        pool = self.lender.pool
        # No step's name holds a dot.
        out = self.slot.out(f"{self.lender.borrower.name}.{step.name}")
        work = self.slot.workspace(step, pool, needs.of_step(step, pool.devices), matrix={"out": str(out)})
        cache.empty(out)
        logs = self.logs / step.name
        logs.mkdir(parents=True, exist_ok=True)
        added = variables or (lambda env: {})
        return replace(
            work,
            out=out,
            logs=logs,
            env_for=functools.cache(lambda share: {**work.env_for(share), **added(work.env_for(share))}),
            announce=lambda case: raise_refusal(work.env),
            fail_fast=False,
        )
