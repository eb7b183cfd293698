"""Statistical functions."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

import mlx.core as mx

from ..._values.errors import warn
from ._core._array import Array, wrap
from ._core._complex import divide_by_scalar
from ._core._convert import as_array, to_array, to_mlx
from ._core._dispatch import routed
from ._core._dtypes import TO_MLX, DType, accumulator, as_dtype, float16, float32, floating, working
from ._core._operate import unary
from ._core._shapes import Axes, as_axes, as_axis, reduced
from ._core._styles import numpy_style
from ._core._summation import total, widened
from ._core._window import copied, reduction_of
from ._elementwise import sqrt, square

P = ParamSpec("P")

# NumPy's words, since programs filter warnings by them.
NO_FREEDOM, _EMPTY = "Degrees of freedom <= 0 for slice", "Mean of empty slice"


def _along_a_vector(scan: Callable[P, Array]) -> Callable[P, Array]:
    """A 0-d array counts as a vector, which for doubles the NumPy namespace does not see to."""

    @wraps(scan)
    def call(x: Any, /, **options: Any) -> Array:
        function: Callable[..., Array] = scan
        return function(as_array(x)[None] if getattr(x, "shape", None) == () else x, **options)

    return call  # type: ignore[return-value]


@numpy_style
@_along_a_vector
@routed
def cumulative_prod(
    x: Array,
    /,
    *,
    axis: int | None = None,
    dtype: DType | None = None,
    include_initial: bool = False,
) -> Array:
    """The running product along an axis."""
    return _scan(mx.cumprod, 1, x, axis, dtype, include_initial)


@numpy_style
@_along_a_vector
@routed
def cumulative_sum(
    x: Array,
    /,
    *,
    axis: int | None = None,
    dtype: DType | None = None,
    include_initial: bool = False,
) -> Array:
    """The running sum along an axis."""
    return _scan(mx.cumsum, 0, x, axis, dtype, include_initial)


@numpy_style
@routed
def max(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The largest element; NaN if any is."""
    return _extreme(mx.max, x, axis, keepdims)


