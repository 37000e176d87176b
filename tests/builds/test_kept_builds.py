"""What a partial run keeps of earlier builds, and that it never gets another answer than a new build would give."""

import os
from pathlib import Path

import pytest
from projects import CTEST, cmake_lists, pyproject
from wheels import make_wheel

pytestmark = pytest.mark.slow

# The program prints a number from each way in which a file can reach a build. Only its sources are declared.
LISTS = """
    option(FLAG "" OFF)
    file(READ version.h version)
    file(CONFIGURE OUTPUT configured.h CONTENT "${version}")
    add_custom_command(OUTPUT generated.h COMMAND sh ${CMAKE_SOURCE_DIR}/generate.py > generated.h)
    add_executable(main main.c other.c generated.h)
    target_include_directories(main PRIVATE first second ${CMAKE_BINARY_DIR})
    target_compile_definitions(main PRIVATE FLAG=$<BOOL:${FLAG}>)
    add_test(NAME show COMMAND sh -c "test ! -e left && touch left && ./main")
"""
MAIN = """
    #include <stdio.h>
    #include <hidden.h>
    #include "configured.h"
    #include "generated.h"
    int main(void) { printf("%d%d%d%d%d", 0, VERSION, GENERATED, FLAG, HIDDEN); }
"""
FILES = {
    "CMakeLists.txt": cmake_lists(LISTS, language="C"),
    "main.c": MAIN,
    "other.c": "int other;",
    "version.h": "#define VERSION 0\n",
    "generate.py": "echo '#define GENERATED 0'",
    "second/hidden.h": "#define HIDDEN 0\n",
    "test_unrelated.py": "",
}
HAS_DEP = "import importlib.util; print(bool(importlib.util.find_spec('dep')))"


def built(project, *flags):
    """Return what the test printed, the files that were compiled, and whether CMake configured."""
    result = project.check("--all", *flags)
    assert result.code == 0, result
    logs = Path(result.json["directory"], "core")
    lines = next(logs.glob("*-build.log")).read_text().splitlines()
    compiled = sorted(line.rpartition("/")[2].removesuffix(".o") for line in lines if "Building C" in line)
    return Path(result.step("unit")["cases"][0]["log"]).read_text(), compiled, any(logs.glob("*-configure.log"))


@pytest.mark.parametrize("generator", ["Ninja", pytest.param("Unix Makefiles", marks=pytest.mark.big)])
def test_a_kept_tree_compiles_little_and_is_never_stale(project, generator):
    project.commit(
        {"seatrial.toml": CTEST.replace("\n", f'\ngenerator = "{generator}"\ncompiler-cache = false\n', 1)} | FILES
    )
    project.git("switch", "--create", "change")
    both = ["main.c", "other.c"]
    assert built(project) == ("00000", both, True)
    project.write({"test_unrelated.py": "# Edited"})
    assert built(project, "-k", "show") == ("00000", [], False)
    project.replace("main.c", '", 0,', '", 1,')
    assert built(project, "-k", "show") == ("10000", ["main.c"], False)
    project.replace("version.h", "0", "1")
    project.replace("generate.py", "0", "1")
    printed, compiled, _ = built(project, "-k", "show")
    assert (printed, compiled) == ("11100", ["main.c"])
    project.replace("CMakeLists.txt", '"" OFF', '"" ON')
    assert built(project, "-k", "show")[0] == "11110"
    project.write({"first/hidden.h": "#define HIDDEN 1\n"})
    assert built(project, "-k", "show")[0] == "11111"


def test_a_full_check_builds_on_nothing_that_a_partial_run_kept(project):
    lists = cmake_lists('add_custom_target(count ALL sh -c "echo x >> builds" VERBATIM)', "add_test(show cat builds)")
    project.commit({"seatrial.toml": CTEST, "CMakeLists.txt": lists})
    printed = [built(project, *flags)[0].count("x") for flags in (["--no-base"], ["--no-base"], [])]
    assert printed == [1, 2, 1]


def printed(project, *flags):
    """Return what the step "show" printed, and the remark of the step "tools"."""
    result = project.check("--all", *flags)
    assert result.code == 0, result
    return next(Path(result.json["directory"], "show").glob("*.log")).read_text().strip(), result.step("tools")["why"]


