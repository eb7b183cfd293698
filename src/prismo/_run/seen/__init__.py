"""The `numpy` that the user's code sees when it runs on a device.

- `dialect` rewrites that code, so that its imports, calls and subscripts ask `boundary` first.
- `modules` mirrors NumPy's modules. Their `functions` try the device, and leave the rest to NumPy.
  `names` has what cannot be told from a function's arguments.
- `boundary` gives other packages NumPy's arrays, which `host` makes: views that share their memory.
- `singles` knows which of a device's singles stand for NumPy's doubles. `doubles` sees to the
  places where they cannot, and `extremes` finds the numbers that they cannot hold.
- `updating` hands NumPy's arrays to pandas' operators that work in place.
- `uncompiled` undoes the rewriting for a package that compiles functions itself.
- `backend` is what all these need of a device. `on_mlx` provides it, and `on_cupy` with
  `cupy_indices`.
- `events` tells listeners of work on the host, and of transfers.

Classes are NumPy's own, `ndarray` too, so subclasses, dtypes and generators of random numbers need
nothing. An array that a library makes stays NumPy's, and mixes with those on the device.
"""

from __future__ import annotations

import os
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from ..._values.errors import BackendUnavailableError

if TYPE_CHECKING:
    from .dialect import Dialect

_BACKENDS = {"prismo.namespaces.mlx": "on_mlx", "prismo.namespaces.cupy": "on_cupy"}


def activate(xp: ModuleType) -> Dialect:
    """Get this process ready for code whose `numpy` is this namespace, and give its compiler."""
    if (name := _BACKENDS.get(xp.__name__.partition("[")[0])) is None:
        library = xp.__name__.rpartition(".")[2].removeprefix("array_api_")
        raise BackendUnavailableError(
            f"a script cannot run on the target '{library}', whose arrays cannot stand in for "
            "NumPy's; use 'numpy', 'cuda', 'metal' or 'mlx'"
        )
    from . import backend, dialect, host, modules

    if not backend.is_chosen():
        backend.choose(import_module(f"{__name__}.{name}").started(xp))
        modules.install()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=host.after_fork)
    elif backend.chosen.xp is not xp:
        raise BackendUnavailableError(
            f"this process runs its scripts on {backend.chosen.xp.__name__}, and cannot change that"
        )
    return dialect.DIALECT
