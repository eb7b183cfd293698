"""How the kernels of one launch on a GPU lie over its threads."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from ..ir.maps import Shape, broadcast_strides
from .kernels import Kernel
from .layout import Layout

THREADS = 256
"""In a block."""
WARP = 32
# A thread adds up at least this many values, and at most that many, which bounds the rounding.
_FEWEST_VALUES, _MOST_VALUES = 8, 256
# This many blocks fill any GPU, and with that many, longer rows are not worth a second launch.
_ALL_BLOCKS, _ENOUGH_BLOCKS, _MOST_PARTS = 2048, 64, 32768


class Member(NamedTuple):
    """A kernel along the axes of its launch."""

    kernel: Kernel
    shape: Shape
    steps: list[Shape]
    """For each axis, the stride of each of the kernel's regions."""


def side_by_side(kernels: Sequence[Kernel]) -> list[Member]:
    """Independent elementwise kernels. A thread does its place in each one that reaches it."""
    layouts = list(map(Layout, kernels))
    frame = max(layouts, key=lambda layout: (len(layout.shape), layout.size)).shape
    members = []
    for kernel, layout in zip(kernels, layouts, strict=True):
        axes = _nearest_fit(layout.shape, frame)
        own = dict(zip(axes, zip(layout.shape, layout.steps, strict=True), strict=True))
        rows = [own.get(axis, (1, (0,) * len(layout.regions))) for axis in range(len(frame))]
        members.append(Member(kernel, tuple(n for n, _ in rows), [steps for _, steps in rows]))
        frame = list(map(max, frame, members[-1].shape))
    return _merged(members, range(1, len(frame)))


def _nearest_fit(shape: Sequence[int], frame: Sequence[int]) -> Shape:
    """The frame's axes that hold a shape with the least growth, and of those the innermost."""

    def growth(axes: Shape) -> float:
        return math.prod(max(n / frame[axis], 1) for axis, n in zip(axes, shape, strict=True))

    return min(reversed([*itertools.combinations(range(len(frame)), len(shape))]), key=growth)


def frame_of(members: Sequence[Member]) -> Shape:
    return tuple(map(max, zip(*(member.shape for member in members), strict=True)))


def block_for(frame: Shape) -> Shape:
    """Its lengths along x, y and z, which are a frame's last three axes from the innermost."""
    z, y, x = frame
    # A flat block shares the rows that a stencil reads, and the sectors of a transposed array.
    widths = (THREADS,) if y * z == 1 else (64, WARP)
    width = min(min(widths, key=lambda n: -x % n), power_of_two(x))
    height = min(power_of_two(y), THREADS // width)
    depth = min(power_of_two(z), THREADS // (width * height), 64)
    return min(power_of_two(x), THREADS // (height * depth)), height, depth


def power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


class Teams(NamedTuple):
    """How a reduction is shared. Each result has a team of `lanes` threads in a block."""

    kept: list[int]
    reduced: list[int]
    """The axes longer than 1, from the outermost in memory."""
    lanes: int
    spacing: int
    """How far apart a team's threads are. Those in between have the neighbouring results."""
    parts: int
    """Among how many blocks a result had best be divided."""


def teams(kernel: Kernel) -> Teams:
    assert kernel.reduction is not None
    shape, axes = kernel.shape, kernel.reduction.axes
    arrays = [region for region in kernel.inputs if region.space >= 0 and not region.is_table]
    order = [axis for axis, length in enumerate(shape) if length > 1]
    if arrays:
        largest = max(arrays, key=lambda region: math.prod(region.shape))
        strides = broadcast_strides(largest.shape, largest.strides, shape)
        order.sort(key=lambda axis: -abs(strides[axis]) or -math.inf)
    kept, reduced = ([axis for axis in order if (axis in axes) == flag] for flag in (False, True))
    results, count = (math.prod(shape[axis] for axis in some) for some in (kept, reduced))
    spacing = 1 if order[-1] in axes else min(power_of_two(shape[order[-1]]), WARP)
    lanes = min(power_of_two(-(-count // _FEWEST_VALUES)), THREADS // spacing)
    blocks, values = -(-results * lanes // THREADS), count // lanes
    if values <= _MOST_VALUES * (4 if blocks >= _ENOUGH_BLOCKS and spacing == 1 else 1):
        return Teams(kept, reduced, lanes, spacing, 1)
    parts = max(values // _MOST_VALUES, min(_ALL_BLOCKS // blocks, values // 32), 2)
    return Teams(kept, reduced, lanes, spacing, min(power_of_two(parts), _MOST_PARTS))


def parts_of(kernel: Kernel) -> int:
    """How many partial results a reduction writes for each whole one."""
    axes = kernel.reduction.axes if kernel.reduction else ()
    return math.prod(kernel.outputs[0].shape[axis] for axis in axes)


def along(lead: Kernel, kernel: Kernel) -> Member | None:
    """A kernel along the kept axes of a reduction and then its reduced ones, if it has those.

    It may be a like reduction, or elementwise over the same elements, or over the results.
    """
    kept, reduced, *_ = teams(lead)
    own = [axis for axis, length in enumerate(kernel.shape) if length > 1]
    for axes in (sorted(kept + reduced), sorted(kept)):
        if [lead.shape[axis] for axis in axes] == [kernel.shape[axis] for axis in own]:
            matching = dict(zip(axes, own, strict=True))
            break
    else:
        return None
    if kernel.reduction and {*map(matching.get, reduced)} != {*kernel.reduction.axes} & {*own}:
        return None
    strides = [
        (0,) * len(kernel.shape)
        if region.is_table
        else broadcast_strides(region.shape, region.strides, kernel.shape)
        for region in kernel.inputs + kernel.outputs
    ]
    if kernel.reduction:
        strides[-1] = tuple(n * (k not in kernel.reduction.axes) for k, n in enumerate(strides[-1]))
    shape = tuple(lead.shape[axis] if axis in matching else 1 for axis in kept + reduced)
    steps = [
        tuple(each[matching[axis]] if axis in matching else 0 for each in strides)
        for axis in kept + reduced
    ]
    return Member(kernel, shape, steps)


def in_turn(kernels: Sequence[Kernel]) -> tuple[list[Member], int]:
    """A reduction and the kernels that its teams go on with, and how many axes are kept."""
    members = [member for kernel in kernels if (member := along(kernels[0], kernel))]
    kept, count = len(teams(kernels[0]).kept), len(members[0].shape)
    members = _merged(members, range(kept + 1, count))
    reduced = len(members[0].shape) - kept
    members = _merged(members, range(1, kept))
    return members, len(members[0].shape) - reduced


def _merged(members: list[Member], axes: range) -> list[Member]:
    """With each of these axes joined to the one before it, where every region allows that."""
    for axis in reversed(axes):
        joined = []
        for kernel, shape, steps in members:
            (outer, inner), (far, near) = shape[axis - 1 : axis + 1], steps[axis - 1 : axis + 1]
            if outer > 1 < inner and far != tuple(inner * step for step in near):
                break
            lengths = (*shape[: axis - 1], outer * inner, *shape[axis + 1 :])
            steps = [*steps[: axis - 1], near if inner > 1 else far, *steps[axis + 1 :]]
            joined.append(Member(kernel, lengths, steps))
        else:
            members = joined
    return members
