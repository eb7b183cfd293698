"""Dask, whose arrays are recipes: they hold no values until they are computed.

Their chunks are NumPy's arrays or CuPy's.

Dask learns the class of a result's chunks by a trial on the current GPU, so for chunks on another
it takes them for NumPy's.
"""

from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._values.device import Device
from . import cupy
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


def storage(x: Any) -> Any:
    return x._meta if cupy.is_array(x._meta) else x


def to_numpy(x: Any, copy: bool | None) -> NDArray[Any]:
    if copy is False:
        raise ValueError("a Dask array has no memory to share with NumPy; leave out copy=False")
    # Chunk by chunk, since the whole array may not fit on one GPU.
    return np.asarray(_chunk_on(_computed(x, _with_chunks_on(x, None))[0], None), copy=copy)


def _computed(x: Any, *work: Any) -> Any:
    """Compute what is derived from `x`."""
    import dask

    if (gpu := _gpu_of(x)) is None or dask.base.get_scheduler() is not None:
        return dask.compute(*work)
    # Dask's own threads would be on GPU 0, and one GPU gains nothing from them.
    with cupy.make_current(gpu):
        return dask.compute(*work, scheduler="synchronous")


def receive(x: Any, xp: ModuleType, like: Any) -> Any:
    x = xp.asarray(x)
    return x if like is None else _with_chunks_on(x, _gpu_of(like))


def _gpu_of(x: Any) -> Device | None:
    return cupy.gpu(x._meta.device.id) if cupy.is_array(x._meta) else None


def _with_chunks_on(x: Any, gpu: Device | None) -> Any:
    if _gpu_of(x) == gpu:
        return x
    return x.map_blocks(_chunk_on, gpu, meta=_chunk_on(np.empty((0,) * x.ndim, x.dtype), gpu))


def _chunk_on(chunk: Any, gpu: Device | None) -> Any:
    if gpu is not None:
        chunk = chunk if cupy.is_array(chunk) else np.asarray(chunk)
        return cupy.receive(chunk, cupy.namespace(gpu), None)
    return cupy.to_numpy(chunk, None) if cupy.is_array(chunk) else chunk


def synchronize(target: Any) -> None:
    if target is None or isinstance(target, ModuleType):
        return
    import dask

    # Every block is computed and dropped, since the whole array may not fit in memory.
    finish = np.size if _gpu_of(target) is None else cupy.synchronize
    _computed(target, *(dask.delayed(finish)(block) for block in target.to_delayed().flat))
