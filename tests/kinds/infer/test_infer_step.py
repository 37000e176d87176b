"""`[infer.NAME]` through `check`, under the real ONNX Runtime."""

import json
from pathlib import Path

import pytest
from projects import seatrial
from runtimes import ONNX, error, make, onnx_models

pytestmark = [pytest.mark.big, pytest.mark.quiet]

STEP = f'[infer.net]\nmodel = "model.onnx"\nthreads = 1\nenv.PATH = {json.dumps(str(ONNX.parent))}\n'
# One pair, for the tests that are about something other than speed.
BRIEF = STEP + "calls = 11\nbudget = 0.001\n"


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return onnx_models(tmp_path_factory.mktemp("models"))


@pytest.fixture
def check(project, models):
    def run(base, head, config=BRIEF, head_config=None):
        files = {"model.onnx": (models / f"{head}.onnx").read_bytes(), "seatrial.toml": head_config or config, "a": ""}
        project.propose(config, {"model.onnx": (models / f"{base}.onnx").read_bytes()}, files)
        return project.check()

    return run


@pytest.fixture
def chain(project, tmp_path):
    """Far from the `catch`, since CI machines are noisy. benchmarks/inference measures the default.

    `calls` is left to its default, since a quick machine is through a fixed number too soon for lockstep.
    """

    def run(*flags, catch):
        make(ONNX, "benchmarks/inference/chain.py", project.path / "model.onnx", home=tmp_path)
        project.start(STEP + f'catch = "{catch}"\n')
        make(ONNX, "benchmarks/inference/chain.py", project.path / "model.onnx", *flags, home=tmp_path)
        project.commit({"a": ""})
        return project.check()

    return run


def test_an_unchanged_model_passes_and_the_judge_agrees(chain, project, tmp_path):
    result = chain(catch="75%")
    assert result.code == 0, result
    assert (result.metric("outputs")["head"], result.metric("latency")["lockstep"]) == (0, True)
    runs = {path.name for path in Path(result.json["directory"]).rglob("*-1")}
    assert ("pair-1" in runs, "operators-1" in runs) == (True, False)
    (tmp_path / "report.json").write_text(json.dumps(result.json))
    assert seatrial("judge", tmp_path / "report.json", cwd=project.path).code == 0


def test_a_slower_model_is_caught_and_its_operator_named(chain):
    result = chain("--wasted", "30", catch="25%")
    assert result.found() == [("net", "worse", "latency")], result
    cause = result.finding("worse")["causes"][0]
    assert cause["function"] == "MatMul"
    assert 1.3 < cause["head"] / cause["base"] < 2.5


def test_perturbed_weights_are_caught_even_where_only_fp16_is_timed(check):
    result = check("plain", "nudged", BRIEF + 'matrix.precision = ["fp16"]\n')
    assert (result.code, result.found()) == (1, [("net", "worse", "outputs")]), result
    assert result.finding("worse")["again"] == "seatrial check net -k fp16"


def test_a_change_cannot_loosen_the_limit_or_pick_its_inputs(check):
    result = check("plain", "nudged", head_config=BRIEF + "metric.outputs.max = 1\ninput.x.fill = 0\n")
    assert result.found() == [("net", "worse", "outputs")], result


def test_a_model_that_differs_from_itself_is_not_blamed(check):
    result = check("unseeded", "unseeded")
    assert (result.code, result.found()) == (3, []), result
    assert ("net", "inconclusive", "outputs") in result.found("undecided")


@pytest.mark.parametrize(
    ("base", "head", "more", "code", "subject"),
    [
        ("plain", "renamed", "", "no-baseline", "input"),
        ("plain", "logarithm", "input.x.range = [-1, 1]", "failed", "outputs"),
        ("logarithm", "logarithm", "input.x.range = [-1, 1]", "inherited", "outputs"),
        ("logarithm", "plain", "input.x.range = [-1, 1]", "no-baseline", "outputs"),
        ("plain", "fixed", "micro-batch = 2", "failed", "batch"),
    ],
)
def test_sides_that_cannot_be_compared_do_not_pass(check, base, head, more, code, subject):
    result = check(base, head, BRIEF + more)
    exit_code, effect = (3, "undecided") if code == "no-baseline" else (1, "blocks")
    assert (result.code, result.found(effect)) == (exit_code, [("net", code, subject)]), result


def test_a_step_that_wants_a_device_is_never_timed_on_the_cpu(check):
    assert "needs 1 device, and this run has none" in error(check("plain", "plain", BRIEF + "devices = 1\n"))


def test_on_the_target_itself_only_absolute_limits_apply(project, models):
    config = BRIEF + "metric.p90.max = 1e-9\n"
    project.commit({"seatrial.toml": config, "model.onnx": (models / "plain.onnx").read_bytes()})
    result = project.check("--all")
    assert result.found() == [("net", "limit", "p90")], result
    assert result.metric("calls")["head"] == 64
