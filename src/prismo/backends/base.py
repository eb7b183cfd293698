"""`Backend`: every method of the class interface, written once against a namespace."""

from __future__ import annotations

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _runtimes
from .._selection import data as _data
from .._selection import hardware as _hardware
from .._selection import selector as _selector

__all__ = ["Backend"]

_Shape: TypeAlias = int | Sequence[int]
_Axis: TypeAlias = int | Sequence[int] | None


class Backend(ABC):
    """An array library on one device.

    Methods take lists, scalars and the arrays of any backend, and return this backend's arrays.
    A dtype is this backend's, NumPy's, or a name. Without one, the namespace's default holds:
    float32 on Metal, and float64 elsewhere.

    Examples
    --------
    >>> from prismo.backends import NumPyBackend
    >>> backend = NumPyBackend()
    >>> float(backend.dot([1, 2], backend.ones(2)))
    3.0
    """

    _target: str | None = None
    """What `xp` is the namespace of; None means `name`."""
    _xp: Any = None

    @property
    @abstractmethod
    def name(self) -> str:
        """``"numpy"``, ``"cupy"`` or ``"metal"``."""

    @property
    def xp(self) -> Any:
        """The Array API namespace that does the work."""
        if self._xp is None:
            self._xp = _selector.namespace(self._target or self.name)
        return self._xp

    @property
    def is_gpu(self) -> bool:
        """Whether the work really runs on a GPU. After a fallback it does not."""
        return _selector.device_of(self.xp).is_gpu

    @property
    def float32(self) -> Any:
        return self.xp.float32

    @property
    def float64(self) -> Any:
        return self.xp.float64

    @property
    def complex64(self) -> Any:
        return self.xp.complex64

    @property
    def complex128(self) -> Any:
        return self.xp.complex128

    @property
    def int32(self) -> Any:
        return self.xp.int32

    @property
    def int64(self) -> Any:
        return self.xp.int64

    @property
    def pi(self) -> float:
        return math.pi

    def zeros(self, shape: _Shape, dtype: Any = None) -> Any:
        """A new array of zeros."""
        return self.xp.zeros(_tuple_if_many(shape), dtype=self._dtype(dtype))

    def ones(self, shape: _Shape, dtype: Any = None) -> Any:
        """A new array of ones."""
        return self.xp.ones(_tuple_if_many(shape), dtype=self._dtype(dtype))

    def empty(self, shape: _Shape, dtype: Any = None) -> Any:
        """A new array whose values are unspecified."""
        return self.xp.empty(_tuple_if_many(shape), dtype=self._dtype(dtype))

    def array(self, data: Any, dtype: Any = None) -> Any:
        """A new array with a copy of `data`."""
        return self._convert(data, dtype, copy=True)

    def asarray(self, data: Any, dtype: Any = None) -> Any:
        """`data` as an array of this backend, which is `data` itself if it already is one."""
        return self._convert(data, dtype)

    def to_numpy(self, array: Any) -> NDArray[Any]:
        """A writable NumPy array. It shares memory with `array` if that is writable from here."""
        values = _data.to_numpy(array)
        return values if values.flags.writeable else values.copy()

    def copy(self, array: Any) -> Any:
        """An independent copy."""
        return self._convert(array, copy=True)

    def sqrt(self, array: Any) -> Any:
        """The square root of each element."""
        return self.xp.sqrt(self._convert(array))

    def exp(self, array: Any) -> Any:
        """The exponential of each element."""
        return self.xp.exp(self._convert(array))

    def sin(self, array: Any) -> Any:
        """The sine of each element."""
        return self.xp.sin(self._convert(array))

    def cos(self, array: Any) -> Any:
        """The cosine of each element."""
        return self.xp.cos(self._convert(array))

    def abs(self, array: Any) -> Any:
        """The magnitude of each element."""
        return self.xp.abs(self._convert(array))

    def sum(self, array: Any, axis: _Axis = None) -> Any:
        """The sum along some axes, or of everything."""
        return self.xp.sum(self._convert(array), axis=_tuple_if_many(axis))

    def max(self, array: Any, axis: _Axis = None) -> Any:
        """The largest value along some axes, or of everything."""
        return self.xp.max(self._convert(array), axis=_tuple_if_many(axis))

    def min(self, array: Any, axis: _Axis = None) -> Any:
        """The smallest value along some axes, or of everything."""
        return self.xp.min(self._convert(array), axis=_tuple_if_many(axis))

    def mean(self, array: Any, axis: _Axis = None) -> Any:
        """The mean along some axes, or of everything."""
        return self.xp.mean(self._convert(array), axis=_tuple_if_many(axis))

    def fft(self, array: Any, axis: int = -1) -> Any:
        """The discrete Fourier transform along an axis."""
        return self.xp.fft.fft(self._convert(array), axis=axis)

    def ifft(self, array: Any, axis: int = -1) -> Any:
        """The inverse of `fft`."""
        return self.xp.fft.ifft(self._convert(array), axis=axis)

    def fft2(self, array: Any) -> Any:
        """The discrete Fourier transform along the last two axes."""
        return self.xp.fft.fftn(self._convert(array), axes=(-2, -1))

    def ifft2(self, array: Any) -> Any:
        """The inverse of `fft2`."""
        return self.xp.fft.ifftn(self._convert(array), axes=(-2, -1))

    def dot(self, a: Any, b: Any) -> Any:
        """`numpy.dot`: a sum over the last axis of `a` and the last but one, or only, of `b`.

        If either is a scalar, it is their product.
        """
        a, b = self._pair(a, b)
        if not a.ndim or not b.ndim:
            return self.xp.multiply(a, b)
        summed = max(b.ndim - 2, 0)
        if a.shape[-1] != b.shape[summed]:
            raise ValueError(
                f"dot cannot sum over the last axis of shape {a.shape} and axis {summed} of shape "
                f"{b.shape}: their lengths differ"
            )
        if b.ndim <= 2:
            return self.xp.matmul(a, b)
        return self.xp.tensordot(a, b, axes=((a.ndim - 1,), (summed,)))

    def matmul(self, a: Any, b: Any) -> Any:
        """The matrix product, of stacks of matrices too."""
        return self.xp.matmul(*self._pair(a, b))

    def where(self, condition: Any, x: Any, y: Any) -> Any:
        """`x` where `condition` is not zero, and `y` elsewhere."""
        scalars = [isinstance(value, int | float | complex | np.generic) for value in (x, y)]
        # A scalar beside an array stays one, so that it does not widen the array's dtype.
        if scalars == [True, False]:
            y = self._convert(y)
        elif scalars == [False, True]:
            x = self._convert(x)
        else:
            x, y = self._pair(x, y)
        return self.xp.where(self._convert(condition, bool), x, y)

    def synchronize(self) -> None:
        """Finish this backend's pending work, lazy work included."""
        _data.synchronize(self.xp)

    def get_memory_info(self) -> dict[str, Any]:
        """``"backend"`` and ``"device"`` as strings, and the fields of `prismo.memory_info`."""
        memory = dataclasses.asdict(_hardware.memory_info(self.xp))
        return {"backend": self.name, "device": str(_selector.device_of(self.xp)), **memory}

    def __repr__(self) -> str:
        return f"{type(self).__name__}(name={self.name!r}, is_gpu={self.is_gpu})"

    def __getstate__(self) -> dict[str, Any]:
        # A module cannot be pickled, and the machine that loads this finds its own.
        return {key: value for key, value in vars(self).items() if key != "_xp"}

    def _open(self, target: str) -> None:
        """Choose the namespace now, so that a missing device fails in the constructor."""
        self._target, self._xp = target, _selector.namespace(target)

    def _convert(self, data: Any, dtype: Any = None, copy: bool | None = None) -> Any:
        xp, owner = self.xp, _runtimes.for_array(data)
        if owner is not None and owner is _runtimes.for_module(xp):
            data = owner.receive(data, xp, None)
        elif owner is not None and _runtimes.for_module(xp) in _runtimes.GUESTS:
            # Their own `asarray` refuses some strides, and narrows doubles unasked.
            values = _runtimes.numpy.in_native_order(_data.to_numpy(data))
            data = _data.transfer(values, xp) if dtype is None else values.copy(order="C")
        elif owner is not None:
            data = _runtimes.numpy.in_native_order(_data.to_numpy(data))
        return xp.asarray(data, dtype=self._dtype(dtype), copy=copy)

    def _pair(self, a: Any, b: Any) -> tuple[Any, Any]:
        """Both as arrays. Where Python's floats are float32, they must not be beside a double."""
        # NumPy's float64 scalars are Python floats too, and as operands count as those.
        pair = [x.item() if isinstance(x, np.float64 | np.complex128) else x for x in (a, b)]
        arrays = [self._convert(x) for x in pair]
        singles, doubles = (self.float32, self.complex64), (self.float64, self.complex128)
        for i, (given, own, other) in enumerate(zip(pair, arrays, arrays[::-1], strict=True)):
            is_rounded = not hasattr(given, "dtype") and own.dtype in singles
            if is_rounded and other.dtype in doubles:
                arrays[i] = self._convert(_data.to_numpy(given))
        return arrays[0], arrays[1]

    def _dtype(self, dtype: Any) -> Any:
        if dtype is None:
            return None
        try:
            parsed = _runtimes.numpy.as_dtype(dtype)
        except TypeError:
            return dtype  # The library's own, or nonsense that the library refuses.
        own = getattr(self.xp, parsed.name, None) if parsed.kind in "biufc" else None
        return parsed if own is None else own


def _tuple_if_many(value: Any) -> Any:
    is_many = isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim > 0)
    return tuple(value) if is_many else value
