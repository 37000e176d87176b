"""Writes the request for one pytest process, and reads its events. probes/run_pytest.py is the other end."""

import json
import random
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from seatrial.builds.fingerprints import digest
from seatrial.host import cache_layout, identity, logs, toolchain
from seatrial.host.kept_output import RECORDS
from seatrial.host.probe import probe
from seatrial.kinds.pytest.settings import Pytest
from seatrial.model.errors import Unavailable
from seatrial.model.job import Exit
from seatrial.model.observation import Case
from seatrial.workspace import Workspace
from seatrial.workspace.failures import StepFailed

# pytest's exit codes
TESTS_FAILED, NO_TESTS = 1, 5
_CONFIGURING_FILES = ("conftest.py", "pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")


def files(work: Workspace, stem: str) -> tuple[Path, Path]:
    """Return the paths of a pytest process's request file and event file."""
    return work.out / f"{stem}.json", work.out / f"{stem}.events"


def prepare(step: Pytest, work: Workspace, stem: str, **request: object) -> tuple[tuple[str, ...], Path]:
    """Write the request file for a pytest process, and return its command and the path of its event file."""
    file, events = files(work, stem)
    request |= {"args": list(map(work.expand, step.args + step.paths)), "events": events}
    request |= {"src": work.src, "outputs": work.out.parent, "own_variables": list(hash_seed(work))}
    request |= {"saved_bytecode": _saved_bytecode(step, work)}
    events.write_text("")
    # A process may be waiting for this file.
    cache_layout.write_atomically(file, json.dumps(request, default=str).encode())
    python = "python" if toolchain.find("python", work.env) else "python3"
    return (python, str(probe("run_pytest")), str(file)), events


def _saved_bytecode(step: Pytest, work: Workspace) -> tuple[Path, str] | None:
    """Return the directory in which full checks save the checkout's bytecode, and a digest of what shapes it, or None.

    The project's options and plugins decide how pytest rewrites a file. A trace for `reuse` must not see the directory.
    """
    if work.is_partial or step.reuse or not (work.caches and work.pool.is_local):
        return None
    files = {path: blob for path, blob in work.files().items() if path.endswith(_CONFIGURING_FILES)}
    packages = sorted(identity.environment(work.venv, work.side).items()) if work.venv else None
    return work.out.parent / RECORDS / f"{work.out.name}.bytecode", digest((step.args, step.env, files, packages))


def hash_seed(work: Workspace, *, is_fresh: bool = False) -> dict[str, str]:
    """Return the variable that makes all processes of both sides iterate over sets alike, unless the project sets it.

    Where parameters come from a set, an id such as `dtype3` would otherwise mean another value in each process. The
    seed follows the base's commit, so that no order stays untried for good.
    """
    seed = random.getrandbits(32) if is_fresh else zlib.crc32(work.expand("{base}").encode())
    return {} if work.env.get("PYTHONHASHSEED", "random") != "random" else {"PYTHONHASHSEED": str(seed)}


def events(file: Path, ended: Exit | None) -> Iterator[dict[str, Any]]:
    """Yield the events in a pytest process's event file.

    If the process's exit `ended` is given, raise an error for an event that reports a fault.
    """
    with file.open(encoding="ascii") as lines:
        # A process that is killed in mid-line leaves the last one unfinished.
        for event in (json.loads(line) for line in lines if line.endswith("\n")):
            if ended:
                _raise_fault(event, ended)
            yield event


def failures_after(file: Path, offset: int) -> tuple[list[dict[str, Any]], int]:
    """Return the results of failed tests and files among the events after this offset, and the offset of their end."""
    with file.open("rb") as stream:
        stream.seek(offset)
        lines = [line + b"\n" for line in stream.read().split(b"\n")[:-1]]
    # Inside a string, JSON has a backslash before each quote.
    return [json.loads(line) for line in lines if b'"outcome": "failed"' in line], offset + sum(map(len, lines))


def ends_with_waiting(file: Path) -> bool:
    """Tell whether the last event in the file says that its process waits for another request."""
    return bool(file.stat().st_size) and logs.tail(file, 40).rstrip().endswith('{"waiting": true}')


def _raise_fault(event: dict[str, Any], ended: Exit) -> None:
    """Raise an error if the event says that pytest is missing, or that a module came from the wrong place."""
    if "absent" in event:
        raise Unavailable('pytest is not installed; add "pytest" to the requirements of the step that "venv" names')
    if "stray" in event:
        raise StepFailed("import", event["stray"], ended)


def case_of(event: dict[str, Any], work: Workspace, devices: tuple[str, ...] = ()) -> Case:
    """Convert a result event to a case, and write its output, if any, to a log."""
    return Case(
        name=event["name"],
        outcome=event["outcome"],
        seconds=event["seconds"],
        attempts=event["attempts"],
        devices=devices,
        message=event["message"],
        log=work.write_log(event["name"], event["output"]) if event["output"] else None,
    )
