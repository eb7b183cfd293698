"""Each name beyond the standard, and each of NumPy's forms of call, beside NumPy itself."""

import re

import numpy as np
import pytest

import prismo

from numpy_calls import CALLS, FACTORISATIONS, ON_HOST, READING, leaves
from support import DOUBLES, DTYPES, assert_same, namespace_or_skip, narrowed, quietly, sample

xp = namespace_or_skip("mlx")
Array = type(xp.ones(1))
EVERY = CALLS | READING | ON_HOST
SHAPES = [(), (0,), (1,), (6,), (3, 3), (4, 2), (0, 3), (2, 0), (1, 1), (2, 4, 3), (3, 3, 3)]
VIEWS = [lambda x: x, lambda x: x.T, lambda x: x[..., ::-1], lambda x: x[1:, ...]]
ERRORS = IndexError, TypeError, ValueError, OverflowError, ZeroDivisionError


def cases(name):
    """Every dtype and every shape, in seeded pairs, some as views and some with NaN."""
    rng = np.random.default_rng(list(name.encode()))
    dtypes = [*DTYPES, "float16", *["float32"] * 8, "int64", "complex64"]
    for n, dtype in enumerate(dtypes):
        values = sample(SHAPES[(n + len(name)) % len(SHAPES)], dtype, rng.integers(1000))
        if values.dtype.kind == "f" and values.size > 2 and n % 3 == 0:
            values.flat[rng.integers(values.size, size=2)] = np.nan
        yield values, VIEWS[rng.integers(len(VIEWS)) * bool(values.ndim)]


def is_numpy_s_accident(name, x):
    """What NumPy gives here follows from its code, and not from its documentation."""
    if x.dtype == bool and name.startswith(("around", "gradient", "trapezoid")):
        return True
    if name == "cross" and x.shape[-1:] == (2,):  # NumPy 2.5 no longer takes these.
        return np.lib.NumpyVersion(np.__version__) >= "2.5.0"
    if not x.size and re.match("(nan)?(quantile|percentile)|bincount", name):
        return True
    return name in ("gradient uneven", "gradient times") and (not x.ndim or len(x) < 2)


def assert_agree(actual, expected, given):
    if not isinstance(expected, np.ndarray | np.generic):
        assert actual == expected
        return
    assert type(actual) is Array
    actual, expected = prismo.to_numpy(actual), np.asarray(expected)
    if given.name not in DOUBLES and not (expected.dtype == given == np.float16):
        expected = narrowed(expected)
    elif actual.dtype.itemsize < expected.dtype.itemsize and given.name in DOUBLES:
        expected = narrowed(expected)  # It does not come from the doubles.
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind not in "fc":
        np.testing.assert_array_equal(actual, expected)
        return
    # NumPy computes functions of bytes in float16.
    is_coarse = given.itemsize == 1 or given == np.float16
    tolerance = 1e-2 if is_coarse else 1e-12 if actual.dtype.name in DOUBLES else 3e-5
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def compare(call, values, view=VIEWS[0]):
    """Whether NumPy took the call. Results, errors, writes and sharing of memory must agree."""
    theirs, ours = values.copy(), xp.asarray(values)
    try:
        expected = leaves(quietly(call, np, view(theirs)))
    except ERRORS as error:
        if view(values).size > 1:  # Elsewhere, NumPy often fails by accident.
            kinds = tuple(kind for kind in ERRORS if isinstance(error, kind))
            with pytest.raises(kinds):
                quietly(call, xp, view(ours))
            assert_agree(ours, values, values.dtype)
        return False
    actual = leaves(quietly(call, xp, view(ours)))
    for _ in range(2):
        for pair in zip([ours, *actual], [theirs, *expected], strict=True):
            assert_agree(*pair, values.dtype)
            assert xp.isscalar(pair[0]) == np.isscalar(pair[1])
        theirs[...] = ours[...] = 1  # Views change with it, and copies do not.
    return True


@pytest.mark.parametrize("name", EVERY)
def test_beside_numpy(name):
    taken = 0
    for values, view in cases(name):
        if values.dtype == "uint64" and name in ("polyval", "vander"):
            # With int64 it promotes to float64, as on NumPy.
            theirs = quietly(EVERY[name], np, values)
            assert_same(EVERY[name](xp, xp.asarray(values)), theirs, rtol=1e-12)
            continue
        if is_numpy_s_accident(name, view(values)):
            continue
        try:
            taken += compare(EVERY[name], values, view)
        except (Exception, pytest.fail.Exception) as error:
            error.add_note(f"for {view(values)!r} of {values.dtype}")
            raise
    assert taken


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
@pytest.mark.parametrize("name", FACTORISATIONS)
def test_factorisations(name, dtype):
    x = sample((4, 4), dtype)
    assert compare(FACTORISATIONS[name], x @ x.conj().T + np.eye(4, dtype=dtype))
