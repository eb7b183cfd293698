"""Other shapes and orders of the same elements. Each is a view where NumPy's is."""

from __future__ import annotations

import operator
from types import SimpleNamespace
from typing import Any

import numpy as np

from .._core._array import Array
from .._core._dtypes import DOUBLES
from .._core._on_host import in_doubles
from .._core._shapes import MAX_LENGTH, Axes, Shape, as_axes, as_axis, as_shape, integers
from .common import Function, as_array, check_order, routed, xp

__all__ = """atleast_1d atleast_2d atleast_3d broadcast_to diagonal expand_dims flip fliplr flipud
    lib moveaxis ndim ravel repeat reshape roll rollaxis rot90 shape size squeeze swapaxes tile
    transpose""".split()


def shape(a: Any) -> Shape:
    """The lengths of an array, or of what converts to one."""
    return a.shape if hasattr(a, "shape") else as_array(a).shape  # type: ignore[no-any-return]


def ndim(a: Any) -> int:
    """The number of axes."""
    return len(shape(a))


def size(a: Any, axis: Axes = None) -> int:
    """The number of elements, in all or along some axes."""
    return int(np.prod([shape(a)[n] for n in as_axes(axis, ndim(a))], dtype=np.int64))


def is_contiguous(x: Array) -> bool:
    if x._dtype in DOUBLES:
        return bool(x._data.flags.c_contiguous)
    run = x._layout().places.as_range() if x.size > 1 else range(0)
    return run is not None and run.step == 1


def in_order(x: Any, order: str | None) -> Any:
    """`x`, unless it does not lie in the order "C" or "F" that is asked for; then a copy."""
    if order is None or (word := check_order(order)) in "AK":
        return x
    if word == "F":
        return x if is_contiguous(x.T) else in_order(x.T, "C").T
    return x if is_contiguous(x) else xp.reshape(xp.reshape(x, (-1,), copy=True), x.shape)


def _reads_backwards(x: Array, order: str | None) -> bool:
    """Whether the first axis is to vary fastest."""
    word = check_order(order)
    return word == "F" or (word in "AK" and not is_contiguous(x) and is_contiguous(x.T))


def reshape(
    a: Any,
    /,
    shape: Any = None,
    order: str = "C",
    *,
    newshape: Any = None,
    copy: bool | None = None,
) -> Any:
    if (shape is None) == (newshape is None):
        raise TypeError("reshape takes one shape")
    lengths, x = integers(newshape if shape is None else shape), xp.asarray(a)
    if _reads_backwards(x, order):
        return xp.reshape(x.T, lengths[::-1], copy=copy).T
    return xp.reshape(x, lengths, copy=copy)


@routed
def ravel(a: Array, order: str = "C") -> Any:
    """The elements as a vector, which is a view if they lie in that order already."""
    if check_order(order) == "K":
        steps = a._layout().places.strides
        a = xp.permute_dims(a, tuple(sorted(range(a.ndim), key=lambda n: -abs(steps[n]))))
    elif _reads_backwards(a, order):
        a = a.T
    return xp.reshape(a, (-1,), copy=not is_contiguous(a))


def transpose(a: Any, axes: Any = None) -> Any:
    """A view with the axes in this order, or reversed."""
    return xp.asarray(a).T if axes is None else xp.permute_dims(a, axes)


def swapaxes(a: Any, axis1: int, axis2: int) -> Any:
    """A view with two axes exchanged."""
    order = list(range(ndim(a)))
    first, second = as_axis(axis1, len(order)), as_axis(axis2, len(order))
    order[first], order[second] = second, first
    return xp.permute_dims(a, tuple(order))


def moveaxis(a: Any, source: Any, destination: Any) -> Any:
    return xp.moveaxis(a, source, destination)


def rollaxis(a: Any, axis: int, start: int = 0) -> Any:
    """A view with an axis moved to just before the one at `start`."""
    count = ndim(a)
    axis, start = as_axis(axis, count), count if start == count else as_axis(start, count)
    return xp.moveaxis(a, axis, start - (axis < start))


