"""`prismo.random` and `prismo.nn` read no value back, and build nothing that Metal refuses."""

import numpy as np
import pytest
from namespaces.mlx.test_metal_contract import engine, graph, objections

from prismo import nn, random

X, W = np.ones((2, 4, 6, 6), "f4"), np.ones((4, 4, 3, 3), "f4")


@pytest.fixture(autouse=True)
def _metal_form(monkeypatch):
    monkeypatch.setattr(engine, "cpu_repairs", False)


@pytest.mark.parametrize("piece", [2, 100])
def test_draws(piece, monkeypatch):
    monkeypatch.setattr("prismo._stream.on_mlx.PIECE", piece)

    def draws(xp, _):
        rng = random.Generator(2**64 - 1, xp=xp)
        floats = rng.uniform(9, low=-1), rng.normal(9, std=2)
        return *floats, rng.bits(9), rng.integers(-(2**40), 5, 9), rng.permutation(9)

    assert not objections(graph(draws, X))


@pytest.mark.parametrize(
    "call",
    [
        lambda xp, x, w: nn.conv2d(x, w, padding=1),
        lambda xp, x, w: nn.conv2d_grad_input(x, w, x.shape, padding=1),
        lambda xp, x, w: nn.conv2d_grad_weight(x, x, w.shape, padding=1),
    ],
)
def test_each_convolution_is_one_of_mlxs_own(call):
    operations = graph(call, X, W)
    assert not objections(operations)
    # MLX builds the weight's gradient as one matrix product.
    assert sum(operation["name"] in ("Convolution", "Matmul") for operation in operations) == 1


def test_the_other_gradients():
    def gradients(xp, x):
        return nn.relu_backward(x, x), nn.max_backward(x[:, :, 0, 0], x, axis=(2, 3))

    assert not objections(graph(gradients, X))
