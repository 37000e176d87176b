"""Saves the edits that a step has made to tracked files, as a patch that its failure offers."""

import re
import shlex

from msgspec import structs

from seatrial.host import secrets
from seatrial.model.observation import Failure
from seatrial.model.text import count
from seatrial.workspace import Workspace
from seatrial.workspace.failures import failure_of

# A larger patch is in its file only, and not in the report.
MAX_PATCH_BYTES = 1_000_000


def with_patch(failure: Failure | None, patch: bytes, work: Workspace, advice: str = "") -> Failure:
    """Save the patch of a step's edits, and return its failure, or a new one, with the command that applies them."""
    file = work.logs / "fixes.patch"
    real = patch.decode(errors="surrogateescape")
    text = secrets.masked(real)
    file.write_bytes(text.encode(errors="surrogateescape"))
    work.notes.files.append(str(file))
    failure = failure or failure_of("edits", "the commands passed", work.exits[-1] if work.exits else None)
    edited = count(len(re.findall(rb"(?m)^diff --git ", patch)), "file")
    command = shlex.join(["git", "apply", str(file)])
    message = f"{failure.message}, and edited {edited}{advice}; take the edits with: {command}"
    message += "" if text == real else "\na secret is masked in that patch, so make the edits near it yourself"
    shown = file.read_bytes().decode(errors="replace") if len(patch) <= MAX_PATCH_BYTES else ""
    return structs.replace(failure, message=message, patch=shown)
