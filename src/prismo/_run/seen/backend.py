"""What the mirror of NumPy needs of a device. A process has one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Callee: TypeAlias = Callable[..., Any]
Options: TypeAlias = dict[str, Any]

DTYPES = frozenset(map(np.dtype, "?bBhHiIlLqQefdFD"))
"""Those that an array on a device may have."""


class Backend(ABC):
    xp: ModuleType
    array_class: Any
    """That of the arrays which the user's code gets."""
    native_class: type
    """That of the library's own, which the code may also use by its name."""
    dtype_class: type | None = None
    """That of its dtypes, if they are not NumPy's."""
    has_doubles = True
    """Whether floats default to float64."""

    @abstractmethod
    def function(self, name: str) -> Callee | None:
        """Its form of a function such as "sum" or "linalg.norm", if it has one."""

    def ufunc_method(self, name: str, method: str) -> Callee | None:
        return getattr(self.function(name), method, None)

    @abstractmethod
    def run(self, name: str, function: Callee, args: Any, options: Options) -> Any:
        """Call that, with arguments as NumPy takes them. If this raises, NumPy is asked."""

    @abstractmethod
    def lent(self, x: Any) -> NDArray[Any]:
        """A NumPy array on the same memory: each sees the other's writes."""

    @abstractmethod
    def uploaded(self, values: NDArray[Any]) -> Any:
        """A copy on the device."""

    @abstractmethod
    def survives_fork(self) -> bool:
        """In a forked child, whether the device can still be used."""

    def is_scalar(self, x: Any) -> bool:
        """Whether this array stands for one of NumPy's scalars."""
        return False

    def widen(self, x: Any) -> bool:
        """Turn an array of singles into one of doubles, with all its views, if that can be done."""
        return False

    def has_singles(self, x: Any) -> bool:
        """Whether an array's dtype is one that may stand for doubles."""
        return False

    def stands_for_doubles(self, value: Any) -> bool:
        """Whether it is an array, or the dtype of one, whose singles the program does not mean."""
        return False

    def declare(self, x: Any, is_meant: bool, sources: Iterable[Any] = ()) -> None:  # noqa: B027
        """Say which kind a result's singles are, unless it only shows the memory of a source."""

    def name_doubles(self) -> None:  # noqa: B027
        """From now on, the program finds the name of doubles on singles that stand for them."""

    def is_at_work(self) -> bool:
        """Whether the operation in progress is a step of prismo's own, and not the program's."""
        return False

    def settle(self) -> None:  # noqa: B027
        """Work has been queued, which NumPy's views of the device's memory must not overtake."""


chosen: Backend


def choose(backend: Backend) -> None:
    global chosen
    chosen = backend


def is_chosen() -> bool:
    return "chosen" in globals()
