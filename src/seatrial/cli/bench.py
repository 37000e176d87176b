"""`seatrial bench`."""

import re
import shlex
import sys
from functools import partial
from pathlib import Path
from typing import Any

import click

from seatrial.cli import options
from seatrial.cli.output import Output
from seatrial.config import commands
from seatrial.config.settings import Bench, Metric
from seatrial.config.validate import check_metric
from seatrial.model.change import Side
from seatrial.model.errors import UsageError


def _command(ctx: click.Context, param: click.Parameter, command: str) -> str:
    try:
        commands.split(command)
    except ValueError as error:
        remedy = (
            str(error)
            .replace('put it in "env"', 'put "env" before it')
            .replace("use a list for several commands, ", "")
        )
        raise click.BadParameter(f"it {remedy}") from None
    return command


@click.command()
@click.option("--base", required=True, metavar="CMD", callback=_command, help="The command to compare with.")
@click.option("--head", required=True, metavar="CMD", callback=_command, help="The command to judge.")
@options.text("--catch", metavar="N%", help="The slowdown that must not pass.  [default: 5%]")
@options.text("--tolerate", metavar="N%", help="The slowdown that must not block.  [default: a fifth of --catch]")
@click.option(
    "--match", "matches", multiple=True, metavar="NAME=REGEX", help="Read a metric; one group holds the number."
)
@options.seconds("--budget", "Start no pair that would end later than this.  [default: 3600]")
@click.option("--lockstep/--no-lockstep", default=None, help="Insist on taking turns, or run one after the other.")
@options.seconds("--timeout", "The limit for one run.")
@options.output("json", "Write JSON here. With -, standard output carries nothing else.")
@options.output("junit", "Write JUnit XML here.")
@click.pass_context
def bench(
    ctx: click.Context,
    /,
    base: str,
    head: str,
    matches: tuple[str, ...],
    json_file: Path | None,
    junit_file: Path | None,
    **flags: Any,
) -> None:
    """Is the second command slower, or its loss different?

    Needs no git and no configuration. Both commands run in this directory, 10 times or more in all, so keep them short.

    \b
    Examples:
      seatrial bench --base 'python train.py' --head 'python train.py --fused'
      seatrial bench --base ./old --head ./new --match 'step-time=took (\\S+) ms'
    """
    from seatrial.engine.bench_alone import compare

    output = Output(json_file, junit_file)
    given = {key: value for key, value in flags.items() if value is not None}
    step = partial(Bench, "bench", metric=dict(map(_metric, matches)), **given)
    sides: dict[Side, Bench] = {"base": step(run=base), "head": step(run=head)}
    for metric in (Metric("step-time"), *sides["head"].metric.values()):
        try:
            check_metric(sides["head"], metric)
        except ValueError as error:
            raise UsageError(f"{metric.name if metric.match else 'the command line'} {error}") from None
    ctx.exit(output.report(partial(compare, sides, shlex.join(["seatrial", *sys.argv[1:]]))).exit_code)


def _metric(text: str) -> tuple[str, Metric]:
    found = re.fullmatch(r"([\w-]+)=(.+)", text, re.DOTALL)
    if not found:
        raise UsageError(f"--match {text} needs a name before the regex: --match 'step-time=took (\\S+) ms'")
    return found[1], Metric(found[1], match=found[2])
