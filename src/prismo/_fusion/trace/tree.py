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
from ..plan.plans import Plan
from ..plan.regions import Aliasing
from ..targets.base import Launch, Target

Convert: TypeAlias = Callable[[Any], bytes]
Check: TypeAlias = Callable[[Any, tuple[Any, ...]], None]
"""Given the recorder and the operands, it raises if the operation cannot be recorded as it is."""

# Past this many states, each of about a kilobyte, the tree starts again.
MAX_STATES = 60_000


class Route(NamedTuple):
    """A plan that is ready to run."""

    plan: Plan
    launches: list[Launch]
    cost: int


class State:
    """It also describes the step that led to it: an array was taken in, or an operation done."""

    __slots__ = (
        *("access", "aliasings", "check", "graph", "is_full", "is_overripe", "is_ripe", "largest"),
        *(
            "next",
            "node",
            "operations",
            "packed",
            "routes",
            "scalars",
            "size",
            "small_writes",
            "steps",
        ),
        *("twins", "work"),
    )
    access: Access
    node: Node | None
    """The operation's value; None if that went to an array."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.next: dict[Hashable, State] = {}
        self.scalars: tuple[tuple[int, Convert], ...] = ()
        """Which operands are scalars, and how each becomes a kernel's argument."""
        self.packed: tuple[Any, list[bytes]] = None, []
        """A formula's last scalars, and their bytes."""
        self.check: Check | None = None
        self.size = 0
        """The most elements that the step worked on."""

        # These go on from one state to the next.
        self.is_ripe = self.is_overripe = self.is_full = False
        self.operations = self.steps = self.largest = 0
        self.work = 0
        """What the library would take for the operations."""
        self.small_writes = 0
        """How many there have been since the last large operation."""

        # For a flush
        self.aliasings: dict[tuple[int, ...], tuple[Aliasing, str]] = {}
        """By the addresses, each with its text, which unlike a tuple remembers its hash."""
        self.twins: list[list[tuple[int, ...]]] | None = None
        self.routes: dict[Hashable, Route] = {}

    def followed_by(self, graph: Graph) -> State:
        new = State(graph)
        new.is_ripe, new.is_overripe, new.is_full = self.is_ripe, self.is_overripe, self.is_full
        new.operations, new.steps, new.work = self.operations, self.steps + 1, self.work
        new.small_writes, new.largest = self.small_writes, max(self.largest, self.size)
        return new


class Tree:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.root, self._size = State(Graph(Target.traits)), 0

    def grow(self, count: int = 1) -> None:
        self._size += count
        if self._size > MAX_STATES:
            self.clear()


TREE = Tree()
