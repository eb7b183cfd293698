"""Utility functions."""

import operator
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from . import _blocks
from ._aligning import aligned, chained
from ._arguments import as_array, careful
from ._blocks import Array, along, is_known, mapped, replaced

all = careful("all")
any = careful("any")


def diff(x: Array, /, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Array:
    """The differences of neighbours along an axis, taken `n` times."""
    x = _blocks.tidy(as_array(x))
    axis = normalize_axis_index(axis, x.ndim)
    if operator.index(n) < 0:
        raise ValueError(f"the order of a difference must not be negative, but it is {n}")
    if n and (prepend is not None or append is not None):
        x = chained([*_end(prepend, x, axis), x, *_end(append, x, axis)], axis)
    for _ in range(n):
        x = _difference(x, axis)
    return x.copy()


def _end(values: Any, x: Array, axis: int) -> list[Array]:
    if values is None:
        return []
    values = as_array(values, x)
    if values.ndim:
        return [values]
    first, chunks = x.blocks[along(axis, slice(1))], replaced(x.chunks, axis, (1,))
    return [mapped(partial(_slice_of, axis), values, first, chunks=chunks)]


def _slice_of(axis: int, value: Any, block: Any) -> Any:
    return _blocks.library(block).full(replaced(block.shape, axis, 1), value, value.dtype)


def _difference(x: Array, axis: int) -> Array:
    """Where lengths are unknown, each block gives the differences that end in it."""
    if is_known(x, axis):
        later, earlier = aligned(x[along(axis, slice(1, None))], x[along(axis, slice(-1))])
        return later != earlier if x.dtype == bool else later - earlier
    before = _blocks.carried(x, axis, partial(_blocks.last, axis=axis), _later)
    dtype, lengths = np.diff(np.zeros(2, x.dtype)).dtype, _blocks.unknown(x.numblocks[axis])
    chunks = replaced(x.chunks, axis, lengths)
    return mapped(partial(_differences, axis), x, before, dtype=dtype, chunks=chunks)


def _later(before: Any, part: Any) -> Any:
    return part


def _differences(axis: int, block: Any, before: Any) -> Any:
    block = block if before is None else _blocks.concatenated([before, block], axis)
    subtract = operator.ne if block.dtype == bool else operator.sub
    return subtract(block[along(axis, slice(1, None))], block[along(axis, slice(-1))])
