"""Gathering and scattering with checked indices, within Metal's limits."""

import copy
import math

import mlx.core as mx

from . import _pending
from ._complex import join
from ._shapes import MAX_LENGTH, Shape

_MAX_INDEX_ARRAYS = 20  # Metal's limit for one gather or scatter.
_SPARSE = 16  # With more places than this for each value, a sort is less work than a table.


def gathered(data: mx.array, indices: list[mx.array]) -> mx.array:
    """``data[*indices]``."""
    data, merged = _within_limit(data, indices)
    return data[merged]


def scattered(data: mx.array, indices: list[mx.array], values: mx.array) -> mx.array:
    """A new array like `data` after ``data[*indices] = values``."""
    shape, dtype = data.shape, data.dtype
    if dtype == mx.complex64 and _pending.traces:  # A scatter of 64-bit elements has no gradient.
        return join(*(scattered(part(data), indices, part(values)) for part in (mx.real, mx.imag)))
    data, merged = _within_limit(data, indices)
    wide = dtype.size == 8
    if wide:
        # Metal cannot scatter 64-bit elements, so they go as pairs of 32-bit ones.
        data, values = (mx.view(mx.expand_dims(x, -1), mx.uint32) for x in (data, values))
    updated = copy.copy(data)  # Assignment changes the Python object, which may be shared.
    updated[merged] = values
    return mx.reshape(mx.view(updated, dtype) if wide else updated, shape)


def _within_limit(data: mx.array, indices: list[mx.array]) -> tuple[mx.array, tuple[mx.array, ...]]:
    """The same selection with one index array, if there are more than Metal takes."""
    if len(indices) < _MAX_INDEX_ARRAYS:
        return data, tuple(indices)
    return mx.flatten(data, 0, len(indices) - 1), (_merged(data.shape, indices),)


def _merged(shape: Shape, indices: list[mx.array]) -> mx.array:
    flat = mx.array(0, mx.int64)
    for length, index in zip(shape, indices, strict=False):
        flat = flat * length + index.astype(mx.int64) % length
    return flat


def as_the_last(shape: Shape, indices: list[mx.array], values: mx.array) -> mx.array:
    """The values to scatter into an array of this shape, each replaced by the last for its place.

    A GPU's threads write in any order. If all that write to one place agree, that does not matter.
    """
    places = mx.flatten(_merged(shape, indices))
    turns, count = mx.arange(places.size, dtype=mx.int32), math.prod(shape[: len(indices)])
    if count <= min(_SPARSE * places.size, MAX_LENGTH):
        last = mx.take(mx.zeros(count, mx.int32).at[places].maximum(turns), places)
    else:
        order = mx.argsort(places)
        last = mx.take(order, mx.searchsorted(mx.take(places, order), places, side="right") - 1)
    rows = mx.reshape(values, (places.size, -1))
    kept = mx.take(rows, mx.stop_gradient(last), axis=0)
    if _pending.traces:  # A value that is overwritten has no gradient.
        kept = mx.where(mx.equal(last, turns)[:, None], rows, mx.stop_gradient(kept))
    return mx.reshape(kept, values.shape)


def added_at(flat: mx.array, places: mx.array, values: mx.array) -> mx.array:
    """A vector with values added at places that may repeat. Metal has this for 32 bits."""
    return flat.at[mx.stop_gradient(places)].add(values)
