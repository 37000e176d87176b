"""Daily work with seatrial beside the same work by hand, in wall time and in CPU time.

    by_hand.py DIR [--projects nlopt libzip python networkx torch] [--rounds N] [--only MEASURE...]

| Measure | By hand | With seatrial |
|---|---|---|
| one-test | After a one-line edit, an incremental build and one test | `check -k TEST`, and again with no edit |
| first-error | An incremental build and `pytest -x` or its like, to the error | `check -x --no-base` |
| | The same after a clean build through ccache, or that of a wheel | `check -x` |
| later-error | `pytest -x`, to an error that comes after the tests are collected | `check -x` |
| full-check | After a one-line edit, an incremental build and the whole suite | `check`, with the base in the cache |

A full check's first error is also given without the time of either's builds.

The projects are nlopt and libzip from Debian, more-itertools as a wheel, NetworkX from its checkout, and a small model
whose tests import torch. By hand, each has a build directory without a compiler cache, or a Python environment. DIR
keeps all that between calls. The two take turns, and a figure is the median of the rounds' ratios. The first round of
each measure only warms the caches. A first error is in the first test or import, where seatrial's start weighs most.

The target ratios are 2 for one test (1.25 with torch), 1.5 for the first error and 1.25 for a full check. Most of
seatrial's extra time is its imports, its calls of git, and in a full check a new checkout and a question to the package
index. That question takes a tenth of a second less where the index lets uv cache its answers.

With PYTHONDONTWRITEBYTECODE set and an install without bytecode, each start also compiles seatrial, which
`uv tool install --compile-bytecode` avoids.
"""

import argparse
import os
import shlex
import shutil
import signal
import statistics
import subprocess
import sys
import tarfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

BIN, EXAMPLES = Path(sys.executable).parent, Path(__file__).parent.parent / "examples"
ERROR = "planted-by-the-benchmark"
RAISE = f'    raise ValueError("{ERROR}")\n'
GIT = "git -c user.name=benchmark -c user.email=benchmark@example.invalid"
NLOPT = "-DNLOPT_TESTS=ON -DNLOPT_GUILE=OFF -DNLOPT_OCTAVE=OFF -DNLOPT_MATLAB=OFF"
CLEAN_BUILD = """unset CCACHE_DISABLE; export CCACHE_DIR="$PWD/../ccache"
export CMAKE_C_COMPILER_LAUNCHER=ccache CMAKE_CXX_COMPILER_LAUNCHER=ccache
rm -rf ../clean && cmake -S . -B ../clean -G Ninja {} && cmake --build ../clean"""
AS_WHEEL = '[wheel.package]\nrequirements = ["pytest"]\n[pytest.unit]\nvenv = "package"\npaths = ["tests"]\n'
IN_PLACE = '[venv.tools]\nrequirements = ["pytest"]\n[pytest.unit]\nvenv = "tools"\npaths = ["networkx"]\n'
ONE_OF_NETWORKX = "networkx/classes/tests/test_graph.py::TestGraph::test_contains"
# A full check has a target only where the suite takes this many seconds by hand.
LONG_SUITE = 20
MODEL = """import torch


def train(steps, seed):
    torch.manual_seed(seed)
    model, inputs = torch.nn.Sequential(torch.nn.Linear(64, 256), torch.nn.Linear(256, 1)), torch.randn(256, 64)
    for _ in range(steps):
        model.zero_grad()
        loss = (model(inputs) - inputs[:, :1]).square().mean()
        loss.backward()
        for parameter in model.parameters():
            parameter.data -= 0.01 * parameter.grad
    return loss.item()
"""
MODEL_TESTS = """import pytest
from model import train


def test_learns():
    assert train(20, 0) < train(1, 0)


@pytest.mark.parametrize("seed", range(36))
def test_converges(seed):
    assert train(1500, seed) < 0.01
"""


