"""Taking in other libraries' GPU arrays, and copying arrays from one GPU to another."""

from typing import Any

import cupy as cp

from ._placement import on

DLPACK_CPU = 1
_DLPACK_GPUS = (2, 10, 13)  # CUDA, ROCm, and CUDA's managed memory.


def shared(obj: Any) -> Any:
    """Another library's GPU array as a CuPy array on the same memory; anything else as it is."""
    if isinstance(obj, cp.ndarray):
        return obj
    # CuPy would copy it to the current GPU, so its own is made current.
    if (interface := getattr(obj, "__cuda_array_interface__", None)) is not None:
        address = interface["data"][0]  # An empty array may have none.
        number = cp.cuda.runtime.pointerGetAttributes(address).device if address else -1
        with on(number if number >= 0 else None):
            return cp.asarray(obj)
    if hasattr(obj, "__dlpack_device__") and (place := obj.__dlpack_device__())[0] in _DLPACK_GPUS:
        with on(place[1]):
            return cp.from_dlpack(obj)
    return obj


def brought_here(obj: Any) -> Any:
    """An array, or nested lists of arrays, on the current GPU. Anything else is left as it is."""
    if isinstance(obj, list | tuple):
        # CuPy refuses a list that mixes arrays with numbers, so the first item speaks for all.
        first = obj
        while isinstance(first, list | tuple) and first:
            first = first[0]
        return [brought_here(item) for item in obj] if isinstance(first, cp.ndarray) else obj
    if not isinstance(obj, cp.ndarray) or obj.device == (here := cp.cuda.Device()):
        return obj
    if not obj.size:
        return cp.empty(obj.shape, obj.dtype)
    # Only one unbroken block can be copied between GPUs.
    with on(obj.device.id):
        block = obj if obj.flags.forc else cp.ascontiguousarray(obj)
    obj.device.synchronize()  # The copy joins this GPU's queue, and would not wait for that one's.
    moved = cp.asarray(block)
    if block is not obj:
        here.synchronize()  # Its memory goes back to the other GPU's pool.
    return moved
