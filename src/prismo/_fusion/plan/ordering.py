"""Putting writes and wanted values in an order that gives the eager result."""

from __future__ import annotations

from typing import TypeAlias

from ..ir.graph import Graph, Node
from .regions import Memory, Region

Statement: TypeAlias = tuple[Region, Node]


def statements(graph: Graph, wanted: list[Statement], memory: Memory) -> list[Statement]:
    """Each can be computed where it stands, element by element, without spoiling its own input."""
    result = []
    for target, node in _Ordering(graph, memory).statements(wanted):
        if any(target.clashes(memory.region(load.source)) for load in node.loads()):
            spare = _temporary(node, memory)
            result.append((memory.region(spare.source), node))
            node = spare
        result.append((target, node))
    return result


def _temporary(node: Node, memory: Memory) -> Node:
    """A load of memory that does not exist yet, and never will if one kernel has all its uses."""
    return Node("load", node.dtype, node.shape, order=node.order, source=memory.new(node.form()))


class _Ordering:
    """Finds a place for each value at which the memory that it reads holds what was recorded.

    Place `n` is just before write `n`. A value that is needed after a write has spoilt its
    input is saved before that write.
    """

    def __init__(self, graph: Graph, memory: Memory) -> None:
        self._memory, self._end = memory, len(graph.writes)
        self._writes: dict[int, Statement] = {}
        for place, (access, node) in enumerate(graph.writes):
            target = memory.region(access)
            # ``x[key] += y`` ends by assigning a view to itself.
            is_current = node.op == "load" and node.version == place
            if not (is_current and memory.region(node.source).key == target.key):
                self._writes[place] = target, node
        self._before: list[list[Statement]] = [[] for _ in range(self._end + 1)]
        self._windows: dict[Node, tuple[int, int]] = {}
        self._saved: dict[Node, Node] = {}
        self._rebuilt: dict[Node, Node] = {}

    def statements(self, wanted: list[Statement]) -> list[Statement]:
        for target, node in wanted:
            node = self._computable(node)
            self._before[self._window(node)[1]].append((target, node))
        writes = {
            place: [(target, node if node.version >= place else self._at(place, node))]
            for place, (target, node) in self._writes.items()
        }
        return [
            s for place, saves in enumerate(self._before) for s in saves + writes.get(place, [])
        ]

    def _window(self, node: Node) -> tuple[int, int]:
        """The first and the last place at which a node can be computed. There may be none."""
        window = self._windows.get(node)
        if window is None:
            first, last = 0, self._end
            if node.op == "load":
                source = self._memory.region(node.source)
                for place, (target, _) in self._writes.items():
                    if target.overlaps(source):
                        if place >= node.version:
                            last = place
                            break
                        first = place + 1
            for arg in node.args:
                low, high = self._window(arg)
                first, last = max(first, low), min(last, high)
            window = self._windows[node] = first, last
        return window

    def _computable(self, node: Node) -> Node:
        """The same value, with enough of its past saved for there to be a place to compute it."""
        first, last = self._window(node)
        if first <= last:
            return node
        if node not in self._rebuilt:
            args = tuple(self._at(first, arg) for arg in node.args)
            self._rebuilt[node] = Node(
                node.op, node.dtype, node.shape, args, node.members, node.order
            )
        return self._rebuilt[node]

    def _at(self, place: int, node: Node) -> Node:
        node = self._computable(node)
        last = self._window(node)[1]
        if place <= last:
            return node
        if node not in self._saved:
            saved = self._saved[node] = _temporary(node, self._memory)
            self._windows[saved] = last, self._end
            self._before[last].append((self._memory.region(saved.source), node))
        return self._saved[node]
