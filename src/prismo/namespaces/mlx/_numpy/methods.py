"""The array's methods that are not simply the namespace's function of the same name."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._core._array import Array, hold
from .._core._convert import to_array
from .._core._dtypes import DOUBLES, as_dtype
from .._core._reinterpreting import in_groups, in_pieces
from . import creating, elementwise, ordering, picking, shaping
from .common import check_cast, check_order, xp


def astype(
    x: Array,
    dtype: Any,
    order: str = "K",
    casting: str = "unsafe",
    subok: bool = True,
    copy: bool = True,
) -> Any:
    check_cast(x.dtype, as_dtype(dtype), casting)
    if check_order(order) == "A" and not shaping.is_contiguous(x.T):
        order = "C"
    return shaping.in_order(xp.astype(x, dtype, copy=copy), order)


def clip(x: Array, min: Any = None, max: Any = None, out: Any = None) -> Any:
    return elementwise.clamped(x, min, max, out)


def compress(x: Array, condition: Any, axis: int | None = None, out: Any = None) -> Any:
    return picking.compress(condition, x, axis, out)


def conj(x: Array) -> Any:
    return xp.conj(x) if x._dtype.kind == "c" else x


def copy(x: Array, order: str = "C") -> Any:
    check_order(order)
    return x.__copy__() if x._is_scalar else creating.copy(x, order)


def fill(x: Array, value: Any) -> None:
    if (single := to_array(value, x._dtype)).size != 1:
        raise ValueError(f"fill takes one value, and was given the shape {single.shape}")
    x[...] = xp.reshape(single, ())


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
    if (dtype := x._dtype if dtype is None else as_dtype(dtype)) is x._dtype:
        return x if x._is_scalar else x[...]
    if x._is_scalar:
        return view(x[...], dtype)[()]
    if (x._dtype in DOUBLES) != (dtype in DOUBLES):
        raise TypeError(
            f"{x.dtype} cannot be viewed as {dtype}: doubles are held by NumPy, and other "
            "dtypes by MLX"
        )
    if dtype in DOUBLES:
        return hold(x._data.view(dtype), dtype)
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
        return xp.empty(shape, dtype=dtype)
    flat = in_pieces(x, dtype) if dtype.itemsize < x.itemsize else in_groups(x, dtype)
    if flat is None:
        raise ValueError(
            f"on the MLX namespace, a view as the wider {dtype} needs a contiguous array; "
            "copy it first"
        )
    return xp.reshape(flat, shape, copy=False)


def set_imag(x: Array, value: Any) -> None:
    if x._dtype.kind != "c":
        raise TypeError(f"an array of {x.dtype} has no imaginary part to set")
    xp.imag(x)[...] = value


class flat:
    """``x.flat``: the elements in C order, to read or to write."""

    def __init__(self, base: Array) -> None:
        self.base = base

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        return to_array(xp.reshape(self.base, (-1,))[key], copy=True)

    def __setitem__(self, key: Any, values: Any) -> None:
        picking.assign_flat(self.base, key, values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self[:], dtype)

    def copy(self) -> Any:
        return self[:]
