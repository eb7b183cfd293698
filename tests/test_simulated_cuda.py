"""The simulated device notices the mistakes that it is there to find."""

import numpy as np
import pytest

import prismo
from prismo.cuda import Kernel

from gpus import upload
from support import ROOT, assert_same, run_python

COUNT = """
extern "C" __global__ void count(int* total, float* half) {
    atomicAdd(total, 1);
    atomicAdd(half, 0.5f);
}
"""


@pytest.fixture
def cp(activity):
    return pytest.importorskip("cupy")


def test_it_says_that_it_is_simulated(cp):
    names = [prismo.device_info(f"cuda:{n}").name for n in range(2)]
    assert names == ["Simulated CUDA device 0", "Simulated CUDA device 1"]


def test_fresh_memory_holds_poison(cp):
    prismo.free_memory("cuda")
    with cp.cuda.using_allocator(None):
        assert np.isnan(cp.empty(1000, "f4").get()).all()


def test_a_kernel_or_a_routine_that_is_given_another_devices_memory_fails(cp):
    total, half = upload(np.zeros(1, "i4"), 1), upload(np.zeros(1, "f4"), 1)
    with pytest.raises(RuntimeError, match="device 0 was given memory of device 1"):
        cp.RawKernel(COUNT, "count")((1,), (1,), (total, half))
    unsorted = upload([3, 1, 2], 1)
    with pytest.raises(RuntimeError, match="device 0 was given memory of device 1"):
        unsorted.sort()
    assert_same(total, np.zeros(1, "i4"))


def test_every_thread_runs_and_atomics_add_up(cp):
    total, half = upload(np.zeros(1, "i4")), upload(np.zeros(1, "f4"))
    Kernel(COUNT, "count", "int32* total, float32* half")(total, half, grid=(3, 2), block=(5, 2, 2))
    assert (int(total[0]), float(half[0])) == (120, 60)


def test_launches_and_waits_are_counted(cp, activity):
    with cp.cuda.Device(1):
        x = upload(np.ones(3), 1)
        activity.waits.clear()
        y = x + x
        assert ([launch.device for launch in activity.launches], activity.waits) == ([1], [])
        y.get()
    assert set(activity.waits) == {1}


def test_a_program_keeps_its_exit_status_and_a_plain_one_never_loads_cupy(cp):
    program = "import cupy; raise SystemExit(int(cupy.arange(3).sum()))"
    assert run_python("-c", program, check=False).returncode == 3
    run_python("-c", "import sys, prismo; assert 'cupy' not in sys.modules", cwd=ROOT)


def test_a_full_device_gives_cupys_error(cp):
    with pytest.raises(cp.cuda.memory.OutOfMemoryError):
        cp.empty(2**33, "u1")
