"""Device memory: host memory, with a record of which device owns each block."""

import ctypes
import math
import threading

import numpy as np

from . import build

# Who else may own a block. Any device can use these two.
MANAGED, PINNED = -1, -2
UNKNOWN = -3

CAPACITY = 4 << 30


class IllegalAddressError(RuntimeError):
    """Work on one device was given memory of another."""


class _Thread(threading.local):
    device = 0


current = _Thread()

_native = build.device_library()
_native.sim_allocate.argtypes = ctypes.c_size_t, ctypes.c_int
_native.sim_allocate.restype = ctypes.c_size_t
_native.sim_release.argtypes = _native.sim_owner.argtypes = (ctypes.c_size_t,)
_native.sim_used.restype = ctypes.c_size_t

release, owner, used = _native.sim_release, _native.sim_owner, _native.sim_used


def allocate(size, holder):
    """The address of a new block that is full of poison; 0 if there is no room."""
    return _native.sim_allocate(size, holder) if used(holder) + size <= CAPACITY else 0


def foreign(work, holder):
    return IllegalAddressError(
        f"{work} on simulated device {current.device} was given memory of device {holder}"
    )


def view(address, dtype, shape, steps=None):
    """Memory of the current device as a NumPy array. `steps` are strides in elements."""
    dtype = np.dtype(dtype)
    if not math.prod(shape):
        return np.empty(shape, dtype)
    if (holder := owner(address)) >= 0 and holder != current.device:
        raise foreign("a library's routine", holder)
    steps = steps or [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    extent = 1 + sum((n - 1) * step for n, step in zip(shape, steps, strict=True))
    raw = (ctypes.c_char * (extent * dtype.itemsize)).from_address(address)
    return np.ndarray(shape, dtype, raw, strides=[step * dtype.itemsize for step in steps])


def matrix(address, dtype, rows, columns, leading):
    """A matrix as BLAS and LAPACK lay it out, a column at a time."""
    return view(address, dtype, (rows, columns), (1, leading))


def addresses(address, count):
    """The array of pointers that a batched routine takes."""
    return view(address, np.uintp, (count,)).tolist()
