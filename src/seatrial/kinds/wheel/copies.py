"""Brings a wheel that holds only copies of the checkout's files up to date, without building it again."""

import base64
import hashlib
import re
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

from seatrial.host import toolchain, tree_states
from seatrial.host.kept_output import Earlier
from seatrial.workspace import Workspace

_NOTE = "copy of "
_IS_TEST = re.compile(r"(?:.*/)?(?:test_[^/]*|[^/]*_test|conftest)\.py")


def notes(work: Workspace, wheel: Path) -> dict[str, str]:
    """Return a note for each file of the checkout that the wheel has a copy of, or none if its build made any file."""
    by_name: dict[str, list[str]] = {}
    for path in work.files():
        by_name.setdefault(path.rpartition("/")[2], []).append(path)
    found = {"has only copies": "yes"}
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            name, last = member.filename, member.filename.rpartition("/")[2]
            if member.is_dir() or ".dist-info/" in name or last == "_version.py":
                continue
            paths = [path for path in by_name.get(last, ()) if f"/{path}".endswith(f"/{name}")]
            paths = [path for path in paths if _checksum(work.src / path) == member.CRC]
            if not paths:
                return {}
            # Of two equal files, nobody knows which was copied.
            found |= {_NOTE + paths[0]: name} if len(paths) == 1 else {}
    return found


def _checksum(file: Path) -> int | None:
    return zlib.crc32(file.read_bytes()) if file.is_file() else None


def update(work: Workspace, earlier: Earlier, wheel: Path) -> bool:
    """Put the edited modules into the wheel and the environment, or return False if it has to be built."""
    if earlier.changed != earlier.edited or "has only copies" not in earlier.notes:
        return False
    site = toolchain.site_packages(work.out)
    edits = {}
    for path in earlier.edited:
        if (member := earlier.notes.get(_NOTE + path)) and path.endswith(".py") and (site / member).is_file():
            edits[member] = (work.src / path).read_bytes()
            if _concerns_the_version((site / member).read_bytes(), edits[member]):
                return False
        elif not _IS_TEST.fullmatch(path) or _is_shipped(path, wheel):
            return False
    _rewrite(wheel, edits)
    for member, content in edits.items():
        (site / member).write_bytes(content)
        tree_states.drop_bytecode(site / member)
    return True


def _is_shipped(path: str, wheel: Path) -> bool:
    """Tell whether the wheel has a member that may be a copy of this file of the checkout."""
    with zipfile.ZipFile(wheel) as archive:
        return any(f"/{path}".endswith(f"/{name}") for name in archive.namelist())


def _concerns_the_version(old: bytes, new: bytes) -> bool:
    """Tell whether an edit touches a line from which a backend may read the version for the wheel's metadata."""
    lines = {*old.splitlines()} ^ {*new.splitlines()}
    return any(re.search(rb"(?i)version|^\s*(?:major|minor|micro|patch)\s*=", line) for line in lines)


def _rewrite(wheel: Path, edits: Mapping[str, bytes]) -> None:
    """Replace these members of the wheel, and their lines in its RECORD."""
    if not edits:
        return
    with zipfile.ZipFile(wheel) as archive:
        members = {member: edits.get(member.filename, archive.read(member)) for member in archive.infolist()}
    with zipfile.ZipFile(wheel, "w") as archive:
        for member, content in members.items():
            is_record = member.filename.endswith(".dist-info/RECORD")
            archive.writestr(member, _record_with(content, edits) if is_record else content)


def _record_with(record: bytes, edits: Mapping[str, bytes]) -> bytes:
    """Return a wheel's RECORD with the hashes and sizes of the edited members."""
    lines = record.decode().splitlines()
    for index, line in enumerate(lines):
        if (content := edits.get(name := line.partition(",")[0])) is not None:
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
            lines[index] = f"{name},sha256={digest},{len(content)}"
    return "".join(f"{line}\n" for line in lines).encode()
