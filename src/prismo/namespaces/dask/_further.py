"""Dask's functions beyond the standard, kept from the faults that they share with its others."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import dask.array as da

from . import _blocks
from ._aligning import aligned
from ._arguments import careful
from ._elementwise import pointwise

_POINTWISE = """absolute angle arccos arccosh arcsin arcsinh arctan arctan2 arctanh bitwise_not cbrt
    deg2rad degrees divmod exp2 fabs fix float_power fmax fmin fmod frexp i0 invert isclose
    iscomplex isneginf isposinf isreal ldexp left_shift logaddexp2 mod modf nan_to_num power rad2deg
    radians right_shift rint sinc spacing true_divide""".split()
# These take the elements of their arrays of one shape together.
_PAIRING = """allclose average bincount choose corrcoef cov einsum extract histogram histogram2d
    piecewise ravel_multi_index select""".split()
# Functions that are given blocks, as `map_blocks` is, must see them as they are.
_OTHERS = """append apply_along_axis apply_over_axes argtopk around array atleast_1d atleast_2d
    atleast_3d block coarsen compress delete diag diagonal digitize dstack ediff1d fliplr flipud
    gradient histogramdd hstack insert median moment nanmean nanmedian nanpercentile nanprod
    nanquantile nansum pad percentile quantile rechunk rollaxis rot90 swapaxes topk trace
    transpose unravel_index vstack""".split()


def _pairing(name: str) -> Callable[..., Any]:
    own = careful(name)

    @wraps(own)
    def call(*args: Any, **options: Any) -> Any:
        leaders: dict[Any, Any] = {}

        def checked(x: Any) -> Any:
            if type(x) in (list, tuple):
                return type(x)(map(checked, x))
            if not isinstance(x, da.Array) or _blocks.is_known(x):
                return x
            leader = leaders.setdefault(tuple(n if n == n else None for n in x.shape), x)
            return aligned(leader, x)[1] if leader.numblocks == x.numblocks else x

        return own(*checked(args), **{key: checked(value) for key, value in options.items()})

    return call


def functions() -> dict[str, Callable[..., Any]]:
    """By name, those that this version of Dask has."""
    kinds = (pointwise, _POINTWISE), (_pairing, _PAIRING), (careful, _OTHERS)
    return {name: wrap(name) for wrap, names in kinds for name in names if hasattr(da, name)}
