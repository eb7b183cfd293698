"""The `fft` extension for JAX."""

from collections.abc import Callable as _Callable
from typing import Any as _Any

import jax.numpy as _jnp
from jax.numpy.fft import *  # noqa: F403

from .. import _repairs

__all__ = [name for name in vars(_jnp.fft) if not name.startswith("_")]


def _taking_whole_axes(name: str) -> _Callable[..., _Any]:
    """In the standard, a length of -1 means the whole axis."""
    own = getattr(_jnp.fft, name)

    def call(a: _Any, s: _Any = None, axes: _Any = None, norm: _Any = None) -> _Any:
        return own(a, _repairs.fft_lengths(_jnp.shape(a), s, axes), axes, norm)

    call.__name__ = call.__qualname__ = name
    call.__doc__ = own.__doc__
    return call


fftn = _taking_whole_axes("fftn")
ifftn = _taking_whole_axes("ifftn")
rfftn = _taking_whole_axes("rfftn")
irfftn = _taking_whole_axes("irfftn")
