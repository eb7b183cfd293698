"""Where an array's elements lie, as a map from its indices to bytes of a buffer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Shape: TypeAlias = tuple[int, ...]
DType: TypeAlias = np.dtype[Any]
Move: TypeAlias = str | tuple[Any, ...]
"""A way to a view: a basic index, or the name of an attribute such as ``T``."""

DTYPES = frozenset(map(np.dtype, "? i1 i2 i4 i8 u1 u2 u4 u8 f4 f8 c8 c16".split()))
BOOL = np.dtype(bool)
_NOWHERE = 1 << 60


class Form(NamedTuple):
    """All that is known of a buffer while it is recorded."""

    dtype: DType
    shape: Shape
    strides: Shape
    is_writable: bool = True
    is_plain: bool = True
    """False for a subclass, which only ufuncs and assignments treat as its base class."""


@dataclass(frozen=True, eq=False)
class Access:
    """Element ``i, j, ...`` is ``offset + i * strides[0] + ...`` bytes into buffer `slot`."""

    slot: int
    dtype: DType
    shape: Shape
    strides: Shape
    offset: int = 0
    path: tuple[tuple[Shape, Move], ...] = ()
    """The same map for a library with no addresses: broadcast to each shape, and make the move."""

    def moved(self, shape: Shape, move: Move) -> Access:
        """A view of this, after it is broadcast to `shape`."""
        view = moved(outline(shape, broadcast_strides(self.shape, self.strides, shape)), move)
        offset = self.offset + view.__array_interface__["data"][0] - _NOWHERE
        path = (*self.path, (shape, move))
        return replace(self, shape=view.shape, strides=view.strides, offset=offset, path=path)


def moved(array: Any, move: Move) -> Any:
    return getattr(array, move) if isinstance(move, str) else array[move]


def outline(shape: Shape, strides: Sequence[int] = (), size: int = 1, start: int = 0) -> Any:
    """An array to ask about shapes, layouts and overlap. Never read it: it has no memory."""
    interface = {
        "data": (_NOWHERE + start, True),
        "shape": shape,
        "strides": tuple(strides) or (0,) * len(shape),
        "typestr": f"|S{size}",
        "version": 3,
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def broadcast_strides(shape: Shape, strides: Shape, wider: Shape) -> Shape:
    if shape == wider:
        return strides
    own = (0 if n == 1 else step for n, step in zip(shape, strides, strict=True))
    return (*[0] * (len(wider) - len(shape)), *own)


@lru_cache(maxsize=1024)
def packed(dtype: DType, shape: Shape, order: Shape = ()) -> Form:
    """The form of a new array. Its axes lie in the order of the strides `order`, or in C order."""
    axes = sorted(range(len(shape)), key=lambda axis: -abs(order[axis]) if order else 0)
    strides, step = [0] * len(shape), dtype.itemsize
    for axis in reversed(axes):
        strides[axis], step = step, step * shape[axis]
    return Form(dtype, shape, tuple(strides))


@lru_cache(maxsize=4096)
def extent(shape: Shape, strides: Shape, size: int) -> tuple[int, int]:
    """The first byte and the one past the last, counted from the first element."""
    reaches = [(n - 1) * step for n, step in zip(shape, strides, strict=True) if n > 1]
    return sum(n for n in reaches if n < 0), size + sum(n for n in reaches if n > 0)


def is_turned(shape: Shape, strides: Shape) -> bool:
    """Whether the axes do not lie in C order."""
    steps = [abs(step) for n, step in zip(shape, strides, strict=True) if n > 1 and step]
    return steps != sorted(steps, reverse=True)


def overlaps_itself(shape: Shape, strides: Shape, size: int) -> bool:
    """Whether two indices may lead to one element."""
    for stride, length in sorted(zip(map(abs, strides), shape, strict=True)):
        if length > 1 and stride < size:
            return True
        size += (length - 1) * stride
    return False
