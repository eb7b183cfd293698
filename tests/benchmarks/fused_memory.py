"""Peak memory and time of fused reductions and time loops, beside NumPy's.

python tests/benchmarks/fused_memory.py [SIDE]
"""

import sys
import timeit
import tracemalloc

import numpy as np

import prismo

from workloads import wait_for_kernels


def rolled_maximum(x, y):
    return abs(np.roll(x, 1, 0) - y).max()


def rolled_sum(x, y):
    return abs(np.roll(x, 1, 0) - y).sum()


def transposed_sum(x, y):
    return (x.T * y).sum(1)


def nearest(x, y):
    return ((x[:, None, :3] - y[None, :, :3]) ** 2).sum(-1).argmin(1)


def two_fields(u, v):
    for _ in range(20):
        u, v = u + 0.1 * (np.roll(v, 1, 0) - v), v + 0.1 * (np.roll(u, -1, 0) - u)
    return u, v


def leapfrog(u, v):
    for _ in range(20):
        u = u + 0.1 * (np.roll(v, 1, 0) - v)
        v = v + 0.1 * (np.roll(u, -1, 0) - u)
    return u, v


def laplacian(a):
    return np.roll(a, 1, 0) + np.roll(a, -1, 0) + np.roll(a, 1, 1) + np.roll(a, -1, 1) - 4 * a


def reaction(u, v):
    for _ in range(12):
        rate = u * v * v
        u = u + 0.1 * laplacian(u) - rate
        v = v + 0.1 * laplacian(v) + rate
    return u, v


def measured(function, x, y):
    """The peak in arrays of the arguments' size, and the seconds."""
    function(x, y)
    seconds = min(timeit.repeat(lambda: function(x, y), number=1, repeat=5))
    tracemalloc.start()
    function(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / x.nbytes, seconds


def main():
    wait_for_kernels()
    side = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    x, y = np.random.default_rng(0).random((2, side, side)) / 10
    print("| Program | NumPy's peak | Fused peak | Speed over NumPy's |\n|---|--:|--:|--:|")
    for f in (rolled_maximum, rolled_sum, transposed_sum, nearest, two_fields, leapfrog, reaction):
        (plain, slow), (fused, fast) = measured(f, x, y), measured(prismo.fuse(f), x, y)
        print(f"| {f.__name__} | {plain:.2f} | {fused:.2f} | {slow / fast:.1f} |")


if __name__ == "__main__":
    main()
