"""Time `prismo.fuse` on NPBench, a set of scientific NumPy programs by other people.

    python tests/benchmarks/npbench.py CHECKOUT [PROGRAM ...] [--ports WHICH] [--chart FILE]
    python tests/benchmarks/npbench.py CHECKOUT [PROGRAM ...] --size S --target mlx [--float32]

CHECKOUT is spcl/npbench at commit f2d7f27d87ba4881991e62c18a607aa6ba52b260. Each NumPy version is
decorated unchanged. The first call has an empty kernel cache, and its result is checked. Once its
kernels are built, it takes turns with the plain function on fresh copies of the inputs, and the
median times count. A program that falls short is measured once more. NPBench's own Numba and JAX
ports are measured in the same way, if those libraries are installed; `--ports whole` does that only
for the programs that are whole-array code. Each contender has a process of its own, and a time
limit.

With `--target`, nothing is fused or timed. Each program runs with that namespace in place of `np`,
and its results are compared with NumPy's. `--float32` narrows the inputs first, and forbids both
the host route and conversion to NumPy.
"""

import argparse
import contextlib
import importlib
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from pathlib import Path

import numpy as np

import prismo

from workloads import wait_for_kernels

LEAST = 0.95
SINGLE_SLACK = 1e-4
SECONDS, MIN_ROUNDS, MAX_ROUNDS = 2.0, 5, 41
WARM_CALLS = 16
WHOLE = """arc_distance azimint_naive cavity_flow channel_flow compute conv2d_bias fdtd_2d
    floyd_warshall gemver hdiff heat_3d jacobi_1d jacobi_2d lenet mandelbrot1 resnet softmax
    vadv""".split()


class Program:
    def __init__(self, checkout, name):
        self.name = name
        self.info = json.loads((checkout / "bench_info" / f"{name}.json").read_text())["benchmark"]
        self.folder = checkout / "npbench" / "benchmarks" / self.info["relative_path"]

    def ports(self, library):
        stem = self.info["module_name"]
        files = sorted(self.folder.glob(f"{stem}_{library}*.py"))
        return [file.stem.removeprefix(f"{stem}_") for file in files]

    def function(self, suffix, name):
        path = self.folder / f"{self.info['module_name']}{suffix}.py"
        spec = importlib.util.spec_from_file_location(f"npbench_{path.stem}", path)
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return getattr(module, name)

    def version(self, name):
        return self.function(f"_{name}", self.info["func_name"])

    def inputs(self, size):
        values = dict(self.info["parameters"][size])
        if init := self.info.get("init"):
            made = self.function("", init["func_name"])(*map(values.get, init["input_args"]))
            names = init["output_args"]
            values.update(zip(names, made if len(names) > 1 else [made], strict=True))
        return {name: values[name] for name in self.info["input_args"]}


def call(program, function, inputs, copy=np.copy, wait=lambda result: result):
    """The seconds that one call takes, and all its outputs."""
    arrays = program.info["array_args"]
    given = wait({name: copy(x) if name in arrays else x for name, x in inputs.items()})
    start = time.perf_counter()
    result = wait(function(*given.values()))
    seconds = time.perf_counter() - start
    outputs = [] if result is None else list(result) if type(result) in (tuple, list) else [result]
    return seconds, outputs + [given[name] for name in program.info["output_args"]]


def agrees(program, actual, expected):
    """By NPBench's own tolerances."""
    actual, info = np.asarray(actual), program.info
    if actual.shape != np.shape(expected):
        return False
    if np.allclose(actual, expected, info.get("rtol", 1e-5), info.get("atol", 1e-8), True):
        return True
    error = np.linalg.norm(np.ravel(actual - expected)) / np.linalg.norm(np.ravel(expected))
    return error < info.get("norm_error", 1e-5)


