"""Turning what callers pass into arrays, scalars and MLX values."""

from __future__ import annotations

import copy as copying
import math
import numbers
from collections.abc import Sequence
from typing import Any

import mlx.core as mx
import numpy as np
from numpy.typing import NDArray

from ...._values.errors import warn
from . import _compiler, _engine, _host_route, _pending
from ._array import Array, Operand, adopt, blank, hold, wrap
from ._array_likes import as_numbers, computes_for_itself
from ._dtypes import (
    DEFAULTS,
    DOUBLES,
    FROM_MLX,
    TO_MLX,
    DType,
    Scalar,
    as_dtype,
    float32,
    float64,
    int64,
    promote_all,
    uint64,
)
from ._orders import following, has_turned
from ._shapes import as_shape
from ._sizes import LARGE, checked_bytes
from ._styles import beyond
from ._window import copied

_OPERANDS = (
    Array,
    int,
    float,
    complex,
    np.number,
    np.bool,
    np.ndarray,
    mx.array,
    list,
    tuple,
    range,
)
_PYTHON_SCALARS = frozenset((bool, int, float, complex))


def to_array(obj: Any, dtype: DType | None = None, copy: bool | None = None) -> Array:
    """`asarray`, with its dtype already checked."""
    if type(obj) is not Array and isinstance(obj, mx.array):
        obj = _from_mlx(obj, dtype, copy)
        if copy and type(obj) is Array:
            # At once, since NumPy can write to the caller's array behind a lazy copy's back.
            obj, copy = duplicate(obj), None
            if not _engine.is_traced(obj._held):
                _engine.evaluate(obj._held)
    if type(obj) is Array:
        if dtype is None or dtype is obj._dtype:
            return duplicate(obj) if copy else obj
        if copy is False:
            raise ValueError(f"copy=False, but a copy is needed to turn {obj._dtype} into {dtype}")
        return cast(obj, dtype)
    if copy is False:
        # On a Mac, a lazy graph would otherwise see later writes to the caller's memory.
        raise ValueError("copy=False, but host data is always copied into the MLX namespace")
    if isinstance(obj, list | tuple | range) or type(obj) in _PYTHON_SCALARS:
        return _from_python(obj, dtype)
    _host_route.refuse_masked(obj)
    values = np.asarray(obj)
    if values.dtype.kind not in "biufc" and (dtype is None or not isinstance(obj, np.ndarray)):
        raise TypeError(f"cannot make an array of numbers from {_describe(obj)}")
    return _upload(values, as_dtype(values.dtype) if dtype is None else dtype)


def from_host(values: NDArray[Any], dtype: DType | None = None) -> Array:
    """An independent array with these values."""
    dtype = as_dtype(values.dtype) if dtype is None else dtype
    if values.dtype.kind == "c" and dtype.kind in "iuf":
        _warn_of_lost_imaginary_part()
        values = values.real
    with np.errstate(all="ignore"):
        if dtype in DOUBLES:
            return hold(np.array(values, dtype=dtype, order="C"), dtype)
        if not 0 < values.size * dtype.itemsize < LARGE:
            checked_bytes(as_shape(values.shape), dtype.itemsize)
        # MLX takes only aligned, native, forward-strided data. `mx.array` always copies it, while
        # `mx.asarray` may keep the caller's memory, and may read its bits as the new dtype.
        if values.dtype.kind == "b":  # Any byte but 0 is true, and MLX computes with the byte.
            values = np.asarray(values.view(np.uint8) != 0)
        packed = np.require(values, dtype, ["C", "A", "E"])
        # NumPy calls any stride contiguous on an axis of length 1 or in an empty array, and MLX
        # does not. Going through one axis resets those strides without a copy.
        return adopt(_constant(packed.ravel().reshape(packed.shape)), dtype)


def duplicate(x: Array) -> Array:
    if x._dtype in DOUBLES:
        return _upload(x._held, x._dtype)
    with _engine.lock, mx.stream(_engine.stream):
        return wrap(copied(x._mlx()), x._dtype)._taken_from(x)


def laid_out_like(source: Any, new: Array) -> Array:
    """A new array of the same shape as `source`, with its axes in the same order in memory."""
    if new.ndim < 2 or new is source or not isinstance(source, Array | np.ndarray):
        return new
    is_in_mlx = type(source) is Array and source._dtype not in DOUBLES
    steps = source._layout().places.strides if is_in_mlx else source.strides  # type: ignore[union-attr]
    sizes = [abs(step) for step in steps if step]
    if sizes == sorted(sizes, reverse=True):
        return new
    return beyond("shaping").in_order(new, "K", like=source)  # type: ignore[no-any-return]


