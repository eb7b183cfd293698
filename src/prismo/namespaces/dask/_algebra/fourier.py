"""Fourier transforms, one whole axis at a time."""

import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .._arguments import as_array
from .._blocks import Array, namespace
from .._creation import check_device
from .._manipulation import roll
from .cutting import are_known, whole
from .mapping import Function, blockwise

_TO_HALF, _FROM_HALF = ("rfft", "ihfft"), ("irfft", "hfft")


def _per_line(function: Function, x: Array, axis: int, length: Any, dtype: Any) -> Array:
    labels = ["made" if n == axis else n for n in range(x.ndim)]
    operand = whole(x, axis), range(x.ndim)
    return blockwise(function, [operand], (labels, dtype), lengths={"made": length})[0]


def along(name: str, x: Array, n: int | None, axis: int | None, norm: str) -> Array:
    x = as_array(x)
    axis = normalize_axis_index(-1 if axis is None else axis, x.ndim)
    if n is not None and operator.index(n) < 1:
        raise ValueError(f"a transform needs at least one point, not {n}")
    return _transformed(name, x, n, axis, norm)


def _transformed(name: str, x: Array, n: int | None, axis: int, norm: str) -> Array:
    """An `n` of -1 is the length of the axis."""
    trial = np.zeros(2, x.dtype)
    dtype = _transform(trial, name, None, 0, norm).dtype
    length = x.shape[axis]
    if n is None:
        points = 2 * (length - 1) if name in _FROM_HALF else length
    else:
        points = length if n == -1 else operator.index(n)
    if points < 1:
        raise ValueError(f"a transform needs at least one point, not {points}")
    if are_known(points) and name in _TO_HALF:
        points = points // 2 + 1
    function = partial(_transform, name=name, n=n, axis=axis, norm=norm)
    return _per_line(function, x, axis, points, dtype)


def _transform(block: Any, name: str, n: int | None, axis: int, norm: str) -> Any:
    n = block.shape[axis] if n == -1 else n
    if n and not block.shape[axis]:
        # NumPy's `irfft` pads an empty axis with whatever is in memory.
        block = np.sum(block, axis, block.dtype, keepdims=True)
    return getattr(namespace(block).fft, name)(block, n=n, axis=axis, norm=norm)


def over(
    name: str, x: Array, s: Sequence[int] | None, axes: Sequence[int] | None, norm: str
) -> Array:
    """The transform `name` along the last of the axes, and a complex one along the others."""
    x = as_array(x)
    if axes is None:
        axes = range(-(x.ndim if s is None else len(s)), 0)
    axes = normalize_axis_tuple(axes, x.ndim, allow_duplicate=True)
    lengths = [None] * len(axes) if s is None else list(s)
    if len(lengths) != len(axes):
        raise ValueError(f"the lengths {s} must be as many as the axes {axes}")
    if not axes:
        if name not in ("fft", "ifft"):
            raise ValueError(f"{name}n needs at least one axis")
        return x.copy()
    names = [name.replace("r", "")] * (len(axes) - 1) + [name]
    steps = list(zip(names, lengths, axes, strict=True))
    shape = x.shape
    for step, n, axis in steps if name == "irfft" else reversed(steps):
        # An axis that is listed twice has changed its length by the second time.
        if are_known(shape[axis]) and (n == -1 or (n is None and step != "irfft")):
            n = shape[axis]
        x = _transformed(step, x, n, axis, norm)
    return x


def frequencies(n: int, d: float, dtype: Any, device: Any, is_half: bool) -> Array:
    if not isinstance(n, int | np.integer) or n < 0:
        raise ValueError(f"the number of samples must be a whole number, not {n!r}")
    n = int(n)
    step = 1 / (n * float(d))
    check_device(device)
    found = da.arange(n // 2 + 1 if is_half else n)
    if not is_half:
        found = da.where(found < (n + 1) // 2, found, found - n)
    return (found * step).astype(np.float64 if dtype is None else dtype)


def shifted(name: str, x: Array, axes: int | Sequence[int] | None) -> Array:
    x = as_array(x).copy()
    for axis in normalize_axis_tuple(range(x.ndim) if axes is None else axes, x.ndim, None, True):
        if are_known(length := x.shape[axis]):
            x = roll(x, length // 2 * (1 if name == "fftshift" else -1), axis)
        else:
            function = partial(getattr(np.fft, name), axes=axis)
            x = _per_line(function, x, axis, length, x.dtype)
    return x
