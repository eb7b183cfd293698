"""The functions of Dask's `linalg` that the standard lacks, with Dask's arguments and results.

Dask's own pivot within one block, transpose complex matrices without conjugating them, or take
few chunkings.
"""

from importlib import import_module
from operator import itemgetter
from typing import Any

import dask.array as da
import numpy as np
from array_api_compat import is_cupy_array
from dask.base import wait

from .._arguments import as_array, as_arrays
from .._blocks import Array, namespace
from . import norms, tall, triangular
from .cutting import are_known, cut_as
from .mapping import adjoint, blockwise, inexact, per_matrix, side, total
from .products import matmul


def _matrix(x: Array) -> Array:
    x = as_array(x)
    if x.ndim != 2:
        raise ValueError(f"expected one matrix, but the shape is {x.shape}")
    return x


def norm(x: Array, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Array:
    """A norm of vectors or of matrices, as `numpy.linalg.norm`."""
    x = as_array(x)
    if axis is None and ord is None:
        return norms.vector_norm(x, keepdims=keepdims)
    axes = tuple(range(x.ndim) if axis is None else np.atleast_1d(axis).tolist())
    if len(axes) == 1:
        return norms.vector_norm(x, axis=axes, keepdims=keepdims, ord=ord)
    if len(axes) != 2:
        raise ValueError(f"a norm is taken over one axis or two, not over {axes}")
    return norms.over_matrices(x, axes, keepdims, ord)


def lu(a: Array) -> tuple[Array, ...]:
    """P, L and U, whose product is a square matrix. It is gathered on one worker, with SciPy."""
    a = _matrix(a)
    factor = (side(a),) * 2, inexact(a)
    return tuple(cut_as(x, a, 0, 1) for x in per_matrix(_lu, a, factor, factor, factor))


def _lu(block: Any) -> Any:
    library = import_module("cupyx.scipy.linalg" if is_cupy_array(block) else "scipy.linalg")
    return library.lu(block.astype(inexact(block))) if block.size else (block,) * 3


def solve_triangular(a: Array, b: Array, lower: bool = False) -> Array:
    """Solve ``a @ x = b`` with the upper or the lower triangle of `a`."""
    a, b = as_arrays(_matrix(a), b)
    triangular.check_system(a, b)
    if b.ndim == 1:
        return triangular.substitute(a, b[:, None], lower)[:, 0]
    return triangular.substitute(a, _matrix(b), lower)


def lstsq(a: Array, b: Array, rcond: float | None = None) -> tuple[Array, Array, Array, Array]:
    """The shortest least-squares solution, the squared residuals, the rank and singular values."""
    a, b = as_arrays(_matrix(a), b)
    columns = b[:, None] if b.ndim == 1 else _matrix(b)
    u, values, vh = tall.svd(a.astype(inexact(a, b)))
    is_kept = tall.significant(a, values, np.finfo(u.dtype).eps if rcond and rcond < 0 else rcond)
    x = matmul(tall.inverted(vh, values, is_kept), matmul(adjoint(u), columns))
    operands = (matmul(a, x), "ij"), (columns, "ij")
    misses = norms.vector_norm(blockwise(np.subtract, operands, ("ij", x.dtype))[0], axis=0)
    return x[:, 0] if b.ndim == 1 else x, misses**2, tall.count(is_kept), values


def tsqr(data: Array, compute_svd: bool = False) -> tuple[Array, ...]:
    """The reduced QR factorisation, or the reduced SVD."""
    return tuple((tall.svd if compute_svd else tall.qr)(_matrix(data)))


def _kept(x: Array, compute: bool) -> Array:
    if compute:
        wait(x := x.persist())
    return x


def compression_matrix(
    data: Array,
    q: int,
    iterator: str = "power",
    n_power_iter: int = 0,
    n_oversamples: int = 10,
    seed: Any = None,
    compute: bool = False,
) -> Array:
    """The adjoint of an orthonormal basis, found at random, for the `q` strongest directions."""
    if iterator not in ("power", "QR"):
        raise ValueError(f"the iterator is 'power' or 'QR', not {iterator!r}")
    data = _matrix(data)
    if not are_known(n := data.shape[1]):
        raise ValueError("the number of columns is unknown; call compute_chunk_sizes() first")
    shorter = min(filter(are_known, data.shape))
    level = da.linalg.compression_level(shorter, q, n_oversamples=n_oversamples)
    state = seed if isinstance(seed, da.random.RandomState) else da.random.default_rng(seed)
    probes = state.standard_normal(size=(n, level), chunks=(data.chunks[1], (level,)))
    operands = (data, "ik"), (probes, "kj")
    found = blockwise(_probed, operands, ("ij", inexact(data)), join=total)[0]
    for factor in [adjoint(data), data] * n_power_iter:
        found = matmul(factor, _kept(tall.qr(found)[0] if iterator == "QR" else found, compute))
    return adjoint(tall.qr(found)[0])


def _probed(block: Any, probes: Any) -> Any:
    return block @ namespace(block).asarray(probes, dtype=inexact(block))


def svd_compressed(
    a: Array,
    k: int,
    iterator: str = "power",
    n_power_iter: int = 0,
    n_oversamples: int = 10,
    seed: Any = None,
    compute: bool = False,
    coerce_signs: bool = True,
) -> tuple[Array, Array, Array]:
    """An approximate SVD of rank `k`. With `coerce_signs`, no row of Vh has a negative sum."""
    basis = compression_matrix(a, k, iterator, n_power_iter, n_oversamples, seed, compute)
    basis = _kept(basis, compute)
    u, values, vh = tall.svd(matmul(basis, a))
    u, values, vh = _first(u, np.s_[:, :k]), _first(values, np.s_[:k]), _first(vh, np.s_[:k])
    if coerce_signs:
        u, vh = da.utils.svd_flip(u, vh)
    return matmul(adjoint(basis), u), values, vh


def _first(x: Array, part: Any) -> Array:
    """A part of an axis that has one chunk, whose length Dask's subscripts would need."""
    return x[part] if are_known(*x.shape) else x.map_blocks(itemgetter(part), meta=x._meta)
