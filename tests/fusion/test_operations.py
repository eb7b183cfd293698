"""Every operation, in every dtype, gives on NumPy what it gives eagerly, and is really fused."""

import operator
import shutil

import numpy as np
import pytest

import prismo
from prismo._fusion.emit import vector_math
from prismo._fusion.targets.cpu import launcher, meaning
from prismo._native import toolchain

from fusing import (
    BINARY,
    TRANSCENDENTAL,
    UNARY,
    assert_identical,
    breaks,
    compare,
    edge_pairs,
    edge_values,
    explained,
    launches,
    need_compiler,
)
from support import DTYPES, INTEGERS, quietly

xp = prismo.namespace("numpy")
REAL_DTYPES = [name for name in DTYPES if "complex" not in name]
COMPLEX_NAMES = "add subtract multiply square negative conj real imag equal not_equal".split()


@pytest.fixture(autouse=True)
def _compiler():
    need_compiler()


def defined_names(a, b):
    """The functions that the standard, or NumPy, defines for a dtype and that keep to the 13."""
    for name in sorted(UNARY | BINARY):
        try:
            result = quietly(call, name, a, b)
        except TypeError:
            continue
        is_unusual = np.float16 in (result.dtype, a.dtype) or name == "imag"
        is_unusual |= name == "signbit" and a.itemsize == 1
        if not (is_unusual or (name == "reciprocal" and a.dtype.kind != "f")):
            yield name


def call(name, a, b):
    if name == "pow" and a.dtype.kind == "i":
        b = b & 127
    return getattr(xp, name)(*(a, b)[: 1 + (name in BINARY)])


def check_functions(names, a, b):
    results, report = quietly(explained, lambda a, b: [call(name, a, b) for name in names], a, b)
    assert not breaks(report)
    for name, actual in zip(names, results, strict=True):
        expected = quietly(call, name, a, b)
        if name in ("maximum", "minimum"):  # Which of 0 and -0 NumPy gives depends on the CPU.
            actual, expected = actual + 0, expected + 0
        assert_identical(actual, expected, ulps=4 * (name in TRANSCENDENTAL), label=name)


def test_the_lists_of_functions_are_the_standard_s():
    chapter = pytest.importorskip("array_api_strict._elementwise_functions")
    own = {n for n, f in vars(chapter).items() if getattr(f, "__module__", "") == chapter.__name__}
    assert {name for name in own if name[0] != "_"} == {*UNARY, *BINARY, "clip"}


@pytest.mark.parametrize("dtype", REAL_DTYPES)
def test_every_function(dtype):
    a, b = edge_pairs(dtype)
    names = list(defined_names(a, b))
    assert len(names) > 30
    check_functions(names, a, b)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_arithmetic(dtype):
    check_functions(COMPLEX_NAMES, *edge_pairs(dtype))


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_reciprocals_are_this_numpy_s(dtype):
    def reciprocals(z):
        return z**-1, z**-1.0, np.reciprocal(z), xp.pow(z, -1), z**-2, 1 / z

    zeros = np.array([0, complex(-0.0, 0), complex(0, -0.0), 2, 4j, np.inf, np.nan], dtype)
    assert not breaks(compare(reciprocals, lambda: [zeros.copy()]))


@pytest.mark.parametrize("rounds_twice", [None, False])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_arange_has_this_numpy_s_roundings(dtype, rounds_twice, monkeypatch):
    def ramps():
        return [np.arange(*args, dtype=dtype) + 0 for args in ((0.1, 900, 0.3), (5, 999))]

    if rounds_twice is not None:
        monkeypatch.setattr(meaning, "_rounds_ramps_twice", lambda dtype: rounds_twice)
    fused = compare(ramps, list).report.operations
    assert fused == 3 + meaning._rounds_ramps_twice(np.dtype(dtype))


@pytest.fixture
def fresh_kernels():
    launcher._compiled.cache_clear()
    yield
    launcher._compiled.cache_clear()


@pytest.mark.usefixtures("fresh_kernels")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_without_a_vector_library(dtype, monkeypatch):
    monkeypatch.setattr(vector_math, "find", lambda name, dtype: None)
    check_functions(TRANSCENDENTAL, *edge_pairs(dtype))


