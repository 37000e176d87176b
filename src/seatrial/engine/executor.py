"""Decides which nodes a check needs, has the runner run them, and assesses each step as its results come in.

Head goes first and whole, since the base may write to a place that a step of head has yet to read. Then the base runs
where a comparison needs it and the cache cannot answer, and failed tests are repeated on both sides. Paired steps come
last, one at a time.
"""

from collections.abc import Iterator, Mapping

from seatrial.config import graph as steps_graph
from seatrial.config.kind import Role
from seatrial.engine import comparison
from seatrial.engine.assessment import Assessment, Assessor, BaseResult
from seatrial.engine.base_side import BaseSide
from seatrial.engine.baselines import Baselines
from seatrial.engine.graph import Graph, Node
from seatrial.engine.journal import Journal
from seatrial.engine.picks import Picks
from seatrial.engine.repeating import Repeater
from seatrial.engine.runner import Runner, start_rules
from seatrial.engine.slot import Slot
from seatrial.model.comparison import Comparison, Context
from seatrial.model.errors import FAIL_FAST
from seatrial.model.finding import Finding
from seatrial.model.observation import Case, Observation
from seatrial.suites import cases
from seatrial.workspace.pick import Pick


class Executor:
    """Runs the steps of one check. Everything that it learns goes into the journal."""

    def __init__(
        self,
        runner: Runner,
        assessor: Assessor,
        picks: Picks,
        baselines: Baselines | None,
        earlier_bases: Iterator[Slot],
        *,
        fail_fast: bool = False,
    ) -> None:
        self._runner, self._assessor, self._picks, self._baselines = runner, assessor, picks, baselines
        self._graph: Graph = runner.graph
        self._journal: Journal = runner.journal
        self._steps = runner.slots["head"].steps
        self._base = BaseSide(runner, self._pick_tests, earlier_bases, is_wanted=picks.has_base)
        self._repeater = Repeater(runner, is_wanted=picks.repeats_failures)
        self._fail_fast = fail_fast
        self._assessments: dict[str, Assessment] = {}
        # These steps have yet to run on the base.
        self._lacking_base: list[str] = []
        # Under --fail-fast, this step runs on the base at once, since its findings may end the run.
        self._urgent_step: str | None = None

    def run(self, names: list[str]) -> None:
        """Run these steps, which are in the order of the plan. After an interrupt the journal has what was found."""
        try:
            self._add_head(names)
            while not self._journal.stopped_by:
                self._runner.run(self._waiting_head_nodes, self._pick_tests, self._head_ended, self._test_ended)
                if self._lacking_base:
                    self._run_base_and_resume([self._urgent_step] if self._urgent_step else self._lacking_base)
                elif not self._run_paired():
                    break
        finally:
            self._record_findings(names)

    def make(self, names: list[str]) -> None:
        """Run on head only those of these steps that produce files, and compare nothing with the base."""
        head = self._steps
        names = [name for name in names if "files" in head[name].kind.provides(head[name])]
        try:
            self._add_head(names)
            self._runner.run(self._waiting_head_nodes, self._pick_tests, self._head_ended)
        finally:
            self._record_findings(names)

    def _add_head(self, names: list[str]) -> None:
        """Add head's node for each of these steps to the graph.

        A step is blocked if it needs one that the change lacks.
        """
        head = self._steps
        for rank, name in enumerate(names):
            needed = steps_graph.dependencies(head[name])
            needs = [Node(other, "head") for other in needed if Node(other, "head") in self._graph.states]
            self._graph.add(node := Node(name, "head"), start_rules(head[name], rank, needs, []))
            if lacking := next((other for other in needed if other not in head), None):
                self._graph.finish(node, "failed")
                self._journal.record(head[name], "head", "blocked", why=f"needs {lacking}, which the change lacks")
            elif node in self._graph.causes:
                self._record_blocked([node])

    def _waiting_head_nodes(self) -> list[Node]:
        """Return head's waiting nodes that are not paired, or none while --fail-fast waits for the base."""
        waiting = () if self._urgent_step else self._graph.waiting()
        return [node for node in waiting if node.side == "head" and not self._is_paired(node.step)]

    def _is_paired(self, name: str) -> bool:
        return self._steps[name].kind.role is Role.PAIRED

    def _pick_tests(self, node: Node) -> Pick:
        """Return which tests the node is to run."""
        if node.side != "base":
            return self._picks.on_head(node.step)
        head = self._journal.observations.get((node.step, "head"))
        return self._picks.on_base(node.step, head, is_writer=node.step in self._runner.writers.needed_suites())

    def _test_ended(self, name: str, case: Case) -> None:
        """Under --fail-fast, stop a suite at a failed test that blocks unless its repeats clear it."""
        step = self._steps[name]
        if self._fail_fast and case.outcome == "failed" and not step.retries and not self._runner.is_cancelled:
            failed = next(cases.outcomes(step, Observation(cases=(case,)), None, Context()))
            if all(self._assessor.blocks(step, failed)) and not self._repeater.has_cleared(name, case.name):
                self._runner.cancel(FAIL_FAST, keep_results_of=name)

    def _head_ended(self, node: Node) -> None:
        """Assess a step of head, block what cannot build on it, and decide whether its base has to run."""
        name, step = node.step, self._steps[node.step]
        self._repeater.apply_earlier_rulings(name)
        head = self._journal.observations.get((name, "head"))
        alone = self._assess(name, BaseResult(step=self._base.step(name)))
        self._record_blocked(self._graph.finish(node, "failed" if self._is_broken(name) else "done"))
        if head is None or not (before := self._base.step(name)) or self._is_paired(name):
            return self._stop_if_blocked(name)
        suspected = alone
        # A test that failed and then passed a retry is still a failure for the base to explain.
        is_wanted = self._picks.is_compared(step) or bool(head.signatures)
        needs_base = head.diagnostics or comparison.needs_base(step) or comparison.needs_base(before)
        if not head.ok or head.outdated or (is_wanted and needs_base):
            if recalled := self._baselines and self._baselines.recall(name, head):
                suspected = self._assess(name, BaseResult(step=before, seen=recalled.seen))
            # What only the cache holds against the change has to be confirmed.
            if self._baselines and recalled and self._assessor.blockers(suspected) <= self._assessor.blockers(alone):
                self._baselines.accept(name, recalled)
            else:
                self._assessments[name] = alone
                self._lacking_base.append(name)
                # A suite that has run again may ask about other tests than before.
                if step.kind.role is Role.SUITE and self._graph.states.get(Node(name, "base")) == "done":
                    self._graph.reopen(Node(name, "base"))
        if name not in self._lacking_base:
            return self._stop_if_blocked(name)
        would_block = [self._assessor.blocks(step, finding) for finding in suspected.comparison.findings]
        if self._fail_fast and any(map(any, would_block)):
            self._urgent_step = self._urgent_step or name
            if any(all(self._assessor.blocks(step, finding)) for finding in alone.comparison.findings):
                self._urgent_step = name
                self._runner.cancel(FAIL_FAST)
        return None

    def _is_broken(self, name: str) -> bool:
        """Tell whether, by all that is known now, no other step may build on this step of head."""
        head = self._journal.observations.get((name, "head"))
        return head is None or self._assessor.stops_dependents(self._steps[name], head, self._assessments[name])

    def _record_blocked(self, nodes: list[Node]) -> None:
        """Enter head's nodes that will not run in the journal, each with the step that is the cause."""
        for node in nodes:
            cause = self._journal.steps.get((self._graph.causes[node].step, "head"))
            why = cause.why if cause and cause.status == "blocked" else f"needs {self._graph.causes[node].step}"
            self._journal.record(self._steps[node.step], "head", "blocked", why=why)

    def _stop_if_blocked(self, name: str) -> None:
        """Under --fail-fast, end the run if the step's final findings block."""
        assessment = self._assessments[name]
        found = [*assessment.comparison.findings, *self._no_baseline_findings({name: assessment})]
        if self._fail_fast and any(finding.blocking for finding in found):
            self._journal.stopped_by = FAIL_FAST
            self._runner.cancel(FAIL_FAST)

    def _run_base_and_resume(self, names: list[str]) -> None:
        """Run these steps on the base, and prepare what head has yet to run.

        That is the rest of head where --fail-fast wanted the base early, and whatever was held back by a failure that
        has turned out to be a flake. Head then builds again what the base may have overwritten.
        """
        is_early, self._urgent_step, states = bool(self._urgent_step), None, self._graph.states
        known = {*states, *(Node(name, "base") for name in names)}
        self._run_base(names)
        cleared = [name for name in names if states[Node(name, "head")] == "failed" and not self._is_broken(name)]
        for name in cleared:
            is_cut_short = self._journal.observations[name, "head"].is_cut_short
            self._graph.revive(Node(name, "head"), "cancelled" if is_cut_short else "done")
        has_waiting = any(node.side == "head" and self._graph.is_ready(node) for node in self._graph.waiting())
        must_rebuild = "cancelled" in states.values() or (has_waiting and states.keys() - known)
        if (is_early or cleared) and must_rebuild and not self._journal.stopped_by:
            self._runner.start_over("head")

    def _run_base(self, names: list[str]) -> None:
        """Run these steps on the base, or on an earlier commit where they do not work there, and assess them."""
        names, self._lacking_base = list(names), [name for name in self._lacking_base if name not in names]
        self._base.run(names, self._base_ended)
        uncompared = [name for name in names if not self._journal.stopped_by and self._is_uncompared(name)]
        self._conclude([name for name in names if name not in uncompared])
        if uncompared and not self._journal.stopped_by:
            self._base.go_back_until_it_works(uncompared)
            self._conclude(uncompared)

    def _is_uncompared(self, name: str) -> bool:
        """Assess the step anew, and tell whether a failure on the base keeps it from a comparison that it needs."""
        base = self._base.result(name)
        return bool(base.failure if self._is_paired(name) else self._assess(name, base).uncompared_for)

    def _base_ended(self, name: str) -> None:
        """Assess head's step against the base's that has ended, and end the run if nothing more can clear it."""
        is_assessed = self._base.step(name) and not self._is_paired(name) and name in self._assessments
        if is_assessed and not self._is_uncompared(name) and not self._repeater.may_clear(name):
            self._stop_if_blocked(name)

    def _conclude(self, names: list[str]) -> None:
        """Repeat the failed tests of these steps on both sides, and make the steps' final assessments."""
        for name in names:
            if not self._journal.stopped_by and not self._is_paired(name):
                if (base := self._base.result(name)).seen and not base.obstacle:
                    self._repeater.repeat(name, self._assessor.context())
                self._assess(name, self._base.result(name))
                self._stop_if_blocked(name)

    def _run_paired(self) -> bool:
        """Run the next paired step, once the base has what it needs. Return False if there is none."""
        node = next((node for node in self._graph.waiting() if self._graph.is_ready(node)), None)
        if node is None:
            return False
        context = self._assessor.context()
        if (before := self._base.step(node.step)) and comparison.prepares_base(before, self._base.steps, context):
            self._run_base([node.step])
        if self._graph.states.get(Node(node.step, "base")) == "done":
            self._runner.pair(node.step)
        self._runner.run(lambda: [node], self._pick_tests, self._head_ended)
        return True

    def _assess(self, name: str, base: BaseResult) -> Assessment:
        """Assess head's step against this base, and store and return the result, which replaces any earlier one."""
        step, head = self._steps[name], self._journal.observations.get((name, "head"))
        if self._is_paired(name) and Node(name, "base") in self._graph.states:
            seen = self._journal.observations.get((name, "base"))
            base = BaseResult(step=base.step, seen=seen) if seen else self._base.result(name)
        if head:
            is_filtered = head.is_cut_short or bool(self._picks.on_head(name).keywords)
            self._assessments[name] = self._assessor.assess(step, head, base, is_filtered=is_filtered)
        else:
            # The step broke off, or lacks devices. The tests that had failed by then still count.
            found = [*cases.outcomes(step, self._journal.so_far(name, "head"), None, Context())]
            if shortage := self._runner.shortages.get(name):
                found.append(Finding(step=name, code="no-device", subject=name, message=shortage))
            weighed = [self._assessor.weigh(step, finding) for finding in found]
            self._assessments[name] = Assessment(comparison=Comparison(findings=weighed))
        return self._assessments[name]

    def _no_baseline_findings(self, assessments: Mapping[str, Assessment]) -> list[Finding]:
        """Return a finding for each step of the base whose failure kept one of these steps from being compared."""
        return self._assessor.no_baseline_findings(assessments, {**self._base.steps, **self._steps})

    def _record_findings(self, names: list[str]) -> None:
        """Write the findings into the journal in the order of the plan, so that the exit code ignores timing."""
        for name in names:
            if name not in self._assessments:
                self._assess(name, BaseResult(step=None))
        assessments = {name: self._assessments[name] for name in names}
        for name, assessment in assessments.items():
            self._journal.add(name, assessment.comparison)
            self._journal.errors += assessment.problems
        self._journal.findings += self._no_baseline_findings(assessments)
