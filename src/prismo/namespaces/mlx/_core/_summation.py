"""Accurate sums.

Metal shares a sum between many threads, and adds their totals in a tree. MLX's CPU kernel adds one
element after another, so that the float32 sum of a million tenths is 100958; there a tree is
built from sums of short blocks.
"""

import math

import mlx.core as mx

from . import _engine, _layouts
from ._shapes import reduced

_SERIAL = 16  # The longest run that is added one by one, as in NumPy.
_SPAN = 256  # The same for a matrix product, as in the BLAS that NumPy uses.


def total(data: mx.array, axes: tuple[int, ...], keepdims: bool = False) -> mx.array:
    """The sum over distinct, non-negative axes. That of float16 is float32."""
    data = widened(data)
    count = math.prod(data.shape[axis] for axis in axes)
    inexact = data.dtype in (mx.float32, mx.complex64)
    if not (_engine.cpu_repairs and inexact and data.size and count > _SERIAL):
        return mx.sum(data, axes, bool(keepdims))
    shape = reduced(data.shape, axes, keepdims)
    if len(axes) == data.ndim:
        data, axes = mx.flatten(data), (0,)
    for axis in sorted(axes, reverse=True):
        data = _blockwise(data, axis)
    return mx.reshape(data, shape)


def widened(data: mx.array) -> mx.array:
    return data.astype(mx.float32) if data.dtype == mx.float16 else data


def matmul(a: mx.array, b: mx.array) -> mx.array:
    """The product of non-empty stacks of floating-point matrices."""
    if a.dtype == mx.float16 and _engine.cpu_repairs:  # Metal's own adds up in float32.
        return matmul(widened(a), widened(b)).astype(mx.float16)
    inner = a.shape[-1]
    # With spans this long, the partial products take no more memory than an operand.
    span = max(_SPAN, min(a.shape[-2], b.shape[-1]))
    if not _engine.cpu_repairs or inner < _SERIAL * span:
        return _layouts.matmul(a, b)
    whole = inner - inner % span
    left = mx.unflatten(a[..., :whole], -1, (-1, span)).swapaxes(-2, -3)
    parts = mx.matmul(left, mx.unflatten(b[..., :whole, :], -2, (-1, span)))
    result = _blockwise(parts, parts.ndim - 3)
    return result if whole == inner else result + mx.matmul(a[..., whole:], b[..., whole:, :])


def _blockwise(data: mx.array, axis: int, parts: int = _SERIAL) -> mx.array:
    """Cut an axis into parts, add those to each other, and sum what that gives in the same way."""
    length = data.shape[axis]
    if length <= parts:
        return mx.sum(data, axis)
    whole = length - length % parts
    before = (slice(None),) * axis
    stacked = mx.unflatten(data[(*before, slice(whole))], axis, (parts, -1))
    result = _blockwise(mx.sum(stacked, axis), axis, parts=4)
    return result if whole == length else result + mx.sum(data[(*before, slice(whole, None))], axis)
