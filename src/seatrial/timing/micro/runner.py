"""Lists the suites of a step on both sides, and runs their cases in the rounds that the rule asks for."""

import random
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from seatrial.config.patterns import name_matches
from seatrial.model.change import Side
from seatrial.model.grouping import grouped
from seatrial.model.observation import Failure
from seatrial.timing.micro import placements, rule
from seatrial.timing.micro.judging import rule_of
from seatrial.timing.micro.model import CaseTrial, Command, Framework, Result, Sample, SuiteTrial
from seatrial.timing.micro.program import SHORTEST_TIME, Outcome, Program
from seatrial.timing.settings import Bench
from seatrial.workspace.failures import StepFailed, failure_of

# One process spends about this long on one case.
_SAMPLE_SECONDS = 0.04
# Processes that take turns spend this many times as long, since each turn is a sample and their start-up is slow.
_LONGER_IN_TURNS = 3
# A program that starts within so many seconds is started several times for one fresh sample.
_QUICK_START_UP = 1.0
# This has what each side's process gave for one entry, in the order in which they ran.
_Results = Mapping[Side, Result | Failure]


@dataclass(frozen=True, eq=False)
class Suite:
    """One command on each side that has it. `prefix` keeps its cases' names apart from those of the step's others."""

    prefix: str
    programs: Mapping[Side, Program]

    @property
    def framework(self) -> Framework:
        """Return the framework, which is the same on both sides."""
        return self.programs["head"].framework

    @cached_property
    def start_up(self) -> float:
        """Return the seconds in which the program starts. The listing shows that, and has to come first."""
        return min(ended.seconds for ended in self.programs["head"].work.exits)

    @cached_property
    def copies(self) -> list[placements.Placement] | None:
        """Return the programs with their code at other places, or None if both sides have the same code."""
        return placements.shifted(self.programs)


