"""Manipulation functions. Each returns a new array, so a write to it changes no argument."""

import itertools
import math
import operator
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from . import _blocks, _reshaping
from ._aligning import aligned, chained, cut, stacked
from ._arguments import as_array, as_arrays, careful, holds_array
from ._blocks import Array, Axes, Index, axes_of, is_known, key, mapped, replaced, tidy
from ._exchange import picked

moveaxis = careful("moveaxis")


def _is_unknown(length: Any) -> bool:
    return length is None or length != length


def _as_tuple(items: Any) -> tuple[Any, ...]:
    return tuple(items) if np.iterable(items) else (items,)


def broadcast_shapes(*shapes: tuple[Any, ...]) -> tuple[Any, ...]:
    """The shape that these broadcast to. An unknown length stays so unless another settles it."""
    shapes = tuple(map(_as_tuple, shapes))
    known = np.broadcast_shapes(*([1 if _is_unknown(n) else n for n in s] for s in shapes))
    columns = list(itertools.zip_longest(*map(reversed, shapes), fillvalue=1))[::-1]
    return tuple(
        next(filter(_is_unknown, column), 1) if n == 1 else n
        for n, column in zip(known, columns, strict=True)
    )


def broadcast_arrays(*arrays: Array, subok: bool = False) -> tuple[Array, ...]:
    """The arrays, broadcast to one shape."""
    if not arrays:
        return ()
    found = aligned(*as_arrays(*arrays))
    chunks = _blocks.common_chunks(*found)
    if all(map(is_known, found)):
        shape = tuple(map(sum, chunks))
        return tuple(da.broadcast_to(x, shape, chunks=tuple(chunks)).copy() for x in found)
    return tuple(mapped(_spread, x, *found) for x in found)


def _spread(block: Any, *others: Any) -> Any:
    return np.broadcast_to(block, np.broadcast_shapes(*(other.shape for other in others)))


def broadcast_to(x: Array, /, shape: Any, chunks: Any = None, meta: Any = None) -> Array:
    """Broadcast to a shape. A NaN in it keeps an axis of unknown length as it is."""
    x, shape = tidy(as_array(x)), _as_tuple(shape)
    if is_known(x) and not any(map(_is_unknown, shape)):
        if not x.size and chunks is None:
            np.broadcast_to(np.empty(x.shape), shape)  # Only to check the shape.
            return _reshaping.hollow(x, shape)
        return da.broadcast_to(x, shape, chunks=chunks, meta=meta).copy()
    if len(shape) < x.ndim:
        raise ValueError(f"cannot broadcast shape {x.shape} to shape {shape}")
    x = _blocks.with_ndim(x, len(shape))
    for axis, n in enumerate(shape):
        if not is_known(x, axis):
            x = x if _is_unknown(n) else cut(x, axis, (n,), broadcast=True)
        elif _is_unknown(n):
            raise ValueError(
                f"the shape {shape} does not say how long axis {axis} is to be; "
                "use broadcast_arrays with the array that has this shape"
            )
        elif x.shape[axis] not in (1, n):
            raise ValueError(f"cannot broadcast shape {x.shape} to shape {shape}")
    grown = tuple(n if old == 1 else 1 for old, n in zip(x.shape, shape, strict=True))
    lengths = [old if n == 1 else (n,) for old, n in zip(x.chunks, grown, strict=True)]
    x = mapped(partial(_grown, grown), x, chunks=lengths)
    return x if chunks is None else x.rechunk(chunks)


def _grown(shape: Index, block: Any) -> Any:
    return np.broadcast_to(block, np.broadcast_shapes(block.shape, shape))


def _several(arrays: Iterable[Any]) -> list[Array]:
    if not (found := as_arrays(*arrays)):
        raise ValueError("at least one array is needed")
    return found


def concat(
    arrays: Sequence[Array], /, axis: int | None = 0, allow_unknown_chunksizes: bool = True
) -> Array:
    """Join arrays along an axis. Lengths may always be unknown, and are then checked lazily."""
    found = _several(arrays)
    if axis is None:
        found, axis = list(map(ravel, found)), 0
    return chained(found, normalize_axis_index(axis, found[0].ndim))


