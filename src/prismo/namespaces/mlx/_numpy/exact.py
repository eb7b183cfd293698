"""Integers that float32 would round, such as times, beside each other and beside floats.

Python's floats stay on the host, in double precision, until it is known what they meet.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core._array import Array
from .._core._convert import python_floats, to_array
from .._core._dtypes import DOUBLES, DType, float32, float64, int64, uint64, working
from .common import as_array, at, xp

Precise: TypeAlias = Array | NDArray[Any]
"""An array, or numbers on the host: doubles, or fractions where those would be too coarse."""

EXACT = 2**24
"""float32 holds every integer up to this."""


def precise(value: Any) -> Precise:
    """An array; but for Python's floats, alone or in lists, their values on the host."""
    array: Array = as_array(value)
    values = np.asarray(float(value)) if isinstance(value, float) else python_floats(value)
    if values is not None and array._dtype is float32:
        return values
    if values is not None and array._dtype is int64 and (abs(values) <= EXACT).all():
        array._within(-EXACT, EXACT)  # Such integers need no care.
    return array


def rounded(x: Precise) -> Array:
    """As an array, in which Python's floats count as float32."""
    return x if isinstance(x, Array) else to_array(np.asarray(x, np.float64), float32)


def is_integer(x: Any) -> bool:
    return isinstance(x, Array) and x._dtype.kind in "iu"


def is_wide(x: Any) -> bool:
    """Whether these are integers that float32 might round."""
    if not is_integer(x) or x.itemsize < 4:
        return False
    bounds = x._known_bounds()
    return bounds is None or max(map(abs, bounds)) > EXACT


def simplest(x: Any) -> Any:
    """As floats, unless those might round them."""
    return to_array(x, working(x._dtype)) if isinstance(x, Array) and not is_wide(x) else x


def meeting(a: Any, b: Any) -> tuple[Any, Any]:
    """Two arguments, of which one stays on the host only beside integers."""
    a, b = precise(a), precise(b)
    return _beside(a, b), _beside(b, a)


def _beside(x: Precise, other: Precise) -> Precise:
    if isinstance(x, Array) or is_integer(other):
        return x
    return to_array(x, float64) if _is_double(other) else rounded(x)


def _is_double(x: Any) -> bool:
    return isinstance(x, Array) and x._dtype in DOUBLES


class _Split(NamedTuple):
    """Numbers as integers near them, or 0 where the dtype has none, and whatever is left."""

    whole: Any
    rest: Any


def difference(a: Any, b: Any) -> Any:
    """``a - b`` in floating point. Integers are subtracted before anything is rounded."""
    if isinstance(a, Array) and isinstance(b, Array):
        if _is_double(a) or _is_double(b):
            return a - b
        if not (is_wide(a) or is_wide(b)):
            return to_array(a, working(a._dtype)) - to_array(b, working(b._dtype))
        if "c" in (a._dtype.kind, b._dtype.kind):
            return difference(xp.real(a), xp.real(b)) + 1j * (xp.imag(a) - xp.imag(b))
    (a, a_rest), (b, b_rest) = _split(a, b), _split(b, a)
    # Unsigned, the larger less the smaller cannot overflow.
    gap = to_array(a, uint64) - to_array(b, uint64)
    whole = xp.where(a < b, -to_array(-gap, float32), to_array(gap, float32))
    return whole if a_rest is None and b_rest is None else whole + _rest(a_rest, b_rest)


def picked(x: Precise, places: Array, beside: Any) -> Any:
    """``x[places]``, for its `difference` from something."""
    if isinstance(x, Array):
        return x[places]
    return _Split(*(part[places] for part in _split(x, beside)))


def _rest(a: Any, b: Any) -> Any:
    return a if b is None else -b if a is None else a - b


def _split(x: Any, beside: Any) -> _Split:
    if isinstance(x, _Split):
        return x
    if isinstance(x, Array) and x._dtype.kind != "f":
        return _Split(x, None)
    library, x = (xp, to_array(x, float32)) if isinstance(x, Array) else (np, x)
    whole = library.where(_is_held(x, dtype := _widest(beside)), library.round(x), 0)
    return _Split(to_array(whole, dtype), rounded(x - whole))


def _widest(x: Any) -> DType:
    return uint64 if is_integer(x) and x._dtype is uint64 else int64


def _is_held(x: Any, dtype: DType) -> Any:
    """Whether each number is within the range of an integer dtype, whose ends floats hold."""
    limits = np.iinfo(dtype)
    return (x >= float(limits.min)) & (x < float(limits.max + 1))


def steps(x: Precise, axis: int = -1) -> Any:
    """The differences of neighbouring coordinates, in floating point."""
    if not isinstance(x, Array):
        return rounded(np.diff(x, axis=axis))
    rows = xp.moveaxis(x, axis, -1)
    return xp.moveaxis(difference(rows[..., 1:], rows[..., :-1]), -1, axis)


def steps_through(parts: list[Any], axis: int, edge: tuple[int, ...]) -> Any:
    """`steps` of arrays as if they were joined, with a number standing for a slice of them."""
    found: list[Any] = []
    last = None
    for x in map(precise, parts):
        x = x if x.ndim else (xp if isinstance(x, Array) else np).broadcast_to(x, edge)
        if (*x.shape[:axis], 1, *x.shape[axis + 1 :]) != edge:
            raise ValueError(f"cannot join the shape {x.shape} to the array along axis {axis}")
        if x.size:
            found += [] if last is None else [difference(x[at(axis, slice(1))], last)]
            found.append(steps(x, axis))
            last = x[at(axis, slice(-1, None))]
    return xp.concat(found, axis=axis)


def equal(a: Any, b: Any) -> Any:
    """``a == b`` for what `meeting` gives."""
    if isinstance(a, Array) and isinstance(b, Array):
        return a == b
    return difference(a, b) == 0


def searched(edges: Any, x: Any, side: str) -> Any:
    """`searchsorted` for what `meeting` gives."""
    if isinstance(edges, Array) or not is_integer(x):
        values = x.tolist() if is_integer(edges) and not isinstance(x, Array) else rounded(x)
        return xp.reshape(xp.searchsorted(rounded(edges), values, side=side), x.shape)
    # An integer has reached an edge once it has reached its ceiling, and passed it with its floor.
    whole, dtype = (np.ceil if side == "right" else np.floor)(edges), _widest(x)
    held = to_array(whole[_is_held(whole, dtype)].astype(dtype))
    too_low = int(np.sum(whole < np.iinfo(dtype).min))
    return xp.searchsorted(held, to_array(x, dtype), side=side) + too_low


def modulo(x: Precise, period: float) -> Any:
    """``x % period``, for a positive period."""
    if not is_wide(x) or not math.isfinite(period):
        return (to_array(x, working(x._dtype)) if isinstance(x, Array) else x) % period
    integers: Any = x
    wide: Any = to_array(integers, _widest(integers))
    if period == int(period) and period < 2**62:
        return to_array(wide % int(period), int64)
    return wide % float(period)
