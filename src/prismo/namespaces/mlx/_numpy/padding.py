"""`pad`."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core._array import Array
from .._core._convert import to_array
from .._core._dtypes import working
from .common import at, indices_from, routed, setting, xp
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


@routed
def pad(array: Array, pad_width: Any, mode: str = "constant", **options: Any) -> Any:
    """A new array with a border before and after each axis, in any of NumPy's named modes."""
    widths = setting("pad_width", pad_width)
    if widths.dtype.kind not in "iu":
        raise TypeError(f"pad_width must be integers, not {pad_width!r}")
    if (widths < 0).any():
        raise ValueError(f"pad_width cannot be negative, and is {pad_width}")
    if mode not in _OPTIONS:
        raise ValueError(f"mode is one of {', '.join(sorted(_OPTIONS))}, not {mode!r}")
    if unknown := options.keys() - {_OPTIONS[mode]}:
        raise ValueError(f"the mode {mode!r} takes no {min(unknown)}=")
    x, option = array, next(iter(options.values()), None)
    for axis, pair in enumerate(np.broadcast_to(widths, (array.ndim, 2)).tolist()):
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
        count = (
            length
            if option is None
            else np.broadcast_to(setting("stat_length", option), (x.ndim, 2))[axis, side]
        )
        if count < 1:
            raise ValueError(f"stat_length must be at least 1, and is {count}")
        value = _STATISTICS[mode](
            x[at(axis, slice(-count, None) if side else slice(count))], axis=axis, keepdims=True
        )
        return xp.broadcast_to(
            to_array(xp.round(value) if x._dtype.kind in "iu" else value, x._dtype), shape
        )
    dtype = x._dtype if mode != "linear_ramp" else working(x._dtype)
    value = xp.broadcast_to(to_array(0 if option is None else option, dtype), (x.ndim, 2))[
        axis, side
    ]
    if mode != "linear_ramp":
        return xp.broadcast_to(value, shape)
    steps = xp.arange(width)[:: -1 if side else 1][(..., *[None] * (x.ndim - 1 - axis))]
    ramp = value + steps * (edge - value) / max(width, 1)
    return to_array(xp.floor(ramp) if x._dtype.kind in "iu" else ramp, x._dtype)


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
