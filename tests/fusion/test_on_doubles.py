"""The MLX namespace's doubles get the CPU's kernels, and the answers that it gives eagerly."""

import threading
import tracemalloc
import warnings
from importlib import import_module

import numpy as np
import pytest

import prismo

import chain_programs
import whole_programs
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
    need_compiler,
)
from support import namespace_or_skip, sample
from workloads import softmax, yee

xp = namespace_or_skip("mlx")
mx = pytest.importorskip("mlx.core")
host_route = import_module("prismo.namespaces.mlx._core._host_route")


@pytest.fixture(autouse=True)
def _compiler(uncompiled):
    need_compiler()


def arrays(*dtypes, shape=(5, 7)):
    return lambda: [xp.asarray(sample(shape, dtype, seed)) for seed, dtype in enumerate(dtypes)]


def function(body, parameters):
    lines = "".join(f"\n    {line}" for line in body.split("; "))
    return defined(f"def f({parameters}):{lines}", "f", {"xp": xp, "np": np, "prismo": prismo})


def is_in_c(report):
    return launches(report) >= 1 and "void kernel(" in report


@pytest.mark.parametrize("seed", range(6))
def test_compiled_chains(seed):
    shape, dtype = [(41,), (7, 37), (4, 5, 6)][seed % 3], "float64"
    report = chain_programs.check(xp, chain_programs.Program(seed, shape, 5), seed, shape, dtype)
    assert is_in_c(report)
    assert not breaks(report)


