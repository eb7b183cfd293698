"""Reductions and running totals, with NumPy's options, and their forms that skip NaN."""

from __future__ import annotations

import math
from typing import Any

from .._core._array import Array
from .._core._convert import to_array
from .._core._dtypes import DType, floating, working
from .._core._shapes import Axes
from .._manipulation import along
from .._statistical import above_least, squared_size
from . import ufuncs
from .common import known, routed, xp

__all__ = """all amax amin any argmax argmin count_nonzero cumprod cumsum max mean min nanargmax
    nanargmin nancumprod nancumsum nanmax nanmean nanmin nanprod nanstd nansum nanvar prod ptp std
    sum var""".split()


@routed
def sum(
    a: Array,
    axis: Axes = None,
    dtype: DType | None = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    return ufuncs.reduce(xp.add, a, axis, dtype, None, keepdims, initial, where)


@routed
def prod(
    a: Array,
    axis: Axes = None,
    dtype: DType | None = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    return ufuncs.reduce(xp.multiply, a, axis, dtype, None, keepdims, initial, where)


@routed
def max(
    a: Array,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    return ufuncs.reduce(xp.maximum, a, axis, None, None, keepdims, initial, where)


@routed
def min(
    a: Array,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    return ufuncs.reduce(xp.minimum, a, axis, None, None, keepdims, initial, where)


amax, amin = xp.max, xp.min


@routed
def all(
    a: Array, axis: Axes = None, out: Any = None, keepdims: bool = False, *, where: Any = True
) -> Any:
    return ufuncs.reduce(xp.logical_and, a, axis, None, None, keepdims, None, where)


@routed
def any(
    a: Array, axis: Axes = None, out: Any = None, keepdims: bool = False, *, where: Any = True
) -> Any:
    return ufuncs.reduce(xp.logical_or, a, axis, None, None, keepdims, None, where)


@routed
def argmax(a: Array, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Any:
    return xp.argmax(a, axis=axis, keepdims=keepdims)


@routed
def argmin(a: Array, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Any:
    return xp.argmin(a, axis=axis, keepdims=keepdims)


def count_nonzero(a: Array, axis: Axes = None, *, keepdims: bool = False) -> Any:
    return xp.count_nonzero(a, axis=axis, keepdims=keepdims)


@routed
def ptp(a: Array, axis: Axes = None, out: Any = None, keepdims: bool = False) -> Any:
    """The largest element less the smallest."""
    return xp.max(a, axis=axis, keepdims=keepdims) - xp.min(a, axis=axis, keepdims=keepdims)


@routed
def cumsum(a: Array, axis: int | None = None, dtype: DType | None = None, out: Any = None) -> Any:
    """The running sum along an axis, or of the flattened array."""
    a, axis = along(a if a.ndim else a[None], axis)
    return xp.cumulative_sum(a, axis=axis, dtype=dtype)


@routed
def cumprod(a: Array, axis: int | None = None, dtype: DType | None = None, out: Any = None) -> Any:
    """The running product along an axis, or of the flattened array."""
    a, axis = along(a if a.ndim else a[None], axis)
    return xp.cumulative_prod(a, axis=axis, dtype=dtype)


@routed
def mean(
    a: Array,
    axis: Axes = None,
    dtype: DType | None = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Any:
    x = to_array(a, working(a._dtype if dtype is None else dtype))
    if where is True:
        result = xp.mean(x, axis=axis, keepdims=keepdims)
    else:
        result = sum(x, axis, keepdims=keepdims, where=where) / _count(x, axis, keepdims, where)
    return to_array(result, floating(a._dtype) if dtype is None else dtype)


def _count(x: Array, axis: Axes, keepdims: bool, where: Any) -> Any:
    return xp.count_nonzero(xp.broadcast_to(where, x.shape), axis=axis, keepdims=keepdims)


def _spread(name: str, skips_nan: bool, is_root: bool) -> Any:
    def spread(
        a: Array,
        axis: Axes = None,
        dtype: DType | None = None,
        out: Any = None,
        ddof: float = 0,
        keepdims: bool = False,
        *,
        where: Any = True,
        mean: Array | None = None,
        correction: float | None = None,
    ) -> Any:
        if ddof and correction is not None:
            raise ValueError("ddof and correction are the same thing; give one of them")
        lost = float(ddof if correction is None else correction)
        x = to_array(above_least(a, axis) if mean is None else a, working(a._dtype))
        where = _without_nan(a, where) if skips_nan else where
        if where is True and mean is None:
            result = xp.var(x, axis=axis, correction=lost, keepdims=keepdims)
        else:
            centre = _mean(x, axis, keepdims=True, where=where) if mean is None else mean
            squares = sum(squared_size(x - centre), axis, keepdims=keepdims, where=where)
            freedom = _count(x, axis, keepdims, where) - lost
            result = squares / xp.where(freedom > 0, freedom, math.nan)
        own = xp.finfo(floating(a._dtype)).dtype.dtype
        return to_array(xp.sqrt(result) if is_root else result, own if dtype is None else dtype)

    spread.__name__ = spread.__qualname__ = name
    spread.__doc__ = (
        f"The {'standard deviation' if is_root else 'variance'}{', without NaNs' * skips_nan}."
    )
    return routed(spread)


_mean = mean
var, std = _spread("var", False, False), _spread("std", False, True)
nanvar, nanstd = _spread("nanvar", True, False), _spread("nanstd", True, True)


def _without_nan(a: Array, where: Any) -> Any:
    if a._dtype.kind not in "fc":
        return where
    return ~xp.isnan(a) if where is True else xp.logical_and(~xp.isnan(a), where)


def _filled(a: Array, value: float) -> Any:
    return xp.where(xp.isnan(a), value, a) if a._dtype.kind in "fc" else a


@routed
def nansum(
    a: Array,
    axis: Axes = None,
    dtype: DType | None = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    """The sum, with 0 for each NaN."""
    return sum(_filled(a, 0), axis, dtype, None, keepdims, initial, where)


@routed
def nanprod(
    a: Array,
    axis: Axes = None,
    dtype: DType | None = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    """The product, with 1 for each NaN."""
    return prod(_filled(a, 1), axis, dtype, None, keepdims, initial, where)


@routed
def nancumsum(
    a: Array, axis: int | None = None, dtype: DType | None = None, out: Any = None
) -> Any:
    """The running sum, with 0 for each NaN."""
    return cumsum(_filled(a, 0), axis, dtype)


@routed
def nancumprod(
    a: Array, axis: int | None = None, dtype: DType | None = None, out: Any = None
) -> Any:
    """The running product, with 1 for each NaN."""
    return cumprod(_filled(a, 1), axis, dtype)


@routed
def nanmean(
    a: Array,
    axis: Axes = None,
    dtype: DType | None = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Any:
    """The mean of the elements that are not NaN."""
    return mean(a, axis, dtype, None, keepdims, where=_without_nan(a, where))


def _extreme(
    find: Any, worst: float, a: Array, axis: Axes, keepdims: bool, initial: Any, where: Any
) -> Any:
    result = find(_filled(a, worst), axis, None, keepdims, initial, where)
    if a._dtype.kind not in "fc" or initial is not None:
        return result
    return xp.where(all(xp.isnan(a), axis, None, keepdims), math.nan, result)


@routed
def nanmax(
    a: Array,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    """The largest element that is not NaN."""
    return _extreme(max, -math.inf, a, axis, keepdims, initial, where)


@routed
def nanmin(
    a: Array,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    """The smallest element that is not NaN."""
    return _extreme(min, math.inf, a, axis, keepdims, initial, where)


def _place(find: Any, worst: float, a: Array, axis: int | None, keepdims: bool) -> Any:
    places = find(_filled(a, worst), axis=axis, keepdims=keepdims)
    if a._dtype.kind == "f" and a.size and known(xp.any(xp.all(xp.isnan(a), axis=axis))):
        raise ValueError("a slice has nothing but NaN, and so has no extreme")
    return places


@routed
def nanargmax(a: Array, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Any:
    """The index of the first largest element that is not NaN."""
    return _place(xp.argmax, -math.inf, a, axis, keepdims)


@routed
def nanargmin(a: Array, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Any:
    """The index of the first smallest element that is not NaN."""
    return _place(xp.argmin, math.inf, a, axis, keepdims)
