"""Taking the parameters of a distribution, and checking them as NumPy does.

A parameter is a Python number, a NumPy array of 64 bits or an array on the device. One that came
from the host stays there until it is used: checking it is no wait, and ``1 - p`` keeps its digits.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import mlx.core as mx
import numpy as np

from .._core._array import Array
from .._core._convert import to_array
from .._core._dtypes import DOUBLES, float32, int64
from .._core._host_route import refuse_masked
from .._core._shapes import Shape, as_shape, common_shape
from .._numpy.common import known, setting, stored, writable, xp

P = ParamSpec("P")
R = TypeVar("R")


def drawing(method: Callable[P, R]) -> Callable[P, R]:
    """A method that keeps the infinities and NaNs on its way to itself.

    As in NumPy, a single value is a scalar, unless ``size=()`` asks for a 0-d array.
    """
    names = list(inspect.signature(method).parameters)

    @wraps(method)
    def draw(*args: Any, **options: Any) -> Any:
        with np.errstate(all="ignore"):
            result = method(*args, **options)
        given = dict(zip(names, args, strict=False)) | options
        if not isinstance(result, Array) or given.get("out") is not None:
            return result
        if result.shape:
            return result._as_owner()
        return result[()] if given.get("size") is None else result[...]

    return draw


def _has_array(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return not set(map(type, value)) <= {int, float} and any(map(_has_array, value))
    return isinstance(value, Array | mx.array)


def located(value: Any) -> Any:
    """An array on the device, or else one of NumPy's, in its own dtype."""
    if _has_array(value):
        value = to_array(value)
        return setting("a parameter", value) if value._dtype in DOUBLES else value
    refuse_masked(value)
    return np.asarray(value)


def real(value: Any) -> Any:
    if type(value) in (float, int) or isinstance(value, np.integer | np.floating | np.bool):
        return float(value)
    array = located(value)
    if array.dtype.kind == "O":
        return array.astype(np.float64) if array.ndim else float(array.item())
    if array.dtype.kind not in "biuf":
        raise TypeError(f"a parameter must be real, and this one is {array.dtype}")
    return to_array(array, float32) if isinstance(array, Array) else array.astype(np.float64)


def whole(value: Any) -> Any:
    """Python's floats are truncated, and an array of floats is refused, as in NumPy."""
    array = located(value)
    if hasattr(value, "dtype") and array.ndim and not np.can_cast(np.dtype(array.dtype), int64):
        raise TypeError(f"a count must fit in int64, and this one is {array.dtype}; cast it first")
    if array.dtype.kind not in "biufO":
        raise TypeError(f"a count must be an integer, and this one is {array.dtype}")
    if isinstance(array, Array):
        return to_array(array, int64)
    # From Python's numbers, NumPy refuses what does not fit.
    fitted = array.astype(int64) if array.dtype.kind in "bi" else np.array(array.tolist(), int64)
    return int(fitted) if isinstance(value, int | float | np.generic) else fitted


def shape_of(size: Any, *parameters: Any) -> Shape:
    shapes = [getattr(x, "shape", ()) for x in parameters]
    shape = common_shape(*shapes) if size is None else as_shape(size)
    if shape is None or common_shape(shape, *shapes) != shape:
        raise ValueError(f"parameters of the shapes {shapes} do not broadcast to size={size}")
    return shape


def reals(size: Any, *values: Any) -> tuple[Any, ...]:
    """The shape of a draw, and then its parameters."""
    parameters = [real(x) for x in values]
    return shape_of(size, *parameters), *parameters


def on_device(x: Any) -> Any:
    """An array of float32, int64 or booleans."""
    if isinstance(x, Array):
        return x
    x = np.asarray(x)
    return to_array(x, float32 if x.dtype.kind == "f" else None)


def operand(x: Any) -> Any:
    """The same, but that a Python number stays one."""
    return x if type(x) is float else on_device(x)


def together(*parameters: Any) -> tuple[Any, ...]:
    """The namespace in which to compute with all of these, and then each as an array of it."""
    if any(isinstance(x, Array) for x in parameters):
        return xp, *map(on_device, parameters)
    return np, *map(np.asarray, parameters)


def anywhere(condition: Any) -> bool:
    """For an array on the device this waits. Under `mx.compile` it is false."""
    if isinstance(condition, Array):
        return bool(known(xp.any(condition)))
    return condition if type(condition) is bool else bool(condition.any())


def refuse(condition: Any, rule: str) -> None:
    if anywhere(condition):
        raise ValueError(rule)


def not_negative(**parameters: Any) -> None:
    """NaN passes and -0.0 does not."""
    for name, value in parameters.items():
        m, x = together(value)
        refuse(m.signbit(x) & (x == x), f"{name} cannot be negative")


def positive(**parameters: Any) -> None:
    """NaN passes."""
    for name, x in parameters.items():
        refuse(x <= 0, f"{name} must be positive")


def probability(name: str, x: Any) -> None:
    refuse((x < 0) | (x > 1) | (x != x), f"{name} must be from 0 to 1")


def filled(
    draw: Callable[[Shape, Any], Any], size: Any, dtype: Any, out: Any, *parameters: Any
) -> Any:
    """``draw(shape, dtype)``, for a method that has the options `dtype` and `out`."""
    if out is not None:
        writable("out", out)
        size, dtype = out.shape if size is None else size, out.dtype if dtype is None else dtype
    dtype = xp.dtype(float32 if dtype is None else dtype)
    if dtype not in (xp.float32, xp.float64):
        raise TypeError(f"dtype must be float32 or float64, not {dtype}")
    shape = shape_of(size, *parameters)
    if out is None:
        return draw(shape, dtype)
    if out.dtype != dtype:
        raise TypeError(f"out must be of {dtype}, and is of {out.dtype}")
    refuse(out.shape != shape, f"out must have the shape {shape}, and has {out.shape}")
    return stored(out, draw(shape, dtype), "no")
