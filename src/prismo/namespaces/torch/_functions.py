"""The other functions that PyTorch or array-api-compat get wrong."""

import math
from typing import Any

import array_api_compat.torch as compat
import torch

from ._peeking import is_surely_finite

__all__ = [
    "all",
    "any",
    "asarray",
    "broadcast_shapes",
    "count_nonzero",
    "cumulative_prod",
    "cumulative_sum",
    "meshgrid",
    "repeat",
    "roll",
    "searchsorted",
    "std",
    "take",
    "take_along_axis",
    "var",
]

# On the CPU, `var` adds doubles one by one, which loses 100 epsilons beyond this many.
_LONG = 4096


def asarray(
    obj: Any, /, *, dtype: Any = None, device: Any = None, copy: bool | None = None, **options: Any
) -> Any:
    """Convert to a tensor. One that has a gradient keeps it, which PyTorch's own warns about."""
    if options or not (isinstance(obj, torch.Tensor) and obj.requires_grad):
        return compat.asarray(obj, dtype=dtype, device=device, copy=copy, **options)
    result = obj.to(device=device, dtype=dtype, copy=bool(copy))
    if copy is False and result is not obj:
        raise ValueError("copy=False, but a copy is needed for another dtype or device")
    return result


def meshgrid(*arrays: Any, indexing: str = "xy") -> tuple[Any, ...]:
    """Grids of coordinates. PyTorch gives views, so that a write would change a whole line."""
    grids = compat.meshgrid(*arrays, indexing=indexing)
    return tuple(grid.clone(memory_format=torch.contiguous_format) for grid in grids)


def broadcast_shapes(*shapes: Any) -> Any:
    """The shape that these broadcast to, or `ValueError`."""
    try:
        return torch.broadcast_shapes(*shapes)
    except RuntimeError as error:
        raise ValueError(f"the shapes {shapes} do not broadcast") from error


def roll(x: Any, /, shift: Any, *, axis: Any = None, **options: Any) -> Any:
    """Roll along axes. One shift serves all of them."""
    if isinstance(axis, tuple | list):
        if not axis:
            return x.clone()
        shift = shift if isinstance(shift, tuple | list) else (shift,) * len(axis)
    return compat.roll(x, shift, axis=axis, **options)


def _as_indices(indices: Any) -> Any:
    """PyTorch takes few dtypes, and array-api-compat adds the axis's length within the dtype."""
    is_narrow = indices.dtype != torch.int64 and compat.isdtype(indices.dtype, "integral")
    return indices.to(torch.int64) if is_narrow else indices


def repeat(x: Any, repeats: Any, /, *, axis: int | None = None) -> Any:
    """Repeat each element. An array of counts may have any integer dtype."""
    counts = _as_indices(repeats) if isinstance(repeats, torch.Tensor) else repeats
    return compat.repeat(x, counts, axis=axis)


def take(x: Any, indices: Any, /, *, axis: int | None = None, **options: Any) -> Any:
    """The elements at indices of any integer dtype along an axis."""
    return compat.take(x, _as_indices(indices), axis=axis, **options)


def take_along_axis(x: Any, indices: Any, /, *, axis: int = -1) -> Any:
    """For each line along an axis, the elements at its own indices, of any integer dtype."""
    return compat.take_along_axis(x, _as_indices(indices), axis=axis)


def searchsorted(
    x1: Any, x2: Any, /, *, side: str = "left", sorter: Any = None, **options: Any
) -> Any:
    """Where `x2` would go in the sorted `x1`. PyTorch wraps a 0-d `x2` to the dtype of `x1`."""
    if isinstance(x2, torch.Tensor):
        dtype = torch.promote_types(x1.dtype, x2.dtype)
        x1, x2 = x1.to(dtype), x2.to(dtype).contiguous()  # PyTorch warns as it makes this copy.
    side = "right" if options.pop("right", False) else side
    sorter = None if sorter is None else _as_indices(sorter).contiguous()
    if not (x1.is_floating_point() and x1.ndim) or _ends_in_numbers(x1, sorter):
        return torch.searchsorted(x1.contiguous(), x2, side=side, sorter=sorter, **options)
    # PyTorch's search goes on to the right of any NaN, though NaNs are sorted to the end.
    is_nan = x1.isnan()
    numbers = torch.where(is_nan, math.inf, x1).contiguous()
    found = torch.searchsorted(numbers, x2, side=side, sorter=sorter, **options)
    count = (~is_nan).sum(-1, keepdim=x1.ndim > 1, dtype=found.dtype)
    if side == "right":
        count = torch.where(torch.as_tensor(x2 != x2, device=x1.device), x1.shape[-1], count)
    return found.copy_(torch.minimum(found, count))