def as_scalar(x: Array) -> Array:
    """The scalar that has the value of a 0-d array. Any other array is returned itself."""
    return x if x.shape or x._is_scalar else duplicate(x)


def cast(x: Array, dtype: DType) -> Array:
    """A new array with the values of `x` in another dtype."""
    if x._dtype in DOUBLES or dtype in DOUBLES:
        if dtype in DOUBLES:
            _host_route.enter_for_doubles("astype")
        new = from_host(_host_route.values_of(x, "astype"), dtype)
    else:
        with _engine.lock, mx.stream(_engine.stream):
            new = wrap(to_mlx(x, dtype), dtype)
    return following(new, (x,)) if has_turned((x,)) else new


def as_operand(value: Any) -> Operand:
    """An array or a Python scalar. A double of NumPy's counts as one of those, and brings none."""
    if type(value) is Array or type(value) in _PYTHON_SCALARS:
        return value  # type: ignore[no-any-return]
    if isinstance(value, np.number) and value.dtype in TO_MLX:
        scalar = blank(Array)
        scalar._dtype = dtype = FROM_MLX[TO_MLX[value.dtype]]
        scalar._held = as_scalar_array(value.item(), dtype)
        return scalar
    return untyped(value)


def untyped(value: Any) -> Operand:
    """The same where nothing is promoted, so that any scalar of NumPy's can be a Python one."""
    if type(value) is Array or type(value) in _PYTHON_SCALARS:
        return value  # type: ignore[no-any-return]
    if isinstance(value, np.bool):
        return bool(value)
    if isinstance(value, int | np.integer):
        return int(value)
    if isinstance(value, float | np.floating):
        return float(value)
    if isinstance(value, complex | np.complexfloating):
        return complex(value)
    return to_array(value)


def as_array(value: Any) -> Any:
    """A float64 scalar of NumPy's counts as a Python one here too, so that it brings no double."""
    return value if type(value) is Array else to_array(as_operand(value))


def python_floats(given: Any) -> NDArray[Any] | None:
    """A sequence's values before they are rounded, if it holds Python's floats and no arrays."""
    if not isinstance(given, list | tuple):
        return None
    classes: set[type] = set()
    dtypes: set[DType] = set()
    _survey(given, classes, dtypes, 0)
    return None if dtypes or complex in classes else np.array(given, float64)


def to_host(value: Any, name: str) -> Any:
    """An argument for NumPy: the same, with each array in it replaced by its values."""
    if type(value) is not Array and isinstance(value, mx.array):
        value = to_array(value)
    if type(value) is Array:
        values = _host_route.values_of(value, name)
        # A result may be a view of these, and no write through a view may reach a scalar.
        return values if values.ndim or not value._is_scalar else values.copy()
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(to_host(x, name) for x in value)
    _host_route.refuse_masked(value)
    return value


def for_operator(value: Any) -> Any:
    """An operand as an operator takes it, or None to leave the operator to that object's class."""
    if isinstance(value, _OPERANDS):
        return None if type(value) is np.matrix else value  # Its * is the matrix product.
    return None if computes_for_itself(value) else as_numbers(value)


def unrounded(given: Any, ready: Any) -> Any:
    """A converted argument for work in doubles, in which Python floats must not be float32."""
    if ready is given:
        return ready
    if isinstance(ready, list):
        return list(map(unrounded, given, ready))
    was_python = isinstance(given, list | tuple | float | complex)
    if was_python and isinstance(ready, Array) and ready._dtype.kind in "fc":
        return to_array(given, promote_all(ready._dtype, float64))
    return ready


def beside_doubles(given: Sequence[Any]) -> list[Array]:
    """An array for each, in which Python's floats are doubles if any other is."""
    arrays = list(map(to_array, given))
    is_double = any(x._dtype in DOUBLES for x in arrays)
    return unrounded(given, arrays) if is_double else arrays


def common_dtype(*operands: Operand) -> DType:
    members: list[Any] = [x._dtype if type(x) is Array else type(x) for x in operands]
    return promote_all(*members)


def to_mlx(x: Operand, dtype: DType) -> mx.array:
    """An operand's values in a dtype that MLX has. The caller has set the stream."""
    if not isinstance(x, Array):
        return as_scalar_array(x, dtype)
    if x._dtype in DOUBLES:
        return cast(x, dtype)._mlx()
    return x._mlx() if x._dtype is dtype else converted(x._mlx(), dtype)


