"""`reuse = true`, with real strace, CMake, a compiler and pytest."""

import os
import shutil

import pytest
from projects import ROOT, ctests
from pytest_steps import PYTEST

pytestmark = pytest.mark.big
CTEST = '[cmake.core]\n[ctest.unit]\nbuild = "core"\nreuse = true\nrepeat-budget = 0\n'
LOADER = """
    #include <dlfcn.h>
    int main(int count, char **words) { return ((int (*)(void))dlsym(dlopen(words[1], RTLD_NOW), "answer"))() != 42; }
"""
# With an argument, this fails when it runs a second time.
ONCE = '#include <stdio.h>\nint main(int count, char **words) { return count > 1 && !fopen(words[1], "wx"); }'


def record(project, config, files, env=None):
    """Commit to main, check it as the target's own run does, and begin a branch."""
    project.commit({"seatrial.toml": config, **files}, "Start")
    result = project.check("--all", "--save", env=env)
    project.git("switch", "--create", "change")
    return result


def reused(result, step="unit"):
    return {case["name"] for case in result.step(step)["cases"] if case.get("reused")}


def scripts(**texts):
    """Return the files of a project that has a CTest test for each shell script, which runs in the checkout."""
    commands = {name: f"sh {name}.sh WORKING_DIRECTORY ${{CMAKE_SOURCE_DIR}}" for name in texts}
    return {"CMakeLists.txt": ctests(**commands)} | {f"{name}.sh": text for name, text in texts.items()}


def test_breaks_through_files_libraries_children_listings_and_variables_are_caught(project):
    files = scripts(
        data="grep -q good data.txt",
        child="cd tools && sh ./outer.sh",
        listed='test "$(ls cases)" = one',
        absent="test ! -e override.txt",
        variable='test "$MODE" != broken',
        untouched='t=$(mktemp) && cp other.txt "$t" && grep -q good "$t" && rm "$t"',
    )
    files["CMakeLists.txt"] += """
        enable_language(C)
        add_library(plugin MODULE plugin.c)
        add_executable(loader loader.c)
        target_link_libraries(loader dl)
        add_test(NAME dlopen COMMAND loader $<TARGET_FILE:plugin>)
    """
    files |= {"loader.c": LOADER, "plugin.c": "int answer(void) { return 42; }", "cases/one": ""}
    files |= {"data.txt": "good", "other.txt": "good", "tools/outer.sh": "sh inner.sh", "tools/inner.sh": "exit 0"}
    target = record(project, CTEST + 'require = ["untouched"]', files, env={"GITHUB_RUN_ID": "1"})
    assert (target.code, reused(target)) == (0, set()), target

    project.commit({"harmless.txt": ""})
    harmless = project.check(env={"GITHUB_RUN_ID": "2"})
    assert (harmless.code, reused(harmless)) == (0, set(target.outcomes("unit"))), (target, harmless)
    assert "reused 7 of 7 tests" in harmless.text

    by_variable = project.check(env={"MODE": "broken"})
    assert (by_variable.outcomes("unit")["variable"], reused(by_variable)) == ("failed", set())
    assert "differs in the variables MODE" in by_variable.text

    # Each edit keeps its file's size.
    edits = {"data.txt": "evil", "tools/inner.sh": "exit 1", "plugin.c": "int answer(void) { return 43; }"}
    project.commit(edits | {"cases/two": "", "override.txt": ""})
    broken = project.check()
    assert broken.found() == [("unit", "failed", name) for name in ("absent", "child", "data", "dlopen", "listed")]
    assert reused(broken) == {"untouched", "variable"}


def test_a_moved_link_above_a_directory_is_caught(project):
    files = scripts(lists='test "$(ls current/cases)" = one', enters="cd current/cases && cat one", other="true")
    project.write({"v1/cases/one": "", "v2/cases/two": ""})
    (project.path / "current").symlink_to("v1")
    record(project, CTEST, files)
    (project.path / "current").unlink()
    (project.path / "current").symlink_to("v2")
    project.commit()
    result = project.check()
    assert (result.found(), reused(result)) == ([("unit", "failed", "enters"), ("unit", "failed", "lists")], {"other"})


