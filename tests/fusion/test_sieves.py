"""A loop of sums under masks that keep one array between bounds has NumPy's bits."""

import warnings

import numpy as np
import pytest

from prismo._fusion.targets.cpu import sieves

from fusing import compare, defined, explained

pytestmark = pytest.mark.usefixtures("as_bytecode")


@pytest.fixture
def sieved(monkeypatch):
    """For each group of selections, whether it has a sieve."""
    found, words = [], sieves.words
    monkeypatch.setattr(sieves, "words", lambda x: found.append(own := words(x)) or own)
    return found


def function(mask, value="y[m].mean()"):
    source = f"""\
def f(x, y, z, edges):
    out, top = np.zeros(len(edges) - 1), x.max()
    for k in range(len(out)):
        low, high = edges[k], edges[k + 1]
        m = {mask}
        out[k] = {value}
    return out
"""
    return defined(source, "f", {"np": np})


def arguments(dtype="f8", last=30, size=100_003):
    rng = np.random.default_rng(0)
    x, y, z = rng.uniform(0, 200, (3, size))
    return [x.astype(dtype), y, z.astype("f4"), np.arange(10, last).astype(dtype)]


BINS = "(low <= x) & (x < high)"


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4", "i8"])
@pytest.mark.parametrize("mask", [BINS, "np.logical_and(x > low, high >= x) & (z > 9)"])
def test_bins_of_each_dtype(mask, dtype, sieved):
    compare(function(mask), lambda: arguments(dtype))
    assert any(sieved)


@pytest.mark.parametrize(
    ("mask", "value"),
    [
        ("x == low", "y[m].sum()"),
        ("x == k", "y[m].sum() - z[m].mean()"),
        ("(x >= top - k - 1) & (x <= top - k)", "z[m].mean()"),
        (BINS, "abs(y)[m].sum()"),
    ],
)
def test_labels_and_bounds_that_are_pending(mask, value, sieved):
    compare(function(mask, value), lambda: arguments("i8"))
    assert any(sieved)


@pytest.mark.parametrize("size", [5, 1500, 300_000])
def test_bins_that_are_empty_or_take_most_elements(size, sieved):
    def made():
        x, y, z, edges = arguments(size=size)
        x[size // 2 :] = x[size // 2 :] % 19 + 10
        return [x, y, z, edges]

    compare(function(BINS), made)
    assert any(sieved)


@pytest.mark.parametrize(("mask", "last"), [(BINS, 77), ("(low <= x) & (x < 9 * high)", 40)])
def test_many_bins_and_bins_that_overlap(mask, last, sieved):
    compare(function(mask), lambda: arguments(last=last))
    assert any(sieved)


def test_a_nan_is_in_no_bin_and_gives_no_warning(sieved):
    def made():
        x, y, z, edges = arguments()
        x[::7] = edges[0] = edges[9] = np.nan
        return [x, y, z, edges]

    compare(f := function(BINS, "y[m].sum()"), made)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        explained(f, *made())
    assert any(sieved)


@pytest.mark.parametrize(
    ("mask", "value"),
    [
        ("(low <= x) | (x < high)", "y[m].sum()"),
        ("(low <= x) & (y < high)", "y[m].sum()"),
        ("(low <= x[::2]) & (x[::2] < high)", "y[::2][m].sum()"),
        ("(low <= x) & (x < high) if k % 2 else (low <= y) & (y < high)", "y[m].sum()"),
    ],
)
def test_other_masks_have_no_sieve(mask, value, sieved):
    compare(function(mask, value), arguments)
    assert sieved
    assert not any(sieved)


def test_an_error_outside_all_bins_still_warns():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        explained(function(BINS, "np.sqrt(150 - x)[m].sum()"), *arguments())
    assert "invalid value" in str(caught[0].message)
