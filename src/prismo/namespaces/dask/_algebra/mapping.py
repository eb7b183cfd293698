"""A function of each block or of each matrix."""

import operator
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from dask.utils import funcname

from .._blocks import Array, grid, key, namespace
from .cutting import Labels, Operand, are_known, differ, matched, whole
from .graphs import Graph, Key, tree

Function = Callable[..., Any]


def labelled(x: Array, *last: Hashable) -> Operand:
    """These labels for the last axes, and for the stack before them ones that broadcast."""
    return x, (*range(len(last) - x.ndim, 0), *last)


def stack_of(*operands: Operand) -> tuple[Hashable, ...]:
    """The labels of the stack that some `labelled` operands broadcast to."""
    return tuple(sorted({n for _, labels in operands for n in labels if isinstance(n, int)}))


def blockwise(
    function: Function,
    operands: Sequence[Operand],
    *results: tuple[Labels, Any],
    lengths: Mapping[Hashable, Any] | None = None,
    join: Function | None = None,
    finish: Function | None = None,
) -> list[Array]:
    """Call a function on the blocks that meet. Each result is given as its labels and dtype.

    A label that no operand has is one chunk, of its length in `lengths`. Along a label that no
    result has, `join` makes one value of several, and `finish` turns the last into the block.
    For several results the function returns a tuple.
    """
    arrays, chunks = matched(operands)
    names = [labels for _, labels in operands]
    kept = [n for n in dict.fromkeys(n for labels, _ in results for n in labels) if n in chunks]
    summed = [label for label in chunks if label not in kept]
    chunks |= {label: (length,) for label, length in (lengths or {}).items()}
    graph = Graph(funcname(function).strip("_"), arrays, function, names, results, join, finish)

    def call(index: tuple[int, ...]) -> Key:
        at = dict(zip(kept + summed, index, strict=True))
        blocks = (key(x, [at[n] for n in labels]) for x, labels in zip(arrays, names, strict=True))
        return graph.add(function, *blocks)

    values = {}
    for index in grid([chunks[label] for label in kept]):
        parts = [call(index + rest) for rest in grid([chunks[label] for label in summed])]
        value = tree(lambda some: graph.add(join, *some), parts) if join else parts[0]
        values[index] = graph.add(finish, value) if finish else value
    made = []
    for position, (labels, dtype) in enumerate(results):
        new = [chunks[label] for label in labels]
        order = [labels.index(label) if label in labels else None for label in kept]
        blocks = [
            values[tuple(0 if axis is None else index[axis] for axis in order)]
            for index in grid(new)
        ]
        if len(results) > 1:
            blocks = [graph.item(block, position) for block in blocks]
        made.append((blocks, new, dtype))
    return [graph.array(*parts) for parts in made]


def total(*parts: Any) -> Any:
    """`+` warns when NumPy's scalars wrap, and `np.add` would narrow Python's integers."""
    return reduce(np.add if hasattr(parts[0], "dtype") else operator.add, parts)


def per_matrix(function: Function, x: Array, *results: tuple[Sequence[Any], Any]) -> list[Array]:
    """Gather each matrix of a stack. Each result is given as its shape for one matrix and dtype."""
    operand = labelled(whole(x, -2, -1), "rows", "columns")
    lengths: dict[Hashable, Any] = {}
    described = []
    for position, (shape, dtype) in enumerate(results):
        own = {(position, axis): length for axis, length in enumerate(shape)}
        lengths.update(own.items())
        described.append(((*stack_of(operand), *own), dtype))
    return blockwise(function, [operand], *described, lengths=lengths)


def routine(name: str, *last: Any, **options: Any) -> Function:
    """A function of `linalg` for blocks of any library, with the arguments that follow them."""
    return partial(_linalg, name, last, **options)


def _linalg(name: str, last: tuple[Any, ...], *blocks: Any, **options: Any) -> Any:
    return getattr(namespace(blocks[0]).linalg, name)(*blocks, *last, **options)


def inexact(*arrays: Array) -> np.dtype[Any]:
    """The dtype in which NumPy factorises these. It refuses halves and long doubles."""
    return np.result_type(*(np.linalg.inv(np.empty((0, 0), x.dtype)) for x in arrays))


def real(dtype: Any) -> np.dtype[Any]:
    return np.empty(0, dtype).real.dtype


def sides(x: Array) -> tuple[Any, Any]:
    if x.ndim < 2:
        raise np.linalg.LinAlgError(f"an array of shape {x.shape} holds no matrices")
    return x.shape[-2], x.shape[-1]


def side(x: Array) -> Any:
    """The order of square matrices."""
    m, n = sides(x)
    if differ(m, n):
        raise np.linalg.LinAlgError(f"the matrices must be square, but the shape is {x.shape}")
    return m if are_known(m) else n


def adjoint(x: Any) -> Any:
    """The conjugate transpose of an array or of a block."""
    x = x.swapaxes(-1, -2)
    return x.conj() if x.dtype.kind == "c" else x
