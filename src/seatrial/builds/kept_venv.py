"""Provides a step's Python environment, and keeps that of an earlier run where a new one would be the same.

A partial run keeps an environment that was asked for the same requirements. A full check resolves them anew, as for an
empty environment, and keeps one only if a full check made it from the very same files.
"""

import functools
import json
import os
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path

from seatrial.builds import fingerprints, pip_settings, venv
from seatrial.host import cache, toolchain
from seatrial.host.probe import probe
from seatrial.workspace import Workspace

# These are the names of the notes on an environment.
NOTES = ("request", "resolution")
# A directory of wheels may come to hold other files under the same name and version.
_FINDS_LINKS = re.compile(r"(?m)^\s*-f|find-links")
# A line of a resolution is a version of a package, or the hash of one of its files.
_PINNED = re.compile(r"[\w.-]+(?:\[.*\])?==\S+(?: ;.*)? \\|\s+--hash=\S+(?: \\)?")
# uv ends a resolution with such a line for each package that it was told to leave out.
_LEFT_OUT = re.compile(r"(?m)^# [\w.-]+$")
# This file has the time at which an environment was complete.
_MADE = "seatrial-made"
# A package that came from a path or a URL has this file.
_ORIGINS = "*.dist-info/direct_url.json"


def provide(
    work: Workspace,
    python: str,
    requirements: Sequence[str],
    wheel: Path | None = None,
    declared: str = "",
    others: Collection[Path] = (),
) -> tuple[dict[str, str], bool]:
    """Make the step's output directory an environment with the requirements and the wheel.

    Return the notes for its record, and whether the earlier one was kept. `declared` is what the wheel requires.
    `others` are the directories in there that are no part of the environment.
    """
    later_bytecode = functools.cache(lambda: _later_bytecode(work))
    # The earlier environment's files are looked at while uv waits for the index.
    resolution = (
        "" if work.is_partial or not work.kept else _resolution(work, python, requirements, wheel, later_bytecode)
    )
    is_kept = is_same(work, python, requirements, declared) or _resolves_alike(work, resolution, requirements, declared)
    if work.earlier and is_kept and (not wheel or _is_replaceable(work, wheel)):
        work.notes.remarks.append("environment kept")
        if wheel:
            _replace(work, wheel)
        if not work.is_partial:
            _vet_bytecode(work, list(filter(os.path.exists, later_bytecode())))
        resolution = work.earlier.notes.get("resolution", "")
        return {"request": _request(work, python, requirements, declared), "resolution": resolution}, True
    if work.earlier:
        cache.empty_except(work.out, others)
    if not (work.out / "pyvenv.cfg").exists():
        venv.create(work, python)
    venv.install(work, requirements, wheel, declared)
    (work.out / _MADE).touch()
    return {"request": _request(work, python, requirements, declared), "resolution": resolution}, False


def _time_made(work: Workspace) -> int:
    """Return the time in nanoseconds at which the environment was complete, or 0 if it never was."""
    return (work.out / _MADE).stat().st_mtime_ns if (work.out / _MADE).exists() else 0


def _later_bytecode(work: Workspace) -> list[str]:
    """Return the bytecode files of the earlier environment that its install did not make."""
    outputs = work.earlier.outputs if work.earlier else ()
    made, later = _time_made(work), []
    for directory in {path.rpartition("/")[0] for path in outputs if path.endswith(".py") and "site-packages/" in path}:
        with suppress(FileNotFoundError), os.scandir(work.out / directory / "__pycache__") as entries:
            later += [one.path for one in entries if one.name.endswith(".pyc") and os.lstat(one).st_mtime_ns > made]
    return later


def _vet_bytecode(work: Workspace, files: list[str]) -> None:
    """Keep these bytecode files only where they hide no warning, since a warning may be an error.

    Compiling a framework takes seconds, so what stays gets the time of the install, and is not vetted again.
    """
    if files:
        (listing := work.out.with_name(f"{work.out.name}.bytecode")).write_text(json.dumps(files), "ascii")
        python, made = toolchain.python(work.out), str(_time_made(work))
        work.run("vet bytecode", [python, "-IS", probe("vet_bytecode"), listing, made])


def _resolves_alike(work: Workspace, resolution: str, requirements: Sequence[str], declared: str) -> bool:
    """Tell whether the earlier environment was made from this resolution, and agrees with the other side's."""
    is_alike = bool(resolution and work.earlier and work.earlier.notes.get("resolution") == resolution)
    return is_alike and venv.shares_pins(work, requirements, declared)


