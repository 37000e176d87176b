"""A multi-layer perceptron that learns by gradient descent."""

import ctypes
import random
from collections.abc import Sequence
from itertools import pairwise

from dinghy.matrix import Matrix, kernels


class Network:
    def __init__(self, widths: Sequence[int], seed: int = 0) -> None:
        draw = random.Random(seed).gauss
        self.layers = [
            (Matrix(ins, outs, [draw(0, (2 / ins) ** 0.5) for _ in range(ins * outs)]), Matrix(1, outs))
            for ins, outs in pairwise(widths)
        ]

    def _forward(self, inputs: Matrix) -> list[Matrix]:
        """The inputs, then what each layer makes of them."""
        values = [inputs]
        for number, (weights, bias) in enumerate(self.layers, start=1):
            out = values[-1] @ weights
            kernels.add_bias(out.rows, out.columns, bias.data, out.data)
            if number < len(self.layers):
                kernels.relu(out.size, out.data)
            values.append(out)
        return values

    def predict(self, inputs: Matrix) -> list[int]:
        logits = self._forward(inputs)[-1]
        return [row.index(max(row)) for row in map(logits.row, range(logits.rows))]

    def step(self, inputs: Matrix, labels: Sequence[int], rate: float = 0.1) -> float:
        """Learn from one batch, and return its loss."""
        *seen, logits = self._forward(inputs)
        grads = Matrix(logits.rows, logits.columns)
        targets = (ctypes.c_int * logits.rows)(*labels)
        loss: float = kernels.softmax_loss(logits.rows, logits.columns, logits.data, targets, grads.data)
        for (weights, bias), given in zip(reversed(self.layers), reversed(seen), strict=True):
            weight_grads, bias_grads = given.transposed() @ grads, Matrix(1, grads.columns)
            kernels.sum_rows(grads.rows, grads.columns, grads.data, bias_grads.data)
            grads = grads @ weights.transposed()
            kernels.relu_backward(grads.size, given.data, grads.data)
            kernels.descend(weights.size, ctypes.c_float(rate), weight_grads.data, weights.data)
            kernels.descend(bias.size, ctypes.c_float(rate), bias_grads.data, bias.data)
        return loss
