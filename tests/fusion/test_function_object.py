"""What `fuse` returns passes for the function."""

import asyncio
import functools
import inspect
import logging
import pickle
import sys
import warnings

import numpy as np
import pytest

import prismo

from fusing import assert_identical, launches, need_compiler, ramp
from support import run_python


def slow(x, by=2):
    """Its docstring."""
    return x * by + 1


def rebound(x):
    return x * 3


fast, rebound = prismo.fuse(slow, min_size=0), prismo.fuse(rebound)


def test_under_another_name_it_pickles_with_its_settings():
    need_compiler()
    assert (fast.__name__, fast.__qualname__, fast.__doc__) == ("slow", "slow", slow.__doc__)
    assert (inspect.isfunction(fast), str(inspect.signature(fast))) == (True, "(x, by=2)")
    assert launches(pickle.loads(pickle.dumps(fast)).explain(ramp())) == 1
    assert pickle.loads(pickle.dumps(rebound)) is rebound
    assert_identical(pickle.loads(pickle.dumps(functools.partial(fast, by=3)))(2), 7)
    for f in (functools.partial(slow, by=3), np.sqrt):
        assert_identical(pickle.loads(pickle.dumps(prismo.fuse(f)))(ramp()), f(ramp()))


def test_it_goes_to_other_processes(tmp_path):
    pytest.importorskip("cloudpickle")
    (script := tmp_path / "script.py").write_text("""
import multiprocessing, subprocess, sys, cloudpickle, numpy as np, prismo
def slow(x): return (x * 2 + 1).sum()
def again(x): return (x * 2 + 1).sum()
fast, again = prismo.fuse(slow), prismo.fuse(again)
@prismo.fuse
def decorated(x): return (x * 2 + 1).sum()
if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(*(pool.apply(f, [np.ones(9000)]) for f in (fast, again, decorated)), flush=True)
    loader = "import numpy, pickle, sys; found = pickle.load(sys.stdin.buffer);"
    loader += "print(*(f(numpy.ones(9000)) for f in found))"
    sent = cloudpickle.dumps([fast, again, decorated])
    subprocess.run([sys.executable, "-c", loader], input=sent)
""")
    assert run_python(script).stdout.split() == ["27000.0"] * 6


def test_generators_and_coroutines_stay_what_they_are():
    class Model:
        @prismo.fuse
        async def method(self, x):
            return x + 1

    @prismo.fuse
    async def coroutine(x, *, by=1):
        return x + by

    @prismo.fuse
    def generator(x):
        yield x

    @prismo.fuse
    async def both(x):
        yield x

    partial = prismo.fuse(functools.partial(coroutine, by=1))
    for f in (coroutine, Model().method, partial, prismo.fuse(Model().method)):
        assert inspect.iscoroutinefunction(f)
        assert asyncio.run(f(1)) == 2
    assert inspect.isgeneratorfunction(generator)
    assert inspect.isasyncgenfunction(both)
    assert "generator" in generator.explain(1).report.bypass
    assert not inspect.iscoroutinefunction(fast)


@pytest.mark.parametrize("min_size", [0, None])
def test_a_stack_level_names_the_caller(min_size, caplog):
    def old(self, x):
        warnings.warn("old", stacklevel=2)
        logging.getLogger(__name__).warning("old", stacklevel=2)
        return x + 1

    def places(f):
        owner = type("Owner", (), {"method": f})()
        caplog.clear()
        with warnings.catch_warnings(record=True, action="always") as caught:
            for _ in range(5):  # The later calls are bypassed.
                f(None, ramp())
                owner.method(ramp())
        return [(x.filename, x.lineno) for x in caught], [x.lineno for x in caplog.records]

    assert places(prismo.fuse(old, min_size=min_size)) == places(old)


@pytest.mark.parametrize("min_size", [0, None])
@pytest.mark.parametrize("size", [3, 20_000])
def test_it_recurses_as_deep_as_the_plain_function(min_size, size):
    fuse, limit = prismo.fuse(min_size=min_size), sys.getrecursionlimit()

    @fuse
    def down(x, n):
        return down(x * 1 + 1, n - 1) if n else x

    class Model:
        @fuse
        def down(self, x, n):
            return up(self, x * 1 + 1, n - 1) if n else x

    def up(model, x, n):
        return model.down(x + 1, n - 1)

    depth = (limit - len(inspect.stack(0)) - 40) // 2 * 2
    for f in (down, Model().down):
        for _ in range(3):
            assert f(np.zeros(size), depth)[0] == depth
        with pytest.raises(RecursionError):
            f(np.zeros(3), -1)
    assert sys.getrecursionlimit() == limit
