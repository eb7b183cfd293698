"""Two chemicals react and spread until they form spots: the Gray-Scott model, in plain NumPy."""

import argparse
import time

import numpy as np

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--size", type=int, default=512, help="cells along each side")
parser.add_argument("--steps", type=int, default=2000)
parser.add_argument("--plot", metavar="FILE", help="save a picture, with matplotlib")
options = parser.parse_args()
if options.size < 16 or options.steps < 1:
    parser.error("the size must be at least 16, and the steps at least 1")


def laplacian(z):
    return np.roll(z, 1, 0) + np.roll(z, -1, 0) + np.roll(z, 1, 1) + np.roll(z, -1, 1) - 4 * z


feed, kill = 0.035, 0.062
rng = np.random.default_rng(0)
u = np.ones((options.size, options.size))
v = rng.uniform(0, 0.02, (options.size, options.size))
for row, column in rng.integers(0, options.size - 12, (options.size // 8, 2)).tolist():
    patch = slice(row, row + 12), slice(column, column + 12)
    u[patch], v[patch] = 0.5, 0.25

start = time.perf_counter()
for _ in range(options.steps):
    reaction = u * v * v
    u = u + 0.16 * laplacian(u) - reaction + feed * (1 - u)
    v = v + 0.08 * laplacian(v) + reaction - (feed + kill) * v
print(f"mean concentrations: {u.mean():.5f} and {v.mean():.5f}")
print(f"{options.steps} steps in {time.perf_counter() - start:.2f} s")

if options.plot:
    import matplotlib.pyplot as plt

    plt.imsave(options.plot, v, cmap="magma")
