"""Sorting functions.

A lane that fits in a block is sorted in one. A longer one goes through Batcher's network, in which
each comparison merges two sorted blocks, so that no task holds more than two.
"""

import math
import operator
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from . import _blocks
from ._arguments import as_array
from ._blocks import Array, along, is_known, key, mapped, replaced
from ._manipulation import ravel


def sort(
    x: Array, /, axis: int | None = -1, *, descending: bool = False, stable: bool = True
) -> Array:
    """The elements in order along an axis. Equal ones always keep their order."""
    return _sorted(x, axis, bool(descending), gives_places=False)


def argsort(
    x: Array, /, axis: int | None = -1, *, descending: bool = False, stable: bool = True
) -> Array:
    """The indices that sort an array along an axis. Equal elements always keep their order."""
    return _sorted(x, axis, bool(descending), gives_places=True)


def _sorted(x: Array, axis: int | None, descending: bool, *, gives_places: bool) -> Array:
    x = _blocks.tidy(as_array(x))
    x, axis = (ravel(x), 0) if axis is None else (x, normalize_axis_index(axis, x.ndim))
    dtype = np.intp if gives_places else x.dtype
    if is_known(x, axis) and x.numblocks[axis] > 1:
        if x.shape[axis] * x.dtype.itemsize > _blocks.block_limit():
            return _by_network(x, axis, descending, gives_places)
        if is_known(x) and not _blocks.fits(x, axis):
            x = x.rechunk(replaced(["auto"] * x.ndim, axis, -1))
    each = partial(_order if gives_places else _in_order, axis, descending)
    return mapped(each, _blocks.joined(x, axis), dtype=dtype)


def _order(axis: int, descending: bool, block: Any) -> Any:
    if not descending:
        return block.argsort(axis, kind="stable")
    return block.shape[axis] - 1 - np.flip(np.flip(block, axis).argsort(axis, kind="stable"), axis)


def _in_order(axis: int, descending: bool, block: Any) -> Any:
    if not descending:
        return np.sort(block, axis, kind="stable")
    return np.flip(np.sort(np.flip(block, axis), axis, kind="stable"), axis)


def _comparisons(count: int) -> Iterator[tuple[int, int]]:
    """The pairs of Batcher's odd-even merge sort, in an order in which they can be done."""
    for merged in (2**i for i in range(math.ceil(math.log2(count)))):
        for gap in (merged >> i for i in range(merged.bit_length())):
            for start in range(gap % merged, count - gap, 2 * gap):
                for low in range(start, min(start + gap, count - gap)):
                    if low // (2 * merged) == (low + gap) // (2 * merged):
                        yield low, low + gap


def _by_network(x: Array, axis: int, descending: bool, gives_places: bool) -> Array:
    # The network needs blocks of one length, but for the last. Long ones make it short.
    across = math.prod(replaced(x.chunksize, axis, 1)) * x.dtype.itemsize
    size = max(x.chunksize[axis], _blocks.block_limit() // 2 // across if across > 0 else 1)
    x = _blocks.tidy(x.rechunk({axis: size}))
    places, pairs = _blocks.positions(x, axis), list(_comparisons(x.numblocks[axis]))
    name = _blocks.name_for("sort", x, axis, descending, gives_places)
    begin, merge = partial(_begun, axis, descending), partial(_merged, axis, descending)
    tasks: dict[Any, Any] = {}

    def added(*task: Any) -> Any:
        tasks[place := (f"merge-{name}", len(tasks))] = task
        return place

    for row in _blocks.grid(replaced(x.chunks, axis, (1,))):
        indices = [replaced(row, axis, i) for i in range(x.numblocks[axis])]
        wires = [added(begin, key(x, at), key(places, at)) for at in indices]
        for low, high in pairs:
            both = added(merge, wires[low], wires[high])
            wires[low], wires[high] = (added(operator.getitem, both, i) for i in range(2))
        for at, wire in zip(indices, wires, strict=True):
            tasks[name, *at] = (operator.getitem, wire, int(gives_places))
    meta = _blocks.meta_like(x, x.ndim, np.intp if gives_places else None)
    return _blocks.from_tasks(name, tasks, x.chunks, meta, x, places)


def _taken(arrays: Any, order: Any, axis: int) -> tuple[Any, ...]:
    return tuple(np.take_along_axis(array, order, axis) for array in arrays)


def _begun(axis: int, descending: bool, block: Any, places: Any) -> tuple[Any, ...]:
    return _taken((block, places), _order(axis, descending, block), axis)


def _merged(axis: int, descending: bool, low: Any, high: Any) -> list[tuple[Any, ...]]:
    both: Any = [_blocks.concatenated(pair, axis) for pair in zip(low, high, strict=True)]
    # The network alone is not stable, so equal elements are first put in their original order.
    both = _taken(both, both[1].argsort(axis), axis)
    order, count = _order(axis, descending, both[0]), low[0].shape[axis]
    return [_taken(both, order[along(axis, s)], axis) for s in (slice(count), slice(count, None))]