@dataclass
class Project:
    """How to get a project, and what to edit and run in it."""

    fill: Callable[[Path], None]
    python: str
    packages: str
    configure: str
    build: str
    suite: str
    stop_early: str
    # The file to edit, and a harmless line that differs with a number.
    edited: str
    line: str
    measures: tuple[str, ...] = ("one-test", "first-error", "full-check")
    clean_build: str = "true"
    one_test: str = ""
    keyword: str = ""
    # A text in the edited file, and what is put after it to break the tests.
    broken: tuple[str, str] = "", ""
    # This is another such text, where the first test that fails comes only after some seconds.
    broken_later: str = ""
    one_test_target: float = 2.0


@dataclass
class Cost:
    wall: float
    cpu: float
    # In a check that was interrupted, this is the part that the steps before the suite took.
    builds: "Cost | None" = None

    def __add__(self, other):
        return Cost(self.wall + other.wall, self.cpu + other.cpu)

    def __sub__(self, other):
        return Cost(self.wall - other.wall, self.cpu - other.cpu)


def fill_nlopt(root):
    subprocess.run([EXAMPLES / "debian-source.sh", "nlopt", root.parent, "swig", "python3-dev", "g++"], check=True)
    shutil.copytree(root.parent / "source", root)
    shutil.copy(EXAMPLES / "nlopt/seatrial.toml", root)


def fill_libzip(root):
    subprocess.run([EXAMPLES / "debian-source.sh", "libzip", root.parent, "zlib1g-dev"], check=True)
    shutil.copytree(root.parent / "source", root)
    config = '[venv.tools]\nrequirements = ["cmake<4", "ninja"]\n[cmake.core]\nvenv = "tools"\n'
    (root / "seatrial.toml").write_text(config + '[ctest.unit]\nbuild = "core"\n')


def fill_from_source_release(name, version, config, root):
    download = [BIN / "pip", "download", "-q", "--no-deps", "--no-binary", name, "--dest", root.parent]
    subprocess.run([*download, f"{name}=={version}"], check=True)
    with tarfile.open(root.parent / f"{name}-{version}.tar.gz") as archive:
        archive.extractall(root.parent, filter="data")
    (root.parent / f"{name}-{version}").rename(root)
    (root / "seatrial.toml").write_text(config)


def fill_torch(root):
    root.mkdir()
    config = '[venv.tools]\nrequirements = ["pytest", "torch==2.13.0"]\n[pytest.unit]\nvenv = "tools"\n'
    for name, text in {"model.py": MODEL, "test_model.py": MODEL_TESTS, "seatrial.toml": config}.items():
        (root / name).write_text(text)


PYTEST = {"python": sys.executable, "configure": "true", "build": "true", "line": "EDIT = {}\n"}
CTEST = {
    "build": "cmake --build ../build",
    "suite": f"ctest --test-dir ../build -j {os.cpu_count()}",
    "stop_early": f"ctest --test-dir ../build -j {os.cpu_count()} --stop-on-failure --output-on-failure",
    "line": "int edit_{0}(void) {{ return {0}; }}\n",
}
PROJECTS = {
    "nlopt": Project(
        fill=fill_nlopt,
        python="/usr/bin/python3",
        packages="'cmake>=3.21,<4' ninja 'numpy<2'",
        configure=f"cmake -S . -B ../build -G Ninja {NLOPT}",
        clean_build=CLEAN_BUILD.format(NLOPT),
        one_test="ctest --test-dir ../build -R '^testopt_algo0_obj0$'",
        keyword="testopt_algo0_obj0",
        edited="src/api/options.c",
        broken=("nlopt_create(nlopt_algorithm algorithm, unsigned n)\n{\n", f'puts("{ERROR}"); exit(1);\n'),
        **CTEST,
    ),
    "libzip": Project(
        fill=fill_libzip,
        python=sys.executable,
        packages="'cmake<4' ninja",
        configure="cmake -S . -B ../build -G Ninja",
        edited="lib/zip_close.c",
        measures=("full-check",),
        **CTEST,
    ),
    "python": Project(
        fill=partial(fill_from_source_release, "more_itertools", "10.8.0", AS_WHEEL),
        packages="pytest --editable .",
        clean_build="uv build --wheel -o ../dist && uv pip install --reinstall --target ../installed ../dist/*.whl",
        one_test="pytest -q tests/test_more.py::ChunkedTests::test_even",
        keyword="tests/test_more.py::ChunkedTests::test_even",
        suite="pytest -q tests",
        stop_early="pytest -q -x tests",
        edited="more_itertools/more.py",
        broken=("    iterator = iter(partial(take, n, iter(iterable)), [])\n", RAISE),
        **PYTEST,
    ),
    "networkx": Project(
        fill=partial(fill_from_source_release, "networkx", "3.5", IN_PLACE),
        packages="pytest",
        one_test=f"pytest -q {ONE_OF_NETWORKX}",
        keyword=ONE_OF_NETWORKX,
        suite="pytest -q networkx",
        stop_early="pytest -q -x networkx",
        edited="networkx/classes/graph.py",
        broken=(
            "        self.graph = self.graph_attr_dict_factory()  # dictionary for graph attributes\n",
            "    " + RAISE,
        ),
        broken_later="    def remove_node(self, n):\n",
        measures=("one-test", "first-error", "later-error", "full-check"),
        **PYTEST,
    ),
    "torch": Project(
        fill=fill_torch,
        packages="pytest torch==2.13.0",
        one_test="pytest -q test_model.py::test_learns",
        keyword="test_learns",
        suite="pytest -q",
        stop_early="pytest -q -x",
        edited="model.py",
        broken=("    torch.manual_seed(seed)\n", RAISE),
        one_test_target=1.25,
        **PYTEST,
    ),
}


