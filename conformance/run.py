"""Run the official Array API suite on prismo's targets, or on any importable module.

    python conformance/run.py numpy mlx
    python conformance/run.py mlx --skip-dtypes float64,complex128
    python conformance/run.py array_api_compat.torch

A namespace of prismo's is tried in the dtypes that its `dtypes()` lists.
The status is 0 if exactly the expected tests fail, 1 if not, and 2 if the suite could not run.
"""

import argparse
import datetime
import importlib
import os
import random
import sys
import textwrap
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import prismo

import expectations
import results
import suite


class Subject(NamedTuple):
    xp: ModuleType
    module: str
    """How the suite is told to import it."""
    backend: str | None
    """The name of prismo's namespace, or None for another library's."""


def resolve(target: str) -> Subject:
    target = target.strip()
    try:
        # Never a stand-in, so that a run on "metal" is a run on Metal.
        xp = prismo.namespace(target, fallback=False)
    except prismo.BackendUnavailableError:
        raise
    except ValueError as not_a_target:
        try:
            xp = importlib.import_module(target)
        except (ImportError, TypeError, ValueError) as error:
            raise ValueError(f"{not_a_target}; nor is it a module ({error})") from error
    if not hasattr(xp, "asarray"):
        raise ValueError(f"the module {target} is no array namespace: it has no asarray")
    name, bound, _ = xp.__name__.partition("[")
    if not name.startswith("prismo.namespaces."):
        return Subject(xp, name, None)
    if bound:
        # Operators follow CuPy's current device, so that must be the namespace's too.
        name, device = "cupy", prismo.device_of(xp)
        source = (
            f'import prismo; xp = prismo.namespace("{device}"); xp.cuda.Device({device.id}).use()'
        )
        return Subject(xp, f"exec('{source}')", name)
    return Subject(xp, name, name.rpartition(".")[2])


def unlisted_dtypes(subject: Subject) -> set[str]:
    """The standard's dtypes that one of prismo's namespaces leaves out of `dtypes()`."""
    if subject.backend is None:
        return set()
    # The suite runs JAX with its 64-bit dtypes, whatever this process has.
    is_jax = subject.backend == "jax"
    with importlib.import_module("jax").enable_x64(True) if is_jax else nullcontext():
        listed = subject.xp.__array_namespace_info__().dtypes()
    return set(prismo.namespace("numpy").__array_namespace_info__().dtypes()) - set(listed)


def result_name(subject: Subject, skip_dtypes: list[str]) -> str:
    """A run is filed under what it ran on, whatever the target was called."""
    name = subject.backend or subject.module
    if subject.backend and (device := prismo.device_of(subject.xp)).is_gpu:
        kind = {"mps": "metal"}.get(device.name, device.name)
        name = kind if name in ("cupy", "mlx") else f"{name}-{kind}"
        if prismo.device_info(device).name.startswith("Simulated"):
            name += "-simulated"
    if skip_dtypes == ["complex128", "float64"]:
        return f"{name}-without-doubles"
    return "-".join([name, "without", *skip_dtypes]) if skip_dtypes else name


def check(subject: Subject, path: Path, options: argparse.Namespace) -> bool:
    """Run the suite on one subject, report, and say whether it went as expected."""
    name = result_name(subject, options.skip_dtypes)
    skip_dtypes = sorted({*options.skip_dtypes, *unlisted_dtypes(subject)})
    hardware = results.hardware(subject.xp, subject.backend is not None)
    print(f"== {name} on {hardware['name']}: {options.max_examples} examples, seed {options.seed}")
    arguments = [
        f"--max-examples={options.max_examples}",
        f"--hypothesis-seed={options.seed}",
        f"--numprocesses={options.workers}",
        "--max-worker-restart=1000",
        "--tb=short",
        *([f"-k={options.k}"] if options.k else ["-p", "no_shrinking"]),
    ]
    reports = suite.run(path, subject.module, skip_dtypes, arguments)
    outcomes = {test: report.result for test, report in reports.items()}
    expected = expectations.load(subject.backend, skip_dtypes)
    verdict = expectations.judge(outcomes, expected)
    if options.k:
        verdict = verdict._replace(not_found=[])

    for reason, count in Counter(expected[test].reason for test in verdict.expected).items():
        print(f"{count} expected to fail: {reason}")
    problems = {
        "FAILED": verdict.unexpected,
        "NOW PASSES, so remove it from the expected failures:": verdict.now_passing,
        "NOT IN THE SUITE, but among the expected failures:": verdict.not_found,
    }
    for label, tests in problems.items():
        for test in tests:
            print(label, test)
            if test in verdict.unexpected:
                print(textwrap.indent("\n".join(reports[test].message.splitlines()[:12]), "    "))
    tally = Counter(outcomes.values())
    failed = tally["failed"] + tally["error"]
    counts = {
        "total": len(outcomes),
        "passed": tally["passed"],
        "failed": failed,
        "expected_failures": len(verdict.expected),
        "skipped": len(outcomes) - tally["passed"] - failed,
    }
    print(
        f"== {name}: {counts['passed']} passed, {len(verdict.unexpected)} unexpected and "
        f"{len(verdict.expected)} expected failures, {counts['skipped']} skipped by the suite"
    )
    if options.record:
        record = {
            "module": subject.xp.__name__,
            "date": datetime.date.today().isoformat(),
            "suite": suite.COMMIT,
            "max_examples": options.max_examples,
            "seed": options.seed,
            "skip_dtypes": skip_dtypes,
            "counts": counts,
            "versions": results.versions(subject.xp.__name__),
            "hardware": hardware,
        }
        print("Recorded in", results.save(options.results, name, record))
    return not any(problems.values())


def parse_arguments(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("targets", nargs="+", metavar="TARGET", help="a prismo target, or a module's name")
    add("--max-examples", type=int, default=200, help="for each test (default: 200)")
    add("--seed", type=int, default=random.randrange(2**32), help="default: a random one")
    add(
        "--skip-dtypes",
        type=lambda text: sorted(set(text.lower().replace(",", " ").split())),
        default=os.environ.get("ARRAY_API_TESTS_SKIP_DTYPES", ""),
        metavar="NAMES",
        help="such as float64,complex128 (default: $ARRAY_API_TESTS_SKIP_DTYPES)",
    )
    add("--workers", type=int, default=min(os.cpu_count() or 1, 4), help="processes to run")
    add("-k", metavar="EXPRESSION", help="run only the tests that match, and minimise failures")
    add("--record", action="store_true", help="write a result file for each target")
    add("--results", type=Path, default=results.FOLDER, metavar="FOLDER", help="where it goes")
    options = parser.parse_intermixed_args(argv)
    if options.max_examples < 1 or options.workers < 1:
        parser.error("--max-examples and --workers must be at least 1")
    if options.record and options.k:
        parser.error("only a whole run can be recorded; leave out -k")
    return options


def main(argv: list[str] | None = None) -> int:
    options = parse_arguments(argv)
    sys.path.append(os.getcwd())
    try:
        path = suite.locate()
        if suite.fingerprint(path) != suite.FINGERPRINT:
            message = f"{path} differs from array-api-tests at commit {suite.COMMIT}."
            if options.record:
                raise suite.SuiteError(f"{message} Only that can be recorded.")
            print("WARNING:", message, file=sys.stderr)
        subjects = [resolve(target) for target in options.targets]
        passed = [check(subject, path, options) for subject in subjects]
    except (suite.SuiteError, ValueError) as error:
        print(error, file=sys.stderr)
        return 2
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    sys.exit(main())
