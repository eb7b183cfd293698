"""`prismo.random`, `prismo.nn` and `fuse`. NumPy's results, tested elsewhere, are the reference."""

import pickle

import numpy as np
import pytest

import prismo
from prismo import nn, random

from support import assert_same, sample


def draws(xp):
    rng, own = random.Generator(3, xp=xp), prismo.namespace(xp)
    return (
        random.bits((2, 3), seed=1, counter=2**40, xp=xp),
        random.uniform((), seed=1, dtype=own.float64, xp=xp),
        random.normal(1001, seed=1, dtype=own.float32, xp=xp),
        random.integers(-(2**62), 2**62, 9, seed=1, xp=xp),
        random.integers(0, 9, (0, 2), seed=1, dtype=own.uint8, xp=xp),
        *(rng.permutation(50), rng.integers(0, 9, 4), pickle.loads(pickle.dumps(rng)).normal(3)),
    )


def test_the_random_numbers_are_numpys(guest):
    assert prismo.namespace_of(*draws(guest)) is guest
    assert_same(draws(guest), draws("numpy"))


def test_jax_without_64_bits_gets_the_same_integers_as_int32(jax):
    ours, theirs = random.Generator(3, xp="jax"), random.Generator(3, xp="numpy")
    for refused in (
        lambda: ours.integers(0, 2**31 + 1, 2),
        lambda: ours.integers(0, 9, 2, dtype="int64"),
        lambda: ours.uniform(2, dtype="float64"),
    ):
        with pytest.raises(TypeError, match="jax_enable_x64"):
            refused()
    assert_same(ours.permutation(50), theirs.permutation(50).astype("i4"))
    assert_same(ours.integers(-(2**31), 2**31, 9), theirs.integers(-(2**31), 2**31, 9, dtype="i4"))


OPTIONS = [
    {},
    {"stride": (2, 3), "padding": (1, 3), "groups": 2},
    {"stride": (3, 1), "padding": (4, 0), "dilation": 2},
]


def case(options, dtype="float32"):
    """Quarters, so that every sum is exact in any order."""
    x, w = sample((2, 4, 7, 6), dtype), sample((6, 4 // options.get("groups", 1), 3, 2), dtype, 1)
    return x, w, sample(nn.conv2d(x, w, **options).shape, dtype, 2)


def all_three(x, w, upstream, **options):
    return (
        nn.conv2d(x, w, **options),
        nn.conv2d_grad_input(upstream, w, x.shape, **options),
        nn.conv2d_grad_weight(x, upstream, w.shape, **options),
    )


@pytest.mark.parametrize(
    ("options", "dtype"),
    [*((o, "float32") for o in OPTIONS), (OPTIONS[1], "complex128"), (OPTIONS[1], "int32")],
)
def test_convolutions_are_numpys(guest, options, dtype):
    arrays = case(options, dtype)
    results = all_three(*(prismo.transfer(a, guest) for a in arrays), **options)
    assert prismo.namespace_of(*results) is guest
    assert_same(results, all_three(*arrays, **options))


def test_the_other_gradients_are_numpys(guest):
    def results(x, upstream):
        return (
            *(nn.relu_backward(x, x), nn.relu_backward(2, x), nn.max_backward(1.5, x, axis=None)),
            nn.max_backward(upstream, x, axis=(1, 2)),
            nn.conv2d(x[None, :0], x[None, :0]),
        )

    arrays = sample((3, 4, 5), "float32"), sample(3, "float32")
    arrays[0][1, 2, 2:4] = np.nan
    assert_same(results(*(prismo.transfer(a, guest) for a in arrays)), results(*arrays))


@pytest.mark.parametrize("options", OPTIONS)
def test_backward_passes_through_a_convolution(torch, options):
    arrays = case(options)
    x, w, upstream = (torch.tensor(a, requires_grad=True) for a in arrays)
    result = nn.conv2d(x, w, **options)
    result.backward(upstream)
    assert_same((result, x.grad, w.grad), all_three(*arrays, **options))
    assert torch.equal(result, torch.nn.functional.conv2d(x, w, **options))


def test_jax_can_trace_and_differentiate_them(jax):
    def loss(x, w):
        return (nn.conv2d(x, w, **OPTIONS[1]) * arrays[2]).sum()

    def pooled(x):
        return nn.max_backward(1.0, x, axis=1) + nn.relu_backward(x, x)

    arrays = case(OPTIONS[1])
    expected = all_three(*arrays, **OPTIONS[1])
    assert_same(jax.jit(jax.grad(loss, (0, 1)))(*arrays[:2]), expected[1:])
    assert_same(jax.jit(lambda *a: all_three(*a, **OPTIONS[1]))(*arrays), expected)
    assert_same(jax.jit(pooled)(arrays[0]), pooled(arrays[0]))


SIZE = 10_000  # Enough for NumPy's part to be recorded by default.


class Model:
    def __init__(self, w):
        self.w = w

    def loss(self, data):
        xp = prismo.namespace_of(self.w)
        scale = xp.asarray(data * 2 + data * data)
        data += 1
        return xp.sum(self.w * self.w * scale)


def beside(w, data):
    scale = prismo.transfer(data * 2 + data * data, w)
    data += 1
    return (w * w * scale).sum()


def losses(min_size):
    """Fused functions of a weight and a NumPy array, whose gradient is 6 w at an array of ones."""
    method = type("Fused", (Model,), {"loss": prismo.fuse(Model.loss, min_size=min_size)})
    no_source = eval("lambda w, data: beside(w, data)")
    return [
        lambda w, data: method(w).loss(data),
        *(prismo.fuse(f, min_size=min_size) for f in (beside, no_source)),
    ]


@pytest.mark.parametrize("min_size", [None, 0])
def test_backward_passes_through_fuse(torch, min_size):
    for loss in losses(min_size) * 3:
        w, data = torch.full((SIZE,), 0.5, requires_grad=True), np.ones(SIZE, "f4")
        loss(w, data).backward()
        assert_same((w.grad, data), (np.full(SIZE, 3, "f4"), np.full(SIZE, 2, "f4")))


@pytest.mark.parametrize("min_size", [None, 0])
def test_jax_transforms_pass_through_fuse(jax, min_size):
    w = jax.numpy.full(SIZE, 0.5)
    for loss in losses(min_size) * 2:
        gradient = jax.grad(lambda w, loss=loss: loss(w, np.ones(SIZE, "f4")))
        with jax.checking_leaks():
            assert_same((gradient(w), jax.jit(gradient)(w)), (np.full(SIZE, 3, "f4"),) * 2)
    cube = prismo.fuse(lambda x: x * x * x, min_size=min_size)
    assert (jax.jit(cube)(w[0]), jax.grad(cube)(w[0])) == (0.125, 0.75)
    assert "kernel 1" not in cube.explain(w)
