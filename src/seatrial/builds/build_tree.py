"""Finds a CMake build directory, and reads its cache, configuration and compilers."""

import re
from collections.abc import Mapping
from pathlib import Path

from seatrial.config.settings import Value, as_text
from seatrial.host import identity, logs
from seatrial.workspace import Workspace
from seatrial.workspace.failures import StepFailed

# A wheel step keeps the backend's build directory under this name in its output directory.
IN_WHEEL = "build"
_VERSION = [f"CMAKE_CACHE_{part}_VERSION" for part in ("MAJOR", "MINOR", "PATCH")]
_FOUND = "FIND_PACKAGE_MESSAGE_DETAILS_"


def directory_of_step(work: Workspace, name: str) -> Path:
    """Return the CMake build directory of the named cmake or wheel step, or raise StepFailed if it has none."""
    out = work.out.with_name(name)
    for directory in (out, out / IN_WHEEL):
        if (directory / "CMakeCache.txt").is_file():
            return directory.resolve()
    raise StepFailed("build", f'the backend of {name} leaves no CMake directory behind; name a cmake step in "build"')


def read_cache(build: Path) -> dict[str, str]:
    """Return the variables in the build directory's CMakeCache.txt, by name."""
    return dict(re.findall(r"(?m)^(\w+):\w+=(.*)", "".join(logs.blocks(build / "CMakeCache.txt"))))


def configuration(cache: dict[str, str]) -> str:
    """Return the configuration to build and test: the build type, else the first of a multi-config generator."""
    return cache.get("CMAKE_BUILD_TYPE") or cache.get("CMAKE_CONFIGURATION_TYPES", "").partition(";")[0]


def config_flag(cache: dict[str, str]) -> list[str]:
    """Return the `--config NAME` arguments for the build's configuration, or none if it has no configuration."""
    return ["--config", config] if (config := configuration(cache)) else []


def compilers(build: Path) -> dict[str, str]:
    """Return the program, id and version of each compiler that the build uses, under "LANGUAGE compiler"."""
    found = {}
    cache = read_cache(build) if (build / "CMakeCache.txt").is_file() else {}
    version = ".".join(cache.get(name, "") for name in _VERSION)
    for path in sorted(build.glob(f"CMakeFiles/{version}*/CMake*Compiler.cmake")):
        language = path.name.removeprefix("CMake").removesuffix("Compiler.cmake")
        said = dict(re.findall(rf'set\(CMAKE_{language}_COMPILER(|_ID|_VERSION|_ARG1) "(.*)"\)', logs.tail(path)))
        said[""] = identity.program(said.get("", ""))
        found[f"{language} compiler"] = " ".join(said.values())
    return found


def tool_identities(build: Path) -> dict[str, str]:
    """Return descriptions of the build's compilers, CMake version and found libraries, for the cache key.

    The libraries count, since a project builds fewer tests on a machine that lacks one.
    """
    cache = read_cache(build)
    found = {name: text.rpartition("[v")[2] if "[v" in text else "" for name, text in cache.items() if _FOUND in name}
    absent = sorted(name for name, value in cache.items() if value.endswith("-NOTFOUND"))
    return compilers(build) | {
        "CMake": ".".join(cache.get(name, "") for name in _VERSION),
        "found libraries": ascii((sorted(found.items()), absent)),
    }


def define_flags(work: Workspace, values: Mapping[str, Value]) -> list[str]:
    """Return a `-DNAME=VALUE` argument for each value, with placeholders expanded and booleans as ON or OFF."""
    return [f"-D{key}={work.expand(as_text(value, 'ON', 'OFF'))}" for key, value in values.items()]
