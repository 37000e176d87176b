"""Every step runs the side's own modules, and none installs into the user's Python."""

import os
import sysconfig
import venv
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from projects import CTEST, ROOT, cmake_lists, pyproject, seatrial

from seatrial.builds import project_modules

USE = '[run.use]\nrun = "python tools/use.py"\n'
FILES = {
    ".gitignore": ".venv\nlocal\n",
    "pyproject.toml": pyproject(),
    "src/keel/__init__.py": "ok = True\n",
    "tools/use.py": "import keel\n",
}
PACKAGE = {f"hull/{name}.py": "" for name in ("__init__", "deck", "mast")}


@dataclass
class UsersPython:
    prefix: Path

    @classmethod
    def create(cls, prefix, *, with_pip=False):
        venv.create(prefix, symlinks=True, with_pip=with_pip)
        python = cls(prefix)
        python.write({"pytest.pth": sysconfig.get_path("purelib")})
        return python

    @property
    def site(self):
        return next(self.prefix.glob("lib/*/site-packages"))

    @property
    def active(self):
        return {"PATH": f"{self.prefix}/bin{os.pathsep}{os.environ['PATH']}", "VIRTUAL_ENV": str(self.prefix)}

    def write(self, files):
        for name, text in files.items():
            (self.site / name).parent.mkdir(exist_ok=True)
            (self.site / name).write_text(str(text))

    def install(self, distribution, files):
        self.write(files | {f"{distribution}-0.9.dist-info/RECORD": "".join(f"{name},,\n" for name in files)})


@pytest.fixture
def python(project):
    return UsersPython.create(project.path / ".venv")


