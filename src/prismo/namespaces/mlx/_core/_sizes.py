"""Refusing arrays that cannot exist.

MLX crashes the process when it comes to allocate one. Its own counts of elements and bytes wrap
around at 64 bits, so these are made from the shape.
"""

import math
import sys

import psutil

from ._shapes import Shape

_MEMORY = psutil.virtual_memory().total


def checked_bytes(shape: Shape, itemsize: int) -> int:
    """The bytes that an array takes, if this machine has them."""
    nbytes = math.prod(shape) * itemsize
    if nbytes > _MEMORY:
        raise MemoryError(
            f"an array of shape {shape} needs {nbytes / 2**30:.4g} GiB, "
            f"and this machine has {_MEMORY / 2**30:.4g} GiB"
        )
    if not nbytes:
        check_addressable(shape, itemsize)
    return nbytes


def check_addressable(shape: Shape, itemsize: int) -> None:
    """NumPy's limit, which holds for broadcast and empty arrays too, though they take no memory."""
    if math.prod(filter(None, shape)) * itemsize > sys.maxsize:
        raise ValueError(
            f"shape {shape} is too large: with elements of {itemsize} bytes, "
            f"its lengths span more than {sys.maxsize} bytes"
        )
