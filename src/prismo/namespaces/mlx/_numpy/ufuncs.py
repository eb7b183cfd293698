"""A ufunc's options and methods, for any elementwise function. Each takes that function first."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._core._array import Array
from .._core._convert import as_operand, to_array, unrounded
from .._core._dtype_objects import PUBLIC
from .._core._dtypes import DOUBLES, DType, as_dtype, bool_, fits, int64
from .._core._on_host import in_doubles
from .._core._orders import following, has_turned
from .._core._shapes import common_shape
from .._core._styles import _Method
from . import depositing
from .common import Function, as_array, atomic, check_cast, check_order, has_double, writable, xp
from .shaping import in_order

__all__ = ["ufunc"]


class _ByMethods(type):
    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(getattr(value, "at", None), _Method)


class ufunc(metaclass=_ByMethods):
    """For ``isinstance``: the elementwise functions that have a ufunc's options and methods."""

    def __new__(cls, *args: Any, **options: Any) -> ufunc:
        raise TypeError("ufuncs cannot be made; prismo.fuse and xp.vectorize take your function")


_FEW = 64
"""With more elements than this for each index, `at` works on those that it names alone."""


def call(
    function: Any,
    /,
    *args: Any,
    out: Any = None,
    where: Any = True,
    dtype: Any = None,
    casting: str = "same_kind",
    order: str = "K",
    subok: bool = True,
    signature: Any = None,
) -> Any:
    outs = outputs(function.__name__, function.nout, args[function.nin :], out)
    if dtype is not None:
        if signature is not None:
            raise TypeError("dtype and signature both choose the dtypes; give one of them")
        signature = (None,) * function.nin + (dtype,) * function.nout
    operands = _operands(function, args[: function.nin], outs, signature, casting)
    mask = None if where is True else as_mask(where)
    if mask is not None:
        operands = _harmless(function, operands, mask)
    results = function(*operands)
    results = [results] if function.nout == 1 else list(results)
    if dtype is not None and results[0].dtype != as_dtype(dtype):
        raise TypeError(f"{function.__name__} cannot give {dtype} for these operands")
    if order in ("K", "k", None) and has_turned(given := args[: function.nin]):
        results = [following(result, given) for result in results]
    done = delivered(results, outs, mask, casting, order)
    done = [x[...] for x in done] if out is ... else done
    return done[0] if function.nout == 1 else tuple(done)


def delivered(
    results: list[Any], outs: list[Any], mask: Any, casting: str, order: str
) -> list[Any]:
    """The results, each in its output if it has one. Nothing is written unless all of them fit."""
    check_order(order)
    shapes = [x.shape for x in (*results, mask, *outs) if x is not None]
    shape = common_shape(*shapes)
    if shape is None or any(x is not None and x.shape != shape for x in outs):
        raise ValueError(f"the result, where and out do not fit: their shapes are {shapes}")
    for result, own in zip(results, outs, strict=True):
        if own is not None:
            check_cast(result.dtype, own.dtype, casting)
    if mask is not None:  # It may be a view of an output.
        mask = to_array(mask, copy=True)
    return [_written(*pair, mask, shape, order) for pair in zip(results, outs, strict=True)]


def outputs(name: str, count: int, placed: tuple[Any, ...], out: Any) -> list[Any]:
    """An array or None for each result."""
    out = None if out is ... else out
    if len(placed) > count or (placed and out is not None):
        raise TypeError(f"{name} takes {count} output{'s' * (count > 1)}, by place or as out=")
    if out is None:
        out = placed + (None,) * (count - len(placed))
    elif type(out) is not tuple and count > 1:
        raise TypeError(f"{name} has {count} results, so out is a tuple")
    outs = out if type(out) is tuple else (out,)
    if len(outs) != count:
        raise ValueError(f"out needs an entry for each of the {count} results of {name}")
    return [None if x is None else writable("out", x) for x in outs]


