"""The order in which a kernel walks through strided arrays."""

import math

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
        self.regions = kernel.inputs + kernel.outputs
        self.size = math.prod(kernel.shape)
        reduction = kernel.reduction
        order = axis_order(kernel.outputs[0]) if reduction is None else levels(reduction)[0]
        strides = [
            (0,) * len(kernel.shape)
            if r.is_table
            else broadcast_strides(r.shape, r.strides, kernel.shape)
            for r in self.regions
        ]
        by_axis = list(zip(*strides, strict=True))
        self.shape = [kernel.shape[axis] for axis in order] or [1]
        self.steps: list[tuple[int, ...]] = [by_axis[axis] for axis in order] or [
            (0,) * len(self.regions)
        ]
        """For each axis, the stride of each region."""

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


def cost(batch: list[Kernel]) -> int:
    """By the cost model, leaving out the launches."""
    total, lines = 0, set[tuple[int, int]]()
    for layout in map(Layout, batch):
        shape, strides = layout.merged()
        nest, turned, streams = layout.nest(), layout.turned(), []
        for number, (r, steps) in enumerate(zip(layout.regions, strides, strict=True)):
            step = None if r.is_table else steps[-1]
            if number in turned:  # The library's cost leaves out its own, slower, way across.
                step = r.dtype.itemsize
            is_walked = nest.walk(number) != nests.CONTIGUOUS or (
                nest != nests.PLAIN and step == r.dtype.itemsize
            )
            streams.append(costs.Stream(r.space, r.start, r.shape, r.dtype, step, is_walked))
        total += costs.kernel(layout.size, shape[-1], streams, lines)
    return total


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
