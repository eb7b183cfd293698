"""Searching functions, and NumPy's further ones that share their faults."""

import math
from functools import partial, reduce
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from . import _blocks
from ._aligning import stacked
from ._arguments import as_array, as_arrays, as_operands
from ._blocks import Array, Axes, Index, library, mapped, replaced, tidy
from ._exchange import Parcel, asked
from ._indexing import take
from ._manipulation import ravel, squeeze
from ._reducing import folded, nonempty


class _Best(NamedTuple):
    """The winner within a box of the array. An empty box has none."""

    extents: Index
    values: Any = None
    places: tuple[Any, ...] = ()
    """Its place in the box, along each axis that is searched."""


def _search(
    name: str, x: Array, axis: int | None, keepdims: bool, split_every: Any = None, out: Any = None
) -> Array:
    # Dask's settles a tie by the order of the blocks, which is not that of the elements.
    x = tidy(as_array(x))
    axes = tuple(range(x.ndim)) if axis is None else (normalize_axis_index(axis, x.ndim),)
    steps = partial(_best, name), partial(_best_of, name), partial(_place, name)
    return folded(
        name, x, nonempty(name, x, axes), keepdims, np.intp, steps, split_every=split_every, out=out
    )


def _best(name: str, block: Any, axes: Index) -> _Best:
    extents, is_max = tuple(block.shape[axis] for axis in axes), name.endswith("max")
    if 0 in extents:
        return _Best(extents)
    if isinstance(block, np.ma.MaskedArray):
        block = block.filled(
            (np.ma.maximum_fill_value if is_max else np.ma.minimum_fill_value)(block)
        )
    keys = block
    if name.startswith("nan") and block.dtype.kind in "fc":
        keys = np.where(np.isnan(block), -np.inf if is_max else np.inf, block).astype(block.dtype)
    find = getattr(_blocks.namespace(block), name.removeprefix("nan"))
    if len(axes) == 1:
        places = (found := find(keys, axis=axes[0], keepdims=True),)
        values = np.take_along_axis(keys, found, axes[0])
    else:
        found = library(block).asarray(find(keys)).reshape((1,) * block.ndim)
        places = tuple(found // math.prod(extents[i + 1 :]) % n for i, n in enumerate(extents))
        values = library(block).asarray(keys)[places]
    if keys is not block:
        values = np.where(np.isnan(block).all(axes, keepdims=True), np.nan, values)
    return _Best(extents, values, places)


def _best_of(name: str, parts: list[_Best], depth: int) -> _Best:
    starts = _blocks.edges_of([part.extents[depth] for part in parts]).tolist()
    extents = replaced(parts[0].extents, depth, starts[-1])
    found = [
        _Best(extents, part.values, replaced(part.places, depth, part.places[depth] + start))
        for part, start in zip(parts, starts, strict=False)
        if part.values is not None
    ]
    return reduce(partial(_better, name), found) if found else _Best(extents)


def _better(name: str, a: _Best, b: _Best) -> _Best:
    a_nan, b_nan = a.values != a.values, b.values != b.values
    with np.errstate(invalid="ignore"):
        wins = b.values > a.values if name.endswith("max") else b.values < a.values
    wins = np.where(a_nan | b_nan, ~b_nan if name.startswith("nan") else ~a_nan, wins)
    is_earlier: Any = False
    for ours, theirs in zip(a.places[::-1], b.places[::-1], strict=True):
        is_earlier = (theirs < ours) | ((theirs == ours) & is_earlier)
    wins = np.where((a.values == b.values) | (a_nan & b_nan), is_earlier, wins)
    places = tuple(np.where(wins, new, old) for old, new in zip(a.places, b.places, strict=True))
    return _Best(a.extents, np.where(wins, b.values, a.values), places)


def _place(name: str, best: _Best) -> Any:
    if best.values is None:
        raise ValueError(f"attempt to get {name} of an empty sequence")
    if name.startswith("nan") and (best.values != best.values).any():
        raise ValueError("All-NaN slice encountered")
    found = np.zeros_like(best.values, np.intp)
    for places, n in zip(best.places, best.extents, strict=True):
        found = found * n + places
    return found


def argmax(
    x: Array, /, axis: int | None = None, keepdims: bool = False, *args: Any, **options: Any
) -> Array:
    """The index of the first NaN, or else of the first greatest element."""
    return _search("argmax", x, axis, keepdims, *args, **options)


def argmin(
    x: Array, /, axis: int | None = None, keepdims: bool = False, *args: Any, **options: Any
) -> Array:
    """The index of the first NaN, or else of the first least element."""
    return _search("argmin", x, axis, keepdims, *args, **options)


def nanargmax(
    x: Array, /, axis: int | None = None, keepdims: bool = False, *args: Any, **options: Any
) -> Array:
    """The index of the first greatest element that is not NaN."""
    return _search("nanargmax", x, axis, keepdims, *args, **options)


def nanargmin(
    x: Array, /, axis: int | None = None, keepdims: bool = False, *args: Any, **options: Any
) -> Array:
    """The index of the first least element that is not NaN."""
    return _search("nanargmin", x, axis, keepdims, *args, **options)


def _is_nonzero(block: Any) -> Any:
    return block.astype(bool)


def count_nonzero(x: Array, /, axis: Axes = None, keepdims: bool = False) -> Array:
    """The number of elements that are not zero, along these axes."""
    mask = tidy(as_array(x)).astype(bool)
    return da.sum(mask, axis=_blocks.axes_of(mask, axis), dtype=np.intp, keepdims=keepdims)


def flatnonzero(x: Array, /) -> Array:
    """The places in the flattened array of the elements that are not zero."""
    mask = ravel(mapped(_is_nonzero, as_array(x), dtype=bool))
    chunks = [_blocks.unknown(mask.numblocks[0])]
    return mapped(_kept, _blocks.positions(mask, 0), mask, chunks=chunks)


def _kept(places: Any, mask: Any) -> Any:
    return places[np.ma.filled(mask, False) if np.ma.isMA(mask) else mask]


def nonzero(x: Array, /) -> tuple[Array, ...]:
    """The indices, for each axis, of the elements that are not zero."""
    x = as_array(x)
    if x.ndim == 0:
        raise ValueError("nonzero needs an array of at least one dimension")
    flat, shape = flatnonzero(x), [_blocks.length(x, axis) for axis in range(x.ndim)]
    return tuple(mapped(_coordinate, flat, *shape[axis:]) for axis in range(x.ndim))


def _coordinate(flat: Any, length: int, *later: int) -> Any:
    return flat // math.prod(later) % length


def argwhere(x: Array, /) -> Array:
    """The indices of the elements that are not zero, a row for each."""
    x = as_array(x)
    if x.ndim == 0:
        return argwhere(ravel(x))[:, :0]
    return stacked(list(nonzero(x)), 1)


def searchsorted(x1: Array, x2: Any, /, side: Any = "left", sorter: Any = None) -> Array:
    """The places in a sorted vector at which values would keep it sorted."""
    x1, x2 = map(tidy, as_arrays(x1, x2))
    if x1.ndim != 1:
        raise ValueError(f"searchsorted searches a vector, not an array of shape {x1.shape}")
    if side not in ("left", "right"):
        raise ValueError(f"side is 'left' or 'right', not {side!r}")
    x1 = x1 if sorter is None else take(x1, sorter)
    values = _blocks.with_ndim(x2, 1)
    x1, axis = _blocks.with_ndim(x1, values.ndim), values.ndim - 1
    if _blocks.fits(x1, axis):
        whole, search = _blocks.joined(x1, axis), partial(_searched, side)
        found = mapped(search, whole, values, dtype=np.intp, chunks=values.chunks)
    else:
        directory = _blocks.summary(x1, axis, _end, _directory)
        steps = partial(_locate, side), partial(_searched, side), np.reshape
        found = asked(x1, values, axis, directory, steps, np.intp)
    return found if x2.ndim else squeeze(found, 0)


def _searched(side: Any, block: Any, values: Any, start: Any = 0) -> Any:
    return np.searchsorted(block.ravel(), library(block).asarray(values), side=side) + start


def _end(block: Any) -> tuple[int, Any]:
    return block.size, block.ravel()[-1:].copy()


def _directory(ends: list[tuple[int, Any]]) -> tuple[Any, Any, Any]:
    """The last element of each block that has one, their numbers, and where blocks start."""
    sizes, lasts = zip(*ends, strict=True)
    filled = np.flatnonzero(sizes).tolist() or [0]
    return np.concatenate(lasts), np.array([*filled, filled[-1]]), _blocks.edges_of(sizes)


def _locate(side: Any, values: Any, directory: tuple[Any, Any, Any]) -> Parcel:
    lasts, numbers, starts = directory
    xp = library(lasts)
    values = xp.asarray(values).ravel()
    owners = xp.asarray(numbers)[xp.searchsorted(lasts, values, side=side)]
    return owners, values, xp.asarray(starts)[owners]


def where(condition: Array, x1: Any = None, x2: Any = None, /) -> Any:
    """Elements of `x1` where the condition holds, and of `x2` elsewhere."""
    if x1 is None and x2 is None:
        return nonzero(condition)
    if x1 is None or x2 is None:
        raise ValueError("where takes both x1 and x2, or neither")
    return da.where(*as_operands(as_array(condition), x1, x2))
