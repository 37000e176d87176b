"""The general reader, on lines as people write them."""

import math

import pytest

from seatrial.timing.logs.bulk import Column, read_block
from seatrial.timing.logs.fields import STEP
from seatrial.timing.logs.ranks import glued_lines
from seatrial.timing.logs.reader import Reader

LOSSES = [float(loss) for loss in range(12, 0, -1)]
SECONDS = [0.26, 0.24, 0.25] * 4


def log(template):
    """`n` counts the lines, and `step` counts in tens. `stamp` and `wall` are the clock of those steps."""
    fields = (
        {"n": n, "step": 10 * n, "loss": loss, "s": s, "ms": 1000 * s, "total": 3 + sum(SECONDS[:n])}
        for n, (loss, s) in enumerate(zip(LOSSES, SECONDS, strict=True), 1)
    )
    lines = []
    for one in fields:
        wall = 50 + 10 * one["total"]
        stamp = f"10:{wall // 60:02.0f}:{wall % 60:06.3f}".replace(".", ",")
        lines += template.format(**one, wall=wall, stamp=stamp, ten_s=10 * one["s"], ten_ms=10 * one["ms"]).split("\n")
    return lines


def read(lines):
    reader = Reader()
    samples = [*(sample for line in lines for sample in reader.feed(line)), *reader.finish()]
    series = {}
    for sample in samples:
        if sample.format in reader.formats and sample.metric != STEP:
            series.setdefault(sample.metric, []).append(sample.value)
    return series, reader


def marks(lines):
    reader = Reader()
    samples = [sample for line in lines for sample in reader.feed(line)]
    assert not [sample for sample in reader.finish() if sample.metric == STEP]
    return [sample.step for sample in samples if sample.metric == STEP and sample.format == reader.marker]


def bar(done, total, title=""):
    return f"{title}{100 * done // total:3d}%|██  | {done}/{total} [00:01<00:02,  5.00it/s]"


