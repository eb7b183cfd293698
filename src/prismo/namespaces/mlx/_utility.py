"""Utility functions."""

from __future__ import annotations

import operator

import mlx.core as mx

from ._core._array import Array, Operand, wrap
from ._core._convert import common_dtype, to_array, to_mlx
from ._core._dispatch import routed
from ._core._dtypes import DOUBLES, bool_
from ._core._shapes import Axes, as_axes, as_axis, reduced
from ._core._styles import beyond, numpy_style
from ._core._window import reduction_of
from ._manipulation import broadcast_to, concat


@numpy_style
@routed
def all(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """Whether every element is true."""
    data = to_mlx(x, bool_)
    return wrap(reduction_of(data, mx.all(data, as_axes(axis, x.ndim), bool(keepdims))))


@numpy_style
@routed
def any(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """Whether some element is true."""
    data = to_mlx(x, bool_)
    return wrap(reduction_of(data, mx.any(data, as_axes(axis, x.ndim), bool(keepdims))))


@numpy_style
@routed
def diff(
    x: Array,
    /,
    *,
    axis: int = -1,
    n: int = 1,
    prepend: Operand | None = None,
    append: Operand | None = None,
) -> Array:
    """The differences of neighbours along an axis, taken `n` times."""
    axis = as_axis(axis, x.ndim)
    if operator.index(n) < 0:
        raise ValueError(f"the order of a difference cannot be negative, and n is {n}")
    parts = [part for part in (prepend, x, append) if part is not None]
    # NumPy makes an array of a number, which widens narrower ones.
    typed = (to_array(part) if type(part) in (int, float) else part for part in parts)
    dtype, edge = common_dtype(*typed), reduced(x.shape, (axis,), keepdims=True)
    if dtype in DOUBLES:  # From uint64.
        return diff(to_array(x, dtype), axis=axis, n=n, prepend=prepend, append=append)
    if n and x.size and dtype.kind == "f" and x._dtype.kind in "iu":
        first = beyond("exact").steps_through(parts, axis, edge)
        return diff(to_array(first, dtype), axis=axis, n=n - 1)
    arrays = [to_array(part, dtype) for part in parts]
    data = concat([y if y.ndim else broadcast_to(y, edge) for y in arrays], axis=axis)._mlx()
    subtract = mx.not_equal if dtype is bool_ else mx.subtract
    before = (slice(None),) * axis
    for _ in range(min(n, data.shape[axis])):
        data = subtract(data[(*before, slice(1, None))], data[(*before, slice(-1))])
    return wrap(data)
