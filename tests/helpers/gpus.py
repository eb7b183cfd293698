"""Helpers for the tests of CUDA, which run on real GPUs or on the simulated ones."""

import re

import numpy as np
import pytest

import prismo
from prismo._cuda import nvrtc


def need_cupy():
    return pytest.importorskip("cupy", reason="CuPy is not installed")


def need_nvrtc():
    try:
        nvrtc.nearest_architecture((8, 0))
    except prismo.BackendUnavailableError as error:
        pytest.skip(str(error))


def upload(values, number=0):
    """An array on this GPU, made by CuPy alone."""
    cp = need_cupy()
    with cp.cuda.Device(number):
        return cp.array(np.asarray(values).reshape(-1)).reshape(np.shape(values))


def array_on(number, shape=(2, 3), dtype="float32"):
    return upload(np.zeros(shape, dtype), number)


def check_with_nvrtc(launches):
    """g++, which builds the simulated device's kernels, accepts things that NVRTC does not."""
    need_nvrtc()
    for source, options in {(launch.source, launch.options) for launch in launches}:
        assert ".entry" in nvrtc.to_ptx(source, arch="sm_80", options=options)


def instructions(launch):
    """The PTX's, but for the loading of parameters."""
    need_nvrtc()
    ptx = nvrtc.to_ptx(launch.source, arch="sm_80", options=launch.options)
    found = re.findall(r"^\s+(?:@\S+ )?([a-z][\w.]*)[ \t;]", ptx, re.MULTILINE)
    return [name for name in found if not name.startswith("ld.param")]
