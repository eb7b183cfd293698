"""Train a small convolutional network on handwritten digits, on any backend.

The images are scikit-learn's copy of the UCI optical digits (Alpaydin and Kaynak). The split, the
first weights and the batches all come from `prismo.random`, so every backend does the same work.

    python docs/examples/digits.py --target mlx
"""

import argparse
import math
import time

import prismo
from prismo import nn

BATCH = 50
HELD_OUT = 447  # of 1,797 images
LEARNING_RATE = 0.05
MOMENTUM = 0.9
FILTERS = 8, 16
WINDOW = (3, 5)  # The axes of a 2 x 2 pooling window, in the shape that `windows` gives.


def initial_weights(rng):
    first, second = FILTERS
    shapes = (first, 1, 3, 3), (second, first, 3, 3), (10, second * 4 * 4)
    return [rng.normal(shape, std=math.sqrt(2 / math.prod(shape[1:]))) for shape in shapes]


def windows(xp, x):
    n, channels, height, width = x.shape
    return xp.reshape(x, (n, channels, height // 2, 2, width // 2, 2))


def forward(xp, weights, images):
    """Two convolutions with ReLU, max pooling and a dense layer. Returns what each one gives."""
    first = xp.maximum(nn.conv2d(images, weights[0], padding=1), 0.0)
    second = xp.maximum(nn.conv2d(first, weights[1], padding=1), 0.0)
    pooled = xp.max(windows(xp, second), axis=WINDOW)
    scores = xp.reshape(pooled, (images.shape[0], -1)) @ weights[2].T
    return first, second, pooled, scores


def loss_and_gradients(xp, weights, images, labels):
    """The mean cross-entropy, and its gradient with respect to each weight."""
    n = images.shape[0]
    first, second, pooled, scores = forward(xp, weights, images)
    scores = scores - xp.max(scores, axis=1, keepdims=True)
    log_chances = scores - xp.log(xp.sum(xp.exp(scores), axis=1, keepdims=True))
    truth = xp.astype(labels[:, None] == xp.arange(10), xp.float32)

    d_scores = (xp.exp(log_chances) - truth) / n
    d_pooled = xp.reshape(d_scores @ weights[2], pooled.shape)
    d_second = nn.max_backward(d_pooled, windows(xp, second), axis=WINDOW)
    d_second = nn.relu_backward(xp.reshape(d_second, second.shape), second)
    d_first = nn.conv2d_grad_input(d_second, weights[1], first.shape, padding=1)
    d_first = nn.relu_backward(d_first, first)
    return -xp.sum(truth * log_chances) / n, [
        nn.conv2d_grad_weight(images, d_first, weights[0].shape, padding=1),
        nn.conv2d_grad_weight(first, d_second, weights[1].shape, padding=1),
        d_scores.T @ xp.reshape(pooled, (n, -1)),
    ]


def train(xp, rng, images, labels, epochs):
    weights = initial_weights(rng)
    velocities = [xp.zeros_like(weight) for weight in weights]
    for epoch in range(epochs):
        rate = LEARNING_RATE * (1 - epoch / epochs)
        order, losses = rng.permutation(images.shape[0]), []
        for start in range(0, images.shape[0], BATCH):
            batch = order[start : start + BATCH]
            loss, gradients = loss_and_gradients(xp, weights, *select(xp, batch, images, labels))
            losses.append(loss)
            for weight, velocity, gradient in zip(weights, velocities, gradients, strict=True):
                velocity[...] = MOMENTUM * velocity + gradient
                weight -= rate * velocity
        print(f"epoch {epoch + 1:<3} loss {float(xp.mean(xp.stack(losses))):.4f}", flush=True)
    return weights


def select(xp, indices, *arrays):
    return [xp.take(array, indices, axis=0) for array in arrays]


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--target", help="numpy, mlx, metal, cuda:0, gpu, ... (default: $PRISMO_DEVICE, or numpy)")
    add("--epochs", type=int, default=8, help="passes over the training images (default: 8)")
    add("--seed", type=int, default=0, help="for the split, weights and batches (default: 0)")
    options = parser.parse_args()
    if options.epochs < 1:
        parser.error("--epochs must be at least 1")
    try:
        xp = prismo.namespace(options.target)
        rng = prismo.random.Generator(options.seed, xp=xp)
    except ValueError as error:
        parser.error(str(error))
    if xp.__name__.endswith("dask"):
        parser.error("Dask would keep every training step in its graph; choose another target")
    try:
        from sklearn.datasets import load_digits
    except ImportError:
        parser.error("the images come with scikit-learn; run: pip install scikit-learn")
    return options.epochs, xp, rng, load_digits()


def main():
    epochs, xp, rng, digits = parse_arguments()
    print(f"device:   {prismo.device_of(xp)} ({xp.__name__})")
    with prismo.use(xp), prismo.no_host_fallback():
        # Pixels run from 0 to 16.
        images = xp.asarray(digits.images[:, None] / 16 - 0.3, dtype=xp.float32)
        labels = xp.asarray(digits.target)
        order = rng.permutation(images.shape[0])

        start = time.perf_counter()
        known_images, known_labels = select(xp, order[HELD_OUT:], images, labels)
        weights = train(xp, rng, known_images, known_labels, epochs)
        prismo.synchronize(weights)
        print(f"time:     {time.perf_counter() - start:.1f} s")

        images, labels = select(xp, order[:HELD_OUT], images, labels)
        guesses = xp.argmax(forward(xp, weights, images)[-1], axis=1)
        right = int(xp.count_nonzero(guesses == labels))
    print(f"accuracy: {right / HELD_OUT:.1%} ({right} of {HELD_OUT} held-out images)")


if __name__ == "__main__":
    main()
