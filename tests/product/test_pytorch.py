"""An ordinary PyTorch script, with a tqdm bar and TensorBoard, gets its verdict with no metric configured."""

import json

import pytest
from projects import ROOT

from seatrial.timing.gates import SPEED

pytestmark = [pytest.mark.big, pytest.mark.quiet]

PYTHON = ROOT / "build/torch/bin/python"
TRAIN = """
import torch
from torch.utils.tensorboard import SummaryWriter
from tqdm import trange

torch.manual_seed(0)
torch.set_num_threads(1)
model = torch.nn.Sequential(torch.nn.Linear(64, 256), torch.nn.ReLU(), torch.nn.Linear(256, 1))
inputs = torch.randn(128, 64)
with SummaryWriter("events") as writer:
    for step in (bar := trange(100)):
        for _ in range(PASSES):
            model.zero_grad()
            loss = (model(inputs)[:, 0] - inputs[:, 0]).square().mean()
            loss.backward()
        for weights in model.parameters():
            weights.data -= 0.02 * weights.grad
        bar.set_postfix(loss=loss.item())
        writer.add_scalar("train/loss", loss.item(), step)
"""


def test_more_work_in_each_step_is_found(project):
    config = f"[bench.train]\nrun = {json.dumps(f'{str(PYTHON)!r} train.py')}\nlogs = 'events/*'\n"
    base, head = ({"train.py": TRAIN.replace("PASSES", passes)} for passes in ("10", "30"))
    project.propose(config, base, head)
    result = project.check()
    # Whichever view of the speed is decided first is the finding's subject.
    assert {("train", "worse", view) for view in SPEED} & set(result.found())
    assert result.metric("step-interval")["change"] > 0.2
    loss = result.metric("loss")
    assert loss["head"] == loss["base"] < 0.1
    assert len(loss["curves"][0]["steps"]) == 100
