"""Integers that meet floats. NumPy takes both to float64, and float32 is exact only up to 2**24.

So here the floats become integers instead, with a note of what that leaves out. The caller has set
the stream.
"""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any, Literal, NamedTuple

import mlx.core as mx
import numpy as np
from numpy.typing import NDArray

from ._array import Array, Operand
from ._compiler import Kernel
from ._convert import from_host, python_floats, to_mlx
from ._dtypes import DOUBLES, FROM_MLX, TO_MLX, DType, float32, float64, int64, uint64

_EXACT = 2**24
# By these, a float becomes the integer that compares in the same way from the right.
_ROUNDING = {
    "less": math.ceil,
    "less_equal": math.floor,
    "greater": math.floor,
    "greater_equal": math.ceil,
}
ARITHMETIC = frozenset(("add", "subtract", "floor_divide", "remainder"))


class Split(NamedTuple):
    """Floats beside integers, in the integers' 64-bit dtype."""

    integers: mx.array
    whole: mx.array
    """Each float, rounded down and clamped. That of NaN is the greatest integer."""
    excess: mx.array
    """Has the sign of the float less `whole`, or is NaN."""
    floats_first: bool


def split(operands: tuple[Operand, Operand], given: tuple[Any, Any]) -> Split | None:
    """None unless one is integers, and the other is floats that float32 could not judge them by.

    The operands are as `as_operand` gives them, by which time a list has been rounded.
    """
    for n, (integers, floats) in enumerate((operands, operands[::-1])):
        if not (isinstance(floats, Array) and floats._dtype.kind in "fc"):
            continue
        if not (isinstance(integers, Array) and integers._dtype.kind in "iu"):
            continue
        dtype = uint64 if integers._dtype is uint64 else int64
        if (values := python_floats(given[1 - n])) is not None:
            whole, excess = _split(np, values, dtype)
            whole, excess = mx.array(whole), mx.array(np.array(np.sign(excess), float32))
        elif floats._dtype not in DOUBLES and _may_be_rounded(integers):
            data = mx.stop_gradient(floats._mlx())
            whole, excess = _split(mx, mx.real(data).astype(mx.float32), dtype)
            if floats._dtype.kind == "c":
                excess = mx.where(mx.equal(excess, 0), mx.imag(data), excess)
        else:
            continue
        return Split(to_mlx(integers, dtype), whole, excess, bool(n))
    return None


def _may_be_rounded(x: Array) -> bool:
    bounds = x._known_bounds()
    return x._dtype.itemsize > 2 and not (bounds and max(map(abs, bounds)) <= _EXACT)


def _split(library: Any, floats: Any, dtype: DType) -> tuple[Any, Any]:
    span, where = np.iinfo(dtype), library.where
    least, greatest = (library.array(np.array(end, dtype)) for end in (span.min, span.max))
    is_below, is_inside = floats < float(span.min), floats < float(span.max + 1)
    is_inside = is_inside & ~is_below
    inside = library.floor(where(is_inside, floats, 0.0))
    whole = inside.astype(dtype if library is np else TO_MLX[dtype])
    return where(is_inside, whole, where(is_below, least, greatest)), floats - inside


def compared(kernel: Kernel, pair: Split) -> mx.array:
    integers, whole, excess, floats_first = pair
    order = slice(None, None, -1 if floats_first else 1)
    by_excess = kernel(*(mx.array(0.0), excess)[order])
    is_tie = mx.equal(integers, whole) | mx.isnan(excess)
    return mx.where(is_tie, by_excess, kernel(*(integers, whole)[order]))


def searched(pair: Split, side: Literal["left", "right"]) -> mx.array:
    """`searchsorted`, of operands that are not empty."""
    integers, whole, excess, floats_first = pair
    if not floats_first:
        stays_left = excess <= 0 if side == "left" else excess < 0
        left, right = (mx.searchsorted(integers, whole, side=own) for own in ("left", "right"))
        return mx.where(stays_left, left, right)
    if side == "left":
        return mx.maximum(mx.searchsorted(whole, integers), mx.sum(excess < 0))
    # No float that is in range has the greatest 64-bit integer as its whole part.
    dtype = FROM_MLX[whole.dtype]
    is_beyond = mx.equal(whole, to_mlx(np.iinfo(dtype).max, dtype))
    ceilings = whole + ((excess > 0) & ~is_beyond)
    return mx.minimum(mx.searchsorted(ceilings, integers, side="right"), mx.sum(~is_beyond))


