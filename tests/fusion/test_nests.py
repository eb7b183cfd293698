"""Kernels that walk thin slabs, short last axes and strided rows themselves."""

import shutil
import warnings

import numpy as np
import pytest

import prismo
from prismo._fusion import costs
from prismo._fusion.plan import nests
from prismo._fusion.plan.nests import CONTIGUOUS, PLAIN, REPEATED, Nest
from prismo._fusion.targets.cpu import launcher, wavefronts
from prismo._native import toolchain

from chain_programs import Program, check
from fusing import compare, edge_values, launches, need_compiler


@pytest.fixture(autouse=True)
def chosen(monkeypatch):
    """The nests that are given to kernels."""
    need_compiler()
    found, choose = set(), nests.chosen
    monkeypatch.setattr(nests, "chosen", lambda *args: found.add(x := choose(*args)) or x)
    return found


@pytest.fixture
def threads(monkeypatch):
    """Parts that end in the middle of rows."""
    monkeypatch.setattr(wavefronts, "_GRAIN", 64)
    monkeypatch.setattr(launcher.pool, "thread_count", lambda: 3)


@pytest.fixture(params=["default", "clang"])
def compiler(request, monkeypatch):
    if request.param == "clang":
        if not (clang := shutil.which("clang")):
            pytest.skip("there is no clang for this machine")
        monkeypatch.setattr(toolchain, "compiler", lambda: (clang,))
        monkeypatch.setattr(toolchain, "_fingerprint", lambda: "clang")
    launcher._compiled.cache_clear()
    yield
    launcher._compiled.cache_clear()


def noise(*shape, dtype="float64"):
    return (np.random.default_rng(shape).random(shape) * 99 + 1).astype(dtype)


def absorb(p, b, d):
    p *= b
    p += b * d
    d += p


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize(("dtype", "least"), [("float32", 4), ("float64", 2), ("int16", 8)])
def test_a_slab_of_any_width(dtype, least, chosen):
    for width in range(2, 20):
        grids = [noise(23, 53, 21, dtype=dtype) for _ in range(2)]
        for function, grid in zip((absorb, prismo.fuse(absorb, min_size=0)), grids, strict=True):
            p, b = noise(23, 53, width, dtype=dtype), noise(width, dtype=dtype)
            function(p, b, grid[..., 1 : 1 + width])
        np.testing.assert_array_equal(*grids)
        is_ragged = width > 16 and dtype != "int16"
        assert (chosen != {PLAIN}) == (least <= width < 16 or is_ragged)
        chosen.clear()


def curl(c, e):
    c[:, :-1, :, 0] += e[:, 1:, :, 2] - e[:, :-1, :, 2]
    c[:, :, :-1, 0] -= e[:, :, 1:, 1] - e[:, :, :-1, 1]
    c[:, :, ::-1, 1] += e[:, :, :, 0] - e[:, :, :, 2]


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_fields_indexed_by_their_last_axis(dtype, chosen):
    for shape in [(17, 18, 19, 3), (31, 17, 9, 3), (7, 7, 65, 9)]:
        compare(curl, lambda: [noise(*shape, dtype=dtype), noise(*shape, dtype=dtype) ** 2])  # noqa: B023
    assert {nest.walks for nest in chosen} == {(0, 0, 0, 0), (0, 1, 1, 0)}


@pytest.mark.usefixtures("threads")
def test_walked_arrays_beside_buffered_ones(chosen):
    def mix(out, field, column, turned, flags):
        out[..., 1] = np.where(flags, field[..., 2] * column, turned) + np.arange(out.shape[1])

    def arguments():
        flags = (noise(41, 1401, 2) > 50)[..., 0]
        turned = noise(1401, 7 * 41).T[::7]
        return noise(41, 1401, 2), noise(41, 1401, 3), noise(41, 1), turned, flags

    assert launches(compare(mix, arguments)) >= 1
    assert any({CONTIGUOUS, REPEATED} < {*nest.walks} for nest in chosen)


@pytest.mark.usefixtures("threads")
def test_a_column_beside_a_function_of_the_library(chosen):
    compare(lambda x, y: np.tanh(x / y), lambda: (noise(50, 601), noise(50, 1)), ulps=4)
    assert chosen == {Nest(16, (CONTIGUOUS, REPEATED, CONTIGUOUS))}


def test_new_lengths_and_strides_compile_nothing():
    def shear(a):
        return a[..., 0] * a[..., 1] - a[..., 2]

    fused = prismo.fuse(shear)
    fused(noise(10_000, 3))
    before = launcher._compiled.cache_info().misses
    for a in (noise(12_345, 3), noise(100, 101, 9), noise(20_000, 4)[::-1]):
        np.testing.assert_array_equal(fused(a), shear(a))
    assert launcher._compiled.cache_info().misses == before


