"""`prismo.cuda` on a device: launches and managed memory."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import prismo
from prismo.cuda import Kernel, unified_empty

import simulated_cuda
from gpus import array_on, upload
from support import DTYPES, assert_same, namespace_or_skip, sample

pytestmark = pytest.mark.gpu

REVERSE = """
template <class T> __device__ void reverse_block(T* x, T step) {
    extern __shared__ float staged[];
    staged[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    x[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x] + step;
}
extern "C" __global__ void plain(float* x, float step) { reverse_block(x, step); }
template <class T> __global__ void generic(T* x, T step) { reverse_block(x, step); }
"""
PARAMS = "float32* x, float32 step"
SAXPY = """
extern "C" __global__ void saxpy(float* y, const float* __restrict__ x, float a, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}
"""
SAXPY_PARAMS = "float32* y, const float32* x, float32 a, int32 n"
ONE = {"grid": 1, "block": 1}


def saxpy(**options):
    return Kernel(SAXPY, "saxpy", SAXPY_PARAMS, **options)


@pytest.fixture(params=["cuda:0", "cuda:1"])
def xp(request):
    return namespace_or_skip(request.param)


@pytest.mark.parametrize("shared_memory", [1024, 60_000])
@pytest.mark.parametrize("name", ["plain", "generic<float>", "from PTX"])
def test_a_kernel_with_a_barrier_and_shared_memory(xp, name, shared_memory):
    if name == "from PTX":
        if simulated_cuda.is_on():
            pytest.skip("the simulated device runs CUDA C, and cannot run PTX")
        arch = prismo.device_info(xp).compute_capability
        kernel = Kernel.from_ptx(Kernel(REVERSE, "plain", PARAMS).compile(arch), "plain", PARAMS)
    else:
        kernel = Kernel(REVERSE, name, PARAMS)
    x = xp.arange(256, dtype=xp.float32)
    kernel(x, 0.5, grid=1, block=256, shared_memory=shared_memory)
    assert_same(x, np.arange(256, dtype="f4")[::-1] + 0.5)


def test_the_host_and_a_kernel_share_managed_memory(xp):
    with prismo.use(xp):
        x = unified_empty(4, "float32")
    view = prismo.to_numpy(x)
    view[...] = [1, 2, 3, 4]
    Kernel(REVERSE, "plain", PARAMS)(x, 10, grid=1, block=4, shared_memory=16)
    assert np.shares_memory(prismo.to_numpy(x), view)
    assert view.tolist() == [14, 13, 12, 11]


def test_memory_goes_from_used_to_cached_to_free(xp):
    size, before = 1 << 26, prismo.memory_info(xp)
    x = xp.empty(size, dtype=xp.uint8)
    assert prismo.memory_info(xp).used >= before.used + size
    del x
    cached = prismo.memory_info(xp).cached
    prismo.free_memory(xp)
    assert prismo.memory_info(xp).cached <= cached - size
    assert 0 < before.free <= before.total <= prismo.device_info(xp).total_memory


def test_a_transfer_between_gpus():
    second, first = namespace_or_skip("cuda:1"), namespace_or_skip("cuda:0")
    moved = prismo.transfer(first.arange(10)[::-2], second)
    assert moved.device.id == 1
    assert_same(moved, np.arange(10)[::-2])


def test_a_launch_runs_on_the_gpu_of_its_arrays_and_loads_once_there(activity):
    # CuPy keeps each source's module for good, so this is one that no other test has.
    kernel = Kernel(f"{SAXPY}// Once.", "saxpy", SAXPY_PARAMS, cpu=pytest.fail)
    for number in (1, 0, 1):
        y, x = upload(np.ones(6, "f4"), number), upload(np.arange(5, dtype="f4"), number)
        kernel(y[1:], x, 0.5, 5, grid=2, block=[4])
        assert prismo.to_numpy(y).tolist() == [1, 1, 1.5, 2, 2.5, 3]
    assert activity.loads == [1, 0]
    shapes = [(launch.device, launch.grid, launch.block) for launch in activity.launches]
    assert shapes == [(number, (2, 1, 1), (4, 1, 1)) for number in (1, 0, 1)]


def test_ptx_reaches_the_driver_as_it_is_on_the_gpu_of_its_arrays(activity):
    y = array_on(1)
    kernel = Kernel.from_ptx(saxpy().compile(), "saxpy", SAXPY_PARAMS)
    for _ in range(2):
        with pytest.raises(Exception, match="runs CUDA C, and not PTX"):
            kernel(y, y, 2, 1, **ONE)
    assert activity.loads == [1]


def test_every_dtype_arrives_as_a_scalar_and_as_an_array(gpu):
    special = {"bool": "bool", "float32": "float", "float64": "double"}
    special |= {"complex64": "complex<float>", "complex128": "complex<double>"}
    types = [special.get(dtype, f"cuda::std::{dtype}_t") for dtype in DTYPES]
    params = ", ".join(f"{name} s{i}, {name}* p{i}" for i, name in enumerate(types))
    body = "".join(f"*p{i} = s{i};" for i in range(len(types)))
    headers = "#include <cupy/complex.cuh>\n#include <cuda/std/cstdint>\n"
    kernel = Kernel(f"{headers}__global__ void k({params}) {{ {body} }}", "k", params)
    values = [np.ones((), "?"), *(sample((), dtype, 4) for dtype in DTYPES[1:])]
    arrays = [array_on(0, (), dtype) for dtype in DTYPES]
    kernel(*(arg for v, x in zip(values, arrays, strict=True) for arg in (v.item(), x)), **ONE)
    assert_same(tuple(arrays), tuple(values))


def test_templates_namespaces_options_and_three_dimensions(xp):
    source = """
    namespace grid { template <class T> __global__ void number(T* out) {
        out[(blockIdx.z * blockDim.y + threadIdx.y) * gridDim.x + blockIdx.x] += STEP;
    } }
    """
    out = xp.zeros((2, 3, 4))
    kernel = Kernel(source, "grid::number<double>", "double* out", options="-DSTEP=7 -DUNUSED")
    kernel(out, grid=(4, 1, 2), block=(1, 3))
    assert_same(out, np.full((2, 3, 4), 7.0))


def test_nothing_is_launched_for_an_empty_grid_or_a_wrong_declaration(activity):
    x = array_on(0)
    saxpy()(x, x, 1, 0, grid=(3, 0), block=32)
    with pytest.raises(ValueError, match="declared as 'float64 a'"):
        Kernel(SAXPY, "saxpy", SAXPY_PARAMS.replace("float32 a", "float64 a"))(x, x, 1, 1, **ONE)
    assert activity.loads == activity.launches == []


def test_large_shared_memory_is_asked_for_and_too_large_is_refused(xp):
    source = """
    extern "C" __global__ void k(float* x, int last) {
        __shared__ float fixed[256];
        extern __shared__ char given[];
        fixed[threadIdx.x] = given[last] = 3;
        __syncthreads();
        x[0] = fixed[last % blockDim.x] + given[last];
    }
    """
    kernel, x = Kernel(source, "k", "float* x, int last"), xp.zeros(1, dtype=xp.float32)
    room = x.device.attributes["MaxSharedMemoryPerBlockOptin"] - 1024
    kernel(x, room - 1, **ONE, shared_memory=room)
    assert_same(x, np.full(1, 6, "f4"))
    with pytest.raises(ValueError, match=rf"shared_memory={room + 1} .* has {room}"):
        kernel(x, 0, **ONE, shared_memory=room + 1)


def test_a_kernel_without_arrays_runs_on_the_default_gpu(activity):
    kernel = Kernel("__global__ void k() {}", "k", "", cpu=pytest.fail)
    kernel(**ONE)
    with prismo.use("cuda:1"):
        kernel(**ONE)
    assert [launch.device for launch in activity.launches] == [0, 1]


def test_rocm_runs_source_and_refuses_ptx(activity, monkeypatch):
    y, ptx = upload(np.ones(1, "f4")), saxpy().compile()
    monkeypatch.setattr("cupy.cuda.runtime.is_hip", True)
    saxpy()(y, y, 2, 1, **ONE)
    assert y.get()[0] == 3
    with pytest.raises(prismo.BackendUnavailableError, match="PTX runs only on CUDA"):
        Kernel.from_ptx(ptx, "saxpy", SAXPY_PARAMS)(y, y, 2, 1, **ONE)


def test_threads_share_one_compilation(activity):
    kernel = Kernel(f"{SAXPY}// Threads.", "saxpy", SAXPY_PARAMS)
    arrays = [upload(np.ones(1, "f4")) for _ in range(8)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda y: kernel(y, y, 2, 1, **ONE), arrays))
    assert [y.get()[0] for y in arrays] == [3] * 8
    assert activity.loads == [0]


def test_to_numpy_of_managed_memory_is_a_view_after_a_wait(activity):
    with prismo.use("cuda:1"):
        x = unified_empty([2, np.int64(3)], " Float32")
    assert (x.shape, x.dtype, x.device.id) == ((2, 3), np.float32, 1)
    prismo.to_numpy(x, copy=False)[...] = np.arange(6).reshape(2, 3)
    assert activity.waits == [1]
    prismo.to_numpy(x, copy=True)[...] = prismo.transfer(x, "cpu")[...] = -1
    view, alive = prismo.to_numpy(x.T[::-1, 1]), weakref.ref(x)
    assert np.shares_memory(view, prismo.to_numpy(x))
    del x
    gc.collect()
    assert alive() is not None
    assert view.tolist() == [5, 4, 3]
    del view
    assert alive() is None


@pytest.mark.parametrize("shape", [(), 4, (0, 2)], ids=str)
def test_managed_arrays_of_any_shape(gpu, shape):
    x = unified_empty(shape, np.complex64)
    x[...] = 1j
    assert_same(x, np.full(shape, 1j, "c8"))


def test_unified_empty_checks_before_it_allocates(gpu, monkeypatch):
    monkeypatch.setattr("cupy.cuda.malloc_managed", pytest.fail)
    for error, args in [
        (ValueError, ((-2, -3), "f4")),
        (TypeError, (2.5, "f4")),
        (TypeError, (1, "O")),
    ]:
        with pytest.raises(error):
            unified_empty(*args)
