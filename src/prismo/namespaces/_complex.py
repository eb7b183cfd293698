"""The standard's complex special cases, for libraries whose formulas lose them.

Each function takes the unrepaired library and ``z = a + bj``, and returns the two parts ``p`` and
``q`` of the result, since only the library can join them without spoiling infinities and signed
zeros. None writes to an array or branches on its values, so all can be traced. They give values
alone: `where` cuts the gradient at each point that it mends, so a caller supplies its own.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

Parts: TypeAlias = tuple[Any, Any]

_FLAT = 20  # From here on, sinh and cosh are the same double.


def _parts(xp: Any, z: Any) -> Parts:
    return xp.real(z), xp.imag(z)


def _is_infinite(xp: Any, a: Any, b: Any) -> Any:
    return xp.isinf(a) | xp.isinf(b)


def _is_lost(xp: Any, a: Any, b: Any) -> Any:
    """Whether a part is NaN, with no infinity beside it to settle the result."""
    return (xp.isnan(a) | xp.isnan(b)) & ~_is_infinite(xp, a, b)


def _zero(xp: Any, sign: Any) -> Any:
    return xp.copysign(xp.zeros_like(sign), sign)


def _circular(hyperbolic: Callable[..., Parts], xp: Any, z: Any, w: Any) -> Parts:
    """Mend ``w = -1j * hyperbolic(1j * z)``."""
    (a, b), (p, q) = _parts(xp, z), _parts(xp, w)
    p, q = hyperbolic(xp, -b, a, -q, p)
    return q, -p


def exp(xp: Any, z: Any) -> Parts:
    (a, b), (p, q) = _parts(xp, z), _parts(xp, xp.exp(z))
    no_angle = xp.isinf(a) & ~xp.isfinite(b)
    p = xp.where(no_angle, xp.where(a > 0, a, 0.0), p)
    return p, xp.where((b == 0) | (no_angle & (a < 0)), _zero(xp, b), q)


def expm1(xp: Any, z: Any) -> Parts:
    p, q = exp(xp, z)
    # Away from the imaginary axis the subtraction loses nothing, and it makes expm1(-0 + 0j) +0.
    near = (xp.abs(xp.real(z)) < 1) & (z != 0)
    return xp.where(near, xp.real(xp.expm1(xp.where(near, z, 0))), p - 1), q


def _logarithm(xp: Any, z: Any, w: Any) -> Parts:
    return xp.where(_is_infinite(xp, *_parts(xp, z)), math.inf, xp.real(w)), xp.imag(w)


def log(xp: Any, z: Any) -> Parts:
    return _logarithm(xp, z, xp.log(z))


def log2(xp: Any, z: Any) -> Parts:
    p, q = log(xp, z)
    return p / math.log(2), q / math.log(2)


def log10(xp: Any, z: Any) -> Parts:
    p, q = log(xp, z)
    return p / math.log(10), q / math.log(10)


def log1p(xp: Any, z: Any) -> Parts:
    (a, b), (p, _) = _parts(xp, z), _logarithm(xp, z, xp.log1p(z))
    return xp.where(a == -1, xp.log(xp.abs(b)), p), xp.atan2(b, 1 + a)


def sqrt(xp: Any, z: Any) -> Parts:
    (a, b), (p, q) = _parts(xp, z), _parts(xp, xp.sqrt(z))
    p = xp.where(xp.isinf(b) | (a == math.inf), math.inf, p)
    return p, xp.copysign(xp.where(xp.isinf(b) | (a == -math.inf), math.inf, q), b)


def _hyperbolic(xp: Any, a: Any) -> tuple[Any, Any, Any]:
    """sinh a and cosh a short of a factor, and that factor, which may follow a small sine."""
    is_flat, root = xp.abs(a) > _FLAT, xp.exp(xp.abs(a) / 2)
    return (
        xp.where(is_flat, xp.copysign(root / 2, a), xp.sinh(a)),
        xp.where(is_flat, root / 2, xp.cosh(a)),
        xp.where(is_flat, root, 1.0),
    )


def _sinh(xp: Any, a: Any, b: Any) -> Parts:
    sinh_a, cosh_a, rest = _hyperbolic(xp, a)
    p = xp.where(~xp.isfinite(b) & ((a == 0) | xp.isinf(a)), a, sinh_a * xp.cos(b) * rest)
    return p, xp.where(b == 0, b, cosh_a * xp.sin(b) * rest)


def _cosh(xp: Any, a: Any, b: Any) -> Parts:
    (sinh_a, cosh_a, rest), no_angle = _hyperbolic(xp, a), ~xp.isfinite(b)
    p = xp.where(no_angle & xp.isinf(a), math.inf, cosh_a * xp.cos(b) * rest)
    q = xp.where(b == 0, xp.where(xp.signbit(a), -b, b), sinh_a * xp.sin(b) * rest)
    return p, xp.where(no_angle & (a == 0), a, q)


def sinh(xp: Any, z: Any) -> Parts:
    """From the real functions, since a difference of two exponentials cancels near 0."""
    return _sinh(xp, *_parts(xp, z))


def cosh(xp: Any, z: Any) -> Parts:
    return _cosh(xp, *_parts(xp, z))


def sin(xp: Any, z: Any) -> Parts:
    p, q = _sinh(xp, -xp.imag(z), xp.real(z))
    return q, -p


def cos(xp: Any, z: Any) -> Parts:
    return _cosh(xp, -xp.imag(z), xp.real(z))


def _tanh(xp: Any, a: Any, b: Any, p: Any, q: Any) -> Parts:
    return xp.where(a == 0, a, p), xp.where(xp.isinf(a) | (b == 0), _zero(xp, b), q)


def tanh(xp: Any, z: Any) -> Parts:
    return _tanh(xp, *_parts(xp, z), *_parts(xp, xp.tanh(z)))


def tan(xp: Any, z: Any) -> Parts:
    return _circular(_tanh, xp, z, xp.tan(z))


def acosh(xp: Any, z: Any) -> Parts:
    (a, b), (p, q) = _parts(xp, z), _parts(xp, xp.acosh(z))
    is_lost = _is_lost(xp, a, b)
    q = xp.where(is_lost, math.nan, xp.copysign(q, b))
    return xp.where(is_lost, math.nan, xp.abs(p)), xp.where(is_lost & (a == 0), math.pi / 2, q)


def acos(xp: Any, z: Any) -> Parts:
    """From `acosh`, since ``pi / 2 - asin(z)`` cancels."""
    p, q = acosh(xp, z)
    return xp.abs(q), -xp.copysign(p, xp.imag(z))


def _asinh(xp: Any, a: Any, b: Any, p: Any, q: Any) -> Parts:
    is_lost = _is_lost(xp, a, b)
    p, q = xp.where(is_lost, math.nan, p), xp.where(is_lost, math.nan, q)
    return xp.copysign(p, a), xp.where(b == 0, b, q)


def asinh(xp: Any, z: Any) -> Parts:
    return _asinh(xp, *_parts(xp, z), *_parts(xp, xp.asinh(z)))


def asin(xp: Any, z: Any) -> Parts:
    return _circular(_asinh, xp, z, xp.asin(z))


def _atanh(xp: Any, a: Any, b: Any, p: Any, q: Any) -> Parts:
    # Beside a pole, the square of b underflows.
    by_pole = (xp.abs(a) == 1) & (xp.abs(b) < 1e-8)
    p = xp.where(by_pole, (math.log(2) - xp.log(xp.abs(b))) / 2, p)
    has_nan = xp.isnan(a) | xp.isnan(b)
    p = xp.where(_is_infinite(xp, a, b) | (a == 0), 0.0, xp.where(has_nan, math.nan, p))
    q = xp.where(xp.isinf(b), math.pi / 2, xp.where(has_nan, math.nan, q))
    return xp.copysign(p, a), xp.copysign(q, b)


def atanh(xp: Any, z: Any) -> Parts:
    return _atanh(xp, *_parts(xp, z), *_parts(xp, xp.atanh(z)))


def atan(xp: Any, z: Any) -> Parts:
    return _circular(_atanh, xp, z, xp.atan(z))
