"""Products have the bits of NumPy's BLAS."""

import warnings

import numpy as np
import pytest

from fusing import assert_identical, defined, explained

pytestmark = pytest.mark.usefixtures("as_bytecode")


def function(text):
    return defined(f"def f(a, x, y):\n    return {text}", "f", {"np": np})


@pytest.mark.parametrize("text", ["2 * a @ x", "y @ (a * a)", "np.dot(abs(a).T, y)"])
def test_a_large_formula_times_a_vector_has_the_bits_of_blas(text):
    rng = np.random.default_rng(0)
    args = [rng.standard_normal(n) for n in ((1030, 1021), 1021, 1030)]
    assert_identical(explained(function(text), *args)[0], function(text)(*args))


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
