"""Putting the simulation in place, before CuPy's own modules look for CUDA."""

import os
import sys
from importlib import import_module

from cupy_backends.cuda import libs
from cupy_backends.cuda.api import driver as real_driver
from cupy_backends.cuda.api import runtime as real_runtime

from . import cublas, cufft, cusolver, driver, entry_points, runtime, thrust


def prepare():
    os.environ["CUPY_ACCELERATORS"] = ""  # CUB's reductions are binaries for real GPUs.
    entry_points.replace(real_runtime, runtime.ENTRY_POINTS)
    entry_points.replace(real_driver, driver.ENTRY_POINTS)
    libs.cublas, libs.cusolver = cublas, cusolver
    sys.modules |= {
        "cupy_backends.cuda.libs.cublas": cublas,
        "cupy_backends.cuda.libs.cusolver": cusolver,
        "cupy.cuda.cufft": cufft,
        "cupy.cuda.thrust": thrust,
    }


def complete(cupy):
    """What can be replaced only once CuPy is imported."""
    from . import batched_solvers

    cupy.cuda.compiler._compile_module_with_cache = driver.module_from_source
    cupy.cuda.cufft, cupy.cuda.thrust = cufft, thrust
    sys.modules["cupyx.cusolver"] = import_module("cupyx").cusolver = batched_solvers
