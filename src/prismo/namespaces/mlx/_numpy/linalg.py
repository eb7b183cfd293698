"""NumPy's further names and forms in `linalg`."""

from __future__ import annotations

import math
import operator
from typing import Any

from .. import linalg as standard
from .._core._array import Array
from .._core._convert import to_array
from .._core._shapes import Axes, as_axes, reduced
from .._manipulation import moveaxis, reshape
from ..linalg import EigResult, LinAlgError, SVDResult, factorise
from .arguments import together
from .common import routed
from .products import dot

__all__ = """cond det eig eigh eigvals eigvalsh inv lstsq matrix_power matrix_rank multi_dot norm
    pinv qr slogdet solve svd tensorinv tensorsolve""".split()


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


def multi_dot(arrays: Any, *, out: Any = None) -> Any:
    """The product of several matrices, in the order that takes the least work."""
    if len(matrices := together(arrays)) < 3:
        if len(matrices) < 2:
            raise ValueError("multi_dot needs at least two arrays")
        return dot(matrices[0], matrices[1], out)
    first, *middle, last = matrices
    if any(x.ndim != 2 for x in middle) or {first.ndim, last.ndim} - {1, 2}:
        raise LinAlgError(
            "multi_dot takes matrices, of which the first and last may be vectors; the shapes are "
            f"{[x.shape for x in matrices]}"
        )
    rows = [first.shape[0] if first.ndim == 2 else 1, *(x.shape[0] for x in matrices[1:])]
    cuts = _cheapest_cuts([*rows, last.shape[1] if last.ndim == 2 else 1])

    def product(start: int, end: int, out: Any = None) -> Any:
        if end - start == 1:
            return matrices[start]
        return dot(product(start, cuts[start, end]), product(cuts[start, end], end), out)

    return product(0, len(matrices), out)


def _cheapest_cuts(sides: list[int]) -> dict[tuple[int, int], int]:
    """Where to part each run of a chain whose matrix `n` is ``sides[n]`` by ``sides[n + 1]``."""
    costs, cuts = {(n, n + 1): 0 for n in range(len(sides))}, {}
    for count in range(2, len(sides)):
        for start, end in enumerate(range(count, len(sides))):
            costs[start, end], cuts[start, end] = min(
                (costs[start, n] + costs[n, end] + sides[start] * sides[n] * sides[end], n)
                for n in range(start + 1, end)
            )
    return cuts


def tensorinv(a: Any, ind: int = 2) -> Any:
    """The inverse for a `tensordot` over `ind` axes."""
    if operator.index(ind) < 1:
        raise ValueError(f"ind must be at least 1, and is {ind}")
    before, after = (a := to_array(a)).shape[:ind], a.shape[ind:]
    return reshape(standard.inv(reshape(a, (math.prod(after), -1))), after + before)


def tensorsolve(a: Any, b: Any, axes: Any = None) -> Any:
    """The `x` for which ``tensordot(a, x, x.ndim)`` is `b`, once `axes` are the last of `a`."""
    a, b = together((a, b))
    if axes is not None:
        a = moveaxis(a, tuple(axes), tuple(range(-len(axes), 0)))
    shape = a.shape[b.ndim - a.ndim :]
    if a.size != (count := math.prod(shape)) ** 2:
        raise LinAlgError(f"the shapes {a.shape} and {b.shape} make no square system")
    return reshape(standard.solve(reshape(a, (count, count)), reshape(b, (b.size,))), shape)


def det(a: Any) -> Any:
    return standard.det(a)


def eig(a: Any) -> Any:
    return standard.eig(a)


def eigvals(a: Any) -> Any:
    return standard.eigvals(a)


def inv(a: Any) -> Any:
    return standard.inv(a)


def matrix_power(a: Any, n: int) -> Any:
    return standard.matrix_power(a, n)


def slogdet(a: Any) -> Any:
    return standard.slogdet(a)


def solve(a: Any, b: Any) -> Any:
    return standard.solve(a, b)


def eigh(a: Any, UPLO: str = "L") -> Any:
    return EigResult(*factorise("eigh", a, UPLO=UPLO))


def eigvalsh(a: Any, UPLO: str = "L") -> Any:
    return factorise("eigvalsh", a, UPLO=UPLO)


def matrix_rank(A: Any, tol: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Any:
    return factorise("matrix_rank", A, tol=tol, hermitian=hermitian, rtol=rtol)


def pinv(a: Any, rcond: Any = None, hermitian: bool = False, **rtol: Any) -> Any:
    """An `rtol` that is left out differs from one that is None."""
    return factorise("pinv", a, rcond=rcond, hermitian=hermitian, **rtol)


def qr(a: Any, mode: Any = "reduced") -> Any:
    return standard.qr(a, mode=mode)


def svd(
    a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    if not (compute_uv or hermitian):
        return standard.svdvals(a)
    options = {"compute_uv": compute_uv, "hermitian": hermitian}
    result = factorise("svd", a, full_matrices=full_matrices, **options)
    return SVDResult(*result) if compute_uv else result
