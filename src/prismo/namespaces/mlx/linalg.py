"""The `linalg` extension. Factorisations take the host route; the rest runs in MLX."""

from __future__ import annotations

import math
import operator
from typing import Any, Literal, NamedTuple

import mlx.core as mx
import numpy as np
from numpy.linalg import LinAlgError

from ..numpy import linalg as numpy_linalg
from . import _elementwise, _statistical
from ._core import _styles
from ._core._array import Array, wrap
from ._core._convert import common_dtype, to_array, unrounded
from ._core._dispatch import routed
from ._core._dtypes import DOUBLES, DType, floating, working
from ._core._on_host import on_host
from ._core._shapes import Axes, as_axes, as_axis, as_shape, reduced
from ._core._styles import numpy_style
from ._core._summation import total
from ._creation import eye, full
from ._linear_algebra import check_matrices, matmul, matrix_transpose, promoted, tensordot, vecdot
from ._manipulation import reshape, restrided

__all__ = [
    "LinAlgError",
    "cholesky",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]


class EigResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class QRResult(NamedTuple):
    Q: Array
    R: Array


class SlogdetResult(NamedTuple):
    sign: Array
    logabsdet: Array


class SVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array


def cholesky(x: Array, /, *, upper: bool = False) -> Array:
    """The triangular factor of a positive-definite matrix."""
    return _array("cholesky", x, upper=upper)


