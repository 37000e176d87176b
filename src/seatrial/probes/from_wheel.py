"""Makes sure that what runs in a wheel's environment imports the wheel, and not the source tree beside it.

    from_wheel.py prefer NAME...   install this file in the environment, to be loaded at every start of Python
    from_wheel.py import NAME      import a module, and fail unless it came from the environment

`python -m`, a script in the root and pytest's conftest.py each put the checkout first on sys.path, so keeping the
working directory off it is not enough.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

INSTALLED_AS = "_seatrial_from_wheel"
NAMES: set[str] = set()


def installed(path: str) -> bool:
    return os.path.realpath(path).startswith(os.path.realpath(sys.prefix) + os.sep)


class WheelFirst:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in NAMES:
            return None
        spec = PathFinder.find_spec(name, [entry for entry in sys.path if installed(entry)])
        # A namespace package has no origin, and is meant to gather its parts from everywhere.
        return spec if spec and spec.origin else None


def activate(names: list[str]) -> None:
    if not NAMES:
        sys.meta_path.insert(0, WheelFirst)
    NAMES.update(names)


def strays() -> list[str]:
    """The wheel's modules that this process took from elsewhere in spite of that."""
    found = []
    for name, module in list(sys.modules.items()):
        # A lazy module imports things when asked for an attribute, and an alias stands for another package's module.
        if name.partition(".")[0] in NAMES and type(module) is type(sys) and vars(module).get("__name__") == name:
            file = vars(module).get("__file__")
            if isinstance(file, str) and os.path.isabs(file) and not installed(file):
                found.append(f"{name} was imported from {file}, and not from the wheel")
    return found


def main(command: str, *names: str) -> None:
    if command == "prefer":
        import shutil
        import sysconfig

        stem = os.path.join(sysconfig.get_path("purelib"), INSTALLED_AS)
        shutil.copy(__file__, f"{stem}.py")
        with open(f"{stem}.pth", "w", encoding="ascii") as file:
            file.write(f"import {INSTALLED_AS}; {INSTALLED_AS}.activate({list(names)!a})\n")
        return
    try:
        __import__(names[0])
    except SystemExit as request:
        sys.exit(f"importing {names[0]} ends the interpreter, with status {request.code}")
    NAMES.add(names[0].partition(".")[0])
    sys.exit("\n".join(strays()) or 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
