"""The lines here are written from each framework's format strings."""

import json
import math
import os
import re
import time
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from projects import ROOT

from seatrial.host import logs
from seatrial.timing.logs.fields import STEP
from seatrial.timing.logs.formats import FORMATS
from seatrial.timing.logs.numbers import NUMBER, parse_number
from seatrial.timing.logs.reader import Reader

SAMPLES = Path(os.environ.get("SEATRIAL_SAMPLES") or ROOT.parent / "shared/samples") / "logs"
NAN, INF, MIB, GIB = math.nan, math.inf, 2**20, 2**30
FULL = "━" * 20
ERASE = "\b" * 40 + "\r"


def read(text):
    reader = Reader()
    lines = re.split(r"[\r\n]", text) if isinstance(text, str) else text
    samples = [*(sample for line in lines for sample in reader.feed(line)), *reader.finish()]
    kept = [sample for sample in samples if sample.format in reader.formats and sample.metric != STEP]
    return reader.origin.name if reader.formats else None, kept


def series(samples, field="value"):
    found = {}
    for sample in samples:
        found.setdefault(sample.metric.replace("-", "_"), []).append(getattr(sample, field))
    return found


def about(expected):
    return {name: pytest.approx(values, nan_ok=True, rel=1e-9) for name, values in expected.items()}


def case(format, *lines, **expected):
    return pytest.param(format, "\n".join(lines), expected, id=format)


def megatron(iteration, middle, skipped=0, nans=0):
    return (
        f" [2026-01-05 10:00:00] iteration {iteration:8d}/     500 | consumed samples: {64 * iteration:12d} |"
        f" elapsed time per iteration (ms): 1250.5 | learning rate: 1.000000E-04 | {middle} |"
        f" number of skipped iterations: {skipped:3d} | number of nan iterations: {nans:3d} |"
    )


def mllog(key, value, step):
    event = {"namespace": "", "time_ms": 1, "key": key, "value": value, "metadata": {"lineno": 9, "step": step}}
    return f":::MLLOG {json.dumps(event)}"


def bar(count, total, rate="5.00it/s", title="", postfix=""):
    rate = rate if count else "?it/s"
    return f"\r{title}{100 * count // total:3d}%|██  | {count}/{total} [00:01<00:02, {rate:>9}{postfix}]"


