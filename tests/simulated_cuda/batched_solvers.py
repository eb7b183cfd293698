"""In place of `cupyx.cusolver`, which is linked to the real library: a matrix at a time."""

import cupy as cp


def check_availability(name):
    return True


def _each(function, stack):
    results = [function(a) for a in stack.reshape(-1, *stack.shape[-2:])]

    def stacked(parts):
        return cp.stack(parts).reshape(stack.shape[:-2] + parts[0].shape)

    if isinstance(results[0], tuple):
        return tuple(map(stacked, zip(*results, strict=True)))
    return stacked(results)


def _geqrf_orgqr_batched(stack, mode):
    return _each(lambda a: cp.linalg.qr(a, mode), stack)


def _gesvdj_batched(stack, full_matrices, compute_uv, overwrite):
    result = _each(lambda a: cp.linalg.svd(a, full_matrices, compute_uv), stack)
    return (*result[:2], result[2].mT.conj()) if compute_uv else result


def _gesvd_batched(stack, dtype, *options):
    return _gesvdj_batched(stack.astype(dtype), *options)


def syevj(stack, triangle, with_vectors):
    function = cp.linalg.eigh if with_vectors else cp.linalg.eigvalsh
    return _each(lambda a: function(a, triangle), stack)
