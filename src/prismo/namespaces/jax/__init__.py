"""`jax.numpy`: its very functions, except for `clip`."""

import jax.numpy as _jnp
from jax.numpy import *  # noqa: F403

from ._functions import clip as clip

__array_api_version__ = _jnp.__array_api_version__
__array_namespace_info__ = _jnp.__array_namespace_info__
__all__ = [name for name in vars(_jnp) if not name.startswith("_")]
__all__ += ["__array_api_version__", "__array_namespace_info__"]