class SuiteRunner:
    """Measures the suites of one step, and fills in `trial`."""

    def __init__(self, step: Bench, suites: Sequence[Suite], keywords: Sequence[str]) -> None:
        self._step, self._suites, self._keywords = step, suites, keywords
        self.trial = SuiteTrial(
            paired=any("base" in suite.programs for suite in suites),
            frameworks=list(dict.fromkeys(suite.framework.name for suite in suites)),
        )
        # This has the suite and the entry of each case.
        self._homes: dict[str, tuple[Suite, str]] = {}
        self._takes_turns = step.lockstep is not False

    def measure(self) -> None:
        """Run every case once whatever the budget, and then screen and confirm until all is decided or time is up."""
        deadline = time.monotonic() + self._step.budget
        for suite in self._suites:
            self._survey(suite)
            if "head" in self.trial.failures:
                return
        limits = rule_of(self._step)
        with suppress(TimeoutError):
            while cases := rule.to_screen(limits, self._comparable()):
                for suite, batch, members in self._batches(cases, deadline):
                    self._screen(suite, batch, members)
            while cases := rule.to_confirm(limits, self._comparable()):
                for suite, batch, members in self._batches(cases, deadline):
                    self._confirm(suite, batch, members)
        for suite in self._suites:
            placements.remove(suite.programs)
        self._write_users_files()

    def framework_of(self, case: str) -> Framework:
        """Return the framework that runs this case."""
        return self._homes[case][0].framework

    def command_for(self, case: str, side: Side, seconds: float) -> tuple[Program, Command]:
        """Return a side's command that runs only this case for about so long, as for a profiler.

        It has to run in the program's `cwd` and workspace. In Catch2 it runs the case's whole test case.
        """
        suite, entry = self._homes[case]
        return suite.programs[side], suite.programs[side].command([entry], seconds)

    def _comparable(self) -> list[CaseTrial]:
        """Return the cases that work on both sides."""
        return [case for case in self.trial.cases.values() if case.is_comparable]

    def _is_chosen(self, *names: str) -> bool:
        """Return whether `select`, `exclude` and -k let a case run that goes by these names."""

        def matches(patterns: Sequence[str]) -> bool:
            return any(name_matches(name, *patterns) for name in names)

        wanted = filter(None, (self._step.select, self._keywords))
        return all(map(matches, wanted)) and not matches(self._step.exclude)

    def _survey(self, suite: Suite) -> None:
        """List a suite and run it once on each side, which shows its cases. Head fails if it has none."""
        listed: dict[Side, list[str]] = {}
        for side, program in suite.programs.items():
            try:
                listed[side] = [entry for entry in program.list_entries() if self._may_be_chosen(suite, entry)]
            except StepFailed as failed:
                self.trial.failures[side] = failed.failure
        if "head" not in listed:
            return
        on_base, before = set(listed.get("base", ())), len(self.trial.cases)
        in_both = on_base.intersection(listed["head"])
        groups = [([one for one in listed["head"] if one in in_both], list(listed))]
        groups += [([one for one in entries if one not in in_both], [side]) for side, entries in listed.items()]
        for entries, sides in groups:
            for batch in _in_batches(suite, entries):
                for entry, results in self._sample(suite, batch, _shuffled(sides), _SAMPLE_SECONDS).items():
                    self._note_first(suite, entry, results)
        new = list(self.trial.cases.values())[before:]
        is_narrowed = self._keywords or (len(self._suites) > 1 and (self._step.select or self._step.exclude))
        is_last = suite is self._suites[-1] and not self._keywords
        if not any(case.first_times or case.failures for case in new) and (
            not is_narrowed or (is_last and not self.trial.cases)
        ):
            head = suite.programs["head"]
            message = 'ran no benchmark; check its filter, and the step\'s "select" and "exclude"'
            self.trial.failures["head"] = failure_of(head.label, message, head.work.exits[-1])

    def _may_be_chosen(self, suite: Suite, entry: str) -> bool:
        """Return whether an entry has to run. The cases within one are known only once it has."""
        if suite.framework.has_cases_within_entries:
            return not name_matches(suite.prefix + entry, *self._step.exclude)
        return self._is_chosen(suite.prefix + entry)

    def _note_first(self, suite: Suite, entry: str, results: _Results) -> None:
        """Make the cases of an entry from its first results."""
        timed = [name for result in results.values() if isinstance(result, Result) for name in result.times]
        has_failed = any(isinstance(result, Failure) for result in results.values())
        is_skipped = bool(results) and not suite.framework.has_cases_within_entries
        for name in dict.fromkeys(timed or ([entry] if has_failed or is_skipped else [])):
            if not self._is_chosen(suite.prefix + name, suite.prefix + entry):
                continue
            case = CaseTrial(name=suite.prefix + name, is_compiled=suite.framework.is_compiled)
            self.trial.cases[case.name] = case
            self._homes[case.name] = suite, entry
            for side, result in results.items():
                if isinstance(result, Failure):
                    case.failures[side] = result
                elif name in result.times:
                    case.first_times[side] = max(min(result.times[name]), SHORTEST_TIME)
                elif not result.times:
                    case.skipped.add(side)
            is_rough = suite.framework.has_rough_first_run
            if case.is_comparable and not (is_rough and min(case.first_times.values()) < _SAMPLE_SECONDS / 2):
                case.screened += self._samples(case, {entry: results})

    def _batches(
        self, cases: Sequence[CaseTrial], deadline: float
    ) -> Iterator[tuple[Suite, Sequence[str], list[CaseTrial]]]:
        """Yield the entries that one process runs, with their suite and cases. Raise TimeoutError at the deadline."""
        by_home = grouped((self._homes[case.name], case) for case in cases)
        for suite, entries in grouped(iter(by_home)).items():
            for batch in _in_batches(suite, entries):
                if time.monotonic() > deadline:
                    raise TimeoutError
                yield suite, batch, [case for entry in batch for case in by_home[suite, entry]]

    def _screen(self, suite: Suite, batch: Sequence[str], cases: Sequence[CaseTrial]) -> None:
        """Add the brief samples of one pair of processes to each case, or a failure."""
        found = self._sample(suite, batch, _shuffled(list(suite.programs)), _SAMPLE_SECONDS)
        for case in cases:
            case.screened += self._samples_or_failure(case, found)

    def _confirm(self, suite: Suite, batch: Sequence[str], cases: Sequence[CaseTrial]) -> None:
        """Add one fresh sample to each case, or a failure. A sample stands for all placements and passes."""
        order, effort = _shuffled(list(suite.programs)), max(map(rule.effort, cases))
        copies = suite.copies or []
        # Many short processes keep the sides closer in time than a few long ones, but only some start quickly.
        passes, seconds = 1, _SAMPLE_SECONDS * effort
        if suite.framework.entries_per_process == 1 and suite.start_up < _QUICK_START_UP:
            passes, seconds = effort * (1 if copies else 4), _SAMPLE_SECONDS / 2
        measured: dict[str, list[Sample]] = {case.name: [] for case in cases}
        for _ in range(passes):
            as_built = self._sample(suite, batch, order, seconds)
            # A copy that fails is no fault of the project's, and only gives no time.
            moved = [
                _by_entry(batch, {side: one[side].run(batch, seconds).results for side in order}) for one in copies
            ]
            for case in cases:
                plain = self._samples_or_failure(case, as_built)
                others = [one for found in moved for one in self._samples(case, found)]
                others = [one for one in others if plain and placements.is_credible(one, plain[0])]
                measured[case.name] += plain + others
                case.is_layout_ruled_out |= suite.copies is None or len(others) == len(placements.SHIFTS)
        for case in cases:
            if not case.failures:
                case.confirmed.append(rule.combined(measured[case.name]))

    def _times(self, case: CaseTrial, found: Mapping[str, _Results]) -> dict[Side, list[float]]:
        """Return the case's times on each side that has given any, in the order in which the sides ran."""
        suite, entry = self._homes[case.name]
        name = case.name.removeprefix(suite.prefix)
        return {
            side: [max(seconds, SHORTEST_TIME) for seconds in result.times[name]]
            for side, result in found[entry].items()
            if isinstance(result, Result) and name in result.times
        }

    def _samples(self, case: CaseTrial, found: Mapping[str, _Results]) -> list[Sample]:
        """Return a sample for each turn in which both sides timed the case."""
        times = self._times(case, found)
        turns = zip(times.get("base", ()), times.get("head", ()), strict=False)
        return [Sample(base, head, next(iter(times))) for base, head in turns]

    def _samples_or_failure(self, case: CaseTrial, found: Mapping[str, _Results]) -> list[Sample]:
        """Return the case's samples, and give it a failure on each side that has no time."""
        suite, entry = self._homes[case.name]
        for side in suite.programs.keys() - self._times(case, found).keys():
            result = found[entry].get(side)
            absent = Failure(subject=entry, message="gave a time in one run, and none in the next")
            case.failures[side] = result if isinstance(result, Failure) else absent
        return self._samples(case, found)

    def _sample(self, suite: Suite, batch: Sequence[str], order: Sequence[Side], seconds: float) -> dict[str, _Results]:
        """Run the entries in one process of each of these sides, and return each entry's results."""
        outcomes = zip(order, self._run_sides([suite.programs[side] for side in order], batch, seconds), strict=True)
        return _by_entry(batch, {side: dict(self._settled(suite.programs[side], batch, one)) for side, one in outcomes})

    def _run_sides(self, programs: Sequence[Program], entries: Sequence[str], seconds: float) -> list[Outcome]:
        """Run the entries in one process of each side, in turns where the framework can."""
        first = programs[0]
        if not (
            len(programs) == 2 and self._takes_turns and first.framework.turn_variables and first.work.pool.is_local
        ):
            return [program.run(entries, seconds) for program in programs]
        outcomes = first.run_in_turns(programs[1], entries, _LONGER_IN_TURNS * seconds)
        if not any(outcome.fault for outcome in outcomes):
            return outcomes
        # Two live processes may want one port, or more memory than there is.
        alone = [program.run(entries, seconds) for program in programs]
        if any(one.fault and not other.fault for one, other in zip(outcomes, alone, strict=True)):
            self._takes_turns = False
            self.trial.notices.append("the sides ran one after the other, since a case failed in turns and not alone")
        return alone

    def _settled(
        self, program: Program, entries: Sequence[str], outcome: Outcome, attempt: int = 0
    ) -> Iterator[tuple[str, Result | Failure]]:
        """Yield each entry's result or failure. Entries that a crash took along run again, in halves."""
        lost = [entry for entry in entries if entry not in outcome.results] if outcome.fault else []
        if len(entries) > 1 and lost:
            for half in filter(None, (lost[: len(lost) // 2], lost[len(lost) // 2 :])):
                yield from self._settled(program, half, program.run(half, _SAMPLE_SECONDS))
        for entry in entries:
            result = outcome.results.get(entry)
            error = result.error if result else outcome.fault if len(entries) == 1 else None
            if error and attempt < self._step.retries:
                yield from self._settled(program, [entry], program.run([entry], _SAMPLE_SECONDS), attempt + 1)
            elif error:
                yield entry, failure_of(entry, error, outcome.ended)
            elif result:
                if attempt:
                    self.trial.notices.append(f"{entry} failed, and passed when tried again")
                yield entry, result

    def _write_users_files(self) -> None:
        """Run head's command once as it is written if it asks for a file of results, so that the file is whole."""
        for program in (suite.programs["head"] for suite in self._suites):
            if any(program.framework.output_flags.fullmatch(word.partition("=")[0]) for word in program.argv):
                program.work.attempt(program.label, program.argv, cwd=program.cwd)


def _in_batches(suite: Suite, entries: Sequence[str]) -> Iterator[Sequence[str]]:
    """Yield as many entries at a time as make the start of a process worth while."""
    size = max(suite.framework.entries_per_process, round(2 * suite.start_up / _SAMPLE_SECONDS))
    return (entries[start : start + size] for start in range(0, len(entries), size))


def _shuffled(sides: Sequence[Side]) -> list[Side]:
    """Return the sides in a random order, on which the rule's error rates rest."""
    return random.sample(sides, len(sides))


def _by_entry(entries: Sequence[str], by_side: Mapping[Side, Mapping[str, Result | Failure]]) -> dict[str, _Results]:
    """Return each entry's results on the sides that have one."""
    return {entry: {side: found[entry] for side, found in by_side.items() if entry in found} for entry in entries}
