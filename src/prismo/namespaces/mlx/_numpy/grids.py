"""Grids of coordinates, and arrays of indices."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core._convert import to_array
from .._core._dtypes import int64
from .._core._shapes import as_shape
from .common import Function, as_array, check_order, indices_from, known, xp
from .joining import column_stack
from .shaping import atleast_1d

__all__ = """c_ diag_indices diag_indices_from fromfunction index_exp indices ix_ meshgrid mgrid
    ndindex ogrid r_ ravel_multi_index s_ tril_indices tril_indices_from triu_indices
    triu_indices_from unravel_index""".split()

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
    if not sparse or indexing not in ("xy", "ij"):
        return xp.meshgrid(*xi, indexing=indexing)
    grids = _crossed([xp.reshape(x, (-1,), copy=True) for x in xi])
    return tuple(xp.moveaxis(x, 0, 1) for x in grids) if indexing == "xy" and len(xi) > 1 else grids


def indices(dimensions: Sequence[int], dtype: Any = int64, sparse: bool = False) -> Any:
    """For each axis of a shape, every element's index along it."""
    vectors = [xp.arange(length, dtype=dtype) for length in as_shape(dimensions)]
    return _crossed(vectors) if sparse else _dense(vectors) if vectors else xp.empty(0, dtype=dtype)


def fromfunction(
    function: Function, shape: Sequence[int], *, dtype: Any = xp.float32, **options: Any
) -> Any:
    """Call a function with the arrays that `indices` gives."""
    return function(*indices(shape, dtype), **options)


def ix_(*vectors: Any) -> tuple[Any, ...]:
    """Index arrays that pick every combination of these indices or masks."""
    found = []
    for x in (to_array(x, None if np.size(x) else int64) for x in vectors):
        if x.ndim != 1:
            raise ValueError(f"ix_ takes vectors, and a shape is {x.shape}")
        found.append(xp.nonzero(x)[0] if x.dtype == xp.bool else x)
    return _crossed(found)


def _ramp(part: slice) -> Any:
    """An imaginary step is a number of points, which include the end."""
    start, step = 0 if part.start is None else part.start, 1 if part.step is None else part.step
    if isinstance(step, complex | np.complexfloating):
        return xp.linspace(start, part.stop, int(abs(complex(step))))
    return xp.arange(start, part.stop, step)


class _Grid:
    """Coordinates from slices, as in ``xp.mgrid[0:3, 0:1:5j]``."""

    def __init__(self, joined: Function) -> None:
        self._joined = joined

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return _ramp(key)
        vectors = list(map(_ramp, key))
        return self._joined([xp.astype(x, xp.result_type(*vectors)) for x in vectors])


class _Joiner:
    """Slices, scalars and arrays one after the other, as in ``xp.r_[0, x, 2:5]``."""

    def __init__(self, join: Function) -> None:
        self._join = join

    def __getitem__(self, key: Any) -> Any:
        parts = [
            _ramp(x) if isinstance(x, slice) else x for x in (key if type(key) is tuple else (key,))
        ]
        parts = [x if np.isscalar(x) and not isinstance(x, str) else to_array(x) for x in parts]
        dtype = xp.result_type(*parts)
        return self._join([atleast_1d(xp.asarray(x, dtype=dtype)) for x in parts])


mgrid, ogrid = _Grid(_dense), _Grid(_crossed)
r_, c_ = _Joiner(xp.concat), _Joiner(column_stack)


def _from_shapes(name: str) -> Function:
    own = getattr(np, name)

    def function(*args: Any, **options: Any) -> tuple[Any, ...]:
        shapes = (np.broadcast_to(0, x.shape) if np.ndim(x) else x for x in args)
        return tuple(map(indices_from, own(*shapes, **options)))

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"NumPy's `{name}`, which depends on shapes alone."
    return function


diag_indices, diag_indices_from = _from_shapes("diag_indices"), _from_shapes("diag_indices_from")
tril_indices, tril_indices_from = _from_shapes("tril_indices"), _from_shapes("tril_indices_from")
triu_indices, triu_indices_from = _from_shapes("triu_indices"), _from_shapes("triu_indices_from")


def as_indices(values: Any, length: int, mode: str, error: type[Exception] = ValueError) -> Any:
    """Integers from 0 up to `length`. Others are wrapped, clipped or refused."""
    x = as_array(values) if np.size(values) or hasattr(values, "dtype") else to_array(values, int64)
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
    step, lengths = -1 if check_order(order) == "F" else 1, as_shape(shape)
    rest, found = as_indices(indices, math.prod(lengths), "raise"), []
    for length in reversed(lengths[::step]):
        found.append((rest % max(length, 1))._within(0, length - 1))
        rest = rest // max(length, 1)
    return tuple(found[::-step])


def ravel_multi_index(
    multi_index: Sequence[Any], dims: Any, mode: Any = "raise", order: str = "C"
) -> Any:
    """Places in the flattened array, from the index along each axis."""
    lengths = as_shape(dims)
    modes = [mode] * len(lengths) if isinstance(mode, str) else mode
    if not len(multi_index) == len(modes) == len(lengths):
        raise ValueError(f"the shape {lengths} needs {len(lengths)} indices, and as many modes")
    places: Any = xp.asarray(0)
    for x, length, own in list(zip(multi_index, lengths, modes, strict=True))[
        :: -1 if check_order(order) == "F" else 1
    ]:
        places = places * length + as_indices(x, length, own)
    return places._within(0, math.prod(lengths) - 1)
