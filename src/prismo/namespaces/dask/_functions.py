"""The function that array-api-compat gets wrong on Dask."""

from typing import Any

import dask.array as da

from .. import _clip


def clip(x: Any, /, min: Any = None, max: Any = None) -> Any:
    """Clamp each element to ``[min, max]``. The dtype stays unless a bound's kind is higher."""
    # array-api-compat casts the result to the dtype of `x`, which can put it outside the bounds.
    x = da.asarray(x)
    if x.dtype.kind not in "biuf":
        return da.clip(x, min, max)
    bounds = [_clip.as_bound(bound, da.Array, da.asarray) for bound in (min, max)]
    dtype = _clip.result_dtype(x.dtype, *bounds)
    x = x.astype(dtype).copy()
    for bound, side, nearer in zip(bounds, _clip.SIDES, (da.maximum, da.minimum), strict=True):
        if isinstance(bound, da.Array):
            like = da.utils.meta_from_array(bound, dtype=dtype)
            x = nearer(x, bound.map_blocks(_clip.fitted, dtype, side, meta=like))
        elif bound is not None:
            x = nearer(x, _clip.fitted(bound, dtype, side))
    return x