BY_LINE = [
    case(
        "mindspore",
        "epoch: [1/9] step: [1/2], loss: 2.5, per step time: 40.000 ms",
        "epoch: [1/9] step: [2/2], loss: 1.5, per step time: 20.000 ms",
        "epoch: [1/9], loss: 2.0, epoch time: 0.060 s, per step time: 30.000 ms",
        loss=[2.5, 1.5],
        step_time=[0.04, 0.02],
    ),
    case(
        "mindspore",
        "epoch: 1 step: 1, loss is 2.25",
        "epoch: 1 step: 2, loss is 1.08e+01",
        "Eval epoch time: 9.000 ms, per step time: 9.000 ms",
        "Eval result: epoch 1, metrics: {'loss': 7.0}",
        "Train epoch time: 30.500 ms, per step time: 15.250 ms (data time: 1.000 ms)",
        '    raise ValueError("In epoch: {} step: {}, loss is NAN or INF, training process cannot continue, "',
        "ValueError: In epoch: 2 step: 1, loss is NAN or INF, training process cannot continue, terminating training.",
        loss=[2.25, 10.8, NAN],
        step_time=[0.01525],
    ),
    case(
        "mindspore",
        "epoch: [  0/ 20], step:[   99/  100], loss:[4.500/4.750], time:[9000.000], lr:[0.100]",
        "Epoch time: 9100.000, per step time: 91.000, avg loss: 4.750",
        "ValueError: epoch: 2 step: 7. Invalid loss, terminating training.",
        loss=[4.5, NAN],
        step_time=[0.091],
    ),
    case(
        "mindspore",
        "epoch: 0, current epoch percent: 0.100, step: 5, outputs are (Tensor(shape=[1], dtype=Float32, [ 9.5e+00]), "
        "Tensor(shape=[], dtype=Bool, False), Tensor(shape=[], dtype=Float32, 65536))",
        "epoch: 1 step: 6, loss is (Tensor(shape=[], dtype=Float32, value= -nan), Tensor(shape=[], dtype=Bool))",
        "INFO:epoch[1], iter[100], loss:250.5, fps:80.25 imgs/sec, lr:0.001",
        loss=[9.5, NAN, 250.5],
        throughput=[80.25],
    ),
    case(
        "mindformers",
        "INFO - { Epoch:[  1/  1], step:[    2/   50], loss:[3.500/3.750], per_step_time: 820ms, lr: 1e-05, "
        "overflow cond: False, loss_scale: 65536.0",
        "INFO - { Epoch:[  1/  1], step:[    4/   50], loss: 3.250, lm_loss: 3.000, per_step_time: 810ms, lr: 1e-05, "
        "overflow cond: False, loss_scale: 1.0, global_norm: [2.5], train_throughput_per_npu: 95.125T",
        loss=[3.5, 3.25],
        step_time=[0.82, 0.81],
        throughput=[95.125],
        grad_norm=[2.5],
    ),
    case(
        "paddle",
        "Epoch 1/2",
        "step 10/12 - loss: 0.7500 - acc: 0.5000 - 21ms/step",
        "step 12/12 - loss: 5.0000e-04 - acc: 0.6000 - 950us/step",
        "Eval begin...",
        "step 3/3 - loss: 9.0000 - acc: 0.1000 - 9ms/step",
        "Eval samples: 96",
        "Epoch 2/2",
        "step 10/12 - loss: nan - acc: 0.1000 - 2s/step",
        loss=[0.75, 0.0005, NAN],
        step_time=[0.021, 0.00095, 2],
    ),
    case(
        "paddle",
        "Epoch 1/1",
        f"\rstep 2/4 [====>.....] - loss: 1.5000 - ETA: 0s - 8ms/step{ERASE}"
        "step 4/4 [==========] - loss: 1.2500 - 7ms/step    ",
        loss=[1.5, 1.25],
        step_time=[0.008, 0.007],
    ),
    case(
        "paddle",
        "step  10 - loss: 1.5000 - avg_reader_cost: 0.00100 sec - avg_batch_cost: 0.02500 sec"
        " - ips: 640.00000 samples/sec - 30ms/step",
        loss=[1.5],
        step_time=[0.025],
        throughput=[640],
    ),
    case(
        "paddleclas",
        "ppcls INFO: [Train][Epoch 2/9][Iter: 10/50]lr(Cosine): 0.1, top1: 0.2, CELoss: 3.0, loss: 3.5, "
        "batch_cost: 0.25000s, reader_cost: 0.01000, ips: 256.00000 samples/s, eta: 0:01:00",
        "ppcls INFO: [Train][Epoch 2/9][Avg]top1: 0.2, CELoss: 3.1, loss: 3.6",
        "ppcls INFO: [Eval][Epoch 2][Iter: 0/5]CELoss: 4.0, loss: 4.0, batch_cost: 0.1s, ips: 9.0 images/sec",
        loss=[3.5],
        step_time=[0.25],
        throughput=[256],
    ),
    case(
        "paddledetection",
        "ppdet.engine INFO: Epoch: [3] [ 20/400] learning_rate: 0.001000 loss_xy: 1.000000 loss: 12.500000 "
        "eta: 1:00:00 batch_cost: 0.4000 data_cost: 0.1000 ips: 20.0000 images/s, max_mem_allocated: 900 MB",
        loss=[12.5],
        step_time=[0.4],
        throughput=[20],
        device_memory=[900 * MIB],
    ),
    case(
        "paddleseg",
        "[INFO]\t[TRAIN] epoch: 1, iter: 10/1000, loss: 0.6500, lr: 0.009000, batch_cost: 0.1250, "
        "reader_cost: 0.01000, ips: 32.0000 samples/sec | ETA 00:02:00",
        "19/19 [==============================] - 1s 50ms/step - batch_cost: 0.0500 - reader cost: 0.0010",
        loss=[0.65],
        step_time=[0.125],
        throughput=[32],
    ),
    case(
        "paddleocr",
        "ppocr INFO: epoch: [1/50], global_step: 20, lr: 0.001, CTCLoss: 4.0, loss: 5.5, avg_reader_cost: 0.01 s, "
        "avg_batch_cost: 0.50000 s, avg_samples: 8.0, ips: 16.00000 samples/s, eta: 1:00:00",
        loss=[5.5],
        step_time=[0.5],
        throughput=[16],
    ),
    case(
        "paddlenlp",
        "global step 10, epoch: 1, batch: 10, loss: 0.62000, accu: 0.70000, speed: 4.00 step/s",
        "eval loss: 0.90000, accu: 0.50000",
        loss=[0.62],
        step_time=[0.25],
    ),
    case(
        "paddlenlp",
        "[    INFO] - loss: 2.125, learning_rate: 3e-05, global_step: 5, max_memory_allocated: 1.5, "
        "interval_runtime: 2.5, interval_samples_per_second: 16.0, interval_steps_per_second: 2.0",
        "[    INFO] - eval_loss: 3.0, eval_runtime: 1.0, eval_samples_per_second: 99.0",
        loss=[2.125],
        step_time=[0.5],
        throughput=[16],
        device_memory=[1.5 * GIB],
    ),
    case(
        "huggingface",
        bar(1, 4) + "{'loss': 1.75, 'grad_norm': 3.5, 'learning_rate': 5e-05, 'epoch': 0.5}",
        bar(2, 4),
        "{'eval_loss': 9.0, 'eval_runtime': 1.0, 'eval_samples_per_second': 99.0, 'epoch': 0.5}",
        "{'loss': '1.5e-05', 'grad_norm': '0.25', 'learning_rate': '0', 'epoch': '1'}",
        "{'train_runtime': '2', 'train_samples_per_second': '1.2e+04', 'train_loss': '1.1', 'epoch': '1'}",
        loss=[1.75, 1.5e-05],
        grad_norm=[3.5, 0.25],
        throughput=[12000],
    ),
    case(
        "megatron",
        megatron(1, "loss scale: 4294967296.0", skipped=1),
        "[Rank 0] (after 1 iterations) memory (MB) | allocated: 100.0 | max allocated: 250.5 | reserved: 300.0",
        megatron(2, "throughput per GPU (TFLOP/s/GPU): 410.5 | aux_loss: 1.0E-02 | lm loss: 1.08E+01 | grad norm: 7.5"),
        " validation loss at iteration 2 | lm loss value: 6.000000E+00 | lm loss PPL: 4.034288E+02 |",
        megatron(3, "loss scale: 1.0", skipped=1, nans=1),
        loss=[10.8, NAN],
        step_time=[1.2505] * 3,
        throughput=[410.5],
        grad_norm=[7.5],
        device_memory=[250.5 * MIB],
    ),
    case(
        "torchtitan",
        "[rank0]:[titan] INFO - step:  1  loss: -1.00000  grad_norm:  1.5000  memory:  2.50GiB(3.00%)  tps: 12,345",
        "[rank1]:[titan] INFO - step:  1  loss:  8.12500  grad_norm:  1.5000  memory:  2.50GiB(3.00%)  tps: 12,345",
        "[rank1]:[titan] INFO - validate step:  2  loss:  9.0000  memory:  1.00GiB(1.00%)  tps: 99,000",
        loss=[8.125],
        grad_norm=[1.5],
        throughput=[12345],
        device_memory=[2.5 * GIB],
    ),
    case(
        "mmengine",
        "mmengine - INFO - Epoch(train)  [2][ 50/700]  base_lr: 1e-04 lr: 1e-04  eta: 0:10:00  time: 0.2500  "
        "data_time: 0.0100  memory: 4000  grad_norm: 6.5000  loss: 1.5000  loss_cls: 0.5000",
        "mmengine - INFO - Epoch(val)  [2][50/90]    eta: 0:00:01  time: 0.0500  data_time: 0.0100  loss: 9.0000",
        "mmengine - INFO - Iter(train) [  100/80000]  lr: 1e-02  eta: 1:00:00  time: 0.5000  data_time: 0.0100  "
        "loss: inf  decode.loss_ce: 0.1000",
        loss=[1.5, INF],
        step_time=[0.25, 0.5],
        grad_norm=[6.5],
        device_memory=[4000 * MIB],
    ),
    case(
        "timm",
        "Train: 3 [  50/100 ( 51%)]  Loss: 123. (99.0)  Time: 0.250s, 1024.00/s  (0.300s,  853.33/s)  LR: 1.000e-03",
        "Test: [   0/9]  Time: 1.000 (1.000)  Loss:   2.000 ( 2.000)  Acc@1:  50.000 ( 50.000)",
        loss=[123],
        step_time=[0.25],
        throughput=[1024],
    ),
    case(
        "mlperf",
        mllog("train_loss", 2.5, 10),
        mllog("tracked_stats", {"throughput": 310.5, "train_step_time": 0.2}, 10),
        mllog("eval_loss", 9.0, 10),
        mllog("tracked_stats", {"reduced_train_loss": NAN}, 20),
        loss=[2.5, NAN],
        step_time=[0.2],
        throughput=[310.5],
    ),
    case(
        "lightgbm",
        "[1]\tvalid_0's l2: 9\ttraining's auc: 0.7\ttraining's binary_logloss: 0.65",
        "[2]\tvalid_0's l2: 9\ttraining's auc: 0.8\ttraining's binary_logloss: 0.55",
        "Early stopping, best iteration is:",
        "[1]\tvalid_0's l2: 9\ttraining's auc: 0.7\ttraining's binary_logloss: 0.65",
        "[1]\tcv_agg's train l2: 4.5 + 0.1\tcv_agg's valid l2: 5.5 + 0.2",
        loss=[0.65, 0.55, 4.5],
    ),
    case(
        "lightgbm",
        "[LightGBM] [Info] Iteration:1, training l2 : 0.25",
        "[LightGBM] [Info] Iteration:1, valid_1 l2 : 0.5",
        "[LightGBM] [Info] 0.030000 seconds elapsed, finished iteration 1",
        "[LightGBM] [Info] Iteration:2, training l2 : 0.125",
        "[LightGBM] [Info] 0.050000 seconds elapsed, finished iteration 2",
        loss=[0.25, 0.125],
        step_time=[0.03, 0.02],
    ),
    case(
        "xgboost",
        "[0]\teval-logloss:0.90000\ttrain-auc:0.70000\ttrain-logloss:0.60000",
        "[12:00:01] [1]\ttrain-logloss:0.50000+0.01000\ttest-logloss:0.80000+0.02000",
        loss=[0.6, 0.5],
    ),
]
REDRAWN = [
    case(
        "keras",
        f"\r3/3 {FULL} 1s 9ms/step - loss: 9.0000",
        "Epoch 1/3",
        f"\r1/4 ━━━ 1s 400ms/step - loss: 3.0000{ERASE}4/4 {FULL} 0s 50ms/step - loss: 2.5000",
        "Epoch 1: saving model to model.keras",
        f"{ERASE}4/4 {FULL} 1s 60ms/step - loss: 2.2500",
        "Epoch 2/3",
        f"\r4/4 {FULL} 0s 9ms/step - loss: 2.0000{ERASE}4/4 {FULL} 0s 750us/step - acc: 0.5 - loss: 1.5000",
        "Epoch 3/3",
        f"\r3/4 ━━━ 0s 5ms/step - loss: 1.0000{ERASE}",
        loss=[2.25, 1.5],
        step_time=[0.06, 0.00075],
    ),
    case(
        "keras",
        f"\r1/1 {FULL} 0s 5ms/step - loss: 1.0000",
        f"\r1/1 {FULL} 0s 9ms/step - loss: 9.0000{ERASE}1/1 {FULL} 0s 9ms/step - loss: 9.0000",
        loss=[1],
        step_time=[0.005],
    ),
    case(
        "keras",
        "Epoch 1/2",
        "\r60/60 [==========] - ETA: 0s - loss: 0.9000",
        "\r60/60 [==========] - 2s 30ms/step - loss: 0.8000 - val_loss: 7.0000",
        "Epoch 2/2",
        "60/60 - 1s - loss: 0.5000 - sparse accuracy: 0.9000 - 1s/epoch - 20ms/step",
        "10/10 - 0s - loss: 9.0000 - 90ms/epoch - 9ms/step",
        loss=[0.8, 0.5],
        step_time=[0.03, 0.02],
    ),
    case("keras", "Epoch 1/2", "60/60 - 3s - 45ms/step - loss: nan", loss=[NAN], step_time=[0.045]),
    case(
        "tqdm",
        bar(1, 2, title="Loading checkpoint shards: ") + bar(5, 9, title="Generating train split: "),
        "\rmodel.bin:  50%|█ | 5/10 [00:01<00:01, 5.00B/s]",
        bar(0, 2, title="Epoch 0: ")
        + bar(1, 2, "2.00s/it", "Epoch 0: ", ", val_loss=9, train_loss=4")
        + bar(1, 2, "2.00s/it", "Epoch 0: ", ", val_loss=9, train_loss=3")
        + bar(1, 2, "99.00it/s", "Validation: ", ", loss=9")
        + bar(2, 2, "4.00it/s", "Epoch 0: ", ", val_loss=9, train_loss=1e-5"),
        loss=[3, 1e-5],
        throughput=[0.5, 4],
    ),
    case("tqdm", "\r0it [00:00, ?it/s]\r7it [00:01,  7.00it/s]\r15it [00:02,  7.50it/s]", throughput=[7, 7.5]),
]