@pytest.mark.parametrize(
    "template",
    [
        "iter {step}: loss {loss}, time {ms:.2f}ms, mfu 21.40%",
        "step={n} loss=tensor({loss}, device='cuda:0') step_time={s:.3f}",
        '{{"step": {n}, "loss": {loss}, "step_time_s": {s}}}\n{{"step": {n}, "split": "val", "loss": 99}}',
        "{{'train/loss': {loss}, 'perf/step_time_ms': {ms}, 'global_step': {step}}}",
        "| epoch 1 | {step:5d}/ 900 batches | ms/batch {ms:5.2f} | loss {loss} | ppl 20.1",
        "Epoch: [0][{step:4d}/500]\tTime {s:6.3f} ( 0.999)\tData  0.001 ( 0.002)\tLoss {loss} (99.0)",
        "step {n} loss_cls: 99 loss_scale: 1024 total_loss: {loss} data_time: 9 ms iter_time: {ms} ms eta: 0:01:00",
        "step:{n}/99 train_loss:{loss} train_time:{total:.1f}s step_avg:{ms:.2f}ms",
        "step {n} | train loss {loss} | val loss 99 | step time {s} s",
        "step {n} loss {loss}\nstep {n} took {ms:.1f} ms\nstep {n} eval accuracy 0.5 took 900 ms",
        "step {n}:\n  aux_loss: 99\n  loss: {loss}\n  step time: {s} s\nValidation:\n  loss: 99\n  step time: 9 s",
        "[rank0] loss {loss} step time {s} s\n[rank1] loss 99 step time 9 s",
        "Train loss {n} {loss} Grad Norm 9.8 {s}s/it\nValidation loss {n}: 99.5",
        "Steps : {step}, Gen Loss Total : {loss}, Error : 0.8, s/b : {s}",
        "Average loss at step {step}: {loss} ({ms} ms/b)\nValidation loss at step {step}: 99.5",
        "Loss after {step} batches: {loss}, {s} sec/iter",
        "{step} steps, {loss} loss, {s} s/step",
        "{n}: {loss}, 99.5 avg loss, 0.001 rate, {s} seconds, {step} images",
        "Train: [1][{step}/500]\tBT {s:.3f} (0.999)\tDT 0.001 (0.002)\tloss {loss} (99.0)",
        "train:{step}batch: iter_time=0.001, forward_time=0.1, loss={loss}, backward_time=0.1, train_time={s:.3f}",
        "Ep. 1 : Up. {n} : Sen. 12,345 : Cost {loss} : Time {s}s",
        "epoch  step  train loss  val loss  step time (ms)\n1  {step}  {loss}  99.5  {ms}",
        "| iter | loss | s/it |\n|---|---|---|\n| {step} | {loss} | {s} |",
        "iteration   main/loss   validation/main/loss  sec/iter\n{step:<12}{loss:<34}{s}",
        "step {step} | loss {loss} | {ms:.0f}0 ms / 10 steps",
        "Iter: {step} Time(1000 iters): {ms}s Loss: {loss}",
        "step {n} acc/loss: 0.5/{loss} {s}s/it",
        "step {n} time: all:{s}, data:0.001, loss:{loss}",
        "Epoch  Batch  box  total  s/it\n0/9  {step}/999  0.5  {loss}  {s}",
        "step {n} time_all:{s}, s:(512.0, 512.0), loss:{loss}",
        "step {n} {s} s/it\n  Style 1 loss: 0.5\n  Style 2 loss: 0.5\n  Total loss: {loss}",
        "step {n} {s} s/it train loss: {n} %[***->....]{loss}",
        "step {n} xentropy={loss} {s} s/it",
        "Train loss at epoch 1 & iteration {step} (mini-batch): {loss}, {s} s/it\nPrevious epoch loss: 99.5",
        "step {n} | g {loss} d 99.5 | {s} s/it",
        "[10:12:29][#{n:06}][{ms:04.0f}ms] loss {loss}",
        "step {n} loss: {loss} " + "loss_box_with_a_long_name: 0.5 (0.5) " * 90 + "time: {s} data: 0.001",
        "Train: [{n}][0/12] Time {s} ({s}) Loss {loss}",
        "iter: 3 {n} || Loss: {loss} | {s}(0.2s r0.01)s/itr",
        "{n}/99 batch done in {s}s. loss = {loss}",
        "Step: {n}, Enc_loss: {loss}, Disc_loss: 99.5, step time: {s}",
        "Step {n}\n| errD: 99.5\n| errG: {loss}\n| ({s} sec/idx)",
        "step {n} loss - {loss}\nstep {n} step_time - {s}",
        "step {n} [total_loss  ]: {loss}\n-------- step time -------- {s}",
        "step: {n} | runs/first-test | loss: {loss} | s/it: {s}",
        "Step  Total-Loss Reg-Loss s/it\n{step}  {loss}  0.5  {s}",
        "[--------] Epoch  Train loss  Test loss  s/it\n[  43%   ] {n}  {loss}  99.5  {s}",
        "step {n} {s} s/it\n  loss: {loss}\nValidation\n  loss: 99.5",
        "Epoch {n} {s} s/it\nVal loss: 99.5\nloss: 99.5\nTrain loss: {loss}\nloss: {loss}",
        "step {n} val/train loss: 99.5/{loss} | {s}s/it",
        "step {n} loss 99.5/{loss} (avg/cur) {s}s/it",
        "step {n} Loss: 99.5 + 0.5 = {loss} {s}s/it",
        "[iter: {step}] [time (data): {s:.3f} (0.010)] l_pix: {loss}",
        "2024-01-02 {stamp} step {step} loss {loss} time {s}s",
        "2024-01-02T{stamp} step {step} loss {loss} step_time {ms:.1f}",
        "step {step} loss {loss} time {s} elapsed {wall:.0f}s",
        "{stamp} step {step} loss {loss} step time {s}s",
        "step {step} loss {loss}, 10 steps in {ten_s} s",
        "Epoch: [1][{step}/500] Data 0.001 (0.002) Batch {s:.3f} (0.999) Loss {loss}",
        "3epoch:train:1-{step}batch: loss={loss}, step_time={s}\n3epoch results: [train] loss=99, step_time=9.1",
        "loss={loss}, step_time={s}\nSummary: loss=99, step_time=9.1",
        "step {n} loss {loss} 3.9 steps/s\niteration time: {s}s",
        "step {n} loss {loss} elapsed {total:.1f}s\nstep time: {s}s",
        "{stamp} INFO step  loss  s/it\n{stamp} INFO {step}  {loss}  {s}",
        "[{stamp}] | step | loss | s/it |\n[{stamp}] | {step} | {loss} | {s} |",
        "TRAIN Batch 0/{step} loss {loss} {s}s/it",
        "loss = {loss}, step = {step} (25.01 sec)\nsec/step: {s}",
        "sec/step: {s}\nloss = {loss}, step = {step} (25.01 sec)",
        "step  loss  s/it\n{step}  {loss}  {s}\nclass  precision  recall\n1  0.5  0.5",
        "test_train.py:12 step {n} best_acc 0.5 loss {loss} skipped 0 (41 samples/sec; {s} sec/batch)",
        "step {step} loss {loss} time {s:.3f}s",
        "Step: {n}, Loss: {loss}, Duration: {s}",
        "epoch {n} loss {loss} time {s}s",
        "step {step} loss {loss}\n  acc 0.5, time cost: {s:.3f}",
        "timer: {s:.3f} sec.\niter {step} || Loss: {loss}",
        "step: {step}  loss: {loss}  iter: {s}  data: 0.002",
        "step {step} loss {loss} t_step {s}",
        "step {n} loss {loss} dt=00:00:0{s}",
        "{n:3d}  {ms} ms run,  3.1 ms python,  {loss} loss, 0.002 LR",
        "INFO:root:[1, {step:5d}] loss: {loss} ({ms} ms)\nINFO:root:avg. loss 99",
        "Step\tPhase\tLoss\tStep time\n{step}\twarm\t{loss}\t{ms} ms",
        "{stamp} step {step} loss {loss} | Data 0.001s(0.002s) | Net {s}s",
        "{stamp} step {step} loss {loss} time {ten_ms:.0f}ms",
        "step {step} loss {loss} time {ten_ms:.0f}ms wall={wall:.0f}",
        "iter {n}, objective -> {loss}, finished in {s}s",
        "seconds for training step: {s}\nloss: {loss}",
        "step {n} mse 99 recon_loss {loss} {s}s/it",
        "epoch 1 step {n}/12 loss {loss} step time {s} s\nepoch 1 step {step}/500 loss 99 step time 9 s",
        "Step {step} step time {s}s\nINFO Step {step} step time {s}s\nloss: {loss}\nINFO loss: {loss}",
        "step {n}\nloss: {loss}\n{s}s/it\nstep {n}\nloss: 99.5\n9.5s/it",
        "loss {loss:.3f} step time {s}s\nloss {loss:.3f} step time {s}s",
        "loss {loss:.3f} step time {s}s\n{stamp} INFO loss {loss:.3f} step time {s}s",
        "step {n}, policy=0.5 mse=0.1 total={loss} | {s}s/it",
        "step {n} ctc_loss {loss} correct 12.0 total 64.0 | {s}s/it",
        "Epoch[1]-Minibatch[{n:3d}-{step:3d}]: loss = {loss}; {s}s/it",
        "loss at step {step:3d}/ 120: {loss} ({s} s/step)",
        "Iter{step:4d} Loss{loss:5.2f} {s}s/it",
        "step {n} loss[0]: 0.5 loss[1]: 0.5 total_loss: {loss} | {s}s/it",
        "step {n} loss 1: 0.5 loss 2: 0.5 total loss: {loss} | {s}s/it",
        "step {n} loss={loss} step_time={ms}[ms]",
        "step {n} | bch(ms): {ms} | smp(ms): 0.8 | loss: {loss}",
        "step {step} loss {loss}\n10 steps take {ten_s:.2f} seconds",
        "step {step} loss {loss} time/10it {ten_s:.2f}s",
        "step {step} loss {loss}\nTime taken for the last 10 batches: {ten_s:.2f}",
        "step {n} loss {loss} time per training iteration {s} s",
        "Epoch {n} Train Loss: {loss} Val Loss: 99 Val Acc: 0.9 Time per batch: {s}s",
        '{{"step": {n}, "loss": {{"ce": 0.5, "total": {loss}}}, "time": {{"data": 0.001, "step": {s}}}}}',
        "step {n} Losses: policy: 0.5, value: 0.5, sum: {loss} | {s} (0.999) s/iter",
        "step {n} L_rgb=0.5 L_total={loss} | {ms} ± 1.5 ms/step",
        "step {n} loss 99 reg_loss 0.5 total_loss {loss} | env step time 0.01s | iteration time {s}s",
        "step {n} loss {loss} | batch_time 0.002 | step_time {s}",
        "step {n} loss {loss} step time {s}s total time {total:.2f}s",
        "step {n} / loss {loss} / {ms} ms/step",
        "step {n} loss {loss} {s}s/it\nval_loss 99.5 -> 98.5\nval loss 99.5 -> 98.5",
        "step,loss,step_time\n{step},{loss},{s}",
        "TRAIN Batch {n} loss {loss} {s}s/it\nCV Batch {step} loss 99.5 9.5s/it",
        "epoch 1 step {n}0 loss {loss} {s}s/it\nValidating\nepoch 1 step 1 loss 99.5 9.5s/it",
        "Round {n}\nTraining\n  loss: {loss}\n  {s}s/it\nValidating\n  loss: 99.5",
        "Epoch:1,{n}00/5000 loss {loss} {s}s/it",
        "[1/9:{step}/500] loss {loss} {s}s/it",
        "step {step}, mean loss over the last 10 steps: {loss}, {s}s/it",
        "step {n} cost 99.5 total_cost {loss} | {s}s/it",
        "step {n} aux_loss 99.5 full_loss {loss} | time consumed {s}s",
        "step {n} bits/dim {loss} | execution time {s}s",
        "step {n} train=[{loss} = 0.5 + 0.5] {s}s/it",
        "Step-{n}, Loss-{loss}, Time-{s}s",
        "step {n}\nloss {loss}\nelapsed {s} seconds",
        "step {n} loss*100: {loss} | {s}s/it",
        "epoch  train_loss  valid_loss  dur\n{n}  {loss}  99.5  {s}",
        "{stamp} [{step}] loss {loss} time {ten_ms:.0f}ms",
        "{stamp} INFO {step}: loss {loss} time {ten_ms:.0f}ms",
        "{stamp} total_steps={step} loss={loss} time={ten_ms:.0f}ms",
        "{stamp} niter {step} loss {loss} time {ten_ms:.0f}ms",
        "{stamp} idx {step} loss {loss} time {ten_ms:.0f}ms",
        "{stamp} Tuning {step}/900 loss {loss} time {ten_ms:.0f}ms",
        "E1 S{step} loss={loss} {s}s/it",
        "step {n} loss {loss} {s}+0.0s",
        "step {n} loss {loss} time: 0ms+{ms}ms",
        "--> TIME: 2024-01-02 {stamp} -- STEP: {step}/500\n | > loss: {loss} (99.5)\n | > step_time: {ms} (999.5)",
        "Step  Train loss  Test loss  s/it\n{step}  [{loss}]  [99.5]  {s}",
        "step {step}00 loss {loss} time {s:.3f}",
        "step {step} loss {loss} time {ten_s:.2f}s",
        "#{step} loss {loss} time {ten_s:.2f}s",
        "step {step}\nloss {loss} time {ten_s:.2f}s",
        "{step}/900 batches, loss {loss}, time since last report: {ten_s:.2f}s",
        "step={step} {{train loss}}={loss}\nstep={step} {{train time}}={ten_s:.2f}[sec/10iter] {wall:.1f}[sec]",
        "The loss of epoch 1 step {n} is {loss}, {s}s/it",
        "After {n} training steps, loss on the batch is {loss}, {s}s/it",
        "step {n} overflow: False, last_loss {loss} loss_100 99.5 {s}s/it",
        "step {n} seg_loss {loss} dice 0.9 {s}s/it",
        "step {n} | A: {loss:.2f} | B: 0.50 | C: -0.50 | T: {loss:.2f} | {s}s/it",
        "step {n} loss {loss}\nstep {n} ppl inf {s}s/it\nstep {n} kl 0.5 aux 0.5",
        "head loss 99.5\nhead loss 98.5\nstep {n} loss {loss} {s}s/it",
        "step {n} loss {loss}\nabout 4 steps/s\nsec/step: {s}",
        "mean tail_loss at step {n}: 99.5\nmean loss at step {n}: {loss}, {s}s/it",
        "iter  tr_logloss  va_logloss  s/it\n{n}  {loss}  99.5  {s}",
        "[ INFO : {stamp} ] - | step | loss | s/it |\n[ INFO : {stamp} ] - | {step} | {loss} | {s} |",
        "step {n} loss={loss} {s}s/it dev=(hits: 0.5)",
        "Iteration {n} [{s} s]: loss = {loss} [3.5 s]",
        "step {n} loss {loss} step time: mean: {ms}ms std: 9ms",
        "Iteration {n}\nLoss: {loss}\nSeconds needed for this iteration: {s}",
        "step {n} binary cross entropy: {loss} {s}s/it",
        "step {n} mel_loss 99.5\nstep {n} generator_loss {loss} {s}s/it",
        "step {n} loss {loss} time:0.000+{s:.3f}",
        "{stamp} step {step} loss {loss} D: {ten_s:.2f} s",
        "Epoch 0 begins\nBatch 0/{step} loss {loss} {s}s/it",
        "# epoch batch    loss    s/it\n  1  {n}  {loss}  {s}\nvalidation\n  1  0  99.5  9.5",
    ],
)
def test_loss_and_time_are_read_without_a_format(template):
    series, reader = read(log(template))
    assert (series["loss"], series["step-time"], reader.origin.name) == (LOSSES, pytest.approx(SECONDS), "general")


