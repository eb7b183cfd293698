"""The files in stored/ name modules as they lay then. Those of format 1 are from commit 10158ee."""

import json
import pickle
from importlib import import_module

import numpy as np
import pytest

import prismo

from support import ROOT, assert_same, namespace_or_skip, run_source

FOLDER = ROOT / "tests" / "stored"
NEEDS = {"core": "numpy", "mlx": "mlx.core", "cupy": "cupy", "dask": "dask.array"}


def stored(part):
    pytest.importorskip(NEEDS[part])
    return pickle.loads((FOLDER / f"format-1-{part}.pickle").read_bytes())


@pytest.mark.parametrize("part", NEEDS)
def test_each_opens_in_a_process_that_has_not_imported_prismo(part):
    pytest.importorskip(NEEDS[part])
    path = FOLDER / f"format-1-{part}.pickle"
    run_source(f"import pickle; assert pickle.load(open({str(path)!r}, 'rb'))")


@pytest.mark.parametrize("part", ["core", "mlx", "cupy"])
def test_a_stored_function_or_class_is_todays(part):
    names = stored(part)["names"]
    assert len(names) >= 18
    for path, value in names.items():
        module, _, name = path.partition(":")
        assert value is getattr(import_module(module), name), path


@pytest.mark.parametrize("part", ["numpy", "mlx", "cupy", "dask"])
def test_a_stored_function_of_a_namespace_opens(part):
    """From commit 83b8e64: the names under which it pickles each public function and class."""
    pytest.importorskip(NEEDS.get(part, part))
    modules = json.loads((FOLDER / "function-names.json").read_text())
    own = {module: names for module, names in modules.items() if f".{part}." in f"{module}."}
    assert own
    for module, names in own.items():
        for name in names.split():
            assert callable(pickle.loads(f"c{module}\n{name}\n.".encode())), (module, name)


def test_records_and_other_objects():
    found = stored("core")
    info, memory = found["device_info"], found["memory_info"]
    assert info == type(prismo.device_info("cpu"))(prismo.Device("cuda:1"), "A GPU", 2**34, (8, 6))
    assert memory == type(prismo.memory_info("cpu"))(100, 60, 30, None)
    assert found["finfo"].eps == 2.0**-23
    assert_same(found["backend"].ones(2, "int8"), np.ones(2, "int8"))
    assert repr(found["kernel"]) == "<Kernel k(float32* x)>"
    assert (type(found["error"]), str(found["error"])) == (prismo.HostFallbackError, "why")


def test_objects_of_the_mlx_namespace():
    xp, found = namespace_or_skip("mlx"), stored("mlx")
    assert type(found["array"]) is found["array_class"] is type(xp.ones(1))
    assert found["dtype_class"] is type(xp.int8)
    assert (found["unique"].values.tolist(), found["unique"].counts.tolist()) == ([1, 3], [1, 2])
    assert found["eigh"].eigenvalues.tolist() == [1, 1]
    assert (found["finfo"].bits, found["iinfo"].max) == (32, 127)
    assert found["info"].default_dtypes()["real floating"] is xp.float32


def test_dask_graphs():
    found = stored("dask")
    assert_same(found["draw"], prismo.random.normal((4, 3), seed=5))
    assert_same(found["convolution"], np.full((2, 1, 2, 2), 4.0))


def test_dask_graphs_with_fused_tasks_and_repairs():
    """They name the functions and classes of their tasks, so those cannot simply move."""
    pytest.importorskip("dask", "2026.11")  # It wrote them, and an earlier one has other classes.
    found = pickle.loads((FOLDER / "dask-graphs.pickle").read_bytes())
    x = np.arange(48.0).reshape(8, 6) % 7
    expected = {
        "sum": (x * x + 1).sum(),
        "standardised": (x - x.mean(0)) / x.std(0),
        "rolled": np.roll(x, 1, 0) - x,
        "assigned": np.concatenate([x[:1], x[2:] + x[:-2], x[-1:]]),
        "sort": np.sort(x[x > 2]),
        "cumulative_sum": x[x > 2].cumsum(),
        "argmax": x.argmax(),
        "unique": np.unique(x),
        "svdvals": np.linalg.svdvals(x),
        "product": x @ x.T,
        "fft": np.fft.fft(x),
    }
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_allclose(found[name].compute(), value, atol=1e-12, err_msg=name)


def test_what_a_cloudpickle_of_a_fused_function_names():
    """From commit 83b8e64. The rest of such a pickle is the wrapper's code, which does this."""
    runner, method = pickle.loads(
        b"(cprismo._fusion.running\nRunner\np0\n(cnumpy\nsinc\np1\nI5\ntp2\nRp3\n"
        b"cprismo._fusion.methods\nClassMethod\np4\n(c__builtin__\nrepr\np5\ntp6\nRp7\ntp8\n."
    )
    args = (np.arange(9.0),)
    assert not any(guard(args, {}) for guard in runner.guards)
    assert_same(runner.run(args, {}, None), runner.function(*args))
    assert runner.explain(*args).startswith("sinc: ")
    assert method.__get__(None, int)() == repr(int)
