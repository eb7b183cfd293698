"""Data type functions."""

from typing import Any

import dask.array as da
import numpy as np


def can_cast(from_: Any, to: Any, /, casting: Any = "safe") -> bool:
    """Whether one dtype, or that of an array, casts to another."""
    # NumPy's own would compute an array.
    return bool(np.can_cast(from_.dtype if isinstance(from_, da.Array) else from_, to, casting))


def result_type(*arrays_and_dtypes: Any) -> Any:
    """The dtype that these promote to."""
    return np.result_type(*(x.dtype if isinstance(x, da.Array) else x for x in arrays_and_dtypes))