def _ends_in_numbers(x: Any, sorter: Any) -> bool:
    """Whether a sorted array is seen to have no NaN, at no cost that grows with its length."""
    last = x[..., -1:] if sorter is None else x.gather(-1, sorter[..., -1:])
    return is_surely_finite(last.clamp(0, 0))


def _is_no_axis(axis: Any) -> bool:
    return isinstance(axis, tuple) and not axis


def all(x: Any, /, *, axis: Any = None, keepdims: bool = False, **options: Any) -> Any:
    """Whether all elements are true. Over no axes, array-api-compat may return `x` itself."""
    return x != 0 if _is_no_axis(axis) else compat.all(x, axis=axis, keepdims=keepdims, **options)


def any(x: Any, /, *, axis: Any = None, keepdims: bool = False, **options: Any) -> Any:
    """Whether any element is true."""
    return x != 0 if _is_no_axis(axis) else compat.any(x, axis=axis, keepdims=keepdims, **options)


def count_nonzero(x: Any, /, *, axis: Any = None, keepdims: bool = False) -> Any:
    """The number of elements that are not zero. PyTorch takes no axes to mean all of them."""
    if _is_no_axis(axis):
        return (x != 0).to(torch.int64)
    return compat.count_nonzero(x, axis=axis, keepdims=keepdims)


def _squares(x: Any, axes: Any, keepdims: bool) -> Any:
    """The sum of the squared deviations, which PyTorch adds pairwise."""
    deviations = x - x.mean(axes, keepdim=True)
    deviations -= deviations.mean(axes, keepdim=True)  # Equal elements then give exactly 0.
    return deviations.square().sum(axes, keepdim=keepdims)


def _root(variance: Any) -> Any:
    """With a gradient of 0 at 0, as PyTorch's `std` has."""
    is_flat = variance == 0
    return torch.where(is_flat, 0, torch.where(is_flat, 1, variance).sqrt())


def _spread(
    own: Any, x: Any, axis: Any, correction: float, keepdims: bool, options: dict[str, Any]
) -> Any:
    """array-api-compat refuses a fractional correction, and gives 0 over no axes, even for NaN."""
    if _is_no_axis(axis):
        x, axis, keepdims = x[..., None], -1, False
    if x.dtype == torch.float64 and x.device.type == "cpu" and not options:
        axes = tuple(range(x.ndim)) if axis is None else axis
        count = (
            math.prod(
                [x.shape[i] for i in axes] if isinstance(axes, tuple | list) else [x.size(axes)]
            )
            if x.ndim
            else 1
        )
        if correction is not None and count > max(_LONG, correction):
            variance = _squares(x, axes, keepdims) / (count - correction)
            return variance if own is torch.var else _root(variance)
    if "dim" not in options:
        options["dim"] = axis
    return own(x, correction=correction, **{"keepdim": keepdims, **options})


def std(
    x: Any, /, *, axis: Any = None, correction: float = 0.0, keepdims: bool = False, **options: Any
) -> Any:
    """The standard deviation."""
    return _spread(torch.std, x, axis, correction, keepdims, options)


def var(
    x: Any, /, *, axis: Any = None, correction: float = 0.0, keepdims: bool = False, **options: Any
) -> Any:
    """The variance."""
    return _spread(torch.var, x, axis, correction, keepdims, options)


def _running(own: Any, x: Any, axis: int | None, initial: int | None, **options: Any) -> Any:
    """array-api-compat's look the namespace up in a cache, which `torch.compile` warns about."""
    if axis is None and x.ndim > 1:
        raise ValueError(f"axis must be given for an array of {x.ndim} dimensions")
    result = own(x, axis := axis or 0, **options)
    if initial is None:
        return result
    shape = list(result.shape)
    shape[axis] = 1
    return torch.cat([result.new_full(shape, initial), result], axis)


def cumulative_sum(
    x: Any,
    /,
    *,
    axis: int | None = None,
    dtype: Any = None,
    include_initial: bool = False,
    **options: Any,
) -> Any:
    """The running sum."""
    return _running(torch.cumsum, x, axis, 0 if include_initial else None, dtype=dtype, **options)


def cumulative_prod(
    x: Any,
    /,
    *,
    axis: int | None = None,
    dtype: Any = None,
    include_initial: bool = False,
    **options: Any,
) -> Any:
    """The running product."""
    return _running(torch.cumprod, x, axis, 1 if include_initial else None, dtype=dtype, **options)
