"""Keeps a step's Python from importing the wrong copy of the project, and starts the other guards of this package.

SEATRIAL_GUARD names a file of settings, which builds/guard.py writes and describes. What is refused here is also added
to a file beside it, so that it counts even where the project catches the error. This module is loaded at every start
of Python, so it imports nothing that Python has not loaded by then.
"""

from __future__ import annotations

import marshal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

# This directory has to be on PYTHONPATH for the guard to start.
STARTUP = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
PROBES = os.path.dirname(os.path.realpath(STARTUP))
SITE_NAMES = {"site-packages", "dist-packages"}
# One of these files is written when a virtual environment, or one of conda's, is made.
ENVIRONMENT_MARKS = ("pyvenv.cfg", os.path.join("conda-meta", "history"))
# Writes are watched only once one of these modules is imported, since an audit hook slows all that a process does.
INSTALLERS = {"pip", "installer", "uv", "conda", "setuptools.command.install", "setuptools.command.develop"}


def is_within(path: str, directory: str) -> bool:
    """Return whether the path is the directory or lies below it."""
    return os.path.normcase(path + os.sep).startswith(os.path.normcase(os.path.join(directory, "")))


def is_in_site_packages(path: str) -> bool:
    return not SITE_NAMES.isdisjoint(path.split(os.sep))


