"""A ufunc's methods that go along an axis. Each takes the function first."""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any

import numpy as np

from .._core._array import Array
from .._core._convert import as_scalar, to_array, unrounded
from .._core._dtypes import DOUBLES, DType, as_dtype, int64, promote
from .._core._on_host import in_doubles
from .._core._shapes import as_axes, reduced
from .common import Function, as_array, known, stored, writable, xp
from .common import at as along
from .depositing import ASSOCIATIVE, doublings
from .ufuncs import as_mask, check_binary, reducing_dtype


def _skipping_nan(find: Function, worst: float) -> Function:
    def extreme(x: Any, axis: Any) -> Any:
        if x._dtype.kind not in "fc":
            return find(x, axis=axis)
        is_nan = xp.isnan(x)
        filled = xp.where(is_nan, complex(worst, worst) if x._dtype.kind == "c" else worst, x)
        return xp.where(xp.all(is_nan, axis=axis), math.nan, find(filled, axis=axis))

    return extreme


_WHOLE: dict[str, Function] = {
    "add": lambda x, axis: xp.sum(x, axis=axis, dtype=x.dtype),
    "multiply": lambda x, axis: xp.prod(x, axis=axis, dtype=x.dtype),
    "maximum": xp.max,
    "minimum": xp.min,
    "fmax": _skipping_nan(xp.max, -math.inf),
    "fmin": _skipping_nan(xp.min, math.inf),
    "logical_and": xp.all,
    "logical_or": xp.any,
}
_RUNNING = {"add": xp.cumulative_sum, "multiply": xp.cumulative_prod}


def _prepared(function: Any, method: str, array: Any, dtype: Any, out: Any) -> tuple[Array, Any]:
    """The array in the dtype in which a function goes through it, and the output if any."""
    check_binary(function, method)
    if type(out) is tuple:
        if len(out) != 1:
            raise ValueError(f"{method} has one result, and out has {len(out)} entries")
        (out,) = out
    x = as_array(array)
    chosen = _chosen(function, x._dtype, None if dtype is None else as_dtype(dtype))
    if out is not None and out is not ...:
        wider = writable("out", out)._dtype
        if dtype is None and wider.kind in "fc" and chosen.kind != "b":
            is_exact = chosen.kind in "iu" and wider not in DOUBLES
            chosen = chosen if is_exact else _chosen(function, promote(chosen, wider), None)
    return to_array(unrounded(array, x) if chosen in DOUBLES else x, chosen), out


_chosen = functools.cache(reducing_dtype)


def _delivered(result: Any, out: Any) -> Any:
    if out is ...:
        return result[...]
    if out is None:
        return as_scalar(result)
    return stored(out, result, "unsafe")


def _in_doubles(function: Function, method: str, x: Array, *args: Any, **options: Any) -> Any:
    own = getattr(getattr(np, function.__name__), method)
    return in_doubles(f"{function.__name__}.{method}", own, x, *args, **options)


