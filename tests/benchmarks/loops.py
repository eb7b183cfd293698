"""Time `prismo.fuse` on Python loops, beside plain Python and serial Numba if that is installed.

    python tests/benchmarks/loops.py [PROGRAM ...]

Each program has a process of its own and an empty cache. The first call is timed as it comes, and
its results must be plain Python's to the bit. Later calls take turns with Numba's once all is
built, and the least times count.
"""

import argparse
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time

import numpy as np

import prismo
from prismo._fusion.targets.cpu import handover

from loop_programs import HELPERS, PROGRAMS, TUNED

SECONDS, LEAST_ROUNDS = 0.3, 5


def timed(function, make):
    args = make()
    start = time.perf_counter()
    result = function(*args)
    return time.perf_counter() - start, result


def measure(name):
    plain, make = PROGRAMS[name]
    contenders = {"prismo": prismo.fuse(plain)}
    (python, expected), (first, actual) = timed(plain, make), timed(contenders["prismo"], make)
    np.testing.assert_array_equal(actual, expected, strict=True)
    handover.always_waits = True
    for _ in range(3):
        np.testing.assert_array_equal(timed(contenders["prismo"], make)[1], expected, strict=True)
    if importlib.util.find_spec("numba"):
        from numba import extending, njit

        for helper in HELPERS:
            extending.register_jitable(helper)
        timed(contenders.setdefault("numba", njit(plain)), make)
    times, start = {key: [] for key in contenders}, time.perf_counter()
    while len(times["prismo"]) < LEAST_ROUNDS or time.perf_counter() - start < SECONDS:
        for key, function in contenders.items():
            times[key].append(timed(function, make)[0])
    speeds = {key: python / min(some) for key, some in times.items()}
    return {"Python s": python, "first call": python / first, **speeds}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("programs", nargs="*", help="all of them by default")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.programs) - set(PROGRAMS):
        parser.error(f"there is no program {min(unknown)!r}")
    if options.here:
        print(json.dumps(measure(*options.programs)))
        return
    print(f"{prismo.device_info('cpu').name}, {os.cpu_count()} CPUs; speed over plain Python")
    rows = {}
    for name in options.programs or PROGRAMS:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
            done = subprocess.run(
                [sys.executable, __file__, name, "--here"],
                env=os.environ | {"XDG_CACHE_HOME": cache, "HOME": cache},
                stdout=subprocess.PIPE,
                check=True,
            )
        row = rows[name] = json.loads(done.stdout)
        if "numba" in row:
            row["of Numba"] = row["prismo"] / row["numba"]
        if len(rows) == 1:
            print(f"{'':18}", *(f"{title:>10}" for title in row))
        print(f"{name:18}", *(f"{x:10.2f}" for x in row.values()), flush=True)
    for label, is_tuned in {"mean, tuned to": True, "mean, others": False}.items():
        if some := [row for name, row in rows.items() if (name in TUNED) == is_tuned]:
            means = (statistics.geometric_mean(row[title] for row in some) for title in some[0])
            print(f"{label:18}", *(f"{x:10.2f}" for x in means))


if __name__ == "__main__":
    main()
