"""Products that BLAS does not get whole."""

import warnings

import numpy as np
import pytest

from fusing import assert_identical, breaks, compare, defined, explained, peak_in_arrays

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


def stacked(a, b):
    return a @ b


def is_shared(explanation):
    return any("matmul took" in note for note in explanation.report.notes)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    ("first", "second", "view", "shares"),
    [
        ((11, 30, 1, 160), (160, 170), "a, b", True),
        ((311, 1, 160), (170, 160), "a, b.T", True),
        ((170, 160), (330, 160, 1), "a, b", True),
        ((330, 1, 1), (330, 1, 30_000), "a, b", True),
        ((3, 41, 50, 37), (3, 41, 45, 37), "a, b.mT", True),
        ((250, 37, 50), (37, 45), "a[::2].mT, b", True),
        ((41, 3, 50, 37), (37, 45), "a.swapaxes(0, 1), b", False),
        ((123, 50, 37), (37, 45), "a[::-1], b", False),
        ((123, 50, 74), (37, 45), "a[..., ::2], b", False),
        ((41, 1, 50, 37), (3, 37, 45), "a, b", False),
        ((123, 50, 37), (37, 45), "a, b.astype('f2')", False),
    ],
)
def test_a_stack_has_numpy_s_bits_and_layout(first, second, view, shares, dtype):
    rng = np.random.default_rng(0)
    a, b = eval(view, {"a": rng.random(first, dtype), "b": rng.random(second, dtype)})
    (actual, report), expected = explained(stacked, a, b), a @ b
    assert_identical(actual, expected)
    assert actual.flags.c_contiguous == expected.flags.c_contiguous
    assert is_shared(report) == shares


def test_numpy_reports_a_stack_s_errors_itself():
    a, b = np.ones((123, 50, 37)), np.ones((37, 45))
    with pytest.raises(ValueError, match="mismatch"):
        explained(stacked, a, b[1:])
    a[100] = 1e308
    found = []
    for call in (stacked, lambda *args: explained(stacked, *args)):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            call(a, b)
        found.append([str(warning.message) for warning in caught])
    assert found[0] == found[1]
