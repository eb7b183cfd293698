"""Fused calls promote as the MLX namespace does, and round no integer that it does not."""

import operator

import numpy as np
import pytest

import prismo

from fusing import assert_identical, breaks, compare, edge_values, explained, launches
from support import namespace_or_skip, quietly

xp = namespace_or_skip("mlx")

COMPARISONS = operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne
INTEGERS = ["int8", "uint16", "int32", "uint32", "int64", "uint64"]


def integers(dtype):
    span = np.iinfo(dtype)
    near = [base + n for base in (2**24, -(2**24), 1_700_000_000, 2**53) for n in range(-2, 3)]
    near += [span.max - 2**k for k in (6, 7, 8, 38, 39, 40)]
    inside = [n for n in near if span.min <= n <= span.max]
    return np.concatenate([edge_values(dtype), np.array(inside, dtype)])


def floats(values):
    near = values.astype("f4")
    others = np.float32([0.5, -0.5, np.nan, np.inf, -np.inf, 1e30, -1e30])
    return np.concatenate([near, np.nextafter(near[near > 0], np.float32(0)), others])


def compared(x, y):
    return [f(a, b) for f in COMPARISONS for a, b in ((x, y), (y, x))]


def check_comparisons(x, y):
    """Python compares its own numbers exactly."""
    exact = compared(x.astype(object), y.astype(object) if np.ndim(y) else float(y))
    actual, report = explained(compared, xp.asarray(x), xp.asarray(y) if np.ndim(y) else y)
    assert [found.tolist() for found in actual] == [each.tolist() for each in exact], y
    return report


@pytest.mark.usefixtures("uncompiled")
@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_are_compared_exactly_with_arrays_of_floats(dtype):
    x = integers(dtype)
    assert not breaks(quietly(check_comparisons, x[:, None], floats(x)))


def test_the_same_under_mx_compile():
    x, y = integers("int64")[:, None], floats(integers("int64"))
    actual, report = explained(lambda x, y: x >= y, xp.asarray(x), xp.asarray(y))
    assert actual.tolist() == quietly(operator.ge, x.astype(object), y.astype(object)).tolist()
    assert not breaks(report)


@pytest.mark.parametrize("dtype", ["int32", "uint64"])
def test_the_same_in_metal_kernels(metal, dtype):
    x = integers(dtype)
    assert not breaks(quietly(check_comparisons, x[:, None], floats(x)))
    assert not breaks(check_comparisons(x, 1.7e9 + 1))
    assert metal[1]


@pytest.mark.usefixtures("uncompiled")
@pytest.mark.parametrize("dtype", ["bool", *INTEGERS])
def test_integers_are_compared_exactly_with_scalars(dtype):
    x = edge_values(dtype) if dtype == "bool" else integers(dtype)
    scalars = [1.0, 0.5, -0.5, 1 + 1e-12, 2.0**24 + 1, 1.7e9 + 1, 1.7e9 + 0.5, 2.0**53 + 2]
    scalars += [2.0**63, -(2.0**63), 2.0**64, np.inf, -np.inf, np.nan]
    for y in (*scalars, np.float64(1.7e9 + 1), np.float64(2.0**63), np.float32(1.7e9)):
        assert not breaks(quietly(check_comparisons, x, y)), y


@pytest.mark.usefixtures("uncompiled")
def test_a_threshold_is_taken_anew_in_each_call():
    times = xp.arange(1_700_000_000, 1_700_000_060)
    later = prismo.fuse(lambda limit: (times + 0 > limit) & (times > 0.5), min_size=0)
    counts = [int(later(1.7e9 + n).sum()) for n in (29.5, 9.5, np.inf, 49.0, -1e300)]
    assert counts == [30, 50, 0, 10, 60]
    assert not breaks(later.explain(1.7e9 + 0.25))


@pytest.mark.usefixtures("uncompiled")
@pytest.mark.parametrize("dtype", ["int16", "int32", "int64", "uint64"])
def test_arithmetic_with_a_float_rounds_where_the_namespace_does(dtype):
    def f(x, y):
        return x + y, y + x, x - y, y - x, x // y, y // x, x % y, y % x, x * y, x == y + 0j

    for y in (0.5, 60.0, 0.1, -3.0, 2.0**23, 1.7e9, np.float64(1.7e9 + 0.5), np.float32(1.7e9)):
        assert launches(compare(f, lambda y=y: [xp.asarray(integers(dtype)), y])) >= 1
    assert not breaks(compare(lambda x: x + 0.5 - x, lambda: [xp.asarray(integers(dtype))]))


FORMS = [
    *(lambda x, y: x * y, lambda x, y: y - x, lambda x, y: x / y, lambda x, y: x**y),
    *(lambda x, y: x // y, lambda x, y: x > y, lambda x, y: xp.maximum(y, x)),
    *(lambda x, y: xp.where(x != 0, x, y), lambda x, y: operator.iadd(x * x, y)),
]


@pytest.mark.usefixtures("uncompiled", "interpreted")
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "uint64", "float32", "float64"])
def test_numpy_s_scalars_widen_unless_they_are_doubles(dtype):
    x = xp.asarray(np.array([200, 100, 0, 1]).astype(dtype))
    for code in "? i1 u1 i2 i8 q u8 f2 f4 f8 c8 c16".split():
        y = np.dtype(code).type(2)
        for n, f in enumerate(FORMS):
            try:
                expected = f(x, y)
            except (TypeError, ValueError) as error:
                with pytest.raises(type(error)):
                    explained(f, x, y)
            else:
                assert_identical(explained(f, x, y)[0], expected, label=f"{code}, form {n}")


@pytest.mark.usefixtures("uncompiled")
def test_a_widening_scalar_is_no_break():
    actual, report = explained(lambda x: x * np.int64(2), xp.asarray([200, 100], dtype=xp.uint8))
    assert (actual.tolist(), launches(report), breaks(report)) == ([400, 200], 1, [])


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_large_integers_cancel_in_statistics(metal, dtype):
    def f(x, y):
        x, y = x + 1, y + 1
        return xp.mean(x), x.mean(dtype=xp.float32), xp.var(y), y.std(), xp.diff(y), xp.sum(x) / 2

    values = [1_700_000_000, -1_700_000_008], [1_700_000_000, 1_700_000_002]
    assert launches(compare(f, lambda: [xp.asarray(x, dtype=dtype) for x in values])) >= 1
