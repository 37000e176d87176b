"""`seatrial bench`: two commands in the user's directory, with no git and no configuration."""

import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from msgspec import structs

from seatrial.analysis import verdict
from seatrial.config.settings import Bench
from seatrial.engine import benchmark
from seatrial.engine.journal import Journal
from seatrial.host import cache, environment, logs, toolchain
from seatrial.jobs import local
from seatrial.model.change import Side
from seatrial.model.errors import INTERRUPTED
from seatrial.model.event import Listener
from seatrial.model.report import Problem, Report
from seatrial.steps.bench.measure import Prepare
from seatrial.steps.bench.training import Training
from seatrial.steps.workspace import Workspace


def compare(sides: Mapping[Side, Bench], again: str, listen: Listener) -> Report:
    started, step, journal = time.monotonic(), sides["head"], Journal(listen)
    directory = cache.new_run()
    interrupted = False
    try:
        journal.findings += benchmark.run(journal, step, [step.name], preparer(sides, directory, listen))
    except KeyboardInterrupt:
        interrupted = True
        journal.errors.append(Problem(message="interrupted before the end"))
    findings = [
        structs.replace(verdict.weigh(finding, step, ()), excerpt=logs.excerpt(finding.log), again=again)
        for finding in journal.findings
    ]
    word, exit_code = verdict.conclude(findings, journal.errors, {step.name: step})
    return Report(
        verdict=word,
        exit_code=INTERRUPTED if interrupted else exit_code,
        interrupted=interrupted,
        seconds=time.monotonic() - started,
        steps=tuple(journal.steps.values()),
        findings=tuple(findings),
        errors=tuple(journal.errors),
        notices=tuple(journal.notices),
        directory=str(directory),
    )


def preparer(sides: Mapping[Side, Bench], directory: Path, listen: Listener) -> Prepare:
    def prepare(side: Side, case: str, run: str) -> Training:
        out = directory / side / "out"
        work = Workspace(
            src=Path.cwd(),
            out=out,
            logs=directory / side / run,
            shared=directory,
            venv=None,
            env=environment.without_tokens(),
            expand=lambda word: word.replace("{out}", str(out)),
            cpus=toolchain.cpus(),
            timeout=sides[side].timeout,
            launch=partial(local.launch, listen),
            begin=partial(local.start, listen),
        )
        return Training(sides[side], work)

    return prepare
