"""How much a kernel on the CPU knows of its loops. What it does not take goes through a buffer.

A nest holds no length and no stride, only their kinds, so that one kernel serves many sizes.
"""

from collections.abc import Sequence
from typing import NamedTuple

from .. import costs
from ..ir.maps import COUNTER, Shape
from ..ir.operations import is_inline, weight
from .kernels import INPUTS, Program
from .regions import Region

LANES = 16
"""How many elements a plain kernel takes at once, and so the shortest row that it can run."""
CONTIGUOUS, REPEATED = -1, -2
# In bytes. Floats in part of a register would leave the rest to flag errors of its own.
_NARROWEST_REGISTER, _REGISTER = 16, 32
_PLAIN = INPUTS | {*"scalar astype add subtract multiply divide square sqrt negative abs".split()}
_SINGLE = "add", "subtract", "multiply", "negative"


class Nest(NamedTuple):
    lanes: int = LANES
    """How many elements the kernel takes at once."""
    walks: tuple[int, ...] = ()
    """How it goes along a row of each array, unless all are `CONTIGUOUS`. A `REPEATED` array has
    one value for the row. A strided one has the number of the first array with its stride."""

    def walk(self, number: int) -> int:
        return self.walks[number] if self.walks else CONTIGUOUS

    @property
    def is_unrolled(self) -> bool:
        """Whether its innermost loop is over one set of lanes."""
        return self.lanes < LANES or any(walk >= 0 for walk in self.walks)


PLAIN = Nest()


class Routine(NamedTuple):
    """All that the source of a kernel for the CPU depends on."""

    program: Program
    nest: Nest = PLAIN


def is_light(program: Program) -> bool:
    """Whether a second copy of its loop saves more than it costs to compile."""
    steps = program.steps
    return len(steps) <= costs.LIGHT_STEPS and all(weight(step.name) == 1 for step in steps)


def chosen(
    program: Program, regions: Sequence[Region], shape: Sequence[int], strides: Sequence[Shape]
) -> Nest:
    """For an elementwise kernel over at least two merged axes, with each region's strides."""
    width, shortest = shape[-1], costs.SHORT_ROW
    if width * shape[-2] < shortest:
        return PLAIN
    can_unroll = len(program.steps) <= costs.UNROLLED_STEPS and not any(
        dtype.kind == "c" or (weight(op) > 1 and not is_inline(op, dtype))
        for op, dtype, _ in program.steps
    )
    # The formulas of the other operations may hold a C `int`.
    narrowest = min(min(x.dtype.itemsize, 8 if x.name in _PLAIN else 4) for x in program.steps)
    ops = [step.name for step in program.steps if step.name in INPUTS]
    walks, firsts = [], dict[tuple[int, int], int]()
    for number, (region, (*_, stride)) in enumerate(zip(regions, strides, strict=True)):
        size, is_input = region.dtype.itemsize, number < len(ops)
        if stride == size or region.space == COUNTER or (is_input and ops[number] != "load"):
            walks.append(CONTIGUOUS)
        elif is_input and not stride:
            walks.append(REPEATED)
        elif can_unroll and 4 <= size <= abs(stride) <= costs.WALKED_STRIDE:
            walks.append(firsts.setdefault((stride, size), number))
        else:
            walks.append(CONTIGUOUS)
    if width < shortest and _moves_singly(program, walks):
        return Nest(1, tuple(walks))
    lanes = min(LANES, _REGISTER // narrowest) if firsts or width < LANES else LANES
    if can_unroll and width > LANES and -width % LANES > width * costs.RAGGED:
        # A mask that never goes to memory is as wide as what it compares.
        sizes = [x.dtype.itemsize for x in program.steps if x.dtype.kind != "b"]
        if (size := min(sizes + [region.dtype.itemsize for region in regions])) >= 4:
            lanes, narrowest = _REGISTER // size, size
    while lanes > width:
        lanes //= 2
    if lanes < LANES and not (can_unroll and lanes * narrowest >= _NARROWEST_REGISTER):
        return PLAIN
    if width < shortest and _packing_is_quicker(program, regions, strides, width, lanes):
        return PLAIN
    return Nest(lanes, tuple(walks) if {*walks} != {CONTIGUOUS} else ())


def _moves_singly(program: Program, walks: list[int]) -> bool:
    """Whether putting short strided rows into registers would take longer than the arithmetic."""
    strided, steps = sum(walk >= 0 for walk in walks), [x for x in program.steps if x.args]
    is_plain = all(step.name in _SINGLE for step in steps)
    return is_plain and 2 * strided > len(walks) and len(steps) <= strided and len(steps) > 0


def _packing_is_quicker(
    program: Program, regions: Sequence[Region], strides: Sequence[Shape], width: int, lanes: int
) -> bool:
    """Short rows that are packed together fill every lane, but some arrays must be copied."""
    copies = 0
    for region, (*_, across, along) in zip(regions, strides, strict=True):
        size = region.dtype.itemsize
        copies += across != 0 and (across, along) != (width * size, size)
    divides = any(step.name in ("divide", "reciprocal", "sqrt") for step in program.steps)
    is_wasteful = lanes < 4 or -width % lanes > width * costs.IDLE_LANES
    needs_calls = not is_light(program) and (width < LANES or lanes == LANES)
    return copies < costs.COPIED_ARRAYS or (divides and is_wasteful) or needs_calls
