"""Comparing integers with floats exactly, where no float is wide enough to hold them."""

import math
import operator
from typing import Any

import numpy as np

from ..ir.graph import Graph
from ..ir.maps import BOOL, DType
from ..ir.nodes import Node
from ..ir.operations import STANDARD
from ..trace.step import Step, packer

_MIRRORED = {"less": "greater", "less_equal": "greater_equal"}
_MIRRORED |= {other: name for name, other in _MIRRORED.items()}


def compared_exactly(step: Step, name: str, places: range, dtypes: tuple[DType, ...]) -> Node:
    """`dtypes` are the operands' own, but a scalar of Python's precision has the integers'."""
    pairs = list(zip(places, dtypes, strict=True))
    if np.dtype(step.kind(places[0])).kind == "f":
        name, pairs = _MIRRORED.get(name, name), pairs[::-1]
    integers, (place, dtype) = step.node(*pairs[0]), pairs[1]
    if dtype.kind == "f":
        return _with_floats(step.graph, name, integers, step.node(place, dtype))
    return _with_scalar(step, name, integers, place)


def _with_floats(graph: Graph, name: str, integers: Node, floats: Node) -> Node:
    """Rounding the integers can only make a tie, and then the float is a whole number."""
    # The greatest integers would be rounded up to a float that is out of their range.
    end, zero = map(floats.dtype.type, (np.iinfo(integers.dtype).max, 0))
    greatest = graph.constant(np.nextafter(end, zero), floats.dtype)
    rounded = graph.compute("minimum", graph.cast(integers, floats.dtype), greatest)
    is_tie = graph.compute("equal", rounded, floats, dtype=BOOL)
    tied = graph.compute("where", is_tie, floats, graph.constant(zero, floats.dtype))
    by_integers = graph.compute(name, integers, graph.cast(tied, integers.dtype), dtype=BOOL)
    by_floats = graph.compute(name, rounded, floats, dtype=BOOL)
    return graph.compute("where", is_tie, by_integers, by_floats)


def _with_scalar(step: Step, name: str, integers: Node, place: int) -> Node:
    """The scalar becomes an integer, or else decides the answer alone."""
    graph, dtype = step.graph, integers.dtype
    least, greatest, pack = np.iinfo(dtype).min, np.iinfo(dtype).max, packer(int, dtype)
    compare = getattr(operator, f"__{STANDARD[name].operator}__")
    rounded = math.ceil if name in ("less", "greater_equal") else math.floor

    def decides(value: Any) -> bool:
        is_inside = least <= float(value) <= greatest
        return not (is_inside and (name in _MIRRORED or value.is_integer()))

    threshold = step.scalar(place, dtype, lambda x: pack(0 if decides(x) else rounded(x)))
    is_decided = step.scalar(place, BOOL, lambda x: bytes([decides(x)]))
    answer = step.scalar(place, BOOL, lambda x: bytes([compare(0, float(x))]))
    by_threshold = graph.compute(name, integers, threshold, dtype=BOOL)
    return graph.compute("where", is_decided, answer, by_threshold)
