"""Functions beyond the standard that share its functions' faults in Dask, built on the repairs."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from . import _blocks
from ._aligning import aligned, cut, together
from ._arguments import as_array, as_arrays, as_operands, careful
from ._blocks import Array, Axes, is_known, mapped, tidy
from ._elementwise import subtract
from ._indexing import take
from ._manipulation import broadcast_arrays, concat, flip, ravel
from ._sorting import argsort, sort
from ._utility import diff


def _at_least(arrays: Sequence[Any], new_axes: dict[int, tuple[int, ...]]) -> list[Array]:
    return [_blocks.expanded(x, new_axes.get(x.ndim, ())) for x in as_arrays(*arrays)]


def hstack(tup: Sequence[Array], allow_unknown_chunksizes: bool = True) -> Array:
    """Join vectors end to end, and other arrays along their second axis."""
    arrays = _at_least(tup, {0: (0,)})
    return concat(arrays, axis=int(any(x.ndim > 1 for x in arrays)))


def vstack(tup: Sequence[Array], allow_unknown_chunksizes: bool = True) -> Array:
    """Join arrays along their first axis, with vectors as rows."""
    return concat(_at_least(tup, {0: (0, 1), 1: (0,)}))


def dstack(tup: Sequence[Array], allow_unknown_chunksizes: bool = True) -> Array:
    """Join arrays along their third axis."""
    return concat(_at_least(tup, {0: (0, 1, 2), 1: (0, 2), 2: (2,)}), axis=2)


def append(arr: Array, values: Any, axis: int | None = None) -> Array:
    """Join two arrays, which are flattened unless there is an axis."""
    return concat([arr, values], axis=axis)


def flipud(m: Array) -> Array:
    """Reverse the first axis."""
    return flip(m, 0)


def fliplr(m: Array) -> Array:
    """Reverse the second axis."""
    return flip(m, 1)


def ediff1d(ary: Array, to_end: Any = None, to_begin: Any = None) -> Array:
    """The differences of neighbours in the flattened array."""
    return concat([x for x in (to_begin, diff(ravel(ary)), to_end) if x is not None], axis=None)


def compress(condition: Any, a: Array, axis: int | None = None) -> Array:
    """The slices along an axis for which a vector is true."""
    a, axis = (ravel(a), 0) if axis is None else (tidy(as_array(a)), axis)
    if is_known(a, axis) and not (isinstance(condition, da.Array) and not is_known(condition)):
        found = careful("compress")(condition, a, axis=axis)
        # Dask declares the blocks of any selection from a vector to be NumPy's.
        return da.Array(found.dask, found.name, found.chunks, meta=a._meta)
    if (mask := as_array(condition, a)).ndim != 1:
        raise ValueError(f"the condition must be a vector, not an array of shape {mask.shape}")
    (axis,) = _blocks.axes_of(a, axis)
    # Neither of the two may broadcast to the other.
    a = cut(a, axis, (1,)) if mask.size == 1 else a
    mask = cut(mask, 0, (1,)) if a.shape[axis] == 1 and not is_known(mask) else mask
    a, mask = aligned(a, _blocks.expanded(mask, set(range(a.ndim)) - {axis}))
    chunks = _blocks.replaced(a.chunks, axis, _blocks.unknown(a.numblocks[axis]))
    return mapped(partial(_compressed, axis), a, mask, chunks=chunks)


def _compressed(axis: int, block: Any, mask: Any) -> Any:
    return block[_blocks.along(axis, mask.ravel().astype(bool))]


def extract(condition: Any, arr: Array) -> Array:
    """The elements for which the condition holds."""
    return compress(ravel(condition), ravel(arr))


def allclose(arr1: Any, arr2: Any, *args: Any, **options: Any) -> Array:
    """Whether all elements are close."""
    return da.allclose(*as_operands(as_array(arr1), arr2), *args, **options)


def choose(a: Array, choices: Sequence[Any]) -> Array:
    """For each element, that of the array which `a` numbers."""
    a, *choices = as_operands(as_array(a), *choices)
    return da.choose(a, choices)


def select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Array:
    """For each element, the choice whose condition is the first to hold."""
    # Dask gives every result of its own one name, so two of them in a graph are the same.
    count = len(condlist)
    if count != len(choicelist) or count == 0:
        raise ValueError("select needs as many choices as conditions, and at least one")
    operands = as_operands(*as_arrays(*condlist), *choicelist, default)
    samples = (np.empty(0, x.dtype) if isinstance(x, da.Array) else x for x in operands)
    return mapped(_selected, *operands, dtype=_selected(*samples).dtype)


def _selected(*blocks: Any) -> Any:
    count, found = len(blocks) // 2, blocks[-1]
    dtype = np.result_type(*blocks[count:])
    for condition, choice in zip(blocks[:count][::-1], blocks[count:-1][::-1], strict=True):
        found = np.where(condition, choice, found)
    return found.astype(dtype, copy=False)


def average(
    a: Array, axis: Axes = None, weights: Any = None, returned: bool = False, keepdims: bool = False
) -> Any:
    """The mean, with weights."""
    a = as_array(a)
    if weights is None and not returned:
        return da.mean(tidy(a), axis=axis, keepdims=keepdims)
    weights = da.ones_like(a.real, dtype=bool) if weights is None else as_array(weights, a)
    if is_known(a) and is_known(weights):
        return da.average(tidy(a), axis, tidy(weights), returned, keepdims)
    if weights.ndim != a.ndim:
        if weights.ndim != 1 or len(axes := _blocks.axes_of(a, axis)) != 1:
            raise TypeError("weights have the shape of the array, or are a vector along its axis")
        weights = _blocks.expanded(weights, set(range(a.ndim)) - set(axes))
    dtype = np.result_type(a.dtype, weights.dtype, *["f8"] * (a.dtype.kind in "biu"))
    a, weights = broadcast_arrays(a, weights.astype(dtype))
    total, scale = (da.sum(x, axis=axis, keepdims=keepdims) for x in (a * weights, weights))
    return (total / scale, scale) if returned else total / scale


def einsum(*operands: Any, **options: Any) -> Array:
    """Einstein's summation, with blocks of unknown length cut alike where they share a label."""
    if not isinstance(operands[0], str):
        return careful("einsum")(*operands, **options)
    terms = operands[0].replace(" ", "").partition("->")[0].split(",")
    places: dict[Any, list[tuple[int, int]]] = {}
    arrays = [tidy(x) for x in as_arrays(*operands[1:])]
    for i, (term, x) in enumerate(zip(terms, arrays, strict=False)):
        head, _, tail = term.partition("...")
        labels = [*head, *range(len(head + tail) - x.ndim, 0), *tail][: x.ndim]
        for axis, label in enumerate(labels):
            if not is_known(x, axis):
                places.setdefault(label, []).append((i, axis))
    for some in places.values():
        arrays = together(arrays, some)
    return da.einsum(operands[0], *arrays, **options).copy()


