"""prismo's Metal kernels: their formulas, when they are used, and what happens if they fail."""

import warnings

import numpy as np
import pytest

import prismo
from prismo._tools import checks

import chain_programs
import whole_programs
from fusing import (
    BINARY,
    TRANSCENDENTAL,
    UNARY,
    assert_identical,
    breaks,
    compare,
    edge_pairs,
    explained,
    launches,
    normal_pairs,
)
from support import assert_same, namespace_or_skip, sample
from workloads import softmax, squares, wave, yee

xp = namespace_or_skip("mlx")
mx = pytest.importorskip("mlx.core")
simulated_metal = pytest.importorskip("simulated_metal")
custom = simulated_metal.custom
host = prismo.namespace("numpy")
both_compilers = pytest.mark.parametrize("metal", ["g++", "clang++"], indirect=True)


def fields(shape=(9, 10, 37), count=6):
    return [xp.asarray(sample(shape, "float32", n)) for n in range(count)]


@both_compilers
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int64", "uint64", "float32"])
def test_every_formula(metal, dtype):
    values = normal_pairs(dtype) if dtype == "float32" else edge_pairs(dtype)
    a, b = map(xp.asarray, values)
    names = []
    for name in sorted(UNARY | BINARY - {"pow"}):
        try:
            getattr(xp, name)(*(a, b)[: 1 + (name in BINARY)])
        except TypeError:
            continue
        names += [name] * ("shift" not in name)

    def every(a, b):
        return [getattr(xp, name)(*(a, b)[: 1 + (name in BINARY)]) for name in names]

    actual, report = explained(every, a, b)
    assert not breaks(report)
    assert metal[1]
    for name, found, expected in zip(names, actual, every(a, b), strict=True):
        if name in (*TRANSCENDENTAL, "logaddexp"):
            assert_same(found, prismo.to_numpy(expected), rtol=3e-6, atol=1e-7 * (name[:2] != "ex"))
        elif name in ("maximum", "minimum"):  # Either zero will do.
            assert_same(found, prismo.to_numpy(expected))
        else:
            assert_identical(found, expected, label=name)


@both_compilers
def test_the_functions_that_metal_lacks_are_accurate(metal):
    def f(xp, x, y):
        return xp.expm1(x), xp.log1p(x), xp.hypot(x, y), xp.nextafter(x, y), xp.pow(xp.abs(x), y)

    x, y = normal_pairs("float32")
    actual, _ = explained(f, xp, xp.asarray(x), xp.asarray(y))
    with np.errstate(all="ignore"):
        assert_same(actual, f(host, x, y), rtol=5e-7, atol=1e-37)


@both_compilers
def test_complex_numbers(metal):
    def f(xp, z, w):
        return z * w - 2j, z / w, xp.abs(z), xp.exp(z), xp.sum(xp.conj(z) * w), xp.real(z + w)

    z, w = (sample(40, "complex64", n) + 0.125 for n in range(2))
    actual, report = explained(f, xp, xp.asarray(z), xp.asarray(w))
    assert not breaks(report)
    assert_same(actual, f(host, z, w), rtol=1e-6)


@pytest.mark.parametrize("metal", ["clang++"], indirect=True)
@pytest.mark.parametrize("seed", range(20, 30))
def test_random_programs_built_by_clang(metal, seed):
    shape, dtype = whole_programs.SHAPES[seed % 5], ["int16", "int64"][seed % 2]
    whole_programs.check(xp, seed, shape, dtype, 4, is_standard=True)
    chain_programs.check(xp, chain_programs.Program(seed, shape, 6), seed, shape, "float32")
    assert metal[1]


@pytest.mark.parametrize(
    ("function", "count", "kernels"), [(yee, 6, 2), (softmax, 1, 1), (squares, 1, 1)]
)
def test_the_graph_holds_nothing_but_the_kernels(metal, function, count, kernels):
    fused, given = prismo.fuse(function, min_size=0), fields(count=count)
    fused(xp, *given)
    prismo.synchronize()
    metal[1].clear()
    result = fused(xp, *given)
    made = [x._mlx() for x in (result if function is yee else [result])]
    assert len(metal[1]) == kernels
    found = {*simulated_metal.operations(made), *(op for x in metal[1] for op in x.feeds)}
    assert found <= {"CustomKernel"}


