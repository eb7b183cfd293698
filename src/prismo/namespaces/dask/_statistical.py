"""Statistical functions, and NumPy's further ones that share their faults."""

import warnings
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import dask.array as da
import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from . import _blocks
from ._arguments import as_array, careful
from ._blocks import Array, Axes, Index, axes_of, is_known, mapped, replaced, tidy
from ._manipulation import ravel
from ._reducing import folded, nonempty

mean = careful("mean")
prod = careful("prod")
sum = careful("sum")


def _extreme(
    name: str, x: Array, axis: Axes, keepdims: bool, split_every: Any = None, out: Any = None
) -> Array:
    x = tidy(as_array(x))
    axes = nonempty(name, x, axes_of(x, axis))
    best = partial(_best, getattr(np, name))
    return da.reduction(
        x,
        best,
        partial(_best_of_all, name),
        combine=best,
        axis=axes,
        keepdims=keepdims,
        dtype=x.dtype,
        name=name,
        meta=_blocks.meta_like(x, x.ndim if keepdims else x.ndim - len(axes)),
        split_every=split_every,
        out=out,
    )


def _best(choose: Callable[..., Any], block: Any, axis: Index, keepdims: bool) -> Any:
    if block.size == 0:
        # An axis with no elements keeps none, so the parts still form a grid.
        return block[tuple(slice(1 if a in axis else None) for a in range(block.ndim))]
    if choose in (np.nanmin, np.nanmax) and type(block) is np.ndarray:
        # These two warn of a part that is all NaN, though another may not be.
        return (np.fmin if choose is np.nanmin else np.fmax).reduce(block, axis, keepdims=True)
    return choose(block, axis=axis, keepdims=True)


def _best_of_all(name: str, block: Any, axis: Index, keepdims: bool) -> Any:
    return getattr(np, name)(block, axis=axis, keepdims=keepdims)


def max(
    x: Array, /, axis: Axes = None, keepdims: bool = False, *args: Any, **options: Any
) -> Array:
    """The greatest element along these axes."""
    return _extreme("max", x, axis, keepdims, *args, **options)


def min(
    x: Array, /, axis: Axes = None, keepdims: bool = False, *args: Any, **options: Any
) -> Array:
    """The least element along these axes."""
    return _extreme("min", x, axis, keepdims, *args, **options)


def nanmax(
    x: Array, /, axis: Axes = None, keepdims: bool = False, *args: Any, **options: Any
) -> Array:
    """The greatest element that is not NaN."""
    return _extreme("nanmax", x, axis, keepdims, *args, **options)


def nanmin(
    x: Array, /, axis: Axes = None, keepdims: bool = False, *args: Any, **options: Any
) -> Array:
    """The least element that is not NaN."""
    return _extreme("nanmin", x, axis, keepdims, *args, **options)


def ptp(x: Array, /, axis: Axes = None, keepdims: bool = False) -> Array:
    """The greatest element less the least."""
    high, low = max(x, axis, keepdims), min(x, axis, keepdims)
    dtype = np.subtract(*[np.empty(0, high.dtype)] * 2).dtype
    return mapped(np.subtract, high, low, dtype=dtype)


def _variance(
    name: str,
    x: Array,
    axis: Axes,
    dtype: Any = None,
    keepdims: bool = False,
    ddof: float = 0,
    split_every: Any = None,
    out: Any = None,
    correction: float = 0,
) -> Array:
    if ddof and correction:
        raise ValueError("ddof and correction mean the same, so give only one of them")
    x, ddof = tidy(as_array(x)), ddof or correction
    axes, options = axes_of(x, axis), {"split_every": split_every, "out": out}
    if is_known(x) and x.size and axes:
        own = getattr(da, name)
        return own(x, axis=axes, dtype=dtype, keepdims=keepdims, ddof=ddof, **options)
    # In Dask's, the mean of an empty block is NaN, and spoils the rest.
    dtype = np.var(np.ones(1, x.dtype), dtype=dtype).dtype
    steps = partial(_moments, name.startswith("nan")), _pooled, partial(_spread, name, ddof, dtype)
    return folded(name, x, axes, keepdims, dtype, steps, **options)


def _moments(skips_nan: bool, block: Any, axes: Index) -> tuple[Any, Any, Any]:
    """The count, the mean, and the sum of the squared distances from it."""
    counted = ~np.ma.getmaskarray(block) if np.ma.isMA(block) else np.ones_like(block, bool)
    block = np.ma.getdata(block) if np.ma.isMA(block) else block
    block = block.astype(np.result_type(block.dtype, np.float64))
    counted = counted & ~np.isnan(block) if skips_nan else counted
    count = counted.sum(axes, keepdims=True)
    mean = np.where(counted, block, 0).sum(axes, keepdims=True) / np.maximum(count, 1)
    return count, mean, (abs(np.where(counted, block - mean, 0)) ** 2).sum(axes, keepdims=True)


def _pooled(parts: list[Any], depth: int) -> Any:
    def pool(a: Any, b: Any) -> tuple[Any, Any, Any]:
        count, gap = a[0] + b[0], b[1] - a[1]
        share = b[0] / np.maximum(count, 1)
        return count, a[1] + gap * share, a[2] + b[2] + abs(gap * share * a[0] * np.conj(gap))

    return reduce(pool, parts)


