"""Giving memory to the values that are still referred to at a flush."""

from typing import Any

from ..ir.nodes import Load, Node, Select, View, Zeros
from .pending import Pending
from .schedules import Work


def wanted(alive: list[Pending], work: Work) -> tuple[Node, ...]:
    """What kernels have to store for them."""
    found: list[Node] = []
    for x in alive:
        node: Any = x.node
        if not node.is_array:
            found += [part for part in _parts(node) if not _is_there(part, work)]
        elif type(node) is not Zeros:
            found.append(node)
    return tuple(found)


def hand_over(alive: list[Pending], work: Work, results: list[Any]) -> None:
    arrays = iter(results)
    for x in alive:
        node: Any = x.node
        if type(node) is Zeros:
            x.become(work.target.zeros(node.form()))
        elif node.is_array:
            x.become(next(arrays))
        else:
            parts: Any = _parts(node)
            values, *mask = (
                work.target.reached(part.access, work.arrays)
                if _is_there(part, work)
                else next(arrays)
                for part in parts
            )
            is_new_scalar = not (mask or _is_there(parts[0], work))
            x.become(work.target.as_scalar(values) if is_new_scalar else values[tuple(mask)])


def _is_there(node: Node, work: Work) -> bool:
    """Whether it can be read from its array after the flush. A new one may never be written."""
    is_late = node.time == len(work.state.graph.writes)
    return isinstance(node, Load) and is_late and node.access.slot not in work.born


def _parts(node: Node) -> tuple[Node, ...]:
    """What a selection or a scalar is taken from."""
    is_element = isinstance(node, View) and node.move is None and isinstance(node.args[0], Load)
    return node.args if is_element or isinstance(node, Select) else (node,)
