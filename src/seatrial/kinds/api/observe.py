"""Records the public API of some modules, as a probe finds it in the project's Python."""

import shlex
from pathlib import Path

import msgspec
from msgspec import structs

from seatrial.builds.module_probe import TIMEOUT, interpreter, require_imports, run_probe
from seatrial.host import logs, secrets
from seatrial.kinds.api import names, spec
from seatrial.kinds.api.differences import compare
from seatrial.kinds.api.model import CALLABLE, Api, ApiObject
from seatrial.kinds.api.settings import PublicApi
from seatrial.kinds.api.signature import parse
from seatrial.model.observation import Failure, Observation
from seatrial.model.text import count, join_first
from seatrial.workspace import Workspace
from seatrial.workspace.failures import StepFailed

MAX_SPEC_BYTES = 100_000_000
_NAMES_SHOWN = 5


def observe(step: PublicApi, work: Workspace) -> Observation:
    """Record the modules' public API, and check that the committed API.spec, if any, is up to date."""
    api = walk(step, work, interpreter(work, work.python), None if step.venv else work.src)
    require_imports(names.broken_modules(api, unlisted=False), work)
    outdated = _check_spec(step, step.spec, api, work) if step.spec else None
    return Observation(details=api, outdated=outdated, remark=summary(api))


def walk(step: PublicApi, work: Workspace, python: str, directory: Path | None) -> Api:
    """Import the step's modules in the Python `python`, and return their public API without the excluded names."""
    api = msgspec.json.decode(run_probe("walk", step, work, python, directory, step.timeout or TIMEOUT), type=Api)
    api = names.exclude_names(structs.replace(api, entries=tuple(map(_drop_unreadable, api.entries))), step.exclude)
    if not any(api.entries[index].members for index in api.roots.values()):
        raise StepFailed("walk", f"{', '.join(step.modules)} has no public name; name a module that has")
    return api


def _drop_unreadable(entry: ApiObject) -> ApiObject:
    """Return the entry, with its signatures marked as unknown if one of them cannot be parsed.

    A binding may let its author write any text as the signature.
    """
    try:
        for text in entry.signatures or ():
            parse(text)
    except ValueError:
        return structs.replace(entry, signatures=None)
    return entry


def summary(api: Api) -> str:
    """Return one line that counts the API's objects, missing signatures and unlisted modules that fail on import."""
    entries = [api.entries[index] for index in names.shortest(api)]
    parts = [count(len(entries), "object")]
    if unread := sum(entry.kind in CALLABLE and entry.signatures is None for entry in entries):
        parts.append(f"{unread:,} with no signature")
    if broken := list(names.broken_modules(api, unlisted=True)):
        parts.append(f"{count(len(broken), 'unlisted module')} failing on import: {join_first(broken, _NAMES_SHOWN)}")
    return ", ".join(parts)


def read_spec(path: Path) -> Api:
    """Read an API.spec file. Raise ValueError with a message that is meant to follow the file's name."""
    if not path.is_file():
        raise ValueError("is no file" if path.exists() else "does not exist")
    if path.stat().st_size > MAX_SPEC_BYTES:
        raise ValueError(f"is larger than the limit of {MAX_SPEC_BYTES:,} bytes")
    if why := logs.why_not_text(path):
        raise ValueError(why)
    return spec.read(logs.lines(path))


def write_spec(api: Api, path: Path) -> None:
    """Write the API as an API.spec file, with secrets masked."""
    path.write_text(secrets.masked(spec.write(api)), encoding="utf-8", newline="\n")


def _check_spec(step: PublicApi, name: str, api: Api, work: Workspace) -> Failure | None:
    """Return a failure if the committed spec file `name` is unreadable or differs from `api`, or else None.

    On a failure, write a fresh spec beside the logs, for the user to copy.
    """
    try:
        committed = read_spec(work.src / name)
        # seatrial's format records which modules it covers, and Paddle's does not.
        if committed.dialect != "seatrial":
            committed = names.exclude_names(names.restrict_to_modules(committed, step.modules), step.exclude)
        findings = compare("", committed, api)
        differing = [f"{finding.subject} ({finding.code})" for finding in findings]
        why = f"is out of date for {join_first(differing, _NAMES_SHOWN)}" if differing else None
    except ValueError as error:
        why = str(error)
    if why is None:
        return None
    fresh = work.logs / "API.spec"
    write_spec(api, fresh)
    command = shlex.join(["cp", str(fresh), str(Path(work.expand("{repo}"), name))])
    return Failure(subject=name, message=f"{name} {why}\nrefresh it where this check ran: {command}")
