"""`[run.NAME]`: any commands. Their files can be cases or an inventory."""

from pathlib import Path

from seatrial.config.settings import Run
from seatrial.host import logs
from seatrial.model.facts import Case, Facts
from seatrial.steps import junit
from seatrial.steps.suite import Pick
from seatrial.steps.workspace import StepFailed, Workspace

MAX_INVENTORY_BYTES = 100_000_000


def observe(step: Run, work: Workspace, pick: Pick) -> Facts:
    entries: list[junit.Entry] = []
    for label, argv in work.commands(step.run):
        ended = work.attempt(label, argv)
        earlier, entries = set(entries), _entries(step, work) if ended.how == "exited" else []
        # A test runner exits with an error when tests fail. That is explained only by failures that it just wrote.
        if not ended.ok and all(entry in earlier for entry in entries if entry.outcome == "failed"):
            raise StepFailed(label, ended.message, ended)
    if step.junit and not work.glob(step.junit, work.out):
        raise _not_written("junit", step.junit, work)
    cases = tuple(case for case in _cases(entries, work) if pick.admits(case.name))
    inventory = _inventory(step.inventory, work) if step.inventory else ()
    return Facts(listed=tuple(case.name for case in cases), cases=cases, inventory=inventory)


def _not_written(key: str, name: str, work: Workspace) -> StepFailed:
    return StepFailed(key, f'the commands wrote no "{name}"; a relative path is looked for in {{out}}', work.exits[-1])


def _entries(step: Run, work: Workspace) -> list[junit.Entry]:
    entries: list[junit.Entry] = []
    for path in filter(Path.is_file, work.glob(step.junit, work.out) if step.junit else ()):
        try:
            entries += junit.read(path)
        except ValueError as error:
            raise StepFailed("junit", f"{path.name} {error}", work.exits[-1]) from None
    return entries


def _cases(entries: list[junit.Entry], work: Workspace) -> list[Case]:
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


def _inventory(name: str, work: Workspace) -> tuple[str, ...]:
    path = work.out / work.expand(name)
    if not path.is_file():
        raise _not_written("inventory", name, work)
    if path.stat().st_size > MAX_INVENTORY_BYTES:
        raise StepFailed("inventory", f'"{name}" is larger than the limit of {MAX_INVENTORY_BYTES:,} bytes')
    lines = tuple(work.portable(line.strip()) for line in logs.lines(path) if line.strip())
    if any("\0" in line for line in lines):
        raise StepFailed("inventory", f'"{name}" is binary or UTF-16; write it as UTF-8')
    return lines
