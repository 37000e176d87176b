"""`[ctest.NAME]`: the tests of a build, listed and run by the ctest that belongs to its CMake."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct

from seatrial.config.patterns import name_matches
from seatrial.config.settings import CTest
from seatrial.host import logs
from seatrial.model.errors import Unavailable
from seatrial.model.facts import Case, Facts
from seatrial.model.job import Heartbeat
from seatrial.steps import cmake, junit
from seatrial.steps.suite import Suite
from seatrial.steps.workspace import TEST_TIMEOUT, StepFailed, Workspace, failure_of

_MAX_OUTPUT = 1_000_000
_RESULT_LINE = re.compile(r"\s*\d+/\d+ Test +#(\d+): .*?(?:\*\*\*(.*?))?\s*(?:[\d.]+ sec)?")


class _Test(Struct, frozen=True):
    number: int
    ctest_name: str
    properties: dict[str, Any]


class _Build(Struct, frozen=True):
    directory: Path
    command: list[str]
    version: tuple[int, ...]
    default_timeout: float
    tests: dict[str, _Test]


def open_suite(step: CTest, work: Workspace) -> Suite:
    directory = Path(work.expand(f"{{{step.build}}}"))
    cache = cmake.read_cache(directory)
    version = tuple(int(cache[f"CMAKE_CACHE_{part}_VERSION"]) for part in ("MAJOR", "MINOR"))
    if version < (3, 21):
        raise Unavailable('ctest steps need CMake 3.21 or later; add "cmake>=3.21" to the venv of the build')
    config = cmake.configuration(cache)
    command = [cache["CMAKE_CTEST_COMMAND"], *(["-C", config] if config else [])]
    build = _Build(
        directory, command, version, work.timeout or _project_timeout(directory), _list(work, command, directory)
    )
    names = [
        name
        for name, test in build.tests.items()
        if not step.labels or any(name_matches(label, *step.labels) for label in test.properties.get("LABELS", ()))
    ]
    return Suite(names=names, run=partial(_run, work, build), company=partial(_predecessors, build))


def _project_timeout(directory: Path) -> float:
    dart = directory / "DartConfiguration.tcl"
    found = re.search(r"^TimeOut: *([1-9]\d*)", logs.tail(dart), re.MULTILINE) if dart.exists() else None
    return float(found[1]) if found else TEST_TIMEOUT


def _list(work: Workspace, command: list[str], directory: Path) -> dict[str, _Test]:
    ended = work.attempt("list tests", [*command, "--show-only=json-v1"], cwd=directory, timeout=TEST_TIMEOUT)
    if not ended.ok:
        raise StepFailed("list tests", ended.message, ended)
    text = ended.log.read_text(encoding="utf-8", errors="replace")
    # Warnings, and whatever test discovery prints, come before the JSON.
    start = max((match.start() for match in re.finditer(r"^\{$", text, re.MULTILINE)), default=0)
    try:
        entries = json.JSONDecoder().raw_decode(text, start)[0]["tests"]
    except (ValueError, KeyError):
        raise StepFailed("list tests", "ctest printed no list of tests", ended) from None
    names = junit.distinct(entry["name"] for entry in entries)
    return {
        name: _Test(number, entry["name"], {p["name"]: p["value"] for p in entry.get("properties", ())})
        for number, (name, entry) in enumerate(zip(names, entries, strict=True), start=1)
    }


def _predecessors(build: _Build, names: Collection[str]) -> set[str]:
    found, queue = set(names), list(names)
    for name in queue:
        for earlier in build.tests[name].properties.get("DEPENDS", ()):
            if earlier in build.tests and earlier not in found:
                found.add(earlier)
                queue.append(earlier)
    return found


def _run(work: Workspace, build: _Build, names: Sequence[str]) -> Facts:
    # By number and through a file: a regex of names breaks on dots and dashes, and matches nothing once it is long.
    numbers, results = work.out / "tests.txt", work.out / "results.xml"
    numbers.write_text(",".join(["0,0,0", *(str(build.tests[name].number) for name in names)]) + "\n")
    results.unlink(missing_ok=True)
    argv = [*build.command, "-I", str(numbers), "--output-junit", str(results), "-j", str(work.cpus)]
    argv += ["--timeout", str(build.default_timeout)]
    argv += ["--test-output-size-failed", str(_MAX_OUTPUT), "--test-output-size-passed", str(_MAX_OUTPUT // 10)]
    argv += ["--test-output-truncation", "head"] if build.version >= (3, 24) else []
    # ctest times each test, and prints a line for each. This limit is for ctest itself falling silent.
    longest = max(build.default_timeout, *(test.properties.get("TIMEOUT", 0) for test in build.tests.values()))
    ended = work.attempt(
        "ctest", argv, cwd=build.directory, timeout=TEST_TIMEOUT, heartbeat=Heartbeat(None, longest + 60)
    )
    if ended.how != "exited" or not results.exists():
        raise StepFailed("ctest", f"{ended.message}, with no results", ended)
    try:
        cases = _cases(work, build, list(junit.read(results)), ended.log)
    except ValueError as error:
        raise StepFailed("ctest", f"its results file {error}", ended) from None
    for name in names:
        cases.setdefault(name, Case(name=name, outcome="failed", message="ctest gave no result", log=str(ended.log)))
    facts = Facts(cases=tuple(cases.values()))
    if facts.ok and not ended.ok:
        return Facts(cases=facts.cases, failure=failure_of("ctest", f"{ended.message}, though no test failed", ended))
    return facts


def _cases(work: Workspace, build: _Build, entries: list[junit.Entry], log: Path) -> dict[str, Case]:
    """The XML has the outcomes, in the order of the tests. Only the console says which tests they are, and why."""
    reasons = {int(line[1]): line[2] or "" for line in map(_RESULT_LINE.fullmatch, logs.lines(log)) if line}
    waiting: dict[str, list[str]] = defaultdict(list)
    for name, test in build.tests.items():
        if test.number in reasons:
            waiting[test.ctest_name].append(name)
    cases = {}
    for entry in entries:
        name = waiting[entry.name].pop(0) if waiting[entry.name] else entry.name
        reason = reasons.get(build.tests[name].number, "") if name in build.tests else ""
        output = entry.output.replace("[NON-XML-CHAR-0x1B]", "\x1b")
        cases[name] = Case(
            name=name,
            outcome=entry.outcome,
            seconds=entry.seconds,
            message=_message(entry, reason),
            log=work.write_log(name, output) if output or entry.outcome == "failed" else None,
        )
    return cases


def _message(entry: junit.Entry, reason: str) -> str:
    if entry.outcome != "failed" or not reason:
        return entry.message
    plain = {"Failed": "wrong exit code", "Timeout": "timed out", "Not Run": f"could not start: {entry.message}"}
    return plain.get(reason) or reason.removeprefix("Failed").strip()
