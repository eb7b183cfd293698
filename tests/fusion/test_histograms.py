"""The plain loop for `histogram` gives NumPy's counts, sums, edges and exceptions."""

import numpy as np
import pytest

from fusing import compare, defined, explained

pytestmark = pytest.mark.usefixtures("as_bytecode")


def function(text):
    return defined(f"def f(x, w):\n    return np.histogram({text})", "f", {"np": np})


def arguments(dtype, *odd):
    """Many values lie on an edge, or next to one."""
    rng = np.random.default_rng(0)
    grid = np.linspace(-3, 4, 701).astype(dtype)
    near = [np.nextafter(grid, 9, dtype=dtype)[:-1], np.nextafter(grid, -9, dtype=dtype)[1:]]
    x = np.concatenate([rng.uniform(-3, 4, 140_000).astype(dtype), grid, *near, odd], dtype=dtype)
    return [rng.permutation(x), rng.normal(size=x.size)]


def took_a_loop(explanation):
    return any("histogram took" in note for note in explanation.report.notes)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    "text",
    [
        "x",
        "x, 700",
        "x, 1",
        "x * 2, np.int64(70), weights=w",
        "x[:140_000].reshape(7, -1), 35, density=True",
        "x, bins=30, range=(-1, 2), weights=w, density=True",
        "x, 33, [0.1, 3.4]",
        "x, np.linspace(-2, 5, 701)",
        "x, np.arange(-3, 3, 0.1), density=True",
        "-abs(x), 7",
    ],
)
def test_even_bins_have_numpy_s_bits(text, dtype):
    assert took_a_loop(compare(function(text), lambda: arguments(dtype)))


@pytest.mark.parametrize("text", ["x, 70, (-3, 4), weights=w", "x, np.linspace(-3, 4, 8)"])
def test_values_outside_the_range_are_left_out(text):
    odd = np.nan, np.inf, -np.inf, 1.7e308, -1.7e308, 4.001
    assert took_a_loop(compare(function(text), lambda: arguments("f8", *odd)))


@pytest.mark.parametrize(
    "text",
    [
        "x, 'sqrt'",
        "x, np.geomspace(0.1, 4, 9)",
        "x, np.linspace(-3, 4, 8), weights=w",
        "x, 9, weights=w.astype('f4')",
        "x[::2], 9",
        "x * 0, 9",
        "x * 1e-15 + 1, 9",
        "x.astype('i8'), 9",
        "x.astype('f4'), 9, (np.float64(0.1), 2)",
    ],
)
def test_other_histograms_are_numpy_s(text):
    assert not took_a_loop(compare(function(text), lambda: arguments("f8")))


@pytest.mark.parametrize(
    "text",
    ["x", "x, 0, (0, 1)", "x, 5, (2, 1)", "x, 5, (0, 1), weights=w[1:]", "x, -np.arange(5.0)"],
)
def test_mistakes_raise_as_in_numpy(text):
    with pytest.raises(ValueError, match=r"range|bins|weights") as expected:
        function(text)(*arguments("f8", np.nan))
    with pytest.raises(ValueError, match=r"range|bins|weights") as actual:
        explained(function(text), *arguments("f8", np.nan))
    assert str(actual.value) == str(expected.value)
