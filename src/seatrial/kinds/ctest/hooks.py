"""Runs the commands that CTestCustom.cmake tells ctest to run before and after the tests."""

import shlex
from pathlib import Path

from seatrial.config.commands import without_escapes
from seatrial.host import system
from seatrial.jobs.task import Body, Task
from seatrial.kinds.ctest.listing import CTestBuild
from seatrial.model.devices import Need
from seatrial.model.job import Job
from seatrial.model.observation import Failure
from seatrial.workspace import COMMAND_TIMEOUT, Workspace
from seatrial.workspace.failures import StepFailed, failure_of

BEFORE, AFTER = "CTEST_CUSTOM_PRE_TEST", "CTEST_CUSTOM_POST_TEST"
# CMake reads the file, so that its conditions and includes count.
_SCRIPT = f"""
include("${{CUSTOM}}")
foreach(hook {BEFORE} {AFTER})
  foreach(command IN LISTS ${{hook}})
    message("${{hook}} ${{command}}")
  endforeach()
endforeach()
"""


class Hooks:
    """The pre-test and post-test commands of a build, read from its CTestCustom file."""

    def __init__(self, work: Workspace, build: CTestBuild) -> None:
        self._work, self._build = work, build
        self._commands: list[tuple[str, str]] = []
        files = (build.directory / name for name in ("CTestCustom.cmake", "CTestCustom.ctest"))
        if custom := next(filter(Path.is_file, files), None):
            script, cmake = work.new_log("custom.cmake"), Path(build.ctest).with_name("cmake")
            script.write_text(_SCRIPT, encoding="utf-8")
            label, argv = f"read {custom.name}", [str(cmake), f"-DCUSTOM={custom}", "-P", str(script)]
            ended = work.attempt(label, argv, cwd=build.directory, captured=True)
            if not ended.ok:
                raise StepFailed(label, ended.message, ended)
            self._commands = [line.partition(" ")[::2] for line in ended.output.decode(errors="replace").split("\n")]

    @property
    def has_commands(self) -> bool:
        """Tell whether any command runs before or after the tests."""
        return any(name in (BEFORE, AFTER) for name, _ in self._commands)

    def run(self, hook: str) -> Failure | None:
        """Run all commands of the hook `BEFORE` or `AFTER`, and return the first failure, or None."""
        failures: list[Failure] = []

        def body(ids: tuple[str, ...]) -> Body:
            """Run the hook's commands one after another, and collect their failures."""
            for command in commands:
                cwd, env, log = self._build.directory, dict(self._work.env), self._work.new_log(hook)
                argv = tuple(shlex.split(command if system.ESCAPES else without_escapes(command)))
                ended = yield Job(label=hook, argv=argv, cwd=cwd, env=env, log=log, timeout=COMMAND_TIMEOUT)
                self._work.note_leaks(hook, ended)
                failures.extend([] if ended.ok else [failure_of(hook, ended.message, ended)])

        commands = [command for name, command in self._commands if name == hook and command.strip()]
        self._work.pool.run_tasks([Task(body=body, need=Need(exclusive=True))] if commands else [])
        return next(iter(failures), None)