def squeeze(a: Any, axis: Any = None) -> Any:
    return xp.squeeze(a, axis)


def expand_dims(a: Any, axis: Any) -> Any:
    return xp.expand_dims(a, axis)


def broadcast_to(array: Any, shape: Any, subok: bool = False) -> Any:
    return xp.broadcast_to(array, shape)


def flip(m: Any, axis: Axes = None) -> Any:
    return xp.flip(m, axis=axis)


def flipud(m: Any) -> Any:
    """A view with the first axis reversed."""
    return xp.flip(m, axis=0)


def fliplr(m: Any) -> Any:
    """A view with the second axis reversed."""
    return xp.flip(m, axis=1)


def rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> Any:
    """A view that is turned by `k` quarters, from the first of the axes towards the second."""
    first, second = as_axes(axes, ndim(m))
    flipped = ((), (second,), (first, second), (first,))[operator.index(k) % 4]
    return swapaxes(xp.flip(m, axis=flipped), first, second) if k % 2 else xp.flip(m, axis=flipped)


def roll(a: Any, shift: Any, axis: Axes = None) -> Any:
    return xp.roll(a, shift, axis=axis)


def repeat(a: Any, repeats: Any, axis: int | None = None) -> Any:
    return xp.repeat(a, repeats, axis=axis)


def tile(A: Any, reps: Any) -> Any:
    return xp.tile(A, reps)


def _at_least(name: str, *keys: Any) -> Function:
    """`keys` has the index that widens an array, by its number of axes."""

    def widened(*arrays: Any) -> Any:
        found = tuple(x[keys[x.ndim]] if x.ndim < len(keys) else x for x in map(xp.asarray, arrays))
        return found[0] if len(found) == 1 else found

    widened.__name__ = widened.__qualname__ = name
    widened.__doc__ = f"A view of each array with at least {len(keys)} axes."
    return widened


atleast_1d = _at_least("atleast_1d", None)
atleast_2d = _at_least("atleast_2d", (None, None), None)
atleast_3d = _at_least("atleast_3d", (None,) * 3, (None, ..., None), (..., None))


def restrided(x: Array, shape: Shape, sources: list[tuple[int, ...]], is_writable: bool) -> Any:
    """A view in which a step along each axis is a step along all of its `sources` in `x`."""
    if 0 in shape:
        return xp.empty(shape, dtype=x.dtype)
    if x._root().size > MAX_LENGTH:
        raise ValueError(f"such a view needs a base of at most {MAX_LENGTH} elements")
    window = x._layout()
    strides = tuple(sum(window.places.strides[n] for n in own) for own in sources)
    return x._view(window.strided(window.places.offset, shape, strides, is_writable))


@routed
def diagonal(a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    """A read-only view of the diagonals, which are its last axis."""
    if a.ndim < 2:
        raise ValueError(f"a diagonal needs at least 2 dimensions, and the shape is {a.shape}")
    offset = operator.index(offset)
    x = xp.moveaxis(a, (axis1, axis2), (-2, -1))[..., max(-offset, 0) :, max(offset, 0) :]
    sources = [*((n,) for n in range(x.ndim - 2)), (-2, -1)]
    return restrided(x, (*x.shape[:-2], min(x.shape[-2:])), sources, False)


def sliding_window_view(
    x: Any, window_shape: Any, axis: Any = None, *, subok: bool = False, writeable: bool = False
) -> Any:
    """A read-only view of every window, along further axes at the end."""
    x, widths = as_array(x), as_shape(window_shape)
    own = np.lib.stride_tricks.sliding_window_view
    if writeable:
        raise ValueError("on the MLX namespace, a view whose elements overlap is read-only")
    if x._dtype in DOUBLES:
        return in_doubles("sliding_window_view", own, x, widths, axis)
    lengths = own(np.broadcast_to(0, x.shape), widths, axis).shape
    axes = range(x.ndim) if axis is None else integers(axis)
    return restrided(x, lengths, [(n,) for n in (*range(x.ndim), *axes)], False)


lib = SimpleNamespace(stride_tricks=SimpleNamespace(sliding_window_view=sliding_window_view))
