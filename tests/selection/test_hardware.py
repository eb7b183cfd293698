import dataclasses
import pickle

import numpy as np
import psutil
import pytest

import prismo
from prismo import Device

from support import namespace_or_skip

LARGE = 64 << 20


def test_every_backend_describes_its_device(any_xp):
    info, memory = prismo.device_info(any_xp.ones(1)), prismo.memory_info(any_xp)
    assert info.device == prismo.device_of(any_xp)
    assert info.name == info.name.strip() != ""
    assert (info.compute_capability is None) == (info.device.name != "cuda")
    assert 0 < memory.free <= memory.total <= info.total_memory
    assert 0 <= memory.used < memory.total
    for record in (info, memory):
        assert {record, pickle.loads(pickle.dumps(record))} == {record}
        with pytest.raises(dataclasses.FrozenInstanceError):
            record.total = 0


def test_freeing_memory_leaves_live_arrays_alone(any_xp):
    x = any_xp.ones(3) + 1
    assert prismo.free_memory(any_xp) is None
    assert prismo.to_numpy(x).tolist() == [2, 2, 2]


def test_the_cpus_figures_are_real():
    before = prismo.memory_info("cpu")
    x = np.random.default_rng(0).random(LARGE // 8)
    assert prismo.memory_info(x).used - before.used > LARGE / 2
    assert before.total == prismo.device_info().total_memory == psutil.virtual_memory().total
    assert before.cached is None


def test_mlx_memory_goes_from_used_to_cached_to_free():
    xp = namespace_or_skip("mlx")
    size = 8 << 20  # MLX's CPU build caches at most 32 MiB.
    x = prismo.transfer(np.ones(size, "u1"), xp) + 1
    prismo.free_memory(xp)
    held = prismo.memory_info(xp)
    del x
    released = prismo.memory_info(xp)
    assert held.used - released.used >= size
    assert released.cached - held.cached >= size
    prismo.free_memory(xp)
    assert prismo.memory_info(xp).cached == 0


def test_metal_is_described_by_mlx(monkeypatch):
    xp = namespace_or_skip("mlx")
    monkeypatch.setattr("prismo.namespaces.mlx._core._engine.DEVICE", Device.MPS)
    monkeypatch.setattr("mlx.core.device_info", lambda _: {"device_name": "M", "memory_size": 8})
    assert dataclasses.astuple(prismo.device_info(xp))[1:] == ("M", 8, None)


@pytest.mark.parametrize("function", [prismo.device_info, prismo.memory_info, prismo.free_memory])
def test_a_target_that_is_absent_or_misspelt_raises(function):
    with pytest.raises(prismo.BackendUnavailableError, match="no CUDA device 99"):
        function("cuda:99")
    with pytest.raises(ValueError, match="unknown target"):
        function("cdua")


def test_each_gpu_answers_for_itself(activity, monkeypatch):
    info = prismo.device_info("cuda:1")
    assert info.device == Device("cuda:1")
    assert (info.name, info.compute_capability) == ("Simulated CUDA device 1", (8, 6))
    for target in ("cuda:0", "cuda:1"):
        prismo.free_memory(target)
    first, second = map(prismo.memory_info, ("cuda:0", "cuda:1"))
    x = prismo.namespace("cuda:1").empty(LARGE, dtype="u1")
    assert prismo.memory_info(x) == dataclasses.replace(
        second, free=second.free - LARGE, used=second.used + LARGE
    )
    del x
    prismo.free_memory("cupy")
    assert prismo.memory_info("cuda:1").cached == second.cached + LARGE
    prismo.free_memory("cuda:1")
    assert (prismo.memory_info("cuda:0"), prismo.memory_info("cuda:1")) == (first, second)
    monkeypatch.setattr("cupy.cuda.runtime.is_hip", True)
    assert prismo.device_info("rocm:1").compute_capability is None
