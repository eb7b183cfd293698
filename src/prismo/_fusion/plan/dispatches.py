"""Grouping kernels into the launches of a GPU, where each launch is a pass over memory."""

import math
from collections.abc import Hashable, Iterator, Sequence
from typing import TypeAlias

from ..ir.maps import DType, packed
from ..ir.nodes import Reduction
from . import grids
from .grids import Member
from .kernels import Kernel, Program, Step
from .regions import Memory, Region

Dispatch: TypeAlias = list[Kernel]
"""Elementwise kernels that are independent, or a reduction and what its teams go on with."""

_REACH = 8
# These bound the time to compile a launch, and its arguments. Metal has 31 buffers.
_MAX_MEMBERS, _MAX_REGIONS, _MAX_STEPS, _MAX_BUFFERS, _MAX_AXES = 32, 96, 640, 30, 6
_FEW_THREADS = 1 << 16


def in_stages(kernels: list[Kernel], memory: Memory) -> Iterator[Kernel]:
    """A long reduction becomes two. The first leaves one partial result for each block."""
    for kernel in kernels:
        if kernel.reduction is None or (teams := grids.teams(kernel)).parts == 1:
            yield kernel
            continue
        (out,), (op, _, axes, *_), first = kernel.outputs, kernel.reduction, teams.reduced[0]
        shape = tuple(teams.parts if axis == first else n for axis, n in enumerate(out.shape))
        partial = memory.region(memory.new(packed(out.dtype, shape)))
        yield kernel._replace(outputs=[partial])
        yield Kernel(
            copying(out.dtype), shape, [partial], [out], [], Reduction(op, shape, axes, ())
        )


def copying(dtype: DType) -> Program:
    return Program((Step("load", dtype, ()),), (0,))


def dispatches(kernels: Sequence[Kernel]) -> list[Dispatch]:
    found: list[Dispatch] = []
    for kernel in kernels:
        if (dispatch := _joinable(found, kernel)) is None:
            found.append([kernel])
        else:
            dispatch.append(kernel)
    return found


def _joinable(found: list[Dispatch], kernel: Kernel) -> Dispatch | None:
    for dispatch in reversed(found[-_REACH:]):
        is_apart = not any(_meetings(other, kernel) for other in dispatch)
        if _is_small([*dispatch, kernel]):
            if dispatch[0].reduction and _follows(dispatch, kernel):
                return dispatch
            is_elementwise = not (dispatch[0].reduction or kernel.reduction)
            if is_elementwise and is_apart and shares_a_grid([*dispatch, kernel]):
                return dispatch
        if not is_apart:
            break
    return None


def _meetings(earlier: Kernel, later: Kernel) -> list[tuple[int, int]]:
    """The places among each one's regions of those that overlap, if one of the two is written."""
    return [
        (m, n)
        for m, a in enumerate(earlier.inputs + earlier.outputs)
        for n, b in enumerate(later.inputs + later.outputs)
        if (m >= len(earlier.inputs) or n >= len(later.inputs)) and a.overlaps(b)
    ]


def _is_small(kernels: Dispatch) -> bool:
    regions = [region for kernel in kernels for region in kernel.inputs + kernel.outputs]
    written = {region.access.slot for kernel in kernels for region in kernel.outputs}
    return (
        len(kernels) <= _MAX_MEMBERS
        and len(regions) <= _MAX_REGIONS
        and len({region.access.slot for region in regions}) + len(written) <= _MAX_BUFFERS
        and sum(len(kernel.program.steps) for kernel in kernels) <= _MAX_STEPS
        and all(len(kernel.shape) <= _MAX_AXES for kernel in kernels)
    )


def shares_a_grid(kernels: Sequence[Kernel]) -> bool:
    """Whether few of the threads would be idle."""
    threads = math.prod(grids.frame_of(grids.side_by_side(kernels)))
    return threads <= max(2 * sum(math.prod(kernel.shape) for kernel in kernels), _FEW_THREADS)


def _follows(dispatch: Dispatch, kernel: Kernel) -> bool:
    """Whether each team has all that a kernel needs of the work before it."""
    lead = dispatch[0]
    if (member := grids.along(lead, kernel)) is None:
        return False
    if grids.parts_of(lead) != grids.parts_of(kernel):
        return False
    spaces = {region.space for other in dispatch for region in other.inputs + other.outputs}
    if not (kernel.reduction or any(region.space in spaces for region in kernel.inputs)):
        return False
    for other in dispatch:
        earlier = grids.along(lead, other)
        assert earlier is not None
        for m, n in _meetings(other, kernel):
            if grids.parts_of(lead) > 1 or place(earlier, m) != place(member, n):
                return False
    return True


def place(member: Member, number: int) -> Hashable:
    """The same for two regions if each thread of a launch meets the same element of both."""
    region: Region = (member.kernel.inputs + member.kernel.outputs)[number]
    steps = tuple(each[number] for each in member.steps)
    return object() if region.is_table else (region.space, region.start, region.dtype, steps)
