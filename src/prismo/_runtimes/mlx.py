"""MLX: Metal on a Mac, and its CPU build elsewhere."""

import sys
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from numpy.typing import NDArray

from .._device import Device
from .._errors import BackendUnavailableError
from ._probing import Probe, require
from .numpy import activate as activate

MODULES: tuple[str, ...] = ("prismo.namespaces.mlx", "mlx.core")
ARRAY_CLASSES: tuple[tuple[str, str], ...] = (
    ("prismo.namespaces.mlx._array", "Array"),
    ("mlx.core", "array"),
)


def _library() -> ModuleType:
    return require(
        "mlx.core", "MLX", "run: pip install mlx (on Apple silicon) or 'mlx[cpu]' (on Linux)"
    )


@cache
def _interop() -> ModuleType:
    return import_module(f"{MODULES[0]}._interop")


def is_installed() -> bool:
    try:
        _library()
    except BackendUnavailableError:
        return False
    return True


def probe() -> Probe:
    try:
        mx = _library()
    except BackendUnavailableError as error:
        return Probe((), f"Metal needs a Mac with Apple silicon, and {error}")
    # is_available() only says that this is a Metal build; device_count() asks the hardware.
    if not mx.metal.is_available():
        cause = "this build of MLX has no Metal, which needs a Mac with Apple silicon"
    elif not mx.device_count(mx.gpu):
        cause = "MLX finds no usable Metal GPU"
    else:
        return Probe((Device.MPS,))
    return Probe((), f"{cause}; the target 'mlx' runs the same namespace on the CPU")


def namespace(device: Device | None) -> ModuleType:
    if device is not None and not (found := probe()).gpus:
        raise BackendUnavailableError(found.problem)
    _library()
    return import_module(MODULES[0])


def namespace_of(target: Any) -> ModuleType:
    return namespace(None)


def device_of(xp: ModuleType) -> Device:
    device: Device = xp.__array_namespace_info__().default_device()
    return device


def to_numpy(x: Any, copy: bool | None) -> NDArray[Any]:
    values: NDArray[Any] = _interop().to_numpy(x, copy)
    return values


def native(x: Any) -> Any:
    return _interop().native(x)


def restore(values: NDArray[Any]) -> Any:
    if not is_installed():
        return values
    from ..namespaces.mlx import _convert

    return _convert.from_host(values)


def synchronize(target: Any) -> None:
    if target is None and sys.modules.get("mlx.core") is None:
        return
    _interop().finish(None if isinstance(target, ModuleType) else target)
