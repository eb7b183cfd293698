"""The other functions that JAX gets wrong."""

from typing import Any

import jax.numpy as jnp

from .._finfo import FloatInfo

__all__ = [
    "all",
    "any",
    "cumulative_prod",
    "finfo",
    "permute_dims",
    "searchsorted",
    "take",
    "take_along_axis",
]


def finfo(type: Any = None, /, *, dtype: Any = None) -> FloatInfo:
    """Machine limits for a floating-point dtype, as Python floats. JAX gives NumPy's scalars."""
    info = jnp.finfo(dtype if type is None else type)
    return FloatInfo(info, info.dtype, finfo)


def searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None, **options: Any) -> Any:
    """Where values would go in a sorted array, in the default index dtype. JAX gives int32."""
    return jnp.astype(jnp.searchsorted(a, v, side, sorter, **options), jnp.result_type(int))


def permute_dims(a: Any, /, axes: Any) -> Any:
    """Reorder the axes. JAX's takes no negative ones."""
    return jnp.transpose(a, axes)


def cumulative_prod(
    x: Any, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Any:
    """The running product. JAX's does not widen a small integer dtype, and so overflows."""
    if dtype is None and jnp.issubdtype(own := jnp.result_type(x), jnp.integer):
        dtype = jnp.result_type(jnp.uint if own.kind == "u" else int)
    return jnp.cumulative_prod(x, axis=axis, dtype=dtype, include_initial=include_initial)


def _truth(x: Any) -> Any:
    return x != 0 if jnp.iscomplexobj(x) else x


def all(a: Any, axis: Any = None, out: None = None, keepdims: bool = False, **options: Any) -> Any:
    """Whether all elements are true. JAX looks only at the real part of a complex number."""
    return jnp.all(_truth(a), axis, out, keepdims, **options)


def any(a: Any, axis: Any = None, out: None = None, keepdims: bool = False, **options: Any) -> Any:
    """Whether any element is true."""
    return jnp.any(_truth(a), axis, out, keepdims, **options)


def _as_indices(indices: Any) -> Any:
    """JAX adds the axis's length to a negative index within its dtype, which wraps around."""
    dtype = getattr(indices, "dtype", None)
    is_narrow = dtype is not None and jnp.issubdtype(dtype, jnp.integer) and dtype.itemsize < 4
    return jnp.astype(indices, jnp.int32) if is_narrow else indices


def take(a: Any, indices: Any, axis: int | None = None, *args: Any, **options: Any) -> Any:
    """The elements at indices of any integer dtype along an axis."""
    return jnp.take(a, _as_indices(indices), axis, *args, **options)


def take_along_axis(
    arr: Any, indices: Any, axis: int | None = -1, *args: Any, **options: Any
) -> Any:
    """For each line along an axis, the elements at its own indices, of any integer dtype."""
    return jnp.take_along_axis(arr, _as_indices(indices), axis, *args, **options)
