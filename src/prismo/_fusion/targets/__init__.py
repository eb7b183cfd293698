"""A folder for each library: `meaning` says what its operations do, `launcher` runs kernels."""

from functools import lru_cache
from importlib import import_module
from typing import Any

import numpy as np

from ... import _runtimes
from .base import Target
from .facade import modules_for

_FOLDERS = {"numpy": "cpu", "cupy": "cuda", "mlx": "metal"}


@lru_cache(maxsize=1024)
def target_for(cls: Any) -> Target | None:
    """The target whose array class this is, or is derived from."""
    runtime = None if issubclass(cls, np.generic) else _runtimes.for_class(cls)
    if runtime is None or cls.__module__ == "mlx.core":
        return None
    if (name := _runtimes.name_of(runtime)) not in _FOLDERS:
        return None
    module = "facing" if name == "cupy" and modules_for(cls) else "meaning"
    target: Target = import_module(f"{__name__}.{_FOLDERS[name]}.{module}").TARGET
    return target
