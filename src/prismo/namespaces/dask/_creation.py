"""Creation functions."""

import operator
from functools import partial
from typing import Any

import array_api_compat.dask.array as compat
import dask.array as da
import numpy as np
from array_api_compat import is_cupy_array

from . import _blocks
from ._aligning import aligned
from ._arguments import as_array, as_arrays, holds_array, kept
from ._blocks import Array, mapped, positions
from ._manipulation import broadcast_arrays, ravel


def check_device(device: Any) -> None:
    if device is not None and device not in compat.__array_namespace_info__().devices():
        raise ValueError(f"Dask has no device {device!r}; prismo.transfer moves an array's chunks")


def asarray(
    obj: Any, /, *, dtype: Any = None, device: Any = None, copy: bool | None = None, **options: Any
) -> Array:
    """Convert to an array. Data from outside Dask is copied, and `chunks` says how to cut it."""
    check_device(device)
    is_lazy = holds_array(obj) or holds_array(getattr(obj, "data", None) if _is_xarray(obj) else 0)
    x = as_array(obj) if is_lazy else obj
    if copy is False and not (x is obj and is_lazy and (dtype is None or dtype == x.dtype)):
        raise ValueError("this conversion to a Dask array needs a copy; leave out copy=False")
    if not is_lazy:
        values = _blocks.library(obj).asarray(obj, dtype=dtype)
        return da.from_array(values, _cut(values.shape, options)["chunks"])  # This copies them.
    x = x if dtype is None else x.astype(dtype)
    x = x.rechunk(options["chunks"]) if "chunks" in options else x
    return x if x is obj and not copy else x.copy()


def _is_xarray(obj: Any) -> bool:
    return type(obj).__module__.partition(".")[0] == "xarray"


def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> Array:
    """An array with a copy of another library's data, in CuPy's chunks if it is CuPy's."""
    is_ready = isinstance(x, da.Array) or is_cupy_array(x)
    return asarray(x if is_ready else np.from_dlpack(x), device=device, copy=copy)


def full(
    shape: Any, fill_value: Any, *, dtype: Any = None, device: Any = None, **options: Any
) -> Array:
    """An array with one value throughout."""
    if isinstance(fill_value, da.Array):
        like = empty(shape, dtype=dtype or fill_value.dtype, device=device, **options)
        return _filled(like, fill_value)
    return compat.full(shape, kept(fill_value), dtype=dtype, device=device, **_cut(shape, options))


def _filled(like: Array, value: Array) -> Array:
    """Dask would compute a lazy value anew within each task."""
    return mapped(_fill, *aligned(like, value))


def _fill(block: Any, value: Any) -> Any:
    xp = _blocks.namespace(block, value)
    return xp.broadcast_to(xp.asarray(value, dtype=block.dtype), block.shape).copy()


def empty(shape: Any, *, dtype: Any = None, device: Any = None, **options: Any) -> Array:
    """An array with any values."""
    return compat.empty(shape, dtype=dtype, device=device, **_cut(shape, options))


def ones(shape: Any, *, dtype: Any = None, device: Any = None, **options: Any) -> Array:
    """An array of ones."""
    return compat.ones(shape, dtype=dtype, device=device, **_cut(shape, options))


def zeros(shape: Any, *, dtype: Any = None, device: Any = None, **options: Any) -> Array:
    """An array of zeros."""
    return compat.zeros(shape, dtype=dtype, device=device, **_cut(shape, options))


def _cut(shape: Any, options: dict[str, Any]) -> dict[str, Any]:
    """The options with their chunks. Dask's automatic ones can divide by a length of 0."""
    return {"chunks": -1 if 0 in np.ravel(shape) else "auto"} | options


def full_like(
    x: Array, /, fill_value: Any, *, dtype: Any = None, device: Any = None, **options: Any
) -> Array:
    """An array like `x`, with one value throughout."""
    if isinstance(fill_value, da.Array):
        return _filled(empty_like(x, dtype=dtype, device=device, **options), fill_value)
    return compat.full_like(
        _model(x, dtype), kept(fill_value), dtype=dtype, device=device, **options
    )


def empty_like(x: Array, /, *, dtype: Any = None, device: Any = None, **options: Any) -> Array:
    """An array like `x`, with any values."""
    return compat.empty_like(_model(x, dtype), dtype=dtype, device=device, **options)


def ones_like(x: Array, /, *, dtype: Any = None, device: Any = None, **options: Any) -> Array:
    """An array like `x`, of ones."""
    return compat.ones_like(_model(x, dtype), dtype=dtype, device=device, **options)


