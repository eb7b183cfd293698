"""Quantiles, weighted averages and covariances."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._core._array import Array
from .._core._convert import common_dtype, to_array
from .._core._dtypes import DType, float32, floating, promote, working
from .._core._shapes import Axes, as_axes, reduced
from .._statistical import above_least
from .common import indices_from, known, routed, setting, xp
from .shaping import atleast_2d

__all__ = """average corrcoef cov median nanmedian nanpercentile nanquantile percentile
    quantile""".split()

_PICKING = frozenset("closest_observation higher inverted_cdf lower nearest".split())
"""The methods whose result is one of the elements."""


def _in_order(a: Array, axis: Axes, keepdims: bool) -> tuple[Any, tuple[int, ...]]:
    """Each slice as a sorted row, with its NaNs last, and the shape of the result."""
    axes = as_axes(axis, a.ndim)
    shape = reduced(a.shape, axes, keepdims)
    rows = xp.moveaxis(a, axes, tuple(range(-len(axes), 0)))
    rows = xp.reshape(rows, (math.prod(shape), math.prod(a.shape[n] for n in axes)))
    if not rows.shape[1]:
        rows = xp.full((len(rows), 1), math.nan, dtype=floating(a._dtype))
    return xp.sort(rows), shape


def _last(rows: Any) -> Any:
    """The place in each row of its last number."""
    return xp.maximum(xp.count_nonzero(~xp.isnan(rows), axis=1, keepdims=True) - 1, 0)


def _picked(rows: Any, places: Any) -> Any:
    return xp.take_along_axis(rows, places._within(0, rows.shape[1] - 1), axis=1)


def _median(a: Array, axis: Axes, keepdims: bool, skips_nan: bool) -> Any:
    rows, shape = _in_order(a, axis, keepdims)
    last = _last(rows) if skips_nan else xp.full((1, 1), rows.shape[1] - 1)
    low, high = (to_array(_picked(rows, n // 2), working(a._dtype)) for n in (last, last + 1))
    middle = xp.where(low == high, low, (low + high) / 2)
    if not skips_nan:
        middle = xp.where(xp.any(xp.isnan(rows), axis=1, keepdims=True), math.nan, middle)
    return xp.reshape(to_array(middle, floating(a._dtype)), shape)


@routed
def median(
    a: Array,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Any:
    """The middle element, or the mean of the two that are."""
    return _median(a, axis, keepdims, False)


@routed
def nanmedian(
    a: Array,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Any:
    """The median of the elements that are not NaN."""
    return _median(a, axis, keepdims, True)


def _positions(count: int, shares: Any, method: str) -> Any:
    """Where the quantiles lie among so many sorted elements. NumPy knows that for each method."""
    if method == "linear":
        return (count - 1) * shares
    return np.quantile(np.arange(count, dtype=np.float64), shares, method=method)  # type: ignore[call-overload]


def _quantiles(name: str, whole: int, skips_nan: bool) -> Any:
    def quantile(
        a: Array,
        q: Any,
        axis: Axes = None,
        out: Any = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
    ) -> Any:
        shares = setting("q", q).astype(np.float64) / whole
        if not ((shares >= 0) & (shares <= 1)).all():
            raise ValueError(f"q must be from 0 to {whole}, and is {q}")
        if a._dtype.kind == "c" or (a._dtype.kind == "b" and method not in _PICKING):
            raise TypeError(f"{name} is not defined for {a.dtype}")
        (rows, shape), flat = _in_order(a, axis, keepdims), shares.reshape(1, -1)
        is_ragged = skips_nan and a._dtype.kind == "f"
        if is_ragged and method == "linear":
            positions = (last := _last(rows)) * to_array(flat, float32)
            below = xp.minimum(xp.astype(positions, xp.int64), last)
            above, fraction = xp.minimum(below + 1, last), positions - below
        else:
            lasts = setting("the count of NaNs", _last(rows)) if is_ragged else [rows.shape[1] - 1]
            distinct, inverse = np.unique(np.ravel(lasts), return_inverse=True)
            table = np.reshape(
                [_positions(n + 1, flat[0], method) for n in distinct], (len(distinct), flat.size)
            )[inverse]
            below, above = indices_from(np.floor(table)), indices_from(np.ceil(table))
            fraction = to_array(table % 1, float32)
        result = _picked(rows, below)
        if method not in _PICKING:
            low, high = (to_array(x, float32) for x in (result, _picked(rows, above)))
            gap = high - low
            result = xp.where(fraction < 0.5, low + gap * fraction, high - gap * (1 - fraction))
            dtype = float32 if shares.ndim else floating(a._dtype)
            result = to_array(xp.where(fraction == 0, low, result), dtype)
        if rows._dtype.kind == "f" and not skips_nan:
            result = xp.where(xp.isnan(rows[:, -1:]), math.nan, result)
        return xp.reshape(result.T, shares.shape + shape, copy=True)

    quantile.__name__ = quantile.__qualname__ = name
    quantile.__doc__ = (
        f"The values below which lie `q` in {whole} of the elements{', without NaNs' * skips_nan}."
    )
    return routed(quantile)


quantile, nanquantile = _quantiles("quantile", 1, False), _quantiles("nanquantile", 1, True)
percentile, nanpercentile = (
    _quantiles("percentile", 100, False),
    _quantiles("nanpercentile", 100, True),
)


@routed
def average(
    a: Array,
    axis: Axes = None,
    weights: Array | None = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Any:
    """The weighted mean, and if it is to be `returned` the sum of the weights."""
    axes = as_axes(axis, a.ndim)
    if weights is None:
        result = xp.mean(a, axis=axes, keepdims=keepdims)
        total = xp.asarray(math.prod(a.shape[n] for n in axes))
    else:
        if weights.shape != a.shape:
            if axis is None:
                raise TypeError(f"weights of shape {weights.shape} need an axis of shape {a.shape}")
            if weights.shape != tuple(a.shape[n] for n in axes):
                raise ValueError(
                    f"weights of shape {weights.shape} do not fit axis {axis} of {a.shape}"
                )
            weights = xp.moveaxis(
                weights[(..., *[None] * (a.ndim - len(axes)))], tuple(range(len(axes))), axes
            )
        dtype = promote(floating(a._dtype), weights._dtype)
        weights = to_array(weights, working(dtype))
        total = xp.sum(weights, axis=axes, keepdims=keepdims)
        if known(xp.any(total == 0)):
            raise ZeroDivisionError("the weights add up to 0, so there is no average")
        result = to_array(xp.sum(a * weights, axis=axes, keepdims=keepdims) / total, dtype)
    return (result, xp.full_like(result, total)) if returned else result


@routed
def cov(
    m: Array,
    y: Array | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Array | None = None,
    aweights: Array | None = None,
    *,
    dtype: DType | None = None,
) -> Any:
    """The covariance matrix of variables that are the rows, or else the columns."""
    given = [m] if y is None else [m, y]
    if any(x.ndim > 2 for x in given):
        raise ValueError(
            f"cov takes at most 2 dimensions, and the shapes are {[x.shape for x in given]}"
        )
    if ddof is not None and ddof != int(ddof):
        raise ValueError(f"ddof must be an integer, and is {ddof}")
    dtype = working(common_dtype(*given)) if dtype is None else dtype
    tables = [atleast_2d(x) if rowvar or x.ndim < 2 else x.T for x in given]
    if not len(tables[0]):
        return xp.empty((0, 0), dtype=dtype)
    x = xp.concat([to_array(above_least(table, 1), working(dtype)) for table in tables])
    lost, weights = int(not bias) if ddof is None else ddof, xp.ones(x.shape[1])
    for name, own in {"fweights": fweights, "aweights": aweights}.items():
        if own is not None:
            if own.shape != weights.shape:
                raise RuntimeError(
                    f"{name} has the shape {own.shape}, for {x.shape[1]} observations"
                )
            if name == "fweights" and known(xp.any(own != xp.round(own))):
                raise TypeError("fweights must be whole numbers")
            if known(xp.any(own < 0)):
                raise ValueError(f"{name} cannot be negative")
            weights = weights * own
    total = xp.sum(weights)
    x = x - xp.sum(x * weights, axis=1, keepdims=True) / total
    freedom = total - lost * (1 if aweights is None else xp.sum(weights * aweights) / total)
    matrix = x @ xp.conj(x * weights).T / xp.maximum(freedom, 0.0)
    return xp.squeeze(to_array(matrix, dtype), None)


@routed
def corrcoef(
    x: Array, y: Array | None = None, rowvar: bool = True, *, dtype: DType | None = None
) -> Any:
    """Pearson's correlation coefficients."""
    matrix = cov(x, y, rowvar, dtype=dtype)
    if not matrix.ndim:
        return matrix / matrix
    sizes = xp.sqrt(xp.real(xp.linalg.diagonal(matrix)))
    matrix = matrix / sizes[:, None] / sizes
    return matrix if matrix._dtype.kind == "c" else xp.clip(matrix, -1, 1)
