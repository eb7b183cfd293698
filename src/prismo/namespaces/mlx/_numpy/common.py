"""What NumPy's further functions share: taking their arguments, and reading a value to check it."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any, TypeAlias

import mlx.core as mx
import numpy as np
from numpy.typing import NDArray

from ...._values.errors import HostFallbackError
from ...._values.host_policy import reading
from .._core import _engine
from .._core._array import Array
from .._core._convert import as_array as as_array
from .._core._convert import to_array
from .._core._dispatch import has_double as has_double
from .._core._dispatch import routed as routed
from .._core._dtypes import DOUBLES
from .._core._outputs import check_cast as check_cast
from .._core._outputs import stored as stored
from .._core._outputs import writable as writable

Function: TypeAlias = Callable[..., Any]

xp: Any = import_module(__name__.rsplit(".", 2)[0])
"""The namespace. Only the standard's names are taken from it, since the others are made here."""


def atomic(function: Function) -> Function:
    """For what rewrites a whole array to change a part, and would undo another thread's write."""

    @wraps(function)
    def locked(*args: Any, **options: Any) -> Any:
        with _engine.lock:
            return function(*args, **options)

    return locked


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
