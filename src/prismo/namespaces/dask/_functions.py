"""The function that array-api-compat gets wrong on Dask."""

from typing import Any

import array_api_compat.dask.array as compat
import dask.array as da

from .. import _clip


def clip(x: Any, /, min: Any = None, max: Any = None) -> Any:
    """Clamp each element to ``[min, max]``, keeping the dtype of `x`."""
    if x.dtype.kind not in "iu":
        return compat.clip(x, min, max)
    # array-api-compat promotes, which takes 64-bit integers through floats, and then wraps.
    return _clip.clip(da, da.asarray(x), min, max)
