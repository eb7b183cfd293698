"""The functions that take ``device=``, which array-api-compat ignores or mishandles."""

import math
import operator
from collections.abc import Callable
from functools import wraps
from typing import Any

import array_api_compat.cupy as compat
import cupy as cp
import numpy as np

from .. import _calling, _repairs
from ._moving import DLPACK_CPU, brought_here, shared
from ._placement import destination, on, placing, takes_device

__all__ = [
    "arange",
    "asarray",
    "astype",
    "empty",
    "empty_like",
    "eye",
    "from_dlpack",
    "full",
    "full_like",
    "linspace",
    "ones",
    "ones_like",
    "zeros",
    "zeros_like",
]


def _sized(function: Callable[..., Any]) -> Callable[..., Any]:
    """CuPy counts bytes in 64 bits, and makes an array of whatever is left when they wrap."""

    @wraps(function)
    def call(shape: Any, *args: Any, **options: Any) -> Any:
        if isinstance(shape, tuple | list) and math.prod(map(operator.index, shape)) >= 2**59:
            raise ValueError(f"shape {tuple(shape)} is too large for any GPU")
        return function(shape, *args, **options)

    return call


def _in_both_styles(function: Callable[..., Any]) -> Callable[..., Any]:
    return _calling.also_called_as(function, getattr(cp, function.__name__))


arange = placing(_in_both_styles(compat.arange))
empty = placing(_sized(_in_both_styles(compat.empty)))
empty_like = placing(_in_both_styles(compat.empty_like))
eye = placing(_in_both_styles(compat.eye))
linspace = placing(_in_both_styles(compat.linspace))
ones = placing(_sized(_in_both_styles(compat.ones)))
ones_like = placing(_in_both_styles(compat.ones_like))
zeros = placing(_sized(_in_both_styles(compat.zeros)))
zeros_like = placing(_in_both_styles(compat.zeros_like))


@placing
@_sized
def full(
    shape: Any, fill_value: Any, dtype: Any = None, *args: Any, device: Any = None, **options: Any
) -> Any:
    """An array of this shape, filled with a value."""
    return cp.full(shape, _as_fill(fill_value), dtype, *args, **options)


@placing
def full_like(
    x: Any, /, fill_value: Any, dtype: Any = None, *args: Any, device: Any = None, **options: Any
) -> Any:
    """An array like `x`, filled with a value."""
    return cp.full_like(x, _as_fill(fill_value), dtype, *args, **options)


def _as_fill(value: Any) -> Any:
    """The value in a form with which CuPy fills on the current GPU, keeping a zero's sign."""
    if isinstance(value, cp.ndarray):
        return brought_here(value)
    is_zero = isinstance(value, float | complex | np.inexact) and value == 0
    if is_zero and (np.signbit(value.real) or np.signbit(value.imag)):
        return _repairs.zero_d(cp, value, None)
    return value


@takes_device
def asarray(
    obj: Any, /, dtype: Any = None, *, device: Any = None, copy: bool | None = None, **options: Any
) -> Any:
    """Convert to an array. One that is on a GPU stays there unless `device` says otherwise."""
    obj = shared(obj)
    number = destination(device, (obj,))
    if isinstance(obj, cp.ndarray) and not options:
        same_dtype = dtype is None or obj.dtype == dtype
        if same_dtype and obj.device.id == number and not copy:
            return obj
    if copy is False:
        raise ValueError(
            "copy=False, but a copy is needed: the data is on the host, is on another GPU, "
            "or has another dtype"
        )
    with on(number):
        if isinstance(obj, float | complex | np.generic | np.ndarray) and np.ndim(obj) == 0:
            return _repairs.zero_d(cp, obj, dtype)
        brought = brought_here(obj)
        return compat.asarray(
            brought, dtype=dtype, copy=copy if brought is obj else None, **options
        )


@takes_device
def astype(x: Any, dtype: Any, /, *, copy: bool = True, device: Any = None) -> Any:
    """Cast to a dtype, on `device` or else on the GPU that holds `x`."""
    return asarray(x, dtype=dtype, device=device, copy=True if copy else None)


@takes_device
def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> Any:
    """Import an array through DLPack. Host data is copied to the GPU."""
    kind, number = x.__dlpack_device__()
    if isinstance(x, cp.ndarray):
        view = x.view()
    elif kind == DLPACK_CPU:
        view = np.from_dlpack(x)
    else:
        with on(number):
            view = cp.from_dlpack(x)
    return asarray(view, device=device, copy=copy)
