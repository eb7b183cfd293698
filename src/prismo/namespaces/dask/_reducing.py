"""Reductions whose partial results are not arrays, on Dask's tree of tasks."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from . import _blocks
from ._blocks import Array, Index


def nonempty(name: str, x: Array, axes: Index) -> Index:
    """The axes, unless one is known to have no element to choose."""
    if any(x.shape[axis] == 0 for axis in axes):
        raise ValueError(f"an array of shape {x.shape} has no {name} along an axis of length 0")
    return axes


def folded(
    name: str,
    x: Array,
    axes: Index,
    keepdims: bool,
    dtype: Any,
    steps: tuple[Callable[..., Any], ...],
    **options: Any,
) -> Array:
    """Reduce in three steps.

    ``first(block, axes)`` gives a part, ``merge(parts, depth)`` makes one of neighbours along the
    axis ``sorted(axes)[depth]``, and ``finish(part)`` gives a block that still has those axes.
    """
    first, merge, finish = steps
    return da.reduction(
        x,
        partial(_begun, first),
        partial(_finished, merge, finish),
        combine=partial(_merged, merge),
        axis=tuple(sorted(axes)),
        keepdims=keepdims,
        dtype=dtype,
        name=name,
        concatenate=False,
        meta=_blocks.meta_like(x, x.ndim if keepdims else x.ndim - len(axes), dtype),
        **options,
    )


def _begun(
    first: Callable[..., Any], block: Any, axis: Index, keepdims: bool, computing_meta: bool = False
) -> Any:
    return block if computing_meta else first(block, axis)


def _merged(merge: Callable[..., Any], parts: Any, depth: int = 0, **_: Any) -> Any:
    if not isinstance(parts, list):
        return parts
    return merge([_merged(merge, part, depth + 1) for part in parts], depth)


def _finished(
    merge: Callable[..., Any], finish: Callable[..., Any], parts: Any, axis: Index, keepdims: bool
) -> Any:
    block = finish(_merged(merge, parts))
    return block if keepdims else np.squeeze(block, axis)[()]
