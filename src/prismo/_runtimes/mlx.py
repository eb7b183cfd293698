"""MLX: Metal on a Mac, and its CPU build elsewhere."""

import sys
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from numpy.typing import NDArray

from .._values.device import Device
from .._values.errors import BackendUnavailableError
from .._values.records import DeviceInfo, MemoryInfo
from . import numpy as host
from ._probing import Probe, ask, require
from .numpy import activate as activate
from .numpy import storage as storage

MODULES: tuple[str, ...] = ("prismo.namespaces.mlx", "mlx.core")
ARRAY_CLASSES: tuple[tuple[str, str], ...] = (
    ("prismo.namespaces.mlx._core._array", "Array"),
    ("mlx.core", "array"),
)
KEEPS_HOST_MEMORY = False

_UPGRADE = "run: pip install --upgrade mlx"
_CPU_BUILD = Probe(
    (),
    "this build of MLX has no Metal, which needs a Mac with Apple silicon; "
    "the target 'mlx' runs the same namespace on the CPU",
)
# A Metal build takes all of its memory from the GPU, even for its CPU stream.
_GPU_OUT_OF_REACH = Probe(
    (),
    "MLX finds no usable Metal GPU, as in a virtual machine or a sandbox, and its Metal build "
    "cannot make an array without one; use the target 'numpy', or run where the GPU can be reached",
)


def _library() -> ModuleType:
    return require(
        "mlx.core", "MLX", "run: pip install mlx (on Apple silicon) or 'mlx[cpu]' (on Linux)"
    )


@cache
def _interop() -> ModuleType:
    return import_module(f"{MODULES[0]}._core.interop")


def is_installed() -> bool:
    """Whether there is an MLX here that can make arrays."""
    try:
        namespace(None)
    except BackendUnavailableError:
        return False
    return True


def probe() -> Probe:
    try:
        _library()
    except BackendUnavailableError as error:
        return Probe((), f"Metal needs a Mac with Apple silicon, and {error}")
    return ask(_find_gpu, "MLX cannot reach Metal", _UPGRADE)


def _find_gpu() -> Probe:
    mx = _library()
    # is_available() only says that this is a Metal build; device_count() asks the hardware.
    if not mx.metal.is_available():
        return _CPU_BUILD
    return Probe((Device.MPS,)) if mx.device_count(mx.gpu) else _GPU_OUT_OF_REACH


def namespace(device: Device | None) -> ModuleType:
    needs_gpu = device is not None or _library().metal.is_available()
    if needs_gpu and not (found := probe()).gpus:
        raise BackendUnavailableError(found.problem)
    return _module()


def _module() -> ModuleType:
    return require(MODULES[0], "prismo's namespace for this version of MLX", _UPGRADE)


def namespace_of(target: Any) -> ModuleType:
    # An array is proof that MLX works here.
    return namespace(None) if isinstance(target, ModuleType) else _module()


def device_of(xp: ModuleType) -> Device:
    device: Device = xp.__array_namespace_info__().default_device()
    return device


def to_numpy(x: Any, copy: bool | None) -> NDArray[Any]:
    values: NDArray[Any] = _interop().to_numpy(x, copy)
    return values


def receive(x: Any, xp: ModuleType, like: Any) -> Any:
    # `asarray` would make an array of one of the namespace's own scalars.
    return x if type(x) is _interop().Array else xp.asarray(x)


def native(x: Any) -> Any:
    return _interop().native(x)


def restore(values: NDArray[Any]) -> Any:
    if not is_installed():
        return values
    return _interop().restore(values)


def synchronize(target: Any) -> None:
    # A probe imports MLX too, whether or not it turns out to work.
    if target is None and (sys.modules.get("mlx.core") is None or not is_installed()):
        return
    _interop().finish(None if isinstance(target, ModuleType) else target)


def device_info(xp: ModuleType) -> DeviceInfo:
    if (device := device_of(xp)).is_cpu:
        return host.device_info(xp)
    facts = _library().device_info(_library().gpu)
    return DeviceInfo(device, facts["device_name"], facts["memory_size"], None)


def memory_info(xp: ModuleType) -> MemoryInfo:
    # Metal's memory is the host's.
    mx, machine = _library(), host.memory_info(xp)
    return MemoryInfo(machine.total, machine.free, mx.get_active_memory(), mx.get_cache_memory())


def free_memory(xp: ModuleType) -> None:
    _interop().free_memory()