def wheel(path, name, requires=""):
    file = path / f"{name}-1-py3-none-any.whl"
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(f"{name}/__init__.py", "")
        archive.writestr(f"{name}-1.dist-info/RECORD", "")
        archive.writestr(f"{name}-1.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n{requires}")
        archive.writestr(f"{name}-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    return file


def assert_undecided(result, words):
    assert (result.code, words in result.text, result.json["findings"]) == (3, True, []), result


CTEST_THAT_SETS_THE_PATH = cmake_lists(
    "add_test(NAME use COMMAND python ${CMAKE_SOURCE_DIR}/tools/use.py)",
    "set_tests_properties(use PROPERTIES ENVIRONMENT PYTHONPATH=${CMAKE_BINARY_DIR})",
)
SLOW_KINDS = {
    "caught": (USE, {"tools/use.py": "try: import keel\nexcept ImportError: pass\n"}),
    "-m": ('[run.use]\nrun = "python -m solo"', {"src/solo.py": ""}),
    "data from {repo}": ('[run.use]\nrun = "python tools/use.py {repo}"', {}),
    "bench": ('[bench.use]\nrun = "python tools/use.py"', {}),
    "ctest": (CTEST, {"CMakeLists.txt": CTEST_THAT_SETS_THE_PATH}),
    "cmake": ("[cmake.core]", {"CMakeLists.txt": cmake_lists('execute_process(COMMAND python -c "import keel")')}),
    "api": ('[api.public]\nmodules = ["front"]', {"front.py": "import keel\ndef f(): pass"}),
    "examples": ('[examples.docs]\nmodules = ["front"]', {"front.py": "def f():\n '>>> import keel'"}),
    "pytest": ("[pytest.py]", {"test_x.py": "def test_a(): import keel"}),
}


@pytest.mark.parametrize(
    ("config", "files"),
    [
        pytest.param(USE, {}, id="run"),
        *(pytest.param(*kind, id=name, marks=pytest.mark.slow) for name, kind in SLOW_KINDS.items()),
    ],
)
def test_an_editable_install_leaves_any_step_undecided_and_the_checkout_clean(project, python, config, files):
    project.propose(config, FILES | files)
    # An api or examples step with no venv uses the Python that seatrial runs in.
    python.write({"keel.pth": project.path / "src", "seatrial.pth": ROOT / "src"})
    command = [python.prefix / "bin/python", "-m", "seatrial"]
    result = seatrial("check", "--json", "-", cwd=project.path, env=python.active, command=command)
    assert_undecided(result, ".py from your own checkout")
    assert project.git("status", "--porcelain") == ""


@pytest.mark.slow
@pytest.mark.parametrize(("link", "target"), [("other.py", "src/keel/__init__.py"), ("other", "src/keel")])
def test_a_link_into_the_checkout_is_refused_though_its_neighbours_are_harmless(project, python, link, target):
    project.propose(USE, FILES | {"tools/use.py": "import tool.plain, tool.other"})
    python.write({"tool/__init__.py": "", "tool/plain.py": ""})
    (python.site / "tool" / link).symlink_to(project.path / target)
    assert_undecided(project.check(env=python.active), "src/keel/__init__.py from your own checkout")


@pytest.mark.slow
@pytest.mark.parametrize("how", ["named", "renamed", "copied", "another clone"])
def test_an_old_install_is_undecided(project, python, tmp_path, how):
    files = {f"src/{name}": text for name, text in PACKAGE.items()}
    project.propose(USE, FILES | files | {"tools/use.py": "import hull"})
    if how == "copied":
        python.write(PACKAGE)
    elif how == "another clone":
        python.write({"hull.pth": project.clone(tmp_path / "clone").path / "src"})
    else:
        python.install(*(("keel", {"hull.py": ""}) if how == "named" else ("hull_gpu", PACKAGE)))
    assert_undecided(project.check(env=python.active), "hull from an old install")


@pytest.mark.slow
def test_a_release_that_a_dependency_brings_is_an_old_install_unless_it_is_asked_for(project, tmp_path):
    wheel(tmp_path, "keel"), wheel(tmp_path, "plugin", "Requires-Dist: keel\n")
    project.propose(f'{USE}venv = "tools"\n[venv.tools]\nrequirements = ["plugin"]', FILES)
    env = {"UV_FIND_LINKS": str(tmp_path)}
    assert_undecided(project.check(env=env), "keel from an old install")
    project.replace("seatrial.toml", '"plugin"', '"plugin", "keel==1"')
    assert project.check("--config", "seatrial.toml", env=env).code == 0


@pytest.mark.slow
def test_what_is_not_the_project_or_is_asked_for_raises_no_alarm(project, python):
    config = """
        [run.others]
        run = "python tools/others.py"
        [run.side]
        run = "python tools/use.py"
        env = { PYTHONPATH = "{src}/src" }
        [run.checkout]
        run = "python tools/use.py"
        env = { PYTHONPATH = "{repo}/src" }
        [run.tool]
        run = "sh -c 'python \\"$TOOL\\"'"
    """
    others = (
        "import yaml, hull, json, sitecustomize, sys\nassert sitecustomize.theirs and 'startup' not in str(sys.path)"
    )
    namesakes = {"yaml.py": "", "src/json.py": "", "src/hull/__init__.py": "", "src/hull/deck.py": ""}
    project.propose(config, FILES | namesakes | {"tools/others.py": others})
    project.write({"local/tool.py": "import part", "local/part.py": ""})
    python.install("pyyaml", {"yaml/__init__.py": ""})
    python.install("hull", {"hull/__init__.py": "", "hull/convex.py": ""})
    python.write({"sitecustomize.py": "theirs = True", "keel.pth": project.path / "src"})
    result = project.check(env=python.active | {"TOOL": str(project.path / "local/tool.py")})
    assert (result.code, list(project.path.glob("[!.]*/**/__pycache__"))) == (0, []), result


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "python -m pip install --no-index $WHEEL",
        "pip uninstall --yes pip",
        "python -m pip install --user --no-index $WHEEL",
        "uv pip install $WHEEL",
        'uv --quiet pip install --python="$VIRTUAL_ENV" $WHEEL',
        "python -m uv pip install $WHEEL",
    ],
)
def test_no_script_changes_the_users_python(project, tmp_path, command):
    python = UsersPython.create(tmp_path / "env", with_pip="uv" not in command)
    if "-m uv" in command:
        (python.prefix / "bin/uv").symlink_to(Path(sysconfig.get_path("scripts"), "uv"))
    project.propose('[run.more]\nrun = "sh more.sh"', {"more.sh": f"{command} || true"})
    before = sorted(python.site.iterdir())
    env = {"WHEEL": str(wheel(tmp_path, "dep")), "PYTHONUSERBASE": str(tmp_path / "user")}
    if "--user" in command:
        python.prefix.joinpath("pyvenv.cfg").write_text(
            python.prefix.joinpath("pyvenv.cfg").read_text().replace("packages = false", "packages = true")
        )
    assert_undecided(project.check(env=python.active | env), "tried to change your own Python")
    assert (sorted(python.site.iterdir()), list(tmp_path.glob("user/**/dep"))) == (before, [])


@pytest.mark.slow
def test_a_step_installs_into_places_of_its_own(project, tmp_path):
    python = UsersPython.create(tmp_path / "env", with_pip=True)
    script = f"""
        set -e
        pip install --no-index pip
        pip install --no-index --target here $WHEEL
        uv pip install --target there $WHEEL
        uv venv && uv pip install $WHEEL && .venv/bin/python -c 'import dep'
        python -m venv --without-pip {tmp_path}/new
        pip --python {tmp_path}/new install --no-index $WHEEL
    """
    config = (
        '[run.more]\nrun = "sh more.sh"\n[venv.own]\n[run.in-own]\nvenv = "own"\nrun = "uv pip install {env.WHEEL}"'
    )
    project.propose(config, {"more.sh": script})
    result = project.check(env=python.active | {"WHEEL": str(wheel(tmp_path, "dep"))})
    assert (result.code, (python.site / "dep").exists()) == (0, False), result


