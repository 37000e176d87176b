"""Flags that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])


def _writable(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
    """Said now, and not after an hour of building."""
    if path and not path.parent.is_dir():
        raise click.BadParameter(f"there is no directory {path.parent}; make it first")
    return path


def _not_empty(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    if value == "":
        raise click.BadParameter("it is empty; is a variable not set?")
    return value


def text(*names: str, metavar: str, help: str) -> Callable[[F], F]:
    return click.option(*names, metavar=metavar, callback=_not_empty, help=help)


def seconds(flag: str, help: str) -> Callable[[F], F]:
    return click.option(flag, type=click.FloatRange(0, 1e7, min_open=True), metavar="SECONDS", help=help)


def output(flag: str, help: str) -> Callable[[F], F]:
    kind = click.Path(dir_okay=False, writable=True, readable=False, allow_dash=True, path_type=Path)
    return click.option(f"--{flag}", f"{flag}_file", type=kind, callback=_writable, help=help)


def change(command: F) -> F:
    """What to look at."""
    for option in (
        output("json", "Write JSON here. With -, standard output carries nothing else."),
        click.option("--all", "everything", is_flag=True, help="Act as if every path had changed."),
        click.option(
            "--config",
            type=click.Path(path_type=Path, readable=False),
            metavar="FILE",
            help="Use this one file for both sides and the policy.",
        ),
        text("--head", metavar="REF", help="The commit to check.  [default: the work tree as it is]"),
        text("--target", metavar="REF", help="What the change merges into.  [default: CI's, else the default branch]"),
        click.argument("names", nargs=-1, metavar="[NAME]..."),
    ):
        command = option(command)
    return command
