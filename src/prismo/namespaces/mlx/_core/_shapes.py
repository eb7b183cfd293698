"""Checking shapes and axes, with NumPy's exceptions."""

import operator
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

Shape: TypeAlias = tuple[int, ...]
Axes: TypeAlias = int | tuple[int, ...] | None

MAX_DIMENSIONS = 64  # NumPy's limit, and so that of a host view.
MAX_LENGTH = 2**31 - 1  # MLX holds each length in 32 bits.
_SEQUENCES = (Sequence, np.flatiter)


def integers(value: Any) -> tuple[int, ...]:
    """An integer or a sequence of them, as a tuple of Python ints."""
    if type(value) is int:
        return (value,)
    if type(value) is tuple or isinstance(value, _SEQUENCES) or getattr(value, "shape", ()) != ():
        return tuple(map(operator.index, value))
    return (operator.index(value),)


def as_lengths(value: Any) -> tuple[int, ...]:
    """The argument of `reshape`, in which NumPy takes no booleans."""
    if bool in map(type, value if isinstance(value, tuple | list) else (value,)):
        raise TypeError(f"a shape is made of integers, not booleans: {value}")
    return integers(value)


def as_shape(value: Any) -> Shape:
    shape = integers(value)
    if shape and min(shape) < 0:
        raise ValueError(f"negative dimensions are not allowed, and the shape is {shape}")
    if len(shape) > MAX_DIMENSIONS or (shape and max(shape) > MAX_LENGTH):
        raise ValueError(
            f"shape {shape} is too large: MLX arrays have at most {MAX_DIMENSIONS} dimensions, "
            f"each of at most {MAX_LENGTH} elements"
        )
    return shape


def common_shape(*shapes: Shape) -> Shape | None:
    """What these broadcast to, or None. NumPy's function also refuses a size past 64 bits."""
    columns = zip_longest(*map(reversed, shapes), fillvalue=1)
    lengths = [set(column) - {1} or {1} for column in columns][::-1]
    return None if any(len(n) > 1 for n in lengths) else tuple(n.pop() for n in lengths)


def as_axis(axis: int, ndim: int) -> int:
    return normalize_axis_index(operator.index(axis), ndim)


def as_axes(axis: int | Sequence[int] | None, ndim: int) -> tuple[int, ...]:
    """Distinct non-negative axes; all of them for None."""
    return tuple(range(ndim)) if axis is None else normalize_axis_tuple(integers(axis), ndim)


def reduced(shape: Shape, axes: tuple[int, ...], keepdims: bool) -> Shape:
    """The shape that a reduction leaves."""
    return tuple(1 if i in axes else n for i, n in enumerate(shape) if keepdims or i not in axes)
