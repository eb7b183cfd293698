"""The array's methods that are not simply the namespace's function of the same name."""

from __future__ import annotations

import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any

import mlx.core as mx
import numpy as np
from numpy.typing import NDArray

from .._core import _engine, _pending
from .._core._array import Array, hold
from .._core._convert import to_array
from .._core._dtypes import DOUBLES, as_dtype, float32, uint8
from .._core._host_route import enter_for_doubles
from .._core._loans import borrowed, lent, pinned
from .._core._on_host import in_doubles
from .._core._reinterpreting import in_groups, in_pieces
from . import creating, elementwise, memory, ordering, picking, shaping
from .common import check_cast, check_order, xp


def new(
    shape: Any,
    dtype: Any = None,
    buffer: Any = None,
    offset: int = 0,
    strides: Any = None,
    order: Any = None,
) -> Any:
    if buffer is None and strides is None:
        return creating.empty(shape, dtype, order)
    if type(buffer) is Array:
        buffer = np.asarray(buffer)
    dtype = float32 if dtype is None else as_dtype(dtype)
    return _over(np.ndarray(shape, dtype, buffer, offset, strides, order))


def astype(
    x: Array,
    dtype: Any,
    order: str = "K",
    casting: str = "unsafe",
    subok: bool = True,
    copy: bool = True,
) -> Any:
    check_cast(x.dtype, as_dtype(dtype), casting)
    result = xp.astype(x, dtype, copy=copy)
    if check_order(order) == "K":
        return result
    return shaping.in_order(result, order, like=x)


def clip(x: Array, min: Any = None, max: Any = None, out: Any = None, **options: Any) -> Any:
    return elementwise.clamped(x, min, max, out, **options)


def compress(x: Array, condition: Any, axis: int | None = None, out: Any = None) -> Any:
    return picking.compress(condition, x, axis, out)


def conj(x: Array) -> Any:
    return xp.conj(x) if x._dtype.kind == "c" else x


def copy(x: Array, order: str = "C") -> Any:
    check_order(order)
    return x.__copy__() if x._is_scalar else creating.copy(x, order)


def fill(x: Array, value: Any) -> None:
    if (single := to_array(value, x._dtype)).ndim:
        raise ValueError(f"fill takes one value, and was given the shape {single.shape}")
    x[...] = single


def flatten(x: Array, order: str = "C") -> Any:
    return to_array(shaping.ravel(x, order), copy=True)


def _in_place(x: Array, axis: Any) -> Any:
    if axis is None:
        raise TypeError("sorting in place needs an axis, not None")
    x._check_writable()
    return axis


def sort(x: Array, axis: int = -1, *args: Any, **options: Any) -> None:
    x[...] = ordering.sort(x, _in_place(x, axis), *args, **options)


def partition(x: Array, kth: Any, axis: int = -1, *args: Any, **options: Any) -> None:
    x[...] = ordering.partition(x, kth, _in_place(x, axis), *args, **options)


def reshape(x: Array, *shape: Any, order: str = "C", copy: bool | None = None) -> Any:
    if not shape:
        raise TypeError("reshape takes a shape")
    return shaping.reshape(x, shape[0] if len(shape) == 1 else shape, order, copy=copy)


def transpose(x: Array, *axes: Any) -> Any:
    return shaping.transpose(x, axes[0] if len(axes) == 1 else axes or None)


def tobytes(x: Array, order: Any = "C") -> bytes:
    return x._host().tobytes(order)


