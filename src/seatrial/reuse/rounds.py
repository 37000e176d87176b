"""Runs the first round of a suite with `reuse`: a change skips what cannot have changed, and the target records.

Later rounds, such as retries and repeats, and all of the base, run their tests as in any suite.
"""

import hashlib
import platform
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, cached_property

import msgspec
from msgspec import structs

from seatrial.diagnostics import sanitizers
from seatrial.host import identity, machine, scratch, secrets
from seatrial.model.observation import Case, Observation, Round
from seatrial.model.text import count, join_first
from seatrial.reuse import payback, records
from seatrial.reuse.calls import Doubt
from seatrial.reuse.inputs import Files, Input, Snapshot
from seatrial.reuse.records import Pass, Passes
from seatrial.reuse.tracing import Trace, find_strace
from seatrial.reuse.unit import Unit
from seatrial.workspace import Workspace
from seatrial.workspace.pick import PassStore

_SEED = "PYTHONHASHSEED"


class FirstRound:
    """Runs a suite's first round, given its units by name. A test that is in no unit always runs."""

    def __init__(
        self, work: Workspace, store: PassStore, run: Callable[[Round], Observation], units: Mapping[str, Unit]
    ) -> None:
        self._work, self._store, self._run, self._units = work, store, run, units
        self._files, self._earlier = Files(), records.decode(store.read())
        # This counts, for each path, the units whose first changed input it is.
        self._changed_paths: Counter[str] = Counter()
        devices = work.pool.devices
        self._common = (
            (identity.machine(), machine.describe(), platform.release(), devices.family, len(devices.ids)),
            # No trace tells bytecode that is committed from that which Python has made of the sources.
            {path: blob for path, blob in work.files().items() if "__pycache__" in path},
        )

    def run(self, round: Round) -> Observation:
        """Return a case for every test of the round, whether it ran or was reused."""
        unchanged = self._unchanged(self._units)
        return self._record(round, unchanged) if self._store.write else self._reuse(round, unchanged)

    def _key(self, unit: Unit) -> str:
        env = {name: value for name, value in unit.env.items() if name != _SEED}
        return _digest((self._common, unit.names, unit.settings, env))

    def _unchanged(self, labels: Collection[str]) -> dict[str, tuple[Pass, list[Input]]]:
        """Return the recorded pass of each of these units whose key and inputs are the same now."""
        state, found = cache(self._files.state), {}
        for label in labels:
            unit, entry = self._units[label], self._earlier.by_unit.get(label)
            if entry and entry[0].key == self._key(unit):
                # The target runs the tests anyway, and records its own seed.
                has_seed = self._store.write or entry[0].seed == _digest(unit.env.get(_SEED))
                changed = next((one.path for one in entry[1] if state(one.use, one.path) != one.state), None)
                self._changed_paths.update([changed] if changed else [])
                if has_seed and not changed:
                    found[label] = entry
        return found

    def _reuse(self, round: Round, unchanged: dict[str, tuple[Pass, list[Input]]]) -> Observation:
        """Run the tests that may have changed, then any whose inputs those have touched, and reuse the rest."""
        seen, done = Observation(), set[str]()
        while True:
            done.update(case.name for case in seen.cases)
            spared = {name for label in unchanged for name in self._units[label].names}
            if not (names := [name for name in round.names if name not in spared and name not in done]):
                break
            done.update(names)
            seen = _merged(seen, self._run(structs.replace(round, names=names)))
            unchanged = self._unchanged(unchanged)
        passes = [one for one, _ in unchanged.values()]
        recorded = [case for one in passes for case in one.cases]
        cases = tuple(structs.replace(case, seconds=0.0, reused=True) for case in recorded)
        for case in cases:
            self._work.announce(case)
        self._explain(recorded, len(round.names))
        parts = {name: inside for one in passes for name, inside in one.parts.items()}
        seen = _merged(seen, Observation(cases=cases, parts=parts))
        order = {name: number for number, name in enumerate(round.names)}
        return structs.replace(seen, cases=tuple(sorted(seen.cases, key=lambda case: order.get(case.name, -1))))

    def _explain(self, reused: Sequence[Case], total: int) -> None:
        """Note how much was saved, or why nothing could be."""
        then, now = self._earlier.variables, self._variables()
        differing = sorted(name for name in then.keys() | now.keys() if then.get(name) != now.get(name))
        if reused:
            seconds = sum(case.seconds for case in reused)
            remark = f"reused {len(reused):,} of {count(total, 'test')}, which took {seconds:,.1f} s on the target"
        elif not self._earlier.by_unit:
            remark = "reused nothing, since the store has no record from the target branch"
        elif differing:
            remark = f"reused nothing, since the target's run differs in the variables {join_first(differing, 5)}"
        elif paths := [self._work.portable(path) for path, _ in self._changed_paths.most_common()]:
            remark = f"reused nothing, since these have changed: {join_first(paths, 2)}"
        else:
            remark = "reused nothing, since no test has a record with the same command and settings"
        self._work.notes.remarks.append(remark)

    def _variables(self) -> dict[str, str]:
        env = self._work.env.items()
        return {name: _digest(value) for name, value in env if not secrets.secrets_in_variable(name, value)}

    def _record(self, round: Round, unchanged: dict[str, tuple[Pass, list[Input]]]) -> Observation:
        """Run every test, trace the units whose record is out of date, and write the passes to the store."""
        work, debts = self._work, {label: self._earlier.debts.get(label, 0.0) for label in self._units}
        outdated = self._units.keys() - unchanged.keys()
        labels = {label for label in outdated if payback.is_worth_tracing(debts[label])}
        if labels and not self._strace:
            work.notes.notices.append("records nothing new for reuse, since strace is absent or may not trace here")
        snapshot = Snapshot(work.src, self._files) if labels and self._strace else None
        seen, traces = self._run_traced(round, labels)
        cases, passes, doubts = {case.name: case for case in seen.cases}, Passes(variables=self._variables()), []
        for label, unit in self._units.items():
            passes.by_unit[label] = None
            own = [cases[name] for name in unit.names if name in cases]
            if not self._is_a_pass(unit, own, seen):
                continue
            try:
                if label in unchanged:
                    passes.by_unit[label] = self._pass(unit, own, seen), unchanged[label][1]
                elif snapshot and label in labels:
                    inputs = self._inputs(traces[label], own, snapshot)
                    passes.by_unit[label] = self._pass(unit, own, seen), inputs
            except Doubt as doubt:
                doubts.append(f"{label} {work.portable(str(doubt))}")
        seen = self._without_failures_of_tracing(round, seen, {k: v for k, v in traces.items() if v.is_traced})
        for label, trace in traces.items():
            seconds, cost = trace.ended.seconds if trace.ended else 0.0, trace.tracing_seconds
            passes.debts[label] = payback.debt_after(debts[label], seconds, cost, was_reusable=label in unchanged)
        self._report_misses([case for one, _ in unchanged.values() for case in one.cases], cases)
        recorded = sum(len(entry[0].cases) for entry in passes.by_unit.values() if entry)
        remark = f"recorded {recorded:,} of {count(len(round.names), 'test')} for reuse"
        if costly := sum(len(self._units[label].names) for label in outdated - labels):
            remark += f", and left {costly:,} untraced whose tracing has cost more than it saved"
        work.notes.remarks.append(remark)
        if doubts:
            work.notes.notices.append(f"has tests that cannot be reused: {join_first(doubts, 3)}")
        assert self._store.write
        self._store.write(records.encode(passes))
        return seen

    @cached_property
    def _strace(self) -> str | None:
        return find_strace(self._work)

    def _run_traced(self, round: Round, labels: Collection[str]) -> tuple[Observation, dict[str, Trace]]:
        """Run the round with these units under strace. Return its results, and a trace of every unit for its time."""
        with scratch.directory() as directory:
            traces = {
                label: Trace(self._strace if label in labels else None, directory / str(number))
                for number, label in enumerate(self._units)
            }
            tracers = {name: trace.run for label, trace in traces.items() for name in self._units[label].names}
            return self._run(structs.replace(round, tracers=tracers)), traces

    def _without_failures_of_tracing(self, round: Round, seen: Observation, traced: Mapping[str, Trace]) -> Observation:
        """Count a traced test that failed as passed if it passes without strace, and fails again with it.

        Any other failure stands, and is retried and repeated as in a suite without `reuse`.
        """

        def of_units_with(tests: Collection[str]) -> Round:
            """Return a round of the traced units that have one of these tests."""
            units = (self._units[label].names for label in traced)
            wanted = {name for unit in units if any(name in tests for name in unit) for name in unit}
            return structs.replace(round, names=[name for name in round.names if name in wanted])

        failed = {case.name for case in seen.cases if case.outcome == "failed"}
        plain = self._run(again) if (again := of_units_with(failed)).names else Observation()
        passed = {case.name: case for case in plain.cases if case.name in failed and case.outcome == "passed"}
        last = self._run_traced(of_units_with(passed), traced)[0] if passed else Observation()
        excused = {c.name: passed[c.name] for c in last.cases if c.name in passed and c.outcome == "failed"}
        if not excused:
            return seen
        for label, trace in traced.items():
            if trace.ended and not excused.keys().isdisjoint(self._units[label].names):
                trace.tracing_seconds += 2 * trace.ended.seconds
        self._work.notes.notices.append(f"has tests that fail only under strace: {join_first(list(excused), 10)}")
        cases = tuple(excused.get(case.name, case) for case in seen.cases)
        signatures = {name: signature for name, signature in seen.signatures.items() if name not in excused}
        return structs.replace(seen, cases=cases, signatures=signatures, parts=seen.parts | plain.parts)

    def _is_a_pass(self, unit: Unit, cases: Sequence[Case], seen: Observation) -> bool:
        """Tell whether the unit's tests passed at once. Some may have skipped, unless devices might change that."""
        outcomes = {"flaky" if case.is_flaky else case.outcome for case in cases}
        is_plain = seen.unstable_names.union(seen.unplaced).isdisjoint(unit.names)
        is_whole = len(cases) == len(unit.names) and not seen.failure and is_plain
        return is_whole and outcomes - set(() if self._work.pool.devices.ids else ["skipped"]) == {"passed"}

    def _inputs(self, trace: Trace, cases: Sequence[Case], snapshot: Snapshot) -> list[Input]:
        """Return the inputs of a traced unit, or raise Doubt."""
        footprint = trace.footprint()
        if sanitizers.reports(self._work, cases, [trace.ended] if trace.ended else []):
            raise Doubt("has a sanitizer's report")
        inputs = snapshot.inputs(footprint)
        _raise_unless_storable(inputs)
        return inputs

    def _pass(self, unit: Unit, cases: Sequence[Case], seen: Observation) -> Pass:
        """Return the record of a unit's pass, or raise Doubt."""
        found = Pass(
            key=self._key(unit),
            seed=_digest(unit.env.get(_SEED)),
            cases=tuple(Case(name=c.name, outcome=c.outcome, seconds=c.seconds, message=c.message) for c in cases),
            parts={name: seen.parts[name] for name in unit.names if name in seen.parts},
        )
        _raise_unless_storable(found)
        return found

    def _report_misses(self, reusable: Sequence[Case], cases: Mapping[str, Case]) -> None:
        """Name the tests whose outcome has changed although a change would have reused the earlier one."""
        missed = [
            f"{now.name} ({now.outcome})"
            for then in reusable
            if (now := cases.get(then.name)) and now.outcome != then.outcome
        ]
        if missed:
            self._work.notes.notices.append(
                f"has results that reuse would have missed: {join_first(missed, 10)}; "
                "such a test is flaky, or depends on something that no trace shows, such as the clock"
            )


def _merged(first: Observation, second: Observation) -> Observation:
    """Return one observation for two rounds of different tests."""
    return Observation(
        cases=first.cases + second.cases,
        failure=first.failure or second.failure,
        signatures=first.signatures | second.signatures,
        may_rerun=first.may_rerun | second.may_rerun,
        spans=first.spans | second.spans,
        parts=first.parts | second.parts,
        unplaced=first.unplaced + second.unplaced,
        unstable_names=first.unstable_names | second.unstable_names,
        notices=tuple(dict.fromkeys(first.notices + second.notices)),
    )


def _raise_unless_storable(value: object) -> None:
    """Raise Doubt if the value holds a secret, or text that is not UTF-8."""
    try:
        text = msgspec.json.encode(value).decode()
    except UnicodeError:
        raise Doubt("uses a name that is not UTF-8") from None
    if secrets.masked(text) != text:
        raise Doubt("uses a name that holds a secret")


def _digest(value: object) -> str:
    """Return a digest that does not depend on the order of sets and dictionaries."""
    plain = msgspec.to_builtins(value, enc_hook=str, order="deterministic")
    return hashlib.sha256(ascii(plain).encode()).hexdigest()[:32]
