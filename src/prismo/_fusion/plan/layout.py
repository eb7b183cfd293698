"""The order in which a kernel walks through strided arrays."""

import math
from collections.abc import Hashable
from functools import lru_cache
from typing import Any

from .. import costs
from ..ir.maps import COUNTER, broadcast_strides
from . import nests
from .kernels import Kernel
from .regions import Region
from .storing import levels


def axis_order(region: Region) -> list[int]:
    """A region's axes that are longer than 1, from the outermost in memory to the innermost."""
    axes = [axis for axis, length in enumerate(region.shape) if length > 1]
    if len(axes) > 1:
        axes.sort(key=lambda axis: -abs(region.strides[axis]))
    return axes


class Layout:
    """A kernel's shape and its arrays' strides, with the axes in the order in which it walks them.

    That is the order of its first output, or for a reduction that of its levels.
    """

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self.regions = regions = kernel.inputs + kernel.outputs
        self.size = math.prod(kernel.shape)
        arrays = [(r.shape, r.strides, r.dtype, r.is_table, r.space == COUNTER) for r in regions]
        self.known = known = _known(kernel.program, kernel.shape, kernel.reduction, *arrays)
        """What has been found for kernels that differ only in where their arrays are, as those
        of a loop's turns do. It is shared, and so none of its values may be changed."""
        if (axes := known.get("axes")) is None:
            axes = known["axes"] = self._axes()
        self.shape: list[int] = axes[0]
        self.steps: list[tuple[int, ...]] = axes[1]
        """For each axis, the stride of each region."""

    def _axes(self) -> tuple[list[int], list[tuple[int, ...]]]:
        kernel, reduction = self._kernel, self._kernel.reduction
        order = axis_order(kernel.outputs[0]) if reduction is None else levels(reduction)[0]
        if not order:
            return [1], [(0,) * len(self.regions)]
        strides = [
            (0,) * len(kernel.shape)
            if r.is_table
            else broadcast_strides(r.shape, r.strides, kernel.shape)
            for r in self.regions
        ]
        by_axis = list(zip(*strides, strict=True))
        return [kernel.shape[axis] for axis in order], [by_axis[axis] for axis in order]

    def merged(self, least: int = 1) -> tuple[list[int], list[tuple[int, ...]]]:
        """The shape and each region's strides, with axes joined where every region allows that."""
        return merged(self.shape, self.steps, least)

    def turned(self) -> list[int]:
        """The inputs that lie across its rows, and so are best read a panel of rows at a time."""
        if len(self.shape) < 2 or self.shape[-2] < costs.TURNED_ROWS:
            return []
        if not costs.SHORT_ROW <= self.shape[-1] <= costs.TURNED_WIDTH:
            return []
        arrays = zip(self._kernel.inputs, *self.steps[-2:], strict=False)
        return [
            number
            for number, (region, across, along) in enumerate(arrays)
            if abs(along) > costs.NEAR_STRIDE and across == region.dtype.itemsize
            if region.space != COUNTER
        ]

    def nest(self) -> nests.Nest:
        """On the CPU. A reduction takes its values a block at a time, whatever its rows."""
        if self._kernel.reduction is not None or self.size < costs.NESTED or self.turned():
            return nests.PLAIN
        return nests.chosen(self._kernel.program, self.regions, *self.merged(least=2))


@lru_cache(maxsize=1024)
def _known(*likeness: Hashable) -> dict[Hashable, Any]:
    return {}


def cost(batch: list[Kernel]) -> int:
    """By the cost model, leaving out the launches."""
    total, lines = 0, set[tuple[int, int]]()
    for layout in map(Layout, batch):
        if (walks := layout.known.get("walks")) is None:
            walks = layout.known["walks"] = _walks(layout)
        streams = [
            costs.Stream(r.space, r.start, r.shape, r.dtype, step, is_walked)
            for r, (step, is_walked) in zip(layout.regions, walks[1], strict=True)
        ]
        total += costs.kernel(layout.size, walks[0], streams, lines)
    return total


def _walks(layout: Layout) -> tuple[int, list[tuple[int | None, bool]]]:
    """A row's length, and each array's step along it and whether the kernel follows that."""
    shape, strides = layout.merged()
    nest, turned, found = layout.nest(), layout.turned(), []
    for number, (r, steps) in enumerate(zip(layout.regions, strides, strict=True)):
        step = None if r.is_table else steps[-1]
        if number in turned:  # The library's cost leaves out its own, slower, way across.
            step = r.dtype.itemsize
        is_walked = nest.walk(number) != nests.CONTIGUOUS or (
            nest != nests.PLAIN and step == r.dtype.itemsize
        )
        found.append((step, is_walked))
    return shape[-1], found


def merged(
    lengths: list[int], by_axis: list[tuple[int, ...]], least: int
) -> tuple[list[int], list[tuple[int, ...]]]:
    shape, steps = lengths[:1], by_axis[:1]
    for length, inner in zip(lengths[1:], by_axis[1:], strict=True):
        if steps[-1] == tuple([length * step for step in inner]):
            shape[-1] *= length
            steps[-1] = inner
        else:
            shape.append(length)
            steps.append(inner)
    missing = least - len(shape)
    steps = [(0,) * len(steps[0])] * missing + steps
    return [1] * missing + shape, list(zip(*steps, strict=True))
