"""Helpers for the tests of `fuse`."""

import itertools
import linecache
import tracemalloc

import numpy as np
import pytest

import prismo
from prismo._fusion import toolchain_summary
from prismo._fusion.ir.operations import STANDARD

from support import quietly

UNARY, BINARY = ({name for name, op in STANDARD.items() if op.arity == n} for n in (1, 2))
TRANSCENDENTAL = [name for name, op in STANDARD.items() if op.is_transcendental]


def need_compiler():
    if problem := toolchain_summary()["problem"]:
        pytest.skip(problem)


def explained(function, *args, **options):
    """The result of a fused call, and its report."""
    results = []

    def call(results, *args, **options):
        results.append(function(*args, **options))

    report = prismo.fuse(call, min_size=0).explain(results, *args, **options)
    return results[0], report


def launches(explanation):
    return explanation.report.runs()


def breaks(explanation):
    """The bypass, and each operation that ran eagerly."""
    report = explanation.report
    found = [f"break: {name} at {where}: {reason}" for name, where, reason in report.breaks]
    return [f"bypass: {report.title} at {report.where}: {report.bypass}"] * bool(
        report.bypass
    ) + found


def peak_in_arrays(function, *args):
    fused = prismo.fuse(function, min_size=0)
    for _ in range(2):  # The second call compiles the formulas.
        fused(*args)
    tracemalloc.start()
    try:
        fused(*args)
        return tracemalloc.get_traced_memory()[1] / args[0].nbytes
    finally:
        tracemalloc.stop()


def ramp(*shape):
    return np.arange(1.0, 1 + np.prod(shape or 6)).reshape(shape or 6)


def edge_values(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        span, bits = np.iinfo(dtype), 8 * dtype.itemsize
        values = [0, 1, 2, 3, 7, bits - 1, bits, 100, span.max - 1, span.max]
        return np.array(values + [-1, -2, -7, span.min + 1, span.min] * (dtype.kind == "i"), dtype)
    if dtype.kind == "c":
        parts = np.array([0.0, -0.0, 1.5, -3.0, np.inf, np.nan], np.finfo(dtype).dtype)
        return np.stack(np.meshgrid(parts, parts), axis=-1).view(dtype).ravel()
    span = np.finfo(dtype)
    sizes = [0, 0.1, 0.5, 1, 1.5, 2, 2.5, 3, 17.25, 88.5, 710, 1e6, 1e20, np.inf]
    sizes += [span.smallest_subnormal, span.smallest_normal, span.max]
    return np.array([*sizes, *(-np.array(sizes, dtype)), np.nan], dtype)


def edge_pairs(dtype):
    """Every pair of awkward values, and then ordinary ones."""
    pairs = np.stack(np.meshgrid(edge_values(dtype), edge_values(dtype))).reshape(2, -1)
    rng = np.random.default_rng(0)
    if np.dtype(dtype).kind in "iu":
        more = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (2, 500), dtype)
    elif np.dtype(dtype).kind == "f":
        more = rng.standard_normal((2, 2000)) * 10.0 ** rng.integers(-2, 3, (2, 2000))
    else:
        more = rng.integers(-4, 5, (2, 50))
    return np.concatenate([pairs, more.astype(dtype)], axis=1)


def normal_pairs(dtype):
    """A GPU flushes subnormal float32 to zero, so none goes in and none comes out."""
    a, b = edge_pairs(dtype)
    with np.errstate(all="ignore"):
        sizes = np.abs([a, b, a * b, a / b, a * a, 1 / a])
    return np.stack([a, b])[:, ~((sizes > 0) & (sizes < 1e-37)).any(axis=0)]


def assert_identical(actual, expected, *, ulps=0, label=""):
    """The same class, shape, dtype, NaNs, infinities and signs; and the same values, or nearly."""
    assert type(actual) is type(expected), label
    if isinstance(expected, tuple | list):
        for n, pair in enumerate(zip(actual, expected, strict=True)):
            assert_identical(*pair, ulps=ulps, label=f"{label}[{n}]")
        return
    if expected is None:
        return
    actual, expected = prismo.to_numpy(actual), prismo.to_numpy(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), label
    if expected.dtype.kind == "c":
        assert_identical((actual.real, actual.imag), (expected.real, expected.imag), label=label)
    elif expected.dtype.kind == "f":
        with np.errstate(all="ignore"):
            slack = ulps * np.spacing(np.abs(np.where(np.isfinite(expected), expected, 0)))
            near = np.isfinite(actual) & np.isfinite(expected) & (abs(actual - expected) <= slack)
        same = (near | (actual == expected)) & (np.signbit(actual) == np.signbit(expected))
        wrong = ~(same | (np.isnan(actual) & np.isnan(expected)))
        assert not wrong.any(), (label, np.argwhere(wrong)[:5], actual[wrong], expected[wrong])
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=label)


def compare(function, make_arguments, *, ulps=0):
    """Check a fused call against a plain one, mutations included, and return its report."""
    plain, given = make_arguments(), make_arguments()
    expected = quietly(function, *plain)
    actual, report = quietly(explained, function, *given)
    assert_identical(actual, expected, ulps=ulps, label="result")
    assert_identical(given, plain, ulps=ulps, label="arguments")
    return report


def defined(source, name, scope):
    """A function from text, which is made known as a notebook makes its cells known."""
    filename = f"<text {next(_numbers)}>"
    linecache.cache[filename] = len(source), None, source.splitlines(True), filename
    exec(compile(source, filename, "exec"), scope)
    return scope[name]


_numbers = itertools.count()
