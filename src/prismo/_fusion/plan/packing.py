"""Copying a strided column that a kernel would otherwise gather again for each of its rows.

That is the usual form of work on all pairs, as in ``p[:, 0:1] - p[:, 0:1].T``.
"""

import math
from collections.abc import Hashable

from .. import costs
from ..ir.maps import COUNTER, packed
from .dispatches import copying
from .kernels import Kernel
from .layout import Layout
from .regions import Memory, Region


def with_packed_inputs(kernels: list[Kernel], memory: Memory) -> list[Kernel]:
    found: list[Kernel] = []
    copies: dict[
        Hashable, tuple[Region, Region]
    ] = {}  # Each source and its copy, while they agree.
    for kernel in kernels:
        for number in _worth_packing(kernel):
            source = kernel.inputs[number]
            if source.key not in copies:
                home = memory.region(memory.new(packed(source.dtype, source.shape, source.strides)))
                found.append(Kernel(copying(source.dtype), source.shape, [source], [home], []))
                copies[source.key] = source, home
            before, after = kernel.inputs[:number], kernel.inputs[number + 1 :]
            kernel = kernel._replace(inputs=[*before, copies[source.key][1], *after])
        found.append(kernel)
        for key in [key for key, (x, _) in copies.items() if any(map(x.overlaps, kernel.outputs))]:
            del copies[key]
    return found


def _worth_packing(kernel: Kernel) -> list[int]:
    if (size := math.prod(kernel.shape)) < costs.PACKED_FROM:
        return []
    small = [
        number
        for number, region in enumerate(kernel.inputs)
        if 1 < math.prod(region.shape) <= size // costs.PACKED_USES
        and region.dtype.itemsize not in region.strides[-1:] * (region.shape[-1] > 1)
        and not (region.is_table or region.space == COUNTER)
    ]
    if not small:
        return []
    layout = Layout(kernel)
    if layout.shape[-1] < costs.SHORT_ROW:
        return []
    return [n for n in small if abs(layout.steps[-1][n]) > kernel.inputs[n].dtype.itemsize]
