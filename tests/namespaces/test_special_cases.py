"""The standard's special cases, and accuracy, in every precision.

The official suite tries each special case once, in the widest dtype, and skips `remainder`. Here
all pairs of awkward values are compared with the C library's answers in double precision.
"""

import itertools
import math
import operator

import numpy as np
import pytest

import prismo

from support import INTEGERS, assert_same, quietly

inf, nan = math.inf, math.nan
SIZES = [0.0, 1e-30, 1e-5, 0.25, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 7.0, 30.0, 88.5, 1e10, 1e30, inf]
AWKWARD = [*SIZES, *(-size for size in SIZES), nan]

TRANSCENDENTAL = (
    "acos acosh asin asinh atan atanh cos cosh exp log log2 log10 sin sinh sqrt tan tanh"
)
REAL = (
    "abs ceil expm1 floor isfinite isinf isnan log1p negative reciprocal round sign signbit trunc"
)
BINARY = (
    "add atan2 copysign divide equal greater greater_equal hypot less less_equal logaddexp "
    "multiply not_equal pow remainder subtract"
)


def compute(xp, name, *operands):
    return prismo.to_numpy(quietly(getattr(xp, name), *map(xp.asarray, operands)))


def reference(name, *operands):
    """NumPy's answer in double precision, rounded to that of the operands."""
    wide = [x.astype(np.promote_types(x.dtype, "f8")) for x in operands]
    exact = quietly(getattr(np, name), *wide)
    if exact.dtype == bool:
        return exact
    dtype = operands[0].dtype if exact.dtype.kind == "c" else operands[0].real.dtype
    return quietly(exact.astype, dtype)


def assert_faithful(actual, expected, inputs, *, signed=True, ulps=8):
    """The same NaNs, infinities and signed zeros, and otherwise nearly the same number."""
    assert actual.dtype == expected.dtype
    if expected.dtype == bool:
        wrong = actual != expected
    else:
        info = np.finfo(expected.dtype)
        # GPUs flush subnormal numbers to zero.
        close = quietly(np.isclose, actual, expected, ulps * info.eps, info.tiny, equal_nan=True)
        wrong = ~close | (
            signed & ~np.isnan(expected) & (np.signbit(actual) != np.signbit(expected))
        )
    assert not wrong.any(), list(
        zip(*(x[wrong][:6] for x in (inputs, actual, expected)), strict=True)
    )


def pairs(dtype):
    return np.array(list(itertools.product(AWKWARD, repeat=2)), dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", f"{TRANSCENDENTAL} {REAL}".split())
def test_real_functions(xp, name, dtype):
    x = np.array(AWKWARD, dtype)
    # The standard leaves the sign of sign(-0) open.
    assert_faithful(compute(xp, name, x), reference(name, x), x, signed=name != "sign")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", BINARY.split())
def test_real_functions_of_two_arguments(xp, name, dtype):
    both = pairs(dtype)
    if name == "logaddexp":
        # These cancel to 0.002, so that no float32 formula is within a few ulp.
        both = both[(np.sort(both) != [-1.5, -0.25]).any(axis=1)]
    assert_faithful(compute(xp, name, *both.T), reference(name, *both.T), both)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["maximum", "minimum", "nextafter"])
def test_functions_that_pick_a_float(xp, name, dtype):
    both = pairs(dtype)
    expected = quietly(getattr(np, name), *both.T)
    assert_faithful(compute(xp, name, *both.T), expected, both, signed=name == "nextafter", ulps=0)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_floor_divide_is_pythons_for_finite_operands(xp, dtype):
    both = np.concatenate([pairs(dtype), np.array([[1, 0.1], [-1, 0.1], [6, 0.2]], dtype)])
    both = both[~np.isinf(both).any(axis=1)]
    expected = quietly(np.floor_divide, *both.T)
    assert_faithful(compute(xp, "floor_divide", *both.T), expected, both, ulps=2)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_floor_divide_with_infinite_operands(xp, dtype):
    both = np.array([[inf, 2], [inf, -2], [-inf, 2], [-inf, -2], [1, -inf], [-1, inf]], dtype)
    # NumPy's function stays equal to its operator, which the standard's notes allow.
    is_numpy = xp is prismo.namespace("numpy")
    expected = [nan, nan, nan, nan, -1, -1] if is_numpy else [inf, -inf, -inf, inf, -0.0, -0.0]
    assert_faithful(compute(xp, "floor_divide", *both.T), np.array(expected, dtype), both)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_remainder_is_exact(xp, dtype):
    rng = np.random.default_rng(0)
    both = (rng.normal(size=(2000, 2)) * 10.0 ** rng.integers(-8, 9, (2000, 2))).astype(dtype)
    expected = np.array([a % b for a, b in both.tolist()], dtype)
    assert_faithful(compute(xp, "remainder", *both.T), expected, both, ulps=0)


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize(
    ("name", "python"), [("remainder", operator.mod), ("floor_divide", operator.floordiv)]
)
def test_integer_division_is_pythons(xp, name, python, dtype):
    info = np.iinfo(dtype)
    values = [
        n for n in (info.min, info.min + 1, -7, -2, -1, 0, 1, 2, 7, info.max) if n >= info.min
    ]
    both = [(a, b) for a in values for b in values if b and (a, b) != (info.min, -1)]
    expected = np.array([python(a, b) for a, b in both], dtype)
    assert_same(compute(xp, name, *np.array(both, dtype).T), expected)


