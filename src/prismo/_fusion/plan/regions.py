"""Which accesses meet, given how a call's buffers lie relative to one another."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TypeAlias

import numpy as np

from ..ir.maps import Access, Form, extent, outline

Aliasing: TypeAlias = tuple[tuple[int, int], ...]
"""For each buffer, the lowest of those that it may overlap, and how many bytes after that it is."""


def aliasing(forms: Sequence[Form], addresses: Sequence[int]) -> Aliasing:
    spans = []
    for slot, (form, address) in enumerate(zip(forms, addresses, strict=True)):
        low, high = extent(form.shape, form.strides, form.dtype.itemsize)
        spans.append((address + low, slot, address + high))
    spans.sort()
    found, first, end = [(0, 0)] * len(spans), 0, -1
    for low, slot, high in spans:
        if low >= end:
            first = slot
        if high > end:
            end = high
        found[slot] = first, addresses[slot] - addresses[first]
    return tuple(found)


class Region:
    """An access, placed among the others.

    Two regions can overlap only if they have the same `space` and their bounds meet. With the
    same `key`, they are the same elements in the same order.
    """

    __slots__ = ("access", "dtype", "high", "key", "low", "shape", "space", "start", "strides")

    def __init__(self, access: Access, space: int, distance: int = 0) -> None:
        self.access, self.space, self.start = access, space, distance + access.offset
        self.dtype, self.shape, self.strides = access.dtype, access.shape, access.strides
        low, high = extent(self.shape, self.strides, self.dtype.itemsize)
        self.low, self.high = self.start + low, self.start + high
        self.key: Hashable = (space, self.start, self.shape, self.strides, self.dtype)

    def overlaps(self, other: Region) -> bool:
        if self.space != other.space or self.low >= other.high or other.low >= self.high:
            return False
        # This tells interleaved views apart. It says yes if that takes too long.
        a, b = (outline(r.shape, r.strides, r.dtype.itemsize, r.start) for r in (self, other))
        return self.start == other.start or np.may_share_memory(a, b, max_work=256)  # type: ignore[arg-type, unused-ignore]

    def clashes(self, other: Region) -> bool:
        """Whether writing to one, element by element, would spoil reading the other."""
        return self.key != other.key and self.overlaps(other)


class Memory:
    """The recorded buffers, and then those that the plan adds."""

    def __init__(self, forms: Sequence[Form], aliasing: Aliasing) -> None:
        self.forms, self._aliasing = list(forms), list(aliasing)
        self._regions: dict[Access, Region] = {}

    def region(self, access: Access) -> Region:
        if access not in self._regions:
            self._regions[access] = Region(access, *self._aliasing[access.slot])
        return self._regions[access]

    def new(self, form: Form) -> Access:
        slot = len(self.forms)
        self.forms.append(form)
        self._aliasing.append((slot, 0))
        return Access(slot, form.dtype, form.shape, form.strides)
