"""Giving arrays the same chunks, so that their blocks can be taken together.

Dask pairs blocks of unknown length as they come, and one of length 1 then broadcasts in silence.
"""

import bisect
import itertools
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from . import _blocks
from ._blocks import Array, Index, Lengths, is_known, key, length, mapped, positions, replaced
from ._exchange import picked
from ._pairing import Place, paired


def aligned(*arrays: Array, apart: int | None = None, broadcast: bool = True) -> list[Array]:
    """The arrays with the same chunks on each axis, counted from the last, except for `apart`.

    Lengths that differ raise ValueError: at once if they are known, or else when computed.
    """
    found = [_blocks.tidy(x) for x in arrays]
    ndim = max((x.ndim for x in found), default=0)
    for back in range(-ndim, 0):
        if apart is not None and back == apart % ndim - ndim:
            continue
        present = {
            i: x
            for i, x in enumerate(found)
            if x.ndim >= -back and not (broadcast and x.shape[back] == 1)
        }
        if len({x.name for x in present.values()}) < 2:
            continue
        if known := {x.chunks[back] for x in present.values() if is_known(x, back)}:
            if len(set(map(sum, known))) > 1:
                shapes = ", ".join(str(x.shape) for x in arrays)
                rule = "cannot be broadcast together" if broadcast else "do not match"
                raise ValueError(f"the shapes {shapes} {rule}")
            lengths = _finest(known)
            for i, x in present.items():
                found[i] = cut(x, x.ndim + back, lengths, broadcast)
            continue
        is_cut = any(x.numblocks[back] > 1 for x in present.values())
        # Where each has one block, the blocks' own broadcasting is right.
        if is_cut or not broadcast or apart is not None:
            found = together(found, [(i, x.ndim + back) for i, x in present.items()], broadcast)
    return found


def chained(arrays: list[Array], axis: int) -> Array:
    """The arrays end to end along an axis."""
    if len({x.ndim for x in arrays}) > 1:
        raise ValueError(f"the shapes {', '.join(str(x.shape) for x in arrays)} do not match")
    dtype = np.result_type(*(x.dtype for x in arrays))
    arrays = aligned(*arrays, apart=axis, broadcast=False)
    return _blocks.rejoined([x.astype(dtype) for x in arrays], axis)


def stacked(arrays: list[Array], axis: int) -> Array:
    """The arrays along a new axis."""
    return chained([_blocks.expanded(x, [min(axis, x.ndim)]) for x in arrays], axis)


def _finest(known: set[Lengths]) -> Lengths:
    ends = sorted({end for lengths in known for end in itertools.accumulate(lengths)})
    return tuple(b - a for a, b in itertools.pairwise([0, *ends]))


def cut(x: Array, axis: int, lengths: Lengths, broadcast: bool = False) -> Array:
    """With these chunks on an axis. If its own are known, these only divide them further."""
    if x.chunks[axis] == lengths:
        return x
    if not is_known(x, axis):
        guide = da.empty(sum(lengths), chunks=(lengths,), meta=_blocks.meta_like(x, 1, float))
        return _moved(x, axis, guide, 0, broadcast)
    old, new = (_blocks.edges_of(some).tolist() for some in (x.chunks[axis], lengths))

    def task(index: Index) -> Any:
        start, stop = new[index[axis] : index[axis] + 2]
        i = bisect.bisect_right(old, start) - 1
        return _part, key(x, replaced(index, axis, i)), axis, start - old[i], stop - old[i]

    name = _blocks.name_for("rechunk-cut", x, axis, lengths)  # `fuse` knows it by this word.
    return _blocks.built(name, task, replaced(x.chunks, axis, lengths), x._meta, x)


def _part(block: Any, axis: int, start: int, stop: int) -> Any:
    return block[_blocks.along(axis, slice(start, stop))]


def together(arrays: list[Array], places: list[Place], broadcast: bool = False) -> list[Array]:
    """The arrays with these axes of unknown length cut alike."""
    count = max(arrays[n].numblocks[axis] for n, axis in places)
    finest = [(n, axis) for n, axis in places if arrays[n].numblocks[axis] == count]
    is_one = len({(arrays[n].name, axis) for n, axis in finest}) == 1
    found = list(arrays) if is_one else paired(arrays, finest)
    # Pairing would pile up the surplus of an array with fewer blocks.
    leader, its_axis = finest[0]
    for n, axis in places:
        if (n, axis) not in finest:
            found[n] = _moved(found[n], axis, found[leader], its_axis, broadcast)
    return found


def _line(x: Array, source: int, ndim: int, axis: int) -> Array:
    """The same blocks, which lie along the axis `source`, along an axis of another grid."""

    def task(index: Index) -> Any:
        return key(x, replaced((0,) * x.ndim, source, index[axis]))

    name = _blocks.name_for("line", x, source, ndim, axis)
    chunks = replaced([(1,)] * ndim, axis, x.chunks[source])
    return _blocks.built(name, task, chunks, _blocks.meta_like(x, ndim), x)


def _moved(x: Array, axis: int, guide: Array, its_axis: int, broadcast: bool) -> Array:
    """With an axis cut as one of `guide` is."""
    places = _line(positions(guide, its_axis), its_axis, x.ndim, axis)
    check = partial(_sources, replaced((1,) * x.ndim, axis, -1), broadcast)
    return picked(x, mapped(check, places, length(x, axis), length(guide, its_axis)), axis)


def _sources(shape: Index, broadcast: bool, places: Any, found: int, wanted: int) -> Any:
    if found == wanted:
        return places.reshape(shape)
    if broadcast and found == 1:
        return places.reshape(shape) * 0
    raise ValueError(
        f"an axis of unknown length has turned out to have {found} elements, where {wanted} are "
        "needed; if the arrays are to broadcast, call compute_chunk_sizes() on them first"
    )
