"""The tree of the sequences that have been recorded, which all functions and threads share.

A state stands for everything since the last flush. So an operation that has been seen in this
state before is one lookup, and a flush finds its kernels ready. A flush goes back to the root,
which is how a loop comes to the same states again. No state holds an array.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeAlias

from ..ir.graph import Graph, Node
from ..ir.maps import Access
from ..plan.kernels import Plan
from ..plan.regions import Aliasing
from ..targets.base import Launch

Convert: TypeAlias = Callable[[Any], bytes]
Check: TypeAlias = Callable[[Any, tuple[Any, ...]], None]
"""Given the recorder and the operands, it raises if the operation cannot be recorded as it is."""

# Past this many states, each of about a kilobyte, the tree starts again.
MAX_STATES = 30_000


class Route(NamedTuple):
    """A plan that is ready to run."""

    plan: Plan
    launches: list[Launch]
    cost: int


class State:
    """It also describes the step that led to it: an array was taken in, or an operation done."""

    __slots__ = (
        *("access", "aliasings", "check", "graph", "is_ripe", "next", "node", "operations"),
        *("routes", "scalars", "steps", "work"),
    )
    access: Access
    node: Node | None
    """The operation's value; None if that went to an array."""

    def __init__(self, graph: Graph, operations: int = 0, steps: int = 0, work: int = 0) -> None:
        self.graph, self.operations, self.steps = graph, operations, steps
        self.work = work
        """What the library would take for the operations."""
        self.next: dict[Hashable, State] = {}
        self.scalars: tuple[tuple[int, Convert], ...] = ()
        """Which operands are scalars, and how each becomes a kernel's argument."""
        self.check: Check | None = None
        self.is_ripe = False
        self.aliasings: dict[tuple[int, ...], tuple[Aliasing, str]] = {}
        """By the addresses, each with its text, which unlike a tuple remembers its hash."""
        self.routes: dict[Hashable, Route] = {}


class Tree:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.root, self._size = State(Graph(False)), 0

    def grow(self, count: int = 1) -> None:
        self._size += count
        if self._size > MAX_STATES:
            self.clear()


TREE = Tree()
