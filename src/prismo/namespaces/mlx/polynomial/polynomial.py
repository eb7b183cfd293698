"""Power series, whose coefficients run from the lowest power up."""

from __future__ import annotations

import operator
from typing import Any

from .._core import _styles
from .._core._convert import as_operand
from .._numpy.common import xp
from .._numpy.polynomials import at_least_1d, inexact, together
from .._numpy.scalars import isscalar
from .polyutils import as_series

__all__ = ["polycompanion", "polyval", "polyvalfromroots", "polyvander"]


def _lined_up(x: Any, series: Any, tensor: bool) -> tuple[Any, Any]:
    """The points, and the series with an axis for each of theirs if every pair is wanted."""
    points, series = together(x, series)
    series = inexact(at_least_1d(series))[(..., *[None] * (points.ndim if tensor else 0))]
    return as_operand(x) if isscalar(x) else points, series


def polyval(x: Any, c: Any, tensor: bool = True) -> Any:
    """The values of the series along the first axis of `c`.

    With `tensor` each series is taken at every point, and otherwise the two broadcast.
    """
    x, c = _lined_up(x, c, tensor)
    total = c[-1] + x * 0
    for n in reversed(range(len(c) - 1)):
        total = total * x + c[n]
    return total


def polyvalfromroots(x: Any, r: Any, tensor: bool = True) -> Any:
    """`polyval` for polynomials that are given by their roots."""
    x, r = _lined_up(x, r, tensor)
    if getattr(x, "ndim", 0) >= r.ndim:
        raise ValueError(f"without tensor, x needs fewer axes than the {r.ndim} of r")
    return xp.prod(x - r, axis=0)


def polyvander(x: Any, deg: int) -> Any:
    """The powers of `x` from 0 to `deg`, along a new last axis."""
    if (deg := operator.index(deg)) < 0:
        raise ValueError(f"deg cannot be negative, and is {deg}")
    x = inexact(at_least_1d(*together(x)))[..., None]
    powers = xp.cumulative_prod(xp.broadcast_to(x, (*x.shape[:-1], deg)), axis=-1)
    return xp.concat([x * 0 + 1, powers], axis=-1)


def polycompanion(c: Any) -> Any:
    """The matrix whose eigenvalues are the roots."""
    (c,) = as_series([c])
    if len(c) < 2:
        raise ValueError("a constant has no companion matrix")
    matrix = xp.eye(len(c) - 1, k=-1, dtype=c.dtype)
    matrix[:, -1] -= c[:-1] / c[-1]
    return matrix


def __getattr__(name: str) -> Any:
    raise _styles.missing(__name__, name)
