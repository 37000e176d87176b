"""Runs steps on the base with all that they need there, and says what came of each."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from seatrial.config import graph as steps_graph
from seatrial.config.kind import Role
from seatrial.config.policy import same_kind
from seatrial.config.settings import Step
from seatrial.engine import comparison
from seatrial.engine.assessment import BaseResult
from seatrial.engine.graph import Node
from seatrial.engine.runner import Runner, start_rules
from seatrial.engine.slot import Slot
from seatrial.model.observation import Failure
from seatrial.workspace.pick import Pick


class BaseSide:
    """The base's part of a run. Its nodes are added only when head's results call for them."""

    def __init__(
        self, runner: Runner, pick: Callable[[Node], Pick], earlier_commits: Iterator[Slot], *, is_wanted: bool = True
    ) -> None:
        """`earlier_commits` yields a slot for each commit that may stand in for a target's tip that does not work."""
        self._runner, self._graph, self._journal = runner, runner.graph, runner.journal
        self._pick, self._earlier_commits, self._is_wanted = pick, earlier_commits, is_wanted
        # This holds the failure of each step that needs a step which the base lacks.
        self._unmet_needs: dict[str, Failure] = {}

    @property
    def steps(self) -> Mapping[str, Step]:
        return self._runner.slots["base"].steps

    def step(self, name: str) -> Step | None:
        """Return the base's settings of a step, if there is a base and it has such a step of the same kind."""
        head, before = self._runner.slots["head"], self.steps.get(name)
        has_base = self._is_wanted and head.change.base != head.change.head
        return before if has_base and same_kind(before, head.steps.get(name)) else None

    def run(self, names: Sequence[str], on_end: Callable[[str], None]) -> None:
        """Run these steps with all that they need, and call `on_end` with the name of each step that has ended."""

        def finish(node: Node) -> None:
            seen = self._journal.observations.get(node)
            # Failed tests stop nothing here, or the change that mends them would lose its baseline.
            is_usable = self.steps[node.step].kind.role is Role.PAIRED or (seen and seen.failure is None)
            self._graph.finish(node, "done" if is_usable else "failed")
            on_end(node.step)

        self._add_nodes(names)
        self._runner.run(lambda: [node for node in self._graph.waiting() if node.side == "base"], self._pick, finish)

    def go_back_until_it_works(self, names: Sequence[str]) -> None:
        """Run these steps, which the target's tip cannot, on one earlier commit after another until all work there.

        If none will do, the tip runs once more, so that the results and logs are its own.
        """
        tip, obstacle = self._runner.slots["base"], self.result(names[0]).obstacle or names[0]
        tried = {tip.keys().key(obstacle)}
        for slot in self._earlier_commits:
            # With the same inputs the step would fail again.
            if slot.steps.keys() >= {obstacle, *names} and (key := slot.keys().key(obstacle)) not in tried:
                tried.add(key)
                self._run_on(slot, names)
                if not any(self.result(name).obstacle for name in names):
                    self._journal.notices.append(
                        f"{obstacle} does not work on {tip.change.target_name}, so the base of {', '.join(names)} is "
                        f"its earlier commit {slot.change.base[:10]}; a difference may come from the commits since"
                    )
                    return
        if len(tried) > 1:
            # A copy of a slot checks its commit out anew.
            self._run_on(replace(tip), names)

    def _run_on(self, slot: Slot, names: Sequence[str]) -> None:
        """Make this slot the base, forget the nodes of the one before, and run the steps."""
        self._runner.replace_base(slot)
        self._unmet_needs.clear()
        self.run(names, lambda name: None)

    def _add_nodes(self, names: Sequence[str]) -> None:
        """Add nodes for these steps, for what they need, and for those that wrote sources before them on head."""
        base, writers, states = self.steps, self._runner.writers, self._graph.states
        wanted = steps_graph.with_inputs(base, names, lambda name: filter(self.step, writers.before(name)))
        # Keep the order in which head ran them, since only that says which step wrote before which.
        ranks = {node.step: rank for rank, node in enumerate(self._runner.started) if node.side == "head"}
        wanted.sort(key=lambda name: ranks.get(name, -1))
        for rank, name in enumerate(steps_graph.in_order(base, wanted)):
            if Node(name, "base") in states:
                continue
            needs = [Node(one, "base") for one in steps_graph.inputs_of(base, name)]
            follows = [node for one in writers.before(name) if (node := Node(one, "base")) in states]
            self._graph.add(node := Node(name, "base"), start_rules(base[name], rank, needs, follows))
            if lacking := next((one for one in steps_graph.dependencies(base[name]) if one not in base), None):
                self._unmet_needs[name] = Failure(subject=lacking, message=f"it needs {lacking}, which the base lacks")
                self._graph.finish(node, "failed")

    def result(self, name: str) -> BaseResult:
        """Return what the step has shown on the base, or what stood in its way."""
        node, step = Node(name, "base"), self.step(name)
        seen = self._journal.observations.get(node) if self._journal.has_run(name, "base") else None
        if step is None or (self._graph.states[node] == "done" and step.kind.role is Role.PAIRED):
            return BaseResult(step=step)
        if seen and comparison.is_complete(step, seen):
            return BaseResult(step=step, seen=seen)
        obstacle = self._graph.causes.get(node, node).step
        broken = self._journal.observations.get((obstacle, "base"))
        failure = self._unmet_needs.get(obstacle) or (broken.failure if broken else None)
        return BaseResult(step=step, seen=seen, obstacle=obstacle, failure=failure)
