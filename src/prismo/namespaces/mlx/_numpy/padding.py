"""`pad`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core._array import Array
from .._core._convert import to_array
from .._core._dtypes import DOUBLES, DType, accumulator, int64, working
from .._core._on_host import in_doubles
from .._core._shapes import Shape, as_axis
from .common import Function, as_array, at, indices_from, routed, setting, xp
from .ranges import whole_between
from .shaping import in_order
from .statistics import median

__all__ = ["pad"]

_STATISTICS: dict[str, Any] = {
    "maximum": xp.max,
    "minimum": xp.min,
    "mean": xp.mean,
    "median": median,
}
_OPTIONS = {
    **dict.fromkeys(_STATISTICS, "stat_length"),
    **dict.fromkeys(("reflect", "symmetric"), "reflect_type"),
    **dict.fromkeys(("edge", "empty", "wrap")),
    "constant": "constant_values",
    "linear_ramp": "end_values",
}


def pad(array: Any, pad_width: Any, mode: Any = "constant", **options: Any) -> Any:
    """A new array with a border before and after each axis.

    `mode` is one of NumPy's names, or a function that fills in the border of each vector.
    """
    x = as_array(array)
    widths = _widths(pad_width, x.ndim)
    if callable(mode):
        return _by_function(pad(x, widths), widths, mode, options)
    if mode not in _OPTIONS:
        raise ValueError(f"mode is a function or one of {sorted(_OPTIONS)}, not {mode!r}")
    if unknown := options.keys() - {_OPTIONS[mode]}:
        raise ValueError(f"the mode {mode!r} takes no {min(unknown)}=")
    if not x.ndim:
        return xp.asarray(x, copy=True)
    if x._dtype in DOUBLES:
        return in_doubles("pad", np.pad, x, widths, mode, **options)
    return in_order(_padded(x, widths.tolist(), mode, [*options.values()]), "A", x)


def _widths(given: Any, ndim: int) -> NDArray[Any]:
    """A pair for each axis."""
    if isinstance(given, dict):
        pairs = np.zeros((ndim, 2), int)
        for axis, own in given.items():
            pairs[as_axis(axis, ndim)] = _widths(own, 1)
        return pairs
    widths = setting("pad_width", given)
    if widths.dtype.kind not in "iu":
        raise TypeError(f"pad_width must be integers, not {given!r}")
    if (widths < 0).any():
        raise ValueError(f"pad_width cannot be negative, and is {given}")
    return np.broadcast_to(widths, (ndim, 2))


def _by_function(x: Any, widths: NDArray[Any], fill: Function, options: dict[str, Any]) -> Any:
    for axis, pair in enumerate(widths.tolist()):
        vectors = xp.moveaxis(x, axis, -1)
        for key in np.ndindex(vectors.shape[:-1]):
            fill(vectors[(*key, ...)], tuple(pair), axis, options)
    return x


@routed
def _padded(array: Array, widths: list[list[int]], mode: str, given: list[object]) -> Array:
    x, option = array, given[0] if given else None
    if mode in _STATISTICS:
        option = _stat_lengths(option, x.shape, mode)
    for axis, pair in enumerate(widths):
        if not any(pair):
            continue
        if not x.shape[axis] and mode not in ("constant", "empty"):
            raise ValueError(f"axis {axis} is empty, so only the mode 'constant' can extend it")
        if mode in ("reflect", "symmetric") and option == "odd" and x.shape[axis] > 1:
            x = _turned_over(x, axis, pair, mode == "reflect")
        else:
            before, after = (_side(x, axis, side, pair[side], mode, option) for side in (0, 1))
            x = xp.concat([before, x, after], axis=axis)
    return to_array(x, copy=True) if x is array else x


def _stat_lengths(given: Any, shape: Shape, mode: str) -> NDArray[Any]:
    """For each end of each axis, how many elements its statistic is of."""
    if given is None:
        return np.repeat(shape, 2).reshape(-1, 2)
    counts = np.broadcast_to(np.round(setting("stat_length", given)).astype(int), (len(shape), 2))
    if (counts < (least := int(mode in ("maximum", "minimum")))).any():
        raise ValueError(f"stat_length must be at least {least}, and is {given}")
    return counts


def _statistic(x: Any, axis: int, mode: str) -> Any:
    count = x.shape[axis]
    if x._dtype.kind not in "iu" or mode not in ("mean", "median") or not count:
        return to_array(_STATISTICS[mode](x, axis=axis, keepdims=True), x._dtype)
    if mode == "median":
        x = xp.sort(x, axis=axis)[at(axis, slice((count - 1) // 2, count // 2 + 1))]
        count = x.shape[axis]
    # In integers, since float32 has too few digits; and in two parts, which cannot overflow.
    wide = to_array(x, accumulator(x._dtype))
    whole, rest = (xp.sum(part, axis=axis, keepdims=True) for part in divmod(wide, count))
    whole, twice = whole + rest // count, 2 * (rest % count)
    return to_array(whole + (twice + whole % 2 > count), x._dtype)  # A half goes to the even one.


def _side(x: Any, axis: int, side: int, width: int, mode: str, option: Any) -> Any:
    length, shape = x.shape[axis], (*x.shape[:axis], width, *x.shape[axis + 1 :])
    edge = x[at(axis, slice(-1, None) if side else slice(1))]
    if mode in ("reflect", "symmetric", "wrap"):
        period = {"wrap": length, "symmetric": 2 * length, "reflect": max(2 * length - 2, 1)}[mode]
        places = (np.arange(width) + (length if side else -width)) % period
        mirrored = period - places - (mode == "symmetric")
        return xp.take(x, indices_from(np.where(places < length, places, mirrored)), axis=axis)
    if mode == "edge":
        return xp.broadcast_to(edge, shape)
    if mode in _STATISTICS:
        count = min(int(option[axis, side]), length)
        part = x[at(axis, slice(length - count, None) if side else slice(count))]
        return xp.broadcast_to(_statistic(part, axis, mode), shape)
    ends = 0 if option is None else option
    if mode != "linear_ramp":
        return xp.broadcast_to(_for_end(ends, x._dtype, x.ndim, axis, side), shape)
    steps = xp.arange(width)[:: -1 if side else 1][(..., *[None] * (x.ndim - 1 - axis))]
    if x._dtype.kind in "iu":
        end = np.broadcast_to(setting("end_values", ends), (x.ndim, 2))[axis, side].item()
        extra = to_array(xp.floor((width - steps) * (end % 1)), int64)
        return to_array(whole_between(math.floor(end), edge, steps, width, extra), x._dtype)
    value = _for_end(ends, working(x._dtype), x.ndim, axis, side)
    return to_array(value + steps * (edge - value) / max(width, 1), x._dtype)


def _for_end(values: Any, dtype: DType, ndim: int, axis: int, side: int) -> Any:
    return xp.broadcast_to(to_array(values, dtype), (ndim, 2))[axis, side]


def _turned_over(x: Any, axis: int, widths: list[int], skips_edge: bool) -> Any:
    """Reflected through each end's value, a whole array at a time."""
    most = x.shape[axis] - skips_edge
    for left in widths:
        x = xp.flip(x, axis=axis)
        while left:
            count, last = min(left, most), x.shape[axis] - skips_edge
            mirrored = xp.flip(x[at(axis, slice(last - count, last))], axis=axis)
            new = to_array(2 * x[at(axis, slice(-1, None))] - mirrored, x._dtype)
            x, left = xp.concat([x, new], axis=axis), left - count
    return to_array(x, copy=True)
