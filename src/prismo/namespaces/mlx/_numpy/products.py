"""Products of vectors, matrices and tensors."""

from __future__ import annotations

import math
import operator
from functools import wraps
from typing import Any

import numpy as np

from .._core._array import Array
from .._core._convert import common_dtype, to_array
from .._core._dtypes import DOUBLES, DType, as_dtype, float16, float32
from .._core._on_host import in_doubles
from .._core._shapes import integers
from .arguments import together
from .common import Function, check_cast, routed, stored, writable, xp
from .shaping import diagonal, in_order, is_contiguous, ravel

__all__ = """convolve correlate cross dot inner kron matmul matvec outer tensordot trace vdot
    vecmat""".split()

_CORES = {"matvec": [2, 1], "vecmat": [1, 2]}
"""How many axes of each operand are its vector's or matrix's."""
_BLOCK = 1 << 24
"""How many of a convolution's products are held at a time."""


def _with_options(product: Function) -> Function:
    """A product of two arrays, with the options that NumPy's has as a ufunc."""

    @wraps(product, assigned=("__name__", "__qualname__", "__doc__"), updated=())
    def call(
        x1: Any,
        x2: Any,
        /,
        out: Any = None,
        *,
        casting: str = "same_kind",
        order: str = "K",
        dtype: Any = None,
        subok: bool = True,
        axes: list[Any] | None = None,
    ) -> Any:
        dtype = None if dtype is None else as_dtype(dtype)
        arrays = together((x1, x2), dtype)
        if dtype is not None or casting in ("no", "equiv"):
            dtype = common_dtype(*arrays) if dtype is None else dtype
            for x in arrays:
                check_cast(x.dtype, dtype, casting)
        arrays = [to_array(x, dtype) for x in arrays]
        result = product(*arrays) if axes is None else _along(product, arrays, axes)
        (out,) = out if type(out) is tuple else (out,)
        if out is None:
            return in_order(result, order)
        return stored(out, result, casting)

    del call.__wrapped__  # The signature to show is this one.
    return call


def _along(product: Function, arrays: list[Any], axes: list[Any]) -> Any:
    """The product of vectors and matrices that lie along these axes, as does the result."""
    cores = _CORES.get(product.__name__) or [min(x.ndim, 2) for x in arrays]
    cores = [*cores, max(sum(cores) - 2, 0)]  # Each operand loses the axis that is summed.
    given = [integers(own) for own in axes]
    if list(map(len, given)) != cores:
        raise ValueError(f"axes must be three tuples of the lengths {cores}, and is {axes}")
    last = [tuple(range(-count, 0)) for count in cores]
    return xp.moveaxis(product(*map(xp.moveaxis, arrays, given, last)), last[2], given[2])


@_with_options
def matmul(x1: Any, x2: Any) -> Any:
    return xp.matmul(x1, x2)


def _check_dimensions(matrices: Any, vectors: Any) -> None:
    if matrices.ndim < 2 or not vectors.ndim:
        raise ValueError(
            f"the shapes {matrices.shape} and {vectors.shape} are not of matrices and of vectors"
        )


@_with_options
def matvec(x1: Any, x2: Any) -> Any:
    """Each matrix times each vector, which lies along the last axis."""
    _check_dimensions(x1, x2)
    return xp.matmul(x1, x2[..., None])[..., 0]


@_with_options
def vecmat(x1: Any, x2: Any) -> Any:
    """Each vector, conjugated, times each matrix."""
    _check_dimensions(x2, x1)
    return xp.matmul(x1.conj()[..., None, :], x2)[..., 0, :]


def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    return xp.tensordot(a, b, axes=axes)


def dot(a: Any, b: Any, out: Any = None) -> Any:
    """The sum of products over the last axis of `a`, and the last but one of `b`."""
    a, b = together((a, b))
    if common_dtype(a, b) in DOUBLES:
        result = in_doubles("dot", np.dot, a, b)
    elif not (a.ndim and b.ndim):
        result = a * b
    else:
        result = a @ b if b.ndim < 3 else xp.tensordot(a, b, axes=([-1], [-2]))
    if out is None:
        return result
    if a.ndim and b.ndim and (writable("out", out).dtype != result.dtype or not is_contiguous(out)):
        raise ValueError(f"out must be of {result.dtype}, the product's dtype, and in C order")
    return stored(out, result, "same_kind")


@routed
def inner(a: Array, b: Array, /) -> Any:
    """The sum of products over the last axis of each."""
    return xp.tensordot(a, b, axes=([-1], [-1])) if a.ndim and b.ndim else a * b


@routed
def vdot(a: Array, b: Array, /) -> Any:
    """The dot product of the flattened arrays, with `a` conjugated."""
    return xp.vecdot(ravel(a), ravel(b))


def outer(a: Any, b: Any, out: Any = None) -> Any:
    """Each element of `a` times each of `b`, as a matrix."""
    a, b = map(ravel, together((a, b)))
    result = a[:, None] * b
    return result if out is None else stored(out, result, "same_kind")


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
    if a.shape[-1] == b.shape[-1] == 2:
        return to_array(result[..., 2], copy=True)
    return xp.moveaxis(result, -1, axisc)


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
    if not isinstance(mode, str):
        mode = {0: "valid", 1: "same", 2: "full"}.get(operator.index(mode), mode)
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
