"""Runs the CTest tests of a build as a suite."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache
from pathlib import Path

from msgspec import structs

from seatrial.builds import build_tree, preset
from seatrial.config.patterns import name_matches
from seatrial.host import secrets, system, toolchain
from seatrial.kinds.ctest import hooks, listing
from seatrial.kinds.ctest.launch import Launcher
from seatrial.kinds.ctest.listing import CTestBuild
from seatrial.kinds.ctest.model import ListedTest
from seatrial.kinds.ctest.runner import Runner
from seatrial.kinds.ctest.settings import CTest
from seatrial.model.observation import Observation, Round
from seatrial.reuse.unit import Unit
from seatrial.suites import commands, suite
from seatrial.suites.suite import Suite
from seatrial.workspace import Workspace
from seatrial.workspace.failures import StepFailed


def observe(step: CTest, work: Workspace) -> Observation:
    """List and run the tests of the step's build."""
    seen = suite.observe(step, work, open_suite(step, work))
    # All that the step itself prints is the list of tests, in which no metric is to be looked for.
    work.exits.clear()
    return seen


def open_suite(step: CTest, work: Workspace) -> Suite:
    """List the tests of the step's build, and return them as a suite that is ready to run."""
    directory = build_tree.directory_of_step(work, step.build)
    settings = build_tree.read_cache(directory)
    build = CTestBuild(directory, settings["CMAKE_CTEST_COMMAND"], build_tree.configuration(settings))
    return open_build(step, _with_preset(step, work, directory), build, with_parts=True)


def shell(step: CTest, work: Workspace) -> tuple[Workspace, Path]:
    """Return the workspace and the directory for `seatrial exec`: the tests' variables, and the build directory."""
    return with_libraries(step, work), build_tree.directory_of_step(work, step.build)


def _with_preset(step: CTest, work: Workspace, directory: Path) -> Workspace:
    """Return the workspace with the variables of the build's preset, except those that the step's `env` sets."""
    set_by_step = set(map(system.variable, step.env))
    added = {name: value for name, value in preset.variables(work, directory).items() if name not in set_by_step}
    return replace(work, env_for=lambda share: {**work.env_for(share), **added}) if added else work


def open_build(step: CTest, work: Workspace, build: CTestBuild, *, with_parts: bool) -> Suite:
    """List the tests of a build directory, and return them as a suite that is ready to run.

    `with_parts` records each test's command and googletest cases too, which only a comparison needs.
    """
    work = with_libraries(step, work)
    entries = listing.list_tests(work, build)
    launcher = Launcher(step, work, build, {name for entry in entries.values() for name in entry.unknown})
    runner = Runner(work, launcher, entries, with_parts=with_parts)
    custom_hooks = hooks.Hooks(work, build)

    def run(round: Round) -> Observation:
        """Run one round of tests between CTestCustom's pre-test and post-test commands, and return the results."""
        if failure := custom_hooks.run(hooks.BEFORE):
            return Observation(failure=failure)
        facts = runner.run(round)
        for _ in range(round.encores):
            if any(case.name == round.names[-1] and case.outcome == "failed" for case in facts.cases):
                facts = runner.run(Round(round.names[-1:], {}, is_repeat=True))
        return structs.replace(facts, failure=custom_hooks.run(hooks.AFTER))

    def units(names: Sequence[str]) -> dict[str, Unit]:
        """Return the units of reuse: those of the tests that no fixture, DEPENDS or hook ties to another process."""
        tied = set(names) if custom_hooks.has_commands else set().union(*runner.fixtures.tied_groups())
        return {name: unit for name in names if name not in tied and (unit := launcher.unit(name, entries[name]))}

    names = [
        name
        for name, entry in entries.items()
        if not step.labels or any(name_matches(label, *step.labels) for label in entry.properties.labels)
    ]
    labels = {name: entry.properties.labels for name, entry in entries.items()}
    return Suite(
        names=names,
        labels=labels,
        run=run,
        prerequisites=runner.fixtures.predecessors,
        tied_groups=runner.fixtures.tied_groups,
        units=units,
        list_parts=runner.list_parts,
        directories=[build.directory],
        expect_reports={name for name, entry in entries.items() if _expects_report(entry)},
        commands={name: _command(entries[name], work) for name in names if with_parts and entries[name].command},
    )


def _expects_report(entry: ListedTest) -> bool:
    """Tell whether the test is meant to fail, or to print a sanitizer's report."""
    wanted = " ".join(entry.properties.pass_regular_expression)
    return entry.properties.will_fail or "Sanitizer" in wanted or "runtime error" in wanted


def _command(entry: ListedTest, work: Workspace) -> str:
    """Return what a test runs and what decides its outcome, as text without this side's paths or any secret."""
    test = entry.properties
    conditions = (
        test.environment,
        test.environment_modification,
        test.pass_regular_expression,
        test.fail_regular_expression,
        ("WILL_FAIL",) if test.will_fail else (),
    )
    command = commands.Command(entry.command, test.working_directory, "\n".join(map(";".join, conditions)))
    return secrets.masked(work.portable(command.as_text()))


def with_libraries(step: CTest, work: Workspace) -> Workspace:
    """Return the workspace with the step's `library-path` directories first in the shared library search path."""
    directories = []
    for pattern in step.library_path:
        found = [str(path) for path in work.glob(pattern, work.src) if path.is_dir()]
        if not found:
            raise StepFailed("library-path", f'"{pattern}" matches no directory')
        directories += found

    @cache
    def env_for(share: Fraction) -> Mapping[str, str]:
        """Return the environment for a job with this share of a device, with the library directories added."""
        env, variable = work.env_for(share), toolchain.LIBRARY_PATH
        return {**env, variable: os.pathsep.join(filter(None, [*directories, env.get(variable)]))}

    return replace(work, env_for=env_for) if directories else work
