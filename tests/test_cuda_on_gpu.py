"""Kernels and memory, as only a CUDA GPU can show them."""

import numpy as np
import pytest

import prismo
from prismo.cuda import Kernel, unified_empty

from support import assert_same, namespace_or_skip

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


@pytest.fixture(params=["cuda:0", "cuda:1"])
def xp(request):
    return namespace_or_skip(request.param)


@pytest.mark.parametrize("shared_memory", [1024, 60_000])
@pytest.mark.parametrize("name", ["plain", "generic<float>", "from PTX"])
def test_a_kernel_with_a_barrier_and_shared_memory(xp, name, shared_memory):
    if name == "from PTX":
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
