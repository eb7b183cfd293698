"""Device binding and argument guards, with CuPy's real classes and no GPU.

The arrays are real ``cupy.ndarray`` objects over host memory, and a stand-in keeps track of the
current device. That shows where prismo sends work, and nothing about how a GPU does it.
"""

import importlib
import inspect

import numpy as np
import pytest
from cuda_harness import array_on, three_gpus

import prismo
from prismo import Device

from support import run_source

cp = pytest.importorskip("cupy", reason="CuPy is not installed")
compat = importlib.import_module("array_api_compat.cupy")
unbound = importlib.import_module("prismo.namespaces.cupy")
RealDevice = cp.cuda.Device


@pytest.fixture
def machine(monkeypatch):
    with three_gpus(monkeypatch) as machine:
        yield machine


def test_it_imports_without_a_driver_and_patches_nothing():
    run_source(
        """
        import cupy
        before = dict(vars(cupy.ndarray)), dict(vars(cupy.linalg))
        import prismo.namespaces.cupy as xp
        assert xp.__array_api_version__ == "2025.12"
        assert (dict(vars(cupy.ndarray)), dict(vars(cupy.linalg))) == before
        """,
        CUDA_VISIBLE_DEVICES="",
    )


def test_functions_that_need_no_repair_are_array_api_compats_own():
    for name in ("add", "sum", "matmul", "sort", "where", "float32", "ndarray"):
        assert getattr(unbound, name) is getattr(compat, name)
    assert unbound.linalg.svd is compat.linalg.svd
    assert unbound.fft.fft is compat.fft.fft
    assert type(unbound.finfo(array_on(0)).eps) is float


def test_a_broken_driver_is_named_in_the_error(monkeypatch):
    def refuse():
        raise cp.cuda.runtime.CUDARuntimeError(35)

    monkeypatch.setattr(cp.cuda.runtime, "getDeviceCount", refuse)
    for target in ("cupy", "cuda"):
        with pytest.raises(prismo.BackendUnavailableError, match=r"InsufficientDriver.*driver"):
            prismo.namespace(target)
    assert Device.CUDA not in prismo.devices()


def test_targets(machine, monkeypatch):
    assert prismo.devices()[:3] == (Device("cuda:0"), Device("cuda:1"), Device("cuda:2"))
    assert prismo.namespace("cupy") is prismo.namespace(cp) is unbound
    assert prismo.namespace("gpu") is prismo.namespace("auto") is prismo.namespace("CUDA")
    one = prismo.namespace("cuda:1")
    assert one is prismo.namespace(Device("cuda:1")) is prismo.namespace(one)
    assert one is prismo.namespace_of(array_on(1), 2.0)
    assert prismo.device_of(one) == prismo.device_of(array_on(1)) == Device("cuda:1")
    assert one.__array_namespace_info__().default_device() == RealDevice(1)
    with pytest.raises(ValueError, match=r"cupy\[0\] and .*cupy\[1\]"):
        prismo.namespace_of(array_on(0), array_on(1))
    with pytest.raises(prismo.BackendUnavailableError) as caught:
        prismo.namespace("cuda:3")
    assert str(caught.value) == "no CUDA device 3: this machine has 3 (cuda:0, cuda:1, cuda:2)"
    with pytest.raises(prismo.BackendUnavailableError, match="built for CUDA"):
        prismo.namespace("rocm")
    monkeypatch.setattr(cp.cuda.runtime, "is_hip", True)
    assert prismo.device_of("rocm:2") == Device("rocm:2")


def test_use_makes_the_device_current(machine):
    with prismo.use("cuda:2"):
        assert machine.stack == [0, 2]
        assert prismo.device_of("cupy") == Device("cuda:2")
        assert unbound.empty(1).device.id == 2


def test_new_arrays_go_to_the_device_argument_else_the_input_else_the_namespace(machine):
    one = prismo.namespace("cuda:1")
    assert unbound.empty(3).device.id == 0
    assert unbound.empty(3, device=RealDevice(2)).device.id == 2
    assert unbound.empty(3, device="cuda:2").device.id == 2
    assert one.empty(3).device.id == one.empty(3, device=None).device.id == 1
    assert one.empty(3, device=array_on(0).device).device.id == 0
    for xp in (unbound, one):
        assert xp.empty_like(array_on(2)).device.id == 2
        assert xp.empty_like(array_on(2), device=RealDevice(0)).device.id == 0