def threshold(name: str, value: float | complex, is_first: bool) -> int | float | complex:
    """What stands for a Python float in a comparison with integers."""
    if value.imag or not math.isfinite(real := value.real):
        return value
    if name not in _ROUNDING:
        return int(real) if real.is_integer() else math.nan
    return -_ROUNDING[name](-real) if is_first else _ROUNDING[name](real)


def arithmetic(
    name: str, operands: tuple[Operand, Operand], given: tuple[Any, Any]
) -> mx.array | None:
    """For wide integers and floats from the host, a result that is rounded only at the end.

    That matters where the result is much smaller than the integers, as for ``times - 1.7e9``.
    None if rounding first loses no more.
    """
    n = type(operands[0]) is not Array or operands[0]._dtype.kind == "f"
    x, value = operands[n], given[1 - n]
    if not (type(x) is Array and x._dtype.kind in "iu" and x._dtype.itemsize > 2):
        return None
    if type(value) is Array or type(value) is int:
        return None
    is_scalar = isinstance(value, float | np.floating)
    values = np.array(value, float64) if is_scalar else python_floats(value)
    if values is None or not (is_scalar or operands[1 - n]._dtype is float32):  # type: ignore[union-attr]
        return None
    if name not in ("add", "subtract"):
        is_divisor = not n and values.size == 1 and 2.0**-64 < abs(values.item()) < 2.0**63
        if not is_divisor:
            return None
        result = _divided(name == "remainder", x, values.item())
        return mx.reshape(result, np.broadcast_shapes(x.shape, values.shape))
    if not ((abs(values) >= _EXACT / 2) & (abs(values) < 2.0**63)).any():
        return None
    result = _difference(x, -values if name == "add" else values)
    return 0.0 - result if n and name == "subtract" else result


def _difference(x: Array, values: NDArray[Any]) -> mx.array:
    whole = np.where(abs(values) < 2.0**63, np.round(values), 0)
    rough = to_mlx(x, float32) - from_host(values, float32)._held
    # Unsigned integers wrap around, which leaves a difference right if it fits.
    exact = to_mlx(x, uint64) - mx.array(whole.astype(int64).view(uint64))
    rest = from_host(np.asarray(values - whole), float32)._held
    near = exact.astype(mx.int64).astype(mx.float32) - rest
    return mx.where(mx.abs(rough) < 2.0**62, near, rough)


def _divided(is_remainder: bool, x: Array, divisor: float) -> mx.array:
    data = to_mlx(x, uint64 if x._dtype is uint64 else int64)
    top, bottom = divisor.as_integer_ratio()
    is_simple = bottom == 1 or max(abs(top), bottom) <= 2**31
    divided = mx.remainder if is_remainder else mx.floor_divide
    if not is_simple or (top < 0 and (x._dtype is uint64 or top == -1)):
        result = share_of(data, divisor) * divisor
        if not is_remainder:
            result = mx.round((data.astype(mx.float32) - result) / divisor)
    elif bottom == 1:
        result = divided(data, top).astype(mx.float32)
    else:
        result = divided(mx.remainder(data, top) * bottom, top).astype(mx.float32)
        if is_remainder:
            result = result / float(bottom)
        else:
            result = mx.floor_divide(data, top).astype(mx.float32) * float(bottom) + result
    if top > 0:
        return mx.abs(result) if is_remainder else mx.where(data < 0, result, mx.abs(result))
    return -mx.abs(result) if is_remainder else mx.where(data < 0, mx.abs(result), -mx.abs(result))


def share_of(data: mx.array, period: float) -> mx.array:
    """``data / period % 1`` for 64-bit integers, as float32.

    It is counted in 64 bits, so that whole periods overflow out of it. 31 more bits of each unit
    keep a multiple of the period on the side of 0 that it is on.
    """
    share = mx.array(0, mx.uint64)
    for part, unit in ((data >> 32, 2**32), (data & 2**32 - 1, 1)):
        coarse, fine = divmod(round(unit / Fraction(period) * 2**95), 2**31)
        rest = ((part.astype(mx.int64) * fine) >> 31).astype(mx.uint64)
        share = share + part.astype(mx.uint64) * to_mlx(coarse % 2**64, uint64) + rest
    return share.astype(mx.float32) * 2.0**-64
