"""Counting values, and sorting them into bins."""

from __future__ import annotations

import math
import operator
from fractions import Fraction
from typing import Any

import numpy as np

from .._core._array import Array
from .._core._convert import common_dtype, to_array
from .._core._dtypes import float32, int32, int64, working
from .._core._on_host import on_host
from . import depositing, exact
from .common import Function, as_array, known, routed, setting, xp
from .shaping import atleast_2d, ravel

__all__ = """bincount digitize histogram histogram2d histogram_bin_edges histogramdd intersect1d
    isin setdiff1d setxor1d union1d unique""".split()

_SPARE_BINS = 1 << 22


def _totals(places: Any, weights: Any, length: int) -> Any:
    """For each place below `length`, its count, or the sum of its weights."""
    values = xp.ones(places.size, dtype=int32) if weights is None else weights
    # A long serial sum of floats drifts, so the values take turns among several rows of bins.
    rows = min(places.size >> 8, _SPARE_BINS // max(length, 1)) * (values.dtype.kind in "fc") or 1
    totals = xp.zeros(rows * length, dtype=values.dtype)
    if rows > 1:
        places = places + xp.arange(places.size) % rows * length
    if places.size:
        totals = depositing.applied(xp.add, totals, places, values)
    totals = xp.sum(xp.reshape(totals, (rows, length)), axis=0) if rows > 1 else totals
    return to_array(totals, int64) if weights is None else totals


@routed
def bincount(x: Any, /, weights: Array | None = None, minlength: int = 0) -> Any:
    """How often each integer from 0 on occurs. Finding the largest waits for the device."""
    x, length = (
        as_array(x if np.size(x) or hasattr(x, "dtype") else np.empty(0, int64)),
        operator.index(minlength),
    )
    if x.ndim != 1 or length < 0 or (weights is not None and weights.shape != x.shape):
        raise ValueError(
            "bincount takes a vector, weights of its shape, and a minlength of at least 0; "
            f"the shape is {x.shape}"
        )
    if x._dtype.kind not in "biu":
        raise TypeError(f"bincount counts integers, not {x.dtype}")
    if weights is not None and weights._dtype.kind == "c":
        raise TypeError("the weights of bincount must be real")
    x = to_array(x, int64)
    if x.size:
        ends = xp.stack([xp.min(x), xp.max(x)])
        # In a trace, `minlength` has to be the whole length.
        if (found := known(ends) if length else setting("the length of bincount", ends)) is None:
            x = xp.clip(x, 0, length - 1)
        elif found[0] < 0:
            raise ValueError(f"bincount takes no negative number, and was given {found[0]}")
        else:
            length = max(length, int(found[1]) + 1)
    return _totals(x, None if weights is None else to_array(weights, float32), length)


def _check_real(*arrays: Any) -> None:
    if any(x.dtype.kind == "c" for x in arrays):
        raise TypeError("complex numbers have no order; take xp.abs or xp.real first")


def _holds(anywhere: Any) -> bool:
    return bool(known(xp.any(anywhere)) if isinstance(anywhere, Array) else anywhere.any())


def _ever_falls(edges: Any) -> bool:
    return _holds(edges[1:] < edges[:-1])


@routed
def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    """The number of the bin that each value falls in."""
    x, bins = exact.meeting(x, bins)
    _check_real(x, bins)
    if bins.ndim != 1:
        raise ValueError(f"bins must be a vector, and has the shape {bins.shape}")
    side = "left" if right else "right"
    # NaN counts as the largest number, so bins that start with it fall.
    if not _ever_falls(bins) and not (bins.size > 1 and _holds(bins[:1] != bins[:1])):
        return exact.searched(bins, x, side)
    if _ever_falls(bins[::-1]):
        raise ValueError("bins must be in rising or in falling order")
    return bins.size - exact.searched(bins[::-1], x, side)


def _edges(a: Array, bins: Any, range: Any, weights: Array | None) -> Any:
    """Those for integers stay on the host, where they are not rounded."""
    _check_real(a)
    if weights is not None and weights.shape != a.shape:
        raise ValueError(f"weights of shape {weights.shape} do not fit data of shape {a.shape}")
    if isinstance(bins, str):

        def counted(values: Any) -> int:
            return np.histogram_bin_edges(values, bins, range, weights).size - 1

        bins = on_host("histogram_bin_edges(x, name)", counted, a)
    if np.ndim(bins):
        edges = exact.meeting(a, bins)[1]
        if edges.ndim != 1 or _ever_falls(edges):
            raise ValueError("bins must be a number, or a vector of edges in rising order")
        return edges
    if range is None:
        range = xp.stack([xp.min(a), xp.max(a)]) if a.size else (0, 1)
    # NumPy spaces and checks them from the two ends alone, and rounds as their dtype does.
    low, high = (setting("the range of a histogram", end)[()] for end in range)
    if bins < 1:
        raise ValueError(f"the number of bins must be at least 1, and is {bins}")
    count = operator.index(bins)
    if a._dtype.kind != "f":
        return _exact_edges(np.asarray(low).item(), np.asarray(high).item(), count)
    ends: Any = tuple(
        end if np.result_type(end).char in "ef" else float(end) for end in (low, high)
    )
    return to_array(np.histogram_bin_edges(np.empty(0, a._dtype), count, ends))


def _exact_edges(low: float, high: float, count: int) -> Any:
    """NumPy's own, unless the integers are too large even for doubles."""
    is_vast = 2**53 < max(abs(low), abs(high)) < math.inf and low <= high and count > 0
    if not is_vast:
        return np.histogram_bin_edges(np.empty(0), count, (float(low), float(high)))
    margin = Fraction(low == high, 2)
    first, last = Fraction(low) - margin, Fraction(high) + margin
    return first + np.arange(count + 1).astype(object) * ((last - first) / count)


@routed
def histogram_bin_edges(
    a: Array, bins: Any = 10, range: Any = None, weights: Array | None = None
) -> Any:
    """The edges that `histogram` uses. Without a `range`, finding that waits for the device."""
    edges = _edges(a, bins, range, weights)
    if isinstance(edges, np.ndarray) and exact.is_integer(a):
        with np.errstate(all="ignore"):
            singles = edges.astype(np.float64).astype(np.float32)
        if np.any((singles[1:] == singles[:-1]) & (edges[1:] != edges[:-1])):
            raise ValueError(
                "float32 cannot tell these edges apart; subtract a number near the data first"
            )
    return exact.rounded(edges)


def _bin_of(x: Any, edges: Any) -> tuple[Any, Any]:
    """Each value's bin, and whether it has one. The last bin includes its right edge."""
    reached = exact.searched(edges, x, "right")
    is_inside = (reached > 0) & (exact.searched(edges[-1:], x, "left") == 0)
    return xp.minimum(reached, edges.size - 1) - 1, is_inside


def _binned(columns: list[Any], edges: list[Any], weights: Any, density: bool | None) -> Any:
    shape = tuple(max(each.size - 1, 0) for each in edges)
    places, is_inside, length = xp.asarray(0), xp.asarray(True), math.prod(shape)
    for x, own, count in zip(columns, edges, shape, strict=True):
        numbers, has_one = _bin_of(x, own) if count else (xp.zeros(x.shape, dtype=int64), False)
        places, is_inside = places * count + numbers, is_inside & has_one
    totals = xp.reshape(
        _totals(xp.where(is_inside, places, length), weights, length + 1)[:-1], shape, copy=True
    )
    if not density:
        return totals
    shares = to_array(totals, working(totals._dtype))
    shares = shares / xp.sum(shares)
    for axis, own in enumerate(edges):
        shares = shares / exact.steps(own)[(..., *[None] * (len(edges) - 1 - axis))]
    return shares


@routed
def histogram(
    a: Array,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: Any = None,
) -> Any:
    """The count, or the sum of the weights, in each bin; and the edges."""
    weights = None if weights is None else as_array(weights)
    edges = _edges(a, bins, range, weights)
    totals = _binned([ravel(a)], [edges], None if weights is None else ravel(weights), density)
    return totals, exact.rounded(edges)


def _columns(sample: Any) -> list[Any]:
    """The coordinates. Given apart, each keeps its dtype."""
    if hasattr(sample, "shape") and len(sample.shape) == 2:
        return list(as_array(sample).T)
    is_apart = isinstance(sample, list | tuple) and len(sample) and np.ndim(sample[0])
    columns = list(map(as_array, sample) if is_apart else atleast_2d(as_array(sample)))
    if len(shapes := {x.shape for x in columns}) > 1 or columns[0].ndim != 1:
        raise ValueError(f"the coordinates must be vectors of one length, not {sorted(shapes)}")
    return columns


@routed
def histogramdd(
    sample: Any,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: Array | None = None,
) -> Any:
    """`histogram` for points that are a matrix's rows, or given as a sequence of coordinates."""
    columns = _columns(sample)
    bins = bins if isinstance(bins, list | tuple) or np.ndim(bins) else [bins] * len(columns)
    ranges = [None] * len(columns) if range is None else range
    if not len(bins) == len(ranges) == len(columns):
        raise ValueError(f"bins and range need an entry for each of the {len(columns)} coordinates")
    if any(isinstance(n, str) for n in bins):
        raise TypeError("in several dimensions, bins are counts or edges and cannot be estimated")
    if weights is not None and weights.shape != columns[0].shape:
        raise ValueError(f"weights of shape {weights.shape} do not fit {columns[0].size} points")
    if weights is not None and weights._dtype.kind == "c":
        raise TypeError("the weights of histogramdd must be real")
    edges = [
        # With a range, the edges owe nothing to the data, not even its precision.
        _edges(x if ends is None or x._dtype.kind != "f" else xp.empty(0), n, ends, None)
        for x, n, ends in zip(columns, bins, ranges, strict=True)
    ]
    totals = _binned(
        columns, edges, None if weights is None else to_array(weights, float32), density
    )
    return to_array(totals, float32), list(map(exact.rounded, edges))


@routed
def histogram2d(
    x: Array,
    y: Array,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: Array | None = None,
) -> Any:
    """`histogram` for points in a plane."""
    is_shared = not (isinstance(bins, list | tuple) or np.ndim(bins)) or len(bins) != 2
    if not (x.ndim and y.ndim):
        raise TypeError("histogram2d takes two vectors of coordinates, not single numbers")
    totals, edges = histogramdd(
        [x, y], [bins, bins] if is_shared else bins, range, density, weights
    )
    return totals, *edges


@routed
def unique(
    ar: Array,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """The distinct values in order, and whichever of their indices and counts are asked for."""
    flags = return_index, return_inverse, return_counts
    return on_host("unique", np.unique, ar, *flags, axis, equal_nan=equal_nan)


def isin(
    element: Any,
    test_elements: Any,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
) -> Any:
    if kind not in (None, "sort", "table"):
        raise ValueError(f"kind is None, 'sort' or 'table', not {kind!r}")
    if kind == "table" and any(as_array(x)._dtype.kind in "fc" for x in (element, test_elements)):
        raise ValueError("kind='table' is for booleans and integers; use None or 'sort'")
    return xp.isin(element, test_elements, invert=invert)


def _of_sets(
    function: Function, ar1: Any, ar2: Any, *options: Any, keeps_dtype: bool = False
) -> Any:
    """Their shapes depend on the data, as that of `unique` does. NumPy compares in doubles."""
    pair = exact.meeting(ar1, ar2)
    arrays = list(map(exact.rounded, pair))
    dtype = arrays[0]._dtype if keeps_dtype else common_dtype(*arrays)

    def narrowed(*values: Any) -> Any:
        found = function(*values, *options)
        members, *indices = found if isinstance(found, tuple) else (found,)
        kept = members.astype(dtype)
        if kept.dtype != members.dtype and np.unique(kept).size < np.unique(members).size:
            raise ValueError(
                f"{function.__name__} found numbers that {dtype} cannot tell apart; "
                "cast both arrays to one integer dtype, or to float64"
            )
        return (kept, *indices) if indices else kept

    return on_host("unique", narrowed, *pair)


@routed
def union1d(ar1: Any, ar2: Any) -> Any:
    """The distinct values that are in either array."""
    return _of_sets(np.union1d, ar1, ar2)


@routed
def intersect1d(
    ar1: Any, ar2: Any, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    """The distinct values that are in both arrays, and if asked their first places in each."""
    return _of_sets(np.intersect1d, ar1, ar2, assume_unique, return_indices)


@routed
def setdiff1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Any:
    """The distinct values of the first array that are not in the second."""
    return _of_sets(np.setdiff1d, ar1, ar2, assume_unique, keeps_dtype=True)


@routed
def setxor1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Any:
    """The distinct values that are in just one of the arrays."""
    return _of_sets(np.setxor1d, ar1, ar2, assume_unique)
