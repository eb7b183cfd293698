"""The functions that NumPy or array-api-compat get wrong."""

from collections.abc import Callable
from typing import Any

import array_api_compat.numpy as compat
import numpy as np

from .. import _calling, _clip, _complex


def expm1(x: Any, /, *args: Any, **options: Any) -> Any:
    """``exp(x) - 1``, with the standard's complex special cases."""
    return _repaired(np.expm1, _complex.expm1, x, args, options)


def tanh(x: Any, /, *args: Any, **options: Any) -> Any:
    """The hyperbolic tangent, with the standard's complex special cases."""
    return _repaired(np.tanh, _complex.tanh, x, args, options)


def _acosh(x: Any, /, *args: Any, **options: Any) -> Any:
    """The inverse hyperbolic cosine, with the standard's complex special cases."""
    return _repaired(np.acosh, _complex.acosh, x, args, options)


# Only some builds of NumPy are wrong here; it depends on their C library.
with np.errstate(invalid="ignore"):
    acosh = _acosh if np.isnan(np.acosh(complex(0, np.nan)).imag) else compat.acosh


def _repaired(
    ufunc: np.ufunc, repair: Callable[..., Any], x: Any, args: Any, options: dict[str, Any]
) -> Any:
    # `out=` and its like are no part of the standard, and get NumPy's own behaviour.
    if args or options or not np.iscomplexobj(x):
        return ufunc(x, *args, **options)
    z = np.asanyarray(x)
    values = np.asarray(z)
    # NumPy is right elsewhere, and the textbook formula of expm1 overflows early.
    special = ~(np.abs(values.real) < 64) | ~np.isfinite(values.imag) | (values == 0)
    if not special.any():
        return ufunc(z)
    mended = values[special]
    mended.real, mended.imag = repair(np, values[special])
    out = np.asanyarray(ufunc(np.where(special, 0, values) if type(z) is np.ndarray else z))
    np.asarray(out)[special] = mended
    return out[()]


def clip(x: Any, /, min: Any = None, max: Any = None, **options: Any) -> Any:
    """Clamp each element to ``[min, max]``. The dtype stays unless a bound's kind is higher."""
    # array-api-compat casts any bound to the dtype of `x`, which can put the result outside it.
    x = np.asanyarray(x)
    if x.dtype.kind in "biuf" and options.keys() <= {"out"}:
        if min is None and max is None:
            return np.maximum(x, x, order="C", **options)  # NumPy's own refuses booleans.
        bounds = _clip.as_bound(min), _clip.as_bound(max)
        dtype = _clip.result_dtype(x.dtype.newbyteorder("="), *bounds)
        min, max = (
            bound if bound is None else _clip.fitted(bound, dtype, side)
            for bound, side in zip(bounds, _clip.SIDES, strict=True)
        )
        options["order"] = "C"
    return np.clip(x, min, max, **options)


clip = _calling.also_called_as(clip, np.clip)
for _function in (acosh, expm1, tanh):
    if not isinstance(_function, np.ufunc):
        _calling.like_ufunc(_function, getattr(np, _function.__name__.lstrip("_")))
