"""Grids of coordinates, and arrays of indices."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core._array import Array
from .._core._convert import as_operand, common_dtype, to_array
from .._core._dtypes import DOUBLES, DType, float64, int64
from .._core._shapes import Shape, as_shape, integers
from .common import Function, as_array, indices_from, known, setting, xp
from .shaping import c_or_f

__all__ = """c_ diag_indices diag_indices_from fromfunction index_exp indices ix_ mask_indices
    meshgrid mgrid ndenumerate ndindex ogrid r_ ravel_multi_index s_ tril_indices tril_indices_from
    triu_indices triu_indices_from unravel_index""".split()

index_exp, ndindex, s_ = np.index_exp, np.ndindex, np.s_


def _crossed(vectors: Sequence[Any]) -> tuple[Any, ...]:
    """Each vector along an axis of its own."""
    count = len(vectors)
    return tuple(
        x[(*[None] * n, slice(None), *[None] * (count - 1 - n))] for n, x in enumerate(vectors)
    )


def _dense(vectors: Sequence[Any]) -> Any:
    return xp.stack(xp.broadcast_arrays(*_crossed(vectors)))


def meshgrid(*xi: Any, copy: bool = True, sparse: bool = False, indexing: Any = "xy") -> Any:
    if (copy and not sparse) or indexing not in ("xy", "ij"):
        return xp.meshgrid(*xi, indexing=indexing)
    grids = _crossed([xp.reshape(x, (-1,), copy=bool(copy) or None) for x in xi])
    if indexing == "xy" and len(xi) > 1:
        grids = tuple(xp.moveaxis(x, 0, 1) for x in grids)
    return grids if sparse else xp.broadcast_arrays(*grids)


class ndenumerate:
    """An iterator over each element's index and value."""

    def __init__(self, arr: Any) -> None:
        self._array = as_array(arr)
        self._indices = np.ndindex(self._array.shape)

    def __iter__(self) -> ndenumerate:
        return self

    def __next__(self) -> tuple[tuple[int, ...], Any]:
        index = next(self._indices)
        return index, self._array[index]


def indices(dimensions: Sequence[int], dtype: Any = int64, sparse: bool = False) -> Any:
    """For each axis of a shape, every element's index along it."""
    vectors = [xp.arange(length, dtype=dtype) for length in as_shape(dimensions)]
    return _crossed(vectors) if sparse else _dense(vectors) if vectors else xp.empty(0, dtype=dtype)


def fromfunction(
    function: Function, shape: Sequence[int], *, dtype: Any = xp.float32, **options: Any
) -> Any:
    """Call a function with the arrays that `indices` gives."""
    return function(*indices(shape, dtype), **options)


def _typed(indices: Any) -> Any:
    """An empty list has no dtype, and as indices it cannot mean floats."""
    is_typed = hasattr(indices, "dtype") or np.size(indices)
    return as_array(indices) if is_typed else to_array(indices, int64)


def ix_(*vectors: Any) -> tuple[Any, ...]:
    """Index arrays that pick every combination of these indices or masks."""
    found = []
    for x in map(_typed, vectors):
        if x.ndim != 1:
            raise ValueError(f"ix_ takes vectors, and a shape is {x.shape}")
        found.append(xp.nonzero(x)[0] if x.dtype == xp.bool else x)
    return _crossed(found)


def _ramp(part: slice, dtype: DType | None = None, later: int = 0) -> Any:
    """A slice's values, before so many axes of length 1. An imaginary step counts the points."""
    start, step = 0 if part.start is None else part.start, 1 if part.step is None else part.step
    key = (..., *[None] * later)
    if not np.iscomplexobj(step):
        return xp.arange(start, part.stop, step, dtype=dtype)[key]
    count = int(abs(complex(step)))
    if np.ndim(start) or np.ndim(part.stop):
        return start + xp.linspace(0, 1, count, dtype=dtype)[key] * (part.stop - start)
    return xp.linspace(start, part.stop, count, dtype=dtype)[key]


class _Grid:
    """Coordinates from slices, as in ``xp.mgrid[0:3, 0:1:5j]``."""

    def __init__(self, sparse: bool) -> None:
        self._sparse = sparse

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return _ramp(key)
        ramps = [
            _ramp(part, later=0 if self._sparse else len(key) - 1 - n) for n, part in enumerate(key)
        ]
        ramps = [to_array(x, common_dtype(*ramps)) for x in ramps]
        return _crossed(ramps) if self._sparse else xp.stack(xp.broadcast_arrays(*ramps))


class _Joiner:
    """Slices, scalars and arrays one after the other, as in ``xp.r_[0, x, 2:5]``.

    A string before them has up to three numbers: the axis to join along, the fewest axes that a
    part has, and where the axes of a part with fewer go.
    """

    def __init__(self, *settings: int) -> None:
        self._settings = settings

    def __getitem__(self, key: Any) -> Any:
        parts, settings = list(key) if type(key) is tuple else [key], self._settings
        if parts and isinstance(parts[0], str):
            given = _numbers_in(parts.pop(0))
            settings = given + settings[len(given) :]
        if any(isinstance(x, str) for x in parts):
            raise ValueError("a string of settings must come before all that is joined")
        axis, least, place = settings
        ready = [_ramp(x) if isinstance(x, slice) else as_operand(x) for x in parts]
        dtype = common_dtype(*ready)
        if dtype in DOUBLES:  # Python's floats must not pass through float32.
            ready = [_ramp(x, float64) if isinstance(x, slice) else x for x in parts]
        arrays = [_with_axes(to_array(x, dtype), least, place) for x in ready]
        return xp.concat(arrays, axis=axis)


