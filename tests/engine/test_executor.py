"""The order of steps and sides, `parallel`, and --fail-fast."""

import pytest
from judging import run, save
from projects import CTEST, GUARD, PASSING, ctests

pytestmark = pytest.mark.slow

PARALLEL = "parallel = true\n"


def shell(name, script, more=""):
    return f"[run.{name}]\nrun = '''sh -c '{script}' '''\n{more}\n"


def statuses(result, side="head"):
    return {step["name"]: step["status"] for step in result.json["steps"] if step["side"] == side}


def meeting(tmp_path, number, more=""):
    """Steps that pass only if all of them are running at once."""
    wait = f"until [ $(ls {tmp_path}/met | wc -l) = {number} ]; do sleep 0.02; done"
    (tmp_path / "met").mkdir()
    return "".join(shell(f"s{n}", f"touch {tmp_path}/met/{n}; {wait}", f"timeout = 30\n{more}") for n in range(number))


def counting(tmp_path, number, more=""):
    """Steps that each write how many of them are running."""
    (tmp_path / "in").mkdir()
    script = f"touch {tmp_path}/in/$$; sleep 0.3; ls {tmp_path}/in | wc -l >> {tmp_path}/counts; rm {tmp_path}/in/$$"
    return "".join(shell(f"s{n}", script, more) for n in range(number))


def test_independent_steps_overlap(project, tmp_path):
    project.propose(PARALLEL + meeting(tmp_path, 8))
    assert project.check("-j", 8).code == 0


@pytest.mark.parametrize(
    ("top", "more", "flags", "most"),
    [
        ("", "", ["-j", 8], 1),
        (PARALLEL, "", ["-j", 2], 2),
        (PARALLEL, "", ["-j", 8, "--devices", "0,1"], 1),
        (PARALLEL, "devices = 1", ["-j", 8, "--devices", "0,1"], 2),
        (PARALLEL, "edits = true", ["-j", 8], 1),
    ],
)
def test_no_more_overlap_than_the_cpus_and_devices_allow(project, tmp_path, top, more, flags, most):
    project.propose(top + counting(tmp_path, 4, more))
    assert project.check(*flags).code == 0
    assert max(map(int, (tmp_path / "counts").read_text().split())) <= most


@pytest.mark.parametrize(("top", "more", "seen"), [("", "", "0,1"), (PARALLEL, "", ""), (PARALLEL, "devices = 1", "0")])
def test_in_parallel_a_build_has_only_the_devices_that_it_asks_for(project, tmp_path, top, more, seen):
    lists = ctests(a="true") + f'file(WRITE {tmp_path}/seen "$ENV{{CUDA_VISIBLE_DEVICES}}")'
    project.propose(f"{top}[cmake.core]\n{more}", {"CMakeLists.txt": lists})
    assert (project.check("--devices", "0,1").code, (tmp_path / "seen").read_text()) == (0, seen)


def test_the_exit_code_follows_the_plan_and_not_the_clock(project, tmp_path):
    slow = shell("slow", f"until [ -e {tmp_path}/done ]; do sleep 0.02; done; sleep 0.2; false", "exit-code = 7")
    project.propose(PARALLEL + slow + shell("quick", f"touch {tmp_path}/done; false", "exit-code = 8"))
    assert project.check("-j", 2).code == 7


@pytest.mark.parametrize("top", ["", PARALLEL])
def test_the_base_overwrites_nothing_that_head_has_yet_to_read(project, tmp_path, top):
    lists = ctests(a="true") + f"configure_file(smoke.sh {tmp_path}/smoke.sh COPYONLY)"
    steps = top + CTEST + shell("smoke", f"sh {tmp_path}/smoke.sh", 'needs = ["unit"]')
    project.propose(steps, {"CMakeLists.txt": lists, "smoke.sh": "true"}, {"smoke.sh": "false"})
    assert project.check().finding("failed")["on_base"] == "passes on base"


@pytest.mark.parametrize("edited", [{"ops": "add\n"}, {"generate.sh": "true"}], ids=["its input", "to write nothing"])
def test_an_earlier_generator_runs_on_the_base_too_and_other_steps_do_not(project, edited):
    listing = shell("list", 'touch "{out}/ops"; cat *.made > "{out}/ops" || true', 'inventory = "ops"')
    steps = PASSING + '[run.generate]\nrun = "sh generate.sh"\n' + listing
    project.propose(steps, {"ops": "add\nmul\n", "generate.sh": "cp ops ops.made"}, edited)
    result = project.check()
    assert ("list", "removed", "mul") in result.found()
    assert list(statuses(result, "base")) == ["generate", "list"]


