"""The function that JAX gets wrong."""

from typing import Any

import jax.numpy as jnp

from .. import _clip


def clip(x: Any, /, min: Any = None, max: Any = None) -> Any:
    """Clamp each element to ``[min, max]``. The bounds take part in promotion."""
    dtype = jnp.result_type(x, *(bound for bound in (min, max) if bound is not None))
    # JAX wraps a Python integer around, to the dtype of what it meets first.
    if dtype.kind in "iu":
        min, max = _clip.within(dtype, min, max)
    return jnp.clip(x if jnp.result_type(x) == dtype else jnp.astype(x, dtype), min, max)
