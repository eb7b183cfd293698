"""Fusion on CuPy. What the simulated device runs is compiled by NVRTC as well."""

import numpy as np
import pytest

import prismo

import simulated_cuda
from fusing import (
    BINARY,
    TRANSCENDENTAL,
    UNARY,
    assert_identical,
    breaks,
    edge_pairs,
    explained,
    launches,
    normal_pairs,
)
from gpus import check_with_nvrtc, need_cupy
from support import quietly, sample

cp = need_cupy()
host = prismo.namespace("numpy")


@pytest.fixture(autouse=True)
def _kernels_suit_nvrtc(gpu):
    with simulated_cuda.watch() as activity:
        yield
    check_with_nvrtc(launch for launch in activity.launches if launch.name == "kernel")


def check(function, *values, ulps=0, reference=None):
    """A fused call on the device, against an eager one on NumPy."""
    given, plain = [prismo.transfer(x, "cupy") for x in values], [x.copy() for x in values]
    expected = quietly(reference or function, host, *plain)
    actual, report = explained(lambda *xs: function(prismo.namespace_of(*xs), *xs), *given)
    assert not breaks(report)
    assert all(type(x) is cp.ndarray for x in actual)
    assert_identical(
        [prismo.to_numpy(x) for x in (*actual, *given)], [*expected, *plain], ulps=ulps
    )
    return report


def functions(names):
    return lambda xp, a, b: [getattr(xp, name)(*(a, b)[: 1 + (name in BINARY)]) for name in names]


FLOAT_ONLY = {*TRANSCENDENTAL, "copysign", "divide", "logaddexp", "nextafter", "reciprocal"}
FLOAT_ONLY |= {"signbit", "sqrt"}


@pytest.mark.parametrize("dtype", ["int8", "uint64"])
def test_integer_functions(dtype):
    names = sorted((UNARY | BINARY) - FLOAT_ONLY - {"imag"})
    check(functions(names), *edge_pairs(dtype))
    check(lambda xp, a, b: [a**3, xp.clip(a, 1, 5), xp.astype(a, xp.bool)], *edge_pairs(dtype))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_real_functions(dtype):
    exact = sorted(name for name in UNARY | BINARY if "bitwise" not in name and name != "imag")
    special = {*TRANSCENDENTAL, "logaddexp", "floor_divide", "maximum", "minimum", "nextafter"}
    check(functions([name for name in exact if name not in special]), *normal_pairs(dtype))
    a, b = np.linspace([1.1, 0.3], [3, 2], 50, dtype=dtype).T
    inside = ["acos", "asin", "atanh"]
    check(functions(sorted(special - set(inside))), a.copy(), b.copy(), ulps=4)
    check(functions(inside), a / 4, b.copy(), ulps=4)


