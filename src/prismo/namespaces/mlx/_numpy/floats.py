"""Taking floating-point numbers apart, and putting them together."""

from __future__ import annotations

import math
from typing import Any

import mlx.core as mx

from .._core._array import Array, Operand, wrap
from .._core._convert import to_array
from .._core._dtypes import float16, float32, int32, int64, uint64
from .._core._styles import ufunc
from .common import routed, xp
from .elementwise import real_floats

__all__ = "frexp ldexp spacing".split()

_FRACTION_BITS, _BIAS = 23, 127  # Of float32.
_WIDEST = 300
"""No two float32 numbers are so many powers of 2 apart."""


def _viewed(x: Any, dtype: mx.Dtype) -> Any:
    """The same bits. MLX cannot differentiate a view."""
    return wrap(mx.view(mx.stop_gradient(x._mlx()), dtype))


def _scaled(x: Any, exponents: Any) -> Any:
    """``x * 2**exponents`` for float32 and int32, which `pow` would not give exactly."""
    factors = []
    for _ in range(3):
        part = xp.minimum(xp.maximum(exponents, 1 - _BIAS), _BIAS)
        factors.append(_viewed((part + _BIAS) << _FRACTION_BITS, mx.float32))
        exponents = exponents - part
    # With the mildest factor first, only the last product is rounded.
    return math.prod(reversed(factors), start=x)


def leading_power(x: Any) -> Any:
    """For float32, the largest normal power of 2 that is not above its size, or else the least."""
    exponents = _viewed(x, mx.int32) & (2 * _BIAS + 1) << _FRACTION_BITS
    return _viewed(xp.maximum(exponents, 1 << _FRACTION_BITS), mx.float32)


@ufunc
@routed
def ldexp(x1: Operand, x2: Any, /) -> Any:
    """``x1 * 2**x2``."""
    x, exponents = real_floats("ldexp", x1), to_array(x2)
    if exponents._dtype.kind not in "biu" or exponents._dtype is uint64:
        raise TypeError(f"the exponents of ldexp must fit int64, and are {exponents.dtype}")
    exponents = xp.minimum(xp.maximum(to_array(exponents, int64), -_WIDEST), _WIDEST)
    return to_array(_scaled(to_array(x, float32), to_array(exponents, int32)), x._dtype)


@ufunc
@routed
def frexp(x: Array, /) -> tuple[Any, Any]:
    """A fraction of a size from 0.5 up to 1, and the power of 2 that turns it into `x`."""
    x = real_floats("frexp", x)
    wide = to_array(x, float32)
    lift = to_array(xp.abs(wide) < 2.0**-100, int32) * 64  # A subnormal number has no exponent.
    normal = xp.abs(_scaled(wide, lift))
    bits = _viewed(normal, mx.int32)
    exponents = (bits >> _FRACTION_BITS) - (_BIAS - 1) - lift
    exponents = xp.where(xp.isfinite(normal) & (normal != 0), exponents, 0)
    return to_array(_scaled(wide, -exponents), x._dtype), exponents


@ufunc
@routed
def spacing(x: Array, /) -> Any:
    """The step to the next number away from 0; for float16, as in NumPy, to the next above."""
    x = real_floats("spacing", x)
    beyond = math.inf if x._dtype is float16 else xp.where(x < 0, -math.inf, math.inf)
    return xp.where(xp.isinf(x), math.nan, xp.nextafter(x, beyond) - x)
