"""What `mx.compile` makes of the namespace's kernels gives the values that single operations do."""

import math

import numpy as np
import pytest

import prismo

from calls import BINARY, UNARY
from fusing import assert_identical, edge_pairs
from support import MLX_DTYPES, assert_same, can_compile, namespace_or_skip, quietly

xp = namespace_or_skip("mlx")
mx = pytest.importorskip("mlx.core")
engine = pytest.importorskip("prismo.namespaces.mlx._core._engine")

needs_compiler = pytest.mark.skipif(not can_compile(), reason="mx.compile needs g++ on the CPU")


def misprinted(function, *inputs):
    """The constants that MLX would print into a kernel as something else, or as no C++ at all."""
    records = []
    mx.export_function(records.append, function, *inputs)
    printable = {
        name
        for record in records
        if record["type"] == "primitive" and record["name"] != "Squeeze"
        for name, _, _ in record["inputs"]
    }
    constants = [pair for record in records for pair in record.get("constants", ())]
    values = [x.item() for name, x in constants if x.size == 1 and name in printable]
    return [value for value in values if not survives_printing(value)]


def survives_printing(value):
    if isinstance(value, complex):  # Each part gets seven digits.
        return all(
            math.isfinite(part) and np.float32(f"{part:.7g}") == part and survives_printing(part)
            for part in (value.real, value.imag)
        )
    return value != 0 or math.copysign(1, value) > 0


AWKWARD = [-0.0, complex(math.nan, 1), complex(1, -math.inf), complex(-0.0, 0), 1 / 3 + 1j]


@pytest.mark.parametrize("constant", AWKWARD)
def test_the_check_of_constants_objects_to_raw_mlx(constant):
    assert misprinted(lambda x: x * constant, mx.ones(2))


@pytest.mark.parametrize("cpu_repairs", [False, True])
def test_no_function_has_a_constant_that_mlx_misprints(monkeypatch, cpu_repairs):
    monkeypatch.setattr(engine, "cpu_repairs", cpu_repairs)
    calls = [(name, lambda x: (x,)) for name in UNARY] + [(n, lambda x: (x, x)) for n in BINARY]
    calls += [(name, lambda x, c=c: (x, c)) for name in BINARY for c in AWKWARD]
    checked = 0
    for name, arguments in calls:
        for dtype in MLX_DTYPES:

            def call(x, name=name, arguments=arguments):
                return prismo.native(getattr(xp, name)(*arguments(xp.asarray(x))))

            try:
                found = misprinted(call, mx.array(np.ones(2, dtype)))
            except TypeError:
                continue
            assert not found, (name, dtype)
            checked += 1
    assert checked > 1000


@needs_compiler
def test_complex_scalars_survive_a_callers_mx_compile():
    def f(x):
        return [prismo.native(xp.where(xp.asarray(x) > 0, c, xp.asarray(1j))) for c in AWKWARD]

    for actual, constant in zip(mx.compile(f)(mx.ones(2)), AWKWARD, strict=True):
        assert_identical(prismo.to_numpy(actual), np.full(2, constant, "c8"))


def test_a_power_of_a_large_complex_array():
    z = xp.full(engine.FUSE_FROM, 1 + 1j)
    z[0] = 0
    assert_same((z**0.5)[:2], np.array([0, (1 + 1j) ** 0.5], "c8"), rtol=1e-6)
    assert_same((z**-0.5)[:1], np.array([complex(math.nan, math.nan)], "c8"))


@needs_compiler
@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_a_compiled_floor_division_wraps(monkeypatch, dtype):
    monkeypatch.setattr(engine, "FUSE_FROM", 1)
    a, b = edge_pairs(dtype)
    expected = quietly(np.floor_divide, a, b)
    assert_same(xp.asarray(a) // xp.asarray(b), expected)

    def is_positive(a, b):
        a, b = xp.asarray(a), xp.asarray(b)
        return prismo.native(a // xp.where(a < 0, -1, b) > 0)

    expected = quietly(np.floor_divide, a, np.where(a < 0, -1, b)) > 0
    assert_same(mx.compile(is_positive)(mx.array(a), mx.array(b)), expected)