@pytest.mark.parametrize(("format", "text", "expected"), BY_LINE + REDRAWN)
def test_a_format_gives_its_training_series(format, text, expected):
    found, samples = read(text)
    assert (found, series(samples)) == (format, about(expected))


def test_every_format_has_a_case_and_a_row_in_the_manual():
    names = {format.name for format in FORMATS} | {"keras", "tqdm"}
    assert names == {param.values[0] for param in BY_LINE + REDRAWN}
    manual = (ROOT / "docs/reference/logs.md").read_text()
    assert [name for name in names if f"`{name}`" not in manual] == []


@pytest.mark.parametrize(("format", "text", "expected"), BY_LINE)
def test_nothing_is_held_back_where_a_line_is_a_step(format, text, expected):
    reader = Reader()
    for line in re.split(r"[\r\n]", text):
        reader.feed(line)
    assert [
        sample for sample in reader.finish() if sample.format in reader.formats and sample.value == sample.value
    ] == []


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="set SEATRIAL_SAMPLES to a directory of other people's logs")
@pytest.mark.parametrize(
    "saved",
    [
        lambda data: data,
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
        lambda data: re.sub(rb"(?m)^.+$", lambda line: b"\x1b[1;32m" + line[0] + b"\x1b[0m", data),
    ],
    ids=["as it is", "CRLF and BOM", "colours"],
)
def test_real_logs_give_their_expected_series(saved, tmp_path):
    for name, expected in json.loads((SAMPLES / "expected.json").read_text()).items():
        (tmp_path / name).write_bytes(saved((SAMPLES / name).read_bytes()))
        format, samples = read(logs.lines(tmp_path / name))
        assert format == name.rpartition("-")[0]
        for key in ("loss", "step_time", "throughput"):
            assert series(samples).get(key, []) == pytest.approx(list(map(float, expected[key])), nan_ok=True), name


