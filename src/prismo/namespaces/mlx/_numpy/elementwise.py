"""Further elementwise functions and comparisons, and NumPy's spellings of the standard's."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any

import mlx.core as mx
import numpy as np

from ...._values.errors import warn
from .._core import _engine
from .._core._array import Array, Operand, wrap
from .._core._complex import join
from .._core._convert import as_operand, as_scalar, common_dtype, to_array, to_host, unrounded
from .._core._dtypes import (
    DOUBLES,
    as_dtype,
    float16,
    float32,
    floating,
    promote,
    working,
)
from .._core._on_host import in_doubles
from .._core._shapes import common_shape
from .._core._styles import ufunc
from . import exact, ufuncs
from .common import Function, as_array, check_cast, routed, setting, stored, writable, xp

_SPELLINGS = {
    "absolute": "abs",
    "arccos": "acos",
    "arccosh": "acosh",
    "arcsin": "asin",
    "arcsinh": "asinh",
    "arctan": "atan",
    "arctan2": "atan2",
    "arctanh": "atanh",
    "around": "round",
    "bitwise_not": "bitwise_invert",
    "conjugate": "conj",
    "fix": "trunc",
    "invert": "bitwise_invert",
    "left_shift": "bitwise_left_shift",
    "mod": "remainder",
    "power": "pow",
    "right_shift": "bitwise_right_shift",
    "true_divide": "divide",
}
globals().update({name: getattr(xp, standard) for name, standard in _SPELLINGS.items()})

__all__ = """allclose angle array_equal array_equiv cbrt clip deg2rad degrees divmod euler_gamma
    exp2 fabs float_power fmax fmin fmod heaviside i0 isclose iscomplex isneginf isposinf isreal
    logaddexp2 modf nan_to_num rad2deg radians real_if_close rint round sinc""".split()
__all__ += list(_SPELLINGS)

euler_gamma = np.euler_gamma


def real_floats(name: str, x: Any) -> Any:
    x = xp.asarray(as_operand(x))
    if x._dtype.kind == "c":
        raise TypeError(f"{name} is not defined for {x.dtype}")
    return to_array(x, floating(x._dtype))


def by_parts(function: Function, x: Any) -> Any:
    """A function of real numbers, for each part apart, so that an infinite one spoils no other."""
    if x._dtype.kind != "c":
        return function(x)
    parts = function(xp.real(x)), function(xp.imag(x))
    with _engine.lock, mx.stream(_engine.stream):
        return wrap(join(*(part._mlx() for part in parts)))


@ufunc
def fabs(x: Array, /) -> Any:
    """The absolute value, as a float."""
    return xp.abs(real_floats("fabs", x))


@ufunc
def rint(x: Array, /) -> Any:
    """The nearest whole number, as a float."""
    return xp.round(xp.astype(x, floating(as_array(x)._dtype), copy=False))


@ufunc
def deg2rad(x: Array, /) -> Any:
    """Degrees as radians."""
    return real_floats("deg2rad", x) * (math.pi / 180)


@ufunc
def rad2deg(x: Array, /) -> Any:
    """Radians as degrees."""
    return real_floats("rad2deg", x) * (180 / math.pi)


radians, degrees = deg2rad, rad2deg


@ufunc
def exp2(x: Array, /) -> Any:
    """``2 ** x``, as a float."""
    return xp.pow(2.0, x)


@ufunc
def cbrt(x: Array, /) -> Any:
    """The real cube root."""
    x = real_floats("cbrt", x)
    size = to_array(xp.abs(x), working(x._dtype))
    rough = size ** (1 / 3)
    # One step of Newton's method makes up for the rounding of a third.
    better = rough - (rough - size / (rough * rough)) / 3
    return to_array(xp.copysign(xp.where(xp.isfinite(better), better, rough), x), x._dtype)


@ufunc
@routed
def fmax(x1: Operand, x2: Operand, /) -> Any:
    """The larger of each pair, unless that is NaN."""
    return _skipping_nan(xp.maximum(x1, x2), x1, x2)


@ufunc
@routed
def fmin(x1: Operand, x2: Operand, /) -> Any:
    """The smaller of each pair, unless that is NaN."""
    return _skipping_nan(xp.minimum(x1, x2), x1, x2)


def _skipping_nan(result: Any, x1: Any, x2: Any) -> Any:
    if result._dtype.kind not in "fc":
        return result
    x1, x2 = (xp.asarray(x, dtype=result.dtype) for x in (x1, x2))
    return xp.where(xp.isnan(x2), x1, xp.where(xp.isnan(x1), x2, result))


def _size(x: Any) -> Any:
    """The absolute value. Integers are not rounded, and the lowest one does not overflow."""
    return to_array(abs(x), np.dtype(f"u{x.itemsize}")) if exact.is_integer(x) else abs(x)


@ufunc
@routed
def fmod(x1: Operand, x2: Operand, /) -> Any:
    """The remainder with the sign of the dividend."""
    if (dtype := common_dtype(x1, x2)).kind == "f":
        return xp.copysign(xp.remainder(_size(x1), _size(x2)), to_array(x1, dtype))
    rest = xp.remainder(x1, x2)
    a, b = (xp.asarray(x, dtype=rest.dtype) for x in (x1, x2))
    return xp.where((rest != 0) & ((a < 0) != (b < 0)), rest - b, rest)


@ufunc
@routed
def heaviside(x1: Operand, x2: Operand, /) -> Any:
    """0 below zero, 1 above it, and `x2` at it."""
    dtype = floating(common_dtype(as_operand(x1), as_operand(x2)))
    x1 = real_floats("heaviside", xp.asarray(x1, dtype=dtype))
    return xp.where(x1 == 0, xp.asarray(x2, dtype=dtype), xp.maximum(xp.sign(x1), 0))


@ufunc
@routed
def float_power(x1: Operand, x2: Operand, /) -> Any:
    """``x1 ** x2`` in floating point, of at least single precision."""
    dtype = promote(common_dtype(x1, x2), float32)
    power = xp.pow(base := to_array(x1, dtype), to_array(x2, dtype) if type(x2) is Array else x2)
    if dtype is float32 and exact.is_wide(x2):  # Rounding can make an odd exponent even.
        return xp.where(x2 & 1 == 1, xp.copysign(power, base), xp.abs(power))  # type: ignore[operator]
    return power


@ufunc
@routed
def logaddexp2(x1: Operand, x2: Operand, /) -> Any:
    """``log2(2**x1 + 2**x2)``, without overflow."""
    dtype = floating(common_dtype(x1, x2))
    a, b = (real_floats("logaddexp2", to_array(x, working(dtype))) for x in (x1, x2))
    high, low = xp.where(a >= b, a, b), xp.where(a >= b, b, a)
    gap = xp.where(xp.isinf(low) & (a == b), 0.0, low - high)  # Infinities have no difference.
    return to_array(high + xp.log1p(exp2(gap)) / math.log(2), dtype)


@ufunc
def divmod(x1: Any, x2: Any, /) -> tuple[Any, Any]:
    """The quotient, rounded down, and the remainder."""
    return xp.floor_divide(x1, x2), xp.remainder(x1, x2)


@ufunc
@routed
def modf(x: Array, /) -> tuple[Any, Any]:
    """The fractional part and the whole one."""
    whole = xp.trunc(x := real_floats("modf", x))
    return xp.copysign(xp.where(xp.isinf(x), 0.0, x - whole), x), whole


def clip(
    a: Any,
    a_min: Any = None,
    a_max: Any = None,
    out: Any = None,
    *,
    min: Any = None,
    max: Any = None,
    **options: Any,
) -> Any:
    if any(x is not None for x in (a_min, a_max)) and any(x is not None for x in (min, max)):
        raise ValueError("a_min and a_max are other names for min and max; give one pair")
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    return clamped(a, low, high, out, **options)


def clamped(
    a: Any,
    low: Any,
    high: Any,
    out: Any,
    *,
    where: Any = True,
    dtype: Any = None,
    casting: str = "same_kind",
    order: str = "K",
    subok: bool = True,
) -> Any:
    """NumPy's `clip`, in which the bounds take part in promotion."""
    x, bounds = as_array(a), [as_operand(x) for x in (low, high) if x is not None]
    chosen = common_dtype(x, *bounds) if dtype is None else as_dtype(dtype)
    if dtype is not None or casting != "same_kind":
        for each in (x, *bounds):
            own = each.dtype if type(each) is Array else xp.result_type(chosen, each)
            check_cast(own, chosen, casting)
    x = to_array(unrounded(a, x) if chosen in DOUBLES else x, chosen)
    result = to_array(xp.clip(x, low, high), chosen)
    mask = None if where is True else ufuncs.as_mask(where)
    return ufuncs.delivered([result], ufuncs.outputs("clip", 1, (), out), mask, casting, order)[0]


