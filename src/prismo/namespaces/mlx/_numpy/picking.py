"""Reading and writing the elements that indices or conditions pick."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core._array import Array
from .._core._convert import as_operand, common_dtype, to_array
from .._core._dtypes import bool_
from .._core._shapes import as_axis
from .._manipulation import along
from . import grids
from .arguments import cast_each
from .common import Function, as_array, atomic, check_cast, known, routed, writable, xp
from .grids import as_indices
from .joining import resize
from .shaping import atleast_1d, is_contiguous, ravel

__all__ = """apply_along_axis argwhere choose compress copyto extract fill_diagonal flatnonzero
    place put put_along_axis putmask select take take_along_axis where""".split()


def where(condition: Any, /, *choices: Any) -> Any:
    if len(choices) == 1:
        raise ValueError("where takes both x and y, or neither")
    if choices:
        raise TypeError(f"where takes at most 3 arguments, and was given {len(choices) + 1}")
    return xp.nonzero(condition)


def argwhere(a: Any) -> Any:
    """A row of indices for each element that is not zero."""
    return xp.stack(xp.nonzero(atleast_1d(a)), axis=1)[:, : np.ndim(a)]


def flatnonzero(a: Any) -> Any:
    """The places in the flattened array of the elements that are not zero."""
    return xp.nonzero(ravel(a))[0]


@routed
def take(
    a: Array, indices: Any, axis: int | None = None, out: Any = None, mode: str = "raise"
) -> Any:
    a, axis = along(a if a.ndim else a[None], axis)
    if 0 in a.shape[:axis] + a.shape[axis + 1 :]:
        return xp.empty(a.shape[:axis] + np.shape(indices) + a.shape[axis + 1 :], dtype=a.dtype)
    if mode != "raise":
        indices = as_indices(indices, a.shape[axis], mode, IndexError)
    return xp.take(a, indices, axis=axis)


def take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    return xp.take_along_axis(arr, indices, axis=axis)


@routed
def compress(condition: Array, a: Array, axis: int | None = None, out: Any = None) -> Any:
    """The slices along an axis for which a vector is true."""
    if condition.ndim != 1:
        raise ValueError(f"the condition must be a vector, and has the shape {condition.shape}")
    return take(a, flatnonzero(condition), axis)


def extract(condition: Any, arr: Any) -> Any:
    """The elements for which a condition holds, as a vector."""
    return compress(ravel(condition), arr)


@routed
def select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Any:
    """For each element, the choice that goes with the first condition that holds."""
    if not len(condlist) == len(choicelist) > 0:
        raise ValueError(
            "select needs a choice for each condition, and at least one; it has "
            f"{len(choicelist)} for {len(condlist)}"
        )
    *choices, result = map(as_operand, (*choicelist, default))
    result = xp.asarray(result, dtype=xp.result_type(*choices, result))
    for condition, choice in reversed(list(zip(map(as_array, condlist), choices, strict=True))):
        if condition.dtype != xp.bool:
            raise TypeError(f"a condition must be boolean, not {condition.dtype}")
        result = xp.where(condition, choice, result)
    return result


@routed
def choose(a: Array, choices: Any, out: Any = None, mode: str = "raise") -> Any:
    """For each element, the choice whose number it is."""
    if isinstance(choices, Array | np.ndarray) and choices.ndim == 1 and choices.size:
        return xp.take(choices, as_indices(a, choices.size, mode))
    given = list(map(as_operand, choices))
    if not given:
        raise ValueError("choose needs at least one choice")
    numbers = as_indices(a, len(given), mode)
    return select([numbers == n for n in range(len(given))], given, given[0])


@atomic
def assign_flat(x: Any, key: Any, values: Any) -> None:
    """``x.flat[key] = values``, in which too few values repeat."""
    flat = ravel(writable("the array", x))
    values = to_array(values, x._dtype)
    if values.size > 1:
        values = resize(values, xp.broadcast_to(False, flat.shape)[key].shape)
    if values.size:
        flat[key] = xp.reshape(values, ()) if values.size == 1 else values
        if not is_contiguous(x):
            x[...] = xp.reshape(flat, x.shape)


def put(a: Any, ind: Any, v: Any, mode: str = "raise") -> None:
    """Write values at these places of the flattened array."""
    size = writable("the array", a).size
    places = (
        as_indices(ind, size, mode, IndexError)
        if mode != "raise" or not np.size(ind)
        else as_array(ind)
    )
    assign_flat(a, ravel(places), v)


def _masked_write(a: Any, mask: Any, values: Any) -> tuple[Any, Any]:
    """The mask in the array's shape, and the values in its dtype, which an array must fit."""
    if (mask := to_array(mask, bool_)).size != writable("the array", a).size:
        raise ValueError(f"a mask of shape {mask.shape} does not fit the shape {a.shape}")
    if isinstance(values, Array | np.ndarray) and values.ndim:
        check_cast(values.dtype, a.dtype, "safe")
    return xp.reshape(mask, a.shape), ravel(to_array(values, a._dtype))