@pytest.mark.parametrize(
    ("text", "unit", "expected"),
    [
        ("3", "ms", (0.003, 0.001)),
        ("525.698", "ms", (0.525698, 1e-6)),
        ("1.08e+01", "", (10.8, 0.1)),
        ("1,234,567.5", "", (1234567.5, 0.1)),
        ("-nan", "", (NAN, 0)),
        ("-Infinity", "", (-INF, 0)),
        ("2.50", "GiB", (2.5 * GIB, GIB / 100)),
    ],
)
def test_a_number_has_the_resolution_of_its_last_digit(text, unit, expected):
    assert re.fullmatch(NUMBER, text)
    assert parse_number(text, unit) == pytest.approx(expected, nan_ok=True)


@given(st.lists(st.floats(), min_size=1, max_size=20), st.sampled_from(["", ".6E", ".4f", ",.2f", "#.3g"]))
def test_any_loss_is_read_as_it_was_printed(losses, spec):
    printed = [format(loss, spec) for loss in losses]
    _, samples = read([f"epoch: 1 step: {step}, loss is {text}" for step, text in enumerate(printed)])
    assert [str(sample.value) for sample in samples] == [str(float(text.replace(",", ""))) for text in printed]
    assert [sample.step for sample in samples] == list(range(1, len(losses) + 1))


