"""Runs the suites again on head with coverage. Only a change to C or C++ needs a build, and that one is its own."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, nullcontext

from msgspec import structs

from seatrial.config import graph
from seatrial.config.patterns import path_matcher
from seatrial.host import cache, durations, logs, toolchain
from seatrial.host.changed_files import MAX_FILE_BYTES
from seatrial.kinds.coverage import cpp_counts, cpp_lines, python_lines
from seatrial.kinds.coverage.cpp_build import InstrumentedBuild
from seatrial.kinds.coverage.origins import Origins
from seatrial.kinds.coverage.python_lines import Tracing
from seatrial.kinds.coverage.settings import Coverage, FileResult, Measured
from seatrial.kinds.coverage.source import Source
from seatrial.model.change import Side
from seatrial.model.comparison import CPP_SUFFIXES
from seatrial.model.errors import Unavailable
from seatrial.model.grouping import grouped
from seatrial.model.observation import Observation, Round
from seatrial.model.text import join_first
from seatrial.suites.borrowing import Lender, MoreVariables, Site, SuitePairing
from seatrial.workspace import Workspace
from seatrial.workspace.failures import StepFailed

_TESTS = ("test/", "tests/", "test_*", "*_test.*", "*_tests.*", "*_unittest.*", "conftest.py")
_DEVICE_SUFFIXES = (".cu", ".cuh", ".hip")


def measure(step: Coverage, pairing: SuitePairing[Coverage]) -> dict[Side, Observation]:
    """Return which changed lines the suites run. A change that edits no source costs nothing."""
    work = pairing.workspace("head", [], {})
    sources = _sources(step, work)
    device = [source for source in sources if source.path.endswith(_DEVICE_SUFFIXES)]
    files = {source.path: cpp_counts.unbuilt(source, cpp_lines.DEVICE_CODE) for source in device}
    doubts: list[str] = []
    if on_host := [source for source in sources if source.path not in files]:
        cache.empty(work.out)
        work.logs.mkdir(parents=True, exist_ok=True)
        try:
            files |= _measure(step, on_host, pairing.lender, work, doubts)
        except StepFailed as failed:
            # The same builds and tests have worked without coverage, so the change is not to blame.
            subject, message, log = failed.failure.subject, failed.failure.message, failed.failure.log
            details = f"\n{logs.excerpt(log)}\nlog: {log}" if log else ""
            raise Unavailable(f"with coverage, {subject} fails: {message}{details}") from None
    return {"head": Observation(details=Measured(files=dict(sorted(files.items())), doubts=tuple(doubts)))}


def _sources(step: Coverage, work: Workspace) -> list[Source]:
    """Return the sources that the step's patterns admit, and in which the change edits code or comments."""
    is_excluded, is_chosen = path_matcher((*_TESTS, *step.exclude)), path_matcher(step.paths or ("*",))
    if step.paths and not any(map(is_chosen, work.files())):
        raise Unavailable('"paths" matches no file, so no line would count; correct it')
    sources = []
    for file in work.changed_files():
        path = file.head_path or ""
        is_source = path.endswith((".py", *CPP_SUFFIXES)) and not (work.src / path).is_symlink()
        if is_source and file.added_lines and is_chosen(path) and not is_excluded(path):
            if not file.head_text and (work.src / path).stat().st_size > 3:
                raise Unavailable(f'{path} is beyond the limit of {MAX_FILE_BYTES:,} bytes; add it to "exclude"')
            sources.append(Source(path, file))
    # A comment matters only as an exclusion mark.
    return [source for source in sources if source.edited or source.new_matches("(?i)no ?cover|_EXCL_")]


def _measure(
    step: Coverage, sources: Sequence[Source], lender: Lender, work: Workspace, doubts: list[str]
) -> dict[str, FileResult]:
    """Run all suites, return the result of each source, and add to `doubts`."""
    python, cpp = ([source for source in sources if source.is_python == wanted] for wanted in (True, False))
    build = InstrumentedBuild(work, [source.path for source in cpp]) if cpp else None
    shipped = _shipped(step, sources, lender, work)
    wanted = {source.path for source in sources if step.paths or source.path in shipped}
    with ExitStack() as stack:
        site = stack.enter_context(
            lender.site("head", step.suites, "measured", rebuild=build.with_launcher if build else None)
        )
        variables: MoreVariables = stack.enter_context(build.counting()) if build else lambda env: {}
        tracing = Tracing(python, work, site.src) if python else None
        runs = {name: _run_suite(name, site, variables, tracing) for name in dict.fromkeys(step.suites)}
        doubts += (one for name, seen in runs.items() for one in _doubts(name, seen, lender.seen("head", name)))
        if not any(case.outcome == "passed" for seen in runs.values() for case in seen.cases):
            raise Unavailable(f"no test of {', '.join(step.suites)} passed with coverage, so there is no data")
        files = tracing.results(wanted) if tracing else {}
        if tracing and not tracing.has_data and any(file.missed for file in files.values()):
            raise Unavailable(
                "the tests started no Python, so there is no data; add a suite that does, or exclude *.py"
            )
        return files | (cpp_counts.results(cpp, build, work, site.src, wanted) if build else {})


def _run_suite(name: str, site: Site, variables: MoreVariables, tracing: Tracing | None) -> Observation:
    """Run a suite's tests once, and return their results."""

    def all_variables(env: Mapping[str, str]) -> Mapping[str, str]:
        return {**variables(env), **({python_lines.VARIABLE: str(tracing.directory(name))} if tracing else {})}

    suite = site.open(name, all_variables)
    with tracing.tracing(name, suite.work) if tracing else nullcontext():
        seen = suite.run(Round(suite.names, durations.read(suite.work.durations))) if suite.names else Observation()
    if tracing and not suite.work.venv:
        commands = [suite.commands.get(test, "") for test in suite.names]
        if any(re.search(r"PYTHONPATH=(?!path_list_)", command) for command in commands):
            raise Unavailable(f'tests of {name} replace PYTHONPATH, so their Python gives no data; give it a "venv"')
    return structs.replace(seen, cases=(*suite.unlisted, *seen.cases))


def _doubts(name: str, seen: Observation, plain: Observation | None) -> Iterator[str]:
    """Yield a reason to doubt the missed lines if the suite got less far than in its `plain` run."""
    if seen.failure:
        yield f"with coverage, {name} broke off: {seen.failure.message}"
    failed_anyway = {case.name for case in plain.cases if case.outcome == "failed"} if plain else set()
    if failed := [case.name for case in seen.cases if case.outcome == "failed" and case.name not in failed_anyway]:
        yield f"these tests of {name} failed with coverage, and may run more lines: {join_first(failed, 3)}"


def _shipped(step: Coverage, sources: Sequence[Source], lender: Lender, work: Workspace) -> set[str | None]:
    """Return the sources that a wheel holds which the suites use. Its installed copy tells, or else its path."""
    origins, found = Origins(work.src, work.files()), set[str | None]()
    for name in graph.transitive_dependencies(lender.steps("head"), step.suites):
        seen, site = lender.seen("head", name), toolchain.site_packages(work.out.with_name(name))
        members = grouped((member.rpartition("/")[2], member) for member in (seen.sizes if seen else ()))
        for source in sources if site.is_dir() else ():
            for member in members.get(source.path.rpartition("/")[2], ()):
                by_path = source.path if f"/{source.path}".endswith(f"/{member}") else None
                found.add(origins.source_of(str(site / member)) or by_path)
    return found
