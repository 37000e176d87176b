"""The `seatrial completion` command, and the callbacks that complete names from seatrial.toml in a shell."""

from pathlib import Path

import click

from seatrial.config.settings import Config
from seatrial.model.errors import SeatrialError
from seatrial.model.folder import FILE_NAME


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print a script that completes commands, flags and step names.

    Source it from ~/.bashrc, from ~/.zshrc after compinit, or from ~/.config/fish/config.fish.

    \b
    Example:
      seatrial completion bash > ~/.seatrial-completion.bash
    """
    from click.shell_completion import shell_complete

    shell_complete(ctx.find_root().command, {}, "seatrial", "_SEATRIAL_COMPLETE", f"{shell}_source")


def _config_or_empty(ctx: click.Context) -> Config:
    """Return the configuration from --config or the work tree's seatrial.toml, or an empty one if loading fails.

    An error message would land in the middle of the user's command line.
    """
    from seatrial.engine.configs import Configs
    from seatrial.host.git import find_repo

    try:
        repo = find_repo(Path.cwd())
        given = ctx.params.get("config")
        return Configs(repo, given if isinstance(given, Path) else repo.project / FILE_NAME).override or Config()
    except (SeatrialError, OSError):
        return Config()


def steps(ctx: click.Context, param: click.Parameter, prefix: str) -> list[str]:
    """Return the step names that start with the prefix, for shell completion."""
    return [name for name in _config_or_empty(ctx).steps if name.startswith(prefix)]


def steps_and_groups(ctx: click.Context, param: click.Parameter, prefix: str) -> list[str]:
    """Return the step and group names that start with the prefix, for shell completion."""
    config = _config_or_empty(ctx)
    return [name for name in (*config.steps, *config.groups) if name.startswith(prefix)]


def variants(ctx: click.Context, param: click.Parameter, prefix: str) -> list[str]:
    """Return the variant names that start with the prefix, for shell completion."""
    return [name for name in _config_or_empty(ctx).variants if name.startswith(prefix)]
