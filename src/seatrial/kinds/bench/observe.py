"""Runs a training command, or a suite of microbenchmarks, on both sides."""

import time
from collections.abc import Mapping, Sequence

from seatrial.builds import venv
from seatrial.kinds.bench.details import Measured
from seatrial.kinds.bench.sorting import Commands, Place, Sorter, SuiteFound
from seatrial.model.change import Side
from seatrial.model.event import Listener
from seatrial.model.observation import Observation
from seatrial.model.text import count
from seatrial.timing import measure as pairs
from seatrial.timing import trials
from seatrial.timing.micro import judging
from seatrial.timing.micro.runner import SuiteRunner
from seatrial.timing.model import Trial
from seatrial.timing.settings import Bench, matrix_cases, speaks_of_suite
from seatrial.workspace import Workspace
from seatrial.workspace.pairing import Pairing


def measure(step: Bench, pairing: Pairing[Bench]) -> dict[Side, Observation]:
    """Run each case of the matrix until the rule has decided it. Head's observation holds the runs of both sides."""
    cases = matrix_cases(step)
    place_of = pairing.places(cases)

    def place(side: Side, case: str, run: str) -> tuple[Workspace, Commands]:
        """Return the workspace and the commands of one run of one case on one side."""
        work = place_of(side, case, run)
        return work, list(work.commands(pairing.steps[side].run))

    on_head = pairing.workspace("head", [], next(iter(cases.values())))
    venv.require_variants_python_for(step.run, on_head)
    seen = run_cases(pairing.steps, place, pairing.keywords, on_head.pool.listen)
    measured = seen.details_as(Measured)
    for trial in measured.cases:
        pairing.raise_machine_fault(trial.failures, cases[trial.case])
    if measured.suite:
        pairing.raise_machine_fault(measured.suite.failures, next(iter(cases.values())))
    return {"head": seen}


def run_cases(steps: Mapping[Side, Bench], place: Place, keywords: Sequence[str], listen: Listener) -> Observation:
    """Run the trainings and suites of a step on the sides that `steps` has, and return one observation of all."""
    step, started = steps["head"], time.monotonic()
    chosen = list(matrix_cases(step, tuple(keywords)))
    # -k names either cases of the matrix, or cases within suites.
    within = () if step.matrix and chosen else keywords
    if within:
        cases, done = list(matrix_cases(step)), list[Trial]()
        sorter = Sorter(steps, cases, place)
        # Only a run shows whether a script is a suite. A training has no such cases, so its run does not count.
        _run_trainings(step, cases if speaks_of_suite(step) else [], sorter, listen, has_base=False)
    else:
        sorter = Sorter(steps, chosen, place)
        done = _run_trainings(step, chosen, sorter, listen, has_base="base" in steps)
    runner = SuiteRunner(step, sorter.suites(), within) if sorter.frameworks else None
    if runner:
        runner.measure()
    _profile_worse(step, done, runner, sorter, time.monotonic() - started)
    suite, remarks = runner.trial if runner else None, trials.how_run(step, done)
    listed = [trial.case for trial in done] if step.matrix else []
    failures = [trial.failures for trial in done]
    if suite:
        remarks.append(f"{count(len(suite.cases), 'case')} of {' and '.join(suite.frameworks)}")
        listed += suite.cases
        failures += [suite.failures, *(case.failures for case in suite.cases.values())]
    return Observation(
        failure=next((by_side["head"] for by_side in failures if "head" in by_side), None),
        listed=tuple(listed),
        remark=" and ".join(remarks),
        details=Measured(done, suite, tuple(dict.fromkeys(sorter.notices))),
    )


def _run_trainings(step: Bench, cases: list[str], sorter: Sorter, listen: Listener, *, has_base: bool) -> list[Trial]:
    """Run the cases that are no suites in pairs, or on head alone without a base."""
    while trainings := [case for case in cases if case not in sorter.frameworks]:
        prepare = sorter.prepare_training
        try:
            done = (
                pairs.in_pairs(step, trainings, prepare, listen)
                if has_base
                else pairs.head_alone(step, trainings, prepare)
            )
            sorter.read_first_runs()
        except SuiteFound:
            continue
        return done
    return []


def _profile_worse(step: Bench, done: list[Trial], runner: SuiteRunner | None, sorter: Sorter, spent: float) -> None:
    """Give the trials a profile of each time that is `worse`. The verdict took `spent` seconds."""
    of_trainings = [one for one in trials.judge(step, done, None)[1] if one.outcome == "worse"]
    of_suites = (
        [one for one in judging.judge(step, runner.trial, None).metrics if one.outcome == "worse"] if runner else []
    )
    if not (of_trainings or of_suites):
        return
    from seatrial.timing.causes import cases, sampling, trainings

    allowance = sampling.allowance(spent, step.budget) / (2 if of_trainings and of_suites else 1)
    trainings.profile_worse(step, done, of_trainings, sorter.training_run, allowance)
    if runner:
        cases.profile_worse(runner, of_suites, allowance)
