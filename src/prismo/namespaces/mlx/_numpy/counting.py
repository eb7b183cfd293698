"""Counting values, and sorting them into bins."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from .._core._array import Array
from .._core._convert import to_array
from .._core._dtypes import float32, floating, int32, int64
from .._core._on_host import on_host
from . import depositing
from .common import as_array, known, routed, setting, xp
from .shaping import atleast_2d, ravel

__all__ = """bincount digitize histogram histogram2d histogram_bin_edges histogramdd intersect1d
    isin setdiff1d union1d unique""".split()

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
    if x._dtype.kind not in "biu":
        raise TypeError(f"bincount counts integers, not {x.dtype}")
    if x.ndim != 1 or length < 0 or (weights is not None and weights.shape != x.shape):
        raise ValueError(
            "bincount takes a vector, weights of its shape, and a minlength of at least 0; "
            f"the shape is {x.shape}"
        )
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


@routed
def digitize(x: Array, bins: Array, right: bool = False) -> Any:
    """The number of the bin that each value falls in."""
    if "c" in (x._dtype.kind, bins._dtype.kind):
        raise TypeError("complex numbers have no order; take xp.abs or xp.real first")
    if bins.ndim != 1:
        raise ValueError(f"bins must be a vector, and has the shape {bins.shape}")
    side: Any = "left" if right else "right"
    if not known(xp.any(bins[1:] < bins[:-1])):
        return xp.searchsorted(bins, x, side=side)
    if known(xp.any(bins[1:] > bins[:-1])):
        raise ValueError("bins must be in rising or in falling order")
    return bins.size - xp.searchsorted(bins[::-1], x, side=side)


@routed
def histogram_bin_edges(
    a: Array, bins: Any = 10, range: Any = None, weights: Array | None = None
) -> Any:
    """The edges that `histogram` uses. Without a `range`, finding that waits for the device."""
    dtype = floating(a._dtype)
    if a._dtype.kind == "c":
        raise TypeError("complex numbers have no order; take xp.abs or xp.real first")
    if isinstance(bins, str):

        def estimated(values: Any) -> Any:
            return np.histogram_bin_edges(values, bins, range, weights).astype(dtype)

        return on_host("histogram_bin_edges(x, name)", estimated, a)
    if np.ndim(bins):
        edges = as_array(bins)
        if edges.ndim != 1 or known(xp.any(edges[1:] < edges[:-1])):
            raise ValueError("bins must be a number, or a vector of edges in rising order")
        return edges
    if range is None:
        range = xp.stack([xp.min(a), xp.max(a)]) if a.size else (0, 1)
    # NumPy spaces and checks them from the two ends alone, and rounds as their dtype does.
    found = setting("the range of a histogram", range)
    ends = tuple(found if found.dtype.char in "ef" else found.astype(np.float64).tolist())
    return to_array(np.histogram_bin_edges(np.empty(0, dtype), operator.index(bins), ends))


def _bin_of(x: Any, edges: Any) -> tuple[Any, Any]:
    """Each value's bin, and whether it has one. The last bin includes its right edge."""
    numbers = xp.searchsorted(edges, x, side="right") - 1
    return xp.minimum(numbers, edges.size - 2), (x >= edges[0]) & (x <= edges[-1])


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
    shares = to_array(totals, float32) / xp.sum(totals)
    for axis, own in enumerate(edges):
        shares = shares / xp.diff(own)[(..., *[None] * (len(edges) - 1 - axis))]
    return shares


@routed
def histogram(
    a: Array,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: Array | None = None,
) -> Any:
    """The count, or the sum of the weights, in each bin; and the edges."""
    if weights is not None and weights.shape != a.shape:
        raise ValueError(f"weights of shape {weights.shape} do not fit data of shape {a.shape}")
    if a._dtype.kind in "iu" and a.itemsize >= 4 and a.size and isinstance(bins, int | np.integer):
        ends = setting("range", xp.stack([xp.min(a), xp.max(a)]) if range is None else range)
        if 2**23 < abs(float(ends[0])) < 2**62:
            # float32 cannot tell such integers apart, so they are counted from the first edge.
            start = int(ends[0])
            span = [end - start for end in ends.tolist()]
            totals, edges = histogram(to_array(a, int64) - start, bins, span, density, weights)
            return totals, edges + start
    edges = histogram_bin_edges(a, bins, range, weights)
    return _binned([ravel(a)], [edges], None if weights is None else ravel(weights), density), edges


@routed
def histogramdd(
    sample: Any,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: Array | None = None,
) -> Any:
    """`histogram` for points that are a matrix's rows, or given as a sequence of coordinates."""
    is_matrix = hasattr(sample, "shape") and len(sample.shape) == 2
    columns = list(as_array(sample).T if is_matrix else atleast_2d(as_array(sample)))
    bins = bins if isinstance(bins, list | tuple) or np.ndim(bins) else [bins] * len(columns)
    ranges = [None] * len(columns) if range is None else range
    if not len(bins) == len(ranges) == len(columns):
        raise ValueError(f"bins and range need an entry for each of the {len(columns)} coordinates")
    if weights is not None and weights.shape != columns[0].shape:
        raise ValueError(f"weights of shape {weights.shape} do not fit {columns[0].size} points")
    edges = [
        # With a range, the edges owe nothing to the data, not even its dtype.
        histogram_bin_edges(x if ends is None or isinstance(n, str) else xp.empty(0), n, ends)
        for x, n, ends in zip(columns, bins, ranges, strict=True)
    ]
    totals = _binned(
        columns, edges, None if weights is None else to_array(weights, float32), density
    )
    return to_array(totals, float32), edges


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
    return xp.isin(element, test_elements, invert=invert)


@routed
def union1d(ar1: Array, ar2: Array) -> Any:
    """The distinct values that are in either array."""
    return unique(xp.concat([ar1, ar2], axis=None))


@routed
def intersect1d(ar1: Array, ar2: Array, assume_unique: bool = False) -> Any:
    """The distinct values that are in both arrays."""
    values = unique(to_array(ar1, np.dtype(xp.result_type(ar1, ar2))))
    return values[xp.isin(values, ar2)]


@routed
def setdiff1d(ar1: Array, ar2: Array, assume_unique: bool = False) -> Any:
    """The distinct values of the first array that are not in the second."""
    values = ravel(ar1) if assume_unique else unique(ar1)
    return values[xp.isin(values, ar2, invert=True)]
