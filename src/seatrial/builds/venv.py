"""Makes Python environments with uv, and installs the same versions on both sides."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from seatrial.builds import fingerprints, pip_settings
from seatrial.builds.absent import machine_faults
from seatrial.host import cache, logs, toolchain
from seatrial.model.errors import Unavailable
from seatrial.workspace import Workspace

_INCLUDE = re.compile(r"^\s*(?:-[rc]|--requirement|--constraint)[\s=]*(\S+)", re.MULTILINE)
_FILE_OPTIONS = ("-r", "--requirement", "--requirements", "-c", "--constraint", "--constraints")

_USES_PYTHON = re.compile(r"(?<![\w/\\])(?:python3?|pytest|torchrun)\s|\.sh\b")


def create(work: Workspace, python: str, at: Path | None = None) -> None:
    """Create a virtual environment with this Python in `at`, which is by default the step's output directory."""
    argv = [toolchain.uv(), "venv", "--no-project", "--allow-existing", "--python", python, str(at or work.out)]
    ended = work.attempt("create environment", argv)
    if not ended.ok:
        raise Unavailable(
            f'uv could not make an environment with Python {python}; install that Python ("uv python install"), or set '
            f'"python" to one that this machine has\n{logs.excerpt(str(ended.log))}\nlog: {ended.log}'
        )


def for_variants_python(work: Workspace) -> Path:
    """Return the directory of the empty environment that gives a step without a `venv` its variant's Python."""
    return work.out.with_name(f"{work.out.name}.python")


def require_variants_python(work: Workspace) -> None:
    """Raise Unavailable if a step without an environment would run another Python from PATH than the variant names."""
    if _lacks_variants_python(work):
        raise Unavailable(f'the Python on PATH is not the variant\'s Python {work.default_python}; give it a "venv"')


def require_variants_python_for(commands: str | tuple[str, ...], work: Workspace) -> None:
    """Do as `require_variants_python`, if the commands name a Python from PATH, or a shell script."""
    if _USES_PYTHON.search(commands if isinstance(commands, str) else " ".join(commands)):
        require_variants_python(work)


def with_variants_python(work: Workspace) -> Workspace:
    """Return the workspace of a step with the variant's Python first on PATH, if it would otherwise get another."""
    # These jobs are none of the step's own commands, whose output is read for metrics.
    aside = replace(work, exits=[], logs=work.logs / "python")
    if work.default_python:
        aside.logs.mkdir(exist_ok=True)
    if not _lacks_variants_python(aside):
        return work
    cache.empty(directory := for_variants_python(work))
    create(aside, work.python, directory)
    # VIRTUAL_ENV stays as it is, or tools such as poetry would take the empty environment for the project's.
    path = toolchain.activated(work.env, directory)["PATH"]
    return replace(work, env_for=lambda share: {**work.env_for(share), "PATH": path})


def _lacks_variants_python(work: Workspace) -> bool:
    """Tell whether the step has no environment, and the Python on its PATH is not the one that its variant names."""
    if work.venv or not (wanted := work.default_python):
        return False
    if not (program := toolchain.find("python", work.env) or toolchain.find("python3", work.env)):
        return True
    if version := re.fullmatch(r"(?:python)?(\d+(?:\.\d+)*)", wanted):
        code = f"import platform, sys; sys.exit(not (platform.python_version() + '.').startswith('{version[1]}.'))"
        return not work.attempt("ask Python's version", [program, "-c", code], quiet=True).ok
    return os.path.realpath(program) != os.path.realpath(toolchain.find(wanted, work.env) or wanted)


def install(work: Workspace, requirements: Sequence[str], wheel: Path | None = None, declared: str = "") -> None:
    """Install the requirements, and the wheel if one is given, into the environment in the step's output directory.

    `declared` is what the wheel requires. The sides share pinned versions only if that is the same too.
    """
    arguments = [str(wheel)] if wheel else []
    arguments += [word for entry in entries(map(work.expand, requirements)) for word in entry]
    install_with_shared_pins(work, work.out, arguments, (requirements, declared, files_among(work, requirements)))


def files_among(work: Workspace, requirements: Sequence[str]) -> list[str]:
    """Return the texts of the requirements that are files, and of the files that those include."""
    return contents([work.src / one for one in named_files(map(work.expand, requirements))])


