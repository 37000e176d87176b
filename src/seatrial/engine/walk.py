"""Walking the steps: head first, and the base only where a comparison or a failure needs it."""

from collections import defaultdict

from seatrial.analysis import cases, metrics, verdict
from seatrial.analysis.compare import compare, compares, is_complete, no_baseline
from seatrial.config import graph, matrix
from seatrial.config.settings import Bench, Step, Tests
from seatrial.engine import benchmark
from seatrial.engine.journal import Journal
from seatrial.engine.slot import Slot
from seatrial.host import logs
from seatrial.model.change import Side
from seatrial.model.facts import Facts, Failure
from seatrial.model.finding import Finding
from seatrial.steps import kinds
from seatrial.steps.bench.training import Training
from seatrial.steps.suite import Pick


class Walk:
    def __init__(self, journal: Journal, head: Slot, base: Slot, keyword: str | None) -> None:
        self._journal = journal
        self._slots: dict[Side, Slot] = {"head": head, "base": base}
        self._change = head.change
        self._keyword = keyword
        # Head's steps that nothing can build on, each with the step that is the cause.
        self._broken: dict[str, str] = {}
        # What fails on the base, and the steps that were not compared because of it.
        self._base_failures: dict[str, Failure] = {}
        self._uncompared: dict[str, list[str]] = defaultdict(list)

    def run(self, names: list[str]) -> None:
        try:
            for name in names:
                self._step(self._slots["head"].steps[name])
        finally:
            for name, uncompared in self._uncompared.items():
                self._find(no_baseline(name, self._base_failures[name], uncompared))

    def _step(self, step: Step) -> None:
        if cause := self._obstacle(step):
            self._broken[step.name] = cause
            self._journal.record(step, "head", "blocked", why=f"needs {cause}")
            return
        before = self._counterpart(step)
        if isinstance(step, Bench):
            self._measure(step, before)
            return
        head = self._observe("head", step, Pick(self._keyword))
        if head is None:
            self._broken[step.name] = step.name
            return
        base, no_base = None, None
        try:
            if before and (not head.ok or compares(step) or compares(before)):
                base, no_base = self._on_base(step, before, head)
        finally:
            # After an interrupt too: what head showed belongs in the partial report.
            self._assess(step, head, base, no_base)

    def _obstacle(self, step: Step) -> str | None:
        for name in graph.dependencies(step):
            if name in self._broken:
                return self._broken[name]
            if name not in self._slots["head"].steps:
                return f"{name}, which the change lacks"
        return None

    def _counterpart(self, step: Step) -> Step | None:
        before = self._slots["base"].steps.get(step.name)
        return before if type(before) is type(step) and self._change.base != self._change.head else None

    def _on_base(self, step: Step, before: Step, head: Facts) -> tuple[Facts | None, str | None]:
        """The base's facts, or why there are none."""
        base = None
        cause = self._prepare_base(before)
        if cause is None:
            whole = head.failure is not None or bool(metrics.gated(step))
            base = self._observe("base", before, Pick(self._keyword, frozenset() if whole else cases.settled(head)))
            cause = None if base and is_complete(step, base) else step.name
        if cause in self._base_failures and is_complete(step, head) and (compares(step) or compares(before)):
            self._uncompared[cause].append(step.name)
        return base, cause and f"not run on base, where {cause} does not work"

    def _prepare_base(self, step: Step) -> str | None:
        """Build what the step needs on the base. Returns the step that stands in the way, if any."""
        steps = self._slots["base"].steps
        needed = graph.closure(steps, [step.name])
        for user in (step.name, *needed):
            for name in graph.dependencies(steps[user]):
                if name not in steps:
                    self._base_failures[user] = Failure(subject=name, message=f"it needs {name}, which the base lacks")
                    return user
        # Needing tests only sets an order, and a change that mends them must not lose its baseline.
        for name in graph.in_order({name: steps[name] for name in needed}):
            if not isinstance(steps[name], Tests | Bench):
                facts = self._observe("base", steps[name], Pick(self._keyword))
                if facts is None or facts.failure:
                    return name
        return None

    def _observe(self, side: Side, step: Step, pick: Pick) -> Facts | None:
        """None when something was absent, which the journal then holds as an error."""
        key = step.name, side
        if key not in self._journal.steps:
            with self._journal.running(step, side):
                self._journal.facts[key] = kinds.observe(step, self._slots[side].workspace(step), pick)
        facts = self._journal.facts.get(key)
        if side == "base" and facts and facts.failure:
            self._base_failures[step.name] = facts.failure
        return facts

    def _measure(self, step: Bench, before: Step | None) -> None:
        cause = self._prepare_base(before) if before else None
        sides: dict[Side, Bench] = {"head": step}
        if isinstance(before, Bench) and cause is None:
            sides["base"] = before
        cases = matrix.cases(step, self._keyword)

        def prepare(side: Side, case: str, run: str) -> Training:
            directories = [logs.file_name(case, ""), run] if step.matrix else [run]
            return Training(sides[side], self._slots[side].workspace(sides[side], *directories, matrix=cases[case]))

        no_base = cause and f"not run on base, where {cause} does not work"
        for finding in benchmark.run(
            self._journal, step, list(cases), prepare, paired="base" in sides, no_base=no_base
        ):
            self._find(finding)
        if not any(report.status == "passed" for key, report in self._journal.steps.items() if key[0] == step.name):
            self._broken[step.name] = step.name
        elif cause in self._base_failures:
            self._uncompared[cause].append(step.name)

    def _assess(self, step: Step, head: Facts, base: Facts | None, no_base: str | None) -> None:
        found, reports = compare(step, head, base, no_base=no_base, filtered=bool(self._keyword))
        self._journal.add_metrics(step.name, "head", reports)
        weighed = [self._find(finding) for finding in found]
        # Failed tests that the policy lets pass stop nothing. A failed command leaves nothing to build on.
        if head.failure or any(finding.blocking and finding.code in ("failed", "inherited") for finding in weighed):
            self._broken[step.name] = step.name

    def _find(self, finding: Finding) -> Finding:
        step = self._slots["head"].steps.get(finding.step) or self._slots["base"].steps[finding.step]
        self._journal.findings.append(verdict.weigh(finding, step, self._change.acceptances))
        return self._journal.findings[-1]
