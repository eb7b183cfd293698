"""Temporaries that only reductions read are computed a slab at a time."""

import warnings

import numpy as np
import pytest

import prismo
from prismo._fusion import costs
from prismo._fusion.plan import plans, slabs
from prismo._fusion.trace.tree import TREE

from fusing import assert_identical, breaks, compare, defined, need_compiler, peak_in_arrays

VALUES = [
    "np.roll(x, 1, 0) - y",
    "np.roll(x, (2, -3), (0, -1)) * y",
    "np.roll(x, 5) + y",
    "np.concatenate([x[3:], y[:3]]) * 2",
    "np.pad(x, 1)",
    "np.roll(x.T, 1, 0) - y.T",
    "np.roll(x, 1, 0)[::-1]",
    "(x[..., None] * np.arange(9, dtype=x.dtype)).sum(-1)",
    "(x[..., None] * np.arange(9, dtype=x.dtype)).sum(-1)[1:] - y[:-1]",
]
REDUCTIONS = [
    *("sum()", "sum(0)", "sum(1)", "sum(-1)", "sum((0, -1))", "var()", "var(0)", "var(-1)"),
    *("real.max()", "real.min(0)", "real.argmin()", "real.argmax(0)", "real.argmin(-1)", "any()"),
]


@pytest.fixture
def cuts(monkeypatch):
    """Small temporaries are cut too. For each plan, whether one was."""
    found = []

    def in_slabs(kernels, *args):
        found.append((new := slabs.in_slabs(kernels, *args)) is not kernels)
        return new

    monkeypatch.setattr(costs, "SLABS_FROM", 1024)
    monkeypatch.setattr(costs, "SLAB_ROW", 8)
    monkeypatch.setattr(plans, "in_slabs", in_slabs)
    TREE.clear()
    yield found
    TREE.clear()


def noise(shape, dtype):
    parts = np.random.default_rng(0).normal(0, 100, (2, 2, *shape))
    return [(a + 1j * b if dtype[0] == "c" else a).astype(dtype) for a, b in parts]


def function_of(expression):
    return defined(f"def f(x, y):\n return {expression}", "f", {"np": np})


@pytest.mark.parametrize("number", range(len(VALUES)))
def test_slabs_give_numpy_s_bits(number, cuts, interpreted):
    for n, reduction in enumerate(REDUCTIONS, number):
        shape = [(67, 41), (37, 19, 9), (301, 3)][n % 3]
        dtype = ["f8", "f4", "c16", "i4"][n % 4] if "var" not in reduction else "f4"
        f = function_of(f"({VALUES[number]}).{reduction}")
        compare(f, lambda shape=shape, dtype=dtype: noise(shape, dtype))
    assert sum(cuts) >= 4


@pytest.mark.parametrize("dtype", ["f4", "c16"])
def test_compiled_slabs_give_numpy_s_bits(dtype, cuts):
    need_compiler()
    for reduction in ("sum()", "sum(0)", "sum(1)"):
        f = function_of(f"(np.roll(x, 1, 0) - y).{reduction}")
        assert not breaks(compare(f, lambda: noise((203, 131), dtype)))
    assert cuts == [slabs.ADDS_IN_HALVES, True, True]


def test_a_slab_reads_what_its_arrays_held_when_it_was_recorded(cuts, interpreted):
    def f(x, y):
        t = np.roll(x, 1, 0) - y
        low = t.min()
        x += low
        return t.max(1), (t - low).sum(1)

    compare(f, lambda: noise((67, 41), "f8"))


def separations(x, y):
    return x[:, :1] - x[:, :1].T, y[:, :1] - y[:, :1].T


def forces(dx, dy):
    weight = 1 / (np.sqrt(dx * dx + dy * dy) + 1)
    return weight * dx, weight * dy


def through_helpers(x, y):
    dx, dy = separations(x, y)
    fx, fy = forces(dx, dy)
    return -fx.sum(1), -fy.sum(1)


def with_a_corner(x, y):
    dx, dy = separations(x, y)
    fx, fy = forces(dx, dy)
    fx[:5, 3:] = 2
    return fx.max(1), fy.sum(0)


def two_costly_values(x, y):
    a, b = x // 3, y // (x * x + 1)
    return (a * b).sum(1), (a + b).sum(1), (a - b).max(1), (a * b).min(0)


@pytest.mark.parametrize("f", [through_helpers, with_a_corner, two_costly_values])
def test_values_that_are_computed_together_are_cut_together(f, cuts, interpreted, monkeypatch):
    monkeypatch.setattr(costs, "FUNCTION", 500)
    monkeypatch.setattr(costs, "STORING", 200)
    compare(f, lambda: noise((67, 41), "f8"))
    assert cuts == [True]


def test_an_error_in_any_slab_is_reported(cuts, interpreted):
    f = prismo.fuse(lambda x, y: (np.roll(x, 1, 0) / y).max(), min_size=0)
    for row in (0, 30, 63):
        x, y = np.ones((2, 64, 40))
        y[row, 3] = 0
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            assert f(x, y) == np.inf
        assert ["divide by zero" in str(each.message) for each in caught] == [True]
    assert cuts == [True]


@pytest.mark.parametrize(
    "expression",
    [
        "abs(np.roll(x, 1, 0) - y).max()",
        "abs(np.roll(x, 1, 0) - y).argmax()",
        "(np.roll(x, 1, 0) - y).sum(0)",
        "abs(np.pad(x[1:], ((1, 0), (0, 0))) - y).max(1)",
        "(x.T * y).sum(1)",
        "((x[:, None, :3] - y[None, :, :3]) ** 2).sum(-1).argmin(1)",
        "((x[:, None, :9] - y[None, :, :9]) ** 2).sum(-1).argmin(0)",
    ],
)
def test_a_reduction_stores_no_full_array(expression):
    need_compiler()
    f, (x, y) = function_of(expression), noise((768, 768), "f8")
    assert_identical(prismo.fuse(f, min_size=0)(x, y), f(x, y))
    assert peak_in_arrays(f, x, y) < 0.2
