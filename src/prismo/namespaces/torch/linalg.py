"""The `linalg` extension for PyTorch."""

from typing import Any as _Any

import array_api_compat.torch.linalg as _compat
from array_api_compat.torch.linalg import *  # noqa: F403

__all__ = list(_compat.__all__)


def vector_norm(
    x: _Any, /, *, axis: _Any = None, keepdims: bool = False, ord: _Any = 2, **options: _Any
) -> _Any:
    """The norm of vectors. Over no axes, array-api-compat's fails for a 0-d tensor."""
    if isinstance(axis, tuple) and not axis:
        size = x.abs()[..., None]  # Any power of it could overflow.
        return _compat.vector_norm(size, axis=-1, ord=0 if ord == 0 else 1, **options)
    return _compat.vector_norm(x, axis=axis, keepdims=keepdims, ord=ord, **options)