@atomic
def putmask(a: Any, /, mask: Any, values: Any) -> None:
    """Where a mask is true, write the value that has the same place. Too few values repeat."""
    mask, values = _masked_write(a, mask, values)
    if values.size:
        a[...] = xp.where(mask, resize(values, a.shape), a)


@atomic
def place(arr: Any, mask: Any, vals: Any) -> None:
    """Where a mask is true, write the values one after the other. Too few values repeat."""
    mask, values = _masked_write(arr, mask, vals)
    if values.size:
        turns = (xp.cumulative_sum(ravel(mask)) - 1) % values.size
        chosen = xp.take(values, turns._within(0, values.size - 1))
        arr[...] = xp.where(mask, xp.reshape(chosen, arr.shape), arr)
    elif known(xp.any(mask)):
        raise ValueError("the mask picks some elements, and there are no values for them")


def put_along_axis(arr: Any, indices: Any, values: Any, axis: int | None) -> None:
    """Write to the elements that `take_along_axis` would read."""
    places = as_array(indices)
    if places._dtype.kind not in "iu":
        raise IndexError(f"indices must be integers, not {places.dtype}")
    if places.ndim != (1 if axis is None else writable("the array", arr).ndim):
        raise ValueError(f"indices of shape {places.shape} do not fit axis {axis} of {arr.shape}")
    if axis is None:
        assign_flat(arr, places, xp.broadcast_to(to_array(values, arr._dtype), places.shape))
        return
    key = list(grids.indices(arr.shape, sparse=True))
    key[as_axis(axis, arr.ndim)] = places
    arr[tuple(key)] = values


@atomic
def copyto(dst: Any, src: Any, casting: str = "same_kind", where: Any = True) -> None:
    """Assign to all of an array, or to the elements for which `where` is true."""
    dtype = writable("dst", dst)._dtype
    if isinstance(operand := as_operand(src), Array):
        (values,) = cast_each([src if isinstance(src, list | tuple) else operand], dtype, casting)
    else:
        check_cast(common_dtype(dst, operand), dtype, casting)
        values = to_array(operand, dtype)
    if where is not True:
        if isinstance(where, Array | np.ndarray):
            check_cast(where.dtype, bool_, "safe")
        values = xp.where(xp.broadcast_to(to_array(where, bool_), dst.shape), values, dst)
    dst[...] = values


def fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    """Write to the main diagonal."""
    if writable("the array", a).ndim < 2 or (a.ndim > 2 and len(set(a.shape)) > 1):
        raise ValueError(f"the shape {a.shape} is neither a matrix's nor a cube's")
    step = sum(a.shape[1] ** n for n in range(a.ndim))
    assign_flat(a, slice(None, None if wrap or a.ndim > 2 else a.shape[1] ** 2, step), val)


def apply_along_axis(func1d: Function, axis: int, arr: Any, *args: Any, **options: Any) -> Any:
    """Call a function for each vector along an axis, and put its results in that axis's place."""
    x = as_array(arr)
    rows = xp.moveaxis(x, axis := as_axis(axis, x.ndim), -1)
    if 0 in rows.shape[:-1]:
        raise ValueError(f"the shape {x.shape} has no vectors along axis {axis}")
    results = xp.stack(
        [as_array(func1d(rows[key], *args, **options)) for key in np.ndindex(rows.shape[:-1])]
    )
    count = results.ndim - 1
    results = xp.reshape(results, rows.shape[:-1] + results.shape[1:])
    return xp.moveaxis(results, tuple(range(-count, 0)), tuple(range(axis, axis + count)))
