"""On a device, a NumPy script gets what it gets under `python`."""

import os
import pickle
import re
import textwrap
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import prismo

from support import namespace_or_skip, run_python

PROGRAMS = Path(__file__).with_name("numpy_programs.py")
CASES = re.findall(r"@case\ndef (\w+)", PROGRAMS.read_text())
TARGETS = ["mlx", pytest.param("cuda", marks=pytest.mark.gpu)]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    @cache
    def of(target):
        output = tmp_path_factory.mktemp("seen") / "results"
        start = ("-m", "prismo", "run", "--target", target) if target else ()
        done = run_python(*start, PROGRAMS, output, check=False, timeout=600)
        assert done.returncode == 0, done.stderr
        return pickle.loads(output.read_bytes())

    return of


def assert_agree(actual, expected, is_single):
    if isinstance(expected, np.ndarray | np.generic | float):
        assert isinstance(actual, np.ndarray) == isinstance(expected, np.ndarray)
        actual, expected = np.asarray(actual), np.asarray(expected)
        is_narrowed = is_single and actual.dtype.char + expected.dtype.char in ("fd", "FD")
        assert (actual.shape, is_narrowed or actual.dtype == expected.dtype) == (expected.shape, 1)
        np.testing.assert_allclose(actual, expected, rtol=1e-5 if is_single else 1e-12)
        return
    assert type(actual) is type(expected)
    if isinstance(expected, dict):
        assert_agree([*actual.items()], [*expected.items()], is_single)
    elif isinstance(expected, list | tuple):
        for one, other in zip(actual, expected, strict=True):
            assert_agree(one, other, is_single)
    else:
        assert actual == expected


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("target", TARGETS)
def test_as_under_python(results, target, name):
    namespace_or_skip(target)
    actual, expected = results(target)[name], results(None)[name]
    assert isinstance(expected, bytes), expected
    assert isinstance(actual, bytes), actual
    assert_agree(pickle.loads(actual), pickle.loads(expected), target == "mlx")


def ran(tmp_path, target, source, check=True, **variables):
    (script := tmp_path / "script.py").write_text(textwrap.dedent(source))
    done = run_python("-m", "prismo", "run", "--target", target, script, check=False, **variables)
    assert not (check and done.returncode), done.stderr
    return done


@pytest.mark.parametrize("target", TARGETS)
def test_the_user_s_code_is_on_the_device_and_a_package_s_is_not(tmp_path, target):
    xp = namespace_or_skip(target)
    (packages := tmp_path / "site-packages").mkdir()
    (packages / "installed.py").write_text(
        textwrap.dedent("""
            import numpy as np
            kept = []
            def classes(x, items, named):
                kept.append(x)
                named["new"] = x
                return {type(each) for each in (np.ones(1), x, items[0][0], named["x"])}
        """)
    )
    (tmp_path / "neighbour.py").write_text("from pylab import *\nmade = linspace(0, 1, 3)\n")
    source = """
        from numpy import *
        import numpy as np
        import installed, neighbour, prismo

        x = zeros(3)
        host = np.frombuffer(bytearray(24))
        made = [x, neighbour.made, array([1]), random.rand(2), random.default_rng(1).random(2)]
        made += [x + host, host * x, sin(host), np.mgrid[:2], np.r_[x, 1], np.int8(x), x[x == 0]]
        print(*{prismo.device_of(each) for each in made}, ndarray in map(type, made))

        named = {"x": x}
        print(installed.classes(x, [(x,)], named) == {ndarray}, named["new"] is x)
        installed.kept[0][1] = 5
        x += 1
        print(x, installed.kept[0])
    """
    path = os.pathsep.join([str(packages), os.environ.get("PYTHONPATH", "")])
    done = ran(tmp_path, target, source, PYTHONPATH=path, MPLBACKEND="Agg")
    lines = [f"{prismo.device_of(xp)} False", "True True", "[1. 6. 1.] [1. 6. 1.]"]
    assert done.stdout.splitlines() == lines


STEPS = """
    import numpy as np
    from numpy import exp, roll
    import prismo

    def plain(u):
        v = np.zeros_like(u)
        v[1:-1] = u[2:] - 2 * u[1:-1] + exp(-u[:-2]) % 0.25
        u += np.where(v > 0, v, roll(v, 1)) / np.maximum.reduce(np.abs(u))
        return np.sum(u * u)

    fused = prismo.fuse(plain)
    one, other = np.linspace(0, 1, 20_000), np.linspace(0, 1, 20_000)
    expected, total = eval("plain(one)"), fused(other)
    np.testing.assert_allclose(other, one, rtol=1e-5, atol=1e-6)
    assert isinstance(total, float) and abs(total / expected - 1) < 1e-5
"""


