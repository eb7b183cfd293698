"""The functions that CuPy or array-api-compat get wrong, other than those that create arrays."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import array_api_compat.cupy as compat
import cupy as cp
import numpy as np

from .. import _calling, _clip
from . import _kernels

__all__ = [
    "acosh",
    "arccosh",
    "argmax",
    "argmin",
    "clip",
    "divide",
    "expm1",
    "floor_divide",
    "log",
    "log1p",
    "log2",
    "log10",
    "matmul",
    "mod",
    "pow",
    "power",
    "reciprocal",
    "remainder",
    "reshape",
    "sign",
    "tan",
    "tanh",
    "true_divide",
]

_NUMBERS = (cp.ndarray, int, float, complex, np.number, np.bool)


def _repaired(name: str, arity: int = 1) -> Callable[..., Any]:
    own, kinds = getattr(compat, name), _kernels.kinds(name)
    ufunc = own if isinstance(own, cp.ufunc) else getattr(cp, name)

    def call(*args: Any, **options: Any) -> Any:
        # `dtype=` and its like are no part of the standard, and get CuPy's own behaviour.
        if len(args) == arity and options.keys() <= {"out"}:
            dtype = _common_dtype(args) if "f" in kinds or any(map(_is_complex, args)) else None
            if dtype is not None and _kernels.takes(name, dtype):
                return _kernels.compute(name, dtype, args, options.get("out"))
        return (own if len(args) == arity else ufunc)(*args, **options)

    call.__name__ = call.__qualname__ = name
    call.__doc__ = f"CuPy's `{name}`, with NumPy's accuracy and the standard's special cases."
    return _calling.like_ufunc(call, ufunc)


def _is_complex(x: Any) -> bool:
    return isinstance(x, complex) or getattr(getattr(x, "dtype", None), "kind", None) == "c"


def _common_dtype(operands: tuple[Any, ...]) -> np.dtype[Any] | None:
    if not all(isinstance(x, _NUMBERS) for x in operands):
        return None
    return np.result_type(*(getattr(x, "dtype", x) for x in operands))


acosh = _repaired("acosh")
divide = _repaired("divide", 2)
expm1 = _repaired("expm1")
floor_divide = _repaired("floor_divide", 2)
log = _repaired("log")
log1p = _repaired("log1p")
log2 = _repaired("log2")
log10 = _repaired("log10")
pow = _repaired("pow", 2)
reciprocal = _repaired("reciprocal")
remainder = _repaired("remainder", 2)
sign = _repaired("sign")
tan = _repaired("tan")
tanh = _repaired("tanh")
# In NumPy these are the same functions.
arccosh, mod, power, true_divide = acosh, remainder, pow, divide


def _finding_the_first_nan(search: Callable[..., Any]) -> Callable[..., Any]:
    """Among several NaNs, CuPy takes whichever its tree of comparisons leaves."""

    @wraps(search)
    def call(a: Any, axis: Any = None, *args: Any, **options: Any) -> Any:
        found = search(a, axis, *args, **options)
        if a.dtype.kind in "fc" and found.size:
            nans = cp.isnan(a)
            first = nans.argmax(axis).reshape(found.shape)
            cp.copyto(found, first, "unsafe", nans.any(axis).reshape(found.shape))
        return found

    return call


argmax = _finding_the_first_nan(compat.argmax)
argmin = _finding_the_first_nan(compat.argmin)


def clip(x: Any, /, min: Any = None, max: Any = None, *, out: Any = None) -> Any:
    """Clamp each element to ``[min, max]``. The dtype stays unless a bound's kind is higher."""
    return _clipped(_clip.result_dtype, x, min, max, out)


def _numpys_clip(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None) -> Any:
    """CuPy's own ignores a bound of NaN."""
    return _clipped(_clip.common, a, a_min, a_max, out)


def _clipped(dtype_of: Callable[..., Any], x: Any, low: Any, high: Any, out: Any) -> Any:
    x = _on_device(x)
    bounds = [_clip.as_bound(bound, cp.ndarray, _on_device) for bound in (low, high)]
    dtype = dtype_of(x.dtype, *bounds)
    low, high = map(_for_kernel, bounds, (dtype, dtype), _clip.SIDES)
    if dtype.kind != "c":
        return _kernels.clip(dtype, x, low, high, out)
    x = x.astype(dtype) if low is None else cp.maximum(x, low, dtype=dtype)
    return cp.positive(x, out=out) if high is None else cp.minimum(x, high, out=out, dtype=dtype)


def _on_device(x: Any) -> Any:
    return x if isinstance(x, cp.ndarray) else cp.asarray(x)


def _for_kernel(bound: Any, dtype: np.dtype[Any], side: _clip.Side) -> Any:
    if isinstance(bound, cp.ndarray):
        _clip.check(bound, dtype, side)
    elif bound is not None:
        bound = _clip.fitted(bound, dtype, side)
        return cp.asarray(bound) if bound.ndim else bound[()]
    return bound


def matmul(x1: Any, x2: Any, /, out: Any = None, **options: Any) -> Any:
    """The matrix product. CuPy's takes `out` only by name."""
    return compat.matmul(x1, x2, out=out, **options)


def reshape(x: Any, /, shape: Any, *, copy: bool | None = None, **options: Any) -> Any:
    """Give an array a new shape. With ``copy=False``, `ValueError` says that a copy is needed."""
    try:
        return compat.reshape(x, shape, copy=copy, **options)
    except AttributeError as error:
        if copy is not False or not isinstance(x, cp.ndarray):
            raise
        raise ValueError(
            f"cannot reshape this {x.shape} array to {shape} without a copy"
        ) from error


clip = _calling.also_called_as(clip, _numpys_clip)
reshape = _calling.also_called_as(reshape, cp.reshape)
