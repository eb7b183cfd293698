"""Making arrays."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable
from typing import Any

from ...._pickles import moved_out
from .._core._array import Array
from .._core._convert import common_dtype
from .common import as_array, known, routed, xp
from .shaping import c_or_f, diagonal, in_order, ravel

__all__ = """array asanyarray asarray asarray_chkfinite ascontiguousarray asfortranarray copy diag
    diagflat empty empty_like eye fromiter full full_like identity ones ones_like tri tril triu
    vander zeros zeros_like""".split()


def asarray(
    a: Any,
    dtype: Any = None,
    order: str | None = None,
    *,
    device: Any = None,
    copy: bool | None = None,
) -> Any:
    x = xp.asarray(a, dtype=dtype, device=device, copy=copy)
    if (
        (result := in_order(x, order, None if x is a else a)) is not x
        and copy is not None
        and not copy
    ):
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
    x = asarray(object, dtype, order or "K", copy=copy)
    return x[(None,) * (ndmin - x.ndim)] if ndmin > x.ndim else x


def copy(a: Any, order: str = "K", subok: bool = False) -> Any:
    """A new array with the same values."""
    return asarray(a, order=order or "K", copy=True)


def ascontiguousarray(a: Any, dtype: Any = None) -> Any:
    """The array itself if it has an axis and lies in C order, and otherwise a copy that does."""
    return array(a, dtype, copy=None, order="C", ndmin=1)


def asfortranarray(a: Any, dtype: Any = None) -> Any:
    """The array itself if it has an axis and lies in Fortran order, or else a copy that does."""
    return array(a, dtype, copy=None, order="F", ndmin=1)


def asarray_chkfinite(a: Any, dtype: Any = None, order: str | None = None) -> Any:
    """`asarray`, which refuses infinities and NaN."""
    x = asarray(a, dtype, order)
    if x._dtype.kind in "fc" and known(~xp.all(xp.isfinite(x))):
        raise ValueError("the array must not contain infinities or NaN")
    return x


def fromiter(iter: Iterable[Any], dtype: Any, count: int = -1) -> Any:
    """A vector of the items that an iterator gives."""
    items = list(itertools.islice(iter, None if count < 0 else count))
    if len(items) < count:
        raise ValueError(f"the iterator gave {len(items)} items, and count is {count}")
    return xp.asarray(items, dtype=dtype)


def full(
    shape: Any, fill_value: Any, dtype: Any = None, order: str = "C", *, device: Any = None
) -> Any:
    return in_order(xp.full(shape, fill_value, dtype=dtype, device=device), c_or_f(order))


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
    return in_order(xp.full(shape, fill_value, dtype=dtype, device=device), order or "K", a)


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
    return in_order(xp.eye(N, M, k=k, dtype=dtype, device=device), c_or_f(order))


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


__getattr__ = moved_out(__name__, "bartlett blackman geomspace hamming hanning logspace", ".ranges")