def round(a: Any, decimals: int = 0, out: Any = None) -> Any:
    result = as_scalar(_rounded(as_array(a), operator.index(decimals)))
    return result if out is None else stored(out, result, "same_kind")


def _rounded(a: Any, decimals: int) -> Any:
    if a._dtype in DOUBLES:
        return in_doubles("round", np.round, a, decimals)
    if not decimals or (a._dtype.kind in "iu" and decimals > 0):
        return xp.round(a)
    if a._dtype.kind == "b":
        raise TypeError("booleans have no decimals to round")
    if a._dtype.kind in "iu":
        if (unit := 10**-decimals) > np.iinfo(np.int64).max:
            return xp.zeros_like(a)
        whole, rest = divmod(xp.astype(a, xp.uint64 if a._dtype.kind == "u" else xp.int64), unit)
        is_up = (rest > unit // 2) | ((rest == unit // 2) & (whole % 2 == 1))
        return to_array((whole + is_up) * unit, a._dtype)
    if a._dtype.kind == "c":
        return by_parts(lambda part: _rounded(part, decimals), a)
    scale = 10.0 ** min(abs(decimals), 300)
    return xp.round(a * scale) / scale if decimals > 0 else xp.round(a / scale) * scale


@routed
def angle(z: Array, deg: bool = False) -> Any:
    """The phase of a complex number."""
    turned = xp.atan2(xp.imag(z), xp.real(z))
    return rad2deg(turned) if deg else turned


@routed
def sinc(x: Array) -> Any:
    """``sin(pi x) / (pi x)``, and 1 at 0."""
    y = to_array(x, working(x._dtype)) * math.pi
    safe = xp.where(y == 0, 1.0, y)
    return to_array(xp.where(y == 0, 1.0, xp.sin(safe) / safe), floating(x._dtype))


# I0 is the sum of (x**2 / 4)**k / k!**2, and for large x close to exp(x) / sqrt(2 pi x) times that
# of (2k - 1)!!**2 / (k! (8x)**k). On either side of `_I0_TURN`, these terms reach float32's limit.
_I0_TURN = 10.0
_I0_NEAR = [1 / math.factorial(k) ** 2 for k in range(19)]
_I0_FAR = [math.prod(range(1, 2 * k, 2)) ** 2 / math.factorial(k) / 8**k for k in range(10)]


def _series(coefficients: list[float], x: Any) -> Any:
    return functools.reduce(lambda total, term: total * x + term, reversed(coefficients))


@routed
def i0(x: Array) -> Any:
    """The modified Bessel function of the first kind and order 0."""
    size = to_array(xp.abs(x := real_floats("i0", x)), float32)
    small, large = xp.minimum(size, _I0_TURN), xp.maximum(size, _I0_TURN)
    root = xp.exp(large / 2)  # exp(x) overflows sooner than the result.
    far = root * _series(_I0_FAR, 1 / large) / xp.sqrt(math.tau * large) * root
    return to_array(xp.where(size < _I0_TURN, _series(_I0_NEAR, small * small / 4), far), x._dtype)


def real_if_close(a: Any, tol: float = 100) -> Any:
    """The real parts if all imaginary parts are below `tol`, which above 1 counts in epsilons."""
    a = as_array(a)
    if a._dtype.kind != "c":
        return a
    limit = tol * xp.finfo(a.dtype).eps if tol > 1 else tol
    return a.real if setting("whether a is real", xp.all(xp.abs(a.imag) < limit)) else a


def nan_to_num(
    x: Any,
    copy: bool = True,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Any:
    """Finite numbers in place of NaN and the infinities."""
    if not copy and isinstance(x, np.ndarray):
        writable("with copy=False, x", x)
    x = as_array(x)
    x = xp.asarray(x[...], copy=True) if copy or x._is_scalar else x
    if x._dtype.kind in "fc":
        span = xp.finfo(x.dtype)
        for part in (x.real, x.imag) if x._dtype.kind == "c" else (x,):
            high, low = (
                span.max if posinf is None else posinf,
                span.min if neginf is None else neginf,
            )
            finite = xp.where(part == math.inf, high, xp.where(part == -math.inf, low, part))
            finite = xp.where(xp.isnan(part), nan, finite)
            check_cast(finite.dtype, part.dtype, "same_kind")
            part[...] = finite
    return as_scalar(x)


@routed
def isposinf(x: Array, out: Any = None) -> Any:
    """Whether each element is positive infinity."""
    return real_floats("isposinf", x) == math.inf


@routed
def isneginf(x: Array, out: Any = None) -> Any:
    """Whether each element is negative infinity."""
    return real_floats("isneginf", x) == -math.inf


def isreal(x: Any) -> Any:
    """Whether each element's imaginary part is 0."""
    return xp.imag(x) == 0


def iscomplex(x: Any) -> Any:
    """Whether each element's imaginary part is other than 0."""
    return xp.imag(x) != 0


def _weakened(a: Any, b: Any) -> list[Any]:
    """A Python float beside float16 is rounded to that, as in any operator."""
    is_half = any(getattr(x, "dtype", None) == float16 for x in (a, b))
    return [to_array(x, float16) if is_half and type(x) is float else x for x in (a, b)]


@routed
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    """Whether each pair differs by at most ``atol + rtol * abs(b)``."""
    if any(isinstance(x, float) and not math.isfinite(x) for x in (rtol, atol)):
        warn(f"a tolerance is not finite: rtol is {rtol}, and atol {atol}", RuntimeWarning)
    a, b = exact.meeting(*_weakened(a, b))
    x, y = exact.rounded(a), exact.rounded(b)
    is_near = xp.abs(exact.difference(a, b)) <= atol + rtol * xp.abs(to_array(y, working(y._dtype)))
    is_close = (is_near & xp.isfinite(y)) | exact.equal(a, b)
    return is_close | (xp.isnan(x) & xp.isnan(y)) if equal_nan else is_close


def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> bool:
    """Whether every pair `isclose`."""
    return bool(xp.all(isclose(a, b, rtol, atol, equal_nan)))


def _pair(a: Any, b: Any) -> tuple[Any, Any] | None:
    """None for what only NumPy can hold, such as strings."""
    try:
        return exact.meeting(a, b)
    except (TypeError, ValueError, OverflowError):
        return None


@routed
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    """Whether two arrays have the same shape and the same elements."""
    if (pair := _pair(a1, a2)) is None:
        a1, a2 = to_host([a1, a2], "array_equal")
        return np.array_equal(a1, a2, equal_nan)
    if pair[0].shape != pair[1].shape:
        return False
    is_same = exact.equal(*pair)
    if equal_nan:
        is_same = is_same | xp.logical_and(*(xp.isnan(exact.rounded(x)) for x in pair))
    return bool(xp.all(is_same))


@routed
def array_equiv(a1: Any, a2: Any) -> bool:
    """Whether two arrays broadcast, and then have the same elements."""
    if (pair := _pair(a1, a2)) is None:
        return np.array_equiv(*to_host([a1, a2], "array_equiv"))
    if common_shape(*(x.shape for x in pair)) is None:
        return False
    return bool(xp.all(exact.equal(*pair)))
