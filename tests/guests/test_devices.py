"""The GPUs and the TPU here are fakes: only the CPU and PyTorch's `meta` device are real."""

from types import SimpleNamespace

import numpy as np
import pytest

import prismo
from prismo import Device, _runtimes

from support import run_source


def tensor_on(torch, name):
    class Elsewhere(torch.Tensor):
        device = torch.device(name)

    return torch.ones(2).as_subclass(Elsewhere)


def array_on(jax, *platforms, version="cuda 13000"):
    places = [
        SimpleNamespace(
            platform=platform,
            id=8 + number,
            local_hardware_id=1 + number,
            client=SimpleNamespace(platform_version=version),
            device_kind="Fake",
            compute_capability="9.0",
            memory_stats=lambda: {"bytes_limit": 100, "bytes_in_use": 30},
        )
        for number, platform in enumerate(platforms)
    ]

    class Elsewhere(jax.Array):
        def __init__(self):
            pass

        def devices(self):
            return places

    Elsewhere.__abstractmethods__ = frozenset()
    return Elsewhere()


@pytest.mark.parametrize(
    ("name", "hip", "expected"),
    [("cuda:1", None, "cuda:1"), ("cuda:1", "7.0", "rocm:1"), ("mps:0", None, "mps")],
)
def test_a_tensor_reports_its_own_gpu(torch, monkeypatch, name, hip, expected):
    monkeypatch.setattr(torch.version, "hip", hip)
    x = tensor_on(torch, name)
    assert prismo.device_of(x) == Device(expected)
    assert prismo.namespace_of(x) is prismo.namespace("torch")


def test_questions_about_a_tensor_go_to_its_gpu(torch, monkeypatch):
    asked = []
    for name, answer in {
        "get_device_properties": SimpleNamespace(name="Fake", total_memory=100, major=9, minor=0),
        "mem_get_info": (50, 100),
        "memory_allocated": 10,
        "memory_reserved": 40,
        "synchronize": None,
    }.items():
        monkeypatch.setattr(torch.cuda, name, lambda gpu, a=answer: asked.append(gpu) or a)
    x = tensor_on(torch, "cuda:1")
    facts, memory = prismo.device_info(x), prismo.memory_info(x)
    prismo.synchronize(x)
    assert tuple(vars(facts).values()) == (Device("cuda:1"), "Fake", 100, (9, 0))
    assert tuple(vars(memory).values()) == (100, 50, 10, 30)
    assert asked == [1, 1, 1, 1, torch.device("cuda:1")]


def test_synchronize_leaves_gpus_that_are_not_in_use_alone(torch, monkeypatch):
    waits = []
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "memory_reserved", [0, 512, 0].__getitem__)
    monkeypatch.setattr(torch.cuda, "synchronize", waits.append)
    prismo.synchronize()
    assert waits == [1]


def test_a_default_gpu_does_not_turn_the_backend_into_cupy(torch, monkeypatch):
    monkeypatch.setattr(_runtimes.torch, "_place", lambda home: torch.device("cuda:1"))
    monkeypatch.setattr("prismo.backends._choice._backends", {})
    backend = prismo.backends.get_backend("torch", 1)
    assert (backend.name, backend.is_gpu) == ("torch", True)
    with pytest.raises(ValueError, match="default device, cuda:1"):
        prismo.backends.get_backend("torch", 2)


def test_only_device_of_minds_a_device_with_no_name(torch):
    x = torch.ones((1, 1, 3, 3), device="meta")
    with pytest.raises(ValueError, match="cannot name PyTorch's device 'meta'"):
        prismo.device_of(x)
    prismo.synchronize(x)
    with prismo.use(x) as xp:
        made = xp.ones(2)
    results = [
        made,
        prismo.fuse(lambda x: prismo.namespace_of(x).sin(x) + 1, min_size=0)(x),
        prismo.nn.conv2d(x, x, padding=1),
        prismo.random.uniform(2, seed=0, xp=x),
        prismo.random.Generator(0, xp=x).permutation(2),
        *(prismo.transfer(data, x) for data in (np.ones(2)[::-1], torch.ones(2), [1.0])),
    ]
    assert {result.device.type for result in results} == {"meta"}
    assert prismo.transfer(x, "torch") is prismo.transfer(x, x) is x
    assert torch.ones(1).device.type == "cpu"


def test_a_jax_array_reports_its_own_gpu(jax):
    x = array_on(jax, "gpu")
    assert tuple(vars(prismo.device_info(x)).values()) == (Device("cuda:1"), "Fake", 100, (9, 0))
    assert tuple(vars(prismo.memory_info(x)).values()) == (100, 70, 30, None)
    assert prismo.device_of(array_on(jax, "gpu", version="rocm 70000")) == Device("rocm:1")
    assert prismo.device_of(array_on(jax, "METAL")) == Device.MPS


@pytest.mark.parametrize(
    ("platforms", "message"),
    [(["tpu"], r"cannot name JAX's device .*tpu"), (["gpu", "gpu"], "spread over cuda:1, cuda:2")],
)
def test_a_jax_array_that_no_device_describes(jax, platforms, message):
    x = array_on(jax, *platforms)
    assert prismo.namespace_of(x) is prismo.namespace("jax")
    with pytest.raises(ValueError, match=message):
        prismo.device_of(x)


def test_an_array_as_the_target_gives_its_own_jax_device(torch, jax):
    run_source("""
        import jax, numpy as np, prismo, torch
        jax.config.update("jax_num_cpu_devices", 2)
        second = jax.devices("cpu")[1]
        like = jax.numpy.ones(2, device=second)
        for x in (np.ones(2, "f4"), torch.ones(2), jax.numpy.ones(2), [1.0]):
            assert prismo.transfer(x, like).device == second, x
        assert prismo.random.Generator(0, xp=like).normal(2).device == second
        with prismo.use(like) as xp:
            assert xp.ones(2).device == prismo.transfer(torch.ones(2), xp).device == second

        mesh = jax.sharding.Mesh(np.array(jax.devices("cpu")), "x")
        sharding = jax.NamedSharding(mesh, jax.sharding.PartitionSpec("x"))
        spread = jax.device_put(np.arange(4, dtype="f4"), sharding)
        assert prismo.transfer(spread, "torch").tolist() == [0, 1, 2, 3]
        assert prismo.device_of(spread).is_cpu
    """)