def test_tests_that_leave_something_or_need_others_always_run(project):
    files = scripts(
        writes="echo > made.txt",
        deletes="cat spare.txt && rm spare.txt",
        setup="true",
        user="true",
        traces="strace -o /dev/null true",
        leaks="sleep 600 &",
        reports="echo 'a.c:1:2: runtime error: division by zero'",
        spoils="true",
        victim="test ! -e spoilt.txt",
        plain="sh -c 'kill -9 $$'; true",
        removed="true",
    )
    files["CMakeLists.txt"] += """
        file(WRITE ${CMAKE_SOURCE_DIR}/spare.txt "")
        enable_language(C)
        add_executable(sanitized main.c)
        target_link_options(sanitized PRIVATE -fsanitize=leak)
        add_test(NAME sanitized COMMAND sanitized once.txt)
        add_test(NAME sanitized_child COMMAND env $<TARGET_FILE:sanitized>)
        set_tests_properties(setup PROPERTIES FIXTURES_SETUP f)
        set_tests_properties(user PROPERTIES FIXTURES_REQUIRED f)
    """
    target = record(project, CTEST, files | {"main.c": ONCE})
    assert set(target.outcomes("unit").values()) == {"passed"}, target
    assert "cannot be reused: writes leaves {src}/made.txt behind" in target.text
    without = "\n".join(line for line in files["CMakeLists.txt"].split("\n") if "removed" not in line)
    project.commit({"spoils.sh": "echo > spoilt.txt", "CMakeLists.txt": without})
    result = project.check()
    assert reused(result) == {"plain"}, result
    assert result.outcomes("unit")["victim"] == "failed"
    assert "removed" in [finding["subject"] for finding in result.json["findings"]]


def test_only_the_target_turns_reuse_on_and_writes_records(project, tmp_path):
    store = ("--store", tmp_path / "store")
    project.propose(CTEST, scripts(one="true"))
    assert reused(project.check("--save", *store)) == set()
    assert not list(tmp_path.glob("store/**/passes"))
    project.git("switch", "main")
    project.check("--all", "--save", *store)
    assert reused(project.check("--all", *store)) == set()
    project.git("switch", "change")
    assert reused(project.check(*store)) == {"one"}
    assert reused(project.check("--no-cache", *store)) == set()
    project.commit_on_main({"seatrial.toml": CTEST.replace("true", "false")})
    project.git("merge", "main")
    project.commit({"seatrial.toml": CTEST})
    assert reused(project.check(*store)) == set()


def test_the_target_reports_a_failure_that_reuse_would_have_missed(project, tmp_path):
    # No record holds a file's time.
    clock = tmp_path / "clock"
    clock.touch()
    record(project, CTEST, scripts(dated=f"test $(stat -c %Y '{clock}') -gt 1000"))
    os.utime(clock, (1, 1))
    project.git("switch", "main")
    target = project.check("--all", "--save")
    assert "reuse would have missed: dated (failed)" in target.text, target
    project.git("switch", "change")
    project.commit({"harmless.txt": ""})
    assert project.check().outcomes("unit") == {"dated": "failed"}


def test_the_target_is_excused_only_for_what_tracing_breaks(project):
    files = scripts(
        shy="grep -q 'TracerPid:.0' /proc/self/status",
        broken="false",
        fails_at_first="test -e mark || { touch mark; false; }",
    )
    target = record(project, CTEST, files)
    assert target.outcomes("unit") == {"shy": "passed", "broken": "failed", "fails_at_first": "failed"}
    assert "fail only under strace: shy" in target.text
    assert "recorded 0 of 3 tests" in target.text


def test_a_test_whose_tracing_does_not_pay_is_left_untraced(project):
    files = scripts(
        busy="i=0; while [ $((i += 1)) -lt 15000 ]; do test -e absent; done; . ./data.sh", plain=". ./data.sh"
    )
    first = record(project, CTEST, files | {"data.sh": "true"})
    assert "recorded 2 of 2 tests" in first.text
    if max(case["seconds"] for case in first.step("unit")["cases"]) > 6:
        pytest.skip("the machine is so busy that the tracing is a small share of the test's time")
    project.git("switch", "main")
    project.commit({"data.sh": ":"})
    target = project.check("--all", "--save")
    assert "recorded 1 of 2 tests for reuse, and left 1 untraced" in target.text, target
    project.git("switch", "--force-create", "change")
    project.commit({"data.sh": "true"})
    assert reused(project.check()) == set()


