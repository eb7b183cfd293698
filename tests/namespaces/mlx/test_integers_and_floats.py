"""Integers meet floats exactly, and NumPy's scalars take part in promotion."""

import math
import operator
from fractions import Fraction

import numpy as np
import pytest

import prismo

from support import MLX_DTYPES, assert_same, namespace_or_skip, sample

xp = namespace_or_skip("mlx")
COMPARISONS = [getattr(operator, name) for name in ("lt", "le", "gt", "ge", "eq", "ne")]
INTEGERS = ["int8", "uint16", "int32", "uint32", "int64", "uint64"]
CENTRES = [0, 2**24, 1_700_000_000, 2**31, 2**32, 2**53, 2**63, 2**64]
FLOATS = sorted(
    {sign * (centre + step) for centre in CENTRES for sign in (1, -1) for step in (0.0, 0.5, 1.0)}
    | {1 - 1e-12, 1e-60, 127.5, 1e30, -1e30, math.inf, -math.inf}
)


@pytest.fixture(autouse=True)
def _on_the_device():
    with prismo.no_host_fallback():
        yield


def integers(dtype):
    span = np.iinfo(dtype)
    near = {s * centre + n for centre in CENTRES for s in (1, -1) for n in (-2, -1, 0, 1, 2)}
    return sorted({n for n in near if span.min <= n <= span.max} | {span.min, span.max})


def floats(form):
    """What the namespace is given, and the numbers that are in it."""
    values = [*FLOATS, math.nan]
    if form == "list":
        return values, values
    with np.errstate(over="ignore"):
        return xp.asarray(np.array(values, form)), np.array(values, form).real.tolist()


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("compare", COMPARISONS)
def test_comparing_with_a_python_float(compare, dtype):
    x = xp.asarray(values := integers(dtype), dtype=dtype)
    for value in (*FLOATS, math.nan):
        assert compare(x, value).tolist() == [compare(n, value) for n in values]
        assert compare(np.float64(value), x).tolist() == [compare(value, n) for n in values]


@pytest.mark.parametrize("form", ["list", "float16", "float32", "complex64"])
@pytest.mark.parametrize("dtype", INTEGERS)
def test_comparing_with_many_floats(dtype, form):
    x, (y, numbers) = xp.asarray(values := integers(dtype), dtype=dtype)[:, None], floats(form)
    for compare in COMPARISONS:
        assert compare(x, y).tolist() == [[compare(n, v) for v in numbers] for n in values]
        assert compare(y, x).tolist() == [[compare(v, n) for v in numbers] for n in values]


@pytest.mark.parametrize("form", ["list", "float32"])
@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize(("side", "is_before"), [("left", operator.lt), ("right", operator.le)])
def test_searching(side, is_before, dtype, form):
    x, (y, numbers) = xp.asarray(values := integers(dtype), dtype=dtype), floats(form)
    places = [sum(is_before(n, v) or math.isnan(v) for n in values) for v in numbers]
    assert xp.searchsorted(x, y, side=side).tolist() == places
    assert [int(xp.searchsorted(x, v, side=side)) for v in numbers] == places
    places = [sum(is_before(v, n) for v in numbers) for n in values]
    assert xp.searchsorted(y, x, side=side).tolist() == places
    backwards = list(range(len(numbers)))[::-1]
    assert xp.searchsorted(y[::-1], x, side=side, sorter=backwards).tolist() == places
    for n, place in zip(values, places, strict=True):
        assert n >= 2**63 or xp.searchsorted(y, n, side=side) == place


@pytest.mark.parametrize("form", ["list", "float32", "complex64"])
@pytest.mark.parametrize("dtype", INTEGERS)
def test_membership(dtype, form):
    x, (y, numbers) = xp.asarray(values := integers(dtype), dtype=dtype), floats(form)
    assert xp.isin(x, y).tolist() == [n in numbers for n in values]
    assert xp.isin(y, x, invert=True).tolist() == [v not in values for v in numbers]
    assert [bool(xp.isin(v, x)) for v in numbers] == [v in values for v in numbers]
    assert not xp.any(xp.isin(x, [0.5, 1.5]))


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
@pytest.mark.parametrize(
    "line",
    [
        *("t - 1.7e9", "t - (1.7e9 + 29.25)", "1.7e9 + 0.5 - t", "t + -1.7e9", "-1.7e9 + t"),
        *("t % 60.0", "t // 3600.0", "t % 2.5", "t // 112.5", "t % 0.25", "t - -2.0**62"),
        *("t - np.float32(1.7e9)", "t % np.float32(60)", "t - [1.7e9]", "[[1.7e9], [-2.0]] + t"),
        "t // 86400.1",
    ],
)
def test_times_are_rounded_only_at_the_end(line, dtype):
    t = np.arange(1_699_999_000, 1_700_003_000, 7, dtype=dtype)
    assert_same(
        eval(line, {"t": xp.asarray(t), "np": np}), eval(line, {"t": t, "np": np}).astype("float32")
    )