def complex_grid(dtype):
    return pairs(np.empty(0, dtype).real.dtype).view(dtype)[:, 0]


def assert_complex_faithful(actual, expected, z):
    # The standard leaves signs open beside a NaN, and many at infinity. STATED has the rest.
    for part in (np.real, np.imag):
        ours, theirs = (
            np.where(np.isnan(expected), abs(part(x)), part(x)) for x in (actual, expected)
        )
        assert_faithful(ours, theirs, z, signed=np.isfinite(z), ulps=16)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize("name", TRANSCENDENTAL.split())
def test_complex_functions(xp, name, dtype):
    z = complex_grid(dtype)
    expected = reference(name, z)
    if name == "acosh":  # Some C libraries predate the standard's rule for these.
        expected.imag[(z.real == 0) & np.isnan(z.imag)] = math.pi / 2
    assert_complex_faithful(compute(xp, name, z), expected, z)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize("name", ["abs", "isfinite", "isinf", "isnan"])
def test_real_functions_of_complex_numbers(xp, name, dtype):
    z = complex_grid(dtype)
    assert_faithful(compute(xp, name, z), reference(name, z), z)


pi = math.pi
# Input and result, from the standard. None is a zero of either sign.
STATED = {
    "acos": [
        ((0, 0), (pi / 2, -0.0)),
        ((-inf, 1), (pi, -inf)),
        ((inf, 1), (0, -inf)),
        ((nan, inf), (nan, -inf)),
    ],
    "acosh": [((-0.0, 0), (0, pi / 2)), ((-inf, inf), (inf, 3 * pi / 4)), ((inf, 1), (inf, 0))],
    "asinh": [((1, inf), (inf, pi / 2)), ((inf, 1), (inf, 0)), ((nan, 0), (nan, 0))],
    "atanh": [
        ((1, 0), (inf, 0)),
        ((0, nan), (0, nan)),
        ((inf, inf), (0, pi / 2)),
        ((inf, nan), (0, nan)),
    ],
    "cosh": [((inf, 0), (inf, 0)), ((inf, 2), (-inf, inf)), ((inf, nan), (inf, nan))],
    "exp": [
        ((inf, 0), (inf, 0)),
        ((-inf, 2), (-0.0, 0)),
        ((inf, 4), (-inf, -inf)),
        ((nan, 0), (nan, 0)),
    ],
    "expm1": [
        ((0, 0), (0, 0)),
        ((-0.0, 0), (0, 0)),
        ((1, inf), (nan, nan)),
        ((0.5, nan), (nan, nan)),
        ((inf, 0), (inf, 0)),
        ((-inf, 2), (-1, 0)),
        ((inf, 2), (-inf, inf)),
        ((-inf, inf), (-1, None)),
        ((inf, inf), (inf, nan)),
        ((-inf, nan), (-1, None)),
        ((inf, nan), (inf, nan)),
        ((nan, 0), (nan, 0)),
        ((nan, 1), (nan, nan)),
        ((800, 0), (inf, 0)),
        ((1e-10, 1e-10), (1e-10, 1.0000000001e-10)),
    ],
    "log": [((-0.0, 0), (-inf, pi)), ((-inf, inf), (inf, 3 * pi / 4)), ((nan, inf), (inf, nan))],
    "log1p": [
        ((-1, 0), (-inf, 0)),
        ((1, inf), (inf, pi / 2)),
        ((1, nan), (nan, nan)),
        ((-inf, 1), (inf, pi)),
        ((inf, 1), (inf, 0)),
        ((-inf, inf), (inf, 3 * pi / 4)),
        ((inf, inf), (inf, pi / 4)),
        ((-inf, nan), (inf, nan)),
        ((nan, 1), (nan, nan)),
        ((nan, inf), (inf, nan)),
    ],
    "sign": [((-0.0, 0), (None, None)), ((nan, 1), (nan, nan)), ((3, -4), (0.6, -0.8))],
    "sinh": [((inf, 0), (inf, 0)), ((inf, 2), (-inf, inf)), ((nan, 0), (nan, 0))],
    "sqrt": [
        ((-0.0, 0), (0, 0)),
        ((nan, inf), (inf, inf)),
        ((-inf, 1), (0, inf)),
        ((inf, 1), (inf, 0)),
    ],
    "tanh": [
        ((0, inf), (0, nan)),
        ((0, nan), (0, nan)),
        ((inf, 1), (1, 0)),
        ((inf, 2), (1, 0)),
        ((-inf, -2), (-1, -0.0)),
        ((inf, nan), (1, None)),
        ((1e10, inf), (nan, nan)),
        ((nan, 0), (nan, 0)),
    ],
}


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize("name", STATED)
def test_complex_cases_that_the_standard_states(xp, name, dtype):
    z = np.array([complex(*given) for given, _ in STATED[name]], dtype)
    actual = compute(xp, name, z)
    for i, part in enumerate((actual.real, actual.imag)):
        stated = [result[i] for _, result in STATED[name]]
        signed = np.array([value is not None for value in stated])
        expected = np.array([0 if value is None else value for value in stated], part.dtype)
        assert_faithful(part, expected, z, signed=signed)
