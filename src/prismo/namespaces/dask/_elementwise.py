"""Elementwise functions: Dask's, on operands whose blocks line up."""

from collections.abc import Callable
from functools import partial
from typing import Any

import array_api_compat.dask.array as compat
import dask.array as da
import numpy as np
from array_api_compat import is_cupy_array

from .. import _clip
from . import _blocks
from ._aligning import aligned
from ._arguments import as_array, as_operands, published
from ._blocks import Array, mapped

# NumPy's namespace repairs these for complex numbers. CuPy's is asked for every function.
_REPAIRED = frozenset(("acosh", "expm1", "sign", "tanh"))


def pointwise(name: str, is_standard: bool = False) -> Callable[..., Any]:
    """Dask's function of this name, with the attributes that it has as a ufunc."""
    own = getattr(da, name, None) or getattr(compat, name)

    def call(*args: Any, **options: Any) -> Any:
        if not any(isinstance(x, da.Array) for x in args):
            return own(*args, **options)
        count = getattr(own, "nin", len(args))
        *operands, mask = as_operands(*args[:count], options.get("where"))
        options |= {"where": mask} if "where" in options else {}
        result = own(*operands, *args[count:], **options)
        if result is NotImplemented:
            given = ", ".join(str(getattr(x, "dtype", type(x).__name__)) for x in operands)
            raise TypeError(f"{name} is not defined for {given}")
        if options or args[count:] or not isinstance(result, da.Array):
            return result
        if is_standard and (repair := _repair(name, _blocks.leading(*operands), result.dtype)):
            return mapped(repair, *operands, dtype=result.dtype)
        return result

    for key in ("nin", "nargs", "nout", "ntypes", "types", "identity", "signature", "outer"):
        if hasattr(own, key):
            setattr(call, key, getattr(own, key))
    return published(call, name, own)


def _repair(name: str, x: Array, dtype: Any) -> Callable[..., Any] | None:
    if is_cupy_array(x._meta):
        return partial(_by_namespace, name)
    if type(x._meta) is not np.ndarray:
        return None
    if name == "floor_divide" and dtype.kind == "f":
        return partial(_floor_divide, dtype)
    return partial(_by_namespace, name) if name in _REPAIRED and dtype.kind == "c" else None


def _by_namespace(name: str, *blocks: Any) -> Any:
    return getattr(_blocks.namespace(*blocks), name)(*blocks)


def _floor_divide(dtype: Any, x1: Any, x2: Any) -> Any:
    """With an infinite operand the standard gives the true quotient, and NumPy follows Python."""
    infinite = np.isinf(x1) | np.isinf(x2)
    out = np.empty(infinite.shape, dtype)
    np.floor_divide(x1, x2, out=out, where=~infinite)
    return np.divide(x1, x2, out=out, where=infinite)


def clip(x: Array, /, min: Any = None, max: Any = None) -> Array:
    """Clamp each element to ``[min, max]``. The dtype stays unless a bound's kind is higher."""
    # array-api-compat casts the result to the dtype of `x`, which can put it outside the bounds.
    x = as_array(x)
    if x.dtype.kind not in "biuf":
        return da.clip(*as_operands(x, min, max))
    bounds = [_clip.as_bound(bound, da.Array, as_array) for bound in (min, max)]
    dtype = _clip.result_dtype(x.dtype, *bounds)
    x = x.astype(dtype).copy()
    for bound, side, nearer in zip(bounds, _clip.SIDES, (da.maximum, da.minimum), strict=True):
        if isinstance(bound, da.Array):
            fitted = mapped(partial(_clip.fitted, dtype=dtype, side=side), bound, dtype=dtype)
            x = nearer(*aligned(x, fitted))
        elif bound is not None:
            x = nearer(*as_operands(x, _clip.fitted(bound, dtype, side)))
    return x


def round(x: Array, /, decimals: int = 0) -> Array:
    """Round to the nearest value with so many decimals, and halves to the even one."""
    x = as_array(x)
    dtype = np.round(np.empty(0, x.dtype), decimals).dtype
    return mapped(partial(np.round, decimals=decimals), x, dtype=dtype)


_standard = partial(pointwise, is_standard=True)

abs = _standard("abs")
acos = _standard("acos")
acosh = _standard("acosh")
add = _standard("add")
asin = _standard("asin")
asinh = _standard("asinh")
atan = _standard("atan")
atan2 = _standard("atan2")
atanh = _standard("atanh")
bitwise_and = _standard("bitwise_and")
bitwise_invert = _standard("bitwise_invert")
bitwise_left_shift = _standard("bitwise_left_shift")
bitwise_or = _standard("bitwise_or")
bitwise_right_shift = _standard("bitwise_right_shift")
bitwise_xor = _standard("bitwise_xor")
ceil = _standard("ceil")
conj = _standard("conj")
copysign = _standard("copysign")
cos = _standard("cos")
cosh = _standard("cosh")
divide = _standard("divide")
equal = _standard("equal")
exp = _standard("exp")
expm1 = _standard("expm1")
floor = _standard("floor")
floor_divide = _standard("floor_divide")
greater = _standard("greater")
greater_equal = _standard("greater_equal")
hypot = _standard("hypot")
imag = _standard("imag")
isfinite = _standard("isfinite")
isinf = _standard("isinf")
isnan = _standard("isnan")
less = _standard("less")
less_equal = _standard("less_equal")
log = _standard("log")
log10 = _standard("log10")
log1p = _standard("log1p")
log2 = _standard("log2")
logaddexp = _standard("logaddexp")
logical_and = _standard("logical_and")
logical_not = _standard("logical_not")
logical_or = _standard("logical_or")
logical_xor = _standard("logical_xor")
maximum = _standard("maximum")
minimum = _standard("minimum")
multiply = _standard("multiply")
negative = _standard("negative")
nextafter = _standard("nextafter")
not_equal = _standard("not_equal")
positive = _standard("positive")
pow = _standard("pow")
real = _standard("real")
reciprocal = _standard("reciprocal")
remainder = _standard("remainder")
sign = _standard("sign")
signbit = _standard("signbit")
sin = _standard("sin")
sinh = _standard("sinh")
sqrt = _standard("sqrt")
square = _standard("square")
subtract = _standard("subtract")
tan = _standard("tan")
tanh = _standard("tanh")
trunc = _standard("trunc")
