"""Reading an array at places that are known only once they are computed.

Any block may then need any other. A task for each pair would make the graph quadratic, and joining
the blocks would put the array on one worker. So questions travel to the block that can answer them,
and the answers back, through a few stages in which a task reads at most `RADIX` others.

What travels is a *parcel*: arrays with a row for each record, the first of which says where to.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from . import _blocks
from ._blocks import Array, Chunks, Index, key, library, replaced

Parcel: TypeAlias = tuple[Any, ...]

RADIX = 4


class Exchange:
    """The tasks behind one array."""

    def __init__(self, label: str, *causes: Any) -> None:
        self.name = _blocks.name_for(label, *causes)
        self.tasks: dict[Any, Any] = {}

    def add(self, label: str, *task: Any) -> Any:
        """Add a task, and give its key."""
        self.tasks[place := (f"{label}-{self.name}", len(self.tasks))] = task
        return place

    def route(self, sources: list[Any], count: int) -> list[Any]:
        """Sort the records of parcels into `count` others, one digit of the address at a stage."""
        nodes, unit = dict(enumerate(sources)), 1
        while unit == 1 or unit < max(len(sources), count):
            feeds, modulus = defaultdict(list), RADIX * unit
            for node, source in nodes.items():
                first = node - node // unit % RADIX * unit
                for target in range(first, first + modulus, unit):
                    if target % modulus < count:
                        feeds[target].append(source)
            nodes = {
                at: self.add("route", _sifted, some, modulus, at) for at, some in feeds.items()
            }
            unit = modulus
        return [nodes[target] for target in range(count)]

    def deliver(
        self, replies: list[Any], homes: list[Index], guide: Array, arrange: Callable[..., Any]
    ) -> None:
        """Make the blocks `homes` of records that have a slot and a value.

        Each is ``arrange(values, shape)``, with the shape of that block of `guide`.
        """
        finish = partial(_arranging, arrange)
        for at, parcel in zip(homes, self.route(replies, len(homes)), strict=True):
            self.tasks[self.name, *at] = (
                finish,
                parcel,
                self.add("shape", np.shape, key(guide, at)),
            )


def _sifted(parcels: list[Parcel], modulus: int, target: int) -> Parcel:
    masks = (parcel[0] % modulus == target % modulus for parcel in parcels)
    kept = ([field[mask] for field in parcel] for parcel, mask in zip(parcels, masks, strict=True))
    return tuple(_blocks.concatenated(fields) for fields in zip(*kept, strict=True))


def _asking(locate: Callable[..., Parcel], home: int, questions: Any, directory: Any) -> Parcel:
    owners, *fields = locate(questions, directory)
    xp = library(owners)
    return owners, xp.full(owners.size, home), xp.arange(owners.size), *fields


def _answering(answer: Callable[..., Any], parcel: Parcel, block: Any) -> Parcel:
    _, homes, slots, *fields = parcel
    return homes, slots, answer(block, *fields)


def _arranging(arrange: Callable[..., Any], parcel: Parcel, shape: Index) -> Any:
    _, slots, answers = parcel
    ordered = np.empty_like(answers)
    ordered[slots] = answers
    return arrange(ordered, shape)


def asked(
    x: Array,
    questions: Array,
    axis: int,
    directory: Array,
    steps: tuple[Callable[..., Any], ...],
    dtype: Any,
) -> Array:
    """The answers of the blocks along an axis of `x`. The other axes are aligned with `questions`.

    Of the three steps, ``locate(questions, directory)`` gives a parcel for the blocks of `x`,
    ``answer(block, *fields)`` a row for each record, and ``arrange(rows, shape)`` a block.
    """
    work = Exchange("exchange", x, questions, axis, directory, steps)
    ask, answer = partial(_asking, steps[0]), partial(_answering, steps[1])
    chunks = _chunks_of_answers(x, questions, axis)
    rows: dict[Index, list[Index]] = defaultdict(list)
    for index in _blocks.grid(chunks):
        rows[key(x, replaced(index, axis, 0))[1:]].append(index)
    for row, homes in rows.items():
        sent = [
            work.add("ask", ask, i, key(questions, at), key(directory))
            for i, at in enumerate(homes)
        ]
        replies = [
            work.add("answer", answer, parcel, key(x, replaced(row, axis, i)))
            for i, parcel in enumerate(work.route(sent, x.numblocks[axis]))
        ]
        work.deliver(replies, homes, questions, steps[2])
    meta = _blocks.meta_like(x, x.ndim, dtype)
    return _blocks.from_tasks(work.name, work.tasks, chunks, meta, x, questions, directory)


def _chunks_of_answers(x: Array, questions: Array, axis: int) -> Chunks:
    return replaced(_blocks.common_chunks(x, questions), axis, questions.chunks[axis])


def picked(x: Array, indices: Array, axis: int) -> Array:
    """`take_along_axis`, for arrays whose other axes are aligned."""
    indices = _blocks.mapped(partial(_beside, _blocks.meta_like(x, 1)), indices, dtype=np.intp)
    if _blocks.fits(x, axis):
        chunks = _chunks_of_answers(x, indices, axis)
        return _blocks.mapped(_take, _blocks.joined(x, axis), indices, axis, chunks=chunks)
    # Along any further axis one index serves all, so a record carries a whole slice.
    axes = tuple(a for a in range(x.ndim) if a == axis or indices.chunks[a] != (1,))
    steps = partial(_locate, axes, axis), partial(_read, axes), partial(_arrange, axes)
    return asked(x, indices, axis, _blocks.edges(x, axis), steps, x.dtype)


def _beside(like: Any, indices: Any) -> Any:
    return library(like).asarray(indices, dtype=np.intp)


def _take(block: Any, indices: Any, axis: int) -> Any:
    if indices.shape == replaced((1,) * block.ndim, axis, indices.size):
        return block[_blocks.along(axis, indices.ravel())]
    return np.take_along_axis(block, indices, axis)


def _locate(axes: Index, axis: int, indices: Any, edges: Any) -> Parcel:
    xp, size, places = library(indices), int(edges[-1]), indices.ravel()
    if (outside := places[(places < -size) | (places >= size)]).size:
        raise IndexError(f"index {outside[0]} is out of bounds for axis {axis} with size {size}")
    places, edges = xp.where(places < 0, places + size, places), xp.asarray(edges)
    owners = xp.searchsorted(edges, places, side="right") - 1
    lanes = xp.indices(indices.shape).reshape(indices.ndim, indices.size)
    return owners, *(places - edges[owners] if a == axis else lanes[a] for a in axes)


def _read(axes: Index, block: Any, *places: Any) -> Any:
    block = np.moveaxis(block, axes, range(len(axes)))
    return block[tuple(at * (n != 1) for at, n in zip(places, block.shape, strict=False))]


def _arrange(axes: Index, rows: Any, shape: Index) -> Any:
    block = rows.reshape(*(shape[axis] for axis in axes), *rows.shape[1:])
    return np.moveaxis(block, range(len(axes)), axes)
