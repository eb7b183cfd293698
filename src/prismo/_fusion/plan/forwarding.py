"""Making one write of two that move the same elements, as rolls along two axes in turn do."""

from collections.abc import Sequence
from itertools import pairwise

from ..ir.graph import Graph
from ..ir.maps import COUNTER
from ..ir.nodes import Choice, Load, Node, Read, View, reached
from .regions import Memory

# Each may double the boxes of the last.
_MAX_CHAIN = 2


def forwarded(graph: Graph, wanted: Sequence[Node], memory: Memory) -> dict[int, list[Node]]:
    """For each write that can be left out, by its number, the loads that stand for its value."""
    writes, found = graph.writes, dict[int, list[Node]]()
    for number, (first, second) in enumerate(pairwise(writes if graph.traits.is_memory else ())):
        if not (isinstance(first.value, Choice | View) and isinstance(second.value, Choice | View)):
            continue
        target, nodes = memory.region(first.target), reached([second.value])
        if target.key != memory.region(second.target).key or first.value.shape != target.shape:
            continue
        if all(number - n - 1 in found for n in range(_MAX_CHAIN)):
            continue
        if all(isinstance(x, Choice | View | Load) for x in (*nodes, *reached([first.value]))):
            loads = _seeing(nodes, number, graph, memory)
            if all(memory.read_by(x).key == target.key for x in loads):
                found[number] = [*loads]
    if not found:
        return found
    # Nothing else may see what the write would have left.
    own = {number: set(reached([writes[number + 1].value])) for number in found}
    others = reached([*wanted, *(x.value for x in writes)])
    return {
        number: loads
        for number, loads in found.items()
        if own[number].issuperset(_seeing(others, number, graph, memory))
    }


def _seeing(nodes: list[Node], number: int, graph: Graph, memory: Memory) -> list[Read]:
    """The reads of what a write leaves, until the next one."""
    target = memory.region(graph.writes[number].target)
    return [
        x
        for x in nodes
        if x.time == number + 1 and isinstance(x, Read) and x.access.slot != COUNTER
        if memory.read_by(x).overlaps(target)
    ]
