"""The functions that CuPy or array-api-compat get wrong, other than those that create arrays."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import array_api_compat.cupy as compat
import cupy as cp
import numpy as np

from ..._values.deferred import deferrable
from .. import _clip, _repairs
from . import _complex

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


def _complex_repaired(name: str) -> Callable[..., Any]:
    own, arity = getattr(compat, name), 1 if name in _complex.UNARY else 2

    def call(*args: Any, **options: Any) -> Any:
        # `dtype=` and its like are no part of the standard, and get CuPy's own behaviour.
        is_plain = len(args) == arity and options.keys() <= {"out"}
        if not is_plain or (dtype := _complex_dtype(args)) is None:
            return own(*args, **options)
        return _into(_complex.kernel(name)(*(_as(dtype, x) for x in args)), options)

    call.__name__ = call.__qualname__ = name
    call.__doc__ = f"CuPy's `{name}`, with NumPy's accuracy and edge cases for complex numbers."
    return deferrable(_as_ufunc(call))


def _as_ufunc(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give a repair the attributes and the methods, unrepaired, of the ufunc that it replaces."""
    if isinstance(own := getattr(compat, function.__name__), cp.ufunc):
        vars(function).update((key, getattr(own, key)) for key in dir(own) if key[0] != "_")
    return function


def _into(result: Any, options: dict[str, Any]) -> Any:
    return result if options.get("out") is None else cp.positive(result, out=options["out"])


def _complex_dtype(operands: tuple[Any, ...]) -> np.dtype[Any] | None:
    """The common dtype, if that is complex."""
    for x in operands:
        if isinstance(x, complex) or getattr(getattr(x, "dtype", None), "kind", None) == "c":
            return _common_dtype(operands)
    return None


def _common_dtype(operands: tuple[Any, ...]) -> np.dtype[Any] | None:
    if not all(isinstance(x, _NUMBERS) for x in operands):
        return None
    return np.result_type(*(getattr(x, "dtype", x) for x in operands))


def _as(dtype: np.dtype[Any], x: Any) -> Any:
    return x.astype(dtype, copy=False) if isinstance(x, cp.ndarray) else dtype.type(x)


acosh = _complex_repaired("acosh")
divide = _complex_repaired("divide")
expm1 = _complex_repaired("expm1")
log = _complex_repaired("log")
log1p = _complex_repaired("log1p")
log2 = _complex_repaired("log2")
log10 = _complex_repaired("log10")
pow = _complex_repaired("pow")
reciprocal = _complex_repaired("reciprocal")
sign = _complex_repaired("sign")
tan = _complex_repaired("tan")
tanh = _complex_repaired("tanh")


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


def clip(x: Any, /, min: Any = None, max: Any = None, **options: Any) -> Any:
    """Clamp each element to ``[min, max]``, keeping the dtype of `x`."""
    if x.dtype.kind not in "iu":
        return compat.clip(x, min, max, **options)
    if not options:
        return _clip.clip(cp, x, min, max)
    min, max = (b if b is None else _clip.fitted(cp, b, x.dtype) for b in (min, max))
    return compat.clip(x, min, max, **options)


@_as_ufunc
def floor_divide(x1: Any, x2: Any, /, *args: Any, **options: Any) -> Any:
    """The floor of the exact quotient, as Python's ``//`` gives it."""
    if args or options.keys() - {"out"} or (floats := _as_floats(x1, x2)) is None:
        return compat.floor_divide(x1, x2, *args, **options)
    return _into(_repairs.floor_divide(compat, *floats, compat.fmod), options)


@_as_ufunc
def remainder(x1: Any, x2: Any, /, *args: Any, **options: Any) -> Any:
    """The exact remainder with the sign of `x2`, as Python's ``%`` gives it."""
    if args or options.keys() - {"out"} or (floats := _as_floats(x1, x2)) is None:
        return compat.remainder(x1, x2, *args, **options)
    return _into(_repairs.remainder(compat, *floats), options)


# In NumPy these are the same functions.
arccosh, mod, power, true_divide = acosh, remainder, pow, divide


def _as_floats(x1: Any, x2: Any) -> tuple[Any, Any] | None:
    """Both operands as arrays of their common dtype, if that is a real floating one."""
    dtype = _common_dtype((x1, x2))
    if dtype is None or dtype.kind != "f":
        return None
    x1, x2 = (
        x.astype(dtype, copy=False) if isinstance(x, cp.ndarray) else _repairs.zero_d(cp, x, dtype)
        for x in (x1, x2)
    )
    return x1, x2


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
