"""Time `prismo.fuse`.

    python tests/benchmarks/fusion.py [peers] [sizes] [compile] [memory] [mlx] [--chart FILE]

`peers` needs gcc with OpenMP and glibc, and numba, numexpr, jax and torch; it leaves out any that
is missing. Contenders take turns, after a warm-up in which their results are checked, and each
one's median time counts. All allocate the results of poly and wave anew, and update the Yee fields
in place.
"""

import argparse
import ctypes
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np

import prismo

from workloads import (
    COURANT,
    functional_yee,
    median_times,
    poly,
    wait_for_kernels,
    wave,
    yee,
    yee_updates,
)

SIZE, SIDE = 2**24, 192
WORKLOADS = poly, wave, yee


def inputs(workload, size=None):
    side = SIDE if size is None else round(size ** (1 / 3))
    shape = (6, side, side, side) if workload is yee else (3, size or SIZE)
    return [x.copy() for x in np.random.default_rng(0).standard_normal(shape, dtype=np.float32)]


# Each contender takes a workload and its inputs, and gives a call to time, or None.


def with_numpy(workload, arrays):
    return partial(workload, np, *arrays)


def with_prismo(workload, arrays):
    return partial(prismo.fuse(workload), prismo.namespace("numpy"), *arrays)


def with_c(workload, arrays):
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(__file__).with_name("fusion_by_hand.c"), f"{folder}/by_hand.so"
        flags = "-O3 -march=native -fopenmp -fno-math-errno -fno-trapping-math -shared -fPIC"
        subprocess.run(["gcc", *flags.split(), source, "-o", built, "-lmvec", "-lm"], check=True)
        function = ctypes.CDLL(built)[workload.__name__]
    pointers = [ctypes.c_void_p(x.ctypes.data) for x in arrays]
    length = ctypes.c_long(len(arrays[0]))

    def call():
        if workload is yee:
            function(length, ctypes.c_float(COURANT), *pointers)
            return arrays
        out = np.empty_like(arrays[0])
        function(length, *pointers, ctypes.c_void_p(out.ctypes.data))
        return out

    return call


def with_numba(workload, arrays):
    import numba

    f, c = np.float32, np.float32(COURANT)  # A Python number would make the work float64.

    def poly_loop(x, y, z, out):
        for i in numba.prange(len(x)):
            first = (f(2.5) * x[i] + y[i] * z[i]) * (x[i] - f(0.5) * y[i])
            out[i] = first + z[i] * z[i] / (f(1) + x[i] * x[i])

    def wave_loop(x, y, z, out):
        for i in numba.prange(len(x)):
            out[i] = np.exp(-x[i] * x[i]) * np.sin(f(3) * y[i] + z[i]) + np.sqrt(np.abs(z[i]))

    @numba.njit(inline="always")
    def update(row, scale, a1, a0, b1, b0):
        for k in range(len(row)):
            row[k] += scale * ((a1[k] - a0[k]) - (b1[k] - b0[k]))

    def yee_loops(ex, ey, ez, hx, hy, hz):
        n = len(ex)
        for i in numba.prange(n):
            for j in range(n):
                if j < n - 1:
                    update(hx[i, j, :-1], -c, ez[i, j + 1], ez[i, j], ey[i, j, 1:], ey[i, j])
                if i < n - 1:
                    update(hy[i, j, :-1], -c, ex[i, j, 1:], ex[i, j], ez[i + 1, j], ez[i, j])
                if i < n - 1 and j < n - 1:
                    update(hz[i, j], -c, ey[i + 1, j], ey[i, j], ex[i, j + 1], ex[i, j])
        for i in numba.prange(n):
            for j in range(n):
                if j:
                    update(ex[i, j, 1:], c, hz[i, j, 1:], hz[i, j - 1, 1:], hy[i, j, 1:], hy[i, j])
                if i:
                    update(ey[i, j, 1:], c, hx[i, j, 1:], hx[i, j], hz[i, j, 1:], hz[i - 1, j, 1:])
                if i and j:
                    update(ez[i, j], c, hy[i, j], hy[i - 1, j], hx[i, j], hx[i, j - 1])

    loops = {poly: poly_loop, wave: wave_loop, yee: yee_loops}[workload]
    function = numba.njit(parallel=True, error_model="numpy")(loops)

    def call():
        if workload is yee:
            function(*arrays)
            return arrays
        function(*arrays, out := np.empty_like(arrays[0]))
        return out

    return call


