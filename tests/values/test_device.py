import copy
import dataclasses
import pickle

import numpy as np
import pytest

import prismo
from prismo import Device


@pytest.mark.parametrize(
    ("arguments", "fields"),
    [
        ((), ("cpu", "", 0)),
        ((" CPU ",), ("cpu", "", 0)),
        (("cuda",), ("gpu", "cuda", 0)),
        (("CUDA:12",), ("gpu", "cuda", 12)),
        (("cuda : 1",), ("gpu", "cuda", 1)),
        (("gpu", "cuda", 1), ("gpu", "cuda", 1)),
        (("GPU", " ROCm", np.int64(2)), ("gpu", "rocm", 2)),
        (("metal",), ("gpu", "mps", 0)),
        (("gpu", "metal"), ("gpu", "mps", 0)),
        (("mps:0",), ("gpu", "mps", 0)),
        ((Device("rocm:3"),), ("gpu", "rocm", 3)),
    ],
)
def test_spellings_give_one_value(arguments, fields):
    device = Device(*arguments)
    assert (device.type, device.name, device.id) == fields
    assert type(device.id) is int
    assert (device.is_cpu, device.is_gpu) == (fields[0] == "cpu", fields[0] == "gpu")
    same = [Device(str(device)), Device(*fields), copy.deepcopy(device), eval(repr(device))]
    assert {device, *same, pickle.loads(pickle.dumps(device))} == {device}


@pytest.mark.parametrize(
    "arguments",
    [
        *[(text,) for text in ("", "metl", "numpy", "cpu:1", "metal:1", "gpu:0")],
        *[(text,) for text in ("cuda:-1", "cuda:x", "cuda:", "cuda:1:2", "cuda:1.0", "cuda:²")],
        ("gpu", "cuda", -1),
        ("gpu", "tpu"),
        ("cpu", "cuda"),
        ("cuda", "rocm"),
        ("cuda:1", "", 2),
        ("cpu", "", 1),
    ],
)
def test_nonsense_is_refused_with_the_valid_forms(arguments):
    with pytest.raises(ValueError, match=r"valid forms.*cuda\[:N\]"):
        Device(*arguments)


@pytest.mark.parametrize("arguments", [(0,), (None,), ("gpu", "cuda", 1.0), ("gpu", "cuda", True)])
def test_other_types_are_refused(arguments):
    with pytest.raises(TypeError):
        Device(*arguments)


def test_constants():
    constants = [Device.CPU, Device.CUDA, Device.ROCM, Device.MPS]
    assert list(map(str, constants)) == ["cpu", "cuda:0", "rocm:0", "mps:0"]
    assert Device.CUDA not in (Device.ROCM, Device("cuda:1"), None, 0)


def test_it_is_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        Device.CUDA.id = 1
    assert dataclasses.replace(Device.CUDA, id=2) == Device("cuda:2")


def test_absent_hardware_can_be_named_and_never_becomes_the_cpu(monkeypatch):
    monkeypatch.setenv("PRISMO_FALLBACK", "1")
    assert Device("cuda:99").is_gpu
    assert not Device("cuda:99").is_available()
    assert Device.CPU.is_available()
    if prismo.default_device().is_gpu:
        assert Device("gpu") == prismo.devices()[0]
    else:
        with pytest.raises(prismo.BackendUnavailableError, match="no usable GPU"):
            Device("gpu")
