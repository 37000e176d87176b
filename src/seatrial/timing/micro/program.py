"""Runs the processes of one suite's command on one side, and reads what they measured."""

import itertools
import math
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

from seatrial.host import logs
from seatrial.host.refusals import raise_refusal
from seatrial.model.job import Exit
from seatrial.timing.micro import same_cpu
from seatrial.timing.micro.model import Command, Framework, Launch, Result
from seatrial.workspace import Workspace
from seatrial.workspace.failures import StepFailed

# A loop that the compiler has removed takes no time at all, and a ratio needs some.
SHORTEST_TIME = 1e-12
_POLL_SECONDS = 0.05
_UNREADABLE = (OSError, ValueError, KeyError, TypeError)
_NO_RESULTS = "wrote no results; if a script names an output file or clears the variables, remove that from it"
_numbers = itertools.count(1)


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What one process measured, by entry. `fault` says why entries that it was asked for may be absent."""

    results: dict[str, Result]
    ended: Exit
    fault: str | None


@dataclass(frozen=True, kw_only=True)
class Program:
    """One command that runs a suite, on one side."""

    framework: Framework
    label: str
    argv: tuple[str, ...]
    is_direct: bool
    cwd: Path
    work: Workspace
    # This has the longest iteration of each entry when it last ran, in seconds.
    _iterations: dict[str, float] = field(default_factory=dict)
    # A name may hold a path, which differs between the sides. This maps each portable name to the program's own.
    _own_names: dict[str, str] = field(default_factory=dict)

    def list_entries(self) -> list[str]:
        """Return the entries that the user's command chooses. Raise StepFailed if they cannot be listed."""
        launch = self._launch()
        ended = self._attempt(self.framework.list_command(launch))
        if not ended.ok:
            raise StepFailed(self.label, ended.message, ended)
        try:
            names = self.framework.read_list(launch.results, "\n".join(logs.lines(ended.log)))
        except _UNREADABLE as error:
            raise StepFailed(self.label, f"its benchmarks cannot be listed: {error}", ended) from None
        self._own_names.update({self._portable(name): name for name in names})
        return list(self._own_names)

    def command(self, entries: Sequence[str], seconds: float) -> Command:
        """Return a command that runs only these entries, each for about so many seconds."""
        return self._run_command(self._launch(entries), entries, seconds)

    def run(self, entries: Sequence[str], seconds: float) -> Outcome:
        """Run these entries in one process."""
        launch = self._launch(entries)
        command = self._run_command(launch, entries, seconds)
        wrapper = same_cpu.wrapper() if self.work.pool.is_local else ()
        return self._outcome(launch, self._attempt(command._replace(argv=(*wrapper, *command.argv))))

    def run_in_turns(self, second: "Program", entries: Sequence[str], seconds: float) -> list[Outcome]:
        """Run these entries in one process of this side and one of the other, which take turns."""
        assert self.framework.turn_variables
        programs, launches = (self, second), (self._launch(entries), second._launch(entries))
        exits: dict[int, Exit] = {}
        with ExitStack() as stack:
            jobs = []
            for at, (one, launch) in enumerate(zip(programs, launches, strict=True)):
                argv, env, _ = one._run_command(launch, entries, seconds)
                env = {**env, **self.framework.turn_variables(launches[1 - at].results, at == 0)}
                log = one.work.logs / f"turns-{launch.results.stem}.log"
                jobs.append(
                    stack.enter_context(closing(one.work.start(one.label, argv, cwd=one.cwd, log=log, env=env)))
                )
            while len(exits) < len(jobs):
                for at, job in enumerate(jobs):
                    if at not in exits and (ended := job.poll(_POLL_SECONDS)):
                        exits[at] = ended
                        launches[at].results.with_suffix(".ended").touch()
        return [one._outcome(launches[at], exits[at]) for at, one in enumerate(programs)]

    def _launch(self, entries: Sequence[str] = ()) -> Launch:
        """Return the description of a new process, with a file for its results that no other has."""
        results = self.work.out / "seatrial-results" / f"{next(_numbers)}.out"
        results.parent.mkdir(parents=True, exist_ok=True)
        iteration = max((self._iterations.get(entry, math.inf) for entry in entries), default=math.inf)
        return Launch(argv=self.argv, is_direct=self.is_direct, env=self.work.env, results=results, iteration=iteration)

    def _run_command(self, launch: Launch, entries: Sequence[str], seconds: float) -> Command:
        """Return the framework's command for these entries, under the names that this side has for them."""
        return self.framework.run_command(launch, [self._own_names[entry] for entry in entries], seconds)

    def _portable(self, name: str) -> str:
        """Return a name as both sides have it. `seatrial bench` may run in "/", which is no path of one side."""
        return self.work.portable(name) if self.work.side.as_posix() in name else name

    def _attempt(self, command: Command) -> Exit:
        """Run a command to its end."""
        return self.work.attempt(self.label, command.argv, cwd=self.cwd, env=command.env, quiet=True)

    def _outcome(self, launch: Launch, ended: Exit) -> Outcome:
        """Read the results of a process that has ended."""
        raise_refusal(self.work.env)
        try:
            results = self.framework.read_results(launch.results, logs.tail(ended.log))
        except _UNREADABLE as error:
            reason = _NO_RESULTS if isinstance(error, OSError) else f"its results cannot be read: {error}"
            return Outcome(results={}, ended=ended, fault=reason if ended.ok else ended.message)
        launch.results.unlink(missing_ok=True)
        portable = self._portable
        results = {
            portable(entry): Result(times={portable(name): time for name, time in one.times.items()}, error=one.error)
            for entry, one in results.items()
        }
        for entry, result in results.items():
            times = [seconds for turns in result.times.values() for seconds in turns]
            if not all(0 <= seconds < math.inf for seconds in times):
                results[entry] = Result(error="reported a time that is negative or no number")
            elif times:
                self._iterations[entry] = max(SHORTEST_TIME, *times)
        if ended.ok or any(result.error for result in results.values()):
            return Outcome(results=results, ended=ended, fault=None if ended.ok else ended.message)
        # No entry explains the failure, as after a crash on exit, so none of the times can be trusted.
        return Outcome(results={}, ended=ended, fault=ended.message)
