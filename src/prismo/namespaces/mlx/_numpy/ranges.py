"""Evenly spaced values, and the windows that are sampled at them."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from ...._values.device import Device
from .._core._convert import common_dtype, to_array, untyped
from .._core._dtypes import DType, float32, floating, int64, working
from .._core._shapes import as_axis, as_shape
from .common import Function, as_array, known, routed, setting, xp

__all__ = "arange bartlett blackman geomspace hamming hanning kaiser linspace logspace".split()


def arange(
    start: Any = None, stop: Any = None, step: Any = 1, dtype: Any = None, *, device: Any = None
) -> Any:
    return xp.arange(
        0 if start is None else start, stop, 1 if step is None else step, dtype=dtype, device=device
    )


def whole_between(first: Any, last: Any, counts: Any, gaps: int, extra: Any = 0) -> Any:
    """``first + (counts * (last - first) + extra) / gaps`` for integers, rounded down exactly."""
    first, gaps = to_array(first, int64), max(gaps, 1)
    span = to_array(last, int64) - first
    return first + span // gaps * counts + (span % gaps * counts + extra) // gaps


def _counts(num: int, *ends: Any) -> Any:
    """0, 1, 2 and so on, along an axis before those of the ends."""
    return xp.arange(as_shape(operator.index(num))[0])[(..., *[None] * max(x.ndim for x in ends))]


@routed
def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DType | None = None,
    axis: int = 0,
    *,
    device: Device | None = None,
) -> Any:
    gaps = operator.index(num) - bool(endpoint)
    first, last = as_array(start), as_array(stop)
    common = common_dtype(first, last)
    is_whole = dtype is not None and dtype.kind in "iu"
    if all(isinstance(end, int | float | complex) for end in (start, stop)):
        span = as_array(1.0 * (stop - start))
    elif common.kind in "iu":  # Ends that are large and close would be one float.
        span = to_array(to_array(last, int64) - to_array(first, int64), float32)
    else:
        span = to_array(last, working(common)) - to_array(first, working(common))
    if not (first.ndim or last.ndim):
        values = xp.linspace(start, stop, num, dtype=dtype, device=device, endpoint=endpoint)
    elif is_whole and common.kind == "f" and not any(hasattr(x, "dtype") for x in (start, stop)):
        ends = setting("start", start), setting("stop", stop)
        values = _whole(np.linspace, *ends, num, endpoint, False, dtype)
    elif is_whole and common.kind in "iu":
        values = whole_between(first, last, _counts(num, first, last), gaps)
    else:
        counts, steps = _counts(num, first, last), max(gaps, 1)
        # A product first, where a whole number must not come out just below itself.
        rises = counts * span / steps if is_whole else counts / steps * span
        values = xp.where(counts == steps, last, first + rises)
        values = xp.floor(values) if is_whole else to_array(values, dtype or floating(common))
    if as_axis(axis, values.ndim):
        values = xp.moveaxis(values, 0, axis)
    values = to_array(values, dtype)
    return (values, span / (gaps if gaps > 0 else math.nan)) if retstep else values


@routed
def logspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    base: Any = 10.0,
    dtype: DType | None = None,
    axis: int = 0,
) -> Any:
    """Powers of `base`, whose exponents are evenly spaced."""
    if dtype is not None and dtype.kind in "iu":
        ends = setting("start", start), setting("stop", stop)
        return _whole(np.logspace, *ends, num, endpoint, setting("base", base), dtype, axis)
    if np.ndim(base):
        start, stop, base = xp.broadcast_arrays(*map(as_array, (start, stop, base)))
        base = xp.expand_dims(base, axis)
    return to_array(xp.pow(base, linspace(start, stop, num, endpoint, axis=axis)), dtype)


@routed
def geomspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    dtype: DType | None = None,
    axis: int = 0,
) -> Any:
    """Values from `start` to `stop`, each the same multiple of the one before."""
    if dtype is not None and dtype.kind in "iu":
        ends = setting("start", start), setting("stop", stop)
        return _whole(np.geomspace, *ends, num, endpoint, dtype, axis)
    first, last = as_array(start), as_array(stop)
    if known(xp.any((first == 0) | (last == 0))):
        raise ValueError("a geometric sequence cannot start or end at 0")
    common = working(common_dtype(first, last, *([] if dtype is None else [xp.empty(0, dtype)])))
    first, last = to_array(first, common), to_array(last, common)
    counts, gaps = _counts(num, first, last), max(operator.index(num) - bool(endpoint), 1)
    # Two powers, since the ratio of the ends may be too large for float32.
    sign = xp.sign(first)
    values = xp.pow(xp.abs(first), (gaps - counts) / gaps) * xp.pow(last / sign, counts / gaps)
    values = xp.where(counts == 0, first, xp.where(counts == gaps, last, sign * values))
    return to_array(xp.moveaxis(values, 0, axis), dtype)


def _whole(function: Function, start: Any, stop: Any, num: int, *options: Any) -> Any:
    """Integers from a few numbers. In float32 they would be wrong from the eighth digit on."""
    as_shape(operator.index(num))
    return to_array(function(start, stop, num, *options))


def _length(M: Any) -> Any:
    return untyped(setting("M", M)[()])


def _window(name: str, shape: Function) -> Function:
    def window(M: int) -> Any:
        M = _length(M)
        return shape(xp.arange(1 - M, M, 2) / (M - 1)) if M > 1 else xp.ones(int(M == 1))

    window.__name__ = window.__qualname__ = name
    window.__doc__ = f"The {name.title()} window of `M` points."
    return window


bartlett = _window("bartlett", lambda x: 1 - xp.abs(x))
hanning = _window("hanning", lambda x: 0.5 + 0.5 * xp.cos(np.pi * x))
hamming = _window("hamming", lambda x: 0.54 + 0.46 * xp.cos(np.pi * x))
blackman = _window(
    "blackman", lambda x: 0.42 + 0.5 * xp.cos(np.pi * x) + 0.08 * xp.cos(2 * np.pi * x)
)


def kaiser(M: int, beta: float) -> Any:
    """The Kaiser window of `M` points."""
    as_shape(max(math.ceil(M := _length(M)), 0))
    # It takes no array. Its Bessel functions overflow in float32 from a `beta` of 92 on.
    return to_array(np.kaiser(M, setting("beta", beta).item()), float32)