@pytest.mark.parametrize("divisor", [7.3, -1.1, 2 * math.pi, 1e-3, 3e10 + 0.1])
def test_remainders_by_any_float(divisor):
    t = np.r_[1:9, -9:0, 1_700_000_000:1_700_000_009, -(2**45) - 1]
    assert_same(xp.asarray(t) % divisor, (t % divisor).astype("float32"), rtol=1e-6, atol=1e-21)
    assert_same(xp.asarray(t) // divisor, (t // divisor).astype("float32"), rtol=3e-7)


def test_edges_that_float32_would_merge_are_refused():
    with pytest.raises(ValueError, match="float32 cannot tell"):
        xp.histogram_bin_edges(xp.arange(60) + 1_700_000_000, 4)


@pytest.mark.parametrize("edge", [math.nan, 1.7e9 - 0.5, np.float32([[0.5, 2]])])
@pytest.mark.parametrize("n", [1, 2])
def test_differences_of_times_with_floats_before_and_after(n, edge):
    t = 1_700_000_000 + np.arange(8).reshape(4, 2) ** 2
    expected = np.diff(t, n, 0, edge, edge).astype("float32")
    assert_same(xp.diff(xp.asarray(t), n, 0, edge, edge), expected, rtol=1e-7)


@pytest.mark.parametrize("divisor", [60.0, -60.0, 2.5, -2.5, 2.0**40])
def test_the_signs_of_quotients_and_remainders(divisor):
    x = np.array([-(2**40) - 1, -120, -1, 0, 1, 120, 2**24 + 1])
    for ours, theirs in zip(divmod(xp.asarray(x), divisor), divmod(x, divisor), strict=True):
        assert ours.tobytes() == theirs.astype("float32").tobytes()


def test_a_difference_that_does_not_fit_an_integer_does_not_wrap():
    values = [-(2**63), 2**63 - 1]
    for value in (2.0**62, -(2.0**62)):
        expected = np.float32([Fraction(n) - Fraction(value) for n in values])
        assert_same(xp.asarray(values) - value, expected)


@pytest.mark.parametrize("scalar", [*MLX_DTYPES, "float16"])
@pytest.mark.parametrize("dtype", MLX_DTYPES)
def test_a_numpy_scalar_is_promoted_as_an_array_of_its_dtype(dtype, scalar):
    if "uint64" in (dtype, scalar) and "i" in (dtype[0], scalar[0]):
        return  # These make doubles.
    x, value = xp.asarray(sample(5, dtype)), np.dtype(scalar).type(2)
    for call in (
        *(operator.mul, lambda a, b: b + a, operator.pow, operator.truediv, xp.maximum),
        lambda a, b: xp.where(a == a[0], a, b),
        lambda a, b: xp.concat([a, xp.full(1, b)]),
        lambda a, b: xp.zeros(1, dtype=xp.result_type(a, b)),
    ):
        assert_same(call(x, value), prismo.to_numpy(call(x, xp.asarray([value]))), rtol=1e-3)


@pytest.mark.parametrize(
    "line",
    [
        *("x * np.int64(2)", "np.int16(2) * x", "x + np.uint16(100)", "x - np.int8(-100)"),
        *("x ** np.int32(2)", "x << np.int64(4)", "x // np.int8(-3)", "x % np.int64(300)"),
        *("x * np.float32(0.1)", "x * np.float16(0.5)", "x > np.int64(-1)", "x * np.float64(0.5)"),
    ],
)
def test_bytes_widen_beside_a_numpy_scalar(line):
    x = np.uint8([200, 100])
    expected = eval(line, {"x": x, "np": np})
    expected = expected.astype("float32") if expected.dtype == "float64" else expected
    assert_same(eval(line, {"x": xp.asarray(x), "np": np}), expected)


def test_numpy_s_double_scalars_bring_no_doubles():
    x = xp.ones(2)
    assert (x * np.float64(2)).dtype == (np.float64(2) * x).dtype == xp.float32
    assert (np.complex128(2) * x).dtype == xp.complex64


@pytest.mark.parametrize("name", ["argmax", "argmin"])
def test_complex_numbers_are_ordered_by_their_real_and_then_their_imaginary_parts(name):
    rng = np.random.default_rng(0)
    z = np.empty((200, 4), "complex64")
    z.real, z.imag = rng.choice([-np.inf, 0, 1, np.inf, np.nan], (2, 200, 4), p=[0.24] * 4 + [0.04])
    assert_same(getattr(xp, name)(xp.asarray(z), axis=1), getattr(np, name)(z, axis=1))
