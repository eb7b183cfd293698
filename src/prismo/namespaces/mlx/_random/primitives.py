"""What the distributions are made of: uniform values with long tails, rounding, and rejection."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from .._core._shapes import Shape
from .._numpy.common import xp

Attempt: TypeAlias = Callable[..., tuple[Any, Any]]

LARGEST = 2**63 - 1
_FEW = 1 << 12  # Operations on so many elements cost little more than on one.
_NEGLIGIBLE = 2.0**-40


def exponential(stream: Any, shape: Shape, dtype: Any = None) -> Any:
    return -xp.log1p(-stream.uniform(shape, dtype=dtype))


def tail(stream: Any, shape: Shape) -> tuple[Any, Any]:
    """A uniform value, as its distance from the nearer end and whether that end is 1.

    A plain float32 comes no closer to either than 2**-24, which would cut off a heavy tail.
    """
    words = stream.integers(-(2**63), 2**63, shape)
    return (xp.astype(words & LARGEST, xp.float32) + 0.5) * 2.0**-64, words < 0


def fine_exponential(stream: Any, shape: Shape) -> Any:
    """Exponential values that have all their digits from 2**-41 to 28, and reach further."""
    distance, is_upper = tail(stream, shape)
    return -xp.where(is_upper, xp.log(distance), xp.log1p(-distance))


def rounded_down(stream: Any, x: Any) -> Any:
    """The int64 below each value of a smooth distribution, up to the largest.

    All but the leading 13 bits are drawn anew, or large values would skip most integers.
    """
    x = xp.where(x == x, x, 0.0)
    rough = xp.astype(xp.floor(xp.clip(x, -(2.0**62), 2.0**63 - 2.0**39)), xp.int64)
    spare = xp.astype(xp.clip(xp.log2(xp.abs(x)) - 12, 0.0, 50.0), xp.int64)
    mask = (1 << spare) - 1
    fine = rough ^ (stream.integers(0, 2**50, x.shape) & mask)
    return xp.where(x >= 2.0**63, LARGEST, fine)


def accepted(attempt: Attempt, miss: float, shape: Shape, *parameters: Any) -> Any:
    """Rejection sampling that reads nothing back, with work in proportion to the size.

    ``attempt(shape, *parameters)`` gives values and whether each is taken. `miss` bounds the chance
    that one is not. The last resort, about once in 2**40 calls, is a value that was not taken.
    """
    flat = [
        xp.reshape(x, ()) if x.size == 1 else xp.reshape(xp.broadcast_to(x, shape), (-1,))
        for x in parameters
    ]
    return xp.reshape(_retried(attempt, miss, math.prod(shape), flat), shape)


def _retried(attempt: Attempt, miss: float, count: int, parameters: Sequence[Any]) -> Any:
    if not count:
        return attempt((0,), *parameters)[0]
    enough = math.ceil(math.log(_NEGLIGIBLE / count, miss))
    tries = min(max(_FEW // count, math.ceil(math.log(0.5, miss))), enough)
    values, is_taken = attempt((tries, count), *parameters)
    first = xp.argmax(is_taken, axis=0, keepdims=True)
    values = xp.take_along_axis(values, first, axis=0)[0]
    if tries == enough:
        return values
    # The shape of the next round cannot depend on the data, so it has room for the most that may
    # be left, by Bernstein's inequality.
    expected = count * miss**tries
    room = math.ceil(expected + 8 * math.sqrt(expected) + 22)
    is_done = xp.any(is_taken, axis=0)
    ranks = xp.cumulative_sum(xp.astype(~is_done, xp.int32), dtype=xp.int32)
    left = xp.searchsorted(ranks, xp.arange(room, dtype=xp.int32), side="right")
    left = xp.minimum(left, count - 1)._within(0, count - 1)
    again = _retried(attempt, miss, room, [xp.take(x, left) if x.ndim else x for x in parameters])
    places = xp.clip(ranks - 1, 0, room - 1)._within(0, room - 1)
    return xp.where(is_done, values, xp.take(again, places))