@pytest.mark.parametrize(
    ("template", "reason"),
    [
        ("step {n} loss {loss} time {total:.0f}s", "since the start"),
        ("step {step} loss {loss} time 0.3{step:04}1", "since the start"),
        ("step {n} loss {loss} elapsed {total:.0f}s", "since the start"),
        # These numbers are a rank, a time stamp and seconds, so they count no steps.
        ("0: loss {loss} elapsed {wall:.2f}s", "since the start"),
        ("1700000{step:03} loss {loss} elapsed {wall:.2f}s", "since the start"),
        ("[{wall:.0f}] loss {loss} elapsed {wall:.2f}s", "since the start"),
        ("{stamp} step {step} loss {loss} step time {ten_s:.2f}s", "too long for one step"),
        ("step {n} loss {loss} t(ms): 1.5 80.5 {ms}", "two values"),
        ("step {n} loss {loss} time 41.5", "has no unit"),
        ("step {n} loss {loss} | {ms}/999.5 ms/step", "two values"),
        ("step {n} loss {loss} | 3.5 / 4.5 it/s", "two values"),
        ("step {n} loss {loss} step time 1.5/2.5 ms", "two values"),
        ("step {step} loss {loss} step time 0.012s, total time {s}s", "part of the total"),
        ("step {n} loss {loss} total time: {ms} ms, step time: 12 ms", "part of the total"),
        ("step {n} loss {loss} step_time=0.012 total_time={s}", "part of the total"),
        ("step {n} loss {loss} dt=0.001", "has no unit"),
        ("step {n} loss {loss} t={s}", "has no unit"),
        ("{stamp} step {step} loss {loss} model time 0.1{loss:02.0f}s", "a part of the step"),
        ("step {n} loss {loss}\nfwd: 99.5 ms | bwd: 99.5 ms | step: {s} ms", "shorter than the forward"),
        ("step {n} loss {loss} time {ms:.0f}", "has no unit"),
        ("step {n} loss={loss} iter_time=0.001 forward_time=0.100", "shorter than the forward"),
    ],
)
def test_a_time_in_doubt_gives_a_reason_and_no_series(template, reason):
    series, reader = read(log(template))
    assert series == {"loss": LOSSES}
    assert reason in reader.origin.doubts["step-time"]


@pytest.mark.parametrize(
    ("template", "expected", "remark"),
    [
        ("step {step} loss {loss} elapsed {wall:.2f}s", SECONDS[1:], "as differences"),
        ("step {step}\nloss {loss}\nelapsed {wall:.2f}s", SECONDS[1:], "as differences"),
        ("[{step}] loss {loss} elapsed {wall:.2f}s", SECONDS[1:], "as differences"),
        ("step {step} loss {loss} time since start {wall:.2f}s", SECONDS[1:], "as differences"),
        ("Epoch {n}\nloss {loss}\nelapsed {total:.2f}s", SECONDS[1:], "as differences"),
        ("step {step} loss {loss} time 0:{step}:00", [60] * 11, "as differences"),
        ("step {step}00 loss {loss} time {ms}s", SECONDS, "taken as the time between two lines"),
        ("step {n}000 loss {loss} Elapsed: {n}h 0m {s}s", [3.6] * 11, "as differences"),
        ("step {step} loss {loss} elapsed {n}.00h", [360] * 11, "as differences"),
        ("step {step} loss {loss} minutes: {n}.50", [6] * 11, "as differences"),
        ("step {step} loss {loss} [{n}:00<59:00]", [6] * 11, "as differences"),
        ("step {step} loss {loss}\ntime elasped: {wall:.2f}", SECONDS[1:], "as differences"),
    ],
)
def test_a_time_of_many_steps_is_divided_unless_the_log_has_a_rate(template, expected, remark):
    series, reader = read(log(template))
    assert series["step-time"] == pytest.approx(expected, rel=1e-4)
    assert remark in reader.origin.fields["step-time"]
    assert read(log(template + ", 41 img/s"))[0] == {"loss": LOSSES, "throughput": [41] * 12}


@pytest.mark.parametrize(
    ("template", "factor"),
    [
        ("epoch {n} loss {loss} time {ms}s", 1000),
        ("epoch {n} loss {loss} time {s} min", 60),
        ("epoch {n} loss {loss} time {ms:.0f}", 1000),
        ("round {n} loss {loss} time 00:{ms:.0f}", 1000),
        ("Epoch {n} [{ms} s]: loss {loss} [3.5 s]", 1000),
        ("Epoch {n}\nloss {loss}\nEpoch finished in 0m {ms:.0f}s", 1000),
        ("epoch {n} loss {loss} epoch time {ms}s total time {total:.2f}e3s", 1000),
        ("epoch {n} of 12 took {ms}s\n  training loss {loss}\n  validation loss 99", 1000),
        ("epoch {n} loss {loss}\nseconds per epoch: {ms}", 1000),
        ("Epoch {n}\ntrain loss {loss}\nval loss 99\nEpoch time: {ms} s", 1000),
        ("Epoch {n}\ntrain loss {loss}\nEpoch time: {ms} s\nval loss 99\nEpoch time: 9.5 s", 1000),
    ],
)
def test_an_epoch_stands_for_a_step_in_a_log_that_counts_no_steps(template, factor):
    series, reader = read(log(template))
    assert series == {"loss": LOSSES, "step-time": pytest.approx([factor * seconds for seconds in SECONDS])}
    assert "epoch" in reader.origin.fields["step-time"].lower()