def shares_pins(work: Workspace, requirements: Sequence[str], declared: str) -> bool:
    """Tell whether a kept environment has the versions that the other side got. If it is the first, save its own."""
    pins = _pins_file(work, work.out, (requirements, declared, files_among(work, requirements)))
    if not pins.exists():
        pins.write_text(_installed_versions(work.out))
    return pins.read_text() == _installed_versions(work.out)


def _pins_file(work: Workspace, venv: Path, request: object) -> Path:
    """Return the file in which the first side to make this request leaves its versions for the second."""
    asked = fingerprints.digest((request, (venv / "pyvenv.cfg").read_text(errors="replace")))
    return work.shared / f"pins-{work.out.name}-{asked[:12]}.txt"


def _installed_versions(venv: Path) -> str:
    """Return a requirements file with the exact version of each of the environment's packages that an index gave."""
    found = toolchain.site_packages(venv).glob("*.dist-info")
    lines = {info.stem.replace("-", "==", 1) for info in found if not (info / "direct_url.json").exists()}
    return "".join(f"{line}\n" for line in sorted(lines) if re.fullmatch(r"[\w.]+==\S+", line))


def entries(requirements: Iterable[str]) -> list[tuple[str, ...]]:
    """Return each requirement as an installer's arguments: a package, a flag, or an option with its value.

    A file's name alone stands for "-r FILE". An option may be written as in a requirements file, or as two strings.
    """
    found: list[tuple[str, ...]] = []
    for text in map(str.strip, requirements):
        if found and len(found[-1]) == 1 and found[-1][0] in _FILE_OPTIONS:
            found[-1] += (text,)
        elif option := re.fullmatch(r"(--[\w-]+(?=[\s=])|-\w)[\s=]*(.+)", text):
            found.append(option.groups())
        elif text.endswith((".txt", ".in", ".toml", ".lock")) and "://" not in text:
            found.append(("-r", text))
        else:
            found.append((text,))
    return found


def is_file(entry: Sequence[str]) -> bool:
    """Tell whether an entry names a local file of requirements or constraints."""
    return len(entry) == 2 and entry[0] in _FILE_OPTIONS and "://" not in entry[1]


def is_constraints_file(entry: Sequence[str]) -> bool:
    """Tell whether an entry that names a file gives constraints, and not requirements."""
    return entry[0].lstrip("-").startswith("c")


def named_files(requirements: Iterable[str]) -> list[str]:
    """Return the paths of the files of requirements and constraints among these."""
    return [entry[1] for entry in entries(requirements) if is_file(entry)]


def install_with_shared_pins(
    work: Workspace, venv: Path, arguments: Sequence[str], request: object, project: Path | None = None
) -> None:
    """Run `uv pip install` with the arguments in `venv`, and save the installed versions for the other side.

    The second side to make the same `request` gets the versions that the first got, unless they conflict.
    uv reads its settings in the directory `project`, which is by default the checkout.
    """
    if not arguments:
        return
    pins = _pins_file(work, venv, request)
    flags, env = pip_settings.for_uv(work.env, project or work.src)
    flags += ["--project", str(project)] if project else []
    # Packages are copied, since a test that edits a hard-linked package would damage the other side and uv's cache.
    command = [toolchain.uv(), "pip", "install", "--python", str(venv), "--link-mode=copy", *flags, *arguments]
    # The pins can still conflict, where a requirement is a project in the checkout whose own needs changed.
    # The pins are named by URL, since uv splits the path of a constraints file at spaces.
    if pins.exists() and work.attempt("install as on head", [*command, "--constraints", pins.as_uri()], env=env).ok:
        return
    with machine_faults():
        work.run("install", command, env=env)
    pins.write_text(_installed_versions(venv))


def contents(files: list[Path]) -> list[str]:
    """Return the text of each requirements file, and of those that they include."""
    texts: dict[Path, str] = {}
    queue = [file.resolve() for file in files]
    for file in queue:
        if file not in texts and file.is_file():
            texts[file] = file.read_text(encoding="utf-8-sig", errors="replace")
            queue += [(file.parent / included).resolve() for included in _INCLUDE.findall(texts[file])]
    return list(texts.values())
