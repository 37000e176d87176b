"""Runs a benchmark's commands once on one side, in order, and keeps that run's own clock."""

import socket
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from seatrial.host import cache, logs
from seatrial.host.refusals import raise_refusal
from seatrial.host.stamped_log import Stamp
from seatrial.jobs.pool import RunningJob
from seatrial.model.job import Exit
from seatrial.model.observation import Failure
from seatrial.timing import private_copy, samples, waits
from seatrial.timing.model import OUTPUT, Marker, Run, Series
from seatrial.timing.run_logs import RunLogs
from seatrial.timing.settings import Bench
from seatrial.timing.written_tables import WrittenTables
from seatrial.workspace import Workspace
from seatrial.workspace.failures import StepFailed, failure_of


class TrainingRun:
    """One run of a benchmark on one side, which can be paused and resumed. Nothing runs until the first `wait`."""

    def __init__(self, step: Bench, work: Workspace, commands: Sequence[tuple[str, list[str]]] = ()) -> None:
        """Prepare the run's directory and delete old rank logs.

        `commands`, each a label and its arguments, replace the step's own commands if given.
        """
        self._step, self._work = step, work
        self.is_local, self.has_rank_logs = work.pool.is_local, step.logs is not None
        self._commands = iter(commands) if commands else work.commands(step.run)
        self._job: RunningJob | None = None
        self._label = ""
        self._exits: list[Exit] = []
        # The run's own clock shows the time of day less `_clock_zero`, which each pause moves on.
        self._clock_zero, self._pauses = 0.0, 0
        self._paused_at: float | None = None
        # These lines show the run's progress. They are not known in a trial's first pair.
        self.marker: Marker | None = None
        # A profiler changes the arguments of each command with this, given the workspace and the directory.
        self.wrap: Callable[[Workspace, list[str], Path], list[str]] = lambda work, argv, cwd: argv
        self.failure: Failure | None = None
        self.is_over, self._is_whole = False, True
        # The directory is prepared now, so that copying a large directory never falls between two turns.
        cache.empty(work.out)
        try:
            self._directory = private_copy.prepare(step, work)
        except StepFailed as failed:
            self._directory = work.out
            self._fail(failed.failure)
        self._logs = RunLogs(step, work, self._directory, self._stamp_at)
        self._written: WrittenTables | None = None

    def watch_tables(self) -> None:
        """Look for the loss in the tables that the run writes, if no log has one. Call it before the run starts.

        No other run may be alive meanwhile, since the sides may share a directory.
        """
        if self._step.has_default_gates and self._step.logs is None:
            self._written = WrittenTables([self._work.out, self._directory])

    def wait(self, seconds: float) -> None:
        """Start or resume the run, and let it go on for `seconds` or until its current command ends."""
        if self._job is None:
            self._start_next()
        if self._job is None:
            return
        if self._paused_at is not None:
            self._clock_zero += time.time() - self._paused_at
            self._paused_at, self._pauses = None, self._pauses + 1
            self._job.resume()
        ended = self._job.poll(seconds)
        if ended:
            self._end_job()
            self._exits.append(ended)
            self._read_logs(ended=True)
            if not ended.ok:
                self._fail(failure_of(self._label, ended.message, ended))

    def progress(self) -> int:
        """Read the new log lines, and return how many steps the slowest rank has done so far."""
        self._read_logs()
        return self._logs.steps_done(self.marker) if self.marker else 0

    def pause(self, *, only_if_busy: bool = False) -> bool:
        """Suspend the running command until the next `wait`, and mark the pause in every rank's series.

        Return False if `only_if_busy` left it running, because all its processes are waiting for something.
        """
        now = time.time()
        if self._job:
            if not self._job.pause(only_if_busy=only_if_busy):
                return False
            self._paused_at = now
            self._read_logs()
            self._logs.mark_pause()
        return True

    def cut_short(self) -> None:
        """End the run now, because enough steps are in. What it prints on being ended is not read."""
        self.is_over, self._is_whole = True, False
        self._end_job()

    def close(self) -> None:
        """End the running command, if there is one, and close the logs that are being followed."""
        if self._job:
            self._job.close()
            self._job = None
        self._logs.close()

    def result(self) -> Run:
        """Save the ranks' logs, and return the run's series, log paths and failure. Call it once the run is over."""
        kept = self._logs.save()
        try:
            series = self._logs.series(is_whole=self._is_whole)
            if self._is_whole and not self.failure:
                self._add_unlogged(series)
        except StepFailed as failed:
            return Run(failure=self.failure or failed.failure)
        loss_file = None
        has_loss = any(not one.guess for one in series.get("loss", {}).values())
        if self._written and self._is_whole and not has_loss and (found := self._written.loss(self._step)):
            loss_file, series["loss"] = found[0], {OUTPUT: found[1]}
        marks = self._logs.marks(self.marker)
        return Run(
            series=series,
            logs=kept,
            failure=self.failure,
            marks=marks,
            waits=None if self._pauses else waits.of_run(self._exits, marks),
            is_whole=self._is_whole,
            says_stopped_early=self._logs.says_stopped_early,
            loss_file=loss_file,
        )

    def _add_unlogged(self, series: dict[str, dict[str, Series]]) -> None:
        """Add to `series` the metrics that come from no log: those read from a `file`, wall time and peak memory."""
        for name, metric in self._step.metric.items():
            if metric.match and metric.file and (values := samples.in_files(metric, self._work)):
                series[name] = {OUTPUT: Series(values=values, steps=range(1, len(values) + 1))}
        seconds, memory = sum(ended.seconds for ended in self._exits), max(ended.memory for ended in self._exits)
        series.setdefault("wall-time", {OUTPUT: Series(values=[seconds], steps=[1])})
        series.setdefault("memory", {OUTPUT: Series(values=[memory], steps=[1])})

    def _start_next(self) -> None:
        """Start the next command and follow its output, or mark the run as over if none is left."""
        command = None if self.is_over else next(self._commands, None)
        if command is None:
            self._read_logs(ended=True)
            self.is_over = True
            return
        self._label, argv = command
        argv = self.wrap(self._work, argv, self._directory)
        log = self._work.logs / f"{len(self._exits) + 1}-{logs.file_name(self._label)}"
        self._job = self._work.start(self._label, argv, cwd=self._directory, log=log, env=self._variables())
        seconds = sum(ended.seconds for ended in self._exits)
        self._clock_zero = time.time() - seconds
        self._logs.follow_output(log, (seconds, self._pauses))

    def _variables(self) -> dict[str, str]:
        """Return the variables that let common tools be timed in lockstep, except those that the user has set."""
        # tqdm draws ten frames a second, which is too few to show single steps.
        wanted = {"TQDM_MININTERVAL": "0.01"}
        if self.is_local:
            # Two copies of torchrun would both listen on its default port.
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", 0))
                wanted["PET_MASTER_PORT"] = str(probe.getsockname()[1])
        return {name: value for name, value in wanted.items() if name not in self._work.env}

    def _end_job(self) -> None:
        """End what is left of the running command. Raise if it did something that the guard refuses."""
        if self._job:
            self._job.close()
            self._job = None
            raise_refusal(self._work.env)

    def _stamp_at(self, time_of_day: float) -> Stamp:
        """Return what the run's own clock showed at a moment since its last pause, and the number of its pauses."""
        return time_of_day - self._clock_zero, self._pauses

    def _fail(self, failure: Failure) -> None:
        """Record the failure and mark the run as over."""
        self.failure, self.is_over = failure, True

    def _read_logs(self, *, ended: bool = False) -> None:
        """Read the new lines of every log. A bad log fails the run."""
        try:
            self._logs.read(ended=ended)
        except StepFailed as failed:
            log = str(self._logs.paths.get(OUTPUT, "")) or None
            self._fail(Failure(subject=failed.failure.subject, message=failed.failure.message, log=log))
