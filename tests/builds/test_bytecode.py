"""A full check uses the bytecode of an earlier one, and yet gives the answer of a new checkout."""

import pytest

pytestmark = pytest.mark.slow

# Each process notes which files had bytecode when it started.
CONFTEST = """
import pathlib
found = sorted(file.name.partition(".")[0] for file in pathlib.Path("__pycache__").glob("[lt]*.pyc"))
pathlib.Path({note!r}).write_text(" ".join(found))
"""
TEST = "import lib, loud\ndef test_it(): assert lib.ONE == 1\n"


@pytest.fixture
def check(project, tmp_path):
    """Commit files, and return the test's outcome in a full check and the files that it did not have to compile."""
    note = tmp_path / "note"
    files = {"lib.py": "ONE = 1", "loud.py": "assert (1, 2)", "test_a.py": TEST}
    project.commit({"seatrial.toml": "[pytest.py]", "conftest.py": CONFTEST.format(note=str(note))} | files)

    def run(edits=None):
        if edits:
            project.commit(edits)
        return list(project.check("--all").outcomes("py").values()), note.read_text()

    assert run() == (["passed"], "")
    return run


def test_only_unchanged_files_that_do_not_warn_keep_their_bytecode(check):
    assert check() == (["passed"], "lib test_a")
    strict = "import warnings; warnings.simplefilter('error')\n"
    assert check({"test_a.py": strict + TEST}) == (["failed"], "lib")


def test_an_edit_of_the_same_size_is_seen(check):
    assert check({"lib.py": "ONE = 2"})[0] == ["failed"]


def test_new_settings_of_pytest_compile_everything_again(check):
    assert check({"pytest.ini": "[pytest]\nenable_assertion_pass_hook = true"}) == (["passed"], "")
