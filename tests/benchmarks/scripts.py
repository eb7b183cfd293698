"""Run whole scripts under `python` and under `prismo run`, compare what they give, and time them.

    python tests/benchmarks/scripts.py [LIST [SCRIPT ...]] [--target TARGET] [--rounds N] [--cpu]

LIST is a folder that holds the scripts and a `scripts.toml`, with one table for each. The default
is `plain_scripts`, beside this file.

    [heat]
    folder = "heat"
    script = "examples/plate.py"
    arguments = ["--steps", "500"]
    decorated = "examples/plate_decorated.py"

folder     What is copied for each run. The script runs in its own folder within that copy.
script     Its path in there. The other keys are optional.
arguments  Its command line.
input      Its standard input.
decorated  A copy with a well-placed `@prismo.fuse`, which is timed under `python`.
seed       If true, the copies get a first statement that seeds `random` and `np.random`.
varies     A regular expression for the output that no two runs share, such as a time.
tolerance  How far a device's numbers may be from NumPy's, as a share of the largest in their array
           or line. The default is half the digits of the target's floats.
source     Where it comes from, to be printed.

The exit status must be Python's. So must the output and the last line of a traceback: exactly on
NumPy, and on a device with their numbers within the tolerance. The data of every figure and every
file that the script writes are compared too, on NumPy to half the digits of a double, since kernels
may round the last ones differently. A list is code: run only one that you trust.

Times are of whole processes. Each contender begins with an empty kernel cache. Later runs come when
the kernels that the first asked for are built, and the fastest counts. `--rounds 0` only compares,
with the usual cache. The exit status says whether all agreed.
"""

import argparse
import ast
import io
import itertools
import os
import pickle
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
import PIL.Image

import prismo

HERE = Path(__file__).resolve().parent
REQUIRED = {"folder", "script"}
OPTIONAL = {"arguments", "input", "decorated", "seed", "varies", "tolerance", "source"}
SEEDING = "import random as _r, numpy as _n; _r.seed(0); _n.random.seed(0)\n"
NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)")
GAIN = 1.1
"""The speed from which a decorator counts as a gain."""


class ScriptError(Exception):
    """A script does not behave as it does under Python."""


class Outcome(NamedTuple):
    seconds: float
    status: int
    output: str
    errors: str
    data: dict
    """By the name of a figure or a file, a list of arrays, a text or bytes."""


def seeded(text):
    body = ast.parse(text).body
    body = body[ast.get_docstring(ast.Module(body, [])) is not None :]
    first = next(x for x in body if getattr(x, "module", None) != "__future__")
    lines = text.splitlines(keepends=True)
    lines.insert(min(x.lineno for x in [first, *getattr(first, "decorator_list", [])]) - 1, SEEDING)
    return "".join(lines)


def files_in(folder):
    found = (x for x in folder.rglob("*") if x.is_file() and x.suffix != ".pyc")
    return {x: x.stat().st_mtime_ns for x in found}


def contents(path):
    if path.suffix == ".npy":
        return [np.load(path)]
    if path.suffix == ".npz":
        return list(np.load(io.BytesIO(path.read_bytes())).values())
    if path.suffix in (".png", ".gif", ".jpg", ".bmp"):
        with PIL.Image.open(path) as picture:
            return [np.asarray(picture.convert("RGB"))]
    try:
        return path.read_text(encoding="utf-8")
    except UnicodeDecodeError:
        return path.read_bytes()


def figures_in(path):
    with path.open("rb") as file:
        while file.peek(1):
            yield pickle.load(file)


def clock(options):
    return sum(os.times()[2:4]) if options.cpu else time.perf_counter()


def run(options, entry, command, script, cache):
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        copy = shutil.copytree(options.list / entry["folder"], scratch / "copy")
        path, plots, packages = copy / script, scratch / "plots", scratch / "site-packages"
        if entry.get("seed"):
            path.write_text(seeded(path.read_text(encoding="utf-8")), encoding="utf-8")
        plots.touch()
        packages.mkdir()
        shutil.copy(HERE / "plotted_data.py", packages)
        paths = filter(None, [str(packages), os.environ.get("PYTHONPATH")])
        variables = {"MPLBACKEND": "module://plotted_data", "PLOTTED_DATA": str(plots)}
        variables |= {"PYTHONPATH": os.pathsep.join(paths), "PYTHONHASHSEED": "0"}
        if cache:
            variables |= dict.fromkeys(["XDG_CACHE_HOME", "HOME", "TMPDIR"], cache)
            variables["MPLCONFIGDIR"] = matplotlib.get_cachedir()  # It has the list of fonts.
        before, start = files_in(copy), clock(options)
        try:
            process = subprocess.run(
                [sys.executable, *command, path.name, *entry.get("arguments", [])],
                cwd=path.parent,
                env=os.environ | variables,
                input=entry.get("input", ""),
                capture_output=True,
                text=True,
                timeout=options.limit,
            )
        except subprocess.TimeoutExpired:
            who = " ".join(["python", *command, path.name])
            raise ScriptError(f"{who} takes over {options.limit:g} s") from None
        seconds, figures = clock(options) - start, list(figures_in(plots))
        data = {f"plot {n} ({name})": arrays for n, (name, arrays) in enumerate(figures, 1)}
        for file, changed in files_in(copy).items():
            if before.get(file) != changed and file.name not in dict(figures):
                data[str(file.relative_to(copy))] = contents(file)
        output, errors = (x.replace(str(copy), "") for x in (process.stdout, process.stderr))
        output = re.sub(entry["varies"], "", output) if "varies" in entry else output
        return Outcome(seconds, process.returncode, output, errors, data)


