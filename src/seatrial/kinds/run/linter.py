"""Runs a command of a step with `diagnostics = true`, and reads its SARIF or its text."""

import json
from collections.abc import Sequence
from pathlib import Path

from seatrial.config import commands
from seatrial.diagnostics import early_stops, sarif, text
from seatrial.diagnostics.files import ProjectFiles
from seatrial.host import logs
from seatrial.model.diagnostic import Diagnostic
from seatrial.model.job import Exit
from seatrial.workspace import Workspace
from seatrial.workspace.failures import StepFailed

MAX_SARIF_BYTES = 500_000_000
# These keep gcc's messages in English, and each of mypy's on one line.
_PLAIN_MESSAGES = {"LANGUAGE": "en", "MYPY_FORCE_TERMINAL_WIDTH": "10000"}


def run(label: str, argv: Sequence[str], work: Workspace) -> tuple[Exit, list[Diagnostic]]:
    """Run the command, and return its exit and its diagnostics. Raise StepFailed if it stopped early."""
    before = _sarif_files(work)
    ended = work.attempt(label, argv, env=_PLAIN_MESSAGES)
    if ended.how != "exited":
        raise StepFailed(label, ended.message, ended)
    output = "".join(logs.blocks(ended.log))
    written = [path for path, time in _sarif_files(work).items() if before.get(path) != time]
    try:
        found = _read(output, written, work)
        tool, printed = early_stops.without_make(ended, output, argv, lambda: _planned_by_make(argv, work))
        early_stops.check(tool, printed, len(found), commands.split(label), work.src)
    except ValueError as cause:
        raise StepFailed(
            label, f"{ended.message}; it has not shown that nothing is new, since {cause}", ended
        ) from None
    return ended, found


def _planned_by_make(argv: Sequence[str], work: Workspace) -> str:
    """Return the commands that this call of make would run now."""
    ended = work.run("make --dry-run", [argv[0], "--dry-run", "--no-print-directory", *argv[1:]], env=_PLAIN_MESSAGES)
    return "".join(logs.blocks(ended.log))


def _sarif_files(work: Workspace) -> dict[Path, int]:
    """Return the SARIF files in the output directory and at the top of the checkout, each with its time."""
    paths = (*work.out.rglob("*.sarif*"), *work.src.glob("*.sarif*"))
    return {path: path.stat().st_mtime_ns for path in sorted(paths) if path.is_file()}


def _read(output: str, sarif_files: Sequence[Path], work: Workspace) -> list[Diagnostic]:
    """Return the diagnostics in the SARIF that a command has written or printed, or else those in its text."""
    files = ProjectFiles(work)
    documents = [(output, start) for start in sarif.starts_in(output)]
    for path in sarif_files:
        if path.stat().st_size > MAX_SARIF_BYTES:
            raise ValueError(f"{path.name} is larger than the limit of {MAX_SARIF_BYTES:,} bytes")
        data = path.read_bytes()
        # Windows PowerShell redirects output as UTF-16.
        documents.append((data.decode(json.detect_encoding(data), errors="replace").lstrip(), 0))
    found = [one for document, start in documents for one in sarif.diagnostics(document, start, files)]
    return found or list(text.diagnostics(output.split("\n"), files))
