"""Arrays whose memory NumPy has a view of, as after ``np.asarray(x)``.

MLX's memory may be shared between arrays and is read lazily, so nobody can be given it to write to.
The array's contents move to a buffer on the host instead. For as long as NumPy has a view of that,
each operation reads its part of the buffer, and each assignment writes there. Then they move back.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any
from weakref import ref

import mlx.core as mx
import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from . import _engine, _host_route, _pending
from ._array import Array, blank
from ._convert import from_host
from ._dtypes import DType, as_dtype
from ._reinterpreting import owner_of
from ._shapes import Shape
from ._window import Window, whole

_PER_VISIT = 64 << 10
"""The bytes that could be copied in the time that any read or write of the buffer takes."""
_MAX_PARTS = 32


class _Lease:
    """What every NumPy view of a buffer keeps alive."""

    def __init__(self, memory: NDArray[Any]) -> None:
        self.memory, self.__array_interface__ = memory, memory.__array_interface__


class Loan:
    """The contents of an array that is no view. Its methods need the lock and the stream."""

    def __init__(self, memory: NDArray[Any], *, is_for_good: bool = False) -> None:
        self.memory, self.is_for_good = memory.reshape(-1), is_for_good
        self._lease: ref[_Lease] | None = None
        self._spent = 0
        self._parts: dict[int, tuple[Window, NDArray[Any]]] = {}

    def leased(self) -> NDArray[Any]:
        if (lease := self._lease and self._lease()) is None:
            lease = _Lease(self.memory)
            self._lease = ref(lease)
        return np.asarray(lease)

    def is_out(self) -> bool:
        """Whether anyone else may reach the buffer."""
        return self.is_for_good or bool(self._lease and self._lease())

    def lasts(self, owner: Array, nbytes: int) -> bool:
        """Whether a visit to so many bytes is to the buffer. If not, the loan has been ended.

        Once NumPy has let go, visits go on until they have cost as much as moving all of it would.
        So a loop that converts one row of a large array at a time does not move it each time.
        """
        if self.is_out():
            return True
        self._spent += nbytes + _PER_VISIT
        if self._spent < self.memory.nbytes and not _pending.traces:
            return True
        owner._held = from_host(self.memory.reshape(owner.shape))._held
        del owner._loan
        return False

    def read(self, owner: Array, window: Window) -> mx.array:
        compact = unbroadcast(self.part(window))
        if not self.lasts(owner, compact.nbytes):
            return window.read(owner._held)
        return mx.broadcast_to(from_host(compact)._held, window.shape)

    def gather(self, window: Window, indices: list[mx.array]) -> mx.array:
        picked = self.part(window)[_key(indices)]
        return from_host(picked)._held  # type: ignore[no-any-return]

    def write(self, window: Window, values: mx.array, *indices: mx.array) -> None:
        _host_route.refuse_traced(values, "assignment to an array that NumPy has a view of")
        self.part(window)[_key(indices)] = _engine.host_view(values)

    def part(self, window: Window) -> NDArray[Any]:
        return strided(self.memory, self.memory.dtype, window)

    def kept_part(self, window: Window) -> NDArray[Any]:
        """The same for a caller that asks often, and hands it to nobody."""
        if (found := self._parts.get(id(window))) is None:
            if len(self._parts) >= _MAX_PARTS:
                self._parts.clear()
            found = self._parts[id(window)] = window, self.part(window)
        return found[1]


def unbroadcast(values: NDArray[Any]) -> NDArray[Any]:
    key: Any = *(slice(None if step else 1) for step in values.strides), ...
    return values[key]  # type: ignore[no-any-return]


def _key(indices: Iterable[mx.array]) -> Any:
    return *map(_engine.host_view, indices), ...


def strided(memory: NDArray[Any], dtype: DType, window: Window) -> NDArray[Any]:
    if 0 in window.shape:
        return np.empty(window.shape, dtype)
    steps = tuple(step * dtype.itemsize for step in window.steps)
    return np.ndarray(window.shape, dtype, memory, window.places.offset * dtype.itemsize, steps)


def lent(x: Array, name: str) -> NDArray[Any]:
    """A NumPy view of an array that MLX holds: each sees the other's writes."""
    with _engine.lock, mx.stream(_engine.stream):
        owner, window = owner_of(x), x._layout()
        if x._is_scalar or not x.size:
            return np.array(_host_route.values_of(x, name))
        if owner._held is not None:
            _lend(owner, owner.shape, Loan(np.array(_host_route.values_of(owner, name), order="C")))
        view = strided(owner._loan.leased(), x._dtype, window)
    view.flags.writeable = window.writable
    return view


def pinned(x: Array, name: str) -> NDArray[Any]:
    """The same, at an address that holds for as long as the array lives."""
    view = lent(x, name)
    if (loan := getattr(owner_of(x), "_loan", None)) is not None:
        loan.is_for_good = True
    return view


def borrowed(values: NDArray[Any]) -> Array:
    """An array whose contents stay in the memory of one of NumPy's, which others use too."""
    steps, size = values.strides, values.itemsize
    if any(step % size for step in steps):
        raise ValueError(f"the strides {steps} must be multiples of an element's {size} bytes")
    if not values.size:
        return from_host(values)
    lowest = np.flip(values[np.newaxis], tuple(n + 1 for n, step in enumerate(steps) if step < 0))
    start, end = byte_bounds(values)
    memory = as_strided(lowest, ((end - start) // size,), (size,))
    owner = blank(Array)
    owner._dtype = as_dtype(values.dtype)
    _lend(owner, memory.shape, Loan(memory, is_for_good=True))
    owner.flags.writeable = values.flags.writeable
    offset = (values.ctypes.data - start) // size
    strides = tuple(step // size for step in steps)
    window = owner._window.strided(offset, values.shape, strides, values.flags.writeable)
    return owner._view(window)


def _lend(owner: Array, shape: Shape, loan: Loan) -> None:
    owner._loan, owner._base, owner._window, owner._bounds = loan, None, whole(shape), None
    owner._held = None
