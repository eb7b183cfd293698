"""The `linalg` extension for CuPy.

CuPy ignores cuSOLVER's status unless asked, and returns garbage for a singular or indefinite
matrix. The functions here raise `LinAlgError` as NumPy does, at the price of one wait each.
"""

from collections.abc import Callable as _Callable
from functools import wraps as _wraps
from typing import Any as _Any
from typing import NamedTuple as _NamedTuple

import array_api_compat.cupy as _xp
import array_api_compat.cupy.linalg as _compat
import cupy as _cp
import cupyx as _cupyx
from array_api_compat.cupy.linalg import *  # noqa: F403

from .. import _calling, _repairs

__all__ = list(_compat.__all__)


def _checked(function: _Callable[..., _Any]) -> _Callable[..., _Any]:
    @_wraps(function)
    def call(*args: _Any, **options: _Any) -> _Any:
        with _cupyx.errstate(linalg="raise"):
            return function(*args, **options)

    return call


cholesky = _checked(_compat.cholesky)
inv = _checked(_compat.inv)
matrix_power = _checked(_compat.matrix_power)


class _EigResult(_NamedTuple):
    eigenvalues: _Any
    eigenvectors: _Any


def eig(x: _Any, /) -> _EigResult:
    """The eigenvalues and the right eigenvectors, by name."""
    return _EigResult(*_compat.eig(x))


@_checked
def solve(x1: _Any, x2: _Any, /) -> _Any:
    """Solve ``x1 @ x = x2``, broadcasting the stacks of matrices."""
    return _repairs.solve(_xp, x1, x2)


def pinv(x: _Any, /, *, rtol: _Any = None, **options: _Any) -> _Any:
    """The pseudo-inverse. CuPy's waits for the GPU, to assign through a mask."""
    if options or not x.size:
        return _compat.pinv(x, rtol=rtol, **options)
    u, sizes, vh = _compat.svd(x, full_matrices=False)
    if rtol is None:
        rtol = max(x.shape[-2:]) * _xp.finfo(sizes.dtype).eps
    is_kept = sizes > _xp.asarray(rtol)[..., None] * sizes[..., :1]
    return (vh.conj().mT * _xp.where(is_kept, 1 / sizes, 0)[..., None, :]) @ u.conj().mT


qr = _calling.with_any_mode(_compat.qr, _cp.linalg.qr)
_calling.in_both_styles(globals(), _cp.linalg, _calling.LINALG)
