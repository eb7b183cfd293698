"""A loop over a device's elements runs on the host, and leaves what the device would have left."""

import itertools
import math
import os
import runpy
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import random_hosted_loops

import prismo
from prismo._fusion import costs
from prismo._fusion.loops.unit import Unit

from support import namespace_or_skip, run_python

FIRST, COUNT = map(int, os.environ.get("PRISMO_TEST_LOOPS", "0 3").split())
LIBRARIES = ["mlx", pytest.param("cupy", marks=pytest.mark.gpu)]


@pytest.fixture(params=LIBRARIES)
def device(request):
    return namespace_or_skip(request.param)


@pytest.fixture
def at_once(monkeypatch):
    for name in "HOT_LOOP TAKEOVER LONG_RUN TRIP TRIP_ARRAY TRIP_BYTE".split():
        monkeypatch.setattr(costs, name, 0)


@pytest.fixture
def unbuilt(monkeypatch):
    """As with no compiler."""
    monkeypatch.setattr(Unit, "is_ready", lambda *x: False)


@pytest.fixture
def transfers(device, monkeypatch):
    """The blocks that are brought to the host, and those that are written back."""
    from prismo._fusion.targets import target_for

    remote, found = target_for(type(device.ones(1))).remote(), []
    for name in "read", "write":

        def counted(*args, name=name, own=getattr(remote, name)):  # noqa: B008
            found.append(name)
            start, result = len(found), own(*args)
            del found[start:]
            return result

        monkeypatch.setattr(remote, name, counted)
    return found


def seen(x):
    if isinstance(x, SimpleNamespace | dict):
        return seen(list((x if isinstance(x, dict) else vars(x)).values()))
    if isinstance(x, list | tuple):
        return list(map(seen, x))
    if hasattr(x, "dtype") and hasattr(x, "tolist"):
        return x.__class__, str(x.dtype), repr(x.tolist())
    return type(x), repr(x)


def outcome(function, given):
    """Writing to each array among the results shows whose memory it has."""
    found = [seen(result := function(*given)), seen(given)]
    for number, x in enumerate(result if type(result) is tuple else ()):
        if hasattr(x, "dtype") and not isinstance(x, np.generic):
            x += x.dtype.kind == "b" or number + 1
    return *found, seen(result), seen(given)


def hosted(explained):
    return any("ran on the host" in note for note in explained.report.notes)


def same(function, make):
    explained = prismo.fuse(function).explain(*make())
    assert hosted(explained), explained
    expected = outcome(function, make())
    assert outcome(prismo.fuse(function), make()) == expected
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Unit, "is_ready", lambda *x: False)
        assert outcome(prismo.fuse(function), make()) == expected
    return explained


def numbers(xp, *shape, dtype="f4"):
    return xp.asarray(np.random.default_rng(0).random(shape).astype(dtype))


def solve(a, b, c, d):
    for i in range(1, len(d)):
        w = a[i] / (b[i - 1] + 4)
        b[i] -= w * c[i - 1]
        d[i] -= w * d[i - 1]
    return i, w


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_loop_goes_to_the_host_after_a_few_turns(device, dtype, monkeypatch):
    monkeypatch.setattr("prismo.namespaces.mlx._core._host_route._warned", True, raising=False)
    explained = same(solve, lambda: [*numbers(device, 4, 200, dtype=dtype)])
    assert sum(loop.turns for loop in explained.report.loops.values()) > 190


def test_arrays_come_over_once_and_only_those_written_go_back(
    device, transfers, unbuilt, monkeypatch
):
    others, find = set(threading.enumerate()[1:]), threading.enumerate  # Earlier tests' threads.
    monkeypatch.setattr(threading, "enumerate", lambda: [x for x in find() if x not in others])
    with ThreadPoolExecutor(1) as idle:
        idle.submit(int).result()
        prismo.fuse(solve)(*(numbers(device, 30_000) for _ in range(4)))
    assert transfers == ["read"] * 4 + ["write"] * 2


def test_launches_do_not_grow_with_the_turns(gpu, activity):
    counts = []
    for size in 1000, 4000:
        given = [numbers(gpu, size) for _ in range(4)]
        before = len(activity.launches), len(activity.waits)
        prismo.fuse(solve)(*given)
        counts.append((len(activity.launches) - before[0], len(activity.waits) - before[1]))
    assert counts[1] <= counts[0] < (50, 10)


def test_under_no_host_fallback_it_stays_on_the_device(device, at_once, transfers):
    with prismo.no_host_fallback():
        explained = prismo.fuse(solve).explain(*numbers(device, 4, 9))
    assert "no_host_fallback() keeps it on the device" in explained
    assert not transfers


def test_a_loop_of_large_statements_stays_on_the_device(device, transfers, monkeypatch):
    def smooth(u, probe):
        for t in range(len(probe)):
            u[1:] += u[:-1] * 0.5
            probe[t] = u[7]

    monkeypatch.setattr(costs, "HOT_LOOP", 100_000)
    prismo.fuse(smooth)(numbers(device, 1 << 18), numbers(device, 12))
    assert not transfers


def test_an_exception_leaves_the_earlier_writes(device, at_once):
    def shift(a):
        try:
            for i in range(len(a) + 5):
                a[i] = a[i + 1] + i
        except IndexError as error:
            return i, str(error)

    same(shift, lambda: [numbers(device, 9)])


def test_python_finds_the_arrays_written_and_its_own_writes_are_seen(device, at_once):
    def run(a, alias):
        log = []
        for i in range(len(a)):
            a[i] += 1
            if i % 5 == 1:
                log.append(alias.tolist())
                alias.fill(i)
            if a[i] > 10:
                return log, a[i]
        return log

    same(run, lambda: [a := numbers(device, 14), a[::-1]])


