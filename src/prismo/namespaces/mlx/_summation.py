"""Accurate sums.

Metal adds in a tree. MLX's CPU kernel adds one element after another, so that the float32 sum of
a million tenths is 100958; there the tree is built from sums of short blocks.
"""

import math

import mlx.core as mx

from . import _engine
from ._shapes import reduced

_BLOCK = 32


def total(data: mx.array, axes: tuple[int, ...], keepdims: bool = False) -> mx.array:
    """The sum over distinct, non-negative axes."""
    count = math.prod(data.shape[axis] for axis in axes)
    inexact = data.dtype in (mx.float32, mx.complex64)
    if not (_engine.cpu_repairs and inexact and data.size and count > 2 * _BLOCK):
        return mx.sum(data, axes, bool(keepdims))
    shape = reduced(data.shape, axes, keepdims)
    for axis in sorted(axes, reverse=True):
        data = _blockwise(data, axis)
    return mx.reshape(data, shape)


def _blockwise(data: mx.array, axis: int) -> mx.array:
    length = data.shape[axis]
    if length <= 2 * _BLOCK:
        return mx.sum(data, axis)
    whole = length - length % _BLOCK
    before = (slice(None),) * axis
    blocks = mx.unflatten(data[(*before, slice(whole))], axis, (-1, _BLOCK))
    result = _blockwise(mx.sum(blocks, axis + 1), axis)
    return result if whole == length else result + mx.sum(data[(*before, slice(whole, None))], axis)
