"""Elementwise functions. `_kernels` says how each one is computed."""

from __future__ import annotations

from typing import Any

import mlx.core as mx
import numpy as np

from .. import _clip
from ._core import _engine, _parts
from ._core._array import Array, Operand
from ._core._convert import as_array, as_operand, common_dtype, to_array
from ._core._dtypes import DType
from ._core._host_route import refuse_masked
from ._core._operate import binary, unary
from ._core._styles import numpy_style, ufunc


@ufunc
def abs(x: Array, /) -> Array:
    """The absolute value, or the modulus of a complex number."""
    return unary("abs", x)


@ufunc
def acos(x: Array, /) -> Array:
    """The inverse cosine."""
    return unary("acos", x)


@ufunc
def acosh(x: Array, /) -> Array:
    """The inverse hyperbolic cosine."""
    return unary("acosh", x)


@ufunc
def add(x1: Operand, x2: Operand, /) -> Array:
    """``x1 + x2``."""
    return binary("add", x1, x2)


@ufunc
def asin(x: Array, /) -> Array:
    """The inverse sine."""
    return unary("asin", x)


@ufunc
def asinh(x: Array, /) -> Array:
    """The inverse hyperbolic sine."""
    return unary("asinh", x)


@ufunc
def atan(x: Array, /) -> Array:
    """The inverse tangent."""
    return unary("atan", x)


@ufunc
def atan2(x1: Operand, x2: Operand, /) -> Array:
    """The angle of the point ``(x2, x1)``."""
    return binary("atan2", x1, x2)


@ufunc
def atanh(x: Array, /) -> Array:
    """The inverse hyperbolic tangent."""
    return unary("atanh", x)


@ufunc
def bitwise_and(x1: Operand, x2: Operand, /) -> Array:
    """``x1 & x2``."""
    return binary("bitwise_and", x1, x2)


@ufunc
def bitwise_invert(x: Array, /) -> Array:
    """``~x``."""
    return unary("bitwise_invert", x)


@ufunc
def bitwise_left_shift(x1: Operand, x2: Operand, /) -> Array:
    """``x1 << x2``."""
    return binary("bitwise_left_shift", x1, x2)


@ufunc
def bitwise_or(x1: Operand, x2: Operand, /) -> Array:
    """``x1 | x2``."""
    return binary("bitwise_or", x1, x2)


@ufunc
def bitwise_right_shift(x1: Operand, x2: Operand, /) -> Array:
    """``x1 >> x2``."""
    return binary("bitwise_right_shift", x1, x2)


@ufunc
def bitwise_xor(x1: Operand, x2: Operand, /) -> Array:
    """``x1 ^ x2``."""
    return binary("bitwise_xor", x1, x2)


@ufunc
def ceil(x: Array, /) -> Array:
    """Round up."""
    return unary("ceil", x)


@numpy_style
def clip(x: Array, /, min: Operand | None = None, max: Operand | None = None) -> Array:
    """Clamp each element to ``[min, max]``. The dtype stays unless a bound's kind is higher."""
    out: Array = as_array(x)
    if min is None and max is None:
        return to_array(out, copy=True)
    bounds = [_clip.as_bound(bound, Array, to_array) for bound in (min, max)]
    if _clip.promotes(out._dtype, *bounds):
        given = (as_operand(bound) for bound in (min, max) if bound is not None)
        out = to_array(out, common_dtype(out, *given))
    for bound, side, name in zip(bounds, _clip.SIDES, ("maximum", "minimum"), strict=True):
        if bound is not None:
            out = binary(name, out, _fitted(bound, out._dtype, side))
    return out


