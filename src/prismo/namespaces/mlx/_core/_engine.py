"""Where MLX work runs: one stream and one lock for all threads, and the only way to the host.

MLX's default streams belong to one thread each, so a lazy array could not be read from another.
A "thread-unsafe" stream can be, provided that only one thread evaluates at a time.
"""

import threading
from typing import Any

import mlx.core as mx
import numpy as np
from numpy.typing import NDArray

from ...._values.device import Device

# is_available() only says that this is a Metal build; device_count() asks the hardware.
DEVICE = Device.MPS if mx.metal.is_available() and mx.device_count(mx.gpu) else Device.CPU

cpu_repairs = DEVICE.is_cpu
"""Whether to work around the faults that only MLX's CPU kernels have."""

FUSE_FROM = 2**21
"""The size from which the namespace compiles its kernels of many operations."""

lock = threading.RLock()
stream = mx.new_thread_unsafe_stream(mx.gpu if DEVICE.is_gpu else mx.cpu)
_usable = True


def evaluate(*arrays: mx.array, wait: bool = True) -> None:
    """Compute arrays, or with ``wait=False`` only start to."""
    if not _usable:
        raise RuntimeError(
            "Metal cannot be used in a forked process; use multiprocessing's 'spawn' method"
        )
    # Recent Apple GPUs multiply float32 matrices in reduced precision unless told not to.
    with lock, mx.config.scoped_update(MLX_ENABLE_TF32=0):
        try:
            (mx.eval if wait else mx.async_eval)(arrays)
        except RuntimeError as error:
            if "malloc]" not in str(error):  # So begins each refusal of Metal's allocator.
                raise
            raise MemoryError(f"the device has no memory for this work: {error}") from error


def host_view(data: Any) -> NDArray[Any]:
    """A read-only NumPy view of an array's memory. Every host view is made here.

    ``np.asarray(data)`` would hide evaluation errors and could outlive the memory. A Mac exports
    DLPack as a Metal buffer, which NumPy refuses, unless it is asked for the CPU.
    """
    with lock:
        evaluate(data)
        return np.from_dlpack(data, device="cpu")


def peek(data: mx.array) -> NDArray[Any] | None:
    """The values, to check them; None inside `mx.compile` or `mx.vmap`, where there are none."""
    try:
        return host_view(data)
    except ValueError as error:
        if "transformation" not in str(error):
            raise
        return None


def is_traced(data: mx.array) -> bool:
    """Whether an MLX transformation is following this array. If not, it starts to be computed."""
    try:
        # A fresh node, because MLX does not look at an array that it has already computed.
        where = mx.cpu if data.dtype == mx.float64 else stream
        evaluate(mx.stop_gradient(data, stream=where), wait=False)
    except ValueError as error:
        if "transformation" not in str(error):
            raise
        return True
    return False


def check_device(device: Any) -> None:
    """Refuse a ``device=`` argument that is not this namespace's one device."""
    if device is None or device is DEVICE:
        return
    if not isinstance(device, str | Device) or Device(device) != DEVICE:
        raise ValueError(
            f"the MLX namespace cannot put an array on {device!r}: its only device here is "
            f"{DEVICE!r}, and prismo.to_numpy(x) gives a NumPy array"
        )


def restart() -> None:
    """Recover in a forked child, which lacks the thread that served the parent's stream."""
    global lock, stream, _usable
    lock = threading.RLock()
    if DEVICE.is_gpu:
        _usable = False
    else:
        stream = mx.new_thread_unsafe_stream(mx.cpu)
        mx.set_default_stream(mx.new_stream(mx.cpu))  # `mx.grad` and `mx.synchronize` use it.
