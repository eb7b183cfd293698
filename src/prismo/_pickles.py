"""What stored arrays call when they are loaded.

Users' pickles hold this module's path and the function's name, so neither may ever change.
"""

from typing import Any

from ._runtimes import mlx


def load_array(values: Any) -> Any:
    """An array of the MLX namespace, or the NumPy array itself on a machine without MLX."""
    return mlx.restore(values)
