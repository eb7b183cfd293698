"""The host's value for each of the program's, and the other way round."""

from __future__ import annotations

from collections.abc import Hashable
from types import MethodType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...targets.cpu.addresses import address
from ...targets.remote import Remote
from ..kinds import MAX_PARTS, NUMPY, PYTHON, Known, Zipped
from . import meaning

_SAME = frozenset((*PYTHON, range, str, type(None)))


class Box:
    """A value that only the device's statements may use."""

    __slots__ = ("real",)

    def __init__(self, real: Any) -> None:
        self.real = real


class _Mirror(NamedTuple):
    owner: Any
    buffer: NDArray[Any]
    """It owns its memory, and is the `base` of all views."""
    before: NDArray[Any]
    """Its bytes, as the device has them."""


class Mirrors:
    def __init__(self, remote: Remote, is_dry: bool) -> None:
        """If it is dry, arrays have their kinds but not their values."""
        self._remote, self._is_dry = remote, is_dry
        self._same = _SAME | (NUMPY.keys() if remote.has_numpy_s_scalars else frozenset())
        self._blocks: dict[Hashable, _Mirror] = {}
        self._buffers: dict[int, _Mirror] = {}
        # Each is by the `id` of one side, which the other keeps taken.
        self._brought: dict[int, Any] = {}
        self._real: dict[int, Any] = {}

    def __len__(self) -> int:
        return len(self._real)

    def sizes(self) -> list[int]:
        return [mirror.buffer.nbytes for mirror in self._blocks.values()]

    def brought(self, x: Any) -> Any:
        if type(x) in self._same:
            return x
        if (pair := self._brought.get(id(x))) is not None:
            return pair[0]
        if type(value := self._made_here(x)) is not MethodType:  # Each look makes a new one.
            self._pair(value, x)
        return value

    def _pair(self, value: Any, x: Any) -> None:
        self._brought[id(x)], self._real[id(value)] = (value, x), (x, value)

    def _made_here(self, x: Any) -> Any:
        cls = type(x)
        if cls is self._remote.target.array_class:
            try:
                return self._array(x) if self._remote.takes(x) else Box(x)
            except MemoryError:
                return Box(x)
        if cls is tuple or cls is Zipped:
            if self._same.issuperset(map(type, x)):
                return x
            return cls(map(self.brought, x)) if len(x) <= MAX_PARTS else Box(x)
        if cls is slice:
            return x if _SAME.issuperset(map(type, (x.start, x.stop, x.step))) else Box(x)
        if issubclass(cls, np.ndarray | np.generic):
            return Box(x)
        return meaning.known(self._remote, x) if callable(x) else x

    def _array(self, x: Any) -> Any:
        remote = self._remote
        dtype, shape, strides, is_writable = remote.target.form(x)[:4]
        if remote.has_numpy_s_scalars and not shape:
            return Box(x)
        if remote.target.is_scalar(x):
            return dtype.type(0) if self._is_dry else remote.element(x)
        if remote.holds(dtype):
            return remote.target.storage(x)
        if 0 in shape:
            return Box(x)
        key, owner, size, offset = remote.site(x)
        if (mirror := self._blocks.get(key)) is None:
            buffer = np.empty(size, np.uint8) if self._is_dry else remote.read(owner)
            mirror = self._mirrored(key, owner, buffer)
        view: NDArray[Any] = np.ndarray(shape, dtype, mirror.buffer, offset, strides)
        view.flags.writeable = is_writable
        return view

    def _mirrored(self, key: Hashable, owner: Any, buffer: NDArray[Any]) -> _Mirror:
        mirror = _Mirror(owner, buffer, buffer if self._is_dry else _bytes(buffer).copy())
        self._blocks[key] = self._buffers[id(buffer)] = mirror
        return mirror

    def real(self, value: Any) -> Any:
        cls = type(value)
        if cls in self._same:
            return value
        if cls is Box:
            return value.real
        if cls is Known:
            return value.function
        if (pair := self._real.get(id(value))) is not None:
            return pair[0]
        if cls is tuple or cls is Zipped:
            if self._same.issuperset(map(type, value)):
                return value
            x = cls(map(self.real, value))
        elif cls in NUMPY:
            x = self._remote.made(value)
        elif cls is np.ndarray:
            x = self._made_there(value)
        else:
            return value
        self._pair(value, x)
        return x

    def _made_there(self, value: NDArray[Any]) -> Any:
        remote, base = self._remote, value.base
        if remote.holds(value.dtype):
            return remote.holding(value, [x for x, _ in self._real.values()])
        if not value.size:
            return remote.made(value)
        if base is None:
            x = remote.made(value)
            self._mirrored(remote.site(x).key, x, value)
            return x
        if id(base) not in self._buffers:
            self.real(base)
        return remote.view(self._buffers[id(base)].owner, value, address(value) - address(base))

    def write_back(self) -> None:
        """The host's values mean nothing afterwards."""
        for owner, buffer, before in self._blocks.values():
            if (changed := (now := _bytes(buffer)) != before).any():
                self._remote.write(owner, now, changed)
        for table in self._blocks, self._buffers, self._brought, self._real:
            table.clear()


def _bytes(buffer: NDArray[Any]) -> NDArray[Any]:
    return buffer.reshape(-1).view(np.uint8)