def stack(
    arrays: Sequence[Array], /, axis: int = 0, allow_unknown_chunksizes: bool = True
) -> Array:
    """Join arrays along a new axis. Lengths may always be unknown, and are then checked lazily."""
    found = _several(arrays)
    return stacked(found, normalize_axis_index(axis, found[0].ndim + 1))


def unstack(x: Array, /, *, axis: int = 0) -> tuple[Array, ...]:
    """The slices along an axis."""
    x = tidy(as_array(x))
    axis = normalize_axis_index(axis, x.ndim)
    if not is_known(x, axis):
        raise ValueError(f"the number of slices along axis {axis} is unknown; {_blocks.MEASURE}")
    return tuple(x[_blocks.along(axis, i)] for i in range(x.shape[axis]))


def expand_dims(x: Array, /, axis: int | tuple[int, ...] = 0) -> Array:
    """Insert axes of length 1 at these places of the result."""
    x, axes = as_array(x), _as_tuple(axis)
    return _blocks.expanded(x, normalize_axis_tuple(axes, x.ndim + len(axes)))


def squeeze(x: Array, /, axis: Axes = None) -> Array:
    """Remove axes of length 1. With none named, those whose length is known to be 1."""
    x = tidy(as_array(x))
    axes = [i for i, n in enumerate(x.shape) if n == 1] if axis is None else axes_of(x, axis)
    for i in axes:
        if is_known(x, i) and x.shape[i] != 1:
            raise ValueError(f"axis {i} has length {x.shape[i]}, so it cannot be squeezed out")
        x = cut(x, i, (1,))
    return x[tuple(0 if i in axes else slice(None) for i in range(x.ndim))].copy()


def flip(x: Array, /, axis: Axes = None) -> Array:
    """Reverse the order along these axes."""
    x = as_array(x)
    axes = axes_of(x, axis)
    if not axes:
        return x.copy()
    reverse = partial(np.flip, axis=axes)

    def task(index: Index) -> Any:
        return reverse, key(
            x, [x.numblocks[a] - 1 - i if a in axes else i for a, i in enumerate(index)]
        )

    chunks = [lengths[::-1] if a in axes else lengths for a, lengths in enumerate(x.chunks)]
    return _blocks.built(_blocks.name_for("flip", x, axes), task, chunks, x._meta, x)


def permute_dims(x: Array, /, axes: tuple[int, ...]) -> Array:
    """Put the axes in this order."""
    x = as_array(x)
    if len(order := axes_of(x, axes)) != x.ndim:
        raise ValueError(f"{axes} is no order of the axes of an array of {x.ndim} dimensions")
    return da.transpose(x, order).copy()


def ravel(x: Array, /) -> Array:
    """The elements as a vector, in C's order."""
    return _reshaping.flattened(as_array(x)).copy()


def reshape(x: Array, /, shape: Any, *, copy: bool | None = None, **options: Any) -> Array:
    """The same elements in another shape. An unknown length in it counts as -1."""
    x, shape = as_array(x), _as_tuple(shape)
    shape = tuple(-1 if _is_unknown(n) else operator.index(n) for n in shape)
    result = _reshaping.reshaped(x, shape, **options)
    return result if copy is False else result.copy()


def repeat(x: Array, repeats: Any, /, axis: int | None = None) -> Array:
    """Repeat each slice along an axis. With a Dask array of counts the new length is unknown."""
    x = as_array(x)
    x, axis = (ravel(x), 0) if axis is None else (tidy(x), normalize_axis_index(axis, x.ndim))
    counts = as_array(repeats) if holds_array(repeats) else _blocks.library(repeats).array(repeats)
    if counts.ndim > 1 or (counts.dtype.kind not in "biu" and counts.size != 0):
        raise ValueError("repeats must be an integer, or a vector of integers")
    if isinstance(counts, np.ndarray) and (counts < 0).any():
        raise ValueError(f"repeats must not be negative, but one is {counts.min()}")
    if isinstance(counts, np.ndarray) and counts.size == 1:
        times = int(counts.item())
        x = _divided(x, axis, times)
        chunks = replaced(x.chunks, axis, tuple(n * times if times else 0 for n in x.chunks[axis]))
        return tidy(mapped(partial(np.repeat, repeats=times, axis=axis), x, chunks=chunks))
    line = _blocks.expanded(ravel(as_array(counts, x)), set(range(x.ndim)) - {axis})
    x, line = _paired(x, line, axis)
    lengths = _blocks.unknown(x.numblocks[axis])
    if isinstance(counts, np.ndarray):
        parts = np.split(counts, _blocks.edges_of(x.chunks[axis])[1:-1])
        lengths = tuple(int(part.sum()) for part in parts)
    chunks = replaced(x.chunks, axis, lengths)
    return tidy(mapped(partial(_repeated, axis), x, line, chunks=chunks))