def test_no_pytest_file_feels_what_another_does_on_import(project):
    files = {
        "tests/test_a.py": "def test_a(): pass",
        "tests/test_b.py": "import os\ndef test_b(): assert 'MODE' not in os.environ",
        "tests/conftest.py": "def pytest_ignore_collect(): return False",
        "README.md": "",
    }
    assert record(project, PYTEST + 'paths = ["tests"]\nreuse = true\nworkers = 2\n', files).code == 0
    project.commit({"tests/test_a.py": "import os\nos.environ['MODE'] = '1'\ndef test_a(): pass", "README.md": "More"})
    result, in_full = project.check(), project.check("--no-cache")
    assert reused(result, "py") == {"tests/test_b.py::test_b"}, result
    assert (result.code, result.outcomes("py")) == (in_full.code, in_full.outcomes("py")), in_full
    assert (in_full.code, reused(in_full, "py")) == (0, set())


def test_a_pytest_file_that_needs_another_runs_beside_it_and_like_a_rerun_is_not_recorded(project):
    files = {
        "tests/test_a.py": "import sys\nsys.modules['helper'] = sys\ndef test_a(): pass",
        "tests/test_imports.py": "import helper\ndef test_it(): pass",
        "tests/test_skips.py": "import pytest\npytest.importorskip('helper')\ndef test_it(): pass",
        "tests/test_rerun.py": """
            import pytest
            results = [True, False]
            @pytest.mark.flaky(reruns=1)
            def test_it(): assert results.pop()
        """,
    }
    settings = 'args = ["-p", "pytest_rerunfailures"]\nreuse = true\nworkers = 2\nrepeat-budget = 0\n'
    plugin = max((ROOT / "build/wheelhouse").glob("pytest_rerunfailures-*.whl"))
    target = record(project, PYTEST.replace("env = {", f"env = {{ PYTHONPATH = '{plugin}',") + settings, files)
    assert list(target.outcomes("py").values()) == ["passed"] * 4, target
    assert "recorded 1 of 4 tests" in target.text


def test_a_parameter_that_another_file_sets_is_the_one_that_runs(project):
    test = """
        import os, pytest
        @pytest.mark.parametrize("op", [os.getenv("OP", "add")])
        def test_op(op): assert op == "add"
    """
    record(project, PYTEST + "reuse = true\nworkers = 2\nrepeat-budget = 0\n", {"tests/test_ops.py": test})
    project.commit({"tests/test_a.py": "import os\nos.environ['OP'] = 'other'"})
    assert project.check().outcomes("py") == {"tests/test_ops.py::test_op[other]": "failed"}


def test_without_a_working_strace_the_tests_run_with_a_notice(project, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/strace").symlink_to(shutil.which("false"))
    env = {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
    target = record(project, CTEST, scripts(one="true"), env=env)
    assert (target.code, target.outcomes("unit")) == (0, {"one": "passed"})
    assert "strace is absent or may not trace here" in target.text


@pytest.mark.parametrize("in_shards", [False, pytest.param(True, marks=pytest.mark.long)])
def test_pytest_files_are_reused_one_by_one(project, in_shards):
    config = (
        PYTEST.replace("env = {", 'env = { PYTHONPATH = "{src}/lib",')
        + "reuse = true\nworkers = 2\nrepeat-budget = 0\n"
    )
    files = {f"lib/{name}.py": "VALUE = 1" for name in "ab"}
    for name in "ab":
        files[f"tests/test_{name}.py"] = f"""
            import pytest, {name}
            def test_value(tmp_path):
                (tmp_path / "file").write_text("")
                assert {name}.VALUE == 1
            @pytest.mark.skip
            def test_skipped(): pass
        """
    target = record(project, config, files)
    assert "recorded 4 of 4 tests" in target.text, target
    of_b = {"tests/test_b.py::test_value", "tests/test_b.py::test_skipped"}
    project.commit({"lib/a.py": "VALUE = 2"})
    result = project.check()
    assert (result.found(), reused(result, "py")) == ([("py", "failed", "tests/test_a.py::test_value")], of_b), result
    assert result.outcomes("py")["tests/test_b.py::test_skipped"] == "skipped"
    if in_shards:
        shards = [project.check("--shard", f"{number}/2") for number in (1, 2)]
        assert sorted(len(reused(shard, "py")) for shard in shards) == [0, 2]