@pytest.mark.usefixtures("fresh_kernels")
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float32", "float64", "complex64"])
def test_clang_gives_the_same(dtype, monkeypatch):
    if not (clang := shutil.which("clang")):
        pytest.skip("clang is not installed")
    monkeypatch.setattr(toolchain, "compiler", lambda: (clang, "-Werror"))
    monkeypatch.setattr(toolchain, "_fingerprint", lambda: "clang")
    a, b = edge_pairs(dtype)
    check_functions(COMPLEX_NAMES if dtype == "complex64" else list(defined_names(a, b)), a, b)


@pytest.mark.parametrize("name", ["exp", "log", "sin", "cos"])
def test_own_float32_functions_across_their_whole_range(name):
    x = np.arange(0, 2**32, 4099, dtype=np.uint32).view(np.float32)
    assert not breaks(compare(getattr(xp, name), lambda: [x.copy()], ulps=4))


@pytest.mark.parametrize("name", ["exp", "tanh"])
def test_own_float64_functions_across_their_whole_range(name):
    every_size = np.arange(0, 2**64 - 2**48, 2**48 + 12345, dtype=np.uint64).view(np.float64)
    x = np.concatenate([every_size, np.linspace(-750, 715, 200_001), np.linspace(-2, 2, 200_001)])
    assert not breaks(compare(getattr(xp, name), lambda: [x.copy()], ulps=4))


@pytest.mark.parametrize("source", DTYPES)
def test_casts(source):
    x = edge_values(source)
    targets = [t for t in DTYPES if x.dtype.kind != "c" or t == "bool" or "complex" in t]

    def casts(x, in_range):
        return [xp.astype(in_range if t in INTEGERS else x, t) for t in targets]

    # What a float beyond an integer's range gives is undefined.
    in_range = np.where((x >= 0) & (x < 127), x, 0) if x.dtype.kind == "f" else x
    assert not breaks(compare(casts, lambda: [x.copy(), in_range.copy()]))


def test_casts_between_wide_integers_and_floats_round_and_warn_as_in_numpy():
    rng = np.random.default_rng(0)
    whole = rng.integers(-(2**63), 2**63, 4000) >> rng.integers(0, 64, 4000)
    whole[:6] = 0, -(2**63), 2**63 - 1, 2**53 + 1, 2**53 + 3, -(2**54) - 2
    real = np.append(
        whole[6:] * rng.random(3994), [-(2.0**63), 2.0**63 - 1024, -0.99, 5e-324, -0.0]
    )

    def casts(whole, real):
        return whole.astype(float), real.astype(int), real[:-5].astype("f4").astype(int)

    assert_identical(explained(casts, whole, real)[0], casts(whole, real))
    for wild in (2.0**63, -(2.0**63) - 2048, 1e300, np.inf, np.nan):
        real[70] = wild
        with pytest.warns(RuntimeWarning, match="invalid value encountered in cast"):
            actual = explained(lambda x: x.astype(int), real)[0]
        assert_identical(actual, quietly(real.astype, int))


def test_floats_wrap_into_narrow_integers_as_in_numpy():
    def casts(x):
        return [x.astype(t) for t in ("int8", "uint8", "int16", "uint16", "int64")]

    # On Arm, NumPy's loops wrap all but the last few elements of a length that fills no vector.
    values = [-1.5, 300.7, -200.2, 70000.0] * 32
    for dtype in ("float32", "float64"):
        assert not breaks(compare(casts, lambda dtype=dtype: [np.array(values, dtype)]))
    large = np.array([2.0**63, 1.5 * 2.0**63, 3.0] * 9)
    assert not breaks(compare(lambda x: x.astype("uint64"), lambda: [large.copy()]))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("int64", "uint64"),
        ("uint64", "int8"),
        ("int8", "uint8"),
        ("bool", "int16"),
        ("int32", "float32"),
        ("float32", "float64"),
    ],
)
def test_operators_on_mixed_dtypes(first, second):
    names = "add sub mul truediv floordiv mod lt le gt ge eq ne".split()

    def operators(a, b):
        return [getattr(operator, name)(a, b) for name in names]

    report = compare(operators, lambda: [edge_values(first)[:, None], edge_values(second)])
    assert not breaks(report)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "float32", "complex64"])
def test_scalars_promote_as_in_numpy(dtype):
    scalars = [True, 3, 0.1, 2 - 1j, np.float32(0.1), np.float64(0.1), np.int64(-3), np.uint8(200)]

    def with_scalars(x):
        return [y for s in scalars for y in (x + s, s * x, xp.where(x == 0, s, x))]

    x = np.arange(6).astype(dtype)
    assert not breaks(compare(with_scalars, lambda: [x.copy()]))


