"""Further elementwise functions and comparisons, and NumPy's spellings of the standard's."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from .._core._array import Array
from .._core._convert import as_operand, common_dtype, to_array
from .._core._dtypes import float32, floating, working
from .._core._shapes import common_shape
from .._core._styles import ufunc
from .common import as_array, routed, stored, writable, xp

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
    exp2 fabs fmax fmin fmod heaviside isclose iscomplex isneginf isposinf isreal modf nan_to_num
    rad2deg radians rint round sinc""".split()
__all__ += list(_SPELLINGS)

euler_gamma = np.euler_gamma


def _real_floats(name: str, x: Any) -> Any:
    x = xp.asarray(as_operand(x))
    if x._dtype.kind == "c":
        raise TypeError(f"{name} is not defined for {x.dtype}")
    return to_array(x, floating(x._dtype))


@ufunc
def fabs(x: Array, /) -> Any:
    """The absolute value, as a float."""
    return xp.abs(_real_floats("fabs", x))


@ufunc
def rint(x: Array, /) -> Any:
    """The nearest whole number, as a float."""
    return xp.round(xp.astype(x, floating(as_array(x)._dtype), copy=False))


@ufunc
def deg2rad(x: Array, /) -> Any:
    """Degrees as radians."""
    return _real_floats("deg2rad", x) * (math.pi / 180)


@ufunc
def rad2deg(x: Array, /) -> Any:
    """Radians as degrees."""
    return _real_floats("rad2deg", x) * (180 / math.pi)


radians, degrees = deg2rad, rad2deg


@ufunc
def exp2(x: Array, /) -> Any:
    """``2 ** x``, as a float."""
    return xp.pow(2.0, x)


@ufunc
def cbrt(x: Array, /) -> Any:
    """The real cube root."""
    x = _real_floats("cbrt", x)
    size = to_array(xp.abs(x), working(x._dtype))
    rough = size ** (1 / 3)
    # One step of Newton's method makes up for the rounding of a third.
    better = rough - (rough - size / (rough * rough)) / 3
    return to_array(xp.copysign(xp.where(xp.isfinite(better), better, rough), x), x._dtype)


@ufunc
def fmax(x1: Any, x2: Any, /) -> Any:
    """The larger of each pair, unless that is NaN."""
    return _skipping_nan(xp.maximum(x1, x2), x1, x2)


@ufunc
def fmin(x1: Any, x2: Any, /) -> Any:
    """The smaller of each pair, unless that is NaN."""
    return _skipping_nan(xp.minimum(x1, x2), x1, x2)


def _skipping_nan(result: Any, x1: Any, x2: Any) -> Any:
    if result._dtype.kind not in "fc":
        return result
    x1, x2 = (xp.asarray(x, dtype=result.dtype) for x in (x1, x2))
    return xp.where(xp.isnan(x2), x1, xp.where(xp.isnan(x1), x2, result))


@ufunc
def fmod(x1: Any, x2: Any, /) -> Any:
    """The remainder with the sign of the dividend."""
    rest = xp.remainder(x1, x2)
    x1, x2 = (xp.asarray(x, dtype=rest.dtype) for x in (x1, x2))
    if rest._dtype.kind == "f":
        return xp.copysign(xp.remainder(xp.abs(x1), xp.abs(x2)), x1)
    return xp.where((rest != 0) & ((x1 < 0) != (x2 < 0)), rest - x2, rest)


@ufunc
def heaviside(x1: Any, x2: Any, /) -> Any:
    """0 below zero, 1 above it, and `x2` at it."""
    dtype = floating(common_dtype(as_operand(x1), as_operand(x2)))
    x1 = _real_floats("heaviside", xp.asarray(x1, dtype=dtype))
    return xp.where(x1 == 0, xp.asarray(x2, dtype=dtype), xp.maximum(xp.sign(x1), 0))


def divmod(x1: Any, x2: Any, /) -> tuple[Any, Any]:
    """The quotient, rounded down, and the remainder."""
    return xp.floor_divide(x1, x2), xp.remainder(x1, x2)


@routed
def modf(x: Array, /) -> tuple[Any, Any]:
    """The fractional part and the whole one."""
    whole = xp.trunc(x := _real_floats("modf", x))
    return xp.copysign(xp.where(xp.isinf(x), 0.0, x - whole), x), whole


