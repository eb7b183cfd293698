"""The set functions. PyTorch's `unique` gives no first indices, and takes no complex numbers."""

from typing import Any

import array_api_compat.torch as compat
import torch

from ._data_type import is_integer, with_number

__all__ = ["isin", "unique_all", "unique_counts", "unique_inverse", "unique_values"]


def _order(flat: Any) -> Any:
    """A stable order in which equal values are neighbours."""
    if not flat.is_complex():
        return torch.argsort(flat, stable=True)
    order = torch.argsort(flat.imag, stable=True)
    return order[torch.argsort(flat.real[order], stable=True)]


def _runs(flat: Any) -> tuple[Any, Any, Any]:
    """That order, where in it each value begins, and the number of each element's value."""
    order = _order(flat := flat.detach())
    ordered = flat[order]
    is_first = torch.cat(
        [torch.ones_like(order[:1], dtype=torch.bool), ordered[1:] != ordered[:-1]]
    )
    return order, is_first, torch.empty_like(order).scatter(0, order, torch.cumsum(is_first, 0) - 1)


def unique_all(x: Any, /) -> Any:
    """The distinct values, where each first occurs, each element's value, and the counts."""
    flat = x.reshape(-1)
    order, is_first, inverse = _runs(flat)
    starts = torch.nonzero(is_first)[:, 0]
    counts = torch.cat([starts, starts.new_full((1,), flat.shape[0])])[1:] - starts
    firsts = order[starts]
    return compat.UniqueAllResult(flat[firsts], firsts, inverse.reshape(x.shape), counts)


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


def _as_tensor(x: Any, other: Any) -> Any:
    if isinstance(x, torch.Tensor):
        return x
    if not isinstance(other, torch.Tensor):
        raise TypeError("isin needs at least one tensor")
    dtype = with_number(other.dtype, x)
    return torch.tensor(x, dtype=torch.int64 if is_integer(dtype) else dtype, device=other.device)


def isin(x1: Any, x2: Any, /, *, invert: bool = False, **options: Any) -> Any:
    """Whether each element of `x1` is in `x2`.

    PyTorch wraps a number or a 0-d operand to the other's dtype, and takes real numbers only.
    """
    x1, x2 = _as_tensor(x1, x2), _as_tensor(x2, x1)
    dtype = torch.promote_types(x1.dtype, x2.dtype)
    x1, x2 = (x.to(torch.uint8 if dtype == torch.bool else dtype) for x in (x1, x2))
    if dtype.is_complex:
        *_, numbers = _runs(torch.cat([x1.reshape(-1), x2.reshape(-1)]))
        x1, x2 = numbers[: x1.numel()].reshape(x1.shape), numbers[x1.numel() :]
    return torch.isin(x1, x2, invert=invert, **options)
