"""Searching functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

import mlx.core as mx

from ._core._array import Array, Operand, Selector, wrap
from ._core._convert import common_dtype, to_array, to_mlx
from ._core._dispatch import routed
from ._core._dtypes import bool_, fits
from ._core._on_host import on_host
from ._core._shapes import Axes, as_axes, as_axis, reduced
from ._core._styles import numpy_style
from ._indexing import take


@numpy_style
@routed
def argmax(x: Array, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    """The index of the first largest element."""
    return _position(mx.argmax, x, axis, keepdims)


@numpy_style
@routed
def argmin(x: Array, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    """The index of the first smallest element."""
    return _position(mx.argmin, x, axis, keepdims)


@numpy_style
@routed
def count_nonzero(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """How many elements are not zero."""
    return wrap(mx.sum(to_mlx(x, bool_).astype(mx.int64), as_axes(axis, x.ndim), bool(keepdims)))


@routed
def nonzero(x: Array, /) -> tuple[Array, ...]:
    """The indices of the elements that are not zero, one array for each axis."""
    found = on_host("nonzero", None, to_array(x, bool_))
    return tuple(indices._within(0, n - 1) for indices, n in zip(found, x.shape, strict=True))


@numpy_style
@routed
def searchsorted(
    x1: Array,
    x2: Operand,
    /,
    *,
    side: Literal["left", "right"] = "left",
    sorter: Selector | None = None,
) -> Array:
    """Where each value of `x2` would go in the sorted vector `x1`."""
    if side not in ("left", "right"):
        raise ValueError(f"side is 'left' or 'right', not {side!r}")
    if x1.ndim != 1 or (sorter is not None and sorter.shape != x1.shape):
        raise ValueError(f"x1 must be 1-D, and any sorter of its shape; x1 has shape {x1.shape}")
    dtype = common_dtype(x1, x2)
    if isinstance(x2, int) and dtype.kind in "iu" and not fits(x2, dtype):
        return to_array(x1.size if x2 > 0 else 0)
    ordered = to_mlx(x1 if sorter is None else take(x1, sorter), dtype)
    values = to_mlx(x2, dtype)
    if not ordered.size or not values.size:
        return wrap(mx.zeros(values.shape, mx.int64))
    return wrap(mx.searchsorted(ordered, values, side=side).astype(mx.int64))._within(0, x1.size)


@numpy_style
@routed
def where(condition: Selector, x1: Operand, x2: Operand, /) -> Array:
    """`x1` where the condition holds, and `x2` elsewhere."""
    dtype = common_dtype(x1, x2)
    return wrap(mx.where(to_mlx(condition, bool_), to_mlx(x1, dtype), to_mlx(x2, dtype)), dtype)


def _position(find: Callable[..., mx.array], x: Array, axis: int | None, keepdims: bool) -> Array:
    if x._dtype.kind == "c":
        raise TypeError("complex numbers have no order; take xp.abs or xp.real first")
    shape = reduced(x.shape, as_axes(axis, x.ndim), keepdims)
    data = mx.flatten(x._mlx()) if axis is None else x._mlx()
    along = as_axis(axis or 0, data.ndim)
    if not data.shape[along]:
        raise ValueError(f"an empty axis has no extreme, and the shape is {x.shape}")
    if not data.size:
        return wrap(mx.zeros(shape, mx.int64))
    found = mx.reshape(find(mx.stop_gradient(data), along), shape)
    return wrap(found.astype(mx.int64))._within(0, data.shape[along] - 1)
