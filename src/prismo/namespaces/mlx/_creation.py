"""Creation functions. The defaults are float32, complex64 and int64."""

from __future__ import annotations

import math
import operator
from typing import Any, Literal

import mlx.core as mx
import numpy as np

from ..._values.device import Device
from ._core import _engine, _ramps
from ._core._array import Array, Operand, wrap
from ._core._complex import join
from ._core._convert import (
    as_operand,
    beside_doubles,
    common_dtype,
    laid_out_like,
    to_array,
    to_mlx,
    untyped,
)
from ._core._dispatch import routed
from ._core._dtypes import DOUBLES, TO_MLX, DType, as_dtype, fits, float32, int64
from ._core._host_route import values_of
from ._core._shapes import Shape, as_shape
from ._core._styles import beyond, numpy_style
from ._core.interop import DLDeviceType
from ._manipulation import broadcast_to, reshape


@numpy_style
@routed
def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Array:
    """Evenly spaced values from `start` up to, and without, `stop`."""
    if dtype is None and (double := _double_among(start, stop, step)):
        return arange(start, stop, step, dtype=double)
    first, end, step = map(_number, (0, start, step) if stop is None else (start, stop, step))
    if step == 0:
        raise ZeroDivisionError("arange needs a step other than 0")
    if all(isinstance(value, int) for value in (first, end, step)):
        length = -((first - end) // step)
        dtype = int64 if dtype is None else dtype
    elif math.isfinite(steps := (end - first) / step):
        # The ratio is 0 for an infinite step, which still leaves the first value.
        length = math.ceil(steps) or int((end - first) * step > 0)
    else:
        raise ValueError(f"arange from {first} to {end} by {step} has no finite length")
    (length,) = as_shape(max(length, 0))
    dtype = float32 if dtype is None else dtype
    if dtype.kind == "b":
        if length > 2:
            raise TypeError(f"arange cannot count to {length} in booleans")
        return to_array([first, first + step][:length], dtype)
    if dtype.kind in "fc":
        return wrap(_ramps.floats(first, step, length).astype(TO_MLX[dtype]))
    # As in NumPy, the first two values are cut to integers, and they set the step.
    first, second = int(first), int(first + step) if length > 1 else int(first)
    if length and not (fits(first, dtype) and fits(second, dtype)):
        raise OverflowError(f"arange from {first} by {step} does not fit in {dtype}")
    result = wrap(_ramps.integers(first, second - first, length).astype(TO_MLX[dtype]))
    last = first + (second - first) * max(length - 1, 0)
    return result._within(*sorted((first, last))) if fits(last, dtype) else result


@numpy_style
def asarray(
    obj: Any,
    /,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
    copy: bool | None = None,
) -> Array:
    """Convert to an array. Python floats give float32, but float64 data stays float64.

    Host data is always copied, so ``copy=False`` raises `ValueError` for it.
    """
    _engine.check_device(device)
    copy = None if copy is None else bool(copy)
    if copy is None and type(obj) is Array and obj._is_scalar:
        copy = True
    result = to_array(obj, None if dtype is None else as_dtype(dtype), copy)
    return result if result is obj else laid_out_like(obj, result)._as_true_array()


@numpy_style
def empty(shape: int | Shape, *, dtype: DType | None = None, device: Device | None = None) -> Array:
    """An array whose values are unspecified."""
    return zeros(shape, dtype=dtype, device=device)


@numpy_style
def empty_like(x: Array, /, *, dtype: DType | None = None, device: Device | None = None) -> Array:
    """An array like `x` whose values are unspecified."""
    return zeros_like(x, dtype=dtype, device=device)


@numpy_style
@routed
def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Array:
    """A matrix with ones on diagonal `k` and zeros elsewhere."""
    rows, columns = as_shape((n_rows, n_rows if n_cols is None else n_cols))
    # `mx.eye` scatters, which Metal cannot do for 64-bit elements.
    ones = mx.equal(*_diagonal_numbers(rows, columns, k))
    return wrap(ones.astype(TO_MLX[float32 if dtype is None else dtype]))


def from_dlpack(x: object, /, *, device: Device | None = None, copy: bool | None = None) -> Array:
    """Import an array through DLPack. Data from outside MLX is always copied."""
    source: Any = x
    if isinstance(source, Array | mx.array):
        return asarray(source, device=device, copy=copy)
    if not hasattr(source, "__dlpack_device__"):
        raise AttributeError(f"a {type(x).__name__!r} does not support DLPack; use asarray")
    # An older exporter on the CPU does not know the argument that asks for the CPU.
    on_cpu = source.__dlpack_device__()[0] == DLDeviceType.CPU
    values = np.from_dlpack(source, device=None if on_cpu else "cpu")
    return asarray(values, device=device, copy=copy)


@numpy_style
def full(
    shape: int | Shape,
    fill_value: Operand,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Array:
    """An array filled with a value, which may itself be an array that broadcasts."""
    _engine.check_device(device)
    shape, is_scalar = as_shape(shape), isinstance(fill_value, int | float | complex | np.generic)
    given = (as_operand if dtype is None else untyped)(fill_value) if is_scalar else fill_value
    value = to_array(given, None if dtype is None else as_dtype(dtype))
    if not is_scalar or value._dtype in DOUBLES:
        return to_array(broadcast_to(value, shape), copy=True)._as_true_array()
    return wrap(mx.full(shape, value._held, stream=_engine.stream))._as_true_array()


@numpy_style
def full_like(
    x: Array, /, fill_value: Operand, *, dtype: DType | None = None, device: Device | None = None
) -> Array:
    """An array like `x`, filled with a value."""
    x = to_array(x)
    dtype = x._dtype if dtype is None else dtype
    return laid_out_like(x, full(x.shape, fill_value, dtype=dtype, device=device))


@numpy_style
@routed
def linspace(
    start: complex,
    stop: complex,
    /,
    num: int,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
    endpoint: bool = True,
) -> Array:
    """`num` evenly spaced values from `start` to `stop`."""
    (num,) = as_shape(operator.index(num))
    if np.ndim(start) or np.ndim(stop):
        return beyond("ranges").linspace(start, stop, num, endpoint, dtype=dtype)  # type: ignore[no-any-return]
    if dtype is None and (double := _double_among(start, stop)):
        return linspace(start, stop, num, dtype=double, endpoint=endpoint)
    first, last = _number(start), _number(stop)
    data = _ramps.between(first.real, last.real, num, endpoint)
    if isinstance(first, complex) or isinstance(last, complex):
        data = join(data, _ramps.between(first.imag, last.imag, num, endpoint))
    elif dtype is not None and dtype.kind in "iu":
        data = _ramps.integers_between(first, last, num, endpoint)
        return wrap(data.astype(TO_MLX[dtype]))
    return to_array(wrap(data), dtype)


@numpy_style
def meshgrid(*arrays: Array, indexing: Literal["xy", "ij"] = "xy") -> tuple[Array, ...]:
    """Coordinate arrays for the grid that these vectors span."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f"indexing is 'xy' or 'ij', not {indexing!r}")
    vectors = beside_doubles(arrays)
    axes = list(range(len(vectors)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    shape = tuple(vectors[axis].size for axis in axes)
    return tuple(
        full(shape, reshape(x, (x.size,) + (1,) * (len(shape) - 1 - axis)))
        for x, axis in zip(vectors, axes, strict=True)
    )


@numpy_style
def ones(shape: int | Shape, *, dtype: DType | None = None, device: Device | None = None) -> Array:
    """An array of ones."""
    return full(shape, 1.0, dtype=dtype, device=device)


@numpy_style
def ones_like(x: Array, /, *, dtype: DType | None = None, device: Device | None = None) -> Array:
    """An array of ones like `x`."""
    return full_like(x, 1, dtype=dtype, device=device)


@numpy_style
@routed
def tril(x: Array, /, *, k: int = 0) -> Array:
    """Each matrix with zeros above diagonal `k`."""
    return _triangle(x, k, mx.less_equal)


@numpy_style
@routed
def triu(x: Array, /, *, k: int = 0) -> Array:
    """Each matrix with zeros below diagonal `k`."""
    return _triangle(x, k, mx.greater_equal)


@numpy_style
def zeros(shape: int | Shape, *, dtype: DType | None = None, device: Device | None = None) -> Array:
    """An array of zeros."""
    return full(shape, 0.0, dtype=dtype, device=device)


@numpy_style
def zeros_like(x: Array, /, *, dtype: DType | None = None, device: Device | None = None) -> Array:
    """An array of zeros like `x`."""
    return full_like(x, 0, dtype=dtype, device=device)


def _double_among(*ends: Any) -> DType | None:
    """The dtype of a range, if one of the scalars that describe it is a double of ours."""
    if any(type(end) is Array and end._dtype in DOUBLES for end in ends):
        return common_dtype(*(untyped(end) for end in ends if end is not None))
    return None


def _number(value: Any) -> Any:
    """A Python scalar from a scalar of any kind, or from a 0-d array."""
    operand = untyped(value)
    if not isinstance(operand, Array):
        return operand
    values_of(operand, "an array as the end or step of a range")
    return operand._scalar()


def _diagonal_numbers(rows: int, columns: int, k: int) -> tuple[mx.array, mx.array]:
    """Two arrays that compare as the number of each element's diagonal does with `k`."""
    k = min(max(operator.index(k), -rows), columns)
    return mx.arange(columns, dtype=mx.int64), mx.arange(rows, dtype=mx.int64)[:, None] + k


def _triangle(x: Array, k: int, keeps: Any) -> Array:
    if not x.ndim:
        raise ValueError("a 0-d array has no triangle; it needs at least 2 dimensions")
    # As in NumPy, a vector stands for a square matrix of equal rows.
    rows, columns = (x.shape * 2)[-2:]
    return wrap(
        mx.where(keeps(*_diagonal_numbers(rows, columns, k)), x._mlx(), to_mlx(0, x._dtype))
    )
