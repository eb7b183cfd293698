"""The `linalg` extension for Dask, on any chunks.

What has no sound blocked form gathers each matrix of a stack on one worker. An error that depends
on the values, such as a singular matrix's, is raised when the result is computed.
"""

import operator as _operator
from typing import Any as _Any
from typing import Literal as _Literal

import array_api_compat.dask.array.linalg as _compat
import numpy as _np
from array_api_compat.dask.array.linalg import *  # noqa: F403
from array_api_compat.numpy.linalg import EighResult as EighResult
from array_api_compat.numpy.linalg import EigResult as EigResult
from array_api_compat.numpy.linalg import QRResult as QRResult
from array_api_compat.numpy.linalg import SlogdetResult as SlogdetResult
from array_api_compat.numpy.linalg import SVDResult as SVDResult
from numpy.linalg import LinAlgError as LinAlgError

from ._algebra import cutting as _cutting
from ._algebra import diagonals as _diagonals
from ._algebra import mapping as _mapping
from ._algebra import norms as _norms
from ._algebra import tall as _tall
from ._algebra import triangular as _triangular
from ._algebra.diagonals import diagonal as diagonal
from ._algebra.diagonals import trace as trace
from ._algebra.further import compression_matrix as compression_matrix
from ._algebra.further import lstsq as lstsq
from ._algebra.further import lu as lu
from ._algebra.further import norm as norm
from ._algebra.further import solve_triangular as solve_triangular
from ._algebra.further import svd_compressed as svd_compressed
from ._algebra.further import tsqr as tsqr
from ._algebra.norms import vector_norm as vector_norm
from ._algebra.products import cross as cross
from ._algebra.products import matmul as matmul
from ._algebra.products import matrix_transpose as matrix_transpose
from ._algebra.products import outer as outer
from ._algebra.products import tensordot as tensordot
from ._algebra.products import vecdot as vecdot
from ._arguments import as_array as _as_array
from ._arguments import as_arrays as _as_arrays
from ._arguments import with_dask_s_keywords as _with_dask_s_keywords
from ._blocks import Array as _Array

_ADDED = "EigResult LinAlgError cross det eig eigh eigvals eigvalsh matrix_power pinv slogdet"
__all__ = sorted({*_compat.__all__, *_ADDED.split()} - {"__builtins__"})


def _of_squares(name: str, x: _Array, *results: tuple[int, _Any]) -> list[_Array]:
    """Each result is given as its number of axes for one matrix, and its dtype."""
    n = _mapping.side(x)
    described = (((n,) * ndim, dtype) for ndim, dtype in results)
    return _mapping.per_matrix(_mapping.routine(name), x, *described)


def cholesky(x: _Array, /, *, upper: bool = False, lower: bool | None = None) -> _Array:
    """The Cholesky factor of each matrix. ``lower=False`` is Dask's way to say ``upper=True``."""
    factor = _triangular.cholesky(_as_array(x))
    return _mapping.adjoint(factor) if upper or not (lower is None or lower) else factor


def det(x: _Array, /) -> _Array:
    """The determinant of each matrix."""
    x = _as_array(x)
    return _of_squares("det", x, (0, _mapping.inexact(x)))[0]


def eig(x: _Array, /) -> EigResult:
    """The eigenvalues and right eigenvectors of each matrix, which are always complex."""
    x = _as_array(x)
    dtype = _np.result_type(_mapping.inexact(x), 1j)
    return EigResult(*_of_squares("eig", x, (1, dtype), (2, dtype)))


def eigh(x: _Array, /) -> EighResult:
    """The eigenvalues, ascending, and the eigenvectors of each Hermitian matrix."""
    x = _as_array(x)
    dtype = _mapping.inexact(x)
    return EighResult(*_of_squares("eigh", x, (1, _mapping.real(dtype)), (2, dtype)))


def eigvals(x: _Array, /) -> _Array:
    """The eigenvalues of each matrix, which are always complex."""
    x = _as_array(x)
    return _of_squares("eigvals", x, (1, _np.result_type(_mapping.inexact(x), 1j)))[0]


