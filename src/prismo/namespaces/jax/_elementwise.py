"""The elementwise functions that JAX gets wrong.

Each is compiled, as JAX's own are, so a call pays nothing for the test of its dtype, and a repair
is part of the same kernel.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from .. import _clip, _complex, _repairs

__all__ = [
    "abs",
    "absolute",
    "acos",
    "acosh",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctanh",
    "asin",
    "asinh",
    "atan",
    "atanh",
    "clip",
    "cos",
    "cosh",
    "exp",
    "expm1",
    "floor_divide",
    "log",
    "log1p",
    "log2",
    "log10",
    "mod",
    "pow",
    "power",
    "remainder",
    "sign",
    "sin",
    "sinh",
    "sqrt",
    "tan",
    "tanh",
]

Function = Callable[..., Any]


def _compiled(name: str, function: Function) -> Any:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"JAX's `{name}`, with the standard's special cases."
    return jax.jit(function, inline=True)


def _is_float(x: Any) -> bool:
    return bool(jnp.issubdtype(x.dtype, jnp.floating))


def _mended(name: str, slope: Function) -> Any:
    """`slope` takes the argument and the result, which tells the side of a branch cut."""
    own, mend = getattr(jnp, name), getattr(_complex, name)
    of_complex = jax.custom_jvp(lambda z: lax.complex(*mend(jnp, z)))
    of_complex.defjvps(lambda tangent, w, z: tangent * slope(z, w))

    def call(x: Any, /) -> Any:
        result = own(x)  # JAX refuses what is no array, and drops this if it is not used.
        return of_complex(x) if jnp.iscomplexobj(result) else result

    return _compiled(name, call)


acos = arccos = _mended("acos", lambda z, w: -1 / sin(w))
acosh = arccosh = _mended("acosh", lambda z, w: 1 / sinh(w))
asin = arcsin = _mended("asin", lambda z, w: 1 / cos(w))
asinh = arcsinh = _mended("asinh", lambda z, w: 1 / cosh(w))
atan = arctan = _mended("atan", lambda z, w: (1 / (z + 1j)) * (1 / (z - 1j)))
atanh = arctanh = _mended("atanh", lambda z, w: (1 / (1 + z)) * (1 / (1 - z)))
cos: Function = _mended("cos", lambda z, w: -sin(z))
cosh: Function = _mended("cosh", lambda z, w: sinh(z))
exp = _mended("exp", lambda z, w: w)
expm1 = _mended("expm1", lambda z, w: exp(z))
log = _mended("log", lambda z, w: 1 / z)
log1p = _mended("log1p", lambda z, w: 1 / (1 + z))
log2 = _mended("log2", lambda z, w: (1 / math.log(2)) / z)
log10 = _mended("log10", lambda z, w: (1 / math.log(10)) / z)
sin: Function = _mended("sin", lambda z, w: cos(z))
sinh: Function = _mended("sinh", lambda z, w: cosh(z))
sqrt = _mended("sqrt", lambda z, w: 0.5 / w)
tan = _mended("tan", lambda z, w: (w + 1j) * (w - 1j))
tanh = _mended("tanh", lambda z, w: (1 + w) * (1 - w))


def _abs(x: Any, /) -> Any:
    size = jnp.abs(x)
    return jnp.where(jnp.isinf(x), math.inf, size) if jnp.iscomplexobj(x) else size


def _sign(x: Any, /) -> Any:
    own = jnp.sign(x)
    return jnp.where(x == 0, 0, own) if jnp.issubdtype(own.dtype, jnp.inexact) else own


@jax.custom_jvp  # type: ignore[untyped-decorator]
def _overwritten(result: Any, values: Any) -> Any:
    """`values`, with the gradient of `result`."""
    return values


@_overwritten.defjvp  # type: ignore[untyped-decorator]
def _(primals: tuple[Any, Any], tangents: tuple[Any, Any]) -> tuple[Any, Any]:
    return _overwritten(*primals), tangents[0]


def _remainder(x1: Any, x2: Any, /) -> Any:
    rest = jnp.remainder(x1, x2)
    if not _is_float(rest):
        return rest
    return _overwritten(rest, jnp.where(jnp.signbit(x2), -jnp.abs(rest), jnp.abs(rest)))


def _floor_divide(x1: Any, x2: Any, /) -> Any:
    whole = jnp.floor_divide(x1, x2)
    if not _is_float(whole):
        return whole
    return _repairs.floor_divide(jnp, lax.stop_gradient(x1), lax.stop_gradient(x2), jnp.fmod)


abs = absolute = _compiled("abs", _abs)
sign = _compiled("sign", _sign)
remainder = mod = _compiled("remainder", _remainder)
floor_divide = _compiled("floor_divide", _floor_divide)


def pow(x1: Any, x2: Any, /) -> Any:
    """`x1` to the power `x2`. JAX leaves a 0-d integer `x2` out of promotion."""
    if isinstance(x2, jax.Array) and not x2.ndim and jnp.issubdtype(x2.dtype, jnp.integer):
        dtype = jnp.result_type(x1, x2)
        x1 = x1 if jnp.result_type(x1) == dtype else jnp.astype(x1, dtype)
    return jnp.pow(x1, x2)


power = pow


def clip(x: Any, /, min: Any = None, max: Any = None) -> Any:
    """Clamp each element to ``[min, max]``. The bounds take part in promotion."""
    dtype = jnp.result_type(x, *(bound for bound in (min, max) if bound is not None))
    # JAX wraps a Python integer around, to the dtype of what it meets first.
    if dtype.kind in "iu":
        min, max = _clip.within(jnp.iinfo(dtype), min, max)
    return jnp.clip(x if jnp.result_type(x) == dtype else jnp.astype(x, dtype), min, max)
