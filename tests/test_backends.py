import copy
import inspect
import itertools
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import prismo
from prismo import BackendUnavailableError, Device, DeviceFallbackWarning
from prismo._selection import selector
from prismo.backends import (
    Backend,
    CuPyBackend,
    MetalBackend,
    NumPyBackend,
    get_backend,
    list_available_backends,
    set_backend,
)

from gpus import array_on
from support import assert_same, namespace_or_skip, quietly, run_source, sample

without_metal = pytest.mark.skipif(Device.MPS.is_available(), reason="this machine has Metal")


@pytest.fixture(autouse=True)
def _no_default_is_left_behind(monkeypatch):
    monkeypatch.setattr(selector, "_process_default", None)


@pytest.fixture(params=["numpy", "metal", pytest.param("cupy", marks=pytest.mark.gpu)])
def backend(request, monkeypatch):
    namespace_or_skip({"metal": "mlx"}.get(request.param, request.param))
    monkeypatch.setenv("PRISMO_FALLBACK", "1")
    classes = {"numpy": NumPyBackend, "metal": MetalBackend, "cupy": CuPyBackend}
    backend = quietly(classes[request.param])
    assert backend.name == request.param
    return backend


def assert_close(backend, actual, expected):
    assert prismo.namespace_of(actual) is backend.xp
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(backend.to_numpy(actual), expected, rtol=1e-5, atol=1e-5)


def test_everything_imports_without_a_gpu_library():
    run_source("""
        import sys, prismo
        from prismo.backends.base import Backend
        from prismo.backends.cupy_backend import CuPyBackend
        from prismo.backends.numpy_backend import NumPyBackend
        assert (Backend, CuPyBackend) == (prismo.backends.Backend, prismo.backends.CuPyBackend)
        assert prismo.backends.set_backend("numpy").sum([1, 2]) == NumPyBackend().max([3])
        assert not {"cupy", "mlx", "dask"} & sys.modules.keys()
    """)


def test_properties(backend):
    assert backend.is_gpu is prismo.device_of(backend.xp).is_gpu
    assert backend.pi == math.pi
    assert (
        repr(backend) == f"{type(backend).__name__}(name={backend.name!r}, is_gpu={backend.is_gpu})"
    )
    memory = backend.get_memory_info()
    assert (memory["backend"], memory["device"]) == (
        backend.name,
        str(prismo.device_of(backend.xp)),
    )
    assert memory["total"] == prismo.memory_info(backend.xp).total
    assert backend.synchronize() is None


def test_the_names_of_the_parameters():
    for names, parameters in {
        "zeros ones empty": "shape dtype",
        "array asarray": "data dtype",
        "to_numpy copy sqrt exp sin cos abs fft2 ifft2": "array",
        "sum max min mean fft ifft": "array axis",
        "dot matmul": "a b",
        "where": "condition x y",
    }.items():
        for name in names.split():
            found = inspect.signature(getattr(NumPyBackend(), name)).parameters.values()
            assert [
                p.name for p in found if p.kind is p.POSITIONAL_OR_KEYWORD
            ] == parameters.split()


@pytest.mark.parametrize(
    "name", ["float32", "float64", "complex64", "complex128", "int32", "int64"]
)
def test_every_spelling_of_a_dtype(backend, name):
    own = getattr(backend, name)
    for dtype in (own, np.dtype(name), getattr(np, name), f" {name.upper()} ", np.dtype(name).str):
        assert_same(backend.zeros(shape=[2, np.int64(1)], dtype=dtype), np.zeros((2, 1), name))
        assert_same(backend.ones(2, dtype), np.ones(2, name))
        assert_same(backend.array(data=[1, 2], dtype=dtype), np.array([1, 2], name))
        assert_same(backend.asarray(np.arange(2.0), dtype), np.arange(2, dtype=name))
        assert backend.empty((), dtype).dtype == own
    with pytest.raises(TypeError):
        backend.zeros(1, "flaot32")


def test_default_dtypes_are_the_namespaces_and_data_is_never_narrowed(backend):
    default = backend.float32 if backend.name == "metal" else backend.float64
    assert backend.zeros(1).dtype == backend.array([0.5]).dtype == default
    assert_same(backend.array(np.array([0.1])), np.array([0.1]))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_array_and_copy_are_independent_and_asarray_is_not(backend, dtype):
    source = np.ones(2, dtype)
    x = backend.array(source)
    source[0] = 5
    backend.array(x)[0] = backend.copy(array=x)[1] = 7
    assert backend.asarray(x) is backend.asarray(x, dtype) is x
    assert backend.to_numpy(x).tolist() == [1, 1]


