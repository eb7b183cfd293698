"""Matrix products and sorts in forms that Metal gets right, however their operands lie in memory.

A lazy MLX array does not tell its strides, and any array may be a reversed or transposed one. So
the form is chosen by shape alone.
"""

import math
from collections.abc import Callable

import mlx.core as mx

from . import _pending
from ._window import copied

_FEW_HALVES = 15
"""With at most so many rows, float16 matrices are multiplied as a set of vectors."""


def matmul(a: mx.array, b: mx.array) -> mx.array:
    """The product of non-empty stacks of floating-point matrices.

    Over several axes of a stack, Metal's matrix-vector kernels add up an unsigned 32-bit offset, so
    that a reversed axis leads out of the buffer. Over one axis the offset is signed.
    """
    # The summed axis counts too, since a gradient multiplies along the others.
    is_thin = min(*a.shape[-2:], b.shape[-1]) <= (_FEW_HALVES if a.dtype == mx.float16 else 1)
    if not is_thin or a.ndim == b.ndim == 2:
        return mx.matmul(a, b)
    stack = mx.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    if _pending.traces:
        # `mx.vmap` may add an axis to the stack. It would drop a plain copy, but keeps these.
        return mx.matmul(-a, -b)
    if b.ndim == 2 or _long_axes(stack) < 2:  # MLX makes one matrix of all that meet a single one.
        return mx.matmul(a, b)
    count, matrices = math.prod(stack), (a.shape[-2:], b.shape[-2:])
    if count * max(map(math.prod, matrices)) > max(a.size, b.size):
        # One axis would repeat the larger matrices. Each is read several times in any case.
        return mx.matmul(copied(a), copied(b))
    a, b = (mx.flatten(mx.broadcast_to(x, stack + x.shape[-2:]), 0, -3) for x in (a, b))
    return mx.unflatten(mx.matmul(a, b), 0, stack)


def by_rows(sort: Callable[[mx.array, int], mx.array], data: mx.array, axis: int) -> mx.array:
    """`mx.sort` or `mx.argsort` of a non-empty array along a non-negative axis.

    Metal takes the rows of any array without gaps to be evenly spaced and in order, which for a
    transposed or broadcast one holds only if they lie along one axis.
    """
    if _long_axes(data.shape[:axis] + data.shape[axis + 1 :]) < 2:
        return sort(data, axis)
    rows = mx.moveaxis(data, axis, -1)
    return mx.moveaxis(mx.reshape(sort(mx.flatten(rows, 0, -2), 1), rows.shape), -1, axis)


def _long_axes(shape: tuple[int, ...]) -> int:
    return sum(n > 1 for n in shape)
