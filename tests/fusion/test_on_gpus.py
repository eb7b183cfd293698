"""What the kernels for CUDA and for Metal have in common: results, and counts of launches."""

import numpy as np
import pytest

import prismo
from prismo._fusion.targets import passes

import chain_programs
import simulated_cuda
import whole_programs
from fusing import assert_identical, breaks, defined, explained, launches
from gpus import check_with_nvrtc
from support import assert_same, namespace_or_skip, sample
from workloads import roll, softmax, squares, yee

host = prismo.namespace("numpy")


@pytest.fixture(params=["metal", pytest.param("cupy", marks=pytest.mark.gpu)])
def on(request):
    """A namespace, and the list of the launches of prismo's kernels there."""
    if request.param == "metal":
        yield request.getfixturevalue("metal")
        return
    xp = namespace_or_skip("cupy")
    with simulated_cuda.watch() as activity:
        yield xp, activity.launches
    check_with_nvrtc([launch for launch in activity.launches if launch.name == "kernel"][-4:])


def check(xp, function, *values, rtol=0.0):
    """A fused call on the device, against an eager one on NumPy."""
    given, plain = [xp.asarray(x) for x in values], [x.copy() for x in values]
    with np.errstate(all="ignore"):
        expected = function(host, *plain)
    actual, report = explained(function, xp, *given)
    assert not breaks(report)
    assert "own functions" not in report
    assert_same((actual, *given), (expected, *plain), rtol=rtol, atol=rtol)
    return report


@pytest.mark.parametrize(
    ("function", "shapes", "count"),
    [
        (yee, [(9, 10, 37)] * 6, 2),
        (softmax, [(70, 1001)], 1),
        (softmax, [(3, 40, 5)], 1),
        (squares, [(300_007,)], 2),
        (squares, [(20, 30)], 1),
        (roll, [(33, 70)], 1),
        (roll, [(9, 10, 11)], 1),
    ],
)
def test_launches(on, function, shapes, count):
    (xp, launched), values = on, [sample(shape, "f4", n) for n, shape in enumerate(shapes)]
    assert launches(check(xp, function, *values, rtol=2e-6)) == count
    given = [xp.asarray(x) for x in values]
    prismo.synchronize(*given)
    launched.clear()
    with simulated_cuda.watch() as activity:
        prismo.fuse(function, min_size=0)(xp, *given)
    assert not activity.waits
    if simulated_cuda.is_on() or "mlx" in xp.__name__:
        assert len(launched) == count


CASES = [
    *(((n,), None) for n in (1, 7, 33, 2049, 70_001)),
    *(((40, 300), axis) for axis in (0, 1, None)),
    *(((9000, 3), axis) for axis in (0, 1)),
    *(((2, 80_000), axis) for axis in (0, 1)),
    *(((9, 20, 33), axis) for axis in (1, (0, 1), (0, 2))),
    ((12, 5, 30, 8), (1, 3)),
    ((300, 2, 900), (0, 2)),
    ((5, 1, 4), 1),
]


def test_sums_along_any_axes(on):
    for shape, axis in CASES:

        def sums(xp, x, axis=axis):
            return xp.sum(x * x, axis=axis), xp.sum(x.T, axis=axis, keepdims=True, dtype=x.dtype)

        check(on[0], sums, sample(shape, "int32"))


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint64", "bool", "complex64"])
def test_every_reduction(on, dtype):
    names = ["sum", "any", "all", "count_nonzero"]
    names += ["min", "max", "argmin", "argmax"] * (dtype != "complex64")
    names += ["mean", "prod"] * (dtype in ("float32", "complex64")) + ["var"] * (dtype == "float32")
    x = sample((20, 37), dtype)
    if dtype == "float32":
        x[3, 5:8], x[4, 2], x[5] = np.nan, np.inf, -np.inf

    def reductions(xp, x):
        return tuple([getattr(xp, name)(x, axis=1) for name in names])

    check(on[0], reductions, x, rtol=1e-5)


def test_a_long_sum_is_accurate_and_repeats(on):
    xp, values = on[0], np.random.default_rng(0).uniform(1, 2, 1_000_003).astype("float32")
    first, second = (explained(squares, xp, xp.asarray(values))[0] for _ in range(2))
    assert_identical(first, second)
    assert float(first) == pytest.approx(squares(np, values.astype("float64")), rel=3e-7)


def test_single_values_stay_on_the_device(on):
    def f(xp, x):
        total = xp.sum(x)
        total += xp.max(x) * 2
        return xp.where(total > 0, x / total, x), total

    with simulated_cuda.watch() as activity:
        (_, total), report = explained(f, on[0], x := on[0].asarray(sample(50, "float32")))
    assert (type(total), total.shape, breaks(report), activity.waits) == (type(x), (), [], [])
    check(on[0], f, sample(50, "float32"), rtol=1e-6)


def whole_program(xp, seed):
    shape = [*whole_programs.SHAPES, (3, 700), (600, 5)][seed % 7]
    is_cupy = "cupy" in xp.__name__
    options = {"library": pytest.importorskip("cupy")} if is_cupy else {"is_standard": True}
    return whole_programs.check(xp, seed, shape, "int32", 4, **options)


@pytest.mark.parametrize("seed", range(14))
def test_random_programs(on, seed):
    shape = [(41,), (7, 37), (4, 5, 6)][seed % 3]
    chain = chain_programs.check(
        on[0], chain_programs.Program(seed, shape, 6), seed, shape, "int32"
    )
    assert "own functions" not in chain + whole_program(on[0], seed)


def test_the_same_plans_by_the_library_s_own_functions(on, monkeypatch):
    monkeypatch.setattr(passes.GPUTarget, "compiled", passes.GPUTarget.interpreted)
    for seed in range(200 if "mlx" in on[0].__name__ else 4):
        assert "own functions" in whole_program(on[0], seed)


def test_a_long_formula_takes_as_few_launches_as_the_limits_allow(on):
    lines = "".join(f" p = p * x + {1 / (n + 1)}\n" for n in range(181))
    f = defined(f"def f(xp, x):\n p = x\n{lines} return p", "f", {})
    x = np.linspace(0, 0.9, 300, dtype="f4")
    count = launches(check(on[0], f, x, rtol=1e-5))
    assert count <= (4 if "mlx" in on[0].__name__ else 1)
