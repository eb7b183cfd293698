"""Products, as sums of the products of blocks."""

import operator
from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from array_api_compat import is_cupy_array
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .._arguments import as_array, as_arrays
from .._blocks import Array, namespace
from .._manipulation import ravel
from .cutting import Operand, differ, whole
from .mapping import blockwise, labelled, stack_of, total


def _are_dense(*arrays: Array) -> bool:
    """Sparse and masked blocks have products of their own, which Dask knows."""
    return all(
        type(x._meta) is np.ndarray or isinstance(x._meta, np.generic) or is_cupy_array(x._meta)
        for x in arrays
    )


def _contracted(x1: Array, x2: Array, name: str, *pairs: tuple[int, int]) -> tuple[Array, Array]:
    """Check the axes that are summed over."""
    for axis1, axis2 in pairs:
        if differ(x1.shape[axis1], x2.shape[axis2]):
            raise ValueError(
                f"{name} needs the same length for axis {axis1} of shape {x1.shape} "
                f"and axis {axis2} of shape {x2.shape}"
            )
        # A length of 1 would be repeated for each block of an unknown length.
        if 1 in (x1.shape[axis1], x2.shape[axis2]):
            x1, x2 = whole(x1, axis1), whole(x2, axis2)
    return x1, x2


def matmul(x1: Array, x2: Array, /) -> Array:
    """The matrix product, with the stacks of matrices broadcast against each other."""
    x1, x2 = as_arrays(x1, x2)
    if not _are_dense(x1, x2):
        return da.matmul(x1, x2)
    dtype = np.matmul(np.empty((0, 0), x1.dtype), np.empty((0, 0), x2.dtype)).dtype
    if not (x1.ndim and x2.ndim):
        raise ValueError(f"matmul takes no scalars, but the shapes are {x1.shape} and {x2.shape}")
    rows, columns = ("row",) * (x1.ndim > 1), ("column",) * (x2.ndim > 1)
    x1, x2 = _contracted(x1, x2, "matmul", (-1, -1 - len(columns)))
    operands = labelled(x1, *rows, "sum"), labelled(x2, "sum", *columns)
    labels = (*stack_of(*operands), *rows, *columns)
    return blockwise(np.matmul, operands, (labels, dtype), join=total)[0]


def matrix_transpose(x: Array, /) -> Array:
    """Swap the last two axes."""
    x = as_array(x)
    if x.ndim < 2:
        raise ValueError(f"matrix_transpose needs two axes, but the shape is {x.shape}")
    return da.swapaxes(x, -1, -2)


def tensordot(x1: Array, x2: Array, /, axes: int | Sequence[Any] = 2) -> Array:
    """Sum the products over the last `axes` axes of `x1` and the first of `x2`, or those listed."""
    x1, x2 = as_arrays(x1, x2)
    if not isinstance(axes, Iterable):
        axes = range(-operator.index(axes), 0), range(axes)
    left, right = (
        normalize_axis_tuple(some, x.ndim) for some, x in zip(axes, (x1, x2), strict=True)
    )
    if len(left) != len(right):
        raise ValueError(f"tensordot needs as many axes of each array, but got {left} and {right}")
    if not _are_dense(x1, x2):
        return da.tensordot(x1, x2, (left, right))  # It misreads negative axes.
    x1, x2 = _contracted(x1, x2, "tensordot", *zip(left, right, strict=True))
    labels1 = list(range(x1.ndim))
    labels2 = [left[right.index(n)] if n in right else x1.ndim + n for n in range(x2.ndim)]
    labels = [label for label in labels1 + labels2 if label not in left]
    dtype = np.dot(np.empty((0, 0), x1.dtype), np.empty(0, x2.dtype)).dtype
    function = partial(np.tensordot, axes=(left, right))
    return blockwise(function, [(x1, labels1), (x2, labels2)], (labels, dtype), join=total)[0]


def dot(a: Array, b: Array) -> Array:
    """NumPy's `dot`: a sum over the last axis of `a` and the last but one of `b`."""
    a, b = as_arrays(a, b)
    return tensordot(a, b, (-1, -min(b.ndim, 2)) if a.ndim and b.ndim else 0)


def _vectors(x: Array, axis: int, label: Hashable) -> Operand:
    """Vectors along an axis, whose other axes broadcast."""
    labels: list[Hashable] = list(range(1 - x.ndim, 0))
    labels.insert(normalize_axis_index(axis, x.ndim), label)
    return x, labels


def vecdot(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    """The dot products of vectors along an axis, with those of `x1` conjugated."""
    x1, x2 = as_arrays(x1, x2)
    dtype = np.vecdot(np.empty((0, 0), x1.dtype), np.empty(0, x2.dtype)).dtype
    for x in x1, x2:
        normalize_axis_index(axis, x.ndim)
    operands = [_vectors(x, axis, "sum") for x in _contracted(x1, x2, "vecdot", (axis, axis))]
    function = partial(_vecdot, axis=axis, dtype=dtype)
    return blockwise(function, operands, (stack_of(*operands), dtype), join=total)[0]


def _vecdot(x1: Any, x2: Any, axis: int, dtype: Any) -> Any:
    found = namespace(x1).vecdot(x1, x2, axis=axis)
    return found if dtype.kind == "O" else found.astype(dtype, copy=False)


def vdot(a: Array, b: Array) -> Array:
    """`vecdot` of the flattened arrays."""
    a, b = map(ravel, as_arrays(a, b))
    return vecdot(a, b) if _are_dense(a, b) else da.vdot(a, b)


def outer(x1: Array, x2: Array, /) -> Array:
    """The product of each element of one vector with each of another."""
    x1, x2 = map(ravel, as_arrays(x1, x2))
    dtype = np.outer(np.empty(0, x1.dtype), np.empty(0, x2.dtype)).dtype
    return blockwise(np.outer, [(x1, "i"), (x2, "j")], ("ij", dtype))[0]


def cross(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    """The cross products of vectors of three elements along an axis."""
    x1, x2 = as_arrays(x1, x2)
    for x in x1, x2:
        _check_three(x.shape[normalize_axis_index(axis, x.ndim)])
    dtype = np.cross(np.zeros(3, x1.dtype), np.zeros(3, x2.dtype)).dtype
    operands = [_vectors(whole(x, axis), axis, "given") for x in (x1, x2)]
    labels = list(stack_of(*operands))
    labels.insert(axis % (len(labels) + 1), "made")
    return blockwise(partial(_cross, axis=axis), operands, (labels, dtype), lengths={"made": 3})[0]


def _check_three(length: Any) -> None:
    if differ(length, 3):
        raise ValueError(f"a cross product needs vectors of 3 elements, not of {length}")


def _cross(x1: Any, x2: Any, axis: int) -> Any:
    for x in x1, x2:
        _check_three(x.shape[axis])
    return np.cross(x1, x2, axis=axis)
