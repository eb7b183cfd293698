"""Time `prismo.fuse` on masks and around the library's own calls, as a speed over NumPy's.

    python tests/benchmarks/fused_breaks.py [WORD]

With a word, only the cases whose names have it are run.
"""

import sys
from functools import partial

import numpy as np

import prismo

from workloads import median_times, wait_for_kernels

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


def spelled_twice(y):
    y = y - 0.01
    y[y > 0] = y[y > 0] ** -1.5
    return y


def rows(x, v, m):
    x[m, :] += v[m, :] * 0.1


def cross(a, b):
    a = a * 2
    return a[:, [1, 2, 0]] * b[:, [2, 0, 1]] - a[:, [2, 0, 1]] * b[:, [1, 2, 0]]


def reordered(a):
    return (a + 1)[:, [0, 5, 6, 7, 8, 1, 2, 3, 4]]


def around_a_product(x, y, a, b):
    x += y * 0.5
    product = (a * 2) @ b
    x *= y
    return product


def around_a_scatter(x, y, counts, places):
    x += y * 0.5
    np.add.at(counts, places, 1)
    x *= y


def scan(a):
    return a.cumsum(0)


def scatter(totals, key, values):
    np.add.at(totals, key, values)


def at_indices(x, y):
    places = np.where(x > 0.5)
    y[places] = x[places] * 2


def noisy(x):
    return x * 0.9 + np.random.normal(0, 0.1, x.shape)


def upper_sum(a):
    return np.triu(1 / a, 1).sum()


def stacked(a, b):
    return np.dstack([a * 2, b + 1, a - b])


def power(x, exponent):
    return (x + 1) ** exponent


def wrapped(x, y):
    return np.hypot(x, y) % 0.3


def guarded(x, y):
    return np.divide(x, y, out=np.zeros_like(x), where=y > 0.5)


def cases():
    x, y = RNG.random((2, SIZE))
    for exponent in 3, -1.5, 7, 1.4:
        yield f"power of {exponent}", power, (x, exponent)
    yield "hypot and remainder", wrapped, (x, y)
    yield "a ufunc's where", guarded, (x, y)
    yield "mask spelled twice", spelled_twice, (y,)
    for width, share in (3, 0.01), (3, 0.06), (3, 0.5), (9, 0.2), (1000, 0.1), (1000, 0.4):
        a, b = RNG.random((2, SIZE // width, width))
        yield f"rows of {width}, {share:.0%}", rows, (a, b, RNG.random(len(a)) < share)
    yield "lists: a cross product", cross, tuple(RNG.random((2, SIZE // 3, 3)))
    yield "lists: nine columns", reordered, (RNG.random((SIZE // 9, 9)),)
    yield "around a product", around_a_product, (x, y, *RNG.random((2, 100, 100)))
    yield "around a scatter", around_a_scatter, (x, y, np.zeros(99), np.arange(9000) % 99)
    for shape in (300, 3000), (64, 1024), (1000, 1024):
        yield f"scan of {shape}", scan, (RNG.random(shape),)
    for count in 16_384, 200_000:
        i, j = RNG.integers(0, 60, (2, count))
        yield f"scatter of {count} rows", scatter, (np.zeros((60, 3)), i, RNG.random((count, 3)))
        yield f"scatter of {count} pairs", scatter, (np.zeros((60, 60)), (i, j), x[:count])
        yield f"scatter of {count} ones", scatter, (np.zeros(60), i, 1)
    yield "indices from where", at_indices, tuple(RNG.random((2, 1000, 1000)))
    table = np.sort(RNG.random(400))
    yield "searchsorted", np.searchsorted, (table, x)
    yield "interp", np.interp, (x, table, table)
    for count in 10_000, SIZE:
        yield f"{count} normal numbers", noisy, (x[:count],)
    yield "triu", upper_sum, (y.reshape(1000, -1),)
    yield "dstack", stacked, tuple(RNG.random((2, 600, 600)))
    yield "polyval", np.polyval, (RNG.random(6), y)
    for share in 0.001, 0.01, 0.03, 0.1, 0.2, 0.5:
        y, u = RNG.random((2, SIZE))
        yield f"mask of {share:.1%}, cheap", cheap, (y, u < share)
        yield f"mask of {share:.1%}, costly", costly, (y, u < share)
        yield f"mask of {share:.1%}, costly and pending", costly_with_a_new_mask, (y, u, share)


if __name__ == "__main__":
    wait_for_kernels()
    for name, function, args in cases():
        if all(word in name for word in sys.argv[1:]):
            calls = {"plain": partial(function, *args)}
            calls["fused"] = partial(prismo.fuse(function), *args)
            times = median_times(calls, 5)
            print(f"{name:<44}{times['plain'] * 1e3:8.2f} ms{times['plain'] / times['fused']:7.2f}")
