"""Where an array's elements lie, as a map from its indices to bytes of a buffer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np
from array_api_compat import array_namespace

Shape: TypeAlias = tuple[int, ...]
DType: TypeAlias = np.dtype[Any]

DTYPES = frozenset(map(np.dtype, "? i1 i2 i4 i8 u1 u2 u4 u8 f4 f8 c8 c16".split()))
BOOL, INDEX = np.dtype(bool), np.dtype(np.int64)
COUNTER = -1
"""The slot of what `counting` gives."""
_NOWHERE = 1 << 60


class Form(NamedTuple):
    """All that is known of a buffer while it is recorded."""

    dtype: DType
    shape: Shape
    strides: Shape
    is_writable: bool = True
    is_plain: bool = True
    """False for a subclass, which only ufuncs and assignments treat as its base class."""
    is_owner: bool = True
    """False if its memory may be another object's."""


class Move(NamedTuple):
    """A way to a view.

    - "index": a basic index, with a tuple for each slice;
    - "attribute": a name such as ``T``;
    - "call": a function that gives a view, its further arguments and its options;
    - "reshape": a shape;
    - "extend": an axis, a start and a length. The array becomes that part of a longer axis, whose
      other elements must never be read.
    """

    kind: str
    detail: Any


Path: TypeAlias = tuple[tuple[Shape, Move], ...]
"""Broadcast to each shape, and make the move."""


class NotAffineError(Exception):
    """No strides lead to these elements."""


class Access:
    """Element ``i, j, ...`` is ``offset + i * strides[0] + ...`` bytes into buffer `slot`."""

    __slots__ = "dtype offset path shape slot strides".split()

    def __init__(
        self,
        slot: int,
        dtype: DType,
        shape: Shape,
        strides: Shape,
        offset: int = 0,
        path: Path = (),
    ) -> None:
        self.slot: Final = slot
        self.dtype: Final = dtype
        self.shape: Final = shape
        self.strides: Final = strides
        self.offset: Final = offset
        self.path: Final = path
        """The same map for a library with no addresses."""

    def moved(self, shape: Shape, move: Move) -> Access:
        """A view of this, after it is broadcast to `shape`."""
        return self.along(((shape, move),))

    def along(self, path: Path) -> Access:
        if not path:
            return self
        shape, strides, offset = _along(self.shape, self.strides, path)
        return Access(self.slot, self.dtype, shape, strides, self.offset + offset, self.path + path)

    def collapsed(self) -> Access:
        """With a length of 1 for each axis along which it only repeats."""
        return self.along(_collapsing(self.shape, self.strides)) if 0 in self.strides else self

    @property
    def key(self) -> tuple[Any, ...]:
        return self.slot, self.offset, self.shape, footprint(self.shape, self.strides, 0)[2]


@lru_cache(maxsize=1024)
def _collapsing(shape: Shape, strides: Shape) -> Path:
    if all(step or n == 1 for n, step in zip(shape, strides, strict=True)):
        return ()
    return ((shape, index(tuple(slice(None if step else 1) for step in strides))),)


@lru_cache(maxsize=4096)
def footprint(shape: Shape, strides: Shape, size: int) -> tuple[int, int, Shape]:
    """The `extent`, and the strides with 0 for each that is never taken."""
    steps = tuple([step * (n > 1) for n, step in zip(shape, strides, strict=True)])
    return *extent(shape, strides, size), steps


def counting(shape: Shape, strides: Shape) -> Access:
    """An array that is nowhere: each element is its own place."""
    return Access(COUNTER, INDEX, shape, strides)


def index(parts: tuple[Any, ...]) -> Move:
    return Move(
        "index", tuple([(s.start, s.stop, s.step) if type(s) is slice else s for s in parts])
    )


def part(axis: int, start: int | None, stop: int | None, step: int | None = None) -> Move:
    return index((*[slice(None)] * axis, slice(start, stop, step)))


def moved(array: Any, move: Move) -> Any:
    kind, detail = move
    if kind == "index":
        parts = tuple([slice(*s) if type(s) is tuple else s for s in detail])
        # With an ellipsis, even one element is a view.
        return array[parts if Ellipsis in parts else (*parts, Ellipsis)]
    if kind == "attribute":
        return getattr(array, detail)
    if kind == "reshape":
        if isinstance(array, np.ndarray):
            return np.reshape(array, detail, copy=False)
        return array_namespace(array).reshape(array, detail)
    function, args, options = detail
    return function(array, *args, **dict(options))


def followed(array: Any, path: Path, broadcast_to: Callable[[Any, Shape], Any]) -> Any:
    for shape, move in path:
        array = moved(array if array.shape == shape else broadcast_to(array, shape), move)
    return array


@lru_cache(maxsize=16384)
def geometry(shape: Shape, strides: Shape, move: Move) -> tuple[Shape, Shape, int]:
    """The shape, strides and offset of a view."""
    if move.kind == "extend":
        axis, start, length = move.detail
        return (*shape[:axis], length, *shape[axis + 1 :]), strides, -start * strides[axis]
    try:
        view = moved(outline(shape, strides), move)
    except ValueError:
        if move.kind == "reshape":
            raise NotAffineError from None
        raise
    return view.shape, view.strides, view.__array_interface__["data"][0] - _NOWHERE


@lru_cache(maxsize=4096)
def _along(shape: Shape, strides: Shape, path: Path) -> tuple[Shape, Shape, int]:
    """The same for a path. A stencil takes each one for many arrays, and in many turns."""
    offset = 0
    for wider, move in path:
        shape, strides, more = geometry(wider, broadcast_strides(shape, strides, wider), move)
        offset += more
    return shape, strides, offset


@lru_cache(maxsize=1024)
def broadcast(*shapes: Shape) -> Shape:
    return np.broadcast_shapes(*shapes)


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
    axes = in_memory_order(len(shape), order)
    strides, step = [0] * len(shape), dtype.itemsize
    for axis in reversed(axes):
        strides[axis], step = step, step * shape[axis]
    return Form(dtype, shape, tuple(strides))


def in_memory_order(ndim: int, order: Shape) -> list[int]:
    """The axes from the outermost to the innermost."""
    return sorted(range(ndim), key=lambda axis: -abs(order[axis]) if order else 0)


@lru_cache(maxsize=4096)
def extent(shape: Shape, strides: Shape, size: int) -> tuple[int, int]:
    """The first byte and the one past the last, counted from the first element."""
    reaches = [(n - 1) * step for n, step in zip(shape, strides, strict=True) if n > 1]
    return sum(n for n in reaches if n < 0), size + sum(n for n in reaches if n > 0)


@lru_cache(maxsize=1024)
def is_turned(shape: Shape, strides: Shape) -> bool:
    """Whether the axes do not lie in C order."""
    steps = [abs(step) for n, step in zip(shape, strides, strict=True) if n > 1 and step]
    return steps != sorted(steps, reverse=True)


@lru_cache(maxsize=1024)
def overlaps_itself(shape: Shape, strides: Shape, size: int) -> bool:
    """Whether two indices may lead to one element."""
    for stride, length in sorted(zip(map(abs, strides), shape, strict=True)):
        if length > 1 and stride < size:
            return True
        size += (length - 1) * stride
    return False
