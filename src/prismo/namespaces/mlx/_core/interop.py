"""Handing arrays to other code: NumPy, raw MLX and DLPack."""

from __future__ import annotations

import copy as copying
from enum import IntEnum
from typing import Any

import mlx.core as mx
import numpy as np
from numpy.typing import NDArray

from . import _convert, _engine, _pending
from ._array import Array as Array
from ._array import work as work
from ._dtypes import DOUBLES
from ._elements import element as element
from ._elements import is_element as is_element
from ._elements import set_element as set_element
from ._host_route import check_conversion, values_of
from ._loans import lent, unbroadcast
from ._posing import declare as declare
from ._posing import has_singles as has_singles
from ._posing import name_doubles as name_doubles
from ._posing import pose_as_numpy as pose_as_numpy
from ._posing import stands_for_doubles as stands_for_doubles
from ._reinterpreting import owner_of
from ._styles import beyond
from ._widening import widen as widen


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
    np.divmod: "__rdivmod__",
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
# These of NumPy's functions would leave the work to a method or an attribute of their argument, or
# refuse to write to it.
_NEEDING_NDARRAYS = frozenset(
    """all amax amin any argmax argmin argpartition argsort around choose clip compress cumprod
    cumsum imag max mean min moveaxis nonzero prod real repeat reshape rollaxis round searchsorted
    squeeze std sum swapaxes take transpose var copyto place putmask""".split()
)
_NDARRAY = np.empty(0)


def is_stand_in(dtype: Any) -> bool:
    """Whether it is the dtype of an array that `stands_for_doubles`."""
    return dtype._stands_for is not dtype._own


def is_scalar(x: Array) -> bool:
    return x._is_scalar


def to_numpy(x: Array | mx.array, copy: bool | None) -> NDArray[Any]:
    if isinstance(x, mx.array) and x.dtype == mx.bfloat16:
        raise TypeError("NumPy has no bfloat16; cast with x.astype(mx.float32) first")
    values = x._host() if isinstance(x, Array) else _engine.host_view(x)
    if copy:
        return np.array(values, order="C")
    if isinstance(x, Array) and x._root()._held is None:  # A loan's memory can change.
        values = np.broadcast_to(unbroadcast(values).copy(), values.shape)
    # Doubles too, so that code which works on one dtype works on all.
    values = values.view()
    values.flags.writeable = False
    return values


def as_ndarray(x: Array, dtype: Any, copy: bool | None) -> NDArray[Any]:
    check_conversion("numpy.asarray")
    if copy or (dtype is not None and np.dtype(dtype) != x._dtype):
        return np.array(values_of(x, "conversion to NumPy"), dtype, copy=copy is not False)
    return _shared(x)


def _shared(x: Array) -> NDArray[Any]:
    if x._dtype not in DOUBLES:
        return lent(x, "conversion to NumPy")
    return x._held.copy() if x._is_scalar else x._held.view()  # type: ignore[no-any-return]


def native(x: Array | mx.array) -> Any:
    if isinstance(x, mx.array):
        return x
    if x._dtype in DOUBLES:
        return x._held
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
    elif x._dtype not in DOUBLES and (data := owner_of(x)._held) is not None:
        _engine.evaluate(data)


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
    if method == "at":
        inputs = _written_to(inputs[0]), *inputs[1:]
    outs = options.get("out", ())
    options = {key: _host_if_array(value) for key, value in options.items()}
    options |= {"out": tuple(map(_written_to, outs))} if outs else {}
    results = getattr(ufunc, method)(*map(_host_if_array, inputs), **options)
    if len(outs) > 1:
        return tuple(new if out is None else out for out, new in zip(outs, results, strict=True))
    return outs[0] if outs else results


def _written_to(value: Any) -> Any:
    return np.asarray(value._as_true_array()) if isinstance(value, Array) else value


def _host_if_array(value: Any) -> Any:
    if not isinstance(value, Array):
        return value
    check_conversion("a NumPy ufunc")
    return values_of(value, "a NumPy ufunc")


def array_function(function: Any, types: Any, args: Any, options: Any) -> Any:
    """NumPy's functions do as they would for any array-like, and give NumPy's arrays."""
    if not all(issubclass(cls, Array | np.ndarray) for cls in types):
        return NotImplemented
    out = options.get("out")
    if function in (np.can_cast, np.result_type):
        args = tuple(x._dtype if isinstance(x, Array) else x for x in args)
    elif function in (np.may_share_memory, np.shares_memory):
        return getattr(beyond("memory"), function.__name__)(*args, **options)
    elif function.__name__ in _NEEDING_NDARRAYS:
        args = tuple(map(_converted, args))
        options = {key: _converted(value) for key, value in options.items()}
    if isinstance(out, Array):
        options = options | {"out": _written_to(out)}
    result = _NDARRAY.__array_function__(function, (np.ndarray,), args, options)
    return out if isinstance(out, Array) else result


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
    if kind == DLDeviceType.CPU:
        # Before version 1, DLPack cannot say that memory is read-only.
        is_old = max_version is None or max_version < (1, 0)
        must_copy = copy is None and is_old and not x.flags.writeable
        values = to_numpy(x, True) if copy or must_copy else _shared(x)
        return values.__dlpack__(max_version=max_version)
    with _engine.lock, mx.stream(_engine.stream):
        data = x._mlx(any_size=True)
        _pending.finish()  # What has yet to read this memory must not see the consumer's writes.
        _engine.evaluate(data)
        return data.__dlpack__(dl_device=(int(kind), 0), copy=copy)


def restore(values: NDArray[Any]) -> Array:
    """A pickled array or scalar."""
    if values.flags.fnc:
        return _convert.from_host(values.T).T
    array = _convert.from_host(np.asarray(values))
    return array._as_true_array() if isinstance(values, np.ndarray) else array


def free_memory() -> None:
    finish(None)
    _pending.release_memory()
