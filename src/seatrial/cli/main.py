"""The `seatrial` command, and the one place where errors become messages and exit codes."""

import atexit
import gc
import os
import sys
from collections import UserDict
from importlib import import_module
from typing import Any

import click

from seatrial.host import console, secrets
from seatrial.host.signals import interruptible
from seatrial.model.errors import INTERRUPTED, SeatrialError, Unavailable, message_of
from seatrial.render.terminal import safe

_COMMAND_NAMES = (
    *("demo", "init", "plan", "check", "replay", "judge", "report", "history", "exec", "clean"),
    *("test", "bench", "api", "logs", "profile", "schema", "completion"),
)


class _LazyCommands(UserDict[str, Any]):
    """A mapping from names to click commands, which imports a command's module only when it is looked up."""

    def __getitem__(self, name: str) -> Any:
        if name not in self.data:
            raise KeyError(name)
        return getattr(import_module(f"seatrial.cli.{name}"), "exec_" if name == "exec" else name)


class _ErrorHandlingGroup(click.Group):
    """The top-level click group, which handles the errors of every command."""

    def invoke(self, ctx: click.Context) -> Any:
        """Run the chosen command, and turn an error or an interrupt into a message on stderr and an exit code."""
        try:
            with interruptible():
                return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except KeyboardInterrupt:
            message, code = "interrupted", INTERRUPTED
        except SeatrialError as error:
            message, code = message_of(error), error.exit_code
        except OSError as error:
            message, code = message_of(error), Unavailable.exit_code
        except Exception:
            import traceback

            # Python's own exit code for this is 1, which would blame the change.
            message = f"{traceback.format_exc()}This is a bug in seatrial, and says nothing about the change."
            code = Unavailable.exit_code
        click.echo(f"error: {safe(secrets.masked(message))}", err=True)
        raise click.exceptions.Exit(code)


@click.group(
    cls=_ErrorHandlingGroup,
    commands=_LazyCommands(dict.fromkeys(_COMMAND_NAMES)),
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="seatrial")
@click.pass_context
def seatrial(ctx: click.Context) -> None:
    """Decide whether a change to a CMake + Python project may merge.

    Exit codes: 0 pass, 1 fail, 2 wrong usage or configuration, 3 undecided, 4 needs approval, 130 interrupted.

    \b
    Examples:
      seatrial demo
      seatrial init
      seatrial check
    """
    if os.environ.get("NO_COLOR"):
        ctx.color = False


def main() -> None:
    """Prepare the console and run the command line. This is the program's entry point."""
    console.prepare()
    seatrial.commands.get("".join(sys.argv[1:2]))
    # That lookup imported the command. Its objects live to the end, so the garbage collector need not spend time
    # walking them at every collection and at exit.
    gc.freeze()
    # Later imports make as many lasting objects again, which the default of 700 would have walked over and over.
    gc.set_threshold(200_000)
    gc.enable()
    atexit.register(gc.freeze)
    # On Windows click would expand wildcards and variables, also in -k and in regexes.
    seatrial(prog_name="seatrial", windows_expand_args=False)