class Bench:
    """One project's repository, with the tools for working by hand and seatrial's cache beside it."""

    def __init__(self, project, directory):
        self.project, self.root = project, directory / "repository"
        unwanted = ("CCACHE_", "SEATRIAL_", "PYTHONDONTWRITEBYTECODE")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
        self.env |= {"SEATRIAL_CACHE": str(directory / "cache"), "XDG_DATA_HOME": str(directory)}
        self.env |= {"PATH": f"{BIN}:{self.env['PATH']}", "OMP_NUM_THREADS": "1"}
        self.own_env = self.env | {"PATH": f"{directory}/tools/bin:{self.env['PATH']}", "CCACHE_DISABLE": "1"}
        if not (directory / "ready").exists():
            shutil.rmtree(self.root, ignore_errors=True)
            directory.mkdir(parents=True, exist_ok=True)
            project.fill(self.root)
            self.by_hand(f"{GIT} init -b main && {GIT} add -A -f && {GIT} commit -m Start && {GIT} switch -c edit")
            (self.root / ".git/info/exclude").write_text("__pycache__\n")
            self.by_hand(f"uv venv --clear --no-project --python {project.python} ../tools")
            self.by_hand(f"uv pip install --python ../tools {project.packages} && {project.configure}")
            (directory / "ready").touch()
        self.by_hand(f"{GIT} reset --hard")
        self.original = (self.root / project.edited).read_text()

    def edit(self, *, breaks=False, later=False):
        """Give the edited file a line that no cache has seen, and a fault if it is to break the tests."""
        anchor, fault = self.project.broken
        anchor = self.project.broken_later if later else anchor
        assert anchor in self.original
        text = self.original.replace(anchor, anchor + fault) if breaks else self.original
        (self.root / self.project.edited).write_text(text + self.project.line.format(time.time_ns() % 10**9))

    def by_hand(self, command, until=None):
        return self.cost(["sh", "-c", command], self.own_env, until)

    def seatrial(self, *words, until=None):
        return self.cost([BIN / "seatrial", "check", "--device", "none", *words], self.env, until)

    def cost(self, argv, env, until):
        """Return what the command takes to pass, or to print the text `until`, at which it is interrupted."""
        began, before, lines, moments = time.perf_counter(), sum(os.times()[2:4]), [], []
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "errors": "replace"}
        with subprocess.Popen(argv, cwd=self.root, env=env, start_new_session=True, **pipes) as process:
            for line in process.stdout:
                lines.append(line)
                if until and (until in line or line.endswith("head  ...\n")):
                    moments.append(Cost(time.perf_counter() - began, cpu_so_far(process.pid)))
                if until and until in line:
                    *starts, cost = moments
                    cost.builds = starts[-1] - starts[0] if starts else None
                    os.killpg(process.pid, signal.SIGINT)
                    process.communicate()
                    return cost
        if process.returncode or until:
            sys.exit(f"{shlex.join(map(str, argv))} did not do what was to be measured:\n{''.join(lines[-40:])}")
        return Cost(time.perf_counter() - began, sum(os.times()[2:4]) - before)


