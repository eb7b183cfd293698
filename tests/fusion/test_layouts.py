"""Transposed operands, strided columns, and the components of interleaved arrays."""

import numpy as np
import pytest

import prismo
from prismo._fusion.plan.layout import Layout
from prismo._fusion.targets.cpu import launcher, wavefronts

from fusing import assert_identical, compare, launches, peak_in_arrays

pytestmark = pytest.mark.usefixtures("as_bytecode")


@pytest.fixture(params=[1, 3])
def threads(request, monkeypatch):
    """With several, parts end in the middle of rows."""
    monkeypatch.setattr(wavefronts, "_GRAIN", 64)
    monkeypatch.setattr(launcher.pool, "thread_count", lambda: request.param)


@pytest.fixture
def kernels(monkeypatch):
    found, start = [], launcher.Compiled.__init__

    def spy(self, given, codes):
        found.extend(given)
        start(self, given, codes)

    monkeypatch.setattr(launcher.Compiled, "__init__", spy)
    return found


def noise(*shape, dtype="float64"):
    return (np.random.default_rng(shape).random(shape) * 99 + 1).astype(dtype)


def with_transposes(x, y):
    turned = np.swapaxes(x, -1, -2)
    z = y - turned
    return (
        z,
        (turned * y).sum(-1),
        (turned * y).sum(-2),
        (turned + y).sum(),
        (turned + y).real.max(),
    )


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize("dtype", ["int8", "int16", "float32", "float64", "complex128"])
def test_a_transposed_operand_is_read_in_panels(dtype, kernels):
    for *outer, rows, width in [(301, 53), (2, 270, 131)]:
        x, y = noise(*outer, width, rows, dtype=dtype), noise(*outer, rows, width, dtype=dtype)
        compare(with_transposes, lambda: (x.real + 0 * x, y.real + 0 * y))  # noqa: B023
    assert any(Layout(kernel).turned() for kernel in kernels)


@pytest.mark.usefixtures("threads")
def test_panels_of_rows_that_are_longer_than_a_block_or_reversed():
    compare(with_transposes, lambda: (noise(9001, 35)[::-1], noise(35, 9001)))


@pytest.mark.usefixtures("threads")
def test_a_transposed_array_that_is_also_written():
    def update(x, y):
        y += x.T
        x += y.T
        x[1:] *= y.T[:-1]
        return y[x.T > 9000].sum()

    compare(update, lambda: (noise(150, 140), noise(140, 150)))


def test_a_sum_with_a_transposed_operand_stores_nothing():
    def total(x, y):
        return (x.T * y).sum(1)

    x = noise(1000, 1000)
    assert peak_in_arrays(total, x, x + 1) < 0.01
    explanation = prismo.fuse(total).explain(x, x + 1)
    assert launches(explanation) == 1
    assert not explanation.report.bypass


def test_a_column_for_all_pairs_is_copied_once_for_each_of_its_values(kernels):
    def pairs(p):
        x = p[:, 0:1]
        before = (x - x.T).sum(1), (x * x.T).max(1)
        p += 1
        return *before, x / x.T

    compare(pairs, lambda: [noise(200, 3)])
    large = [kernel for kernel in kernels if kernel.shape == (200, 200)]
    assert all(max(Layout(kernel).steps[-1]) == 8 for kernel in large)
    assert sum(kernel.shape == (1, 200) for kernel in kernels) == 2


def stream(f, moves):
    for k, move in enumerate(moves):
        for axis, shift in enumerate(move):
            f[..., k] = np.roll(f[..., k], shift, axis)


_MOVES = [(a, b) for a in (0, 1, -1) for b in (0, 1, -1)]


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize(
    ("shape", "moves"),
    [
        ((70, 41, 9), _MOVES),
        ((48, 48, 3), [(2, -3), (24, 24), (-1, 47)]),
        ((40, 9, 10, 3), [(1, 1, 1), (-1, 0, 1), (0, -1, 0)]),
        ((3000, 3), [(1,), (-1,), (5,)]),
    ],
)
def test_components_are_rolled_in_place(shape, moves):
    def steps(f):
        for _ in range(2):
            stream(f, moves)
            f *= 0.5

    compare(steps, lambda: [noise(*shape)])
    compare(steps, lambda: [np.asfortranarray(noise(*shape))[::-1]])


def test_all_components_are_rolled_in_one_pass(monkeypatch):
    waves, packed = [], wavefronts._packed
    monkeypatch.setattr(wavefronts, "_packed", lambda x, n: waves.append(x) or packed(x, n))
    compare(lambda f: stream(f, _MOVES), lambda: [noise(100, 400, 9)])
    groups = [
        [x[0] for x in wave.members] if hasattr(wave, "members") else [wave] for wave in waves
    ]
    large = [sum(record.layout.size > 30_000 for record in group) for group in groups]
    assert [count for count in large if count] == [2 * 8]


def test_what_lies_between_two_rolls_can_still_be_read():
    def rolls(a, b):
        a[:] = np.roll(a, 1, 0)
        between, part = a * 2, a[1:].copy()
        a[:] = np.roll(a, 1, 1)
        b[:] = np.roll(b, 1, 0)
        shifted = np.roll(b, 2, 1)
        b[:] = shifted
        b[:] = b[::-1]
        b[:] = np.roll(b.T, 1, 0)
        return between, part, shifted, shifted.sum(0), shifted.reshape(-1) + 1

    compare(rolls, lambda: (noise(50, 60), noise(50, 50)))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_sums_over_nine_components_join_their_neighbours_in_numpy_s_order(dtype):
    def moments(f, c):
        return np.sum(f * c, -1) / np.sum(f, -1)

    for width in (8, 9, 10):
        f = noise(33, 5, width, dtype=dtype) / 7 - 7
        f[0, 0] = -0.0
        assert launches(compare(moments, lambda: (f, noise(width, dtype=dtype)))) == 1  # noqa: B023


def test_views_of_one_large_array_are_read_once(kernels):
    def laplacian(u):
        return u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]

    def spread(u):
        d = laplacian(u)
        return (d[2:, 1:-1] - d[:-2, 1:-1]) * (u[3:-1, 2:-2] - u[1:-3, 2:-2]) * u[2:-2, 2:-2]

    u = noise(800, 800)
    assert_identical(prismo.fuse(spread)(u), spread(u))
    assert max(len(kernel.inputs) for kernel in kernels) == 9


def test_coefficients_from_a_table_of_integers_need_no_kernels():
    def moment(f, c):
        total = f[0] * 0.5
        for k in range(1, 4):
            total += np.asarray(c)[k, ...] * f[k]
        f[0] -= f[0, 5, ...] * 2
        return total

    assert launches(compare(moment, lambda: (noise(4, 3000), np.arange(4)))) <= 4