@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize("with_breaks", [False, True])
def test_plans_of_chains(with_breaks):
    for seed in range(120):
        shape = [(9,), (5, 6), (3, 4, 5)][seed // 6 % 3]
        program = chain_programs.Program(seed, shape, 9, with_breaks=with_breaks)
        report = chain_programs.check(xp, program, seed, shape, "float64")
        assert is_in_c(report)
        assert not breaks(report)


@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize("singles", ["b", "c", "ab"])
def test_chains_that_mix_precisions(singles):
    for seed in range(60):
        shape = [(9,), (5, 6), (3, 4, 5)][seed // 6 % 3]
        program = chain_programs.Program(seed, shape, 7)

        def given(seed=seed, shape=shape):
            both = (chain_programs.arguments(xp, seed, shape, dtype) for dtype in ("f8", "f4"))
            return [pair[name in singles] for name, *pair in zip("abc", *both, strict=True)]

        assert launches(compare(program.function, given)) >= 1, program.source


@pytest.mark.parametrize("seed", range(6))
def test_compiled_whole_programs(seed):
    shape = whole_programs.SHAPES[seed % 5]
    assert is_in_c(whole_programs.check(xp, seed, shape, "float64", 3, library=xp))


@pytest.mark.usefixtures("interpreted")
def test_plans_of_whole_programs():
    for seed in range(120):
        shape = whole_programs.SHAPES[seed % 5]
        program = whole_programs.Program(seed, shape, "float64", 5, library=xp)

        def given(seed=seed, shape=shape):  # Whole numbers have one sum, in any order.
            return chain_programs.arguments(xp, seed, shape, "float64")

        assert is_in_c(compare(program.function, given)), program.source


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_every_function(dtype):
    a, b = map(xp.asarray, edge_pairs(dtype))
    names = sorted(UNARY | BINARY)
    if dtype == "complex128":
        names = "add subtract negative conj real imag equal not_equal".split()
    names = [name for name in names if "bitwise" not in name]

    def every(a, b):
        return [getattr(xp, name)(*(a, b)[: 1 + (name in BINARY)]) for name in names]

    actual, report = explained(every, a, b)
    assert is_in_c(report)
    assert not breaks(report)
    for name, found, expected in zip(names, actual, every(a, b), strict=True):
        is_rough = name in (*TRANSCENDENTAL, "pow", "logaddexp", "hypot")
        assert_identical(found, expected, ulps=4 * is_rough, label=name)


@pytest.mark.parametrize("exponent", [0.5, 2, -1, 1, 0, np.float32(0.5)])
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_powers_take_no_shortcut_that_the_namespace_does_not(dtype, exponent):
    values = np.array([-0.0, 0, np.inf, -np.inf, np.nan, 4, 0.25], dtype)
    compare(lambda x: (x**exponent, xp.pow(x, exponent)), lambda: [xp.asarray(values)])


@pytest.mark.usefixtures("interpreted")
def test_floor_division_by_infinity_without_a_compiler():
    compare(lambda a, b: a // b, lambda: list(map(xp.asarray, edge_pairs("float64"))))


ONE_KERNEL = [
    "return xp.where((d > 0) & ~(d > 1) | m, d, -d)",
    "return s * d + i",
    "return d * 2 > s",
    "return xp.astype(s, xp.float64) * 0.1 + d",
    "return xp.astype(d * 0.1, xp.float32)",
    "return xp.where(d > 0, 1, -1) * d",
    "return xp.where(d > 0, 0.1, 0.2) * d",
    "return xp.sum(d > 0)",
    "return xp.full(d.shape, 0.1, dtype=xp.float64) * s.T.T",
    "d[d > 0] = 0.1",
    "d[m] = d[m] * 0.1",
    "d[1:] += s[:-1] * d[1:]",
    "d[...] = i[::-1]",
    "return d.T * s.T + i[:1].T",
]


@pytest.mark.parametrize("body", ONE_KERNEL)
def test_arrays_that_mlx_holds_take_part(body):
    report = compare(function(body, "d, s, i, m"), arrays("float64", "float32", "int32", "bool"))
    assert is_in_c(report)
    assert (launches(report), breaks(report)) == (1, [])


MIXED = [
    "s += d * 2; d += s * 3; i[...] = d; m &= d > 0",
    "e = d * 2; t = s * 3 + 1; s[0] = 7; return e + t, t * s",
    "e = d + s; s += 1; i *= 2; return e * i",
    "k = d > 0; return k * 0.1, k / 3, xp.mean(k), k + i, k << 1, xp.sqrt(k)",
    "k = d.T > 0; k[0] = True; v = k.reshape(-1); v[1] = False; return k, v, k * d.T",
    "box = [d > 0]; box[0] ^= m; return box[0] * d, box[0][1:], box",
    "box = [xp.astype(d * 3, xp.int8)]; return d * box[0][::-1] + box[0][0], box",
    "t = xp.astype(d, xp.float32); return t * t + s, xp.exp(t) * d",
    "k = (d > 0).T; return d.T[k], s.T[k], i.T[k], xp.mean(d.T[k])",
    "return d[xp.argmax(d, axis=0)], xp.take(d + 1, xp.argmin(d, axis=1) % 5, axis=0)",
    "return xp.concat([s, d + 1, i]), xp.stack([s.T, d.T]), xp.vecdot(i, xp.round(d))",
    "z = s + 1j * s; return z.imag * d, z.real[1:] - d[1:], s.view(xp.int32) + d",
    "h = xp.astype(d + 1, xp.float16); return h * d, h * 2",
    "return xp.zeros_like(d + 1, dtype=xp.int8) + i, xp.ones_like(s, dtype=xp.float64) / 3",
    "big = xp.astype(i, xp.int64) + 2**60; return big > d + 2.0**60, big == d * 0 + 2.0**60",
    "return d * np.arange(7), np.arange(7.0) * (d + 1), np.sin(d + 1), (d + 1) * [1] ",
    "xp.add(d, 1, out=s); xp.multiply(s, i, out=d); xp.less(d, s, out=m); xp.add(d, s, out=d)",
]


@pytest.mark.parametrize("body", MIXED)
def test_work_passes_between_the_two_kinds_of_kernel(body):
    given = arrays("float64", "float32", "int32", "bool")
    assert is_in_c(compare(function(body, "d, s, i, m"), given))


def test_single_precision_is_still_mlx_s_work():
    report = compare(lambda d, s: (d * 2 + 1, xp.exp(s) * 2 + 1), arrays("float64", "float32"))
    assert (launches(report), breaks(report)) == (2, [])
    assert is_in_c(report)
    assert "@mx.compile" in report


def test_a_view_keeps_the_values_of_an_array_that_is_dropped():
    def f(d):
        box = [d * 2]
        part, flat = box[0][1:], xp.reshape(box.pop(), (-1,))
        d += 1
        flat[-1] = 9
        return part

    assert is_in_c(compare(f, arrays("float64")))


def with_fixed_views(u):
    for _ in range(40):
        u = u.copy()
        u[1:-1] += u[2:] - u[:-2]
    return u


def with_varying_views(u, n=1):
    for _ in range(40):
        u = u.copy()
        u[n:-n] += u[2 * n :] - u[: -2 * n]
    return u


def through_views_alone(u, n=0):
    for _ in range(40):
        u = xp.empty_like(old := u)[n:]
        u[n:] = old[n:] + 1
    return u


@pytest.mark.parametrize("f", [with_fixed_views, with_varying_views, through_views_alone])
def test_dropped_arrays_do_not_pile_up(f):
    steps = prismo.fuse(f)
    u = xp.asarray(np.zeros(100_000))
    assert is_in_c(steps.explain(u))
    tracemalloc.start()
    try:
        steps(u)
        assert tracemalloc.get_traced_memory()[1] < 8 * u.nbytes
    finally:
        tracemalloc.stop()


def test_time_steps_at_the_default_size():
    fused, plain = (arrays(*["float64"] * 6, shape=(30, 31, 32))() for _ in range(2))
    step = prismo.fuse(yee)
    for _ in range(3):
        report = step.explain(xp, *fused)
        yee(xp, *plain)
        assert is_in_c(report)
        assert not breaks(report)
    assert_identical(fused, plain)


def test_reductions():
    def f(d):
        return softmax(xp, d), xp.var(d * 2, axis=0), d.mean(), xp.linalg.vector_norm(d + 1, axis=1)

    report = compare(f, arrays("float64", shape=(30, 40)), ulps=8)
    assert is_in_c(report)
    assert not breaks(report)


def test_any_thread_gets_kernels():
    reports = []
    thread = threading.Thread(
        target=lambda: reports.append(compare(lambda d: d * 2 + 1 > 0, arrays("float64")))
    )
    thread.start(), thread.join()
    assert is_in_c(reports[0])


def outcome(call, given):
    """What a call raises and warns of, and what it leaves in its arguments."""
    with warnings.catch_warnings(record=True, action="always") as seen:
        try:
            call(*given)
            error = None
        except Exception as raised:
            error = type(raised), str(raised)
    warned = [(x.category, str(x.message)) for x in seen]
    return error, warned, [prismo.to_numpy(x).tobytes() for x in given]


MISTAKES = [
    "i += d",
    "d += 1j * d",
    "d[:2] = d * 2",
    "xp.broadcast_to(d[0] + 1, d.shape)[...] = 0",
    "d[xp.asarray([9])] + 1",
    "(d + 1) & 1",
    "(d + 1)[9]",
    "d[...] = d * 1j",
    "d /= 0",
    "xp.log(-abs(d)) * 1e308 * 1e308",
    "xp.mean(d[d > 1e9])",
    "xp.var(d + 1, correction=99)",
    "-(d > 0)",
]


@pytest.mark.parametrize("mistake", MISTAKES)
def test_errors_and_warnings_are_the_same(mistake):
    f, given = function(f"d += 1; {mistake}; d += 1", "d, i"), arrays("float64", "int32")
    assert outcome(prismo.fuse(f, min_size=0), given()) == outcome(f, given())


FIRST_USES = [
    "d += 1",
    "d[1:] = 0",
    "d[n:] = d[:-n] * 2",
    "s * d",
    "d.T * s.T + 1",
    "xp.sum(d)",
    "d[xp.asarray([0, 1])]",
    "xp.take(d, xp.asarray([0, 1]), axis=0)",
    "xp.astype(s, xp.float64)",
    "xp.astype(d, xp.float64, copy=False)",
    "xp.ones(9, dtype=xp.float64)",
    "xp.real(d)",
]


@pytest.mark.parametrize("use", FIRST_USES)
def test_the_host_can_be_forbidden(use):
    f = function(f"n = 1; s += 1; {use}; s += 1", "d, s")
    fused, given = prismo.fuse(f, min_size=0), [arrays("float64", "float32")() for _ in range(3)]
    fused(*given[0])
    with prismo.no_host_fallback():
        assert outcome(fused, given[1]) == outcome(f, given[2])


def test_the_host_can_be_forbidden_inside_the_function():
    def f(d):
        e = d * 2
        d += 1
        with prismo.no_host_fallback():
            d += e

    error, *_ = found = outcome(prismo.fuse(f, min_size=0), arrays("float64")())
    assert error[0] is prismo.HostFallbackError
    assert found == outcome(f, arrays("float64")())


@pytest.mark.parametrize("use", FIRST_USES)
def test_on_a_gpu_the_first_use_gives_the_warning(use, monkeypatch):
    f = function(f"n = 1; {use}; d *= d + 1", "d, s")
    fused, given = prismo.fuse(f, min_size=0), [arrays("float64", "float32")() for _ in range(3)]
    fused(*given[0])
    monkeypatch.setattr(host_route._engine, "DEVICE", prismo.Device.MPS)
    monkeypatch.setenv("PRISMO_METAL_KERNELS", "0")
    monkeypatch.setattr(host_route, "_warned", False)
    expected = outcome(f, given[1])
    assert [category for category, _ in expected[1]] == [prismo.HostFallbackWarning]
    host_route._warned, reports = False, []
    assert outcome(lambda *args: reports.append(fused.explain(*args)), given[2]) == expected
    assert is_in_c(reports[0])


@pytest.mark.parametrize("use", ["d[n:] = d[:-n] * 2", "d.T * s.T + 1", "d[1:] = 0"])
def test_a_filter_can_make_that_warning_an_error(use, monkeypatch):
    f = prismo.fuse(function(f"n = 1; {use}", "d, s"), min_size=0)
    f(*(given := arrays("float64", "float32")()))
    monkeypatch.setattr(host_route._engine, "DEVICE", prismo.Device.MPS)
    monkeypatch.setattr(host_route, "_warned", False)
    with warnings.catch_warnings(action="error"), pytest.raises(prismo.HostFallbackWarning):
        f(*given)


def test_a_gradient_is_not_silently_cut():
    d = xp.asarray(np.ones(2))
    f = prismo.fuse(lambda x: xp.astype(x * d, xp.float32), min_size=0)
    with pytest.raises(prismo.HostFallbackError, match="cannot follow"):
        mx.grad(lambda x: prismo.native(xp.sum(f(xp.asarray(x)))))(mx.ones(2))
