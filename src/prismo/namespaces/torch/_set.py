"""The set functions. PyTorch's `unique` gives no first indices, and takes no complex numbers."""

from typing import Any

import array_api_compat.torch as compat
import torch

__all__ = ["isin", "unique_all", "unique_counts", "unique_inverse", "unique_values"]


def _order(flat: Any) -> Any:
    """A stable order in which equal values are neighbours."""
    if not flat.is_complex():
        return torch.argsort(flat, stable=True)
    order = torch.argsort(flat.imag, stable=True)
    return order[torch.argsort(flat.real[order], stable=True)]


def unique_all(x: Any, /) -> Any:
    """The distinct values, where each first occurs, each element's value, and the counts."""
    flat = x.reshape(-1)
    order = _order(flat.detach())
    ordered = flat[order]
    is_first = torch.cat(
        [torch.ones_like(order[:1], dtype=torch.bool), ordered[1:] != ordered[:-1]]
    )
    starts = torch.nonzero(is_first)[:, 0]
    inverse = torch.empty_like(order).scatter(0, order, torch.cumsum(is_first, 0) - 1)
    counts = torch.cat([starts, starts.new_full((1,), flat.shape[0])])[1:] - starts
    return compat.UniqueAllResult(ordered[starts], order[starts], inverse.reshape(x.shape), counts)


def _is_beyond_pytorch(x: Any) -> bool:
    """Its `unique` has no gradient either."""
    return bool(x.is_complex() or x.requires_grad)


def unique_counts(x: Any, /) -> Any:
    """The distinct values, and how often each occurs."""
    if not _is_beyond_pytorch(x):
        return compat.unique_counts(x)
    found = unique_all(x)
    return compat.UniqueCountsResult(found.values, found.counts)


def unique_inverse(x: Any, /) -> Any:
    """The distinct values, and the index of each element's among them."""
    if not _is_beyond_pytorch(x):
        return compat.unique_inverse(x)
    found = unique_all(x)
    return compat.UniqueInverseResult(found.values, found.inverse_indices)


def unique_values(x: Any, /) -> Any:
    """The distinct values."""
    return unique_all(x).values if _is_beyond_pytorch(x) else compat.unique_values(x)


def isin(x1: Any, x2: Any, /, *, invert: bool = False, **options: Any) -> Any:
    """Whether each element of `x1` is in `x2`. PyTorch wraps a 0-d operand to the other's dtype."""
    if isinstance(x1, torch.Tensor) and isinstance(x2, torch.Tensor):
        dtype = torch.promote_types(x1.dtype, x2.dtype)
        x1, x2 = x1.to(dtype), x2.to(dtype)
    return torch.isin(x1, x2, invert=invert, **options)
