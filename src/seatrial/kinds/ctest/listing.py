"""Asks a build's own ctest for the list of its tests."""

import json
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from seatrial.host import logs, secrets
from seatrial.kinds.ctest import gtest
from seatrial.kinds.ctest.model import WITHOUT_EFFECT, ListedTest, Properties
from seatrial.model.job import Exit
from seatrial.suites import junit, names
from seatrial.workspace import TEST_TIMEOUT, Workspace
from seatrial.workspace.failures import StepFailed

LIST = "--show-only=json-v1"
_KNOWN_PROPERTIES = WITHOUT_EFFECT.union(Properties.__struct_encode_fields__)


class CTestBuild(Struct, frozen=True):
    """A CMake build directory, with its ctest program and the configuration to test."""

    directory: Path
    ctest: str
    config: str

    @property
    def command(self) -> tuple[str, ...]:
        """Return the start of a ctest command line, which selects the build's configuration if it has one."""
        return (self.ctest, "-C", self.config) if self.config else (self.ctest,)


def list_tests(work: Workspace, build: CTestBuild) -> dict[str, ListedTest]:
    """Ask ctest for the build's tests, and return them by unique name."""
    argv = [*build.command, LIST]
    ended = work.attempt("list tests", argv, cwd=build.directory, timeout=TEST_TIMEOUT, quiet=True, captured=True)
    return read(ended, work.portable)


def read(ended: Exit, portable: Callable[[str], str] = str) -> dict[str, ListedTest]:
    """Parse the output of a finished `ctest --show-only` job, and return the tests by unique name.

    `portable` takes this side's paths out of a name. The secrets in the tests' variables are learnt, and masked in the
    job's log.
    """
    if not ended.ok:
        raise StepFailed("list tests", ended.message, ended)
    text = ended.output.decode(errors="replace")
    # Warnings, and whatever test discovery prints, come before the JSON.
    start = text.rfind("{", 0, text.rfind('\n  "backtraceGraph"'))
    seen: Counter[str] = Counter()
    entries = []
    try:
        for test in json.JSONDecoder().raw_decode(text, start)[0]["tests"]:
            values = {one["name"]: one["value"] for one in test.get("properties", ())}
            entry = ListedTest(
                name=test["name"],
                namesakes=seen[test["name"]],
                command=tuple(test.get("command", ())),
                properties=msgspec.convert(values, Properties),
                unknown=tuple(values.keys() - _KNOWN_PROPERTIES),
            )
            seen[entry.name] += 1
            secrets.known().learn(dict(one.partition("=")[::2] for one in entry.properties.environment))
            entries.append(entry)
    except (ValueError, KeyError) as error:
        raise StepFailed("list tests", f"ctest printed no list of tests that can be read: {error}", ended) from None
    # The log shows the tests' own variables, whose secrets were not known when it was written.
    ended.log.write_text(secrets.masked(text), encoding="utf-8")
    return _by_stable_name(entries, portable)


def _by_stable_name(entries: list[ListedTest], portable: Callable[[str], str]) -> dict[str, ListedTest]:
    """Return the tests by names that are the same on both sides and in every run, which their DEPENDS then use too.

    gtest_discover_tests names a test after its printed parameter, which may hold addresses and uninitialized bytes.
    """
    stable = junit.distinct(
        portable(names.without_memory(entry.name) if gtest.only_case(entry.command) else entry.name)
        for entry in entries
    )
    first_named = {entry.name: name for name, entry in zip(stable, entries, strict=True) if not entry.namesakes}
    tests = dict(zip(stable, entries, strict=True))
    for name, entry in tests.items():
        if entry.properties.depends:
            depends = tuple(first_named.get(other, other) for other in entry.properties.depends)
            tests[name] = structs.replace(entry, properties=structs.replace(entry.properties, depends=depends))
    return tests


def standard_properties(work: Workspace, build: CTestBuild) -> set[str]:
    """Return the names of all properties that the build's version of CMake documents."""
    ended = work.attempt("list properties", [build.ctest, "--help-property-list"], cwd=build.directory, quiet=True)
    return set(logs.lines(ended.log))


def project_timeout(build: CTestBuild) -> float:
    """Return the project's default test time-out in seconds from DartConfiguration.tcl, or else seatrial's.

    `include(CTest)` writes that time-out, and ctest's list of tests leaves it out.
    """
    dart = build.directory / "DartConfiguration.tcl"
    found = re.search(r"^TimeOut: *([1-9]\d*)", logs.tail(dart), re.MULTILINE) if dart.exists() else None
    return float(found[1]) if found else TEST_TIMEOUT