@given(st.lists(st.integers(0, 5), min_size=1, max_size=8))
def test_ranks_that_lag_a_little_give_one_sample_a_step(lags):
    order = sorted((step + lag, rank, step) for rank, lag in enumerate(lags) for step in range(30))
    _, samples = read([f"[{rank}] epoch: 1 step: {step}, loss is {step}.{rank}" for _, rank, step in order])
    assert [int(sample.value) for sample in samples] == list(range(30))


def test_lines_without_a_step_are_merged_like_those_with_one():
    epoch = "epoch: {0} step: 9, loss is {0}.5\nepoch time: 90.0 ms, per step time: {0}0.0 ms\n"
    _, samples = read("".join(epoch.format(number) * 4 for number in (1, 2, 3)))
    assert series(samples) == about({"loss": [1.5, 2.5, 3.5], "step_time": [0.01, 0.02, 0.03]})


def test_no_break_spaces_are_spaces():
    assert series(read("epoch: 1\xa0step: 1, loss is\xa00.5")[1]) == {"loss": [0.5]}


def test_one_diverged_rank_is_not_hidden_by_the_others():
    _, samples = read([f"epoch: 1 step: 1, loss is {loss}" for loss in ("0.5", "nan", "nan", "0.6")])
    assert series(samples) == about({"loss": [0.5, NAN]})


