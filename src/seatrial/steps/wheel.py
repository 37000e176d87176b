"""`[wheel.NAME]`: build or pick up a wheel, install it in a new environment, import it and weigh it.

The output directory is that environment, and holds the wheel in dist/.
"""

import re
import shutil
import zipfile
from pathlib import Path

from seatrial.config.settings import Wheel, as_text
from seatrial.host import toolchain
from seatrial.model.facts import Facts
from seatrial.steps import venv
from seatrial.steps.absent import machine_faults
from seatrial.steps.probe import probe
from seatrial.steps.workspace import StepFailed, Workspace

# A directory with Python in it, a .py file, or an extension whose name has an ABI tag, as a plain library's has not.
_TOP_LEVEL = re.compile(r"(?:[^/]+\.data/p(?:ure|lat)lib/)?([^\W\d]\w*)(?:(?:/.*)?\.py|\.[\w-]+\.(?:so|pyd))")
# Wheels ship these by accident, and the checkout's own must not be hidden by them.
_NOT_THE_PACKAGE = {"test", "tests", "doc", "docs", "examples", "benchmarks", "scripts", "tools", "setup", "conftest"}


def observe(step: Wheel, work: Workspace) -> Facts:
    venv.create(work, work.python)
    for label, argv in work.commands(step.prepare):
        work.run(label, argv)
    wheel = _pick_up(work, step.file) if step.file else _build(step, work)
    modules, declared = _look_inside(wheel)
    venv.install(work, step.requirements, wheel, declared)

    public = [name for name in modules if not name.startswith("_")]
    imports = (public or modules) if step.imports is None else step.imports
    if step.imports is None and not imports:
        raise StepFailed("import", f"{wheel.name} holds no Python module; if that is intended, set imports = []")
    python = toolchain.scripts(work.out) / "python"
    own = {*modules, *(name.partition(".")[0] for name in imports)}
    work.run("prefer the wheel", [python, "-I", probe("from_wheel"), "prefer", *sorted(own)])
    for name in imports:
        work.run(f"import {name}", [python, "-I", probe("from_wheel"), "import", name], cwd=work.out)
    for label, argv in work.commands(step.smoke):
        work.run(label, argv, env=toolchain.activated(work.env, work.out))
    return Facts(samples={"size": (wheel.stat().st_size,)})


def _build(step: Wheel, work: Workspace) -> Path:
    argv = [toolchain.uv(), "build", "--wheel", "--python", work.python, "--out-dir", str(work.out / "dist")]
    argv += [f"--config-setting={key}={work.expand(as_text(value))}" for key, value in step.settings.items()]
    parallel = {"CMAKE_BUILD_PARALLEL_LEVEL": work.env.get("CMAKE_BUILD_PARALLEL_LEVEL", str(work.cpus))}
    with machine_faults():
        work.run("build", [*argv, work.src / work.expand(step.source)], env=parallel)
    return _only_one(list((work.out / "dist").glob("*.whl")), "the build")


def _pick_up(work: Workspace, pattern: str) -> Path:
    found = _only_one(work.glob(pattern, work.src), f'"{pattern}"')
    (work.out / "dist").mkdir(exist_ok=True)
    kept = work.out / "dist" / found.name
    if found != kept:
        shutil.copy(found, kept)
    return kept


def _only_one(wheels: list[Path], source: str) -> Path:
    if len(wheels) != 1:
        names = ", ".join(wheel.name for wheel in wheels) or "none"
        raise StepFailed("wheel file", f"{source} has to give exactly one wheel, and gave {names}")
    return wheels[0]


def _look_inside(wheel: Path) -> tuple[list[str], str]:
    """The wheel's top-level modules, and its requirements."""
    try:
        with zipfile.ZipFile(wheel) as archive:
            names = archive.namelist()
            metadata = [archive.read(name) for name in names if name.endswith(".dist-info/METADATA")]
    except (zipfile.BadZipFile, IsADirectoryError) as error:
        raise StepFailed("wheel file", f"{wheel.name} is not a wheel: {error}") from None
    modules = {match[1] for name in names if (match := _TOP_LEVEL.fullmatch(name))} - _NOT_THE_PACKAGE
    return sorted(modules), repr(re.findall(rb"^Requires-Dist:.*", b"\n".join(metadata), re.MULTILINE))
