"""Quantiles, weighted averages and covariances."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._core._array import Array
from .._core._convert import common_dtype, to_array
from .._core._dtypes import DType, float32, floating, int64, promote, uint64, working
from .._core._shapes import Axes, as_axes, reduced
from .._statistical import above_least
from . import exact
from .common import as_array, indices_from, known, routed, setting, xp
from .depositing import doublings
from .elementwise import by_parts
from .floats import frexp, ldexp, leading_power
from .reductions import minding_out, widened
from .shaping import atleast_2d

__all__ = """average corrcoef cov median nanmedian nanpercentile nanquantile percentile
    quantile""".split()

_PICKING = frozenset("closest_observation higher inverted_cdf lower nearest".split())
"""The methods whose result is one of the elements."""

_HALF = 31
"""Shares are counted in twice so many bits, as two halves whose products fit int64."""


def _as_rows(a: Array, axes: tuple[int, ...]) -> Any:
    rows = xp.moveaxis(a, axes, tuple(range(-len(axes), 0)))
    count = math.prod(reduced(a.shape, axes, keepdims=False))
    return xp.reshape(rows, (count, math.prod(a.shape[n] for n in axes)))


def _in_order(a: Array, axis: Axes, keepdims: bool) -> tuple[Any, tuple[int, ...]]:
    """Each slice as a sorted row, with its NaNs last, and the shape of the result."""
    rows = _as_rows(a, axes := as_axes(axis, a.ndim))
    if not rows.shape[1]:
        rows = xp.full((len(rows), 1), math.nan, dtype=floating(a._dtype))
    return xp.sort(rows), reduced(a.shape, axes, keepdims)


def _last(rows: Any) -> Any:
    """The place in each row of its last number."""
    return xp.maximum(xp.count_nonzero(~xp.isnan(rows), axis=1, keepdims=True) - 1, 0)


def _picked(rows: Any, places: Any) -> Any:
    return xp.take_along_axis(rows, places._within(0, rows.shape[1] - 1), axis=1)._taken_from(rows)


def _median(a: Array, axis: Axes, keepdims: bool, skips_nan: bool) -> Any:
    rows, shape = _in_order(a, axis, keepdims)
    last = _last(rows) if skips_nan else xp.full((1, 1), rows.shape[1] - 1)
    low, high = (_picked(rows, n // 2) for n in (last, last + 1))
    if exact.is_wide(low):  # Halves cannot overflow, and large ones of either sign cancel.
        middle = (low >> 1) + (high >> 1) + ((low & 1) + (high & 1)) / 2
    else:
        low, high = (to_array(x, working(a._dtype)) for x in (low, high))
        middle = xp.where(low == high, low, (low + high) / 2)
    if not skips_nan:
        middle = xp.where(xp.any(xp.isnan(rows), axis=1, keepdims=True), math.nan, middle)
    return xp.reshape(to_array(middle, floating(a._dtype)), shape)


@minding_out(widened)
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


@minding_out(widened)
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


def _fixed(shares: Any) -> Any:
    return np.ldexp(shares.astype(np.float64), 2 * _HALF).astype(np.int64)


def _halves(x: Any) -> tuple[Any, Any]:
    return x >> _HALF, x & (1 << _HALF) - 1


def _neighbours(rows: Any, shares: Any, method: str, is_ragged: bool) -> tuple[Any, Any, Any]:
    """The places on either side of each quantile in each row, and how far along it lies."""
    if is_ragged and method == "linear":
        last, (high, low) = _last(rows), _halves(to_array(_fixed(shares)))
        below, rest = _halves(last * high + ((last * low + (1 << _HALF - 1)) >> _HALF))
        return below, xp.minimum(below + 1, last), rest / (1 << _HALF)
    lasts = setting("the count of NaNs", _last(rows)) if is_ragged else [rows.shape[1] - 1]
    distinct, inverse = np.unique(np.ravel(lasts), return_inverse=True)
    found = [_positions(int(n) + 1, shares, method) for n in distinct]
    table = np.reshape(found, (len(distinct), shares.size))[inverse]
    return indices_from(np.floor(table)), indices_from(np.ceil(table)), to_array(table % 1, float32)


def _between(low: Any, high: Any, fraction: Any) -> Any:
    gap = exact.difference(high, low)
    result = xp.where(fraction < 0.5, low + gap * fraction, high - gap * (1 - fraction))
    return xp.where((fraction == 0) | (low == high), low, result)


def _weighted(rows: Any, weights: Any, shares: Any, skips_nan: bool) -> Any:
    """The first element of each row by which its running weight has reached each share."""
    if weights._dtype.kind == "c":
        raise TypeError("weights must be real")
    if known(xp.any(weights < 0)):
        raise ValueError("weights cannot be negative")
    if not rows.size:
        return xp.full((len(rows), shares.size), math.nan, dtype=floating(rows._dtype))
    order = xp.argsort(rows)
    rows, weights = _picked(rows, order), _picked(weights, order)
    is_nan = xp.isnan(rows)
    weights = xp.where(is_nan, False, weights) if skips_nan else weights
    largest = to_array(xp.max(weights, axis=1, keepdims=True), float32)
    is_fine = (xp.isfinite(largest) & (largest > 0)) | (is_nan[:, :1] & skips_nan)
    if known(~xp.all(is_fine)):
        raise ValueError("weights must be finite, and those of a slice cannot all be 0")
    running = xp.cumulative_sum(_in_units(weights, largest), axis=1)
    # A share is reached by any that rounds to it, as 3 of 10 rounds to 0.3.
    least = _fixed(shares) - _fixed(shares - np.nextafter(shares, 0)) // 2
    (high, low), (q_high, q_low) = _halves(running[:, -1:]), _halves(to_array(least))
    goal = xp.maximum(high * q_high + (high * q_low >> _HALF) + (low * q_high >> _HALF), 1)
    places, last = xp.zeros_like(goal), rows.shape[1] - 1
    for step in reversed(doublings(last + 1)):  # A search by halving, in all rows at once.
        further = xp.minimum(places + step, last)
        places = xp.where(_picked(running, further - 1) < goal, further, places)
    result = _picked(rows, places)
    is_void = is_nan[:, :1] if skips_nan else is_nan[:, -1:]
    return xp.where(is_void, math.nan, result) if rows._dtype.kind == "f" else result


def _in_units(weights: Any, largest: Any) -> Any:
    """As int64, each row scaled by a power of 2 so that its sum nearly fills that."""
    shift = to_array(2 * _HALF - weights.shape[1].bit_length() - frexp(largest)[1], int64)
    if weights._dtype.kind == "f":
        return to_array(xp.ceil(ldexp(to_array(weights, float32), shift)), int64)
    up, down = (to_array(xp.maximum(n, 0), uint64) for n in (shift, -shift))
    return to_array(xp.maximum(to_array(weights, uint64) << up >> down, weights > 0), int64)


def _quantiles(name: str, whole: int, skips_nan: bool) -> Any:
    def quantile(
        a: Array,
        q: Any,
        axis: Axes = None,
        out: Any = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
        *,
        weights: Any = None,
    ) -> Any:
        given = setting("q", q)
        given = given.astype(np.float64) if given.dtype.kind == "O" else given  # Fractions.
        if given.dtype.kind not in "biuf":
            raise TypeError(f"q must be of real numbers, not {q!r}")
        # float32's 0.1 stands for a tenth, which of 10 elements is 1 and no more.
        is_coarse = given.dtype.char in "ef" and weights is None
        shares = np.ravel((given.astype(str).astype(np.float64) if is_coarse else given) / whole)
        if given.ndim > 2 or not ((shares >= 0) & (shares <= 1)).all():
            raise ValueError(f"q must be from 0 to {whole}, in at most 2 dimensions, and is {q}")
        is_end = method == "linear" and whole == 1 and given.dtype.kind in "biu"
        is_picking = method in _PICKING or is_end
        if a._dtype.kind == "c" or (a._dtype.kind == "b" and not is_picking):
            raise TypeError(f"{name} is not defined for {a.dtype}")
        if weights is not None:
            if method != "inverted_cdf":
                raise ValueError(f"only the method 'inverted_cdf' takes weights, not {method!r}")
            spread = xp.broadcast_to(_fitted(as_array(weights), a, axis), a.shape)
            shape = reduced(a.shape, axes := as_axes(axis, a.ndim), keepdims)
            result = _weighted(_as_rows(a, axes), _as_rows(spread, axes), shares, skips_nan)
            return xp.reshape(result.T, given.shape + shape, copy=True)
        rows, shape = _in_order(a, axis, keepdims)
        has_nan = rows._dtype.kind == "f"
        below, above, fraction = _neighbours(rows, shares, method, skips_nan and has_nan)
        result = _picked(rows, below)
        if not is_picking:
            dtype = float32 if given.ndim else floating(a._dtype)
            result = to_array(_between(result, _picked(rows, above), fraction), dtype)
        if has_nan and not skips_nan:
            result = xp.where(xp.isnan(rows[:, -1:]), math.nan, result)
        return xp.reshape(result.T, given.shape + shape, copy=True)

    quantile.__name__ = quantile.__qualname__ = name
    quantile.__doc__ = (
        f"The values below which lie `q` in {whole} of the elements{', without NaNs' * skips_nan}."
    )
    return minding_out(widened)(routed(quantile))


quantile, nanquantile = _quantiles("quantile", 1, False), _quantiles("nanquantile", 1, True)
percentile, nanpercentile = (
    _quantiles("percentile", 100, False),
    _quantiles("nanpercentile", 100, True),
)


def _fitted(weights: Any, a: Array, axis: Axes) -> Any:
    """Weights for all of an array or along its axes, in a shape that broadcasts to it."""
    if weights.shape == a.shape:
        return weights
    if axis is None:
        raise TypeError(f"weights of shape {weights.shape} need an axis of shape {a.shape}")
    axes = as_axes(axis, a.ndim)
    if weights.shape != tuple(a.shape[n] for n in axes):
        raise ValueError(f"weights of shape {weights.shape} do not fit axis {axis} of {a.shape}")
    spread = weights[(..., *[None] * (a.ndim - len(axes)))]
    return xp.moveaxis(spread, tuple(range(len(axes))), axes)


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
        weights = _fitted(weights, a, axis)
        dtype = promote(floating(a._dtype), weights._dtype)
        weights = to_array(weights, working(dtype))
        total = xp.sum(weights, axis=axes, keepdims=keepdims)
        if known(xp.any(total == 0)):
            raise ZeroDivisionError("the weights add up to 0, so there is no average")
        result = to_array(xp.sum(a * weights, axis=axes, keepdims=keepdims) / total, dtype)
    return (result, xp.full_like(result, total)) if returned else result


def _variables(m: Array, y: Array | None, rowvar: bool, dtype: DType | None) -> Any:
    """As the rows of one matrix of floats, each less some constant."""
    given = [m] if y is None else [m, y]
    if any(x.ndim > 2 for x in given):
        raise ValueError(
            f"cov takes at most 2 dimensions, and the shapes are {[x.shape for x in given]}"
        )
    dtype = working(common_dtype(*given) if dtype is None else dtype)
    tables = [atleast_2d(x) if rowvar or x.ndim < 2 else x.T for x in given]
    if y is not None and y.ndim == 2 and len(y) == 1:  # NumPy takes that for one variable.
        tables[1] = y
    tables = tables if len(tables[0]) else tables[:1]
    return xp.concat([to_array(above_least(table, 1), dtype) for table in tables])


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
    if ddof is not None and ddof != int(ddof):
        raise ValueError(f"ddof must be an integer, and is {ddof}")
    if not len(x := _variables(m, y, rowvar, dtype)):
        return xp.empty((0, 0))
    if dtype is not None and dtype.kind not in "fc":
        raise TypeError(f"covariances need a floating dtype, not {dtype}")
    dtype = x._dtype if dtype is None else dtype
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
    for _ in range(2):  # NumPy has the mean in doubles. Here a second one takes out its rounding.
        x = x - xp.sum(x * weights, axis=1, keepdims=True) / total
    freedom = total - lost * (1 if aweights is None else xp.sum(weights * aweights) / total)
    matrix = x @ xp.conj(x * weights).T / xp.maximum(freedom, 0.0)
    return xp.squeeze(to_array(matrix, dtype), None)


@routed
def corrcoef(
    x: Array, y: Array | None = None, rowvar: bool = True, *, dtype: DType | None = None
) -> Any:
    """Pearson's correlation coefficients."""
    rows = _variables(x, y, rowvar, dtype)
    if rows.size:  # The scale of a variable does not matter, and its square must not overflow.
        rows = rows / leading_power(xp.max(xp.abs(rows), axis=1, keepdims=True))
    matrix = cov(rows, dtype=dtype)
    if not matrix.ndim:
        return matrix / matrix
    sizes = xp.sqrt(xp.real(xp.linalg.diagonal(matrix)))
    matrix = matrix / sizes[:, None] / sizes
    return by_parts(lambda part: xp.clip(part, -1, 1), matrix)
