"""The stand-in for a CuPy array."""

from __future__ import annotations

from types import ModuleType
from typing import Any

import array_api_compat.cupy as compat
import cupy as cp

from ....namespaces import cupy as namespace
from ...ir.operations import STANDARD
from . import watching
from .stand_in import NumPyLikeStandIn

_UFUNCS = {f: name for name in STANDARD if isinstance(f := getattr(compat, name), cp.ufunc)}


class StandIn(NumPyLikeStandIn):
    __slots__ = ()

    _library = "cupy"
    _watched = (namespace, namespace.fft, namespace.linalg)

    def __cupy_override_elementwise_kernel__(self, kernel: Any, *args: Any, **options: Any) -> Any:
        return self._apply(_UFUNCS.get(kernel, f".{kernel.name}"), kernel, args, options)

    def __cupy_override_reduction_kernel__(self, kernel: Any, *args: Any) -> Any:
        return self._apply(f".{kernel.name}", kernel, (self, *args), None)

    def __cupy_get_ndarray__(self) -> Any:
        return self._share()

    @property
    def __cuda_array_interface__(self) -> Any:
        return self._share().__cuda_array_interface__

    @staticmethod
    def _namespace_for(asker: str) -> ModuleType:
        return watching.as_compat_would(asker, "cupy", compat)