def _fitted(bound: Any, dtype: DType, side: _clip.Side) -> Array:
    """A bound in this dtype. In a trace, one that cannot be met is the nearest value instead."""
    if dtype.kind not in "iu":
        is_objects = isinstance(bound, np.ndarray) and bound.dtype.kind == "O"
        return to_array(bound.tolist() if is_objects else bound, dtype)
    if type(bound) is not Array:
        refuse_masked(bound)
        return to_array(_clip.fitted(bound, dtype, side), dtype)
    limits = np.iinfo(dtype)
    if bound.size and _clip.may_be_unmet(bound._dtype, dtype, side):
        with _engine.lock, mx.stream(_engine.stream):
            tightest = _engine.peek((mx.max if side == "min" else mx.min)(bound._mlx()))
        if tightest is not None:
            _clip.check_met(int(tightest), dtype, side)
    if _clip.may_be_unmet(bound._dtype, dtype, "min"):
        bound = binary("minimum", bound, limits.max)
    if _clip.may_be_unmet(bound._dtype, dtype, "max"):
        bound = binary("maximum", bound, limits.min)
    return to_array(bound, dtype)


@ufunc
def conj(x: Array, /) -> Array:
    """The complex conjugate."""
    return unary("conj", x)


@ufunc
def copysign(x1: Operand, x2: Operand, /) -> Array:
    """The size of `x1` with the sign of `x2`."""
    return binary("copysign", x1, x2)


@ufunc
def cos(x: Array, /) -> Array:
    """The cosine."""
    return unary("cos", x)


@ufunc
def cosh(x: Array, /) -> Array:
    """The hyperbolic cosine."""
    return unary("cosh", x)


@ufunc
def divide(x1: Operand, x2: Operand, /) -> Array:
    """``x1 / x2``. Integers give float32."""
    return binary("divide", x1, x2)


@ufunc
def equal(x1: Operand, x2: Operand, /) -> Array:
    """``x1 == x2``."""
    return binary("equal", x1, x2)


@ufunc
def exp(x: Array, /) -> Array:
    """The exponential."""
    return unary("exp", x)


@ufunc
def expm1(x: Array, /) -> Array:
    """``exp(x) - 1``, accurate near 0."""
    return unary("expm1", x)


@ufunc
def floor(x: Array, /) -> Array:
    """Round down."""
    return unary("floor", x)


@ufunc
def floor_divide(x1: Operand, x2: Operand, /) -> Array:
    """``x1 // x2``. An integer divided by 0 gives 0, as in NumPy."""
    return binary("floor_divide", x1, x2)


@ufunc
def greater(x1: Operand, x2: Operand, /) -> Array:
    """``x1 > x2``."""
    return binary("greater", x1, x2)


@ufunc
def greater_equal(x1: Operand, x2: Operand, /) -> Array:
    """``x1 >= x2``."""
    return binary("greater_equal", x1, x2)


@ufunc
def hypot(x1: Operand, x2: Operand, /) -> Array:
    """``sqrt(x1**2 + x2**2)``, without overflow on the way."""
    return binary("hypot", x1, x2)


def imag(x: Array, /) -> Array:
    """The imaginary part, as a view. For a real array that is zeros, which are read-only."""
    return _parts.imag(to_array(x))


@ufunc
def isfinite(x: Array, /) -> Array:
    """Whether each element is neither infinite nor NaN."""
    return unary("isfinite", x)


@ufunc
def isinf(x: Array, /) -> Array:
    """Whether each element is infinite."""
    return unary("isinf", x)


@ufunc
def isnan(x: Array, /) -> Array:
    """Whether each element is NaN."""
    return unary("isnan", x)


@ufunc
def less(x1: Operand, x2: Operand, /) -> Array:
    """``x1 < x2``."""
    return binary("less", x1, x2)


@ufunc
def less_equal(x1: Operand, x2: Operand, /) -> Array:
    """``x1 <= x2``."""
    return binary("less_equal", x1, x2)


@ufunc
def log(x: Array, /) -> Array:
    """The natural logarithm."""
    return unary("log", x)


@ufunc
def log1p(x: Array, /) -> Array:
    """``log(1 + x)``, accurate near 0."""
    return unary("log1p", x)


@ufunc
def log2(x: Array, /) -> Array:
    """The logarithm to base 2."""
    return unary("log2", x)


