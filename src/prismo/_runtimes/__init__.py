"""One small module per array library, each behind the `Runtime` protocol.

None of them imports its library until it is asked for something that needs it.
"""

import sys
from contextlib import AbstractContextManager
from functools import lru_cache
from types import ModuleType
from typing import Any, Protocol

from numpy.typing import NDArray

from .._device import Device
from . import cupy, dask, mlx, numpy, strict

__all__ = ["BY_DEVICE_NAME", "BY_NAME", "Runtime", "cupy", "mlx", "numpy"]


class Runtime(Protocol):
    MODULES: tuple[str, ...]
    """Names of the modules that count as this backend's namespace."""

    ARRAY_CLASSES: tuple[tuple[str, str], ...]
    """The module and the name of each of its array classes."""

    def namespace(self, device: Device | None) -> ModuleType:
        """The namespace for a device; raises `BackendUnavailableError` with the reason."""

    def namespace_of(self, target: Any) -> ModuleType:
        """prismo's namespace for one of this backend's arrays or modules."""

    def device_of(self, xp: ModuleType) -> Device: ...

    def activate(self, xp: ModuleType) -> AbstractContextManager[object]:
        """A context in which the library's own operators run where `xp` does."""

    def to_numpy(self, x: Any, copy: bool | None) -> NDArray[Any]: ...

    def native(self, x: Any) -> Any: ...

    def synchronize(self, target: Any) -> None:
        """Finish an array, a namespace, or (None) all of the library's work if it is in use."""


BY_NAME: dict[str, Runtime] = {
    "numpy": numpy,
    "cupy": cupy,
    "mlx": mlx,
    "strict": strict,
    "dask": dask,
}
BY_DEVICE_NAME: dict[str, Runtime] = {"": numpy, "cuda": cupy, "rocm": cupy, "mps": mlx}


def for_module(module: ModuleType) -> Runtime | None:
    # A namespace that is bound to a GPU is named like "prismo.namespaces.cupy[1]".
    name = module.__name__.partition("[")[0]
    return next((runtime for runtime in BY_NAME.values() if name in runtime.MODULES), None)


def for_array(x: object) -> Runtime | None:
    cls: type = type(x)
    return _for_class(cls)


@lru_cache(maxsize=256)
def _for_class(cls: type) -> Runtime | None:
    for runtime in BY_NAME.values():
        for module, name in runtime.ARRAY_CLASSES:
            # A library that is not imported has no arrays.
            if issubclass(cls, getattr(sys.modules.get(module), name, ())):
                return runtime
    return None
