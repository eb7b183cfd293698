"""A view's elements by their places in the flat base, whatever steps led to the view."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import mlx.core as mx

from ._scatter import as_the_last, scattered
from ._shapes import Shape


@dataclass(frozen=True)
class Places:
    """Element ``i, j, ...`` is at ``offset + i * strides[0] + j * strides[1] + ...``.

    Reading and writing need a base that is not empty, and that MLX can hold as one axis.
    """

    offset: int
    shape: Shape
    strides: tuple[int, ...]
    """0 for an axis that is broadcast or of length 1."""

    def runs(self) -> list[tuple[int, int]]:
        """The length and stride of each evenly spaced run of elements, innermost first."""
        runs: list[tuple[int, int]] = []
        for n, stride in zip(self.shape[::-1], self.strides[::-1], strict=True):
            if runs and stride == runs[-1][0] * runs[-1][1]:
                runs[-1] = (runs[-1][0] * n, runs[-1][1])
            elif n > 1:
                runs.append((n, stride))
        return runs

    def as_range(self) -> range | None:
        """The places in order, if they are distinct and evenly spaced."""
        (length, step), *others = self.runs() or [(1, 1)]
        return None if others or not step else range(self.offset, self.offset + length * step, step)

    def may_overlap(self) -> bool:
        """False only if each element has a place of its own."""
        reach = 0
        for step, n in sorted((abs(step), n) for n, step in self.runs()):
            if step <= reach:
                return True
            reach += step * (n - 1)
        return False

    def numbers(self, indices: Sequence[mx.array] = ()) -> mx.array:
        """The places that checked indices on the first axes pick. Broadcast axes are left at 1."""
        numbers = mx.array(self.offset, mx.int32)
        for axis, (n, stride) in enumerate(zip(self.shape, self.strides, strict=True)):
            if axis < len(indices):
                numbers = numbers + indices[axis].astype(mx.int32) % n * stride
            else:
                steps = mx.arange(n if stride else 1, dtype=mx.int32) * stride
                numbers = mx.expand_dims(numbers, -1) + steps
        return numbers

    def gather(self, base: mx.array) -> mx.array:
        return mx.broadcast_to(mx.take(base, self.numbers()), self.shape)

    def scatter(self, base: mx.array, values: mx.array) -> mx.array:
        numbers = [mx.broadcast_to(self.numbers(), self.shape)]
        if self.may_overlap():
            values = as_the_last((base.size,), numbers, values)
        return mx.reshape(scattered(mx.flatten(base), numbers, values), base.shape)