@numpy_style
@routed
def mean(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The arithmetic mean. Integers give float32."""
    axes = as_axes(axis, x.ndim)
    if not all(x.shape[i] for i in axes):
        warn(_EMPTY, RuntimeWarning)
    if x._dtype.kind in "iu" and x.itemsize >= 4:
        return integer_total(x, axes, keepdims) / float(math.prod(x.shape[i] for i in axes))
    data = to_mlx(x, floating(x._dtype))
    return wrap(_mean(data, axes, keepdims).astype(data.dtype))


@numpy_style
@routed
def min(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The smallest element; NaN if any is."""
    return _extreme(mx.min, x, axis, keepdims)


@numpy_style
@routed
def prod(
    x: Array, /, *, axis: Axes = None, dtype: DType | None = None, keepdims: bool = False
) -> Array:
    """The product. Integers are multiplied in 64 bits unless `dtype` says otherwise."""
    data = _to_accumulate(x, dtype)
    product = mx.prod(widened(data), as_axes(axis, x.ndim), bool(keepdims))
    return wrap(reduction_of(data, product.astype(data.dtype)))


@numpy_style
def std(
    x: Array, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False
) -> Array:
    """The standard deviation."""
    x = to_array(x)
    wide = to_array(above_least(x, axis), working(x._dtype))
    variance = var(wide, axis=axis, correction=correction, keepdims=keepdims)
    return narrowed(sqrt(variance), x)


@numpy_style
@routed
def sum(
    x: Array, /, *, axis: Axes = None, dtype: DType | None = None, keepdims: bool = False
) -> Array:
    """The sum. Integers are added in 64 bits unless `dtype` says otherwise."""
    data = _to_accumulate(x, dtype)
    return wrap(reduction_of(data, total(data, as_axes(axis, x.ndim), keepdims).astype(data.dtype)))


@numpy_style
def var(
    x: Array, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False
) -> Array:
    """The variance: the squared deviations, summed and divided by ``N - correction``."""
    given = to_array(x)
    x = to_array(above_least(given, axis), float32 if given._dtype is float16 else None)
    freedom = math.prod(x.shape[i] for i in as_axes(axis, x.ndim)) - float(correction)
    if freedom <= 0:
        warn(NO_FREEDOM, RuntimeWarning)
    deviations = (
        x - mean(x, axis=axis, keepdims=True) if x.size else to_array(x, floating(x._dtype))
    )
    # The standard makes this NaN when no degree of freedom is left; NumPy gives infinity.
    squares = sum(squared_size(deviations), axis=axis, keepdims=keepdims)
    return narrowed(squares / (freedom if freedom > 0 else math.nan), given)


def integer_total(x: Array, axes: tuple[int, ...], keepdims: bool) -> Array:
    """The sum as float32, rounded once so that large terms can cancel. The stream is set."""
    exact = total(to_mlx(x, accumulator(x._dtype)), axes, keepdims).astype(mx.float32)
    if x.itemsize < 8:
        return wrap(exact)
    rough = total(to_mlx(x, float32), axes, keepdims)
    return wrap(mx.where(mx.abs(rough) < 2.0**62, exact, rough))  # Further out, it may overflow.


def above_least(x: Array, axis: Axes = None) -> Array:
    """For what depends on differences alone: float32 would lose those between large integers."""
    if x._dtype.kind not in "iu" or x.itemsize < 4 or not x.size:
        return x
    return to_array(x - min(x, axis=axis, keepdims=True), as_dtype(f"u{x.itemsize}"))


def narrowed(result: Array, like: Array) -> Array:
    """What was computed in float32 for the sake of a float16 array, as float16 again."""
    return to_array(result, float16) if like._dtype is float16 else result


def squared_size(x: Array) -> Array:
    if x._dtype.kind != "c":
        return square(x)
    return square(unary("real", x)) + square(unary("imag", x))  # Views would take more steps.


def _to_accumulate(x: Array, dtype: DType | None) -> mx.array:
    return to_mlx(x, accumulator(x._dtype) if dtype is None else dtype)


def _mean(data: mx.array, axes: tuple[int, ...], keepdims: bool) -> mx.array:
    sums, count = total(data, axes, keepdims), float(math.prod(data.shape[i] for i in axes))
    by_parts = divide_by_scalar(sums, count)
    return sums / count if by_parts is None else by_parts


def _extreme(find: Callable[..., mx.array], x: Array, axis: Axes, keepdims: bool) -> Array:
    axes = as_axes(axis, x.ndim)
    if any(not x.shape[i] for i in axes):
        raise ValueError(f"an empty axis has no extreme, and the shape is {x.shape}")
    if not x.size:
        return wrap(mx.zeros(reduced(x.shape, axes, keepdims), TO_MLX[x._dtype]))
    data = x._mlx()
    return wrap(reduction_of(data, find(data, axes, bool(keepdims))))


def _scan(
    scan: Callable[..., mx.array],
    initial: int,
    x: Array,
    axis: int | None,
    dtype: DType | None,
    include_initial: bool,
) -> Array:
    if axis is None and x.ndim > 1:
        raise ValueError(f"an array of shape {x.shape} needs an axis to accumulate along")
    data = mx.reshape(_to_accumulate(x, dtype), x.shape or (1,))
    axis = as_axis(axis or 0, data.ndim)
    if data.shape[axis] == 1:  # Metal would go by the stride of this axis, which can be negative.
        data = copied(data)
    elif data.size:  # Metal's scans have no guard for empty input.
        data = scan(widened(data), axis).astype(data.dtype)
        if x._held is None:  # Metal may scan a slice in place, in all the memory of its base.
            data = copied(data)
    if include_initial:
        first = mx.full(reduced(data.shape, (axis,), keepdims=True), initial, data.dtype)
        data = mx.concatenate([first, data], axis)
    return wrap(data)
