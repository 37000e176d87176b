"""Runs `seatrial test` on an existing CMake build directory, with no git and no configuration."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from msgspec import structs

from seatrial.builds import build_tree
from seatrial.config import keywords
from seatrial.engine import pools, standalone
from seatrial.engine.journal import Journal
from seatrial.engine.picks import Picks
from seatrial.engine.pools import DeviceSearch
from seatrial.engine.request import Request
from seatrial.host import cache, environment
from seatrial.kinds.ctest import listing
from seatrial.kinds.ctest import observe as entries
from seatrial.kinds.ctest.listing import CTestBuild
from seatrial.kinds.ctest.settings import CTest
from seatrial.model.errors import UsageError
from seatrial.model.event import Listener
from seatrial.model.finding import Finding
from seatrial.model.observation import Observation
from seatrial.model.report import Report
from seatrial.suites import suite
from seatrial.workspace import Workspace
from seatrial.workspace.failures import StepFailed


def test(
    step: CTest, config: str | None, tokens: Sequence[str], request: Request, rerun_argv: list[str], listen: Listener
) -> Report:
    """Run the CTest tests of the build in `request.directory`, and return the report.

    `rerun_argv` is the command line without -k.
    """
    directory = request.directory.resolve()
    if not any((directory / name).is_file() for name in ("CTestTestfile.cmake", "DartTestfile.txt")):
        raise UsageError(
            f"{request.directory} has no CTestTestfile.cmake; name a build whose project calls enable_testing()"
        )
    top = next((path for path in (directory, *directory.parents) if (path / "CMakeCache.txt").is_file()), None)
    cmake_cache = build_tree.read_cache(top) if top else {}
    # The build may have been made by a CMake in an environment that is gone.
    recorded = cmake_cache.get("CMAKE_CTEST_COMMAND", "")
    ctest = recorded if os.path.isfile(recorded) else "ctest"
    build = CTestBuild(directory, ctest, _checked_configuration(config, cmake_cache))

    offered = environment.offered()
    if refused := [name for name in tokens if name not in offered]:
        raise UsageError(f"--pass-token {refused[0]}: it is not set, or is the forge's or the store's to keep")
    env = environment.without_tokens() | {name: offered[name] for name in tokens}

    def observe(journal: Journal, run: Path) -> list[Finding]:
        """Run the selected tests on the pool's devices, and return the findings."""
        if withheld := sorted(offered.keys() - env.keys()):
            journal.notices.append(f"the tests did not see {', '.join(withheld)}; if they need one, use --pass-token")
        with pools.open_pools(request, journal, DeviceSearch(request.device, {}, directory), run) as ready:
            pool = ready.with_devices
            work = replace(
                standalone.workspace(step, pool, run / "out", run / step.name),
                env_for=lambda _: env,
                # Durations are keyed by the source directory, since a build directory comes and goes.
                durations=cache.durations_file(cmake_cache.get("CMAKE_HOME_DIRECTORY", directory), pool.devices.family),
                announce=partial(journal.announce, step.name, "head"),
            )
            pick = Picks(request, None, {"head": {step.name: step}}, [step.name]).on_head(step.name)
            run_tests = partial(_observe, step, replace(work, pick=pick), build, cmake_cache)
            standalone.observe(journal, step, "head", pool, run_tests)
        observation = journal.observations.get((step.name, "head"))
        if observation and request.keywords and not observation.listed and not observation.failure:
            raise keywords.no_match(request.keywords[0], observation.near_names)
        return standalone.findings_of(journal, step)

    def rerun_command(finding: Finding) -> str:
        """Return the command that reruns the finding's test, or all tests if it is not about one."""
        return shlex.join([*rerun_argv, *(["-k", finding.subject] if finding.is_case else [])])

    report, shard = standalone.run(step, observe, rerun_command, listen), request.shard
    return structs.replace(report, filtered=bool(request.keywords), shard=str(shard) if shard else None)


def _observe(step: CTest, work: Workspace, build: CTestBuild, cmake_cache: dict[str, str]) -> Observation:
    """List and run the build's tests, and return the observation."""
    _refuse_misspelt_config(work, build, cmake_cache)
    try:
        seen = suite.observe(step, work, entries.open_build(step, work, build, with_parts=False))
    except StepFailed as failed:
        seen = Observation(failure=failed.failure)
    return work.notes.added_to(structs.replace(seen, leaks=tuple(work.leaks)))


def _multi_configurations(cmake_cache: dict[str, str]) -> list[str]:
    """Return the configurations of a multi-config generator, or an empty list for any other generator.

    Projects set CMAKE_CONFIGURATION_TYPES for other generators too.
    """
    generator = cmake_cache.get("CMAKE_GENERATOR", "")
    is_multi = generator.startswith(("Ninja Multi-Config", "Visual Studio", "Xcode"))
    return cmake_cache.get("CMAKE_CONFIGURATION_TYPES", "").split(";") if is_multi else []


def _checked_configuration(config: str | None, cmake_cache: dict[str, str]) -> str:
    """Return the configuration that -C names, or "". Raise UsageError unless a multi-config build has it."""
    choices = _multi_configurations(cmake_cache)
    if choices and (config or "").lower() not in map(str.lower, choices):
        cause = f'no configuration "{config}"' if config else "several configurations"
        raise UsageError(f"this build has {cause}; give -C one of {', '.join(choices)}")
    return config or ""


def _refuse_misspelt_config(work: Workspace, build: CTestBuild, cmake_cache: dict[str, str]) -> None:
    """Raise UsageError if -C names neither a single-config build's type nor a configuration that adds tests.

    In such a build -C is for tests with CONFIGURATIONS, which a misspelt name would silently leave out.
    """
    build_type = cmake_cache.get("CMAKE_BUILD_TYPE", "")
    if not build.config or _multi_configurations(cmake_cache) or build.config.lower() == build_type.lower():
        return
    try:
        without_config = structs.replace(build, config="")
        extra_tests = listing.list_tests(work, build).keys() - listing.list_tests(work, without_config)
    except StepFailed:
        return  # The step itself is about to say why.
    if not extra_tests:
        built = f'was built as "{build_type}"' if build_type else "has no build type"
        raise UsageError(f'this build {built}, and no test is only for "{build.config}"; correct -C, or leave it out')
