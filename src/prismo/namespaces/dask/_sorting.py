"""Sorting functions.

A lane that fits in a block is sorted in one. One that may be longer goes through a sample sort:
elements travel to buckets of about a block's size, are sorted there, and travel on to their places.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from . import _blocks
from ._arguments import as_array
from ._blocks import Array, Index, is_known, key, library, mapped, replaced
from ._exchange import Exchange, Parcel
from ._manipulation import ravel

_SAMPLES = 128  # From each block. The sizes of the buckets then vary by about a tenth.


def sort(
    x: Array, /, axis: int | None = -1, *, descending: bool = False, stable: bool = True
) -> Array:
    """The elements in order along an axis."""
    return _sorted(x, axis, bool(descending), stable, gives_places=False)


def argsort(
    x: Array, /, axis: int | None = -1, *, descending: bool = False, stable: bool = True
) -> Array:
    """The indices that sort an array along an axis."""
    return _sorted(x, axis, bool(descending), stable, gives_places=True)


def _sorted(
    x: Array, axis: int | None, descending: bool, stable: bool, *, gives_places: bool
) -> Array:
    x = _blocks.tidy(as_array(x))
    x, axis = (ravel(x), 0) if axis is None else (x, normalize_axis_index(axis, x.ndim))
    dtype = np.intp if gives_places else x.dtype
    is_short = x.shape[axis] * x.dtype.itemsize <= _blocks.block_limit()
    if not _blocks.fits(x, axis) and not np.ma.isMA(x._meta):
        if not (is_short and is_known(x)):
            return _by_samples(x, axis, descending, gives_places)
        x = x.rechunk(replaced(["auto"] * x.ndim, axis, -1))
    # Equal integers cannot be told apart, and NumPy's other sort is much the faster.
    kind = "stable" if stable and (gives_places or x.dtype.kind not in "iu") else None
    each = partial(_order if gives_places else _in_order, axis, descending, kind)
    return mapped(each, _blocks.joined(x, axis), dtype=dtype)


def _order(axis: int, descending: bool, kind: Any, block: Any) -> Any:
    if not descending:
        return block.argsort(axis, kind=kind)
    return block.shape[axis] - 1 - np.flip(np.flip(block, axis).argsort(axis, kind=kind), axis)


def _in_order(axis: int, descending: bool, kind: Any, block: Any) -> Any:
    if not descending:
        return np.sort(block, axis, kind=kind)
    return np.flip(np.sort(np.flip(block, axis), axis, kind=kind), axis)


def _by_samples(x: Array, axis: int, descending: bool, gives_places: bool) -> Array:
    work, edges = Exchange("sort", x, axis, descending, gives_places), _blocks.edges(x, axis)
    count, where = x.numblocks[axis], key(edges)
    sample, send = partial(_sample, axis, descending), partial(_send, axis, descending)
    order, address = partial(_bucket, gives_places), partial(_addressed, descending)
    for row in _blocks.grid(replaced(x.chunks, axis, (1,))):
        homes = [replaced(row, axis, i) for i in range(count)]
        samples = [work.add("sample", sample, key(x, at), where, at[axis]) for at in homes]
        bounds = work.add("bounds", _bounds, samples)
        sent = [work.add("send", send, key(x, at), where, at[axis], bounds) for at in homes]
        buckets = [work.add("bucket", order, parcel) for parcel in work.route(sent, count)]
        ranks = work.add("ranks", _blocks.edges_of, [work.add("size", len, b) for b in buckets])
        replies = [work.add("rank", address, b, ranks, i, where) for i, b in enumerate(buckets)]
        work.deliver(replies, homes, x, partial(_arrange, axis))
    meta = _blocks.meta_like(x, x.ndim, np.intp if gives_places else None)
    return _blocks.from_tasks(work.name, work.tasks, x.chunks, meta, x, edges)


def _records(axis: int, descending: bool, block: Any, start: Any, slots: Any) -> Parcel:
    """The lane, value and place of some elements. No two are alike, so ties spread evenly too."""
    lanes, places = divmod(slots, max(block.shape[axis], 1))
    places += int(start)
    return lanes, np.moveaxis(block, axis, -1).ravel()[slots], -places if descending else places


def _ranked(records: Sequence[Any]) -> Any:
    order = records[-1].argsort(kind="stable")
    for field in records[-2::-1]:
        order = order[field[order].argsort(kind="stable")]
    return order


def _sample(axis: int, descending: bool, block: Any, edges: Any, i: int) -> Parcel:
    """Some records, each with the number of elements that it stands for."""
    xp, count = library(block), min(block.size, _SAMPLES)
    slots = xp.asarray(np.random.default_rng(i).choice(block.size, count, replace=False))
    weights = xp.full(count, block.size / max(count, 1))
    return weights, *_records(axis, descending, block, edges[i], slots)


def _bounds(samples: list[Parcel]) -> Parcel:
    """The records at which all buckets but the first begin, one bucket for each block."""
    weights, *records = (np.concatenate(fields) for fields in zip(*samples, strict=True))
    if weights.size == 0:
        return tuple(records)
    order, count = _ranked(records), len(samples)
    totals = weights[order].cumsum()
    chosen = order[np.searchsorted(totals, library(totals).arange(1, count) / count * totals[-1])]
    return tuple(field[chosen] for field in records)


def _send(axis: int, descending: bool, block: Any, edges: Any, i: int, bounds: Parcel) -> Parcel:
    records = _records(axis, descending, block, edges[i], library(block).arange(block.size))
    order = _ranked([np.concatenate(pair) for pair in zip(records, bounds, strict=True)])
    is_bound = order >= block.size
    return is_bound.cumsum()[~is_bound], *(field[order[~is_bound]] for field in records)


def _bucket(gives_places: bool, parcel: Parcel) -> Any:
    _, _, values, places = parcel
    return (abs(places) if gives_places else values)[_ranked(parcel[1:])]


def _addressed(descending: bool, bucket: Any, ranks: Any, i: int, edges: Any) -> Parcel:
    """The block and the slot in it that each element of a sorted bucket goes to."""
    xp, length = library(bucket), int(edges[-1])
    lanes, places = divmod(xp.arange(int(ranks[i]), int(ranks[i + 1])), max(length, 1))
    places, edges = length - 1 - places if descending else places, xp.asarray(edges)
    homes = xp.searchsorted(edges, places, side="right") - 1
    return homes, lanes * xp.diff(edges)[homes] + places - edges[homes], bucket


def _arrange(axis: int, values: Any, shape: Index) -> Any:
    return np.moveaxis(values.reshape(*shape[:axis], *shape[axis + 1 :], shape[axis]), -1, axis)
