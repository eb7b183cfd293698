"""One small module per array library, each behind the `Runtime` protocol.

None of them imports its library until it is asked for something that needs it.
"""

import sys
from contextlib import AbstractContextManager
from functools import lru_cache
from types import ModuleType
from typing import Any, Protocol

from numpy import ndarray
from numpy.typing import NDArray

from .._values.device import Device
from .._values.records import DeviceInfo, MemoryInfo
from . import cupy, dask, jax, mlx, numpy, strict, torch

__all__ = ["BY_DEVICE_NAME", "BY_NAME", "GUESTS", "Runtime", "cupy", "mlx", "numpy"]


class Runtime(Protocol):
    MODULES: tuple[str, ...]
    """Names of the modules that count as this backend's namespace."""

    ARRAY_CLASSES: tuple[tuple[str, str], ...]
    """The module and the name of each of its array classes."""

    KEEPS_HOST_MEMORY: bool
    """Whether `receive` holds on to a NumPy array's memory instead of copying it."""

    def namespace(self, device: Device | None) -> ModuleType:
        """The namespace for a device; raises `BackendUnavailableError` with the reason."""

    def namespace_of(self, target: Any) -> ModuleType:
        """prismo's namespace for one of this backend's arrays or modules."""

    def device_of(self, xp: Any, /) -> Device: ...

    def storage(self, x: Any) -> Any:
        """An array that lives where the values of `x` do: `x`, unless it is made of others."""

    def activate(self, xp: Any, /) -> AbstractContextManager[object]:
        """A context in which the library's own operators run where `xp` does."""

    def to_numpy(self, x: Any, copy: bool | None) -> NDArray[Any]: ...

    def receive(self, x: Any, xp: ModuleType, like: Any) -> Any:
        """One of this backend's arrays, or a NumPy array in native byte order, as an array of `xp`.

        That is `x` itself if it is there. `like` is None, or an array of `xp` for it to join.
        """

    def native(self, x: Any) -> Any: ...

    def device_info(self, xp: Any, /) -> DeviceInfo: ...

    def memory_info(self, xp: Any, /) -> MemoryInfo: ...

    def free_memory(self, xp: Any, /) -> None: ...

    def synchronize(self, target: Any) -> None:
        """Finish an array, a namespace, or (None) all of the library's work if it is in use."""


class Exchange(Protocol):
    """A runtime whose arrays can go to another's on the same device through DLPack."""

    def export(self, x: Any, copy: bool) -> Any:
        """The values of `x` as an array that DLPack can describe, or None if there is none.

        With `copy`, later writes to `x` do not reach it.
        """

    def adopt(self, exported: Any, xp: ModuleType, like: Any) -> Any:
        """As `receive`, for what another runtime exported. `KEEPS_HOST_MEMORY` holds for it too."""


BY_NAME: dict[str, Runtime] = {
    "numpy": numpy,
    "cupy": cupy,
    "mlx": mlx,
    "strict": strict,
    "dask": dask,
    "torch": torch,
    "jax": jax,
}
GUESTS: tuple[Runtime, ...] = (torch, jax)
"""Libraries with one namespace for all devices. Where the protocol takes `xp` to mean a device,
they also take an array. prismo never writes to their arrays."""
EXCHANGES: dict[Runtime, Exchange] = {cupy: cupy, torch: torch, jax: jax}
BY_DEVICE_NAME: dict[str, Runtime] = {"": numpy, "cuda": cupy, "rocm": cupy, "mps": mlx}


_BY_MODULE = {name: runtime for runtime in BY_NAME.values() for name in runtime.MODULES}


def for_module(module: ModuleType) -> Runtime | None:
    # A namespace that is bound to a GPU is named like "prismo.namespaces.cupy[1]".
    return _BY_MODULE.get(module.__name__.partition("[")[0])


def name_of(runtime: Runtime) -> str:
    return next(name for name, candidate in BY_NAME.items() if candidate is runtime)


def for_array(x: Any) -> Runtime | None:
    cls: type = type(x)
    if cls is ndarray and x.itemsize:
        return numpy
    # `torch.compile` traces this function, and cannot trace a cache.
    if "torch" in sys.modules and issubclass(cls, getattr(sys.modules["torch"], "Tensor", ())):
        return torch
    runtime = for_class(cls)
    return jax if runtime is numpy and jax.is_float0(x) else runtime


@lru_cache(maxsize=256)
def for_class(cls: type) -> Runtime | None:
    for runtime in BY_NAME.values():
        for module, name in runtime.ARRAY_CLASSES:
            # A library that is not imported has no arrays.
            if issubclass(cls, getattr(sys.modules.get(module), name, ())):
                return runtime
    return None