def runs(options, entry, command, script):
    """The first run, and the later ones."""
    if not options.rounds:
        yield run(options, entry, command, script, None)
        return
    # The builder of a process that failed may still be writing to the cache.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        for _ in range(1 + options.rounds):
            yield run(options, entry, command, script, cache)
            deadline = time.monotonic() + options.limit
            while list(Path(cache).glob("prismo-*")) and time.monotonic() < deadline:
                time.sleep(0.05)


def array_distance(actual, expected):
    """The largest error as a share of the largest element; for pixels, the mean error."""
    if actual.shape != expected.shape:
        return np.inf
    if expected.dtype == np.uint8 and expected.size:
        return float(np.abs(actual.astype(int) - expected).mean()) / 255
    if expected.dtype.kind not in "fc":
        return 0.0 if np.array_equal(actual, expected) else np.inf
    finite = np.isfinite(expected)
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return np.inf
    error = float(np.abs(actual[finite] - expected[finite]).max(initial=0))
    scale = float(np.abs(expected[finite]).max(initial=0))
    return np.inf if np.isnan(error) else error / (scale or 1)


def last_place(number):
    """What rounding it for print may have changed."""
    digits, _, exponent = number.partition("e")
    is_rounded = "." in digits or exponent
    return 10.0 ** (int(exponent or 0) - len(digits.partition(".")[2])) if is_rounded else 0


def line_distance(actual, expected):
    """The same for the numbers in a line, whose words must be the same."""
    ours, theirs = NUMBER.split(actual), NUMBER.split(expected)
    if ["".join(x.split()) for x in ours[::2]] != ["".join(x.split()) for x in theirs[::2]]:
        return np.inf
    pairs = list(zip(ours[1::2], theirs[1::2], strict=True))
    errors = [abs(float(a) - float(b)) - 1.01 * min(map(last_place, (a, b))) for a, b in pairs]
    fractions = [abs(float(b)) for _, b in pairs if last_place(b)]  # A count sets no scale.
    return max([0, *errors]) / (max(fractions, default=0) or 1)


def distances(name, actual, expected, is_exact):
    """Each part that differs, and by how much."""
    if isinstance(expected, list) and len(actual) == len(expected):
        for number, (a, b) in enumerate(zip(actual, expected, strict=True), 1):
            if a.shape != b.shape or a.tobytes() != b.tobytes():
                yield array_distance(a, b), f"array {number} of {name}"
    elif isinstance(expected, str) and isinstance(actual, str):
        for a, b in itertools.zip_longest(actual.split("\n"), expected.split("\n")):
            if a != b:
                gap = np.inf if is_exact or None in (a, b) else line_distance(a, b)
                yield gap, f"{name}, with {a!r} for {b!r}"
    elif isinstance(expected, list) or actual != expected:
        yield np.inf, name


def last_line(outcome):
    return outcome.errors.strip().rpartition("\n")[2] if outcome.status else ""


def verdict(options, entry, actual, expected):
    if actual.status != expected.status or last_line(actual) != last_line(expected):
        print(actual.errors[-3000:], file=sys.stderr)
        raise ScriptError(f"status {actual.status} for {expected.status}: {last_line(actual)}")
    if missing := actual.data.keys() ^ expected.data.keys():
        raise ScriptError(f"only one run has {min(missing)}")
    xp = prismo.namespace(options.target)
    is_exact, tolerance = xp is prismo.namespace("numpy"), xp.finfo(xp.ones(1).dtype).eps ** 0.5
    tolerance = tolerance if is_exact else entry.get("tolerance", tolerance)
    found = list(distances("the output", actual.output, expected.output, is_exact))
    for name, data in expected.data.items():
        found += distances(name, actual.data[name], data, is_exact)
    gap, where = max(found, key=lambda pair: pair[0], default=(0, ""))
    if gap > tolerance:
        raise ScriptError(f"differs{f' by {gap:.0e}' * (gap < np.inf)} in {where}")
    arrays = sum(len(x) if isinstance(x, list) else 1 for x in expected.data.values())
    compared = f"status {expected.status}, {expected.output.count(chr(10))} lines, {arrays} arrays"
    return f"{f'within {gap:.0e}' if found else 'the same'} ({compared})"