def eigvalsh(x: _Array, /) -> _Array:
    """The eigenvalues of each Hermitian matrix, ascending."""
    x = _as_array(x)
    return _of_squares("eigvalsh", x, (1, _mapping.real(_mapping.inexact(x))))[0]


def inv(x: _Array, /) -> _Array:
    """The inverse of each matrix."""
    x = _as_array(x)
    return _cutting.cut_as(_of_squares("inv", x, (2, _mapping.inexact(x)))[0], x, -2, -1)


def matrix_norm(x: _Array, /, *, keepdims: bool = False, ord: float | str | None = "fro") -> _Array:
    """The norm of each matrix."""
    return _norms.over_matrices(_as_array(x), (-2, -1), keepdims, ord)


def matrix_power(x: _Array, n: int, /) -> _Array:
    """Each matrix to a whole power, by repeated squaring."""
    x, n = _as_array(x), _operator.index(n)
    side = _mapping.side(x)
    if n < 0:
        x, n = inv(x), -n
    if not _cutting.are_known(*x.shape[-2:]):
        function = _mapping.routine("matrix_power", n)
        return _mapping.per_matrix(function, x, ((side, side), x.dtype))[0]
    if n < 2:
        return x.copy() if n else _diagonals.identity_like(x)
    half = matrix_power(x, n // 2)
    return matmul(matmul(half, half), x) if n % 2 else matmul(half, half)


def matrix_rank(x: _Array, /, *, rtol: float | _Array | None = None) -> _Array:
    """How many singular values of each matrix exceed `rtol` times its largest."""
    x = _as_array(x)
    return _tall.count(_tall.significant(x, _tall.singular_values(x), rtol))


def pinv(x: _Array, /, *, rtol: float | _Array | None = None) -> _Array:
    """The pseudo-inverse of each matrix, without singular values up to `rtol` times its largest."""
    x = _as_array(x)
    u, values, vh = _tall.svd(x)
    left = _tall.inverted(vh, values, _tall.significant(x, values, rtol))
    return matmul(left, _mapping.adjoint(u))


def qr(x: _Array, /, mode: _Literal["reduced", "complete"] = "reduced") -> QRResult:
    """The QR factorisation of each matrix."""
    if mode not in ("reduced", "complete"):
        raise ValueError(f"the mode is 'reduced' or 'complete', not {mode!r}")
    return QRResult(*_tall.qr(_as_array(x), mode == "complete"))


def sfqr(data: _Array, name: str | None = None) -> QRResult:
    """Dask's name for `qr` of a wide matrix. The tasks are named after their work, not `name`."""
    return qr(data)


def slogdet(x: _Array, /) -> SlogdetResult:
    """The sign of each determinant, and the logarithm of its magnitude."""
    x = _as_array(x)
    dtype = _mapping.inexact(x)
    return SlogdetResult(*_of_squares("slogdet", x, (0, dtype), (0, _mapping.real(dtype))))


def solve(x1: _Array, x2: _Array, /, sym_pos: bool | None = None, assume_a: str = "gen") -> _Array:
    """Solve ``x1 @ x = x2``. Dask's ``assume_a="pos"`` solves a positive definite one in blocks."""
    if assume_a not in ("gen", "pos"):
        raise ValueError(f"assume_a is 'gen' or 'pos', not {assume_a!r}")
    x1, x2 = _as_arrays(x1, x2)
    _triangular.check_system(x1, x2)
    if x2.ndim == 1:
        return solve(x1, x2[:, None], sym_pos, assume_a)[..., 0]
    if (sym_pos or assume_a == "pos") and x1.ndim == x2.ndim == 2:
        factor = cholesky(x1.astype(_mapping.inexact(x1, x2)))
        return solve_triangular(_mapping.adjoint(factor), solve_triangular(factor, x2, lower=True))
    return _triangular.gathered(_mapping.routine("solve"), x1, x2)


def svd(x: _Array, /, full_matrices: bool = True) -> SVDResult:
    """The singular value decomposition of each matrix. Only the reduced one is blocked."""
    return SVDResult(*_tall.svd(_as_array(x), bool(full_matrices)))


def svdvals(x: _Array, /) -> _Array:
    """The singular values of each matrix, descending."""
    return _tall.singular_values(_as_array(x))


_with_dask_s_keywords(globals(), _compat)