@pytest.mark.parametrize("link", ['run = "sh count.sh {unit}"', 'run = "sh count.sh ."\nneeds = ["unit"]'])
def test_a_suite_whose_files_are_read_runs_in_full_on_both_sides(project, link):
    where = "{out}" if "{unit}" in link else "{src}"
    steps = f'{CTEST}env.HITS = "{where}"\n[run.count]\n{link}\n'
    steps += "metric.hits = { match = 'hits (\\d+)', higher-is-better = true, catch = '5%' }"
    files = {"CMakeLists.txt": ctests(t="sh ${CMAKE_SOURCE_DIR}/t.sh"), "t.sh": 'touch "$HITS/a.hit" "$HITS/b.hit"'}
    project.propose(steps, files | {"count.sh": 'echo hits $(ls "$1" | grep -c hit$)'}, {"t.sh": 'touch "$HITS/a.hit"'})
    for _ in range(2):
        assert project.check().found() == [("count", "worse", "hits")]


@pytest.mark.parametrize("top", ["", PARALLEL])
def test_an_edit_of_a_tracked_file_fails_its_step_and_no_other_sees_it(project, top):
    steps = top + shell("fix", "echo good > state; sleep 0.5") + shell("test", "sleep 0.2; grep good state")
    project.propose(steps, {"state": "good\n"}, {"state": "bad\n"})
    result = project.check("-j", 2)
    assert [(step, code) for step, code, _ in result.found()] == [("fix", "failed"), ("test", "failed")]
    assert [finding["patch"].endswith("-bad\n+good\n") for finding in result.json["findings"]] == [True, False]


def test_only_the_target_can_let_a_step_edit(project):
    fix, test = shell("fix", "echo new > state"), shell("test", "grep new state")
    project.propose(fix + test, {"state": "old\n"}, {"seatrial.toml": f"{fix}edits = true\n{test}"})
    assert ("fix", "inherited", "edits") in project.check().found()
    assert project.check("--config", "seatrial.toml").code == 0


def test_fail_fast_asks_the_base_ends_what_runs_and_is_no_proof(project, tmp_path):
    waits = shell("first", f"until [ -e {tmp_path}/began ]; do sleep 0.02; done; test ! -e bug")
    later = shell("later", "true", 'needs = ["endless"]')
    project.propose(PARALLEL + waits + shell("endless", f"touch {tmp_path}/began; sleep 600") + later, head={"bug": ""})
    result = project.check("-x", "-j", 2)
    assert (result.code, result.finding("failed")["on_base"]) == (1, "passes on base")
    assert statuses(result) == {"first": "failed", "endless": "skipped", "later": "skipped"}
    assert all("--fail-fast" in result.step(name)["why"] for name in ("endless", "later"))
    judged = run(project, "judge", save(project, "report.json", result.json))
    assert "--fail-fast stopped" in judged.text


@pytest.mark.parametrize("suite", ["ctest", "pytest"])
def test_fail_fast_stops_a_suite_at_its_first_failure(project, suite):
    tests = "import os, time\nBUG = os.path.exists('bug')\ndef test_a(): assert not BUG\n"
    tests += "def test_b(): time.sleep(600 if BUG else 0)"
    files = {"CMakeLists.txt": ctests(a="test ! -e ${CMAKE_SOURCE_DIR}/bug", b="sleep 600"), "test_it.py": tests}
    project.propose(CTEST if suite == "ctest" else "[pytest.unit]", files, {"bug": ""})
    result = project.check("-x", "-j", 1)
    assert (result.code, len(result.json["findings"]), result.finding("failed")["on_base"]) == (1, 1, "passes on base")


@pytest.mark.parametrize(("base", "code", "later"), [({"bug": ""}, 0, "passed"), ({}, 1, "skipped")])
def test_fail_fast_goes_on_if_the_base_excuses_the_failure(project, tmp_path, base, code, later):
    build = shell("build", f"cp side {tmp_path}/side")
    steps = build + GUARD + 'needs = ["build"]\nallow = ["inherited"]\n' + shell("later", f"grep head {tmp_path}/side")
    project.propose(steps, {"side": "base", **base}, {"side": "head", "bug": ""})
    result = project.check("-x")
    assert (result.code, statuses(result)["later"]) == (code, later)


