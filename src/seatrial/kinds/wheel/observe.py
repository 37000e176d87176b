"""Builds or picks up a wheel, installs it in a new environment, imports it and measures its size.

The step's output directory is that environment, and holds the wheel in dist/.
"""

import re
import shutil
import zipfile
from collections.abc import Sequence
from pathlib import Path

from seatrial.builds import build_tree, kept_tree, kept_venv, venv
from seatrial.diagnostics import builds as build_output
from seatrial.host import cache, file_times, identity, toolchain
from seatrial.host.probe import probe
from seatrial.kinds.wheel import copies, platform_needs, wheel_build
from seatrial.kinds.wheel.settings import Wheel
from seatrial.model.observation import Observation
from seatrial.workspace import Workspace
from seatrial.workspace.failures import StepFailed

# A top-level module is a directory with Python in it, a .py file, or an extension, whose name has an ABI tag that a
# plain library's lacks.
_TOP_LEVEL = re.compile(r"(?:[^/]+\.data/p(?:ure|lat)lib/)?([^\W\d]\w*)(?:(?:/.*)?\.py|\.[\w-]+\.(?:so|pyd))")
_VERSION = re.compile(r"-[^/]*(?=\.(?:dist-info|data)/)")
_BY_PRODUCTS = re.compile(r"build|_skbuild|__pycache__|.*\.egg-info")
# Wheels ship these by accident, and the checkout's own must not be hidden by them.
_NOT_THE_PACKAGE = {"test", "tests", "doc", "docs", "examples", "benchmarks", "scripts", "tools", "setup", "conftest"}


def observe(step: Wheel, work: Workspace) -> Observation:
    """Get the wheel, install it, try its imports and smoke commands, and return its size and those of its files."""
    if work.check_out:
        work.check_out()
    wheel, wrote_sources = _kept_wheel(step, work), True
    if wheel is None:
        wheel, wrote_sources = _make_and_install(step, work)
    warnings = build_output.warnings(work, work.out / build_tree.IN_WHEEL)
    modules, _, sizes = _inspect_wheel(wheel)
    work.notes.tools |= identity.environment(work.out, work.side)
    # The tests that are asked for import what they need.
    for name in () if work.is_for_some_tests else _imports(step, wheel, modules):
        argv = [toolchain.python(work.out), "-I", probe("from_wheel"), name]
        work.run(f"import {name}", [*map(str, argv)], cwd=work.out)
    for label, command in work.commands(step.smoke):
        work.run(label, command, env=toolchain.activated(work.env, work.out))
    return Observation(
        samples={"size": (wheel.stat().st_size,)},
        sizes=sizes,
        diagnostics=warnings,
        details=None if work.is_for_some_tests else platform_needs.read(wheel),
        is_reusable=not wrote_sources,
    )


def _kept_wheel(step: Wheel, work: Workspace) -> Path | None:
    """In a partial run, return the installed wheel of an earlier run if copying any edits in is enough."""
    earlier, wheel = work.earlier, next(work.out.glob("dist/*.whl"), None)
    if not (earlier and wheel and work.is_partial and earlier.has_same_recipe and earlier.has_same_variables):
        return None
    if step.file or (step.prepare and earlier.changed) or not _tools(work).items() <= earlier.notes.items():
        return None
    if not kept_venv.is_same(work, work.python, step.requirements, _inspect_wheel(wheel)[1]):
        return None
    if earlier.changed and not copies.update(work, earlier, wheel):
        return None
    work.notes.remarks.append("kept, with the edits copied in" if earlier.changed else "kept")
    work.record_output(earlier.notes, is_untouched=not earlier.changed)
    return wheel


def _tools(work: Workspace) -> dict[str, str]:
    return kept_tree.identity(work, work.out / build_tree.IN_WHEEL)


