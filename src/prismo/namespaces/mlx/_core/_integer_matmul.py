"""Matrix products of integers, which MLX lacks, from exact products of float32 matrices."""

import math

import mlx.core as mx
import numpy as np

from . import _engine

# 256 products of two bytes add up to less than 2**24, so float32 holds the sum exactly.
_SPAN = 256
_SCRATCH = 1 << 20  # Elements in a temporary, where there is a choice.


def matmul(a: mx.array, b: mx.array) -> mx.array:
    """The product, with wrap-around, of non-empty stacks of matrices of one integer dtype."""
    if a.dtype == mx.bool_:
        return mx.matmul(a.astype(mx.float32), b.astype(mx.float32)) > 0
    stack = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    outputs, inner = math.prod(stack) * a.shape[-2] * b.shape[-1], a.shape[-1]
    if outputs * inner <= max(_SCRATCH, a.size, b.size):
        return mx.sum(a[..., None] * b[..., None, :, :], axis=-2).astype(a.dtype)

    word = mx.uint64 if a.itemsize == 8 else mx.uint32
    width = _SPAN * max(_SCRATCH // outputs, 1)
    result = mx.array(0, word)
    for start in range(0, inner, width):
        left = _bytes(a[..., start : start + width], -1, word)
        right = _bytes(b[..., start : start + width, :], -2, word)
        for i in range(a.itemsize):
            # Products of higher bytes overflow out of the result.
            for j in range(a.itemsize - i):
                exact = mx.matmul(left[i], right[j]).astype(word)
                result = result + (mx.sum(exact, axis=-3) << 8 * (i + j))
            _engine.peek(result)  # Otherwise MLX holds all the partial products at once.
    return result.astype(a.dtype)


def _bytes(x: mx.array, axis: int, word: mx.Dtype) -> list[mx.array]:
    """Each byte as float32, lowest first, with the summed axis cut into a stack of spans."""
    span = min(_SPAN, x.shape[axis])
    padding = [(0, 0)] * x.ndim
    padding[axis] = (0, -x.shape[axis] % span)
    spans = mx.unflatten(mx.pad(x.astype(word), padding), axis, (-1, span))
    spans = mx.moveaxis(spans, axis - 1, -3)
    return [((spans >> 8 * i) & 255).astype(mx.float32) for i in range(x.itemsize)]
