"""Finds programs, and says how to get those that are absent."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from seatrial.host import system
from seatrial.model.errors import Unavailable

LIBRARY_PATH = system.LIBRARY_PATH

_FROM_VENV = 'or add "{}" to the requirements of a [venv.NAME] step and name that in this step\'s "venv"'
_REMEDIES = {
    "cmake": "install CMake, " + _FROM_VENV.format("cmake"),
    "ninja": "install Ninja, " + _FROM_VENV.format("ninja"),
    "python": 'call it python3, or give this step a "venv"',
}


def find(program: str, env: Mapping[str, str]) -> str | None:
    """Return the file of a program on the PATH of `env`, or None if there is none."""
    return system.which(program, env.get("PATH", os.defpath))


def locate(program: str, env: Mapping[str, str]) -> str:
    """Return the absolute path of a program on the PATH of `env`, or raise Unavailable with a remedy.

    A bare name is a tool of the machine. A path is returned unchanged: it is the project's own file, whose absence is
    the job's failure.
    """
    if os.path.dirname(program):
        return program
    if found := find(program, env):
        # uv's environments have no pip, and the next one on PATH installs into the user's own Python.
        venv = env.get("VIRTUAL_ENV")
        if program in ("pip", "pip3") and venv and Path(found).parent != scripts(Path(venv)):
            raise Unavailable(
                f"the environment has no {program}, and {found} would work on another Python; "
                'list the packages in the "requirements" of the step that "venv" names, or add "pip" to them'
            )
        return os.path.abspath(found)
    remedy = _REMEDIES.get(program, "install it, " + _FROM_VENV.format("its package"))
    raise Unavailable(f"{program} is not on PATH; {remedy}")


def uv() -> str:
    """Return the path of the uv program that is installed with seatrial."""
    from uv import find_uv_bin

    return find_uv_bin()


def own_python() -> str:
    """Return the path of the Python that runs seatrial."""
    return sys.executable


def scripts(venv: Path) -> Path:
    """Return the directory of a virtual environment's programs."""
    return venv / system.SCRIPTS


def site_packages(venv: Path) -> Path:
    """Return the directory of a virtual environment's packages."""
    return next(venv.glob("lib/*/site-packages"), venv / "Lib/site-packages")


def python(venv: Path) -> Path:
    """Return the path of a virtual environment's Python."""
    return scripts(venv) / system.PYTHON


def activated(env: Mapping[str, str], venv: Path) -> dict[str, str]:
    """Return a copy of the variables with the virtual environment activated."""
    return {**env, "VIRTUAL_ENV": str(venv), "PATH": f"{scripts(venv)}{os.pathsep}{env.get('PATH', os.defpath)}"}
