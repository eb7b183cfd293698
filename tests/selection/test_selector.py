import asyncio
import importlib
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType

import numpy as np
import pytest

import prismo
from prismo import BackendUnavailableError, Device, DeviceFallbackWarning

from support import namespace_or_skip, run_source

numpy = prismo.namespace("numpy")
without_metal = pytest.mark.skipif(Device.MPS.is_available(), reason="this machine has Metal")


@pytest.mark.parametrize(
    "target", [None, "cpu", " NumPy\n", Device.CPU, np, np.ones(1), np.int8(1)]
)
def test_targets_that_mean_numpy(target):
    assert prismo.namespace(target) is importlib.import_module("prismo.namespaces.numpy")
    assert prismo.device_of(target) == Device.CPU


def test_a_namespace_and_its_arrays_lead_back_to_it(any_xp):
    x = any_xp.ones(2)
    owner = prismo.namespace_of(x, 1, 2.0, None, np.float64(3), x)
    assert prismo.namespace(any_xp) is any_xp
    assert prismo.namespace(x) is owner
    # CuPy's arrays lead to the namespace that is bound to their GPU.
    assert owner.__name__.partition("[")[0] == any_xp.__name__
    assert prismo.device_of(x) == prismo.device_of(any_xp)


def test_raw_mlx_leads_to_prismos_namespace():
    xp = namespace_or_skip("mlx")
    mx = importlib.import_module("mlx.core")
    assert prismo.namespace(mx) is prismo.namespace_of(mx.ones(1), xp.ones(1)) is xp


@pytest.mark.parametrize("fallback", [None, True, False])
@pytest.mark.parametrize("target", ["cuda:-1", "cuda:x", "cpu:1", "", "metl", "metal:1", "numpy:0"])
def test_a_misspelt_target_is_always_an_error(target, fallback, monkeypatch):
    monkeypatch.setenv("PRISMO_FALLBACK", "1")
    with pytest.raises(ValueError, match=r"valid forms.*'numpy'.*'cuda\[:N\]'") as caught:
        prismo.namespace(target, fallback=fallback)
    assert not isinstance(caught.value, BackendUnavailableError)


@pytest.mark.parametrize("target", [0, [1.0], b"numpy", asyncio])
def test_other_objects_are_no_targets(target):
    with pytest.raises(TypeError, match="a target is"):
        prismo.namespace(target)


@pytest.mark.parametrize("arrays", [(), (1.0, None), ([1.0],), ("numpy",), (np,)])
def test_namespace_of_needs_an_array(arrays):
    with pytest.raises(TypeError):
        prismo.namespace_of(*arrays)


def test_namespace_of_refuses_mixed_backends():
    with pytest.raises(TypeError, match="numpy and array_api_strict"):
        prismo.namespace_of(np.ones(1), namespace_or_skip("strict").ones(1))


class Foreign:
    """An array of a library that prismo has never heard of, with only what the standard asks."""

    def __init__(self, xp):
        self.xp, self.values = xp, np.arange(3.0)

    def __array_namespace__(self, *, api_version=None):
        return self.xp

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.values.__dlpack_device__()


@pytest.mark.parametrize("xp", [ModuleType("library"), object()], ids=["module", "object"])
def test_any_other_array_gives_its_own_namespace(xp):
    assert prismo.namespace_of(Foreign(xp), 2.0, None, Foreign(xp)) is xp
    for other in (np.ones(1), Foreign(ModuleType("another"))):
        for arrays in ((Foreign(xp), other), (other, Foreign(xp))):
            with pytest.raises(TypeError, match="belong to both"):
                prismo.namespace_of(*arrays)
    with pytest.raises(TypeError, match="not an array of an Array API library"):
        prismo.namespace_of(Foreign)


def test_any_other_array_can_be_read_and_moved_by_dlpack():
    x = Foreign(ModuleType("library"))
    assert np.shares_memory(prismo.to_numpy(x), x.values)
    moved = prismo.transfer(x, "numpy")
    x.values[0] = 7
    assert moved.tolist() == [0, 1, 2]


