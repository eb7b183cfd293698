"""What stored arrays, dtypes and generators call when they are loaded.

Users' pickles hold this module's path and the functions' names, so none may ever change.
"""

from contextlib import suppress
from typing import Any

import numpy as np

from ._runtimes import mlx
from ._values.errors import BackendUnavailableError


def load_array(values: Any) -> Any:
    """An array of the MLX namespace, or the NumPy array itself on a machine without MLX."""
    return mlx.restore(values)


def load_dtype(name: str) -> Any:
    """A dtype of the MLX namespace, or NumPy's on a machine without MLX."""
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
