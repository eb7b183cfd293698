"""Manipulation functions. Those that give a view in NumPy give one here."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import mlx.core as mx
import numpy as np

from ._core._array import Array, wrap
from ._core._convert import beside_doubles, common_dtype, to_array, to_mlx
from ._core._dispatch import routed
from ._core._on_host import on_host
from ._core._shapes import MAX_LENGTH, Axes, Shape, as_axes, as_axis, as_lengths, as_shape, integers
from ._core._sizes import check_addressable, checked_bytes
from ._core._styles import numpy_style
from ._core._window import copied

_ALL = slice(None)


@numpy_style
def broadcast_arrays(*arrays: Array) -> tuple[Array, ...]:
    """Views of the arrays, broadcast against each other."""
    arrays = tuple(beside_doubles(arrays))
    shape = broadcast_shapes(*(x.shape for x in arrays))
    return tuple(x if x.shape == shape else broadcast_to(x, shape) for x in arrays)


def broadcast_shapes(*shapes: Shape) -> Shape:
    """The shape that these shapes broadcast to."""
    return np.broadcast_shapes(*shapes)


@numpy_style
@routed
def broadcast_to(x: Array, /, shape: Shape) -> Array:
    """A read-only view of `x`, stretched to a shape."""
    shape = as_shape(shape)
    pairs = zip(x.shape[::-1], shape[::-1], strict=False)
    if x.ndim > len(shape) or any(n not in (m, 1) for n, m in pairs):
        raise ValueError(f"cannot broadcast shape {x.shape} to {shape}")
    check_addressable(shape, x._dtype.itemsize)
    return x._view(x._layout().broadcast(shape))


@numpy_style
@routed
def concat(arrays: Sequence[Array], /, *, axis: int | None = 0) -> Array:
    """Join arrays along an axis, or flattened."""
    parts = _promoted(arrays)
    if axis is None:
        as_shape(sum(part.size for part in parts))
        parts = [mx.flatten(part) for part in parts]
    elif not parts[0].ndim:
        raise ValueError("0-d arrays have no axis to be joined along; use stack")
    axis = as_axis(axis or 0, parts[0].ndim)
    if len({(x.ndim, x.shape[:axis], x.shape[axis + 1 :]) for x in parts}) > 1:
        raise ValueError(f"cannot join the shapes {[x.shape for x in parts]} along axis {axis}")
    as_shape(sum(part.shape[axis] for part in parts))
    return wrap(mx.concatenate(parts, axis) if len(parts) > 1 else copied(parts[0]))


@numpy_style
@routed
def expand_dims(x: Array, /, axis: int | tuple[int, ...] = 0) -> Array:
    """A view with axes of length 1 at these places of the result."""
    ndim = x.ndim + len(integers(axis))
    axes = as_axes(axis, ndim)
    return x._view(x._layout().select([None if i in axes else _ALL for i in range(ndim)]))


@numpy_style
@routed
def flip(x: Array, /, *, axis: Axes = None) -> Array:
    """A view with these axes reversed."""
    axes = as_axes(axis, x.ndim)
    key = [slice(None, None, -1 if i in axes else 1) for i in range(x.ndim)]
    return x._view(x._layout().select(key))


@numpy_style
@routed
def moveaxis(
    x: Array, source: int | tuple[int, ...], destination: int | tuple[int, ...], /
) -> Array:
    """A view with some axes moved, and the others in their order."""
    old, new = as_axes(source, x.ndim), as_axes(destination, x.ndim)
    if len(old) != len(new):
        raise ValueError(f"source {source} and destination {destination} differ in length")
    moved = dict(zip(new, old, strict=True))
    others = (axis for axis in range(x.ndim) if axis not in old)
    return permute_dims(x, tuple(moved[i] if i in moved else next(others) for i in range(x.ndim)))


@routed
def permute_dims(x: Array, /, axes: tuple[int, ...]) -> Array:
    """A view with the axes in this order."""
    order = as_axes(integers(axes), x.ndim)
    if len(order) != x.ndim:
        raise ValueError(f"axes {axes} are no permutation of the {x.ndim} axes of the array")
    return x._view(x._layout().permute(order))


@numpy_style
@routed
def repeat(x: Array, repeats: int | Array, /, *, axis: int | None = None) -> Array:
    """Repeat each element along an axis, or of the flattened array."""
    data = mx.reshape(x._mlx(), as_shape(x.size)) if axis is None or not x.ndim else x._mlx()
    axis = as_axis(axis or 0, data.ndim)
    if not isinstance(repeats, int | np.integer):
        counts = to_array(repeats)
        if counts.size and counts._dtype.kind not in "biu":
            raise TypeError(f"repeats must be integers, not {counts._dtype}")
        # Only the counts go to the host; the data is gathered on the device.
        sources = on_host("repeat(x, array)", _sources, counts, data.shape[axis])._mlx()
        length = sources.size
    else:
        sources, length = None, data.shape[axis] * as_shape(repeats)[0]
    shape = as_shape((*data.shape[:axis], length, *data.shape[axis + 1 :]))
    if 0 in shape:
        return wrap(mx.zeros(shape, data.dtype))
    if sources is None:
        # Copied, because one repeat, or repeats of one element, are a view to MLX.
        return wrap(copied(mx.repeat(data, length // data.shape[axis], axis)))
    return wrap(mx.take(data, sources, axis))


@numpy_style
@routed
def reshape(x: Array, /, shape: Shape, *, copy: bool | None = None) -> Array:
    """The same elements in another shape: a view where NumPy would give one, or else a copy."""
    if isinstance(copy, str):
        raise ValueError(f"copy is True, False or None, not {copy!r}")
    wanted = as_lengths(shape)
    known = math.prod(n for n in wanted if n != -1)
    if wanted.count(-1) > 1:
        raise ValueError(f"only one length can be -1, and the shape is {wanted}")
    shape = as_shape([x.size // max(known, 1) if n == -1 else n for n in wanted])
    if math.prod(shape) != x.size or (-1 in wanted and not known):
        raise ValueError(f"cannot reshape an array of shape {x.shape} to {wanted}")
    if 0 in shape:
        check_addressable(shape, x._dtype.itemsize)
    if not copy and (window := x._layout().reshape(shape)):
        return x._view(window)
    if copy is not None and not copy:
        raise ValueError(f"cannot reshape this {x.shape} view to {wanted} without a copy")
    return wrap(copied(mx.reshape(x._mlx(), shape)))


@numpy_style
@routed
def roll(x: Array, /, shift: int | tuple[int, ...], *, axis: Axes = None) -> Array:
    """Shift elements along axes, or in the flattened array, and wrap them around."""
    data = mx.flatten(x._mlx()) if axis is None else x._mlx()
    shifts, axes = integers(shift), integers(0 if axis is None else axis)
    (count,) = np.broadcast_shapes(len(shifts), len(axes))
    for i in range(count):
        along = as_axis(axes[i % len(axes)], data.ndim)
        if data.size:
            data = mx.roll(data, shifts[i % len(shifts)] % data.shape[along], along)
    return wrap(mx.reshape(data if count else copied(data), x.shape))


@numpy_style
@routed
def squeeze(x: Array, /, axis: int | tuple[int, ...]) -> Array:
    """A view without these axes, which must have length 1."""
    if axis is None or (not x.ndim and axis in (0, -1)):
        axis = tuple(i for i, n in enumerate(x.shape) if n == 1)
    axes = as_axes(axis, x.ndim)
    if any(x.shape[i] != 1 for i in axes):
        raise ValueError(f"cannot squeeze axis {axis} of shape {x.shape}: its length is not 1")
    return x._view(x._layout().select([0 if i in axes else _ALL for i in range(x.ndim)]))


@numpy_style
@routed
def stack(arrays: Sequence[Array], /, *, axis: int = 0) -> Array:
    """Join arrays of one shape along a new axis."""
    parts = _promoted(arrays)
    if len(shapes := {part.shape for part in parts}) > 1:
        raise ValueError(f"cannot stack arrays of different shapes: {sorted(shapes)}")
    stacked = mx.stack(parts, as_axis(axis, parts[0].ndim + 1))
    return wrap(stacked if len(parts) > 1 else copied(stacked))


@numpy_style
@routed
def tile(x: Array, repetitions: tuple[int, ...], /) -> Array:
    """Repeat the whole array along each axis."""
    counts = as_shape(repetitions)
    lengths = (1,) * (len(counts) - x.ndim) + x.shape
    counts = (1,) * (x.ndim - len(counts)) + counts
    shape = as_shape([n * count for n, count in zip(lengths, counts, strict=True)])
    data = x._mlx()
    return wrap(mx.zeros(shape, data.dtype) if 0 in shape else copied(mx.tile(data, counts)))


@routed
def unstack(x: Array, /, *, axis: int = 0) -> tuple[Array, ...]:
    """The slices along an axis."""
    return tuple(moveaxis(x, axis, 0))


def along(x: Array, axis: int | None) -> tuple[Array, int]:
    """An array and a checked axis. As in NumPy, None stands for the flattened array."""
    return (reshape(x, (-1,)), 0) if axis is None else (x, as_axis(axis, x.ndim))


def strided(x: Array, shape: Shape, steps: tuple[int, ...], is_writable: bool) -> Array:
    """A view that starts where `x` does, and moves through its base by these steps."""
    if 0 not in shape and x._root().size > MAX_LENGTH:
        raise ValueError(f"such a view needs a base of at most {MAX_LENGTH} elements")
    window = x._layout()
    return x._view(window.strided(window.places.offset, shape, steps, is_writable))


def restrided(x: Array, shape: Shape, sources: list[tuple[int, ...]], is_writable: bool) -> Array:
    """A view in which a step along each axis is a step along all of its `sources` in `x`."""
    steps = x._layout().places.strides
    return strided(x, shape, tuple(sum(steps[n] for n in own) for own in sources), is_writable)


def _promoted(arrays: Sequence[Array]) -> list[mx.array]:
    if not arrays:
        raise ValueError("there must be at least one array to join")
    dtype = common_dtype(*{x._dtype: x for x in arrays}.values())
    return [to_mlx(x, dtype) for x in arrays]


def _sources(counts: Any, length: int) -> Any:
    # In floats, because the sum can overflow, and before NumPy fills a huge array in vain.
    total = np.broadcast_to(counts, (length,)).sum(dtype=np.float64)
    checked_bytes(as_shape(int(total)), np.int64().itemsize)
    return np.repeat(np.arange(length), counts.astype(np.int64))
