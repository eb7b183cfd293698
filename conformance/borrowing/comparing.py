"""Assertions that tell the float32 default and rounding from a wrong result.

Those two are noted and the test goes on, so that they hide nothing that comes after them.
"""

import re
import traceback
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import numpy as np

import prismo

from .findings import Finding

xp = prismo.namespace("mlx")

NARROWED = {np.dtype("float64"): np.dtype("float32"), np.dtype("complex128"): np.dtype("complex64")}
# Of the largest finite value in the expected result.
TOLERANCES = {"e": 4e-3, "f": 1e-5, "F": 1e-5, "d": 1e-13, "D": 1e-13}
BY_DEFAULT = "one dtype is the other's double"
"""The explanation of a plain ``assert`` that compares two such dtypes."""
_NO_OPTION = re.compile("unexpected keyword|positional argument|positional-only|multiple values")
_NO_ERROR = re.compile("DID NOT RAISE|not raised")

notes: set[Finding] = set()
"""What the running test has found without stopping."""


class Difference(AssertionError):
    """A failure whose kind is known."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


def on_host(value: Any) -> Any:
    """The same value, with NumPy's arrays and dtypes for the namespace's."""
    if isinstance(value, xp.ndarray):
        return prismo.to_numpy(value)
    if type(value) is type(xp.float32):
        return np.dtype(value.name)
    if type(value) is dict:
        return {key: on_host(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(on_host, value))
    return value


def is_narrowed(a: Any, b: Any) -> bool:
    """Whether these are a dtype of single precision and its double, in either order."""
    a, b = on_host(a), on_host(b)
    if not all(isinstance(x, np.dtype | type | str) for x in (a, b)):
        return False
    try:
        a, b = np.dtype(a), np.dtype(b)
    except (TypeError, ValueError):
        return False
    return (a, b) in NARROWED.items() or (b, a) in NARROWED.items()


def is_close(actual: Any, desired: Any, precision: str) -> bool:
    """Whether two results agree as far as the dtype with this character can tell."""
    try:
        actual, desired = np.asarray(actual), np.asarray(desired)
    except ValueError:  # Sequences of arrays with several shapes.
        pairs = zip(actual, desired, strict=False)
        return len(actual) == len(desired) and all(is_close(*pair, precision) for pair in pairs)
    if {actual.dtype.kind, desired.dtype.kind} - set("biufc"):
        return False
    if actual.shape != desired.shape and actual.ndim and desired.ndim:
        return False
    with np.errstate(all="ignore"):
        dtype = np.result_type(precision, *(1j for x in (actual, desired) if x.dtype.kind == "c"))
        actual, desired = actual.astype(dtype), desired.astype(dtype)
        scale = float(np.abs(desired[np.isfinite(desired)]).max(initial=0)) or 1
        return np.allclose(actual, desired, 0, TOLERANCES[precision] * scale, equal_nan=True)


def _precisions(value: Any) -> set[str]:
    if isinstance(value, list | tuple):
        return set().union(*map(_precisions, value))
    is_array = isinstance(value, np.ndarray | np.generic)
    return {value.dtype.char} & TOLERANCES.keys() if is_array else set()


def lenient(check: Callable[..., None], in_single: str) -> Callable[..., None]:
    """An assertion about two results. `in_single` is the kind for two close float32 results."""

    @wraps(check)
    def checked(*args: Any, **options: Any) -> None:
        args, options = on_host(args), on_host(options)
        try:
            check(*args, **options)
        except AssertionError:
            if len(args) < 2:
                raise
            actual, desired = args[:2]
            if is_narrowed(actual, desired):
                notes.add(Finding("float32", ""))
                return
            found = [_precisions(actual), _precisions(desired)]
            coarsest = min(found[0] | found[1], key="efFdD".index, default=None)
            if coarsest is None or not is_close(actual, desired, coarsest):
                raise
            if options.get("strict") and not _is_alike(actual, desired):
                raise
            is_single = all(chars and chars <= set("fF") for chars in found)
            kind = "rounding" if coarsest in "edD" else in_single if is_single else "float32"
            notes.add(Finding(kind, ""))

    return checked


def _is_alike(actual: Any, desired: Any) -> bool:
    a, b = np.asarray(actual), np.asarray(desired)
    return a.shape == b.shape and (a.dtype == b.dtype or is_narrowed(a.dtype, b.dtype))


def findings_in(error: BaseException) -> list[Finding]:
    if isinstance(error, BaseExceptionGroup):
        return [finding for each in error.exceptions for finding in findings_in(each)]
    text = " ".join(str(error).split())
    text = text if len(text) < 500 else f"{text[:350]} ... {text[-150:]}"
    if isinstance(error, Difference):
        kind = error.kind
    else:
        text = f"{type(error).__name__}: {text}"
        if BY_DEFAULT in text:
            kind = "float32"
        elif _NO_ERROR.search(text):
            kind = "accepts"
        elif isinstance(error, AssertionError) or not isinstance(error, Exception):
            kind = "value"
        elif isinstance(error, AttributeError | ImportError | NotImplementedError):
            kind = "missing"
        else:
            kind = "missing" if _NO_OPTION.search(text) else "raises"
    frames = traceback.walk_tb(error.__traceback__)
    places = [(Path(frame.f_code.co_filename).name, line) for frame, line in frames]
    lines = [f"line {line}" for name, line in places if name.startswith("test_")]
    return [Finding(kind, f"{text} [{', '.join(lines[-1:] + getattr(error, '__notes__', []))}]")]