@pytest.mark.parametrize("exponent", [2, 2.0, 0.5, np.float32(0.5), -1, -1.0, 0, 1, 3, -2.5])
def test_scalar_exponents(exponent):
    def powers(x):
        y = x * 1
        y **= exponent
        return x**exponent, xp.pow(x, exponent), y

    assert not breaks(compare(powers, lambda: [edge_values("float32")], ulps=4))


@pytest.mark.parametrize("dtype", ["int8", "uint64", "float32"])
def test_clip(dtype):
    x = edge_values(dtype)

    def clips(x, low, high):
        bounds = [(1, 3), (3, 1), (None, 2), (2, None), (low, high), (1, high), (None, None)]
        bounds += [(-(2**70), 2**70)] if x.dtype.kind != "f" else [(np.nan, 1.0), (0.1, np.nan)]
        clipped = [xp.clip(x, *pair) for pair in bounds]
        return [y + 0 for y in (*clipped, xp.clip(x, max=2), np.clip(x, 1, 3), x.clip(1, 3))]

    assert not breaks(compare(clips, lambda: [x.copy(), x[::-1].copy(), np.roll(x, 3)[:, None]]))


def test_clip_keeps_the_dtype_where_numpy_s_own_promotes():
    def clips(x, low):
        return xp.clip(x, low, 0.7), np.clip(x, low, 0.7)

    report = compare(clips, lambda: [np.linspace(0, 1, 9, dtype="f4"), np.full(9, 0.3)])
    assert launches(report) == len(breaks(report)) == 1


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda x: x + 300, OverflowError),
        (lambda x: x + x[1:], ValueError),
        (lambda x: x**-1, ValueError),
        (lambda x: x ** (x - 3), ValueError),
        (lambda x: -(x > 1), TypeError),
        (lambda x: (x / 2) & 1, TypeError),
        (lambda x: x + "a", TypeError),
        (lambda x: x[9], IndexError),
        (lambda x: (x + 1)[1, :], IndexError),
        (lambda x: (x + 1)[::0], ValueError),
        (lambda x: (x + 1)[:1.5], TypeError),
        (lambda x: operator.itruediv(x, 2), TypeError),
        (lambda x: operator.iadd(x, x[:, None]), ValueError),
        (lambda x: operator.setitem(x, slice(2), x), ValueError),
        (lambda x: operator.setitem(x, ..., 300), OverflowError),
        (lambda x: operator.setitem(x, 0, float("nan")), ValueError),
        (lambda x: operator.iadd(xp.broadcast_to(x, (2, 6)), 1), ValueError),
        (lambda x: x.astype("nonsense"), TypeError),
        (lambda x: x.astype(float, device="cpu"), TypeError),
        (lambda x: xp.logical_and(x, 2**63), OverflowError),
        (lambda x: xp.asarray(x, dtype=xp.float32, copy=False), ValueError),
        (lambda x: bool(x + 1), ValueError),
        (lambda x: x.nonsense, AttributeError),
        (lambda x: {x: 1}, TypeError),
    ],
)
def test_errors_are_numpy_s_and_earlier_writes_stand(function, error):
    def program(x, log):
        log += 1
        function(x)
        log += 1

    messages = []
    for run in (program, prismo.fuse(program, min_size=0)):
        x, log = np.arange(6, dtype="int8"), np.zeros(2)
        with pytest.raises(error) as caught:
            run(x, log)
        messages.append(str(caught.value))
        assert (x.tolist(), log.tolist()) == (list(range(6)), [1, 1])
    assert messages[0] == messages[1] or "unhashable" in messages[1]


def test_an_integer_beyond_the_dtype_still_compares():
    compare(lambda x: (x < 300, x == -1, x > -(2**70)), lambda: [edge_values("uint8")])


def test_an_integer_that_no_double_holds_is_rounded_as_in_numpy():
    large = 2**60 + 2**36 + 1
    compare(lambda x: (xp.where(x > 2, x, large), x * large), lambda: [np.ones(2, "float32")])


def test_any_byte_in_a_boolean_array_is_true():
    def logic(flags):
        return ~flags, flags + 0, flags & (flags == 1)

    assert not breaks(compare(logic, lambda: [np.arange(0, 256, 5, dtype="u1").view(bool)]))
