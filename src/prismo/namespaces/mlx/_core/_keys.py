"""Reading and checking an index. MLX checks none, and crashes or reads stray memory."""

from __future__ import annotations

import operator
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import mlx.core as mx
import numpy as np
from numpy.typing import NDArray

from ...._values.host_policy import reading
from . import _engine
from ._array import Array
from ._array_likes import as_numbers
from ._convert import to_array
from ._shapes import MAX_DIMENSIONS, Shape
from ._window import Window

IndexArray: TypeAlias = Array | NDArray[Any]
"""Indices or a mask. One that came from the host stays there, where checking it costs no wait."""

_ALL = slice(None)
_PLAIN = frozenset((int, type(None)))


class Key(NamedTuple):
    """An index, as a basic part that gives a view and the arrays that then pick from that view."""

    basic: list[int | slice | None]
    arrays: list[tuple[int, IndexArray]]
    """Each array, with the first axis of the view that it indexes."""
    position: int
    """Where the axes of the arrays go in the result."""
    is_scalar: bool
    """Whether NumPy would give a scalar, which is a copy, instead of a view."""


def entries(key: Any) -> list[Any]:
    """The parts of an index: None, Ellipsis, slices, ints, and integer or boolean arrays."""
    parts = key if isinstance(key, tuple) else (key,)
    return [part if type(part) in (slice, int) else _entry(part) for part in parts]


def _entry(part: Any) -> Any:
    if part is None or part is Ellipsis:
        return part
    if isinstance(part, mx.array):
        part = to_array(part)
    elif isinstance(part, bool | np.bool | list | tuple | range):
        with reading():  # A list may hold 0-d arrays, whose bounds are checked in any case.
            part = np.asarray(part)
        if part.size == 0:
            part = part.astype(np.int64)
    if isinstance(part, Array | np.ndarray):
        if part.dtype.kind not in "biu":
            raise IndexError(f"an index array must be of integers or booleans, not {part.dtype}")
        # An empty array has no values to wait for.
        return part if part.size else np.empty(part.shape, part.dtype)
    try:
        return operator.index(part)
    except TypeError:
        values = as_numbers(part)
    if values is None or isinstance(part, np.generic):
        raise IndexError(
            "an index is made of integers, slices, ..., None, and integer or boolean arrays, "
            f"not {type(part).__name__!r}"
        )
    return _entry(values if values.size else values.astype(np.int64))


def resolved(key: Any, ndim: int) -> Any:
    """The key with ints for its scalars, where that decides between a view and a copy.

    ``x[xp.argmax(v)]`` is a view in NumPy, where the index is a scalar, and ``x[xp.asarray(1)]``
    is a copy.
    """
    parts = key if isinstance(key, tuple) else (key,)
    scalars = [type(p) is Array and p._is_scalar and p._dtype.kind in "iu" for p in parts]
    others = [part for part, is_scalar in zip(parts, scalars, strict=True) if not is_scalar]
    is_basic = all(
        p is None or p is Ellipsis or isinstance(p, slice | int | np.integer) for p in others
    )
    is_element = len(parts) == ndim and all(isinstance(p, int | np.integer) for p in others)
    if not is_basic or is_element:
        return key  # The result is a copy anyway, so there is no need to wait for the values.
    values = [
        _engine.peek(p._held) if scalar else None for p, scalar in zip(parts, scalars, strict=True)
    ]
    return tuple(p if value is None else int(value) for p, value in zip(parts, values, strict=True))


def apply(key: Any, window: Window) -> tuple[Key, Window]:
    """Check an index, and find the view that its basic part selects."""
    frozen = []
    for part in key if type(key) is tuple else (key,):
        if type(part) is slice:
            start, stop, step = part = part.start, part.stop, part.step
            if type(start) not in _PLAIN or type(stop) not in _PLAIN or type(step) not in _PLAIN:
                break
        elif type(part) not in _PLAIN and part is not Ellipsis:
            break
        frozen.append(part)
    else:
        return _apply_basic(window, *frozen)
    parsed = _parse(key, window.shape)
    return parsed, window.select(parsed.basic)


