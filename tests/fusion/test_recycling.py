"""Large results take the memory of dropped ones, and are otherwise like any array."""

import ctypes
import gc
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import prismo
from prismo._fusion import costs
from prismo._fusion.targets.cpu import recycling, runtime, wavefronts

from fusing import compare

pytestmark = pytest.mark.usefixtures("as_bytecode")


def affine(x):
    return x * 2 + 1


@pytest.fixture
def fused():
    recycling._recycler.cache_clear()  # An earlier test may have had no compiler.
    gc.collect()
    assert recycling._recycler()
    prismo.free_memory("numpy")
    return prismo.fuse(affine, min_size=0)


def kept():
    return ctypes.CFUNCTYPE(ctypes.c_size_t)(("recycled_bytes", runtime.loops()))()


def test_a_result_takes_the_memory_of_a_dropped_one_and_never_of_a_view_s(fused):
    x = np.arange(100_000.0)
    first = fused(x)
    address, view = first.ctypes.data, first[5:]
    del first
    second = fused(-x)
    assert second.ctypes.data != address
    np.testing.assert_array_equal(view, affine(x)[5:])
    del view
    blocker = np.empty_like(x)  # It would get the memory, had the C library been given that.
    assert fused(x).ctypes.data == address != blocker.ctypes.data
    assert address % 64 == 0


def test_it_owns_its_memory_and_can_be_resized(fused):
    x = np.arange(50_000.0)
    y, expected = fused(x), affine(x)
    assert y.flags.owndata
    assert y.base is None
    for size in (200_000, 30_000, 3, 0, 70_000):
        y.resize(size, refcheck=False)
        expected.resize(size, refcheck=False)
        np.testing.assert_array_equal(y, expected)
    (y := fused(x)).__setstate__(np.arange(5.0).__reduce__()[2])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(y)), np.arange(5.0))


def test_zeros_are_zero_in_memory_that_has_been_used(fused):
    def half_filled(x):
        out = np.zeros(x.shape)
        out[::2] = x[::2] + 1
        return out

    fused(x := np.arange(100_000.0))
    np.testing.assert_array_equal(prismo.fuse(half_filled, min_size=0)(x), half_filled(x))


def test_what_is_kept_is_bounded(fused):
    x = np.ones(1 << 20)
    results = [fused(x) for _ in range(10)]
    del results
    assert costs.RECYCLED_BYTES - x.nbytes < kept() <= costs.RECYCLED_BYTES
    prismo.free_memory("numpy")
    assert kept() == 0


def test_blocks_of_another_size_make_way(fused):
    x = np.ones(1 << 17)
    results = [fused(x) for _ in range(4)]
    del results
    smaller = fused(x[: 3 << 15])
    assert smaller.nbytes + kept() <= 4 * x.nbytes
    assert kept() == 3 * x.nbytes
    fused(x[: 3 << 15])  # Whole calls have now had no use for them.
    assert kept() == smaller.nbytes


def test_a_long_call_leaves_nothing(fused):
    def long(x):
        for _ in range(40):
            y = x * 2 + 1
            y.tobytes()

    prismo.fuse(long, min_size=0)(np.ones(20_000))
    assert kept() == 0


def test_threads_never_share_a_block(fused):
    def work(n):
        x = np.full(20_000, float(n))
        return all((fused(x) == 2 * n + 1).all() for _ in range(100))

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(work, range(4)))


def test_a_result_may_outlive_the_package(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import gc, sys, numpy as np, prismo\n"
        "def f(x): return x * 2 + 1\n"
        "y = prismo.fuse(f, min_size=0)(np.ones(100_000))\n"
        "sys.last = prismo.fuse(f, min_size=0)(y)\n"
        "for name in [x for x in sys.modules if x.startswith('prismo')]: del sys.modules[name]\n"
        "del prismo, f\n"
        "gc.collect()\n"
        "del y\n"
    )
    subprocess.run([sys.executable, script], check=True)


def test_new_pages_are_asked_for_only_where_kernels_write(monkeypatch):
    def scale(dense, sparse, x):
        dense[::-1, 1] += x
        sparse[::1000] += x[:200]

    found, stretches = [], wavefronts._stretches
    monkeypatch.setattr(wavefronts, "_stretches", lambda x: found.extend(y := stretches(x)) or y)
    compare(scale, lambda: (np.zeros((50_000, 3)), np.zeros(200_000), np.arange(50_000.0)))
    assert [size for _, _, size in found] == [50_000 * 24 - 16]