def test_division_follows_cupy_s_operators_and_the_namespace_s_functions():
    a, b = np.array([[1, 1, np.inf, -1, 7], [0.1, np.inf, 2, np.inf, -2]])

    def expected(xp, a, b):
        return [np.floor(a / b), np.array([9, 0, np.inf, -0.0, -4]), a % b, a[4:] % b[4:]]

    def divide(xp, a, b):
        return [a // b, xp.floor_divide(a, b), xp.remainder(a, b), a[4:] % b[4:]]

    check(divide, a, b, reference=expected)


def test_booleans_complex_numbers_casts_and_scalars():
    def f(xp, z, x, flag):
        w = xp.where(flag & ~(x > 1), xp.conj(z) * z - 2j, z + np.float32(0.5))
        casts = [xp.astype(x, dtype) for dtype in (xp.int16, xp.complex128, xp.bool)]
        return [w, xp.real(w) * xp.imag(w), *casts, xp.clip(x**2, 0.25, 4), flag + flag]

    check(f, sample(9, "complex64"), sample(9, "float32"), sample(9, "bool"))


def test_stencils_strides_broadcasting_and_overlap():
    def f(xp, u, v, row):
        u[1:-1, :, 1:] -= 0.5 * (v[2:, :, 1:] - v[:-2, ::-1, :-1]) * row[1:]
        v[1:] += v[:-1]
        v[0, 0, 0] = 3
        return [(u.T * 2)[::2]]

    shape = (5, 6, 70)
    report = check(f, sample(shape, "f4"), sample(shape, "f4", 1), sample(70, "f4", 2))
    assert "__global__" in report


def test_a_new_size_or_number_of_axes_is_the_same_kernel():
    from prismo._fusion.targets import on_cupy

    on_cupy._compiled.cache_clear()
    for shape in [(3,), (700,), (2, 3, 4, 2, 3)]:
        report = check(lambda xp, x: [x.T[::-1] * 2 + 1], sample(shape, "int32"))
        assert launches(report) == 1
    assert on_cupy._compiled.cache_info().misses == 1


def test_cupy_s_own_ufuncs_and_array_namespace_are_recorded():
    import array_api_compat

    def f(xp, x):
        own = np if xp is host else cp
        own.multiply(x, 2, out=x)
        return [array_api_compat.array_namespace(x).clip(own.abs(xp.asarray(x)), 1, 2)]

    assert launches(check(f, sample(9, "float32"))) == 1


def test_fusion_goes_on_around_breaks(gpu):
    xp = gpu
    outside = xp.ones(9, dtype=xp.float32)

    def f(x):
        x *= 2
        y = x - xp.max(x) + outside * x
        return xp.sort(y * y) + cp.sum(y) + y[y > 0].size

    x = sample(9, "float32")
    actual, report = explained(f, xp.asarray(x))
    assert_identical(actual, f(xp.asarray(x)))
    assert launches(report) > 2


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16"])
def test_bfloat16_loops_do_not_get_in_the_way(activity, dtype):
    assert any("E" in loop for loop in cp.add.types), "ml_dtypes is not installed"
    values = sample(9, dtype)
    x = cp.asarray(values)
    result = prismo.fuse(lambda x: (x + 2) * x, min_size=0)(x)
    assert [launch.name for launch in activity.launches] == ["kernel"]
    assert_identical(result.get(), (values + 2) * values)


def test_repaired_functions_keep_their_repairs_and_still_fuse_for_reals(gpu):
    tan, expm1, divide = gpu.tan, gpu.expm1, gpu.divide
    z = gpu.asarray([1e-8, np.inf], dtype=gpu.complex64)
    for f in (lambda z: [tan(z), expm1(z)], lambda z: [gpu.tan(z), gpu.divide(1, z)]):
        assert_identical(prismo.fuse(f, min_size=0)(z), f(z))
    _, report = explained(lambda x: gpu.pow(divide(tan(x), 3), 2), gpu.ones(5))
    assert (launches(report), breaks(report)) == (1, [])


@pytest.mark.parametrize(
    ("is_hip", "option"), [(False, "--fmad=false"), (True, "-ffp-contract=off")]
)
def test_each_compiler_is_told_in_its_own_words_to_round_products(monkeypatch, is_hip, option):
    from prismo._fusion.targets import on_cupy

    given = []
    x = cp.ones(3)
    monkeypatch.setattr(cp.cuda.runtime, "is_hip", is_hip)
    monkeypatch.setattr(on_cupy, "_compiled", on_cupy._compiled.__wrapped__)
    monkeypatch.setattr(cp, "RawKernel", lambda *_, options: lambda *_: given.append(options))
    prismo.fuse(lambda x: x * x + x, min_size=0)(x)
    assert given == [(option,)]


def test_cupy_s_own_functions_get_real_arrays():
    def f(x):
        y = x * 2 + 1
        assert cp.get_array_module(y) is cp
        return cp.stack([y, x + 1]), cp.concatenate((x, y * y))

    x = cp.asarray(sample(9, "float32"))
    actual, report = explained(f, x)
    assert_identical(actual, f(x))
    assert launches(report) >= 1
