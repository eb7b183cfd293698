"""Letting temporaries share memory, with one another and with the results."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

from ..ir.graph import Traits
from ..ir.maps import Form
from .kernels import Kernel
from .regions import Memory, Region

# A spent temporary that is smaller than this is not worth a pause to free it.
_SMALL_BYTES = 256 << 10


class Batch(NamedTuple):
    """Kernels, the temporaries to make before them, and the slots to empty afterwards."""

    made: list[tuple[int, Form]]
    kernels: list[Kernel]
    spent: list[int]


def batches(
    kernels: list[Kernel], memory: Memory, first_result: int, first_temporary: int, traits: Traits
) -> list[Batch]:
    by_size = traits.is_memory  # Memory is then only bytes, and serves any form that fits it.
    first: dict[int, int] = {}
    last: dict[int, int] = {}
    for number, kernel in enumerate(kernels):
        for region in (*kernel.inputs, *kernel.outputs):
            if region.space >= first_result:
                first.setdefault(region.space, number)
                last[region.space] = number
    forms = memory.forms

    # From the end, a temporary takes the place of what its last reader writes.
    homes: dict[int, int] = {}
    for number, kernel in reversed(list(enumerate(kernels))):
        for out in kernel.outputs if kernel.reduction is None else ():
            if first.get(out.space) != number or _size(forms[out.space]) != out.high - out.low:
                continue
            for space in dict.fromkeys(region.space for region in kernel.inputs):
                is_spent = space >= first_temporary and last[space] == number and space not in homes
                if (
                    is_spent
                    and _lies_as(out, space, kernel)
                    and _is_like(forms[space], forms[out.space], by_size)
                ):
                    homes[space] = home = homes.get(out.space, out.space)
                    first[home] = first[space]
                    break

    # Until a result is written, its memory can hold the temporaries that are spent by then.
    temporaries = sorted((n for n in last if n >= first_temporary), key=lambda n: -last[n])
    for home in (n for n in range(first_result, first_temporary) if n in first):
        for space in temporaries:
            if space not in homes and last[space] < first[home] and forms[space] == forms[home]:
                homes |= {n: home for n, other in homes.items() if other == space} | {space: home}
                first[home] = first[space]

    result, free = [Batch([], [], [])], []  # type: list[Batch], list[int]
    slots: dict[int, int] = {}
    for number, kernel in enumerate(kernels):
        spaces = dict.fromkeys(
            homes.get(r.space, r.space) for r in (*kernel.outputs, *kernel.inputs)
        )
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

        def placed(region: Region) -> Region:
            home = homes.get(region.space, region.space)
            if (slot := slots.get(home, home)) == region.space:
                return region
            return Region(replace(region.access, slot=slot), slot, is_table=region.is_table)

        kernel = kernel._replace(
            inputs=list(map(placed, kernel.inputs)), outputs=list(map(placed, kernel.outputs))
        )
        is_copy = len(kernel.program.steps) == len(kernel.inputs) == len(kernel.outputs) == 1
        if not (is_copy and kernel.inputs[0].key == kernel.outputs[0].key and not kernel.reduction):
            result[-1].kernels.append(kernel)
    return result


def _size(form: Form) -> int:
    return math.prod(form.shape) * form.dtype.itemsize


def _lies_as(out: Region, space: int, kernel: Kernel) -> bool:
    """Whether a kernel reads each element of a space just where it would write `out`."""
    return all(r.key[1:] == out.key[1:] for r in kernel.inputs if r.space == space) and not any(
        r.space == space for r in kernel.outputs
    )


def _is_like(a: Form, b: Form, by_size: bool) -> bool:
    return _size(a) == _size(b) if by_size else a == b


def _serves(free: Form, needed: Form, by_size: bool) -> bool:
    """Only with the same rows can kernels that use it in turn share a wavefront."""
    return free == needed or (
        by_size and _SMALL_BYTES <= _size(needed) <= _size(free) <= 2 * _size(needed)
    )
