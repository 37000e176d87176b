"""Runs git so that it writes nothing to the user's repository, and runs none of its hooks or monitors."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from seatrial.host import environment, helper, signals, system, toolchain
from seatrial.model.errors import Unavailable, UsageError
from seatrial.model.folder import FILE_NAME

TIMEOUT = 3600
GITLINK = "160000"
# Other work to do while git runs.
Meanwhile = Callable[[], None] | None

_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "gc.auto=0",
    # Only Windows reads this setting. A slot's paths are longer than the user's own.
    "core.longpaths=true",
)
_VARIABLES = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}


class GitError(Unavailable):
    """A git command has failed."""

    def __init__(self, message: str, code: int | None = None, output: bytes = b"") -> None:
        """Keep git's exit code in `code`, and its standard output in `output`."""
        super().__init__(message)
        self.code, self.output = code, output


class TooLong(Exception):
    """git has printed more bytes than the caller allows."""


def git(
    directory: Path,
    *args: str,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    config: tuple[str, ...] = (),
    most: int | None = None,
    meanwhile: Meanwhile = None,
) -> bytes:
    """Run git in the directory and return its standard output, or raise GitError if it fails.

    Past `most` bytes of output git is ended, and TooLong raised. `meanwhile` is called once git has started.
    """
    settings = [word for setting in _SETTINGS + config for word in ("-c", setting)]
    variables = {**environment.inherited(), **_VARIABLES, **(env or {})}
    # Left to itself, Windows would prefer a git.exe of the change's.
    if not (program := toolchain.find("git", variables)):
        raise Unavailable("git is not on PATH; install it, for example with: apt install git")
    argv = [program, "-C", str(directory), *settings, *args]
    try:
        done = _run(argv, variables, stdin, most, meanwhile)
    except subprocess.TimeoutExpired:
        raise Unavailable(f"git {args[0]} did not finish within {TIMEOUT} s in {directory}") from None
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip()[-2000:] or system.describe_crash(done.returncode) or ""
        raise GitError(f"git {args[0]} failed in {directory}: {cause}", done.returncode, done.stdout)
    return done.stdout


def _run(
    argv: list[str], env: Mapping[str, str], stdin: bytes, most: int | None, meanwhile: Meanwhile
) -> subprocess.CompletedProcess[bytes]:
    """Run git to its end, and return its exit code and output.

    The wait is in short turns, between which Ctrl-C and the limit of `most` bytes of output take effect.
    """
    deadline = time.monotonic() + TIMEOUT
    with ExitStack() as stack:
        # communicate() sends no more input once it has timed out, so both ends that can be long are files.
        source, sink = (stack.enter_context(tempfile.TemporaryFile()) if used else None for used in (stdin, most))
        if source:
            source.write(stdin)
            source.seek(0)
        process = stack.enter_context(helper.started(argv, env, source, sink))
        if meanwhile:
            meanwhile()
        while True:
            with suppress(subprocess.TimeoutExpired):
                output, errors = process.communicate(timeout=0.1)
            if sink and most and os.fstat(sink.fileno()).st_size > most:
                raise TooLong
            if process.returncode is not None:
                break
            signals.checkpoint()
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired(argv, TIMEOUT)
        if sink:
            sink.seek(0)
        return subprocess.CompletedProcess(argv, process.returncode, sink.read() if sink else output, errors)


def identity(name: str) -> dict[str, str]:
    """Return the author and committer variables with which git can commit where nobody has configured it."""
    fields = {"NAME": name, "EMAIL": "seatrial@example.invalid"}
    return {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in fields.items()}


class Repo(Struct, frozen=True, kw_only=True):
    """A git repository, given by its work tree and git directories, in which commands can be run."""

    top: Path
    git_dir: Path
    common_dir: Path
    # This is the project's folder in the work tree, as `model/folder.py` defines it.
    folder: str = ""
    # This directory holds the objects of a snapshot and of a merge, and lists the repository's own as alternates.
    private_objects: Path | None = None

    @property
    def project(self) -> Path:
        """Return the directory of the project's seatrial.toml. What the cache keeps for a project is named after it."""
        return self.top / self.folder

    def in_folder(self, folder: str) -> "Repo":
        """Return this repository as seen from the project in another folder, or from its root with ""."""
        return structs.replace(self, folder=folder)

    def folders_above(self, directory: Path) -> list[str]:
        """Return the directory and its parents as folders, nearest first, as far as they lie below the project's."""
        here = directory.resolve()
        below = (one for one in (here, *here.parents) if self.project in one.parents)
        return [one.relative_to(self.top).as_posix() for one in below]

    def with_private_objects(self, objects: Path) -> "Repo":
        """Return this repository with its new objects going to `objects`, which several repositories can share."""
        alternates, own = objects / "info" / "alternates", os.fsencode(self.common_dir / "objects") + b"\n"
        alternates.parent.mkdir(parents=True, exist_ok=True)
        with alternates.open("a+b") as file:
            file.seek(0)
            if own not in file.readlines():
                file.write(own)
        return structs.replace(self, private_objects=objects)

    def git(self, *args: str, env: Mapping[str, str] | None = None, **options: Any) -> bytes:
        """Run git in this repository and return its standard output. The options are those of the function `git`."""
        # Naming both overrides `core.worktree`, which in the kept clone of a removed submodule points nowhere.
        location = {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(self.top)}
        config: tuple[str, ...] = ()
        if self.private_objects:
            location["GIT_OBJECT_DIRECTORY"] = str(self.private_objects)
            # Git LFS stores every file that git reads, and a clone finds them in the `lfs` beside each alternate.
            config = (f"lfs.storage={self.private_objects.with_name('lfs')}",)
        return git(self.top, *args, env={**location, **(env or {})}, config=config, **options)

    def line(self, *args: str, **options: Any) -> str:
        """Run git and return its whole output as text, without the final newline."""
        return os.fsdecode(self.git(*args, **options)).removesuffix("\n")

    def ask(self, *args: str) -> str | None:
        """Run git and return its output as text, or None if it fails. Use it where failure is an answer."""
        try:
            return self.line(*args)
        except GitError:
            return None

    def commit(self, ref: str) -> str | None:
        """Return the id of the commit that `ref` names, or None if there is no such commit."""
        return self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")


def find_repo(directory: Path) -> Repo:
    """Return the repository whose work tree holds the directory, or raise UsageError if there is none.

    The project is the nearest at or above the directory that has a seatrial.toml, or else the whole repository.
    """
    try:
        found = git(directory, "rev-parse", "--show-toplevel", "--absolute-git-dir", "--git-common-dir")
    except GitError as error:
        if "not a git repository" in str(error) or "must be run in a work tree" in str(error):
            raise UsageError(
                f"{directory} is not in a git checkout; run seatrial in your project, or try: seatrial demo"
            ) from None
        raise
    top, git_dir, common_dir = os.fsdecode(found).removesuffix("\n").split("\n")
    repo = Repo(top=Path(top), git_dir=Path(git_dir), common_dir=(directory / common_dir).resolve())
    folders = (folder for folder in repo.folders_above(directory) if os.path.lexists(repo.top / folder / FILE_NAME))
    return repo.in_folder(next(folders, ""))
