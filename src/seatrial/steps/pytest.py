"""`[pytest.NAME]`: collect once, then run in one process, and in a new one after each crash or time-out."""

import json
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

from msgspec import Struct

from seatrial.config.settings import Pytest
from seatrial.host import toolchain
from seatrial.model.errors import Unavailable
from seatrial.model.facts import Case, Facts
from seatrial.model.job import Exit, Heartbeat
from seatrial.steps.probe import probe
from seatrial.steps.suite import Suite
from seatrial.steps.workspace import TEST_TIMEOUT, StepFailed, Workspace, failure_of

# pytest's exit codes
_TESTS_FAILED, _NO_TESTS = 1, 5


class _Session(Struct):
    ended: Exit
    collected: list[str] | None = None
    collectors: list[Case] = []
    cases: dict[str, Case] = {}
    running: str | None = None


def open_suite(step: Pytest, work: Workspace) -> Suite:
    session = _session(step, work, None)
    if session.collected is None or session.ended.code not in (0, _TESTS_FAILED, _NO_TESTS):
        raise StepFailed("collect tests", session.ended.message, session.ended)
    names = list(dict.fromkeys(session.collected))
    return Suite(
        names=names, run=partial(_run, step, work), company=partial(_same_files, names), unlisted=session.collectors
    )


def _same_files(every: Sequence[str], names: Collection[str]) -> list[str]:
    files = {name.partition("::")[0] for name in names}
    return [name for name in every if name.partition("::")[0] in files]


def _run(step: Pytest, work: Workspace, names: Sequence[str]) -> Facts:
    cases: dict[str, Case] = {}
    while True:
        session = _session(step, work, [name for name in names if name not in cases])
        ended, log = session.ended, str(session.ended.log)
        cases |= session.cases
        if session.running is None:
            break
        message = ended.message if ended.code is None else f"ended the test process with {ended.message}"
        cases[session.running] = Case(name=session.running, outcome="failed", message=message, log=log)
        if cases.keys() >= set(names):
            return Facts(cases=tuple(cases.values()))
    if session.collected is None:
        raise StepFailed("pytest", ended.message, ended)
    reason = "pytest ended before it ran" if ended.code else "not collected a second time; test ids must be stable"
    for name in names:
        cases.setdefault(name, Case(name=name, outcome="failed", message=reason, log=log))
    faults = any(case.outcome == "failed" for case in [*session.cases.values(), *session.collectors])
    explained = ended.code in (0, _NO_TESTS) or (ended.code == _TESTS_FAILED and faults)
    failure = None if explained else failure_of("pytest", f"{ended.message} outside any test", ended)
    return Facts(cases=tuple(cases.values()), failure=failure)


def _session(step: Pytest, work: Workspace, names: Sequence[str] | None) -> _Session:
    """One pytest process, which runs the named tests or, given None, only collects."""
    request, events = work.out / "request.json", work.out / "events.jsonl"
    # A fixed root keeps test ids the same on both sides, wherever an ini file appears.
    args = [f"--rootdir={work.src}", *map(work.expand, step.args + step.paths)]
    args += ["--collect-only", "-qq"] if names is None else []
    paths = {"events": events, "src": work.src, "outputs": work.out.parent, "repo": work.expand("{repo}")}
    request.write_text(json.dumps({"args": args, "run": names, **paths}, default=str))
    events.write_text("")
    python = "python" if toolchain.find("python", work.env) else "python3"
    label = "collect tests" if names is None else "pytest"
    # A test's time-out is no limit for starting Python and importing a framework.
    each = Heartbeat(events, work.timeout or TEST_TIMEOUT)
    argv = [python, str(probe("run_pytest")), str(request)]
    session = _Session(
        work.attempt(label, argv, timeout=max(each.timeout, TEST_TIMEOUT), heartbeat=each if names else None)
    )
    with events.open(encoding="ascii") as lines:
        for line in lines:
            # A process that is killed in mid-line leaves the last one unfinished.
            if line.endswith("\n"):
                _hear(session, json.loads(line), work)
    return session


def _hear(session: _Session, event: dict[str, Any], work: Workspace) -> None:
    if "absent" in event:
        raise Unavailable('pytest is not installed; add "pytest" to the requirements of the step that "venv" names')
    if "borrowed" in event:
        raise Unavailable(
            f"the tests imported {event['borrowed']} from your own checkout, as with an editable install, and not from "
            'the side under test; name a wheel step in "venv", or point PYTHONPATH into {src} with "env"'
        )
    if "stray" in event:
        raise StepFailed("import", event["stray"], session.ended)
    if "collected" in event:
        session.collected = event["collected"]
    elif "start" in event:
        session.running = event["start"]
    else:
        name = event["name"]
        log = work.write_log(name, event["output"]) if event["output"] else None
        case = Case(name=name, outcome=event["outcome"], seconds=event["seconds"], message=event["message"], log=log)
        if event["collector"]:
            session.collectors.append(case)
        elif name not in session.cases or session.cases[name].outcome != "failed":
            session.cases[name] = case
        session.running = None