def zeros_like(x: Array, /, *, dtype: Any = None, device: Any = None, **options: Any) -> Array:
    """An array like `x`, of zeros."""
    return compat.zeros_like(_model(x, dtype), dtype=dtype, device=device, **options)


def _model(x: Array, dtype: Any) -> Array:
    """Dask casts an empty block of it to the dtype, and would warn of the imaginary parts."""
    x = as_array(x)
    return x.real if x.dtype.kind == "c" and dtype is not None else x


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: Any = None,
    device: Any = None,
    chunks: Any = "auto",
) -> Array:
    """A matrix with ones on the diagonal `k`."""
    check_device(device)
    shape = n_rows, n_rows if n_cols is None else n_cols
    if min(shape) < 0:
        raise ValueError(f"a matrix cannot have the shape {shape}")
    dtype = np.dtype(dtype)
    like = da.empty(shape, dtype=dtype, chunks=chunks if all(shape) else -1)
    ones = partial(_on_diagonal, _offset(k), dtype)
    return mapped(ones, positions(like, 0), positions(like, 1), dtype=dtype)


def _offset(k: int) -> int:
    """Any diagonal further out misses the matrix too, and would overflow with an index."""
    return min(max(operator.index(k), -(2**62)), 2**62)


def _on_diagonal(k: int, dtype: Any, rows: Any, columns: Any) -> Any:
    return (columns - k == rows).astype(dtype)


def linspace(
    start: Any,
    stop: Any,
    /,
    num: int,
    *,
    dtype: Any = None,
    device: Any = None,
    endpoint: bool = True,
    retstep: bool = False,
    chunks: Any = "auto",
) -> Any:
    """Evenly spaced numbers: NumPy's, whatever the chunks."""
    check_device(device)
    if (num := operator.index(num)) < 0:
        raise ValueError(f"the number of samples must not be negative, but it is {num}")
    start, stop = (x + 0.0 if isinstance(x, int) else x for x in (start, stop))
    start, stop = (x if np.isscalar(x) else np.asarray(x)[()] for x in (start, stop))
    working = np.result_type(start, stop, 0.0)
    dtype = working if dtype is None else np.dtype(dtype)
    ends, steps = np.array([start, stop], working), num - 1 if endpoint else num
    places = positions(da.empty(num, dtype=dtype, chunks=chunks), 0)
    x = mapped(partial(_spaced, ends[0], ends[1], steps, dtype), places, dtype=dtype)
    return (x, (stop - start) / steps if steps > 0 else np.nan) if retstep else x


def _spaced(start: Any, stop: Any, steps: int, dtype: Any, places: Any) -> Any:
    values, span = places.astype(start.dtype), stop - start
    step = span / max(steps, 1)
    values = (values * step if step else values / max(steps, 1) * span) + start
    if steps > 0:
        values[places == steps] = stop
    return (np.floor(values) if dtype.kind in "iu" else values).astype(dtype)


def meshgrid(*arrays: Array, indexing: str = "xy", sparse: bool = False) -> tuple[Array, ...]:
    """Coordinate arrays from coordinate vectors."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f"indexing is 'xy' or 'ij', not {indexing!r}")
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    lines = (
        _blocks.expanded(ravel(x), set(axes) - {axis})
        for x, axis in zip(as_arrays(*arrays), axes, strict=True)
    )
    return tuple(lines) if sparse else broadcast_arrays(*lines)


def tril(x: Array, /, k: int = 0) -> Array:
    """Zero the elements above the diagonal `k` of each matrix."""
    return _triangle(x, k, operator.le)


def triu(x: Array, /, k: int = 0) -> Array:
    """Zero the elements below the diagonal `k` of each matrix."""
    return _triangle(x, k, operator.ge)


def _triangle(x: Array, k: int, keeps: Any) -> Array:
    x = as_array(x)
    if x.ndim == 0:
        raise ValueError("a 0-d array has no triangle")
    if x.ndim == 1:
        x = broadcast_arrays(x, _blocks.expanded(x, [1]))[0]
    rows, columns = positions(x, x.ndim - 2), positions(x, x.ndim - 1)
    return mapped(partial(_masked, keeps, _offset(k)), x, rows, columns)


def _masked(keeps: Any, k: int, block: Any, rows: Any, columns: Any) -> Any:
    return np.where(keeps(columns - k, rows), block, np.zeros_like(block, shape=()))
