"""Teach a network to tell three spirals apart."""

import argparse
import time

from dinghy import Network, spirals

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=200)
steps = parser.parse_args().steps

network = Network([2, 128, 128, 3])
inputs, labels = spirals(192)
for step in range(1, steps + 1):
    started = time.perf_counter()
    loss = network.step(inputs, labels)
    print(f"step {step}  loss {loss:.5f}  time {1000 * (time.perf_counter() - started):.3f} ms")

inputs, labels = spirals(300, seed=1)
right = sum(guess == label for guess, label in zip(network.predict(inputs), labels, strict=True))
print(f"accuracy on new points {right / len(labels):.1%}")
