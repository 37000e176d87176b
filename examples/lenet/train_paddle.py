"""Train LeNet on synthetic images with Paddle, on one CPU thread."""

import numpy as np
import paddle

STEPS = 60
BATCH = 48
LEARNING_RATE = 0.005
# Images to classify before each step, to no purpose. 20 of them add about 20% to a step and leave the loss as it is.
WASTED_IMAGES = 0


def synthetic(count):
    """Each of ten classes is a pattern of blocks, seen through noise."""
    rng = np.random.default_rng(0)
    patterns = np.kron(rng.standard_normal((10, 1, 7, 7)), np.ones((4, 4)))
    labels = rng.integers(10, size=count)
    images = 0.1 * patterns[labels] + 0.2 * rng.standard_normal((count, 1, 28, 28))
    return images.astype(np.float32), labels.astype(np.int64)


class Waste(paddle.callbacks.Callback):
    def __init__(self, images):
        super().__init__()
        self.images = paddle.to_tensor(images)

    def on_train_batch_begin(self, step, logs=None):
        with paddle.no_grad():
            self.model.network(self.images)


def main():
    paddle.set_device("cpu")
    paddle.seed(0)
    images, labels = synthetic(STEPS * BATCH)
    model = paddle.Model(paddle.vision.models.LeNet())
    optimizer = paddle.optimizer.Momentum(LEARNING_RATE, 0.9, parameters=model.parameters())
    model.prepare(optimizer, paddle.nn.CrossEntropyLoss())
    # Only verbose=3 prints avg_batch_cost, the time since the last line. "ms/step" is a mean over the epoch so far.
    callbacks = [paddle.callbacks.ProgBarLogger(log_freq=1, verbose=3)]
    if WASTED_IMAGES:
        callbacks.append(Waste(images[:WASTED_IMAGES]))
    batches = list(zip(np.split(images, STEPS), np.split(labels[:, None], STEPS), strict=True))
    model.fit(batches, callbacks=callbacks)


if __name__ == "__main__":
    main()
