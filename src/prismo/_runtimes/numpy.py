"""NumPy: always here, on the CPU, and never lazy."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._values.device import Device
from .._values.records import DeviceInfo, MemoryInfo

COMPAT = "array_api_compat.numpy"
MODULES: tuple[str, ...] = ("prismo.namespaces.numpy", COMPAT, "numpy")
ARRAY_CLASSES: tuple[tuple[str, str], ...] = (("numpy", "ndarray"), ("numpy", "generic"))
KEEPS_HOST_MEMORY = True
CACHES: list[Callable[[], None]] = []
"""Functions that each hand back the memory that a part of prismo keeps for NumPy's arrays."""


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


def in_native_order(values: NDArray[Any]) -> NDArray[Any]:
    """The same values in this machine's byte order, the only one that other libraries take."""
    return values if values.dtype.isnative else values.astype(values.dtype.newbyteorder("="))


def as_dtype(dtype: Any) -> np.dtype[Any]:
    """`numpy.dtype`, with names in any letter case."""
    if isinstance(dtype, str):
        # The case of a short code matters: "f" is float32, and "F" complex64.
        dtype = dtype.strip().lower() if len(dtype.strip()) > 3 else dtype.strip()
    return np.dtype(dtype)  # type: ignore[no-any-return]


def storage(x: Any) -> Any:
    return x


def receive(x: Any, xp: ModuleType, like: Any) -> Any:
    return x


def native(x: Any) -> Any:
    return x


def synchronize(target: Any) -> None:
    """NumPy has finished its work by the time that a call returns."""


def device_info(xp: ModuleType) -> DeviceInfo:
    return DeviceInfo(Device.CPU, _processor_name(), total_memory(), None)


@cache
def total_memory() -> int:
    import psutil  # It takes 10 ms, which the first call of a fused function would wait for.

    return int(psutil.virtual_memory().total)


@cache
def _processor_name() -> str:
    import platform
    import subprocess
    from pathlib import Path

    # `platform.processor()` gives only the architecture on Linux and macOS, or nothing.
    with suppress(OSError, subprocess.SubprocessError):
        if sys.platform == "darwin":
            command = ["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"]
            return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def memory_info(xp: ModuleType) -> MemoryInfo:
    import psutil

    machine = psutil.virtual_memory()
    return MemoryInfo(machine.total, machine.available, psutil.Process().memory_info().rss, None)


def free_memory(xp: ModuleType) -> None:
    """NumPy itself has no pool: it frees an array's memory with the array."""
    for empty in CACHES:
        empty()
