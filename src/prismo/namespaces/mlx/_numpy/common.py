"""What NumPy's further functions share: taking their arguments, and reading a value to check it."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from importlib import import_module
from operator import attrgetter
from typing import Any, TypeAlias

import mlx.core as mx
import numpy as np
from numpy.typing import NDArray

from ...._values.errors import HostFallbackError
from ...._values.host_policy import reading
from .._core import _engine
from .._core._array import Array
from .._core._convert import as_operand, to_array
from .._core._dtypes import DOUBLES, as_dtype
from .._core._host_route import in_doubles

Function: TypeAlias = Callable[..., Any]

xp: Any = import_module(__name__.rsplit(".", 2)[0])
"""The namespace. Only the standard's names are taken from it, since the others are made here."""


def as_array(value: Any) -> Any:
    """A NumPy scalar counts as a Python one here too, so that it brings no double."""
    return to_array(as_operand(value))


_MAX_ITEMS = 64
_CONVERTERS: dict[str, Function] = {"Array": as_array, "DType": as_dtype}


def numpys(function: Function) -> Function:
    """Convert the arguments by their annotations, and see to ``out=``.

    If a double is among them, NumPy's function of this name takes the call instead.
    """
    home = function.__module__.rpartition(".")[2]
    name = f"{home}." * (home in ("fft", "linalg")) + function.__name__
    signature = inspect.signature(function)
    kinds = {x: p.annotation.removesuffix(" | None") for x, p in signature.parameters.items()}
    optional = {x for x, p in signature.parameters.items() if p.default is None}

    @wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        try:
            bound = signature.bind(*args, **options)
        except TypeError as error:
            raise TypeError(f"{name}(): {error}") from None
        given = bound.arguments
        if (out := given.get("out")) is not None:
            given["out"] = None
        if given.get("dtype") is not None:
            given["dtype"] = as_dtype(given["dtype"])
        if has_double(given.values()) or given.get("dtype") in DOUBLES:
            result = in_doubles(name, attrgetter(name)(np), *bound.args, **bound.kwargs)
        else:
            for key, value in given.items():
                if kinds[key] in _CONVERTERS and not (value is None and key in optional):
                    given[key] = _CONVERTERS[kinds[key]](value)
            result = function(*bound.args, **bound.kwargs)
        return result if out is None else stored(out, result, "unsafe")

    return call


def has_double(values: Iterable[Any]) -> bool:
    for value in values:
        if isinstance(value, Array | np.ndarray | mx.array):
            if value.dtype == mx.float64 if isinstance(value, mx.array) else value.dtype in DOUBLES:
                return True
        elif type(value) is dict:
            if has_double(value.values()):
                return True
        # A long list is taken to hold what it starts with.
        elif type(value) in (list, tuple) and has_double(value[:_MAX_ITEMS]):
            return True
    return False


def writable(name: str, value: Any) -> Any:
    if not isinstance(value, Array):
        raise TypeError(
            f"{name} must be an array of the MLX namespace, not {type(value).__name__!r}"
        )
    value._check_writable()
    return value


def check_cast(source: Any, target: Any, casting: Any) -> None:
    if not np.can_cast(np.dtype(source), np.dtype(target), casting):
        raise TypeError(f"cannot cast {source} to {target} by the rule {casting!r}")


def stored(out: Any, result: Any, casting: str) -> Any:
    check_cast(result.dtype, writable("out", out).dtype, casting)
    if result.shape != out.shape:
        raise ValueError(f"cannot store a result of shape {result.shape} in shape {out.shape}")
    out[...] = result
    return out


def known(x: Array) -> NDArray[Any] | None:
    """The values, to check them; None inside `mx.compile` or `mx.vmap`, where there are none."""
    if x._dtype in DOUBLES:
        return x._host()
    with _engine.lock, mx.stream(_engine.stream):
        return _engine.peek(x._mlx())


def setting(name: str, value: Any) -> NDArray[Any]:
    """An argument that steers a function, such as a width, and so is needed on the host."""
    if not isinstance(value, Array):
        with reading():
            return np.asarray(value)
    if (values := known(value)) is None:
        raise HostFallbackError(
            f"{name} is needed as a number, and under mx.compile or mx.vmap it has none"
        )
    return values


def check_order(order: str | None) -> str:
    if (word := "C" if order is None else str(order).strip().upper()) not in ("C", "F", "A", "K"):
        raise ValueError(f"order is 'C', 'F', 'A' or 'K', not {order!r}")
    return word


def at(axis: int, key: Any) -> tuple[Any, ...]:
    """An index for one non-negative axis."""
    return (*[slice(None)] * axis, key, ...)


def indices_from(values: Any) -> Any:
    """Indices that come from shapes. Their bounds are known, so using them is no wait."""
    values = np.asarray(values, np.int64)
    array = to_array(values)
    return array._within(int(values.min()), int(values.max())) if values.size else array
