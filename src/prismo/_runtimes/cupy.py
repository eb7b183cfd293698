"""CuPy, in its CUDA or its ROCm build."""

import sys
from contextlib import AbstractContextManager
from importlib import import_module
from types import ModuleType
from typing import Any

from numpy.typing import NDArray

from .._device import Device
from .._errors import BackendUnavailableError
from ._probing import Probe, require
from .numpy import native as native

MODULES: tuple[str, ...] = ("prismo.namespaces.cupy", "array_api_compat.cupy", "cupy")
ARRAY_CLASSES: tuple[tuple[str, str], ...] = (("cupy", "ndarray"),)

_LABELS = {"cuda": "CUDA", "rocm": "ROCm"}


def _library() -> ModuleType:
    return require(
        "cupy", "CuPy", "install one of cupy-cuda12x, cupy-cuda13x and cupy-rocm-7-0 with pip"
    )


def _gpu(number: int) -> Device:
    return Device("gpu", "rocm" if _library().cuda.runtime.is_hip else "cuda", number)


def probe() -> Probe:
    try:
        # cupy.is_available() would swallow the reason.
        count = _library().cuda.runtime.getDeviceCount()
    except BackendUnavailableError as error:
        return Probe((), str(error))
    except Exception as error:
        return Probe((), f"CuPy cannot reach a GPU ({error}); install or update the GPU's driver")
    if not count:
        return Probe((), "CuPy finds no GPU; check the driver and CUDA_VISIBLE_DEVICES")
    return Probe(tuple(map(_gpu, range(count))))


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
    from ..namespaces.cupy import _binding

    return _binding.bound_namespace(number)


def namespace_of(target: Any) -> ModuleType:
    if not isinstance(target, ModuleType):
        return _bound(target.device.id)
    return target if target.__name__.startswith(MODULES[0]) else import_module(MODULES[0])


def device_of(xp: ModuleType) -> Device:
    if xp.__name__ == MODULES[0]:
        namespace(None)  # Without a driver there is no current device, and this says why.
    return _gpu(xp.__array_namespace_info__().default_device().id)


def activate(xp: ModuleType) -> AbstractContextManager[object]:
    from ..namespaces.cupy import _placement

    return _placement.on(None if xp.__name__ == MODULES[0] else device_of(xp).id)


def to_numpy(x: Any, copy: bool | None) -> NDArray[Any]:
    if copy is False:
        raise ValueError("an array on a GPU cannot share memory with NumPy; leave out copy=False")
    with x.device:
        values: NDArray[Any] = x.get()
    return values


def synchronize(target: Any) -> None:
    if target is not None:
        numbers = {device_of(namespace_of(target)).id}
    elif sys.modules.get("cupy") is not None and probe().gpus:
        from ..namespaces.cupy import _placement

        # Waiting on a GPU that is not in use would set up a context, and take memory, there.
        numbers = {_library().cuda.Device().id, *_placement.devices_used}
    else:
        return
    for number in sorted(numbers):
        _library().cuda.Device(number).synchronize()
