"""Puts ccache or sccache in front of CMake's compilers, set up so that the two sides share the cache."""

import json
import os
import posixpath
import re
import shlex
import socket
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from seatrial.builds import build_tree, fingerprints, wrappers
from seatrial.builds.settings import BuildStep
from seatrial.config.settings import Value, as_text
from seatrial.host import cache, cache_layout, environment, logs, remote_cache, toolchain
from seatrial.host.probe import probe
from seatrial.model.errors import Unavailable
from seatrial.model.job import Job
from seatrial.model.observation import NO_COMPILER_CACHE, CompilerCache
from seatrial.workspace import COMMAND_TIMEOUT, Workspace
from seatrial.workspace.failures import StepFailed

_LAUNCHERS = [f"CMAKE_{language}_COMPILER_LAUNCHER" for language in ("C", "CXX", "CUDA", "HIP", "OBJC", "OBJCXX")]
_TOOLS = ("ccache", "sccache")
_SERVER_START = 30
# ccache's direct mode checks only the headers that it saw last time, and not a new one that now hides one of them.
# It hashes this variable, and the slower mode that runs the preprocessor does not. An absent directory does no harm.
_SALT = "OBJCPLUS_INCLUDE_PATH"
_DECIDING = re.compile(
    r"(?:/|\.cmake|CMakeLists\.txt|Presets\.json|vcpkg[\w-]*\.json|conanfile\.\w+|\.toml|setup\.py"
    r"|(?:requirements|constraints)[\w./-]*\.txt)$"
)
_SOURCE = re.compile(r"\.(?:c|cc|cpp|cxx|cu|hip|mm?)$")
_NEVER_INCLUDED = re.compile(
    r"\.(?:py[ix]?|ipynb|md|rst|txt|html|css|js|json|ya?ml|toml|cfg|ini|lock|sh|bat|png|jpe?g|svg|gif|pdf|np[yz]|onnx)$"
)


def default_variables() -> dict[str, str]:
    """Return the variable that points ccache at seatrial's cache.

    Every job gets it, since a test may run the build again.
    """
    return {"CCACHE_DIR": str(cache_layout.entry("compiler", "ccache"))}


def _choose_tool(work: Workspace, defines: Mapping[str, Value]) -> tuple[list[str], str | None]:
    """Return the compiler launchers that the user names, and the installed cache to set up: ccache, sccache or None."""
    own = {name: work.env[name] for name in _LAUNCHERS if name in work.env}
    named = [Path(as_text(value)).stem for name, value in {**own, **defines}.items() if name in _LAUNCHERS]
    return named, next((name for name in (*named, *_TOOLS) if name in _TOOLS and toolchain.find(name, work.env)), None)


@contextmanager
def activated(step: BuildStep, work: Workspace, build: Path, defines: Mapping[str, Value]) -> Iterator[dict[str, str]]:
    """Set up the compiler cache for the block, and yield the variables for jobs that configure and compile in `build`.

    `defines` may name a launcher.
    """
    named, tool = _choose_tool(work, defines)
    if not work.caches:
        yield {"CCACHE_DISABLE": "1", "SCCACHE_RECACHE": "1"}
    elif not step.compiler_cache:
        yield {}
    elif tool is None:
        yield {}
        if not named and build_tree.compilers(build):
            work.notes.notices.append(NO_COMPILER_CACHE)
    else:
        program = toolchain.locate(tool, work.env)
        launchers = {} if named else dict.fromkeys(_LAUNCHERS, program)
        with (_ccache if tool == "ccache" else _sccache)(work) as variables:
            if not wrappers.CAN_RUN:
                yield launchers | variables
            elif tool == "ccache":
                yield dict.fromkeys(launchers, str(_write_launcher(work, program))) | variables | _behind_ccache(work)
            else:
                yield variables | _before_sccache(work, program, launchers)


def _write_wrapper(work: Workspace, name: str, command: str, *arguments: str) -> Path:
    """Write a script that runs this command of probes/compile.py, and return its path."""
    # No step's name holds a dot.
    script, side_header = work.out.parent / ".compiler" / name, work.out.parent / ".compiler" / "side.h"
    wrappers.write(script, probe("compile"), command, str(side_header), *arguments)
    if not side_header.exists():
        side_header.write_text(f"/* {fingerprints.digest(str(work.side))} */\n")
    return script


def _write_launcher(work: Workspace, program: str) -> Path:
    """Write a script that runs ccache except for CMake's trial compiles, and return its path.

    Those lie in directories with random names, so they could only miss, at several times the cost of compiling.
    """
    script = work.out.parent / ".compiler" / "launcher" / "ccache"
    trial = 'case $PWD in */CMakeFiles/CMakeScratch/*|*/CMakeFiles/CMakeTmp) exec "$@";; esac'
    wrappers.write_script(script, f'{trial}\nexec {shlex.quote(program)} "$@"')
    return script


def _behind_ccache(work: Workspace) -> dict[str, str]:
    """Return the variables with which the sides share objects. They hold also where the project starts ccache."""
    # The depend mode would skip the preprocessor, whose output decides what may be shared.
    variables = {"CCACHE_BASEDIR": str(work.side), "CCACHE_NODEPEND": "1"}
    for variable, command in (("CCACHE_PREFIX", "compile"), ("CCACHE_PREFIX_CPP", "preprocess")):
        # It goes by name, since ccache splits a prefix at spaces. A user's prefix, such as distcc, comes after it.
        script = _write_wrapper(work, f"seatrial-{command}", command)
        variables[variable] = f"{script.name} {work.env.get(variable, '')}".strip()
    return variables | wrappers.first_on("PATH", script.parent, work.env)


