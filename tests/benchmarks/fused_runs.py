"""Time steps of many small statements, once they have repeated, as speed over NumPy's.

python tests/benchmarks/fused_runs.py [NAME ...]
"""

import sys
import time
from functools import partial

import numpy as np
from fusion import median_times
from short_axes import absorb, grid_and_faces, random

import prismo

from workloads import wait_for_kernels


class Layer:
    """A convolutional absorbing layer on one face."""

    def __init__(self, shape, axis, side):
        self.axis, self.at = axis, (slice(None),) * axis + (side,)
        profile = [8 if k == axis else 1 for k in range(3)]
        self.decay, self.gain = random(profile, np.float32), random(profile, np.float32) / -100
        self.memory = np.zeros(shape, np.float32)[self.at].copy()

    def absorb(self, slopes):
        slope = slopes[self.axis]
        self.memory *= self.decay
        self.memory += self.gain * slope[self.at]
        slope[self.at] += self.memory


class Acoustics:
    """Sound on a staggered grid, with six such layers for each field."""

    def __init__(self, n):
        shape, sides = (n - 1,) * 3, (slice(8), slice(-8, None))
        self.p, self.vx, self.vy, self.vz = random((4, n, n, n), np.float32).copy()
        self.speed, self.dt, self.dx, self.time = 1 + random(shape, np.float32), 0.01, 0.5, 0.0
        self.layers = [[Layer(shape, k, x) for k in range(3) for x in sides] for _ in range(2)]

    def push(self):
        p, here = self.p, self.p[:-1, :-1, :-1]
        dx = (p[1:, :-1, :-1] - here) / self.dx
        dy = (p[:-1, 1:, :-1] - here) / self.dx
        dz = (p[:-1, :-1, 1:] - here) / self.dx
        for layer in self.layers[0]:
            layer.absorb((dx, dy, dz))
        self.vx[:-1, :-1, :-1] -= self.dt * dx
        self.vy[:-1, :-1, :-1] -= self.dt * dy
        self.vz[:-1, :-1, :-1] -= self.dt * dz

    def squeeze(self):
        dx = (self.vx[1:, 1:, 1:] - self.vx[:-1, 1:, 1:]) / self.dx
        dy = (self.vy[1:, 1:, 1:] - self.vy[1:, :-1, 1:]) / self.dx
        dz = (self.vz[1:, 1:, 1:] - self.vz[1:, 1:, :-1]) / self.dx
        for layer in self.layers[1]:
            layer.absorb((dx, dy, dz))
        self.p[1:, 1:, 1:] -= self.dt * self.speed**2 * (dx + dy + dz)

    def step(self):
        self.push()
        self.squeeze()
        self.time += self.dt


def walls(p):
    p[:, 0] = p[:, 1]
    p[:, -1] = p[:, -2]
    p[0] = p[1]
    p[-1] = 0


def poisson(p, b, h):
    for _ in range(100):
        old = p.copy()
        around = old[2:, 1:-1] + old[:-2, 1:-1] + old[1:-1, 2:] + old[1:-1, :-2]
        p[1:-1, 1:-1] = (around - h**2 * b[1:-1, 1:-1]) / 4
        walls(p)


def jacobi(a, b):
    for _ in range(200):
        b[1:-1] = (a[:-2] + a[1:-1] + a[2:]) / 3
        a[1:-1] = (b[:-2] + b[1:-1] + b[2:]) / 3


def pendulums(angle, speed, dt):
    for _ in range(100):
        force = -9.81 * np.sin(angle) - 0.1 * speed * abs(speed)
        speed = speed + dt * force
        angle = angle + dt * speed
    return angle, speed


def logistic(x, rate):
    x[:] = rate * x * (1 - x) * 0.9 + 0.1 * np.roll(x, 1)


CASES = {
    "absorb-48": lambda: (absorb, *grid_and_faces(48)),
    "acoustics-32": lambda: (Acoustics.step, Acoustics(32)),
    "acoustics-48": lambda: (Acoustics.step, Acoustics(48)),
    "acoustics-96": lambda: (Acoustics.step, Acoustics(96)),
    "poisson-32": lambda: (poisson, *random((2, 32, 32)), 0.1),
    "poisson-80": lambda: (poisson, *random((2, 80, 80)), 0.1),
    "jacobi-1000": lambda: (jacobi, *random((2, 1000))),
    "jacobi-8000": lambda: (jacobi, *random((2, 8000))),
    "pendulums-1000": lambda: (pendulums, *random((2, 1000)), 0.01),
    "logistic-2000": lambda: (logistic, random(2000), 3.5),
}

if __name__ == "__main__":
    wait_for_kernels()
    for name in sys.argv[1:] or CASES:
        function, *arguments = CASES[name]()
        fused, start = partial(prismo.fuse(function), *arguments), time.process_time()
        while time.process_time() < start + 1:
            fused()
        times = median_times({"eager": partial(function, *arguments), "fused": fused}, 21)
        speed, micro = times["eager"] / times["fused"], times["fused"] * 1e6
        print(f"{name:16} {speed:5.1f} times NumPy's speed, in {micro:.0f} µs")
