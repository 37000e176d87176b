"""Packs a build's install tree as an archive, and builds an outside program against that archive alone."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from seatrial.builds import build_tree, external_projects, preset
from seatrial.builds.absent import machine_faults
from seatrial.config import graph
from seatrial.host import archive, cache, cache_layout, logs
from seatrial.kinds.sdk.settings import Sdk
from seatrial.model.observation import Observation
from seatrial.model.text import count
from seatrial.workspace import Workspace
from seatrial.workspace.copying import copy_tree
from seatrial.workspace.failures import StepFailed

# The demo is built as the library was.
_INHERITED = ("CMAKE_MAKE_PROGRAM", "CMAKE_C_COMPILER", "CMAKE_CXX_COMPILER", "CMAKE_TOOLCHAIN_FILE")


def observe(step: Sdk, work: Workspace) -> Observation:
    """Pack the install tree, try the demo against the unpacked archive, and return the archive's and files' sizes."""
    build = build_tree.directory_of_step(work, step.build)
    settings = build_tree.read_cache(build)
    with machine_faults():
        tree = _install_tree(step, work, build, settings)
    sizes = _file_sizes(tree)
    packed = work.out / f"{step.name}.tar.gz"
    archive.pack(tree, packed)
    work.keep(packed)
    cache.remove(work.out / "staging")
    archive.unpack(packed, work.out / "unpacked")
    if step.demo or step.demo_run:
        _try_demo(step, work, build, settings)
    return Observation(samples={"size": (packed.stat().st_size,)}, sizes=sizes, remark=count(len(sizes), "file"))


def _install_tree(step: Sdk, work: Workspace, build: Path, settings: dict[str, str]) -> Path:
    """Build the step's targets, install into a staging directory, and return the directory to pack.

    If the step names a `directory` of the build, return that instead of installing.
    """
    program, config, staging = settings["CMAKE_COMMAND"], build_tree.config_flag(settings), work.out / "staging"
    # With DESTDIR, even an absolute DESTINATION stays out of the user's system.
    env = {"DESTDIR": str(staging)}
    if step.targets:
        argv = [program, "--build", str(build), "--parallel", str(work.cpus), *config, "--target", *step.targets]
        installs = any(target.partition("/")[0] == "install" for target in step.targets)
        work.run("build", argv, env=preset.variables(work, build) | (env if installs else {}))
    if step.directory:
        directory = build / work.expand(step.directory)
        return staged if (staged := staging / directory.relative_to(directory.anchor)).exists() else directory
    component = ["--component", step.component] if step.component else []
    work.run("install", [program, "--install", build, *config, *component], env=env)
    prefix = Path(settings["CMAKE_INSTALL_PREFIX"])
    tree = staging / prefix.relative_to(prefix.anchor)
    if outside := [path for path in archive.contents(staging) if path.is_file() and not path.is_relative_to(tree)]:
        raise StepFailed(
            "install",
            f"the archive would lack {count(len(outside), 'file')} installed outside the prefix, such as "
            f'/{outside[0].relative_to(staging)}; use a relative DESTINATION, or a "component" without such files',
        )
    return tree


def _file_sizes(tree: Path) -> dict[str, int]:
    """Return the size in bytes of each file in the tree. Fail if there is none, or a link is absolute or leads out."""
    sizes = {}
    for path in archive.contents(tree):
        name = path.relative_to(tree).as_posix()
        if path.is_symlink() and (path.readlink().is_absolute() or not path.resolve().is_relative_to(tree.resolve())):
            raise StepFailed("archive", f"{name} is a link to {path.readlink()}, which the archive's users will lack")
        if not path.is_dir():
            sizes[os.fsencode(name).decode(errors="replace")] = path.lstat().st_size
    if not sizes:
        raise StepFailed("archive", 'there is no file to pack; check the install() rules, "component" or "directory"')
    return sizes


def _try_demo(step: Sdk, work: Workspace, build: Path, settings: dict[str, str]) -> None:
    """Build the demo project against the unpacked archive, and run the `demo-run` commands.

    The build directory and the checkout are hidden meanwhile, so that the demo cannot depend on them.
    """
    source, binary = work.out / "demo", work.out / "demo-build"
    binary.mkdir()
    if step.demo:
        original = work.src / work.expand(step.demo)
        if not (original / "CMakeLists.txt").is_file():
            raise StepFailed("demo", f'"{step.demo}" holds no CMakeLists.txt')
        copy_tree("demo", original, source)
    inherited = {name: settings[name] for name in _INHERITED if settings.get(name)}
    texts = [*graph.texts_of(step, "demo_define"), *graph.texts_of(step, "demo_run"), *graph.texts_of(step, "env")]
    named = "\n".join(map(work.expand, texts))
    build_places = (build, work.checkout, cache_layout.location("third-party").resolve())
    banned = [path for path in build_places if not _find_path(named, path)]
    # A path into the build or the checkout would work here, but for no user of the archive.
    with _hidden([path for path in banned if path.is_relative_to(work.side) and not _find_path(str(inherited), path)]):
        if step.demo:
            config = build_tree.configuration(settings)
            defines = inherited | {
                "CMAKE_PREFIX_PATH": (work.out / "unpacked").as_posix(),
                "CMAKE_FIND_USE_PACKAGE_REGISTRY": "OFF",
                "CMAKE_BUILD_TYPE": config,
                f"CMAKE_RUNTIME_OUTPUT_DIRECTORY_{config.upper()}": binary.as_posix(),
            }
            program = settings["CMAKE_COMMAND"]
            argv = [program, "-S", str(source), "-B", str(binary), "-G", settings["CMAKE_GENERATOR"]]
            argv += ["--no-warn-unused-cli", *(f"-D{name}={value}" for name, value in defines.items())]
            make = [program, "--build", ".", "--parallel", str(work.cpus), *build_tree.config_flag(settings)]
            with machine_faults():
                work.run("configure demo", argv + build_tree.define_flags(work, step.demo_define), cwd=binary)
                work.run("build demo", make, cwd=binary)
            _check_flags(binary, banned)
        for label, argv in work.commands(step.demo_run):
            work.run(label, argv, cwd=binary)


def _find_path(text: str, directory: Path) -> re.Match[str] | None:
    """Return the match for the first path in the text that is this directory or lies in it, or None."""
    # CMake writes Windows's paths with either slash.
    plain = dict.fromkeys([str(directory), directory.as_posix()])
    spellings = "|".join(re.escape(one) for path in plain for one in external_projects.spellings(path))
    return re.search(rf"(?:{spellings})(?![\w.-])[^\s\"']*", text)


def _check_flags(binary: Path, banned: list[Path]) -> None:
    """Fail the step if the demo's generated build files name a path in one of the `banned` directories.

    This covers what cannot be hidden: a shared third-party tree, or a checkout that holds the toolchain file.
    """
    for pattern in ("*.ninja", "CMakeFiles/*.ninja", "**/flags.make", "**/link.txt"):
        for line in (line for file in binary.glob(pattern) for line in logs.lines(file)):
            if "RERUN_CMAKE" not in line and ": phony" not in line:
                for found in filter(None, (_find_path(line, directory) for directory in banned)):
                    raise StepFailed("build demo", f"it was built with {found[0]}, which is not in the archive")


@contextmanager
def _hidden(directories: list[Path]) -> Iterator[None]:
    """Rename the directories while the block runs, so that nothing finds them, and restore them afterwards."""
    with ExitStack() as stack:
        for directory in directories:
            stack.callback(directory.rename(directory.with_name(f"{directory.name}.hidden")).rename, directory)
        yield