TAKE_DEVICE = {
    "arange": (3,),
    "asarray": ([1.0],),
    "astype": (array_on(0), "int8"),
    "empty": (3,),
    "eye": (3,),
    "fft.fftfreq": (3,),
    "fft.rfftfreq": (3,),
    "from_dlpack": (np.ones(2),),
    "full": (3, 1.0),
    "full_like": (array_on(0), 1.0),
    "linspace": (0, 1, 3),
    "ones": (3,),
    "zeros": (3,),
    **{f"{name}_like": (array_on(0),) for name in ("empty", "ones", "zeros")},
}


def find(xp, name):
    extension, _, function = name.rpartition(".")
    return getattr(getattr(xp, extension) if extension else xp, function)


@pytest.mark.parametrize("name", TAKE_DEVICE)
def test_every_creation_function_runs_on_its_device_argument(machine, monkeypatch, name):
    # Their kernels cannot run here, so CuPy's own function only reports the current device.
    inner = {"astype": "array", "from_dlpack": "asarray"}.get(name, name)
    monkeypatch.setattr(f"cupy.{inner}", lambda *args, **options: machine.stack[-1])
    if name in ("astype", "asarray", "from_dlpack"):
        monkeypatch.setattr(compat, "asarray", lambda *args, **options: machine.stack[-1])
    for xp in (unbound, prismo.namespace("cuda:1")):
        assert "device" in inspect.signature(find(xp, name)).parameters
        assert find(xp, name)(*TAKE_DEVICE[name], device=RealDevice(2)) == 2


@pytest.mark.parametrize("device", ["cpu", Device.CPU, Device.MPS, "gpu0", -1, 1.5])
@pytest.mark.parametrize("name", TAKE_DEVICE)
def test_a_device_that_is_no_gpu_is_refused(name, device):
    for xp in (unbound, prismo.namespace_of(array_on(1))):
        with pytest.raises(ValueError, match="cannot put an array on"):
            find(xp, name)(*TAKE_DEVICE[name], device=device)


@pytest.mark.parametrize("name", ["add", "matmul", "linalg.svd", "fft.fft", "random.rand"])
def test_functions_of_a_bound_namespace_run_on_its_device(machine, monkeypatch, name):
    extension, _, function = name.rpartition(".")
    module = getattr(unbound, extension) if extension else unbound
    monkeypatch.setattr(module, function, lambda *args: machine.stack[-1])
    assert find(prismo.namespace("cuda:1"), name)(array_on(1)) == 1


def test_a_bound_namespace_refuses_arrays_of_another_device(machine):
    xp, here, there = prismo.namespace("cuda:1"), array_on(1), array_on(0)
    calls = [
        lambda: xp.add(here, there),
        lambda: xp.concat([here, there]),
        lambda: xp.clip(here, min=there),
        lambda: xp.linalg.solve(here, there),
        lambda: xp.fft.fft(there),
    ]
    for call in calls:
        with pytest.raises(ValueError, match="for GPU 1 got an array on GPU 0"):
            call()
    assert xp.result_type(here, there) == np.float32
    assert xp.permute_dims(here, (1, 0)).shape == (3, 2)


def test_asarray_leaves_an_array_where_it_is_and_honours_copy_false():
    x = array_on(1)
    assert unbound.asarray(x) is unbound.asarray(x, copy=False, dtype=x.dtype) is x
    assert unbound.astype(x, x.dtype, copy=False) is x
    for obj, options in [(x, {"dtype": "int8"}), (x, {"device": RealDevice(0)}), ([1], {})]:
        with pytest.raises(ValueError, match="a copy is needed"):
            unbound.asarray(obj, copy=False, **options)
    with pytest.raises(ValueError, match="a copy is needed"):
        unbound.from_dlpack(np.ones(1), copy=False)
    with pytest.raises(ValueError, match="cannot share memory"):
        prismo.to_numpy(x, copy=False)


def test_reshape_without_a_copy_raises_value_error():
    x = array_on(0)
    assert unbound.reshape(x, (6,), copy=False).data.ptr == x.data.ptr
    with pytest.raises(ValueError, match="without a copy"):
        unbound.reshape(x.T, (6,), copy=False)


def test_a_scalar_is_uploaded_as_a_vector_because_a_fill_would_lose_its_sign(monkeypatch):
    uploads = []
    monkeypatch.setattr(cp, "asarray", lambda values: uploads.append(values) or values)
    assert np.signbit(unbound.asarray(-0.0, dtype="float32"))
    assert [(x.shape, x.dtype) for x in uploads] == [((1,), np.float32)]


def test_synchronize_waits_for_the_devices_in_use_and_no_others(machine):
    prismo.namespace("cuda:2").empty(1)
    prismo.synchronize()
    assert machine.synchronized == [0, 2]
    prismo.synchronize(array_on(1), "cuda:2")
    assert machine.synchronized == [0, 2, 1, 2]
