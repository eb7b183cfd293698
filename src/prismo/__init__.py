"""One Python Array API namespace for NumPy, CuPy and Apple Metal.

>>> import prismo
>>> xp = prismo.namespace("numpy")
>>> float(xp.sum(xp.ones(3)))
3.0
"""

from ._data import native, synchronize, to_numpy
from ._device import Device
from ._errors import (
    BackendUnavailableError,
    DeviceFallbackWarning,
    HostFallbackError,
    HostFallbackWarning,
)
from ._host_policy import no_host_fallback
from ._selector import default_device, device_of, devices, namespace, namespace_of, use

__all__ = [
    "BackendUnavailableError",
    "Device",
    "DeviceFallbackWarning",
    "HostFallbackError",
    "HostFallbackWarning",
    "default_device",
    "device_of",
    "devices",
    "namespace",
    "namespace_of",
    "native",
    "no_host_fallback",
    "synchronize",
    "to_numpy",
    "use",
]
