"""What a worker is sent: a description of a block's work, with none of the user's code in it."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from ...ir.maps import DType

Chunks: TypeAlias = tuple[tuple[int, ...], ...]
Box: TypeAlias = tuple[tuple[int, int], ...]
"""A start and a stop for each axis."""
Placing: TypeAlias = tuple[tuple[int | None, int], ...]
"""For each axis of a value, the result's axis that it follows, if any, and an offset."""


class Load(NamedTuple):
    source: int
    placing: Placing
    box: Box
    """The part of the result for which it may be read."""

    def reach(self, box: Box) -> Box:
        """What a part of the result reads of the source."""
        return tuple(
            (n, n + 1) if axis is None else (box[axis][0] + n, box[axis][1] + n)
            for axis, n in self.placing
        )


class Constant(NamedTuple):
    value: Any


class Apply(NamedTuple):
    function: Callable[..., Any]
    args: tuple[int, ...]


class Cast(NamedTuple):
    dtype: DType
    args: tuple[int]


class Choose(NamedTuple):
    """The first argument within a part of the result, and the second elsewhere."""

    box: Box
    args: tuple[int, int]
    is_assignment: bool = False
    """If so, the result has the dtype that the second really has."""


Step: TypeAlias = Load | Constant | Apply | Cast | Choose


class Ending(NamedTuple):
    """A chunk's part of a reduction."""

    name: str
    skips_nan: bool
    options: dict[str, Any]
    plain: Callable[[Any], Any]
    """Dask's own function, for chunks that are empty or of another class."""


class Program(NamedTuple):
    steps: tuple[Step, ...]
    """Arguments are numbers of earlier steps. The last step has the result."""
    sources: tuple[DType, ...]
    dtype: DType
    ending: Ending | None = None


class Tile(NamedTuple):
    """The part of the result that a task makes, and where the pieces that it is given are from."""

    box: Box
    pieces: tuple[tuple[int, Box], ...]


def common(a: Box, b: Box) -> Box | None:
    box = tuple((max(p, r), min(q, s)) for (p, q), (r, s) in zip(a, b, strict=True))
    return box if all(start < stop for start, stop in box) else None


def hull(a: Box, b: Box) -> Box:
    return tuple((min(p, r), max(q, s)) for (p, q), (r, s) in zip(a, b, strict=True))


def holds(outer: Box, inner: Box) -> bool:
    return all(p <= r and s <= q for (p, q), (r, s) in zip(outer, inner, strict=True))


def lengths(box: Box) -> tuple[int, ...]:
    return tuple(stop - start for start, stop in box)


def slices(part: Box, whole: Box) -> tuple[slice, ...]:
    """The index of a part, in an array that has the whole. A whole axis may have any length."""
    return tuple(
        slice(None) if (r, s) == (p, q) else slice(r - p, s - p)
        for (p, q), (r, s) in zip(whole, part, strict=True)
    )