def test_to_numpy_is_always_writable(backend):
    x = backend.ones((2, 2), "float32")
    for array in (x, x[0, 0], backend.sum(x), backend.xp.broadcast_to(x, (3, 2, 2)), [1], 2.5):
        values = backend.to_numpy(array)
        assert type(values) is np.ndarray
        values[...] = 3


def forms(backend, values):
    """The same data in each form that a method takes."""
    swapped = values.astype(values.dtype.newbyteorder())
    others = [prismo.transfer(values, namespace_or_skip(name)) for name in ("strict", "mlx")]
    return [backend.asarray(values), values, values.tolist(), swapped, *others]


@pytest.mark.parametrize("dtype", ["int32", "float32", "float64", "complex64"])
def test_functions_of_one_array_agree_with_numpy(backend, dtype):
    values = sample((2, 3, 4), dtype) + 6
    for x in forms(backend, values):
        for name in ("sqrt", "exp", "sin", "cos", "abs"):
            assert_close(backend, getattr(backend, name)(x), getattr(np, name)(values))
        for name in ("fft", "ifft", "fft2", "ifft2"):
            assert_close(backend, getattr(backend, name)(x), getattr(np.fft, name)(values))
        for name in ("fft", "ifft"):
            assert_close(
                backend, getattr(backend, name)(x, 1), getattr(np.fft, name)(values, axis=1)
            )
        for name in ("sum", "mean") + ("max", "min") * (dtype != "complex64"):
            method, function = getattr(backend, name), getattr(np, name)
            assert_close(backend, method(x), function(values))
            assert_close(backend, method(x, -1), function(values, -1))
            assert_close(backend, method(x, [0, 2]), function(values, (0, 2)))


@pytest.mark.parametrize("scalar", [4, 4.0, np.float32(4), np.int64(4), np.array(4.0)], ids=repr)
def test_scalars_are_arrays_too(backend, scalar):
    for name in ("sqrt", "exp", "sin", "cos", "abs", "sum", "max", "min", "mean", "copy"):
        assert_close(backend, getattr(backend, name)(scalar), getattr(np, name)(4.0))


@pytest.mark.parametrize("dtype", ["bool", "int32", "float32", "complex128"])
def test_dot_follows_numpy_for_every_pair_of_ranks(backend, dtype):
    left, right = [(), (3,), (2, 3), (4, 2, 3), (0, 3)], [(), (3,), (3, 5), (2, 3, 5), (2, 1, 3, 2)]
    for first, second in itertools.product(left, right):
        a, b = sample(first, dtype), sample(second, dtype, 1)
        assert_same(backend.dot(a=backend.asarray(a), b=b), np.dot(a, b))
    for shape in [(2,), (2, 3), (3, 2, 3)]:
        with pytest.raises(ValueError, match="lengths differ"):
            backend.dot(np.ones(3), np.ones(shape))


def test_matmul_and_where_take_every_form(backend):
    values = sample((2, 3, 3), "float32")
    for x in forms(backend, values):
        assert_close(backend, backend.matmul(x, [1, 2, 3]), values @ [1, 2, 3])
        assert_close(backend, backend.where(x, x, [9, 8, 7]), np.where(values, values, [9, 8, 7]))
    assert_close(backend, backend.where([True, False], 1, 0.5), [1, 0.5])
    assert_same(backend.where(values > 0, 0.0, values), np.where(values > 0, 0.0, values))


def test_python_floats_keep_their_precision_beside_doubles(backend):
    x = backend.ones(1, "float64")
    for result in (
        *(backend.dot(x, [0.1]), backend.dot(0.1, x), backend.matmul([0.1], x)),
        *(backend.where(True, [0.1], x), backend.where(False, x, 0.1)),
    ):
        assert backend.to_numpy(result).item() == 0.1


def test_a_numpy_scalar_brings_no_double_to_metal():
    namespace_or_skip("mlx")
    backend = get_backend("mlx")
    with prismo.no_host_fallback():
        assert backend.dot(np.sqrt(4.0), backend.ones(2)).dtype == backend.float32


def test_backends_can_be_pickled_and_copied(backend):
    for twin in (pickle.loads(pickle.dumps(backend)), copy.deepcopy(backend)):
        assert (type(twin), quietly(getattr, twin, "xp")) == (type(backend), backend.xp)


def test_backend_is_abstract_and_a_subclass_needs_only_a_name():
    class Counting(Backend):
        name = "numpy"

    with pytest.raises(TypeError, match="abstract"):
        Backend()
    assert set_backend(mine := Counting()) is get_backend() is mine
    assert mine.sum([1, 2]) == 3
    assert type(get_backend("numpy")) is NumPyBackend