def test_numpy_s_own_data_stays_numpy_s(device, at_once):
    def pick(host, i):
        if i == 3:
            try:
                return host[0]
            finally:
                host[0] += 1
        return 0

    def run(a, host):
        found = 0
        for i in range(len(a)):
            a[i] += 1
            x = pick(host, i)
            if i == 3:
                found = x
            if i == 7:
                for _ in [*host]:
                    return found, host
        return None

    same(run, lambda: [numbers(device, 9), np.ones(2)])


def test_too_many_trips_end_the_visit(device, transfers, monkeypatch):
    def run(a):
        log = []
        for i in range(len(a)):
            a[i] += 1
            if i:
                log.append(a.sum(axis=0))
        return log

    monkeypatch.setattr(costs, "HOT_LOOP", 100_000)
    assert "too often" in same(run, lambda: [numbers(device, 40)])
    assert transfers.count("read") < 30


def test_scalars_are_the_library_s_own(device, at_once):
    def run(a, k, start):
        best = total = 0.0
        for i, x in enumerate(a):
            best, share = max(best, x), k[i] / 3
            total += x * k[i]
            start += x
            is_large, last = k[i] > 1.5, x
        return best, total, start, share, is_large, last

    def make():
        return [numbers(device, 9), device.arange(9), device.zeros((), dtype=device.float32)]

    assert same(run, make).report.loops


def test_wide_integers_meet_floats_as_on_mlx(at_once):
    def run(k, out):
        for i in range(len(k)):
            out[i, 0], out[i, 1], out[i, 2] = k[i] > 2.0**24, k[i] * 0.5, k[i] // 3
            if i == 2:
                out[i, 1] = k[i] - 2.0**24

    xp = namespace_or_skip("mlx")
    same(run, lambda: [xp.arange(2**24 - 1, 2**24 + 4), xp.zeros((5, 3))])


def test_there_are_no_warnings_but_those_of_numpy_s_own_data(device, at_once):
    def run(a, host):
        for i in range(len(a)):
            a[i] = a[i] / 0 + math.inf
            if i == 3:
                host /= 0

    with pytest.warns(RuntimeWarning) as caught:
        assert hosted(prismo.fuse(run).explain(numbers(device, 9), np.ones(2)))
    assert len(caught) == 1


def test_a_signal_s_handler_finds_the_arrays_written(device, at_once):
    @prismo.fuse
    def spin(a, state):
        while state.n < state.most:
            state.n += 1
            a[0] += 1

    def handler(*args):
        found.append((state.n, int(a[0])))
        raise KeyboardInterrupt

    a, state, found = device.arange(2), SimpleNamespace(n=0, most=9), []
    assert spin.explain(a, state).report.loops
    before, state.most = signal.signal(signal.SIGALRM, handler), 1 << 60
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        with pytest.raises(KeyboardInterrupt):
            spin(a, state)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert found == [(state.n, int(a[0]))] == [(state.n, state.n)]


def test_another_thread_s_writes_are_seen_and_kept(device, at_once):
    @prismo.fuse
    def wait(a):
        while not a[1]:
            a[0] += 1

    a = device.zeros(2, dtype=device.int64)
    (timer := threading.Timer(0.3, a.__setitem__, [1, 7])).start()
    wait(a)
    timer.join()
    assert a[1] == 7


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_a_random_loop_does_what_the_device_does(device, seed, at_once, tmp_path, monkeypatch):
    monkeypatch.setattr(costs, "WORTH_A_UNIT", np.inf)
    dtypes = ["i8", "f4"]  # The simulated device builds a kernel for each mixture.
    if "mlx" in device.__name__:
        dtypes = [["i8", "i2", "u1", "f4"], ["i8", "i4", "f4", "f8"]][seed % 3 == 2]
        monkeypatch.setattr("prismo.namespaces.mlx._core._host_route._warned", True)
    text = random_hosted_loops.source(device, seed, dtypes)
    (path := tmp_path / "program.py").write_text(text)
    print(text)

    def make():
        return [*random_hosted_loops.arguments(device, seed, dtypes).values()]

    plain = runpy.run_path(path)["program"]
    explained = same(plain, make)
    print(*(line for line in explained.splitlines() if line[:1] != " "), sep="\n")
    assert explained.report.loops
    turns, ready = itertools.cycle([False, True, False, False, True]), Unit.is_ready
    monkeypatch.setattr(Unit, "is_ready", lambda *x: next(turns) and ready(*x))
    assert outcome(prismo.fuse(plain), make()) == outcome(plain, make())


_SCRIPT = """
import sys
import numpy as np
import prismo

def run(u, k):
    total = 0
    for i in range(300):
        row = u[i]
        row[1] += np.sqrt(row[0]) + k[i] * 0.1 + row[2] ** 2
        total += k[i] // (k[i] - 200)
        share = k[i] / 7
    row[0] = 7
    print(repr((total, share)), np.asarray(u).tolist())

given = np.linspace(0, 1, 900).reshape(300, 3), np.arange(300)
print("ran on the host" in str((prismo.fuse(run).explain if sys.argv[1:] else run)(*given)))
"""


@pytest.mark.parametrize("target", ["mlx", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_script_s_elements_are_numpy_s_scalars(target, tmp_path):
    namespace_or_skip(target)
    (script := tmp_path / "script.py").write_text(_SCRIPT)
    command = "-m", "prismo", "run", "--target", target, script
    fused, plain = run_python(*command, "fused"), run_python(*command, PRISMO_FUSE="0")
    assert (fused.stdout, fused.stderr) == (plain.stdout.replace("False", "True"), plain.stderr)
    assert "divide by zero" in fused.stderr
