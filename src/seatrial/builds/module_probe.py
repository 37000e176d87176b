"""Runs the probe that imports a project's modules and reads their API or their docstrings."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

import msgspec

from seatrial.builds import venv
from seatrial.host import toolchain
from seatrial.host.probe import probe
from seatrial.workspace import Workspace
from seatrial.workspace.failures import StepFailed

TIMEOUT = 300


class ModuleSelection(Protocol):
    """Describes a step whose keys say which modules to import and which to exclude."""

    @property
    def modules(self) -> Sequence[str]: ...
    @property
    def exclude(self) -> Sequence[str]: ...


def interpreter(work: Workspace, python: str, *, fresh: bool = False) -> str:
    """Return the path of the Python to run the probe in, creating an environment if needed.

    A program is taken as it is, with its packages. A version, or `fresh`, gets a new environment.
    """
    if not fresh and (program := toolchain.find(python, work.env)):
        return os.path.abspath(program)
    venv.create(work, python)
    return str(toolchain.python(work.out))


def run_probe(
    part: str, step: ModuleSelection, work: Workspace, python: str, directory: Path | None, timeout: float
) -> bytes:
    """Run the probe on the step's modules, and return its JSON: their API if `part` is "walk", or their "docstrings".

    `directory` is where the modules have to come from, if they are not installed. A failure raises StepFailed.
    """
    request, progress, result = (work.out / f"api-{name}" for name in ("request.json", "progress.txt", "result.json"))
    asked = {"part": part, "modules": step.modules, "exclude": step.exclude, "directory": directory}
    request.write_bytes(msgspec.json.encode(asked | {"progress": progress, "result": result}, enc_hook=str))
    progress.write_text("")
    # The directory may be the user's own, which must not gain a __pycache__.
    argv = [python, *["-B"] * bool(directory), "-X", "faulthandler", str(probe("walk_api")), str(request)]
    # Names that a module makes from a set then come in the same order on both sides.
    ended = work.attempt("walk", argv, cwd=work.out, env={"PYTHONHASHSEED": "0"}, timeout=timeout)
    if not (ended.ok and result.exists()):
        module = progress.read_text(encoding="utf-8")
        how = "it ends the interpreter" if ended.ok else ended.message
        if not module:
            raise StepFailed("walk", f"the API of {', '.join(step.modules)} could not be read: {how}", ended)
        raise StepFailed(f"import {module}", does_not_import(module, how, module not in step.modules), ended)
    answer = result.read_bytes()
    # A default value or an import's error may hold a secret.
    result.unlink()
    return answer


def require_imports(broken: Mapping[str, str], work: Workspace) -> None:
    """Raise StepFailed if `broken`, which maps each module that failed to import to the reason, holds any."""
    if broken:
        message = "\n".join(does_not_import(name, why) for name, why in broken.items())
        raise StepFailed(f"import {next(iter(broken))}", message, work.exits[-1])


def does_not_import(module: str, why: str, is_submodule: bool = True) -> str:
    """Return the message that a module fails on import, with a remedy if it is a submodule."""
    remedy = '; mend it, install what it needs, or list it in "exclude"' if is_submodule else ""
    return f"{module} fails on import ({why}), so its API is unknown{remedy}"