def measure(program, size, contender):
    """In this process."""
    inputs, plain, options = program.inputs(size), program.version("numpy"), {}
    if contender.startswith("jax"):
        jax = importlib.import_module("jax")
        jax.config.update("jax_enable_x64", True)
        options = {"copy": jax.numpy.array, "wait": jax.block_until_ready}
    other = prismo.fuse(plain) if contender == "prismo" else program.version(contender)
    expected = call(program, plain, inputs)[1]
    first, actual = call(program, other, inputs, **options)
    pairs = zip(actual, expected, strict=contender == "prismo")
    # A JAX port cannot write to its arguments, and returns what it likes in their place.
    is_comparable = not (options and program.info["output_args"])
    if is_comparable and not all(agrees(program, *pair) for pair in pairs):
        return {"problem": "wrong"}
    del actual, expected, pairs
    if contender == "prismo":
        wait_for_kernels()
        spent = 0.0
        for _ in range(WARM_CALLS):  # A short loop is compiled only after some calls.
            if (spent := spent + call(program, other, inputs)[0]) > SECONDS / 2:
                break
    turns = [(plain, {}, []), (other, options, [])]
    start = time.perf_counter()
    for number in range(MAX_ROUNDS):
        if time.perf_counter() - start > SECONDS * (1 if number >= MIN_ROUNDS else 6):
            break
        for function, how, times in turns[:: -1 if number % 2 else 1]:
            times.append(call(program, function, inputs, **how)[0])
    eager, own = (statistics.median(times) for *_, times in turns)
    result = {"speed": eager / own, "eager": eager, "first": first}
    if contender == "prismo" and program.name in WHOLE:
        result["peaks"] = [peak(program, function, inputs) for function in (plain, other)]
    return result


def peak(program, function, inputs):
    """The most bytes that a call holds beyond its inputs."""
    arrays = program.info["array_args"]
    given = [np.copy(x) if name in arrays else x for name, x in inputs.items()]
    tracemalloc.start()
    try:
        function(*given)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def narrowed(x):
    kind = x.dtype.kind if isinstance(x, np.ndarray | np.generic) else ""
    return x.astype({"f": "f4", "c": "c8"}[kind]) if kind in ("f", "c") else x


def distance(actual, expected):
    """As a share of the expected result's size."""
    if actual.shape != np.shape(expected):
        return np.inf
    wide = np.ravel(expected).astype(complex)
    return np.linalg.norm(np.ravel(actual) - wide) / np.linalg.norm(wide)


def in_place_of_numpy(program, size, target, is_single):
    """In this process."""
    xp, inputs, moved = prismo.namespace(target), program.inputs(size), program.version("numpy")
    moved.__globals__["np"] = xp
    if is_single:
        inputs = {name: narrowed(x) for name, x in inputs.items()}
    expected = call(program, program.version("numpy"), inputs)[1]
    guard = prismo.no_host_fallback(allow_conversion=False)
    try:
        given = {n: xp.asarray(x) if isinstance(x, np.ndarray) else x for n, x in inputs.items()}
        with guard if is_single else contextlib.nullcontext():
            results = call(program, moved, given, copy=lambda x: x)[1]
            pairs = list(zip(map(prismo.to_numpy, results), expected, strict=True))
    except Exception as error:
        return {"problem": f"{type(error).__name__}: {error}"}
    # Two orders of float32 arithmetic differ by more than NPBench allows.
    slack = SINGLE_SLACK if is_single else 0
    gaps = [distance(*pair) for pair in pairs if not agrees(program, *pair)]
    if gaps := [gap for gap in gaps if not gap < slack]:
        return {"problem": f"differs from NumPy by {max(gaps):.1e} of its size"}
    return {}


def try_target(options, names):
    count = 0
    for name in names:
        problem = in_a_process(options, name, "prismo").get("problem")
        print(f"{name:24}", problem or "agrees", flush=True)
        count += not problem
    print(f"{count} of {len(names)} agree with NumPy on {options.target}, at size {options.size}")


def in_a_process(options, name, contender):
    command = [sys.executable, __file__, options.checkout, name, "--size", options.size]
    if options.target:
        command += ["--target", options.target, *["--float32"] * options.float32]
    try:
        with tempfile.TemporaryDirectory() as cache:
            done = subprocess.run(
                [*command, "--contender", contender],
                env=os.environ | {"XDG_CACHE_HOME": cache, "HOME": cache},
                capture_output=True,
                text=True,
                timeout=options.limit * (5 if contender == "prismo" else 1),
                check=True,
            )
    except subprocess.TimeoutExpired:
        return {"problem": "too slow"}
    except subprocess.CalledProcessError as error:
        if contender == "prismo":
            print(error.stderr, file=sys.stderr)
        return {"problem": "fails"}
    return json.loads(done.stdout.splitlines()[-1])


def best_port(options, name, library):
    results = [
        in_a_process(options, name, p) for p in Program(options.checkout, name).ports(library)
    ]
    return max(results, key=lambda result: result.get("speed", 0), default={"problem": "none"})


def cell(result):
    return f"{result['speed']:9.2f}" if "speed" in result else f"{result['problem']:>9}"


