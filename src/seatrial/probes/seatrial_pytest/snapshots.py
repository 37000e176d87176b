"""Lets syrupy find unused snapshots in a process that runs only some of the tests."""

from __future__ import annotations

import os
from typing import Any

from .report import REQUEST


class Snapshots:
    """A pytest plugin that has syrupy spare the snapshots of tests that did not run to their end in this process.

    Those of a deleted test or assertion are still unused, and fail the session as under plain pytest.
    """

    def __init__(self) -> None:
        self.passed: set[str] = set()

    def pytest_configure(self, config: Any) -> None:
        """Have all files collected, since syrupy may take those left out for deleted. A partial run only warns."""
        if hasattr(config.option, "warn_unused_snapshots"):
            REQUEST["unwanted"] = REQUEST["isolated_files"] = []
            config.option.warn_unused_snapshots |= bool(REQUEST["only_files"])

    def pytest_runtest_logreport(self, report: Any) -> None:
        """Remember a test that has passed."""
        if report.when == "call" and report.passed:
            self.passed.add(report.nodeid)

    def pytest_collection_finish(self, session: Any) -> None:
        """Wrap the method in which syrupy looks for unused snapshots, if the project has syrupy."""
        syrupy: Any = getattr(session.config, "_syrupy", None)
        if not (hasattr(syrupy, "finish") and hasattr(syrupy, "ran_item")):
            return
        finish = syrupy.finish

        def finish_own_tests() -> Any:
            spared = {item.nodeid for item in session.items} - self.passed
            for nodeid in spared:
                syrupy.ran_item(nodeid, "skipped")
            # In a worker of xdist, syrupy would leave the search to a controller, and there is none.
            worker = os.environ.pop("PYTEST_XDIST_WORKER", None)
            try:
                status = finish()
            finally:
                os.environ.update({"PYTEST_XDIST_WORKER": worker} if worker else {})
            # syrupy 4 calls a file unknown, and so unused, if all of its tests were skipped.
            if status and spared and all("Unknown" in type(file).__name__ for file in syrupy.report.unused):
                return 0
            # A worker would not say why it fails.
            if status and worker:
                print("", *syrupy.report.lines, sep="\n")
            return status

        syrupy.finish = finish_own_tests