def test_equal_hugging_face_lines_are_one_step_unless_the_run_diverged():
    healthy = "{'loss': 1.5, 'grad_norm': 2.25, 'learning_rate': 0.1, 'epoch': 0.0}"
    diverged = "{'loss': 0.0, 'grad_norm': nan, 'learning_rate': 0.1, 'epoch': 0.0}"
    assert series(read([healthy] * 3)[1])["loss"] == [1.5]
    assert series(read([diverged] * 3)[1])["loss"] == [0, 0, 0]


@pytest.mark.parametrize("skips", [1, 3000])
def test_megatrons_zero_for_a_skipped_step_is_no_loss(skips):
    zero = "lm loss: 0.000000E+00 | loss scale: 1024.0"
    lines = [megatron(1, zero.replace("0.0", "2.0", 1)), *(megatron(2 + n, zero, skipped=1) for n in range(skips))]
    lines += [megatron(skips + 2, zero), megatron(skips + 3, zero, skipped=1, nans=1)]
    assert str(series(read(lines)[1])["loss"]) == "[2.0, 0.0, nan]"


def test_megatron_lines_that_lose_their_loss_without_a_skip_have_diverged():
    lines = [megatron(1, "lm loss: 2.0E+00 | loss scale: 1.0"), *(megatron(n, "loss scale: 1.0") for n in (2, 3, 4))]
    assert str(series(read(lines)[1])["loss"]) == "[2.0, nan]"


