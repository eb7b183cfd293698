"""Try SciPy, scikit-learn and array-api-extra on a target's arrays, and compare with NumPy.

    python conformance/libraries.py mlx --record

It runs everything that SciPy and scikit-learn tag as supporting the Array API, on float64 and on
float32 data. A program that fails is tried on array-api-strict as well: if it fails there too, it
needs more than the standard gives.
"""

import argparse
import os
import sys
import warnings
from collections import Counter
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from array_api_compat import is_array_api_obj

import prismo

import results

RECORD = Path(__file__).parent / "results" / "libraries"
TOLERANCES = {"float64": 1e-6, "float32": 2e-3}
# How an iteration went depends on rounding.
_DIAGNOSTICS = ("error", "nfev", "nit", "maxlevel", "bracket", "f_bracket", "regions", "status")


def outcome(program: Any, xp: Any, precision: str) -> list[np.ndarray]:
    """Every number that a program returns."""

    def array(data: Any) -> Any:
        values = np.array(data)
        dtypes = {"f": np.dtype(precision), "c": np.result_type(precision, 1j)}
        return xp.asarray(values.astype(dtypes.get(values.dtype.kind, values.dtype)))

    with warnings.catch_warnings(action="ignore"):
        return list(_numbers(program(xp, array)))


def _numbers(result: Any) -> Any:
    if type(result).__module__.startswith("scipy") and not isinstance(result, tuple | dict):
        result = getattr(result, "tck", None) or getattr(result, "__dict__", None)
    if isinstance(result, dict):
        result = [result[key] for key in result if key not in _DIAGNOSTICS and str(key)[0] != "_"]
    if isinstance(result, list | tuple):
        for member in result:
            yield from _numbers(member)
    elif is_array_api_obj(result) or isinstance(result, int | float | complex):
        yield prismo.to_numpy(result)


def check(program: Any, xp: Any, precision: str) -> None:
    """Raise unless a program gives NumPy's answers."""
    expected = outcome(program, prismo.namespace("numpy"), precision)
    if not expected:
        raise LookupError("it returns no numbers to compare")
    for actual, wanted in zip(outcome(program, xp, precision), expected, strict=True):
        if actual.shape != wanted.shape:
            raise AssertionError(f"the shape is {actual.shape}, and NumPy's {wanted.shape}")
        # Whatever comes back in single precision is held to that.
        is_single = actual.dtype in (np.float32, np.complex64)
        tolerance = TOLERANCES["float32" if is_single else precision]
        wanted = wanted.astype(complex)
        scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
        if not np.allclose(actual, wanted, tolerance, tolerance * (scale or 1), equal_nan=True):
            with np.errstate(invalid="ignore"):
                error = np.max(np.abs(actual - wanted), where=actual != wanted, initial=0)
            raise AssertionError(f"it is {error:.2g} from NumPy's answer, of size {scale:.2g}")


def _failure(program: Any, target: Any, precision: str) -> str | None:
    try:
        check(program, prismo.namespace(target), precision)
    except Exception as error:
        return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
    return None


def verdict(program: Any, xp: Any, precision: str) -> str:
    if program is None:
        return "not tried: its documentation has no call to repeat"
    if problem := _failure(program, "numpy", precision):
        return f"not tried: on NumPy, {problem}"
    if problem := _failure(program, xp, precision):
        shared = _failure(program, "strict", precision)
        return f"fail{', as on array-api-strict' if shared else ''}: {problem}"
    return "pass"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("target", nargs="?", default="mlx")
    parser.add_argument(
        "-k", default="", metavar="WORD", help="only programs with this in their name"
    )
    parser.add_argument("--record", action="store_true", help="write the verdicts to a file")
    options = parser.parse_args()
    if options.record and options.k:
        parser.error("only a whole run can be recorded; leave out -k")
    try:
        xp = prismo.namespace(options.target, fallback=False)
    except ValueError as error:
        parser.error(str(error))

    os.environ["SCIPY_ARRAY_API"] = "1"
    with warnings.catch_warnings(action="ignore"):
        import programs
        import scipy_examples

        everything = dict(scipy_examples.programs()) | programs.PROGRAMS
    verdicts = {}
    for name in sorted(name for name in everything if options.k.lower() in name.lower()):
        verdicts[name] = {dtype: verdict(everything[name], xp, dtype) for dtype in TOLERANCES}
        for dtype, text in verdicts[name].items():
            if text != "pass":
                print(name, dtype, text, flush=True)
    counts = Counter(
        f"{name.partition('.')[0]}, {dtype}: {text.partition(':')[0]}"
        for name in verdicts
        for dtype, text in verdicts[name].items()
    )
    for label, count in sorted(counts.items()):
        print(f"{count:5} {label}")
    if options.record:
        libraries = {
            name: metadata.version(name) for name in ("scipy", "scikit-learn", "array-api-extra")
        }
        record = {
            "versions": results.versions(xp.__name__) | libraries,
            "hardware": results.hardware(xp, is_prismo=True),
            "counts": dict(sorted(counts.items())),
            "passed": [name for name in verdicts if set(verdicts[name].values()) == {"pass"}],
            "others": {name: v for name, v in verdicts.items() if set(v.values()) != {"pass"}},
        }
        name = "metal" if prismo.device_of(xp).name == "mps" else xp.__name__.rpartition(".")[2]
        print("Recorded in", results.save(RECORD, name, record))
    return 0


if __name__ == "__main__":
    sys.exit(main())
