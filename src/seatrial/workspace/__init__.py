"""Defines the workspace that a step is given: its directories, its environment and a way to run jobs."""

import glob
import os
import re
import shutil
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

from msgspec import structs

from seatrial.config import commands, shell
from seatrial.host import logs, secrets, toolchain
from seatrial.host.kept_output import Earlier, KeptOutput
from seatrial.jobs.pool import Pool, RunningJob
from seatrial.jobs.task import Watched
from seatrial.model.comparison import ChangedFile
from seatrial.model.devices import Need
from seatrial.model.folder import from_folder
from seatrial.model.job import Exit, Job
from seatrial.model.observation import Case, Leak, Observation, Round
from seatrial.workspace.copying import copy_tree
from seatrial.workspace.failures import StepFailed
from seatrial.workspace.notes import StepNotes
from seatrial.workspace.pick import PassStore, Pick

COMMAND_TIMEOUT = 6 * 3600
TEST_TIMEOUT = 1500


@dataclass(frozen=True, kw_only=True)
class Workspace:
    """What one step is given on one side: its directories, its variables, and the methods that run its jobs."""

    # This is the project's directory, which is `folder` in the side's checkout of the repository.
    src: Path
    folder: str = ""
    out: Path
    logs: Path
    # Both sides share this directory for the length of a run.
    shared: Path
    venv: Path | None
    # This is the variant's Python, as a version or a path for uv.
    default_python: str | None = None
    # These are the names of the variables that the variant sets.
    variant_variables: Sequence[str] = ()
    # This returns the variables of a job that has the given share of a device.
    env_for: Callable[[Fraction], Mapping[str, str]]
    expand: Callable[[str], str]
    timeout: float | None
    pool: Pool
    # Each command gets these CPUs and devices, and so does each test that declares no need of its own.
    need: Need
    # This file keeps the durations of the step's tests.
    durations: Path
    announce: Callable[[Case], None]
    # This shows a failed test to the user ahead of `announce`, which has to wait until the test's process has ended.
    show_failure: Callable[[Case], None] = lambda case: None
    # Given the checkout's files that each test runs and the known durations, this ranks the tests that may well fail.
    suspects: Callable[[Mapping[str, Collection[str]], Mapping[str, float]], Mapping[str, int]] = lambda *_: {}
    # A suite hands over the function that runs its tests, so that failed ones can be repeated once the base has run.
    # With it go the directories of other steps into which its tests write.
    offer_rerun: Callable[[Callable[[Round], Observation], Sequence[Path]], None] = lambda run, directories: None
    # If true, the step may read and fill the caches that it shares with other runs.
    caches: bool = False
    is_head: bool = True
    # A step that reads this one's build needs its libraries to have debug information.
    needs_debug_info: bool = False
    # This returns the git object id of each of the side's files, by path.
    files: Callable[[], Mapping[str, str]] = dict
    # This returns the files that differ between the sides. The first call asks git.
    changed_files: Callable[[], tuple[ChangedFile, ...]] = tuple
    # If `src` is a private checkout for this step, this function makes it anew.
    check_out: Callable[[], None] | None = None
    # This is the wheel that an earlier run of this step built from the same inputs, if the cache has it.
    ready: Path | None = None
    # The run only asks a question, so a build may go on from what an earlier run has left.
    is_partial: bool = False
    # Only some tests are asked for, so a build may leave out checks of its own.
    is_for_some_tests: bool = False
    # A build step has this unless caches are off.
    kept: KeptOutput | None = None
    # A suite with `reuse` has this on head, where the run may skip tests or record them.
    passes: PassStore | None = None
    pick: Pick = field(default_factory=Pick)
    # --fail-fast is given, so a process that runs many tests should end at its first failure.
    fail_fast: bool = False
    # This returns the variables of a job, without those of the step's own `env`.
    inherited_env: Callable[[], Mapping[str, str]] = dict
    leaks: list[Leak] = field(default_factory=list)
    notes: StepNotes = field(default_factory=StepNotes)
    # These are the exits of the commands that have ended, in order.
    exits: list[Exit] = field(default_factory=list)
    _log_uses: Counter[str] = field(default_factory=Counter)

    @property
    def env(self) -> Mapping[str, str]:
        """Return the environment variables of the step's jobs."""
        return self.env_for(self.need.share)

    @property
    def checkout(self) -> Path:
        """Return the root of the checkout that holds `src`."""
        return self.src.parents[self.folder.count("/")] if self.folder else self.src

    @property
    def side(self) -> Path:
        """Return this side's directory, which holds the checkout and all outputs."""
        return self.out.parent.parent

    @property
    def earlier(self) -> Earlier | None:
        """Return the output of an earlier run if `out` still holds it. The step has to delete what it cannot use."""
        if not (earlier := self.kept and self.kept.earlier):
            return None
        changed, edited = (
            frozenset(from_folder(self.folder, path) for path in paths) for paths in (earlier.changed, earlier.edited)
        )
        return structs.replace(earlier, changed=changed, edited=edited)

    def record_output(self, notes: Mapping[str, str], *, is_untouched: bool = False) -> None:
        """Offer `out` as it is now to later runs, which get it as `earlier` with these notes."""
        if self.kept:
            self.kept.save(notes, is_untouched=is_untouched)

    @property
    def cpus(self) -> int:
        """Return how many CPUs a job may use on one host."""
        return self.pool.cpus

    @property
    def python(self) -> str:
        """Return the Python that new environments are made from: the venv's, the variant's, or seatrial's own."""
        if self.venv:
            return str(toolchain.python(self.venv))
        return self.default_python or toolchain.own_python()

    def attempt(
        self,
        label: str,
        argv: Sequence[str | Path],
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        quiet: bool = False,
        captured: bool = False,
        need: Need | None = None,
        look: Callable[[], bool] | None = None,
    ) -> Exit:
        """Run one command, wait for it, and return its exit, whether it succeeded or failed.

        On this machine, `look` is called now and then meanwhile, as that of a `Watched` job.
        The body of a task must yield its jobs instead of calling this.
        """
        job = Job(
            label=label,
            argv=tuple(map(str, argv)),
            cwd=cwd or self.src,
            env={**self.env, **(env or {})},
            log=self.logs / f"{len(self.exits) + 1}-{logs.file_name(label)}",
            timeout=timeout or self.timeout or COMMAND_TIMEOUT,
            quiet=quiet,
            captured=captured,
        )
        self.exits.append(self.pool.run(Watched(job, look) if look and self.pool.is_local else job, need or self.need))
        self.note_leaks(label, self.exits[-1])
        return self.exits[-1]

    def note_leaks(self, subject: str, ended: Exit) -> None:
        """Record the processes that a job left running, under the test that started them or else under `subject`."""
        for test in dict.fromkeys(test for test, _ in ended.leaked):
            # seatrial may itself run under pytest, whose variable every process then inherits.
            own = test and not self.env.get("PYTEST_CURRENT_TEST", "").startswith(test)
            names = tuple(name for one, name in ended.leaked if one == test)
            self.leaks.append(Leak(self.portable(test) if own else subject, names))

    def run(
        self, label: str, argv: Sequence[str | Path], *, cwd: Path | None = None, env: Mapping[str, str] | None = None
    ) -> Exit:
        """Run one command, wait for it, and return its exit. Raise StepFailed if it fails."""
        ended = self.attempt(label, argv, cwd=cwd, env=env)
        if not ended.ok:
            raise StepFailed(label, ended.message, ended)
        return ended

    def start(
        self, label: str, argv: Sequence[str], *, cwd: Path, log: Path, env: Mapping[str, str] | None = None
    ) -> RunningJob:
        """Start a job such as a training run and return its handle at once.

        The caller may pause it and has to close it.
        """
        env = {**self.env, **(env or {}), "PYTHONUNBUFFERED": "1"}
        timeout = self.timeout or COMMAND_TIMEOUT
        job = Job(label=label, argv=tuple(argv), cwd=cwd, env=env, log=log, timeout=timeout, measured=True)
        return self.pool.start(job)

    def commands(self, configured: str | tuple[str, ...]) -> Iterator[tuple[str, list[str]]]:
        """Yield the label and the expanded arguments of each configured command.

        The label is the text as written, so it holds no variable's value.
        """
        for command in commands.as_tuple(configured):
            argv = [self.expand(word) for word in commands.split(command)]
            yield command.strip(), shell.strict(argv)

    def glob(self, pattern: str, root: Path, *, hidden: bool = False) -> list[Path]:
        """Return the sorted paths under `root` that match the pattern, after its placeholders are filled in.

        Only `*` is special, so brackets in a placeholder's directory do no harm.
        """
        literal = re.sub(r"[\[?]", r"[\g<0>]", self.expand(pattern))
        return sorted(
            root / found for found in glob.glob(literal, root_dir=root, recursive=True, include_hidden=hidden)
        )

    def portable(self, name: str) -> str:
        """Return the name with this side's checkout and output paths made relative, so that it is the same on both
        sides.
        """
        for depth, directory in enumerate((self.src, *self.src.parents[: len(Path(self.folder).parts)])):
            # CMake spells paths with forward slashes on Windows too.
            for spelling in (str(directory), directory.as_posix()):
                name = name.replace(spelling, "{src}" + "/.." * depth)
        return name.replace(f"{self.out.parent}{os.sep}", "").replace(f"{self.out.parent.as_posix()}/", "")

    def keep(self, path: Path, *, masked: bool = True) -> None:
        """Copy a file or directory of `out` to the run's directory, and list it in the report. Do nothing on the base.

        The copy is needed because the next run empties the slot.
        """
        if not self.is_head:
            return
        kept = self.logs / "files" / path.relative_to(self.out)
        kept.parent.mkdir(parents=True, exist_ok=True)
        copy_file = secrets.copy_masked if masked else shutil.copy
        if path.is_dir():
            copy_tree("keep", path, kept, copy_file)
        elif path.is_file():
            copy_file(str(path), str(kept))
        else:
            return
        self.notes.files.append(str(kept))

    def new_log(self, name: str) -> Path:
        """Return an unused path for one test's log, so that a retry does not overwrite an earlier log."""
        key = secrets.masked(name).casefold()
        self._log_uses[key] += 1
        return self.logs / logs.file_name(name, ".log" if self._log_uses[key] == 1 else f"~{self._log_uses[key]}.log")

    def write_log(self, name: str, text: str) -> str:
        """Write the text to a new log for this test, with secrets masked, and return the log's path."""
        path = self.new_log(name)
        path.write_text(secrets.masked(text), encoding="utf-8", errors="replace")
        return str(path)
