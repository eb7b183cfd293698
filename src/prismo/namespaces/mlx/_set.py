"""Set functions."""

from __future__ import annotations

from typing import NamedTuple

import mlx.core as mx

from ._core._array import Array, Operand, wrap
from ._core._convert import common_dtype, to_array, to_mlx
from ._core._dispatch import routed
from ._core._dtypes import bool_, fits, uint8
from ._core._on_host import on_host
from ._core._styles import numpy_style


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
@routed
def isin(x1: Operand, x2: Operand, /, *, invert: bool = False) -> Array:
    """Whether each element of `x1` occurs in `x2`."""
    dtype = common_dtype(x1, x2)
    shape = getattr(x1, "shape", ())
    integral = dtype.kind in "iu"
    if any(
        not x.size if isinstance(x, Array) else integral and not fits(int(x.real), dtype)
        for x in (x1, x2)
    ):
        return wrap(mx.full(shape, bool(invert)))
    dtype = uint8 if dtype is bool_ else dtype  # Metal cannot sort booleans.
    values = mx.stop_gradient(to_mlx(x1, dtype))
    members = mx.sort(mx.flatten(mx.stop_gradient(to_mlx(x2, dtype))))
    places = mx.minimum(mx.searchsorted(members, values), members.size - 1)
    return wrap((mx.not_equal if invert else mx.equal)(mx.take(members, places), values))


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
