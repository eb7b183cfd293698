"""``prismo check``: run small programs on a target and on NumPy, and report what differs.

Shapes, dtypes, devices, integers, booleans and uniform random numbers must be equal. Other floats
may differ by 100 machine epsilons, or 1,000 in `fft` and `linalg`, relative to the element plus the
result's median magnitude. The expected values come from array-api-compat's NumPy namespace, unfused
functions and a separate implementation of the random stream, so the check means something on NumPy
too.

Every program runs in at least one dtype. Further dtypes are left out after 45 seconds, as can
happen while CuPy first compiles its kernels. If a driver crashes the process, the traceback names
the program that was running.

PyTorch and JAX are checked in the dtypes that their `dtypes()` lists. The report counts the
programs that their array classes, or Dask's, rule out.
"""

import textwrap
import time
import warnings
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import array_api_compat.numpy as plain_numpy
import numpy as np

import prismo

from ... import _fusion, _runtimes
from ..._selection import targets
from .. import survey
from . import fusion, stream
from .cases import CHAPTERS, Case, all_cases
from .comparison import difference
from .inputs import NAMES, make
from .limits import limits_of

SECONDS = 45.0
"""After this long, programs are not repeated in further dtypes: CuPy and JAX compile for each."""


@dataclass
class Outcome:
    passed: Counter[str] = field(default_factory=Counter)
    failures: list[tuple[Case, str]] = field(default_factory=list)
    left_out: int = 0
    ruled_out: Counter[str] = field(default_factory=Counter)
    warnings: set[str] = field(default_factory=set)
    seconds: float = 0.0


def run(xp: Any) -> Outcome:
    outcome, start, limits = Outcome(), time.monotonic(), limits_of(xp)
    begun: set[str] = set()
    with warnings.catch_warnings(record=True) as caught, np.errstate(all="ignore"):
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", prismo.HostFallbackWarning)
        for case in map(limits.fitted, sorted(all_cases(), key=lambda case: case.turn)):
            if (obstacle := limits.obstacle(case)) is not None:
                outcome.ruled_out[obstacle] += 1
                continue
            is_repeat = case.turn and case.source in begun
            begun.add(case.source)
            if is_repeat and time.monotonic() - start > SECONDS:
                outcome.left_out += 1
            elif (fault := _fault(case, xp)) is None:
                outcome.passed[case.chapter] += 1
            else:
                outcome.failures.append((case, fault))
    outcome.warnings = {f"{warning.category.__name__}: {warning.message}" for warning in caught}
    outcome.seconds = time.monotonic() - start
    return outcome


def _fault(case: Case, xp: Any) -> str | None:
    side = "NumPy raised"
    try:
        # Nothing of prismo's computes the expected answer, so the check also means something there.
        expected = _evaluate(case, plain_numpy, random=stream, fuse=lambda function: function)
        side = "raised"
        with prismo.use(xp):
            actual = _evaluate(case, xp, random=prismo.random, fuse=fusion.fuse)
            return difference(actual, expected, xp, case.tolerance)
    except (Exception, SystemExit) as error:
        return f"{side} {type(error).__name__}: {error}"


def _evaluate(case: Case, xp: Any, **names: Any) -> Any:
    statements, _, expression = case.source.rpartition("; ")
    # The case is the code's file name, so that the traceback of a crash shows it.
    first, last = compile(statements, str(case), "exec"), compile(expression, str(case), "eval")
    names |= {"xp": xp, "dtype": getattr(xp, case.dtype), **fusion.programs(xp)}
    for name in NAMES.intersection(first.co_names + last.co_names):
        names[name] = xp.asarray(make(name, case.dtype).copy())
    exec(first, names)
    return eval(last, names)


def header(target: object, xp: Any) -> str:
    backend = _runtimes.name_of(targets.runtime_of(xp))
    try:
        facts = prismo.device_info(xp)
        device = f"{facts.device}, {facts.name}, {facts.total_memory / 2**30:.1f} GiB"
    except Exception as error:
        device = survey.reason(error)
    software = survey.software()
    versions = survey.packages(backend) | survey.packages("numpy")
    versions["array-api-compat"] = software["array_api_compat"]
    is_guest = targets.runtime_of(xp) in _runtimes.GUESTS
    way = "simply calls the function" if is_guest else _fusion.way(xp)
    rows = [
        ("target:", f"{target if isinstance(target, str) else backend} ({xp.__name__})"),
        ("device:", device),
        ("libraries:", ", ".join(f"{name} {version}" for name, version in versions.items())),
        ("fuse:", way or survey.describe_compiler(survey.compiler())),
    ]
    return f"{survey.describe_software(software)}\n{survey.table(rows)}\n"


def describe(outcome: Outcome) -> str:
    failed = Counter(case.chapter for case, _ in outcome.failures)
    rows = [(chapter, outcome.passed[chapter], failed[chapter]) for chapter in CHAPTERS]
    lines = [survey.table([("chapter", "passed", "failed"), *rows]), ""]
    alike = defaultdict(list)
    for case, fault in outcome.failures:
        alike[case._replace(dtype="", turn=0), fault].append(case.dtype)
    for (case, fault), dtypes in sorted(alike.items()):
        lines.append(f"FAILED {case._replace(dtype=' '.join(dtypes))}")
        lines.append(textwrap.indent(fault.strip(), "    "))
    lines += [f"warning: {text}" for text in sorted(outcome.warnings)]
    lines += [f"{count} checks do not apply: {why}" for why, count in outcome.ruled_out.items()]
    if outcome.left_out:
        lines.append(
            f"{outcome.left_out} repeats in further dtypes were left out to save time. "
            "Where kernels are cached on disk, a second run gets further."
        )
    passed, total = outcome.passed.total(), outcome.passed.total() + failed.total()
    verdict = "FAILED" if outcome.failures else "OK"
    lines.append(
        f"{verdict}: {passed} of {total} checks agree with NumPy ({outcome.seconds:.1f} s)"
    )
    return "\n".join(lines)
