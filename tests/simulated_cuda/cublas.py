"""The cuBLAS routines that CuPy's matmul, solve, inv and det call, with cuBLAS's parameters."""

import numpy as np

from . import cusolver
from .library import CUDA_DTYPES, for_each_dtype, routine
from .memory import addresses, matrix, view

CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C = range(3)
CUBLAS_FILL_MODE_LOWER, CUBLAS_FILL_MODE_UPPER = range(2)
CUBLAS_GEMM_DEFAULT, CUBLAS_GEMM_DEFAULT_TENSOR_OP = -1, 99
CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_PEDANTIC = 68, 69
CUBLAS_COMPUTE_64F, CUBLAS_COMPUTE_64F_PEDANTIC = 70, 71
CUBLAS_COMPUTE_32F_FAST_TF32 = 77

create, destroy = cusolver.create, cusolver.destroy


def getVersion(handle):
    return 120900


def _operand(operation, address, dtype, rows, columns, leading):
    if operation == CUBLAS_OP_N:
        return matrix(address, dtype, rows, columns, leading)
    turned = matrix(address, dtype, columns, rows, leading).T
    return turned.conj() if operation == CUBLAS_OP_C else turned


def _gemm(dtype, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc):
    wide = np.promote_types(dtype, "f4")
    alpha, beta = view(alpha, wide, ()), view(beta, wide, ())
    a, b = _operand(op_a, a, dtype, m, k, lda), _operand(op_b, b, dtype, k, n, ldb)
    product, c = np.matmul(a, b, dtype=wide), matrix(c, dtype, m, n, ldc)
    product = product if alpha == 1 else alpha * product
    c[...] = product + beta * c if beta else product


@routine
def gemmEx(handle, op_a, op_b, m, n, k, alpha, a, kind, lda, b, _b, ldb, beta, c, _c, ldc, *_):
    _gemm(CUDA_DTYPES[kind], op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)


@for_each_dtype(globals())
def gemmStridedBatched(dtype, handle, op_a, op_b, m, n, k, alpha, *rest):
    a, lda, step_a, b, ldb, step_b, beta, c, ldc, step_c, count = rest
    for offset in range(0, count * dtype.itemsize, dtype.itemsize):
        inputs = a + offset * step_a, lda, b + offset * step_b, ldb
        _gemm(dtype, op_a, op_b, m, n, k, alpha, *inputs, beta, c + offset * step_c, ldc)


@routine
def gemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, *rest):
    a, kind, lda, step_a, b, _, ldb, step_b, beta, c, _, ldc, step_c, count, *_ = rest
    operands = a, lda, step_a, b, ldb, step_b, beta, c, ldc, step_c, count
    gemmStridedBatched(CUDA_DTYPES[kind], handle, op_a, op_b, m, n, k, alpha, *operands)


@for_each_dtype(globals())
def gemmBatched(dtype, handle, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, count):
    for x, y, z in zip(*(addresses(each, count) for each in (a, b, c)), strict=True):
        _gemm(dtype, op_a, op_b, m, n, k, alpha, x, lda, y, ldb, beta, z, ldc)


@for_each_dtype(globals())
def getrfBatched(dtype, handle, n, a, lda, pivots, info, count):
    for i, x in enumerate(addresses(a, count)):
        cusolver.getrf(dtype, handle, n, n, x, lda, None, pivots + 4 * n * i, info + 4 * i)


@for_each_dtype(globals())
def getrsBatched(dtype, handle, op, n, columns, a, lda, pivots, b, ldb, info, count):
    for i, (x, y) in enumerate(zip(addresses(a, count), addresses(b, count), strict=True)):
        cusolver.getrs(dtype, handle, op, n, columns, x, lda, pivots + 4 * n * i, y, ldb, info)


@for_each_dtype(globals())
def getriBatched(dtype, handle, n, a, lda, pivots, c, ldc, info, count):
    for i, (x, y) in enumerate(zip(addresses(a, count), addresses(c, count), strict=True)):
        matrix(y, dtype, n, n, ldc)[...] = np.eye(n)
        factors = x, lda, pivots + 4 * n * i
        cusolver.getrs(dtype, handle, CUBLAS_OP_N, n, n, *factors, y, ldc, info + 4 * i)
