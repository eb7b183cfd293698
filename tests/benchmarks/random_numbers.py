"""Time prismo.random beside each library's own generator.

    python tests/benchmarks/random_numbers.py [numpy] [mlx] [cuda]

Each draw has 2**24 values. Each figure is prismo's time over the other's: the median of pairs that
run back to back. Set OMP_NUM_THREADS=1 for one core, or CC=false for a machine with no compiler.
"""

import statistics
import sys
import time

import numpy as np

import prismo
from prismo import random

SIZE = 2**24


def ratio(ours, theirs, pairs=7):
    def seconds(work):
        start = time.perf_counter()
        prismo.synchronize(work())
        return time.perf_counter() - start

    seconds(ours), seconds(theirs)
    times = [(seconds(ours), seconds(theirs)) for _ in range(pairs)]
    return statistics.median(a / b for a, b in times), statistics.median(b for _, b in times)


def with_prismo(target):
    rng = random.Generator(0, xp=target)
    return {
        "uniform": lambda: rng.uniform(SIZE),
        "normal": lambda: rng.normal(SIZE),
        "uniform, float64": lambda: rng.uniform(SIZE, dtype="float64"),
        "normal, float64": lambda: rng.normal(SIZE, dtype="float64"),
        "integers": lambda: rng.integers(0, 1000, SIZE),
    }


def with_numpy():
    rng = np.random.default_rng(0)
    print(f"NumPy beside default_rng() of NumPy {np.__version__}")
    return {
        "uniform": lambda: rng.random(SIZE, dtype=np.float32),
        "normal": lambda: rng.standard_normal(SIZE, dtype=np.float32),
        "uniform, float64": lambda: rng.random(SIZE),
        "normal, float64": lambda: rng.standard_normal(SIZE),
        "integers": lambda: rng.integers(0, 1000, SIZE),
    }


def with_raw_mlx():
    import mlx.core as mx

    print(f"MLX beside mx.random of MLX {mx.__version__} on {prismo.device_of('mlx')}")
    return {
        "uniform": lambda: mx.random.uniform(shape=(SIZE,)),
        "normal": lambda: mx.random.normal((SIZE,)),
    }


def with_cupy():
    import cupy as cp

    rng = cp.random.default_rng(0)
    print(f"CUDA beside CuPy {cp.__version__} on {prismo.device_info('cuda').name}")
    return {
        "uniform": lambda: rng.random(SIZE, dtype=np.float32),
        "normal": lambda: rng.standard_normal(SIZE, dtype=np.float32),
    }


PEERS = {"numpy": with_numpy, "mlx": with_raw_mlx, "cuda": with_cupy}


def main(targets):
    if not PEERS.keys() >= set(targets):
        sys.exit(__doc__)
    for target in targets:
        ours, peers = with_prismo(target), PEERS[target]()
        print(f"{'':24}{'ratio':>7}{'other (ms)':>12}")
        for name, theirs in peers.items():
            factor, seconds = ratio(ours[name], theirs)
            print(f"{name:24}{factor:7.2f}{seconds * 1e3:12.1f}", flush=True)


if __name__ == "__main__":
    main([word.strip().lower() for word in sys.argv[1:]] or ["numpy", "mlx"])
