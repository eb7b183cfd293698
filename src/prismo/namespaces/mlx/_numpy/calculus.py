"""Differences, integrals and interpolation of sampled functions."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._core._array import Array
from .._core._convert import as_operand, common_dtype, to_array
from .._core._dtypes import floating, int64, uint8, working
from .._core._shapes import Axes, as_axes, as_axis
from . import exact
from .common import as_array, at, check_cast, routed, setting, xp
from .elementwise import by_parts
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
    spacings = [exact.precise(h) if np.ndim(h) else as_operand(h) for h in varargs or [1.0]]
    if len(spacings) == 1 and not getattr(spacings[0], "ndim", 0):
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise TypeError(f"gradient takes one step, or a spacing for each of its {len(axes)} axes")
    if edge_order not in (1, 2):
        raise ValueError(f"edge_order is 1 or 2, not {edge_order!r}")
    if f._dtype.kind == "b":
        raise TypeError("gradient is not defined for bool; cast with xp.astype first")
    slopes = [
        _slope(xp.moveaxis(f, n, -1), h, edge_order) for n, h in zip(axes, spacings, strict=True)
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
    h: Any = xp.broadcast_to(as_array(spacing), (length - 1,)) if is_even else exact.steps(spacing)
    across = exact.difference(y[..., 2:], y[..., :-2])

    def chord(n: int) -> Any:
        return exact.difference(y[..., n + 1, None], y[..., n, None]) / h[n]

    if is_even:
        inner = across / (2.0 * spacing)
    else:
        chords, before, after = exact.steps(y) / h, h[:-1], h[1:]
        inner = (chords[..., :-1] * after + chords[..., 1:] * before) / (before + after)
        # With even coordinates a point's own value drops out, even if it is NaN.
        inner = xp.where(xp.all(h == h[0]), across / (2 * h[0]), inner)
    first, last = chord(0), chord(length - 2)
    if edge_order == 2:
        first = first - (chord(1) - first) * (h[0] / (h[0] + h[1]))
        last = last + (last - chord(length - 3)) * (h[-1] / (h[-1] + h[-2]))
    return xp.concat([first, inner, last], axis=-1)


@routed
def trapezoid(y: Array, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    """The integral along an axis, by the trapezoidal rule."""
    axis = as_axis(axis, y.ndim) - y.ndim
    if x is not None:
        along = -1 if (x := exact.precise(x)).ndim == 1 else axis
        dx = xp.diff(x, axis=along) if isinstance(x, Array) else exact.steps(x, along)
        dx = dx[(..., *[None] * (along - axis))]
    dtype, values = floating(common_dtype(y, as_operand(dx))), to_array(y, working(y._dtype))
    later, earlier = (values[at(y.ndim + axis, part)] for part in (slice(1, None), slice(-1)))
    return to_array(xp.sum(dx * (later + earlier) / 2, axis=axis), dtype)


@routed
def interp(
    x: Any, xp: Any, fp: Array, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    """Linear interpolation between points whose coordinates `xp` rise."""
    x, knots = exact.meeting(x, xp)
    if knots.ndim != 1 or knots.shape != fp.shape or not knots.size:
        raise ValueError(
            f"xp and fp must be vectors of one length, not 0, and have the shapes {knots.shape} "
            f"and {fp.shape}"
        )
    if "c" in (x.dtype.kind, knots.dtype.kind):
        raise TypeError("the coordinates of interp must be real")
    if period is not None:
        if not (period := abs(setting("period", period).item())):
            raise ValueError("the period of interp cannot be 0")
        knots, fp = _wrapped(exact.modulo(knots, period), fp, period)
        x, left, right = exact.modulo(x, period), None, None
    fp = exact.simplest(fp)
    if isinstance(x, Array) and isinstance(knots, Array):
        x, knots = exact.simplest(x), exact.simplest(knots)
    ends = [fp[n] if end is None else _end(end, fp) for n, end in ((0, left), (-1, right))]
    return _interpolated(x, knots, fp, ends)


def _end(value: Any, fp: Array) -> Any:
    end = as_array(value)
    if end.ndim or (end._dtype.kind == "c" and fp._dtype.kind != "c"):
        raise TypeError(f"left and right are single numbers like those of fp, unlike {value!r}")
    return end


def _wrapped(knots: Any, values: Any, period: Any) -> tuple[Any, Any]:
    """In order, and with a neighbour from the period before and the one after."""
    library: Any = xp if isinstance(knots, Array) else np
    period = int(period) if exact.is_integer(knots) else period
    order = library.argsort(knots, stable=True)
    knots, values = knots[order], values[order]
    return (
        library.concat([knots[-1:] - period, knots, knots[:1] + period]),
        xp.concat([values[-1:], values, values[:1]]),
    )


def _interpolated(x: Any, knots: Any, values: Any, ends: list[Any]) -> Any:
    last, reached = knots.size - 1, exact.searched(knots, x, "right")
    below = xp.maximum(reached - 1, 0)._within(0, last)
    above = xp.minimum(reached, last)._within(0, last)
    past, short = (exact.difference(x, exact.picked(knots, places, x)) for places in (below, above))
    width = xp.where(below == above, 1.0, past - short)

    def line(heights: Any) -> Any:
        y0, y1 = heights[below], heights[above]
        rise = exact.difference(y1, y0)
        between = y0 + rise * (past / width)
        # One of the two ends may be infinite.
        between = xp.where(xp.isnan(between), y1 + rise * (short / width), between)
        return xp.where((past == 0) | (y0 == y1), y0, between)

    result = by_parts(line, values)
    result = xp.where(
        reached == 0, ends[0], xp.where((reached > last) & (past > 0), ends[1], result)
    )
    return xp.where(xp.isnan(exact.rounded(x)), math.nan, result) if last else result


@routed
def unwrap(
    p: Array, discont: float | None = None, axis: int = -1, *, period: float = math.tau
) -> Any:
    """Add whole periods, so that no step is larger than half of one."""
    if p._dtype.kind == "c":
        raise TypeError("unwrap is for real angles; take xp.angle first")
    steps, half = xp.diff(p, axis=axis), period / 2
    steps = to_array(steps, uint8) if p._dtype.kind == "b" else steps
    dtype = common_dtype(p, as_operand(period))
    if not p.shape[axis]:
        return to_array(p, dtype, copy=True)
    if period > 0 and (dtype.kind in "iu" or (p._dtype.kind == "i" and period % 1 == 0)):
        period = int(period)
        p, steps = to_array(p, int64), to_array(steps, int64)
        turns = xp.sign(steps) * ((xp.abs(steps) + (period - 1) // 2) // period)
    else:
        turns = xp.sign(steps) * xp.ceil(xp.abs(steps) / period - 0.5)
        turns = xp.where(xp.isinf(steps), math.nan, turns)
    turns = xp.where(xp.abs(steps) < (half if discont is None else discont), 0, turns)
    total = xp.cumulative_sum(turns, axis=axis, include_initial=True)
    return to_array(p - total * period, dtype)
