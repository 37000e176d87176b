"""Runs head's new tests on the base's code and the base's tests on head's code, and repeats the touched ones."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from typing import cast

from msgspec import structs

from seatrial.builds import build_tree
from seatrial.config import graph
from seatrial.config.patterns import name_matches
from seatrial.config.settings import Step
from seatrial.kinds.proof import repeating, touched, users
from seatrial.kinds.proof.evidence import Evidence, Weakened
from seatrial.kinds.proof.settings import Proof
from seatrial.kinds.proof.touched import Touched
from seatrial.model.change import Side
from seatrial.model.comparison import CPP_SUFFIXES, ChangedFile
from seatrial.model.errors import Unavailable
from seatrial.model.observation import Case, Observation, Round
from seatrial.suites import swapping
from seatrial.suites.borrowing import BorrowedSuite, SuitePairing
from seatrial.suites.names import is_within
from seatrial.suites.settings import SuiteStep
from seatrial.suites.swapping import SplitChange
from seatrial.workspace.failures import StepFailed

_CODE = (".py", ".pyx", ".pxd", ".i", ".in", ".cl", ".metal", ".f", ".f90", ".rs", ".go", ".java", *CPP_SUFFIXES)
_NOT_TESTED = {"doc", "docs", "examples", "benchmarks", ".github"}
# An old test has to fail on head's code and pass on the base's so many times. One that fails half the time on both
# sides, as it may where the change mends a flaky test, does so in 1 of 250 checks.
_CONFIRMATIONS = 4


def wants_base(step: Proof, steps: Mapping[str, Step], files: Sequence[ChangedFile]) -> bool:
    """Tell whether tests may run on the base's own builds. CTest's tests need a build of their own there."""
    if step.suite not in steps or graph.provider(steps[step.suite], "CMake tree"):
        return False
    change = swapping.split(files, steps[step.suite], step.tests)
    return bool(change.tests and change.others)


def measure(step: Proof, pairing: SuitePairing[Proof]) -> dict[Side, Observation]:
    """Gather the evidence, which head's observation holds."""
    lender = pairing.lender
    suite = cast(SuiteStep, lender.steps("head")[step.suite])
    change = swapping.split(lender.changed_files(), suite, step.tests)
    if not change.tests:
        return {"head": Observation(remark="the change touches no test")}
    head, base = lender.seen("head", step.suite), lender.seen("base", step.suite)
    if step.suite not in lender.steps("base"):
        return {"head": Observation(remark=f"the base has no step {step.suite}")}
    if head is None or base is None:
        return {"head": Observation(remark=f"{step.suite} has not run on the base, so nothing is compared")}
    if base.failure and not base.listed:
        return {"head": Observation(remark=f"{step.suite} does not work on the base")}
    if build := graph.provider(suite, "CMake tree"):
        used_by = users.programs(change.tests, build_tree.directory_of_step(pairing.workspace("head", [], {}), build))
    else:
        used_by = users.importers(change.tests, set(map(touched.file_of, base.listed)), lender.checkout("head"))
    try:
        evidence = _Trials(step, pairing, change).gather(touched.find(head, base, change, used_by), suite, head)
    except StepFailed as failed:
        log = f"\nlog: {failed.failure.log}" if failed.failure.log else ""
        raise Unavailable(f"{step.suite} does not run a second time: {failed.failure.subject} {failed}{log}") from None
    return {"head": Observation(details=evidence)}


