"""Reads the `environment` of a configure preset, which CMake's build and test presets inherit by default."""

import re
from collections.abc import Mapping
from pathlib import Path

from seatrial.builds import build_tree
from seatrial.host import secrets, system
from seatrial.workspace import Workspace
from seatrial.workspace.failures import StepFailed

# This file in the build directory holds the preset's name. The values are not stored, since they may be secrets.
_NAME_FILE = "seatrial-preset.txt"
_HEADING = "Preset environment variables:"
# CMake prints each value between quotes, and escapes neither a quote nor a line break in it.
_VARIABLE = re.compile(r'^  ([^=\n]+)="(.*?)"$(?=\n  [^=\n]+="|\n\n|\s*\Z)', re.MULTILINE | re.DOTALL)


def remember(build: Path, name: str) -> None:
    """Note in the build directory which preset configured it, for the steps that use the build."""
    (build / _NAME_FILE).write_text(name, encoding="utf-8")


def variables(work: Workspace, build: Path, env: Mapping[str, str] | None = None) -> dict[str, str]:
    """Return the variables that the build's preset sets, as CMake resolves them with `env` added to the step's own."""
    if not (build / _NAME_FILE).is_file():
        return {}
    settings, name = build_tree.read_cache(build), (build / _NAME_FILE).read_text(encoding="utf-8")
    # With -N, CMake only shows the preset. Newer versions show it only when verbose.
    argv = [settings["CMAKE_COMMAND"], "-S", settings["CMAKE_HOME_DIRECTORY"], "-B", str(build), "--preset", name]
    ended = work.attempt("read preset", [*argv, "-N", "--log-level=VERBOSE"], env=env, quiet=True, captured=True)
    if not ended.ok:
        raise StepFailed("read preset", ended.message, ended)
    text = ended.output.decode(errors="replace").replace("\r\n", "\n").partition(_HEADING)[2]
    found = {system.variable(name): value for name, value in _VARIABLE.findall(text)}
    # The log shows values whose secrets were not known when it was written.
    secrets.known().learn(found)
    ended.log.unlink()
    return found
