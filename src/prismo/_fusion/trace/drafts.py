"""A schedule in the making.

Planning takes as long as many runs of small work. So the library first does the recorded operations
as they are, until it has spent enough on them. That goes by a count, whatever is in the cache.
"""

from collections import deque
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from ..._runtimes import numpy as runtime
from .. import costs
from ..ir.graph import Graph
from ..ir.maps import Access
from ..ir.nodes import Apply, Choice, Node, reached
from ..ir.operations import weight
from ..plan import layout
from ..plan.plans import Plan, plan
from ..plan.regions import Aliasing, Memory, Region
from ..stack import headroom
from ..targets.base import Launch, Provisional, Target
from ..targets.counting import counts
from . import errors
from .tree import TREE, Schedule, State

always_waits = False
"""Whether no call goes on without its kernels."""


class Request(NamedTuple):
    """For a schedule that has not been made yet. All but the last are its key."""

    name: str
    wanted: tuple[Node, ...]
    unread: tuple[int, ...]
    same: tuple[tuple[int, int], ...]
    spare: tuple[int, ...]
    overlaps: Aliasing


class Draft:
    def __init__(self, request: Request, state: State, target: Target, born: Iterable[int]) -> None:
        self.request, self._target = request, target
        self._graph: Graph = state.graph
        self._born = tuple(born)
        self._given = {*range(len(state.graph.buffers))} - {*self._born}
        self._work = state.work
        self._spent, self._is_ripe = 0, False
        self._ways: list[Launch | Provisional] | None = None
        self._made: Schedule | None = None

    def unplanned(self, waits: bool) -> Schedule | None:
        """The schedule for this run, if it is too early for a plan."""
        if self._is_ripe or waits or always_waits or not counts():
            return None
        work, count, largest = self._measures
        is_first, self._spent = not self._spent, self._spent + work
        is_due = costs.is_worth_planning(self._spent, count) or largest >= costs.HUGE
        if is_due or self._direct is None:
            self._is_ripe = True
            return None
        if is_first:
            _recent.append(self)
        return self._direct

    @cached_property
    def _measures(self) -> tuple[int, int, int]:
        """The work of a run, its number of nodes, and the size of the largest.

        The state's own estimate leaves out arithmetic, which is most of a costly function's time.
        """
        written = (write.value for write in self._graph.writes)
        needed = reached([*self.request.wanted, *written, *self._graph.fallible()])
        applied = [x for x in needed if isinstance(x, Apply)]
        size = sum(weight(x.name) * x.size * x.dtype.itemsize for x in applied)
        work = max(self._work, costs.interpreted(len(applied) + 1, size))
        work += costs.DIRECT_NODE * len(needed)
        count = len(needed) + costs.CHOICE_NODES * sum(isinstance(x, Choice) for x in needed)
        return work, count, max((x.size for x in needed), default=0)

    @cached_property
    def _direct(self) -> Schedule | None:
        graph, request = self._graph, self.request
        if (launch := self._target.direct(graph, request.wanted, request.overlaps)) is None:
            return None
        region = Memory(graph.buffers, request.overlaps).region
        saved = self._saved(region(write.target) for write in graph.writes)
        forms = [x.form() for x in request.wanted]
        cost = costs.unplanned(self._work)
        return Schedule(Plan(0, [], {}), [launch], cost, forms, saved, not graph.writes)

    def planned(self) -> Schedule:
        """It has no launches."""
        if self._made is None:
            (_, wanted, unread, same, spare, overlaps), target = self.request, self._target
            born = self._born if target.traits.is_memory else ()
            made = plan(self._graph, wanted, overlaps, unread, dict(same), born, spare)
            batches = [batch.kernels for batch in made.batches]
            cost = sum(layout.cost(x) + target.overheads.launch * target.count(x) for x in batches)
            saved = self._saved(r for x in batches for kernel in x for r in kernel.outputs)
            self._made = Schedule(made, [], cost, [x.form() for x in wanted], saved, False)
            TREE.grow(sum(map(len, batches)))
        return self._made

    def _saved(self, outputs: Iterable[Region]) -> list[Access]:
        given = (region for region in outputs if region.access.slot in self._given)
        return errors.overwritten(given) if self._graph.can_fail else []

    def launches(self, waits: bool) -> tuple[list[Launch], bool]:
        """Those for this run, and whether they are those for good."""
        waits |= always_waits
        found = [x.now(waits) if isinstance(x, Provisional) else (x, True) for x in self.ways()]
        return [launch for launch, _ in found], all(is_final for _, is_final in found)

    def ways(self) -> list[Launch | Provisional]:
        if self._ways is None:
            self._ways = [self._target.compiled(x.kernels) for x in self.planned().plan.batches]
        return self._ways

    def ripen(self) -> None:
        self._is_ripe = True
        with headroom():
            self.ways()


_recent: deque[Draft] = deque(maxlen=256)


def _ripen_recent() -> None:
    while counts() and _recent:
        _recent.popleft().ripen()


runtime.UNFINISHED.insert(0, _ripen_recent)  # Before the wait for their kernels.
