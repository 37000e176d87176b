"""Runs the arbitrary commands of `[run.NAME]`.

The files that they write can be read as tests or an inventory, or be kept, and their edits become a patch.
"""

import os
from pathlib import Path

from msgspec import structs

from seatrial.builds import venv
from seatrial.config import commands
from seatrial.host import checkout, identity, logs, toolchain
from seatrial.kinds.run import linter
from seatrial.kinds.run.settings import Run, RunDetails
from seatrial.model.diagnostic import Diagnostic
from seatrial.model.errors import UsageError
from seatrial.model.observation import Case, Observation
from seatrial.suites import junit
from seatrial.workspace import Workspace
from seatrial.workspace.failures import StepFailed
from seatrial.workspace.patches import with_patch

MAX_INVENTORY_BYTES = 100_000_000


def observe(step: Run, work: Workspace) -> Observation:
    """Run the step's commands, keep the files it asks for, and return the tests, the inventory or the failure.

    In a scratch checkout, edits that the step does not allow become a failure with a patch.
    """
    if work.check_out:
        work.check_out()
    # An installed pytest starts the Python that it was installed in, whichever comes first on PATH.
    if any(argv[0] == "pytest" for _, argv in work.commands(step.run)):
        venv.require_variants_python(work)
    else:
        work = venv.with_variants_python(work)
    before = checkout.as_tree(work.src) if step.scratch and not step.edits else None
    try:
        facts = _run_commands(step, work)
    except StepFailed as failed:
        facts = Observation(failure=failed.failure)
    kept = {pattern: work.glob(pattern, work.out, hidden=True) for pattern in step.keep}
    _keep([path for paths in kept.values() for path in paths], work)
    if before and (patch := checkout.edits(work.src, before)):
        return structs.replace(facts, failure=with_patch(facts.failure, patch, work))
    for pattern, paths in kept.items():
        if not paths and facts.failure is None:
            raise _not_written("keep", pattern, work)
    return facts


def _keep(paths: list[Path], work: Workspace) -> None:
    """Copy these paths of the output directory to the run's directory, skipping those inside another of them."""
    last = None
    for path in sorted({Path(os.path.normpath(path)) for path in paths}):
        if not path.is_relative_to(work.out):
            raise StepFailed("keep", f"{path} lies outside {{out}}; have the commands write it there")
        if last is None or not path.is_relative_to(last):
            work.keep(last := path)


def _run_commands(step: Run, work: Workspace) -> Observation:
    """Run the commands in order, and return the tests of their JUnit files, their inventory and their diagnostics."""
    entries: list[junit.JunitCase] = []
    diagnostics: set[Diagnostic] = set()
    succeeded: dict[str, bool] = {}
    for label, argv in work.commands(step.run):
        # Programs in the slot are identified by the files and packages that they come from.
        program = toolchain.find(str(work.src / argv[0]) if os.path.dirname(argv[0]) else argv[0], work.env)
        if program and not Path(program).is_relative_to(work.side):
            work.notes.tools[f"program {Path(program).name}"] = identity.program(program)
        if not program and work.exits and (hint := commands.why_no_program(step.run, argv[0])):
            raise UsageError(f'"run" {hint}')
        ended, printed = linter.run(label, argv, work) if step.diagnostics else (work.attempt(label, argv), [])
        diagnostics.update(printed)
        earlier, entries = set(entries), _read_junit(step, work) if ended.how == "exited" else []
        # A test runner exits with an error when tests fail. That is explained only by failures that it just wrote.
        if all(entry in earlier for entry in entries if entry.outcome == "failed"):
            if not ended.ok and not printed:
                hint = ", with no diagnostic in compiler-style text or SARIF" if step.diagnostics else ""
                raise StepFailed(label, ended.message + hint, ended)
            succeeded[label] = ended.ok
    if step.junit and not work.glob(step.junit, work.out):
        raise _not_written("junit", step.junit, work)
    cases = tuple(case for case in _cases(entries, work) if work.pick.admits(case.name))
    inventory = _read_inventory(step.inventory, work) if step.inventory else ()
    return Observation(
        listed=tuple(case.name for case in cases),
        cases=cases,
        details=RunDetails(inventory, succeeded),
        diagnostics=tuple(sorted(diagnostics)) if step.diagnostics else None,
    )


def _not_written(key: str, name: str, work: Workspace) -> StepFailed:
    """Return the error which says that the commands did not write the file that the setting `key` names."""
    return StepFailed(key, f'the commands wrote no "{name}"; a relative path is looked for in {{out}}', work.exits[-1])


def _read_junit(step: Run, work: Workspace) -> list[junit.JunitCase]:
    """Return the test entries of all the step's JUnit files that exist so far."""
    entries: list[junit.JunitCase] = []
    for path in filter(Path.is_file, work.glob(step.junit, work.out) if step.junit else ()):
        try:
            entries += junit.read(path)
        except ValueError as error:
            raise StepFailed("junit", f"{path.name} {error}", work.exits[-1]) from None
    return entries


def _cases(entries: list[junit.JunitCase], work: Workspace) -> list[Case]:
    """Convert JUnit entries to cases with unique names, and write a log for each that failed."""
    full = (
        entry.name if entry.classname in ("", entry.name) else f"{entry.classname}.{entry.name}" for entry in entries
    )
    return [
        Case(
            name=name,
            outcome=entry.outcome,
            seconds=entry.seconds,
            message=entry.message,
            log=work.write_log(name, entry.output) if entry.outcome == "failed" else None,
        )
        for name, entry in zip(junit.distinct(work.portable(name) for name in full), entries, strict=True)
    ]


def _read_inventory(name: str, work: Workspace) -> tuple[str, ...]:
    """Return the non-empty lines of the inventory file, with placeholders for this side's paths."""
    path = work.out / work.expand(name)
    if not path.is_file():
        raise _not_written("inventory", name, work)
    if path.stat().st_size > MAX_INVENTORY_BYTES:
        raise StepFailed("inventory", f'"{name}" is larger than the limit of {MAX_INVENTORY_BYTES:,} bytes')
    lines = tuple(work.portable(line.strip()) for line in logs.lines(path) if line.strip())
    # Two lines that differ only in bytes that are not UTF-8 would read alike, and one hide the other's removal.
    if any("\0" in line or "\ufffd" in line for line in lines):
        raise StepFailed("inventory", f'"{name}" is binary, UTF-16 or in an older encoding; write it as UTF-8')
    return lines