def test_a_gradient_norm_has_the_step_of_its_loss():
    lines = [
        megatron(1, "lm loss: 2.0E+00"),
        megatron(2, "grad norm: 0.0", 1),
        megatron(3, "lm loss: 1 | grad norm: 4"),
    ]
    assert series(read(lines)[1], "step") == {"loss": [1, 3], "step_time": [1, 2, 3], "grad_norm": [3]}


@pytest.mark.slow
@given(st.lists(st.sets(st.integers(1, 50), min_size=1), min_size=1, max_size=4))
def test_a_bar_counts_true_steps_whichever_frames_the_clock_drew(epochs):
    text = "".join(
        bar(count, 50, title=f"Epoch {epoch}: ", postfix=f", loss={50 * epoch + count}") + (bar(3, 7) if count else "")
        for epoch, counts in enumerate(epochs)
        for count in [0, *sorted(counts)]
    )
    losses = [sample for sample in read(text)[1] if sample.metric == "loss"]
    expected = [50 * epoch + count for epoch, counts in enumerate(epochs) for count in sorted(counts)]
    assert [sample.step for sample in losses] == [sample.value for sample in losses] == expected


def test_bars_of_which_only_the_last_frame_was_kept():
    text = "".join(bar(50, 50, title=f"Epoch {epoch}: ", postfix=", loss=1") for epoch in (1, 1, 2, 3))
    assert series(read(text)[1], "step")["loss"] == [50, 100, 150]


def test_other_bars_are_not_training():
    titles = ("Downloading data: ", "Map: ", "Evaluating: ", "Epoch 1 [val]: ", "Compiling kernels: ")
    assert read("".join(bar(count, 2, title=title) for title in titles for count in (0, 1, 2))) == (None, [])


@pytest.mark.parametrize("filler", ["1", " ", "1,", "[", "a", " - a: 1", "1/1 ", "\b", "'loss': ", "step: 1 "])
def test_a_long_line_is_read_quickly(filler):
    padding = filler * (500_000 // len(filler))
    started = time.process_time()
    for param in BY_LINE + REDRAWN:
        line = max(param.values[1].splitlines(), key=len)
        read([padding + line + padding])
    assert time.process_time() - started < 5


def test_the_reader_keeps_nothing_of_earlier_steps():
    reader = Reader()

    def held_after(steps):
        for step in steps:
            for line in [f"epoch: 1 step: {step}, loss is 0.5"] * 2 + [bar(step, 9999), f"Epoch {step}/9999"]:
                reader.feed(line)
        return tracemalloc.get_traced_memory()[0]

    held_after(range(100))
    tracemalloc.start()
    try:
        early = held_after(range(100, 500))
        assert held_after(range(500, 2500)) - early < 20_000
    finally:
        tracemalloc.stop()


@given(st.sampled_from(BY_LINE + REDRAWN), st.data())
def test_a_damaged_log_gives_numbered_samples_and_no_error(param, data):
    text = param.values[1]
    start = data.draw(st.integers(0, len(text)))
    junk = data.draw(st.text("0123456789.,e-+nai/[]: \b\n٣", max_size=6))
    _, samples = read(text[:start] + junk + text[start + data.draw(st.integers(0, 9)) :])
    for steps in series(samples, "step").values():
        assert steps == sorted(steps)
        assert steps[0] >= 1
