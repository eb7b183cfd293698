"""`jax.numpy`: its very functions, except for the repairs in this folder.

Each repair keeps gradients and weak types, and can be traced.
"""

from importlib import import_module as _import_module

import jax.numpy as _jnp
from jax.numpy import *  # noqa: F403

from ._elementwise import *  # noqa: F403
from ._functions import *  # noqa: F403

# "from . import fft" would find JAX's module, which already has that name here.
fft = _import_module(".fft", __name__)
linalg = _import_module(".linalg", __name__)

__array_api_version__ = _jnp.__array_api_version__
__array_namespace_info__ = _jnp.__array_namespace_info__
__all__ = [name for name in vars(_jnp) if not name.startswith("_")]
__all__ += ["__array_api_version__", "__array_namespace_info__"]