def _spread(name: str, ddof: float, dtype: Any, moments: Any) -> Any:
    count, _, squares = moments
    if (lacking := count <= ddof).any():
        warnings.warn("Degrees of freedom <= 0 for slice", RuntimeWarning, stacklevel=2)
    variance = squares / np.where(lacking, np.nan, count - ddof)
    return (np.sqrt(variance) if name.endswith("std") else variance).astype(dtype)


def var(
    x: Array,
    /,
    axis: Axes = None,
    *,
    correction: float = 0.0,
    keepdims: bool = False,
    **options: Any,
) -> Array:
    """The variance along these axes."""
    return _variance("var", x, axis, keepdims=keepdims, correction=correction, **options)


def std(
    x: Array,
    /,
    axis: Axes = None,
    *,
    correction: float = 0.0,
    keepdims: bool = False,
    **options: Any,
) -> Array:
    """The standard deviation along these axes."""
    return _variance("std", x, axis, keepdims=keepdims, correction=correction, **options)


def nanvar(x: Array, /, axis: Axes = None, *args: Any, **options: Any) -> Array:
    """The variance of the elements that are not NaN."""
    return _variance("nanvar", x, axis, *args, **options)


def nanstd(x: Array, /, axis: Axes = None, *args: Any, **options: Any) -> Array:
    """The standard deviation of the elements that are not NaN."""
    return _variance("nanstd", x, axis, *args, **options)


def _scan(
    name: str, x: Array, axis: int | None, dtype: Any, out: Any = None, method: str = "sequential"
) -> Array:
    x = as_array(x)
    x, axis = (ravel(x), 0) if axis is None else (tidy(x), normalize_axis_index(axis, x.ndim))
    is_masked = np.ma.isMA(x._meta)
    if out is not None or (is_known(x) and (is_masked or method != "sequential")):
        return getattr(da, name)(x, axis=axis, dtype=dtype, out=out, method=method)
    if is_masked:
        raise ValueError(f"{name} of a masked array needs its lengths; {_blocks.MEASURE}")
    # Dask's carries the last slice of each block on to the next, and an empty block has none.
    scan, merge = getattr(np, name), np.add if name.endswith("sum") else np.multiply
    dtype = scan(np.empty(0, x.dtype), dtype=dtype).dtype
    parts = mapped(partial(scan, axis=axis, dtype=dtype), x, dtype=dtype)
    if x.numblocks[axis] == 1:
        return parts
    before = _blocks.carried(parts, axis, partial(_blocks.last, axis=axis), merge)
    return mapped(partial(_continued, merge), parts, before)


def _continued(merge: Callable[..., Any], block: Any, before: Any) -> Any:
    return block if before is None else merge(before, block)


def _cumulative(
    name: str, x: Array, axis: int | None, dtype: Any, include_initial: bool, **options: Any
) -> Array:
    x = as_array(x)
    if axis is None and x.ndim > 1:
        raise ValueError(f"an array of {x.ndim} dimensions needs an axis to accumulate along")
    found = _scan(name, x, axis, dtype, **options)
    if not include_initial:
        return found
    axis = (axis or 0) % found.ndim
    first = found.blocks[_blocks.along(axis, slice(1))]
    chunks = replaced(found.chunks, axis, (1,))
    initial = mapped(partial(_initial, axis, int(name == "cumprod")), first, chunks=chunks)
    return _blocks.rejoined([initial, found], axis)


def _initial(axis: int, value: int, block: Any) -> Any:
    return np.full_like(block, value, shape=replaced(block.shape, axis, 1))


def cumulative_sum(
    x: Array,
    /,
    *,
    axis: int | None = None,
    dtype: Any = None,
    include_initial: bool = False,
    **options: Any,
) -> Array:
    """The running sum along an axis."""
    return _cumulative("cumsum", x, axis, dtype, include_initial, **options)


def cumulative_prod(
    x: Array,
    /,
    *,
    axis: int | None = None,
    dtype: Any = None,
    include_initial: bool = False,
    **options: Any,
) -> Array:
    """The running product along an axis."""
    return _cumulative("cumprod", x, axis, dtype, include_initial, **options)


def cumsum(x: Array, axis: int | None = None, dtype: Any = None, *args: Any, **options: Any) -> Any:
    """The running sum along an axis, or of the flattened array."""
    return _scan("cumsum", x, axis, dtype, *args, **options)


def cumprod(
    x: Array, axis: int | None = None, dtype: Any = None, *args: Any, **options: Any
) -> Array:
    """The running product along an axis, or of the flattened array."""
    return _scan("cumprod", x, axis, dtype, *args, **options)


def nancumsum(
    x: Array, axis: int | None = None, dtype: Any = None, *args: Any, **options: Any
) -> Array:
    """The running sum, with NaN taken as 0."""
    return _scan("nancumsum", x, axis, dtype, *args, **options)


def nancumprod(
    x: Array, axis: int | None = None, dtype: Any = None, *args: Any, **options: Any
) -> Array:
    """The running product, with NaN taken as 1."""
    return _scan("nancumprod", x, axis, dtype, *args, **options)
