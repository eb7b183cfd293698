"""Laziness, threads and processes."""

import gc
import operator
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import prismo

from calls import CALLS, UNARY
from support import assert_same, namespace_or_skip, run_python, run_source, sample

xp = namespace_or_skip("mlx")
mx = pytest.importorskip("mlx.core")
engine = pytest.importorskip("prismo.namespaces.mlx._core._engine")


def in_a_thread(function, *args):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *args).result()


def settled_memory():
    gc.collect()
    prismo.synchronize()
    mx.synchronize(engine.stream)
    return mx.get_active_memory()


@pytest.mark.parametrize("arguments", [lambda x: (), lambda x: (x[1:],), lambda x: ("mlx",)])
@pytest.mark.parametrize("run", [lambda function: function(), in_a_thread])
def test_synchronize_computes_lazy_arrays(arguments, run):
    before = settled_memory()
    x = run(lambda: xp.ones(2**18) + 1)
    assert mx.get_active_memory() - before < 2**18
    prismo.synchronize(*arguments(x))
    assert mx.get_active_memory() - before > 3 * 2**18


def peak_of(loop):
    before = settled_memory()
    mx.reset_peak_memory()
    result = loop()
    prismo.synchronize()
    return result, mx.get_peak_memory() - before


def test_fresh_operands_do_not_pile_up():
    def loop():
        x, operand = xp.zeros(2**18), np.ones(2**18, "f4")
        for _ in range(1500):
            x = x + xp.asarray(operand)
        return x

    x, peak = peak_of(loop)
    assert x[0] == 1500
    assert peak < 300e6


def test_updates_that_are_never_read_stay_flat():
    run_source("""
        import prismo, psutil
        xp = prismo.namespace("mlx")
        x, y = xp.zeros(4), xp.zeros(4)
        for step in range(100_000):
            x = x + 1
            if step % 4 == 0:
                y[1:] += 1
            if step == 10_000:
                early = psutil.Process().memory_info().rss
        assert psutil.Process().memory_info().rss - early < 20e6
        assert (x[0], y[1]) == (100_000, 25_000)
    """)


def test_an_element_does_not_keep_its_whole_array_alive():
    before = settled_memory()
    probes = [(xp.zeros((512, 512)) + step)[3, 4] for step in range(20)]
    assert settled_memory() - before < 2**20
    assert [float(probe) for probe in probes] == list(range(20))


def test_a_large_integer_matmul_needs_little_memory():
    rng = np.random.default_rng(0)
    a, b = rng.integers(-(2**31), 2**31, (2, 1024, 1024), dtype="i4")
    x, y = xp.asarray(a), xp.asarray(b)
    product, peak = peak_of(lambda: x @ y)
    assert peak < 100e6
    assert_same(product[::100], a[::100] @ b)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int32", "int64", "uint64"])
@pytest.mark.parametrize(
    ("left", "right"), [((2, 1, 40, 300), (3, 300, 50)), ((3, 200_001), (200_001, 2))]
)
def test_integer_matmul_wraps_as_in_numpy(dtype, left, right):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(0, 2**64, shape, "u8") for shape in (left, right))
    a, b = (x % 20 == 0 if dtype == "bool" else x.astype(dtype) for x in (a, b))
    assert_same(xp.asarray(a) @ xp.asarray(b), a @ b)


def test_what_to_numpy_returned_never_dangles():
    x = xp.arange(100_000, dtype=xp.float32)
    view = prismo.to_numpy(x)
    x[0] = 1
    x += 1
    prismo.synchronize()
    del x
    mx.clear_cache()
    prismo.synchronize([xp.ones(100_000) * 7 for _ in range(20)])
    assert_same(view, np.arange(100_000, dtype="f4"))


def test_a_lazy_array_works_in_another_thread():
    assert in_a_thread(lambda: xp.arange(3)[1:] + 1).tolist() == [2, 3]
    assert in_a_thread(lambda x: x.tolist(), xp.asarray(mx.arange(3) + 1) * 2) == [2, 4, 6]
    assert in_a_thread(lambda: prismo.native(xp.arange(2) + 1)).tolist() == [1, 2]


def test_threads_that_hammer_shared_and_private_arrays_get_right_answers():
    shared, lazy = xp.zeros((8, 50)), xp.cumulative_sum(xp.ones(50))

    def work(row):
        private = xp.zeros(50)
        for step in range(1, 201):
            shared[row] += lazy
            private = private + lazy * row
            if step % 20 == 0:
                assert xp.sum(private) == 1275 * row * step
                assert xp.take(shared, xp.asarray([row]), axis=0)[0, 0] == step
                prismo.synchronize()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(work, range(8)))
    finally:
        sys.setswitchinterval(interval)
    assert_same(shared, np.tile(200 * np.arange(1, 51, dtype="f4"), (8, 1)))


