"""The CUDA runtime's functions. All work is done at once, so streams and events are only names."""

import ctypes
import itertools
import os

from cupy_backends.cuda.api import runtime as real

from . import activity, memory
from .memory import current

COUNT = 2
_OUT_OF_MEMORY = 2  # cudaErrorMemoryAllocation
SHARED_MEMORY, MOST_SHARED_MEMORY = 48 << 10, 99 << 10

_NO_DEVICE, _INVALID_DEVICE = 100, 101
_MAJOR, _MINOR = 75, 76  # The keys of these attributes.
_handles = itertools.count(1000)


def _count():
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    numbers = range(COUNT) if visible is None else visible.split(",")
    count = len(list(itertools.takewhile(lambda n: str(n) in map(str, range(COUNT)), numbers)))
    if not count:
        raise real.CUDARuntimeError(_NO_DEVICE)
    return count


def _checked(device):
    if not 0 <= device < _count():
        raise real.CUDARuntimeError(_INVALID_DEVICE)
    return device


def _set_device(device):
    if device != current.device:
        current.device = _checked(device)


def _properties(device):
    """The two differ, so that a test can tell whose figures it got."""
    return {
        "name": f"Simulated CUDA device {_checked(device)}".encode(),
        "totalGlobalMem": memory.CAPACITY,
        "major": 8,
        "minor": 6 * device,
        "warpSize": 32,
        "multiProcessorCount": 4,
        "managedMemory": 1,
    }


def _attribute(key, device):
    facts = _properties(device)
    return {
        _MAJOR: facts["major"],
        _MINOR: facts["minor"],
        real.cudaDevAttrWarpSize: facts["warpSize"],
        real.cudaDevAttrMultiProcessorCount: facts["multiProcessorCount"],
        real.cudaDevAttrMaxThreadsPerBlock: 1024,
        real.cudaDevAttrMaxThreadsPerMultiProcessor: 2048,
        real.cudaDevAttrMaxSharedMemoryPerBlock: SHARED_MEMORY,
        real.cudaDevAttrMaxSharedMemoryPerBlockOptin: MOST_SHARED_MEMORY,
    }.get(key, 0)


def _allocate(size, holder):
    if not (address := memory.allocate(size, holder)):
        raise real.CUDARuntimeError(_OUT_OF_MEMORY)
    return address


def _release(address):
    memory.release(address)


def _wait(*_):
    activity.note("waits", current.device)


def _copy(target, source, size, kind, stream=0):
    if memory.owner(source) >= memory.MANAGED > memory.owner(target):
        _wait()
    ctypes.memmove(target, source, size)


def _copy_between(target, target_device, source, source_device, size, stream=0):
    ctypes.memmove(target, source, size)


def _fill(address, byte, size, stream=0):
    if (holder := memory.owner(address)) >= 0 and holder != current.device:
        raise memory.foreign("memset", holder)
    ctypes.memset(address, byte, size)


def _memory_type(address):
    return {
        memory.UNKNOWN: real.memoryTypeUnregistered,
        memory.PINNED: real.memoryTypeHost,
        memory.MANAGED: real.memoryTypeManaged,
    }.get(memory.owner(address), real.memoryTypeDevice)


def _pointer_attributes(address):
    if (holder := memory.owner(address)) == memory.UNKNOWN:
        return real.PointerAttributes(-2, 0, 0, real.memoryTypeUnregistered)
    return real.PointerAttributes(max(holder, 0), address, 0, _memory_type(address))


def _each(names, function):
    return dict.fromkeys(names.split(), function)


ENTRY_POINTS = {
    **_each("driverGetVersion runtimeGetVersion", lambda: 12090),
    "getDeviceCount": _count,
    "getDevice": lambda: current.device,
    "setDevice": _set_device,
    "getDeviceProperties": _properties,
    "deviceGetAttribute": _attribute,
    # Without it CuPy refuses an array of the other device, where it would only warn.
    "deviceCanAccessPeer": lambda device, peer: 0,
    "memGetInfo": lambda: (memory.CAPACITY - memory.used(current.device), memory.CAPACITY),
    "malloc": lambda size: _allocate(size, current.device),
    "mallocManaged": lambda size, flags=0: _allocate(size, memory.MANAGED),
    "hostAlloc": lambda size, flags: _allocate(size, memory.PINNED),
    **_each("free freeHost", _release),
    **_each("memcpy memcpyAsync", _copy),
    **_each("memcpyPeer memcpyPeerAsync", _copy_between),
    **_each("memset memsetAsync", _fill),
    "pointerGetAttributes": _pointer_attributes,
    "pointerGetMemoryType": _memory_type,
    **_each("deviceSynchronize streamSynchronize eventSynchronize", _wait),
    **_each("eventCreate eventCreateWithFlags", lambda *_: next(_handles)),
    **_each(
        "streamCreate streamCreateWithFlags streamCreateWithPriority", lambda *_: next(_handles)
    ),
    **_each("eventQuery streamQuery streamIsCapturing", lambda handle: 0),
    **_each("eventRecord eventDestroy streamWaitEvent streamDestroy", lambda *_: None),
    **_each("_ensure_context _deviceEnsurePeerAccess", lambda *_: None),
}