@without_metal
def test_metal_needs_a_gpu_or_the_fallback(monkeypatch):
    mlx = namespace_or_skip("mlx")
    for call in (MetalBackend, lambda: set_backend("metal"), lambda: get_backend("metal")):
        with pytest.raises(BackendUnavailableError, match="Metal"):
            call()
    monkeypatch.setenv("PRISMO_FALLBACK", "1")
    for call in (MetalBackend, lambda: set_backend("metal"), lambda: get_backend("metal")):
        with pytest.warns(DeviceFallbackWarning) as caught:
            backend = call()
        assert [warning.filename for warning in caught] == [__file__]
        assert (type(backend), backend.xp, backend.is_gpu) == (MetalBackend, mlx, False)
    assert "metal" not in list_available_backends()


@pytest.mark.filterwarnings("ignore::prismo.DeviceFallbackWarning")
def test_metal_has_one_gpu_and_only_unified_memory(monkeypatch):
    namespace_or_skip("mlx")
    monkeypatch.setenv("PRISMO_FALLBACK", "1")
    with pytest.warns(UserWarning, match="only unified memory"):
        assert MetalBackend(device_id=0, use_unified_memory=False).use_unified_memory
    for call in (lambda: MetalBackend(1), lambda: get_backend("metal", 1)):
        with pytest.raises(BackendUnavailableError, match="no Metal device 1"):
            call()
    with pytest.raises(TypeError, match="a device id is an integer"):
        MetalBackend("0")


def test_the_default_is_use_then_set_backend_then_the_variable_then_auto(monkeypatch):
    strict, mlx = namespace_or_skip("strict"), namespace_or_skip("mlx")
    assert selector.default_target() == ("numpy", None)
    assert get_backend() is get_backend("auto")
    monkeypatch.setenv("PRISMO_DEVICE", "mlx")
    assert (get_backend().name, selector.default_target().chosen_by) == ("metal", "PRISMO_DEVICE")
    assert get_backend(" NumPy ").name == "numpy"
    assert prismo.namespace() is mlx
    chosen = set_backend("numpy")
    assert selector.default_target() == (chosen.xp, "set_backend")
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(get_backend).result() is chosen
        assert pool.submit(prismo.namespace).result() is chosen.xp
    with prismo.use(strict):
        assert selector.default_target() == (strict, "use")
        assert (get_backend().name, get_backend().xp) == ("strict", strict)
    assert get_backend() is chosen


@pytest.mark.parametrize("name", ["strict", "dask"])
def test_the_other_namespaces_have_the_interface_too(name):
    with prismo.use(namespace_or_skip(name)):
        backend = get_backend()
    x = backend.array([[1, 2], [3, 4]], np.float32)
    assert_same(backend.dot(x, backend.ones(2, backend.float32)), np.array([3, 7], "f4"))


@pytest.mark.parametrize("arguments", [("nmupy",), ("",), (None,), ("cupy", 99), ("numpy", -1)])
def test_set_backend_refuses_and_keeps_the_default(arguments):
    chosen = set_backend("numpy")
    with pytest.raises(ValueError, match=r"unknown|needs a name|no CUDA device|negative"):
        set_backend(*arguments)
    assert get_backend() is chosen


def test_the_available_backends_are_those_that_can_be_set():
    available = list_available_backends()
    assert type(available) is list
    for name in ("numpy", "cupy", "metal"):
        if name in available:
            assert set_backend(name).name == name
        else:
            with pytest.raises(BackendUnavailableError):
                set_backend(name)


def test_cupy_backends_stay_on_their_gpu(activity, monkeypatch):
    assert list_available_backends()[:2] == ["numpy", "cupy"]
    assert (get_backend().name, get_backend().device_id) == ("cupy", 0)
    assert prismo.namespace() is prismo.namespace("numpy")
    for backend in (
        *(CuPyBackend(1), get_backend("cupy", 1), get_backend("cuda:1")),
        *(get_backend(device_id=1), get_backend("gpu", np.int64(1))),
    ):
        assert (type(backend), backend.is_gpu, backend.device_id) == (CuPyBackend, True, 1)
        assert backend.empty(3, "float32").device.id == 1
        assert backend.asarray(x := array_on(1)) is x
    with prismo.use("cuda:1"):
        assert (get_backend().device_id, get_backend("cupy").device_id) == (1, 0)
    assert set_backend("cupy", device_id=1).xp is prismo.namespace()
    assert prismo.device_of(None) == Device("cuda:1")
    get_backend().synchronize()
    assert activity.waits == [1]
    with pytest.raises(BackendUnavailableError, match="this machine has 2"):
        CuPyBackend(2)
    with pytest.raises(ValueError, match="different GPUs"):
        get_backend("cuda:0", 1)
    monkeypatch.setattr("cupy.cuda.runtime.is_hip", True)
    assert prismo.device_of(CuPyBackend(1).xp) == Device("rocm:1")
