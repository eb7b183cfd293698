"""complex64 kernels, built from real ones.

Metal's own are textbook formulas, which overflow, cancel and have no special cases, and it has
none for acosh, asinh, atanh and expm1. The inverse functions here follow W. Kahan's "Branch Cuts
for Complex Elementary Functions". Each works on the parts ``a + bj``.
"""

import math
from collections.abc import Callable
from typing import TypeAlias

import mlx.core as mx
import numpy as np

from . import _real
from ._compiler import boundary, unprinted
from ._real import copysign, hypot

Parts: TypeAlias = tuple[mx.array, mx.array]
Formula: TypeAlias = Callable[[mx.array, mx.array], Parts]

_LN2 = math.log(2)
_LARGEST_EXPONENT = 88.0  # exp of this is finite in float32.
_HUGE = 1e8  # Beside the square of this, 1 is lost in float32.
_NAN = np.array(complex(math.nan, math.nan), np.complex64)


def join(a: mx.array, b: mx.array) -> mx.array:
    """``a + bj`` exactly, which arithmetic cannot give: it spoils infinities and signed zeros."""
    pairs = mx.stack(list(mx.broadcast_arrays(a, b)), axis=-1)
    return _real.with_gradient(
        mx.view(mx.stop_gradient(pairs), mx.complex64).squeeze(-1), a + 1j * b
    )


def _kernel(formula: Formula) -> Callable[[mx.array], mx.array]:
    return lambda z: join(*formula(mx.real(z), mx.imag(z)))


def _rotated(formula: Formula) -> Formula:
    """``-1j * f(1j * z)``, which turns a hyperbolic function into the circular one."""

    def rotated(a: mx.array, b: mx.array) -> Parts:
        p, q = formula(-b, a)
        return q, -p

    return rotated


def _is_zero(x: mx.array) -> mx.array:
    return mx.equal(x, 0)


def _is_huge(a: mx.array, b: mx.array) -> mx.array:
    return (mx.abs(a) > _HUGE) | (mx.abs(b) > _HUGE)


def abs(z: mx.array) -> mx.array:
    return hypot(mx.real(z), mx.imag(z))


def isinf(z: mx.array) -> mx.array:
    return _real.isinf(mx.real(z)) | _real.isinf(mx.imag(z))


def isfinite(z: mx.array) -> mx.array:
    return _real.isfinite(mx.real(z)) & _real.isfinite(mx.imag(z))


def divide(z: mx.array, w: mx.array) -> mx.array:
    # Smith's method: divide through by the larger part of the divisor.
    a, b, c, d = mx.real(z), mx.imag(z), mx.real(w), mx.imag(w)
    flat = mx.abs(c) >= mx.abs(d)
    large, small = mx.where(flat, c, d), mx.where(flat, d, c)
    ratio = small / large
    re = mx.where(flat, a + b * ratio, a * ratio + b)
    im = mx.where(flat, b - a * ratio, b * ratio - a)
    zero = _is_zero(w)
    norm = mx.where(zero, 0.0, large + small * ratio)
    return join(mx.where(zero, a, re) / norm, mx.where(zero, b, im) / norm)


def divide_by_scalar(z: mx.array, divisor: complex) -> mx.array | None:
    if z.dtype != mx.complex64 or isinstance(divisor, complex):
        return None
    by = float(divisor) or unprinted(np.array(divisor, np.float32))  # A zero may be negative.
    return join(mx.real(z) / by, mx.imag(z) / by)


def reciprocal(z: mx.array) -> mx.array:
    return divide(mx.array(1 + 0j), z)


def pow(z: mx.array, w: mx.array) -> mx.array:
    at_zero = mx.where(mx.real(w) > 0, 0j, unprinted(_NAN))
    return mx.where(_is_zero(w), 1, mx.where(_is_zero(z), at_zero, exp(w * log(z))))


def pow_by_scalar(z: mx.array, n: complex) -> mx.array | None:
    """Small whole powers by multiplication, as in NumPy, so that ``1j ** 2`` is exactly -1."""
    if n.imag or not 0 < math.fabs(n.real) < 100 or n.real != int(n.real):
        return None
    result = z
    for bit in bin(int(math.fabs(n.real)))[3:]:
        result = result * result * z if bit == "1" else result * result
    return result if n.real > 0 else reciprocal(result)


