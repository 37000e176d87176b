"""Profiles an inference model on both sides, and times it in pairs."""

import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack

from msgspec import structs

from seatrial.host import cache
from seatrial.kinds.infer import figures, operators, pairs, rows
from seatrial.kinds.infer.case import Places, examine
from seatrial.kinds.infer.results import Case, Results, failure_of
from seatrial.kinds.infer.runner import Runner
from seatrial.kinds.infer.settings import Infer, in_case
from seatrial.model.change import Side
from seatrial.model.event import Waiting
from seatrial.model.observation import Observation
from seatrial.timing import trials
from seatrial.timing.settings import matrix_cases
from seatrial.workspace.pairing import Pairing


def measure(step: Infer, pairing: Pairing[Infer]) -> dict[Side, Observation]:
    """Profile and time each case. All keys are the target's, so the sides differ only in their workspaces."""
    cases = matrix_cases(step, pairing.keywords)
    seen = run_cases(step, cases, pairing.places(cases), has_base="base" in pairing.steps)
    results = seen.details_as(Results)
    for name, case in results.cases.items():
        pairing.raise_machine_fault({side: failure_of(one) for side, one in case.refused.items()}, cases[name])
    for trial in results.timed:
        pairing.raise_machine_fault(trial.failures, cases[trial.case])
    return {"head": seen}


def run_cases(
    step: Infer, cases: Mapping[str, Mapping[str, str]], places: Places, *, has_base: bool, python: str | None = None
) -> Observation:
    """Profile each case on each side, then time those that ran on both. `python` is that of `seatrial profile`."""
    sides: list[Side] = ["base", "head"] if has_base else ["head"]
    done: dict[str, Case] = {}
    bench, timed, started = None, [], time.monotonic()
    in_turns = python is not None and len(cases) > 1
    ends = figures.BEFORE_TURNS if in_turns else figures.stop_conditions(step, brief=python is None)
    with ExitStack() as stack:
        runners = {side: _new_runner(places, side, next(iter(cases)), stack) for side in sides if cases}
        for number, (name, values) in enumerate(cases.items(), start=1):
            if step.matrix:
                places("head", name, "").pool.listen(Waiting(f"    case {number} of {len(cases)}: {ascii(name)[1:-1]}"))
            done[name] = examine(in_case(step, values), name, runners, places, python, ends)
        if in_turns:
            rows.time_in_turns(done, runners["head"], places)
        if ready := {name: case for name, case in done.items() if case.is_paired}:
            bench = pairs.as_bench(step, next(iter(ready.values())).targets["head"].device)
            timed = pairs.run(bench, ready, runners, places)
            operators.explain(bench, timed, ready, runners, places, time.monotonic() - started)
    results = Results(cases=done, has_base=has_base, bench=bench, timed=timed)
    return structs.replace(_summary(step, results), details=results, absent="\n".join(_absences(step, done)))


def _new_runner(places: Places, side: Side, case: str, stack: ExitStack) -> Runner:
    """Return a Runner for one side, with an empty scratch directory that is deleted when `stack` closes."""
    out = places(side, case, "").out
    # It lies beside the step's own directory, which each timed run empties. No step's name holds a dot.
    scratch = out.with_name(f"{out.name}.model")
    cache.empty(scratch)
    stack.callback(shutil.rmtree, scratch, ignore_errors=True)
    return Runner(scratch)


def _summary(step: Infer, results: Results) -> Observation:
    """Return the step's observation without its details: head's first failure, the cases, and a remark on the run."""
    done, timed = results.cases, results.timed
    failures = [*(failure_of(case.refused.get("head")) for case in done.values())]
    failures += [trial.failures.get("head") for trial in timed]
    remarks = [case.ran_on for case in done.values()]
    remarks += trials.how_run(results.bench, timed) if results.bench else []
    remarks += [f"a case is {','.join(step.matrix)}"] if len(step.matrix) > 1 else []
    return Observation(
        failure=next(filter(None, failures), None),
        listed=tuple(done) if step.matrix else (),
        remark="; ".join(dict.fromkeys(filter(None, remarks))),
    )


def _absences(step: Infer, done: Mapping[str, Case]) -> Iterator[str]:
    """Yield one line for each thing that the machine lacks, with the cases it affects unless that is all of them."""
    found: dict[str, list[str]] = {}
    for name, case in done.items():
        absent = [side for side, refused in case.refused.items() if refused.kind == "absent"]
        if absent:
            text = f"{'on the base: ' if 'head' not in absent else ''}{case.refused[absent[-1]]}"
            found.setdefault(text, []).append(name)
    for text, names in found.items():
        yield f"{text} ({'; '.join(names)})" if step.matrix and len(names) < len(done) else text
