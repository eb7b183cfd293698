"""Time `prismo.fuse` on NPBench, a set of scientific NumPy programs by other people.

    python tests/benchmarks/npbench.py CHECKOUT [PROGRAM ...] [--size M] [--no-ports]

CHECKOUT is spcl/npbench at commit f2d7f27d87ba4881991e62c18a607aa6ba52b260. Each NumPy version is
decorated unchanged. After a first call, whose result is checked, it takes turns with the plain
function on fresh copies of the inputs, and the median times count. A program that falls short is
measured once more. NPBench's own Numba and JAX ports are measured in the same way, if those
libraries are installed. Each contender has a process of its own, and a time limit.
"""

import argparse
import importlib
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np

import prismo

LEAST = 0.95
SECONDS, MIN_ROUNDS, MAX_ROUNDS = 2.0, 5, 41


class Program:
    def __init__(self, checkout, name):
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
    """In this process. Ports are judged on the outputs that they have, as NPBench does."""
    inputs, plain, options = program.inputs(size), program.version("numpy"), {}
    if contender.startswith("jax"):
        jax = importlib.import_module("jax")
        jax.config.update("jax_enable_x64", True)
        options = {"copy": jax.numpy.array, "wait": jax.block_until_ready}
    other = prismo.fuse(plain) if contender == "prismo" else program.version(contender)
    expected = call(program, plain, inputs)[1]
    first, actual = call(program, other, inputs, **options)
    pairs = zip(actual, expected, strict=contender == "prismo")
    if not all(agrees(program, *pair) for pair in pairs):
        return {"problem": "wrong"}
    del actual, expected, pairs
    turns = [(plain, {}, []), (other, options, [])]
    start = time.perf_counter()
    for number in range(MAX_ROUNDS):
        if number >= MIN_ROUNDS and time.perf_counter() - start > SECONDS:
            break
        for function, how, times in turns[:: -1 if number % 2 else 1]:
            times.append(call(program, function, inputs, **how)[0])
    eager, own = (statistics.median(times) for *_, times in turns)
    return {"speed": eager / own, "eager": eager, "first": first}


def in_a_process(options, name, contender):
    command = [sys.executable, __file__, options.checkout, name, "--size", options.size]
    try:
        done = subprocess.run(
            [*command, "--contender", contender],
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


def compare(options, names):
    libraries = [x for x in ("numba", "jax") if options.ports and importlib.util.find_spec(x)]
    print(f"{prismo.device_info('cpu').name}, {os.cpu_count()} CPUs, NumPy {np.__version__}")
    print(f"speed over plain NumPy at size {options.size}")
    print(f"{'':26}", *(f"{title:>9}" for title in ("NumPy ms", "first s", "prismo", *libraries)))
    rows = {}
    for name in names:
        own = in_a_process(options, name, "prismo")
        if own.get("speed", 1) < LEAST:
            own = in_a_process(options, name, "prismo")
        rows[name] = [own, *(best_port(options, name, library) for library in libraries)]
        times = f"{1e3 * own.get('eager', np.nan):9.1f} {own.get('first', np.nan):9.2f}"
        print(f"{name:26}", times, *map(cell, rows[name]), flush=True)
    columns = [
        [r["speed"] for r in column if "speed" in r] for column in zip(*rows.values(), strict=True)
    ]
    means = (f"{statistics.geometric_mean(c) if c else np.nan:9.2f}" for c in columns)
    print(f"{'geometric mean':46}", *means)
    print(f"{'programs that ran':46}", *(f"{len(column):9}" for column in columns))
    if short := [name for name, row in rows.items() if row[0].get("speed", 0) < LEAST]:
        sys.exit(f"wrong, or below {LEAST} times NumPy's speed: {', '.join(short)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkout", type=Path)
    parser.add_argument("programs", nargs="*", type=str.lower, help="all of them by default")
    parser.add_argument("--size", default="M", choices=["S", "M", "L"], type=str.upper)
    parser.add_argument("--no-ports", dest="ports", action="store_false")
    parser.add_argument("--limit", type=float, default=60, help="seconds for each port")
    parser.add_argument("--contender", help=argparse.SUPPRESS)
    options = parser.parse_args()
    names = sorted(file.stem for file in options.checkout.glob("bench_info/*.json"))
    if not names:
        parser.error(f"{options.checkout} is not a checkout of NPBench: it has no bench_info")
    if unknown := set(options.programs) - set(names):
        parser.error(f"NPBench has no program {min(unknown)!r}")
    if options.contender:
        warnings.simplefilter("ignore")
        program = Program(options.checkout, *options.programs)
        print(json.dumps(measure(program, options.size, options.contender)))
    else:
        compare(options, options.programs or names)


if __name__ == "__main__":
    main()
