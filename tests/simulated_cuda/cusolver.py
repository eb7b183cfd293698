"""The cuSOLVER routines that `cupy.linalg` calls, with cuSOLVER's parameters, done by LAPACK.

A failure is reported as cuSOLVER does it: in `info`, a number in device memory.
"""

import numpy as np

from .library import CUDA_DTYPES, for_each_dtype, routine
from .memory import addresses, matrix, view

CUSOLVER_EIG_MODE_NOVECTOR, CUSOLVER_EIG_MODE_VECTOR = range(2)


def create():
    return 1


def destroy(handle):
    pass


createParams, destroyParams = create, destroy


def _lapack(name, dtype):
    from scipy.linalg import get_lapack_funcs

    return get_lapack_funcs(name, dtype=dtype)


def _report(info, status):
    view(info, "i4", ())[...] = status


def _is_finite(a, info):
    """Iterations do not converge otherwise, and some of LAPACK's never end."""
    _report(info, status := not np.isfinite(a).all())
    return not status


@for_each_dtype(globals())
def getrf(dtype, handle, m, n, a, lda, work, pivots, info):
    a = matrix(a, dtype, m, n, lda)
    a[...], rows, status = _lapack("getrf", dtype)(a)
    view(pivots, "i4", rows.shape)[...] = rows + 1
    _report(info, status)


@for_each_dtype(globals())
def getrs(dtype, handle, operation, n, columns, a, lda, pivots, b, ldb, info):
    a, b = matrix(a, dtype, n, n, lda), matrix(b, dtype, n, columns, ldb)
    if b.size:
        b[...], _ = _lapack("getrs", dtype)(a, view(pivots, "i4", (n,)) - 1, b, operation)
    _report(info, 0)


@for_each_dtype(globals())
def potrf(dtype, handle, is_upper, n, a, lda, work, size, info):
    a = matrix(a, dtype, n, n, lda)
    a[...], status = _lapack("potrf", dtype)(a, lower=not is_upper, clean=False)
    _report(info, status)


@for_each_dtype(globals())
def potrfBatched(dtype, handle, is_upper, n, a, lda, info, count):
    for i, x in enumerate(addresses(a, count)):
        potrf(dtype, handle, is_upper, n, x, lda, None, 0, info + 4 * i)


@for_each_dtype(globals())
def geqrf(dtype, handle, m, n, a, lda, tau, work, size, info):
    a = matrix(a, dtype, m, n, lda)
    a[...], view(tau, dtype, (min(m, n),))[...], _, status = _lapack("geqrf", dtype)(a)
    _report(info, status)


@for_each_dtype(globals())
def orgqr(dtype, handle, m, n, k, a, lda, tau, work, size, info):
    a = matrix(a, dtype, m, n, lda)
    a[...], _, status = _lapack("orgqr", dtype)(a, view(tau, dtype, (k,)))
    _report(info, status)


@for_each_dtype(globals())
def ungqr(*arguments):
    orgqr(*arguments)


@for_each_dtype(globals())
def gesvd(dtype, handle, job_u, job_vt, m, n, a, lda, s, u, ldu, vt, ldvt, work, size, rwork, info):
    values = matrix(a, dtype, m, n, lda)
    if not _is_finite(values, info):
        return
    left, singular, right = np.linalg.svd(values, full_matrices=chr(job_u) == "A")
    view(s, singular.dtype, singular.shape)[...] = singular
    for job, factor, place in ((job_u, left, (u, ldu)), (job_vt, right, (vt, ldvt))):
        if chr(job) != "N":
            address, leading = (a, lda) if chr(job) == "O" else place
            matrix(address, dtype, *factor.shape, leading)[...] = factor


def xsyevd_bufferSize(*_):
    return 1, 1


xgeev_bufferSize = xsyevd_bufferSize


@routine
def xsyevd(handle, params, job, is_upper, n, kind, a, lda, w_kind, w, *rest):
    a = matrix(a, CUDA_DTYPES[kind], n, n, lda)
    if _is_finite(np.triu(a) if is_upper else np.tril(a), rest[-1]):
        view(w, CUDA_DTYPES[w_kind], (n,))[...], a[...] = np.linalg.eigh(a, "LU"[is_upper])


@routine
def xgeev(handle, params, job_left, job, n, kind, a, lda, w_kind, w, *rest):
    _, _, _, _, right, leading, *_, info = rest
    a = matrix(a, CUDA_DTYPES[kind], n, n, lda)
    if not _is_finite(a, info):
        return
    *values, _, vectors, _ = _lapack("geev", a.dtype)(a, compute_vl=False)
    # For a real matrix, both libraries give a pair of complex vectors as two real columns.
    values = values[0] if a.dtype.kind == "c" else values[0] + 1j * values[1]
    view(w, CUDA_DTYPES[w_kind], (n,))[...] = values
    if job == CUSOLVER_EIG_MODE_VECTOR:
        matrix(right, a.dtype, n, n, leading)[...] = vectors
