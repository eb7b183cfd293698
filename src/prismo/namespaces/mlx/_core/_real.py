"""float32 kernels that MLX lacks or gets wrong."""

import math

import mlx.core as mx
import numpy as np

from ... import _repairs
from . import _engine
from ._compiler import fused, unfused

_E = float(np.float32(math.e))

log1p = unfused(mx.log1p)
pow = unfused(mx.power)
_logaddexp = unfused(mx.logaddexp)
_remainder = unfused(mx.remainder)


def with_gradient(exact: mx.array, rough: mx.array) -> mx.array:
    """`exact`, which MLX cannot differentiate, with the gradient of `rough`."""
    zero = mx.stop_gradient(rough) - rough
    return mx.stop_gradient(exact) - mx.where(mx.equal(zero, 0), zero, 0)


def isinf(x: mx.array) -> mx.array:
    return mx.equal(mx.abs(x), math.inf)


def isfinite(x: mx.array) -> mx.array:
    return mx.abs(x) < math.inf


def signbit(x: mx.array) -> mx.array:
    return _bits(x) < 0


def copysign(x1: mx.array, x2: mx.array) -> mx.array:
    return mx.where((_bits(x1) ^ _bits(x2)) < 0, -x1, x1)


def sign(x: mx.array) -> mx.array:
    # MLX gives 0 for NaN.
    return mx.where(mx.isnan(x), x, mx.sign(x))


def nextafter(x1: mx.array, x2: mx.array) -> mx.array:
    # Floats of one sign are ordered like their bits. The sign of a zero follows the direction.
    start = _bits(mx.where(mx.equal(x1, 0), copysign(x1, x2), x1))
    outwards = mx.not_equal(x2 > x1, start < 0)
    stepped = with_gradient(
        mx.view(start + mx.where(outwards, 1, -1).astype(start.dtype), x1.dtype), x1
    )
    return mx.where(mx.isnan(x1), x1, mx.where(mx.isnan(x2) | mx.equal(x1, x2), x2, stepped))


def hypot(x1: mx.array, x2: mx.array) -> mx.array:
    a, b, scale = rescaled(x1, x2)
    return mx.where(isinf(x1) | isinf(x2), math.inf, mx.sqrt(a * a + b * b) / scale)


def rescaled(a: mx.array, b: mx.array) -> tuple[mx.array, mx.array, mx.array]:
    """Both times a power of 4 that lets them be squared safely, and that factor."""
    size = mx.maximum(mx.abs(a), mx.abs(b))
    scale = mx.where(size > 2.0**50, 2.0**-70, mx.where(size < 2.0**-50, 2.0**90, 1.0))
    return a * scale, b * scale, scale


def remainder(x1: mx.array, x2: mx.array) -> mx.array:
    # MLX gives a zero the sign of the dividend.
    return copysign(_remainder(x1, x2), x2)


def floor_divide(x1: mx.array, x2: mx.array) -> mx.array:
    quotient: mx.array = _repairs.floor_divide(mx, x1, x2, _fmod)
    return quotient


def exp(x: mx.array) -> mx.array:
    if _engine.cpu_repairs:
        # The CPU's kernel is off by up to 60 ulp and overflows early. Its power is accurate, once
        # the rounding of the base is made up for.
        rough = pow(mx.array(_E), x)
        return rough + rough * (mx.maximum(x, -200.0) * (1 - math.log(_E)))
    return mx.exp(x)


def logaddexp(x1: mx.array, x2: mx.array) -> mx.array:
    if _engine.cpu_repairs:
        # The CPU's kernel has the error of its `exp`.
        high = mx.maximum(x1, x2)
        gap = mx.where(isinf(high), 0.0, (x1 - high) + (x2 - high))
        return high + log1p(exp(gap))
    return _logaddexp(x1, x2)


def sin(x: mx.array) -> mx.array:
    if _engine.cpu_repairs:
        # The CPU's kernel loses the sign of -0.
        return _keep_zeros(x, mx.sin(x))
    return mx.sin(x)


@fused
def _keep_zeros(x: mx.array, result: mx.array) -> mx.array:
    return mx.where(mx.equal(x, 0), x, result)


def _fmod(x1: mx.array, x2: mx.array) -> mx.array:
    return copysign(_remainder(mx.abs(x1), mx.abs(x2)), x1)


def _bits(x: mx.array) -> mx.array:
    # MLX cannot differentiate a view, even one that only feeds a comparison.
    return mx.view(mx.stop_gradient(x), mx.int32 if x.itemsize == 4 else mx.int16)