@routed
def cross(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    """The cross product of 3-vectors along an axis."""
    a, b = (mx.moveaxis(x, as_axis(axis, x.ndim), -1) for x in promoted(x1, x2))
    if a.shape[-1] != 3 or b.shape[-1] != 3:
        raise ValueError(f"axis {axis} must have length 3 in the shapes {x1.shape} and {x2.shape}")
    if a.dtype == mx.bool_:
        raise TypeError("cross is not defined for bool; cast with xp.astype first")
    pairs = ((1, 2), (2, 0), (0, 1))
    return wrap(mx.stack([a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in pairs], axis))


@numpy_style
def det(x: Array, /) -> Array:
    """The determinant."""
    return _array("det", x)


@routed
def diagonal(x: Array, /, *, offset: int = 0) -> Array:
    """A read-only view of a diagonal of each matrix."""
    check_matrices(x)
    offset = operator.index(offset)
    x = x[..., max(-offset, 0) :, max(offset, 0) :]
    sources = [*((n,) for n in range(x.ndim - 2)), (-2, -1)]
    return restrided(x, (*x.shape[:-2], min(x.shape[-2:])), sources, False)


@numpy_style
def eig(x: Array, /) -> EigResult:
    """The complex eigenvalues and eigenvectors."""
    return EigResult(*factorise("eig", x))


@numpy_style
def eigh(x: Array, /) -> EigResult:
    """The eigenvalues and eigenvectors of a Hermitian matrix."""
    return EigResult(*factorise("eigh", x))


@numpy_style
def eigvals(x: Array, /) -> Array:
    """The complex eigenvalues."""
    return _array("eigvals", x)


@numpy_style
def eigvalsh(x: Array, /) -> Array:
    """The eigenvalues of a Hermitian matrix."""
    return _array("eigvalsh", x)


@numpy_style
def inv(x: Array, /) -> Array:
    """The inverse."""
    return _array("inv", x)


def matrix_norm(
    x: Array, /, *, keepdims: bool = False, ord: float | Literal["fro", "nuc"] | None = "fro"
) -> Array:
    """A norm of each matrix. The orders 2, -2 and ``"nuc"`` use `svdvals`."""
    x = to_array(x)
    check_matrices(x)
    if ord in ("fro", None):
        return vector_norm(x, axis=(-2, -1), keepdims=keepdims)
    if ord in (2, -2, "nuc"):
        sizes = svdvals(x)
    elif ord in (1, -1, math.inf, -math.inf):
        sizes = vector_norm(x, axis=-2 if ord in (1, -1) else -1, ord=1)
    else:
        raise ValueError(f"a matrix norm's ord is 'fro', 'nuc', ±1, ±2 or ±inf, not {ord!r}")
    # Their sum for "nuc"; otherwise the largest, or for a negative order the smallest.
    norm = vector_norm(sizes, axis=-1, ord=1 if ord == "nuc" else float(ord or 0) * math.inf)
    return reshape(norm, (*norm.shape, 1, 1)) if keepdims else norm


@numpy_style
def matrix_power(x: Array, n: int, /) -> Array:
    """Each matrix to an integer power. A negative one uses `inv`, and the first is `x` itself."""
    x, n = to_array(x), operator.index(n)
    if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
        raise LinAlgError(f"only square matrices have powers, and the shape is {x.shape}")
    if n == 0:
        return full(x.shape, eye(x.shape[-1], dtype=x._dtype))
    result = base = inv(x) if n < 0 else x
    for bit in bin(abs(n))[3:]:
        result = result @ result @ base if bit == "1" else result @ result
    return result


@numpy_style
def matrix_rank(x: Array, /, *, rtol: float | Array | None = None) -> Array:
    """How many singular values exceed `rtol` times the largest."""
    return _array("matrix_rank", x, rtol=rtol)


@routed
def outer(x1: Array, x2: Array, /) -> Array:
    """The outer product of two vectors."""
    a, b = promoted(x1, x2)
    return wrap(mx.reshape(a, as_shape((a.size, 1))) * mx.flatten(b))


@numpy_style
def pinv(x: Array, /, *, rtol: float | Array | None = None) -> Array:
    """The pseudo-inverse."""
    return _array("pinv", x, rtol=rtol)


@numpy_style
def qr(x: Array, /, *, mode: Literal["reduced", "complete"] = "reduced") -> QRResult:
    """An orthonormal and an upper triangular factor."""
    if mode not in ("reduced", "complete", "r", "raw"):
        raise ValueError(f"mode is 'reduced', 'complete', 'r' or 'raw', not {mode!r}")
    if mode not in ("reduced", "complete"):
        return factorise("qr", x, mode=mode)
    return QRResult(*factorise("qr", x, mode=mode))


@numpy_style
def slogdet(x: Array, /) -> SlogdetResult:
    """The determinant's sign, and the logarithm of its size."""
    return SlogdetResult(*factorise("slogdet", x))


@numpy_style
def solve(x1: Array, x2: Array, /) -> Array:
    """The solution of ``x1 @ x = x2``."""
    return _array("solve", x1, x2)


@numpy_style
def svd(x: Array, /, *, full_matrices: bool = True) -> SVDResult:
    """The singular value decomposition."""
    return SVDResult(*factorise("svd", x, full_matrices=full_matrices))


def svdvals(x: Array, /) -> Array:
    """The singular values."""
    return _array("svdvals", x)


@routed
def trace(x: Array, /, *, offset: int = 0, dtype: DType | None = None) -> Array:
    """The sum of a diagonal of each matrix."""
    check_matrices(x)
    offset = operator.index(offset)
    corner = x[..., max(-offset, 0) :, max(offset, 0) :]
    # MLX's own diagonal takes a base of any size, which a view does not.
    along = wrap(mx.diagonal(corner._mlx(any_size=True), 0, -2, -1)) if corner.size else None
    return _statistical.sum(diagonal(corner) if along is None else along, axis=-1, dtype=dtype)


@routed
def vector_norm(x: Array, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2) -> Array:
    """The p-norm over some axes, or of the flattened array."""
    axes, ord = as_axes(axis, x.ndim), 2.0 if ord is None else float(ord)
    return _statistical.narrowed(_norm(to_array(x, working(x._dtype)), axes, keepdims, ord), x)


def _norm(x: Array, axes: tuple[int, ...], keepdims: bool, ord: float) -> Array:
    if ord == 2:
        return wrap(mx.sqrt(total(_statistical.squared_size(x)._mlx(), axes, keepdims)))
    sizes = _elementwise.abs(x)
    if ord == math.inf and not x.size:
        return wrap(mx.zeros(reduced(x.shape, axes, keepdims)))
    if math.isinf(ord):
        extreme = _statistical.max if ord > 0 else _statistical.min
        return extreme(sizes, axis=axes, keepdims=keepdims)
    if ord == 0:
        return wrap(total(mx.not_equal(sizes._mlx(), 0).astype(mx.float32), axes, keepdims))
    if ord == 1:
        return wrap(total(sizes._mlx(), axes, keepdims))
    return wrap(total(sizes._mlx() ** ord, axes, keepdims) ** (1 / ord))


def factorise(name: str, *matrices: Array, **options: Any) -> Any:
    def run(*values: Any, **options: Any) -> Any:
        # LAPACK never returns from computing the singular vectors of some infinite matrices.
        if name in ("lstsq", "pinv", "svd") and not np.isfinite(values[0]).all():
            raise LinAlgError(f"{name} did not converge: the matrix has infinite or NaN elements")
        # array-api-compat's rank refuses a vector and an empty matrix.
        return getattr(np.linalg if name == "matrix_rank" else numpy_linalg, name)(
            *values, **options
        )

    # Left as integers, they would come back from NumPy as doubles.
    arrays = [to_array(x, floating(x._dtype)) for x in map(to_array, matrices)]
    if common_dtype(*arrays) in DOUBLES:
        arrays = unrounded(matrices, arrays)
    return on_host(f"linalg.{name}", run, *arrays, **options)


def _array(name: str, *matrices: Array, **options: Any) -> Array:
    result: Array = factorise(name, *matrices, **options)
    return result


def __getattr__(name: str) -> Any:
    return _styles.extended(globals(), name)


def __dir__() -> list[str]:
    return _styles.names_in(globals())
