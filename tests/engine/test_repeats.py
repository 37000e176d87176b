"""Failed tests are repeated on both sides, with real ctest and pytest."""

import shlex

import pytest
from projects import CTEST, ctests, seatrial
from pytest_steps import PYTEST

pytestmark = pytest.mark.slow

RUN = "sh ${CMAKE_SOURCE_DIR}/t.sh"
# It fails in its first run on each side, and in every third after that. Repeats would clear away a count in its build.
EVERY_THIRD = "echo >> ../../count; [ $(($(wc -l < ../../count) % 3)) != 1 ]"
# The same, but the base's later failures come one run earlier. Six pairs then clear the change, and not 300.
OUT_OF_STEP = (
    "echo >> ../../count; n=$(wc -l < ../../count); "
    "case $PWD in */base/*) [ $n = 1 ] || n=$((n + 1));; esac; [ $((n % 3)) != 1 ]"
)


def run_again(project, finding):
    return seatrial(*shlex.split(finding["again"])[1:], "--json", "-", cwd=project.path)


def test_a_check_with_no_failure_runs_each_test_once(project, tmp_path):
    project.propose(CTEST, {"CMakeLists.txt": ctests(t=RUN), "t.sh": f"echo >> '{tmp_path}/runs'"})
    assert (project.check().code, (tmp_path / "runs").read_text()) == (0, "\n")


def test_a_flake_that_the_base_shares_is_a_note_with_its_counts(project):
    project.propose(CTEST, {"CMakeLists.txt": ctests(t=RUN), "t.sh": EVERY_THIRD})
    result = project.check()
    repeats = result.finding("flaky")["repeats"]
    assert (result.code, result.outcomes("unit"), result.step("unit")["status"]) == (0, {"t": "flaky"}, "passed")
    assert 0 < repeats["base_failures"] < repeats["base_runs"]
    assert f"failed {repeats['head_failures']} of {repeats['head_runs']} runs" in result.text


@pytest.mark.parametrize("retries", [0, 1])
def test_a_test_that_the_change_makes_flaky_blocks_and_its_command_shows_it(project, retries):
    base = {"CMakeLists.txt": ctests(t=RUN), "t.sh": "true"}
    project.propose(f"{CTEST}retries = {retries}", base, {"t.sh": EVERY_THIRD})
    finding = project.check().finding("failed")
    assert "the change made it flaky" in finding["message"]
    project.commit({"t.sh": EVERY_THIRD.replace("!= 1", "!= 0")})
    assert run_again(project, finding).found() == [("unit", "failed", "t")]


@pytest.mark.parametrize("flags", [(), ("-x",)])
def test_steps_that_a_flake_held_back_run_after_all(project, flags):
    config = CTEST + '[run.later]\nneeds = ["unit"]\nrun = "test ! -e bug"'
    base = {"CMakeLists.txt": ctests(t=RUN, last="true"), "t.sh": OUT_OF_STEP}
    project.propose(config, base, {"bug": ""})
    result = project.check("-j1", *flags)
    assert result.found() == [("later", "failed", "test ! -e bug")]
    assert (result.step("unit")["status"], result.outcomes("unit")["last"]) == ("passed", "passed")


def test_a_budget_of_nothing_repeats_nothing_and_a_change_cannot_set_it(project):
    files = {"CMakeLists.txt": ctests(t=RUN), "t.sh": EVERY_THIRD}
    project.propose(CTEST + "repeat-budget = 0", files, {"seatrial.toml": CTEST + "repeat-budget = 60"})
    finding = project.check().finding("inherited")
    assert (finding["repeats"], "the target is at fault" in finding["message"]) == (None, True)


@pytest.mark.parametrize(("on_base", "code"), [("pass", "failed"), ("state.append(1)", "inherited")])
def test_pytest_names_the_test_that_leaves_state_behind(project, on_base, code):
    files = {
        "conftest.py": "",
        "lib.py": f"state = []\ndef fit(): {on_base}",
        "test_a.py": "import lib\ndef test_quiet(): pass\ndef test_fit(): lib.fit()\ndef test_calm(): pass",
        "test_b.py": "import lib\ndef test_clean(): assert not lib.state",
    }
    project.propose(PYTEST + "repeat-budget = 300", files, {"lib.py": "state = []\ndef fit(): state.append(1)  # new"})
    finding = project.check("-j2").finding(code)
    assert (finding["repeats"]["company"], finding["repeats"]["other_test"]) == ("after", "test_a.py::test_fit")
    assert run_again(project, finding).found() == [("py", code, "test_b.py::test_clean")]


