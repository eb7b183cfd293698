"""The order in which MLX's Metal kernels add, in NumPy, and the tolerances that follow from it.

It follows `reduce.cpp` and `matmul.cpp` of MLX 0.32's Metal backend, for arrays in C order. A
thread adds its share of the terms in series, and only the threads' totals meet in a tree.
"""

import math

import numpy as np

ROUNDING = 2.0**-24
"""The most that one float32 addition is off by, relative to its result."""


def _share(count, workers):
    return -(-count // workers)


def _tree(count):
    return [2] * (count - 1).bit_length()


def _across_threads(count, threads):
    """Each thread reads four neighbours at a time."""
    run = 4 * _share(count, 4 * threads)
    return [run, *_tree(_share(count, run))]


def sum_runs(shape, axes, itemsize=4):
    """How many values are added in series at each stage of a sum over these axes."""
    axes = [axis for axis in axes if shape[axis] > 1]
    kept = [axis for axis, length in enumerate(shape) if length > 1 and axis not in axes]
    count = math.prod(shape[axis] for axis in axes)
    if not kept:
        groups = 1 if count <= 4096 else 128 if count * itemsize <= 2**26 else 4096
        return _across_threads(_share(count, groups), 1024) + _across_threads(groups, 1024)
    row = math.prod(shape[kept[-1] + 1 :])
    rows = count // row
    if row > 64:
        threads = 32 if row <= 512 else 128 if row <= 1024 else 4096 // itemsize
        run, *tree = _across_threads(row, threads)
        return [run, rows, *tree]
    if row > 1:
        is_one_thread = rows <= 8 or (rows < 32 and row <= 8)
        return [count] if is_one_thread else [row * _share(rows, 32), *_tree(32)]
    if count < 32:
        return [_share(count, 8), 8]
    if count >= 1024 and math.prod(shape[axes[-1] + 1 :]) < 32:
        groups = 32 if count < 32768 else 128
        return [_share(count, 32 * groups), 32, groups // 32, *_tree(32)]
    threads = 1024 if count > 256 and math.prod(shape) // count < 32768 else 32
    return [_share(count, threads), *_tree(threads)]


def product_runs(left, right):
    """The same for a product of matrices. Only a single, narrow one is cut into parts."""
    (m, inner), n = left[-2:], right[-1]
    tiles = _share(m, 16) * _share(n, 16)
    if math.prod(left[:-2] + right[:-2]) > 1 or tiles > 1024 or inner < max(m, n, 128):
        return [inner]
    parts = min(max(2, 1 << (inner // 16 // tiles - 1).bit_length()), 32)
    return [_share(inner, parts), parts]


def added(terms, runs):
    """The sum along the last axis, in the terms' own precision."""
    for run in runs:
        padded = np.pad(terms, [(0, 0)] * (terms.ndim - 1) + [(0, -terms.shape[-1] % run)])
        terms = np.cumsum(padded.reshape(*terms.shape[:-1], -1, run), axis=-1)[..., -1]
    return terms.squeeze(-1)


def total(values, axes):
    kept = [length for axis, length in enumerate(values.shape) if axis not in axes]
    terms = np.moveaxis(values, axes, range(-len(axes), 0)).reshape(*kept, -1)
    return added(terms, sum_runs(values.shape, axes, values.itemsize))


def matmul(a, b):
    return added(a[..., None, :] * b.mT[..., None, :, :], product_runs(a.shape, b.shape))


def sum_tolerance(shape, axis=None, itemsize=4):
    """The most that a sum of terms of one sign can be off by: a rounding for each addition."""
    axes = range(len(shape)) if axis is None else np.atleast_1d(axis).tolist()
    return sum(run - 1 for run in sum_runs(shape, axes, itemsize)) * ROUNDING


def product_tolerance(a, b):
    """Three times the largest error that this order makes on these matrices.

    Over thousands of random terms, the bound for the worst case would let any fault pass.
    """
    return 3 * float(np.max(np.abs(matmul(a, b) / (a.astype("f8") @ b.astype("f8")) - 1)))
