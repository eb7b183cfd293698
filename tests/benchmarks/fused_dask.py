"""`fuse` beside plain Dask: speed and peak memory on threads and on a cluster, and graph sizes.

python tests/benchmarks/fused_dask.py [threads] [cluster] [graphs] [-k NAME] [--side N]

The cluster is of local processes, and reads twice their memory limits from temporary files.
On it and in the graphs, `three_steps` takes minutes.
"""

import argparse
import itertools
import logging
import multiprocessing
import os
import tempfile
import threading
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import psutil
from distributed import Client, LocalCluster, wait

import prismo

xp = prismo.namespace("dask")
MEGABYTE = 2**20
WORKER_LIMIT = 512 * MEGABYTE
CHUNK_SIDE = 1448  # A square of doubles with this side takes 16 MB.


def chain(x):
    return xp.sum((2.5 * x + x * x) * (x - 0.5) + x / (1 + x * x) - 3 * x)


def standardise(x):
    return (x - xp.mean(x, axis=0)) / xp.std(x, axis=0)


def sliced_stencil(u):
    return u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]


def rolled_stencil(u):
    around = xp.roll(u, 1, axis=0) + xp.roll(u, -1, axis=0)
    around = around + xp.roll(u, 1, axis=1) + xp.roll(u, -1, axis=1)
    return u + 0.1 * (around - 4 * u)


def three_steps(u):
    for _ in range(3):
        u = rolled_stencil(u)
    return u


PROGRAMS = chain, standardise, sliced_stencil, rolled_stencil, three_steps


@contextmanager
def peak_of(processes):
    """Yields a list, whose one item is then the most megabytes that they held together."""
    peak, done = [0.0], threading.Event()

    def sample():
        while not done.wait(0.002):
            peak[0] = max(peak[0], sum(p.memory_info().rss for p in processes) / MEGABYTE)

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield peak
    finally:
        done.set()
        sampler.join()


def in_memory(side):
    return da.random.default_rng(0).random((side, side), chunks=-(-side // 2)).persist()


def persisted(function, x):
    return function(x).persist()


def peak_on_threads(program, is_fused, side):
    x, function = in_memory(side), prismo.fuse(program) if is_fused else program
    with peak_of([psutil.Process()]) as peak:
        for _ in range(3):
            persisted(function, x)
    return peak[0]


def on_threads(programs, side):
    print(f"\n{side} x {side} doubles in 4 chunks, on {os.cpu_count()} threads.\n")
    print("| Program | Dask, s | Speed over Dask's | Dask's peak, MB | Fused peak, MB |")
    print("|---|--:|--:|--:|--:|")
    x = in_memory(side)
    for program in programs:
        calls = [partial(persisted, f, x) for f in (program, prismo.fuse(program))]
        np.testing.assert_allclose(*(call().compute() for call in calls), rtol=1e-9, atol=1e-12)
        slow, fast = np.min([[timeit.timeit(f, number=1) for f in calls] for _ in range(9)], axis=0)
        # Each peak is of a new process, which holds nothing from the other's run.
        spawning = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(1, spawning, max_tasks_per_child=1) as pool:
            plain, fused = pool.map(peak_on_threads, [program] * 2, [False, True], [side] * 2)
        print(
            f"| {program.__name__} | {slow:.3f} | {slow / fast:.1f} | {plain:.0f} | {fused:.0f} |"
        )


def read_chunk(folder, block_id):
    return np.load(Path(folder, "{}-{}.npy".format(*block_id)))


def on_disk(folder, across):
    rng = np.random.default_rng(0)
    for row, column in itertools.product(range(across), repeat=2):
        np.save(Path(folder, f"{row}-{column}.npy"), rng.random((CHUNK_SIDE, CHUNK_SIDE)))
    chunks = ((CHUNK_SIDE,) * across,) * 2
    return da.map_blocks(partial(read_chunk, folder), chunks=chunks, meta=np.empty((0, 0)))


def run_on_cluster(function, x, workers):
    """The largest element, the seconds and the peak. A new cluster first does a corner of `x`."""
    options = {"threads_per_worker": 1, "memory_limit": WORKER_LIMIT, "dashboard_address": None}
    # With no dashboard the scheduler still serves HTTP, on port 8787 by default.
    options |= {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(n_workers=workers, silence_logs=logging.ERROR, **options) as cluster,
        Client(cluster) as client,
    ):
        wait(function(x.blocks[:2, :2]).max().persist())
        with peak_of([*map(psutil.Process, client.run(os.getpid).values())]) as peak:
            start = time.perf_counter()
            largest = function(x).max().compute()
            seconds = time.perf_counter() - start
    return largest, seconds, peak[0]


def on_cluster(programs):
    workers = min(os.cpu_count(), 4)
    across = int(np.ceil(np.sqrt(2 * workers * WORKER_LIMIT / 8) / CHUNK_SIDE))
    with tempfile.TemporaryDirectory() as folder:
        x = on_disk(folder, across)
        print(
            f"\n{x.nbytes // MEGABYTE} MB in {x.npartitions} chunks, on {workers} processes "
            f"limited to {WORKER_LIMIT // MEGABYTE} MB each.\n"
        )
        print("| Program | Dask, s | Speed over Dask's | Dask's peak, MB | Fused peak, MB |")
        print("|---|--:|--:|--:|--:|")
        for program in programs:
            expected, slow, plain = run_on_cluster(program, x, workers)
            got, fast, fused = run_on_cluster(prismo.fuse(program), x, workers)
            np.testing.assert_allclose(got, expected, rtol=1e-9)
            row = f"{slow:.1f} | {slow / fast:.1f} | {plain:.0f} | {fused:.0f}"
            print(f"| {program.__name__} | {row} |")


def built(function, across):
    """For each chunk, the tasks and the milliseconds to record, optimise and list them."""
    x = da.random.default_rng(0).random((across * 64,) * 2, chunks=64)
    start = time.perf_counter()
    tasks = len(dict(dask.optimize(function(x))[0].dask))
    return f"{tasks / across**2:.1f}, {(time.perf_counter() - start) * 1e3 / across**2:.2f}"


def graphs(programs):
    print("\nTasks for each chunk, and milliseconds for each chunk to build them.\n")
    print("| Program | Dask, 100 chunks | Fused, 100 | 1,024 | 10,000 |\n|---|--:|--:|--:|--:|")
    for program in programs:
        fused = prismo.fuse(program)
        built(fused, 3)
        cells = [built(program, 10), *(built(fused, across) for across in (10, 32, 100))]
        print(f"| {program.__name__} | {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help="threads, cluster or graphs")
    parser.add_argument("-k", default="", metavar="NAME", help="a part of the programs' names")
    parser.add_argument("--side", type=int, default=4096, help="of the array on threads")
    options = parser.parse_args()
    parts = {
        "threads": partial(on_threads, side=options.side),
        "cluster": on_cluster,
        "graphs": graphs,
    }
    if unknown := set(options.parts) - set(parts):
        parser.error(f"the parts are {', '.join(parts)}, and not {', '.join(unknown)}")
    for part in options.parts or parts:
        parts[part]([program for program in PROGRAMS if options.k in program.__name__])


if __name__ == "__main__":
    main()
