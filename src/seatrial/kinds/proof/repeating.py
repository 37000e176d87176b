"""Repeats the new and edited tests, and compares an edited one that fails at times with its version on the base.

A test that fails every repeat runs once more after the suite's earlier tests, and is cleared if it passes there.
Otherwise it is only noted as flaky, since it may trip over what its own first run has left behind.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager

from seatrial.kinds.proof.evidence import Unsteady
from seatrial.model.observation import Case, Round
from seatrial.model.repeats import Repeats
from seatrial.model.signature import Signature, Symptom
from seatrial.suites.borrowing import BorrowedSuite
from seatrial.suites.tally import BLAME, CLEAR, Setting, Tally
from seatrial.workspace.failures import StepFailed

# So many runs show a test that fails one time in ten in 88% of checks.
MOST_ROUNDS = 20
_MOST_PAIRS = 300
_FEWEST_FAILURES_IN_A_ROW = 5
# An edit changes the words of a failure, so all failures of a test count as one.
_FAILED: Signature = (Symptom("failed", ""),)

Failures = list[Case | None]


def repeat(
    head: BorrowedSuite,
    names: Sequence[str],
    old_names: Mapping[str, str],
    open_base: Callable[[], AbstractContextManager[BorrowedSuite]],
    budget: float,
) -> tuple[int, list[Unsteady]]:
    """Return how often the tests were repeated, and those that failed. `old_names` has the edited ones.

    They are repeated at least once, however small the budget is.
    """
    runs: dict[str, Failures] = {name: [] for name in names}
    rounds, deadline = 0, time.monotonic() + budget
    while rounds == 0 or (rounds < MOST_ROUNDS and time.monotonic() < deadline):
        _run(head, runs)
        rounds += 1
    # A few failures in a row do not tell a flaky test from one that passes only once.
    for _ in range(rounds, _FEWEST_FAILURES_IN_A_ROW):
        if failing := {name: failures for name, failures in runs.items() if failures and all(failures)}:
            _run(head, failing)
    # The suite has seen these pass, so they may only lack the tests before them.
    if never_passed := [name for name, failures in runs.items() if failures and all(failures)]:
        company = head.names[: max(map(head.names.index, never_passed)) + 1]
        for case in head.run(Round(company, {}, last_waits=True)).cases:
            if case.name in never_passed and case.outcome == "passed":
                del runs[case.name]
    # One that passes only the first time may trip over what it has left in /tmp or a file that it has edited.
    found = [_unsteady(runs.pop(name), [], is_blamed=False) for name in never_passed if name in runs]
    runs = {name: failures for name, failures in runs.items() if any(failures)}
    found += [_unsteady(failures, [], is_blamed=True) for name, failures in runs.items() if name not in old_names]
    if edited := {name: failures for name, failures in runs.items() if name in old_names}:
        on_base: dict[str, Failures] = {old_names[name]: [] for name in edited}
        try:
            with open_base() as base:
                _take_turns(head, base, edited, on_base, old_names, budget)
        except StepFailed:
            # Without the base's runs nothing is blamed.
            on_base = {name: [] for name in on_base}
        for name, failures in edited.items():
            old = on_base[old_names[name]]
            found.append(_unsteady(failures, old, is_blamed=_evidence(failures, old) >= BLAME))
    return rounds, found


def _take_turns(
    head: BorrowedSuite,
    base: BorrowedSuite,
    on_head: dict[str, Failures],
    on_base: dict[str, Failures],
    old_names: Mapping[str, str],
    budget: float,
) -> None:
    """Give the base as many runs as head has had, and go on in pairs until each test is settled or the time is up."""
    listed = {name: failures for name, failures in on_base.items() if name in base.names}
    compared = {name: failures for name, failures in on_head.items() if old_names[name] in listed}
    if not compared:
        return
    for _ in range(max(map(len, compared.values()))):
        _run(base, listed)
    deadline = time.monotonic() + budget
    for _ in range(_MOST_PAIRS):
        is_open = (CLEAR < _evidence(failures, listed[old_names[name]]) < BLAME for name, failures in compared.items())
        if time.monotonic() >= deadline or not any(is_open):
            return
        _run(head, compared)
        _run(base, listed)


def _run(suite: BorrowedSuite, runs: Mapping[str, Failures]) -> None:
    """Run these tests once, in the suite's order, and add to each one's list its failure or None."""
    seen = suite.run(Round([name for name in suite.names if name in runs], {}, is_repeat=True))
    for case in seen.cases:
        if case.name in runs and case.outcome != "skipped":
            runs[case.name].append(case if case.outcome == "failed" else None)


def _evidence(head: Failures, base: Failures) -> float:
    """Return how many times better the runs fit a flakier head than equal sides."""
    # A tally leaves out the first run of each side.
    on_head, on_base = ([_FAILED, *(_FAILED if case else None for case in side)] for side in (head, base))
    return Tally(Setting(), on_head, on_base).evidence


def _unsteady(head: Failures, base: Failures, *, is_blamed: bool) -> Unsteady:
    """Return a test's first failure with the counts of its runs."""
    repeats = Repeats(
        head_failures=sum(map(bool, head)), head_runs=len(head), base_failures=sum(map(bool, base)), base_runs=len(base)
    )
    return Unsteady(next(filter(None, head)), repeats, is_blamed)