def _operands(
    function: Any, given: tuple[Any, ...], outs: list[Any], signature: Any, casting: str
) -> list[Any]:
    """The operands, in the dtypes that the options call for."""
    has_double_out = has_double(outs)
    if signature is None and casting == "same_kind" and not has_double_out:
        return list(given)
    operands = list(map(as_operand, given))
    kinds = (*(x.dtype if type(x) is Array else type(x) for x in operands), *[None] * len(outs))
    loop = _loop(function, kinds, signature, casting)
    # NumPy's choice of doubles is followed only for a caller who brought one.
    if signature is None:
        is_followed = has_double_out and loop[function.nin] in DOUBLES
    else:
        is_test = loop[-1] is bool_ and loop[0] is not bool_
        is_followed = not is_test or _names_inputs(function, signature)
    if not is_followed:
        return list(given)
    return [_cast(*each) for each in zip(given, operands, loop, strict=False)]


def _names_inputs(function: Any, signature: Any) -> bool:
    return isinstance(signature, str) or any(x is not None for x in signature[: function.nin])


def _cast(given: Any, operand: Any, dtype: DType) -> Array:
    return to_array(unrounded(given, operand) if dtype in DOUBLES else operand, dtype)


def _loop(
    function: Any, kinds: Any, signature: Any, casting: Any, reduction: bool = False
) -> tuple[DType, ...]:
    """The dtypes of the operands and results of the loop that NumPy would run."""
    kinds = tuple(x if x is None or _is_weak(x) else as_dtype(x) for x in kinds)
    if isinstance(signature, tuple):
        signature = tuple(None if x is None else as_dtype(x) for x in signature)
    options = {} if signature is None else {"signature": signature}
    # For native dtypes the two are one rule, and with a Python scalar "equiv" crashes NumPy.
    casting = "no" if casting == "equiv" else casting
    model = getattr(np, function.__name__)
    found = model.resolve_dtypes(kinds, casting=casting, reduction=reduction, **options)
    return tuple(map(as_dtype, found))


def _is_weak(kind: Any) -> bool:
    return kind is int or kind is float or kind is complex


def resolve_dtypes(
    function: Any,
    dtypes: Any,
    /,
    *,
    signature: Any = None,
    casting: str | None = None,
    reduction: bool = False,
) -> tuple[Any, ...]:
    casting = casting or ("unsafe" if reduction else "same_kind")
    loop = _loop(function, dtypes, signature, casting, reduction)
    brought = {as_dtype(x) for x in dtypes if x is not None and not _is_weak(x)}
    if signature is None:
        loop = tuple(in_defaults(dtype, brought) for dtype in loop)
    return tuple(PUBLIC[dtype] for dtype in loop)


def in_defaults(dtype: DType, brought: set[DType]) -> DType:
    """A dtype of NumPy's choice, in single precision unless the caller brought another."""
    if dtype.kind not in "fc" or dtype in brought or brought & DOUBLES:
        return dtype
    return as_dtype("float32" if dtype.kind == "f" else "complex64")


def reducing_dtype(function: Any, own: DType, asked: DType | None) -> DType:
    """The dtype in which a function goes through an array."""
    signature = None if asked is None else (asked, None, None)
    chosen = _loop(function, (None, own, None), signature, "unsafe", reduction=True)[0]
    return in_defaults(chosen, {own}) if asked is None else asked


def as_mask(where: Any) -> Array:
    """A ``where=`` argument."""
    if getattr(where, "dtype", bool_) != bool_ and not isinstance(where, np.generic):
        raise TypeError(f"where must be of booleans, not {where.dtype}; write where != 0")
    return to_array(where, bool_)


def _harmless(function: Any, operands: list[Any], mask: Array) -> list[Any]:
    """What `where` excludes must raise no error, as a negative power or a division by 0 can."""
    spare = function.__name__ != "atanh"
    return [xp.where(mask, x, spare) if isinstance(x, Array | np.ndarray) else x for x in operands]


@atomic
def _written(result: Any, out: Any, mask: Any, shape: tuple[int, ...], order: str) -> Any:
    if out is None:  # NumPy leaves the elements that `where` excludes undefined.
        whole = (
            result if result.shape == shape else to_array(xp.broadcast_to(result, shape), copy=True)
        )
        return in_order(whole, order)
    out[...] = result if mask is None else xp.where(mask, to_array(result, out._dtype), out)
    return out