def view(x: Array, dtype: Any = None) -> Any:
    if isinstance(dtype, str | np.dtype) and not np.dtype(dtype).isnative:
        raise TypeError(f"the MLX namespace cannot view bytes as {dtype}; use x.byteswap()")
    if (dtype := x._dtype if dtype is None else as_dtype(dtype)) is x._dtype:
        return x if x._is_scalar else x[...]
    if x._is_scalar:
        return view(x[...], dtype)[()]
    if dtype in DOUBLES or x._dtype in DOUBLES:
        # Doubles are held by NumPy, so the memory that they share with another dtype stays there.
        return _over((x._held if x._dtype in DOUBLES else lent(x, "view")).view(dtype))
    if dtype.itemsize == x.itemsize:
        return in_pieces(x, dtype)[..., 0]
    if (
        not (x.ndim and shaping.is_contiguous(x[(*[slice(1)] * (x.ndim - 1), ...)]))
        or x.shape[-1] * x.itemsize % dtype.itemsize
    ):
        raise ValueError(
            f"a view as {dtype} needs a last axis that is contiguous, and a whole number of them"
        )
    shape = (*x.shape[:-1], x.shape[-1] * x.itemsize // dtype.itemsize)
    if not x.size:
        return xp.empty(shape, dtype=dtype)[...]
    if dtype.itemsize < x.itemsize:
        return xp.reshape(in_pieces(x, dtype), shape, copy=False)
    if (groups := in_groups(x, dtype)) is None:
        raise ValueError(
            f"on the MLX namespace, a view as the wider {dtype} needs rows that start at multiples "
            "of its size; copy the array first"
        )
    return groups


def _over(values: NDArray[Any]) -> Any:
    """The array that has the same memory as one of NumPy's."""
    if values.dtype in DOUBLES:
        enter_for_doubles("a view")
        return hold(values, as_dtype(values.dtype))._as_true_array()
    return borrowed(values)


def set_imag(x: Array, value: Any) -> None:
    if x._dtype.kind != "c":
        raise TypeError(f"an array of {x.dtype} has no imaginary part to set")
    xp.imag(x)[...] = value


def set_shape(x: Array, shape: Any) -> None:
    if x._is_scalar:
        raise AttributeError("a scalar keeps its shape; use x.reshape(shape)")
    new = xp.reshape(x, shape)
    if x.size and not memory.may_share_memory(new, x):
        raise AttributeError(
            f"this view cannot take the shape {new.shape} without a copy; use x.reshape(shape)"
        )
    x._as_true_array()
    with _engine.lock, mx.stream(_engine.stream):
        if x._dtype in DOUBLES:
            x._held = new._held
        elif x._held is not None:
            x._held = mx.reshape(x._held, new.shape)
            _pending.track(x._held, 0)
        else:
            x._window = x._window.reshape(new.shape) or new._window


def byteswap(x: Array, inplace: bool = False) -> Any:
    if x._dtype in DOUBLES:
        swapped = in_doubles("byteswap", np.ndarray.byteswap, x)
    else:
        swapped = creating.copy(x, "A")
        parts = (swapped.real, swapped.imag) if x._dtype.kind == "c" else (swapped,)
        for pieces in (in_pieces(part[...], uint8) for part in parts):
            pieces[...] = pieces[..., ::-1]
    if inplace:
        x[...] = swapped
    return x if inplace else swapped[()] if x._is_scalar else swapped


def data(x: Array) -> memoryview:
    return np.asarray(x).data


def ctypes(x: Array) -> Any:
    return (np.asarray(x) if x._dtype in DOUBLES else pinned(x, "ctypes")).ctypes


def getfield(x: Array, dtype: Any, offset: int = 0) -> Any:
    return _over(np.asarray(x).getfield(as_dtype(dtype), offset))


def setfield(x: Array, val: Any, /, dtype: Any, offset: int = 0) -> None:
    getfield(x, dtype, offset)[...] = val


def resize(x: Array, *shape: Any, refcheck: bool = True) -> None:
    values = np.array(x._host(), order="A")
    values.resize(*shape, refcheck=False)
    if values.size == x.size and x.flags.c_contiguous:
        x.shape = values.shape
        return
    if not x.flags.owndata or x._is_scalar:
        raise ValueError("cannot resize this array: it does not own its data")
    x._check_writable()
    with _engine.lock:
        new = xp.asarray(values)
        x._held, x._base, x._bounds, x._is_array = new._held, None, None, True
        with suppress(AttributeError):
            del x._loan


def dumps(x: Array) -> bytes:
    return pickle.dumps(x)


def dump(x: Array, file: Any) -> None:
    if hasattr(file, "write"):
        pickle.dump(x, file)
    else:
        Path(file).write_bytes(dumps(x))


def tofile(x: Array, fid: Any, /, sep: str = "", format: str = "%s") -> None:
    x._host().tofile(fid, sep, format)
