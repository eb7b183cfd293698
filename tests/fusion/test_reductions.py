"""Reductions give NumPy's results, to the bit for contiguous floats, and are really fused."""

import numpy as np
import pytest

import prismo
from prismo._fusion.targets.cpu import launcher, wavefronts

from fusing import (
    assert_identical,
    breaks,
    compare,
    edge_values,
    explained,
    launches,
    need_compiler,
)

xp = prismo.namespace("numpy")


@pytest.fixture(autouse=True)
def _compiler():
    need_compiler()


def noise(shape, dtype="float32", seed=0):
    values = np.random.default_rng(seed).standard_normal((2, *np.atleast_1d(shape)))
    return (values[0] + 1j * values[1] if "complex" in dtype else values[0] * 9).astype(dtype)


def fused(function, *arrays, **options):
    report = compare(function, lambda: [x.copy("K") for x in arrays], **options)
    assert not breaks(report)
    assert launches(report)
    return report


CASES = [
    *(((n,), None) for n in (1, 7, 8, 127, 129, 1000, 2049, 8193, 70_001, 300_007)),
    *(((40, 300), axis) for axis in (0, 1, None)),
    *(((3000, 3), axis) for axis in (0, 1)),
    *(((3, 20_000), axis) for axis in (0, 1)),
    *(((9, 20, 33), axis) for axis in (0, 1, 2, (0, 1), (0, 2), (1, 2))),
    *(((12, 5, 30, 8), axis) for axis in ((1, 2), (0, 2), (1, 3))),
    ((3, 2, 40_000), (0, 2)),
    ((300, 900), 0),
]


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
@pytest.mark.parametrize("threads", [1, 3])
def test_sums_keep_numpy_s_order_on_any_number_of_threads(dtype, threads, monkeypatch):
    monkeypatch.setattr(launcher.pool, "thread_count", lambda: threads)
    monkeypatch.setattr(wavefronts, "_GRAIN", 1000)
    for shape, axis in CASES:

        def sums(x, axis=axis):
            return x.sum(axis), np.sum(x + x, axis=axis, keepdims=True), x.T.sum(axis)

        fused(sums, noise(shape, dtype))


@pytest.mark.parametrize("dtype", ["float32", "int16", "complex128"])
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_statistics(dtype, axis):
    def f(x):
        return x.mean(axis), np.var(x, axis, ddof=1), xp.std(x, axis=axis, correction=0.5)

    x = noise((50, 70), dtype)
    if dtype == "float32":
        fused(f, x)
    else:  # NumPy casts a buffer at a time, and rounds complex products in its own way.
        actual, report = explained(f, x)
        assert not breaks(report)
        for own, expected in zip(actual, f(x), strict=True):
            assert (type(own), own.dtype) == (type(expected), expected.dtype)
            np.testing.assert_allclose(own, expected, rtol=1e-13)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float32"])
def test_nan_ties_and_overflow(dtype):
    names = "min max argmin argmax any all count_nonzero".split()
    names += ["sum", "prod"] * (dtype != "float32")
    x = np.random.default_rng(0).choice(edge_values(dtype), (40, 70))
    x[3] = x[3, 0]

    def f(x):
        results = [getattr(xp, name)(x, axis=axis) for name in names for axis in (0, 1)]
        # Which of 0 and -0 NumPy gives depends on the CPU.
        return [y + 0 if dtype == "float32" else y for y in (*results, x.argmax(), x.min())]

    fused(f, x)


def test_products_go_in_sequence_and_sums_start_from_zero():
    fused(lambda x: (x.prod(), x.prod(0)), 1 + noise((30, 4000)) / 1000)
    fused(lambda x: (x.sum(), x.sum(0), x.sum(1)), np.full((20, 3), -0.0))


def test_norms_and_dot_products_are_as_accurate_as_numpy_s():
    def f(x, y):
        norms = [xp.linalg.vector_norm(x, axis=1, ord=p) for p in (0, 1, 2, 3, np.inf, -np.inf)]
        return *norms, np.linalg.norm(x), xp.vecdot(x, y), xp.vecdot(x, y, axis=0)

    x, y = np.abs(noise((2, 3000, 40)))
    actual, report = explained(f, x, y)
    assert not breaks(report)
    for own, plain, exact in zip(actual, f(x, y), f(x.astype(float), y.astype(float)), strict=True):
        assert (type(own), own.dtype) == (type(plain), plain.dtype)
        assert np.max(abs(own / exact - 1)) <= max(np.max(abs(plain / exact - 1)), 4e-7)


@pytest.mark.parametrize("share", [0, 0.001, 0.3, 1])
@pytest.mark.filterwarnings("ignore:Mean of empty slice")
def test_what_masks_select_is_added_in_numpy_s_order(share, monkeypatch):
    monkeypatch.setattr(launcher.pool, "thread_count", lambda: 3)

    def f(x, where):
        out = np.empty((2, 20), x.dtype)
        for k in range(20):
            chosen = (k / 100 <= where) & (where < k / 100 + share)
            out[0, k], out[1, k] = x[chosen].mean(), (x[chosen] * 2).sum()
        return out, (x > 0)[where < share].sum()

    fused(f, noise(150_001), np.random.default_rng(1).random(150_001))


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda x: (x + 1).sum(axis=2), np.exceptions.AxisError),
        (lambda x: (x + 1).sum(axis=1.0), TypeError),
        (lambda x: (x + 1).sum(axis=(0, 0)), ValueError),
        (lambda x: (x + 1)[:0].max(), ValueError),
        (lambda x: x[x > 99].max(), ValueError),
        (lambda x: xp.vecdot(x, x[:, :1]), ValueError),
        (lambda x: x.sum()[0], IndexError),
        (lambda x: len(x.sum()), TypeError),
    ],
)
def test_errors_are_numpy_s(function, error):
    messages = []
    for f in (function, prismo.fuse(function, min_size=0)):
        with pytest.raises(error) as caught:
            f(noise((4, 5)))
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


def test_a_single_value_stays_pending_until_it_is_used_as_a_number():
    def f(x):
        total = x.sum()
        alias = total
        total += 1
        x[1, 2] += np.sqrt(abs(total))
        return x / total - x[1, 2], alias

    fused(f, noise((4, 5)))

    def uses(x):
        total = (x * x).sum()
        return np.array([float(total), hash(total), isinstance(total, np.float32), total > 0]), [
            total
        ]

    compare(uses, lambda: [noise((4, 5))])


def test_a_softmax_reads_memory_in_one_sweep(monkeypatch):
    counts, pack = [], wavefronts._packed
    monkeypatch.setattr(wavefronts, "_packed", lambda *args: counts.append(1) or pack(*args))

    def softmax(x):
        e = np.exp(x - x.max(axis=-1, keepdims=True))
        return e / e.sum(axis=-1, keepdims=True)

    x = noise((8, 50, 300))
    assert_identical(prismo.fuse(softmax)(x), softmax(x), ulps=12)
    assert counts == [1]