def check_binary(function: Any, method: str) -> None:
    if function.nin != 2 or (function.nout != 1 and method != "outer"):
        raise ValueError(
            f"{method} is for functions of two operands, and but for outer of one result; "
            f"{function.__name__} has {function.nin} and {function.nout}"
        )


def outer(function: Function, a: Any, b: Any, /, **options: Any) -> Any:
    check_binary(function, "outer")
    dtype = options.get("dtype")
    is_double = has_double((a, b)) or (dtype is not None and as_dtype(dtype) in DOUBLES)
    a, b = (unrounded(x, as_array(x)) if is_double else as_array(x) for x in (a, b))
    return function(a[(..., *[None] * b.ndim)], b, **options)


@atomic
def at(function: Any, a: Any, indices: Any, b: Any = None, /) -> None:
    if function.nout != 1:
        raise ValueError(f"{function.__name__} has two results, and at stores one")
    if (b is None) != (function.nin == 1):
        raise ValueError(
            f"{function.__name__}.at takes {'a' if b is None else 'no'} second operand"
        )
    if writable("the first argument", a)._dtype in DOUBLES:
        method = getattr(np, function.__name__).at
        in_doubles(f"{function.__name__}.at", method, a, indices, *[b] * (b is not None))
        return
    if b is not None and a._dtype.kind in "iu" and (given := as_array(b))._dtype.kind in "iu":
        if function.__name__ in ("add", "subtract"):
            b = to_array(given, a._dtype)  # Cast before or after, a sum wraps around alike.
        elif type(b) is int and not fits(b, a._dtype):
            b = given
    if getattr(indices, "dtype", None) == xp.bool and not np.ndim(b):
        # A mask names no place twice.
        chosen = xp.zeros(a.shape, dtype=xp.bool)
        chosen[indices] = True
        a[...] = xp.where(chosen, to_array(function(a, *[b] * (b is not None)), a._dtype), a)
        return
    places = _places(a.shape, indices)
    operands = []
    if b is not None:
        # Doubles and Python's numbers are rounded to a floating target first.
        is_loose = a._dtype.kind in "fc" and (has_double([b]) or not hasattr(b, "dtype"))
        b = to_array(b, a._dtype) if is_loose else as_operand(b)
        b = to_array(b, np.dtype(xp.result_type(a, b)))
        operands = [xp.reshape(xp.broadcast_to(b, places.shape), (-1,))]
    places = xp.reshape(places, (-1,))
    if 0 < places.size * _FEW < a.size:
        # Only the elements that are named take part, each at the first of its places in order.
        named = xp.sort(places)
        key = tuple(
            (named // math.prod(a.shape[n + 1 :]) % length)._within(0, length - 1)
            for n, length in enumerate(a.shape)
        )
        done = depositing.applied(function, a[key], xp.searchsorted(named, places), *operands)
        a[key] = done[xp.searchsorted(named, named)._within(0, named.size - 1)]
    elif places.size:
        flat = depositing.applied(function, xp.reshape(a, (-1,)), places, *operands)
        a[...] = xp.reshape(flat, a.shape)


def _places(shape: tuple[int, ...], indices: Any) -> Any:
    """The places in C order that an index names."""
    parts = indices if type(indices) is tuple else (indices,)
    is_basic = any(x is None or x is ... or type(x) is slice for x in parts)
    if len(parts) == len(shape) and not is_basic:
        arrays = [to_array(x) for x in parts]
        if all(x._dtype.kind in "iu" and x.size for x in arrays):
            xp.broadcast_to(False, shape)[tuple(arrays)]  # This checks them.
            places = xp.asarray(0)
            for x, length in zip(arrays, shape, strict=True):
                places = places * length + to_array(x, int64) % length
            return places
    size = math.prod(shape)
    return xp.reshape(xp.arange(size, dtype=xp.int32 if size < 2**31 else xp.int64), shape)[indices]
