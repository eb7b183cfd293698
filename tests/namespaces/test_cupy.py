"""The CuPy namespace's choice of device, and its argument guards."""

import importlib
import inspect

import numpy as np
import pytest

import prismo
from prismo import Device

from gpus import array_on, upload
from support import assert_same, run_source, sample

cp = pytest.importorskip("cupy", reason="CuPy is not installed")
compat = importlib.import_module("array_api_compat.cupy")
unbound = importlib.import_module("prismo.namespaces.cupy")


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
    for name in ("add", "sum", "concat", "where", "float32", "ndarray"):
        assert getattr(unbound, name) is getattr(compat, name)
    assert unbound.linalg.det is compat.linalg.det
    # These refuse NumPy's style of call, which is all that is added.
    assert unbound.sort.__wrapped__ is compat.sort
    assert unbound.linalg.svd.__wrapped__ is compat.linalg.svd
    assert unbound.fft.fft.__wrapped__ is compat.fft.fft
    assert type(unbound.finfo(unbound.float32).eps) is float


def test_a_broken_driver_is_named_in_the_error(monkeypatch):
    def refuse():
        raise cp.cuda.runtime.CUDARuntimeError(35)

    monkeypatch.setattr(cp.cuda.runtime, "getDeviceCount", refuse)
    for target in ("cupy", "cuda"):
        with pytest.raises(prismo.BackendUnavailableError, match=r"InsufficientDriver.*driver"):
            prismo.namespace(target)
    assert Device.CUDA not in prismo.devices()


def test_targets(activity, monkeypatch):
    assert prismo.devices()[:2] == (Device("cuda:0"), Device("cuda:1"))
    assert prismo.namespace("cupy") is prismo.namespace(cp) is unbound
    assert prismo.namespace("gpu") is prismo.namespace("auto") is prismo.namespace("CUDA")
    one = prismo.namespace("cuda:1")
    assert one is prismo.namespace(Device("cuda:1")) is prismo.namespace(one)
    assert one is prismo.namespace_of(array_on(1), 2.0)
    assert prismo.device_of(one) == prismo.device_of(array_on(1)) == Device("cuda:1")
    assert one.__array_namespace_info__().default_device() == cp.cuda.Device(1)
    with pytest.raises(ValueError, match=r"cupy\[0\] and .*cupy\[1\]"):
        prismo.namespace_of(array_on(0), array_on(1))
    with pytest.raises(prismo.BackendUnavailableError) as caught:
        prismo.namespace("cuda:2")
    assert str(caught.value) == "no CUDA device 2: this machine has 2 (cuda:0, cuda:1)"
    with pytest.raises(prismo.BackendUnavailableError, match="built for CUDA"):
        prismo.namespace("rocm")
    monkeypatch.setattr(cp.cuda.runtime, "is_hip", True)
    assert prismo.device_of("rocm:1") == Device("rocm:1")


def test_use_makes_the_device_current(two_gpus):
    with prismo.use("cuda:1"):
        assert prismo.device_of("cupy") == Device("cuda:1")
        assert unbound.empty(1).device.id == cp.cuda.Device().id == 1
    assert cp.cuda.Device().id == 0


def test_new_arrays_go_to_the_device_argument_else_the_input_else_the_namespace(two_gpus):
    zero, one = two_gpus
    assert unbound.empty(3).device.id == 0
    assert unbound.empty(3, device=cp.cuda.Device(1)).device.id == 1
    assert unbound.empty(3, device="cuda:1").device.id == 1
    assert one.empty(3).device.id == one.empty(3, device=None).device.id == 1
    assert one.empty(3, device=array_on(0).device).device.id == 0
    for xp in (unbound, zero):
        assert xp.empty_like(array_on(1)).device.id == 1
        assert xp.empty_like(array_on(1), device=cp.cuda.Device(0)).device.id == 0


ON_GPU_0 = object()
TAKE_DEVICE = {
    "arange": (3,),
    "asarray": ([1.0],),
    "astype": (ON_GPU_0, "int8"),
    "empty": (3,),
    "eye": (3,),
    "fft.fftfreq": (3,),
    "fft.rfftfreq": (3,),
    "from_dlpack": (np.ones(2),),
    "full": (3, 1.0),
    "full_like": (ON_GPU_0, 1.0),
    "linspace": (0, 1, 3),
    "ones": (3,),
    "zeros": (3,),
    **{f"{name}_like": (ON_GPU_0,) for name in ("empty", "ones", "zeros")},
}


def arguments(name):
    return [array_on(0) if arg is ON_GPU_0 else arg for arg in TAKE_DEVICE[name]]


def find(xp, name):
    extension, _, function = name.rpartition(".")
    return getattr(getattr(xp, extension) if extension else xp, function)


@pytest.mark.parametrize("name", TAKE_DEVICE)
def test_every_creation_function_runs_on_its_device_argument(two_gpus, name):
    host = [np.zeros((2, 3), "f4") if arg is ON_GPU_0 else arg for arg in TAKE_DEVICE[name]]
    for xp in (unbound, two_gpus[0]):
        assert "device" in inspect.signature(find(xp, name)).parameters
        x = find(xp, name)(*arguments(name), device=cp.cuda.Device(1))
        assert x.device.id == 1
        if "empty" not in name:
            assert_same(x, find(np, name)(*host), rtol=1e-15)