def text_of(*parts: str) -> str:
    """Return a file's text, or nothing if it cannot be read."""
    try:
        with open(os.path.join(*parts), encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def names_in(directory: str) -> list[str]:
    """Return the names in a directory, or an empty list if it cannot be listed."""
    try:
        return os.listdir(directory)
    except OSError:
        return []


def distribution_of(metadata_directory: str) -> str:
    """Return the name of the distribution that a .dist-info or .egg-info describes, in lower case with underscores."""
    return os.path.splitext(metadata_directory)[0].partition("-")[0].lower().replace(".", "_")


class Run:
    """Holds the guard's settings, and the operations that the guards of imports and of installs share."""

    def __init__(self, file: str) -> None:
        self.file = file
        with open(file, "rb") as stream:
            self.settings: dict[str, Any] = marshal.loads(stream.read())

    def refuse(self, message: str) -> str:
        """Record a refusal in the file that seatrial reads, and return the text for the caller's error."""
        if "SEATRIAL_GUARD_TRIAL" in os.environ:
            message = (
                "a command or script of this step replaces or ignores PYTHONPATH; let it add to that variable, "
                f"as in PYTHONPATH=tests:$PYTHONPATH. In a trial without it, {message}"
            )
        with open(f"{self.file}.refused", "a", encoding="utf-8", errors="replace") as file:
            file.write(f"{message}\n")
        return f"seatrial: {message}"

    def owns_path(self, path: str) -> bool:
        """Return whether the path lies in a directory that seatrial made for this side or this run."""
        return any(is_within(path, directory) for directory in self.settings["own"])

    def is_new(self, path: str) -> bool:
        """Return whether the file was written after this run began."""
        return os.path.exists(path) and bool(os.stat(path).st_mtime > self.settings["began"])

    def owns_environment(self, prefix: str) -> bool:
        """Return whether the environment at `prefix` lies in the run's directories or was made during the run."""
        prefix = os.path.realpath(prefix)
        return self.owns_path(prefix) or any(self.is_new(os.path.join(prefix, mark)) for mark in ENVIRONMENT_MARKS)


class ImportGuard:
    """Decides whether a module is the project's and yet comes from another place than the side under test."""

    def __init__(self, run: Run) -> None:
        self._run, self._settings = run, run.settings
        self._repo: str = run.settings["repo"]
        self._library = os.path.dirname(os.path.realpath(os.__file__))
        prefixes = {os.path.realpath(prefix) for prefix in (sys.prefix, sys.base_prefix)}
        self._prefixes_in_repo = [prefix for prefix in prefixes if not is_within(self._repo, prefix)]
        # What installs have put on sys.path. The rest of it is what the command asks for.
        asked = {os.path.abspath(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep)}
        self._installed_path = set(sys.path) - asked
        self._real_directories: dict[str, str] = {}
        self._listings: dict[str, list[str]] = {}
        self._old_installs: dict[tuple[str, str], bool] = {}
        # Each of these is a package's name and the real path of its directory, whose files may all be imported.
        self._cleared_packages: set[tuple[str, str]] = set()

    def _real_directory(self, directory: str) -> str:
        """Return the directory's real path, with one system call where that of its parent is known."""
        if directory not in self._real_directories:
            parent, name = os.path.split(directory)
            # On Windows, realpath also follows junctions and spells out short names.
            is_plain = os.name == "posix" and name.isidentifier() and not os.path.islink(directory)
            real = os.path.join(self._real_directory(parent), name) if is_plain else os.path.realpath(directory or ".")
            self._real_directories[directory] = real
        return self._real_directories[directory]

    def why_refused(self, name: str, origin: str) -> str | None:
        """Return why the module must not be imported from the file `origin`, or None if it may be."""
        directory, base = os.path.split(origin)
        if os.path.islink(origin):
            directory, real_base = os.path.split(os.path.realpath(origin))
        else:
            directory, real_base = self._real_directory(directory), base
        package = (name if base.startswith("__init__.") else name.rpartition(".")[0], directory)
        if package in self._cleared_packages:
            return None
        file = os.path.join(directory, real_base)
        is_installed = is_in_site_packages(file)
        if is_within(file, PROBES) or (is_within(file, self._library) and not is_installed):
            return None
        # Find the entry of sys.path that the module comes from.
        root = file
        for _ in range(name.count(".") + 1 + base.startswith("__init__.")):
            root = os.path.dirname(root)
        remedy = 'name a wheel step in "venv", or point PYTHONPATH into {src} with "env"'
        if is_within(file, self._repo) and not is_installed and not self._run.owns_path(file):
            if self._may_use_checkout(file, root):
                return None
            relative = os.path.relpath(file, self._settings["project"]).replace(os.sep, "/")
            return f"Python took {relative} from your own checkout, and not from the side under test; {remedy}"
        key = (root, name.partition(".")[0])
        if key not in self._old_installs:
            self._old_installs[key] = self._is_old_install(*key, file)
        if self._old_installs[key]:
            return f"Python took {name} from an old install, {file}, and not from the side under test; {remedy}"
        if package[0]:
            self._cleared_packages.add(package)
        return None

    def _is_asked_for(self, root: str) -> bool:
        """Return whether the command itself, and not an install, put the directory `root` on sys.path."""
        entries = (entry for entry in sys.path if isinstance(entry, str) and entry not in self._installed_path)
        return any(os.path.realpath(entry or ".") == root for entry in (os.path.dirname(_main_script()), *entries))

    def _is_tracked(self, file: str) -> bool:
        """Return whether the side under test also has this file of the user's checkout."""
        return os.path.isfile(os.path.join(self._settings["src"], os.path.relpath(file, self._settings["project"])))

    def _is_in_environment(self, file: str) -> bool:
        """Return whether the file belongs to this Python's environment in the checkout, or is a script of any venv.

        Neither is a part of the project.
        """
        is_script = os.path.isfile(os.path.join(os.path.dirname(os.path.dirname(file)), "pyvenv.cfg"))
        return is_script or any(is_within(file, prefix) for prefix in self._prefixes_in_repo)

    def _may_use_checkout(self, file: str, root: str) -> bool:
        """Return whether this file may be imported although it lies in the user's checkout.

        It may if it belongs to an environment or to an untracked tool, or if the step asks for it through {repo}. In
        the last two cases, Python is also stopped from writing bytecode.
        """
        if self._is_in_environment(file):
            return True
        script = _main_script()
        is_deliberate = self._settings["names_repo"] and (
            self._is_asked_for(root) or self._run.owns_environment(sys.prefix)
        )
        # A program that git ignores, such as an SDK's compiler, may be kept in the checkout with its own modules.
        is_tool = (
            is_within(script, self._repo)
            and not (self._run.owns_path(script) or self._is_in_environment(script) or is_in_site_packages(script))
            and not (self._is_tracked(script) or self._is_tracked(file))
        )
        if is_deliberate or is_tool:
            sys.dont_write_bytecode = True
        return bool(is_deliberate or is_tool)

    def _is_old_install(self, root: str, top: str, file: str) -> bool:
        """Return whether the top-level module `top` in `root` is a copy of the project that this run did not install.

        A shared name is not enough: the metadata or the files have to show that it is the project's module.
        """
        is_from_index = any(is_within(root, venv) for venv in self._settings["venvs_without_project"])
        if self._run.owns_path(root) and not is_from_index:
            return False
        places = self._settings["modules"].get(top, ())
        owner = self._owning_metadata(root, top, among_all=bool(places))
        if owner is None:
            is_found_by_install = bool(places) and not is_from_index and not self._is_asked_for(root)
            return (
                is_found_by_install
                and not self._run.is_new(file)
                and any(is_in_site_packages(file) or self._is_copy(place, root, least=1) for place in places)
            )
        source = text_of(root, owner, "direct_url.json")
        is_the_projects = distribution_of(owner) in self._settings["distributions"]
        if is_from_index:
            return is_the_projects and not source
        if self._run.is_new(os.path.join(root, owner)):
            return False
        return (
            is_the_projects
            or ('"dir_info"' in source and any(f"{self._settings['repo_url']}{end}" in source for end in '"/'))
            or any(self._is_copy(os.path.join(place, top), os.path.join(root, top), least=3) for place in places)
        )

    def _owning_metadata(self, root: str, top: str, *, among_all: bool) -> str | None:
        """Return the name of the .dist-info or .egg-info in `root` that lists the top-level module, or None.

        The project's own distributions are always searched, and the others only with `among_all`.
        """
        if root not in self._listings:
            found = names_in(root) if is_in_site_packages(root) else []
            self._listings[root] = [name for name in found if name.endswith((".dist-info", ".egg-info"))]
        own = self._settings["distributions"]
        candidates = [name for name in self._listings[root] if among_all or distribution_of(name) in own]
        for name in sorted(candidates, key=lambda name: distribution_of(name) not in (top.lower(), *own)):
            record = f"\n{text_of(root, name, 'RECORD')}"
            is_listed = f"\n{top}/" in record or f"\n{top}." in record
            if is_listed or top in text_of(root, name, "top_level.txt").split() or distribution_of(name) == top.lower():
                return name
        return None

    def _is_copy(self, place: str, directory: str, least: int) -> bool:
        """Return whether `directory` has most of the side's modules in `place`, and at least `least` of them."""
        place = os.path.join(self._settings["src"], place)
        ours = {
            name
            for name in names_in(place)
            if name.endswith(".py") or os.path.isfile(os.path.join(place, name, "__init__.py"))
        }
        shared = len(ours.intersection(names_in(directory)))
        return shared >= least and 2 * shared > len(ours)


def _main_script() -> str:
    """Return the real path of the script that this process runs, or an empty string if it runs none."""
    first = getattr(sys, "argv", None) or [""]
    return os.path.realpath(first[0]) if os.path.isfile(first[0]) else ""


def _watch_children(run: Run, subprocess: ModuleType) -> None:
    """Keep the guard in the programs that this Python starts, unless the step has a venv, with no old install."""
    if run.settings["uses_users_python"]:
        from .children import Children

        Children(run.file, run.settings).watch(subprocess)


def start(file: str) -> None:
    """Read the settings in `file`, and hook the import system so that it refuses wrong copies of the project."""
    # A process may outlive the slot, or run in a container that has the variable and not the file.
    if not os.path.isfile(file):
        return
    run = Run(file)
    imports, is_watching = ImportGuard(run), False
    # Every finder's answer passes through this function, also that of a finder which is put first later on.
    machinery: Any = sys.modules["_frozen_importlib"]
    plain_find_spec = machinery._find_spec

    def find_spec(name: str, *more: Any, **keywords: Any) -> ModuleSpec | None:
        """Find a module's spec as usual, but refuse a wrong copy, and start watching writes if it is an installer."""
        nonlocal is_watching
        spec: ModuleSpec | None = plain_find_spec(name, *more, **keywords)
        origin = getattr(spec, "origin", None) if getattr(spec, "has_location", False) else None
        if isinstance(origin, str) and (reason := imports.why_refused(name, origin)):
            raise ImportError(run.refuse(reason), name=name)
        if spec and name in INSTALLERS and not is_watching:
            is_watching = True
            from .installs import watch_writes

            watch_writes(run)
        if spec and spec.loader and name == "subprocess":
            vars(spec.loader)["exec_module"] = then_watch_children(spec.loader.exec_module)
        return spec

    def then_watch_children(execute: Callable[[ModuleType], None]) -> Callable[[ModuleType], None]:
        """Return a function that runs the module `subprocess` as `execute` does, and then wraps its Popen."""

        def execute_and_watch(module: ModuleType) -> None:
            """Run the module, and wrap its Popen."""
            execute(module)
            _watch_children(run, module)

        return execute_and_watch

    for module in filter(None, (machinery, sys.modules.get("importlib.util"))):
        vars(module)["_find_spec"] = find_spec
    if "subprocess" in sys.modules:
        _watch_children(run, sys.modules["subprocess"])
    script = _main_script()
    if is_within(script, run.settings["repo"]) and (reason := imports.why_refused("__main__", script)):
        run.refuse(reason)
