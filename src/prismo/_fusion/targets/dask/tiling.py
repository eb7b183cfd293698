"""Layers whose blocks read shifted parts of other arrays."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, KeysView, Sequence
from functools import cached_property
from itertools import accumulate, pairwise, product
from typing import Any, NamedTuple, TypeAlias

from dask.array.chunk import getitem
from dask.highlevelgraph import Layer
from dask.task_spec import Task, TaskRef

from ... import costs
from .programs import Box, Chunks, Load, Program, Tile, hull, lengths, slices

_Hit: TypeAlias = tuple[int, tuple[int, int]]
"""Along one axis, a block's number, and the span that is needed of it."""


class Source(NamedTuple):
    name: str
    chunks: Chunks


class Tiles(Layer):  # type: ignore[misc]
    """One task for each block, and one for each halo, so that no whole neighbour has to travel."""

    has_legacy_tasks = False

    def __init__(
        self,
        name: str,
        chunks: Chunks,
        work: Callable[..., Any],
        program: Program,
        sources: Sequence[Source],
    ) -> None:
        super().__init__()
        self.name, self.chunks, self.sources = name, chunks, sources
        self.halo_name = f"halo-{name}"
        self._work, self._loads = work, [x for x in program.steps if type(x) is Load]

    def is_materialized(self) -> bool:
        return "_tasks" in vars(self)

    def get_output_keys(self) -> KeysView[Any]:
        return self._tasks.keys()

    def __getitem__(self, key: Any) -> Any:
        return self._tasks[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._tasks)

    def __len__(self) -> int:
        return len(self._tasks)

    @cached_property
    def _tasks(self) -> dict[Any, Any]:
        spans = [list(pairwise(cuts(sizes))) for sizes in self.chunks]
        edges = [list(map(cuts, source.chunks)) for source in self.sources]
        readers = [_Reader(load, spans, edges[load.source]) for load in self._loads]
        tasks: dict[Any, Any] = {}
        halos: dict[tuple[int, Box], TaskRef] = {}
        for place in product(*(range(len(sizes)) for sizes in self.chunks)):
            needs: dict[tuple[int, tuple[int, ...]], Box] = {}
            for reader in readers:
                for block, box in reader.needs(place):
                    earlier = needs.setdefault((reader.source, block), box)
                    if earlier != box:
                        needs[reader.source, block] = hull(earlier, box)
            pieces, refs = [], []
            for (source, block), box in needs.items():
                whole = tuple((x[n], x[n + 1]) for x, n in zip(edges[source], block, strict=True))
                ref = TaskRef((self.sources[source].name, *block))
                if (piece := _piece(box, whole)) != whole:
                    if (source, piece) not in halos:
                        # An annotation may be a function of a key's place.
                        key = self.halo_name, *place, len(halos)
                        tasks[key] = Task(key, getitem, ref, slices(piece, whole))
                        halos[source, piece] = TaskRef(key)
                    ref = halos[source, piece]
                pieces.append((source, piece))
                refs.append(ref)
            tile = Tile(tuple(x[n] for x, n in zip(spans, place, strict=True)), tuple(pieces))
            tasks[self.name, *place] = Task((self.name, *place), self._work, tile, *refs)
        return tasks


class _Reader:
    """What one load needs, worked out for each axis alone."""

    def __init__(
        self, load: Load, spans: list[list[tuple[int, int]]], edges: list[list[int]]
    ) -> None:
        self.source = load.source
        clipped = [
            [(max(start, low), min(stop, high)) for start, stop in own]
            for own, (low, high) in zip(spans, load.box, strict=True)
        ]
        self._is_read = [[start < stop for start, stop in own] for own in clipped]
        self._hits = [
            (axis, [_hits(ends, start + offset, stop + offset) for start, stop in own])
            for (axis, offset), ends in zip(load.placing, edges, strict=True)
            for own in [[(0, 1)] if axis is None else clipped[axis]]
        ]

    def needs(self, place: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], Box]]:
        if all(map(list.__getitem__, self._is_read, place)):
            for hits in product(*(x[0 if axis is None else place[axis]] for axis, x in self._hits)):
                yield tuple(zip(*hits, strict=True)) or ((), ())  # type: ignore[misc]


def _hits(edges: list[int], start: int, stop: int) -> list[_Hit]:
    if start >= stop:
        return []
    return [
        (n, (max(start, edges[n]), min(stop, edges[n + 1])))
        for n in range(bisect_right(edges, start) - 1, bisect_left(edges, stop))
        if edges[n] < edges[n + 1]
    ]


def _piece(box: Box, whole: Box) -> Box:
    """What is sent of a block. A whole strip along an edge serves all the tasks near that edge."""
    size = math.prod(lengths(whole))
    if size <= costs.SENT_WHOLE or costs.HALO_SHARE * math.prod(lengths(box)) > size:
        return whole
    for axis, ((start, stop), (low, high)) in enumerate(zip(box, whole, strict=True)):
        depth = max(costs.HALO_DEPTH, 1 << (min(stop - low, high - start) - 1).bit_length())
        if costs.HALO_SHARE * depth <= high - low:
            strip = (low, low + depth) if stop - low <= depth else (high - depth, high)
            return (*whole[:axis], strip, *whole[axis + 1 :])
    return box


def cuts(sizes: Sequence[int]) -> list[int]:
    return list(accumulate(sizes, initial=0))
