"""Calling `twister.c`, which goes on with the stream of `numpy.random`'s own functions."""

import ctypes
import struct
from enum import IntEnum
from functools import cache
from typing import Any

import numpy as np

from ...ir.maps import Shape
from .addresses import address
from .routines import library

_STATE = struct.Struct("624Ii")
_JOB = struct.Struct("4q2d2q")


class Kind(IntEnum):
    """Each is named after the method whose first two arguments it takes."""

    uniform, normal, randint = range(3)


def drawn(source: Any, kind: Kind, first: Any, second: Any, shape: Shape) -> Any:
    """The numbers, or None with nothing drawn."""
    module: Any = np.random
    if source is not getattr(module.rand, "__self__", None):  # Only that one shows its bits.
        return None
    bits = module.get_bit_generator()
    is_plain = kind is not Kind.randint and (first, second) == (0, 1)
    if type(bits) is not np.random.MT19937 or not (library() and _agrees(kind, is_plain)):
        return None
    return _drawn(source, bits, kind, first, second, shape)


def _drawn(source: Any, bits: Any, kind: Kind, first: Any, second: Any, shape: Shape) -> Any:
    result = np.empty(shape, np.int64 if kind is Kind.randint else np.float64)
    rest, state = result.reshape(-1), bits.ctypes.state_address
    if kind is Kind.normal:
        # NumPy keeps the second of each pair for its next call, so it draws at both ends.
        before = ctypes.string_at(state, _STATE.size)
        rest[0], rest = source.normal(first, second), rest[1:]
        if ctypes.string_at(state, _STATE.size) != before:
            rest[0], rest = source.normal(first, second), rest[1:]
    count = rest.size - (rest.size % 2 if kind is Kind.normal else 0)
    if kind is Kind.randint:
        numbers = 0, 0, first, second - first - 1
    else:
        numbers = first, second if kind is Kind.normal else second - first, 0, 0
    with bits.lock:
        library().run_draw(_JOB.pack(state, kind, count, address(rest), *numbers))
    if count < rest.size:
        rest[-1] = source.normal(first, second)
    return result


@cache
def _agrees(kind: Kind, is_plain: bool) -> bool:
    """NumPy does not promise its state's layout, and some builds use a fused multiply-add."""
    own, other = np.random.MT19937(1), np.random.RandomState(np.random.MT19937(1))
    state: Any = own.state["state"]
    if ctypes.string_at(own.ctypes.state_address, _STATE.size) != _STATE.pack(
        *state["key"].tolist(), state["pos"]
    ):
        return False
    ends: tuple[float, float] = (
        (0.0, 1.0) if is_plain else (3, 10) if kind is Kind.randint else (0.3, 1.7)
    )
    found = _drawn(np.random.RandomState(own), own, kind, *ends, (1001,))
    return bool(np.array_equal(found, getattr(other, kind.name)(*ends, 1001)))