def cpu_so_far(pid):
    """Return the CPU seconds of a running process and all its descendants, alive or not."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    seconds = sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            seconds += sum(cpu_so_far(child) for child in children.read_text().split())
    return seconds


def one_test(bench):
    project = bench.project
    bench.edit()
    peer = bench.by_hand(f"{project.build} && {project.one_test}")
    edited, unedited = (bench.seatrial("-k", project.keyword) for _ in range(2))
    return {"one test": (peer, edited), "one test, no edit": (peer, unedited)}


def first_error(bench):
    project = bench.project
    bench.edit(breaks=True)
    build, tests = bench.by_hand(project.build), bench.by_hand(project.stop_early, until=ERROR)
    no_base = bench.seatrial("-x", "--no-base", until=ERROR)
    # Without another edit, only seatrial's compiler cache would have seen the file.
    bench.edit(breaks=True)
    clean_build, full = bench.by_hand(project.clean_build), bench.seatrial("-x", until=ERROR)
    return {
        "first error, --no-base": (build + tests, no_base),
        "first error, clean build": (clean_build + tests, full),
        "first error, less builds": (tests, full - full.builds),
    }


def later_error(bench):
    bench.edit(breaks=True, later=True)
    peer = bench.by_hand(bench.project.stop_early, until=ERROR)
    return {"first error, after seconds": (peer, bench.seatrial("-x", until=ERROR))}


def full_check(bench):
    bench.edit()
    return {"full check": (bench.by_hand(f"{bench.project.build} && {bench.project.suite}"), bench.seatrial())}


MEASURES = {"one-test": one_test, "first-error": first_error, "later-error": later_error, "full-check": full_check}


def report(name, project, label, pairs):
    """Print one measure's line, and return whether it has missed its target."""
    median, columns = statistics.median, []
    for clock in ("wall", "cpu"):
        peers, ours = ([getattr(cost, clock) for cost in side] for side in zip(*pairs, strict=True))
        ratio = median(one / peer for peer, one in zip(peers, ours, strict=True))
        columns.append((f"{clock} {median(peers):5.2f} s, {median(ours):5.2f} s: {ratio:5.2f}", ratio))
    target = project.one_test_target if label.startswith("one test") else 1.5 if label.startswith("first") else 1.25
    is_short_suite = label == "full check" and median(peer.wall for peer, _ in pairs) < LONG_SUITE
    has_target = not is_short_suite
    print(
        f"{name:9}{label:28}{columns[0][0]}   {columns[1][0]}   target {target if has_target else 'none'}", flush=True
    )
    return has_target and columns[0][1] > target


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--projects", nargs="+", choices=PROJECTS, default=list(PROJECTS))
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=list(MEASURES))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--full-rounds", type=int, default=3, help="the rounds of full-check, which are long")
    args, has_missed = parser.parse_args(), False
    print("Each line has the time by hand, that of seatrial, and their ratio.")
    for name in args.projects:
        bench = Bench(PROJECTS[name], args.directory.resolve() / name)
        measures = [one for one in args.only if one in bench.project.measures]
        if set(measures) - {"one-test"}:
            # This puts the base into the cache, and leaves all else as an earlier full check would.
            bench.edit()
            bench.by_hand(bench.project.build)
            bench.seatrial()
        for measure in measures:
            if measure != "full-check":
                MEASURES[measure](bench)
            count = args.full_rounds if measure == "full-check" else args.rounds
            rounds = [MEASURES[measure](bench) for _ in range(count)]
            for label in rounds[0]:
                has_missed |= report(name, bench.project, label, [one[label] for one in rounds])
    sys.exit(has_missed)


if __name__ == "__main__":
    main()