class _Trials:
    """The runs of one proof step."""

    def __init__(self, step: Proof, pairing: SuitePairing[Proof], change: SplitChange) -> None:
        self._step, self._lender, self._change = step, pairing.lender, change
        self._numbers = count(1)

    def gather(self, tests: Touched, suite: SuiteStep, head: Observation) -> Evidence:
        """Make the runs that the touched tests call for. One that did not simply pass in the suite is left out."""
        not_passed = {case.name for case in head.cases if case.outcome != "passed"}

        def passed(names: Sequence[str]) -> list[str]:
            return [name for name in names if name not in not_passed and not name_matches(name, *suite.quarantine)]

        new, edited = passed(tests.new), passed(list(tests.edited))
        evidence = Evidence(claims=new + passed(tests.extended), edited=len(edited))
        if evidence.claims and any(map(_is_code, self._change.others)):
            evidence = structs.replace(evidence, need_the_change=self._not_passing_on_base(new + edited))
        failing = {case.name for case in head.cases if case.outcome in ("failed", "flaky")}
        exposed = {name: files for name, files in tests.exposed.items() if name not in failing}
        if exposed and self._change.others:
            weakened, not_run = self._weakened(exposed)
            evidence = structs.replace(evidence, weakened=weakened, old_tests_not_run=not_run)
        if self._step.budget and (new or edited):
            with self._as_it_is("head") as opened:
                names = [*new, *edited]
                rounds, unsteady = repeating.repeat(
                    opened, names, tests.edited, lambda: self._as_it_is("base"), self._step.budget
                )
            evidence = structs.replace(evidence, rounds=rounds, unsteady=unsteady)
        return evidence

    @contextmanager
    def _as_it_is(self, side: Side) -> Iterator[BorrowedSuite]:
        """Open the suite with the side's own tests and code."""
        with self._lender.site(side, [self._step.suite], f"own-tests-{next(self._numbers)}") as site:
            yield site.open(self._step.suite)

    def _not_passing_on_base(self, names: list[str]) -> list[str]:
        """Return those of head's tests that fail, skip themselves, or do not load or build with the base's code."""
        try:
            with swapping.with_other_tests(self._lender, "base", self._step.suite, self._change) as suite:
                results = _results(suite, names)
                # A test may only lack the ones before it in its file.
                if lacking := [name for name, case in results.items() if case.outcome == "failed"]:
                    files = set(map(touched.file_of, lacking))
                    company = [name for name in suite.names if touched.file_of(name) in files]
                    results |= _results(suite, company) if set(company) - set(names) else {}
        except StepFailed:
            return names
        return [name for name in names if name not in results or results[name].outcome != "passed"]

    def _weakened(self, exposed: Mapping[str, list[ChangedFile]]) -> tuple[list[Weakened], list[str]]:
        """Return those of the base's tests that always fail on head's code and always pass on the base's, and those
        that head's suite does not list.
        """
        with ExitStack() as stack:
            try:
                head = stack.enter_context(
                    swapping.with_other_tests(self._lender, "head", self._step.suite, self._change)
                )
            except StepFailed as failed:
                failure = failed.failure
                case = Case(name=failure.subject, outcome="failed", message=failure.message, log=failure.log)
                return [Weakened(case, [file for file in self._change.tests if file.base_path], is_one_test=False)], []
            found = [
                Weakened(case, exposed[name], is_one_test=False)
                for case in head.unlisted
                if case.outcome == "failed" and (name := next((n for n in exposed if is_within(n, (case.name,))), ""))
            ]
            names = list(exposed)
            failures = {name: case for name, case in _results(head, names).items() if case.outcome == "failed"}
            base = stack.enter_context(self._as_it_is("base")) if failures else head
            for number in range(2 * _CONFIRMATIONS - 1):
                suite, expected = (head, "failed") if number % 2 else (base, "passed")
                results = _results(suite, names) if failures else {}
                failures = {n: c for n, c in failures.items() if n in results and results[n].outcome == expected}
                # Once both sides have had the same company, the failed tests are enough if they do alike without it.
                names = names if number else self._least_company(list(failures), names, head, base)
            listed, unlisted = set(head.names), tuple(case.name for case in head.unlisted)
            not_run = [name for name in exposed if name not in listed and not is_within(name, unlisted)]
            return found + [Weakened(case, exposed[name]) for name, case in failures.items()], not_run

    @staticmethod
    def _least_company(failed: list[str], names: list[str], head: BorrowedSuite, base: BorrowedSuite) -> list[str]:
        """Return the failed tests if they need no others to pass on the base and to fail on head, or else `names`."""
        if not failed or failed == names:
            return names
        outcomes = [{case.outcome for case in _results(suite, failed).values()} for suite in (base, head)]
        return failed if outcomes == [{"passed"}, {"failed"}] else names


def _results(suite: BorrowedSuite, names: Sequence[str]) -> dict[str, Case]:
    """Run those of the tests that the suite has, in its order, and return their results by name."""
    wanted = set(names)
    listed = [name for name in suite.names if name in wanted]
    return {case.name: case for case in suite.run(Round(listed, {})).cases if case.name in wanted} if listed else {}


def _is_code(file: ChangedFile) -> bool:
    """Tell whether the file is source code that tests can be expected to cover."""
    path = file.head_path or file.base_path or ""
    return path.lower().endswith(_CODE) and _NOT_TESTED.isdisjoint(path.split("/")[:-1])
