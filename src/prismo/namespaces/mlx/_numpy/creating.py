"""Making arrays."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from ...._values.device import Device
from .._core._array import Array
from .._core._convert import common_dtype, to_array
from .._core._dtypes import DType, working
from .common import Function, as_array, known, routed, xp
from .shaping import diagonal, in_order, ravel

__all__ = """arange array asanyarray asarray ascontiguousarray bartlett blackman copy diag diagflat
    empty empty_like eye fromiter full full_like geomspace hamming hanning identity linspace
    logspace ones ones_like tri tril triu vander zeros zeros_like""".split()


def converted(value: Any, dtype: DType) -> Any:
    """What calling a dtype gives. A 0-d result stands for a scalar, and so owns its data."""
    return to_array(dtype.type(value) if isinstance(value, str) else value, dtype)


def asarray(
    a: Any,
    dtype: Any = None,
    order: str | None = None,
    *,
    device: Any = None,
    copy: bool | None = None,
) -> Any:
    x = xp.asarray(a, dtype=dtype, device=device, copy=copy)
    if (result := in_order(x, order)) is not x and copy is not None and not copy:
        raise ValueError(f"copy=False, but a copy is needed for the order {order!r}")
    return result


asanyarray = xp.asarray


def array(
    object: Any,
    dtype: Any = None,
    *,
    copy: bool | None = True,
    order: str = "K",
    subok: bool = False,
    ndmin: int = 0,
) -> Any:
    """`asarray`, which copies unless it is told not to."""
    x = asarray(object, dtype, order, copy=copy)
    return x[(None,) * (ndmin - x.ndim)] if ndmin > x.ndim else x


def copy(a: Any, order: str = "K", subok: bool = False) -> Any:
    """A new array with the same values."""
    return asarray(a, order=order, copy=True)


def ascontiguousarray(a: Any, dtype: Any = None) -> Any:
    """The array itself if it has an axis and lies in C order, and otherwise a copy that does."""
    return array(a, dtype, copy=None, order="C", ndmin=1)


def fromiter(iter: Iterable[Any], dtype: Any, count: int = -1) -> Any:
    """A vector of the items that an iterator gives."""
    items = list(itertools.islice(iter, None if count < 0 else count))
    if len(items) < count:
        raise ValueError(f"the iterator gave {len(items)} items, and count is {count}")
    return xp.asarray(items, dtype=dtype)


def full(
    shape: Any, fill_value: Any, dtype: Any = None, order: str = "C", *, device: Any = None
) -> Any:
    return in_order(xp.full(shape, fill_value, dtype=dtype, device=device), order)


def zeros(shape: Any, dtype: Any = None, order: str = "C", *, device: Any = None) -> Any:
    return full(shape, 0.0, dtype, order, device=device)


def ones(shape: Any, dtype: Any = None, order: str = "C", *, device: Any = None) -> Any:
    return full(shape, 1.0, dtype, order, device=device)


def full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Any:
    a = a if hasattr(a, "dtype") else as_array(a)
    shape, dtype = a.shape if shape is None else shape, a.dtype if dtype is None else dtype
    return full(shape, fill_value, dtype, order, device=device)


def zeros_like(
    a: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Any:
    return full_like(a, 0, dtype, order, subok, shape, device=device)


def ones_like(
    a: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Any:
    return full_like(a, 1, dtype, order, subok, shape, device=device)


empty, empty_like = zeros, zeros_like


def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: Any = None,
    order: str = "C",
    *,
    device: Any = None,
) -> Any:
    return in_order(xp.eye(N, M, k=k, dtype=dtype, device=device), order)


def identity(n: int, dtype: Any = None) -> Any:
    """The unit matrix."""
    return xp.eye(n, dtype=dtype)


def tri(N: int, M: int | None = None, k: int = 0, dtype: Any = None) -> Any:
    """A matrix with ones on and below diagonal `k`, and zeros above."""
    return xp.tril(xp.ones((N, N if M is None else M), dtype=dtype), k=k)


def tril(m: Any, k: int = 0) -> Any:
    return xp.tril(m, k=k)


def triu(m: Any, k: int = 0) -> Any:
    return xp.triu(m, k=k)


@routed
def diag(v: Array, k: int = 0) -> Any:
    """A matrix with a vector on diagonal `k`; or that diagonal of a matrix, as a read-only view."""
    if v.ndim == 2:
        return diagonal(v, k)
    if v.ndim != 1:
        raise ValueError(f"diag takes a vector or a matrix, and the shape is {v.shape}")
    gap = xp.zeros(abs(operator.index(k)), dtype=v.dtype)
    columns = xp.concat([gap, v] if k > 0 else [v, gap])
    return xp.where(xp.eye(columns.size, k=k, dtype=xp.bool), columns, xp.zeros((), dtype=v.dtype))


def diagflat(v: Any, k: int = 0) -> Any:
    """`diag` of the flattened array."""
    return diag(ravel(v), k)


@routed
def vander(x: Array, N: int | None = None, increasing: bool = False) -> Any:
    """A matrix whose columns are the powers of a vector."""
    if x.ndim != 1:
        raise ValueError(f"vander takes a vector, and the shape is {x.shape}")
    count, dtype = x.size if N is None else N, common_dtype(x, xp.asarray(0))
    factors = xp.broadcast_to(x[:, None], (x.size, count))
    powers = xp.cumulative_prod(factors, axis=1, dtype=dtype, include_initial=True)[:, :-1]
    return copy(powers if increasing else powers[:, ::-1])


def arange(
    start: Any = None, stop: Any = None, step: Any = 1, dtype: Any = None, *, device: Any = None
) -> Any:
    return xp.arange(
        0 if start is None else start, stop, 1 if step is None else step, dtype=dtype, device=device
    )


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
    first, last = (to_array(x, working(common_dtype(first, last))) for x in (first, last))
    if not (first.ndim or last.ndim):
        values = xp.linspace(start, stop, num, dtype=dtype, device=device, endpoint=endpoint)
    else:
        shares = xp.linspace(0, 1, num, device=device, endpoint=endpoint)
        shares = shares[(..., *[None] * max(first.ndim, last.ndim))]
        values = xp.where(shares == 1, last, first + shares * (last - first))
        is_whole = dtype is not None and dtype.kind in "iu"
        values = to_array(xp.moveaxis(xp.floor(values) if is_whole else values, 0, axis), dtype)
    return (values, (last - first) / (gaps if gaps > 0 else math.nan)) if retstep else values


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
    return to_array(xp.pow(base, linspace(start, stop, num, endpoint, axis=axis)), dtype)


@routed
def geomspace(
    start: Array,
    stop: Array,
    num: int = 50,
    endpoint: bool = True,
    dtype: DType | None = None,
    axis: int = 0,
) -> Any:
    """Values from `start` to `stop`, each the same multiple of the one before."""
    if known(xp.any((start == 0) | (stop == 0))):
        raise ValueError("a geometric sequence cannot start or end at 0")
    shares = xp.linspace(0, 1, num, endpoint=endpoint)[(..., *[None] * max(start.ndim, stop.ndim))]
    values = xp.where(shares == 1, stop, start * xp.pow(stop / start, shares))
    return to_array(xp.moveaxis(values, 0, axis), dtype)


def _window(name: str, shape: Function) -> Function:
    def window(M: int) -> Any:
        return shape(xp.linspace(-1, 1, M)) if M > 1 else xp.ones(max(M, 0))

    window.__name__ = window.__qualname__ = name
    window.__doc__ = f"The {name.title()} window of `M` points."
    return window


bartlett = _window("bartlett", lambda x: 1 - xp.abs(x))
hanning = _window("hanning", lambda x: 0.5 + 0.5 * xp.cos(np.pi * x))
hamming = _window("hamming", lambda x: 0.54 + 0.46 * xp.cos(np.pi * x))
blackman = _window(
    "blackman", lambda x: 0.42 + 0.5 * xp.cos(np.pi * x) + 0.08 * xp.cos(2 * np.pi * x)
)