def test_the_time_of_a_first_line_is_divided_by_its_own_steps():
    lines = [f"iter {10 * n} loss 1 time {seconds}s" for n, seconds in enumerate([0.5, 2.6, 2.4, 2.5])]
    assert read(lines)[0]["step-time"] == pytest.approx([0.5, 0.26, 0.24, 0.25])


def test_uneven_steps_show_that_a_time_covers_the_steps_between_lines():
    times = {0: 900, 10: 5000, 100: 45000, 200: 50000, 300: 40000}
    lines = [f"Step#{step}: loss=1 time={us}[µs]" for step, us in times.items()]
    assert read(lines)[0]["step-time"] == pytest.approx([0.0009, 0.0005, 0.0005, 0.0005, 0.0004])


def test_a_rate_shows_that_a_time_covers_the_steps_between_lines():
    lines = [f"step {20 * n} loss 1 time {20 * s:.3f}s {64 / s:.1f} img/s" for n, s in enumerate(SECONDS, 1)]
    assert read(lines)[0]["step-time"] == pytest.approx(SECONDS)


def test_a_plain_time_on_a_rarer_line_is_not_a_step_s():
    lines = [f"step {n} loss 1" if n % 5 else f"step {n} time: 0.{n % 7 + 1}01s" for n in range(1, 30)]
    assert "step-time" not in read(lines)[0]


def test_the_first_value_counts_where_it_stands_on_a_line_of_its_own():
    text = "".join(f"timer: {s:.3f} sec.\niter {n} || Loss: 1.5 || " for n, s in enumerate(SECONDS))
    assert read(text.split("\n"))[0]["step-time"] == SECONDS


def test_a_line_before_its_step_s_is_read_after_an_evaluation():
    lines = log("{s}s/it\nstep {n} loss {loss}")
    assert read([*lines[:10], "Evaluating", *lines[10:]])[0]["step-time"] == SECONDS


@pytest.mark.parametrize("aside", [["Validating", "loss 9.5", "90.5 img/s"], ["Generated 64 tokens, 90.5 tok/s"]])
def test_the_rate_of_an_evaluation_or_of_sampling_is_not_training_s(aside):
    lines = log("step {n} loss {loss}")
    assert read([*lines[:4], *aside, *lines[4:8], *aside, *lines[8:], *aside])[0] == {"loss": LOSSES}


def test_a_loss_that_never_changes_is_not_taken_for_copies():
    assert read(["loss 0.6931"] * 6)[0] == {"loss": [0.6931] * 6}


@pytest.mark.parametrize(
    "lines",
    [
        ["step 1", "loss: 3", "step 2", "loss: 2", "Evaluating", "loss: 9", "step 3", "loss: 1"],
        ["global step 0", "loss: 3", "val loss: 9", "loss: 2", "val loss: 9", "loss: 1"],
        ["step:9 ep:900 loss:3", "step:1K ep:990 loss:2", "step:1K ep:1K loss:1"],
        ["tr step 10 loss 3", "tr step 20 loss 2", "te step 25 loss 9", "tr step 30 loss 1", "Ended at step 31 loss 9"],
        ["loss 3 lr 0.1", "loss 2 lr 0.1", "loss 9 accuracy 0.9", "loss 1 lr 0.1 norm_of_update 2"],
        ["loss 3 compiled 9", "loss 2 lr 0.1", "loss 1 lr 0.1"],
        ["frozen step 10 loss 3", "frozen step 20 loss 2", "main step 30 loss 1"],
        ["epoch 1 piece 1 loss 3", "epoch 1 piece 2 loss 2", "Validating", "epoch 1 piece 3 loss 1"],
        ["step 0 loss 0.000", "step 1 loss 3", "step 2 loss 2", "step 3 loss 1"],
        ["10% |=  | loss 3", "50% |== | loss 2", "90% |===| loss 1", "Whole: loss 9"],
        ["Epoch 1", "batch 1 loss 3", "batch 2 loss 2", "Validating", "batch 1 loss 9", "Epoch 2", "batch 1 loss 1"],
        ["epoch 0", "batch 1 loss 3", "batch 2 loss 2", "Validating", "accuracy 0.5", "batch 1 loss 1"],
        ["step 10 loss 3", "step 20 loss 2", "Evaluating", "step 1 loss 9", "step 30 loss 1"],
        ["[5/10] loss 3", "[10/10] loss 2", "Testing", "[2/4] loss 9", "[5/10] loss 1"],
        ["step 10 loss 3", "step 20 loss 2", "val loss 9.5", "step 10 loss 1"],
        ["epoch 1 step 1/1 loss 3", "epoch 1 step 2/50 loss 2", "epoch 1 step 4/50 loss 1"],
        ["a.wav: loss 3", "b.wav: loss 2", "c.wav: loss 1"],
        ["step 800 loss 3", "step 900 loss 2", "step 1.0k loss 1"],
        ["Epoch 1 [ 0%] loss 3", "Epoch 1 [30%] loss 2", "Epoch 1 [60%] loss 1", "Epoch 1 loss 9"],
        [f"[GPU{rank}] Epoch {n} loss {4 - n + rank}" for n in (1, 2, 3) for rank in (0, 1)],
    ],
)
def test_each_training_line_counts_once(lines):
    assert read(lines)[0] == {"loss": [3, 2, 1]}


@pytest.mark.parametrize("speed", ["step 250 ms 900 tok/s", "4.00 b/s, 900 tok/s"])
def test_a_time_and_a_rate_each_keep_their_unit(speed):
    expected = {"loss": LOSSES, "step-time": [0.25] * 12, "throughput": [900] * 12}
    assert read(log("iter {n} | loss {loss} | " + speed))[0] == expected


def test_a_time_may_turn_into_a_rate_from_line_to_line():
    lines = [f"step {n} loss 1 {speed}" for n, speed in enumerate(["2.00s/it", "4.00it/s"] * 3)]
    assert read(lines)[0]["step-time"] == [2, 0.25] * 3


@pytest.mark.parametrize(
    "fields",
    [
        "mse={loss} mae=0.5",
        "actor_loss={loss} critic_loss=0.5",
        "loss: [{loss}, 0.5]",
        "loss 99.5 -> {loss}",
        "train_loss: 99.5→{loss}",
        "surrogate_loss: {loss}\nstep {n} entropy_loss: 0.5",
    ],
)
def test_a_term_beside_other_terms_is_no_more_than_a_guess(fields):
    series, reader = read(log("step {n} " + fields))
    assert not series or reader.guess


def test_a_running_total_is_no_rate():
    series, reader = read(log("step {n} loss {loss}\nthroughput: {step}000"))
    assert series == {"loss": LOSSES}
    assert "running total" in reader.origin.doubts["throughput"]


def test_a_counter_that_may_count_samples_divides_no_time():
    assert read(f"[{6400 * n}/60000] loss 1 time 4.{n % 3}1s" for n in range(9))[0] == {"loss": [1] * 9}


def test_a_time_on_a_line_of_its_own_has_to_come_with_each_training_line():
    lines = [f"step {n} loss 1" if n % 3 else f"took 0.{n % 7 + 1}s" for n in range(30)]
    assert "step-time" not in read(lines)[0]


@pytest.mark.parametrize(
    "field",
    [
        "data time of 10 steps: {s}s",
        "model time {s}s",
        "time_step {s}",
        "eta {s}s",
        "epoch time {s}s",
        "\nepoch time {s}s",
        "{s}s left",
        "({ms} ms data)",
    ],
)
def test_other_times_are_not_a_step_s(field):
    assert read(log("step {n} loss {loss} " + field))[0] == {"loss": LOSSES}