def test_a_shallow_chain_and_a_small_write_stay_with_mlx_and_a_deep_chain_does_not(metal):
    def small_write(xp, x):
        x[0] = x[1] * 2

    def deep(xp, x):
        for _ in range(8):
            x = x * 0.5 + 1
        return x

    for function, count, is_own in [(wave, 3, False), (small_write, 1, False), (deep, 1, True)]:
        _, report = explained(function, xp, *fields(count=count))
        assert (launches(report), "@mx.compile" not in report) == (1, is_own)


@pytest.mark.parametrize(
    "key", [np.s_[::2], np.s_[1:, ::-1], np.s_[:, 1::3, 2:], np.s_[3], np.s_[..., ::11], np.s_[...]]
)
def test_a_write_leaves_the_rest_of_its_base(metal, key):
    def f(x, y):
        view = x[key]
        view[...] = xp.roll(y[key], 1, axis=0) + view
        flat = xp.reshape(y, (-1,))[100:-7]
        flat += xp.max(flat)

    assert not breaks(compare(f, lambda: fields(count=2)))


@pytest.mark.parametrize("transform", [mx.grad, mx.vmap])
def test_transformations_keep_mlx_s_operations(metal, transform):
    reports = []

    def loss(raw, fuse):
        x = xp.asarray(raw)
        if not fuse:
            return prismo.native(squares(xp, softmax(xp, x)))
        result, report = explained(lambda x: squares(xp, softmax(xp, x)), x)
        reports.append(report)
        prismo.random.bits(9, seed=0, xp=xp)
        return prismo.native(result)

    raw = mx.array(sample((4, 30), "float32"))
    actual, expected = (transform(lambda x, f=fuse: loss(x, f))(raw) for fuse in (True, False))
    assert_same(actual, prismo.to_numpy(expected), rtol=1e-5, atol=1e-7)
    assert not metal[1]
    assert "cannot follow" in reports[0]
    assert "runs on prismo's Metal kernels" in explained(squares, xp, *fields(count=1))[1]


def everything():
    given = fields()
    stepped, report = explained(yee, xp, *given)
    rest = explained(softmax, xp, given[0])[0], prismo.random.uniform(50, seed=1, xp=xp)
    return (*stepped, *rest), report


def expected_of_everything():
    stepped = yee(host, *map(np.array, fields()))
    return (*stepped, softmax(host, stepped[0]), prismo.random.uniform(50, seed=1))


@pytest.mark.parametrize("word", ["0", " Off "])
def test_the_switch(metal, monkeypatch, word):
    monkeypatch.setenv("PRISMO_METAL_KERNELS", word)
    actual, report = everything()
    assert_same(actual, expected_of_everything(), rtol=1e-5)
    assert not metal[1]
    assert "PRISMO_METAL_KERNELS turns them off" in report
    assert "PRISMO_METAL_KERNELS turns them off" in checks.header("mlx", xp)
    monkeypatch.delenv("PRISMO_METAL_KERNELS")
    assert "fuse:       prismo's Metal kernels" in checks.header("mlx", xp)


def in_large_kernels(source):
    return source + "nonsense;" * (source.count("const f32") > 40 and "precise" not in source)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda source: source + "nonsense;", "did not build"),
        (in_large_kernels, "did not build"),
        (lambda source: source.replace(" - v", " + v"), "stencils failed their check"),
        (lambda source: source.replace("precise::cosh", "precise::cos"), "functions failed"),
        (lambda source: source.replace("step *= 2", "step *= 4"), "reductions failed"),
        (lambda source: source.replace("turn < 10", "turn < 9"), "random numbers failed"),
    ],
)
@pytest.mark.usefixtures("metal")
def test_a_fault_gives_one_warning_and_mlx_s_results(monkeypatch, edit, cause):
    monkeypatch.setattr(custom, "_checked", set())
    with simulated_metal.kernels(edit=edit) as launched:
        with warnings.catch_warnings(record=True, action="always") as caught:
            actual, _ = everything()
        (warning,) = caught
        assert warning.category is RuntimeWarning
        assert cause in str(warning.message)
        assert_same(actual, expected_of_everything(), rtol=1e-5)
        launched.clear()
        actual, report = everything()
        assert_same(actual, expected_of_everything(), rtol=1e-5)
        assert not launched
        assert cause in report
        assert cause in checks.header("mlx", xp)
