"""Diagonals, which touch only the blocks that they cross."""

import math
import operator
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from .._arguments import as_array
from .._blocks import Array, grid, key, mapped, positions
from .cutting import are_known, overlaps
from .graphs import Graph, Key
from .mapping import blockwise, labelled, stack_of, total


def diagonal(x: Array, /, *, offset: int = 0) -> Array:
    """A diagonal of each matrix. A positive offset lies above the main one."""
    x, offset = as_array(x), operator.index(offset)
    if x.ndim < 2:
        raise ValueError(f"a diagonal needs two axes, but the shape is {x.shape}")
    graph = Graph("diagonal", [x], offset)
    stacks = list(grid(x.chunks[:-2]))
    if are_known(*x.shape[-2:]):
        chunks, places = zip(*_crossed(x, offset), strict=True)
        blocks = [
            graph.add(_piece, key(x, (*stack, i, j)), offset=own)
            for stack in stacks
            for i, j, own in places
        ]
    else:
        # One chunk for each row of blocks, any of which the diagonal may cross.
        chunks = (math.nan,) * x.numblocks[-2]
        tops, lefts = ([None, *graph.ends(x, axis)[:-1]] for axis in (-2, -1))
        blocks = []
        for *stack, i in grid(x.chunks[:-1]):
            pieces: list[Key] = [
                graph.add(_piece, key(x, (*stack, i, j)), tops[i], left, offset=offset)
                for j, left in enumerate(lefts)
            ]
            blocks.append(graph.add(_in_a_row, *pieces))
    return graph.array(blocks, (*x.chunks[:-2], chunks), x.dtype)


def _crossed(x: Array, offset: int) -> list[tuple[int, tuple[int, int, int]]]:
    """The length of each piece, with the row and column of its block and its offset in that."""
    tops, lefts = ([0, *accumulate(chunks)] for chunks in x.chunks[-2:])
    pieces = [
        (min(span.stop, x.chunks[-1][j]) - span.start, (i, j, offset + tops[i] - lefts[j]))
        for i in range(x.numblocks[-2])
        for j, span in overlaps(lefts, tops[i] + offset, tops[i + 1] + offset)
    ]
    return pieces or [(0, (0, 0, x.shape[-1]))]


def _piece(block: Any, top: int | None = None, left: int | None = None, *, offset: int) -> Any:
    return block.diagonal(offset + (top or 0) - (left or 0), -2, -1).copy()


def _in_a_row(*pieces: Any) -> Any:
    return np.concatenate(pieces, axis=-1)


def trace(x: Array, /, *, offset: int = 0, dtype: Any = None) -> Array:
    """The sum of a diagonal of each matrix."""
    operand = labelled(diagonal(x, offset=offset), "sum")
    dtype = np.empty(0, operand[0].dtype).sum(dtype=dtype).dtype
    function = partial(np.sum, axis=-1, dtype=dtype)
    return blockwise(function, [operand], (stack_of(operand), dtype), join=total)[0]


def identity_like(x: Array) -> Array:
    return mapped(_identity, x, positions(x, x.ndim - 2), positions(x, x.ndim - 1))


def _identity(block: Any, rows: Any, columns: Any) -> Any:
    return np.broadcast_to(rows == columns, block.shape).astype(block.dtype)
