"""`clip` as plain array code for Dask, and bounds in the dtype of the array, for every backend."""

from typing import Any

import numpy as np


def clip(xp: Any, x: Any, low: Any, high: Any) -> Any:
    """A new array of the dtype of `x`, clamped to the bounds that are not None."""
    if low is None and high is None:
        return x.copy()
    if low is not None:
        x = xp.maximum(x, fitted(xp, low, x.dtype))
    if high is not None:
        x = xp.minimum(x, fitted(xp, high, x.dtype))
    return x


def fitted(xp: Any, bound: Any, dtype: np.dtype[Any]) -> Any:
    """A bound as a NumPy scalar or a new array of `dtype`.

    Beyond the range of an integer dtype, it becomes the nearest value in that range.
    """
    is_integer = dtype.kind in "iu"
    if isinstance(bound, int | float | complex | np.integer):
        if not is_integer:
            return dtype.type(bound)
        # Python compares its own numbers exactly.
        number: Any = bound.item() if isinstance(bound, np.generic) else bound
        limits = np.iinfo(dtype)
        return dtype.type(min(max(number, limits.min), limits.max))
    if isinstance(bound, list | tuple) and not any(hasattr(item, "shape") for item in bound):
        values = np.asarray(bound)
        if is_integer and values.dtype.kind == "f":
            values = np.asarray(bound, object)  # NumPy makes floats of 2**63 and -1 together.
        return xp.asarray(_cast(np, values, dtype))
    if isinstance(bound, np.generic):
        return _cast(np, np.asarray(bound), dtype)[()]
    return _cast(xp, xp.asarray(bound), dtype)


def _cast(xp: Any, bound: Any, dtype: np.dtype[Any]) -> Any:
    if dtype.kind not in "iu":
        return bound.astype(dtype)
    least, greatest = np.iinfo(dtype).min, np.iinfo(dtype).max
    if bound.dtype.kind in "iu":
        # Each limit is applied in the bound's own dtype, since int64 with uint64 gives floats.
        own = np.iinfo(bound.dtype)
        if own.min < least:
            bound = xp.maximum(bound, bound.dtype.type(least))
        if own.max > greatest:
            bound = xp.minimum(bound, bound.dtype.type(greatest))
    elif bound.dtype.kind == "f":
        # These floats hold `least` and `greatest + 1` exactly, but perhaps not `greatest`.
        bound = bound.astype(np.promote_types(bound.dtype, np.float32))
        above = bound >= float(greatest + 1)
        inside = xp.where(above, 0, xp.maximum(bound, float(least)))
        return xp.where(above, dtype.type(greatest), inside.astype(dtype))
    elif bound.dtype.kind == "O":
        bound = xp.where(bound < least, least, bound)
        bound = xp.where(bound > greatest, np.asarray(greatest, object), bound)
    return bound.astype(dtype)
