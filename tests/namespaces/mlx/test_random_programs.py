"""Random programs of operators, in-place operators and assignments, in mixed dtypes."""

import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import DOUBLES, DTYPES, assert_same, namespace_or_skip, narrowed, quietly, sample

xp = namespace_or_skip("mlx")

ERRORS = (TypeError, ValueError, IndexError, OverflowError)
OPERATORS = "add sub mul truediv floordiv mod and or xor lshift rshift".split()
COMPARISONS = "eq ne lt ge".split()
KEYS = [..., (..., slice(None, None, -1)), (..., slice(1, None)), (..., 0), (None, ...), (0, ...)]

shapes = st.sampled_from([(), (1,), (3,), (3,), (2, 3), (2, 3), (2, 1), (0,), (0, 3)])
scalars = st.sampled_from([True, 0, 1, 2, -3, 200, 0.5, -2.0, 1j])


def attempt(function, *operands):
    try:
        return quietly(function, *operands), None
    except ERRORS as error:
        return None, {kind for kind in ERRORS if isinstance(error, kind)}


def precision_matters(operands):
    """Whether NumPy would use a double where the MLX namespace does not."""
    dtypes = {str(x.dtype) for x in operands if isinstance(x, np.ndarray)}
    mixed_sign = "uint64" in dtypes and any(name.startswith("int") for name in dtypes)
    return not (dtypes & set(DOUBLES) or mixed_sign)


@settings(max_examples=500)
@given(st.lists(st.tuples(shapes, st.sampled_from(DTYPES)), min_size=1, max_size=3), st.data())
def test_values_and_exceptions_are_numpys(layouts, data):
    first = [sample(shape, dtype, seed) for seed, (shape, dtype) in enumerate(layouts)]
    pairs = [(values, xp.asarray(values)) for values in first]
    for _ in range(data.draw(st.integers(1, 8))):
        left = data.draw(st.sampled_from(pairs))
        right = data.draw(st.sampled_from(pairs) | scalars.map(lambda value: (value, value)))
        kind = data.draw(st.sampled_from(["operator", "reflected", "in place", "assign", "view"]))
        key = data.draw(st.sampled_from(KEYS))
        name = data.draw(st.sampled_from(OPERATORS + COMPARISONS * (kind != "in place")))
        apply = getattr(operator, f"__{'i' * (kind == 'in place')}{name}__")
        if (
            kind == "assign"
            and left[0].dtype.kind in "iu"
            and np.result_type(right[0]).kind in "fc"
        ):
            continue  # A float that is out of an integer's range has no defined value.
        step = {
            "reflected": lambda a, b: apply(b, a),  # noqa: B023
            "assign": lambda a, b: a.__setitem__(key, b),  # noqa: B023
            "view": lambda a, b: a[key],  # noqa: B023
        }.get(kind, apply)

        expected, numpy_error = attempt(step, left[0], right[0])
        result, error = attempt(step, left[1], right[1])
        if numpy_error and error:
            # A call can be wrong in both shape and dtype, and either may be noticed first.
            if error != numpy_error:
                assert ValueError in error | numpy_error
                assert np.shape(left[0]) != np.shape(right[0])
            continue
        assert error == numpy_error
        if kind in ("operator", "reflected"):
            assert xp.isscalar(result) == np.isscalar(expected)
            expected, result = np.asarray(expected), xp.asarray(result)
            expected = narrowed(expected) if precision_matters((left[0], right[0])) else expected
        if expected is not None:
            pairs.append((expected, result))
        if not all(
            np.isfinite(values).all() and (abs(values.astype("c16")) < 2**20).all()
            for values, _ in pairs
        ):
            return  # From here on, rounding and NumPy's `//` of infinities would differ.
        for values, x in pairs:
            assert_same(x, values, rtol=1e-5, atol=1e-6)
        if name == "truediv":
            return  # Its result is inexact, and a later `//` or `==` could magnify that.


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_variance_without_a_degree_of_freedom_is_nan_as_the_standard_says(dtype):
    x = xp.asarray([1, 2], dtype=dtype)
    for spread, correction in [(xp.var, 2), (xp.std, 3)]:
        with pytest.warns(RuntimeWarning, match="Degrees of freedom"):
            assert xp.isnan(spread(x, correction=correction))
