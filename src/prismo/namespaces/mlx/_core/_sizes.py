"""Refusing arrays that cannot exist.

On the CPU, MLX crashes the process when it comes to allocate one. Its own counts of elements and
bytes wrap around at 64 bits, so these are made from the shape.
"""

import math
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from . import _pending
from ._shapes import Shape

LARGE = 1 << 20
"""From this size on, the system is asked whether it has the memory, which takes microseconds."""
_SPARE = 2 * _pending.RESERVE
_TEMPORARIES = 2


def _most_memory() -> int:
    """That of the machine, or of the container if it has less."""
    limits = [psutil.virtual_memory().total]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):  # It is absent, or says "max".
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(limits)


_MEMORY = _most_memory()


def checked_bytes(shape: Shape, itemsize: int) -> int:
    """The bytes that an array takes, if this process can have them."""
    nbytes = math.prod(shape) * itemsize
    if nbytes > _MEMORY:
        raise MemoryError(
            f"an array of shape {shape} needs {nbytes / 2**30:.4g} GiB, "
            f"and this machine has {_MEMORY / 2**30:.4g} GiB"
        )
    if nbytes >= LARGE:
        _make_room(shape, nbytes)
    elif not nbytes:
        check_addressable(shape, itemsize)
    return nbytes


def _make_room(shape: Shape, nbytes: int) -> None:
    """Refuse what a limit on the process leaves no room for, beside the work that is pending."""
    backlog = _pending.backlog
    if not _pending.is_available(backlog.promised + _TEMPORARIES * nbytes + _SPARE):
        _pending.release_memory()
        if not _pending.is_available(nbytes + _SPARE):
            raise MemoryError(
                f"an array of shape {shape} needs {nbytes / 2**30:.4g} GiB, "
                "and this process may not have so much more"
            )
    backlog.promised += nbytes


def check_addressable(shape: Shape, itemsize: int) -> None:
    """NumPy's limit, which holds for broadcast and empty arrays too, though they take no memory."""
    if math.prod(filter(None, shape)) * itemsize > sys.maxsize:
        raise ValueError(
            f"shape {shape} is too large: with elements of {itemsize} bytes, "
            f"its lengths span more than {sys.maxsize} bytes"
        )