def _paired(x: Array, counts: Array, axis: int) -> list[Array]:
    """Aligned so that the counts may broadcast to the array, but not it to them."""
    if counts.shape[axis] == 1:
        return [x, counts]
    if x.shape[axis] == 1 and is_known(counts):
        raise ValueError(f"there are {counts.shape[axis]} repeats for an axis of length 1")
    return [x, cut(counts, axis, (1,))] if x.shape[axis] == 1 else aligned(x, counts)


def _divided(x: Array, axis: int, times: int) -> Array:
    """In blocks that are not too large once they have grown so many times along an axis."""
    size = math.prod(replaced(x.chunksize, axis, times)) * x.dtype.itemsize
    if not is_known(x) or size * x.chunksize[axis] <= _blocks.block_limit():
        return x
    step = max(1, _blocks.block_limit() // size)
    return cut(x, axis, tuple(min(step, n - i) for n in x.chunks[axis] for i in range(0, n, step)))


def _repeated(axis: int, block: Any, counts: Any) -> Any:
    counts = counts.ravel().astype(np.intp)
    # CuPy takes its counts from the host.
    return np.repeat(block, counts if isinstance(counts, np.ndarray) else counts.tolist(), axis)


def roll(x: Array, /, shift: Any, axis: Axes = None) -> Array:
    """Shift elements along axes. Those that leave at one end come in at the other."""
    x = tidy(as_array(x))
    if axis is None:
        return _reshaping.unflattened(roll(ravel(x), shift, 0), x).copy()
    shifts = [0] * x.ndim
    for step, i in np.broadcast(np.asarray(shift, object), axis):
        shifts[normalize_axis_index(i, x.ndim)] += operator.index(step)
    for i, step in enumerate(shifts):
        if step and not is_known(x, i):
            sources = mapped(partial(_back, step), _blocks.positions(x, i), _blocks.length(x, i))
            x = picked(x, sources, i)
        elif step and x.shape[i] and (start := -step % x.shape[i]):
            parts = slice(start, None), slice(start)
            ends = [x[_blocks.along(i, part)] for part in parts]
            x = _blocks.rejoined(ends, i)
    return x.copy()


def _back(step: int, places: Any, length: int) -> Any:
    return (places - step % length) % length if length else places


def tile(x: Array, repetitions: Any, /) -> Array:
    """Repeat the whole array along each axis."""
    x, counts = tidy(as_array(x)), tuple(map(operator.index, _as_tuple(repetitions)))
    if any(count < 0 for count in counts):
        raise ValueError(f"repetitions must not be negative, but they are {counts}")
    x = _blocks.with_ndim(x, len(counts))
    for axis, count in enumerate(counts, x.ndim - len(counts)):
        x = x if count == 1 else _tiled(x, axis, count)
    return x.copy()


def _tiled(x: Array, axis: int, count: int) -> Array:
    def within_blocks(times: int) -> Array:
        whole = x if times else x.blocks[_blocks.along(axis, slice(1))]
        chunks = replaced(x.chunks, axis, (x.shape[axis] * times if times else 0,))
        repetitions = replaced((1,) * x.ndim, axis, times)
        return mapped(partial(_tile, repetitions), whole, chunks=chunks)

    if count == 0:
        return within_blocks(0)
    if x.numblocks[axis] > 1 or not is_known(x):
        return _blocks.rejoined([x] * count, axis)
    size = math.prod(x.chunksize) * x.dtype.itemsize
    most = min(count, max(1, _blocks.block_limit() // size)) if size else count
    rest = [within_blocks(count % most)] if count % most else []
    return _blocks.rejoined([within_blocks(most)] * (count // most) + rest, axis)


def _tile(repetitions: Index, block: Any) -> Any:
    return np.tile(block, repetitions)
