"""Memory that NumPy does not own, and memory that is not to be had."""

import mmap
import pickle
import sys
import textwrap
from multiprocessing import shared_memory

import numpy as np
import pytest

import prismo
from prismo._fusion.targets.cpu import addresses, launcher

from fusing import assert_identical, breaks, compare, defined, launches, need_compiler, ramp
from support import run_python

pytestmark = pytest.mark.filterwarnings("default::RuntimeWarning")
fuse = prismo.fuse(min_size=0)


@pytest.fixture(autouse=True)
def _compiler():
    need_compiler()


@pytest.fixture
def twice():
    """One block at two addresses."""
    first = shared_memory.SharedMemory(create=True, size=800)
    second = shared_memory.SharedMemory(first.name)
    yield lambda: [np.ndarray(100, float, block.buf) for block in (first, second)]
    first.unlink()


@pytest.mark.parametrize(
    "body",
    [
        "t = b * 2 + 1; a[:] = a * 2 + 5; return t + b",
        "a += 1; return b * 2",
        "a[1:] = b[:-1] * 2 + 1; return a + 0",
        "a[1:] += b[:-1]; return b + 0",
        "t = b * 2; a[3] = 9; return t",
        "a *= 2; return b[3] + 0.0",
        "np.add(b[::-1], 1, out=a); return b * 1",
        "for n in range(5): a[n + 1 :] = b[n:-1] * 2 + 1",
        "a[b > 5] = 0; return b.sum()",
    ],
)
def test_one_memory_at_two_addresses(body, twice):
    f, found = defined(f"def f(a, b):\n {body}", "f", {"np": np}), []
    for function in (f, fuse(f), fuse(f)):
        a, b = twice()
        a[:] = ramp(100)
        found.append((function(a, b), a.copy()))
    assert_identical(found[1:], found[:1] * 2)


@pytest.mark.parametrize("is_apart", [False, True])
def test_another_process_would_see_the_writes_in_their_order(is_apart, monkeypatch):
    whole = np.frombuffer(mmap.mmap(-1, 808))
    data, flag = whole[:100], np.frombuffer(mmap.mmap(-1, 8)) if is_apart else whole[100:]
    seen, run = [], launcher.Compiled.run

    def watched(*args):
        seen.append((data[0], flag[0]))
        return run(*args)

    @fuse
    def f(x):
        for n in (1, 2):
            data[:] = x * 2 + n
            flag[0] = n
        y = data * 2
        flag[0] = 3
        return y

    monkeypatch.setattr(launcher.Compiled, "run", watched)
    f(ramp(100))
    # Each kernel that writes the data begins before its flag is set, and so does the reader.
    assert [state for state in seen if state in ((0, 0), (3, 1), (4, 2))][-1] == (4, 2)
    assert set(seen) <= {(0, 0), (3, 0), (3, 1), (4, 1), (4, 2)}
    assert {(0, 0), (3, 1)} <= set(seen)


@pytest.mark.parametrize(
    "private",
    [
        lambda x: np.frombuffer(bytearray(x)),
        lambda x: pickle.loads(pickle.dumps(x, 5)),
        lambda x: np.lib.stride_tricks.as_strided(x),
    ],
)
def test_memory_that_is_borrowed_from_python_itself_is_fused_whole(private):
    def f(x):
        x += 1
        x *= x

    report = compare(f, lambda: [private(ramp())])
    assert (launches(report), breaks(report)) == (1, [])


def test_both_ways_to_an_address_agree():
    for x in (ramp(), ramp(3, 4).T[::-1], np.frombuffer(b"12345678")):
        assert addresses.address(x) == addresses._from_interface(x) == x.ctypes.data


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits the address space")
def test_running_out_of_memory_raises_where_it_would(tmp_path):
    (script := tmp_path / "script.py").write_text(
        textwrap.dedent("""
        import contextlib, resource, numpy as np, psutil, prismo

        def distances(x):
            return abs(x[:, None] - x) * 2

        def caught(x, log):
            d = x * 2
            try:
                x += 1
                d = abs(x[:, None] - x) * 2
                log.append("after")
            except MemoryError:
                log.append("caught")
            return d.shape

        def suppressed(x, log):
            with contextlib.suppress(MemoryError):
                d = distances(x)
                x += 1
            return "went on"

        def not_caught(x, log):
            x += 1
            d = distances(x)
            x += 1
            log.append("after")
            return d.shape, d

        def outcome(f):
            x, log = np.ones(20_000), []
            try:
                return f(x, log), log, x[0]
            except MemoryError:
                return MemoryError, log, x[0]

        total = prismo.fuse(lambda x: distances(x).sum())
        total(np.ones(1000))
        limit = psutil.Process().memory_info().vms + (1 << 30)
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        for f in (caught, suppressed, not_caught):
            assert outcome(prismo.fuse(f)) == outcome(f), (outcome(prismo.fuse(f)), outcome(f))
        assert total(np.ones(20_000)) == 0  # It is never stored.
        """)
    )
    done = run_python(script, check=False)
    assert done.returncode == 0, done.stderr
