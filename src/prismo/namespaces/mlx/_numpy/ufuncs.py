"""A ufunc's options and methods, for any elementwise function. Each takes that function first."""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any

import numpy as np

from .._core._convert import as_operand, to_array
from .._core._dtypes import DOUBLES, accumulator, as_dtype
from .._core._on_host import in_doubles
from .._core._shapes import as_axes, as_axis, reduced
from . import depositing
from .common import Function, as_array, check_cast, check_order, has_double, stored, writable, xp
from .common import at as along
from .depositing import ASSOCIATIVE
from .shaping import in_order

_WHOLE = {
    "add": xp.sum,
    "multiply": xp.prod,
    "maximum": xp.max,
    "minimum": xp.min,
    "logical_and": xp.all,
    "logical_or": xp.any,
}
_RUNNING = {"add": xp.cumulative_sum, "multiply": xp.cumulative_prod}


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
) -> Any:
    check_order(order)
    operands, outs = list(map(as_operand, args[: function.nin])), args[function.nin :]
    outs += () if out is None else out if type(out) is tuple else (out,)
    if len(outs) > 1:
        raise TypeError(f"{function.__name__} has one output, and was given {len(outs)}")
    if dtype is not None and (dtype := as_dtype(dtype)).kind != "b":
        for x in operands:
            check_cast(getattr(x, "dtype", None) or xp.result_type(dtype, x), dtype, casting)
        operands = [to_array(x, dtype) for x in operands]
    result = function(*operands)
    if dtype is not None and result.dtype != dtype:
        raise TypeError(f"{function.__name__} cannot give {dtype} for these operands")
    if (out := outs[0] if outs else None) is None:
        return in_order(result, order)  # NumPy leaves the elements that `where` excludes undefined.
    check_cast(result.dtype, writable("out", out).dtype, casting)
    result = xp.broadcast_to(result, out.shape)
    if where is not True:
        result = xp.where(xp.broadcast_to(where, out.shape), to_array(result, out._dtype), out)
    return stored(out, result, casting)


def outer(function: Function, a: Any, b: Any, /, **options: Any) -> Any:
    a, b = as_array(a), as_array(b)
    return function(a[(..., *[None] * b.ndim)], b, **options)


def at(function: Any, a: Any, indices: Any, b: Any = None, /) -> None:
    if (b is None) != (function.nin == 1):
        raise ValueError(
            f"{function.__name__}.at takes {'a' if b is None else 'no'} second operand"
        )
    if writable("the first argument", a)._dtype in DOUBLES:
        method = getattr(np, function.__name__).at
        in_doubles(f"{function.__name__}.at", method, a, indices, *[b] * (b is not None))
        return
    if getattr(indices, "dtype", None) == xp.bool and not np.ndim(b):
        # A mask names no place twice.
        chosen = xp.zeros(a.shape, dtype=xp.bool)
        chosen[indices] = True
        a[...] = xp.where(chosen, to_array(function(a, *[b] * (b is not None)), a._dtype), a)
        return
    numbers = xp.arange(a.size, dtype=xp.int32 if a.size < 2**31 else xp.int64)
    places = xp.reshape(numbers, a.shape)[indices]
    operands = []
    if b is not None:
        # Doubles and Python's numbers are rounded to a floating target first.
        is_loose = a._dtype.kind in "fc" and (has_double([b]) or not hasattr(b, "dtype"))
        b = to_array(b, a._dtype) if is_loose else as_operand(b)
        b = to_array(b, np.dtype(xp.result_type(a, b)))
        operands = [xp.reshape(xp.broadcast_to(b, places.shape), (-1,))]
    if places.size:
        flat = depositing.applied(
            function, xp.reshape(a, (-1,)), xp.reshape(places, (-1,)), *operands
        )
        a[...] = xp.reshape(flat, a.shape)


def _prepared(function: Function, array: Any, dtype: Any) -> Any:
    """The array in the dtype in which a function goes through it."""
    x = as_array(array)
    if dtype is not None:
        return to_array(x, as_dtype(dtype))
    if function.__name__ in _RUNNING:
        return to_array(x, accumulator(x._dtype))
    nothing = xp.empty(0, dtype=x.dtype)
    return to_array(x, function(nothing, nothing)._dtype)


def reduce(
    function: Function,
    array: Any,
    /,
    axis: Any = 0,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    name, x = function.__name__, _prepared(function, array, dtype)
    axes = as_axes(None if not x.ndim and axis in (0, -1) else axis, x.ndim)
    shape, count = reduced(x.shape, axes, keepdims), math.prod(x.shape[n] for n in axes)
    if len(axes) > 1 and name not in ASSOCIATIVE:
        raise ValueError(f"{name} depends on the order, so it can reduce only one axis")
    identity = getattr(np, name).identity
    start = identity if initial is None else initial
    if start is None and (where is not True or not count):
        raise ValueError(f"{name} has no identity, so this reduction needs initial=")
    if where is not True:
        if identity is None and name not in ASSOCIATIVE:
            raise TypeError(f"{name}.reduce takes no where=")
        left_out = _single(start if identity is None else identity, x)
        x = xp.where(xp.broadcast_to(where, x.shape), x, left_out)
    if not count:
        result = xp.full(shape, _single(start, x))
    else:
        first = None if initial is None else _single(initial, x)
        result = xp.reshape(_folded(function, x, axes, first), shape)
    return result if out is None else stored(out, result, "unsafe")


def _single(value: Any, like: Any) -> Any:
    # The identity of `bitwise_and` is -1 for unsigned integers too.
    return to_array(as_array(value), like._dtype)


def _folded(function: Function, x: Any, axes: tuple[int, ...], first: Any) -> Any:
    if (whole := _WHOLE.get(name := function.__name__)) is not None:
        x = whole(x, axis=axes, **{"dtype": x.dtype} if name in _RUNNING else {})
        return x if first is None else function(first, x)
    kept = [n for axis, n in enumerate(x.shape) if axis not in axes]
    rows = xp.moveaxis(x, axes, tuple(range(len(axes))))
    rows = xp.reshape(rows, (math.prod(rows.shape[: len(axes)]), *kept))
    while name in ASSOCIATIVE and (half := len(rows) // 2):
        rows = xp.concat([function(rows[:half], rows[half : 2 * half]), rows[2 * half :]])
    return to_array(functools.reduce(function, rows, *[first] * (first is not None)), copy=True)


def accumulate(
    function: Function, array: Any, /, axis: int = 0, dtype: Any = None, out: Any = None
) -> Any:
    name, x = function.__name__, _prepared(function, array, dtype)
    if not x.ndim:
        raise TypeError("a 0-d array has no axis to accumulate along")
    axis = as_axis(axis, x.ndim)
    if name in _RUNNING:
        x = _RUNNING[name](x, axis=axis, dtype=x.dtype)
    elif name in ASSOCIATIVE or not x.size:
        x = to_array(x, copy=True)
        for gap in depositing.doublings(x.shape[axis]):
            later, earlier = x[along(axis, slice(gap, None))], x[along(axis, slice(-gap))]
            x = xp.concat([x[along(axis, slice(gap))], function(earlier, later)], axis=axis)
    else:
        x = xp.stack(list(itertools.accumulate(xp.unstack(x, axis=axis), function)), axis=axis)
    return x if out is None else stored(out, x, "unsafe")
