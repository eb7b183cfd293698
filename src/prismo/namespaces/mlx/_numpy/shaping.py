"""Other shapes and orders of the same elements. Each is a view where NumPy's is."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from ...._pickles import moved_out
from .. import linalg
from .._core._array import Array
from .._core._convert import to_array
from .._core._dtypes import DOUBLES
from .._core._shapes import Axes, Shape, as_axes, as_axis, as_lengths
from .common import Function, as_array, check_order, routed, xp

__all__ = """atleast_1d atleast_2d atleast_3d broadcast_arrays broadcast_to diagonal expand_dims
    flip fliplr flipud moveaxis ndim ravel repeat reshape roll rollaxis rot90 shape size squeeze
    swapaxes tile transpose""".split()


def shape(a: Any) -> Shape:
    """The lengths of an array, or of what converts to one."""
    if hasattr(a, "shape"):
        return a.shape  # type: ignore[no-any-return]
    try:
        return as_array(a).shape  # type: ignore[no-any-return]
    except (TypeError, OverflowError):  # Strings and other objects have a shape too.
        return tuple(np.shape(a))


def ndim(a: Any) -> int:
    """The number of axes."""
    return len(shape(a))


def size(a: Any, axis: Axes = None) -> int:
    """The number of elements, in all or along some axes."""
    return int(np.prod([shape(a)[n] for n in as_axes(axis, ndim(a))], dtype=np.int64))


def is_contiguous(x: Array) -> bool:
    if x._dtype in DOUBLES:
        return bool(x._held.flags.c_contiguous)
    run = x._layout().places.as_range() if x.size > 1 else range(0)
    return run is not None and run.step == 1


def c_or_f(order: str | None) -> str:
    """An order for which there is no array to take after."""
    if (word := check_order(order)) in "AK":
        raise ValueError(f"order is 'C' or 'F' here, not {order!r}")
    return word


def steps_of(x: Any) -> tuple[int, ...]:
    """The strides in elements, of an array of the namespace's or NumPy's."""
    if isinstance(x, Array) and x._dtype not in DOUBLES:
        return x._layout().places.strides
    values = x._held if isinstance(x, Array) else x
    return tuple(stride // values.itemsize for stride in values.strides)


def _is_packed(x: Any) -> bool:
    return is_contiguous(x) if isinstance(x, Array) else x.flags.c_contiguous


def _is_fortran(x: Any) -> bool:
    return not _is_packed(x) and _is_packed(x.T)


def _outermost_first(word: str, ndim: int, like: Any) -> list[int]:
    """The axes of a new array, from the longest stride to the shortest."""
    axes = list(range(ndim))
    if word in "AK":
        if not isinstance(like, Array | np.ndarray) or _is_packed(like):
            return axes
        if word == "K" and like.ndim != ndim:
            return axes
        if not _is_fortran(like):
            steps = steps_of(like)
            return axes if word == "A" else sorted(axes, key=lambda n: -abs(steps[n]))
    return axes if word == "C" else axes[::-1]


def in_order(x: Any, order: str | None, like: Any = None) -> Any:
    """`x` if it lies in this order, and otherwise a copy that does.

    "K" and "A" take the order from `like`, and without that mean any order.
    """
    if order is None or ((word := check_order(order)) in "AK" and like is None):
        return x
    axes = _outermost_first(word, x.ndim, like)
    if axes == sorted(axes):
        return x if is_contiguous(x) else to_array(x, copy=True)
    if is_contiguous(moved := xp.permute_dims(x, tuple(axes))):
        return x
    packed = in_order(moved, "C")
    return xp.permute_dims(packed, tuple(map(axes.index, range(x.ndim))))._as_owner()


def _in_memory_order(x: Array) -> tuple[int, ...]:
    """The axes as NumPy walks them for "K". One that is broadcast has no say."""
    steps = [abs(step) for step in steps_of(x)]
    axes: list[int] = []
    for axis in reversed(range(x.ndim)):
        place = 0
        for n, other in enumerate(axes if steps[axis] else ()):
            if steps[other] > steps[axis]:
                place = n + 1
            elif steps[other]:
                break
        axes.insert(place, axis)
    return tuple(axes)


def _reads_backwards(x: Array, order: str | None) -> bool:
    """Whether the first axis is to vary fastest."""
    word = check_order(order)
    return word == "F" or (word == "A" and _is_fortran(x))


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
    if check_order(order) == "K":
        raise ValueError("reshape's order is 'C', 'F' or 'A', not 'K'")
    lengths, x = as_lengths(newshape if shape is None else shape), xp.asarray(a)
    if _reads_backwards(x, order):
        return xp.reshape(x.T, lengths[::-1], copy=copy).T
    return xp.reshape(x, lengths, copy=copy)


@routed
def ravel(a: Array, order: str = "C") -> Any:
    """The elements as a vector, which is a view if they lie in that order already."""
    if check_order(order) == "K":
        a = xp.permute_dims(a, _in_memory_order(a))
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


def broadcast_arrays(*args: Any, subok: bool = False) -> Any:
    return xp.broadcast_arrays(*args)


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


@routed
def diagonal(a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    """A read-only view of the diagonals, which are its last axis."""
    if a.ndim < 2:
        raise ValueError(f"a diagonal needs at least 2 dimensions, and the shape is {a.shape}")
    return linalg.diagonal(xp.moveaxis(a, (axis1, axis2), (-2, -1)), offset=offset)


__getattr__ = moved_out(__name__, "sliding_window_view", "..lib.stride_tricks")
