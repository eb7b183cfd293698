"""Time `prismo.fuse` on loops over a device's elements, beside the plain function on that device.

    python tests/benchmarks/hosted_loops.py [TARGET]

The columns are the first call, a later one that gets no C, and one that does.
"""

import argparse
import time
from unittest import mock

import numpy as np

import prismo
from prismo._fusion.loops.unit import Unit
from prismo._fusion.targets.cpu import handover


def tridiagonal(a, b, c, d):
    for i in range(1, len(d)):
        w = a[i] / (b[i - 1] + 4)
        b[i] -= w * c[i - 1]
        d[i] -= w * d[i - 1]


def relaxation(u):
    for i in range(1, u.shape[0] - 1):
        for j in range(1, u.shape[1] - 1):
            u[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])


def peaks(x):
    count, best = 0, 0.0
    for i in range(1, len(x) - 1):
        if x[i - 1] < x[i] > x[i + 1]:
            count, best = count + 1, max(best, x[i])
    return count, best


PROGRAMS = {tridiagonal: [(5000,)] * 4, relaxation: [(80, 80)], peaks: [(8000,)]}


def timed(function, xp, shapes):
    rng = np.random.default_rng(0)
    given = [xp.asarray(rng.random(shape, np.float32)) for shape in shapes]
    prismo.synchronize()
    start = time.perf_counter()
    function(*given)
    prismo.synchronize()
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("target", nargs="?", default="mlx")
    xp = prismo.namespace(parser.parse_args().target)
    print(f"{prismo.device_info(xp).name}; speed over the plain function")
    print(
        f"{'':12}", *(f"{title:>10}" for title in ("plain s", "first call", "with no C", "with C"))
    )
    for plain, shapes in PROGRAMS.items():
        fused, seconds = prismo.fuse(plain), timed(plain, xp, shapes)
        times = [timed(fused, xp, shapes)]
        with mock.patch.object(Unit, "is_ready", return_value=False):
            times.append(min(timed(fused, xp, shapes) for _ in range(3)))
        with mock.patch.object(handover, "always_waits", True):
            times.append(min(timed(fused, xp, shapes) for _ in range(5)))
        print(f"{plain.__name__:12} {seconds:10.2f}", *(f"{seconds / x:10.1f}" for x in times))


if __name__ == "__main__":
    main()
