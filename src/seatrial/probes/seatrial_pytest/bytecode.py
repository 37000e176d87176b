"""Spares a new checkout the compiling of files that an earlier one had too, which takes a large suite seconds.

A saved file is put into `__pycache__` at the very moment at which Python or pytest would have written it, and only for
the same source. Bytecode hides the compiler's warnings, which a project may treat as errors. So each saved file is
vetted before its first use, and is used only if its source compiles without a warning. Nothing is saved or
restored while a plugin has replaced a part of what compiles a module, since the result may then depend on anything.
"""

from __future__ import annotations

import ast
import contextlib
import hashlib
import os
import struct
import sys
import warnings
from importlib.machinery import SourceFileLoader
from typing import Any

from .report import REQUEST

# Every module passes through this function of importlib just before it is run, however it was found.
INIT = "_init_module_attrs"
REWRITE = "_pytest.assertion.rewrite"
# A saved file begins with a hash of its source and the settings, and one of these marks.
UNVETTED, VETTED = b"?", b"+"
# The header of bytecode holds flags and then, if those are zero, the time and size of the source.
FLAGS, HEADER_SIZE = slice(4, 8), 16


class SavedBytecode:
    """A pytest plugin that restores and saves the bytecode of the checkout's modules until the tests are collected.

    Tests may mock the file system, so what they import themselves is left alone.
    """

    def __init__(self, directory: str, settings: str) -> None:
        """`settings` stands for all besides its source that decides how a file is compiled."""
        self.directory, self.settings = directory, settings.encode()
        self.pytest_version = sys.modules["pytest"].__version__
        # This maps each bytecode file that had to be made to its source, with that file's change time and hash.
        self.made: dict[str, tuple[str, int, bytes]] = {}
        self.plain_compilers = compilers()
        self.machinery = vars(sys.modules["_frozen_importlib"])
        self.plain_init, self.machinery[INIT] = self.machinery[INIT], self.init_module

    def init_module(self, spec: Any, *more: Any, **keywords: Any) -> Any:
        """Prepare a module as usual, after restoring its bytecode."""
        with contextlib.suppress(OSError):
            file = bytecode_file(spec, self.pytest_version)
            if file and not os.path.exists(file) and self.is_unpatched(spec.loader):
                self.restore(spec.origin, file, rewriting_options(spec.loader))
        return self.plain_init(spec, *more, **keywords)

    def is_unpatched(self, loader: object) -> bool:
        """Tell whether the loader would compile with the functions that were in place before any plugin was loaded."""
        return not any(map(callable, vars(loader).values())) and compilers() == self.plain_compilers

    def restore(self, source: str, file: str, options: bytes) -> None:
        """Write the bytecode file if one was saved for this source, and otherwise note that it has to be saved."""
        status, text = os.stat(source), read(source)
        digest = hashlib.sha256(self.settings + options + text).digest()
        saved = read(self.saved_as(file)) if os.path.exists(self.saved_as(file)) else b""
        mark, code = saved[len(digest) :][:1], saved[len(digest) + 1 :]
        if not saved.startswith(digest):
            self.made[file] = source, status.st_ctime_ns, digest
        elif mark == VETTED or compiles_silently(text, source):
            if mark != VETTED:
                write(self.saved_as(file), digest + VETTED + code)
            stamp = struct.pack("<II", int(status.st_mtime) % 2**32, status.st_size % 2**32)
            write(file, code if any(code[FLAGS]) else code[: FLAGS.stop] + stamp + code[HEADER_SIZE:])

    def pytest_collection_finish(self) -> None:
        self.machinery[INIT] = self.plain_init

    def pytest_collectreport(self) -> None:
        """Save the bytecode that has been made so far, unless its source has been edited meanwhile."""
        while self.made:
            file, (source, changed_at, digest) = self.made.popitem()
            with contextlib.suppress(OSError):
                if os.stat(source).st_ctime_ns == changed_at:
                    write(self.saved_as(file), digest + UNVETTED + read(file))

    def saved_as(self, file: str) -> str:
        return os.path.join(self.directory, hashlib.sha256(os.fsencode(file)).hexdigest())


def bytecode_file(spec: Any, pytest_version: str) -> str | None:
    """Return the file into which Python or pytest would compile this module of the checkout, or None."""
    origin = getattr(spec, "origin", None)
    if sys.dont_write_bytecode or sys.pycache_prefix or sys.flags.optimize or not isinstance(origin, str):
        return None
    tag = {
        SourceFileLoader: sys.implementation.cache_tag,
        sys.modules[REWRITE].AssertionRewritingHook: f"{sys.implementation.cache_tag}-pytest-{pytest_version}",
    }.get(type(spec.loader))
    if not (tag and origin.startswith(REQUEST["src"] + os.sep) and origin.endswith(".py")):
        return None
    return os.path.join(os.path.dirname(origin), "__pycache__", f"{os.path.basename(origin)[:-3]}.{tag}.pyc")


def compilers() -> list[object]:
    """Return the functions and classes with which Python and pytest turn a source file into bytecode."""
    rewrite = sys.modules[REWRITE]
    owners = (rewrite, rewrite.AssertionRewriter, rewrite.AssertionRewritingHook, *SourceFileLoader.__mro__)
    return [compile, ast.parse, *(value for owner in owners for value in vars(owner).values() if callable(value))]


def rewriting_options(loader: Any) -> bytes:
    """Return the value of the only option that pytest compiles into a module, wherever the project has set it."""
    return b"" if isinstance(loader, SourceFileLoader) else b"%d" % loader.config.getini("enable_assertion_pass_hook")


def compiles_silently(text: bytes, source: str) -> bool:
    with warnings.catch_warnings(), contextlib.suppress(SyntaxError):
        warnings.simplefilter("error")
        compile(text, source, "exec", dont_inherit=True)
        return True
    return False


def read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def write(path: str, content: bytes) -> None:
    """Write a file so that no other worker sees a part of it."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(temporary := f"{path}.{os.getpid()}", "wb") as file:
        file.write(content)
    os.replace(temporary, path)
