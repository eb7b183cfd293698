"""CuPy, in its CUDA or its ROCm build."""

import sys
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._values.device import Device
from .._values.errors import BackendUnavailableError
from .._values.records import DeviceInfo, MemoryInfo
from ._probing import Probe, ask, require
from .numpy import native as native
from .numpy import storage as storage

MODULES: tuple[str, ...] = ("prismo.namespaces.cupy", "array_api_compat.cupy", "cupy")
ARRAY_CLASSES: tuple[tuple[str, str], ...] = (("cupy", "ndarray"),)
KEEPS_HOST_MEMORY = False

_LABELS = {"cuda": "CUDA", "rocm": "ROCm"}
_device = cache(Device)  # Each array of each kernel launch needs one.


def library() -> ModuleType:
    return require(
        "cupy",
        "CuPy",
        "run: pip install 'cupy-cuda12x[ctk]' (or cupy-cuda13x, or cupy-rocm-7-0 for ROCm)",
        _clash_of_bindings,
    )


@cache
def _clash_of_bindings() -> str | None:
    from importlib import metadata

    try:
        metadata.version("cupy-cuda12x")
        bindings = metadata.version("cuda-bindings")
    except metadata.PackageNotFoundError:
        return None
    if not (major := bindings.partition(".")[0]).isdecimal() or int(major) < 13:
        return None
    return (
        f"cupy-cuda12x needs cuda-bindings 12, and {bindings} is installed, as PyTorch's default "
        "Linux wheel brings it. Use prismo's cuda13 extra in place of cuda12; run: "
        "pip uninstall cupy-cuda12x && pip install cupy-cuda13x"
    )


def is_array(x: object) -> bool:
    return isinstance(x, getattr(sys.modules.get("cupy"), "ndarray", ()))


def gpu(number: int) -> Device:
    return _device("gpu", "rocm" if library().cuda.runtime.is_hip else "cuda", number)


def probe() -> Probe:
    try:
        library()
    except BackendUnavailableError as error:
        return Probe((), str(error))
    return ask(_find_gpus, "CuPy cannot reach a GPU", "install or update the GPU's driver")


def _find_gpus() -> Probe:
    # cupy.is_available() would swallow the reason.
    count = library().cuda.runtime.getDeviceCount()
    if not count:
        return Probe((), "CuPy finds no GPU; check the driver and CUDA_VISIBLE_DEVICES")
    return Probe(tuple(map(gpu, range(count))))


def namespace(device: Device | None) -> ModuleType:
    gpus, problem = probe()
    if device is None:
        if not gpus:
            raise BackendUnavailableError(problem)
        return import_module(MODULES[0])
    if device in gpus:
        return _bound(device.id)
    if gpus and gpus[0].name == device.name:
        problem = f"this machine has {len(gpus)} ({', '.join(map(str, gpus))})"
    elif gpus:
        problem = f"the installed CuPy is built for {_LABELS[gpus[0].name]}; use '{gpus[0]}'"
    raise BackendUnavailableError(f"no {_LABELS[device.name]} device {device.id}: {problem}")


def _bound(number: int) -> ModuleType:
    from ..namespaces.cupy._gpus import bound_namespace

    return bound_namespace(number)


def namespace_of(target: Any) -> ModuleType:
    if not isinstance(target, ModuleType):
        return _bound(target.device.id)
    return target if target.__name__.startswith(MODULES[0]) else import_module(MODULES[0])


def device_of(xp: ModuleType) -> Device:
    if xp.__name__ == MODULES[0]:
        namespace(None)  # Without a driver there is no current device, and this says why.
    return gpu(xp.__array_namespace_info__().default_device().id)


def activate(xp: ModuleType) -> AbstractContextManager[object]:
    return nullcontext() if xp.__name__ == MODULES[0] else make_current(device_of(xp))


def make_current(device: Device) -> AbstractContextManager[object]:
    from ..namespaces.cupy._gpus import on

    return on(device.id)


class _HostView:
    """Shows managed memory to NumPy, and keeps it allocated for as long as NumPy looks."""

    def __init__(self, x: Any) -> None:
        self._owner = x
        self.__array_interface__ = {
            "version": 3,
            "data": (x.data.ptr, False),
            "shape": x.shape,
            "strides": x.strides,
            "typestr": x.dtype.str,
        }


def to_numpy(x: Any, copy: bool | None) -> NDArray[Any]:
    if isinstance(x.data.mem, library().cuda.ManagedMemory):
        synchronize(x)
        return np.asarray(
            np.asarray(_HostView(x)) if x.size else np.empty(x.shape, x.dtype), copy=copy
        )
    if copy is False:
        raise ValueError("an array on a GPU cannot share memory with NumPy; leave out copy=False")
    with x.device:
        values: NDArray[Any] = x.get()
    return values


def receive(x: Any, xp: ModuleType, like: Any) -> Any:
    destination = xp.__array_namespace_info__().default_device()
    if isinstance(x, np.ndarray):
        x = np.require(x, requirements=["C", "A"])
    return xp.asarray(x, device=destination)


def export(x: Any, copy: bool) -> Any:
    if isinstance(x.data.mem, library().cuda.ManagedMemory):
        return None  # DLPack calls that another kind of device, which few libraries take.
    with x.device:
        # Unlike the flag, the strides also tell of a reversed axis of length 1.
        is_dense = x.flags.c_contiguous and min(x.strides, default=0) >= 0
        dense = x if is_dense and not copy else x.copy(order="C")
    synchronize(dense)
    return dense


def adopt(exported: Any, xp: ModuleType, like: Any) -> Any:
    with activate(xp):
        x = library().from_dlpack(exported).copy()
    synchronize(x)  # The source's library may reuse the memory, from a stream of its own.
    return x


def synchronize(target: Any) -> None:
    if target is not None:
        numbers = {device_of(namespace_of(target)).id}
    elif sys.modules.get("cupy") is not None and probe().gpus:
        from ..namespaces.cupy._gpus import devices_used

        # Waiting on a GPU that is not in use would set up a context, and take memory, there.
        numbers = {library().cuda.Device().id, *devices_used}
    else:
        return
    for number in sorted(numbers):
        library().cuda.Device(number).synchronize()


def device_info(xp: ModuleType) -> DeviceInfo:
    device = device_of(xp)
    facts = library().cuda.runtime.getDeviceProperties(device.id)
    capability = (facts["major"], facts["minor"]) if device.name == "cuda" else None
    return DeviceInfo(device, facts["name"].decode(), facts["totalGlobalMem"], capability)


def memory_info(xp: ModuleType) -> MemoryInfo:
    cp, number = library(), device_of(xp).id
    with activate(xp):  # The pool answers for the current device.
        free, total = cp.cuda.Device(number).mem_info
        pool = cp.get_default_memory_pool()
        return MemoryInfo(total, free, pool.used_bytes(), pool.free_bytes())


def free_memory(xp: ModuleType) -> None:
    cp = library()
    with activate(xp):
        cp.get_default_memory_pool().free_all_blocks()
        cp.get_default_pinned_memory_pool().free_all_blocks()  # Uploads are staged there.


def exact_kernel(source: str, name: str) -> Any:
    """A kernel that rounds a product before it adds to it, as separate operations do."""
    cp = library()
    # hipRTC takes clang's options, and refuses NVRTC's.
    option = "-ffp-contract=off" if cp.cuda.runtime.is_hip else "--fmad=false"
    return cp.RawKernel(source, name, options=(option,))
