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


# Each of these plugins changes how files are compiled, so that the test passes only while VALUE is 1.
REWRITER = """
import ast, _pytest.assertion.rewrite as rewrite
plain = rewrite.rewrite_asserts
def rewrite_asserts(module, *more):
    module.body += ast.parse("lib.ONE = VALUE").body
    plain(module, *more)
rewrite.rewrite_asserts = rewrite_asserts
"""
LOADER_CLASS = """
from importlib.machinery import SourceFileLoader
SourceFileLoader.source_to_code = lambda _, text, path: compile(text.replace(b"ONE = 1", b"ONE = VALUE"), path, "exec")
"""
ONE_LOADER = """
import importlib.util, sys, types
spec = importlib.util.spec_from_file_location("lib", __file__.replace("plugin.py", "lib.py"))
spec.loader.source_to_code = lambda text, path: compile("ONE = VALUE", path, "exec")
sys.meta_path.insert(0, types.SimpleNamespace(find_spec=lambda name, *more: spec if name == "lib" else None))
"""


@pytest.mark.parametrize("plugin", [REWRITER, LOADER_CLASS, ONE_LOADER], ids=["rewriter", "class", "loader"])
def test_a_plugin_that_changes_how_files_are_compiled_gets_no_saved_bytecode(project, plugin):
    files = {"conftest.py": "pytest_plugins = ['plugin']", "lib.py": "ONE = 1", "loud.py": "", "test_a.py": TEST}
    project.commit({"seatrial.toml": "[pytest.py]\nrepeat-budget = 0", **files})
    for value, outcome in [("1", "passed"), ("2", "failed")]:
        project.commit({"plugin.py": plugin.replace("VALUE", value)})
        assert project.check("--all").outcomes("py") == {"test_a.py::test_it": outcome}


def test_an_option_that_changes_rewriting_counts_in_a_file_of_any_name(project):
    files = {"conftest.py": "def pytest_assertion_pass(): raise ValueError", "test_a.py": "def test_it(): assert id"}
    project.commit({"seatrial.toml": "[pytest.py]\nrepeat-budget = 0\nargs = ['-c', 'ci.ini']", **files})
    for value, outcome in [("false", "passed"), ("true", "failed")]:
        project.commit({"ci.ini": f"[pytest]\nenable_assertion_pass_hook = {value}"})
        assert project.check("--all").outcomes("py") == {"test_a.py::test_it": outcome}
