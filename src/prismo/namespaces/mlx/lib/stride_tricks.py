"""Views with any strides. One whose elements may overlap is read-only, in every dtype.

A GPU writes all elements at once, so such a write would have no one result.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from .._core._array import Array, hold
from .._core._convert import as_array
from .._core._dtypes import DOUBLES
from .._core._host_route import enter_for_doubles
from .._core._shapes import Shape, as_shape, integers
from .._core._sizes import check_addressable
from .._manipulation import strided
from .._numpy.shaping import steps_of

__all__ = ["as_strided", "sliding_window_view"]


def as_strided(
    x: Any, shape: Any = None, strides: Any = None, subok: bool = False, writeable: bool = True
) -> Any:
    """A view with this shape, and these strides in bytes. It must stay within the array's base."""
    x = as_array(x)
    lengths = x.shape if shape is None else as_shape(shape)
    if strides is None:
        return _view(x, lengths, steps_of(x), writeable)
    given = integers(strides)
    if any(stride % x.itemsize for stride in given):
        raise ValueError(f"the strides {given} are not whole elements of {x.itemsize} bytes")
    return _view(x, lengths, tuple(stride // x.itemsize for stride in given), writeable)


def sliding_window_view(
    x: Any, window_shape: Any, axis: Any = None, *, subok: bool = False, writeable: bool = False
) -> Any:
    """A view of every window, along further axes at the end."""
    x, widths = as_array(x), as_shape(window_shape)
    outline = np.lib.stride_tricks.sliding_window_view(np.broadcast_to(0, x.shape), widths, axis)
    own = steps_of(x)
    steps = (*own, *(own if axis is None else (own[n] for n in integers(axis))))
    if writeable and _may_overlap(outline.shape, steps):
        raise ValueError("on the MLX namespace, a view whose elements overlap is read-only")
    return _view(x, outline.shape, steps, writeable)


def _view(x: Array, shape: Shape, steps: tuple[int, ...], writeable: bool) -> Array:
    if len(steps) != len(shape):
        raise ValueError(f"the shape {shape} needs {len(shape)} strides, not {len(steps)}")
    check_addressable(shape, x.itemsize)
    before, after = _room(x)
    reaches = [step * (n - 1) for n, step in zip(shape, steps, strict=True)]
    if 0 not in shape and (
        -sum(n for n in reaches if n < 0) > before or sum(n for n in reaches if n > 0) >= after
    ):
        raise ValueError(
            f"a view of shape {shape} with steps of {steps} elements would reach outside the "
            "memory of the array"
        )
    is_writable = bool(writeable) and not _may_overlap(shape, steps)
    if x._dtype not in DOUBLES:
        return strided(x, shape, steps, is_writable)
    enter_for_doubles("as_strided")
    strides = [step * x.itemsize for step in steps]
    values = np.lib.stride_tricks.as_strided(x._held, shape, strides, writeable=is_writable)
    return hold(values, x._dtype)


def _room(x: Array) -> tuple[int, int]:
    """How many elements of its base lie before the first one of `x`, and from there on."""
    if not x.size:
        return 0, 0
    if x._dtype not in DOUBLES:
        offset = x._layout().places.offset
        return offset, x._root().size - offset
    base = link = x._held
    while (link := getattr(link, "base", None)) is not None:
        base = link if isinstance(link, np.ndarray) else base
    (low, high), first = byte_bounds(base), x._held.ctypes.data
    return (first - low) // x.itemsize, (high - first) // x.itemsize


def _may_overlap(shape: Shape, steps: tuple[int, ...]) -> bool:
    """False if each step passes over all that the shorter steps reach."""
    reach = 0
    for step, length in sorted(zip(map(abs, steps), shape, strict=True)):
        if length > 1:
            if step <= reach:
                return 0 not in shape
            reach += step * (length - 1)
    return False
