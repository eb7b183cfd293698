"""Dask, with the standard's functions in a module for each of its chapters.

Every function is lazy, takes empty chunks and unknown lengths, and returns a new array. `_blocks`,
`_aligning`, `_pairing` and `_exchange` have the tools for that. Other names are array-api-compat's.
"""

# ruff: noqa: F401
from importlib import import_module as _import_module

import array_api_compat.dask.array as _compat
from array_api_compat.dask.array import *  # noqa: F403

from .._finfo import finfo
from . import _arguments, _wrapped
from ._algebra.products import dot, matmul, matrix_transpose, outer, tensordot, vdot, vecdot
from ._creation import (
    asarray,
    empty,
    empty_like,
    eye,
    from_dlpack,
    full,
    full_like,
    linspace,
    meshgrid,
    ones,
    ones_like,
    tril,
    triu,
    zeros,
    zeros_like,
)
from ._data_type import can_cast, result_type
from ._elementwise import (
    abs,
    acos,
    acosh,
    add,
    asin,
    asinh,
    atan,
    atan2,
    atanh,
    bitwise_and,
    bitwise_invert,
    bitwise_left_shift,
    bitwise_or,
    bitwise_right_shift,
    bitwise_xor,
    ceil,
    clip,
    conj,
    copysign,
    cos,
    cosh,
    divide,
    equal,
    exp,
    expm1,
    floor,
    floor_divide,
    greater,
    greater_equal,
    hypot,
    imag,
    isfinite,
    isinf,
    isnan,
    less,
    less_equal,
    log,
    log1p,
    log2,
    log10,
    logaddexp,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    maximum,
    minimum,
    multiply,
    negative,
    nextafter,
    not_equal,
    positive,
    pow,
    real,
    reciprocal,
    remainder,
    round,
    sign,
    signbit,
    sin,
    sinh,
    sqrt,
    square,
    subtract,
    tan,
    tanh,
    trunc,
)
from ._further import (
    allclose,
    append,
    argtopk,
    average,
    choose,
    compress,
    dstack,
    ediff1d,
    einsum,
    extract,
    fliplr,
    flipud,
    hstack,
    moment,
    pad,
    select,
    topk,
    vstack,
)
from ._indexing import take, take_along_axis
from ._manipulation import (
    broadcast_arrays,
    broadcast_shapes,
    broadcast_to,
    concat,
    expand_dims,
    flip,
    moveaxis,
    permute_dims,
    ravel,
    repeat,
    reshape,
    roll,
    squeeze,
    stack,
    tile,
    unstack,
)
from ._searching import (
    argmax,
    argmin,
    argwhere,
    count_nonzero,
    flatnonzero,
    nanargmax,
    nanargmin,
    nonzero,
    searchsorted,
    where,
)
from ._set import (
    UniqueAllResult,
    UniqueCountsResult,
    UniqueInverseResult,
    isin,
    union1d,
    unique,
    unique_all,
    unique_counts,
    unique_inverse,
    unique_values,
)
from ._sorting import argsort, sort
from ._statistical import (
    cumprod,
    cumsum,
    cumulative_prod,
    cumulative_sum,
    max,
    mean,
    min,
    nancumprod,
    nancumsum,
    nanmax,
    nanmin,
    nanstd,
    nanvar,
    prod,
    ptp,
    std,
    sum,
    var,
)
from ._utility import all, any, diff

concatenate = concat
globals().update(_wrapped.functions())
_arguments.with_dask_s_keywords(globals())

# "from . import fft" would find array-api-compat's module, which already has that name here.
fft = _import_module(".fft", __name__)
linalg = _import_module(".linalg", __name__)

__all__ = sorted({*_compat.__all__, "broadcast_shapes", "from_dlpack", "take_along_axis"})
