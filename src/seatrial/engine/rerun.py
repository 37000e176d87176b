"""Runs some tests of a suite again on one side, each time without the files that earlier runs have left."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from seatrial.diagnostics import sanitizers
from seatrial.engine import observing, signatures
from seatrial.host.leftovers import Leftovers
from seatrial.model.diagnostic import Diagnostic
from seatrial.model.observation import Observation, Round
from seatrial.model.signature import Symptom
from seatrial.suites.tally import Result
from seatrial.workspace import Workspace
from seatrial.workspace.failures import StepFailed

_NO_RESULT = (Symptom("it did not run", ""),)


class Rerun:
    """One side's suite, ready to run again. It has to be made before the suite's first test starts."""

    def __init__(self, run: Callable[[Round], Observation], work: Workspace, directories: Sequence[Path]) -> None:
        """The tests may write into `directories`, besides the checkout and the step's own."""
        self._run, self._work = run, work
        self._leftovers = Leftovers([work.checkout, work.out, *directories])

    def as_at_first(self) -> AbstractContextManager[None]:
        """Return the context that all reruns have to be in, which hides the files made since the suite began."""
        return self._leftovers.set_aside(self._work.side)

    def results(self, round: Round, *, at_first_attempt: bool = False) -> dict[str, Result]:
        """Run the round, and return each test's result. One that gives none has not passed.

        With `at_first_attempt`, nor has one that its framework ran again. Raise Unavailable if the machine failed a
        test.
        """
        seen = self._observe(round)
        failures = signatures.added(seen, self._work.portable).signatures
        passed = {
            case.name for case in seen.cases if case.outcome == "passed" and not (at_first_attempt and case.is_flaky)
        }
        return {name: None if name in passed else failures.get(name, _NO_RESULT) for name in round.names}

    def sanitizer_reports(self, round: Round) -> tuple[Diagnostic, ...]:
        """Run the round, and return the sanitizers' reports in its output."""
        earlier = len(self._work.exits)
        return sanitizers.reports(self._work, self._observe(round).cases, self._work.exits[earlier:])

    def _observe(self, round: Round) -> Observation:
        """Run the round without what earlier ones have left. Raise Unavailable if the machine failed a test."""
        self._leftovers.remove()
        try:
            seen = self._run(round)
        except StepFailed:
            seen = Observation()
        observing.raise_machine_fault(self._work, seen)
        return seen