@pytest.mark.parametrize(
    ("field", "rate"),
    [
        ("@ 1982.0 SPS.", 1982),
        ("| 85708 r/s", 85708),
        ("| 0.053 M/sec", 53000),
        ("| 41.5 training examples per second", 41.5),
        ("utts/sec: 41.5", 41.5),
        ("fps 30 lr 0.1", 30),
        ("| 10/100 fps 30", 30),
        ("ktok/s: 1.5", 1500),
        ("| 900 src tok/s", 900),
        ("env_steps_per_sec=900", 900),
        ("| 36794 steps/s", 36794),
        ("Rate=619.75 GlobalRate=339.65", 619.75),
        ("samples/s: 8, tokens/s: 900", 900),
        ("\nsamples/s: 8\ntokens/s: 900", 900),
        ("throughput/mfu 41.5", None),
        ("speed 123", 123),
        ("speed 0.5", None),
        ("success rate 50.5", None),
        ("throughput 120.5 MB/s", None),
        ("| read 41 rows/s", None),
    ],
)
def test_a_rate_is_known_by_the_shape_of_its_unit(field, rate):
    expected = {"loss": LOSSES} | ({"throughput": [rate] * 12} if rate else {})
    assert read(log("step {n} loss {loss} " + field))[0] == expected


@pytest.mark.parametrize(
    ("template", "metric"),
    [
        ("loss {step} | step time {s} s", "loss"),
        ("loss {loss} step time {n} s", "step-time"),
        ("loss {loss} fps {step}", "throughput"),
    ],
)
@pytest.mark.parametrize("length", [3, 12])
def test_a_counter_is_no_series(template, metric, length):
    series, reader = read(log(template)[:length])
    assert len(series) == 1
    assert "like a counter" in reader.origin.doubts[metric]


def test_whole_numbers_that_do_not_count_are_a_series():
    assert read(f"step {n} loss {loss}" for n, loss in enumerate([5, 6, 7, 4, 5]))[0] == {"loss": [5, 6, 7, 4, 5]}


def test_a_line_without_a_loss_gives_its_time_and_its_steps():
    lines = log("step {n}: accuracy {loss}, 0.1 rate, {s} seconds, {step} images")
    series, reader = read(lines)
    assert (series, marks(lines)) == ({"step-time": SECONDS}, list(range(1, 13)))
    assert "named as a loss" in reader.origin.doubts["loss"]


def test_the_reason_for_no_speed_is_about_the_training_line():
    reader = read(log("step {step} loss {loss} pace 4\nepoch {n} took {s} s"))[1]
    assert "training line" in reader.origin.doubts["step-time"]


def test_a_time_in_thousands_of_milliseconds_is_in_seconds():
    assert read(["iteration: 1 | time_per_iteration_ms: 1.2K"])[0] == {"step-time": [1.2]}


def test_a_mean_time_that_is_nan_at_first_is_read_from_its_first_value():
    lines = [f"step:{n} loss:2 train_time:{n}00ms step_avg:{'nan' if n < 4 else 100.5}ms" for n in range(1, 7)]
    assert read(lines)[0]["step-time"] == [0.1005] * 3


def test_a_block_for_each_step_gives_its_printed_time_and_the_sum_of_its_losses():
    block = "Iteration {n}/99\n Speed: 400 steps/s\n Value loss: {loss}\n Policy loss: 0.5\n Iteration time: {s}s"
    series, reader = read(log(block))
    assert series == {"loss": [loss + 0.5 for loss in LOSSES], "step-time": SECONDS, "throughput": [400] * 12}
    assert reader.guess == "the sum of Value loss, Policy loss"
    assert math.isnan(read([*log(block), " Policy loss: nan"])[0]["loss"][-1])


def test_a_rate_of_steps_that_the_clock_contradicts_is_a_throughput():
    assert read(log("{stamp} step {step} loss {loss} 400 steps/s"))[0] == {"loss": LOSSES, "throughput": [400] * 12}


def test_a_field_that_came_once_is_not_mixed_with_one_that_repeats():
    series = read(["step 0 loss 13", "step 0: 7 images/s", *log("step {n} loss {loss}\nstep {n}: 900 tokens/s")])[0]
    assert series["throughput"] == [900] * 12


def test_an_agent_s_losses_are_a_guess_unless_one_is_not_finite():
    lines = log("step {n} value_loss: {loss} policy_loss: 5.0")
    assert read(lines)[1].guess == "the sum of value_loss, policy_loss"
    series, reader = read([*lines, "step 13 value_loss: 1.0 policy_loss: nan"])
    assert (math.isnan(series["loss"][-1]), reader.guess) == (True, "")


@pytest.mark.parametrize(
    "text", ["NaN", "-nan", "-nan(ind)", "nanxxx", "1.#QNAN0", "-1.#IND", "1.#INF", "Infinity", "null", "tensor(nan)"]
)
def test_a_loss_that_is_not_finite_is_read_however_it_is_spelled(text):
    losses = read([*log("step {n} loss: {loss}, lr: 0.1"), f"step 13 loss: {text}, lr: 0.1"])[0]["loss"]
    assert list(map(str, losses[12:])) == ["inf" if "inf" in text.lower() else "nan"]


@pytest.mark.parametrize(
    ("ending", "has_diverged"),
    [
        (["step 13 | lr: 0.1 | skipped steps: 0", "step 14 | lr: 0.1 | skipped steps: 0"], True),
        (["Loss is nan, stopping training"], True),
        (["Batch 6: Invalid loss, terminating training"], True),
        (["epoch 1 average loss: nan"], True),
        (["step 13 | lr: 0.1 | skipped steps: 1", "step 14 | lr: 0.1 | skipped steps: 1"], False),
        (["step 13 loss is nan, skipping the batch"], False),
        (["step 13 val_loss: nan", "Validation: step 13 loss: nan"], False),
        (["best loss: inf", "clip_loss: inf", "stop if loss is nan", "loss: None", "loss: None"], False),
        (["step 13 | loss: 1.0 | grad norm: nan | loss scale: inf | number of nan iterations: 0"], False),
    ],
)
def test_a_run_has_diverged_only_where_its_training_loss_has(ending, has_diverged):
    losses = read([*log("step {n} | loss: {loss} | lr: 0.1 | skipped steps: 0"), *ending])[0]["loss"]
    assert any(map(math.isnan, losses)) == has_diverged
    assert losses[:12] == LOSSES


def test_a_loss_that_is_logged_less_often_than_its_line_has_not_vanished():
    assert read(f"step {n} lr 0.1" + (" loss 2" if n % 5 == 1 else "") for n in range(1, 11))[0] == {"loss": [2, 2]}


def test_a_keras_run_that_stops_in_mid_epoch_has_diverged():
    lines = ["Epoch 1/3", "6/6 [======] - 7s 115ms/step - loss: 0.8", "Epoch 2/3", "2/6 [=>....] - ETA: 6s - loss: nan"]
    assert list(map(str, read(lines)[0]["loss"])) == ["0.8", "nan"]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["step 12 done", "step 13 done"], [12, 13]),
        # Two ranks overlap at the turn of an epoch.
        ([bar(n, 4) for n in (0, 1, 0, 2, 3, 4, 0, 4, 1, 0, 1, 2)], [1, 2, 3, 4, 5, 6]),
        (["Epoch 1", *["step 1 loss 1"] * 2, "step 2 loss 1", "Epoch 2", "step 2 loss 1", "step 1 loss 1"], [1, 2, 3]),
        (["loss 0.5"] * 3, [1, 2, 3]),
        (["step 900 loss 1", "step 1_200 loss 1"], [900, 1200]),
        ([f"epoch {e} batch {n}/5 loss 1" for e in (0, 1) for n in (0, 2, 4) for _ in "ab"], [1, 3, 5, 6, 8, 10]),
        ([f"step {n} loss 1" for _ in "ab" for n in (1, 2, 3, 4)], [1, 2, 3, 4, 5, 6, 7, 8]),
        ([bar(1, 2, "Downloading: "), bar(1, 3, "Validation: "), "eval step 1 loss 2", "Loading batch 3"], []),
        # A Trainer's bar is finer than its lines, and the untitled bar inside it is an evaluation.
        ([*(bar(n, 6) for n in range(5)), "{'loss': 1}", *(bar(n, 20) for n in range(21)), bar(6, 6)], [1, 2, 3, 4, 6]),
        ([bar(0, 4), *(f"{bar(n // 2 * 2, 4)}step {n} loss 1" for n in (1, 2, 3, 4))], [1, 2, 3, 4]),
        (
            [line for e in (0, 1) for line in (bar(e, 2, "Epochs: "), *(bar(n, 3) for n in range(4)))],
            [1, 2, 3, 4, 5, 6],
        ),
        ([f"Epoch {e}/1 ━━━━╺━━━ {n}/4 0:00:00 • 0:00:01 9.1it/s" for e in (0, 1) for n in (1, 3)], [1, 3, 5, 7]),
    ],
)
def test_marks_count_the_steps_done(lines, expected):
    assert marks(lines) == expected