def with_numexpr(workload, arrays):
    import numexpr

    if workload is not yee:
        names = dict(zip("xyz", arrays, strict=True), a=np.float32(2.5), b=np.float32(0.5))
        text = {
            poly: "(a*x + y*z) * (x - b*y) + z*z / (1 + x*x)",
            wave: "exp(-x*x) * sin(3*y + z) + sqrt(abs(z))",
        }[workload]
        return partial(numexpr.evaluate, text, names)

    def call():
        for target, scale, (a1, a0, b1, b0) in yee_updates():
            names = {"t": arrays[target[0]][target[1]], "c": np.float32(scale)}
            parts = {"a1": a1, "a0": a0, "b1": b1, "b0": b0}
            names |= {name: arrays[field][key] for name, (field, key) in parts.items()}
            numexpr.evaluate("t + c * ((a1 - a0) - (b1 - b0))", names, out=names["t"])
        return arrays

    return call


def with_jax(workload, arrays):
    import jax

    state = [jax.numpy.array(x) for x in arrays]
    if workload is not yee:
        function = jax.jit(partial(workload, jax.numpy))
        return lambda: function(*state).block_until_ready()

    # Padding is several times faster in JAX than `x.at[key].add(change)`.
    def add(x, key, change):
        return x + jax.numpy.pad(change, [(part.start or 0, -(part.stop or 0)) for part in key])

    step = jax.jit(partial(functional_yee, add), donate_argnums=range(6))

    def call():
        state[:] = jax.block_until_ready(step(*state))
        return state

    return call


def with_torch(workload, arrays):
    import torch

    return partial(torch.compile(workload, dynamic=False), torch, *map(torch.from_numpy, arrays))


CONTENDERS = {
    "NumPy": with_numpy,
    "prismo": with_prismo,
    "hand-written C": with_c,
    "Numba": with_numba,
    "jax.jit": with_jax,
    "torch.compile": with_torch,
    "numexpr": with_numexpr,
}


def peers(chart=None):
    speeds = {}
    for workload in WORKLOADS:
        calls, expected = {}, np.asarray(workload(np, *inputs(workload)))
        for name, contender in CONTENDERS.items():
            try:
                calls[name] = contender(workload, inputs(workload))
            except (ImportError, OSError, subprocess.CalledProcessError) as error:
                print(f"{name} is left out: {error}", file=sys.stderr)
                continue
            np.testing.assert_allclose(np.asarray(calls[name]()), expected, atol=1e-4, rtol=1e-4)
        times = median_times(calls, 21, pause=0.05)
        speeds[workload.__name__] = {name: times["NumPy"] / t for name, t in times.items()}
        for name, seconds in times.items():
            speed = speeds[workload.__name__][name]
            print(f"{workload.__name__:5} {name:15} {1e3 * seconds:7.1f} ms {speed:6.1f} x NumPy")
    if chart:
        draw(speeds, chart)


