"""Reports what pytest collects and runs to seatrial, as JSON events, while it happens."""

from __future__ import annotations

import json
import os
import traceback
from collections.abc import Generator, Sequence
from typing import Any

from .output import MAX_OUTPUT, message_of, note_child_output, output_of, sanitizer_output
from .signature import symptom

REQUEST: dict[str, Any] = {}
# This maps an id that only this process has to the id under which the test was listed.
ALIASES: dict[str, str] = {}


def emit(**event: object) -> None:
    """Append one event to the events file as a line of JSON, and flush it."""
    # The file is already open, since tests replace `open` and whole file systems with mocks.
    REQUEST["events"].write(json.dumps(event, default=str) + "\n")
    REQUEST["events"].flush()


def file_of(node: Any) -> str:
    """Return the path of the file that a pytest node comes from."""
    return str(getattr(node, "path", None) or node.fspath)  # "path" is new in pytest 7


def name_of(node: Any) -> str:
    """Return the node's id, with its file relative to the checkout wherever an ini file puts pytest's root."""
    _, separator, rest = str(node.nodeid).partition("::")
    path = file_of(node)
    # Outside the root, as with --pyargs, pytest leaves out the part of the path that its argument named. Tests of
    # different files would then share an id, and one hide the other's removal.
    is_inside = (path + os.sep).startswith(REQUEST["src"] + os.sep)
    file = path[len(REQUEST["src"]) + 1 :] or "." if is_inside else path.rpartition(f"{os.sep}site-packages{os.sep}")[2]
    file = file.replace(os.sep, "/")
    # A parameter may hold a path, which differs between the sides.
    name = (file + separator + rest).replace(REQUEST["src"], "{src}").replace(REQUEST["outputs"] + os.sep, "")
    return ALIASES.get(name, name)


def emit_result(
    name: str,
    reports: list[Any],
    signature: Sequence[tuple[str, str]] = (),
    collector: bool = False,
    may_rerun: bool = False,
) -> None:
    """Combine the reports of a test's phases, or of a collector, into one outcome, and emit it as an event."""
    seconds = sum(getattr(report, "duration", 0.0) for report in reports)
    # pytest-rerunfailures gives a failure the outcome "rerun", and tries again. The last attempt decides.
    first_failure = next((report for report in reports if report.outcome in ("failed", "rerun")), None)
    attempts = 1 + getattr(reports[-1], "rerun", 0)
    reports = [report for report in reports if not hasattr(report, "is_superseded")]
    failed = [report for report in reports if report.failed]
    # A test marked xfail cannot fail, so it is as good as skipped. A test with subtests is skipped if they all are.
    skipped = [report for report in reports if report.skipped or hasattr(report, "wasxfail")]
    if any(hasattr(report, "context") and report.passed for report in reports):
        skipped = [report for report in skipped if not hasattr(report, "context")]
    outcome, message, output = "passed", "", sanitizer_output(reports[-1])
    if failed:
        outcome, message, output = "failed", message_of(failed[0]), output_of(reports)
    elif skipped:
        reason = skipped[0].longrepr
        outcome, message = "skipped", reason[2].removeprefix("Skipped: ") if isinstance(reason, tuple) else "xfail"
    elif not any(report.when == "call" for report in reports):
        outcome, message = "skipped", "pytest set it up and never called it"
    elif first_failure:
        message, output = message_of(first_failure), output_of([first_failure])
    emit(
        name=name,
        outcome=outcome,
        seconds=seconds,
        attempts=attempts,
        may_rerun=may_rerun,
        message=message,
        output=output,
        signature=signature,
        collector=collector,
    )


