"""Helpers that the tests share."""

import os
import re
import shutil
import subprocess
import sys
import textwrap
import warnings
from pathlib import Path

import numpy as np
import pytest

import prismo

ROOT = Path(__file__).parents[2]

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
MLX_DTYPES = ["bool", *INTEGERS, "float32", "complex64"]
DOUBLES = ["float64", "complex128"]
DTYPES = MLX_DTYPES + DOUBLES


def namespace_or_skip(target):
    try:
        return prismo.namespace(target, fallback=False)
    except prismo.BackendUnavailableError as error:
        pytest.skip(f"{target}: {error}", allow_module_level=True)


def bound(xp):
    """What `namespace_of` gives for new arrays of `xp`: on CuPy, the namespace for their GPU."""
    return prismo.namespace(prismo.device_of(xp)) if xp.__name__.endswith("cupy") else xp


def can_compile():
    """Without g++, `mx.compile` on the CPU neither traces nor compiles: it just calls."""
    return shutil.which("g++") is not None or prismo.Device.MPS.is_available()


def sample(shape, dtype, seed=0):
    """Small values of both signs, with ties and zeros."""
    rng = np.random.default_rng(seed)
    dtype = np.dtype(dtype)
    if dtype.kind == "c":
        return (sample(shape, "f8", seed) + 1j * sample(shape, "f8", seed + 100)).astype(dtype)[...]
    if dtype.kind == "f":
        return np.asarray(rng.integers(-12, 13, shape) / 4, dtype)
    return np.asarray(
        rng.integers(-5 * (dtype.kind == "i"), 2 if dtype.kind == "b" else 6, shape), dtype
    )


def assert_same(actual, expected, *, rtol=0.0, atol=0.0):
    """Equal shapes, dtypes and values; tuples are compared member by member."""
    if isinstance(expected, tuple):
        assert isinstance(actual, tuple)
        for one, other in zip(actual, expected, strict=True):
            assert_same(one, other, rtol=rtol, atol=atol)
        return
    actual, expected = prismo.to_numpy(actual), np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind in "fc" and (rtol or atol):
        np.testing.assert_allclose(actual, expected, rtol=rtol, atol=atol)
    else:
        np.testing.assert_array_equal(actual, expected)


def narrowed(values):
    """What NumPy computed in some other float, in the MLX namespace's single precision."""
    if isinstance(values, tuple):
        return tuple(map(narrowed, values))
    values = np.asarray(values)
    with np.errstate(all="ignore"):
        return values.astype({"f": "f4", "c": "c8"}.get(values.dtype.kind, values.dtype))


def statements(text):
    """Those of a table of programs, which semicolons and line ends divide."""
    return re.split(r"; |\n +", text)


def quietly(function, *args, **options):
    with warnings.catch_warnings(action="ignore"):
        return function(*args, **options)


def run_python(*args, check=True, timeout=120, cwd=None, input=None, **variables):
    """Run a new interpreter, for what one process cannot undo or survive."""
    return subprocess.run(
        [sys.executable, *map(str, args)],
        env=os.environ | variables,
        cwd=cwd,
        input=input,
        capture_output=True,
        text=True,
        timeout=timeout,
        check=check,
    )


def run_source(source, **options):
    """As `python -c`, but with the source made known, which `fuse` needs."""
    start = (
        "import linecache, sys; text = sys.argv.pop();"
        "linecache.cache['<source>'] = len(text), None, text.splitlines(True), '<source>';"
        "exec(compile(text, '<source>', 'exec'))"
    )
    done = run_python("-c", start, textwrap.dedent(source), check=False, **options)
    assert done.returncode == 0, done.stderr
    return done
