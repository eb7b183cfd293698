"""Changing a shape. Dask's own way takes only known lengths, and not every pair of shapes."""

import math
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from . import _blocks
from ._aligning import cut
from ._blocks import Array, Index, is_known, key, library, replaced
from ._exchange import picked

_SLICES = 64  # The most slices that an array is cut into, to flatten it without joining blocks.


def hollow(x: Array, shape: Index) -> Array:
    """An array with no elements, and otherwise like `x`."""
    block = np.empty_like(_blocks.meta_like(x, 1), shape=shape)
    return da.from_array(block, chunks=-1, asarray=False)


def flattened(x: Array) -> Array:
    x = _blocks.tidy(x)
    if x.ndim == 1:
        return x
    if is_known(x):
        return reshaped(x, (-1,))
    if 0 in x.shape:
        return hollow(x, (0,))
    # Axes before the first unknown one are cut into slices, unless that makes too many blocks.
    axis = 0
    while is_known(x, axis) and math.prod(x.shape[: axis + 1]) <= _SLICES:
        x, axis = cut(x, axis, (1,) * x.shape[axis]), axis + 1
    x = _blocks.joined(x, *range(axis + 1, x.ndim))
    sources = list(_blocks.grid(x.chunks))

    def task(index: Index) -> Any:
        return np.ravel, key(x, sources[index[0]])

    name, chunks = _blocks.name_for("ravel", x), [_blocks.unknown(len(sources))]
    return _blocks.built(name, task, chunks, _blocks.meta_like(x, 1), x)


def unflattened(flat: Array, like: Array) -> Array:
    """The elements of a vector, in the shape of an array that has as many."""
    if like.ndim == 1:
        return flat
    if is_known(like):
        return reshaped(flat, like.shape)
    return picked(_blocks.with_ndim(flat, like.ndim), _blocks.flat_positions(like), like.ndim - 1)


def reshaped(x: Array, shape: Index, **options: Any) -> Array:
    if shape.count(-1) > 1:
        raise ValueError(f"only one length of the shape {shape} can be left to be worked out")
    rest = math.prod(n for n in shape if n != -1)
    if min(shape, default=0) < -1 or (-1 in shape and rest == 0):
        raise ValueError(f"cannot reshape an array of shape {x.shape} into shape {shape}")
    x = _blocks.tidy(x)
    if not is_known(x):
        flat = flattened(x)
        if -1 in shape and not is_known(flat):
            return flat if len(shape) == 1 else _folded(x, flat, shape)
        x = flat if is_known(flat) else cut(flat, 0, _even(rest, flat.numblocks[0]))
    wanted = tuple(x.size // rest if n == -1 else n for n in shape)
    if math.prod(wanted) != x.size:
        raise ValueError(f"cannot reshape an array of size {x.size} into shape {shape}")
    if x.size == 0:
        return x if x.shape == wanted else hollow(x, wanted)
    try:
        return da.reshape(x, wanted, **options)
    except NotImplementedError:
        return da.reshape(_blocks.tidy(da.reshape(x, (x.size,), **options)), wanted)


def _even(total: int, count: int) -> Index:
    lengths = np.diff(np.arange(count + 1) * total // count)
    return tuple(lengths[lengths > 0].tolist()) or (0,)


def _folded(x: Array, flat: Array, shape: Index) -> Array:
    """An array of unknown size in a shape with -1, along which axis alone it is cut."""
    axis, rest, count = shape.index(-1), -math.prod(shape), flat.numblocks[0]
    chunks = replaced([(n,) for n in shape], axis, _blocks.unknown(count))
    name = _blocks.name_for("reshape", x, repr(x.shape), shape)
    has_rows = is_known(x, *range(1, x.ndim)) if x.ndim > 1 else True
    row = math.prod(x.shape[1:]) if has_rows else 1
    if count == 1 or (math.prod(shape[:axis]) == 1 and row % rest == 0):
        fold, meta = partial(_reshape, shape), _blocks.meta_like(x, len(shape))
        return _blocks.built(name, lambda at: (fold, key(flat, [at[axis]])), chunks, meta, flat)
    starts, meta = _blocks.edges(flat, 0), _blocks.meta_like(x, len(shape), np.intp)
    find = partial(_sources, meta, shape)
    places = _blocks.built(name, lambda at: (find, key(starts), at[axis]), chunks, meta, starts)
    return picked(_blocks.expanded(flat, set(range(len(shape))) - {axis}), places, axis)


def _reshape(shape: Index, block: Any) -> Any:
    return block.reshape(shape)


def _sources(like: Any, shape: Index, starts: Any, i: int) -> Any:
    """Where in the vector the elements of block `i` are."""
    xp, axis, size = library(like), shape.index(-1), int(starts[-1])
    outer, inner = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
    if size % (outer * inner):
        raise ValueError(f"cannot reshape an array of size {size} into shape {shape}")
    first, end = (int(start) // (outer * inner) * inner for start in starts[i : i + 2])
    return (xp.arange(outer)[:, None] * (size // outer) + xp.arange(first, end)).reshape(shape)
