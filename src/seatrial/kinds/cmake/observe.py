"""Configures and builds a CMake project, in a new directory unless the step is `incremental` or the run is partial.

An incremental build passes with an error in a file whose dependency nobody declared, and an old CMakeCache.txt keeps an
option's default that the change altered.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from seatrial.builds import build_tree, compiler_cache, debug_info, fingerprints, kept_tree, preset, venv
from seatrial.builds.absent import machine_faults
from seatrial.config.patterns import path_matcher
from seatrial.diagnostics import builds as build_output
from seatrial.host import cache, identity, system, toolchain
from seatrial.kinds.cmake import third_party
from seatrial.kinds.cmake.settings import CMake
from seatrial.model.diagnostic import Diagnostic
from seatrial.model.observation import Observation
from seatrial.workspace import Workspace
from seatrial.workspace.failures import StepFailed

# This file exists only while no build is under way, and holds digests of the last build's settings and tools.
_FINISHED = "seatrial-finished.txt"


def observe(step: CMake, work: Workspace) -> Observation:
    """Configure and build the project, after providing its third-party tree if it has one."""
    with machine_faults(), compiler_cache.activated(step, work, work.out, step.define) as env:
        build = _Build(step, work, env)
        try:
            if build.is_kept_whole:
                work.notes.remarks.append("kept")
            elif step.third_party:
                third_party.provide(step.third_party, work, build.settings, build.configure, build.make)
            else:
                build.configure({})
            if step.targets != ():
                build.make(step.targets or ())
        except StepFailed:
            # A build that was cut short may have left half a file with a new time.
            if all(ended.how == "exited" for ended in work.exits):
                build.finish()
            raise
        warnings = build.finish()
    if build.is_incremental and not build.is_kept_whole:
        work.notes.remarks.append("incremental")
        work.notes.notices.append("was built incrementally, so a file whose dependency is undeclared may be stale")
    return Observation(diagnostics=warnings)


class _Build:
    """One step's CMake build directory, which is reused only if its settings and tools are unchanged."""

    def __init__(self, step: CMake, work: Workspace, env: Mapping[str, str]) -> None:
        self._step, self._work, self._env = step, work, env
        finished = work.out / _FINISHED
        self._earlier_stamp = finished.read_text(errors="replace") if finished.exists() else None
        finished.unlink(missing_ok=True)
        variables = fingerprints.build_variables(work.env)
        variables |= {name: work.env[system.variable(name)] for name in (*work.variant_variables, *step.env)}
        assignments = (f"{name}={value}" for name, value in variables.items())
        words = (*_configure_arguments(step, work), *assignments, work.default_python or "")
        # This digest holds no path of a side, so equal settings give the same one on both sides.
        self.settings = fingerprints.digest([work.portable(word) for word in words])
        self._stamp = ""
        self.is_incremental = bool(self._earlier_stamp and self._earlier_stamp.startswith(self.settings))
        has_third_party = third_party.is_in_place(step.third_party, work)
        self.is_kept_whole = has_third_party and kept_tree.may_keep_whole(work, work.out)
        self._objects = None
        if self.is_kept_whole:
            self.note_configured()
            self._stamp = self._earlier_stamp or self.settings
        elif work.kept and not self.is_incremental:
            work.kept.remove_written()
            self._objects = kept_tree.Objects(work, work.out) if has_third_party else None

    def configure(self, more: Mapping[str, Path]) -> None:
        """Configure the build with the extra cache variables `more`.

        The directory is emptied first, unless an earlier incremental build had the same settings and tools.
        """
        work = self._work
        self._stamp = ""
        if self.is_incremental:
            (work.out / "CMakeCache.txt").unlink(missing_ok=True)
        else:
            cache.empty(work.out)
            if self._objects:
                self._objects.put_back_downloads()
        # The arguments name the variant's Python, so its environment has to exist first.
        if self._step.venv is None and work.default_python:
            venv.create(work, work.default_python, venv.for_variants_python(work))
        defines = [f"-D{name}={path.as_posix()}" for name, path in more.items()]
        work.run("configure", ["cmake", *_configure_arguments(self._step, work), *defines], env=self._env)
        self.note_configured()
        self._stamp = self.settings + fingerprints.digest((work.notes.tools, more))
        if self.is_incremental and self._stamp != self._earlier_stamp:
            self.is_incremental = False
            self.configure(more)

    def note_configured(self) -> None:
        """Record the preset and the tools with which the directory has been configured."""
        work = self._work
        if self._step.preset:
            preset.remember(work.out, work.expand(self._step.preset))
        work.notes.tools |= build_tree.tool_identities(work.out)
        if python := work.venv or (work.default_python and venv.for_variants_python(work)):
            work.notes.tools["Python"] = identity.environment(Path(python), work.side)["Python"]

    def make(self, targets: Sequence[str], label: str = "build") -> None:
        """Build the targets, or all if none are given. Raise StepFailed if the build fails."""
        work = self._work
        if self._objects and self._objects.put_back():
            work.notes.remarks.append("objects kept")
        argv = ["cmake", "--build", str(work.out), "--parallel", str(work.cpus)]
        argv += build_tree.config_flag(build_tree.read_cache(work.out))
        argv += ["--target", *targets] if targets else []
        # As when configuring, the preset's values win.
        env = {**self._env, **preset.variables(work, work.out, self._env)}
        work.run(label, argv, env=env | build_output.variables({**work.env, **env}))

    def finish(self) -> tuple[Diagnostic, ...]:
        """Return the build's warnings, and record its directory for partial runs and incremental builds."""
        step, work = self._step, self._work
        warnings = build_output.remembered_warnings(work, work.out)
        if step.incremental and self._stamp:
            (work.out / _FINISHED).write_text(self._stamp)
        if self._stamp:
            work.record_output(kept_tree.identity(work, work.out))
        # Only the side that builds a shared tree sees the warnings of its sources.
        is_third_party = path_matcher(step.third_party.inputs if step.third_party else ())
        return tuple(warning for warning in warnings if not is_third_party(warning.path))


def _configure_arguments(step: CMake, work: Workspace) -> list[str]:
    """Return cmake's arguments for configuring: the directories, the preset or generator, and the defines."""
    # A project may default to one download directory for all its builds, which would give base head's dependencies.
    defines = {"FETCHCONTENT_BASE_DIR": f"{work.out.as_posix()}/_deps", "CMAKE_EXPORT_NO_PACKAGE_REGISTRY": "ON"}
    defines |= debug_info.defines(work)
    if step.config:
        defines["CMAKE_BUILD_TYPE"] = step.config
    if step.venv is None and work.default_python:
        program = toolchain.python(venv.for_variants_python(work)).as_posix()
        defines |= {f"{prefix}_EXECUTABLE": program for prefix in ("Python", "Python3", "PYTHON")}
    arguments = ["-S", str(work.src / work.expand(step.source)), "-B", str(work.out)]
    generator = step.generator
    if step.preset:
        arguments += ["--preset", work.expand(step.preset)]
    elif generator is None:
        generator = work.env.get("CMAKE_GENERATOR") or (toolchain.find("ninja", work.env) and "Ninja")
    arguments += ["-G", generator] if generator else []
    arguments += [f"-D{name}={value}" for name, value in defines.items()]
    return arguments + build_tree.define_flags(work, step.define)
