"""Time what a call of a fused function costs, and what it gains on small arrays.

    python tests/benchmarks/fused_calls.py [--beside SOURCE]

SOURCE is the `src` folder of another version of prismo, which then takes turns with this one.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
from fusion import inputs, median_times, poly, yee

import prismo

from workloads import wait_for_kernels


def double(xp, x):
    return x + x


def chain(xp, x, y, z):
    return (2.5 * x + y * z) * (x - 0.5 * y) + z / (1 + x)


def cases():
    """Each is a function, its arrays, and `min_size`."""
    doubles = list(np.random.default_rng(0).random((3, 30_000)))
    return {
        "x + x, tiny, min_size=0": (double, [np.ones(8)], 0),
        "Yee step, tiny, min_size=0": (yee, inputs(yee, 4**3), 0),
        "poly, 1,000 elements": (poly, inputs(poly, 1000), None),
        "Yee step, 32^3": (yee, inputs(yee, 32**3), None),
        "Yee step, 48^3": (yee, inputs(yee, 48**3), None),
        "ten operations, 30,000 doubles": (chain, doubles, None),
    }


def measure():
    results = {}
    for title, (function, arrays, min_size) in cases().items():
        fused = prismo.fuse(function, min_size=min_size)
        if min_size == 0 and "kernel 1" not in fused.explain(np, *arrays):
            sys.exit(f"{title}: no kernel ran")
        calls = {"eager": partial(function, np, *arrays), "fused": partial(fused, np, *arrays)}
        with np.errstate(all="ignore"):
            results[title] = median_times(calls, 21, repeats=20)
    return results


def in_a_process(source):
    variables = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    command = [sys.executable, __file__, "--alone"]
    return json.loads(
        subprocess.run(command, env=variables, stdout=subprocess.PIPE, check=True).stdout
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--beside", type=Path, metavar="SOURCE")
    parser.add_argument("--alone", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.alone:
        print(json.dumps(measure()))
        return
    if options.beside and not (options.beside / "prismo").is_dir():
        parser.error(f"{options.beside} has no folder prismo")
    sources = [None, options.beside] if options.beside else [None]
    rounds = [list(map(in_a_process, sources)) for _ in range(3)]
    print(f"{prismo.device_info('cpu').name}, {os.cpu_count()} CPUs, NumPy {np.__version__}")
    print(f"{'':32} NumPy us  fused us  x NumPy", "  other us  of the other's" * len(sources[1:]))
    for title in rounds[0][0]:
        eager = statistics.median(turn[0][title]["eager"] for turn in rounds)
        own, *others = (
            statistics.median(result[title]["fused"] for result in version)
            for version in zip(*rounds, strict=True)
        )
        beside = (f"{1e6 * other:10.1f} {own / other:15.2f}" for other in others)
        print(f"{title:32} {1e6 * eager:8.1f} {1e6 * own:9.1f} {eager / own:8.2f}", *beside)


if __name__ == "__main__":
    wait_for_kernels()
    main()
