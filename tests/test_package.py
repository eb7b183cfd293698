import doctest
from importlib import metadata

import numpy as np

import prismo

from support import run_source


def test_public_names():
    assert prismo.__all__ == [
        *("BackendUnavailableError", "Device", "DeviceFallbackWarning"),
        *("HostFallbackError", "HostFallbackWarning"),
        *("default_device", "device_info", "device_of", "devices", "free_memory"),
        *("fuse", "memory_info", "namespace", "namespace_of", "native"),
        *("no_host_fallback", "synchronize", "to_numpy", "transfer", "use"),
    ]


def test_the_version_is_the_distributions():
    assert prismo.__version__ == metadata.version("prismo-xp")
    run_source("""
        import sys
        before = set(sys.modules)
        import prismo
        prismo.__version__
        assert not {"importlib.metadata", "numpy"} & (sys.modules.keys() - before)
    """)


def test_using_numpy_imports_no_other_array_library():
    run_source("""
        import sys
        import prismo
        with prismo.use("numpy") as xp, prismo.no_host_fallback():
            x = xp.ones(2)
        prismo.namespace_of(x), prismo.to_numpy(x), prismo.device_of(x), prismo.synchronize()
        prismo.Device("cuda:1"), prismo.Device.CPU.is_available()
        assert not {"cupy", "mlx", "dask", "array_api_strict", "torch", "jax"} & sys.modules.keys()
    """)


def test_docstring_examples():
    runner = doctest.DocTestRunner()
    for item in (prismo, *(getattr(prismo, name) for name in prismo.__all__)):
        names = vars(prismo) | {"np": np}
        runner.run(doctest.DocTestParser().get_doctest(item.__doc__, names, item.__name__, None, 0))
    assert runner.tries > 5
    assert not runner.failures


def test_docstring_examples_of_cuda_and_backends(monkeypatch):
    monkeypatch.setattr("prismo._selection.selector._process_default", None)
    runner = doctest.DocTestRunner()
    for module in (prismo.cuda, prismo.backends):
        for name in module.__all__:
            finder, names = doctest.DocTestFinder(), vars(module).copy()
            for test in finder.find(getattr(module, name), name, module=False, globs=names):
                runner.run(test)
    assert runner.tries > 10
    assert not runner.failures


def test_submodules_are_attributes_that_load_on_first_use():
    run_source("""
        import sys
        import prismo
        names = ["backends", "cuda", "nn", "random", "typing"]
        assert not {f"prismo.{name}" for name in names} & sys.modules.keys()
        for name in names:
            assert name in dir(prismo)
            assert getattr(prismo, name) is sys.modules[f"prismo.{name}"]
        assert not hasattr(prismo, "nonsense")
        assert not {"cupy", "mlx", "dask"} & sys.modules.keys()
    """)
