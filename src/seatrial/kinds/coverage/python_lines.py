"""Has coverage.py trace every Python of a suite, and gives each changed source its result.

probes/startup/_seatrial_coverage.py starts the tracing, and probes/read_coverage.py reads its data.
"""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from msgspec import Struct
from msgspec.json import decode

from seatrial.builds import pip_settings
from seatrial.builds.absent import machine_faults
from seatrial.host import toolchain
from seatrial.host.probe import probe
from seatrial.kinds.coverage.origins import Origins
from seatrial.kinds.coverage.settings import FileResult
from seatrial.kinds.coverage.source import Source
from seatrial.workspace import Workspace

VARIABLE = "SEATRIAL_COVERAGE"
# Earlier releases lose the data of child processes.
_COVERAGE = "coverage[toml]>=7.10.3,<8"
_CONFIG_FILES = (".coveragerc", ".coveragerc.toml", "setup.cfg", "tox.ini", "pyproject.toml")


class _Data(Struct, frozen=True):
    """What probes/read_coverage.py writes."""

    # The lines that ran, by the file that Python read them from.
    executed: dict[str, list[int]]
    # For each source that Python can parse, this maps every line of a statement to the statement's first.
    statements: dict[str, dict[int, int]]
    # These regexes exclude lines.
    exclusions: list[str]


class Tracing:
    """Collects which lines of the changed Python sources the suites run."""

    def __init__(self, sources: Sequence[Source], work: Workspace, src: Path) -> None:
        self._sources, self._work, self._src = sources, work, src
        self._origins = Origins(src, work.files())
        self._executed: dict[str | None, set[int]] = defaultdict(set)
        self._statements: dict[str, dict[int, int]] = {}
        self._exclusions: list[str] = []
        # Some suite has started a Python that was traced.
        self.has_data = False

    def directory(self, suite: str) -> Path:
        """Return the directory with a suite's coverage.py and data, which is the value of VARIABLE in its tests."""
        return self._work.out / "python" / suite

    @contextmanager
    def tracing(self, suite: str, of_suite: Workspace) -> Iterator[None]:
        """Trace the suite's Pythons during the block, and then read their data. No environment gains a package."""
        work, directory = self._work, self.directory(suite)
        (directory / "data").mkdir(parents=True)
        python = toolchain.find("python", of_suite.env) or toolchain.find("python3", of_suite.env) or work.python
        with machine_faults():
            install = [toolchain.uv(), "pip", "install", "--python", python, "--target", str(directory / "tool")]
            flags, env = pip_settings.for_uv(work.env, self._src)
            work.run("install coverage.py", [*install, *flags, _COVERAGE], cwd=self._src, env=env)
        (directory / "include.json").write_text(json.dumps(sorted(set(self._patterns()))))
        with _started_by(of_suite.venv, directory):
            yield
        request = {"src": str(self._src), "paths": [source.path for source in self._sources]}
        (directory / "request.json").write_text(json.dumps(request))
        self._write_base_config(directory / "config")
        (directory / "include.json").unlink()
        work.run("read coverage", [python, "-I", probe("read_coverage"), directory], cwd=directory / "config")
        data = decode((directory / "result.json").read_bytes(), type=_Data)
        for file, lines in data.executed.items():
            self._executed[self._origins.source_of(file)].update(lines)
        self._statements |= data.statements
        self._exclusions = data.exclusions
        self.has_data |= (directory / "started").exists()

    def results(self, wanted: Collection[str]) -> dict[str, FileResult]:
        """Return each source's result. One that is in no package that the tests import counts only if `wanted`."""
        return {source.path: self._result(source, source.path in wanted) for source in self._sources}

    def _result(self, source: Source, is_wanted: bool) -> FileResult:
        # A file that Python cannot parse has not run.
        statements = self._statements.get(source.path, {line: line for line in source.edited})
        changed = {statements[line]: line for line in reversed(source.edited) if line in statements}
        if not (is_wanted or any(path in self._executed for path in (source.path, *self._packages(source)))):
            why = "Python files that are neither shipped nor imported"
            return FileResult(unmeasured={why: tuple(sorted(changed.values()))} if changed else {})
        ran = {statements.get(line) for line in self._executed.get(source.path, ())}
        # coverage.py also excludes `...` and `if TYPE_CHECKING:`, which hide no code that could run.
        marks = [regex for regex in self._exclusions if not re.search(r"TYPE_CHECKING|\\\.\\\.\\\.", regex)]
        return FileResult(
            ran=tuple(sorted(line for first, line in changed.items() if first in ran)),
            missed=tuple(sorted(line for first, line in changed.items() if first not in ran)),
            new_marks=tuple(sorted({line for regex in marks for line in source.new_matches(regex)})),
        )

    def _packages(self, source: Source) -> list[str]:
        """Return the __init__.py of each package that holds the source."""
        candidates = (str(parent / "__init__.py") for parent in PurePosixPath(source.path).parents[:-1])
        return [path for path in candidates if path in self._work.files()]

    def _patterns(self) -> Iterator[str]:
        """Yield coverage.py's patterns for the sources and their packages, wherever they are installed."""
        for path in (path for source in self._sources for path in (source.path, *self._packages(source))):
            # A build may give the top package another name, and a pattern with brackets would match nothing.
            yield "*/" + re.sub(r"[^\w.-]", "?", path.rpartition("/")[2])

    def _write_base_config(self, directory: Path) -> None:
        """Write the base's files that can configure coverage.py, so that the change cannot add exclusions there."""
        directory.mkdir()
        base_paths = {file.base_path for file in self._work.changed_files()}
        head_paths = {file.head_path for file in self._work.changed_files()}
        for name in _CONFIG_FILES:
            if name in base_paths:
                argv = ["git", "cat-file", "blob", self._work.expand(f"{{base}}:./{name}")]
                content = self._work.attempt("read the base's settings", argv, quiet=True, captured=True).output
            elif name in head_paths or not (self._src / name).is_file():
                continue
            else:
                content = (self._src / name).read_bytes()
            (directory / name).write_bytes(content.removeprefix(b"\xef\xbb\xbf"))


@contextmanager
def _started_by(venv: Path | None, directory: Path) -> Iterator[None]:
    """Make a step's environment start the tracing, also in a process that has lost PYTHONPATH or all variables."""
    probes = str(probe("startup/_seatrial_coverage").parent)
    start = f"__import__('_seatrial_coverage').start({str(directory)!a})"
    files = [toolchain.site_packages(venv) / "00-seatrial-coverage.pth"] if venv else []
    try:
        for file in files:
            file.write_text(f"import sys; sys.path.append({probes!a}); {start}; sys.path.pop()\n")
        yield
    finally:
        for file in files:
            file.unlink(missing_ok=True)
