"""Computes the fingerprints of programs, environments and machines that go into cache keys."""

import hashlib
import os
import platform
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from seatrial.host import toolchain

_PACKAGE = Path(__file__).parents[1]


@cache
def machine() -> dict[str, str]:
    """Return a description of the platform and a hash of seatrial's source, each under its label."""
    system = [platform.system(), platform.machine(), platform.mac_ver()[0], platform.win32_ver()[0]]
    with suppress(OSError):
        release = platform.freedesktop_os_release()
        system += [release["ID"], release.get("VERSION_ID", "")]
    # A version number would stay the same between two installs from git.
    own = hashlib.sha256()
    for directory, subdirectories, names in os.walk(_PACKAGE):
        subdirectories[:] = sorted(set(subdirectories) - {"__pycache__"})
        for name in sorted(name for name in names if name.endswith(".py")):
            with open(os.path.join(directory, name), "rb", buffering=0) as file:
                own.update(file.read())
    return {"the platform": " ".join(filter(None, system)), "seatrial's version": own.hexdigest()}


def program(path: str | Path) -> str:
    """Return the SHA-256 of a program's file, or "absent" if it cannot be read.

    A version number would not do, since a wrapper script or a patched compiler keeps its version.
    """
    with suppress(OSError), open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return "absent"


def environment(venv: Path, side: Path) -> dict[str, str]:
    """Return the versions of a virtual environment's Python and packages, each under its label.

    Packages that were installed from `side` are the project's own, and are left out.
    """
    settings = (venv / "pyvenv.cfg").read_text(errors="replace")
    tools = {"Python": " ".join(re.findall(r"(?m)^(?:implementation|version_info) = (.*)", settings))}
    for info in toolchain.site_packages(venv).glob("*.dist-info"):
        name, _, version = info.stem.partition("-")
        direct = info / "direct_url.json"
        origin = direct.read_text(errors="replace") if direct.exists() else ""
        if f"/{side.parent.name}/{side.name}/" not in origin:
            tools[f"package {name}"] = version + origin
    return tools
