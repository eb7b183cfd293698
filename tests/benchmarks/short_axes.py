"""Time fused programs with thin slabs, short last axes and interleaved fields against NumPy.

python tests/benchmarks/short_axes.py [NAME ...]
"""

import sys
from functools import partial

import numpy as np
from fusion import median_times

import prismo

from workloads import wait_for_kernels

random = np.random.default_rng(0).random
EAST, NORTH = np.array([0, 0, 1, 1, 1, 0, -1, -1, -1]), np.array([0, 1, 1, 0, -1, -1, -1, 0, 1])
WEIGHTS = np.array([16, 4, 1, 4, 1, 4, 1, 4, 1]) / 36


def absorb(grid, faces):
    for at, memory, decay, gain in faces:
        memory *= decay
        memory += gain * grid[at]
        grid[at] += memory


def grid_and_faces(n):
    grid, faces = random((n, n, n), np.float32), []
    for axis in range(3):
        profile = [8 if k == axis else 1 for k in range(3)]
        for side in (slice(8), slice(-8, None)):
            at = (slice(None),) * axis + (side,)
            decay, gain = random(profile, np.float32), random(profile, np.float32) / -10_000
            faces.append((at, np.zeros_like(grid[at]), decay, gain))
    return grid, faces


def curl(f):
    c = np.zeros(f.shape)
    c[:, :-1, :, 0] += f[:, 1:, :, 2] - f[:, :-1, :, 2]
    c[:, :, :-1, 0] -= f[:, :, 1:, 1] - f[:, :, :-1, 1]
    c[:, :, :-1, 1] += f[:, :, 1:, 0] - f[:, :, :-1, 0]
    c[:-1, :, :, 1] -= f[1:, :, :, 2] - f[:-1, :, :, 2]
    c[:-1, :, :, 2] += f[1:, :, :, 1] - f[:-1, :, :, 1]
    c[:, :-1, :, 2] -= f[:, 1:, :, 0] - f[:, :-1, :, 0]
    return c


def fields(e, h, material):
    e += 0.01 * material * curl(h)
    h -= 0.01 * material * curl(e)


def cross(a, b, out):
    for k in range(3):
        out[..., k] = a[..., k - 2] * b[..., k - 1] - a[..., k - 1] * b[..., k - 2]


def lattice(f):
    for k in range(9):
        f[:, :, k] = np.roll(f[:, :, k], EAST[k], axis=1)
        f[:, :, k] = np.roll(f[:, :, k], NORTH[k], axis=0)
    density = f.sum(axis=2)
    u, v = (f * EAST).sum(axis=2) / density, (f * NORTH).sum(axis=2) / density
    settled = np.zeros(f.shape)
    for k in range(9):
        along = EAST[k] * u + NORTH[k] * v
        series = 1 + 3 * along + 4.5 * along**2 - 1.5 * (u**2 + v**2)
        settled[:, :, k] = WEIGHTS[k] * density * series
    f += (settled - f) / 0.6


def nearest(a):
    return np.argmin(abs(a - 1), axis=1)


def dots(x, y):
    return np.sum(x * y, axis=-1)


def turned(x, y):
    return (x.T * y).sum(axis=1)


CASES = {
    "absorb-48": lambda: (absorb, *grid_and_faces(48)),
    "absorb-128": lambda: (absorb, *grid_and_faces(128)),
    "fields-48": lambda: (fields, *random((3, 48, 48, 48, 3))),
    "fields-96": lambda: (fields, *random((3, 96, 96, 96, 3))),
    "cross": lambda: (cross, *random((3, 48, 48, 48, 3))),
    "lattice": lambda: (lattice, 1 + random((100, 400, 9)) / 100),
    "nearest-3": lambda: (nearest, 2 * random((200_000, 3))),
    "nearest-10": lambda: (nearest, 2 * random((60_000, 10))),
    "dots-3": lambda: (dots, *random((2, 200_000, 3))),
    "dots-9": lambda: (dots, *random((2, 60_000, 9))),
    "turned": lambda: (turned, *random((2, 700, 700))),
}

if __name__ == "__main__":
    wait_for_kernels()
    for name in sys.argv[1:] or CASES:
        function, *arguments = CASES[name]()
        calls = {
            "eager": partial(function, *arguments),
            "fused": partial(prismo.fuse(function), *arguments),
        }
        times = median_times(calls, 11)
        print(f"{name:12} {times['eager'] / times['fused']:5.1f} times NumPy's speed")
