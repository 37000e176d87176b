"""Observes one step on one side: its kind's own work, then its metrics, and again if it fails and has retries."""

import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from msgspec import structs

from seatrial import kinds
from seatrial.config.kind import Role
from seatrial.config.settings import Step
from seatrial.host import cache, kept_output, logs, machine_faults
from seatrial.host.refusals import raise_refusal
from seatrial.model.errors import Unavailable, tells_of_a_full_disk
from seatrial.model.observation import Case, Failure, Observation
from seatrial.suites import suite
from seatrial.timing import samples
from seatrial.workspace import Workspace
from seatrial.workspace.failures import StepFailed
from seatrial.workspace.notes import StepNotes


def observe(step: Step, work: Workspace) -> Observation:
    """Run a step that is not paired, with its retries, and return its observation.

    Raise Unavailable if the machine lacks something.
    """
    # In a full check only an environment has a record, and its step looks at the directory when it has time.
    is_offered = bool(work.earlier if work.is_partial else work.kept and work.kept.has_record)
    seen = _attempt(step, work, keeps_output=step.kind.claim(step).keeps_output or is_offered)
    # A suite retries test by test.
    for number in range(2, 2 + (0 if step.kind.role is Role.SUITE else step.retries)):
        if seen.ok:
            break
        again = replace(work, logs=work.logs / f"attempt-{number}", notes=StepNotes(), exits=[], kept=None)
        if work.kept:
            kept_output.forget(work.out)
        seen = _merge_attempts(seen, _attempt(step, again, keeps_output=False))
    return structs.replace(seen, leaks=tuple(work.leaks))


def _attempt(step: Step, work: Workspace, *, keeps_output: bool) -> Observation:
    """Run the step once, and return its observation with the notes that it left in its workspace."""
    if not keeps_output:
        cache.empty(work.out)
    work.logs.mkdir(parents=True, exist_ok=True)
    faults: dict[str, str] = {}
    watched = replace(work, announce=partial(_announce_unless_excused, work, faults))
    watched = replace(
        watched, show_failure=lambda case: None if _machine_fault(work, case) else work.show_failure(case)
    )
    try:
        seen = _observe_with_samples(step, watched)
    except Unavailable:
        # What the guard refused is the cause of whatever seemed absent afterwards.
        raise_refusal(work.env)
        raise
    raise_refusal(work.env)
    raise_machine_fault(work, seen, faults)
    is_full = shutil.disk_usage(work.side).free < machine_faults.MIN_FREE_BYTES
    met_full_disk = is_full or any(map(tells_of_a_full_disk, _log_tails_and_messages(work, seen)))
    seen = structs.replace(work.notes.added_to(seen), met_full_disk=met_full_disk)
    return seen if work.is_head else structs.replace(seen, files=())


def raise_machine_fault(work: Workspace, seen: Observation, known: Mapping[str, str] | None = None) -> None:
    """Raise Unavailable if a failure in the observation is the machine's fault. `known` has faults by test name."""
    faults = [_machine_fault(work, seen.failure)] if seen.failure else []
    for case in seen.cases:
        if case.outcome == "failed" and (fault := (known or {}).get(case.name) or _machine_fault(work, case)):
            faults.append(fault)
            if case.name not in (known or {}):
                work.announce(_excused(case, fault))
    if fault := next(filter(None, faults), None):
        raise Unavailable(fault)


def _announce_unless_excused(work: Workspace, faults: dict[str, str], case: Case) -> None:
    """Announce a test's result, and note in `faults` if the machine failed it. A later test may free the disk again."""
    if case.outcome == "failed" and (fault := _machine_fault(work, case)):
        faults[case.name] = fault
        case = _excused(case, fault)
    work.announce(case)


def _excused(case: Case, fault: str) -> Case:
    """Return the test as skipped, since one that is announced as failed blocks even if its step breaks off."""
    return structs.replace(case, outcome="skipped", message=fault.partition("\n")[0])


def _machine_fault(work: Workspace, failed: Case | Failure) -> str | None:
    """Return the message for the machine's fault behind a failed test or command, or None if it has none."""
    return machine_faults.fault_behind(failed, (work.side, work.logs), work.env)


def _log_tails_and_messages(work: Workspace, seen: Observation) -> Iterator[str]:
    """Yield the end of each command's log, and the log's end and the message of each test that did not pass."""
    cases = [case for case in seen.cases if case.outcome != "passed"]
    paths = [*(ended.log for ended in work.exits), *(Path(case.log) for case in cases if case.log)]
    yield from (logs.tail(path, 4000) for path in paths if path.exists())
    yield from (case.message for case in cases)


def _observe_with_samples(step: Step, work: Workspace) -> Observation:
    """Call the kind's `observe`, and return its observation with the step's metrics, read from what it printed."""
    observe_kind: Callable[[Step, Workspace], Observation] = kinds.module_of(step.kind.name, "observe").observe
    try:
        seen = observe_kind(step, work)
    except StepFailed as failed:
        return Observation(failure=failed.failure)
    # Part of a suite gives no value that could be held against a limit.
    if seen.failure or (step.kind.role is Role.SUITE and not work.pick.is_whole):
        return seen
    try:
        return structs.replace(seen, samples=samples.read(step, work, seen))
    except StepFailed as failed:
        return structs.replace(seen, failure=failed.failure, samples={})


def _merge_attempts(earlier: Observation, later: Observation) -> Observation:
    """Return the later attempt's observation, with the earlier attempt's failures marked as flaky or retried."""
    before = {case.name: case for case in earlier.cases if case.outcome in ("failed", "flaky")}
    cases = {c.name: suite.tried_again(before[c.name], c) if c.name in before else c for c in later.cases}
    # A failed test does not go away by being left out of the next attempt.
    cases |= {name: case for name, case in before.items() if name not in cases and not later.failure}
    retried = (*earlier.retried, *filter(None, [earlier.failure]))
    return structs.replace(later, cases=tuple(cases.values()), retried=retried)