@pytest.mark.parametrize("device", ["cpu", Device.CPU, Device.MPS, "gpu0", -1, 1.5])
@pytest.mark.parametrize("name", TAKE_DEVICE)
def test_a_device_that_is_no_gpu_is_refused(gpu, name, device):
    for xp in (unbound, prismo.namespace_of(array_on(0))):
        with pytest.raises(ValueError, match="cannot put an array on"):
            find(xp, name)(*arguments(name), device=device)


@pytest.mark.parametrize("name", ["sin", "sort", "linalg.svdvals", "fft.fft", "random.rand"])
def test_functions_of_a_bound_namespace_run_on_its_device(two_gpus, monkeypatch, name):
    from prismo.namespaces.cupy import _binding

    # The simulated device has no cuRAND.
    monkeypatch.setattr(cp.random, "rand", lambda x: cp.empty(1))
    monkeypatch.setattr(_binding, "_namespaces", {})
    assert find(prismo.namespace("cuda:1"), name)(array_on(1)).device.id == 1


def test_a_bound_namespace_refuses_arrays_of_another_device(two_gpus):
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


def test_asarray_leaves_an_array_where_it_is_and_honours_copy_false(two_gpus):
    x = array_on(1)
    assert unbound.asarray(x) is unbound.asarray(x, copy=False, dtype=x.dtype) is x
    assert unbound.astype(x, x.dtype, copy=False) is x
    for obj, options in [(x, {"dtype": "int8"}), (x, {"device": cp.cuda.Device(0)}), ([1], {})]:
        with pytest.raises(ValueError, match="a copy is needed"):
            unbound.asarray(obj, copy=False, **options)
    with pytest.raises(ValueError, match="a copy is needed"):
        unbound.from_dlpack(np.ones(1), copy=False)
    with pytest.raises(ValueError, match="cannot share memory"):
        prismo.to_numpy(x, copy=False)


def test_reshape_without_a_copy_raises_value_error(gpu):
    x = array_on(0)
    assert unbound.reshape(x, (6,), copy=False).data.ptr == x.data.ptr
    with pytest.raises(ValueError, match="without a copy"):
        unbound.reshape(x.T, (6,), copy=False)


def test_synchronize_waits_for_the_devices_in_use_and_no_others(activity):
    from prismo.namespaces.cupy import _placement

    _placement.devices_used.clear()
    prismo.synchronize()
    assert activity.waits == [0]
    x = prismo.namespace("cuda:1").empty(1)
    prismo.synchronize()
    prismo.synchronize(x, "cuda:0")
    assert activity.waits == [0, 0, 1, 1, 0]


VIEWS = {
    "whole": lambda x: x,
    "strided": lambda x: x[:, ::2],
    "reversed": lambda x: x[::-1, ::-1],
    "transposed": lambda x: x.T,
    "part of the transpose": lambda x: x.T[1:, :2],
    "0-d": lambda x: x[1, 2, ...],
    "empty": lambda x: x[:0, ::2],
    "real part": lambda x: x.real,
    "broadcast": lambda x: prismo.namespace_of(x).broadcast_to(x[0], (2, 4)),
}


class Foreign:
    """Another library's array, which has only one protocol."""

    def __init__(self, x, protocol):
        self._x = x
        if protocol == "interface":
            with x.device:
                self.__cuda_array_interface__ = x.__cuda_array_interface__
        else:
            self.__dlpack__, self.__dlpack_device__ = x.__dlpack__, x.__dlpack_device__


@pytest.mark.parametrize("source", [0, 1])
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_any_view_moves_to_another_gpu(two_gpus, view, source):
    values, there = sample((3, 4), "complex64"), cp.cuda.Device(1 - source)
    x, expected, other = view(upload(values, source)), view(values), two_gpus[1 - source]
    for moved in (
        prismo.transfer(x, other),
        prismo.backends.CuPyBackend(there.id).asarray(x),
        unbound.asarray(x, device=there),
        unbound.asarray(x, device=there, copy=True),
        unbound.asarray(Foreign(x, "interface"), device=there),
        unbound.astype(x, x.dtype, device=there),
        other.from_dlpack(x, device=there),
        other.asarray([[x, x]])[0, 1, ...],
        other.full(x.shape, x),
    ):
        assert moved.device == there
        assert_same(moved, expected)
    assert_same(other.astype(x, "c16", device=there), expected.astype("c16"))


@pytest.mark.parametrize("protocol", ["interface", "dlpack"])
def test_another_librarys_array_is_shared_on_its_own_gpu(two_gpus, protocol):
    x = upload(np.arange(6.0), 1)[::2]
    foreign = Foreign(x, protocol)
    for xp, copy in [(unbound, False), (unbound, None), (two_gpus[1], False)]:
        shared = xp.asarray(foreign, copy=copy)
        assert (shared.device.id, shared.data.ptr, shared.strides) == (1, x.data.ptr, x.strides)
    assert unbound.asarray(foreign, copy=True).data.ptr != x.data.ptr
    assert two_gpus[0].asarray(foreign).device.id == 0
    for xp, options in [(two_gpus[0], {}), (unbound, {"device": 0}), (unbound, {"dtype": "f4"})]:
        with pytest.raises(ValueError, match="a copy is needed"):
            xp.asarray(foreign, copy=False, **options)


def test_a_namespace_that_is_first_asked_for_in_a_fused_call_still_places_arrays(
    two_gpus, monkeypatch
):
    from prismo.namespaces.cupy import _binding

    x = array_on(0)
    monkeypatch.setattr(_binding, "_namespaces", {})
    prismo.fuse(lambda x: [x + 1, prismo.namespace("cuda:1")], min_size=0)(x)
    assert prismo.namespace("cuda:1").asarray(x, device=1).device.id == 1
