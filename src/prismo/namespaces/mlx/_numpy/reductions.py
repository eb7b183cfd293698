"""Reductions and running totals, with NumPy's options, and their forms that skip NaN."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...._values.errors import warn
from .._core._array import Array
from .._core._convert import to_array, unrounded
from .._core._dtypes import (
    DOUBLES,
    DType,
    accumulator,
    as_dtype,
    float16,
    float32,
    floating,
    int64,
    promote,
    working,
)
from .._core._shapes import Axes, as_axes, as_axis, integers
from .._manipulation import along
from .._statistical import NO_FREEDOM, above_least, integer_total, squared_size
from . import exact, folding
from .common import Function, as_array, check_cast, known, routed, stored, writable, xp
from .elementwise import fmax, fmin
from .ufuncs import as_mask

__all__ = """all amax amin any apply_over_axes argmax argmin count_nonzero cumprod cumsum
    cumulative_prod cumulative_sum max mean min nanargmax nanargmin nancumprod nancumsum nanmax
    nanmean nanmin nanprod nanstd nansum nanvar prod ptp std sum var""".split()


def minding_out(adjust: Callable[[Array, DType], Array]) -> Callable[[Function], Function]:
    """For a function whose ``out=`` bears on the work: `adjust` checks or casts the array."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        place = list(signature.parameters).index("out")

        @functools.wraps(function)
        def call(*args: Any, **options: Any) -> Any:
            if (out := args[place] if len(args) > place else options.get("out")) is None:
                return function(*args, **options)
            bound = signature.bind(*args, **options)
            given = bound.arguments["a"]
            a = adjust(as_array(given), writable("out", out)._dtype)
            bound.arguments["a"] = unrounded(given, a) if a._dtype in DOUBLES else a
            return function(*bound.args, **bound.kwargs)

        return call

    return decorate


def widened(a: Array, out: DType) -> Array:
    """An output of more precision gets a result of that precision."""
    if out.kind not in "fc" or np.finfo(out).bits <= np.finfo(floating(a._dtype)).bits:
        return a
    return to_array(a, promote(a._dtype, np.finfo(out).dtype))


def _check_room_for_nan(a: Array, dtype: DType | None) -> None:
    if a._dtype.kind in "fc" and dtype is not None and dtype.kind not in "fc":
        raise TypeError(f"the result for {a.dtype} may be NaN, which {dtype} cannot hold")


def _with_room_for_nan(a: Array, out: DType) -> Array:
    _check_room_for_nan(a, out)
    return widened(a, out)


def _for_indices(a: Array, out: DType) -> Array:
    check_cast(out, int64, "safe")
    return a


