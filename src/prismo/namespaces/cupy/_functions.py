"""The elementwise and manipulation functions that CuPy or array-api-compat get wrong."""

from collections.abc import Callable
from functools import partial
from typing import Any

import array_api_compat.cupy as compat
import cupy as cp
import numpy as np

from .. import _repairs

__all__ = [
    "acosh",
    "expm1",
    "floor_divide",
    "log",
    "log1p",
    "log2",
    "log10",
    "remainder",
    "reshape",
    "tanh",
]


def _complex_repaired(name: str, repair: Callable[..., Any]) -> Callable[..., Any]:
    ufunc = getattr(compat, name)

    def call(x: Any, /, *args: Any, **options: Any) -> Any:
        # `out=` and its like are no part of the standard, and get CuPy's own behaviour.
        if args or options or not (isinstance(x, cp.ndarray) and x.dtype.kind == "c"):
            return ufunc(x, *args, **options)
        return repair(compat, x)

    call.__name__ = call.__qualname__ = name
    call.__doc__ = f"CuPy's `{name}`, with the standard's complex special cases."
    return call


acosh = _complex_repaired("acosh", _repairs.acosh)
expm1 = _complex_repaired("expm1", _repairs.expm1)
log = _complex_repaired("log", partial(_repairs.logarithm, log=compat.log))
log1p = _complex_repaired("log1p", partial(_repairs.logarithm, log=compat.log1p))
log2 = _complex_repaired("log2", partial(_repairs.logarithm, log=compat.log2))
log10 = _complex_repaired("log10", partial(_repairs.logarithm, log=compat.log10))
tanh = _complex_repaired("tanh", _repairs.tanh)


def floor_divide(x1: Any, x2: Any, /, *args: Any, **options: Any) -> Any:
    """The floor of the exact quotient, as Python's ``//`` gives it."""
    if args or options or (floats := _as_floats(x1, x2)) is None:
        return compat.floor_divide(x1, x2, *args, **options)
    return _repairs.floor_divide(compat, *floats, compat.fmod)


def remainder(x1: Any, x2: Any, /, *args: Any, **options: Any) -> Any:
    """The exact remainder with the sign of `x2`, as Python's ``%`` gives it."""
    if args or options or (floats := _as_floats(x1, x2)) is None:
        return compat.remainder(x1, x2, *args, **options)
    return _repairs.remainder(compat, *floats)


def _as_floats(x1: Any, x2: Any) -> tuple[Any, Any] | None:
    """Both operands as arrays of their common dtype, if that is a real floating one."""
    if not all(isinstance(x, cp.ndarray | int | float | np.number) for x in (x1, x2)):
        return None
    dtype = np.result_type(*(getattr(x, "dtype", x) for x in (x1, x2)))
    if dtype.kind != "f":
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
