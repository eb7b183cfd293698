"""The CUDA driver's functions. A module holds source, which is built at a kernel's first launch."""

import ctypes
import itertools
import math
import re
from dataclasses import dataclass
from pathlib import Path

from cupy_backends.cuda.api import driver as real

from . import activity, build, memory, runtime
from .memory import current

_LARGEST_GRID, _LARGEST_BLOCK = (2**31 - 1, 65535, 65535), (1024, 1024, 64)
_ALL_IS_WELL = -1  # Otherwise a launch returns the device whose memory it was given.


class LaunchError(RuntimeError):
    """A real driver would refuse this launch."""


@dataclass
class _Function:
    name: str
    source: str
    options: tuple
    device: int
    most_shared_memory: int = runtime.SHARED_MEMORY
    launcher: object = None

    @property
    def static_shared_memory(self):
        """Only plain arrays of floats are counted."""
        return 4 * sum(map(int, re.findall(r"__shared__ float \w+\[(\d+)\]", self.source)))


_handles = itertools.count(1)
_modules, _functions = {}, {}


def module_from_source(source, options=(), *, name_expressions=None, **_):
    """What CuPy would have NVRTC compile, as a module."""
    from cupy.cuda.function import Module

    module = Module()
    module.load("\0".join([source, *options]).encode())
    module._set_mapping({name: name for name in name_expressions or ()})
    return module


def _load(image):
    source, *options = image.decode().split("\0")
    _modules[handle := next(_handles)] = source, tuple(options), current.device
    activity.note("loads", current.device)
    return handle


def _unload(module):
    del _modules[module]


def _get_function(module, name):
    _functions[handle := next(_handles)] = _Function(name, *_modules[module])
    return handle


def _get_attribute(key, handle):
    return {
        real.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: 1024,
        real.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: _functions[handle].static_shared_memory,
        real.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: _functions[handle].most_shared_memory,
    }.get(key, 0)


def _set_attribute(handle, key, value):
    if key == real.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
        if value + _functions[handle].static_shared_memory > runtime.MOST_SHARED_MEMORY:
            raise LaunchError(f"no kernel can have {value} bytes of shared memory")
        _functions[handle].most_shared_memory = value


def _launch(handle, *arguments):
    function, grid, block = _functions[handle], arguments[:3], arguments[3:6]
    shared, _stream, parameters, _extra = arguments[6:]
    name, device = function.name, current.device
    if function.device != device:
        raise LaunchError(f"{name} was loaded on device {function.device}, not on {device}")
    limits = zip(grid + block, _LARGEST_GRID + _LARGEST_BLOCK, strict=True)
    if math.prod(block) > 1024 or not all(0 < n <= most for n, most in limits):
        raise LaunchError(f"{name} cannot have a grid of {grid} and blocks of {block}")
    if shared > function.most_shared_memory:
        raise LaunchError(f"{name} has not asked for {shared} bytes of shared memory")
    if function.launcher is None:
        function.launcher = build.kernel(function.source, name, function.options)
    sizes = (ctypes.c_uint * 7)(*grid, *block, shared)
    if (holder := function.launcher(sizes, ctypes.c_void_p(parameters), device)) != _ALL_IS_WELL:
        raise memory.foreign(name, holder)
    launch = activity.Launch(name, device, grid, block, shared, function.source, function.options)
    activity.note("launches", launch)


ENTRY_POINTS = {
    "moduleLoadData": _load,
    "moduleLoad": lambda path: _load(Path(path).read_bytes()),
    "moduleUnload": _unload,
    "moduleGetFunction": _get_function,
    "funcGetAttribute": _get_attribute,
    "funcSetAttribute": _set_attribute,
    "launchKernel": _launch,
}
