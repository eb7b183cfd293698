"""Set functions. The distinct values of an array end up in one block, as in Dask."""

import operator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from . import _blocks
from ._arguments import as_array, as_arrays
from ._blocks import Array, key, library, mapped
from ._manipulation import concat, ravel, squeeze
from ._searching import searchsorted
from ._sorting import sort

_FAN_IN = 8


class UniqueAllResult(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    values: Array
    inverse_indices: Array


def _table(x: Array, *, with_places: bool, equal_nan: bool = False) -> Array:
    """A note of the distinct values in order, their counts, and perhaps their first places."""
    inputs = (x, _blocks.flat_positions(x)) if with_places else (x,)
    name = _blocks.name_for("unique", *inputs, equal_nan)
    first, merge = partial(_of_block, equal_nan), partial(_of_tables, equal_nan)
    level: list[Any] = [(first, *(key(a, at) for a in inputs)) for at in _blocks.grid(x.chunks)]
    tasks: dict[Any, Any] = {}
    while len(level) > 1:
        keys = [(f"part-{name}", len(tasks) + i) for i in range(len(level))]
        tasks.update(zip(keys, level, strict=True))
        level = [(merge, keys[i : i + _FAN_IN]) for i in range(0, len(keys), _FAN_IN)]
    tasks[name,] = level[0]
    return _blocks.from_tasks(name, tasks, (), _blocks.meta_like(x, 0), *inputs)


def _of_block(equal_nan: bool, block: Any, places: Any = None) -> tuple[Any, ...]:
    values = block.ravel()
    if np.ma.isMA(values):
        values, places = (
            values.compressed(),
            None if places is None else places[~np.ma.getmaskarray(block)],
        )
    if places is None:
        return _distinct(equal_nan, np.sort(values), None)
    order = values.argsort(kind="stable")
    return _distinct(equal_nan, values[order], None, places.ravel()[order])


def _of_tables(equal_nan: bool, tables: list[tuple[Any, ...]]) -> tuple[Any, ...]:
    columns = [np.concatenate(column) for column in zip(*tables, strict=True)]
    if len(columns) > 2:
        order = columns[2].argsort()
        order = order[columns[0][order].argsort(kind="stable")]
    else:
        order = columns[0].argsort(kind="stable")
    return _distinct(equal_nan, *(column[order] for column in columns))


def _distinct(equal_nan: bool, values: Any, counts: Any, *places: Any) -> tuple[Any, ...]:
    xp = library(values)
    is_edge = xp.ones(values.size + 1, bool)
    is_edge[1:-1] = values[1:] != values[:-1]
    if equal_nan:
        is_edge[1:-1] &= values[:-1] == values[:-1]
    edges = xp.flatnonzero(is_edge)
    totals = (
        edges if counts is None else xp.concatenate([xp.zeros(1, np.intp), counts]).cumsum()[edges]
    )
    return values[edges[:-1]], totals[1:] - totals[:-1], *(some[edges[:-1]] for some in places)


def _column(table: Array, number: int) -> Array:
    meta = _blocks.meta_like(table, 1, np.intp if number else table.dtype)
    name, task = _blocks.name_for("unique", table, number), (operator.getitem, key(table), number)
    return _blocks.built(name, lambda _: task, [_blocks.unknown(1)], meta, table)


def _inverse(x: Array, table: Array, equal_nan: bool = False) -> Array:
    return mapped(partial(_found, equal_nan), x, _blocks.flat_positions(x), table, dtype=np.intp)


def _found(equal_nan: bool, block: Any, places: Any, table: tuple[Any, ...]) -> Any:
    values, _, firsts = table
    found = np.searchsorted(values, block)
    if (is_nan := block != block).any():
        # Each NaN is a value of its own, known by its place. They sort after all others.
        start = int((values == values).sum())
        order = firsts[start:].argsort()
        ranks = 0 if equal_nan else order[np.searchsorted(firsts[start:][order], places[is_nan])]
        found[is_nan] = start + ranks
    return found


def _unique(x: Array, *, with_places: bool, equal_nan: bool = False) -> list[Array]:
    """The values and counts, and with places the first indices and the inverse ones."""
    x = as_array(x)
    spread = _blocks.with_ndim(x, 1)
    table = _table(spread, with_places=with_places, equal_nan=equal_nan)
    found = [_column(table, number) for number in range(2 + with_places)]
    if with_places:
        inverse = _inverse(spread, table, equal_nan)
        found.append(inverse if x.ndim else squeeze(inverse, 0))
    return found


def unique_all(x: Array, /) -> UniqueAllResult:
    """The distinct values, where each first is, which one each element is, and their counts."""
    values, counts, indices, inverse = _unique(x, with_places=True)
    return UniqueAllResult(values, indices, inverse, counts)


def unique_counts(x: Array, /) -> UniqueCountsResult:
    """The distinct values and their counts."""
    return UniqueCountsResult(*_unique(x, with_places=False))


def unique_inverse(x: Array, /) -> UniqueInverseResult:
    """The distinct values, and which one each element is."""
    values, _, _, inverse = _unique(x, with_places=True)
    return UniqueInverseResult(values, inverse)


def unique_values(x: Array, /) -> Array:
    """The distinct values, in order. Each NaN is one."""
    return _unique(x, with_places=False)[0]


def unique(
    ar: Array,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    *,
    equal_nan: bool = True,
) -> Any:
    """The distinct values, with what else is asked for. As in NumPy, all NaNs are one."""
    with_places = bool(return_index or return_inverse)
    values, counts, *places = _unique(ar, with_places=with_places, equal_nan=equal_nan)
    more = places[: bool(return_index)] + places[1:] * bool(return_inverse)
    more += [counts] * bool(return_counts)
    return (values, *more) if more else values


def union1d(ar1: Array, ar2: Array) -> Array:
    """The distinct values of two arrays together."""
    return unique(concat([ar1, ar2], axis=None))


def isin(x1: Any, x2: Any, /, assume_unique: bool = False, invert: bool = False) -> Array:
    """Whether each element of `x1` is among those of `x2`."""
    x1, x2 = as_arrays(x1, x2)
    x2 = ravel(x2)
    if "c" in (x1.dtype.kind, x2.dtype.kind):  # CuPy's kernel needs both to be complex.
        x1, x2 = (x.astype(np.result_type(x1.dtype, x2.dtype)) for x in [x1, x2])
    if _blocks.fits(x2, 0):
        whole = _blocks.summary(x2, 0, np.unique, np.concatenate)
        return mapped(partial(_among, bool(invert)), x1, whole, dtype=bool)
    ordered = sort(mapped(np.unique, x2, chunks=[_blocks.unknown(x2.numblocks[0])]))
    left, right = (searchsorted(ordered, x1, side=side) for side in ("left", "right"))
    return mapped(partial(_between, bool(invert)), _blocks.tidy(x1), left, right, dtype=bool)


def _among(invert: bool, block: Any, values: Any) -> Any:
    xp = library(values) if library(block) is np else library(block)
    return xp.isin(xp.asarray(block), xp.asarray(values), invert=invert)


def _between(invert: bool, block: Any, left: Any, right: Any) -> Any:
    return ((left < right) & (block == block)) != invert
