"""What the stand-ins for NVIDIA's libraries share."""

from functools import partial, update_wrapper, wraps

import numpy as np

from . import activity, memory

# The values of cudaDataType.
CUDA_DTYPES = {n: np.dtype(code) for n, code in {0: "f", 1: "d", 2: "e", 4: "F", 5: "D"}.items()}
_PREFIXES = {"s": "f", "d": "d", "c": "F", "z": "D"}


def routine(function):
    """Count each call as a launch. A GPU raises no floating-point warnings."""

    @wraps(function)
    def call(*args, **options):
        activity.note("launches", activity.Launch(function.__name__, memory.current.device))
        with np.errstate(all="ignore"):
            return function(*args, **options)

    return call


def for_each_dtype(module):
    """Give a module `sname`, `dname`, `cname` and `zname`, from ``name(dtype, ...)``."""

    def define(function):
        for prefix, code in _PREFIXES.items():
            typed = update_wrapper(partial(function, np.dtype(code)), function)
            module[prefix + function.__name__] = routine(typed)
            module[f"{prefix}{function.__name__}_bufferSize"] = workspace_size
        return function

    return define


def workspace_size(*_):
    return 1
