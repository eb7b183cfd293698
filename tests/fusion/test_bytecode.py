"""Until a kernel is built it runs as bytecode, with the same bits and the same warnings."""

import warnings

import numpy as np
import pytest

import prismo
from prismo._fusion.targets.cpu import bytecode, handover
from prismo._fusion.trace.tree import TREE

from chain_programs import Program, check
from fusing import BINARY, UNARY, assert_identical, breaks, edge_pairs, launches, need_compiler
from support import DTYPES, quietly


@pytest.fixture(autouse=True)
def _compiler():
    need_compiler()


def outcome(function, arguments):
    TREE.clear()
    given = [x.copy() for x in arguments]
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = prismo.fuse(function, min_size=0)(*given)
    return (result, given), sorted({str(x.message).partition(" encountered")[0] for x in caught})


def both_ways(monkeypatch, function, *arguments):
    """The first outcome is that of bytecode alone."""
    codes, assembled = [], bytecode.assembled

    def noted(program):
        codes.append(assembled(program))
        return codes[-1]

    with monkeypatch.context() as patch:
        patch.setattr(handover, "always_waits", False)
        patch.setattr(handover, "_account", handover._Account)
        patch.setattr(handover, "_unbuilt", set())
        patch.setattr(handover.costs, "WORTH_BUILDING", np.inf)
        patch.setattr(bytecode, "assembled", noted)
        first = outcome(function, arguments)
    assert codes
    assert None not in codes
    return first, outcome(function, arguments)


def defined_functions(a, b):
    for name in sorted(UNARY | BINARY):
        function, operands = getattr(np, name), (a, b)[: 1 + (name in BINARY)]
        try:
            quietly(function, *operands)
        except (TypeError, ValueError):
            continue
        if name != "reciprocal" or a.dtype.kind in "fc":
            yield function, len(operands)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
def test_inexact_functions_have_a_compiled_kernel_s_bits(dtype, monkeypatch):
    a, b = edge_pairs(dtype)
    functions = list(defined_functions(a, b))

    def calls(a, b):
        return [*(f(*(a, b)[:count]) for f, count in functions), a**2.5, a**3, np.exp(a * 0.1)]

    first, second = both_ways(monkeypatch, calls, a, b)
    assert_identical(first[0], second[0])
    assert first[1] == second[1]


@pytest.mark.usefixtures("as_bytecode")
@pytest.mark.parametrize("dtype", DTYPES)
def test_each_function_and_cast_has_a_step_and_flags_its_own_errors(dtype):
    a, b = edge_pairs(dtype)
    calls = [(f, (a, b)[:count]) for f, count in defined_functions(a, b)]
    calls += [(f, pair) for f, given in calls if given[1:] for pair in ((a, b[-1]), (a[-1], b))]
    if a.dtype.kind != "c":
        tame = np.where((a >= 0) & (a < 127), a, 0).astype(dtype)
        calls += [(lambda x, to=to: x.astype(to), (tame,)) for to in DTYPES]
    calls += [(np.where, (a != b, a, b[-1])), (lambda x, i: x[i], (a, np.arange(40)[::-1]))]
    for function, operands in calls:
        (actual, _), kinds = outcome(function, operands)
        with warnings.catch_warnings(record=True, action="always") as caught:
            expected = function(*operands)
        if a.dtype.kind in "biu":
            assert_identical(actual, expected, ulps=4, label=str(function))
            assert kinds == sorted({str(x.message).partition(" encountered")[0] for x in caught})
        else:
            scale = np.where(np.isfinite(expected), expected, 0)
            tolerance = 64 * np.finfo(dtype).eps
            actual = np.where(np.isfinite(expected), actual, 0)
            quietly(np.testing.assert_allclose, actual, scale, tolerance, 1e-30, True, function)


@pytest.mark.parametrize("length", [1, 15, 16, 17, 100, 513, 5000])
def test_outputs_that_are_also_inputs_at_any_length(length, monkeypatch):
    def swaps(a, b, c):
        old = a.copy()
        a[...] = b
        b[...] = old * c[0, 0] + a
        c[:, 1:] += a * 2 - b
        return (a * b).sum(), c.max(axis=1), a[a > 0].sum()

    rng = np.random.default_rng(length)
    arguments = [rng.standard_normal(shape) for shape in (length, length, (3, length + 1))]
    first, second = both_ways(monkeypatch, swaps, *arguments)
    assert_identical(first[0], second[0])
    assert_identical(first[0], (swaps(*arguments), arguments))


@pytest.mark.usefixtures("as_bytecode")
def test_random_programs():
    for seed in range(120):
        shape = [(41,), (7, 37), (4, 5, 6), (700,)][seed // 6 % 4]
        dtype = ["float32", "int16", "float64", "int64", "uint8"][seed % 5]
        report = check(np, Program(seed, shape, 9), seed, shape, dtype)
        assert launches(report) >= 1
        assert not breaks(report)
