"""Deletes the bytecode files that would hide a warning of the compiler, and makes the others anew from their sources.

vet_bytecode.py LIST NANOSECONDS

LIST is a JSON file with the paths. The files that stay are given that modification time. What pytest has rewritten
stays as it is, since only pytest can make it.
"""

from __future__ import annotations

import contextlib
import importlib.util
import json
import os
import py_compile
import sys
import warnings


def passes(path: str) -> bool:
    """Return whether a bytecode file is this Python's and its source compiles without a warning."""
    directory, name = os.path.split(path)
    stem, _, tag = name.partition(".")
    source = os.path.join(os.path.dirname(directory), f"{stem}.py")
    with contextlib.suppress(ValueError, OSError, SyntaxError, py_compile.PyCompileError):
        if tag.startswith(f"{sys.implementation.cache_tag}-pytest-"):
            with open(source, "rb") as file:
                return bool(compile(file.read(), source, "exec", dont_inherit=True))
        return importlib.util.cache_from_source(source) == path and bool(py_compile.compile(source, doraise=True))
    return False


def main(listing: str, nanoseconds: str) -> None:
    warnings.simplefilter("error")
    with open(listing, encoding="ascii") as file:
        paths = json.load(file)
    for path in paths:
        if passes(path):
            os.utime(path, ns=(int(nanoseconds),) * 2)
        else:
            os.unlink(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
