"""Other chunks for an array, and the same chunks for several."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from dask.array.core import normalize_chunks

from .._blocks import Array, Lengths, along, block_limit, grid, joined, key, tidy
from .._pairing import paired
from .graphs import Graph

Labels = Sequence[Hashable]  # One for each axis. Axes with the same label run together.
Operand = tuple[Array, Labels]

# Bytes. A task on less than this costs more to schedule than to run.
_SMALL = 2**20


def are_known(*lengths: Any) -> bool:
    return not any(map(math.isnan, lengths))


def differ(one: Any, other: Any) -> bool:
    return are_known(one, other) and bool(one != other)


def overlaps(edges: Sequence[int], start: int, stop: int) -> Iterator[tuple[int, slice]]:
    """The blocks between these edges that hold a part of a range, and that part of each."""
    for at in range(max(bisect_right(edges, start) - 1, 0), bisect_left(edges, stop)):
        if at + 1 < len(edges) and max(start, edges[at]) < min(stop, edges[at + 1]):
            yield at, slice(max(start - edges[at], 0), stop - edges[at])


def recut(x: Array, axis: int, chunks: Lengths) -> Array:
    """Other chunks along an axis of known length, which may stop early.

    Dask's `rechunk` ignores or replaces an array with no elements.
    """
    axis %= x.ndim
    if x.chunks[axis] == chunks:
        return x
    edges = [0, *accumulate(x.chunks[axis])]
    ranges = pairwise([0, *accumulate(chunks)])
    parts = [list(overlaps(edges, *span)) or [(0, slice(0))] for span in ranges]
    graph, blocks = Graph("recut", [x], axis, chunks), []
    new = (*x.chunks[:axis], chunks, *x.chunks[axis + 1 :])
    for index in grid(new):
        places, spans = zip(*parts[index[axis]], strict=True)
        old = (key(x, (*index[:axis], at, *index[axis + 1 :])) for at in places)
        blocks.append(graph.add(_joined, *old, spans=spans, axis=axis))
    return graph.array(blocks, new, x.dtype)


def _joined(*blocks: Any, spans: Sequence[slice], axis: int) -> Any:
    parts = [block[along(axis, span)] for block, span in zip(blocks, spans, strict=True)]
    return np.concatenate(parts, axis) if len(parts) > 1 else parts[0]


def whole(x: Array, *axes: int) -> Array:
    """One chunk along these axes. The others are cut finer, so that the blocks keep their size."""
    x, axes = tidy(x), tuple(axis % x.ndim for axis in axes)
    if any(x.numblocks[axis] > 1 for axis in axes) and are_known(*x.shape) and x.size:
        limit = max(math.prod(x.chunksize) * x.itemsize, min(block_limit(), _SMALL))
        grown = (x.shape[axis] if axis in axes else x.chunksize[axis] for axis in range(x.ndim))
        if math.prod(grown) * x.itemsize > limit:
            wanted = tuple(-1 if n in axes or x.shape[n] == 1 else "auto" for n in range(x.ndim))
            x = x.rechunk(normalize_chunks(wanted, x.shape, limit, x.dtype, x.chunks))
    return joined(x, *axes)


def cut_as(x: Array, like: Array, *axes: int) -> Array:
    """Give a gathered result the chunks of an argument again, where both lengths are known."""
    for axis in axes:
        if x.shape[axis] == like.shape[axis]:
            x = recut(x, axis, tidy(like).chunks[axis])
    return x


def matched(operands: Sequence[Operand]) -> tuple[list[Array], dict[Hashable, Lengths]]:
    """The arrays with the same chunks for each label, and those chunks. A length of 1 is spared."""
    arrays = [tidy(x) for x, _ in operands]
    places: dict[Hashable, list[tuple[int, int]]] = {}
    for position, (_, labels) in enumerate(operands):
        for axis, label in enumerate(labels):
            places.setdefault(label, []).append((position, axis))
    common = {}
    for label, everywhere in places.items():
        long = [(n, axis) for n, axis in everywhere if arrays[n].shape[axis] != 1]
        given = [arrays[n].chunks[axis] for n, axis in long] or [(1,)]
        known = [chunks for chunks in given if are_known(*chunks)]
        if len(set(map(sum, known))) > 1:
            shapes = " and ".join(str(x.shape) for x, _ in operands)
            raise ValueError(f"the shapes {shapes} cannot be broadcast together")
        if len(known) == len(given):
            common[label] = min(known, key=max)
            for n, axis in long:
                arrays[n] = recut(arrays[n], axis, common[label])
        elif len(given) == 1 or max(map(len, given)) == 1:
            common[label] = (known or given)[0]
        else:
            common[label] = (math.nan,) * max(map(len, given))
            arrays = paired(arrays, long)
    return arrays, common
