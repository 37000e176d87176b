"""Builds a wheel through PEP 517.

For a CMake project the build's environment and directory are kept, at matching paths on both sides. An isolated build
has a new path each time, which defeats a compiler cache, and leaves the tests a deleted interpreter.
"""

import json
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from seatrial.builds import build_tree, compiler_cache, debug_info, pip_settings, venv
from seatrial.builds.absent import machine_faults
from seatrial.config.settings import as_text
from seatrial.diagnostics import builds as build_output
from seatrial.host import identity, system, toolchain
from seatrial.host.probe import probe
from seatrial.kinds.wheel.settings import Wheel
from seatrial.kinds.wheel.uv_sources import Sources, UvTable
from seatrial.workspace import Workspace
from seatrial.workspace.failures import StepFailed

# setuptools and scikit-build put their CMake build directories here.
_BACKEND_CMAKE_CACHES = ("build/**/CMakeCache.txt", "_skbuild/*/cmake-build/CMakeCache.txt")
# The build's own environment has this name in the output directory.
BUILD_ENV = "build-env"
_COMPILERS = {"CC": "cc", "CXX": "c++", "MSVC": "cl"}


class _System(Struct, frozen=True, rename="kebab"):
    """The `[build-system]` table of pyproject.toml, with PEP 517's defaults."""

    requires: tuple[str, ...] = ("setuptools>=40.8.0",)
    build_backend: str = "setuptools.build_meta:__legacy__"
    backend_path: tuple[str, ...] = ()


def build(step: Wheel, work: Workspace) -> None:
    """Build the step's wheel into dist/ of the output directory, and record the tools for the cache's key."""
    source, tree = work.src / work.expand(step.source), work.out / build_tree.IN_WHEEL
    declared, uv_settings = _read_pyproject(source)
    sources = Sources.of({} if work.env.get("UV_NO_SOURCES") else _workspace_root(work, source) | {source: uv_settings})
    settings = {key: work.expand(as_text(value)) for key, value in step.settings.items()}
    if is_scikit := declared.build_backend.startswith("scikit_build_core.build"):
        settings.setdefault("build-dir", str(tree).replace("{", "{{").replace("}", "}}"))
        settings = {f"cmake.define.{name}": value for name, value in debug_info.defines(work).items()} | settings
    uses_cmake = is_scikit or any((directory / "CMakeLists.txt").exists() for directory in (source, work.src))
    # A user who has turned isolation off means to build with the packages of the step's venv.
    is_isolated = not (work.env.get("UV_NO_BUILD_ISOLATION") or uv_settings.no_build_isolation)
    flags, from_pip = pip_settings.for_uv(work.env, source)
    argv = [toolchain.uv(), "build", "--wheel", "--out-dir", str(work.out / "dist"), *flags, str(source)]
    argv += [f"--config-setting={key}={value}" for key, value in settings.items()]
    parallel = {"CMAKE_BUILD_PARALLEL_LEVEL": work.env.get("CMAKE_BUILD_PARALLEL_LEVEL", str(work.cpus))}
    with machine_faults(), compiler_cache.activated(step, work, tree, {}) as env:
        if uses_cmake and is_isolated and not sources.need_the_workspace(declared.requires):
            build_env = _make_build_env(work, source, declared, settings, sources)
            argv += ["--no-build-isolation", "--python", str(build_env)]
        else:
            argv += ["--python", work.python]
        work.run("build", argv, env=env | from_pip | parallel | build_output.variables(work.env))
        build_dir = settings.get("build-dir")
        kept = [path for pattern in _BACKEND_CMAKE_CACHES for path in source.glob(pattern)]
        kept = [source / build_dir / "CMakeCache.txt"] if build_dir else sorted(kept, key=lambda path: len(path.parts))
        if kept and kept[0].exists() and not tree.exists():
            system.link_directory(tree, kept[0].parent)
    if (tree / "CMakeCache.txt").exists():
        work.notes.tools |= build_tree.tool_identities(tree)
    else:
        found = {name: toolchain.find(work.env.get(name, usual), work.env) for name, usual in _COMPILERS.items()}
        work.notes.tools |= {f"compiler {name}": identity.program(path) for name, path in found.items() if path}


def _read_pyproject(source: Path) -> tuple[_System, UvTable]:
    """Return the `[build-system]` and `[tool.uv]` tables of the source's pyproject.toml."""
    file = source / "pyproject.toml"
    try:
        document = tomllib.loads(file.read_text(encoding="utf-8-sig")) if file.is_file() else {}
        tools = msgspec.convert(document.get("tool", {}), dict[str, Any])
        uv_settings = msgspec.convert(tools.get("uv", {}), UvTable)
        return msgspec.convert(document.get("build-system", {}), _System), uv_settings
    except (ValueError, RecursionError) as error:
        raise StepFailed("build", f"pyproject.toml cannot be read: {error}") from None


def _workspace_root(work: Workspace, source: Path) -> dict[Path, UvTable]:
    """Return the directory and `[tool.uv]` table of the workspace that the source is a member of, or nothing."""
    for root in (parent for parent in source.parents if parent.is_relative_to(work.src)):
        if (table := _read_pyproject(root)[1]).workspace is not None:
            members, excluded = (
                any(source.relative_to(root).match(str(pattern)) for pattern in table.workspace.get(key, ()))
                for key in ("members", "exclude")
            )
            return {root: table} if members and not excluded else {}
    return {}


def _make_build_env(
    work: Workspace, source: Path, declared: _System, settings: Mapping[str, str], sources: Sources
) -> Path:
    """Create a virtual environment with the wheel's build requirements, and return its directory."""
    directory, requires_file = work.out / BUILD_ENV, work.out / "build-requires.json"

    def install(requirements: Sequence[str]) -> None:
        arguments = sources.arguments(requirements, directory / "pyproject.toml")
        request = (declared.requires, requirements, work.portable(repr(sources)))
        venv.install_with_shared_pins(work, directory, arguments, request, source)

    venv.create(work, work.python, directory)
    install(declared.requires)
    argv = [toolchain.python(directory), "-I", probe("build_requires"), requires_file, declared.build_backend]
    env = toolchain.activated(work.env, directory)
    work.run("build", [*map(str, argv), json.dumps(settings), *declared.backend_path], cwd=source, env=env)
    install(json.loads(requires_file.read_bytes()))
    work.notes.tools |= {f"build {name}": value for name, value in identity.environment(directory, work.side).items()}
    return directory
