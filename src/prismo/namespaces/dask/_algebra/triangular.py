"""Cholesky's factorisation and triangular systems, which need no pivots and so work in blocks.

A task holds three blocks at most.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from .._blocks import Array, grid, key, tidy
from .cutting import are_known, cut_as, differ, recut, whole
from .graphs import Graph, Key
from .mapping import (
    Function,
    adjoint,
    blockwise,
    inexact,
    labelled,
    per_matrix,
    routine,
    side,
    stack_of,
)


def _is_blocked(x: Array) -> bool:
    return are_known(*x.shape[-2:]) and x.shape[-1] > 0 and x.numblocks[-2:] != (1, 1)


def _in_squares(x: Array) -> Array:
    """The same chunks for the rows and the columns, in blocks of about the size that they had."""
    x = tidy(x)
    chunks = x.chunks[-1]
    if chunks != x.chunks[-2]:
        length = math.isqrt(math.prod(x.chunksize[-2:]))
        count, rest = divmod(x.shape[-1], length)
        chunks = (length,) * count + (rest,) * bool(rest)
    return recut(recut(x, -1, chunks), -2, chunks)


def cholesky(x: Array) -> Array:
    """The lower factor, from the lower triangle."""
    n, dtype = side(x), inexact(x)
    if not _is_blocked(x):
        return per_matrix(routine("cholesky"), x, ((n, n), dtype))[0]
    x = _in_squares(x)
    graph = Graph("cholesky", [x])
    blocks: list[Key] = []
    for stack in grid(x.chunks[:-2]):
        low: dict[tuple[int, ...], Key] = {}
        for i, j in grid(x.chunks[-2:]):
            block = key(x, (*stack, i, j))
            if j > i:
                low[i, j] = graph.add(np.zeros_like, block)
                continue
            for k in range(j):
                block = graph.add(_less_square, block, low[i, k], low[j, k])
            if i == j:
                low[i, j] = graph.add(routine("cholesky"), block)
            else:
                low[i, j] = graph.add(_below, block, low[j, j])
        blocks += low.values()
    return graph.array(blocks, x.chunks, dtype)


def _less_product(block: Any, left: Any, right: Any) -> Any:
    return block - left @ right


def _less_square(block: Any, left: Any, right: Any) -> Any:
    return block - left @ adjoint(right)


def _below(block: Any, corner: Any) -> Any:
    return adjoint(_substitute(corner, adjoint(block), lower=True))


def _substitute(a: Any, b: Any, lower: bool) -> Any:
    """Elimination finds nothing to do in an upper triangle, so `solve` only substitutes."""
    if lower:
        return _substitute(a[..., ::-1, ::-1], b[..., ::-1, :], False)[..., ::-1, :].copy()
    return routine("solve")(np.triu(a), b)


def check_system(a: Array, b: Array) -> None:
    n = side(a)
    if not b.ndim or differ(n, b.shape[-min(b.ndim, 2)]):
        raise ValueError(f"matrices of shape {a.shape} do not fit a right side of shape {b.shape}")


def gathered(solve: Function, a: Array, b: Array) -> Array:
    """Solve with each matrix on one worker. Only a wide right side stays in blocks of columns."""
    n, columns = side(a), whole(b, -2)
    if are_known(n, b.shape[-1]) and b.shape[-1]:
        # Each block factorises the matrix anew, which costs less than solving for n columns.
        count = max(b.shape[-1] // max(n, columns.chunksize[-1]), 1)
        length, longer = divmod(b.shape[-1], count)
        columns = recut(columns, -1, (length + 1,) * longer + (length,) * (count - longer))
    operands = labelled(whole(a, -2, -1), "i", "j"), labelled(columns, "k", "column")
    result = (*stack_of(*operands), "row", "column"), inexact(a, b)
    length = n if are_known(n) else b.shape[-2]
    return cut_as(blockwise(solve, operands, result, lengths={"row": length})[0], b, -2)


def substitute(a: Array, b: Array, lower: bool) -> Array:
    """Solve for the columns of a matrix `b`, with one triangle of a matrix `a`."""
    if not (_is_blocked(a) and are_known(b.shape[0])):
        return gathered(partial(_substitute, lower=lower), a, b)
    a = _in_squares(a)
    b = recut(b, 0, a.chunks[0])
    graph = Graph("substitute", [b, a], lower)
    rows = range(b.numblocks[0])[:: 1 if lower else -1]
    found: dict[tuple[int, ...], Key] = {}
    for done, j in grid(b.chunks):
        block = key(b, (i := rows[done], j))
        for k in rows[:done]:
            block = graph.add(_less_product, block, key(a, (i, k)), found[k, j])
        found[i, j] = graph.add(_substitute, key(a, (i, i)), block, lower=lower)
    return graph.array(map(found.__getitem__, grid(b.chunks)), b.chunks, inexact(a, b))
