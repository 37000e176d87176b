"""`[cmake.NAME]`: configure and build, in a directory that is always new.

An incremental build passes with an error in a file whose dependency nobody declared, and an old CMakeCache.txt keeps
an option's default that the change altered.
"""

import re
from pathlib import Path

from seatrial.config.settings import CMake, as_text
from seatrial.host import logs, toolchain
from seatrial.model.facts import Facts
from seatrial.steps.absent import machine_faults
from seatrial.steps.workspace import Workspace


def observe(step: CMake, work: Workspace) -> Facts:
    # A project may default to one download directory for all its builds, which would give base head's dependencies.
    defines = {"FETCHCONTENT_BASE_DIR": str(work.out / "_deps")}
    if step.config:
        defines["CMAKE_BUILD_TYPE"] = step.config
    defines |= {key: work.expand(as_text(value, "ON", "OFF")) for key, value in step.define.items()}
    generator = step.generator or work.env.get("CMAKE_GENERATOR") or (toolchain.find("ninja", work.env) and "Ninja")
    configure = ["cmake", "-S", str(work.src / work.expand(step.source)), "-B", str(work.out)]
    configure += ["-G", generator] if generator else []
    with machine_faults():
        work.run("configure", configure + [f"-D{key}={value}" for key, value in defines.items()])
        if step.targets != ():
            build = ["cmake", "--build", str(work.out), "--parallel", str(work.cpus)]
            build += ["--config", config] if (config := configuration(read_cache(work.out))) else []
            work.run("build", build + (["--target", *step.targets] if step.targets else []))
    return Facts()


def read_cache(build: Path) -> dict[str, str]:
    entries = (re.fullmatch(r"(\w+):\w+=(.*)", line) for line in logs.lines(build / "CMakeCache.txt"))
    return {entry[1]: entry[2] for entry in entries if entry}


def configuration(cache: dict[str, str]) -> str:
    """The one that is built and tested: the build type, else the first of a multi-config generator."""
    return cache.get("CMAKE_BUILD_TYPE") or cache.get("CMAKE_CONFIGURATION_TYPES", "").partition(";")[0]
