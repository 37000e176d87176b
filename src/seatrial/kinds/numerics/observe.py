"""Runs the base's tests on both sides' code, and then again, in detail, those whose numbers differ."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain

from seatrial.host import cache
from seatrial.kinds.numerics import movement, records
from seatrial.kinds.numerics.movement import BothSides, Key, Movements, Run
from seatrial.kinds.numerics.settings import Numerics
from seatrial.model.change import SIDES, Side
from seatrial.model.errors import Unavailable
from seatrial.model.observation import Observation
from seatrial.suites import swapping
from seatrial.suites.borrowing import BorrowedSuite, SuitePairing
from seatrial.workspace.failures import StepFailed
from seatrial.workspace.pick import Pick

# A value has moved only if it has in so many detailed runs of each side. One that takes two values by chance stays
# apart through the first run and four more in 1 of 500 checks, and through ten more in 1 of 2,000,000.
_RUNS, _RUNS_WITH_NOISE = 4, 10

_Record = Callable[[Side, Sequence[str], bool], Run]


def measure(step: Numerics, pairing: SuitePairing[Numerics]) -> dict[Side, Observation]:
    """Find the tests whose numbers moved. Head's observation holds them."""
    try:
        found = _compare_sides(step, pairing) if "base" in pairing.steps else None
        found = found or Movements(only_on_head=_count_on_head(step, pairing))
    except StepFailed as failed:
        log = f"\nlog: {failed.failure.log}" if failed.failure.log else ""
        raise Unavailable(f"the tests could not be recorded: {failed.failure.subject} {failed}{log}") from None
    return {"head": Observation(details=found)}


def _count_on_head(step: Numerics, pairing: SuitePairing[Numerics]) -> int:
    """Return how many assertions head's own tests make."""
    directory = pairing.workspace("head", [], {}).out
    cache.empty(directory)
    with pairing.lender.site("head", [step.suite], "own-tests") as site:
        suite = site.open(step.suite, partial(records.variables, directory))
        names = list(filter(Pick(keywords=pairing.keywords).admits, suite.names))
        return sum(map(len, records.record(suite, directory, names, with_details=False).values()))


def _compare_sides(step: Numerics, pairing: SuitePairing[Numerics]) -> Movements | None:
    """Return how the numbers moved, or None if the base's tests make no assertion.

    Head gets the base's test files, so that an edit to a test neither moves a number nor hides a move.
    """
    lender, directory = pairing.lender, pairing.workspace("head", [], {}).out
    cache.empty(directory)
    variables, base_suite = partial(records.variables, directory), pairing.steps["base"].suite
    change = swapping.split(lender.changed_files(), lender.steps("head")[step.suite], step.tests)
    with ExitStack() as stack:
        suites: dict[Side, BorrowedSuite] = {}
        try:
            suites["head"] = stack.enter_context(
                swapping.with_other_tests(lender, "head", step.suite, change, variables)
            )
        except StepFailed:
            if not change.tests:
                raise
            # They do not even load, so head's own have to do.
            site = stack.enter_context(lender.site("head", [step.suite], "edited-tests"))
            suites["head"] = site.open(step.suite, variables)
        suites["base"] = stack.enter_context(lender.site("base", [base_suite], "own-tests")).open(base_suite, variables)

        def record(side: Side, names: Sequence[str], with_details: bool) -> Run:
            listed = set(suites[side].names)
            return records.record(suites[side], directory, [n for n in names if n in listed], with_details=with_details)

        return find_movements(list(filter(Pick(keywords=pairing.keywords).admits, suites["base"].names)), record)


def find_movements(names: Sequence[str], record: _Record) -> Movements | None:
    """Record the tests on both sides, and those that differ again until each assertion is cleared or has moved."""
    if not (base := record("base", names, False)):
        return None
    head = record("head", names, False)
    shared = [(test, key) for test in names for key in base.get(test, ()) if key in head.get(test, ())]
    differing = [(test, key) for test, key in shared if base[test][key].checksum != head[test][key].checksum]
    tests = list(dict.fromkeys(test for test, _ in differing))
    moved = _confirmed(differing, tests, record)
    if len(moved) < len(differing) and tests != list(names):
        # What differs in just the same way again is no noise, and must have lacked the other tests.
        runs = [(base, record("base", names, False)), (head, record("head", names, False))]
        cleared = (one for one in differing if one not in moved)
        steady = [
            (t, key) for t, key in cleared if all(one[t][key] == again.get(t, {}).get(key) for one, again in runs)
        ]
        moved |= _confirmed(steady, names, record)
    by_test: dict[str, list[BothSides]] = {}
    for (test, _), sides in moved.items():
        by_test.setdefault(test, []).append(sides)
    return Movements(
        identical=len(shared) - len(differing),
        noisy=len(differing) - len(moved),
        moved=[movement.describe(test, own, len(base[test])) for test, own in by_test.items()],
        cut_short=[test for test in base if base[test].keys() - head.get(test, {}).keys()],
    )


def _confirmed(
    assertions: Sequence[tuple[str, Key]], tests: Sequence[str], record: _Record
) -> dict[tuple[str, Key], BothSides]:
    """Run the tests in detail, and return the runs of those of the assertions that stay apart from the base's.

    Every run has the same tests, since one may leave state to another.
    """
    suspects: dict[tuple[str, Key], BothSides] = {one: ([], []) for one in assertions}
    runs, has_noise = 0, False
    while suspects and runs < (_RUNS_WITH_NOISE if has_noise else _RUNS):
        for index, side in enumerate(SIDES):
            run = record(side, tests, True)
            for (test, key), sides in suspects.items():
                sides[index].extend([run[test][key]] if key in run.get(test, ()) else [])
        runs += 1
        moved = {one: sides for one, sides in suspects.items() if all(sides) and movement.has_moved(*sides)}
        has_noise |= len(moved) < len(suspects) or any(map(movement.is_noisy, chain(*suspects.values())))
        suspects = moved
    return suspects
