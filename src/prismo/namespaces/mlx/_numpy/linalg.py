"""NumPy's further names and forms in `linalg`."""

from __future__ import annotations

from typing import Any

from .. import linalg as standard
from .._core._array import Array
from .._core._convert import to_array
from .._core._shapes import Axes, as_axes, reduced
from .._manipulation import moveaxis, reshape
from ..linalg import EigResult, factorise
from .common import routed
from .einstein import einsum
from .products import dot

__all__ = "cond eigh eigvalsh lstsq matrix_rank multi_dot norm pinv qr svd".split()


@routed
def norm(x: Array, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Any:
    """A norm of vectors along one axis, or of matrices along two."""
    axes = as_axes(axis, x.ndim)
    if axis is None and ord is None:
        return standard.vector_norm(x, keepdims=keepdims)
    if len(axes) == 1 and not isinstance(ord, str):
        return standard.vector_norm(x, axis=axes, keepdims=keepdims, ord=ord)
    if len(axes) != 2:
        raise ValueError(f"there is no norm of the order {ord!r} over {len(axes)} axes")
    result = standard.matrix_norm(moveaxis(x, axes, (-2, -1)), ord="fro" if ord == "f" else ord)
    return reshape(result, reduced(x.shape, axes, keepdims))


def lstsq(a: Any, b: Any, rcond: float | None = None) -> Any:
    """The least-squares solution, its residuals, the rank, and the singular values."""
    return factorise("lstsq", a, b, rcond=rcond)


@routed
def cond(x: Array, p: Any = None) -> Any:
    """The condition number."""
    return factorise("cond", x, p=p)


def multi_dot(arrays: Any) -> Any:
    """The product of several matrices, in the order that takes the least work."""
    matrices = list(map(to_array, arrays))
    if len(matrices) < 3:
        if len(matrices) < 2:
            raise ValueError("multi_dot needs at least two arrays")
        return dot(*matrices)
    labels = [[n, n + 1] for n in range(len(matrices))]
    for end in (0, -1):  # The first and the last may be vectors.
        labels[end] = labels[end] if matrices[end].ndim != 1 else [labels[end][-1 - end]]
    return einsum(*(x for pair in zip(matrices, labels, strict=True) for x in pair))


def eigh(a: Any, UPLO: str = "L") -> Any:
    return EigResult(*factorise("eigh", a, UPLO=UPLO))


def eigvalsh(a: Any, UPLO: str = "L") -> Any:
    return factorise("eigvalsh", a, UPLO=UPLO)


def matrix_rank(A: Any, tol: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Any:
    return factorise("matrix_rank", A, tol=tol, hermitian=hermitian, rtol=rtol)


def pinv(a: Any, rcond: Any = None, hermitian: bool = False) -> Any:
    return factorise("pinv", a, rcond=rcond, hermitian=hermitian)


def qr(a: Any, mode: Any = "reduced") -> Any:
    return standard.qr(a, mode=mode)


def svd(
    a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    return standard.svd(a, full_matrices=full_matrices) if compute_uv else standard.svdvals(a)
