"""Joining arrays, and taking them apart. The parts of a split are views."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...._values.errors import warn
from .._core._array import Array
from .._core._convert import common_dtype, to_array
from .._core._dtypes import as_dtype
from .._core._shapes import Axes, as_axes, as_axis, as_shape
from .._manipulation import along
from .arguments import cast_each, together
from .common import at, indices_from, routed, setting, stored, writable, xp
from .shaping import atleast_1d, atleast_2d, atleast_3d, in_order, is_contiguous, ndim, ravel, shape

__all__ = """append array_split block column_stack concat concatenate delete dsplit dstack hsplit
    hstack insert resize row_stack split stack trim_zeros vsplit vstack""".split()


def _taken(arrays: Any, dtype: Any, casting: str) -> list[Any]:
    return together(arrays) if dtype is None else cast_each(arrays, as_dtype(dtype), casting)


def _joined(join: Any, arrays: Any, axis: Any, out: Any, dtype: Any, casting: str) -> Any:
    if out is not None:
        if dtype is not None:
            raise TypeError("arrays are joined with out= or with dtype=, and not with both")
        dtype = writable("out", out).dtype
    if dtype is None and casting != "same_kind":
        dtype = common_dtype(*together(arrays))
    arrays = _taken(arrays, dtype, casting)
    result = join(arrays, axis=axis)
    return result if out is None else stored(out, result, casting)


def concat(
    arrays: Any,
    /,
    axis: int | None = 0,
    out: Any = None,
    *,
    dtype: Any = None,
    casting: str = "same_kind",
) -> Any:
    return _joined(xp.concat, arrays, axis, out, dtype, casting)


concatenate = xp.concat


def stack(
    arrays: Any, axis: int = 0, out: Any = None, *, dtype: Any = None, casting: str = "same_kind"
) -> Any:
    return _joined(xp.stack, arrays, axis, out, dtype, casting)


def _widened(widen: Any, arrays: Any, dtype: Any = None, casting: str = "same_kind") -> list[Any]:
    return list(map(widen, _taken(arrays, dtype, casting)))


def vstack(tup: Sequence[Any], *, dtype: Any = None, casting: str = "same_kind") -> Any:
    """Join along the first axis. A vector is a row."""
    return concat(_widened(atleast_2d, tup, dtype, casting), 0, dtype=dtype, casting=casting)


def row_stack(tup: Sequence[Any], *, dtype: Any = None, casting: str = "same_kind") -> Any:
    """`vstack`, by the name that NumPy has deprecated."""
    warn("row_stack is deprecated, as in NumPy; use vstack", DeprecationWarning)
    return vstack(tup, dtype=dtype, casting=casting)


def hstack(tup: Sequence[Any], *, dtype: Any = None, casting: str = "same_kind") -> Any:
    """Join along the second axis, or for vectors the first."""
    arrays = _widened(atleast_1d, tup, dtype, casting)
    return concat(arrays, int(bool(arrays) and arrays[0].ndim > 1), dtype=dtype, casting=casting)


def dstack(tup: Sequence[Any]) -> Any:
    """Join along the third axis."""
    return concat(_widened(atleast_3d, tup), 2)


def column_stack(tup: Sequence[Any]) -> Any:
    """Join along the second axis. A vector is a column."""
    return concat([x[:, None] if x.ndim < 2 else x for x in _widened(atleast_1d, tup)], 1)


def block(arrays: Any) -> Any:
    """Join nested lists of blocks: the innermost along the last axis, and so on outwards."""

    def surveyed(part: Any) -> tuple[int, int]:
        """The depth of its lists, and the most axes that a block has."""
        if type(part) is tuple:
            raise TypeError("block takes nested lists, and no tuples")
        if type(part) is not list:
            leaves.append(part)
            return 0, ndim(part)
        found = list(map(surveyed, part))
        if len({depth for depth, _ in found}) != 1:
            raise ValueError("the lists of blocks must not be empty, and must all be as deep")
        return found[0][0] + 1, max(count for _, count in found)

    def joined(part: Any, depth: int) -> Any:
        if depth:
            return xp.concat([joined(each, depth - 1) for each in part], axis=-depth)
        return (x := next(blocks))[(*[None] * (max(sizes) - x.ndim), ...)]

    leaves: list[Any] = []
    sizes = surveyed(arrays)
    blocks = iter(leaves := together(leaves))
    result = xp.asarray(joined(arrays, sizes[0]), copy=None if sizes[0] else True)
    is_fortran = all(is_contiguous(x.T) for x in leaves) and not all(map(is_contiguous, leaves))
    return in_order(result, "F") if is_fortran else result


@routed
def append(arr: Array, values: Array, axis: int | None = None) -> Any:
    """A new array with these values at the end of an axis, or of the flattened array."""
    return xp.concat([arr, values], axis=axis)


@routed
def delete(arr: Array, obj: Any, axis: int | None = None) -> Any:
    """A new array without the slices at these places."""
    arr, axis = along(arr, axis)
    places = obj if isinstance(obj, slice) else _places(obj)
    kept = np.delete(np.arange(arr.shape[axis]), places)
    return in_order(xp.take(arr, indices_from(kept), axis=axis), "A", arr)


def _places(obj: Any) -> Any:
    """Indices or a mask, on the host. An empty list has no dtype, and cannot mean floats."""
    places = setting("obj", obj)
    return places if places.size or hasattr(obj, "dtype") else places.astype(int)


@routed
def insert(arr: Array, obj: Any, values: Any, axis: int | None = None) -> Any:
    """A new array with these values before the slices at these places."""
    (arr, axis), values = along(arr, axis), to_array(values, arr._dtype)
    length = arr.shape[axis]
    places = np.arange(length)[obj] if isinstance(obj, slice) else _places(obj)
    if places.dtype == bool:
        if places.ndim != 1:
            raise ValueError(f"a mask of places must be a vector, and has the shape {places.shape}")
        places = np.flatnonzero(places)
    count = places.size
    if count == 1:  # One place takes any number of slices.
        values = values[(*[None] * (arr.ndim - values.ndim), ...)]
        values = values if places.ndim else xp.moveaxis(values, 0, axis)
        count = values.shape[axis]
    new = xp.broadcast_to(values, (*arr.shape[:axis], count, *arr.shape[axis + 1 :]))
    order = np.insert(np.arange(length), places, length + np.arange(count))
    result = xp.take(xp.concat([arr, new], axis=axis), indices_from(order), axis=axis)
    return in_order(result, "A", arr)


def trim_zeros(filt: Any, trim: str = "fb", axis: Axes = None) -> Any:
    """A view without the slices of zeros at the front and back of some axes. A list stays one."""
    if (ends := trim.lower()) not in ("fb", "bf", "f", "b"):
        raise ValueError(f"trim is 'f', 'b' or 'fb', not {trim!r}")
    # A list is tested before it is rounded, which would make its smallest floats 0.
    filled = to_array(filt != 0 if isinstance(filt, Array) else setting("filt", filt) != 0)
    key = [slice(None)] * filled.ndim
    for n in as_axes(axis, filled.ndim):
        others = tuple(other for other in range(filled.ndim) if other != n)
        used = np.flatnonzero(setting("filt", xp.any(filled, axis=others)))
        first, last = (int(used[0]), int(used[-1]) + 1) if used.size else (0, 0)
        key[n] = slice(first if "f" in ends else 0, last if "b" in ends or not last else None)
    if not key:
        return filt
    if isinstance(filt, list | tuple) and len(key) == 1:
        return filt[key[0]]
    return to_array(filt)[tuple(key)]


@routed
def resize(a: Array, new_shape: Any) -> Any:
    """A new array of this shape, filled with the elements again and again."""
    lengths = as_shape(new_shape)
    if not (a.size and (count := math.prod(lengths))):
        return xp.zeros(lengths, dtype=a.dtype)
    return xp.reshape(xp.tile(ravel(a), (-(-count // a.size),))[:count], lengths)


def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    """Views of the parts between these indices, or of so many parts of nearly one length."""
    x, cuts = xp.asarray(ary), setting("indices_or_sections", indices_or_sections)
    length = x.shape[axis]
    if cuts.ndim:
        ends = [0, *cuts.tolist(), length]
    elif (count := int(cuts)) < 1:
        raise ValueError(f"the number of parts must be at least 1, and is {count}")
    else:
        ends = [n * (length // count) + min(n, length % count) for n in range(count + 1)]
    return [x[at(as_axis(axis, x.ndim), slice(*pair))] for pair in itertools.pairwise(ends)]


def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    """`array_split`, for which a number of parts must divide the length."""
    if not np.ndim(indices_or_sections) and shape(ary)[axis] % int(indices_or_sections):
        raise ValueError(f"a length of {shape(ary)[axis]} is not {indices_or_sections} equal parts")
    return array_split(ary, indices_or_sections, axis)


def _split(ary: Any, cuts: Any, axis: int, least: int) -> list[Any]:
    if ndim(ary) < least:
        raise ValueError(
            f"this split needs at least {least} dimensions, and the shape is {shape(ary)}"
        )
    return split(ary, cuts, min(axis, ndim(ary) - 1))


def vsplit(ary: Any, indices_or_sections: Any) -> list[Any]:
    """`split` along the first axis."""
    return _split(ary, indices_or_sections, 0, 2)


def hsplit(ary: Any, indices_or_sections: Any) -> list[Any]:
    """`split` along the second axis, or for a vector the first."""
    return _split(ary, indices_or_sections, 1, 1)


def dsplit(ary: Any, indices_or_sections: Any) -> list[Any]:
    """`split` along the third axis."""
    return _split(ary, indices_or_sections, 2, 3)
