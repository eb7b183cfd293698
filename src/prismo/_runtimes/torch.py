"""PyTorch, a guest: one namespace serves all of its devices, and each tensor knows its own."""

import sys
from contextlib import AbstractContextManager, nullcontext
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._values.device import Device
from .._values.records import DeviceInfo, MemoryInfo
from . import numpy as host
from ._probing import require
from .numpy import native as native
from .numpy import storage as storage

MODULES: tuple[str, ...] = ("prismo.namespaces.torch", "array_api_compat.torch", "torch")
ARRAY_CLASSES: tuple[tuple[str, str], ...] = (("torch", "Tensor"),)
KEEPS_HOST_MEMORY = False


def _library() -> ModuleType:
    return require("torch", "PyTorch", "run: pip install torch")


def namespace(device: Device | None) -> ModuleType:
    if sys.modules.get("torch") is None:
        _library()
    return namespace_of(None)


def namespace_of(target: Any) -> ModuleType:
    # `torch.compile` can trace this statement, but neither `import_module` nor a cache.
    import prismo.namespaces.torch as xp

    return xp


def is_compiling() -> bool:
    """Whether `torch.compile` or `torch.export` is at work."""
    compiler = getattr(sys.modules.get("torch"), "compiler", None)
    return compiler is not None and bool(compiler.is_compiling())


def _place(home: Any) -> Any:
    """PyTorch's own name for the device of a tensor, or for the default one."""
    if home is None or isinstance(home, ModuleType):
        # Unlike `get_default_device`, this gives the number of a default that is just "cuda".
        return _library().empty(0).device
    return home.device


def device_of(home: Any) -> Device:
    place = _place(home)
    if place.type == "cuda":
        # The ROCm build calls its GPUs "cuda" too.
        return Device("rocm" if _library().version.hip else "cuda", id=place.index)
    if place.type in ("cpu", "mps"):
        return Device(place.type)
    raise ValueError(
        f"a prismo.Device cannot name PyTorch's device '{place}': it is the CPU, or a CUDA, ROCm "
        "or Metal GPU; x.device has PyTorch's own name"
    )


def activate(home: Any) -> AbstractContextManager[object]:
    # As a context, a device is the default one of this thread.
    return nullcontext() if isinstance(home, ModuleType) else _library().device(home.device)


def to_numpy(x: Any, copy: bool | None) -> NDArray[Any]:
    if x.device.type == "meta":
        raise ValueError("a tensor on PyTorch's device 'meta' has no values to read")
    shares = x.device.type == "cpu" and not (x.is_conj() or x.is_neg())
    if copy is False and not shares:
        raise ValueError(
            "a tensor that is off the CPU, or lazily conjugated or negated, cannot share memory "
            "with NumPy; leave out copy=False"
        )
    if not hasattr(np, str(x.dtype).removeprefix("torch.")):
        raise TypeError(f"NumPy has no dtype for {x.dtype}; cast it first, as with x.float()")
    return np.asarray(x.numpy(force=True), copy=copy if shares else None)


def receive(x: Any, xp: ModuleType, like: Any) -> Any:
    if not isinstance(x, np.ndarray):
        return x if like is None else x.to(like.device)
    place = _place(like)
    # PyTorch takes no negative strides, and warns about memory that is read-only.
    is_usable = x.flags.carray and min(x.strides, default=0) >= 0 and x.size > 1
    if place.type == "cpu" or not is_usable:
        x = np.array(x, order="C")
    # By its name, since PyTorch knows only one of `long` and `longlong`.
    return _library().from_numpy(x.view(x.dtype.name) if x.dtype.kind in "iu" else x).to(place)


def export(x: Any, copy: bool) -> Any:
    torch = _library()
    if x.layout != torch.strided:
        return None
    x = x.detach()
    if copy:
        return x.clone(memory_format=torch.contiguous_format)
    return x.resolve_conj().resolve_neg().contiguous()


def adopt(exported: Any, xp: ModuleType, like: Any) -> Any:
    x = _library().from_dlpack(exported).clone()
    synchronize(x)  # The source's library may reuse the memory, from a stream of its own.
    return x


def synchronize(target: Any) -> None:
    if target is not None and not isinstance(target, ModuleType):
        if target.device.type not in ("cpu", "meta"):
            _wait(target.device)
        return
    if sys.modules.get("torch") is None:
        return
    torch = _library()
    for number in _gpus_in_use():
        torch.cuda.synchronize(number)
    if torch.backends.mps.is_available():
        torch.mps.synchronize()


def _wait(place: Any) -> None:
    torch = _library()
    if place.type == "mps":
        torch.mps.synchronize()
    else:
        torch.get_device_module(place).synchronize(place)


def _gpus_in_use() -> list[int]:
    """Asking anything of another GPU would set up a context, and take memory, there."""
    cuda = _library().cuda
    count = cuda.device_count() if cuda.is_initialized() else 0
    return [number for number in range(count) if cuda.memory_reserved(number)]


def device_info(home: Any) -> DeviceInfo:
    device = device_of(home)
    if device.name in ("", "mps"):
        machine = host.device_info(home)  # Apple's GPU is part of the processor.
        return DeviceInfo(device, machine.name, machine.total_memory, None)
    facts = _library().cuda.get_device_properties(device.id)
    capability = (facts.major, facts.minor) if device.name == "cuda" else None
    return DeviceInfo(device, facts.name, facts.total_memory, capability)


def memory_info(home: Any) -> MemoryInfo:
    torch, device = _library(), device_of(home)
    if device.is_cpu:
        return host.memory_info(home)
    if device.name == "mps":
        machine, used = host.memory_info(home), torch.mps.current_allocated_memory()
        cached = torch.mps.driver_allocated_memory() - used
        return MemoryInfo(machine.total, machine.free, used, cached)
    free, total = torch.cuda.mem_get_info(device.id)
    used = torch.cuda.memory_allocated(device.id)
    return MemoryInfo(total, free, used, torch.cuda.memory_reserved(device.id) - used)


def free_memory(home: Any) -> None:
    # Whatever the default device is, tensors are usually moved to a GPU one by one.
    torch = _library()
    if _gpus_in_use():
        torch.cuda.empty_cache()
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()
