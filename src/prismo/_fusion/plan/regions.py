"""Which accesses meet, given how a call's buffers lie relative to one another."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from .. import costs
from ..ir.graph import Graph
from ..ir.maps import COUNTER, Access, Form, Shape, footprint, outline
from ..ir.nodes import Gather, Node, Read, from_below

Aliasing: TypeAlias = tuple[tuple[int, int], ...]
"""For each buffer, the lowest of those that it may overlap, and how many bytes after that it is."""


def aliasing(graph: Graph, addresses: Sequence[int], spare: Sequence[int] = ()) -> Aliasing:
    """How buffers that are only read lie among themselves makes no difference, and is left out.

    The exception is many views of one large array, whose shifts may come to the same elements, as
    in a stencil of a stencil. The plan may write to the `spare` ones too.
    """
    spans = sorted(
        [
            (address + low, slot, address + high)
            for slot, (address, (low, high)) in enumerate(
                zip(addresses, graph.extents, strict=True)
            )
        ]
    )
    leaders, first, end = [0] * len(spans), 0, -1
    for low, slot, high in spans:
        if low >= end:
            first = slot
        if high > end:
            end = high
        leaders[slot] = first
    written = {leaders[write.target.slot] for write in graph.writes}
    written.update([leaders[slot] for slot in spare])
    if len(spans) >= costs.STENCIL_VIEWS and len(graph.writes) <= costs.STENCIL_WRITES:
        large = [
            leaders[n] for n, x in enumerate(graph.buffers) if math.prod(x.shape) >= costs.STENCIL
        ]
        written.update([first for first in {*large} if large.count(first) >= costs.STENCIL_VIEWS])
    return tuple(
        [
            (first, addresses[slot] - addresses[first]) if first in written else (slot, 0)
            for slot, first in enumerate(leaders)
        ]
    )


class Region:
    """An access, placed among the others.

    Two regions can overlap only if they have the same `space` and their bounds meet. With the
    same `key`, they are the same elements in the same order.
    """

    __slots__ = "access dtype high is_table key low shape space start strides".split()

    def __init__(
        self, access: Access, space: int, distance: int = 0, *, is_table: bool = False
    ) -> None:
        start, dtype, shape = distance + access.offset, access.dtype, access.shape
        self.access, self.space, self.start = access, space, start
        self.dtype, self.shape, self.strides = dtype, shape, access.strides
        self.is_table = is_table
        """Whether each element of a kernel may read any of its elements."""
        low, high, steps = footprint(shape, access.strides, dtype.itemsize)
        self.low, self.high = start + low, start + high
        self.key: tuple[Hashable, ...] = space, start, shape, steps, dtype, is_table

    def overlaps(self, other: Region) -> bool:
        if self.space != other.space or self.low >= other.high or other.low >= self.high:
            return False
        if self.start == other.start:
            return True
        a = self.shape, self.strides, self.dtype.itemsize
        b = other.shape, other.strides, other.dtype.itemsize
        return _interleaved_meet(a, b, other.start - self.start)

    def clashes(self, other: Region) -> bool:
        """Whether writing to one, element by element, would spoil reading the other."""
        return self.space == other.space and self.key != other.key and self.overlaps(other)


@lru_cache(maxsize=16384)
def _interleaved_meet(a: tuple[Shape, Shape, int], b: tuple[Shape, Shape, int], gap: int) -> bool:
    """It says yes if finding out takes too long."""
    return np.may_share_memory(outline(*a), outline(*b, gap), max_work=256)  # type: ignore[arg-type, unused-ignore]


class Memory:
    """The recorded buffers, and then those that the plan adds."""

    def __init__(self, forms: Sequence[Form], aliasing: Aliasing) -> None:
        self.forms, self._aliasing = list(forms), list(aliasing)
        self._regions: dict[Access, Region] = {}
        self._tables: dict[Access, Region] = {}
        self._contents: dict[Node, tuple[list[Node], dict[Node, Region]]] = {}

    def region(self, access: Access, is_table: bool = False) -> Region:
        known = self._tables if is_table else self._regions
        if (region := known.get(access)) is None:
            space, start = (COUNTER, 0) if access.slot == COUNTER else self._aliasing[access.slot]
            region = known[access] = Region(access, space, start, is_table=is_table)
        return region

    def space(self, access: Access) -> int:
        return COUNTER if access.slot == COUNTER else self._aliasing[access.slot][0]

    def place(self, slot: int) -> tuple[int, int]:
        """A buffer's space, and its start in that."""
        return self._aliasing[slot]

    def read_by(self, node: Read) -> Region:
        return self.region(node.access, type(node) is Gather)

    def contents(self, value: Node) -> tuple[list[Node], dict[Node, Region]]:
        """A value's nodes, each after its arguments, and the regions of those that read."""
        if (found := self._contents.get(value)) is None:
            nodes = from_below(value) if value.args else [value]
            reads: dict[Node, Region] = {x: self.read_by(x) for x in nodes if isinstance(x, Read)}
            found = self._contents[value] = nodes, reads
        return found

    def new(self, form: Form) -> Access:
        slot = len(self.forms)
        self.forms.append(form)
        self._aliasing.append((slot, 0))
        return Access(slot, form.dtype, form.shape, form.strides)

    def forget(self, count: int) -> None:
        """Keep only the first buffers."""
        del self.forms[count:], self._aliasing[count:]