def sum(
    a: Any,
    axis: Axes = None,
    dtype: DType | None = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    return folding.reduce(xp.add, a, axis, dtype, out, keepdims, initial, where)


def prod(
    a: Any,
    axis: Axes = None,
    dtype: DType | None = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    return folding.reduce(xp.multiply, a, axis, dtype, out, keepdims, initial, where)


def max(
    a: Any,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    return folding.reduce(xp.maximum, a, axis, None, out, keepdims, initial, where)


def min(
    a: Any,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    return folding.reduce(xp.minimum, a, axis, None, out, keepdims, initial, where)


amax, amin = xp.max, xp.min


def all(
    a: Any, axis: Axes = None, out: Any = None, keepdims: bool = False, *, where: Any = True
) -> Any:
    return folding.reduce(xp.logical_and, a, axis, None, out, keepdims, None, where)


def any(
    a: Any, axis: Axes = None, out: Any = None, keepdims: bool = False, *, where: Any = True
) -> Any:
    return folding.reduce(xp.logical_or, a, axis, None, out, keepdims, None, where)


@minding_out(_for_indices)
@routed
def argmax(a: Array, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Any:
    return xp.argmax(a, axis=axis, keepdims=keepdims)


@minding_out(_for_indices)
@routed
def argmin(a: Array, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Any:
    return xp.argmin(a, axis=axis, keepdims=keepdims)


def count_nonzero(a: Array, axis: Axes = None, *, keepdims: bool = False) -> Any:
    return xp.count_nonzero(a, axis=axis, keepdims=keepdims)


@routed
def ptp(a: Array, axis: Axes = None, out: Any = None, keepdims: bool = False) -> Any:
    """The largest element less the smallest."""
    return xp.max(a, axis=axis, keepdims=keepdims) - xp.min(a, axis=axis, keepdims=keepdims)


@minding_out(widened)
@routed
def cumsum(a: Array, axis: int | None = None, dtype: DType | None = None, out: Any = None) -> Any:
    """The running sum along an axis, or of the flattened array."""
    a, axis = along(a if a.ndim else a[None], axis)
    return xp.cumulative_sum(a, axis=axis, dtype=dtype)


@minding_out(widened)
@routed
def cumprod(a: Array, axis: int | None = None, dtype: DType | None = None, out: Any = None) -> Any:
    """The running product along an axis, or of the flattened array."""
    a, axis = along(a if a.ndim else a[None], axis)
    return xp.cumulative_prod(a, axis=axis, dtype=dtype)


def _running(standard: Function) -> Function:
    def running(
        x: Any,
        /,
        *,
        axis: int | None = None,
        dtype: Any = None,
        out: Any = None,
        include_initial: bool = False,
    ) -> Any:
        x = as_array(x) if out is None else widened(as_array(x), writable("out", out)._dtype)
        result = standard(x, axis=axis, dtype=dtype, include_initial=include_initial)
        return result if out is None else stored(out, result, "unsafe")

    return running


cumulative_sum, cumulative_prod = _running(xp.cumulative_sum), _running(xp.cumulative_prod)


@minding_out(widened)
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
    axes = as_axes(axis, a.ndim)
    if dtype is None and where is True:
        return xp.mean(a, axis=axes, keepdims=keepdims)
    count = _count(a, axes, keepdims, where)
    if dtype is not None and dtype.kind in "biu":
        # NumPy adds in that dtype, and rounds the quotient towards 0.
        total = sum(a, axes, dtype, keepdims=keepdims, where=where)
        if dtype.kind == "b":
            return total
        wide = to_array(total, accumulator(dtype))
        count = to_array(xp.maximum(count, 1), wide._dtype)
        return to_array(wide // count + ((wide < 0) & (wide % count != 0)), dtype)
    if exact.is_wide(a):
        chosen = a if where is True else xp.where(as_mask(where), a, 0)
        total = integer_total(chosen, axes, keepdims)
    else:
        total = sum(
            a, axes, working(a._dtype if dtype is None else dtype), None, keepdims, None, where
        )
    return to_array(total / count, floating(a._dtype) if dtype is None else dtype)


def _count(x: Array, axes: tuple[int, ...], keepdims: bool, where: Any) -> Any:
    if where is True:
        return to_array(math.prod(x.shape[n] for n in axes))
    return xp.count_nonzero(xp.broadcast_to(as_mask(where), x.shape), axis=axes, keepdims=keepdims)


def _deviations(a: Array, axes: tuple[int, ...], where: Any, centre: Any) -> Any:
    if centre is not None:
        return exact.difference(*exact.meeting(a, centre))
    if exact.is_wide(a) and where is not True:
        # What is left out, such as a 0 for a missing time, must not set the origin.
        highest = np.iinfo(a._dtype).max
        a = xp.where(as_mask(where), a, min(a, axes, None, True, highest, where))
    x = to_array(above_least(a, axes), working(a._dtype))
    return x - mean(x, axes, keepdims=True, where=where)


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
        mean: Any = None,
        correction: float | None = None,
    ) -> Any:
        if ddof and correction is not None:
            raise ValueError("ddof and correction are the same thing; give one of them")
        lost, axes = float(ddof if correction is None else correction), as_axes(axis, a.ndim)
        if skips_nan:
            _check_room_for_nan(a, dtype)
            where = _without_nan(a, where)
        if where is True and mean is None and lost < math.prod(a.shape[n] for n in axes):
            x = to_array(a, float32) if a._dtype is float16 else a
            result = xp.var(x, axis=axes, correction=lost, keepdims=keepdims)
        else:
            if lost >= math.prod(a.shape[n] for n in axes):
                warn(NO_FREEDOM, RuntimeWarning)
            squares = squared_size(_deviations(a, axes, where, mean))
            freedom = _count(a, axes, keepdims, where) - lost
            # With no degree of freedom left, NumPy divides by 0, and the standard gives NaN.
            is_nan = correction is not None or (skips_nan and a._dtype.kind in "fc")
            result = sum(squares, axes, keepdims=keepdims, where=where)
            result = result / xp.where(freedom > 0, freedom, math.nan if is_nan else 0.0)
        own = as_dtype(np.finfo(floating(a._dtype)).dtype)
        return to_array(xp.sqrt(result) if is_root else result, own if dtype is None else dtype)

    spread.__name__ = spread.__qualname__ = name
    spread.__doc__ = (
        f"The {'standard deviation' if is_root else 'variance'}{', without NaNs' * skips_nan}."
    )
    return minding_out(_with_room_for_nan if skips_nan else widened)(routed(spread))


var, std = _spread("var", False, False), _spread("std", False, True)
nanvar, nanstd = _spread("nanvar", True, False), _spread("nanstd", True, True)


def _without_nan(a: Array, where: Any) -> Any:
    if a._dtype.kind not in "fc":
        return where
    return ~xp.isnan(a) if where is True else ~xp.isnan(a) & as_mask(where)


def _filled(a: Array, value: float) -> Any:
    return xp.where(xp.isnan(a), value, a) if a._dtype.kind in "fc" else a


@minding_out(widened)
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


@minding_out(widened)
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


@minding_out(widened)
@routed
def nancumsum(
    a: Array, axis: int | None = None, dtype: DType | None = None, out: Any = None
) -> Any:
    """The running sum, with 0 for each NaN."""
    return cumsum(_filled(a, 0), axis, dtype)


@minding_out(widened)
@routed
def nancumprod(
    a: Array, axis: int | None = None, dtype: DType | None = None, out: Any = None
) -> Any:
    """The running product, with 1 for each NaN."""
    return cumprod(_filled(a, 1), axis, dtype)


@minding_out(_with_room_for_nan)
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
    _check_room_for_nan(a, dtype)
    return mean(a, axis, dtype, None, keepdims, where=_without_nan(a, where))


def nanmax(
    a: Any,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    """The largest element that is not NaN."""
    return folding.reduce(fmax, a, axis, None, out, keepdims, initial, where)


def nanmin(
    a: Any,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    """The smallest element that is not NaN."""
    return folding.reduce(fmin, a, axis, None, out, keepdims, initial, where)


def _place(find: Any, worst: float, a: Array, axis: int | None, keepdims: bool) -> Any:
    places = find(_filled(a, worst), axis=axis, keepdims=keepdims)
    if a._dtype.kind in "fc" and a.size and known(xp.any(xp.all(xp.isnan(a), axis=axis))):
        raise ValueError("a slice has nothing but NaN, and so has no extreme")
    return places


@minding_out(_for_indices)
@routed
def nanargmax(a: Array, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Any:
    """The index of the first largest element that is not NaN."""
    return _place(xp.argmax, -math.inf, a, axis, keepdims)


@minding_out(_for_indices)
@routed
def nanargmin(a: Array, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Any:
    """The index of the first smallest element that is not NaN."""
    return _place(xp.argmin, math.inf, a, axis, keepdims)


def apply_over_axes(func: Function, a: Any, axes: Any) -> Any:
    """Call ``func(result, axis)`` for each axis in turn, putting back an axis that it drops."""
    result = as_array(a)
    for axis in [as_axis(n, result.ndim) for n in integers(axes)]:
        found = as_array(func(result, axis))
        if found.ndim not in (result.ndim, result.ndim - 1):
            raise ValueError(f"func turned the shape {result.shape} into {found.shape}")
        result = found if found.ndim == result.ndim else xp.expand_dims(found, axis=axis)
    return result
