"""`numpy.histogram` with even bins, by `histograms.c`. None leaves the work to NumPy."""

import struct
from functools import cache
from typing import Any

import numpy as np

from ...._native import pool
from ... import costs
from ...ir.maps import INDEX
from . import routines
from .addresses import address

_FLOATS = np.dtype(np.float32), np.dtype(np.float64)
_BLOCK = 65536
"""NumPy adds the weights of so many values in sequence, and then adds their sums."""
_FAR = 1e30
"""No arithmetic on edges overflows or underflows between this and its inverse."""


def histogram(x: Any, bins: Any, ends: Any, weights: Any) -> tuple[Any, Any] | None:
    """`bins` is a count or an array of edges, and `ends` is None or two of Python's numbers."""
    if not (routines.is_packed(x, _FLOATS) and routines.library()):
        return None
    if weights is not None:
        is_like = routines.is_packed(weights, _FLOATS[1:]) and weights.shape == x.shape
        # With given edges, NumPy sorts the values first.
        if not (is_like and type(bins) is int and _adds_as_numpy()):
            return None
    if (edges := _edges(x, bins, ends)) is None or (margin := _margin(edges)) is None:
        return None
    return _filled(x, edges, margin, weights), edges


def _edges(x: Any, bins: Any, ends: Any) -> Any:
    most = min(costs.BINS, x.size // costs.VALUES_IN_A_BIN)
    if type(bins) is not int:
        is_plain = routines.is_packed(bins, _FLOATS[1:]) and bins.ndim == 1
        return bins if is_plain and 1 < bins.size <= most + 1 else None
    if not 0 < bins <= most:
        return None
    if ends is None:
        rows = _run("find_extremes", x, 3)
        if np.isnan(rows[:, 2]).any():
            return None
        low, high = float(rows[:, 0].min()), float(rows[:, 1].max())
        high = high or float(x.max())  # The last edge shows which zero NumPy finds.
    else:
        low, high = ends
    if not _are_wide(low, high, bins, x.dtype):
        return None
    return np.histogram_bin_edges(np.array([low, high], x.dtype), bins, ends)


def _are_wide(low: float, high: float, bins: int, dtype: Any) -> bool:
    """Whether rounding moves a value by only a small part of a bin."""
    if not -_FAR < low < high < _FAR:
        return False
    return (high - low) / bins > max(1 / _FAR, 64 * float(np.finfo(dtype).eps) * max(-low, high))


def _margin(edges: Any) -> float | None:
    """How many bins an edge may be from where it is guessed to be; None if they are uneven."""
    low, high, bins = float(edges[0]), float(edges[-1]), len(edges) - 1
    if not (_are_wide(low, high, bins, edges.dtype) and (np.abs(edges) < _FAR).all()):
        return None
    places = (edges.astype(float) - low) * (bins / (high - low))
    margin = float(np.abs(places - np.arange(bins + 1)).max()) + 1e-9
    return margin if margin < 0.25 else None


def _filled(x: Any, edges: Any, margin: float, weights: Any) -> Any:
    edges, bins = edges.astype(float), len(edges) - 1
    given = 0 if weights is None else address(weights), address(edges), bins
    more = struct.pack("3q2d", *given, bins / (edges[-1] - edges[0]), margin)
    total = np.zeros(bins, INDEX if weights is None else weights.dtype)
    for row in _run("fill_bins", x, bins + 2, more):
        total += row[1:-1].view(total.dtype)
    return total


def _run(task: str, x: Any, width: int, more: bytes = b"") -> Any:
    rows = np.zeros((-(-x.size // _BLOCK), width))
    job = struct.pack("5q", address(x), x.itemsize, x.size, _BLOCK, address(rows))
    pool.run_tasks(routines.library()[task], job + more, len(rows))
    return rows


@cache
def _adds_as_numpy() -> bool:
    weights = np.sqrt(np.arange(_BLOCK + 1024.0))
    expected, edges = np.histogram(x := weights % 1, 16, (0, 1), weights=weights)
    return bool(np.array_equal(_filled(x, edges, 1e-9, weights), expected))
