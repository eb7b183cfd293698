"""Differences, integrals and interpolation of sampled functions."""

from __future__ import annotations

import math
from typing import Any

from .._core._array import Array
from .._core._convert import as_operand, common_dtype, to_array
from .._core._dtypes import float32, floating, int64, working
from .._core._shapes import Axes, as_axes, as_axis
from .._statistical import above_least
from .common import as_array, at, check_cast, routed, xp
from .polynomials import polyval as polyval  # Stored pickles look for it here.
from .shaping import ravel

__all__ = "diff ediff1d gradient interp trapezoid unwrap".split()


def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    return xp.diff(a, axis=axis, n=n, prepend=prepend, append=append)


@routed
def ediff1d(ary: Array, to_end: Array | None = None, to_begin: Array | None = None) -> Any:
    """The differences of neighbours in the flattened array, with any values before and after."""
    flat = ravel(ary)
    parts = [x for x in (to_begin, flat[1:] - flat[:-1], to_end) if x is not None]
    for x in parts:
        check_cast(x.dtype, ary.dtype, "same_kind")
    return xp.concat([to_array(x, ary._dtype) for x in parts], axis=None)


@routed
def gradient(f: Array, *varargs: Any, axis: Axes = None, edge_order: int = 1) -> Any:
    """The derivative along each axis, from a step or the coordinates for each."""
    axes = as_axes(axis, f.ndim)
    spacings = list(map(as_operand, varargs or [1.0]))
    if len(spacings) == 1 and not getattr(spacings[0], "ndim", 0):
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise TypeError(f"gradient takes one step, or a spacing for each of its {len(axes)} axes")
    if edge_order not in (1, 2):
        raise ValueError(f"edge_order is 1 or 2, not {edge_order!r}")
    if f._dtype.kind == "b":
        raise TypeError("gradient is not defined for bool; cast with xp.astype first")
    slopes = [
        _slope(xp.moveaxis(to_array(above_least(f, n), working(f._dtype)), n, -1), h, edge_order)
        for n, h in zip(axes, spacings, strict=True)
    ]
    found = tuple(
        to_array(xp.moveaxis(x, -1, n), floating(f._dtype))
        for x, n in zip(slopes, axes, strict=True)
    )
    return found[0] if len(found) == 1 else found


def _slope(y: Any, spacing: Any, edge_order: int) -> Any:
    """Along the last axis: that of the parabola through each point and its neighbours."""
    length, is_even = y.shape[-1], not getattr(spacing, "ndim", 0)
    if not is_even and spacing.shape != (length,):
        raise ValueError(f"coordinates of shape {spacing.shape} do not fit a length of {length}")
    if length <= edge_order:
        raise ValueError(
            f"edge_order={edge_order} needs {edge_order + 1} points, and an axis has {length}"
        )
    if is_even:
        h: Any = xp.broadcast_to(as_array(spacing), (length - 1,))
    else:  # Large integers, such as times, are subtracted before they are rounded.
        h = to_array(
            xp.diff(to_array(spacing, float32 if spacing._dtype.kind == "f" else int64)), float32
        )

    def chord(n: int) -> Any:
        return (y[..., n + 1, None] - y[..., n, None]) / h[n]

    if is_even:
        inner = (y[..., 2:] - y[..., :-2]) / (2 * spacing)
    else:
        chords, before, after = xp.diff(y) / h, h[:-1], h[1:]
        inner = (chords[..., :-1] * after + chords[..., 1:] * before) / (before + after)
        # With even coordinates a point's own value drops out, even if it is NaN.
        inner = xp.where(xp.all(h == h[0]), (y[..., 2:] - y[..., :-2]) / (2 * h[0]), inner)
    first, last = chord(0), chord(length - 2)
    if edge_order == 2:
        first = first - (chord(1) - first) * (h[0] / (h[0] + h[1]))
        last = last + (last - chord(length - 3)) * (h[-1] / (h[-1] + h[-2]))
    return xp.concat([first, inner, last], axis=-1)


@routed
def trapezoid(y: Array, x: Array | None = None, dx: Any = 1.0, axis: int = -1) -> Any:
    """The integral along an axis, by the trapezoidal rule."""
    axis = as_axis(axis, y.ndim) - y.ndim
    if x is not None:
        dx = xp.diff(x)[(..., *[None] * (-1 - axis))] if x.ndim == 1 else xp.diff(x, axis=axis)
    dtype, values = floating(common_dtype(y, as_operand(dx))), to_array(y, working(y._dtype))
    later, earlier = (values[at(y.ndim + axis, part)] for part in (slice(1, None), slice(-1)))
    return to_array(xp.sum(dx * (later + earlier) / 2, axis=axis), dtype)


@routed
def interp(
    x: Array, xp: Array, fp: Array, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    """Linear interpolation between points whose coordinates `xp` rise."""
    if xp.ndim != 1 or xp.shape != fp.shape or not xp.size:
        raise ValueError(
            f"xp and fp must be vectors of one length, not 0, and have the shapes {xp.shape} "
            f"and {fp.shape}"
        )
    if "c" in (x._dtype.kind, xp._dtype.kind):
        raise TypeError("the coordinates of interp must be real")
    if period == 0:
        raise ValueError("the period of interp cannot be 0")
    if period is None and x._dtype.kind in "iu" and xp._dtype.kind in "iu":
        start = to_array(xp[0], int64)  # Times would not survive rounding to float32.
        x, xp = to_array(x, int64) - start, to_array(xp, int64) - start
    points = to_array(xp, float32), to_array(fp, working(fp._dtype))
    if period is not None:
        return _interpolated(x % abs(period), *_wrapped(*points, abs(period)), None, None)
    return _interpolated(to_array(x, float32), *points, left, right)


def _wrapped(knots: Any, values: Any, period: Any) -> tuple[Any, Any]:
    order = xp.argsort(knots % period)
    knots, values = (knots % period)[order], values[order]
    return xp.concat([knots[-1:] - period, knots, knots[:1] + period]), xp.concat(
        [values[-1:], values, values[:1]]
    )


def _interpolated(x: Any, knots: Any, values: Any, left: Any, right: Any) -> Any:
    last = knots.size - 1
    below = xp.clip(xp.searchsorted(knots, x, side="right") - 1, 0, last)._within(0, last)
    above = xp.minimum(below + 1, last)._within(0, last)
    x0, y0, y1 = knots[below], values[below], values[above]
    slope = (y1 - y0) / ((x1 := knots[above]) - x0)
    between = slope * (x - x0) + y0
    between = xp.where(xp.isnan(between), slope * (x - x1) + y1, between)  # From an infinity.
    result = xp.where((x == x0) | (y0 == y1), y0, between)
    result = xp.where(x < knots[0], values[0] if left is None else left, result)
    result = xp.where(x > knots[-1], values[-1] if right is None else right, result)
    return xp.where(xp.isnan(x), math.nan, result) if last else result


@routed
def unwrap(
    p: Array, discont: float | None = None, axis: int = -1, *, period: float = math.tau
) -> Any:
    """Add whole periods, so that no step is larger than half of one."""
    steps, half = xp.diff(p, axis=axis), period / 2
    turns = xp.where(
        xp.abs(steps) < (half if discont is None else discont),
        0,
        xp.sign(steps) * xp.ceil(xp.abs(steps) / period - 0.5),
    )
    if not p.shape[axis]:
        return p * period
    total = xp.cumulative_sum(turns, axis=axis, include_initial=True)
    return to_array(p - total * period, common_dtype(p, period))
