"""Chooses which of a step's tests run on each side."""

from collections.abc import Mapping

from seatrial.comparing import metrics
from seatrial.config import graph
from seatrial.config.settings import Step
from seatrial.engine.request import Request
from seatrial.model.change import Side
from seatrial.model.observation import Observation
from seatrial.suites import cases, deal
from seatrial.workspace.pick import Pick


class Picks:
    """Chooses which of each step's tests run on head and on the base.

    A step that another selected step reads runs in full on both sides, whatever -k or head's results say.
    """

    def __init__(
        self,
        request: Request,
        variant: str | None,
        steps: Mapping[Side, Mapping[str, Step]],
        selected: list[str],
        last_failed: Mapping[str, tuple[str, ...]] | None = None,
    ) -> None:
        self._last_failed = last_failed or {}
        self._request, self._variant, self._steps = request, variant, steps["head"]
        readers = [step for side in steps.values() for name in selected if (step := side.get(name))]
        self._read_by_others = {name for step in readers for name in graph.reads(step)}
        self._sharded_steps = deal.sharded_suites(self._steps) if request.shard else set()

    def on_head(self, name: str) -> Pick:
        """Return the tests that -k, --last-failed, --repeat and --shard ask for."""
        request = self._request
        keywords = () if name in self._read_by_others else self._last_failed.get(name, request.keywords)
        if name not in self._sharded_steps:
            return Pick(keywords=keywords, repeat=request.repeat)
        seconds = deal.durations(request.durations, name, self._variant) if request.durations else {}
        return Pick(keywords=keywords, repeat=request.repeat, shard=request.shard, seconds=seconds)

    def is_compared(self, step: Step) -> bool:
        """Tell whether the step is compared with the base even if it passes.

        In a partial run that is so only for a step without tests that was asked for by name.
        """
        is_named = step.name in self._request.names or step.name in self._last_failed
        return not self._request.is_partial or (is_named and not step.kind.has_case(step, "*"))

    @property
    def repeats_failures(self) -> bool:
        """Tell whether failed tests are repeated on both sides. A partial run does that only with --repeat."""
        return not self._request.is_partial or self._request.repeat > 1

    @property
    def has_base(self) -> bool:
        """Tell whether the base may run at all."""
        return not self._request.no_base

    def on_base(self, name: str, head: Observation | None, *, is_writer: bool) -> Pick:
        """Return only the tests that a comparison with head needs, unless later steps use what the suite writes."""
        keywords = self.on_head(name).keywords
        if head and head.is_cut_short:
            return Pick(only=frozenset(head.listed), unreadable_on_head=head.unreadable)
        if head is None or name in self._read_by_others:
            return Pick()
        # A sanitizer reports a place once in each process, so any test of the base may have head's report.
        is_whole = is_writer or head.failure is not None or bool(head.diagnostics or metrics.gated(self._steps[name]))
        # Where no repeats will look for the company that a failure needs, the base has to have head's at once.
        is_whole = is_whole or not self.repeats_failures
        settled = frozenset[str]() if is_whole else cases.tests_not_needed_on_base(head)
        skipped = {} if is_whole else {case.name: case.message for case in head.cases if case.outcome == "skipped"}
        others = head.tests_of_other_shards
        return Pick(keywords=keywords, settled=settled, skipped_on_head=skipped, tests_of_other_shards=others)
