"""The host route: what Metal cannot do runs in the NumPy namespace, on the same memory."""

from __future__ import annotations

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import mlx.core as mx
import numpy as np
from numpy.typing import NDArray

from ...._values.errors import HostFallbackError, HostFallbackWarning, warn
from ...._values.host_policy import conversion_allowed, host_allowed
from ... import numpy as numpy_namespace
from . import _convert, _engine, _pending
from ._array import Array, hold
from ._dtypes import DOUBLES, as_dtype

DOUBLE_PRECISION = "Metal has no float64 or complex128"
_FACTORISATION = "Metal has no matrix factorisations"
_DATA_DEPENDENT = "the shape of its result depends on the data"

# Besides any operation on doubles, these take the host route, and nothing else does.
HOST_ROUTE = {
    "linalg.cholesky": _FACTORISATION,
    "linalg.cond": _FACTORISATION,
    "linalg.det": _FACTORISATION,
    "linalg.eig": _FACTORISATION,
    "linalg.eigh": _FACTORISATION,
    "linalg.eigvals": _FACTORISATION,
    "linalg.eigvalsh": _FACTORISATION,
    "linalg.inv": _FACTORISATION,
    "linalg.lstsq": _FACTORISATION,
    "linalg.matrix_rank": _FACTORISATION,
    "linalg.pinv": _FACTORISATION,
    "linalg.qr": _FACTORISATION,
    "linalg.slogdet": _FACTORISATION,
    "linalg.solve": _FACTORISATION,
    "linalg.svd": _FACTORISATION,
    "linalg.svdvals": _FACTORISATION,
    "histogram_bin_edges(x, name)": _DATA_DEPENDENT,
    "nonzero": _DATA_DEPENDENT,
    "unique": _DATA_DEPENDENT,
    "unique_all": _DATA_DEPENDENT,
    "unique_counts": _DATA_DEPENDENT,
    "unique_inverse": _DATA_DEPENDENT,
    "unique_values": _DATA_DEPENDENT,
    "repeat(x, array)": _DATA_DEPENDENT,
    "x[mask]": _DATA_DEPENDENT,
    "fft": "Metal transforms at most 2**24 points, or 2**23 if that is no power of two",
}

_warned = False


def on_host(entry: str, function: Callable[..., Any] | None, *args: Any, **options: Any) -> Any:
    """Run an entry of `HOST_ROUTE`. With no `function`, that is NumPy's of the same name."""
    if any(isinstance(x, Array) and x._dtype in DOUBLES for x in args):
        enter_for_doubles(entry)
    check_allowed(entry, HOST_ROUTE[entry])
    return _call(entry, function, args, options)


def in_doubles(name: str, function: Callable[..., Any] | None, *args: Any, **options: Any) -> Any:
    """Run an operation on doubles. With no `function`, that is NumPy's of the same name."""
    enter_for_doubles(name)
    return _call(name, function, args, options)


def check_allowed(name: str, reason: str) -> None:
    if not host_allowed.get():
        hint = "; use dtype=xp.float32 or xp.complex64" if reason is DOUBLE_PRECISION else ""
        raise HostFallbackError(
            f"{name} needs the host, which no_host_fallback() forbids: {reason}{hint}"
        )


def check_conversion(name: str) -> None:
    if not conversion_allowed.get():
        raise HostFallbackError(
            f"{name} would take an array of the MLX namespace to the host, which "
            "no_host_fallback(allow_conversion=False) forbids; prismo.to_numpy(x) is allowed"
        )


def enter_for_doubles(name: str) -> None:
    global _warned
    check_allowed(name, DOUBLE_PRECISION)
    if _engine.DEVICE.is_gpu and not _warned:
        _warned = True
        warn(
            f"{name} runs on the CPU, like all work in doubles: {DOUBLE_PRECISION}. "
            "Use float32 or complex64 to stay on the GPU. This warning is given once.",
            HostFallbackWarning,
        )


def values_of(x: Array, name: str) -> NDArray[Any]:
    """The values to compute on. A gradient cannot follow them, and must not silently be zero."""
    if x._dtype not in DOUBLES and _pending.traces:
        with _engine.lock, mx.stream(_engine.stream):
            refuse_traced(x._mlx(any_size=True), name)
    return x._host()


def refuse_traced(data: mx.array, name: str) -> None:
    has_gradient = mx.issubdtype(data.dtype, mx.inexact)
    if (has_gradient and _engine.is_traced(data)) or _engine.peek(data) is None:
        raise HostFallbackError(
            f"{name} runs on the host, where mx.grad, mx.compile and mx.vmap cannot follow; "
            "call it outside the transformed function"
        )


def _call(name: str, function: Callable[..., Any] | None, args: Any, options: Any) -> Any:
    if function is None:
        function = attrgetter(name)(numpy_namespace)
    args = to_host(args, name)
    options = {key: to_host(value, name) for key, value in options.items()}
    # MLX gives no floating-point warnings, and the dtype should not change that.
    with np.errstate(all="ignore"):
        return _incoming(function(*args, **options))


def to_host(value: Any, name: str) -> Any:
    """An argument for NumPy: the same, with each array in it replaced by its values."""
    if isinstance(value, mx.array):
        value = _convert.to_array(value)
    if isinstance(value, Array):
        return values_of(value, name)
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(to_host(x, name) for x in value)
    refuse_masked(value)
    return value


def refuse_masked(value: Any) -> None:
    is_subclass = type(value) is not np.ndarray and isinstance(value, np.ndarray)
    if is_subclass and np.ma.is_masked(value):
        raise TypeError(
            "the MLX namespace has no masked arrays, and this one hides some values; "
            "pass x.filled(value), x.compressed() or x.data"
        )


def _incoming(result: Any) -> Any:
    if result is None or type(result) is bool:
        return result
    if isinstance(result, list | tuple):
        return getattr(result, "_make", type(result))(map(_incoming, result))
    values = np.asarray(result)
    dtype = as_dtype(values.dtype)
    return hold(values, dtype) if dtype in DOUBLES else _convert.from_host(values)