def test_an_environment_is_kept_until_it_is_touched_or_would_resolve_otherwise(project, tmp_path):
    make_wheel(index := tmp_path / "index", 1)
    tools = f'[venv.tools]\nrequirements = ["requirements.txt"]\nenv = {{ UV_FIND_LINKS = "{index}" }}\n'
    project.commit(
        {"seatrial.toml": f'{tools}[run.show]\nvenv = "tools"\nrun = "python -m dep"', "requirements.txt": "dep"}
    )
    assert [printed(project), printed(project)] == [("1", ""), ("1", "environment kept")]
    (module,) = Path(os.environ["SEATRIAL_CACHE"]).glob("slots/*/head/out/tools/lib/*/site-packages/dep.py")
    module.write_text("print(7)")
    assert printed(project) == ("1", "")
    make_wheel(index, 2)
    assert printed(project) == ("2", "")
    assert printed(project, "--no-base") == ("2", "environment kept")
    project.write({"requirements.txt": "dep<2"})
    assert printed(project, "--no-base") == ("1", "")
    # What a partial run has installed is not taken into a full check.
    assert printed(project) == ("1", "")


def test_an_edit_is_copied_into_a_wheel_of_copies_and_a_deleted_module_is_gone(project):
    show = "import importlib.util as u, keel; print(keel.A, bool(u.find_spec('keel.sub')))"
    config = f'[wheel.tools]\n[run.show]\nvenv = "tools"\nrun = """python -c "{show}" """'
    files = {"pyproject.toml": pyproject(), "keel/__init__.py": "from . import sub\nA = 1", "keel/sub/__init__.py": ""}
    project.commit({"seatrial.toml": config} | files)
    assert printed(project) == ("1 True", "")
    project.replace("keel/__init__.py", "1", "2")
    assert printed(project, "--no-base") == ("2 True", "kept, with the edits copied in")
    project.write({"keel/__init__.py": "A = 3", "keel/sub/__init__.py": None})
    assert printed(project) == ("3 False", "environment kept")


def test_a_package_that_uv_leaves_out_of_resolutions_goes_with_its_requirement(project, tmp_path):
    make_wheel(index := tmp_path / "index", 1)
    tools = f'[venv.tools]\nrequirements = ["requirements.txt"]\nenv = {{ UV_FIND_LINKS = "{index}" }}\n'
    files = {"uv.toml": '[pip]\nno-emit-package = ["dep"]', "requirements.txt": "dep", "show.py": HAS_DEP}
    project.commit({"seatrial.toml": f'{tools}[run.show]\nvenv = "tools"\nrun = "python show.py"'} | files)
    assert printed(project)[0] == "True"
    project.write({"requirements.txt": ""})
    assert printed(project)[0] == "False"


def test_an_earlier_wheel_neither_stays_under_its_name_nor_takes_files_of_another_package(project):
    def wheel_of(name, *paths):
        build = f"[tool.hatch.build.targets.wheel]\nonly-include = {list(paths)}"
        return {"package/pyproject.toml": pyproject(build).replace("keel", name)}

    show = "import importlib.util as u, iniconfig; print(bool(u.find_spec('old')), hasattr(iniconfig, 'IniConfig'))"
    tools = '[wheel.tools]\nsource = "package"\nrequirements = ["iniconfig"]\nimports = []\n'
    files = {f"package/{path}": "" for path in ("old.py", "new.py", "iniconfig/__init__.py")} | {"show.py": show}
    files["seatrial.toml"] = f'{tools}[run.show]\nvenv = "tools"\nrun = "python show.py"'
    project.commit(files | wheel_of("old", "old.py"))
    assert printed(project)[0] == "True True"
    project.write(wheel_of("new", "new.py"))
    assert printed(project, "--no-base")[0] == "False True"
    project.write(wheel_of("new", "new.py", "iniconfig"))
    assert printed(project, "--no-base")[1] == "environment kept"
    project.write(wheel_of("new", "new.py"))
    assert printed(project, "--no-base")[0] == "False True"


@pytest.mark.parametrize(
    ("is_compiled", "more", "has_bytecode"),
    [(False, "", [False, True, True]), (False, "assert (1, 2)", [False] * 3), (True, "assert (1, 2)", [True] * 3)],
    ids=["harmless", "hides a warning", "made by the install"],
)
def test_a_full_check_keeps_bytecode_unless_a_new_environment_would_warn(
    project, tmp_path, is_compiled, more, has_bytecode
):
    make_wheel(index := tmp_path / "index", 1, more=more)
    env = f'UV_FIND_LINKS = "{index}", UV_COMPILE_BYTECODE = "{is_compiled:d}"'
    show = "import importlib.util as u, os, sys; print(os.path.exists(u.find_spec('dep').cached))\n"
    show += "sys.dont_write_bytecode = False; import dep"
    config = f'[venv.tools]\nrequirements = ["dep"]\nenv = {{ {env} }}\n'
    config += '[run.show]\nvenv = "tools"\nrun = "python -W ignore show.py"'
    project.commit({"seatrial.toml": config, "show.py": show})
    whys = "", "environment kept", "environment kept"
    assert [printed(project) for _ in whys] == [(f"{one}\n1", why) for one, why in zip(has_bytecode, whys, strict=True)]
