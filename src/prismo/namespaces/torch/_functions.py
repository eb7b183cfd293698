"""The function that array-api-compat gets wrong for PyTorch."""

from typing import Any

import array_api_compat.torch as compat
import torch

from .. import _clip


def clip(x: Any, /, min: Any = None, max: Any = None, **options: Any) -> Any:
    """Clamp each element to ``[min, max]``. Integers promote with the bounds."""
    if x.is_floating_point():
        return compat.clip(x, min, max, **options)
    # array-api-compat casts a scalar bound to the dtype of `x`, and PyTorch a 0-d one.
    dtype = x.dtype
    for bound in (min, max):
        if isinstance(bound, torch.Tensor):
            dtype = torch.promote_types(dtype, bound.dtype)
    if not dtype.is_floating_point and any(isinstance(bound, float) for bound in (min, max)):
        dtype = torch.get_default_dtype()
    if not (dtype.is_floating_point or dtype.is_complex or dtype == torch.bool):
        min, max = _clip.within(str(dtype).removeprefix("torch."), min, max)
    return compat.clip(x.to(dtype), min, max, **options)