def moment(
    a: Array,
    order: int,
    axis: Axes = None,
    dtype: Any = None,
    keepdims: bool = False,
    ddof: float = 0,
    split_every: Any = None,
    out: Any = None,
) -> Array:
    """The central moment of this order."""
    a = tidy(as_array(a))
    if is_known(a) or order < 2:
        return da.moment(a, order, axis, dtype, keepdims, ddof, split_every, out)
    # In Dask's, the mean of an empty block is NaN, and spoils the rest.
    gaps = subtract(a, da.mean(a, axis, keepdims=True))
    powers = (abs(gaps) if a.dtype.kind == "c" else gaps) ** order
    total = da.sum(powers, axis, dtype, keepdims, split_every)
    count = da.sum(da.ones_like(powers, dtype=np.intp), axis, keepdims=keepdims) - ddof
    return da.divide(total, count.astype(total.dtype), out=out)


def topk(a: Array, k: int, axis: int = -1, split_every: Any = None) -> Array:
    """The `k` greatest elements along an axis, in order, or the `-k` least."""
    if abs(k) >= (a := as_array(a)).shape[axis]:
        return sort(a, axis, descending=k > 0)
    return careful("topk")(a, k, axis, split_every)


def argtopk(a: Array, k: int, axis: int = -1, split_every: Any = None) -> Array:
    """The indices of what `topk` gives."""
    if abs(k) >= (a := as_array(a)).shape[axis]:
        return argsort(a, axis, descending=k > 0)
    return careful("argtopk")(a, k, axis, split_every)


def pad(array: Array, pad_width: Any, mode: Any = "constant", **options: Any) -> Array:
    """Add elements around an array."""
    x = as_array(array)
    if mode in ("reflect", "symmetric", "wrap") and not options and is_known(x):
        widths = np.broadcast_to(pad_width, (x.ndim, 2))
        # Dask's goes through the array once at most, and then gives too few elements.
        if (x.shape <= widths.T).any():
            for axis, n in enumerate(x.shape):
                x = take(x, np.pad(np.arange(n), widths[axis], mode), axis=axis)
            return x
    return careful("pad")(x, pad_width, mode, **options)
