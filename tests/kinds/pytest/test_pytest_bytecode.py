"""A full check uses the bytecode of an earlier one, and yet gives the answer of a new checkout."""

import pytest

pytestmark = pytest.mark.slow

# This notes the files that pytest or Python compiles. Vetting compiles too, but in a function of seatrial's.
CONFTEST = """
import os, sys
def note(event, arguments):
    if event == "compile" and sys._getframe(1).f_code.co_name != "compiles_silently":
        if (name := os.path.basename(str(arguments[1]))) in ("lib.py", "loud.py", "test_a.py"):
            open({note!r}, "a").write(name + " ")
sys.addaudithook(note)
assert not any(name.startswith(("lib", "test_a")) for name in os.listdir("__pycache__"))
if os.path.exists("new_lib"):
    before = os.stat("lib.py")
    os.replace("new_lib", "lib.py")
    os.utime("lib.py", ns=(before.st_atime_ns, before.st_mtime_ns))
"""
TEST = "import lib, loud\ndef test_it(): assert lib.ONE == 1\n"


@pytest.fixture
def check(project, tmp_path):
    """Commit files, and return the test's outcome in a full check and the files that were compiled."""
    note = tmp_path / "note"
    files = {"lib.py": "ONE = 1", "loud.py": "assert (1, 2)", "test_a.py": TEST}
    project.commit({"seatrial.toml": "[pytest.py]\nrepeat-budget = 0", "conftest.py": CONFTEST.format(note=str(note))})

    def run(edits=None):
        if edits:
            project.commit(edits)
        note.write_text("")
        return list(project.check("--all").outcomes("py").values()), set(note.read_text().split())

    assert run(files) == (["passed"], set(files))
    return run


def test_only_unchanged_files_that_do_not_warn_keep_their_bytecode(check):
    assert check() == (["passed"], {"loud.py"})
    strict = "import warnings; warnings.simplefilter('error')\n"
    assert check({"test_a.py": strict + TEST}) == (["failed"], {"loud.py", "test_a.py"})


def test_an_edit_at_run_time_is_seen_though_it_keeps_the_size_and_the_time(check):
    assert check({"new_lib": "ONE = 2"})[0] == ["failed"]


def test_new_settings_of_pytest_compile_everything_again(check):
    assert check({"pytest.ini": "[pytest]"}) == (["passed"], {"lib.py", "loud.py", "test_a.py"})
