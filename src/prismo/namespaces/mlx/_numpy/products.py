"""Products of vectors, matrices and tensors."""

from __future__ import annotations

import math
from typing import Any

from .._core._array import Array
from .._core._convert import common_dtype, to_array
from .._core._dtypes import DType, float16, float32
from .common import routed, stored, xp
from .shaping import diagonal, ravel

__all__ = "convolve correlate cross dot inner kron matmul outer tensordot trace vdot".split()

_BLOCK = 1 << 24
"""How many of a convolution's products are held at a time."""


def matmul(x1: Any, x2: Any, /, out: Any = None, *, dtype: Any = None) -> Any:
    result = xp.matmul(*(xp.asarray(x, dtype=dtype) for x in (x1, x2)))
    return result if out is None else stored(out, result, "same_kind")


def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    return xp.tensordot(a, b, axes=axes)


@routed
def dot(a: Array, b: Array, out: Any = None) -> Any:
    """The sum of products over the last axis of `a`, and the last but one of `b`."""
    if not (a.ndim and b.ndim):
        return a * b
    return a @ b if b.ndim < 3 else xp.tensordot(a, b, axes=([-1], [-2]))


@routed
def inner(a: Array, b: Array, /) -> Any:
    """The sum of products over the last axis of each."""
    return xp.tensordot(a, b, axes=([-1], [-1])) if a.ndim and b.ndim else a * b


@routed
def vdot(a: Array, b: Array, /) -> Any:
    """The dot product of the flattened arrays, with `a` conjugated."""
    return xp.vecdot(ravel(a), ravel(b))


@routed
def outer(a: Array, b: Array, out: Any = None) -> Any:
    """Each element of `a` times each of `b`, as a matrix."""
    return ravel(a)[:, None] * ravel(b)


@routed
def kron(a: Array, b: Array) -> Any:
    """The Kronecker product."""
    count = max(a.ndim, b.ndim)
    a, b = (x[(*[None] * (count - x.ndim), ...)] for x in (a, b))
    blocks = a[(*(slice(None), None) * count, ...)] * b[(*(None, slice(None)) * count, ...)]
    return xp.reshape(blocks, tuple(n * m for n, m in zip(a.shape, b.shape, strict=True)))


@routed
def cross(
    a: Array, b: Array, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Any:
    """The cross product. A vector of two elements has 0 as its third."""
    axisa, axisb, axisc = (axisa, axisb, axisc) if axis is None else (axis,) * 3
    a, b = xp.moveaxis(a, axisa, -1), xp.moveaxis(b, axisb, -1)
    vectors = (
        xp.concat([x, xp.zeros_like(x[..., :1])], axis=-1) if x.shape[-1] == 2 else x
        for x in (a, b)
    )
    result = xp.linalg.cross(*vectors)
    return result[..., 2] if a.shape[-1] == b.shape[-1] == 2 else xp.moveaxis(result, -1, axisc)


@routed
def trace(
    a: Array,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: DType | None = None,
    out: Any = None,
) -> Any:
    """The sum of a diagonal."""
    return xp.sum(diagonal(a, offset, axis1, axis2), axis=-1, dtype=dtype)


def _convolved(a: Any, v: Any, mode: str, rounds_up: bool) -> Any:
    if a.ndim > 1 or v.ndim > 1 or not (a.size and v.size):
        raise ValueError(
            f"this takes two vectors that are not empty, and the shapes are {a.shape} and {v.shape}"
        )
    if mode not in ("full", "same", "valid"):
        raise ValueError(f"mode is 'full', 'same' or 'valid', not {mode!r}")
    dtype = common_dtype(a, v)
    short, long = (
        to_array(ravel(x), float32 if dtype is float16 else dtype)
        for x in sorted((a, v), key=lambda x: x.size)
    )
    total, step = (
        xp.zeros(long.size + short.size - 1, dtype=long.dtype),
        max(_BLOCK // long.size, 1),
    )
    for start in range(0, short.size, step):
        # Read with a shorter row, each row of products lies one place further on.
        rows = short[start : start + step, None] * long
        count, length = len(rows), long.size + len(rows) - 1
        padded = xp.concat([rows, xp.zeros((count, count), dtype=rows.dtype)], axis=1)
        skewed = xp.reshape(ravel(padded)[: count * length], (count, length))
        total[start : start + length] += xp.sum(skewed, axis=0, dtype=rows.dtype)
    lost = {"full": 0, "same": short.size - 1, "valid": 2 * short.size - 2}[mode]
    first = (math.ceil if rounds_up else math.floor)(lost / 2)
    return to_array(total[first : total.size - lost + first], dtype, copy=True)


@routed
def convolve(a: Array, v: Array, mode: str = "full") -> Any:
    """The linear convolution of two vectors."""
    return _convolved(a, v, mode, False)


@routed
def correlate(a: Array, v: Array, mode: str = "valid") -> Any:
    """The cross-correlation of two vectors."""
    if not (a.ndim and v.ndim):
        raise ValueError("correlate takes vectors, and was given a 0-d array")
    return _convolved(a, xp.flip(v.conj()), mode, v.size > a.size)
