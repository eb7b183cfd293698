"""What recording needs from an array library."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from ..ir.graph import DType, Region, Shape
from ..plan.kernels import Kernel, Program

if TYPE_CHECKING:
    from ..capture.no_source.stand_in import StandIn


class Signature(NamedTuple):
    op: str
    inputs: tuple[DType, ...]
    """The dtype that each operand is cast to."""
    output: DType


class Backend(ABC):
    array_class: type
    stand_in_class: type[StandIn]
    modules: Sequence[ModuleType] = ()
    """The namespaces to watch; see `_namespaces`."""
    inert_classes: tuple[type, ...] = ()
    """The library's dtypes and devices, which hold no array."""
    parts_are_views = True
    """Whether `real` and `imag` share their argument's memory."""

    @abstractmethod
    def takes(self, array: Any) -> bool:
        """Whether kernels can work on this instance of `array_class`."""

    @abstractmethod
    def region(self, array: Any) -> Region: ...

    @abstractmethod
    def owner(self, array: Any) -> Any:
        """The array whose memory this one shows. It lives as long as any view of it."""

    @abstractmethod
    def is_writable(self, region: Region) -> bool: ...

    @abstractmethod
    def empty(self, shape: Shape, dtype: DType, strides: Shape = ()) -> Any:
        """A new array. If there are `strides`, its axes lie in memory in their order."""

    @abstractmethod
    def broadcast_to(self, array: Any, shape: Shape) -> Any: ...

    @abstractmethod
    def obstacle(self) -> str | None:
        """Why nothing may be deferred just now, if that is so."""

    @abstractmethod
    def signature(
        self, name: str, function: Callable[..., Any], kinds: tuple[DType | type, ...]
    ) -> Signature | None:
        """How the library computes a function of the standard; None if no kernel does the same.

        `kinds` has each array's dtype and each scalar's class.
        """

    @abstractmethod
    def power(
        self, function: Callable[..., Any], dtype: DType, exponent: Any
    ) -> tuple[str, bool | None]:
        """The operation for a scalar exponent, and whether it means a square root, if it asks."""

    @abstractmethod
    def standard_namespace(self, asker: str) -> ModuleType:
        """The namespace that a module of this name would get for a real array."""

    @abstractmethod
    def source(self, program: Program) -> list[str]:
        """The definitions that a kernel needs, and last the kernel itself."""

    @abstractmethod
    def run(self, kernels: list[Kernel]) -> None: ...

    def lend(self, array: Any) -> tuple[Any, Any]:
        """The array for other code to keep, and an object that lives as long as it does so."""
        return array, self.owner(array)

    def taken_back(self, value: Any) -> Any:
        """The array that `lend` was given, if this is what it gave for it."""
        return value
