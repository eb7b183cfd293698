"""Random draws and `prismo.nn` read no value back, and build nothing that Metal refuses."""

import numpy as np
import pytest
from namespaces.mlx.test_metal_contract import engine, graph, objections

from prismo import nn, random

from support import statements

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


@pytest.mark.parametrize("size", [3, 5000])
@pytest.mark.parametrize(
    "source",
    statements("""dirichlet(p); f(p, 2); geometric(p); gumbel(p); hypergeometric(n, 9, 2)
    integers(n); logistic(p); logseries(p); multinomial(n, [0.2, 0.3, 0.5]); multinomial(9, p)
    multivariate_hypergeometric(n, 2); negative_binomial(n, p); noncentral_chisquare(1, p)
    noncentral_f(1, 2, p); pareto(p); power(p); triangular(0, p, 1); uniform(p); vonmises(0, p)
    wald(p, 1); weibull(p); zipf(1 + p)"""),
)
def test_numpy_s_distributions(source, size):
    def draw(xp, n, p):
        call = f"rng.{source[:-1]}, size=({size}, 2))"
        return eval(call, {"rng": xp.random.default_rng(0), "n": n, "p": p})

    assert not objections(graph(draw, np.array([3, 4]), np.float32([0.25, 0.75])))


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
