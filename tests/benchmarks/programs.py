"""Time `prismo.fuse` on any list of programs, from the first call on.

    python tests/benchmarks/programs.py LIST [PROGRAM ...] [--size NAME] [--plain | --warm]

LIST is a folder that holds the programs and a `programs.toml`, with one table for each:

    [heat]
    file = "heat/solver.py"
    decorate = "Plate.step"
    setup = "plate = Plate(N)"
    call = "for _ in range(STEPS): plate.step()"
    answer = "plate.u, plate.time"
    sizes.author = { N = 100, STEPS = 4000 }
    sizes.large = { N = 1000, STEPS = 30 }

file       Imported as a module, with its own folder on the path. What it prints is dropped.
decorate   The function or method that gets the decorator, as the file would name it.
setup      Optional statements that run before each call, and are not timed.
call       The statements that are timed. Half a second of plain NumPy is a good length.
answer     An expression for the outcome: arrays and numbers, in tuples, lists or dicts.
sizes      For each size, variables that the file has as globals before it runs.
tolerance  Optional: how far an array may be from NumPy's, as a share of its largest element.

`setup`, `call` and `answer` run among the file's globals, and the global generators of `random`
and NumPy are seeded before `setup`. A list is code: run only one that you trust.

At each size, the plain and the decorated program each get a process, a scratch folder to work in
and an empty kernel cache. The first call includes the decorating, but not the importing of `fuse`.
The second follows at once. The later ones come when the kernels that those asked for are built, and
the fastest counts. One more call gives the peak memory, which is what `tracemalloc` sees beyond the
setup. The answers of all timed calls must agree, and the exit status says whether they did.

`--plain` runs only the plain programs, to help in choosing sizes. `--warm` runs each decorated
program again with the cache that it left, and requires the same bits of both runs.
"""

import argparse
import functools
import importlib.util
import inspect
import os
import pickle
import random
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
import tracemalloc
from pathlib import Path

import numpy as np

import prismo
from prismo._native import background

REQUIRED, OPTIONAL = {"file", "decorate", "call", "answer", "sizes"}, {"setup", "tolerance"}
TOLERANCE = 1e-6
RESULT = "result.pickle"


class ProgramError(Exception):
    """A program fails, or its answers are wrong."""


class Program:
    """One program at one size, loaded into this process."""

    def __init__(self, folder, entry, size):
        path = folder / entry["file"]
        sys.path.insert(0, str(path.parent))
        spec = importlib.util.spec_from_file_location(path.stem, path)
        self.entry, self.module = entry, importlib.util.module_from_spec(spec)
        sys.modules[spec.name] = self.module
        vars(self.module).update(entry["sizes"][size])
        spec.loader.exec_module(self.module)

    def decorate(self):
        *owners, name = self.entry["decorate"].split(".")
        owner = functools.reduce(getattr, owners, self.module)
        plain = inspect.getattr_static(owner, name)
        if isinstance(plain, staticmethod | classmethod):
            setattr(owner, name, type(plain)(prismo.fuse(plain.__func__)))
        else:
            setattr(owner, name, prismo.fuse(plain))

    def set_up(self):
        random.seed(0)
        np.random.seed(0)
        exec(self.entry.get("setup", ""), vars(self.module))

    def call(self):
        exec(self.entry["call"], vars(self.module))

    def answer(self):
        return arrays_in(eval(self.entry["answer"], vars(self.module)))


def arrays_in(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, tuple | list):
        return [array for part in value for array in arrays_in(part)]
    array = np.array(value)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"an answer holds arrays and numbers, not {type(value).__name__}")
    return [array]


def bits(answer):
    return [(array.dtype, array.shape, array.tobytes()) for array in answer]


