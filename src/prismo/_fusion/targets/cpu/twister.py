"""Calling `twister.c`, which goes on with the stream of a `RandomState`, such as `np.random`'s."""

import struct
import threading
from enum import IntEnum
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from ... import late
from ...ir.maps import Shape
from .addresses import address

if TYPE_CHECKING:
    from . import routines
else:
    late.bind(globals(), ".routines")

_JOB = struct.Struct("4q2d2q")


class Kind(IntEnum):
    """Each is named after the method whose first two arguments it takes."""

    uniform, normal, randint = range(3)


def drawn(source: Any, kind: Kind, first: Any, second: Any, shape: Shape) -> Any:
    """The numbers, or None with nothing drawn."""
    # What another thread drew meanwhile would be drawn again.
    if type(source) is not np.random.RandomState or threading.active_count() > 1:
        return None
    is_plain = kind is not Kind.randint and (first, second) == (0, 1)
    if not (routines.library() and _agrees(kind, is_plain)):
        return None
    return _drawn(source, kind, first, second, shape)


def _drawn(source: Any, kind: Kind, first: Any, second: Any, shape: Shape) -> Any:
    if (state := source.get_state(legacy=False))["bit_generator"] != "MT19937":
        return None
    result = np.empty(shape, np.int64 if kind is Kind.randint else np.float64)
    rest, words = result.reshape(-1), np.empty(625, np.uint32)
    words[:-1], words[-1] = state["state"]["key"], state["state"]["pos"]
    if words[-1] > 624:
        return None

    def fill(out: Any, *numbers: Any) -> None:
        routines.library().run_draw(
            _JOB.pack(address(words), kind, out.size, address(out), *numbers)
        )

    if kind is Kind.randint:
        fill(rest, 0, 0, first, second - first - 1)
    elif kind is Kind.uniform:
        fill(rest, first, second - first, 0, 0)
    else:  # They come in pairs, and the state keeps the second of a pair that is half used.
        if state["has_gauss"]:
            rest[0], rest = first + second * state["gauss"], rest[1:]
        fill(rest[: rest.size // 2 * 2], first, second, 0, 0)
        state |= {"has_gauss": rest.size % 2, "gauss": 0.0}
        if state["has_gauss"]:
            fill(pair := np.empty(2), 0, 1, 0, 0)
            last, state["gauss"] = pair.tolist()
            rest[-1] = first + second * last
    # NumPy reads a list sooner than an array.
    source.set_state(state | {"state": {"key": words[:-1].tolist(), "pos": int(words[-1])}})
    return result


@cache
def _agrees(kind: Kind, is_plain: bool) -> bool:
    """Some of NumPy's builds use a fused multiply-add."""
    ends: tuple[float, float] = (
        (0, 1) if is_plain else (3, 10) if kind is Kind.randint else (0.3, 1.7)
    )
    own, expected = np.random.RandomState(1), getattr(np.random.RandomState(1), kind.name)
    return bool(np.array_equal(_drawn(own, kind, *ends, (1001,)), expected(*ends, 1001)))
