"""Choosing the GPU. CuPy computes and allocates on the current one, wherever its input lives."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from typing import Any

import cupy as cp

from ..._values.device import Device

devices_used: set[int] = set()
"""The GPUs that prismo has made current; `synchronize()` waits for these."""

placing_functions: set[Callable[..., Any]] = set()
"""The functions that take ``device=``."""


def device_number(device: Any) -> int:
    """The number of the GPU that a ``device=`` argument names."""
    if isinstance(device, cp.cuda.Device):
        return int(device.id)
    with suppress(TypeError, ValueError):
        kind = "rocm" if cp.cuda.runtime.is_hip else "cuda"
        named = Device(device) if isinstance(device, str | Device) else Device(kind, id=device)
        if named.name == kind:
            return named.id
    raise ValueError(
        f"CuPy cannot put an array on {device!r}; device= takes x.device or a cupy.cuda.Device, "
        "and prismo.to_numpy(x) copies to the host"
    )


@contextmanager
def on(number: int | None) -> Iterator[None]:
    """Make this GPU the current one for a while. None leaves that as it is."""
    if number is None:
        yield
        return
    with cp.cuda.Device(number):
        devices_used.add(number)
        yield


def destination(device: object, args: tuple[Any, ...]) -> int | None:
    """Where a new array goes: to `device`, else to the GPU of the first argument."""
    if device is not None:
        return device_number(device)
    return int(args[0].device.id) if args and isinstance(args[0], cp.ndarray) else None


def takes_device(function: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a function that chooses its GPU itself."""
    placing_functions.add(function)
    return function


def placing(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function honour ``device=``, by running it with that GPU current."""

    @wraps(function)
    def call(*args: Any, device: object = None, **options: Any) -> Any:
        with on(destination(device, args)):
            return function(*args, **options)

    return takes_device(call)
