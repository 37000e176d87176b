"""What CTest and pytest steps share: choosing among the listed tests, running them, and retrying failures."""

from collections.abc import Callable, Collection, Mapping, Sequence

from msgspec import Struct, structs

from seatrial.config.patterns import name_matches
from seatrial.config.settings import Tests
from seatrial.model.facts import Case, Facts

# When this many tests fail, and this share of all, the cause is no flake, and retries would only cost time.
_MASS_FAILURE = (10, 0.2)


class Pick(Struct, frozen=True):
    """Which of a step's tests are wanted."""

    # -k: tests that do not match are treated as if they did not exist.
    keyword: str | None = None
    # Tests that are listed and need not run.
    settled: frozenset[str] = frozenset()

    def admits(self, name: str) -> bool:
        return self.keyword is None or name_matches(name, self.keyword)


class Suite(Struct, frozen=True, kw_only=True):
    names: Sequence[str]
    # Gives a case for every name, and for any other test that had to run with them.
    run: Callable[[Sequence[str]], Facts]
    # The tests that may have to run before these for them to pass.
    company: Callable[[Collection[str]], Collection[str]]
    # Files that were skipped or failed before their tests could be listed.
    unlisted: Sequence[Case] = ()


def observe(step: Tests, suite: Suite, pick: Pick) -> Facts:
    def selected(name: str) -> bool:
        return (not step.select or name_matches(name, *step.select)) and not name_matches(name, *step.exclude)

    # Nobody knows which tests a file that does not load would have held, so only `exclude` can leave it out.
    broken = [
        case
        for case in suite.unlisted
        if case.outcome == "failed" and not any(name_matches(case.name + end, *step.exclude) for end in ("", "::"))
    ]
    skipped = [c for c in suite.unlisted if c.outcome == "skipped" and selected(c.name) and pick.admits(c.name)]
    listed = [name for name in suite.names if selected(name) and pick.admits(name)]
    wanted = {name for name in listed if name not in pick.settled}
    if pick.settled:
        # A test that fails on the base only for lack of its predecessors would be called inherited.
        wanted.update(filter(selected, suite.company(wanted)))
    first = suite.run([name for name in suite.names if name in wanted]) if wanted else Facts()
    cases = _retried(step, suite, {case.name: case for case in first.cases})
    return Facts(
        failure=first.failure,
        listed=tuple(listed),
        cases=(*broken, *skipped, *cases.values()),
        unreadable=tuple(case.name for case in broken),
    )


def _retried(step: Tests, suite: Suite, first: Mapping[str, Case]) -> dict[str, Case]:
    cases = dict(first)
    for _ in range(step.retries):
        failed = [name for name, case in cases.items() if case.outcome == "failed"]
        if not failed or len(failed) > max(_MASS_FAILURE[0], _MASS_FAILURE[1] * len(cases)):
            break
        for again in suite.run(failed).cases:
            if again.name in failed:
                cases[again.name] = tried_again(cases[again.name], again)
    return cases


def tried_again(failed: Case, again: Case) -> Case:
    """A flaky case keeps the message and the log of its failure."""
    outcome = "flaky" if again.outcome == "passed" else "failed"
    return structs.replace(failed, outcome=outcome, attempts=failed.attempts + 1)