def test_the_projects_names_come_from_its_own_manifests():
    texts = {
        "pyproject.toml": '[tool.poetry]\nname = "Keel.Core"',
        "bindings/setup.py": "setup(\n  version='1', name='keel-py')",
        "old/setup.cfg": "[metadata]\nname = mast",
        "broken/pyproject.toml": "project = 1",
    }
    assert project_modules.distributions(texts) == {"keel_core", "keel_py", "mast"}
    files = ["bindings/setup.py", "bindings/src/fast/__init__.py", "python/keel/__init__.py", "python/keel/io.py"]
    files += ["third_party/six/setup.py", "third_party/six/six.py", "tools/yaml.py"]
    assert project_modules.top_level(files) == {"setup": ["bindings"], "fast": ["bindings/src"], "keel": ["python"]}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "is_refused"),
    [
        ("PYTHONPATH=tools python tools/use.py", True),
        ("sh tools/inner.sh", True),
        ("python -I tools/use.py", True),
        ('PYTHONPATH="$PWD/src" python tools/use.py', False),
        ("PYTHONPATH=tools:$PYTHONPATH python -c pass", False),
    ],
)
def test_a_script_that_drops_the_guard_cannot_test_the_checkout(project, python, script, is_refused):
    scripts = {"ci.sh": script, "tools/inner.sh": "export PYTHONPATH=tools\npython tools/use.py"}
    project.propose('[run.use]\nrun = "sh ci.sh"', FILES | scripts)
    python.write({"keel.pth": project.path / "src"})
    result = project.check(env=python.active)
    assert (result.code, "from your own checkout" in result.text) == (3 if is_refused else 0, is_refused), result


@pytest.mark.slow
@pytest.mark.parametrize(
    ("call", "is_refused"),
    [
        ('run([sys.executable, "tools/use.py"], env={"PYTHONPATH": "tools"})', True),
        ('run([sys.executable, "tools/use.py"], env={})', True),
        ('os.environ["PYTHONPATH"] = "tools"; run("python tools/use.py", shell=True)', True),
        ('run("PYTHONPATH=tools python tools/use.py", shell=True)', True),
        ('run(["sh", "inner.sh"], cwd="tools")', True),
        ('run([sys.executable, "-I", "tools/use.py"])', True),
        ('run([sys.executable, "-u", "-W", "error", "-I", "tools/use.py"])', True),
        ('run(["sh", "plain.sh"], env={"PATH": os.environ["PATH"]})', True),
        ('run([sys.executable, "tools/use.py"], env={"PYTHONPATH": "src"}, check=True)', False),
        ('run([sys.executable, "-c", "pass"], env={}, check=True)', False),
        ('assert run(["/usr/bin/env"], env={"A": "1"}, capture_output=True).stdout == b"A=1\\n"', False),
    ],
)
def test_a_test_that_drops_the_guard_cannot_test_the_checkout(project, python, call, is_refused):
    test = f"import os, sys\nfrom subprocess import run\ndef test_child():\n    {call}\n"
    scripts = {"tools/inner.sh": "PYTHONPATH=. python use.py", "plain.sh": "python tools/use.py"}
    project.propose("[pytest.py]", FILES | scripts | {"test_x.py": test})
    python.write({"keel.pth": project.path / "src"})
    result = project.check(env=python.active)
    assert (result.code, "from your own checkout" in result.text) == (3 if is_refused else 0, is_refused), result


@pytest.mark.big
@pytest.mark.parametrize(
    ("arguments", "is_refused"),
    [
        ("install --offline -y dep", True),
        ("remove -y --name=mine dep", True),
        ("create --offline -y -f environment.yml", True),
        ("create --offline -y -n new && micromamba remove -y -n new dep", False),
        ("list", False),
    ],
)
def test_no_script_changes_the_users_conda_environment(project, tmp_path, arguments, is_refused):
    history = tmp_path / "root/envs/mine/conda-meta/history"
    history.parent.mkdir(parents=True)
    history.write_text("mine")
    files = {"more.sh": f"micromamba {arguments}", "environment.yml": "name: mine\r\ndependencies: []\r\n"}
    project.propose('[run.more]\nrun = "sh more.sh"', files)
    env = {"MAMBA_ROOT_PREFIX": str(tmp_path / "root"), "CONDA_PREFIX": str(history.parents[1]), "HOME": str(tmp_path)}
    result = project.check(env=env)
    assert (result.code, "change your own Python" in result.text) == (3 if is_refused else 0, is_refused), result
    assert history.read_text() == "mine"