def _sign(a: mx.array, b: mx.array) -> Parts:
    a, b, _ = _real.rescaled(a, b)
    size = hypot(a, b)
    zero = _is_zero(size)
    return mx.where(zero, 0.0, a / size), mx.where(zero, 0.0, b / size)


def _sqrt(a: mx.array, b: mx.array) -> Parts:
    p, q, scale = _real.rescaled(a, b)
    large = mx.sqrt((mx.abs(p) + hypot(p, q)) * 0.5) / mx.sqrt(scale)
    small = mx.where(_is_zero(large), 0.0, mx.abs(b) / large * 0.5)
    re, im = mx.where(a < 0, small, large), mx.where(a < 0, large, small)
    endless = _real.isinf(b)
    return mx.where(endless, math.inf, re), copysign(mx.where(endless, math.inf, im), b)


def _excess(a: mx.array) -> mx.array:
    """The factor of ``exp(a)`` that would overflow, to be applied after a sine or cosine."""
    return _real.exp(mx.where(a > _LARGEST_EXPONENT, a - _LARGEST_EXPONENT, 0.0))


def _exp(a: mx.array, b: mx.array) -> Parts:
    size, excess = _real.exp(mx.minimum(a, _LARGEST_EXPONENT)), _excess(a)
    re, im = size * mx.cos(b) * excess, size * _real.sin(b) * excess
    no_angle = _real.isinf(a) & ~_real.isfinite(b)
    re = mx.where(no_angle, mx.maximum(a, 0.0), re)
    return re, mx.where(no_angle & (a < 0), 0.0, _on_real_axis(im, b, b))


def _on_real_axis(im: mx.array, b: mx.array, zero: mx.array) -> mx.array:
    """`im`, but a zero where an infinite or NaN size was multiplied by ``sin(0)``."""
    return mx.where(_is_zero(b) & mx.isnan(im), zero, im)


def _expm1(a: mx.array, b: mx.array) -> Parts:
    re, im = _exp(a, b)
    near = mx.expm1(a) * mx.cos(b) - 2 * mx.square(mx.sin(b * 0.5))
    return mx.where((mx.abs(a) < 1) & ~(_is_zero(a) & _is_zero(b)), near, re - 1), im


def _hyperbolic(a: mx.array, b: mx.array) -> tuple[mx.array, mx.array, mx.array, mx.array]:
    """sinh a and cosh a, short of their excess, then cos b and sin b with that excess."""
    bounded, excess = mx.clip(a, -_LARGEST_EXPONENT, _LARGEST_EXPONENT), _excess(mx.abs(a))
    return mx.sinh(bounded), mx.cosh(bounded), mx.cos(b) * excess, _real.sin(b) * excess


def _sinh(a: mx.array, b: mx.array) -> Parts:
    sinh_a, cosh_a, cos_b, sin_b = _hyperbolic(a, b)
    no_angle = ~_real.isfinite(b)
    re = mx.where(no_angle & _real.isinf(a), math.inf, sinh_a * cos_b)
    return mx.where(no_angle & _is_zero(a), a, re), _on_real_axis(cosh_a * sin_b, b, b)


def _cosh(a: mx.array, b: mx.array) -> Parts:
    sinh_a, cosh_a, cos_b, sin_b = _hyperbolic(a, b)
    no_angle = ~_real.isfinite(b)
    re = mx.where(no_angle & _real.isinf(a), math.inf, cosh_a * cos_b)
    im = _on_real_axis(sinh_a * sin_b, b, mx.where(a < 0, -b, b))
    return re, mx.where(no_angle & _is_zero(a), 0.0, im)


def _tanh(a: mx.array, b: mx.array) -> Parts:
    t, s = mx.tan(b), mx.sinh(mx.clip(a, -11.0, 11.0))
    stretch = 1 + t * t
    norm = 1 + stretch * s * s
    far = _real.isinf(a) | ((mx.abs(a) >= 11) & _real.isfinite(b))  # There, tanh a is 1.
    re = mx.where(far, mx.sign(a), stretch * mx.sqrt(1 + s * s) * s / norm)
    im = mx.where(far, 4 * t / stretch * _real.exp(-2 * mx.abs(a)), t / norm)
    im = mx.where(_real.isinf(a), copysign(mx.zeros_like(b), b), _on_real_axis(im, b, b))
    return mx.where(_is_zero(a) & mx.isnan(re), a, re), im


