"""Handing arrays to other code: NumPy, raw MLX and DLPack."""

from __future__ import annotations

import copy as copying
from enum import IntEnum
from typing import Any

import mlx.core as mx
import numpy as np
from numpy.typing import NDArray

from . import _convert, _engine, _pending
from ._array import Array
from ._dtypes import DOUBLES
from ._host_route import check_conversion, values_of


class DLDeviceType(IntEnum):
    CPU = 1
    METAL = 8


# NumPy implements ``ndarray + x`` by calling these ufuncs.
_REFLECTED: dict[np.ufunc, str] = {
    np.add: "__radd__",
    np.subtract: "__rsub__",
    np.multiply: "__rmul__",
    np.divide: "__rtruediv__",
    np.floor_divide: "__rfloordiv__",
    np.remainder: "__rmod__",
    np.power: "__rpow__",
    np.matmul: "__rmatmul__",
    np.bitwise_and: "__rand__",
    np.bitwise_or: "__ror__",
    np.bitwise_xor: "__rxor__",
    np.left_shift: "__rlshift__",
    np.right_shift: "__rrshift__",
    np.equal: "__eq__",
    np.not_equal: "__ne__",
    np.less: "__gt__",
    np.less_equal: "__ge__",
    np.greater: "__lt__",
    np.greater_equal: "__le__",
}
# These of NumPy's functions would leave the work to a method or an attribute of their argument.
_USING_METHODS = frozenset(
    """all amax amin any argmax argmin argpartition argsort around choose clip compress cumprod
    cumsum imag max mean min moveaxis nonzero prod real repeat reshape rollaxis round searchsorted
    squeeze std sum swapaxes take transpose var""".split()
)
_NDARRAY = np.empty(0)


def to_numpy(x: Array | mx.array, copy: bool | None) -> NDArray[Any]:
    if isinstance(x, mx.array) and x.dtype == mx.bfloat16:
        raise TypeError("NumPy has no bfloat16; cast with x.astype(mx.float32) first")
    values = x._host() if isinstance(x, Array) else _engine.host_view(x)
    if copy:
        return np.array(values, order="C")
    # Doubles too, so that code which works on one dtype works on all.
    values = values.view()
    values.flags.writeable = False
    return values


def as_ndarray(x: Array, dtype: Any, copy: bool | None) -> NDArray[Any]:
    check_conversion("numpy.asarray")
    if copy is False:
        return np.asarray(to_numpy(x, False), dtype=dtype, copy=False)
    # SciPy writes to what it gets, and MLX's memory may be shared between arrays.
    return np.array(values_of(x, "conversion to NumPy"), dtype=dtype)


def native(x: Array | mx.array) -> Any:
    if isinstance(x, mx.array):
        return x
    if x._dtype in DOUBLES:
        return x._data
    with _engine.lock, mx.stream(_engine.stream):
        data = x._mlx(any_size=True)
        # This starts the work under the lock, which the caller's own `mx.eval` would not hold.
        _engine.is_traced(data)
        return copying.copy(data)


def finish(x: Array | mx.array | None) -> None:
    """Compute one array, or everything."""
    if x is None:
        _pending.finish()
        mx.synchronize()  # What the caller started with raw MLX.
    elif isinstance(x, mx.array):
        _engine.evaluate(x)
    elif x._dtype not in DOUBLES:
        _engine.evaluate(x._root()._data)


def is_reflected_operator(
    ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: Any
) -> bool:
    is_operator = method == "__call__" and not options and ufunc in _REFLECTED
    return is_operator and isinstance(inputs[0], np.ndarray | np.generic)


def array_ufunc(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: Any) -> Any:
    """An operator with NumPy data on its left stays in MLX. Any other ufunc call is NumPy's."""
    if is_reflected_operator(ufunc, method, inputs, options):
        left: Any = inputs[0]
        # A NumPy scalar arrives as a 0-d array when it is compared.
        if left.ndim == 0 and not _REFLECTED[ufunc].startswith("__r"):
            left = left[()]
        return getattr(inputs[1], _REFLECTED[ufunc])(left)
    written = inputs[:1] if method == "at" else options.get("out", ())
    if any(isinstance(x, Array) for x in written):
        raise TypeError(f"numpy.{ufunc.__name__} cannot write to an array of the MLX namespace")
    options = {key: _host_if_array(value) for key, value in options.items()}
    return getattr(ufunc, method)(*map(_host_if_array, inputs), **options)


def _host_if_array(value: Any) -> Any:
    if not isinstance(value, Array):
        return value
    check_conversion("a NumPy ufunc")
    return values_of(value, "a NumPy ufunc")


def array_function(function: Any, types: Any, args: Any, options: Any) -> Any:
    """NumPy's functions do as they would for any array-like, and give NumPy's arrays."""
    if not all(issubclass(cls, Array | np.ndarray) for cls in types):
        return NotImplemented
    if function in (np.can_cast, np.result_type):
        args = tuple(x._dtype if isinstance(x, Array) else x for x in args)
    elif function.__name__ in _USING_METHODS:
        if isinstance(options.get("out"), Array):
            raise TypeError(
                f"numpy.{function.__name__} cannot write to an array of the MLX namespace"
            )
        args = (*map(_converted, args[:1]), *args[1:])
        options = {key: _converted(value) for key, value in options.items()}
    return _NDARRAY.__array_function__(function, (np.ndarray,), args, options)


def _converted(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, Array) else value


def dlpack_device(x: Array) -> DLDeviceType:
    on_metal = _engine.DEVICE.is_gpu and x._dtype not in DOUBLES
    return DLDeviceType.METAL if on_metal else DLDeviceType.CPU


def export(x: Array, stream: Any, max_version: Any, dl_device: Any, copy: bool | None) -> Any:
    own = dlpack_device(x)
    kind, number = (own, 0) if dl_device is None else dl_device
    kind = getattr(kind, "value", kind)
    if kind not in (own, DLDeviceType.CPU) or number != 0:
        raise BufferError(f"cannot export an array on {x.device} to DLPack device {dl_device}")
    if kind == DLDeviceType.CPU:
        check_conversion("a DLPack export")
    if stream is not None and own is DLDeviceType.CPU:
        raise ValueError("an array on the CPU takes no stream in a DLPack export")
    if x._dtype in DOUBLES:
        return x._data.__dlpack__(max_version=max_version, copy=copy)
    if kind == DLDeviceType.CPU and (copy or (max_version is not None and max_version >= (1, 0))):
        # NumPy marks the export as read-only, which MLX does not, and MLX's memory may be shared.
        return to_numpy(x, copy).__dlpack__(max_version=max_version)
    with _engine.lock, mx.stream(_engine.stream):
        data = x._mlx(any_size=True)
        _engine.evaluate(data)
        return data.__dlpack__(dl_device=(int(kind), 0), copy=copy)


def restore(values: NDArray[Any]) -> Array:
    """A pickled array or scalar."""
    array = _convert.from_host(np.asarray(values))
    return array._as_true_array() if isinstance(values, np.ndarray) else array


def free_memory() -> None:
    # Pending work keeps its inputs alive, and its temporaries would fill the cache again.
    finish(None)
    with _engine.lock:
        mx.synchronize(_engine.stream)
        mx.clear_cache()
