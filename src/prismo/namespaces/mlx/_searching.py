"""Searching functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

import mlx.core as mx
import numpy as np

from ._core import _engine, _exact
from ._core._array import Array, Operand, Selector, wrap
from ._core._convert import (
    as_array,
    as_operand,
    common_dtype,
    python_floats,
    to_array,
    to_mlx,
    unrounded,
)
from ._core._dispatch import routed
from ._core._dtypes import DOUBLES, bool_, fits, int64
from ._core._on_host import in_doubles, on_host
from ._core._shapes import Axes, as_axes, as_axis, reduced
from ._core._styles import numpy_style
from ._creation import zeros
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
    ordered, values = as_array(x1), as_operand(x2)
    if sorter is not None:
        sorter = to_array(sorter, int64 if not ordered.size else None)
        if sorter._dtype.kind not in "iu":
            raise TypeError(f"the sorter must be integers, not {sorter.dtype}")
    if ordered.ndim != 1 or (sorter is not None and sorter.shape != ordered.shape):
        raise ValueError(f"x1 must be 1-D, and any sorter of its shape; x1 has {ordered.shape}")
    if type(values) is float and ordered._dtype.kind in "iu":
        listed: Any = [values]
        return searchsorted(ordered, listed, side=side, sorter=sorter)[0]
    if type(values) is int and ordered._dtype.kind == "f" and fits(values, int64):
        values = to_array(values)
    given: tuple[Any, Any] = x1, x2
    dtype = common_dtype(ordered, values)
    if dtype in DOUBLES:
        operands = map(unrounded, given, (ordered, values))
        return in_doubles("searchsorted", np.searchsorted, *operands, side, sorter)  # type: ignore[no-any-return]
    if isinstance(values, int) and dtype.kind in "iu" and not fits(values, dtype):
        return to_array(ordered.size if values > 0 else 0)
    if not ordered.size or not np.size(values):
        return zeros(np.shape(values), dtype=int64)[()]
    if sorter is not None:
        ordered, exact = take(ordered, sorter), python_floats(x1)
        given = None if exact is None else exact[sorter._host()].tolist(), x2
    with _engine.lock, mx.stream(_engine.stream):
        if dtype.kind == "f" and (parts := _exact.split((ordered, values), given)):
            places = _exact.searched(parts, side)
        else:
            places = mx.searchsorted(to_mlx(ordered, dtype), to_mlx(values, dtype), side=side)
        return wrap(places.astype(mx.int64))._within(0, ordered.size)


@numpy_style
@routed
def where(condition: Selector, x1: Operand, x2: Operand, /) -> Array:
    """`x1` where the condition holds, and `x2` elsewhere."""
    dtype = common_dtype(x1, x2)
    return wrap(mx.where(to_mlx(condition, bool_), to_mlx(x1, dtype), to_mlx(x2, dtype)), dtype)


def _position(find: Callable[..., mx.array], x: Array, axis: int | None, keepdims: bool) -> Array:
    shape = reduced(x.shape, as_axes(axis, x.ndim), keepdims)
    data = mx.flatten(x._mlx()) if axis is None else x._mlx()
    along = as_axis(axis or 0, data.ndim)
    if not data.shape[along]:
        raise ValueError(f"an empty axis has no extreme, and the shape is {x.shape}")
    if not data.size:
        return wrap(mx.zeros(shape, mx.int64))
    data = mx.stop_gradient(data)
    if x._dtype.kind == "c":
        found = _complex_position(find is mx.argmax, data, along)
    else:
        found = find(data, along)
    return wrap(mx.reshape(found, shape).astype(mx.int64))._within(0, data.shape[along] - 1)


def _complex_position(is_largest: bool, data: mx.array, axis: int) -> mx.array:
    """By real parts and then imaginary ones, with any NaN first. Metal has no kernel for it."""
    real, imag = (part if is_largest else -part for part in (mx.real(data), mx.imag(data)))
    is_best = mx.equal(real, mx.max(real, axis, keepdims=True))
    highest = mx.max(mx.where(is_best, imag, -mx.inf), axis, keepdims=True)
    ranks = mx.where(mx.isnan(data), 2, is_best & mx.equal(imag, highest))
    return mx.argmax(ranks, axis)