def _log_abs(a: mx.array, b: mx.array) -> mx.array:
    large, small = mx.maximum(mx.abs(a), mx.abs(b)), mx.minimum(mx.abs(a), mx.abs(b))
    near_one = 0.5 * _real.log1p((large - 1) * (large + 1) + small * small)
    p, q, scale = _real.rescaled(a, b)
    return mx.where((large > 0.5) & (large < 2), near_one, mx.log(hypot(p, q)) - mx.log(scale))


def _log(a: mx.array, b: mx.array) -> Parts:
    return _log_abs(a, b), mx.arctan2(b, a)


def _log_to_base(base: int) -> Formula:
    def formula(a: mx.array, b: mx.array) -> Parts:
        re, im = _log(a, b)
        return re / math.log(base), im / math.log(base)

    return formula


def _log1p(a: mx.array, b: mx.array) -> Parts:
    re, im = _log(1 + a, b)
    near_zero = (mx.abs(a) < 0.5) & (mx.abs(b) < 0.5)
    return mx.where(near_zero, 0.5 * _real.log1p(a * (2 + a) + b * b), re), im


def _acos(a: mx.array, b: mx.array) -> Parts:
    (p, q), (r, s) = _sqrt(1 - a, -b), _sqrt(1 + a, b)
    huge = _is_huge(a, b)
    re = mx.where(huge, mx.arctan2(mx.abs(b), a), 2 * mx.arctan2(p, r))
    # In one kernel, the logarithm and the roots have too many arguments.
    im = mx.where(huge, boundary(_log_abs(a, b)) + _LN2, mx.arcsinh(r * q - s * p))
    return mx.where(_is_zero(a) & mx.isnan(b), math.pi / 2, re), -copysign(im, b)


def _acosh(a: mx.array, b: mx.array) -> Parts:
    re, im = _acos(a, b)
    return mx.abs(im), copysign(re, b)


def _asinh(a: mx.array, b: mx.array) -> Parts:
    (p, q), (r, s) = _sqrt(1 + b, -a), _sqrt(1 - b, a)
    huge = _is_huge(a, b)
    re = mx.where(huge, _log_abs(a, b) + _LN2, mx.arcsinh(p * s - r * q))
    im = mx.arctan2(b, mx.where(huge, mx.abs(a), p * r - q * s))
    return copysign(re, a), _on_real_axis(im, b, b)


def _atanh(a: mx.array, b: mx.array) -> Parts:
    x, y = copysign(a, mx.array(1.0)), mx.abs(b)
    re = 0.25 * _real.log1p(4 * x / (mx.square(1 - x) + y * y))
    re = mx.where(mx.equal(x, 1) & (y < 1 / _HUGE), 0.5 * (_LN2 - mx.log(y)), re)
    im = 0.5 * mx.arctan2(2 * b, (1 - x) * (1 + x) - y * y)
    huge, size = _is_huge(a, b), hypot(a, b)
    re = mx.where(huge, x / size / size, re)
    re = mx.where(_real.isinf(size) | (_is_zero(a) & mx.isnan(b)), 0.0, re)
    im = mx.where(huge & ~mx.isnan(b) & ~(mx.isnan(a) & _real.isfinite(b)), math.pi / 2, im)
    return copysign(re, a), copysign(im, b)


acos = _kernel(_acos)
acosh = _kernel(_acosh)
asin = _kernel(_rotated(_asinh))
asinh = _kernel(_asinh)
atan = _kernel(_rotated(_atanh))
atanh = _kernel(_atanh)
cos = _kernel(lambda a, b: _cosh(-b, a))
cosh = _kernel(_cosh)
exp = _kernel(_exp)
expm1 = _kernel(_expm1)
log = _kernel(_log)
log1p = _kernel(_log1p)
log2 = _kernel(_log_to_base(2))
log10 = _kernel(_log_to_base(10))
sign = _kernel(_sign)
sin = _kernel(_rotated(_sinh))
sinh = _kernel(_sinh)
sqrt = _kernel(_sqrt)
tan = _kernel(_rotated(_tanh))
tanh = _kernel(_tanh)
