"""Time the MLX namespace beside raw mlx.core, and the selector beside array-api-compat.

    python tests/benchmarks/overhead.py [WORD]

Each figure is prismo's time over the other's: the median of many pairs that run back to back.
With a WORD, only the rows that contain it run.
"""

import statistics
import sys
import time

import array_api_compat
import mlx.core as mx
import numpy as np

import prismo

xp = prismo.namespace("mlx")
LARGE = 2**22
rng = np.random.default_rng(0)


def ratio(ours, theirs, seconds=1.5):
    """Each argument returns how long its work took."""
    ours(), theirs()
    pairs = []
    end = time.perf_counter() + seconds
    while len(pairs) < 7 or time.perf_counter() < end:
        order = (ours, theirs) if len(pairs) % 2 else (theirs, ours)
        times = {run: run() for run in order}
        pairs.append((times[ours], times[theirs]))
    return statistics.median(a / b for a, b in pairs), statistics.median(b for _, b in pairs)


def timed(work, wait, *args):
    def run():
        start = time.perf_counter()
        wait(work(*args))
        return time.perf_counter() - start

    return run


def both(work, *values, raw_work=None, waits=True):
    """The same work on each library's copy of the values."""
    ours, theirs = [xp.asarray(x) for x in values], [mx.array(x) for x in values]
    prismo.synchronize()
    return (
        timed(work, prismo.synchronize if waits else id, xp, *ours),
        timed(raw_work or work, mx.eval if waits else id, mx, *theirs),
    )


def uniform(*shape, low=0.1, high=0.9):
    return rng.uniform(low, high, shape).astype("f4")


def build_sums(_, a, b):
    for _ in range(2000):
        a + b


def small_operations(_, a, b):
    for _ in range(50):
        a = a * b + b
    return a


def yee_step(_, ex, ey, ez, hx, hy, hz):
    low, high, inner = slice(None, -1), slice(1, None), slice(None)
    for sign, part, targets, sources in (
        (-0.5, low, (hx, hy, hz), (ex, ey, ez)),
        (0.5, high, (ex, ey, ez), (hx, hy, hz)),
    ):
        (fx, fy, fz), (gx, gy, gz) = targets, sources
        fx[inner, part, part] += sign * (
            (gz[:, 1:, part] - gz[:, :-1, part]) - (gy[:, part, 1:] - gy[:, part, :-1])
        )
        fy[part, inner, part] += sign * (
            (gx[part, :, 1:] - gx[part, :, :-1]) - (gz[1:, :, part] - gz[:-1, :, part])
        )
        fz[part, part, inner] += sign * (
            (gy[1:, part, :] - gy[:-1, part, :]) - (gx[part, 1:, :] - gx[part, :-1, :])
        )
    return ex, ey, ez, hx, hy, hz


def call(name, *values):
    return lambda: both(lambda module, *xs: getattr(module, name)(*xs), *(f() for f in values))


def reals():
    return uniform(LARGE)


def complexes():
    return uniform(LARGE) + 1j * uniform(LARGE)


def integers():
    return rng.integers(1, 1000, LARGE, dtype="i4")


def lookups(ours, *args):
    x = np.ones(1)

    def many(function, *args):
        for _ in range(2000):
            function(*args)

    return timed(many, id, ours, *(args or (x,))), timed(
        many, id, array_api_compat.array_namespace, x
    )


UNARY = """
abs acos asin atan atanh ceil cos cosh exp expm1 floor isfinite isinf isnan log log1p negative round
sign sin sinh sqrt square tan tanh trunc
""".split()
BINARY = "add multiply divide less maximum pow atan2 logaddexp remainder floor_divide".split()

ROWS = {
    "building one a + b": lambda: both(build_sums, uniform(8), uniform(8), waits=False),
    "100 small operations, then a wait": lambda: both(small_operations, uniform(8), uniform(8)),
    "one FDTD step at 64^3": lambda: both(yee_step, *(uniform(64, 64, 64) for _ in range(6))),
    "a chain of 6 operations, 4M": lambda: both(
        lambda _, a, b: (a * b + b) * (a - b) / b - 1.0, reals(), reals()
    ),
    **{f"{name}, 4M": call(name, reals) for name in (*UNARY, "sum", "mean", "var", "sort")},
    **{f"{name}, 4M": call(name, reals, reals) for name in BINARY},
    "where, 4M": call("where", lambda: reals() > 0.5, reals, reals),
    "matmul, 4M": call("matmul", lambda: uniform(2048, 2048), lambda: uniform(2048, 2048)),
    "fft, 4M": lambda: both(lambda module, x: module.fft.fft(x), complexes()),
    "bounds-checked gather, 4M": lambda: both(
        lambda _, x, i: x[i], reals(), rng.integers(0, LARGE, LARGE)
    ),
    **{
        f"int32 {name}, 4M": call(name, integers, integers)
        for name in ("floor_divide", "remainder")
    },
    **{
        f"complex {name}, 4M": call(name, complexes)
        for name in "abs exp log sqrt tanh acos".split()
    },
    **{f"complex {name}, 4M": call(name, complexes, complexes) for name in ("multiply", "divide")},
    'namespace("numpy") / array_namespace': lambda: lookups(prismo.namespace, "numpy"),
    "namespace_of(x) / array_namespace": lambda: lookups(prismo.namespace_of),
}


def main(word=""):
    print(f"MLX {mx.__version__} on {prismo.device_of(xp)}: {mx.device_info()['device_name']}")
    print(f"{'work':40}{'ratio':>7}{'other (ms)':>12}")
    for name, make in ROWS.items():
        if word.strip().lower() in name.lower():
            factor, seconds = ratio(*make())
            print(f"{name:40}{factor:7.2f}{seconds * 1e3:12.2f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:2])
