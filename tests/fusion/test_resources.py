"""How much memory a fused call takes, and how many kernels it compiles."""

import gc
import tracemalloc
import weakref

import numpy as np
import pytest

import prismo
from prismo._fusion.targets.cpu import launcher, wavefronts

from fusing import (
    assert_identical,
    breaks,
    compare,
    defined,
    launches,
    need_compiler,
    peak_in_arrays,
    ramp,
)

xp = prismo.namespace("numpy")
fuse = prismo.fuse(min_size=0)


@pytest.fixture(autouse=True)
def _compiler():
    need_compiler()


def test_a_new_size_layout_or_scalar_compiles_nothing():
    f = fuse(lambda x, y, c: xp.clip((c * c * x + y) ** c, 0, c))
    f(ramp(), ramp(), 2.25)
    before = launcher._compiled.cache_info().misses
    for x, c in [(ramp(50), 0.75), (ramp(3, 4).T, 16), (ramp(40)[::-2], -1.1), (ramp(1, 1), True)]:
        assert_identical(f(x, x[:1].copy(), c), f.__wrapped__(x, x[:1], c), ulps=4)
    assert launcher._compiled.cache_info().misses == before


def test_only_the_commonest_exponents_have_kernels_of_their_own():
    f = fuse(lambda x, n: x**n - x)
    for n in 5, 16:
        f(ramp(), n)
    before = launcher._compiled.cache_info().misses
    for n in (*range(5, 30), *range(-30, -2)):
        f(ramp(), n)
    assert launcher._compiled.cache_info().misses == before


def test_there_are_no_temporaries():
    def update(x, y):
        old = x * 2
        x -= 0.5 * (y + old)
        y[...] = old + 1

    def difference(x, y):
        flux = x * y + 1
        return flux[1:] - flux[:-1]

    def shift(x, y):
        for _ in range(30):
            x[1:] += 0.001 * x[:-1]

    x, y = np.ones(1_000_000), np.ones(1_000_000)
    assert peak_in_arrays(update, x, y) < 0.1
    assert peak_in_arrays(difference, x, y) < 1.1
    assert peak_in_arrays(shift, x, y) < 1.1


@pytest.mark.parametrize("style", ["chain", "in place", "stencil", "slices"])
def test_a_long_loop_makes_few_kernels_and_keeps_few_arrays(style):
    def f(x, steps=2500):
        for n in range(steps):
            if style == "chain":
                x = x * 0.5 + n
            elif style == "in place":
                x *= 0.5
                x += n
            elif style == "stencil":
                new = xp.zeros_like(x)
                new[1:] = (x[1:] + x[:-1]) / 2
                x = new
            else:
                x = (x[1:] + x[:-1]) / 2
        return x

    report = compare(f, lambda: [ramp(3000)])
    assert report.count("void kernel") <= 12
    assert peak_in_arrays(lambda x: f(x, 300), ramp(200_000)) < 9


def test_arrays_are_released_without_a_collection():
    def f(x):
        y = (x * 2)[1:] + xp.sum(x)
        x[1:] += x[:-1]
        return y

    x = np.ones(6)
    gc.disable()
    try:
        references = weakref.ref(x), weakref.ref(fuse(f)(x))
        del x
        assert [reference() for reference in references] == [None, None]
    finally:
        gc.enable()


def test_a_running_sum_keeps_few_arrays():
    def average(u):
        total = u * 0
        for _ in range(60):
            total += u
            u[1:] *= 0.5
        return total

    def of_eager_terms(u):
        total = u * 0
        for n in range(60):
            total = total + xp.full_like(u, n)
        return total

    compare(average, lambda: [ramp()])
    assert peak_in_arrays(average, ramp(200_000)) < 4
    assert peak_in_arrays(of_eager_terms, ramp(200_000)) < 10


def test_a_loop_with_a_long_body_repeats_its_kernels():
    def f(x, y):
        for _ in range(150):
            for k in range(7):
                x = x * 0.25 + y if k % 3 else abs(y - x) / 2
            y = -y
        return x

    assert compare(f, lambda: [ramp(), ramp()]).count("void kernel") <= 6


