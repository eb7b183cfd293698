"""The stand-in for an array of the MLX namespace."""

from __future__ import annotations

from types import ModuleType
from typing import Any

import numpy as np

from ....namespaces import mlx as namespace
from ....namespaces.mlx._core import interop
from . import stand_in


class StandIn(stand_in.StandIn):
    __slots__ = ()

    _library = "mlx"

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if interop.is_reflected_operator(ufunc, method, inputs, options):
            return interop.array_ufunc(ufunc, method, inputs, options)
        return self._apply(f".{ufunc.__name__}", getattr(ufunc, method), inputs, options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return self._apply(f"numpy.{function.__name__}", function, args, options)

    @staticmethod
    def _namespace_for(asker: str) -> ModuleType:
        return namespace
