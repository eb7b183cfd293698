"""Products that BLAS does not get whole."""

import warnings

import numpy as np
import pytest

from fusing import breaks, compare, defined, explained, peak_in_arrays

pytestmark = pytest.mark.usefixtures("as_bytecode")


def function(text):
    return defined(f"def f(a, x, y):\n    return {text}", "f", {"np": np})


def whole_numbers(dtype="f8", shape=(1030, 1021)):
    """Their sums are the same in any order."""
    rng = np.random.default_rng(0)
    return [rng.integers(-9, 9, n).astype(dtype) for n in (shape, *shape[::-1])]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    "text",
    [
        "2 * a @ x + (a - 1) @ (x * 3)",
        "y @ (a * a)",
        "np.dot(abs(a).T, y), (a + x).dot(x.astype('i1'))",
        "(x[:, None] - y) @ y",
    ],
)
def test_a_large_formula_times_a_vector_is_no_break(text, dtype):
    assert not breaks(compare(function(text), lambda: whole_numbers(dtype)))


def test_its_matrix_is_never_stored():
    assert peak_in_arrays(function("np.exp(a) @ x"), *whole_numbers()) < 0.1


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_its_sums_are_as_accurate_as_those_of_blas(dtype):
    a, x, y = (np.random.default_rng(0).random(x.shape, dtype) for x in whole_numbers())
    exact = function("(a * 2) @ x, y @ (a * 2)")(*(v.astype(np.longdouble) for v in (a, x, y)))
    actual = explained(function("(a * 2) @ x, y @ (a * 2)"), a, x, y)[0]
    for pair in zip(actual, exact, strict=True):
        np.testing.assert_allclose(*pair, rtol=32 * np.finfo(dtype).eps)


@pytest.mark.parametrize("text", ["a @ x", "(a[:99] * 2) @ x", "(a * 1j) @ x", "(a * 2) @ a[:9].T"])
def test_other_products_are_numpy_s(text):
    assert breaks(compare(function(text), whole_numbers))


def test_a_vector_of_another_length_raises():
    with pytest.raises(ValueError, match="mismatch"):
        explained(function("(a * 2) @ x[:1]"), *whole_numbers())


def test_an_overflow_in_the_formula_warns():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        explained(function("np.exp(a * 100) @ abs(x)"), *whole_numbers())
    assert any("overflow" in str(warning.message) for warning in caught)
