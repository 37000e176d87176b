"""A failure is shown while its run goes on."""

import pytest
from pytest_steps import PYTEST

pytestmark = pytest.mark.slow


def printed_until(process, text):
    lines = []
    while text not in "".join(lines[-1:]):
        lines.append(process.stdout.readline())
        assert lines[-1], "".join(lines)
    return "".join(lines)


def test_a_failed_test_is_shown_whole_while_its_process_still_runs(project, tmp_path):
    tests = f"""
        import os, time
        def test_fails(): print("a clue"); assert 1 == 2
        def test_waits():
            deadline = time.monotonic() + 300
            while not os.path.exists({str(tmp_path / "seen")!r}):
                assert time.monotonic() < deadline
                time.sleep(0.05)
    """
    project.propose(PYTEST, {"test_x.py": tests})
    with project.begin_check("--no-base") as process:
        early = printed_until(process, "log: ")
        (tmp_path / "seen").touch()
        rest = process.stdout.read()
    assert ("assert 1 == 2" in early, "a clue" in early, "1 passed" in rest) == (True, True, True)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_file_that_does_not_load_is_shown_while_the_others_are_listed(project, tmp_path, workers):
    waits = f"""
        import os, time
        deadline = time.monotonic() + 300
        while not os.path.exists({str(tmp_path / "seen")!r}):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        def test_it(): pass
    """
    files = {"test_a.py": "import left_out", "test_b.py": "import a_clue", "test_c.py": waits}
    project.propose(f"{PYTEST}\nworkers = {workers}\nexclude = ['test_a.py::*']", files)
    with project.begin_check("--no-base") as process:
        early = printed_until(process, "log: ")
        (tmp_path / "seen").touch()
        rest = process.stdout.read()
    assert ("a_clue" in early, "left_out" in early + rest, "1 passed" in rest) == (True, False, True)


def test_a_failed_command_is_shown_before_the_base_runs(project):
    project.propose('[run.gate]\nrun = "sh gate.sh"', {"gate.sh": ""}, {"gate.sh": "echo 'error: a clue'; exit 1"})
    text = project.check().text
    assert text.index("error: a clue") < text.index("gate  base") < text.index("passes on base")