def first_and_later(outcomes):
    first, *later = (x.seconds for x in outcomes)
    return first, min(later)


def compare(options, entry):
    """A row's text, and its times: Python's, and the first and later ones of each contender."""
    plain = list(runs(options, entry, [], entry["script"]))
    command = ["-m", "prismo", "run", "--target", options.target]
    ours = list(runs(options, entry, command, entry["script"]))
    agreement, *_ = [verdict(options, entry, outcome, plain[0]) for outcome in ours]
    if not options.rounds:
        return agreement, None
    base, contenders = min(x.seconds for x in plain), [first_and_later(ours)]
    if "decorated" in entry:
        decorated = list(runs(options, entry, [], entry["decorated"]))
        if last_line(decorated[0]) != last_line(plain[0]):
            raise ScriptError(f"the decorated copy fails: {last_line(decorated[0])}")
        contenders.append(first_and_later(decorated))
    speeds = " ".join(f"{base / seconds:9.2f}" for pair in contenders for seconds in pair)
    return f"{base:9.2f} {speeds:39}  {agreement}", (base, *contenders)


def summarize(rows):
    for column, title in enumerate(["first run", "later runs"]):
        speeds, shares, excesses = {}, {}, {}
        for name, (base, ours, *decorated) in rows.items():
            speeds[name] = base / ours[column]
            if decorated and base / decorated[0][column] >= GAIN:
                shares[name] = decorated[0][column] / ours[column]
            else:
                excesses[name] = ours[column] - 1.05 * base
        for words, ratios in {"over python": speeds, "over a decorator that gains": shares}.items():
            if ratios:
                mean, name = statistics.geometric_mean(ratios.values()), min(ratios, key=ratios.get)
                print(f"{title}, {words}: geometric mean {mean:.2f} of {len(ratios)},", end=" ")
                print(f"lowest {ratios[name]:.2f} ({name})")
        if excesses:
            name = max(excesses, key=excesses.get)
            print(f"{title}, the {len(excesses)} others:", end=" ")
            print(f"at most 5% and {excesses[name]:.2f} s longer than python ({name})")


def report(options, entries):
    print(
        f"{prismo.device_info('cpu').name}, {os.cpu_count()} CPUs, NumPy {np.__version__}", end=""
    )
    print(f"; target {options.target}, on {prismo.device_info(options.target).name}")
    if options.rounds:
        print(f"{'CPU' if options.cpu else 'wall'} seconds under python, and speeds over that")
        titles = "python s", "run first", "later", "decorated", "later"
        print(f"{'':14}", *(f"{title:>9}" for title in titles))
    rows, wrong = {}, []
    for name, entry in entries.items():
        try:
            text, rows[name] = compare(options, entry)
        except ScriptError as error:
            text = str(error)
            wrong.append(name)
        print(f"{name:14}", text, *[f"[{entry.get('source')}]"] * ("source" in entry), flush=True)
    if options.rounds:
        summarize(rows)
    if wrong:
        sys.exit(f"wrong or failing, and left out of any means: {', '.join(wrong)}")


def chosen(options):
    """The entries that the command line asks for."""
    entries = tomllib.loads((options.list / "scripts.toml").read_text(encoding="utf-8"))
    if unknown := set(options.scripts) - set(entries):
        raise ValueError(f"the list has no script {min(unknown)!r}")
    entries = {name: entries[name] for name in options.scripts or entries}
    for name, entry in entries.items():
        if not isinstance(entry, dict):
            raise ValueError(f"{name!r} is outside any script's table")
        if missing := REQUIRED - set(entry):
            raise ValueError(f"{name} lacks the key {min(missing)!r}")
        if unknown := set(entry) - REQUIRED - OPTIONAL:
            raise ValueError(f"{name} has the unknown key {min(unknown)!r}")
        for script in filter(None, [entry["script"], entry.get("decorated")]):
            if not (path := options.list / entry["folder"] / script).is_file():
                raise ValueError(f"{name} names {path}, which is no file")
    return entries


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("list", nargs="?", type=Path, default=HERE / "plain_scripts")
    parser.add_argument("scripts", nargs="*", help="all of them by default")
    parser.add_argument("--target", default="numpy")
    parser.add_argument("--rounds", type=int, default=2, help="how many later runs")
    parser.add_argument("--limit", type=float, default=120, help="seconds for each process")
    parser.add_argument("--cpu", action="store_true", help="take CPU time, on a busy machine")
    options = parser.parse_args()
    if options.rounds < 0:
        parser.error("--rounds cannot be negative")
    try:
        entries = chosen(options)
        prismo.namespace(options.target)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    report(options, entries)


if __name__ == "__main__":
    main()
