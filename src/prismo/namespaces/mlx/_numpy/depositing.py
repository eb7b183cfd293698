"""Applying a function at places that may repeat, as ``add.at`` and `bincount` do."""

from __future__ import annotations

from typing import Any

import mlx.core as mx

from .._core import _engine
from .._core._array import wrap
from .._core._complex import join
from .._core._convert import to_array
from .._core._dtypes import float32, int32
from .._core._scatter import added_at
from .common import Function, setting, xp

ASSOCIATIVE = frozenset(
    """add bitwise_and bitwise_or bitwise_xor fmax fmin gcd hypot logaddexp logaddexp2 logical_and
    logical_or logical_xor maximum minimum multiply""".split()
)


def doublings(length: int) -> list[int]:
    return [1 << n for n in range(max(length - 1, 0).bit_length())]


def applied(function: Function, flat: Any, places: Any, values: Any = None) -> Any:
    """A new vector. The places are in range, are not negative, and are at least one."""
    name = function.__name__
    is_own = values is not None and values.dtype.kind == flat.dtype.kind
    if is_own and name in ("add", "subtract") and flat.dtype.kind != "b":
        return summed(
            flat, places, to_array(-values if name == "subtract" else values, flat._dtype)
        )
    return (_by_runs if is_own and name in ASSOCIATIVE else _by_turns)(
        function, flat, places, values
    )


def summed(flat: Any, places: Any, values: Any) -> Any:
    dtype = flat._dtype
    if dtype.kind in "iu" and dtype.itemsize == 8:
        return _by_runs(xp.add, flat, places, values)
    if dtype.kind == "c":
        parts = [summed(part(flat), places, part(values)) for part in (xp.real, xp.imag)]
        with _engine.lock, mx.stream(_engine.stream):
            return wrap(join(*(part._mlx() for part in parts)))
    flat, values = (to_array(x, float32 if dtype.kind == "f" else int32) for x in (flat, values))
    with _engine.lock, mx.stream(_engine.stream):
        return to_array(wrap(added_at(flat._mlx(), places._mlx(), values._mlx())), dtype)


def _sorted(flat: Any, places: Any, values: Any) -> tuple[Any, Any]:
    order = xp.argsort(places)
    return places[order]._within(0, flat.size - 1), None if values is None else values[order]


def _written(flat: Any, places: Any, values: Any, is_chosen: Any) -> Any:
    """The chosen places are distinct. The other values go to a spare element."""
    padded = xp.concat([flat, flat[:1]])
    padded[xp.where(is_chosen, places, flat.size)._within(0, flat.size)] = values
    return padded[:-1]


def _by_runs(function: Function, flat: Any, places: Any, values: Any) -> Any:
    """Once they are sorted, the values for each place combine in a tree."""
    places, values = _sorted(flat, places, values)
    for gap in doublings(places.size):
        both = to_array(function(values[:-gap], values[gap:]), values._dtype)
        values = xp.concat(
            [values[:gap], xp.where(places[:-gap] == places[gap:], both, values[gap:])]
        )
    is_last = xp.concat([places[:-1] != places[1:], xp.ones(1, dtype=xp.bool)])
    return _written(flat, places, function(flat[places], values), is_last)


def _by_turns(function: Function, flat: Any, places: Any, values: Any) -> Any:
    """Each place's first value, then each one's second, and so on."""
    places, values = _sorted(flat, places, values)
    turns = xp.arange(places.size) - xp.searchsorted(places, places)
    for turn in range(1 + int(setting("how often an index repeats", xp.max(turns)))):
        new = function(flat[places], *[values] * (values is not None))
        flat = _written(flat, places, new, turns == turn)
    return flat
