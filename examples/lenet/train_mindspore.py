"""Train LeNet on synthetic images with MindSpore, on one CPU thread."""

import itertools

import mindspore as ms
import numpy as np
from mindspore import nn

STEPS = 60
BATCH = 64
LEARNING_RATE = 0.01
# Images to classify before each step, to no purpose. 48 of them add about 20% to a step and leave the loss as it is.
WASTED_IMAGES = 0


def synthetic(count):
    """Each of ten classes is a pattern of blocks, seen through noise."""
    rng = np.random.default_rng(0)
    patterns = np.kron(rng.standard_normal((10, 1, 7, 7)), np.ones((4, 4)))
    labels = rng.integers(10, size=count)
    images = 0.5 * patterns[labels] + rng.standard_normal((count, 1, 28, 28))
    return images.astype(np.float32), labels.astype(np.int32)


def lenet():
    return nn.SequentialCell(
        nn.Conv2d(1, 6, 5, pad_mode="same", weight_init="HeUniform"),
        nn.ReLU(),
        nn.MaxPool2d(2, 2),
        nn.Conv2d(6, 16, 5, pad_mode="valid", weight_init="HeUniform"),
        nn.ReLU(),
        nn.MaxPool2d(2, 2),
        nn.Flatten(),
        nn.Dense(400, 120),
        nn.ReLU(),
        nn.Dense(120, 84),
        nn.ReLU(),
        nn.Dense(84, 10),
    )


class OneBatchAnEpoch:
    """TimeMonitor prints once an epoch, so an epoch is one step, on the next batch."""

    def __init__(self, images, labels):
        self.batches = itertools.cycle(zip(np.split(images, STEPS), np.split(labels, STEPS), strict=True))

    def __len__(self):
        return 1

    def __iter__(self):
        yield next(self.batches)


class Waste(ms.train.Callback):
    def __init__(self, network, images):
        self.network = network
        self.images = ms.Tensor(images)

    def on_train_step_begin(self, run_context):
        self.network(self.images).asnumpy()


def main():
    ms.set_device("CPU")
    ms.set_context(mode=ms.GRAPH_MODE)
    ms.device_context.cpu.op_tuning.threads_num(1)
    ms.set_seed(0)
    images, labels = synthetic(STEPS * BATCH)
    network = lenet()
    optimizer = nn.Momentum(network.trainable_params(), LEARNING_RATE, 0.9)
    model = ms.train.Model(network, nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean"), optimizer)
    callbacks = [ms.train.LossMonitor(), ms.train.TimeMonitor()]
    if WASTED_IMAGES:
        callbacks.append(Waste(network, images[:WASTED_IMAGES]))
    dataset = ms.dataset.GeneratorDataset(OneBatchAnEpoch(images, labels), ["image", "label"], shuffle=False)
    model.train(STEPS, dataset, callbacks=callbacks)


if __name__ == "__main__":
    main()
