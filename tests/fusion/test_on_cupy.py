"""Fusion on CuPy. What the simulated device runs is compiled by NVRTC as well."""

import re

import numpy as np
import pytest

import prismo
from prismo._fusion.emit import cuda_source
from prismo._fusion.ir.graph import Graph
from prismo._fusion.ir.maps import packed
from prismo._fusion.plan.plans import plan
from prismo._fusion.targets import target_for

import simulated_cuda
from fusing import (
    BINARY,
    TRANSCENDENTAL,
    UNARY,
    assert_identical,
    breaks,
    compare,
    defined,
    edge_pairs,
    explained,
    launches,
    normal_pairs,
)
from gpus import check_with_nvrtc, instructions, need_cupy
from support import ROOT, bound, quietly, run_python, sample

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


def test_a_new_size_is_the_same_kernel_and_so_are_contiguous_axes():
    from prismo._fusion.targets.cuda import launcher

    launcher._compiled.cache_clear()
    for shape in [(30,), (701,), (2, 3, 4, 2, 3)]:
        assert launches(check(lambda xp, x: [x * 2 + 1], sample(shape, "int32"))) == 1
    assert launcher._compiled.cache_info().misses == 1


def test_a_contiguous_chain_has_wide_loads_and_few_instructions(activity):
    x, y = cp.asarray(sample(4099, "float32")), cp.asarray(sample(4099, "float32", 1))
    prismo.fuse(lambda a, x, y: a * x + y, min_size=0)(2.5, x, y)
    (launch,) = activity.launches
    found = instructions(launch)
    assert launch.grid[0] * launch.block[0] < 4099 / 3
    # A thread takes four elements, and this counts the code for the last three too.
    assert len(found) <= 12 * 4
    assert (found.count("ld.global.v4.f32"), found.count("st.global.v4.f32")) == (2, 1)


def test_a_stencil_has_32_bit_indices_and_no_division(activity):
    def step(u, v):
        u[1:, :, 1:] += v[1:, :, 1:] - v[:-1, :, :-1]

    prismo.fuse(step, min_size=0)(*(cp.asarray(sample((5, 6, 70), "f4", n)) for n in range(2)))
    (launch,) = activity.launches
    assert not [x for x in instructions(launch) if re.match(r"div|rem|(mul|mad)\.lo\..64", x)]


@pytest.mark.parametrize("start", [0, 1, 2, 4])
def test_wide_loads_are_only_for_aligned_arrays(start):
    def f(xp, x):
        x[start:] = x[start:] * 2 + 1
        return []

    assert ("Pack<" in check(f, sample(99, "float32")).partition("definitions")[0]) == (
        not start % 4
    )


def test_indices_past_32_bits():
    graph = Graph(target_for(cp.ndarray).traits)
    x = graph.load(graph.buffer(packed(np.dtype("int8"), (2**31 + 5,))))
    (batch,) = plan(graph, [graph.compute("negative", x)], ((0, 0),), (), {}).batches
    assert cuda_source.body_of(batch.kernels, True).index_type == "i64"


PICKS = np.array([[2, -1], [0, 2]])
MAPS = [
    lambda xp, y: xp.moveaxis(y, 0, -1)[::-1],
    lambda xp, y: y.transpose(1, 0, 2).reshape(-1),
    lambda xp, y: y.ravel(),
    lambda xp, y: y[:, :, ::2].flatten(),
    lambda xp, y: xp.roll(y, (1, -2), (0, 2)),
    lambda xp, y: xp.stack([y[0], y[1] * 2], axis=-1),
    lambda xp, y: xp.concat([y.T, y.T], axis=1),
    lambda xp, y: xp.pad(y, 2, "reflect"),
    lambda xp, y: xp.outer(y[0], y[1, 1]),
    lambda xp, y: xp.subtract.outer(y[0, 0], y[1]),
    lambda xp, y: xp.add.reduce(y, 1) + xp.linalg.vector_norm(y, ord=1, axis=1),
    lambda xp, y: xp.zeros_like(y) + xp.arange(3, 33, 7) + xp.linspace(0, 1, 5),
]


@pytest.mark.parametrize("function", MAPS)
def test_index_maps_and_whether_they_are_views(function):
    def f(xp, x):
        y = x * 2
        z = function(prismo.namespace("numpy" if xp is host else "cupy"), y)
        z += 1
        return [y, z]

    check(f, sample((3, 4, 5), "float64"))


