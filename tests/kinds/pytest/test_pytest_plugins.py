"""A suite that uses pytest's common plugins gets the verdict of plain pytest."""

import os
import zipfile

import pytest
from projects import ROOT
from pytest_steps import short

pytestmark = pytest.mark.slow

SNAPSHOT_TEST = "def test_it(snapshot): assert snapshot == 1\n"


@pytest.fixture
def step_with(tmp_path):
    def step(wheel, *args):
        """Return a step whose pytest has the plugin in this wheel."""
        with zipfile.ZipFile(max((ROOT / "build/wheelhouse").glob(f"{wheel}-*.whl"))) as archive:
            archive.extractall(tmp_path / "plugin")
        env = f"{{ PYTEST_DISABLE_PLUGIN_AUTOLOAD = '1', PYTHONPATH = '{tmp_path}{os.sep}plugin' }}"
        return f"[pytest.py]\nenv = {env}\nargs = {['-p', wheel, *args]}\n"

    return step


def snapshots(*tests):
    return "# serializer version: 1\n" + "".join(f"# name: {name}\n  1\n# ---\n" for name in tests)


@pytest.mark.parametrize("setting", ["workers = 2", "workers = 2\nreuse = true", "exclude = ['*test_other']"])
def test_only_the_snapshot_of_a_deleted_test_is_unused(project, step_with, setting):
    files = {"test_a.py": SNAPSHOT_TEST, "__snapshots__/test_a.ambr": snapshots("test_it")}
    files |= {"test_b.py": SNAPSHOT_TEST + SNAPSHOT_TEST.replace("test_it", "test_other")}
    files |= {"__snapshots__/test_b.ambr": snapshots("test_it", "test_other")}
    project.commit({"seatrial.toml": step_with("syrupy") + setting, **files})
    assert project.check("--all", "-j2").code == 0
    project.commit({"__snapshots__/test_a.ambr": snapshots("test_it", "test_deleted")})
    assert project.check("--all", "-j2").found() == [("py", "failed", "pytest")]


def test_a_new_test_that_passes_on_its_own_rerun_is_a_note(project, step_with):
    tests = """
        import pytest
        runs = []
        @pytest.mark.flaky(reruns=2)
        def test_second_time():
            runs.append(1)
            assert len(runs) > 1, "cold"
        @pytest.mark.flaky(reruns=2)
        def test_at_once(): pass
    """
    project.propose(step_with("pytest_rerunfailures"), {"test_a.py": "def test_a(): pass"}, {"test_b.py": tests})
    result = project.check()
    assert result.code == 0
    assert result.finding("flaky")["subject"] == "test_b.py::test_second_time"
    assert result.finding("flaky")["message"] == "passed at attempt 2, after: AssertionError: cold"
    assert set(short(result.outcomes("py")).values()) == {"passed"}


@pytest.mark.parametrize(("base_mark", "code"), [("", "failed"), ("@pytest.mark.flaky(reruns=2)", "flaky")])
def test_only_the_bases_rerun_mark_excuses_a_new_flake(project, step_with, base_mark, code):
    test = "import pytest\nruns = []\n{}\ndef test_a():\n    runs.append(1)\n    assert len(runs) > {}".format
    base, head = test(base_mark, 0), test("@pytest.mark.flaky(reruns=2)", 1)
    project.propose(step_with("pytest_rerunfailures") + "repeat-budget = 600", {"test_a.py": base}, {"test_a.py": head})
    assert project.check().finding(code)["subject"] == "test_a.py::test_a"
