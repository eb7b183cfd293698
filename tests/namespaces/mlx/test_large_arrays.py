"""Accuracy on long arrays, and the compiled kernels that only large ones use."""

import numpy as np
import pytest
from metal_order import product_tolerance, sum_tolerance

import prismo

from support import assert_same, can_compile, namespace_or_skip, quietly, sample

xp = namespace_or_skip("mlx")
engine = pytest.importorskip("prismo.namespaces.mlx._core._engine")


@pytest.mark.parametrize("name", ["sum", "mean", "var", "std"])
def test_statistics_of_forty_million_elements(name):
    values = np.random.default_rng(0).random(40_000_001, "f4") + 100
    exact = getattr(np, name)(values, dtype="f8")
    rtol = 3e-7 if engine.cpu_repairs else sum_tolerance(values.shape)
    assert_same(getattr(xp, name)(xp.asarray(values)), np.float32(exact), rtol=rtol)


@pytest.mark.parametrize("axis", [0, 1, (0, 2), None])
def test_long_sums_along_any_axes(axis):
    values = np.full((1001, 1003, 3), 0.1 + 0.3j, "c8")
    expected = values.sum(axis, dtype="c16", keepdims=True).astype("c8")
    rtol = 4e-7 if engine.cpu_repairs else sum_tolerance(values.shape, axis, values.itemsize)
    assert_same(xp.sum(xp.asarray(values), axis=axis, keepdims=True), expected, rtol=rtol)


@pytest.mark.parametrize("left", [0, ...], ids=["matrix", "stack"])
def test_a_product_with_a_long_inner_axis(left):
    values = np.random.default_rng(0).random((2, 1_000_003, 3), "f4")
    x, exact = xp.asarray(values), values.astype("f8")
    rtol = 2e-6 if engine.cpu_repairs else product_tolerance(values[left].mT, values[0])
    assert_same(x[left].mT @ x[0], (exact[left].mT @ exact[0]).astype("f4"), rtol=rtol)


def test_long_ramps():
    n = 20_000_001
    assert_same(xp.linspace(-1, 2, n), np.linspace(-1, 2, n).astype("f4"), rtol=2**-23, atol=1e-15)
    assert_same(xp.arange(0, 1e5, 0.1), np.arange(0, 1e5, 0.1).astype("f4"), rtol=2**-23)


@pytest.mark.skipif(not can_compile(), reason="mx.compile needs g++ on the CPU")
@pytest.mark.parametrize(
    ("name", "dtype", "second"),
    [
        ("sign", "f4", ()),
        ("remainder", "f4", (-1.5,)),
        ("floor_divide", "i4", (-1,)),
        ("abs", "c8", ()),
    ],
)
def test_a_compiled_kernel_gives_the_same_bits(monkeypatch, name, dtype, second):
    values = sample(64, dtype)
    values[:4] = [-(2**31), 0, -1, 1] if dtype == "i4" else [np.nan, np.inf, -0.0, 1e30]
    results = []
    for threshold in (2**30, 1):
        monkeypatch.setattr(engine, "FUSE_FROM", threshold)
        results.append(prismo.to_numpy(getattr(xp, name)(xp.asarray(values), *second)))
    assert_same(results[1], quietly(getattr(np, name), values, *second), rtol=2e-7)
    numbers = results[0] == results[0]
    assert results[0][numbers].tobytes() == results[1][numbers].tobytes()


def test_exp_is_accurate_over_its_whole_range():
    x = np.linspace(-87.3, 88.72, 200_001, dtype="f4")
    assert_same(xp.exp(xp.asarray(x)), np.exp(x, dtype="f8").astype("f4"), rtol=4 * 2**-23)
