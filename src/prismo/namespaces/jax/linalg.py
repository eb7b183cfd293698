"""The `linalg` extension for JAX."""

from typing import Any as _Any

import jax.numpy as _jnp
from jax.numpy.linalg import *  # noqa: F403

__all__ = [name for name in vars(_jnp.linalg) if not name.startswith("_")]


def matrix_rank(M: _Any, rtol: _Any = None, *, hermitian: bool = False, **options: _Any) -> _Any:
    """The rank. JAX takes `rtol` for an absolute tolerance, not for one relative to the norm."""
    if rtol is None or options or _jnp.ndim(M) < 2:
        return _jnp.linalg.matrix_rank(M, rtol, hermitian=hermitian, **options)
    sizes = _jnp.linalg.svd(M, compute_uv=False, hermitian=hermitian)
    return _jnp.sum(sizes > _jnp.asarray(rtol)[..., None] * sizes[..., :1], axis=-1)
