"""The host route: what Metal cannot do and NumPy therefore does, and when that is allowed."""

from __future__ import annotations

from typing import Any

import mlx.core as mx
import numpy as np
from numpy.typing import NDArray

from ...._values.errors import HostFallbackError, HostFallbackWarning, warn
from ...._values.host_policy import conversion_allowed, host_allowed
from . import _engine, _pending
from ._array import Array
from ._dtypes import DOUBLES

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
    "vectorize": "Python calls the function for each element",
}

_warned = False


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
    if x._dtype in DOUBLES:
        return x._held  # type: ignore[no-any-return]
    if _pending.traces:
        with _engine.lock, mx.stream(_engine.stream):
            refuse_traced(x._mlx(any_size=True), name)
    if type(root := x._root()) is Array and root.ndim > 1:
        # NumPy lays out a result after its operands, and MLX's own layout must not show in that.
        with _engine.lock:
            if root._held is not None and not (own := root._host()).flags.c_contiguous:
                root._held = mx.array(np.ascontiguousarray(own))
    return x._host()


def refuse_traced(data: mx.array, name: str) -> None:
    has_gradient = mx.issubdtype(data.dtype, mx.inexact)
    if (has_gradient and _engine.is_traced(data)) or _engine.peek(data) is None:
        raise HostFallbackError(
            f"{name} runs on the host, where mx.grad, mx.compile and mx.vmap cannot follow; "
            "call it outside the transformed function"
        )


def refuse_masked(value: Any) -> None:
    is_subclass = type(value) is not np.ndarray and isinstance(value, np.ndarray)
    if is_subclass and np.ma.is_masked(value):
        raise TypeError(
            "the MLX namespace has no masked arrays, and this one hides some values; "
            "pass x.filled(value), x.compressed() or x.data"
        )