def _before_sccache(work: Workspace, program: str, launchers: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that put the probe in the place of sccache, also for a project that looks for it on PATH."""
    script = _write_wrapper(work, "sccache", "sccache", program)
    named = [name for name in _LAUNCHERS if Path(work.env.get(name, "")).stem == "sccache"]
    return dict.fromkeys([*launchers, *named], str(script)) | wrappers.first_on("PATH", script.parent, work.env)


def _record_hits(work: Workspace, tool: str, hits: int, misses: int) -> None:
    """Record the compiler cache's hits and misses for the step's report."""
    work.notes.compiler_cache = CompilerCache(tool, hits, misses) if hits + misses else None


def _unless_set(work: Workspace, variables: Mapping[str, str]) -> dict[str, str]:
    """Return the variables, each with the step's own value instead where its environment has one."""
    return {name: work.env.get(name, value) for name, value in variables.items()}


def _header_layout_digest(work: Workspace) -> str:
    """Return a digest that changes with whatever can bring a new header.

    That is a new file that may be included, a submodule, or the build's scripts or requirements.
    """
    files = work.files()
    # A source that is included can hide only another of the project's.
    namesakes = Counter(map(posixpath.basename, files))
    includable = [
        path
        for path in files
        if not _NEVER_INCLUDED.search(path) and (not _SOURCE.search(path) or namesakes[posixpath.basename(path)] > 1)
    ]
    return fingerprints.digest((includable, [(path, id) for path, id in files.items() if _DECIDING.search(path)]))


@contextmanager
def _ccache(work: Workspace) -> Iterator[dict[str, str]]:
    """Yield the variables that configure ccache, and record its hits and misses when the block ends."""
    cache.touch(Path(default_variables()["CCACHE_DIR"]))
    log = work.logs / "ccache.txt"
    try:
        # The working directory, which -g records, is left out of the hash. A base directory of the user's would make
        # `__FILE__` relative.
        yield _unless_set(work, {"CCACHE_NOHASHDIR": "1"}) | {
            "CCACHE_BASEDIR": "",
            "CCACHE_STATSLOG": str(log),
            _SALT: os.pathsep.join(
                filter(None, [work.env.get(_SALT), f"/nonexistent/seatrial/{_header_layout_digest(work)}"])
            ),
        }
    finally:
        seen = Counter(logs.lines(log) if log.exists() else ())
        _record_hits(work, "ccache", seen["direct_cache_hit"] + seen["preprocessed_cache_hit"], seen["cache_miss"])


@contextmanager
def _sccache(work: Workspace) -> Iterator[dict[str, str]]:
    """Run a private sccache server for the block, yield the variables that reach it, and record its hits and misses.

    The user's server would count others' compiles, and one that a job starts would outlive the job.
    """
    # A directory can have one server at a time, and a checkout has one run at a time.
    directory = cache_layout.entry("compiler", f"sccache-{work.side.parent.name}")
    cache.touch(directory)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # Its direct mode hashes absolute paths. Without that it hashes the preprocessed text, which both sides share.
    variables = _unless_set(work, {"SCCACHE_DIR": str(directory)})
    variables |= {"SCCACHE_SERVER_PORT": str(port), "SCCACHE_DIRECT": "false"}
    env = _server_environment(work) | variables
    env |= {"SCCACHE_START_SERVER": "1", "SCCACHE_NO_DAEMON": "1", "SCCACHE_IDLE_TIMEOUT": "0"}
    # To identify a compiler, the server runs it with its own variables, and those of the build on top.
    variables |= {name: work.env.get(name, "") for name in remote_cache.key_names()}
    log = work.logs / "sccache.log"
    job = Job(label="sccache", argv=("sccache",), cwd=Path(os.sep), env=env, log=log, timeout=10 * COMMAND_TIMEOUT)
    with closing(work.pool.start(job)) as server:
        deadline = time.monotonic() + _SERVER_START
        while not _listens(port):
            if server.poll(0.02) or time.monotonic() > deadline:
                raise Unavailable(
                    "sccache did not start; mend it, or set compiler-cache = false. It gets tokens only for a remote "
                    f"cache that SCCACHE_* variables in seatrial's own environment set up\nlog: {log}"
                )
        try:
            yield variables
        except StepFailed:
            _record_sccache_hits(work, variables)
            raise
        _record_sccache_hits(work, variables)


def _server_environment(work: Workspace) -> dict[str, str]:
    """Return the variables for sccache's server, with the keys of the remote cache that seatrial's environment names.

    A server with keys takes nothing from the step, whose `env` and `venv` could name another address or program.
    """
    remote, own = remote_cache.variables(), environment.inherited()
    if not remote:
        return dict(work.env)
    if toolchain.find("sccache", work.env) != toolchain.find("sccache", own):
        work.notes.notices.append("uses no remote cache, whose keys go only to the sccache on seatrial's own PATH")
        return dict(work.env)
    # The server's messages then go to its log, in which secrets are masked.
    own.pop("SCCACHE_ERROR_LOG", None)
    return own | {name: os.environ[name] for name in remote}


def _listens(port: int) -> bool:
    """Return whether a server accepts connections on this local port."""
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def _record_sccache_hits(work: Workspace, variables: Mapping[str, str]) -> None:
    """Ask the sccache server for its hits and misses, and record them for the step's report."""
    ended = work.attempt("count hits", ["sccache", "--show-stats", "--stats-format=json"], env=variables, quiet=True)
    with suppress(ValueError, KeyError):
        stats = json.loads(logs.tail(ended.log))["stats"]
        _record_hits(work, "sccache", *(sum(stats[kind]["counts"].values()) for kind in ("cache_hits", "cache_misses")))