def _numbers_in(settings: str) -> tuple[int, ...]:
    if settings in ("r", "c"):
        raise ValueError(f"{settings!r} asks for a matrix, which the MLX namespace does not have")
    try:
        return tuple(map(int, settings.split(",")))[:3]
    except ValueError:
        raise ValueError(f"{settings!r} is not up to three integers, with commas") from None


def _with_axes(x: Any, least: int, place: int) -> Any:
    """With new axes around its own, which start at `place`, or if that is negative end there."""
    if (new := max(least, 1) - x.ndim) <= 0:
        return x
    before = min(max(place if place >= 0 else place + new + 1, 0), new)
    return x[(*[None] * before, ..., *[None] * (new - before))]


mgrid, ogrid = _Grid(sparse=False), _Grid(sparse=True)
r_, c_ = _Joiner(0, 1, -1), _Joiner(-1, 2, 0)


def _from_shapes(name: str) -> Function:
    own = getattr(np, name)

    def outline(x: Any) -> Any:
        if not isinstance(x, Array):
            return x
        return np.broadcast_to(0, x.shape) if x.ndim else setting(name, x)[()]

    def function(*args: Any, **options: Any) -> tuple[Any, ...]:
        options = {key: outline(value) for key, value in options.items()}
        return tuple(map(indices_from, own(*map(outline, args), **options)))

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"NumPy's `{name}`, which depends on shapes alone."
    return function


diag_indices, diag_indices_from = _from_shapes("diag_indices"), _from_shapes("diag_indices_from")
tril_indices, tril_indices_from = _from_shapes("tril_indices"), _from_shapes("tril_indices_from")
triu_indices, triu_indices_from = _from_shapes("triu_indices"), _from_shapes("triu_indices_from")


def mask_indices(n: int, mask_func: Function, k: int = 0) -> Any:
    """The indices of a square matrix that a function such as `triu` keeps."""
    return xp.nonzero(mask_func(xp.ones((n, n), dtype=int64), k))


def _lengths(shape: Any) -> Shape:
    """A shape that no array needs to have, so that its axes may be of any length."""
    lengths = integers(shape)
    if min(lengths, default=0) < 0 or math.prod(lengths) > sys.maxsize:
        raise ValueError(f"the shape {lengths} has a negative length, or too many elements")
    return lengths


def as_indices(values: Any, length: int, mode: str, error: type[Exception] = ValueError) -> Any:
    """Integers from 0 up to `length`. Others are wrapped, clipped or refused."""
    x = _typed(values)
    if x._dtype.kind not in "biu":
        raise TypeError(f"indices must be integers, not {x.dtype}")
    if mode not in ("clip", "raise", "wrap"):
        raise ValueError(f"mode is 'clip', 'raise' or 'wrap', not {mode!r}")
    x = to_array(x, int64)
    if x.size and (not length or (mode == "raise" and known(xp.any((x < 0) | (x >= length))))):
        raise error(f"an index is out of bounds for a length of {length}")
    return (x % max(length, 1) if mode == "wrap" else xp.clip(x, 0, length - 1))._within(
        0, length - 1
    )


def unravel_index(indices: Any, shape: Any, order: str = "C") -> tuple[Any, ...]:
    """The index along each axis, from places in the flattened array."""
    step, lengths = -1 if c_or_f(order) == "F" else 1, _lengths(shape)
    rest, found = as_indices(as_array(indices), math.prod(lengths), "raise"), []
    if rest.ndim and not lengths:
        raise ValueError("the shape () has one element, and takes no array of indices")
    for length in reversed(lengths[::step]):
        found.append((rest % max(length, 1))._within(0, length - 1))
        rest = rest // max(length, 1)
    return tuple(found[::-step])


def ravel_multi_index(
    multi_index: Sequence[Any], dims: Any, mode: Any = "raise", order: str = "C"
) -> Any:
    """Places in the flattened array, from the index along each axis."""
    lengths = _lengths(dims)
    modes = [mode] * len(lengths) if isinstance(mode, str) else mode
    if not len(multi_index) == len(modes) == len(lengths):
        raise ValueError(f"the shape {lengths} needs {len(lengths)} indices, and as many modes")
    places: Any = xp.asarray(0)
    # Broadcast first: an index that meets an empty one picks nothing, and may be of any value.
    multi_index = xp.broadcast_arrays(*map(as_array, multi_index))
    for x, length, own in list(zip(multi_index, lengths, modes, strict=True))[
        :: -1 if c_or_f(order) == "F" else 1
    ]:
        places = places * length + as_indices(x, length, own)
    return places._within(0, math.prod(lengths) - 1)
