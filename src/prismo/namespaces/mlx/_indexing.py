"""Indexing functions."""

from __future__ import annotations

import mlx.core as mx

from ._core._array import Array, Selector, wrap
from ._core._dispatch import routed
from ._core._keys import in_bounds
from ._core._shapes import as_axis, common_shape
from ._core._styles import numpy_style
from ._manipulation import along


@numpy_style
@routed
def take(x: Array, indices: Selector, /, *, axis: int | None = None) -> Array:
    """The elements at these indices along an axis, or of the flattened array."""
    data = mx.flatten(x._mlx()) if axis is None else x._mlx(any_size=True)
    axis = as_axis(axis or 0, data.ndim)
    checked = in_bounds(indices, axis, data.shape[axis])
    shape = data.shape[:axis] + indices.shape + data.shape[axis + 1 :]
    return wrap(
        mx.zeros(shape, data.dtype) if 0 in shape else mx.take(data, checked, axis)
    )._taken_from(x)


@numpy_style
@routed
def take_along_axis(x: Array, indices: Selector, /, *, axis: int = -1) -> Array:
    """From each 1-D slice along an axis, the elements at that slice's own indices."""
    x, axis = along(x, axis)
    if indices.ndim != x.ndim:
        raise ValueError(f"indices of shape {indices.shape} need the {x.ndim} dimensions of x")
    shape = common_shape((*x.shape[:axis], 1, *x.shape[axis + 1 :]), indices.shape)
    if shape is None:
        raise IndexError(f"indices of shape {indices.shape} do not fit {x.shape}")
    data, checked = x._mlx(any_size=True), in_bounds(indices, axis, x.shape[axis])
    if 0 in shape:
        return wrap(mx.zeros(shape, data.dtype))
    return wrap(mx.take_along_axis(data, checked, axis))._taken_from(x)
