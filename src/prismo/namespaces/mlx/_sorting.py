"""Sorting functions. MLX's sort is always stable."""

from __future__ import annotations

import mlx.core as mx

from ._core._array import Array, wrap
from ._core._convert import to_mlx
from ._core._dispatch import routed
from ._core._dtypes import TO_MLX, bool_, uint8
from ._core._layouts import by_rows
from ._core._styles import numpy_style
from ._manipulation import along


@numpy_style
@routed
def argsort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """The indices that sort the array along an axis."""
    x, axis = along(x if x.ndim else x[None], axis)
    if not x.size:  # Metal's sort has no guard for empty input.
        return wrap(mx.zeros(x.shape, mx.int64))
    keys, last = mx.stop_gradient(_keys(x)), x.shape[axis] - 1
    if not descending:
        return wrap(by_rows(mx.argsort, keys, axis).astype(mx.int64))._within(0, last)
    # Reversing before as well as after keeps equal elements in their order.
    backwards = mx.flip(by_rows(mx.argsort, mx.flip(keys, axis), axis), axis)
    return wrap(last - backwards.astype(mx.int64))._within(0, last)


@numpy_style
@routed
def sort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """A copy that is sorted along an axis. NaNs count as the largest values."""
    x, axis = along(x, axis)
    if not x.size:
        return wrap(x._mlx())
    if descending:
        ordered = mx.flip(by_rows(mx.sort, mx.flip(_keys(x), axis), axis), axis)
    else:
        ordered = by_rows(mx.sort, _keys(x), axis)
    return wrap(ordered.astype(TO_MLX[x._dtype]))


def _keys(x: Array) -> mx.array:
    return to_mlx(x, uint8 if x._dtype is bool_ else x._dtype)  # Metal cannot sort booleans.
