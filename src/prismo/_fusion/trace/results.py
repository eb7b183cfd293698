"""Giving memory to the values that are still referred to at a flush."""

from __future__ import annotations

from typing import Any

from ..ir.graph import Graph, Node
from ..targets.base import Target
from .pending import Pending


class Results:
    __slots__ = ("_alive", "_born", "_target", "_writes", "arrays", "failure", "selected", "wanted")

    def __init__(
        self, alive: list[Pending], target: Target, graph: Graph, born: tuple[int, ...]
    ) -> None:
        self._born = born  # These may never be written.
        self._alive, self._target, self._writes = alive, target, len(graph.writes)
        self.failure: MemoryError | None = None
        self.selected = 0
        """How many elements the library has to go through for masks."""
        wanted: list[Node] = []
        for x in alive:
            node: Any = x.node
            if node.is_array:
                if node.op != "zeros":
                    wanted.append(node)
            else:
                self.selected += node.size
                wanted += [part for part in _parts(node) if not self._is_there(part)]
        try:
            self.wanted, self.arrays = tuple(wanted), [*map(target.empty, map(Node.form, wanted))]
        except MemoryError as error:  # The writes still happen.
            self.wanted, self.arrays, self.failure = (), [], error

    def masks(self) -> list[Node]:
        return [x.node.args[1] for x in self._alive if x.node and x.node.op == "select"]

    def _is_there(self, node: Node) -> bool:
        """Whether it can be read from its array after the flush."""
        is_unspoilt = node.op == "load" and node.time == self._writes
        return is_unspoilt and node.source.slot not in self._born

    def hand_over(self, slots: list[Any]) -> None:
        arrays = iter(self.arrays)
        for x in self._alive:
            node: Any = x.node
            if self.failure is None and node.is_array and node.op != "zeros":
                x.become(next(arrays))
                continue
            x.node = None
            try:
                if self.failure is None:
                    x.become(self._value(node, arrays, slots))
            except MemoryError as error:
                self.failure = error
            if x.array is None:
                x.become(None)

    def _value(self, node: Node, arrays: Any, slots: list[Any]) -> Any:
        if node.is_array:
            return self._target.zeros(node.form())
        values, *mask = (
            self._target.reached(part.source, slots) if self._is_there(part) else next(arrays)
            for part in _parts(node)
        )
        return values[tuple(mask)]


def _parts(node: Node) -> tuple[Node, ...]:
    """What a selection or a scalar is taken from."""
    if node.op == "select":
        return node.args
    is_element = node.op == "view" and node.source is None and node.args[0].op == "load"
    return node.args if is_element else (node,)
