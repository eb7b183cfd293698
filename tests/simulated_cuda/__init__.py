"""Two simulated CUDA devices, under the real CuPy. `tests/simulate` switches them on.

Device memory is host memory. Every kernel, CuPy's own too, is built by g++ and runs one thread at
a time. That shows logic: indexing, formulas, dtypes, placement, and how often the host launches
and waits. It cannot show a GPU's rounding, races, the order of work between streams, or speed.

    installation   puts all this in place as CuPy is imported
    entry_points   replaces the functions through which CuPy reaches CUDA
    runtime        those of the runtime: devices, streams, allocation and copies
    driver         those of the driver: modules and launches
    memory         which device owns an address
    build          g++, the precompiled headers and the cache
    native/        the C++ side: CUDA's built-in functions, and threads as fibers
    library        what the stand-ins share: cublas, cusolver, batched_solvers, cufft and thrust
    activity       a record of launches and waits

NumPy stands in for cuBLAS, cuSOLVER, cuFFT and sorting, so their launches and waits are not seen.
Fresh memory holds a poison pattern, and a kernel that is given another device's memory raises. g++
accepts more than NVRTC does, so the tests compile prismo's kernels with NVRTC as well. There is no
loading of PTX, migration of managed memory, flushing of subnormal numbers, cuRAND, CUB, bfloat16 or
ROCm. Built kernels are kept in ~/.cache/prismo/simulated-cuda, which is safe to delete.
"""

import sys
from importlib.machinery import PathFinder

from .activity import watch

__all__ = ["is_on", "switch_on", "watch"]


class _AroundCuPy:
    """An import hook, so that a program that never imports CuPy loads none of this."""

    @staticmethod
    def find_spec(name, path=None, target=None):
        if name != "cupy" or (spec := PathFinder.find_spec(name)) is None:
            return None
        execute = spec.loader.exec_module

        def exec_module(cupy):
            from . import installation

            installation.prepare()
            execute(cupy)
            installation.complete(cupy)

        spec.loader.exec_module = exec_module
        return spec


def switch_on():
    """Simulate the devices in this process. CuPy must not have been imported yet."""
    if "cupy" in sys.modules:
        raise RuntimeError("the simulated devices must be switched on before CuPy is imported")
    sys.meta_path.insert(0, _AroundCuPy)


def is_on():
    return _AroundCuPy in sys.meta_path
