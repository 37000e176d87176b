"""Puts off the garbage collector's full passes until the tests are collected.

Importing a framework makes a great many objects that all stay, and each full pass would walk them for nothing. Young
objects are collected as usual, and the tests run with the usual settings.
"""

from __future__ import annotations

import gc

# A full pass comes after this many passes over the middle generation. Python's own number is 10.
SELDOM = 1000


class FewerFullPasses:
    """A pytest plugin for CPython that makes full passes rare from its creation until the tests are collected."""

    def __init__(self) -> None:
        young, middle, self.usual = gc.get_threshold()
        self.frozen = gc.get_freeze_count()
        gc.set_threshold(young, middle, SELDOM)

    def pytest_collection_finish(self) -> None:
        """Put the usual setting back, and leave alone what the project has set or frozen itself."""
        young, middle, old = gc.get_threshold()
        if old == SELDOM:
            gc.set_threshold(young, middle, self.usual)
        if gc.get_freeze_count() == self.frozen:
            # This restarts the count, by which a full pass would be due at once.
            gc.freeze()
            gc.unfreeze()