def _make_and_install(step: Wheel, work: Workspace) -> tuple[Path, bool]:
    """Get the wheel and install it. Return its path, and whether getting it wrote to the base's sources."""
    others = [work.out / name for name in ("dist", build_tree.IN_WHEEL, wheel_build.BUILD_ENV)]
    _remove_earlier_build(step, work, others)
    if not work.earlier:
        venv.create(work, work.python)
    for label, argv in work.commands(step.prepare):
        work.run(label, argv)
    before = _source_times(work)
    try:
        wheel = _obtain_wheel(step, work)
    except StepFailed:
        # A build that fails has not touched the environment, which the next run may still want.
        if work.earlier:
            work.record_output({name: note for name, note in work.earlier.notes.items() if name in kept_venv.NOTES})
        raise
    wrote_sources = _source_times(work) != before
    modules, declared, _ = _inspect_wheel(wheel)
    notes, _ = kept_venv.provide(work, work.python, step.requirements, wheel, declared, others)
    top_level = {*modules, *(name.partition(".")[0] for name in _imports(step, wheel, modules))}
    _prefer_to_the_checkout(toolchain.site_packages(work.out), sorted(top_level))
    work.record_output(notes | _tools(work) | copies.notes(work, wheel))
    return wheel, wrote_sources


def _prefer_to_the_checkout(site: Path, modules: list[str]) -> None:
    """Make every start of an environment's Python take these modules from there. A file that is right is kept."""
    name = "_seatrial_from_wheel"
    contents = {
        ".py": probe("from_wheel").read_bytes(),
        ".pth": f"import {name}; {name}.activate({modules!a})\n".encode(),
    }
    for suffix, content in contents.items():
        if not (file := site / f"{name}{suffix}").exists() or file.read_bytes() != content:
            file.write_bytes(content)


def _remove_earlier_build(step: Wheel, work: Workspace, others: list[Path]) -> None:
    """Delete the earlier wheel, and its build directory unless only compiled sources have been edited since."""
    if work.kept and work.earlier:
        dist, tree, _ = others
        keeps_tree = not (step.prepare or work.check_out) and tree.exists() and kept_tree.may_keep_whole(work, tree)
        for directory in [dist] if keeps_tree else others:
            cache.remove(directory)
        if not keeps_tree:
            work.kept.remove_written()
        # Commands may have put anything into the environment.
        if step.prepare:
            cache.empty(work.out)
            work.kept.earlier = None


def _imports(step: Wheel, wheel: Path, modules: list[str]) -> Sequence[str]:
    """Return the modules that have to import, or fail the step if the wheel has none and should."""
    public = [name for name in modules if not name.startswith("_")]
    imports = (public or modules) if step.imports is None else step.imports
    if step.imports is None and not imports:
        raise StepFailed("import", f"{wheel.name} holds no Python module; if that is intended, set imports = []")
    return imports


def _source_times(work: Workspace) -> dict[str, int]:
    """Return the modification times of the base's source files, to tell whether the build writes any.

    On head the result is empty, since only the base's wheel is ever reused.
    """
    return {} if work.is_head else file_times.read(work.src, _BY_PRODUCTS)


def _obtain_wheel(step: Wheel, work: Workspace) -> Path:
    """Build the wheel, or copy a cached or existing one, and return its path in the step's dist/."""
    dist = work.out / "dist"
    if step.file is None and work.ready is None:
        wheel_build.build(step, work)
        return _only_one(list(dist.glob("*.whl")), "the build")
    found = work.ready or _only_one(work.glob(step.file or "", work.src), f'"{step.file}"')
    work.notes.remarks += ["wheel from the cache"] if work.ready else []
    dist.mkdir(exist_ok=True)
    if found != dist / found.name:
        shutil.copy(found, dist)
    return dist / found.name


def _only_one(wheels: list[Path], source: str) -> Path:
    """Return the only wheel in the list, or fail the step if `source` gave none or several."""
    if len(wheels) != 1:
        names = ", ".join(wheel.name for wheel in wheels) or "none"
        raise StepFailed("wheel file", f"{source} has to give exactly one wheel, and gave {names}")
    return wheels[0]


def _inspect_wheel(wheel: Path) -> tuple[list[str], str, dict[str, int]]:
    """Return the wheel's top-level modules, its Requires-Dist lines as one string, and the size of each file."""
    try:
        with zipfile.ZipFile(wheel) as archive:
            names = archive.namelist()
            sizes = {_VERSION.sub("", file.filename): file.file_size for file in archive.infolist()}
            metadata = [archive.read(name) for name in names if name.endswith(".dist-info/METADATA")]
    except (zipfile.BadZipFile, IsADirectoryError) as error:
        raise StepFailed("wheel file", f"{wheel.name} is not a wheel: {error}") from None
    modules = {match[1] for name in names if (match := _TOP_LEVEL.fullmatch(name))} - _NOT_THE_PACKAGE
    return sorted(modules), repr(re.findall(rb"^Requires-Dist:.*", b"\n".join(metadata), re.MULTILINE)), sizes
