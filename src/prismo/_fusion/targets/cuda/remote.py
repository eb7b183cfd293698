"""Bringing CuPy's arrays to the host, a whole allocation at a time, and back."""

from typing import Any

import cupy as cp
import numpy as np
from numpy.typing import NDArray

from ..base import Signature, Target
from ..remote import Remote, Site, sliced

# Memory of any other class may overlap another block, or be seen by NumPy.
_OWN = cp.cuda.Memory, cp.cuda.memory.PooledMemory, cp.cuda.MemoryAsync


class CuPyRemote(Remote):
    scalars_are_indices = keeps_negative_zero = False

    def __init__(self, target: Target) -> None:
        self.target = target

    def obstacle(self) -> str | None:
        stream = cp.cuda.get_current_stream()
        if stream.ptr and not cp.cuda.runtime.is_hip and stream.is_capturing():
            return "its stream is capturing a graph"
        return super().obstacle()

    def signature(self, name: str, function: Any, kinds: tuple[Any, ...]) -> Signature | None:
        if all(isinstance(kind, type) for kind in kinds) and not isinstance(function, cp.ufunc):
            return None
        return self.target.signature(name, function, kinds)

    def takes(self, x: Any) -> bool:
        return type(x.data.mem) in _OWN and self.target.is_usable(x)

    def site(self, x: Any) -> Site:
        memory = x.data.mem
        owner = x.base if isinstance(x.base, cp.ndarray) and x.base.data.mem is memory else x
        return Site(memory.ptr, owner, memory.size, x.data.ptr - memory.ptr)

    def read(self, owner: Any) -> NDArray[Any]:
        values = np.empty(owner.data.mem.size, np.uint8)
        _bytes(owner, 0, values.size).get(out=values)
        return values

    def write(self, owner: Any, values: NDArray[Any], changed: NDArray[Any]) -> None:
        start, stop = int(changed.argmax()), changed.size - int(changed[::-1].argmax())
        new, mask = _uploaded(np.stack([values[start:stop], changed[start:stop]]))
        cp.copyto(_bytes(owner, start, stop), new, where=mask.view(bool))

    def made(self, values: Any) -> Any:
        return _uploaded(values)

    def view(self, owner: Any, like: NDArray[Any], offset: int) -> Any:
        memory = owner.data.mem
        if owner.base is None and owner.flags.c_contiguous and owner.dtype == like.dtype:
            first, rest = divmod(memory.ptr + offset - owner.data.ptr, like.itemsize)
            last = first + (like.size if like.flags.c_contiguous else 1)
            found = sliced(owner, like, first) if 0 <= first < last <= owner.size else None
            if found is not None and not rest and found.shape == like.shape:
                return found
        start = cp.cuda.MemoryPointer(memory, offset)
        return cp.ndarray(like.shape, like.dtype, start, like.strides).view()


def _uploaded(values: Any) -> Any:
    """`asarray` would lose the sign of a single zero."""
    x = cp.empty(values.shape, values.dtype)
    if x.size:
        x.reshape(-1).set(np.ravel(values))
    return x


def _bytes(owner: Any, start: int, stop: int) -> Any:
    return cp.ndarray((stop - start,), np.uint8, cp.cuda.MemoryPointer(owner.data.mem, start))