def distance(actual, expected):
    """The largest error, as a share of the largest finite element that was expected."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return np.inf
    if expected.dtype.kind not in "fc":
        return 0.0 if np.array_equal(actual, expected) else np.inf
    finite = np.isfinite(expected)
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return np.inf
    error = float(np.abs(actual[finite] - expected[finite]).max(initial=0))
    scale = float(np.abs(expected[finite]).max(initial=0))
    return np.inf if np.isnan(error) else error / (scale or 1)


def timed(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def measure(program, is_fused, rounds):
    """In this process."""
    times, answers = [], []
    importlib.import_module("prismo._fusion")
    for number in range(2 + rounds):
        while number >= 2 and background.is_busy():
            time.sleep(0.01)
        program.set_up()
        decorating = timed(program.decorate) if is_fused and number == 0 else 0
        times.append(decorating + timed(program.call))
        answers += program.answer()
    program.set_up()
    tracemalloc.start()
    program.call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    first, second, *later = times
    return {"first": first, "second": second, "later": min(later), "peak": peak, "answers": answers}


def in_a_process(options, name, size, contender, scratch):
    command = [sys.executable, __file__, options.list, name, "--size", size, "--scratch", scratch]
    try:
        subprocess.run(
            [*command, "--rounds", str(options.rounds), "--contender", contender],
            env=os.environ | {"XDG_CACHE_HOME": scratch, "HOME": scratch, "TMPDIR": scratch},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            timeout=options.limit,
            check=True,
        )
    except subprocess.TimeoutExpired:
        raise ProgramError(f"the {contender} program takes over {options.limit:g} s") from None
    except subprocess.CalledProcessError as error:
        print(error.stderr, file=sys.stderr)
        raise ProgramError(f"the {contender} program fails") from None
    deadline = time.monotonic() + options.limit
    # Its builder would slow the next program down.
    while list(Path(scratch).glob("prismo-*")) and time.monotonic() < deadline:
        time.sleep(0.05)
    return pickle.loads(Path(scratch, RESULT).read_bytes())


def verdict(actual, expected, tolerance):
    if bits(actual) == bits(expected):
        return "same bits"
    gap = max(map(distance, actual, expected)) if len(actual) == len(expected) else np.inf
    if gap > tolerance:
        raise ProgramError(f"the answers differ by {gap:.0e}")
    return f"within {gap:.0e}"


def compare(options, name, size, tolerance):
    """A row's text, and its ratios."""
    run = functools.partial(in_a_process, options, name, size)
    with tempfile.TemporaryDirectory() as scratch:
        plain = run("plain", scratch)
    text = f"{plain['first']:9.2f} {plain['peak'] / 1e6:9.1f}"
    if options.plain:
        return text, {}
    # The builder of a process that failed may still be writing to the cache.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        fused = run("decorated", scratch)
        if options.warm and bits(run("decorated", scratch)["answers"]) != bits(fused["answers"]):
            raise ProgramError("a warm cache gives other bits than an empty one")
    agreement = verdict(fused["answers"], plain["answers"], tolerance)
    ratios = {key: plain[key] / fused[key] for key in ("first", "second", "later")}
    ratios["peak"] = fused["peak"] / plain["peak"]
    return " ".join([text, *(f"{x:9.2f}" for x in ratios.values()), "", agreement]), ratios


def summarize(rows):
    columns = {
        "first": ("first call", "lowest", min),
        "second": ("second call", "lowest", min),
        "later": ("later calls", "lowest", min),
        "peak": ("peak memory", "highest", max),
    }
    for key, (title, word, worst) in columns.items():
        ratios = {label: row[key] for label, row in rows.items()}
        mean, label = statistics.geometric_mean(ratios.values()), worst(ratios, key=ratios.get)
        print(f"{title}: geometric mean {mean:.2f} of {len(ratios)},", end=" ")
        print(f"{word} {ratios[label]:.2f} ({label})")


def report(options, entries):
    print(f"{prismo.device_info('cpu').name}, {os.cpu_count()} CPUs, NumPy {np.__version__}")
    print("first, second, later: speed over plain NumPy's; memory: peak over plain NumPy's")
    titles = "NumPy s", "NumPy MB", "first", "second", "later", "memory"
    print(f"{'':28}", *(f"{title:>9}" for title in titles), " answers")
    rows, wrong = {}, []
    for name, entry in entries.items():
        for size in (size for size in entry["sizes"] if options.size in (None, size)):
            label = f"{name}, {size}"
            try:
                text, rows[label] = compare(options, name, size, entry.get("tolerance", TOLERANCE))
            except ProgramError as error:
                text = str(error)
                wrong.append(label)
            print(f"{label:28}", text, flush=True)
    if rows and not options.plain:
        summarize(rows)
    if wrong:
        sys.exit(f"wrong or failing, and left out of the means: {'; '.join(wrong)}")


def chosen(options):
    """The entries that the command line asks for."""
    entries = tomllib.loads((options.list / "programs.toml").read_text(encoding="utf-8"))
    if unknown := set(options.programs) - set(entries):
        raise ValueError(f"the list has no program {min(unknown)!r}")
    entries = {name: entries[name] for name in options.programs or entries}
    for name, entry in entries.items():
        if not isinstance(entry, dict):
            raise ValueError(f"{name!r} is outside any program's table")
        if missing := REQUIRED - set(entry):
            raise ValueError(f"{name} lacks the key {min(missing)!r}")
        if unknown := set(entry) - REQUIRED - OPTIONAL:
            raise ValueError(f"{name} has the unknown key {min(unknown)!r}")
    sizes = {size for entry in entries.values() for size in entry["sizes"]}
    if options.size is not None and options.size not in sizes:
        raise ValueError(f"no program has the size {options.size!r}")
    return entries


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("list", type=lambda text: Path(text).resolve())
    parser.add_argument("programs", nargs="*", help="all of them by default")
    parser.add_argument("--size", help="all of them by default")
    parser.add_argument("--rounds", type=int, default=2, help="how many later calls")
    parser.add_argument("--limit", type=float, default=60, help="seconds for each process")
    ways = parser.add_mutually_exclusive_group()
    ways.add_argument("--plain", action="store_true", help="decorate nothing")
    ways.add_argument("--warm", action="store_true", help="also check that a run repeats")
    parser.add_argument("--contender", help=argparse.SUPPRESS)
    parser.add_argument("--scratch", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")
    try:
        entries = chosen(options)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    if options.contender:
        os.chdir(options.scratch)
        program = Program(options.list, *entries.values(), options.size)
        result = measure(program, options.contender == "decorated", options.rounds)
        (options.scratch / RESULT).write_bytes(pickle.dumps(result))
    else:
        report(options, entries)


if __name__ == "__main__":
    main()
