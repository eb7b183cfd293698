"""First calls of loops that fusion cannot help, and of some that it can, as time over NumPy's.

python tests/benchmarks/fused_loops.py [NAME ...]
"""

import sys
import time

import numpy as np

import prismo


def lags():
    u, out = np.sin(np.arange(20_000.0)), np.zeros(5001)
    for k in range(1, 5001):
        out[k] = np.mean((u[k:] - u[:-k]) ** 2)
    return out


def listed_lags():
    u = np.sin(np.arange(20_000.0))
    return np.array([np.mean((u[k:] - u[:-k]) ** 2) for k in range(1, 5001)])


def shifts():
    u, out = np.sin(np.arange(20_000.0)), np.zeros(5000)
    for k in range(5000):
        out[k] = np.sum(np.roll(u, k) * u)
    return out


def recurrence():
    x = np.zeros(2_000_000)
    for i in range(1, len(x)):
        x[i] = 0.9 * x[i - 1] + 1.0
    return x


def logistic():
    x = 0.3
    for _ in range(2_000_000):
        x = 3.7 * x * (1 - x)
    return x


def nest():
    a = np.ones((90, 90))
    for k in range(90):
        for i in range(90):
            for j in range(90):
                a[i, j] = min(a[i, j], a[i, k] + a[k, j])
    return a


def elimination():
    a = np.eye(400) * 400 + 1
    for k in range(399):
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= a[k + 1 :, k, None] * a[k, k + 1 :]
    return a


class Orbits:
    def __init__(self):
        self.x, self.v = np.arange(1.0, 31).reshape(10, 3), np.ones((10, 3))

    def step(self, dt):
        r = np.sqrt((self.x**2).sum(axis=1, keepdims=True))
        self.v -= dt * self.x / (r * r * r)
        self.x += dt * self.v


def small_steps():
    orbits, t = Orbits(), 0.0
    while t < 20:
        orbits.step(0.001)
        t += 0.001
    return orbits.x


def diffusion(n=60, steps=10_000):
    u = np.zeros((n, n))
    u[0] = 1
    for _ in range(steps):
        u[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
    return u


def in_order(x, order):
    for k in order:
        x = x + 1 if k == 0 else x * 0.5 if k == 1 else abs(x) if k == 2 else x - 2 if k == 3 else x
        x = -x if k == 4 else x * x if k == 5 else x / 3 if k == 6 else x + x if k == 7 else x
    return x


def orders():
    x, rng = np.sin(np.arange(50_000.0)), np.random.default_rng(0)
    return [in_order(x, rng.permutation(8).tolist())[0] for _ in range(60)]


def small_then_large():
    return logistic() * diffusion(500, 400)


PROGRAMS = [lags, listed_lags, shifts, recurrence, logistic, nest, elimination, small_steps]
PROGRAMS += [diffusion, orders, small_then_large]


def timed(f):
    start = time.process_time()
    return f(), time.process_time() - start


if __name__ == "__main__":
    prismo.fuse(lambda x: x * x + x)(np.ones(10_000))  # Finding the compiler is no loop's cost.
    print(f"{'':18}{'NumPy, s':>9}{'first':>7}{'second':>7}")
    for f in (f for f in PROGRAMS if f.__name__ in (sys.argv[1:] or [f.__name__])):
        fused = prismo.fuse(f)
        (expected, plain), (result, first) = map(timed, (f, fused))
        second = timed(fused)[1]
        np.testing.assert_allclose(result, expected, atol=1e-9)
        print(f"{f.__name__:18}{plain:9.3f}{first / plain:7.2f}{second / plain:7.2f}", flush=True)
