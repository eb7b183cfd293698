"""Powers that need no call, NumPy's further ufuncs and ``where=`` give its values and warnings."""

import warnings

import numpy as np
import pytest

import prismo

from fusing import (
    assert_identical,
    breaks,
    compare,
    defined,
    edge_pairs,
    edge_values,
    launches,
    need_compiler,
    ramp,
)

EXPONENTS = 3, 4.0, -2, 0.5, -0.5, 1.5, -1.5, 2.5, 2.0, -1, 5, 6, 12, 15, -3, -8, -15


@pytest.fixture(autouse=True)
def _compiler():
    need_compiler()


def function(text, names="x, y"):
    return defined(f"def f({names}):\n    return {text}", "f", {"np": np})


def kinds_of_warning(f, *args):
    with warnings.catch_warnings(record=True, action="always") as caught:
        f(*args)
    return {str(x.message).split()[0] for x in caught}


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_powers_are_within_4_ulp_at_any_size(dtype):
    rng, limits = np.random.default_rng(0), np.finfo(dtype)
    sizes = rng.integers(limits.minexp - 20, limits.maxexp, 50_000) // rng.integers(1, 16, 50_000)
    spread = np.ldexp(rng.uniform(-1, 1, 50_000), sizes).astype(dtype)
    x = np.concatenate([edge_values(dtype), spread])
    f = function(", ".join(f"x**{n}" for n in EXPONENTS) + ", np.power(x, 0.5)", "x")
    assert "pow_block" not in compare(f, lambda: [x], ulps=4)


def test_powers_of_whole_numbers_are_exact():
    compare(lambda x: (x**3, x**4, x**7, (x * x) ** 1.5), lambda: [ramp(100)])


@pytest.mark.parametrize("exponent", [3, -2, -1.5, 2.5, 7, -7])
def test_powers_warn_as_numpy_s_do(exponent):
    def f(x):
        return x**exponent

    fused = prismo.fuse(f, min_size=0)
    for value in edge_values("f8"):
        x = np.full(20, value)
        # For an infinite base, some of NumPy's builds flag what the standard does not.
        expected = kinds_of_warning(f, x) if np.isfinite(value) else set()
        assert kinds_of_warning(fused, x) == expected, value


def test_a_formula_follows_its_exponent():
    def f(x, n):
        return (x + 1) ** n * 2

    fused = prismo.fuse(f, min_size=0)
    for n in (3, 3, 3, 3, 4, 5, 6, -6, 1.5, 0, 3):
        assert_identical(fused(ramp(20), n), f(ramp(20), n), ulps=4)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_further_ufuncs(dtype):
    unary = "deg2rad rad2deg radians degrees fabs rint".split()
    text = ", ".join([*(f"np.{name}(x)" for name in unary), "np.fmod(x, y), np.heaviside(x, y)"])
    # Which of 0 and -0 NumPy gives depends on the CPU.
    exact = function(f"{text}, np.fmin(x, y) + 0, np.fmax(x, y) + 0")
    assert not breaks(compare(exact, lambda: list(edge_pairs(dtype))))
    near = function("np.exp2(x), np.cbrt(x), np.hypot(x, y)")
    assert not breaks(compare(near, lambda: list(edge_pairs(dtype)), ulps=4))


@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize("dtype", ["?", "i1", "i2", "i8", "c16"])
def test_further_ufuncs_keep_numpy_s_dtypes(dtype):
    f = function("np.rint(x), np.fmin(x, y), np.fmax(x, 0.5), np.exp2(x)")
    compare(f, lambda: [ramp().astype(dtype), ramp()[::-1].astype(dtype)])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_remainders_next_to_a_multiple_are_exact(dtype):
    rng = np.random.default_rng(0)
    y = rng.normal(0, 9, 30_000).astype(dtype)
    x = y * (rng.integers(-(2**30), 2**30, y.size) >> rng.integers(0, 30, y.size))
    x = x.astype(dtype)
    x = np.nextafter(x, x + rng.integers(-1, 2, y.size).astype(dtype) * abs(x))
    compare(lambda x, y: (x % y, x // y, np.fmod(x, y)), lambda: [x, y])


@pytest.mark.parametrize("dtype", ["i8", "u8", "i4"])
def test_integers_of_any_size_are_divided_exactly(dtype):
    rng, bits = np.random.default_rng(0), 8 * np.dtype(dtype).itemsize
    span = np.iinfo(dtype)
    x, y = rng.integers(span.min, span.max, (2, 30_000), dtype)
    x, y = (v >> rng.integers(0, bits, v.size).astype(dtype) for v in (x, y))
    x[::2] -= x[::2] % np.where(y[::2] > 0, y[::2], 1) + rng.integers(0, 2, 15_000).astype(dtype)
    compare(lambda x, y: (x % y, x // y, x % 7, 99 // y, x % x), lambda: [x, y])


def test_hypot_overflows_only_with_its_result():
    fused = prismo.fuse(lambda x, y: np.hypot(x, y), min_size=0)
    for a, b in (1e200, 1e200), (np.nan, 1e300), (np.inf, 1e300), (1.5e308, 1.5e308):
        x, y = np.full(20, a), np.full(20, b)
        assert kinds_of_warning(fused, x, y) == ({"overflow"} if a == 1.5e308 else set())


def masked_arguments():
    return [ramp(4, 5) - 7, ramp(4, 5) % 3]


@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize(
    "text",
    [
        "np.divide(x, y, out=np.zeros_like(x), where=y != 0)",
        "np.divide(1, y, where=y != 0, out=x) is x or None",
        "np.log(x, y, where=x > 0)",
        "np.sqrt(x.T[0], out=y.T[::-1], where=x.T[0] > 0)",
        "np.add(x[1:], x[:-1], out=x[1:], where=y[0] > 0)",
        "np.power(y, -2, out=x * 2, where=y > 0)",
        "np.less(x, y, out=x > 9, where=y > 0)",
    ],
)
def test_where_computes_only_what_it_chooses(text):
    f = function(text)
    report = compare(f, masked_arguments)
    assert launches(report)
    assert not breaks(report)
    assert not kinds_of_warning(prismo.fuse(f, min_size=0), *masked_arguments())


def test_where_hides_the_errors_of_a_kernel():
    f = function("np.divide(x, y, out=np.ones_like(x), where=y != 0)")
    assert not kinds_of_warning(prismo.fuse(f, min_size=0), *masked_arguments())


@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("np.divide(x, y, out=x, where=x > 0)", RuntimeWarning),
        ("np.add(x, y, out=x, where=y)", TypeError),
        ("np.add(x, y, out=x[0], where=y > 0)", ValueError),
        ("np.add(x, y, x, out=y, where=y > 0)", TypeError),
        ("np.add(x, y, out=y.astype(int), where=y > 0)", TypeError),
    ],
)
def test_where_raises_with_the_same_writes(text, error):
    f, given = function(text), [masked_arguments(), masked_arguments()]
    for g, args in zip((f, prismo.fuse(f, min_size=0)), given, strict=True):
        with warnings.catch_warnings(action="error"), pytest.raises(error):
            g(*args)
    assert_identical(*given)


@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize("text", ["np.maximum(x, y, x)", "np.minimum(x, y, x, where=y > 0)"])
def test_an_extreme_s_third_argument_warns_where_numpy_s_does(text):
    f, given = function(text), [masked_arguments(), masked_arguments()]
    expected = kinds_of_warning(f, *given[0])
    assert kinds_of_warning(prismo.fuse(f, min_size=0), *given[1]) == expected
    assert_identical(*given)
