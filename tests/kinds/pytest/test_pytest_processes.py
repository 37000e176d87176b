"""How many processes run a pytest suite, and what they agree on."""

import gc

import pytest
from pytest_steps import PYTEST, short

pytestmark = pytest.mark.slow

WITH_XDIST = PYTEST + 'args = ["-p", "xdist.plugin"]\n'
WITH_TWO_WORKERS = WITH_XDIST.replace('"]', '", "-n", "2"]')


def recording(tmp_path, *markers):
    """A test that writes down its file, process and worker id. A worker waits until there is a second."""
    return "\n".join(
        [
            "import os, time, pytest",
            *markers,
            "def test_it(worker_id, tmp_path_factory):",
            "    shared = tmp_path_factory.getbasetemp().parent",
            "    assert worker_id == os.environ.get('PYTEST_XDIST_WORKER', 'master')",
            f"    with open({str(tmp_path / 'ran')!r}, 'a') as file:",
            "        print(__name__, os.getpid(), worker_id, shared, file=file)",
            "    while worker_id != 'master' and len(list(shared.glob('popen-*'))) < 2: time.sleep(0.02)",
        ]
    )


def records(tmp_path):
    return [line.split(" ", 3) for line in (tmp_path / "ran").read_text().splitlines()]


@pytest.mark.parametrize("setting", [WITH_XDIST, WITH_TWO_WORKERS + "workers = 1"])
def test_one_process_runs_all_files_in_pytests_order(project, tmp_path, setting):
    project.commit({"seatrial.toml": setting, **{f"test_{name}.py": recording(tmp_path) for name in "abc"}})
    assert project.check("--all", "-j2").code == 0
    names, processes, workers, _ = zip(*records(tmp_path), strict=True)
    assert (names, len(set(processes)), set(workers)) == (("test_a", "test_b", "test_c"), 1, {"master"})


def test_that_process_sees_every_device(project):
    test = "import os\ndef test_it(): assert os.environ['CUDA_VISIBLE_DEVICES'] == '4,5'"
    project.commit({"seatrial.toml": PYTEST, "test_a.py": test})
    assert project.check("--all", "--devices", "4,5").code == 0


@pytest.mark.parametrize(
    "setting",
    [WITH_XDIST + "workers = 2", WITH_TWO_WORKERS, WITH_XDIST + "devices = 1"],
)
def test_a_split_keeps_xdists_groups_and_worker_ids(project, tmp_path, setting):
    files = {f"test_{name}.py": recording(tmp_path, "@pytest.mark.xdist_group('db')") for name in "ac"}
    project.commit({"seatrial.toml": f"{setting}\ntimeout = 60", "test_b.py": recording(tmp_path), **files})
    assert project.check("--all", "-j2").code == 0
    ran = {name: rest for name, *rest in records(tmp_path)}
    assert ran["test_a"] == ran["test_c"]
    assert {ran["test_a"][1], ran["test_b"][1]} == {"gw0", "gw1"}
    assert ran["test_a"][2] == ran["test_b"][2]


@pytest.mark.parametrize(
    "values", ["list({(f'kind{n}',) for n in range(60)})", "{Kind(f'kind{n}') for n in range(60)}"]
)
def test_a_retry_runs_the_same_value_of_a_set(project, values):
    tests = f"""
        import os, pytest
        class Kind:
            def __init__(self, name): self.name = name
            def __getitem__(self, _): return self.name
        @pytest.mark.parametrize("dtype", {values})
        def test_cast(dtype): assert dtype[0] != "kind41" and "PYTHONHASHSEED" not in os.environ
    """
    project.commit({"seatrial.toml": PYTEST + "retries = 1", "test_x.py": tests})
    assert sorted(project.check("--all").outcomes("py").values()) == ["failed"] + ["passed"] * 59


def test_a_random_parameter_is_no_change_and_can_still_fail(project):
    tests = "import pytest, random\n@pytest.mark.parametrize('seed', [random.randrange(10**9)])\ndef test_a(seed): {}"
    project.propose(PYTEST, {"test_x.py": tests.format("assert seed >= 0")})
    result = project.check()
    assert (result.code, result.json["findings"]) == (0, [])
    project.commit({"test_x.py": tests.format("assert seed < 0")})
    assert [code for _, code, _ in project.check().found()] == ["failed"]


def test_a_test_whose_subtests_all_skip_is_skipped(project):
    tests = """
        import unittest, pytest
        class T(unittest.TestCase):
            def skipping(self, numbers):
                for number in (1, 2):
                    with self.subTest(number):
                        if number in numbers: self.skipTest("not now")
            def test_all(self): self.skipping([1, 2])
            def test_one(self): self.skipping([2])
        def test_fixture(subtests):
            with subtests.test(): pytest.skip("not now")
    """
    project.commit({"seatrial.toml": PYTEST, "test_x.py": tests})
    outcomes = short(project.check("--all").outcomes("py"))
    assert outcomes == {"T::test_all": "skipped", "T::test_one": "passed", "test_fixture": "skipped"}


def test_garbage_is_collected_as_under_plain_pytest(project):
    """Fewer passes while a framework is imported would save a tenth of its time, but change verdicts."""
    test = f"""
        import gc, weakref
        class Node: pass
        def cycle():
            node = Node()
            node.next = node
            return weakref.ref(node)
        gc.collect()
        left, settings = cycle(), (gc.isenabled(), gc.get_threshold())
        def test_collected():
            lists = [[] for _ in range(30_000)]
            assert (left(), settings) == (None, {True, gc.get_threshold()})
    """
    project.commit({"seatrial.toml": PYTEST, "test_a.py": test})
    assert short(project.check("--all").outcomes("py")) == {"test_collected": "passed"}
