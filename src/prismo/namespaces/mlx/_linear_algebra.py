"""The linear algebra functions of the main namespace."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import mlx.core as mx
import numpy as np

from ._core import _integer_matmul, _summation
from ._core._array import Array, wrap
from ._core._convert import common_dtype, for_operator, to_mlx
from ._core._dispatch import routed
from ._core._shapes import as_axes, as_axis, as_shape
from ._core._sizes import checked_bytes
from ._core._styles import numpy_style


@numpy_style
@routed
def matmul(x1: Array, x2: Array, /) -> Array:
    """The matrix product, of stacks of matrices too."""
    if not x1.ndim or not x2.ndim or x1.shape[-1] != x2.shape[max(x2.ndim - 2, 0)]:
        raise ValueError(f"cannot multiply matrices of the shapes {x1.shape} and {x2.shape}")
    return wrap(_product(*promoted(x1, x2)))


def matmul_operator(x1: Any, x2: Any) -> Array:
    x1, x2 = for_operator(x1), for_operator(x2)
    if x1 is None or x2 is None:
        return NotImplemented  # type: ignore[no-any-return]
    return matmul(x1, x2)


@routed
def matrix_transpose(x: Array, /) -> Array:
    """A view with the last two axes swapped."""
    check_matrices(x)
    return x._view(x._layout().permute([*range(x.ndim - 2), x.ndim - 1, x.ndim - 2]))


@numpy_style
@routed
def tensordot(
    x1: Array, x2: Array, /, *, axes: int | tuple[Sequence[int], Sequence[int]] = 2
) -> Array:
    """Multiply, and sum over the given axes of each array."""
    if not isinstance(axes, Sequence):
        if operator.index(axes) < 0:
            raise ValueError(f"the number of axes to sum over cannot be negative, and is {axes}")
        axes = (range(-axes, 0), range(axes))
    left, right = (as_axes(summed, x.ndim) for summed, x in zip(axes, (x1, x2), strict=True))
    lengths = [x1.shape[i] for i in left]
    if lengths != [x2.shape[i] for i in right]:
        raise ValueError(f"axes {left} of shape {x1.shape} do not match axes {right} of {x2.shape}")
    rows = [i for i in range(x1.ndim) if i not in left]
    columns = [i for i in range(x2.ndim) if i not in right]
    outer1, outer2 = [x1.shape[i] for i in rows], [x2.shape[i] for i in columns]
    m, k, n = as_shape([math.prod(outer1), math.prod(lengths), math.prod(outer2)])
    a, b = promoted(x1, x2)
    a, b = mx.transpose(a, [*rows, *left]), mx.transpose(b, [*right, *columns])
    return wrap(mx.reshape(_product(mx.reshape(a, (m, k)), mx.reshape(b, (k, n))), outer1 + outer2))


@routed
def vecdot(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    """The dot product along an axis, with `x1` conjugated."""
    a, b = (mx.moveaxis(x, as_axis(axis, x.ndim), -1) for x in promoted(x1, x2))
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(f"shapes {x1.shape} and {x2.shape} differ along axis {axis}")
    products = mx.conjugate(_summation.widened(a)) * b
    checked_bytes(products.shape, products.itemsize)
    return wrap(_summation.total(products, (products.ndim - 1,)).astype(a.dtype))


def promoted(x1: Array, x2: Array) -> tuple[mx.array, mx.array]:
    dtype = common_dtype(x1, x2)
    return to_mlx(x1, dtype), to_mlx(x2, dtype)


def check_matrices(x: Array) -> None:
    if x.ndim < 2:
        raise ValueError(f"a matrix needs at least 2 dimensions, and the shape is {x.shape}")


def _product(a: mx.array, b: mx.array) -> mx.array:
    rows, columns = a if a.ndim > 1 else a[None], b if b.ndim > 1 else b[:, None]
    stack = np.broadcast_shapes(a.shape[:-2], b.shape[:-2]) if a.ndim > 2 or b.ndim > 2 else ()
    shape = stack + a.shape[-2:-1] + (b.shape[-1:] if b.ndim > 1 else ())
    if not a.size or not b.size:
        return mx.zeros(shape, a.dtype)
    if a.dtype in (mx.float16, mx.float32, mx.complex64):
        return mx.reshape(_summation.matmul(rows, columns), shape)
    # This starts to compute at once, and its partial products are at least float32.
    checked_bytes(shape, max(a.itemsize, mx.float32.size))
    return mx.reshape(_integer_matmul.matmul(rows, columns), shape)