def test_inherited_means_the_same_failure_in_pytest(project):
    def tests(first, second, third):
        return f"""
            import pytest
            @pytest.fixture
            def thing():
                yield
                {third}
            def test_same(): assert [1] == [2]
            def test_earlier_assertion():
                assert {first} == 1
                assert 2 == 3
            def test_other_exception(): {second}
            def test_added_error(thing): assert False
        """

    head = {"test_x.py": "\n\n" + tests(0, "{}[0]", "raise OSError")}
    project.propose(PYTEST + "repeat-budget = 0", {"test_x.py": tests(1, "[][0]", "pass")}, head)
    codes = {subject.partition("::test_")[2]: code for _, code, subject in project.check().found()}
    failed = dict.fromkeys(("earlier_assertion", "other_exception", "added_error"), "failed")
    assert codes == {"same": "inherited", **failed}


@pytest.mark.parametrize(("errors", "code"), [("error: one\n", "inherited"), ("error: one\nerror: two\n", "failed")])
def test_a_command_that_adds_an_error_is_not_inherited(project, errors, code):
    config = "[run.lint]\nrun = \"sh -c 'cat errors; exit 1'\""
    project.propose(config, {"errors": "error: one\n"}, {"errors": errors, "other": ""})
    assert [found[1] for found in project.check().found()] == [code]


@pytest.mark.parametrize("retries", [0, 1])
def test_files_that_a_later_test_left_do_not_help_a_repeat(project, retries):
    files = {
        "conftest.py": "",
        "lib.py": "import os\ndef export(): os.makedirs('out')",
        "test_a.py": "import lib\ndef test_export(): lib.export()",
        "test_b.py": "def test_log(): open('out/log', 'w').close()",
        "test_c.py": "import os\ndef test_report(): os.makedirs('out', exist_ok=True)",
    }
    config = PYTEST + f'retries = {retries}\nallow = ["inherited"]\nrepeat-budget = 2'
    project.propose(config, files, {"lib.py": "def export(): pass"})
    finding = project.check().finding("failed")
    assert (finding["subject"], finding["on_base"]) == ("test_b.py::test_log", "passes on base")


def test_a_test_that_now_comes_before_the_one_that_it_needs_is_not_inherited(project):
    write, read = "touch data", "test -e data"
    config = CTEST + 'allow = ["inherited"]'
    head = {"CMakeLists.txt": ctests(read=read, write=write)}
    project.propose(config, {"CMakeLists.txt": ctests(write=write, read=read)}, head)
    assert project.check("-j1").found() == [("unit", "failed", "read")]


def test_a_flake_that_skips_its_cleaning_up_is_still_a_flake(project):
    script = f"mkdir scratch || exit 2\n{OUT_OF_STEP} || exit 1\nrmdir scratch"
    project.propose(CTEST, {"CMakeLists.txt": ctests(t=RUN), "t.sh": script})
    assert project.check().found("note") == [("unit", "flaky", "t")]


@pytest.mark.parametrize(("leak", "code"), [("pass", "flaky"), ("state.append(1)", "failed")])
def test_a_shared_flake_has_to_pass_in_its_first_company(project, leak, code):
    tests = """
        import lib, pytest
        @pytest.fixture(scope="module")
        def state(): return []
        def test_fit(state): lib.fit(state)
        def test_coin(state):
            with open("../count", "a") as count:
                count.write(".")
                assert count.tell() % 3 != 1 and not state
    """
    files = {"conftest.py": "", "lib.py": "def fit(state): return", "test_x.py": tests}
    project.propose(PYTEST + "repeat-budget = 12", files, {"lib.py": f"def fit(state): {leak}"})
    assert [finding["code"] for finding in project.check().json["findings"]] == [code]


def test_many_inherited_failures_with_random_values(project):
    script = 'echo "error: $(od -An -N2 -tu2 /dev/urandom) is too much"; exit 1'
    files = {"CMakeLists.txt": ctests(**dict.fromkeys("abcdef", RUN)), "t.sh": script}
    project.propose(CTEST, files)
    assert [code for _, code, _ in project.check("-j1").found()] == ["inherited"] * 6
