"""Norms, as reductions over the blocks."""

import math
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .._arguments import as_array
from .._blocks import Array
from .mapping import blockwise, real
from .tall import singular_values

_EXTREMES = {math.inf: (np.max, np.maximum), -math.inf: (np.min, np.minimum)}
_NO_LEAST = "the norm of order -inf needs at least one element"


def vector_norm(
    x: Array,
    /,
    *,
    axis: int | tuple[int, ...] | None = None,
    keepdims: bool = False,
    ord: float = 2,
) -> Array:
    """The norm of the elements along some axes, or of all."""
    x = as_array(x)
    axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    order = 2 if ord is None else ord
    dtype = real(np.linalg.norm(np.ones(1, x.dtype), order).dtype)  # It also checks the order.
    if order == -math.inf and any(x.shape[n] == 0 for n in axes):
        raise ValueError(_NO_LEAST)
    labels = [~n if n in axes else n for n in range(x.ndim) if keepdims or n not in axes]
    return blockwise(
        partial(_partial_norm, axes=axes, order=float(order), dtype=dtype),
        [(x, range(x.ndim))],
        (labels, dtype),
        lengths={~n: 1 for n in axes},
        join=partial(_join, order=order),
        finish=partial(_root, order=float(order), axes=axes if keepdims else ()),
    )[0]


def _partial_norm(block: Any, axes: tuple[int, ...], order: float, dtype: Any) -> Any:
    """None stands for the least of no elements."""
    if block.dtype.kind not in "fc":
        block = block.astype(dtype)
    if isinstance(block, np.ma.MaskedArray):
        block = block.filled(0 if order >= 0 else math.inf)
    if order == 2:
        return np.sum((block.conj() * block).real, axes)
    sizes = abs(block)
    if order not in _EXTREMES:
        return np.sum(sizes != 0 if order == 0 else sizes**order, axes)
    if all(block.shape[axis] for axis in axes):
        return _EXTREMES[order][0](sizes, axes)
    return np.sum(sizes, axes) if order > 0 else None


def _join(*parts: Any, order: float) -> Any:
    given = [part for part in parts if part is not None]
    return reduce(_EXTREMES[order][1] if order in _EXTREMES else np.add, given) if given else None


def _root(value: Any, order: float, axes: tuple[int, ...]) -> Any:
    if value is None:
        raise ValueError(_NO_LEAST)
    if order not in (0, 1, *_EXTREMES):
        value = np.sqrt(value) if order == 2 else value ** (1 / order)
    return np.expand_dims(value, axes) if axes else value


def over_matrices(x: Array, axes: Sequence[int], keepdims: bool, order: Any) -> Array:
    """The norms of matrices whose rows and columns are these two axes."""
    rows, columns = normalize_axis_tuple(axes, x.ndim)
    if order in (None, "fro", "f"):
        return vector_norm(x, axis=(rows, columns), keepdims=keepdims)
    x = x.transpose(*(n for n in range(x.ndim) if n not in (rows, columns)), rows, columns)
    if order in ("nuc", 2, -2):
        sizes = singular_values(x)
    elif order in (1, -1, *_EXTREMES):
        sizes = vector_norm(x, axis=-1 if order in _EXTREMES else -2, ord=1)
    else:
        raise ValueError(
            f"a matrix norm has the order 1, 2, inf, their negatives, 'fro' or 'nuc', not {order!r}"
        )
    norms = vector_norm(sizes, axis=-1, ord=1 if order == "nuc" else order * math.inf)
    if keepdims:
        return norms[tuple(None if n in (rows, columns) else slice(None) for n in range(x.ndim))]
    return norms