def reduce(
    function: Any,
    /,
    array: Any,
    axis: Any = 0,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    name, (x, out) = function.__name__, _prepared(function, "reduce", array, dtype, out)
    axes = as_axes(None if not x.ndim and axis in (0, -1) else axis, x.ndim)
    mask = None if where is True else xp.broadcast_to(as_mask(where), x.shape)
    first = None if initial is None else _single(initial, x._dtype)
    if x._dtype in DOUBLES:
        options = {k: v for k, v in {"initial": first, "where": mask}.items() if v is not None}
        return _delivered(
            _in_doubles(function, "reduce", x, axes, keepdims=keepdims, **options), out
        )
    shape, count = reduced(x.shape, axes, keepdims), math.prod(x.shape[n] for n in axes)
    if len(axes) > 1 and name not in ASSOCIATIVE:
        raise ValueError(f"{name} depends on the order, so it can reduce only one axis")
    identity = None
    if function.identity is not None and (mask is not None or not count or name not in _WHOLE):
        # That of `bitwise_and` is -1 for unsigned integers too.
        identity = to_array(np.asarray(function.identity).astype(x._dtype))
    if first is None and identity is None and (mask is not None or not count):
        raise ValueError(f"{name} has no identity, so this reduction needs initial=")
    start = identity if first is None else first
    if not count:
        result = xp.full(shape, start)
    elif name in ASSOCIATIVE:
        x = x if mask is None else xp.where(mask, x, start if identity is None else identity)
        result = _in_a_tree(function, x, axes)
        if first is not None or (start is not None and name not in _WHOLE):
            result = function(start, result)
    else:
        result = _in_turn(function, x, axes, start, mask)
    return _delivered(result if result.shape == shape else xp.reshape(result, shape), out)


def _single(initial: Any, dtype: DType) -> Array:
    if np.ndim(initial):
        error = ValueError if hasattr(initial, "shape") else TypeError  # As in NumPy.
        raise error(f"initial must be one number, and has the shape {np.shape(initial)}")
    return to_array(initial, dtype)


def _rows(x: Any, axes: tuple[int, ...]) -> Any:
    """With the axes as one, in front."""
    kept = [n for axis, n in enumerate(x.shape) if axis not in axes]
    rows = xp.moveaxis(x, axes, tuple(range(len(axes))))
    return xp.reshape(rows, (math.prod(rows.shape[: len(axes)]), *kept))


def _in_a_tree(function: Function, x: Any, axes: tuple[int, ...]) -> Any:
    if (whole := _WHOLE.get(function.__name__)) is not None:
        return whole(x, axis=axes)
    rows = _rows(x, axes)
    while half := len(rows) // 2:
        rows = xp.concat([function(rows[:half], rows[half : 2 * half]), rows[2 * half :]])
    return to_array(rows[0], copy=True)


def _in_turn(function: Function, x: Any, axes: tuple[int, ...], first: Any, mask: Any) -> Any:
    rows = _rows(x, axes)
    masks: Any = None if mask is None else _rows(mask, axes)
    result, rows = (rows[0], rows[1:]) if first is None else (first, rows)
    if function.__name__ == "subtract":
        return result - reduce(xp.add, rows, dtype=x._dtype, where=True if mask is None else masks)
    if not len(rows):
        return to_array(result, copy=True)
    for n, row in enumerate(rows):
        if mask is None:
            result = function(result, row)
        else:
            result = xp.where(masks[n], function(result, row, where=masks[n]), result)
    return result


def _one_axis(method: str, axis: Any, ndim: int) -> int:
    if not ndim:
        raise TypeError(f"a 0-d array has no axis for {method} to go along")
    if len(axes := as_axes(axis, ndim)) != 1:
        raise ValueError(f"{method} goes along one axis, and was given {axes}")
    return axes[0]


def accumulate(
    function: Function, /, array: Any, axis: int = 0, dtype: Any = None, out: Any = None
) -> Any:
    name, (x, out) = function.__name__, _prepared(function, "accumulate", array, dtype, out)
    axis = _one_axis("accumulate", axis, x.ndim)
    if x._dtype in DOUBLES:
        x = _in_doubles(function, "accumulate", x, axis)
    elif name in _RUNNING:
        x = _RUNNING[name](x, axis=axis, dtype=x.dtype)
    elif name == "subtract":
        terms = xp.concat([x[along(axis, slice(1))], -x[along(axis, slice(1, None))]], axis=axis)
        x = xp.cumulative_sum(terms, axis=axis, dtype=x.dtype)
    elif name in ASSOCIATIVE or not x.size:
        x = to_array(x, copy=True)
        for gap in doublings(x.shape[axis]):
            later, earlier = x[along(axis, slice(gap, None))], x[along(axis, slice(-gap))]
            x = xp.concat([x[along(axis, slice(gap))], function(earlier, later)], axis=axis)
    else:
        x = xp.stack(list(itertools.accumulate(xp.unstack(x, axis=axis), function)), axis=axis)
    return _delivered(x, out)


def reduceat(
    function: Function,
    /,
    array: Any,
    indices: Any,
    axis: int = 0,
    dtype: Any = None,
    out: Any = None,
) -> Any:
    x, out = _prepared(function, "reduceat", array, dtype, out)
    axis = _one_axis("reduceat", axis, x.ndim)
    starts = to_array(indices, None if hasattr(indices, "dtype") else int64)
    if starts._dtype.kind not in "biu":
        raise TypeError(f"the indices of reduceat must be integers, not {starts.dtype}")
    if starts.ndim != 1:
        raise ValueError(f"the indices of reduceat must be a vector, not of shape {starts.shape}")
    starts = to_array(starts, int64)
    if x._dtype in DOUBLES:
        return _delivered(_in_doubles(function, "reduceat", x, starts, axis), out)
    rows, longest = xp.moveaxis(x, axis, 0), x.shape[axis]
    if not starts.size:
        return _delivered(to_array(x[along(axis, slice(0))], copy=True), out)
    if (found := known(starts)) is not None:
        if (outside := found[(found < 0) | (found >= len(rows))]).size:
            raise IndexError(f"index {outside[0]} is out of bounds for a length of {len(rows)}")
        longest = int(np.diff(found, append=len(rows)).max())
    ends = xp.concat([starts[1:], xp.full(1, len(rows))])
    result, rest = _picked(rows, starts), (starts + 1, ends)
    if function.__name__ in ASSOCIATIVE:
        result = _with_spans(function, result, rows, *rest, longest)
    elif function.__name__ == "subtract":
        result = result - _with_spans(xp.add, xp.zeros_like(result), rows, *rest, longest)
    else:
        for step in range(1, longest):
            result = _with_row(function, result, rows, starts + step, starts + step < ends)
    return _delivered(to_array(xp.moveaxis(result, 0, axis), x._dtype, copy=True), out)


def _picked(rows: Any, places: Any) -> Any:
    last = len(rows) - 1
    return rows[xp.minimum(xp.maximum(places, 0), last)._within(0, last)]


def _with_row(function: Function, result: Any, rows: Any, places: Any, is_due: Any) -> Any:
    is_due = is_due[(..., *[None] * (rows.ndim - 1))]
    return xp.where(is_due, function(result, _picked(rows, places), where=is_due), result)


def _with_spans(
    function: Function, result: Any, rows: Any, low: Any, high: Any, longest: int
) -> Any:
    """Each result, combined with ``rows[low:high]``.

    The rows are combined in pairs, those in pairs again, and so on. A span takes at most one from
    each end at each level, so the work does not grow with its length, and a sum does not drift.
    """
    for level in range((longest - 1).bit_length()):
        if level:
            rows = function(rows[:-1:2], rows[1::2])
        result = _with_row(function, result, rows, low, (low < high) & (low & 1 == 1))
        result = _with_row(function, result, rows, high - 1, (low < high) & (high & 1 == 1))
        low, high = (low + 1) >> 1, high >> 1
    return result