def kinds(function, *args):
    with warnings.catch_warnings(record=True, action="always") as caught:
        function(*args)
    return {str(warning.message).split()[0] for warning in caught}


@pytest.mark.usefixtures("compiler", "threads")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("part", [np.s_[:, 2], np.s_[:, 1:8]], ids=["column", "slab"])
def test_only_the_elements_of_a_view_give_warnings(dtype, part, chosen):
    def ratio(a, b):
        return np.sqrt(a) / b * np.inf

    a, b = np.full((2, 2051, 9), [[[-1]], [[0]]], dtype)
    a[part] = b[part] = 2
    fused = prismo.fuse(ratio, min_size=0)
    assert not kinds(fused, a[part], b[part])
    b[-1] = 0
    assert kinds(fused, a[part], b[part]) == kinds(ratio, a[part], b[part]) == {"divide"}
    assert all(nest.is_unrolled for nest in chosen)


@pytest.mark.parametrize("width", [3, 10])
def test_extremes_of_short_rows(width):
    def extremes(a):
        far = abs(a - 1)
        return np.argmin(far, axis=1), far.max(axis=1)

    values = edge_values("float64")
    compare(extremes, lambda: [np.random.default_rng(0).choice(values, (3001, width))])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_short_rows_are_reduced_side_by_side_in_numpy_s_order(dtype):
    def reductions(a):
        return a.sum(axis=1), a.prod(axis=1), a.min(axis=1)

    for width in range(8, 26):
        a = noise(43, width, dtype=dtype) / 7 - 7
        a[5], a[9, 3], a[20, -1] = -0.0, np.nan, np.inf
        compare(reductions, lambda: [a])  # noqa: B023


def test_a_short_run_of_heavy_terms_is_added_in_sequence():
    def total(a):
        return (a // 0.7 + a % 0.3 + a // 0.9).sum(axis=1)

    for width in range(2, 8):
        compare(total, lambda: [noise(43, width)])  # noqa: B023


@pytest.mark.usefixtures("threads")
def test_a_row_that_is_the_same_for_every_block():
    def weighted(x, w):
        return x * w, (x * w).sum(axis=1)

    for width in (3, 9, 11):
        compare(weighted, lambda: (noise(3001, width, dtype="f"), noise(width, dtype="f")))  # noqa: B023


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize("seed", range(2))
def test_random_programs(seed, monkeypatch):
    monkeypatch.setattr(costs, "NESTED", 0)
    shape, dtype = [(33, 9), (5, 21, 6)][seed], ["float32", "float64"][seed]
    assert launches(check(np, Program(seed, shape, 5), seed, shape, dtype)) >= 1


@pytest.mark.usefixtures("interpreted")
def test_a_step_on_interleaved_fields_is_not_bypassed():
    def step(c, e):
        curl(c, e)
        curl(e, c)

    def cross(a, b):
        out = np.empty_like(a)
        for k in range(3):
            out[..., k] = a[..., k - 2] * b[..., k - 1] - a[..., k - 1] * b[..., k - 2]

    for function in (step, cross):
        explanation = prismo.fuse(function).explain(noise(48, 48, 48, 3), noise(48, 48, 48, 3))
        assert launches(explanation)
        assert not explanation.report.bypass


@pytest.mark.usefixtures("compiler", "threads")
def test_thin_faces_of_interleaved_fields_go_element_by_element(chosen):
    def layer(p, h):
        p[:, 1:, :, 1] += (h[:, 1:, :3, 2] - h[:, :-1, :3, 2]) * -p[:, 1:, :, 0]

    for dtype in ("float32", "float64"):
        compare(layer, lambda: [noise(30, 31, n, 3, dtype=dtype) for n in (3, 9)])  # noqa: B023
    assert {nest.lanes for nest in chosen} == {1}


@pytest.mark.usefixtures("threads")
def test_a_row_that_would_leave_many_lanes_idle_takes_fewer(chosen):
    compare(lambda a: a[1:, 2:] - a[:-1, :-2] * 2, lambda: [noise(100, 38)])
    assert chosen == {Nest(4)}


@pytest.mark.usefixtures("compiler", "threads")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_so_does_one_with_masks_and_a_function_and_only_its_elements_warn(dtype, chosen):
    def taper(a, b):
        return np.where(a > b, np.exp(-a / b), np.minimum(np.sqrt(a), b))

    a, b = np.full((2, 130, 25), [[[-1]], [[0]]], dtype)
    a[:, 1:22], b[:, 1:22] = noise(130, 21) / 50, noise(21, 130).T / 50
    a[7, 7] = np.nan
    views = a[:, 1:22], b[:, 1:22]
    compare(taper, lambda: views, ulps=4)
    assert not kinds(prismo.fuse(taper, min_size=0), *views)
    assert chosen == {Nest(32 // a.itemsize)}