def mean(rows, columns):
    """The geometric mean of the best of these columns, over the programs for which one ran."""
    best = (
        max((row[n].get("speed", 0) for n in columns if n < len(row)), default=0) for row in rows
    )
    speeds = list(filter(None, best))
    return f"{statistics.geometric_mean(speeds):.2f} ({len(speeds)})" if speeds else "none"


def compare(options, names):
    libraries = [
        x for x in ("numba", "jax") if options.ports != "none" and importlib.util.find_spec(x)
    ]
    print(f"{prismo.device_info('cpu').name}, {os.cpu_count()} CPUs, NumPy {np.__version__}")
    print(f"speed over plain NumPy at size {options.size}; peak memory in MB")
    titles = "NumPy ms", "first s", "NumPy MB", "prismo MB", "prismo", *libraries
    print(f"{'':24}", *(f"{title:>9}" for title in titles))
    rows = {}
    for name in names:
        own = in_a_process(options, name, "prismo")
        if own.get("speed", 1) < LEAST:
            own = in_a_process(options, name, "prismo")
        ported = libraries if options.ports == "all" or name in WHOLE else []
        rows[name] = [own, *(best_port(options, name, library) for library in ported)]
        times = f"{1e3 * own.get('eager', np.nan):9.1f} {own.get('first', np.nan):9.2f}"
        peaks = [f"{size / 1e6:9.2f}" for size in own.get("peaks", ())] or [" " * 19]
        print(f"{name:24}", times, *peaks, *map(cell, rows[name]), flush=True)
    whole = {name: row for name, row in rows.items() if name in WHOLE}
    print("geometric means, and of how many programs")
    for title, some in {"all": rows, "whole-array": whole}.items():
        columns = (
            {"prismo": [0]} | {x: [n] for n, x in enumerate(libraries, 1)} | {"best port": [1, 2]}
        )
        print(f"  {title}:", ", ".join(f"{x} {mean(some.values(), c)}" for x, c in columns.items()))
    if options.chart:
        draw(rows, ["prismo", *libraries], options.chart)
    if short := [name for name, row in rows.items() if row[0].get("speed", 0) < LEAST]:
        sys.exit(f"wrong, or below {LEAST} times NumPy's speed: {', '.join(short)}")


def draw(rows, contenders, path):
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 1.4 + 0.2 * len(rows)), layout="constrained")
    axes, names = figure.subplots(), sorted(rows, key=lambda name: rows[name][0].get("speed", 0))
    styles = {"prismo": ("o", "#1f5fbf"), "numba": ("s", "#d08a1d"), "jax": ("^", "#6f7782")}
    for n, contender in enumerate(contenders):
        marker, colour = styles[contender]
        speeds = [rows[name][n].get("speed", np.nan) for name in names]
        axes.plot(speeds, names, marker, color=colour, label=contender, zorder=3 - n / 4)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("times as fast as plain NumPy")
    axes.grid(axis="y", color="#e4e6ea")
    axes.legend(loc="upper left")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "prismo"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkout", type=Path)
    parser.add_argument("programs", nargs="*", type=str.lower, help="all of them by default")
    parser.add_argument("--size", default="M", choices=["S", "M", "L"], type=str.upper)
    parser.add_argument("--ports", default="all", choices=["all", "whole", "none"], type=str.lower)
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the speeds")
    parser.add_argument("--limit", type=float, default=60, help="seconds for each port")
    parser.add_argument("--target", help="run on this namespace, in place of NumPy")
    parser.add_argument("--float32", action="store_true", help="and keep all work on its device")
    parser.add_argument("--contender", help=argparse.SUPPRESS)
    options = parser.parse_args()
    names = sorted(file.stem for file in options.checkout.glob("bench_info/*.json"))
    if not names:
        parser.error(f"{options.checkout} is not a checkout of NPBench: it has no bench_info")
    if unknown := set(options.programs) - set(names):
        parser.error(f"NPBench has no program {min(unknown)!r}")
    if options.float32 and not options.target:
        parser.error("--float32 needs a --target")
    if options.contender:
        warnings.simplefilter("ignore")
        program = Program(options.checkout, *options.programs)
        if options.target:
            result = in_place_of_numpy(program, options.size, options.target, options.float32)
        else:
            result = measure(program, options.size, options.contender)
        print(json.dumps(result))
    elif options.target:
        try_target(options, options.programs or names)
    else:
        compare(options, options.programs or names)


if __name__ == "__main__":
    main()
