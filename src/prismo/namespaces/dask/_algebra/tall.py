"""QR and SVD, which are blocked for matrices much longer one way than the other.

A tree of QR factorisations shortens a matrix of n columns to 2n rows, which one task factorises.
Each step leaves the first n rows alone and replaces the rest by their R. Householder's reflections
take their signs from those first rows, so the factors have NumPy's signs whatever the chunks.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from .._arguments import as_array
from .._blocks import Array, grid, key, length, mapped, namespace
from .._creation import triu
from .cutting import are_known, recut, whole
from .graphs import Graph, Key, tree
from .mapping import (
    Function,
    adjoint,
    blockwise,
    inexact,
    labelled,
    per_matrix,
    real,
    routine,
    sides,
    stack_of,
)
from .products import matmul

_qr = routine("qr")


def _is_tall(x: Array) -> bool:
    """Whether the blocked form may pay. It is right for any number of rows."""
    m, n = sides(x)
    return x.numblocks[-2] > 1 and are_known(n) and not m <= 2 * n


def _shorter_side(x: Array) -> Any:
    m, n = sides(x)
    return min(m, n) if are_known(m, n) else 0 if 0 in (m, n) else math.nan


def qr(x: Array, complete: bool = False) -> list[Array]:
    (m, n), dtype = sides(x), inexact(x)
    k = m if complete else _shorter_side(x)
    results = ((m, k), dtype), ((k, n), dtype)
    if x.numblocks[-1] > 1 and n > 2 * m:
        # The first m columns decide Q.
        x = whole(x, -2)
        q, _ = qr(recut(x, -1, (m,)))
        return [q, triu(matmul(adjoint(q), x))]
    if complete:
        return per_matrix(routine("qr", mode="complete"), x, *results)
    return (_by_rows if _is_tall(x) else per_matrix)(_qr, x, *results)


def svd(x: Array, full: bool = False) -> list[Array]:
    (m, n), dtype, k = sides(x), inexact(x), _shorter_side(x)
    values = (k,), real(dtype)
    if not full and _is_tall(x.swapaxes(-1, -2)):
        v, s, u = _by_rows(_svd_of_adjoint, adjoint(x), ((n, k), dtype), values, ((m, k), dtype))
        return [u, s, adjoint(v)]
    results = ((m, m if full else k), dtype), values, ((n if full else k, n), dtype)
    factorise = _by_rows if not full and _is_tall(x) else per_matrix
    return factorise(routine("svd", full_matrices=full), x, *results)


def _svd_of_adjoint(block: Any) -> tuple[Any, Any, Any]:
    """V, S and U. The SVD of the block itself would have other signs."""
    u, s, vh = routine("svd", full_matrices=False)(adjoint(block))
    return adjoint(vh), s, u


def singular_values(x: Array) -> Array:
    k, dtype = _shorter_side(x), real(inexact(x))
    if _is_tall(x.swapaxes(-1, -2)):
        x = x.swapaxes(-1, -2)
    if not _is_tall(x):
        return per_matrix(routine("svdvals"), x, ((k,), dtype))[0]
    operand = labelled(whole(x, -1), "row", "column")
    result = (*stack_of(operand), "k"), dtype
    finish = routine("svdvals")
    return blockwise(_r, [operand], result, lengths={"k": k}, join=_r, finish=finish)[0]


def _r(*parts: Any) -> Any:
    return routine("qr", mode="r")(_stacked(parts))


def _stacked(parts: Sequence[Any]) -> Any:
    return np.concatenate(parts, axis=-2) if len(parts) > 1 else parts[0]


class _Node(NamedTuple):
    step: Key
    children: Sequence["_Node"] = ()


def _by_rows(function: Function, x: Array, *results: tuple[Sequence[Any], Any]) -> list[Array]:
    """As `per_matrix`, for a factorisation whose first factor has the rows of `x`."""
    x = whole(x, -1)
    graph = Graph("factorise", [x], function)

    def join(nodes: Sequence[_Node]) -> _Node:
        return _Node(graph.add(_shorten, *(graph.item(node.step, 0) for node in nodes)), nodes)

    def spread(node: _Node, factor: Key) -> Iterator[Key]:
        parts = graph.add(_lengthen, node.step, factor)
        if not node.children:
            yield graph.item(parts, 0)
        for position, child in enumerate(node.children):
            yield from spread(child, graph.item(parts, position))

    blocks: list[list[Key]] = [[] for _ in results]
    for stack in grid(x.chunks[:-2]):
        rows = (key(x, (*stack, row, 0)) for row in range(x.numblocks[-2]))
        root = tree(join, [_Node(graph.add(_shorten, block)) for block in rows])
        factors = graph.add(function, graph.item(root.step, 0))
        blocks[0] += spread(root, graph.item(factors, 0))
        for position in range(1, len(results)):
            blocks[position].append(graph.item(factors, position))
    chunks = [[(n,) for n in shape] for shape, _ in results]
    chunks[0][0] = x.chunks[-2]
    return [
        graph.array(some, (*x.chunks[:-2], *last), dtype)
        for some, last, (_, dtype) in zip(blocks, chunks, results, strict=True)
    ]


def _shorten(*parts: Any) -> tuple[Any, Any, list[int]]:
    """At most 2n rows for these parts, the Q that restores them, and where each part begins."""
    x = _stacked(parts)
    edges = [0, *accumulate(part.shape[-2] for part in parts)]
    m, n = x.shape[-2:]
    if m <= 2 * n:
        return x, None, edges
    q, r = _qr(x[..., n:, :])
    return _stacked([x[..., :n, :], r]), q, edges


def _lengthen(step: tuple[Any, Any, list[int]], factor: Any) -> list[Any]:
    _, q, edges = step
    if q is not None:
        n = q.shape[-1]
        factor = _stacked([factor[..., :n, :], q @ factor[..., n:, :]])
    return [factor[..., start:stop, :] for start, stop in pairwise(edges)]


def significant(x: Array, values: Array, rtol: Any) -> Array:
    """Which singular values of `x` exceed `rtol` times the largest. It is max(M, N) eps if None."""
    operands = labelled(values, "k"), labelled(_rounding(x) if rtol is None else as_array(rtol))
    return blockwise(_exceed, operands, ((*stack_of(*operands), "k"), bool))[0]


def _exceed(values: Any, rtol: Any) -> Any:
    return values > values[..., :1] * namespace(values).asarray(rtol)[..., None]


def _rounding(x: Array) -> Array:
    eps = np.finfo(inexact(x)).eps
    if are_known(*x.shape[-2:]):
        return as_array(_longest(*sides(x), eps))
    return mapped(_longest, length(x, -2), length(x, -1), eps, dtype=eps.dtype)


def _longest(m: int, n: int, eps: Any) -> Any:
    return max(m, n) * eps


def inverted(vh: Array, values: Array, is_kept: Array) -> Array:
    """V times the inverses of the singular values that are kept: the pseudo-inverse without U."""
    operands = labelled(vh, "k", "n"), labelled(values, "k"), labelled(is_kept, "k")
    return blockwise(_divided, operands, ((*stack_of(*operands), "n", "k"), vh.dtype))[0]


def _divided(vh: Any, values: Any, is_kept: Any) -> Any:
    return adjoint(vh) * (is_kept / np.where(is_kept, values, 1))[..., None, :]


def count(is_kept: Array) -> Array:
    operand = labelled(is_kept, "k")
    return blockwise(partial(np.sum, axis=-1), [operand], (stack_of(operand), np.intp))[0]