class Reporter:
    """A pytest plugin that emits an event for the collection, and for the start and result of each test."""

    def __init__(self) -> None:
        self.reports: list[Any] = []
        self.signature: list[tuple[str, str]] = []
        self.earlier_signature: list[tuple[str, str]] = []
        self.xdist_workers = None
        self.collectors: dict[str, str] = {}
        self.uncollected: list[tuple[str, Any]] = []

    def pytest_cmdline_main(self, config: Any) -> Generator[None, Any, None]:
        """Override the project's options that conflict with seatrial's way of running tests."""
        # Whatever addopts says: no second pool of workers, and no stop at the first failure.
        if hasattr(config.option, "numprocesses"):
            self.xdist_workers = config.option.numprocesses
            config.option.numprocesses, config.option.dist, config.option.tx = 0, "no", []
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True
        yield

    def pytest_configure(self, config: Any) -> None:
        """Register the `devices` marker."""
        config.addinivalue_line("markers", 'devices(n, share): a count or "all", and how much of each, such as "1/4"')

    def pytest_collectstart(self, collector: Any) -> None:
        """Remember the collector's name, for the report of its failure or skip."""
        self.collectors[collector.nodeid] = name_of(collector)

    def pytest_collectreport(self, report: Any) -> None:
        """Report a collector that failed or was skipped: at once in a listing, and else when collection ends."""
        name = self.collectors.get(report.nodeid, report.nodeid)
        if not report.passed and REQUEST["batches"] is None:
            emit_result(name, [report], collector=True)
        elif not report.passed:
            self.uncollected.append((name, report))
        elif printed_on_import := sanitizer_output(report):
            os.write(2, f"\n{printed_on_import}\n".encode(errors="replace"))

    def pytest_collection_finish(self, session: Any) -> None:
        """Emit the results of failed and skipped collectors, and then the "collected" event.

        That event lists the tests only in a process that has no batches to run.
        """
        # These are not emitted earlier, since the first event starts the clock that times each test.
        for name, report in self.uncollected:
            emit_result(name, [report], collector=True)
        described = [] if REQUEST["batches"] else [describe(item) for item in session.items]
        measures_coverage = session.config.pluginmanager.hasplugin("_cov")
        emit(collected=described, measures_coverage=measures_coverage, xdist_workers=self.xdist_workers)

    def pytest_runtest_protocol(self, item: Any) -> Generator[None, Any, None]:
        """Emit an event when the test starts, and its result when it has been torn down."""
        emit(start=name_of(item))
        self.reports, self.signature, self.earlier_signature = [], [], []
        yield
        # Without a teardown, the test ended the session.
        if any(report.when == "teardown" for report in self.reports):
            own = [report for report in self.reports if not hasattr(report, "shared_fixture")]
            # pytest-rerunfailures counts the runs only of the tests that it may run again.
            may_rerun = hasattr(item, "execution_count")
            emit_result(name_of(item), own, self.signature or self.earlier_signature, may_rerun=may_rerun)

    def pytest_runtest_logstart(self) -> None:
        """Set aside the results of an earlier attempt at this test, if a plugin has asked for another."""
        if any(report.outcome == "rerun" for report in self.reports):
            self.earlier_signature, self.signature = self.signature, []
            for report in self.reports:
                report.is_superseded = True

    def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, None]:
        """Add a failure to the test's signature, or report it as that of a shared fixture whose teardown failed."""
        report = (yield).get_result()
        note_child_output(report, call.excinfo)
        # pytest blames whichever test came last, and a retry of that one would pass.
        if call.when == "teardown" and report.failed and call.excinfo and (name := shared_fixture(call.excinfo.value)):
            report.shared_fixture = name
            emit(fixture=name, output=report.longreprtext[-MAX_OUTPUT:])
        elif report.failed and call.excinfo:
            self.signature.append(symptom(call, file_of(item), REQUEST["src"]))

    def pytest_runtest_logreport(self, report: Any) -> None:
        """Keep the report of one phase of the current test."""
        self.reports.append(report)


def shared_fixture(error: BaseException) -> str | None:
    """Return the name of the fixture wider than one test in whose teardown the error arose, or None."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        fixture: Any = frame.f_locals.get("self")
        if type(fixture).__name__ == "FixtureDef" and fixture.scope != "function":
            return str(fixture.argname)
    return next(filter(None, map(shared_fixture, getattr(error, "exceptions", ()))), None)


def describe(item: Any) -> tuple[str, str, object, list[str], str | None, list[str]]:
    """Return a test's id and file, its `devices` marker's arguments, its markers' names, its xdist group and skips."""
    devices, groups = item.get_closest_marker("devices"), item.iter_markers("xdist_group")
    # Like xdist, this makes one name of all that a test has.
    names = {str(group.args[0] if group.args else group.kwargs.get("name", "default")) for group in groups}
    group_name = "_".join(sorted(names)) or None
    labels = [marker.name for marker in item.iter_markers()]
    return name_of(item), file_of(item), devices and (devices.args, devices.kwargs), labels, group_name, skips(item)


def skips(item: Any) -> list[str]:
    """Return the reasons with which a test's decorators may skip it, as its result would have them."""
    reasons = []
    for marker in item.iter_markers():
        if marker.name in ("skip", "skipif"):
            default = marker.args[0] if marker.name == "skip" and marker.args else "unconditional skip"
            reasons.append(marker.kwargs.get("reason", default))
        reasons += ["xfail"] if marker.name == "xfail" else []
    # unittest's decorators mark the function or its class.
    reasons += [getattr(getattr(item, name, None), "__unittest_skip_why__", None) for name in ("function", "cls")]
    return [reason for reason in reasons if isinstance(reason, str)]
