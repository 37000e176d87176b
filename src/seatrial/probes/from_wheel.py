"""Makes sure that what runs in a wheel's environment imports the wheel, and not the source tree beside it.

    from_wheel.py NAME   import a module, and fail unless it came from the environment

The wheel step also puts this file into the environment as `_seatrial_from_wheel`, which every start of Python loads.
`python -m`, a script in the root and pytest's conftest.py each put the checkout first on sys.path, so keeping the
working directory off it is not enough.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

NAMES: set[str] = set()
# The folders of tests that the wheel leaves out and that came from the checkout, as in "keel.tests.".
LEFT_OUT: set[str] = set()


def is_in_environment(path: str) -> bool:
    """Return whether the path lies inside this Python's environment."""
    return os.path.realpath(path).startswith(os.path.realpath(sys.prefix) + os.sep)


class WheelFirst:
    """An import finder that takes the wheel's modules from the environment, whatever comes first on sys.path."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        """Return the spec of the installed copy of one of the wheel's modules, or None to leave it to other finders."""
        if name not in NAMES:
            return None
        spec = PathFinder.find_spec(name, [entry for entry in sys.path if is_in_environment(entry)])
        # A namespace package has no origin, and is meant to gather its parts from everywhere.
        return spec if spec and spec.origin else None


class LeftOutTests:
    """The last import finder of a pytest process: it takes a package's `tests` folder from the checkout.

    Many wheels leave that folder out, while the tests in it import each other through the package's name.
    """

    def __init__(self, checkout: str) -> None:
        self.checkout = checkout

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        """Return the spec of such a folder, the one nearest the checkout's root, or None for any other name."""
        parts = name.split(".")
        if parts[0] not in NAMES or parts[-1] != "tests":
            return None
        import glob

        for depth in range(4):
            for folder in sorted(glob.glob(os.path.join(glob.escape(self.checkout), *"*" * depth, *parts, ""))):
                LEFT_OUT.add(f"{name}.")
                return PathFinder.find_spec(name, [os.path.dirname(os.path.dirname(folder))])
        return None


def activate(names: list[str]) -> None:
    """Make this process import the named top-level modules from the environment before any other place."""
    if not NAMES:
        sys.meta_path.insert(0, WheelFirst)
    NAMES.update(names)


def strays() -> list[str]:
    """Return a message for each of the wheel's modules that this process imported from outside the environment."""
    found = []
    for name, module in list(sys.modules.items()):
        # A lazy module imports things when asked for an attribute, and an alias stands for another package's module.
        if name.partition(".")[0] in NAMES and type(module) is type(sys) and vars(module).get("__name__") == name:
            file = vars(module).get("__file__")
            is_test = f"{name}.".startswith(tuple(LEFT_OUT))
            if isinstance(file, str) and os.path.isabs(file) and not (is_test or is_in_environment(file)):
                found.append(f"{name} was imported from {file}, and not from the wheel")
    return found


def main(name: str) -> None:
    """Import a module, and exit with a message unless it and all that it imports of its package come from the wheel."""
    try:
        __import__(name)
    except SystemExit as request:
        sys.exit(f"importing {name} ends the interpreter, with status {request.code}")
    NAMES.add(name.partition(".")[0])
    sys.exit("\n".join(strays()) or 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