@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_multiprocessing_works_or_on_metal_refuses_a_fork(method, tmp_path):
    (tmp_path / "program.py").write_text(f"""
import multiprocessing, prismo
xp = prismo.namespace("mlx")
float(xp.sum(xp.ones(3)))
prismo.synchronize()
lazy = xp.arange(3) * 2

def work(x):
    prismo.synchronize()
    return x + lazy

if __name__ == "__main__":
    with multiprocessing.get_context("{method}").Pool(2) as pool:
        print([y.tolist() for y in pool.map(work, [1, 2])], (lazy + 1).tolist())
""")
    done = run_python(tmp_path / "program.py", check=False, timeout=60)
    if method == "fork" and prismo.device_of(xp).is_gpu:
        assert "use multiprocessing's 'spawn'" in done.stderr
    else:
        assert done.stdout == "[[1, 3, 5], [2, 4, 6]] [1, 3, 5]\n", done.stderr


def test_no_function_builds_on_its_threads_own_stream():
    def build():
        calls = [
            *CALLS.values(),
            *(
                lambda xp, x, name=name: getattr(xp, name)(x)
                for name in UNARY
                if name != "bitwise_invert"
            ),
        ]
        return [call(xp, xp.asarray(sample((2, 3, 3), "float32"))[::-1]) for call in calls]

    def as_lists(result):
        return [repr(x.tolist()) for x in (result if isinstance(result, tuple) else [result])]

    assert list(map(as_lists, in_a_thread(build))) == list(map(as_lists, build()))


def test_indices_of_a_known_range_are_used_without_a_wait(monkeypatch):
    x = xp.asarray([3.0, 1.0, 2.0])
    checked, order = xp.asarray([2, 0]), xp.argsort(x)
    x[checked]
    with monkeypatch.context() as patch:
        patch.setattr(engine, "peek", None)
        picks = [x[order], x[order[1:]], x[xp.argmin(x)], x[xp.arange(2)], xp.take(x, checked)]
    assert [pick.tolist() for pick in picks] == [[1, 2, 3], [2, 3], 1, [3, 1], [2, 3]]
    with pytest.raises(IndexError):
        x[:2][order]
    order[1:] += 1
    with pytest.raises(IndexError):
        x[order]


@pytest.mark.parametrize("copy", [operator.pos, xp.conj, lambda row: xp.concat([row])])
def test_a_copy_of_a_row_does_not_keep_the_whole_array_alive(copy):
    before = settled_memory()
    rows = [copy((xp.zeros((512, 512)) + step)[3]) for step in range(20)]
    assert settled_memory() - before < 2**20
    assert rows[-1][0] == 19


def test_copies_have_memory_of_their_own():
    raw = mx.arange(4.0)
    x = xp.asarray(raw, copy=True)
    np.asarray(raw)[0] = 9
    assert x.tolist() == [0, 1, 2, 3]
    assert not np.shares_memory(prismo.to_numpy(x), prismo.to_numpy(xp.asarray(x, copy=True)))


def test_python_exits_cleanly_after_a_thread_has_used_a_large_array():
    run_source("""
        import threading, prismo
        def work():
            xp = prismo.namespace("mlx")
            assert xp.sign(xp.ones(2**21))[0] == 1
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
    """)


@pytest.mark.parametrize("kind", [RuntimeError, ValueError])
@pytest.mark.parametrize("only_once", [False, True])
@pytest.mark.parametrize(
    "go_on", [prismo.synchronize, lambda: [xp.ones(2**17) for _ in range(20)]], ids=["wait", "work"]
)
def test_a_kernel_that_the_device_refuses_raises_and_harms_no_other(
    monkeypatch, kind, only_once, go_on
):
    before = settled_memory()
    bad, good = xp.ones(2) + 1, xp.ones(2**18) + 2
    refused, start = [bad._held], mx.async_eval

    def refuse(arrays):
        if any(x is y for x in arrays for y in refused):
            if only_once:
                refused.clear()
            raise kind("too many buffers")
        start(arrays)

    monkeypatch.setattr(mx, "async_eval", refuse)
    with pytest.raises(kind, match="too many buffers"):
        go_on()
    assert settled_memory() - before > 3 * 2**18
    assert good[0] == 3


def test_the_namespace_works_where_there_is_no_fork():
    run_source("""
        import os, random, concurrent.futures.thread, prismo
        del os.register_at_fork, os.fork
        xp = prismo.namespace("mlx")
        assert xp.sum(xp.ones(3)) == 3
    """)
