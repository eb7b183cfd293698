"""Time `prismo.fuse` on Python loops, beside plain Python and serial Numba if that is installed.

    python tests/benchmarks/loops.py [PROGRAM ...]

Each program has a process of its own and an empty cache. The first call is timed as it comes, and
its results must be plain Python's to the bit. Later calls take turns with Numba's once all is
built, and the least times count. A star marks a program whose loop ran on all cores.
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

import held_out_loops
from loop_programs import HELPERS, PROGRAMS

SECONDS, LEAST_ROUNDS = 0.3, 5


def timed(function, make):
    args = make()
    start = time.perf_counter()
    result = function(*args)
    return time.perf_counter() - start, result


def check(actual, expected):
    pairs = zip(actual, expected, strict=True) if type(expected) is tuple else [(actual, expected)]
    for found, wanted in pairs:
        np.testing.assert_array_equal(found, wanted, strict=True)


def measure(name):
    plain, make = PROGRAMS[name]
    contenders = {"prismo": prismo.fuse(plain)}
    (python, expected), (first, actual) = timed(plain, make), timed(contenders["prismo"], make)
    check(actual, expected)
    handover.always_waits = True
    for _ in range(3):
        check(timed(contenders["prismo"], make)[1], expected)
    loops = contenders["prismo"].explain(*make()).report.loops.values()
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
    row = {"Python s": python, "first call": python / first, **speeds}
    return row, any(loop.has_all_cores for loop in loops)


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
    rows, starred = {}, set()
    for name in options.programs or PROGRAMS:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
            done = subprocess.run(
                [sys.executable, __file__, name, "--here"],
                env=os.environ | {"XDG_CACHE_HOME": cache, "HOME": cache},
                stdout=subprocess.PIPE,
                check=True,
            )
        row, has_all_cores = json.loads(done.stdout)
        rows[name], starred = row, starred | ({name} if has_all_cores else set())
        if "numba" in row:
            row["of Numba"] = row["prismo"] / row["numba"]
        if len(rows) == 1:
            print(f"{'':20}", *(f"{title:>10}" for title in row))
        print(
            f"{name + ' *' * has_all_cores:20}", *(f"{x:10.2f}" for x in row.values()), flush=True
        )
    others = PROGRAMS.keys() & vars(held_out_loops).keys()
    groups = {"tuned to": PROGRAMS.keys() - others, "others": others}
    groups |= {f"{label} *": names & starred for label, names in groups.items()}
    for label, names in groups.items():
        if some := [row for name, row in rows.items() if name in names]:
            means = (statistics.geometric_mean(row[title] for row in some) for title in some[0])
            print(f"mean, {label:14}", *(f"{x:10.2f}" for x in means))


if __name__ == "__main__":
    main()
