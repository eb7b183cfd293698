"""Dask, whose arrays are recipes: they hold no values until they are computed."""

from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._device import Device
from ._probing import require
from .numpy import activate as activate
from .numpy import device_info as device_info
from .numpy import device_of as device_of
from .numpy import free_memory as free_memory
from .numpy import memory_info as memory_info
from .numpy import native as native

MODULES: tuple[str, ...] = ("prismo.namespaces.dask", "array_api_compat.dask.array", "dask.array")
ARRAY_CLASSES: tuple[tuple[str, str], ...] = (("dask.array", "Array"),)
KEEPS_HOST_MEMORY = False


def namespace(device: Device | None) -> ModuleType:
    require("dask.array", "Dask", "run: pip install 'dask[array]'")
    return import_module(MODULES[0])


def namespace_of(target: Any) -> ModuleType:
    return namespace(None)


def to_numpy(x: Any, copy: bool | None) -> NDArray[Any]:
    if copy is False:
        raise ValueError("a Dask array has no memory to share with NumPy; leave out copy=False")
    return np.asarray(x.compute(), copy=copy)


def receive(x: Any, xp: ModuleType, device: Any) -> Any:
    return xp.asarray(x)


def synchronize(target: Any) -> None:
    if target is None or isinstance(target, ModuleType):
        return
    import dask

    # Every block is computed and dropped, since the whole array may not fit in memory.
    dask.compute(*(dask.delayed(np.size)(block) for block in target.to_delayed().flat))
