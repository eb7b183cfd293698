"""Gathering and scattering with checked indices, within Metal's limits."""

import copy

import mlx.core as mx

_MAX_INDEX_ARRAYS = 20  # Metal's limit for one gather or scatter.


def gathered(data: mx.array, indices: list[mx.array]) -> mx.array:
    """``data[*indices]``."""
    data, merged = _within_limit(data, indices)
    return data[merged]


def scattered(data: mx.array, indices: list[mx.array], values: mx.array) -> mx.array:
    """A new array like `data` after ``data[*indices] = values``."""
    shape, dtype = data.shape, data.dtype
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
    flat = mx.array(0, mx.int64)
    for length, index in zip(data.shape, indices, strict=False):
        flat = flat * length + index.astype(mx.int64) % length
    return mx.flatten(data, 0, len(indices) - 1), (flat,)


def added_at(flat: mx.array, places: mx.array, values: mx.array) -> mx.array:
    """A vector with values added at places that may repeat. Metal has this for 32 bits."""
    return flat.at[mx.stop_gradient(places)].add(values)
