"""What a loop on the host needs from a library whose arrays lie elsewhere."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._values.host_policy import host_allowed
from ..ir.maps import DType
from . import facade
from .base import Signature, Target

_FORBIDDEN = "no_host_fallback() keeps it on the device"


class Site(NamedTuple):
    """Where an array lies in a block of memory, which no other block overlaps."""

    key: Hashable
    owner: Any
    """An array that stands for the block."""
    size: int
    offset: int
    """Both in bytes."""


class Remote(ABC):
    target: Target
    scalars_are_indices: bool
    """Whether a single integer has `__index__`. If not, it indexes as an array does."""
    keeps_negative_zero = True
    """Whether assigning Python's -0.0 to an element is sure to store that."""
    largest_addend = float("inf")
    """The size from which a float fails the `takes_scalar` of a signature."""

    @property
    def has_numpy_s_scalars(self) -> bool:
        """As under a script's `numpy`. Only work on single elements then goes to the host."""
        return bool(facade.modules_for(self.target.array_class))

    def obstacle(self) -> str | None:
        """Why each operation has to be the library's own just now."""
        if self.has_numpy_s_scalars and np.geterr()["under"] != "ignore":
            return "np.errstate watches underflow"
        return facade.obstacle() if host_allowed.get() else _FORBIDDEN

    @abstractmethod
    def signature(self, name: str, function: Any, kinds: tuple[Any, ...]) -> Signature | None:
        """As a target's. If no kind is an array's dtype, the result must be an array too."""

    @abstractmethod
    def takes(self, x: Any) -> bool: ...

    def holds(self, dtype: DType) -> bool:
        """Whether arrays of this dtype are in the host's memory, as their target's `storage`."""
        return False

    def holding(self, values: NDArray[Any], others: Iterable[Any]) -> Any:
        """The array with such a storage. It may be a view of one of the `others`."""
        raise NotImplementedError

    def element(self, x: Any) -> Any:
        """The value of one that `is_scalar`."""
        raise NotImplementedError

    @abstractmethod
    def site(self, x: Any) -> Site: ...

    @abstractmethod
    def read(self, owner: Any) -> NDArray[Any]:
        """A copy of a block's bytes."""

    @abstractmethod
    def write(self, owner: Any, values: NDArray[Any], changed: NDArray[Any]) -> None:
        """Store some of them. Another thread or stream may have written to the others."""

    @abstractmethod
    def made(self, values: Any) -> Any:
        """A new array in C order, or for a scalar of NumPy's what the library has for one."""

    @abstractmethod
    def view(self, owner: Any, like: NDArray[Any], offset: int) -> Any:
        """The part of a block that starts at this byte, and has such a shape and strides."""


def sliced(whole: Any, like: NDArray[Any], start: int) -> Any:
    """Such a view of an array in C order, from this element on, if one slice gives it."""
    if like.flags.c_contiguous:
        return whole.reshape(-1)[start : start + like.size].reshape(like.shape)
    if like.ndim == 1 and (step := like.strides[0] // like.itemsize):
        return whole.reshape(-1)[start::step][: like.size]
    return None