@lru_cache(maxsize=1024)
def _apply_basic(window: Window, *frozen: Any) -> tuple[Key, Window]:
    """Stencils use the same few slices at every step. Before Python 3.12 a slice has no hash."""
    parsed = _parse(tuple(slice(*p) if type(p) is tuple else p for p in frozen), window.shape)
    return parsed, window.select(parsed.basic)


def _parse(key: Any, shape: Shape) -> Key:
    parts = entries(key)
    spare = len(shape) - sum(map(_axes_used, parts))
    if spare < 0:
        raise IndexError(f"too many indices: {len(shape) - spare} for an array of shape {shape}")
    basic: list[int | slice | None] = []
    arrays = []
    picking = []  # Where in the key its ints and arrays stand, and at which axis of the view.
    axis = view_axis = ellipses = 0
    for place, part in enumerate(parts):
        if part is None or type(part) is slice:
            basic.append(part)
            axis += part is not None
            view_axis += 1
        elif part is Ellipsis:
            ellipses += 1
            if ellipses > 1:
                raise IndexError("an index can have only one ellipsis (...)")
            basic += [_ALL] * spare
            axis += spare
            view_axis += spare
        elif type(part) is int:
            _check_range(part, part, axis, shape[axis])
            picking.append((place, view_axis))
            basic.append(part)
            axis += 1
        else:
            used = _axes_used(part)
            if part.dtype.kind == "b":
                _check_mask(part.shape, shape[axis : axis + used], axis)
            picking.append((place, view_axis))
            arrays.append((view_axis, part))
            # A 0-d mask picks from a new axis of length 1.
            basic += [_ALL] * used if used else [None]
            axis += used
            view_axis += used or 1
    basic += [_ALL] * (len(shape) - axis)
    check_count(view_axis + len(shape) - axis)
    # NumPy's rule: picked axes stay in place if nothing stands between them, and else go first.
    together = bool(arrays) and picking[-1][0] - picking[0][0] == len(picking) - 1
    is_scalar = not arrays and not ellipses and len(picking) == len(basic)
    return Key(basic, arrays, picking[0][1] if together else 0, is_scalar)


def in_bounds(indices: IndexArray, axis: int, length: int) -> mx.array:
    """Indices that are safe to use. Inside a trace, where they have no values, they are clamped."""
    if isinstance(indices, np.ndarray):
        if indices.size:
            _check_range(int(indices.min()), int(indices.max()), axis, length)
        return to_array(indices)._mlx()
    if indices.dtype.kind not in "iu":
        raise IndexError(f"indices must be integers, not {indices.dtype}")
    data = mx.stop_gradient(indices._mlx())  # MLX refuses a gradient that reaches indices.
    if not data.size:
        return data
    if not length:
        raise IndexError(f"cannot pick from axis {axis}, which is empty")
    known = indices._known_bounds()
    if known and -length <= known[0] and known[1] < length:
        return data
    extremes = _engine.peek(mx.stack([mx.min(data), mx.max(data)]))
    if extremes is None:
        if data.dtype == mx.uint64:
            return mx.minimum(data, length - 1)
        return mx.clip(data.astype(mx.int64), -length, length - 1)
    lowest, highest = extremes.tolist()
    _check_range(lowest, highest, axis, length)
    if indices._held is not None:
        indices._within(lowest, highest)
    return data


def check_count(axes: int) -> None:
    if axes > MAX_DIMENSIONS:
        raise IndexError(f"this index gives {axes} axes, and an array has at most {MAX_DIMENSIONS}")


def _axes_used(part: Any) -> int:
    if part is None or part is Ellipsis:
        return 0
    return 1 if type(part) in (slice, int) or part.dtype.kind != "b" else int(part.ndim)


def _check_range(lowest: int, highest: int, axis: int, length: int) -> None:
    if lowest < -length or highest >= length:
        index = lowest if lowest < -length else highest
        raise IndexError(f"index {index} is out of bounds for axis {axis} with size {length}")


def _check_mask(mask: Shape, indexed: Shape, axis: int) -> None:
    if any(m not in (n, 0) for m, n in zip(mask, indexed, strict=True)):
        raise IndexError(
            f"a mask of shape {mask} does not match the lengths {indexed} from axis {axis} on"
        )