@pytest.mark.parametrize(
    "message", ["Early stopping at step {}", "Lowered the rate after iteration {} (plateau)", "Stopped early, step {}"]
)
def test_a_message_that_mentions_a_step_counts_no_steps(message):
    lines = []
    for n in range(24):
        lines += [message.format(20 + 7 * n % 30)] * (n % 3 == 0) + [f"Epoch {n}", f"Time {3.1 * n + 3:.2f}"]
    assert "step-time" not in read(lines)[0]
    assert marks(lines) == marks([line for line in lines if line.startswith(("Epoch", "Time"))])


@pytest.mark.parametrize(
    ("before", "title", "is_training"),
    [
        (["Evaluation:"], "", False),
        (["== Testing the model at epoch 3 =="], "", False),
        (["[10/90] 7.5s", "[20/90] 7.1s"], "", False),
        (["[10/90] 7.5s", "[20/90] 7.1s"], "Training: ", True),
        (["Evaluating", bar(3, 3)], "", True),
        (["Evaluating", "val loss 0.5"], "", True),
        (["Loading the test data"], "", True),
        (["Step 1: set up", "Step 2: fit"], "", True),
    ],
)
def test_the_lines_before_an_untitled_bar_say_whether_it_shows_training(before, title, is_training):
    series = read([*before, *(bar(n, 12, title) for n in range(13))])[0]
    assert series.get("throughput") == ([5] * 12 if is_training else None)


def test_a_total_time_that_starts_again_with_an_epoch_leaves_the_step_time():
    lines = [f"step {n} loss 1 step time {s}s total time {(n % 6 + 1) / 4}s" for n, s in enumerate(SECONDS)]
    assert read(lines)[0]["step-time"] == SECONDS


def test_a_rich_bar_gives_the_loss_of_its_steps():
    frame = "Epoch 0/2  ━━━╸━━━ {n}/12 0:00:00 • 0:00:01 4.00it/s train_loss_epoch: 99 train_loss_step: {loss}"
    assert read(log(frame + "\nValidation ━━━╺━━━ 2/5 0:00:00 • 0:00:01 9.00it/s"))[0] == {
        "loss": LOSSES,
        "throughput": [4] * 12,
    }


@pytest.mark.parametrize(
    ("template", "is_bulk"),
    [
        ("epoch: {epoch} step: {step}, loss is {loss}", True),
        ("step {n:4d}/900 | loss -{loss} | norm 1.5 | {ms} ms | 1,234 tok/s | mem 2.5GiB", True),
        ("step {n} loss {loss} 4.00 it/s", True),
        ("step {n} loss {loss} time {n}s", True),
        ("Train loss {n} {loss} 2.5s/it", True),
        ("step {n} loss {loss} time {ms}ms elapsed {half}s", True),
        ("step {n} loss {loss} step_time 500.0 elapsed {half}s", False),
        ("step {n} loss {loss} rate 0.01", True),
        ("step {n} loss {loss} elapsed {n}.25s", False),
        ("step {half} loss {loss}", False),
        ("loss {half}.125", False),
    ],
)
def test_a_block_gives_what_its_lines_give(template, is_bulk):
    fields = ({"n": n, "half": n // 2, "epoch": n // 50, "step": n % 50, "ms": 20.5 + n % 7} for n in range(300))
    lines = [template.format(loss="nan" if one["n"] == 200 else one["n"] / 7, **one) for one in fields]
    lines[90:90] = ["val loss 9", ""]
    reader, series = Reader(), {}
    found = [*read_block(reader, "\n".join(lines)), *reader.finish()]
    for one in found:
        if one.format in reader.formats and one.metric != STEP:
            series.setdefault(one.metric, []).extend(one.values if isinstance(one, Column) else [one.value])
    assert str(series) == str(read(lines)[0])
    assert any(isinstance(one, Column) for one in found) == is_bulk
    assert (
        reader.by_line.kinds[reader.formats[0]].steps_done == read(lines)[1].by_line.kinds[reader.formats[0]].steps_done
    )


@pytest.mark.parametrize(
    ("template", "counter", "steps"),
    [
        ("step {step} loss {loss}", "step", range(10, 121, 10)),
        ("step {step} loss {loss:.0f}", "step", range(10, 121, 10)),
        ("epoch {step} loss {loss}", "epoch", range(10, 121, 10)),
        ("epoch 1 loss {loss}", "sample", range(1, 13)),
        ("epoch 0.{step} loss {loss}", "sample", range(1, 13)),
        ("loss {loss}", "sample", range(1, 13)),
    ],
)
def test_a_sample_has_the_number_that_its_log_counts(template, counter, steps):
    reader = Reader()
    samples = [*(sample for line in log(template) for sample in reader.feed(line)), *reader.finish()]
    assert (reader.origin.counter, [one.step for one in samples if one.metric == "loss"]) == (counter, list(steps))


@pytest.mark.parametrize(
    "template",
    [
        "step {n} gpt_loss={loss} loss_mean=99",
        "step {n} avg_loss=99 lm_loss={loss}",
        "step {n} lm_loss=99 aux_loss=0.5 avg_loss={loss}",
        "step {n} lm_loss=99 kl=0.5 avg_loss={loss}",
        "step {n} kl_loss=0.5 avg_loss={loss}",
        "step {n} [('loss_a', 0.5), ('loss', {loss}), ('acc', 0.9)]",
    ],
)
def test_a_mean_is_read_only_where_it_may_be_the_total(template):
    assert read(log(template))[0] == {"loss": LOSSES}


@pytest.mark.parametrize("template", ["step {n} loss {loss} total_loss 99", "step {n} total_loss 99 loss {loss}"])
def test_a_total_that_may_be_a_running_sum_is_named_as_not_read(template):
    series, reader = read(log(template))
    assert series == {"loss": LOSSES}
    assert reader.origin.doubts["total_loss"] == 'it may be a running sum, so "loss" is taken as the loss'


@pytest.mark.parametrize("heading", ["Sampling...", "Generating a few samples:", "INFO sampling"])
@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ("64 tokens, 900.5 tok/s", {}),
        ("31.5 it/s", {}),
        ("took {s} s", {}),
        ("step time {s} s", {"step-time": SECONDS}),
    ],
)
def test_the_speed_under_a_heading_of_sampling_is_not_that_of_training(heading, after, expected):
    assert read(log(f"step {{n}} loss {{loss}}\n{heading}\n{after}"))[0] == {"loss": LOSSES} | expected


@pytest.mark.parametrize("template", ["Generating...\n900 tok/s", "Sampling...\nstep {n} loss {loss}\n900 tok/s"])
def test_sampling_hides_no_rate_without_a_loss_or_after_the_next_one(template):
    assert read(log(template))[0]["throughput"] == [900] * 12