def draw(speeds, path):
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 2.6), layout="constrained")
    for axes, (title, row) in zip(figure.subplots(1, 3, sharey=True), speeds.items(), strict=True):
        names = [name for name in row if name != "NumPy"][::-1]
        colours = ["#1f5fbf" if name == "prismo" else "#b4bac4" for name in names]
        axes.bar_label(
            axes.barh(names, [row[n] for n in names], color=colours), fmt="%.1f", padding=2
        )
        axes.set(title=title.replace("yee", "Yee step"), xticks=[], xmargin=0.18)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
        axes.tick_params(left=False)
    figure.supxlabel("times as fast as eager NumPy", fontsize="medium")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "prismo"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def sizes():
    print("fused time / eager time, by default and (in brackets) with min_size=0")
    print(f"{'elements':>9}", *(f"{workload.__name__:>14}" for workload in WORKLOADS))
    for size in (n**3 for n in (10, 16, 21, 25, 32, 48, 100)):
        cells = []
        for workload in WORKLOADS:
            arrays = inputs(workload, size)
            forms = workload, prismo.fuse(workload), prismo.fuse(workload, min_size=0)
            calls = {n: partial(form, np, *arrays) for n, form in enumerate(forms)}
            times = median_times(calls, 31, repeats=max(100_000 // size, 2))
            cells.append(f"{times[1] / times[0]:6.2f} ({times[2] / times[0]:5.2f})")
        print(f"{size:9}", *cells)


def first_calls():
    for workload in WORKLOADS:
        function, arrays = prismo.fuse(workload), inputs(workload, 10**6)
        start = time.perf_counter()
        kernels = function.explain(np, *arrays).count("void kernel")
        seconds = time.perf_counter() - start
        print(f"  {workload.__name__:5} {seconds:5.2f} s, {kernels} distinct kernel(s)")


def compile_times():
    with tempfile.TemporaryDirectory() as folder:
        for title in ("an empty cache, waiting for the compiler", "a second process"):
            print(f"first calls, with {title}:", flush=True)
            command = [sys.executable, "-c", "import fusion; fusion.first_calls()"]
            variables = os.environ | {"XDG_CACHE_HOME": folder, "HOME": folder}
            subprocess.run(command, cwd=Path(__file__).parent, env=variables, check=True)


def memory():
    print("peak memory beyond the inputs, in arrays")
    for workload in WORKLOADS:
        arrays, peaks = inputs(workload), []
        for function in (workload, prismo.fuse(workload)):
            tracemalloc.start()
            function(np, *arrays)
            peaks.append(tracemalloc.get_traced_memory()[1] / arrays[0].nbytes)
            tracemalloc.stop()
        print(f"  {workload.__name__:5} eager {peaks[0]:.2f}, fused {peaks[1]:.2f}")


def mlx():
    import mlx.core as mx

    xp = prismo.namespace("mlx")
    print(f"on {prismo.device_of(xp)}: fused time / time with mx.compile applied by hand")
    for size in (2**22, SIZE):
        for workload in WORKLOADS:
            raw = [mx.array(x) for x in inputs(workload, size)]
            own, fused = [xp.asarray(x, copy=True) for x in raw], prismo.fuse(workload)
            by_hand = mx.compile(partial(workload, mx))

            def theirs(raw=raw, by_hand=by_hand, workload=workload):
                result = by_hand(*raw)
                if workload is yee:
                    raw[:] = result  # This frees the old fields, so MLX can update in place.
                mx.eval(result)

            calls = {
                "prismo": lambda f=fused, own=own: prismo.synchronize(f(xp, *own)),
                "raw": theirs,
            }
            times = median_times(calls, 31 if size < SIZE else 7)
            ratio, taken = times["prismo"] / times["raw"], 1e3 * times["prismo"]
            print(f"  {workload.__name__:5} {size:9} {taken:7.1f} ms {ratio:5.2f}")


def main():
    parts = {"peers": peers, "sizes": sizes, "compile": compile_times, "memory": memory, "mlx": mlx}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="|".join(parts), type=str.lower)
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the result of `peers`")
    options = parser.parse_args()
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"there is no part {min(unknown)!r}; the parts are {', '.join(parts)}")
    parts["peers"] = partial(peers, options.chart)
    print(f"{prismo.device_info('cpu').name}, {os.cpu_count()} CPUs, NumPy {np.__version__}")
    for name in options.parts or parts:
        parts[name]()


if __name__ == "__main__":
    wait_for_kernels()
    main()
