"""The part of an array that some of its parts leave out."""

import bisect
import itertools
import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from ..ir.maps import BOOL, Shape, packed

Part: TypeAlias = tuple[int, Shape, Shape]
"""An offset, a shape and strides, all in elements."""
Box: TypeAlias = tuple[range, ...]

_MAX_BOXES, _MAX_STEP = 24, 8


def remainder(shape: Shape, written: Sequence[Part]) -> list[Part] | None:
    """What these parts leave of an array in C order; None unless a few boxes hold it."""
    for frame in (shape, (math.prod(shape),)):
        if (left := boxes_left(frame, written)) is not None:
            return [_as_part(box, packed(BOOL, frame).strides) for box in left]
    return None


def boxes_left(frame: Shape, parts: Sequence[Part]) -> list[Box] | None:
    left: list[Box] = [tuple(map(range, frame))]
    for part in parts:
        if (hole := _as_box(frame, packed(BOOL, frame).strides, *part)) is None:
            return None
        if len(left := [rest for box in left for rest in _without(box, hole)]) > _MAX_BOXES:
            return None
    return left


def _as_box(frame: Shape, units: Shape, offset: int, shape: Shape, strides: Shape) -> Box | None:
    axes = [(n, step) for n, step in zip(shape, strides, strict=True) if n > 1]
    offset += sum((n - 1) * step for n, step in axes if step < 0)
    box = [range(n, n + 1) for n in map(int, np.unravel_index(offset, frame))]
    for n, stride in axes:
        axis = next(k for k, unit in enumerate(units) if unit <= abs(stride) and frame[k] > 1)
        (step, rest), start = divmod(abs(stride), units[axis]), box[axis].start
        if rest or step > _MAX_STEP or len(box[axis]) > 1 or start + (n - 1) * step >= frame[axis]:
            return None
        box[axis] = range(start, start + n * step, step)
    return tuple(box)


def _as_part(box: Box, units: Shape) -> Part:
    pairs = list(zip(box, units, strict=True))
    strides = tuple(own.step * unit for own, unit in pairs)
    return sum(own.start * unit for own, unit in pairs), tuple(map(len, box)), strides


def _without(box: Box, hole: Box) -> list[Box]:
    cuts = list(map(_cut, box, hole))
    if not all(inside for inside, _ in cuts):
        return [box]
    return [
        (*own, *box[axis + 1 :])
        for axis, (_, outside) in enumerate(cuts)
        for own in itertools.product(*(inside for inside, _ in cuts[:axis]), outside)
    ]


def _cut(own: range, hole: range) -> tuple[list[range], list[range]]:
    """The runs of a range that lie in another, and those that do not."""
    inside, outside, count = [], [], math.lcm(own.step, hole.step) // own.step
    for run in (own[start::count] for start in range(count)):
        first, end = bisect.bisect_left(run, hole[0]), bisect.bisect_right(run, hole[-1])
        if (run.start - hole.start) % hole.step or first >= end:
            outside.append(run)
        else:
            inside.append(run[first:end])
            outside += run[:first], run[end:]
    return inside, [run for run in outside if run]