def clip(
    a: Any,
    a_min: Any = None,
    a_max: Any = None,
    out: Any = None,
    *,
    min: Any = None,
    max: Any = None,
) -> Any:
    return clamped(a, min if a_min is None else a_min, max if a_max is None else a_max, out)


def clamped(a: Any, low: Any, high: Any, out: Any) -> Any:
    """NumPy's `clip`, in which the bounds take part in promotion."""
    a, bounds = as_array(a), [as_operand(x) for x in (low, high) if x is not None]
    result = xp.clip(to_array(a, common_dtype(a, *bounds)), low, high)
    return result if out is None else stored(out, result, "same_kind")


@routed
def round(a: Array, decimals: int = 0, out: Any = None) -> Any:
    if not (decimals := operator.index(decimals)) or (a._dtype.kind in "iu" and decimals > 0):
        return xp.round(a)
    if a._dtype.kind == "b":
        raise TypeError("booleans have no decimals to round")
    if a._dtype.kind in "iu":
        if (unit := 10**-decimals) > np.iinfo(np.int64).max:
            return xp.zeros_like(a)
        whole, rest = divmod(xp.astype(a, xp.uint64 if a._dtype.kind == "u" else xp.int64), unit)
        is_up = (rest > unit // 2) | ((rest == unit // 2) & (whole % 2 == 1))
        return to_array((whole + is_up) * unit, a._dtype)
    unit = 10.0 ** abs(decimals)
    return xp.round(a * unit) / unit if decimals > 0 else xp.round(a / unit) * unit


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
    x = to_array(x, copy=True if copy else None)
    if x._dtype.kind in "fc":
        span = xp.finfo(x.dtype)
        for part in (x.real, x.imag) if x._dtype.kind == "c" else (x,):
            high, low = (
                span.max if posinf is None else posinf,
                span.min if neginf is None else neginf,
            )
            finite = xp.where(part == math.inf, high, xp.where(part == -math.inf, low, part))
            part[...] = xp.where(xp.isnan(part), nan, finite)
    return x


@routed
def isposinf(x: Array, out: Any = None) -> Any:
    """Whether each element is positive infinity."""
    return _real_floats("isposinf", x) == math.inf


@routed
def isneginf(x: Array, out: Any = None) -> Any:
    """Whether each element is negative infinity."""
    return _real_floats("isneginf", x) == -math.inf


def isreal(x: Any) -> Any:
    """Whether each element's imaginary part is 0."""
    return xp.imag(x) == 0


def iscomplex(x: Any) -> Any:
    """Whether each element's imaginary part is other than 0."""
    return xp.imag(x) != 0


@routed
def isclose(a: Array, b: Array, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    """Whether each pair differs by at most ``atol + rtol * abs(b)``."""
    x, y = (to_array(each, working(common_dtype(a, b))) for each in (a, b))
    # Large integers that differ can be the same float32.
    gap = xp.maximum(a, b) - xp.minimum(a, b) if common_dtype(a, b).kind in "iu" else None
    if gap is not None:
        gap = to_array(to_array(gap, np.dtype(f"u{gap.itemsize}")), float32)
    is_near = (xp.abs(x - y) if gap is None else gap) <= atol + rtol * xp.abs(y)
    is_close = (is_near & xp.isfinite(y)) | (a == b)
    return is_close | (xp.isnan(x) & xp.isnan(y)) if equal_nan else is_close


def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> bool:
    """Whether every pair `isclose`."""
    return bool(xp.all(isclose(a, b, rtol, atol, equal_nan)))


def _pair(a: Any, b: Any) -> list[Any] | None:
    try:
        return [as_array(a), as_array(b)]
    except (TypeError, ValueError):
        return None


@routed
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    """Whether two arrays have the same shape and the same elements."""
    if (pair := _pair(a1, a2)) is None or pair[0].shape != pair[1].shape:
        return False
    a, b = pair
    return bool(xp.all((a == b) | (xp.isnan(a) & xp.isnan(b)) if equal_nan else a == b))


@routed
def array_equiv(a1: Any, a2: Any) -> bool:
    """Whether two arrays broadcast, and then have the same elements."""
    if (pair := _pair(a1, a2)) is None or common_shape(*(x.shape for x in pair)) is None:
        return False
    return bool(xp.all(pair[0] == pair[1]))
