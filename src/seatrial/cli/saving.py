"""The --store and --save flags, which keep a record of a run in the store."""

from collections.abc import Callable

import click

from seatrial.cli.options import together
from seatrial.config.settings import Step
from seatrial.engine.request import Request
from seatrial.host import environment
from seatrial.host.store import location
from seatrial.model.event import Listener
from seatrial.model.report import Report

RunFunction = Callable[[Listener], Report]


def _parse_store(ctx: click.Context, param: click.Parameter, text: str | None) -> str | None:
    """Return the validated location of the store, and mark its credentials to be withheld from jobs."""
    if text is None:
        return None
    try:
        if not text.strip():
            raise ValueError("it is empty; is a variable not set?")
        found = location.parse(text)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint=f"--store or {environment.STORE}") from None
    environment.withhold_keys_of(found)
    return found


store = click.option(
    "--store",
    metavar="PATH_OR_URL",
    envvar=environment.STORE,
    callback=_parse_store,
    help=f"A directory, or an s3://, gs:// or az:// bucket.  [default: {environment.STORE}, else a local directory]",
)
options = together(store, click.option("--save", is_flag=True, help="Keep a record of this run in the store."))


def recorded(run: RunFunction, request: Request, command: str, step: Step, subject: str) -> RunFunction:
    """Wrap `run` so that its report is saved in the store if --save was given.

    This is for a command that runs one step without git. Runs with the same `subject` form one history.
    """
    if not request.save:
        return run
    from seatrial.engine.store import RunStore

    return lambda listen: RunStore(request).finish(run(listen), command, {step.name: step}, subject)
