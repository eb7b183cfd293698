"""Letting temporaries share memory, with one another, the results and dropped arrays."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import NamedTuple

from ..ir.graph import Traits
from ..ir.maps import Access, Form
from .kernels import Kernel
from .regions import Memory, Region

# A spent temporary that is smaller than this is not worth a pause to free it.
_SMALL_BYTES = 256 << 10
# A value may overwrite one that is last read this many kernels after its own first part.
_REACH = 32


class Batch(NamedTuple):
    """Kernels, the temporaries to make before them, and the slots to empty afterwards."""

    made: list[tuple[int, Form]]
    kernels: list[Kernel]
    spent: list[int]


class Slots(NamedTuple):
    """The memory that is there anyway, and can hold other values for a part of the plan."""

    results: range
    born: Collection[int] = ()
    """Recorded buffers that hold nothing until the plan writes them."""
    spare: Collection[int] = ()
    """Recorded buffers that nobody needs once the plan has read them."""


def shared(
    kernels: list[Kernel], memory: Memory, given: Slots, traits: Traits
) -> tuple[list[Kernel], dict[int, int]]:
    """With temporaries in the memory of results, and both in that of spare buffers.

    For each result that is left in a spare buffer, by its number, it also gives the slot of that.
    """
    sharing = _Sharing(kernels, memory, given, traits.is_memory)
    sharing.in_place()
    sharing.in_turn()
    slots, results = sharing.slots(), given.results
    heirs = {n: slots[space] for n, space in enumerate(results) if space in slots}
    return [_placed(kernel, slots, memory) for kernel in kernels], heirs


class _Sharing:
    """Finds for each value, from the last to the first, the later one whose memory it can have."""

    def __init__(
        self, kernels: list[Kernel], memory: Memory, given: Slots, is_memory: bool
    ) -> None:
        self._kernels, self._memory, self._results = kernels, memory, given.results
        self._is_memory = is_memory
        self._spare = {memory.place(slot)[0]: slot for slot in given.spare}
        self._born = {memory.place(n)[0]: n for n in given.born if n not in given.spare}
        self._owners = self._spare | self._born
        first, last = _lives(kernels)
        self._first = first | dict.fromkeys(self._spare, -1)
        self._last = dict.fromkeys(self._spare, -1) | last
        self._homes: dict[int, int] = {}
        # A spare array is handed on as it is, so whatever takes its place must have its form.
        self._spare_forms = set(map(self._form, self._spare))

    def in_place(self) -> None:
        """A value is overwritten by what its last readers write."""
        ends: dict[int, int] = {}  # For a value that is overwritten, when that begins.
        for number, kernel in reversed(list(enumerate(self._kernels))):
            for new in dict.fromkeys([region.space for region in kernel.outputs]):
                if not self._is_new(new) or self._first[new] != number:
                    continue
                end = ends.get(new, self._last[new] + 1)
                for old in dict.fromkeys([region.space for region in kernel.inputs]):
                    is_spent = self._is_homeless(old) and self._last[old] < min(
                        end, number + _REACH
                    )
                    if is_spent and self._can_overwrite(old, new, number):
                        self._join(old, new)
                        ends[old] = number
                        break

    def in_turn(self) -> None:
        """Until a result is written, its memory can hold the values that are spent by then."""
        first, last = self._first, self._last
        hosts = [space for space in (*self._results, *self._born) if space in first]
        for space in sorted(filter(self._is_homeless, last), key=lambda space: -last[space]):
            form = self._form(space)
            for host in hosts:
                # The function already holds a born array, so that cannot move to a spare one.
                is_fixed = host in self._born and first[space] < 0
                if last[space] < first[host] and form == self._form(host) and not is_fixed:
                    self._join(space, host)
                    break
            else:
                if form in self._spare_forms:  # It may yet find a spare buffer.
                    hosts.append(space)

    def slots(self) -> dict[int, int]:
        """For the spaces that move."""
        homes = {space: self._home(space) for space in self._homes}
        taken = {homes[space]: slot for space, slot in self._spare.items() if space in homes}
        owners = self._born | taken
        return {n: owners.get(x, x) for n, x in homes.items() if n not in self._spare} | taken

    def _join(self, space: int, host: int) -> None:
        host = self._home(host)
        self._homes[space], self._first[host] = host, self._first[space]

    def _home(self, space: int) -> int:
        while space in self._homes:
            space = self._homes[space]
        return space

    def _is_new(self, space: int) -> bool:
        return space >= self._results.start or space in self._born

    def _is_homeless(self, space: int) -> bool:
        return (space >= self._results.stop or space in self._spare) and space not in self._homes

    def _form(self, space: int) -> Form:
        return self._memory.forms[self._owners.get(space, space)]

    def _can_overwrite(self, old: int, new: int, start: int) -> bool:
        """Whether in one buffer no element of the old would be read after the new is there."""
        forms, kernels = (
            {self._form(old), self._form(new)},
            self._kernels[start : self._last[old] + 1],
        )
        by_size = self._is_memory and forms.isdisjoint(self._spare_forms)
        if len({*map(_size, forms)} if by_size else forms) > 1:
            return False
        if old in self._spare and self._home(new) in self._born:
            return False
        written: list[Region] = []
        for kernel in kernels:
            outputs = [self._within(r) for r in kernel.outputs if r.space == new]
            if (outputs and kernel.reduction) or any(r.space == old for r in kernel.outputs):
                return False
            for read in (self._within(r) for r in kernel.inputs if r.space == old):
                if any(map(read.overlaps, written)) or any(map(read.clashes, outputs)):
                    return False
            written += outputs
        # On a GPU a value in several parts is one launch, which must not wait for itself.
        is_whole = len(kernels) == 1 and written[0].high - written[0].low == _size(self._form(new))
        return self._is_memory or is_whole

    def _within(self, region: Region) -> Region:
        """In one space with all others, and counted from the start of its buffer."""
        origin = self._memory.place(self._owners.get(region.space, region.space))[1]
        distance = region.start - region.access.offset - origin
        return Region(region.access, 0, distance, is_table=region.is_table)


def batches(
    kernels: list[Kernel], memory: Memory, first_temporary: int, traits: Traits
) -> list[Batch]:
    by_size = traits.is_memory  # Memory is then only bytes, and serves any form that fits it.
    forms, (_, last) = memory.forms, _lives(kernels)
    result, free = [Batch([], [], [])], []  # type: list[Batch], list[int]
    slots: dict[int, int] = {}
    for number, kernel in enumerate(kernels):
        spaces = dict.fromkeys([r.space for r in (*kernel.outputs, *kernel.inputs)])
        own = [space for space in spaces if space >= first_temporary]
        for space in (space for space in own if space not in slots):
            fitting = [slot for slot in free if _serves(forms[slot], forms[space], by_size)]
            if fitting:
                free.remove(slot := fitting[-1])
            else:
                if large := [
                    slot
                    for slot in free
                    if _size(forms[slot]) >= max(_SMALL_BYTES, _size(forms[space]) // 4)
                ]:
                    result[-1].spent.extend(large)
                    result.append(Batch([], [], []))
                    free = [slot for slot in free if slot not in large]
                result[-1].made.append((slot := space, forms[space]))
            slots[space] = slot
        # Kernels that share memory wait for one another, which on a GPU would cost launches.
        least = _SMALL_BYTES * traits.launches_are_passes
        free += [slots[n] for n in own if last[n] == number and _size(forms[n]) >= least]
        if not _is_idle(kernel := _placed(kernel, slots, memory)):
            result[-1].kernels.append(kernel)
    return result


def _lives(kernels: list[Kernel]) -> tuple[dict[int, int], dict[int, int]]:
    """The first and the last kernel that has each space."""
    first: dict[int, int] = {}
    last: dict[int, int] = {}
    for number, kernel in enumerate(kernels):
        for region in (*kernel.inputs, *kernel.outputs):
            first.setdefault(region.space, number)
            last[region.space] = number
    return first, last


def _placed(kernel: Kernel, slots: dict[int, int], memory: Memory) -> Kernel:
    """With the regions of some spaces in other slots."""

    if slots.keys().isdisjoint([region.space for region in kernel.inputs + kernel.outputs]):
        return kernel

    def placed(region: Region) -> Region:
        if (slot := slots.get(region.space, region.space)) == region.space:
            return region
        old = region.access
        access = Access(slot, old.dtype, old.shape, old.strides, old.offset, old.path)
        return memory.region(access, region.is_table)

    inputs, outputs = list(map(placed, kernel.inputs)), list(map(placed, kernel.outputs))
    return kernel._replace(inputs=inputs, outputs=outputs)


def _is_idle(kernel: Kernel) -> bool:
    """Whether it copies an array to itself."""
    is_copy = len(kernel.program.steps) == len(kernel.inputs) == len(kernel.outputs) == 1
    return is_copy and kernel.inputs[0].key == kernel.outputs[0].key and not kernel.reduction


def _size(form: Form) -> int:
    return math.prod(form.shape) * form.dtype.itemsize


def _serves(free: Form, needed: Form, by_size: bool) -> bool:
    """Only with the same rows can kernels that use it in turn share a wavefront."""
    return free == needed or (
        by_size and _SMALL_BYTES <= _size(needed) <= _size(free) <= 2 * _size(needed)
    )
