"""One Python Array API namespace for NumPy, CuPy and Apple Metal.

>>> import prismo
>>> xp = prismo.namespace("numpy")
>>> float(xp.sum(xp.ones(3)))
3.0
"""

import importlib as _importlib
import typing as _typing

from . import _pickles as _pickles
from ._values.device import Device
from ._values.errors import (
    BackendUnavailableError,
    DeviceFallbackWarning,
    HostFallbackError,
    HostFallbackWarning,
)
from ._values.host_policy import no_host_fallback

__version__ = "0.1.0"

__all__ = [
    "BackendUnavailableError",
    "Device",
    "DeviceFallbackWarning",
    "HostFallbackError",
    "HostFallbackWarning",
    "default_device",
    "device_info",
    "device_of",
    "devices",
    "free_memory",
    "fuse",
    "memory_info",
    "namespace",
    "namespace_of",
    "native",
    "no_host_fallback",
    "synchronize",
    "to_numpy",
    "transfer",
    "use",
]

# These load on first use. They are not in `__all__`, since `import *` would then hide the
# standard library's `random` and `typing`.
_SUBMODULES = ("backends", "cuda", "nn", "random", "typing")
# So do these, which need NumPy: pytest imports this package into every project for its plugin.
_FUNCTIONS = {
    "_selection.data": ("native", "synchronize", "to_numpy", "transfer"),
    "_fusion": ("fuse",),
    "_selection.hardware": ("device_info", "free_memory", "memory_info"),
    "_selection.selector": (
        "default_device",
        "device_of",
        "devices",
        "namespace",
        "namespace_of",
        "use",
    ),
}


def load_ipython_extension(shell: _typing.Any) -> None:
    """What ``%load_ext prismo`` calls."""
    _importlib.import_module(f"{__name__}._run.notebook").load(shell)


def unload_ipython_extension(shell: _typing.Any) -> None:
    """What ``%unload_ext prismo`` calls."""
    _importlib.import_module(f"{__name__}._run.notebook").unload(shell)


if _typing.TYPE_CHECKING:
    from . import backends as backends
    from . import cuda as cuda
    from . import nn as nn
    from . import random as random
    from . import typing as typing
    from ._fusion import fuse
    from ._selection.data import native, synchronize, to_numpy, transfer
    from ._selection.hardware import device_info, free_memory, memory_info
    from ._selection.selector import (
        default_device,
        device_of,
        devices,
        namespace,
        namespace_of,
        use,
    )
else:

    def __getattr__(name):
        if name in _SUBMODULES:
            return _importlib.import_module(f"{__name__}.{name}")
        for module, names in _FUNCTIONS.items():
            if name in names:
                globals()[name] = getattr(_importlib.import_module(f"{__name__}.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__, *_SUBMODULES})
