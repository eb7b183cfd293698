"""JAX, a guest: one namespace serves all of its devices, and each array knows its own.

Its arrays are immutable, so they may keep memory that nobody else can write to. The tracers that
stand for them under `jax.jit` and `jax.grad` count as its arrays, but have no device. So does the
gradient of an integer, which JAX gives as a NumPy array of the dtype `float0`, with no values.
"""

import sys
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from importlib import import_module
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

MODULES: tuple[str, ...] = ("prismo.namespaces.jax", "jax.numpy", "jax")
ARRAY_CLASSES: tuple[tuple[str, str], ...] = (("jax", "Array"), ("jax.core", "Tracer"))
KEEPS_HOST_MEMORY = True


def _library() -> ModuleType:
    return require("jax", "JAX", "run: pip install jax")


@cache
def _module() -> ModuleType:
    return import_module(MODULES[0])


def namespace(device: Device | None) -> ModuleType:
    _library()
    return _module()


def namespace_of(target: Any) -> ModuleType:
    return _module()


def is_float0(x: Any) -> bool:
    """Whether a NumPy array or scalar is the gradient of an integer or a boolean."""
    dtypes = getattr(sys.modules.get("jax"), "dtypes", None)
    return dtypes is not None and bool(x.dtype == dtypes.float0)


def _is_placeless(x: object) -> bool:
    """Whether this is the namespace or a `float0` gradient. Both stand for the default device."""
    return isinstance(x, ModuleType | np.ndarray | np.void)


def _is_tracer(x: object) -> bool:
    return isinstance(x, _library().core.Tracer)


def _places(home: Any) -> list[Any]:
    """JAX's own objects for the devices that hold an array, or for the default one."""
    jax = _library()
    if _is_tracer(home):
        raise ValueError(
            "an array that JAX is tracing has no device; ask outside jax.jit or jax.grad, or ask "
            "about the target 'jax'"
        )
    if not _is_placeless(home):
        return sorted(home.devices(), key=lambda place: place.id)
    default = jax.config.jax_default_device
    if default is None or isinstance(default, str):
        default = jax.local_devices(backend=default)[0]
    return [default]


def _only_place(like: Any) -> Any:
    """The device of an array that has exactly one. None leaves the choice to JAX."""
    if like is None or _is_placeless(like) or _is_tracer(like):
        return None
    first, *others = _places(like)
    return None if others else first


def device_of(home: Any) -> Device:
    first, *others = dict.fromkeys(map(_named, _places(home)))
    if others:
        raise ValueError(
            f"the array is spread over {', '.join(map(str, (first, *others)))}, and a "
            "prismo.Device names one; x.devices() has them all"
        )
    return first


def _named(place: Any) -> Device:
    if place.platform == "cpu":
        return Device.CPU
    if place.platform.lower() == "metal":
        return Device.MPS
    if place.platform in ("gpu", "cuda", "rocm"):
        # Both kinds call their platform "gpu". An id counts the GPUs of every host in a cluster.
        about = f"{place.platform} {place.client.platform_version}".lower()
        return Device("rocm" if "rocm" in about else "cuda", id=place.local_hardware_id)
    raise ValueError(
        f"a prismo.Device cannot name JAX's device '{place}' ({place.platform}): it is the CPU, "
        "or a CUDA, ROCm or Metal GPU; x.device has JAX's own name"
    )


def activate(home: Any) -> AbstractContextManager[object]:
    place = _only_place(home)
    return nullcontext() if place is None else _library().default_device(place)


def to_numpy(x: Any, copy: bool | None) -> NDArray[Any]:
    if copy is False and not (
        _is_placeless(x) or getattr(_only_place(x), "platform", None) == "cpu"
    ):
        raise ValueError(
            "only a JAX array on one CPU device can share memory with NumPy; leave out copy=False"
        )
    return np.asarray(x, copy=copy or None)


def _check_width(dtype: Any) -> None:
    name = str(dtype).rpartition(".")[2]
    if name in ("int64", "uint64", "float64", "complex128") and not _has_64_bits():
        raise TypeError(
            f"JAX would narrow {name} to half its width, since its setting jax_enable_x64 is off; "
            "call jax.config.update('jax_enable_x64', True), set JAX_ENABLE_X64=1, or cast first"
        )


def _has_64_bits() -> bool:
    return bool(_library().dtypes.canonicalize_dtype(np.int64) == np.int64)


def receive(x: Any, xp: ModuleType, like: Any) -> Any:
    jax, place = _library(), _only_place(like)
    if is_float0(x):
        return x
    if isinstance(x, np.ndarray):
        _check_width(x.dtype)
        return jax.device_put(x, place)
    if place is None or _is_tracer(x) or _only_place(x) == place:
        return x
    _check_width(x.dtype)
    return jax.device_put(x, place)


def export(x: Any, copy: bool) -> Any:
    # A random key has a dtype of JAX's own.
    return x if isinstance(x.dtype, np.dtype) and _only_place(x) is not None else None


def adopt(exported: Any, xp: ModuleType, like: Any) -> Any:
    _check_width(exported.dtype)
    # `Device` calls all of JAX's CPU devices by one name.
    return _library().dlpack.from_dlpack(exported, device=_only_place(like) or _places(xp)[0])


def synchronize(target: Any) -> None:
    if target is not None and not isinstance(target, ModuleType):
        if not (_is_tracer(target) or _is_placeless(target)):
            target.block_until_ready()
        return
    # Listing the arrays would start JAX's backends, which take threads and a GPU's memory.
    jax = sys.modules.get("jax")
    if jax is None or not _has_started(jax):
        return
    for platform in import_module("jax.extend.backend").backends():
        jax.block_until_ready([x for x in jax.live_arrays(platform) if not x.is_deleted()])
    jax.effects_barrier()


class _Unequal(int):
    """A number that passes for a change of a setting, and changes nothing."""

    def __eq__(self, other: object) -> bool:
        return False

    __hash__ = int.__hash__


def _has_started(jax: ModuleType) -> bool:
    """JAX has no public query for this, but it refuses to change this setting once it has."""
    count = int(jax.config.jax_num_cpu_devices)
    try:
        # Another thread may start JAX at any moment, so the value must stay the same throughout.
        jax.config.update("jax_num_cpu_devices", _Unequal(count))
        jax.config.update("jax_num_cpu_devices", count)
    except RuntimeError:
        return True
    return False


def device_info(home: Any) -> DeviceInfo:
    if (device := device_of(home)).is_cpu:
        return host.device_info(home)
    place, capability = _places(home)[0], None
    if device.name == "cuda":
        major, minor = place.compute_capability.split(".")
        capability = int(major), int(minor)
    return DeviceInfo(device, place.device_kind, memory_info(home).total, capability)


def memory_info(home: Any) -> MemoryInfo:
    if device_of(home).name in ("", "mps"):
        return host.memory_info(home)
    # JAX tells only of the share of the GPU that it allows itself.
    if not (facts := _places(home)[0].memory_stats()):
        raise ValueError("JAX's allocator keeps no figures; see XLA_PYTHON_CLIENT_ALLOCATOR")
    total, used = facts["bytes_limit"], facts["bytes_in_use"]
    return MemoryInfo(total, total - used, used, None)


def free_memory(home: Any) -> None:
    """JAX keeps its pool for as long as the process lives."""