@ufunc
def log10(x: Array, /) -> Array:
    """The logarithm to base 10."""
    return unary("log10", x)


@ufunc
def logaddexp(x1: Operand, x2: Operand, /) -> Array:
    """``log(exp(x1) + exp(x2))``, without overflow on the way."""
    return binary("logaddexp", x1, x2)


@ufunc
def logical_and(x1: Operand, x2: Operand, /) -> Array:
    """Whether both are true."""
    return binary("logical_and", x1, x2)


@ufunc
def logical_not(x: Array, /) -> Array:
    """Whether each element is false."""
    return unary("logical_not", x)


@ufunc
def logical_or(x1: Operand, x2: Operand, /) -> Array:
    """Whether either is true."""
    return binary("logical_or", x1, x2)


@ufunc
def logical_xor(x1: Operand, x2: Operand, /) -> Array:
    """Whether exactly one is true."""
    return binary("logical_xor", x1, x2)


@ufunc
def maximum(x1: Operand, x2: Operand, /) -> Array:
    """The larger of each pair; NaN if either is."""
    return binary("maximum", x1, x2)


@ufunc
def minimum(x1: Operand, x2: Operand, /) -> Array:
    """The smaller of each pair; NaN if either is."""
    return binary("minimum", x1, x2)


@ufunc
def multiply(x1: Operand, x2: Operand, /) -> Array:
    """``x1 * x2``."""
    return binary("multiply", x1, x2)


@ufunc
def negative(x: Array, /) -> Array:
    """``-x``."""
    return unary("negative", x)


@ufunc
def nextafter(x1: Operand, x2: Operand, /) -> Array:
    """The next float after `x1` in the direction of `x2`."""
    return binary("nextafter", x1, x2)


@ufunc
def not_equal(x1: Operand, x2: Operand, /) -> Array:
    """``x1 != x2``."""
    return binary("not_equal", x1, x2)


@ufunc
def positive(x: Array, /) -> Array:
    """``+x``."""
    return unary("positive", x)


@ufunc
def pow(x1: Operand, x2: Operand, /) -> Array:
    """``x1 ** x2``."""
    return binary("pow", x1, x2)


def real(x: Array, /) -> Array:
    """The real part, as a view. A real array is its own."""
    return _parts.real(to_array(x))


@ufunc
def reciprocal(x: Array, /) -> Array:
    """``1 / x``. For integers it is an integer, rounded towards 0."""
    return unary("reciprocal", x)


@ufunc
def remainder(x1: Operand, x2: Operand, /) -> Array:
    """``x1 % x2``, which has the sign of `x2`."""
    return binary("remainder", x1, x2)


@numpy_style
def round(x: Array, /) -> Array:
    """Round to the nearest whole number, and halves to the even one."""
    return unary("round", x)


@ufunc
def sign(x: Array, /) -> Array:
    """-1, 0 or 1, or ``x / abs(x)`` for a complex number."""
    return unary("sign", x)


@ufunc
def signbit(x: Array, /) -> Array:
    """Whether the sign bit is set, as it is for -0.0."""
    return unary("signbit", x)


@ufunc
def sin(x: Array, /) -> Array:
    """The sine."""
    return unary("sin", x)


@ufunc
def sinh(x: Array, /) -> Array:
    """The hyperbolic sine."""
    return unary("sinh", x)


@ufunc
def sqrt(x: Array, /) -> Array:
    """The principal square root."""
    return unary("sqrt", x)


@ufunc
def square(x: Array, /) -> Array:
    """``x * x``."""
    return unary("square", x)


@ufunc
def subtract(x1: Operand, x2: Operand, /) -> Array:
    """``x1 - x2``."""
    return binary("subtract", x1, x2)


@ufunc
def tan(x: Array, /) -> Array:
    """The tangent."""
    return unary("tan", x)


@ufunc
def tanh(x: Array, /) -> Array:
    """The hyperbolic tangent."""
    return unary("tanh", x)


@ufunc
def trunc(x: Array, /) -> Array:
    """Round towards 0."""
    return unary("trunc", x)
