"""Which step each loss beside a progress bar belongs to."""

import pytest

from seatrial.timing.logs.reader import Reader


def frames(drawn):
    """Return a bar of 4 steps. In `drawn`, "2" is a frame at count 2, and "2=7" is one with a loss of 7."""
    lines = []
    for frame in drawn.split():
        count, _, loss = frame.partition("=")
        rate = "?it/s" if count.endswith("?") or count == "0" else "5.00it/s"
        lines.append(f" 50%|██  | {count.rstrip('?')}/4 [00:01<00:02, {rate}{f', loss={loss}' if loss else ''}]")
    return lines


def read(lines, metric="loss"):
    reader = Reader()
    samples = [*(sample for line in lines for sample in reader.feed(line)), *reader.finish()]
    return " ".join(
        f"{one.step}={one.value:g}" for one in samples if one.format in reader.formats and one.metric == metric
    )


@pytest.mark.parametrize(
    ("drawn", "expected"),
    [
        pytest.param("0 0=9 1=9 1=8 2=8 2=7 3=7 3=6 4=6 4=6", "1=9 2=8 3=7 4=6", id="set, then counted"),
        pytest.param("0 1 1=9 2=9 2=8 3=8 3=7 4=7 4=6 4=6", "1=9 2=8 3=7 4=6", id="counted, then set"),
        pytest.param("0 1=9 2=8 3=8 4=6", "1=9 2=8 3=8 4=6", id="both at once"),
        pytest.param("0 0=9 1=9 1=9 2=9 2=7 3=7", "1=9 2=9 3=7", id="equal losses"),
        pytest.param("0 0=9 0=8 0=7 3=7 3=6 4=6", "3=7 4=6", id="faster than the counter"),
        pytest.param("0 0=9 1=8 2=7 3=6 4=6", "1=9 2=8 3=7 4=6", id="counted without a frame"),
        pytest.param("0 0=9 1=9 2=9 2=7 3=7 4=7", "1=9 3=7", id="set every other step"),
        pytest.param("0 0=9 0=8 2=8 2=7 2=6 0 0=5 1=5", "2=8 4=6 5=5", id="cleared before its end"),
        pytest.param("0 0=9 1=9 1=nan", "1=9 2=nan", id="stopped at nan"),
        pytest.param("2? 2?=7 3=7 3=6 4=6", "3=7 4=6", id="resumed"),
        pytest.param("0 0=nan 1=nan 1=9 2=9 2=8", "1=9 2=8", id="placeholder"),
        pytest.param("0=99 1=99 1=9 2=9 2=8", "1=9 2=8", id="placeholder in the first frame"),
        pytest.param("0 0=0 1=0 1=0 2=0 2=0 3=0 3=0", "1=0 2=0 3=0", id="always 0"),
        pytest.param("4=9 4=9 4=8 4=7", "4=9 8=8 12=7", id="only last frames"),
    ],
)
def test_a_loss_belongs_to_the_step_that_set_it(drawn, expected):
    assert read(frames(drawn)) == expected


def test_a_title_that_comes_after_the_first_step_begins_no_epoch():
    titles = ["", "", "Epoch 0 loss 9:", "Epoch 0 loss 9:", "Epoch 0 loss 8:"]
    assert read(title + frame for title, frame in zip(titles, frames("0 1 1 2 2"), strict=True)) == "1=9 2=8"


def test_last_frames_with_a_rate_say_more_than_lines_without_one():
    lines = [line for n, frame in enumerate(frames("4=9 4=8 4=7")) for line in (frame, f"epoch {n} loss {9 - n}")]
    assert read(lines, "throughput") == "4=5 8=5 12=5"


@pytest.mark.parametrize(
    ("header", "cells", "losses"),
    [
        ("Epoch   loss   size", ["1/9   9.5   64:", "1/9   8.5   64:"], "1=9.5 2=8.5"),
        ("Epoch   a_loss   b_loss", ["1/9   9.5   0.5:", "1/9   8.5   0.5:"], "1=10 2=9"),
        ("Epoch   box   cls   total", ["1/9   2.5   0.5   9.5:", "1/9   2.5   0.5   8.5:"], "1=9.5 2=8.5"),
        ("", ["test_psnr=20 mse=9.5:", "test_psnr=20 mse=8.5:"], "1=9.5 2=8.5"),
        ("", ["a_loss 9.5 b_loss 0.5:", "a_loss 8.5 b_loss nan:"], "1=10 2=nan"),
    ],
)
def test_a_title_may_be_a_row_of_a_table_or_hold_several_losses(header, cells, losses):
    lines = [header, *(row + frame for row, frame in zip(cells, frames("1 2"), strict=True))]
    assert (read(lines), read(lines, "throughput")) == (losses, "1=5 2=5")


@pytest.mark.parametrize(
    "template",
    [
        " 20%|██  | {count}/4.00k [00:01<00:02, 5.00it/s, loss={loss}]",
        "{count}it [00:01, 5.00it/s, loss={loss}]",
        "INFO train {count}it/4.00kit rate:5.0it/s loss={loss}",
        "INFO train {count}step/4.00kstep loss={loss}",
    ],
)
def test_a_scaled_counter_counts_on_where_its_form_changes(template):
    counts = ["7.00", "70.0", "700", "1.25k", "2.50k"]
    lines = [template.format(count=count, loss=9 - n) for n, count in enumerate(counts)]
    assert read(lines) == "7=9 70=8 700=7 1250=6 2500=5"


def test_a_count_may_be_a_whole_float():
    lines = [f" 20%|██  | {10**n}.0/500 [00:01<00:02, 5.00it/s, loss={9 - n}]" for n in range(3)]
    assert read(lines) == "1=9 10=8 100=7"


@pytest.mark.parametrize(("rate", "expected"), [("1.50kit/s", "1500"), ("2.00ktok/s", "2000"), ("4.00s/it", "0.25")])
def test_a_bar_may_scale_its_rate(rate, expected):
    lines = [f" 20%|██  | {n}.00k/4.00k [00:01<00:02, {rate}, loss=9]" for n in (1, 2)]
    assert read(lines, "throughput") == f"1000={expected} 2000={expected}"


@pytest.mark.parametrize("frame", ["100%|##|{0}/{0}[00:03<00:00,{1}it/s]", "100%|##| {0}/{0} [00:03<00:00, {1}it/s]"])
def test_an_untitled_bar_of_another_length_gives_no_step_time(frame):
    epoch = [frame.format(300, "100.00"), frame.format(20, "400.00")]
    lines = [line for loss in (9, 8, 7) for line in (*epoch, f"loss: {loss}.5")]
    assert (read(lines), read(lines, "step-time")) == ("1=9.5 2=8.5 3=7.5", "")
