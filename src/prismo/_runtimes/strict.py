"""array-api-strict, which rejects whatever the standard does not promise. NumPy holds its data."""

from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._values.device import Device
from ._probing import require
from .numpy import activate as activate
from .numpy import device_info as device_info
from .numpy import device_of as device_of
from .numpy import free_memory as free_memory
from .numpy import memory_info as memory_info
from .numpy import native as native
from .numpy import storage as storage
from .numpy import synchronize as synchronize

MODULES: tuple[str, ...] = ("array_api_strict",)
ARRAY_CLASSES: tuple[tuple[str, str], ...] = (("array_api_strict._array_object", "Array"),)
KEEPS_HOST_MEMORY = True


def namespace(device: Device | None) -> ModuleType:
    return require("array_api_strict", "array-api-strict", "run: pip install array-api-strict")


def namespace_of(target: Any) -> ModuleType:
    return namespace(None)


def to_numpy(x: Any, copy: bool | None) -> NDArray[Any]:
    # Its make-believe devices refuse to export.
    on_cpu = x.to_device(namespace(None).Device("CPU_DEVICE"))
    return np.asarray(np.from_dlpack(on_cpu), copy=copy)


def receive(x: Any, xp: ModuleType, like: Any) -> Any:
    device = None if like is None else like.device
    if isinstance(x, np.ndarray):
        return xp.asarray(x, device=device)
    return x if device in (None, x.device) else x.to_device(device)