@pytest.mark.parametrize(
    "template",
    ["iter {n} loss {loss} batch 32", "iter {n} | loss {loss} | Steps 20", "iter 1 loss {loss} batch {n}/50"],
)
def test_a_size_after_the_loss_counts_no_steps(template):
    assert marks(log(template)) == list(range(1, 13))


def test_a_counter_that_never_moves_is_reported():
    assert "all 12 name the same step" in read(log("Steps 20 | loss {loss}"))[1].origin.doubts["later lines"]


@pytest.mark.parametrize(
    ("template", "terms"),
    [
        ("step {n} box_loss {loss} cls_loss 0.25 dfl_loss 0.25", "box_loss, cls_loss, dfl_loss"),
        ("step {n} loss_ce={loss} loss_dice=0.5 val_loss_ce=99", "loss_ce, loss_dice"),
        ('{{"step": {n}, "box_loss": {loss}, "cls_loss": 0.5, "mask_loss": null}}', "box_loss, cls_loss, mask_loss"),
        (" 5%|█ | {n}/99 [00:01<00:02, 5.00it/s, box_loss={loss}, obj_loss=0.5]", "box_loss, obj_loss"),
    ],
)
def test_supervised_terms_with_no_total_are_added_up(template, terms):
    series, reader = read(log(template))
    assert series["loss"] == [loss + 0.5 for loss in LOSSES]
    assert reader.origin.fields["loss"] == f"the sum of {terms}"


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("case {n} box {loss} obj 0.5", None),
        ("case {n} Lq {loss}", None),
        ("step {n} box_loss {loss} cls_loss 0.5 box_loss 0.5", LOSSES),
        ("step {n} box_loss 99 cls_loss 0.5\nstep {n} loss {loss}", LOSSES),
    ],
)
def test_no_sum_is_read_beside_a_total_or_of_terms_in_doubt(template, expected):
    assert read(log(template))[0].get("loss") == expected


@pytest.mark.parametrize(
    ("fields", "added", "label"),
    [
        ("recon_loss={loss} kl=0.5", 0.5, "the sum of recon_loss, kl"),
        ("pitch_loss {loss} scale_loss 0.5 loss_scale 128", 0.5, "the sum of pitch_loss, scale_loss"),
        ("loc: {loss} conf: 0.25 cls: 0.25", 0.5, "the sum of loc, conf, cls"),
        ("content 0.5 style 0.5 total {loss:.0f}", 0, "total"),
        ("[D] loss: 0.5 [G] loss: {loss}", 0, "G_loss"),
        ("errD: 0.5 errG: {loss}", 0, "errG_loss"),
        ("g_loss {loss} g_l1_loss 0.5 d_loss 0.5", 0, "g_loss"),
        ("D_real: 0.1 G_adv: {loss} G_feat: 0.5", 0.5, "the sum of G_adv_loss, G_feat_loss"),
        ("D/real: [0.1] G/adv: [{loss}] G/cyc: [0.5] G/lr: [0.1]", 0.5, "the sum of G/adv_loss, G/cyc_loss"),
        ("a_loss: {loss}\nstep {n} b_loss: 0.5", 0.5, "the sum of a_loss, b_loss"),
        ("\ndiscrim_loss 9.5\ngen_loss_adv {loss}\ngen_loss_l1 0.5", 0.5, "the sum of gen_loss_adv, gen_loss_l1"),
        ("\nStep  Loss  Test loss\n{n}  [{loss},  5e-01]  [9.5, 9.5]", 0.5, "the sum of Loss_1, Loss_2"),
        ("\ntrain {step} {loss} 41.5", 0, "train result"),
        ("train: {loss}, valid: 99.5, train_acc: 0.5", 0, "train result"),
        ("Err {loss} top1 41.5", 0, "Err"),
        ("ppl {loss} acc 0.5", 0, "ppl"),
        ("Lm {loss} Lr 0.5", 0, "Lm"),
    ],
)
def test_a_loss_by_convention_says_so(fields, added, label):
    series, reader = read(log("step {n} " + fields))
    assert series["loss"] == [loss + added for loss in LOSSES]
    assert reader.origin.fields["loss"] == f"{label}, taken as the loss"


def test_a_generator_s_loss_counts_on_a_line_of_its_own():
    assert read(log("step {n} D loss: 0.5\nstep {n} G loss: {loss}"))[0] == {"loss": LOSSES}


def test_a_running_total_of_whole_numbers_is_in_seconds():
    lines = [f"step {10 * n} loss 1 time {total}" for n, total in enumerate([9, 29, 50, 70, 90])]
    assert read(lines)[0]["step-time"] == [2, 2.1, 2, 2]


def test_the_time_left_shows_that_a_long_time_is_one_step_s():
    lines = [f"step {n}/600 loss 1 time 4.{n % 3}s eta 0:{(600 - n) // 15}:00" for n in range(10, 130, 10)]
    assert read(lines)[0]["step-time"][:3] == [4.1, 4.2, 4.0]


def test_a_record_that_rich_has_wrapped_is_one_line():
    first, rest = "[03/12/24 10:00:00] INFO     step {n} loss   train.py:7", ["{loss} step time", "{s} s"]
    lines = log("\n".join([first, *(" " * 29 + part for part in rest)]))
    assert (read(lines)[0], marks(lines)) == ({"loss": LOSSES, "step-time": SECONDS}, list(range(1, 12)))


def test_a_term_that_joins_later_is_no_sign_of_divergence():
    lines = [*log("step {n} box_loss {loss} cls_loss 0"), *log("step {step}0 box_loss 1 cls_loss 1 value_loss 1")]
    assert read(lines)[0]["loss"] == LOSSES + [3] * 12


def test_a_long_log_gives_the_sum_in_every_line():
    block = "".join(f"step {n} box_loss 1.5 cls_loss 0.25\n" for n in range(1, 201))
    assert [one.value for one in read_block(Reader(), block) if one.metric == "loss"] == [1.75] * 200


@pytest.mark.parametrize("terms", ["box_loss 1 cls_loss 1", "a_loss 1 b_loss 1"])
def test_a_total_that_leaves_its_terms_for_good_is_nan(terms):
    lines = [*log(f"step {{n}} loss {{loss}} {terms}"), *log(f"step {{step}}0 {terms}")]
    assert read(lines)[0]["loss"] == pytest.approx([*LOSSES, math.nan], nan_ok=True)


@pytest.mark.parametrize(
    "template",
    ["[rank RANK] step={n} loss={loss}", "step {n} loss {loss:.4f}", "Epoch 1 [{n}/12] (RANK) Loss: {loss:.2e}"],
)
def test_the_lines_of_ranks_are_read_where_their_line_breaks_come_late(template):
    lines = []
    for number, line in enumerate(log(template), 1):
        of_ranks = [line.replace("RANK", rank) for rank in "012"]
        lines += of_ranks if number % 3 == 1 else ["".join(of_ranks), "", ""]
    assert (read(lines)[0], marks(lines)) == ({"loss": LOSSES}, list(range(1, 13)))


def test_a_line_that_only_repeats_its_form_stays_one_line():
    assert glued_lines("head 1 loss 0.7 | head 2 loss 0.5 | ") == []


