"""Run CuPy's and NumPy's own tests with the MLX namespace in their place.

    python conformance/borrowed.py --cupy CHECKOUT                 # everything
    python conformance/borrowed.py --cupy CHECKOUT cupy/fft_tests  # files with this in their name
    python conformance/borrowed.py numpy/lib/test_arraypad -k reflect

NumPy's tests come with NumPy. It lists each fault, counts the tests by kind, and fails if any fault
is not set aside by a reason in set_aside/.
"""

import argparse
import json
import re
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

from borrowing import findings
from borrowing.findings import FAULTS, KINDS, Finding

CUPY_FOLDERS = """binary creation fft functional indexing io lib linalg logic manipulation math misc
    padding polynomial random sorting statistics""".split()
# The rest of core_tests is about CUDA and CuPy's kernels.
CUPY_CORE = """elementwise flags iter ndarray ndarray_adv_indexing ndarray_byteswap
    ndarray_complex_ops ndarray_contiguity ndarray_conversion ndarray_copy_and_view
    ndarray_elementwise_op ndarray_indexing ndarray_math ndarray_owndata ndarray_reduction
    ndarray_scatter ndarray_ufunc ndarray_unary_op nep50_examples ufunc_methods""".split()
CUPY_TOP = ("ndim", "type_routines")
CUDA_ONLY = ("test_cache.py", "test_callback.py", "test_bit_generator.py")
NUMPY_FILES = {
    "_core": "einsum function_base indexerrors indexing item_selection numeric shape_base",
    "fft": "helper pocketfft",
    "lib": """arraypad arraysetops function_base histograms index_tricks io nanfunctions
        packbits polynomial shape_base stride_tricks twodim_base type_check ufunclike""",
    "linalg": "linalg regression",
    "random": """generator_mt19937 generator_mt19937_regressions random randomstate
        randomstate_regression regression""",
}


def files(checkout: Path | None) -> dict[str, Path]:
    found = {}
    if checkout is not None:
        root = checkout / "tests" / "cupy_tests"
        paths = [path for name in CUPY_FOLDERS for path in root.glob(f"{name}_tests/test_*.py")]
        paths += [root / "core_tests" / f"test_{name}.py" for name in CUPY_CORE]
        paths += [root / f"test_{name}.py" for name in CUPY_TOP]
        for path in sorted(paths):
            if path.exists() and path.name not in CUDA_ONLY:
                found[f"cupy/{path.relative_to(root).as_posix()}"] = path
    for package, names in NUMPY_FILES.items():
        for name in names.split():
            path = Path(np.__file__).parent / package / "tests" / f"test_{name}.py"
            if path.exists():
                found[f"numpy/{package}/{path.name}"] = path
    return found


def _run(*arguments: Any) -> dict[str, list[Finding]]:
    from borrowing.running import run  # Only a child needs MLX and pytest.

    return run(*arguments)


def results_of(name: str, path: Path, options: argparse.Namespace) -> dict[str, list[Finding]]:
    """One file's findings, from a process of its own, or as they were kept."""
    kept = options.keep and options.keep / f"{name.replace('/', '.')}.json"
    results, only = {}, None
    if (options.failed or options.no_run) and kept.exists():
        for test, found in json.loads(kept.read_text(encoding="utf-8")).items():
            results[test] = [Finding(*finding) for finding in found]
        rules = findings.load()
        only = {t for t in results if findings.judge(t, results[t], rules)[0].kind in FAULTS}
    if options.no_run or only == set():
        return results
    if only is not None:
        results = {test: found for test, found in results.items() if test not in only}
        only = None if name in only else only
    with ProcessPoolExecutor(1, get_context("spawn")) as child:
        try:
            results |= child.submit(_run, name, path, options.cupy, options.k, only).result()
        except BrokenProcessPool:
            results[name] = [Finding("raises", "the process crashed")]
    if kept and not options.k:
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps(results), encoding="utf-8")
    return results


def listing(judged: dict[str, list[Finding]], kinds: list[str], every: bool) -> list[str]:
    """A test's cases that fail alike are listed once, with their number, unless `every` is set."""
    groups: dict[Any, list[tuple[str, Finding]]] = {}
    for test, found in judged.items():
        function = re.sub(r"_param_\d+_\{.*\}(?=::)|\[.*", "", test)
        for finding in found:
            if finding.kind in kinds:
                gist = re.sub(r"[-\d.]+|\[.*", "", finding.message)[:60]
                key = (test, finding) if every else (function, finding.kind, gist)
                groups.setdefault(key, []).append((test, finding))
    lines = []
    for (test, finding), *others in groups.values():
        more = f" (and {len(others)} more)" if others else ""
        lines.append(f"{finding.kind}: {test}{more}\n    {finding.message}")
    return lines


def table(counts: dict[str, Counter[str]]) -> str:
    rows = [f"| Tests | {' | '.join(counts)} |", "|---|" + "--:|" * len(counts)]
    for kind in ("pass", "float32", *reversed(FAULTS), *findings.EXCUSES):
        row = f"| {KINDS[kind]} | {' | '.join(f'{n[kind]:,}' for n in counts.values())} |"
        if row not in rows:
            rows.append(row)
    return "\n".join([*rows, f"| All | {' | '.join(f'{n.total():,}' for n in counts.values())} |"])


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help="run the files with one of these in their name")
    parser.add_argument("--cupy", type=lambda path: Path(path).resolve(), metavar="CHECKOUT")
    parser.add_argument("-k", default="", help="pytest's expression for the tests to run")
    parser.add_argument("--jobs", type=int, default=1, help="how many files run at once")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="where to keep the findings")
    parser.add_argument("--failed", action="store_true", help="run only the kept faults again")
    parser.add_argument("--no-run", action="store_true", help="judge the kept findings again")
    parser.add_argument("--show", action="append", choices=KINDS, help="list this kind instead")
    parser.add_argument("--every", action="store_true", help="list cases that fail alike apart")
    options = parser.parse_args(arguments)
    if (options.failed or options.no_run) and not options.keep:
        parser.error("--failed and --no-run need --keep")
    if options.cupy and not (options.cupy / "tests" / "cupy_tests").is_dir():
        parser.error(f"{options.cupy} is no checkout of CuPy: it has no tests/cupy_tests")
    known = files(options.cupy)
    for part in options.parts:
        if not any(part in name for name in known):
            parser.error(f"no file has {part!r} in its name; they are {', '.join(known)}")
    chosen = [name for name in known if any(part in name for part in options.parts or [""])]

    rules, counts = findings.load(), {}
    with ThreadPoolExecutor(options.jobs) as pool:
        runs = pool.map(lambda name: results_of(name, known[name], options), chosen)
        for name, results in zip(chosen, runs, strict=True):
            judged = {test: findings.judge(test, found, rules) for test, found in results.items()}
            kinds = Counter(found[0].kind for found in judged.values())
            suite = "CuPy's" if name.startswith("cupy/") else "NumPy's"
            counts.setdefault(suite, Counter()).update(kinds)
            summary = ", ".join(f"{kinds[kind]} {kind}" for kind in KINDS if kinds[kind])
            lines = listing(judged, options.show or [*FAULTS], options.every)
            print(f"== {name}: {summary}", *lines, sep="\n", flush=True)
    print(f"\n{table(counts)}")
    return int(any(n[kind] for n in counts.values() for kind in FAULTS))


if __name__ == "__main__":
    sys.exit(main())