def test_a_loop_that_never_repeats_stops_compiling(monkeypatch):
    monkeypatch.setattr("prismo._fusion.costs.CUT_KERNELS", 2)

    def f(x):
        for step in np.random.default_rng(0).integers(0, 2, 3000):
            x = x + 1 if step else x / 2
        return x

    # The third cut passes the limit.
    assert compare(f, lambda: [ramp()]).count("void kernel") == 3


def test_an_impossible_allocation_raises_where_it_would():
    @fuse
    def f(wide, x):
        x += 1
        with pytest.raises(MemoryError):
            wide[:, None] * wide
        return x * 2

    assert_identical(f(np.broadcast_to(1.0, 10**8), ramp()), 2 * ramp() + 2)


def test_a_product_that_is_only_summed_is_never_stored():
    def distances(a, b):
        return ((a[:, None] - b) ** 2).sum(axis=-1).min(axis=1)

    def stencil(u, new):
        new[...] = np.roll(u, 1, 0) + np.roll(u, -1, 1) + np.pad(u[1:], ((0, 1), (0, 0)))

    def of_constants(u, _):
        return (u * np.linspace(0, 1, u.size).reshape(u.shape) + np.ones_like(u)).sum()

    u = np.ones((300, 300))
    assert peak_in_arrays(distances, u, u) < 1.1
    assert peak_in_arrays(stencil, u, u.copy()) < 0.1
    assert peak_in_arrays(of_constants, u, u) < 0.1


def test_a_name_alone_forces_nothing_into_memory():
    lines = [f"    t{n + 1} = t{n} * 0.99 + x * t{n // 2 * 2}" for n in range(40)]
    text = "\n".join(["def f(x):", "    t0 = x * 2", *lines, "    return float(np.ptp(t40 + t39))"])
    f = defined(text, "f", {"np": np})
    assert launches(compare(f, lambda: [ramp() / 1000])) == 1
    assert peak_in_arrays(f, np.zeros(200_000)) < 1.1


def test_work_is_not_repeated():
    def twice(x, rate):
        first = np.exp(-rate * x)
        return first + x * np.exp(-rate * x)

    def on_a_row(x, row):
        return x * np.exp(row)

    def kernels(function, *args):
        body = fuse(function).explain(*args).partition("definitions that")[0]
        return [
            (part.partition(",")[0], part.count("exp_f32(")) for part in body.split(": shape (")[1:]
        ]

    x = np.ones((50, 40), "float32")
    assert kernels(twice, x, 0.5) == [("50", 1)]
    assert kernels(on_a_row, x, x[0]) == [("40", 1), ("50", 0)]


def test_time_steps_and_their_boundaries_share_wavefronts(monkeypatch):
    counts, pack = [], wavefronts._packed

    def packed(wave, threads):
        counts.append(len(getattr(wave, "members", [wave])))
        return pack(wave, threads)

    def f(u, new):
        for n in range(6):
            new[1:-1, 1:-1] = (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]) / 4
            new[-1], new[:, 0] = new[-2], 1
            new[300, 7] += n
            u, new = new, u

    monkeypatch.setattr(wavefronts, "_packed", packed)
    monkeypatch.setattr(launcher.pool, "thread_count", lambda: 2)
    plain, given = ([ramp(600, 50), np.zeros((600, 50))] for _ in range(2))
    f(*plain)
    assert not breaks(prismo.fuse(f).explain(*given))
    assert_identical(given, plain)
    assert counts == [24]


def test_a_selection_that_is_returned_is_soon_left_to_the_library():
    f, u = (
        prismo.fuse(lambda u: np.exp(u[u > 0.999]) + (u * u + u * 3)[0]),
        np.linspace(0, 1, 10**6),
    )
    f(u)
    tracemalloc.start()
    try:
        f(u)
        assert tracemalloc.get_traced_memory()[1] < u.nbytes / 4
    finally:
        tracemalloc.stop()


def test_a_loop_that_rebinds_its_array_takes_turns_between_two():
    def f(u):
        for _ in range(12):
            u = u - 0.1 * (u - np.roll(u, 1))
        return u

    assert peak_in_arrays(f, np.ones(200_000)) < 2.1
