"""Implements `seatrial exec`: runs the user's command in a step's directory, with that step's variables."""

from collections.abc import Callable, Sequence

from seatrial import kinds
from seatrial.config import needs
from seatrial.config.settings import Step
from seatrial.engine.execute import executor, opened
from seatrial.engine.journal import Journal
from seatrial.engine.plan import prepare
from seatrial.engine.request import Request
from seatrial.engine.store import RunStore
from seatrial.host import foreground, toolchain
from seatrial.model.errors import Unavailable, UsageError
from seatrial.model.event import Listener, Planned, Waiting
from seatrial.model.text import suggestion
from seatrial.workspace.failures import StepFailed


def exec_in_step(request: Request, argv: Sequence[str], listen: Listener, on_ready: Callable[[], None]) -> int:
    """Build what the named step needs, run the command in that step's environment, and return its exit code."""
    (name,) = request.names
    with prepare(request) as prepared:
        steps = prepared.gate.head
        if name not in steps:
            raise UsageError(f'"{name}" is no step of this change; {suggestion(name, steps)}')
        journal, step = Journal(listen), steps[name]
        with opened(prepared, request, journal, reuse=True) as run:
            head = run.slots["head"]
            if not head.is_reused:
                listen(Planned(prepared.plan))
                executor(prepared, request, journal, run, RunStore(request), None).make(run.selected)
                _raise_if_unprepared(step, journal)
            work = head.workspace(step, run.pools.here, needs.of_step(step, run.pools.here.devices))
            directory = work.out if "files" in step.kind.provides(step) else work.src
            try:
                if shell := getattr(kinds.module_of(step.kind.name, "observe"), "shell", None):
                    work, directory = shell(step, work)
            except StepFailed as failed:
                raise Unavailable(str(failed)) from None
            env = dict(work.env)
            if (work.out / "pyvenv.cfg").exists():
                env = toolchain.activated(env, work.out)
            on_ready()
            return foreground.run(argv, directory, env)


def _raise_if_unprepared(step: Step, journal: Journal) -> None:
    """Raise Unavailable if preparing the step met an error, a lack of devices, or another step's failure.

    A failure of the step itself is only shown, since that is when the user wants to look around.
    """
    if journal.errors:
        raise Unavailable(journal.errors[0].message)
    for finding in journal.findings:
        log_line = f"\nlog: {finding.log}" if finding.log else ""
        text = f"{finding.step}: {finding.subject}: {finding.message}{log_line}"
        if finding.code == "no-device" or (finding.code == "failed" and finding.step != step.name):
            raise Unavailable(text)
        if finding.code == "failed":
            journal.listen(Waiting(text))