def converted(data: mx.array, dtype: DType) -> mx.array:
    kind = FROM_MLX[data.dtype].kind
    if dtype.itemsize > data.itemsize:
        checked_bytes(data.shape, dtype.itemsize)
    if kind in "fc" and dtype.kind in "biu":
        data = mx.stop_gradient(data)  # MLX would pass a gradient straight through the rounding.
    if kind == "c" and dtype.kind != "c":
        if dtype.kind == "b":
            return mx.not_equal(data, 0)
        _warn_of_lost_imaginary_part()
        data = mx.real(data)
    return data.astype(TO_MLX[dtype])


def as_scalar_array(value: Scalar, dtype: DType) -> mx.array:
    if dtype is float32 and type(value) is float and value:
        return mx.array(value)
    if type(value) is int and 0 <= value < 128 and dtype.kind in "iuf":
        return mx.array(value, TO_MLX[dtype])
    # NumPy refuses an integer that does not fit, where MLX wraps it or fails on one past 2**63.
    with np.errstate(over="ignore"):
        return _constant(np.array(value, dtype=dtype))


def _constant(values: NDArray[Any]) -> mx.array:
    if values.size == 1 and values.dtype.kind in "fc":
        value = values.item()
        if type(value) is complex or (value == 0 and math.copysign(1, value) < 0):
            return _compiler.unprinted(values)
    return mx.array(values)


def _from_mlx(data: mx.array, dtype: DType | None, copy: bool | None) -> Any:
    if data.dtype == mx.float64:
        _host_route.refuse_traced(data, "asarray of float64")
        return _engine.host_view(data)
    # A separate Python object, because assigning to the caller's changes that object in place.
    data = copying.copy(data)
    if data.dtype == mx.bfloat16 and dtype is not None and copy is not False:
        data = data.astype(mx.float32, stream=_engine.stream)
    own = as_dtype(data.dtype)
    _pending.admit(data)
    return wrap(data, own)


def _from_python(obj: Any, dtype: DType | None) -> Array:
    """An array from a scalar or nested sequences, whose Python floats count as float32."""
    classes: set[type] = set()
    dtypes: set[DType] = set()
    _survey([obj], classes, dtypes, 0)
    if dtype is None:
        found = [*dtypes, *(DEFAULTS[cls] for cls in classes & _PYTHON_SCALARS)]
        dtype = promote_all(*found) if found else float32
        if dtype is int64 and not dtypes:
            try:
                return from_host(np.asarray(obj, dtype=int64))
            except OverflowError:
                dtype = uint64
    if classes & {Array, mx.array}:
        if dtype not in DOUBLES:
            with _engine.lock, mx.stream(_engine.stream):
                return wrap(_stacked(obj, dtype), dtype)
        obj = to_host(obj, "asarray of doubles")
    with np.errstate(over="ignore"):
        return _upload(np.asarray(obj, dtype=dtype), dtype)


def _survey(items: Sequence[Any], classes: set[type], dtypes: set[DType], depth: int) -> None:
    """Collect the classes of the leaves, and the dtypes of those that have one."""
    if depth > 64:
        raise ValueError("the sequence is nested more than 64 deep, or contains itself")
    present = {int} if isinstance(items, range) else set(map(type, items))
    classes |= present
    if present <= _PYTHON_SCALARS:
        return
    for item in items:
        if isinstance(item, list | tuple | range):
            _survey(item, classes, dtypes, depth + 1)
        elif isinstance(item, Array | mx.array | np.ndarray | np.number | np.bool):
            _host_route.refuse_masked(item)
            dtypes.add(as_dtype(item.dtype))
        elif isinstance(item, int | float | complex):
            classes.add(type(as_operand(item)))
        elif isinstance(item, numbers.Number):  # Such as a Fraction.
            classes.add(float)
        else:
            dtypes.add(to_array(item)._dtype)


def _stacked(obj: Any, dtype: DType) -> mx.array:
    """Join nested arrays on the device, so that nothing waits and traces carry on."""
    if not isinstance(obj, list | tuple) or not obj:
        return to_array(obj, dtype)._mlx()
    parts = [_stacked(item, dtype) for item in obj]
    if len(shapes := {part.shape for part in parts}) > 1:
        raise ValueError(f"the sequence is ragged: its items have the shapes {sorted(shapes)}")
    return mx.stack(parts) if len(parts) > 1 else copied(mx.stack(parts))


def _upload(values: NDArray[Any], dtype: DType) -> Array:
    if dtype in DOUBLES:
        _host_route.check_allowed(f"a new {dtype} array", _host_route.DOUBLE_PRECISION)
    return from_host(values, dtype)


def _describe(obj: Any) -> str:
    return f"{obj.dtype} data" if isinstance(obj, np.ndarray) else f"a {type(obj).__name__!r}"


def _warn_of_lost_imaginary_part() -> None:
    warn(
        "casting complex values to real discards the imaginary part; take xp.real first",
        np.exceptions.ComplexWarning,
    )
