"""Integer kernels, where MLX's own crash the process or differ from NumPy."""

from collections.abc import Callable

import mlx.core as mx
import numpy as np

from . import _engine, _wrapping
from ._dtypes import FROM_MLX, fits

_NEGATIVE_POWER = "integers cannot be raised to a negative integer power; cast the base to float"


def invert(x: mx.array) -> mx.array:
    # `mx.export_function` cannot write MLX's own.
    return x ^ mx.array(np.array(-1).astype(FROM_MLX[x.dtype]))


def floor_divide(x1: mx.array, x2: mx.array) -> mx.array:
    # Dividing by 0, or the lowest integer by -1, traps on a CPU and is undefined on a GPU.
    special, product = _is_special(x2), _wrapping.KERNELS["multiply"](x1, x2)
    return mx.where(special, product, mx.floor_divide(x1, mx.where(special, 1, x2)))


def reciprocal(x: mx.array) -> mx.array:
    """Rounded towards 0, as in NumPy. Its result for 0 depends on the processor; this one is 0."""
    is_unit = mx.equal(x, 1) | mx.equal(x, -1) if _is_signed(x) else mx.equal(x, 1)
    return mx.where(is_unit, x, 0)


def remainder(x1: mx.array, x2: mx.array) -> mx.array:
    return mx.remainder(x1, mx.where(_is_special(x2), 1, x2))


def _is_special(divisor: mx.array) -> mx.array:
    """Where the divisor is 0 or -1. NumPy's quotient is then the product, and its remainder 0."""
    zero = mx.equal(divisor, 0)
    return zero | mx.equal(divisor, -1) if _is_signed(divisor) else zero


def by_safe_divisor(
    kernel: Callable[[mx.array, int], mx.array],
) -> Callable[[mx.array, int], mx.array | None]:
    def shortcut(x: mx.array, divisor: int) -> mx.array | None:
        return kernel(x, int(divisor)) if _takes(x, divisor) and divisor > 0 else None

    return shortcut


def pow(x1: mx.array, x2: mx.array) -> mx.array:
    if _is_signed(x2) and x1.size and x2.size and _engine.peek(mx.min(x2) < 0):
        raise ValueError(_NEGATIVE_POWER)
    return mx.power(x1, x2)


def pow_by_scalar(x: mx.array, n: int) -> mx.array | None:
    if not _takes(x, n):
        return None
    if n < 0 and x.size:
        raise ValueError(_NEGATIVE_POWER)
    return mx.power(x, int(n))


def _takes(x: mx.array, scalar: int) -> bool:
    """Whether MLX takes this Python scalar beside `x`, and keeps its integer dtype."""
    dtype = FROM_MLX[x.dtype]
    return dtype.kind in "iu" and fits(scalar, dtype) and scalar < 2**63


def _is_signed(x: mx.array) -> bool:
    return FROM_MLX[x.dtype].kind == "i"