@pytest.mark.parametrize(
    ("template", "guess"),
    [
        ("iter {step}: {loss}", "number 2 of 2 in its line"),
        ("{step}:\t{loss}", "number 2 of 2 in its line"),
        ("{step} 5% (0m {n}s) {loss} Kim / Korean", "number 5 of 5 in its line"),
        ("0m {n}s (- 9m 0s) ({step} 5%) {loss}", "number 7 of 7 in its line"),
        ("{n} tensor({loss}, device='cuda:0')", "number 2 of 3 in its line"),
        ("{loss}", "number 1 of 1 in its line"),
        ("tensor({loss}, grad_fn=<MseLossBackward0>)", "number 1 of 1 in its line"),
        ("step {n} lr 0.01 acc 0.5 gap {loss} drift 0.5", "gap"),
        ("step {n} | rgb: 0.5 | depth: 0.25 | total: {loss}", "total"),
        ("step {n} gap {loss}\nstep {n} gap 99.5", "gap"),
    ],
)
def test_a_loss_with_no_name_is_guessed_by_the_form_of_its_line(template, guess):
    series, reader = read(log(template))
    assert (series["loss"], reader.guess) == (LOSSES, guess)
    assert read(log(template.replace("{loss}", "{total}")))[1].guess == guess


def test_indented_training_lines_go_on_after_a_word_of_evaluation():
    lines = [*log("  loss {loss}"), "Running validation", "  loss 99.5", "  loss 0.5", "  loss nan"]
    *earlier, last = read(lines)[0]["loss"]
    assert (earlier, math.isnan(last)) == ([*LOSSES, 0.5], True)


def test_a_guess_is_not_finite_if_any_candidate_is_not():
    assert math.isnan(read([*log("step {n} drift 0.1 gap {loss}"), "step 13 drift 0.1 gap nan"])[0]["loss"][-1])


def test_a_guess_differs_once_a_line_gains_a_number():
    assert read(log("iter {n}: {loss}"))[1].guess != read(log("iter {n}: 0.01 {loss}"))[1].guess


def test_a_guessed_loss_goes_with_the_time_of_another_line():
    series, reader = read(log("iter {n}: {loss}\nstep {n} took {s} s"))
    assert series == {"loss": LOSSES, "step-time": SECONDS}
    assert "guess" in reader.origin.fields["loss"]


@pytest.mark.parametrize(
    "template",
    [
        "step {n} accuracy {loss} lr 0.1 reward 3.5 epsilon 0.9",
        "step {n}: {loss} ms",
        "step {n} val gap {loss}",
        "step {n} rows {step}",
        "7 {loss}",
        "gap {loss}",
        "step {n}: [{loss}, 0.5, 0.5, 0.5]",
    ],
)
def test_no_loss_is_guessed_among_other_quantities_or_without_progress(template):
    assert "loss" not in read(log(template))[0]


def test_a_named_loss_leaves_no_room_for_a_guess():
    series, reader = read(log("iter {n}: 99.5") + log("epoch {n} loss {loss}"))
    assert (series, reader.guess) == ({"loss": LOSSES}, "")


def test_a_running_total_covers_the_steps_at_an_epoch_s_end():
    places = [(epoch, step) for epoch in range(2) for step in range(0, 100, 10)]
    lines = [f"epoch {e} iter {step}/100 loss 0.5 elapsed {3 + 50 * e + step / 2:.2f}s" for e, step in places]
    assert set(read(lines)[0]["step-time"]) == {0.5}


@pytest.mark.parametrize(
    ("title", "speed", "expected"),
    [
        ("Training: ", "", {"throughput": [5] * 12}),
        ("resnet: ", "", {"throughput": [5] * 12}),
        ("Loading: ", "", {}),
        ("Training: ", " step time 0.2s", {"step-time": [0.2] * 12}),
    ],
)
def test_a_bar_gives_its_rate_to_lines_that_have_no_speed(title, speed, expected):
    lines = [one for n, line in enumerate(log("step {n} loss {loss}" + speed), 1) for one in (bar(n, 99, title), line)]
    assert read(lines)[0] == {"loss": LOSSES} | expected


@pytest.mark.parametrize(
    ("more", "metric", "remark"),
    [
        (["Testing", "step 1 loss 9"], "loss", "without 1 like lines"),
        ([f"other step {n} loss 9" for n in range(1, 7)], "loss", "without 6 lines of another title"),
        (["step 120: 41 img/s"], "throughput", "most of its lines lack it"),
    ],
)
def test_a_series_that_leaves_lines_out_says_so(more, metric, remark):
    assert remark in read([*log("step {step} loss {loss}"), *more])[1].origin.fields[metric]


@pytest.mark.parametrize(
    ("fields", "steps"),
    [
        ("step {step} loss 1 time {time:.3f}s", 1),
        ("step {step} loss 1 time {time:.2f}s", 10),
        ("step {step}0 loss 1 time {time:.3f}", 1),
        ("step {step}0 loss 1 time {time:.3f}s", 100),
        ("step {step} loss 1 elapsed {time:.3f}s", 10),
        ("step {step} loss 1 step_time {time:.3f}", 1),
        ("epoch 1 loss 1 time {time:.2f}s", 1),
        ("step {step} loss 1 time {time:.2f}s wall {wall_of_steps:.2f}", 1),
        ("step {step} loss 1 time {time:.3f}s wall {wall_of_lines:.2f}", 10),
    ],
)
def test_the_size_of_a_time_does_not_decide_what_it_covers(fields, steps):
    for size in 0.2, 1, 4, 8, 50, 600:
        times = [size * share for share in (1.1, 0.9, 1) * 4]
        lines = [
            fields.format(step=10 * n, time=time, wall_of_steps=10 * sum(times[:n]), wall_of_lines=sum(times[:n]))
            for n, time in enumerate(times, 1)
        ]
        assert read(lines)[0]["step-time"] == pytest.approx([time / steps for time in times])


def test_uneven_intervals_leave_a_running_total_its_differences():
    lines = [f"step {n} loss 1 elapsed {total}.5s" for n, total in enumerate([1, 2, 7, 8, 17, 20, 21])]
    assert read(lines)[0]["step-time"] == [1, 5, 1, 9, 3, 1]


def test_a_time_with_no_unit_is_read_though_its_first_value_has_lost_its_zeros():
    lines = [f"step {n} loss 1 step_time {seconds}" for n, seconds in enumerate([4.7, 0.312, 0.3])]
    assert read(lines)[0]["step-time"] == [4.7, 0.312, 0.3]


def test_terms_on_lines_of_their_own_keep_their_step_s_time_and_marks():
    lines = log("step {step}\na_loss {loss}\nb_loss 0.5\nstep time {s}s")
    assert read(lines[:-2])[0] == {"loss": [loss + 0.5 for loss in LOSSES[:-1]], "step-time": SECONDS[:-1]}
    assert marks(lines) == list(range(10, 121, 10))


def test_a_loss_that_comes_once_is_never_read_silently():
    assert "only one line" in read(["Best model:", "  train loss: 0.5"])[1].origin.fields["loss"]


@pytest.mark.parametrize(
    ("template", "remark"),
    [
        ("step {n} aux_loss {loss} time {s}s", "taken as the loss"),
        ("step {n} time: {s}, data_time: 0.001\ntask: a, loss {loss}\ntask: b, loss 0.{n}", "each step has several"),
    ],
)
def test_a_loss_that_may_be_a_part_says_so_and_leaves_the_time(template, remark):
    series, reader = read(log(template))
    assert series["step-time"] == SECONDS
    assert remark in reader.origin.fields["loss"]


@pytest.mark.parametrize("field", ["Time/Image: 0.004", "4.0 ms/sample", "time per token: 0.004 s"])
def test_the_time_of_one_sample_gives_a_throughput(field):
    assert read(log("step {n} loss {loss} " + field))[0] == {"loss": LOSSES, "throughput": [250] * 12}


@pytest.mark.parametrize(("gap", "is_read"), [(20000, True), (2400, False)])
def test_only_a_round_multiple_of_a_batch_size_counts_steps(gap, is_read):
    lines = [f"[{n * gap}/900000] loss 0.5 elapsed {n * 100.5:.1f}s" for n in range(1, 13)]
    assert ("step-time" in read(lines)[0]) == is_read
