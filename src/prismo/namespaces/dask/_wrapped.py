"""Functions beyond the standard that stay Dask's own, but for their arguments and results."""

from collections.abc import Callable
from typing import Any

import dask.array as da

from . import _blocks
from ._aligning import aligned
from ._arguments import as_array, careful, published
from ._blocks import Array, is_known
from ._elementwise import pointwise

_POINTWISE = """absolute angle arccos arccosh arcsin arcsinh arctan arctan2 arctanh bitwise_not cbrt
    deg2rad degrees divmod exp2 fabs fix float_power fmax fmin fmod frexp i0 invert isclose
    iscomplex isneginf isposinf isreal ldexp left_shift logaddexp2 mod modf nan_to_num power rad2deg
    radians right_shift rint sinc spacing true_divide""".split()
# Functions that are given blocks, as `map_blocks` is, must see them as they are, and are not here.
_CAREFUL = """apply_along_axis apply_over_axes around array atleast_1d atleast_2d atleast_3d block
    coarsen delete diag diagonal digitize gradient histogramdd insert nanmean nanpercentile
    nanprod nansum percentile piecewise ravel_multi_index rechunk rollaxis rot90 swapaxes
    trace transpose unravel_index""".split()
# These take the elements of the first argument together with those of others: by place, or name.
_PAIRING = {
    "bincount": (1, "weights"),
    "corrcoef": (1, "y"),
    "cov": (1, "y"),
    "histogram": (4, "weights"),
    "histogram2d": (1, "y", 5, "weights"),
}
_RANKING = "median nanmedian nanquantile quantile".split()


def _pairing(name: str) -> Callable[..., Any]:
    own = careful(name)

    def call(*args: Any, **options: Any) -> Any:
        given: dict[Any, Any] = dict(enumerate(args)) | options
        places = [at for at in (0, *_PAIRING[name]) if isinstance(given.get(at), da.Array)]
        arrays = [given[at] for at in places]
        if len(arrays) > 1 and (name.startswith("hist") or all(x.ndim == 1 for x in arrays)):
            given |= zip(places, aligned(*arrays, broadcast=False), strict=True)
        return own(*(given[i] for i in range(len(args))), **{key: given[key] for key in options})

    return published(call, name, own)


def _ranking(name: str) -> Callable[..., Any]:
    """Dask joins the blocks along the axes by `rechunk`, which takes no unknown length."""
    own, place = careful(name), int("quantile" in name)

    def call(a: Array, *args: Any, **options: Any) -> Any:
        a, axis = as_array(a), args[place] if len(args) > place else options.get("axis")
        if axis is not None and not is_known(a):
            a = _blocks.joined(a, *_blocks.axes_of(a, axis))
        return own(a, *args, **options)

    return published(call, name, own)


def functions() -> dict[str, Callable[..., Any]]:
    """By name, those that this version of Dask has."""
    kinds = (
        (pointwise, _POINTWISE),
        (careful, _CAREFUL),
        (_pairing, _PAIRING),
        (_ranking, _RANKING),
    )
    return {name: wrap(name) for wrap, names in kinds for name in names if hasattr(da, name)}
