"""Time `fuse` on the MLX namespace's doubles, beside the same call unfused and fused on NumPy.

python tests/benchmarks/fused_doubles.py
"""

from functools import partial

import numpy as np

import prismo

from workloads import median_times, poly, roll, softmax, squares, wait_for_kernels, wave, yee


def masked(xp, x, y):
    return xp.where((x > 0.25) & (x < 0.75), x * y + 1, 0)


def inside(xp, x, y):
    return x * x + y * y < 1


def mixed(xp, x, y, single):
    return (x - single) * y + single


def double(xp, x):
    return x + x


CASES = {
    "poly, 2,000,000": (poly, (2_000_000,), "ddd"),
    "poly, 30,000": (poly, (30_000,), "ddd"),
    "wave, 2,000,000": (wave, (2_000_000,), "ddd"),
    "Yee step, 96^3": (yee, (96,) * 3, "dddddd"),
    "softmax, 2000 x 1000": (softmax, (2000, 1000), "d"),
    "sum of squares, 2,000,000": (squares, (2_000_000,), "d"),
    "roll, 1400^2": (roll, (1400, 1400), "d"),
    "a mask inside, 2,000,000": (masked, (2_000_000,), "dd"),
    "a mask as the result, 2,000,000": (inside, (2_000_000,), "dd"),
    "with float32, 2,000,000": (mixed, (2_000_000,), "ddf"),
    "x + x, 8": (double, (8,), "d"),
}


def finished(function, xp, arrays):
    result = function(xp, *arrays)
    prismo.synchronize(result[0] if type(result) is tuple else result)


def main():
    mlx, numpy = prismo.namespace("mlx"), prismo.namespace("numpy")
    print("| Case | Unfused, µs | Fused, µs | Times as fast | Time beside NumPy's, both fused |")
    print("|---|--:|--:|--:|--:|")
    for name, (function, shape, dtypes) in CASES.items():
        rng = np.random.default_rng(0)
        values = [rng.random(shape).astype(dtype) for dtype in dtypes]
        arrays = list(map(mlx.asarray, values))
        calls = {
            "unfused": partial(finished, function, mlx, arrays),
            "fused": partial(finished, prismo.fuse(function), mlx, arrays),
            "numpy": partial(finished, prismo.fuse(function), numpy, values),
        }
        unfused, fused, beside = median_times(calls, rounds=9).values()
        figures = f"{unfused * 1e6:.0f} | {fused * 1e6:.0f} | {unfused / fused:.1f}"
        print(f"| {name} | {figures} | {fused / beside:.2f} |")


if __name__ == "__main__":
    wait_for_kernels()
    main()
