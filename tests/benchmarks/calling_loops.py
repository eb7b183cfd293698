"""Time `prismo.fuse` on loops that draw, append, print or use lists, beside plain Python.

python tests/benchmarks/calling_loops.py
"""

import contextlib
import io
import math
import random
import time

import numpy as np

import prismo
from prismo._fusion.targets.cpu import handover


def circle():
    inside = 0
    for _ in range(200_000):
        x, y = random.random(), random.random()
        inside += x * x + y * y < 1
    return inside


def metropolis():
    rng, spins, n = np.random.default_rng(0), np.ones((32, 32)), 32
    for _ in range(20_000):
        i, j = int(rng.random() * n), int(rng.random() * n)
        near = spins[i - 1, j] + spins[(i + 1) % n, j] + spins[i, j - 1] + spins[i, (j + 1) % n]
        change = 2 * spins[i, j] * near
        if change < 0 or rng.random() < math.exp(-0.4 * change):
            spins[i, j] *= -1
    return spins.sum()


def langevin():
    rng, x, v, energies = np.random.default_rng(0), np.ones(20), np.zeros(20), []
    for step in range(5000):
        v += 0.01 * (x - x * x * x - v) + 0.1 * rng.standard_normal(20)
        energies.append(np.sum(v * v) / 2)
        if step % 100 == 0:
            print(f"step {step}: {energies[-1]:.3f}")
        x += 0.01 * v
    return energies


def oscillator():
    x, v, path = 1.0, 0.0, []
    for _ in range(200_000):
        v += 0.01 * ((1 - x * x) * v - x)
        x += 0.01 * v
        path.append(x)
    return path


def subsequence():
    a, b = [n * n % 7 for n in range(400)], [n * n % 5 for n in range(400)]
    table = [[0] * 401 for _ in range(401)]
    for i in range(400):
        for j in range(400):
            if a[i] == b[j]:
                table[i + 1][j + 1] = table[i][j] + 1
            else:
                table[i + 1][j + 1] = max(table[i][j + 1], table[i + 1][j])
    return table[-1][-1]


def timed(function):
    random.seed(0)
    with contextlib.redirect_stdout(io.StringIO()):
        start, result = time.process_time(), function()
        return time.process_time() - start, result


def main():
    handover.always_waits = True
    print(f"{prismo.device_info('cpu').name}; speed over plain Python, once all is built")
    for plain in circle, metropolis, langevin, oscillator, subsequence:
        fused = prismo.fuse(plain)
        (python, expected), (own, actual) = (min(map(timed, [f] * 6)) for f in (plain, fused))
        assert actual == expected
        print(f"{plain.__name__:12} {python:6.3f} s {python / own:6.1f}")


if __name__ == "__main__":
    main()
