"""What stored arrays, dtypes and generators call when they are loaded.

Users' pickles hold this module's path and the functions' names, so none may ever change.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from ._values.errors import BackendUnavailableError

# Pickles also name the module of any class or function that they hold. So a module that defines a
# public one, or the class of a result, leaves its old name here when it moves.
MOVED = {
    "prismo._data": "prismo._selection.data",
    "prismo._fusion._decorator": "prismo._fusion",
    "prismo._fusion.methods": "prismo._fusion.callables",
    "prismo._hardware": "prismo._selection.hardware",
    "prismo._host_policy": "prismo._values.host_policy",
    "prismo._records": "prismo._values.records",
    "prismo._selector": "prismo._selection.selector",
    "prismo.namespaces.dask._functions": "prismo.namespaces.dask._elementwise",
    "prismo.namespaces.mlx._array": "prismo.namespaces.mlx._core._array",
    "prismo.namespaces.mlx._dtype_objects": "prismo.namespaces.mlx._core._dtype_objects",
}


class _OldNames:
    """An importer, so that an old name costs nothing until a pickle asks for it."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(MOVED[module.__name__])


sys.meta_path.append(_OldNames())


def moved_out(module: str, names: str, home: str) -> Callable[[str], Any]:
    """The `__getattr__` of a module that stays, for its public functions that have a new home."""

    def find(name: str) -> Any:
        if name not in names.split():
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return getattr(import_module(home, module.rpartition(".")[0]), name)

    return find


def load_array(values: Any) -> Any:
    """An array of the MLX namespace, or the NumPy array itself on a machine without MLX."""
    from ._runtimes import mlx

    return mlx.restore(values)


def load_dtype(name: str) -> Any:
    """A dtype of the MLX namespace, or NumPy's on a machine without MLX."""
    import numpy as np

    from ._runtimes import mlx

    return getattr(mlx.namespace(None), name) if mlx.is_installed() else np.dtype(name)


def load_generator(seed: int, counter: int, targets: tuple[str, ...]) -> Any:
    """A `prismo.random.Generator` on the first of the targets that is here, or else on NumPy."""
    from ._selection.selector import namespace
    from .random import Generator

    xp = namespace("numpy")
    for target in targets:
        with suppress(BackendUnavailableError):
            xp = namespace(target, fallback=False)
            break
    generator = Generator(seed, xp=xp)
    generator._counter = counter
    return generator
