"""Set functions."""

from __future__ import annotations

from typing import Any, NamedTuple

import mlx.core as mx

from ._core import _engine, _exact
from ._core._array import Array, Operand, wrap
from ._core._convert import as_operand, common_dtype, to_array, to_mlx, unrounded
from ._core._dtypes import DOUBLES, bool_, fits, int64, uint8
from ._core._on_host import in_doubles, on_host
from ._core._operate import binary
from ._core._styles import numpy_style
from ._utility import any


class UniqueAllResult(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    values: Array
    inverse_indices: Array


@numpy_style
def isin(x1: Operand, x2: Operand, /, *, invert: bool = False) -> Array:
    """Whether each element of `x1` occurs in `x2`."""
    given: Any = x1, x2
    values, members = as_operand(x1), as_operand(x2)
    dtype = common_dtype(values, members)
    if dtype in DOUBLES:
        operands = map(unrounded, given, (values, members))
        return in_doubles("isin", None, *operands, invert=invert)  # type: ignore[no-any-return]
    if not isinstance(members, Array):
        found = binary("equal", values, members)
        return ~found if invert else found
    if not isinstance(values, Array):
        if type(values) is int and members._dtype.kind == "f" and fits(values, int64):
            return isin(to_array(values), x2, invert=invert)
        found = any(binary("equal", values, members))
        return ~found if invert else found
    with _engine.lock, mx.stream(_engine.stream):
        if not values.size or not members.size:
            data = mx.zeros(values.shape, mx.bool_)
        elif parts := _exact.split((values, members), given):
            data = _among_floats(parts)
        else:
            dtype = uint8 if dtype is bool_ else dtype  # Metal cannot sort booleans.
            data = _among(to_mlx(values, dtype), to_mlx(members, dtype))
        return wrap(~data if invert else data)


def _among(values: mx.array, members: mx.array) -> mx.array:
    values, members = mx.stop_gradient(values), mx.sort(mx.flatten(mx.stop_gradient(members)))
    places = mx.minimum(mx.searchsorted(members, values), members.size - 1)
    return mx.equal(mx.take(members, places), values)


def _among_floats(parts: _exact.Split) -> mx.array:
    """Where one side is integers, only the other's whole numbers can match."""
    is_whole = mx.equal(parts.excess, 0)
    if parts.floats_first:
        return _among(parts.whole, parts.integers) & is_whole
    stand_in = mx.take(parts.whole, mx.argmax(is_whole))
    return _among(parts.integers, mx.where(is_whole, parts.whole, stand_in)) & mx.any(is_whole)


def unique_all(x: Array, /) -> UniqueAllResult:
    """The distinct values, their first places, each element's value, and their counts."""
    return UniqueAllResult(*on_host("unique_all", None, to_array(x)))


def unique_counts(x: Array, /) -> UniqueCountsResult:
    """The distinct values, and how often each occurs."""
    return UniqueCountsResult(*on_host("unique_counts", None, to_array(x)))


def unique_inverse(x: Array, /) -> UniqueInverseResult:
    """The distinct values, and the index of each element among them."""
    return UniqueInverseResult(*on_host("unique_inverse", None, to_array(x)))


def unique_values(x: Array, /) -> Array:
    """The distinct values."""
    values: Array = on_host("unique_values", None, to_array(x))
    return values