def test_gathers_wrap_around_and_masks_do_not_wait(activity):
    def f(x, picks):
        x[x > 2] = 0
        low = x < 0
        x[low] = x[low] * 2
        return x[picks * 3], x[:, picks], cp.sum(x[x > 1]), x[x > 1].mean(), cp.take(x, picks - 90)

    given, plain = ([cp.asarray(sample((4, 9), "float32")), cp.asarray(PICKS)] for _ in range(2))
    actual, report = explained(f, *given)
    assert (breaks(report), activity.waits) == ([], [])
    assert_identical([*actual, *given], [*f(*plain), *plain], ulps=2)


def test_an_element_is_a_view_as_in_cupy():
    def f(x):
        y = x + 1
        first, corner = y[0, 0], x[1, 1]
        y *= 2
        x -= 3
        return first, corner, first + corner

    assert not breaks(compare(f, lambda: [cp.asarray(sample((3, 4), "float32"))]))


def test_complex_division_powers_and_moduli(gpu):
    def f(z, w):
        return z / w, gpu.divide(z, w), gpu.pow(z, 3), gpu.reciprocal(w), abs(z), gpu.exp(z)

    z, w = (cp.asarray(sample(40, "complex64", n) + 0.125) for n in range(2))
    actual, report = explained(f, z, w)
    assert not breaks(report)
    for found, expected in zip(actual, f(z, w), strict=True):
        np.testing.assert_allclose(found.get(), expected.get(), rtol=1e-6)


def test_a_kernel_that_does_not_compile_gives_way_to_cupy(monkeypatch):
    from prismo._fusion.targets import interpreting
    from prismo._fusion.targets.cuda import launcher

    def refuse(*args):
        raise cp.cuda.compiler.CompileException("no", "", "", (), "nvrtc")

    def f(x, picks):
        return cp.sum(cp.roll(x, 3) * x), x[picks] + 1

    monkeypatch.setattr(launcher, "_compiled", lambda source: refuse)
    given = cp.asarray(sample(70_000, "int32")), cp.asarray(PICKS)
    with pytest.warns(RuntimeWarning, match="runs eagerly"):
        actual = prismo.fuse(f, min_size=0)(*given)
    interpreting._warned.clear()
    assert_identical(actual, f(*given))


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
    assert launches(report) > 1
    assert len(breaks(report)) == 2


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
    from prismo._fusion.targets.cuda import launcher

    given = []
    x = cp.ones(3)
    monkeypatch.setattr(cp.cuda.runtime, "is_hip", is_hip)
    monkeypatch.setattr(launcher, "_compiled", launcher._compiled.__wrapped__)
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


@pytest.mark.usefixtures("activity")
def test_the_benchmark_counts_and_gives_no_time():
    done = run_python(ROOT / "tests" / "benchmarks" / "gpu.py", "cuda", timeout=300)
    counts = dict(re.findall(r"^(\w+) +prismo +(\d+) +0 ", done.stdout, re.MULTILINE))
    assert list(map(int, counts.values())) == [1, 1, 2, 1, 2, 1], done.stdout
    assert "of copy" not in done.stdout


@pytest.mark.parametrize(
    "source",
    [
        "xp.astype(x.T, xp.float64).strides",
        "(x * 2 + 1).T.astype('int32').strides",
        "xp.asarray(xp.broadcast_to(x[0], x.shape), copy=True).strides",
        "xp.tile(x.T, (1, 1)).strides",
        "cp.clip(x * 2, None, np.nan).tolist()",
        "(x * 2).clip(x * np.nan, 1).tolist()",
        "x.astype('uint8').clip(0, 256).tolist()",
        "cp.pad(x.astype('uint8'), 1, constant_values=300).tolist()",
        "cp.maximum.reduce(x * 2).tolist()",
        "xp.add.reduce(x * 2).tolist()",
        "(2 ** x.astype('int32')).tolist()",
    ],
)
def test_where_cupy_departs_from_numpy_a_fused_call_does_too(gpu, source):
    def outcome(function):
        try:
            return repr(function(gpu.asarray(sample((3, 4), "float32"))))
        except (OverflowError, NotImplementedError) as error:
            return type(error)

    for xp in (gpu, bound(gpu)):
        plain = defined(f"def f(x):\n    return {source}\n", "f", {"xp": xp, "cp": cp, "np": np})
        assert outcome(prismo.fuse(plain, min_size=0)) == outcome(plain)


def test_an_integer_power_does_not_wait(gpu, activity):
    x = gpu.arange(12, dtype=gpu.int32)
    prismo.fuse(lambda x: (x + 1) ** (x % 3), min_size=0)(x)
    assert not activity.waits
