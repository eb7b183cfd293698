"""CuPy's sorting, done by NumPy."""

import numpy as np

from .library import routine
from .memory import view

available = True


def _sort(values, descending):
    if descending:
        raise NotImplementedError("the simulated device sorts in ascending order only")
    order = values.argsort(kind="stable")
    values[...] = np.take_along_axis(values, order, -1)
    return order


@routine
def sort(dtype, data, keys, shape, descending=False):
    _sort(view(data, dtype, shape), descending)


@routine
def argsort(dtype, indices, data, keys, shape, descending=False):
    # Thrust sorts the values along with their indices.
    view(indices, "i8", shape)[...] = _sort(view(data, dtype, shape), descending)