def _resolution(
    work: Workspace, python: str, requirements: Sequence[str], wheel: Path | None, meanwhile: Callable[[], object]
) -> str:
    """Return a digest of the Python and the package files that a new environment would get besides the wheel.

    It is empty if that cannot be told, as for a package that comes from a directory or a URL, or that uv's settings
    keep out of resolutions. `meanwhile` is called now and then while uv runs.
    """
    directory = work.out.with_name(f"{work.out.name}.resolving")
    cache.empty(directory)
    try:
        # Only an environment shows which Python uv takes for a version, a name or a shim.
        if (program := python) != toolchain.own_python():
            venv.create(work, python, directory)
            program = str(toolchain.python(directory))
        entries = venv.entries([*map(work.expand, requirements), *([wheel.as_uri()] if wheel else [])])
        # `uv pip compile` takes files of requirements without an option.
        named = filter(venv.is_file, entries)
        files = [word for one in named for word in (one if venv.is_constraints_file(one) else one[1:])]
        flags, env = pip_settings.for_uv(work.env, work.src)
        listed, locked = directory / "requirements.in", directory / "locked.txt"
        listed.write_text("".join(" ".join(one) + "\n" for one in entries if not venv.is_file(one)), encoding="utf-8")
        # uv remembers what it has asked a Python, but would ask that of a new environment again.
        argv = [toolchain.uv(), "pip", "compile", "--python", os.path.realpath(program), "--generate-hashes"]
        argv += ["--no-header", "--annotate", "--quiet", "--output-file", str(locked), str(listed), *files, *flags]
        argv += ["--no-emit-package", wheel.name.partition("-")[0]] if wheel else []

        def look() -> bool:
            meanwhile()
            return False

        # A failure here is for the install to report.
        ended = work.attempt("resolve", argv, env=env, quiet=True, look=look)
        if not (ended.ok and locked.exists()):
            return ""
        text = locked.read_text(errors="replace")
        pinned = [line for line in text.splitlines() if line and not line.lstrip().startswith("#")]
        if len(_LEFT_OUT.findall(text)) > bool(wheel) or not all(map(_PINNED.fullmatch, pinned)):
            return ""
        return fingerprints.digest(
            (pinned, _interpreter(Path(program)), _uv_settings(work), wheel and wheel.name.partition("-")[0])
        )
    finally:
        cache.remove(directory)


def _interpreter(program: Path) -> tuple[str, int] | None:
    """Return the real path and the time of a Python, or None if it is absent."""
    return (os.path.realpath(program), program.stat().st_mtime_ns) if program.exists() else None


def _uv_settings(work: Workspace) -> object:
    """Return uv's and pip's settings, and the variables with which uv would build a package that comes as source."""
    own = sorted((name, value) for name, value in work.env.items() if name.startswith("UV_"))
    files = [work.files().get(one) for one in ("uv.toml", "pyproject.toml")]
    return own, pip_settings.for_uv(work.env, work.src), fingerprints.build_variables(work.env), files


def _request(work: Workspace, python: str, requirements: Sequence[str], declared: str) -> str:
    """Return a digest of what the environment is asked to hold, of uv's settings, and of the Python that it has."""
    asked = (
        python,
        work.env.get("PATH"),
        [*map(work.expand, requirements)],
        venv.files_among(work, requirements),
        declared,
    )
    return fingerprints.digest((asked, _uv_settings(work), _interpreter(toolchain.python(work.out))))


def is_same(work: Workspace, python: str, requirements: Sequence[str], declared: str = "") -> bool:
    """Tell whether the earlier environment was asked for the same, and agrees with the other side's."""
    earlier, request = work.earlier, _request(work, python, requirements, declared)
    if not (work.is_partial and earlier and earlier.notes.get("request") == request):
        return False
    texts = [*requirements, *venv.files_among(work, requirements)]
    origins = (file.read_text(errors="replace") for file in toolchain.site_packages(work.out).glob(_ORIGINS))
    local = [origin for origin in origins if "file:" in origin and (work.out / "dist").as_uri() not in origin]
    # No record covers what lies outside the side's directory.
    if any(work.side.as_uri() not in origin for origin in local):
        return False
    if not earlier.is_up_to_date and (local or any(map(_FINDS_LINKS.search, texts))):
        return False
    return venv.shares_pins(work, requirements, declared)


def _is_replaceable(work: Workspace, wheel: Path) -> bool:
    """Tell whether the earlier wheel has this one's name, and can be uninstalled without a file of another package."""
    own, others = set[str](), set[str]()
    for record in toolchain.site_packages(work.out).glob("*.dist-info/RECORD"):
        is_own = _project(record.parent) == _project(wheel)
        lines = record.read_text(encoding="utf-8", errors="replace").splitlines()
        (own if is_own else others).update(line.rsplit(",", 2)[0] for line in lines)
    return bool(own) and own.isdisjoint(others)


def _project(path: Path) -> str:
    """Return the normalized name of the project of a wheel or a .dist-info directory."""
    return re.sub(r"[._]+", "_", path.name.partition("-")[0]).lower()


def _replace(work: Workspace, wheel: Path) -> None:
    """Put the wheel in the place of the one that the environment has, and leave the other packages as they are."""
    pip, where = [toolchain.uv(), "pip"], ["--python", str(work.out)]
    # With --reinstall-package, uv would question the environment's Python anew, which takes longer than both calls.
    work.run("uninstall", [*pip, "uninstall", *where, wheel.name.partition("-")[0]])
    work.run("install", [*pip, "install", *where, "--link-mode=copy", "--no-deps", wheel])
