"""NumPy: always here, on the CPU, and never lazy."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._device import Device

MODULES: tuple[str, ...] = ("prismo.namespaces.numpy", "array_api_compat.numpy", "numpy")
ARRAY_CLASSES: tuple[tuple[str, str], ...] = (("numpy", "ndarray"), ("numpy", "generic"))


@cache
def namespace(device: Device | None) -> ModuleType:
    return import_module(MODULES[0])


def namespace_of(target: Any) -> ModuleType:
    return namespace(None)


def device_of(xp: ModuleType) -> Device:
    return Device.CPU


def activate(xp: ModuleType) -> AbstractContextManager[object]:
    return nullcontext()


def to_numpy(x: Any, copy: bool | None) -> NDArray[Any]:
    return np.asarray(x, copy=copy)


def native(x: Any) -> Any:
    return x


def synchronize(target: Any) -> None:
    """NumPy has finished its work by the time that a call returns."""
