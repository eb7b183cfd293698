"""Time `prismo.fuse` on masks and around the library's own calls, as a speed over NumPy's.

    python tests/benchmarks/fused_breaks.py [WORD]

With a word, only the cases whose names have it are run.
"""

import sys
from functools import partial

import numpy as np

import prismo

from workloads import median_times

SIZE = 1_000_000
RNG = np.random.default_rng(0)


def costly(y, m):
    y[m] = np.tan(y[m]) ** 1.5 + np.arcsinh(y[m])
    y[m] = 0.5


def costly_with_a_new_mask(y, u, share):
    m = u < share
    y[m] = np.tan(y[m]) ** 1.5 + np.arcsinh(y[m])
    y[m] = 0.5


def cheap(y, m):
    y[m] = 1 - y[m]


def cases():
    for share in 0.001, 0.01, 0.03, 0.1, 0.2, 0.5:
        y, u = RNG.random((2, SIZE))
        yield f"mask of {share:.1%}, cheap", cheap, (y, u < share)
        yield f"mask of {share:.1%}, costly", costly, (y, u < share)
        yield f"mask of {share:.1%}, costly and pending", costly_with_a_new_mask, (y, u, share)


if __name__ == "__main__":
    for name, function, args in cases():
        if all(word in name for word in sys.argv[1:]):
            calls = {"plain": partial(function, *args)}
            calls["fused"] = partial(prismo.fuse(function), *args)
            times = median_times(calls, 5)
            print(f"{name:<44}{times['plain'] * 1e3:8.2f} ms{times['plain'] / times['fused']:7.2f}")
