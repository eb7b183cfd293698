"""What stored arrays and dtypes call when they are loaded.

Users' pickles hold this module's path and the functions' names, so none may ever change.
"""

from typing import Any

import numpy as np

from ._runtimes import mlx


def load_array(values: Any) -> Any:
    """An array of the MLX namespace, or the NumPy array itself on a machine without MLX."""
    return mlx.restore(values)


def load_dtype(name: str) -> Any:
    """A dtype of the MLX namespace, or NumPy's on a machine without MLX."""
    return getattr(mlx.namespace(None), name) if mlx.is_installed() else np.dtype(name)