def test_an_absent_device_raises_unless_a_fallback_is_asked_for(monkeypatch):
    with pytest.raises(BackendUnavailableError, match="no CUDA device 99: "):
        prismo.namespace("cuda:99")
    with pytest.warns(DeviceFallbackWarning, match="NumPy in place of 'cuda:99'"):
        assert prismo.namespace(Device("cuda:99"), fallback=True) is numpy
    monkeypatch.setenv("PRISMO_FALLBACK", " True ")
    with pytest.raises(BackendUnavailableError):
        prismo.namespace("cuda:99", fallback=False)
    monkeypatch.setenv("PRISMO_FALLBACK", "0")
    with pytest.raises(BackendUnavailableError):
        prismo.namespace("cuda:99")
    monkeypatch.setenv("PRISMO_FALLBACK", "maybe")
    with pytest.raises(ValueError, match="PRISMO_FALLBACK must be"):
        prismo.namespace("cuda:99")
    with pytest.raises(TypeError, match="fallback is"):
        prismo.namespace("cuda:99", fallback="no")


@without_metal
def test_metal_falls_back_to_mlx_on_the_cpu_with_one_warning(monkeypatch):
    mlx = namespace_or_skip("mlx")
    with pytest.raises(BackendUnavailableError, match="the target 'mlx'"):
        prismo.namespace("metal")
    monkeypatch.setenv("PRISMO_FALLBACK", "1")
    with pytest.warns(DeviceFallbackWarning) as caught, prismo.use("metal") as xp:
        assert prismo.namespace() is xp is mlx
    assert [warning.filename for warning in caught] == [__file__]
    assert prismo.device_of(xp) == xp.ones(1).device == Device.CPU


def test_with_numpy_alone_each_error_says_what_to_install():
    run_source("""
        import sys, warnings
        sys.modules.update(dict.fromkeys("mlx cupy dask array_api_strict torch jax".split()))
        import prismo
        for target in "mlx metal cupy cuda rocm gpu strict dask torch jax".split():
            try:
                prismo.namespace(target)
            except prismo.BackendUnavailableError as error:
                assert "not installed" in str(error) and "pip" in str(error), error
            else:
                raise AssertionError(target)
            with warnings.catch_warnings(record=True, action="always") as caught:
                assert prismo.namespace(target, fallback=True) is prismo.namespace("auto")
            assert len(caught) == 1
        assert prismo.namespace("auto") is prismo.namespace("numpy")
        assert prismo.devices() == (prismo.Device.CPU,)
        prismo.synchronize()
    """)


def test_a_library_that_fails_to_import_is_reported_quietly(tmp_path):
    (tmp_path / "cupy.py").write_text(
        "import warnings; warnings.warn('x'); raise OSError('no cache')"
    )
    source = """
        import prismo
        assert not prismo.Device.CUDA.is_available()
        try:
            prismo.namespace("cuda")
        except prismo.BackendUnavailableError as error:
            print(error)
    """
    done = run_source(source, PYTHONPATH=str(tmp_path))
    assert "CuPy fails to import (OSError: no cache)" in done.stdout
    assert not done.stderr


def test_a_metal_build_without_a_gpu_has_no_metal(monkeypatch):
    namespace_or_skip("mlx")
    monkeypatch.setattr("mlx.core.metal.is_available", lambda: True)
    monkeypatch.setattr("mlx.core.device_count", lambda device: 0)
    with pytest.raises(BackendUnavailableError, match="no usable Metal GPU"):
        prismo.namespace("mps")


def test_devices_end_with_the_cpu_and_auto_takes_the_first():
    assert prismo.devices()[-1] == Device.CPU
    assert prismo.device_of("auto") == prismo.default_device() == prismo.devices()[0]


def test_the_default_is_use_then_the_variable_then_numpy(monkeypatch):
    strict = namespace_or_skip("strict")
    monkeypatch.setenv("PRISMO_DEVICE", " Strict ")
    assert prismo.namespace() is strict
    with prismo.use("cpu"):
        with pytest.raises(KeyError), prismo.use(strict):
            raise KeyError
        assert prismo.namespace() is numpy
    assert prismo.namespace() is strict
    monkeypatch.setenv("PRISMO_DEVICE", "")
    assert prismo.namespace() is numpy
    monkeypatch.setenv("PRISMO_DEVICE", "nmupy")
    with pytest.raises(ValueError, match="PRISMO_DEVICE: unknown target 'nmupy'"):
        prismo.namespace()


def test_use_holds_for_one_thread_or_task():
    strict = namespace_or_skip("strict")

    async def default_within(target):
        with prismo.use(target):
            await asyncio.sleep(0)
            return prismo.namespace()

    async def both():
        return await asyncio.gather(default_within("strict"), default_within("numpy"))

    assert asyncio.run(both()) == [strict, numpy]
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        with prismo.use("strict"):
            assert pool.submit(prismo.namespace).result() is numpy
