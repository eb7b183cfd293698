"""Indexing functions."""

from typing import Any

import dask.array as da
import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from . import _blocks
from ._aligning import aligned
from ._arguments import as_array, as_arrays, holds_array
from ._blocks import Array, expanded
from ._exchange import picked
from ._manipulation import ravel, squeeze


def take(x: Array, indices: Any, /, axis: int = 0) -> Array:
    """The slices at these indices of an axis. As in Dask, that is the first unless it is given."""
    if not holds_array(indices) and np.size(indices) == 0:
        indices = np.empty(np.shape(indices), np.intp)
    x = as_array(x)
    x, axis = (ravel(x), 0) if axis is None else (x, normalize_axis_index(axis, x.ndim))
    x = _blocks.tidy(x)
    if isinstance(indices, int | list | np.ndarray) and not holds_array(indices):
        places = _integers(np.array(indices))
        if places.ndim < 2 and places.size and _blocks.is_known(x) and x.size:
            # Dask reads only the blocks that these name.
            return x[_blocks.along(axis, places.tolist() if places.ndim == 0 else places)].copy()
    indices = _blocks.tidy(_integers(as_array(indices, x)))
    if indices.ndim == 0:
        return squeeze(take(x, expanded(indices, [0]), axis=axis), axis)
    end = axis + indices.ndim
    x = expanded(x, range(axis, end - 1)) if indices.ndim > 1 else x
    return picked(x, expanded(indices, [*range(axis), *range(end, x.ndim)]), end - 1)


def take_along_axis(x: Array, indices: Array, /, axis: int | None = -1) -> Array:
    """For each lane along an axis, the elements at its own indices."""
    x, indices = as_arrays(x, indices)
    x, axis = (ravel(x), 0) if axis is None else (x, normalize_axis_index(axis, x.ndim))
    if indices.ndim != x.ndim:
        raise ValueError(f"the indices need the array's {x.ndim} dimensions, not {indices.ndim}")
    x, indices = aligned(x, _integers(indices), apart=axis)
    return picked(x, indices, axis)


def _integers(indices: Any) -> Any:
    if indices.dtype.kind not in "iu":
        way_out = "; compress takes a mask" if indices.dtype.kind == "b" else ""
        raise IndexError(f"indices must be integers, not {indices.dtype}{way_out}")
    return indices if isinstance(indices, da.Array) else indices.astype(np.intp)
