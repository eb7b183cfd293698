"""Making a draw one piece at a time, so that the temporaries stay small."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

from . import philox
from .distributions import Distribution

Shape = tuple[int, ...]

PIECE = 1 << 18
"""Blocks to make at a time, on a device that wants few operations."""


@dataclass(frozen=True)
class Draw:
    distribution: Distribution
    seed: int
    counter: int

    def fill(self, xp: Any, piece: int, shape: Shape, start: int = 0) -> Any:
        """The elements from number `start` on, in C order, made about `piece` blocks at a time."""
        dtype = getattr(xp, self.distribution.dtype)
        most = piece * self.distribution.per_block
        if 0 < math.prod(shape) <= most:
            return self._piece(xp, shape, start)
        result = xp.empty(shape, dtype=dtype)
        if 0 in shape:
            return result
        steps = piece_shape(shape, most)
        for corner in itertools.product(*map(range, [0] * len(shape), shape, steps)):
            offset, extent = locate(shape, steps, corner)
            index = tuple(slice(i, i + n) for i, n in zip(corner, extent, strict=True))
            result[index] = self._piece(xp, extent, start + offset)
        return result

    def _piece(self, xp: Any, shape: Shape, start: int) -> Any:
        size, per_block = math.prod(shape), self.distribution.per_block
        first, skipped = divmod(start, per_block)
        count = -(-(skipped + size) // per_block)
        blocks = philox.blocks(xp, self.seed, self.counter, first, count)
        values = self.distribution.values(xp, blocks)
        if size != count * per_block:
            values = values[skipped : skipped + size]
        return xp.reshape(values, shape)


def piece_shape(shape: Shape, most: int) -> Shape:
    """The largest box of at most `most` elements that is one unbroken run in C order."""
    steps: list[int] = []
    for length in reversed(shape):
        steps.insert(0, max(min(length, most), 1))
        most //= max(length, 1)
    return tuple(steps)


def locate(shape: Shape, steps: Shape, corner: Shape) -> tuple[int, Shape]:
    """The number of the element at a piece's corner, and the piece's shape."""
    offset = 0
    for length, i in zip(shape, corner, strict=True):
        offset = offset * length + i
    return offset, tuple(min(s, n - i) for n, s, i in zip(shape, steps, corner, strict=True))