def test_fuse_knows_the_functions_on_cuda(tmp_path, activity):
    source = """
    try:
        prismo.fuse(lambda x, picks: x[picks + 1] * 2)(one, np.arange(20_000))
    except IndexError:
        import simulated_cuda
    with simulated_cuda.watch() as activity:
        fused(other)
    print(len(activity.launches), len(activity.waits), type(total).__name__)
    """
    launches, waits, kind = ran(tmp_path, "cuda", STEPS + source).stdout.split()
    assert int(launches) <= 5
    assert int(waits) <= 2
    assert kind == "float64"


def test_fuse_knows_the_functions_on_mlx(tmp_path):
    namespace_or_skip("mlx")
    source = """
    @prismo.fuse
    def formula(u):
        return np.where(u > 0.5, exp(-u), np.clip(np.sqrt(u), 0, 0.5))

    print(formula.explain(one))
    """
    report = ran(tmp_path, "mlx", STEPS + source).stdout
    assert "1 kernel" in report.splitlines()[0]
    assert "break:" not in report


@pytest.mark.parametrize("target", TARGETS)
def test_a_loop_over_elements_goes_to_the_host(tmp_path, target):
    namespace_or_skip(target)
    source = """
        import numpy as np
        import prismo

        @prismo.fuse
        def scan(x, y):
            total = 0
            for i in range(1, len(x)):
                total += np.sqrt(x[i])
                y[i] = y[i - 1] + x[i] // 3
            return total, y[1:]

        x, y = np.arange(3000.0) % 2 * 4, np.zeros(3000)
        print("ran on the host" in scan.explain(x, y), "left to" in scan.explain(x, y))
        total, rest = scan(x, y)
        print(isinstance(total, float), total, rest[-1], type(rest) is type(x))
    """
    assert ran(tmp_path, target, source).stdout == "True False\nTrue 3000.0 1500.0 True\n"


def test_a_script_runs_on_the_gpu_that_it_is_given_in_every_thread(tmp_path, two_gpus):
    source = """
        from concurrent.futures import ThreadPoolExecutor
        import numpy as np
        x = np.arange(3.0)
        print(x.device.id, ThreadPoolExecutor().submit(lambda: x + np.ones(3)).result().device.id)
    """
    assert ran(tmp_path, "cuda:1", source).stdout == "1 1\n"


def test_a_forked_child_that_cannot_reach_the_gpu_uses_numpy(tmp_path, activity):
    source = """
        import os
        import cupy, numpy as np
        from prismo._run.seen import backend

        class Lost:
            def synchronize(self):
                raise cupy.cuda.runtime.CUDARuntimeError(3)

        backend.chosen._device = Lost()
        if not os.fork():
            made = np.sin(np.zeros(2)) + np.random.rand(2)
            print(type(made).__module__, flush=True)
            os._exit(0)
        os.wait()
    """
    assert ran(tmp_path, "cuda", source).stdout == "numpy\n"


@pytest.mark.parametrize("target", ["strict", "dask"])
def test_other_targets_are_refused_before_anything_runs(tmp_path, target):
    namespace_or_skip(target)
    done = ran(tmp_path, target, "print('ran')", check=False)
    assert (done.stdout, done.returncode) == ("", 2)
    assert f"cannot run on the target '{target}'" in done.stderr


def test_a_compiler_gets_plain_bytecode_and_the_real_numpy(tmp_path):
    namespace_or_skip("mlx")
    (packages := tmp_path / "site-packages").mkdir()
    (packages / "numba.py").write_text(
        textwrap.dedent("""
            import marshal, numpy
            def njit(f=None, **options):
                if f is None:
                    return njit
                marshal.dumps(f.__code__)
                assert f.__globals__["np"] is numpy
                return lambda x: f(x) if type(x) is numpy.ndarray else None
        """)
    )
    source = """
        import numpy as np
        from numba import njit

        @njit(cache=True)
        def scale(x):
            np.multiply(x, later, out=x)

        def total(x):
            return np.sum(x)

        x, later = np.ones(2), np.arange(2)
        scale(x)
        print(x, njit(total)(x))
    """
    path = os.pathsep.join([str(packages), os.environ.get("PYTHONPATH", "")])
    assert ran(tmp_path, "mlx", source, PYTHONPATH=path).stdout == "[0. 1.] 1.0\n"


def test_a_top_level_loop_is_fused_on_cuda(tmp_path, activity):
    source = """
        import numpy as np
        import simulated_cuda

        u = np.sin(np.linspace(0, 9, 10_000))
        with simulated_cuda.watch() as activity:
            for step in range(300):
                flux = np.where(u > 0, u * u / 2, np.roll(u, 1) * 0.1)
                u = u - 0.01 * (flux - np.abs(u) / 7)
        print(len(activity.launches) / 300, type(u) is np.ndarray)
    """
    launches, is_array = ran(tmp_path, "cuda", source).stdout.split()
    assert float(launches) < 3  # CuPy alone takes 13.
    assert is_array == "True"
