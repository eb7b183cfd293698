"""Sharing a stack of products among the cores, if BLAS would do each on one."""

import math
import struct
from typing import Any

import numpy as np

from ...._native import pool
from ... import costs
from ...ir.maps import packed
from . import recycling, routines
from .addresses import address
from .inner_loops import inner_loop

_MAX_PARTS = 16
"""BLAS has buffers for only so many callers."""


def product(a: Any, b: Any) -> Any:
    """``a @ b`` for arrays; None leaves it to NumPy, which then reports any error."""
    if min(a.ndim, b.ndim) < 2 or a.dtype != b.dtype or a.dtype not in (np.float32, np.float64):
        return None
    stack, (m, n), (rows, p) = max(a.shape[:-2], b.shape[:-2]), a.shape[-2:], b.shape[-2:]
    count, code = math.prod(stack), a.dtype.char
    if n != rows or not costs.sharing_pays(count, m * n * p):
        return None
    factors = [_as_stack(x, stack) for x in (a, b)]
    loop = inner_loop(np.matmul, f"{code}{code}->{code}")
    if any(x is None for x in factors) or loop is None or not (c := routines.library()):
        return None
    result = recycling.empty(packed(np.dtype(code), (*stack, m, p)))
    arrays = *factors, result.reshape(count, m, p)
    # NumPy gives its loop no step along an axis with one element.
    steps = [[step * (n > 1) for n, step in zip(x.shape, x.strides, strict=True)] for x in arrays]
    has_failed = np.zeros(parts := min(count, _MAX_PARTS), bool)
    words = [*loop, *map(address, arrays), parts, count, m, n, p, *(own[0] for own in steps)]
    words += *(step for own in steps for step in own[1:]), address(has_failed)
    pool.run_tasks(c.multiply_stack, struct.pack(f"{len(words)}q", *words), parts)
    return None if has_failed.any() else result


def _as_stack(x: Any, stack: tuple[int, ...]) -> Any:
    """A view with three axes, if its matrices are packed and come in C order."""
    if x.shape[:-2] not in ((), stack) or not x.flags.aligned:
        return None
    try:
        x = np.reshape(x, (-1, *x.shape[-2:]), copy=False)
    except ValueError:
        return None
    is_packed = x[0].flags.c_contiguous or x[0].flags.f_contiguous
    return x if is_packed and (len(x) == 1 or x.strides[0] >= x[0].nbytes) else None