@pytest.mark.parametrize("workers", [1, 2])
def test_fail_fast_stops_at_a_file_that_does_not_load(project, tmp_path, workers):
    files = {"test_a.py": f"def test_a(): open({str(tmp_path / 'ran')!r}, 'w')", "test_b.py": "def test_b(): pass"}
    head = {"test_a.py": "import absent", "test_b.py": "def test_b(): assert False"}
    project.propose(f"[pytest.unit]\nworkers = {workers}", files, head)
    result = project.check("-x")
    assert (result.code, result.found()) == (1, [("unit", "failed", "test_a.py")])
    assert (result.finding("failed")["on_base"], result.json["stopped_early"]) == ("loads on base", True)
    assert result.outcomes("unit") == {"test_a.py": "failed"}
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("policy", "failed"), [("", []), ('allow = ["inherited"]', []), ('quarantine = ["test_a.py"]', ["test_b.py::test"])]
)
def test_fail_fast_reports_a_file_that_does_not_load_on_the_base_either(project, policy, failed):
    files = {"test_a.py": "def test(:", "test_b.py": "def test(): pass"}
    head = {"test_b.py": f"def test(): assert {not failed}"}
    project.propose(f"[pytest.unit]\n{policy}", files, head)
    result = project.check("-x")
    codes = {finding["subject"]: finding["code"] for finding in result.json["findings"]}
    assert codes == {"test_a.py": "inherited"} | dict.fromkeys(failed, "failed")
    assert (result.code, result.json["stopped_early"]) == ((0, False) if "allow" in policy else (1, True))


def test_fail_fast_changes_nothing_about_a_pass(project):
    project.propose(CTEST + 'quarantine = ["a"]\n' + PASSING, {"CMakeLists.txt": ctests(a="false", b="true")})
    result = project.check("-x")
    assert (result.code, result.json["stopped_early"], result.outcomes("unit")["b"]) == (0, False, "passed")


def test_a_step_that_runs_again_finds_nothing_of_its_first_try(project):
    generate = shell("generate", "if [ -e made ]; then exit 0; fi; mkdir made; sleep 1; cp spec made")
    fix = shell("fix", "until [ -e made ]; do sleep 0.02; done; echo new > state", 'allow = ["failed", "inherited"]')
    steps = PARALLEL + generate + fix + shell("test", "test -e made/spec", 'needs = ["generate"]')
    project.propose(steps, {"spec": "", "state": "old\n"})
    result = project.check("-j", 2)
    assert (result.code, "one at a time" in str(result.json["notices"])) == (0, True)


def test_after_an_excused_failure_fail_fast_builds_again_in_a_fresh_checkout(project):
    steps = shell("stage", "mkdir staged") + GUARD + 'needs = ["stage"]\nallow = ["inherited"]\n'
    project.propose(steps + shell("later", "test -d staged"), {"bug": ""})
    assert project.check("-x").code == 0


def test_a_step_that_may_edit_runs_on_the_base_though_it_edited_nothing_on_head(project):
    steps = shell("update", "cmp -s *.in *.txt || cp *.in *.txt", "edits = true")
    steps += shell("list", 'cp ops.txt "{out}"', 'inventory = "ops.txt"')
    project.propose(steps, {"ops.in": "add\nmul\n", "ops.txt": "add\n"}, {"ops.in": "add\n"})
    assert project.check().found() == [("list", "removed", "mul")]


def test_a_generator_before_a_build_runs_on_the_base_though_its_last_input_is_gone(project):
    steps = shell("lint", 'cat "{changed}"') + shell("generate", "cp *.spec made.cmake || true") + CTEST
    files = {"CMakeLists.txt": ctests(a="true") + "include(made.cmake OPTIONAL)", "b.spec": "add_test(b true)"}
    project.propose(steps, files, {"b.spec": None})
    result = project.check()
    assert (result.found(), list(statuses(result, "base"))) == (
        [("unit", "removed", "b")],
        ["generate", "core", "unit"],
    )
