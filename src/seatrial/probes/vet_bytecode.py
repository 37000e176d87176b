"""Replaces bytecode files with what their sources compile to, and deletes those that would hide a compiler's warning.

vet_bytecode.py LIST NANOSECONDS

LIST is a JSON file with the paths. The files that stay are given that modification time.
"""

from __future__ import annotations

import contextlib
import importlib.util
import json
import os
import py_compile
import sys
import warnings


def main(listing: str, nanoseconds: str) -> None:
    """Vet each file. One that Python itself would not have written, such as pytest's, is deleted too."""
    warnings.simplefilter("error")
    with open(listing, encoding="ascii") as file:
        paths = json.load(file)
    for path in paths:
        os.unlink(path)
        with contextlib.suppress(ValueError, OSError, py_compile.PyCompileError):
            source = importlib.util.source_from_cache(path)
            if importlib.util.cache_from_source(source) == path:
                py_compile.compile(source, doraise=True)
                os.utime(path, ns=(int(nanoseconds),) * 2)


if __name__ == "__main__":
    main(*sys.argv[1:])
