"""The state of one fused call: what is pending, and which memory other code can reach."""

from __future__ import annotations

import math
import sys
import threading
import traceback
from collections.abc import Callable
from itertools import islice
from typing import Any
from weakref import ref

from ..capture.no_source import eager
from ..capture.no_source.stand_in import StandIn
from ..ir.graph import MAX_COST, DType, Graph, Node, Region, Shape, outline
from ..plan import kernels
from ..report import Break, Report
from ..targets.base import Backend
from . import rules

# Pending work is run when this much has piled up, which bounds memory and the time to plan. The
# first limits wait for a moment at which no value is half computed, since it would need storing.
_EASY_WRITES, _EASY_ARRAYS = 18, 3
_MAX_WRITES, _MAX_ARRAYS, _MAX_NODES = 48, 6, 4096
# A loop whose operations never repeat would compile without end. It goes on eagerly instead.
_MAX_CUT_KERNELS = 24
# A slice of a pending value computes its part again. Past this cost, the value is stored instead.
_MAX_REPEATED_COST = 160


class Recording:
    def __init__(self, backend: Backend, report: Report | None) -> None:
        self.backend, self.report = backend, report
        self.graph = Graph()
        self.lock = threading.RLock()  # The function may hand its arguments to other threads.
        self.finished = False
        self._pending: list[ref[StandIn]] = []
        self._new_arrays = self._largest = 0
        self._cuts: set[tuple[int, ...]] = set()
        self._cut_kernels: set[kernels.Program] = set()
        self._clock = object()  # A new one whenever memory may have changed.
        self._exposed: dict[int, tuple[ref[Any], Region]] = {}

    def apply(
        self, name: str, function: Callable[..., Any], args: tuple[Any, ...], options: Any = None
    ) -> Any:
        """Record an operation if a kernel can do it, and otherwise carry it out now."""
        if self.finished:
            return eager.forward(function, args, options)
        with self.lock:
            if self.graph.writes or self._new_arrays or self.graph.count >= _MAX_NODES:
                self._limit_backlog()
            try:
                if len(self._cut_kernels) > _MAX_CUT_KERNELS:
                    raise Break(f"long chains have made {_MAX_CUT_KERNELS} kernels in this call")
                if self.finished:
                    raise Break("the call has returned")
                return rules.record(self, name, function, args, options)
            except Break as stop:
                reason = str(stop)
        return eager.run(self, name, function, args, options or {}, reason)

    # Stand-ins

    def adopt(self, array: Any) -> StandIn:
        x = self.backend.stand_in_class(self, array)
        self._count_memory(x._shape)
        return x

    def _count_memory(self, shape: Shape) -> None:
        """Note a new array, which pending work may keep alive after the function has dropped it."""
        size = math.prod(shape)
        self._largest = max(self._largest, size)
        self._new_arrays += self.graph.count > 0 and 8 * size >= self._largest

    def defer(self, node: Node) -> StandIn:
        result = self.backend.stand_in_class(self, None)
        result._node, result._shape, result._dtype = node, node.shape, node.dtype
        self._pending.append(ref(result))
        return result

    def view(self, parent: StandIn, step: Any, shape: Shape, dtype: DType) -> StandIn:
        """A view of a pending value. `step` is a basic index, or "real" or "imag"."""
        root = parent._root()
        root._repeated_cost += self.graph.cost(root._node.members)
        result = self.backend.stand_in_class(self, None)
        result._parent, result._step, result._shape, result._dtype = parent, step, shape, dtype
        parent._views += (ref(result),)
        if root._repeated_cost > _MAX_REPEATED_COST:
            self.settle(root)
        return result

    def value(self, x: StandIn) -> Node:
        """What a stand-in holds now."""
        if x._array is not None:
            if x._as_of is not self._clock:
                x._node, x._as_of = self.graph.load(self.region(x)), self._clock
            if self._exposed and self._is_exposed(x._node.source):
                raise Break("other code holds its memory, and could read or write it at any time")
        elif x._parent is not None and x._as_of is not (whole := self.value(x._parent)):
            x._node, x._as_of = self._part(whole, x), whole
        return x._node

    def region(self, x: StandIn) -> Region:
        if x._region is None:
            x._region = self.backend.region(x._array)
        return x._region

    def _part(self, whole: Node, view: StandIn) -> Node:
        if isinstance(view._step, str):
            return self.graph.node(view._step, view._dtype, whole.shape, (whole,))

        def cut(region: Region) -> Region:
            array = region.array
            if region.shape != whole.shape:
                array = self.backend.broadcast_to(array, whole.shape)
            return self.backend.region(array[view._step])

        part = self.graph.sliced(whole, view._shape, cut, {})
        strides = outline(whole.shape, whole.strides)[view._step].strides if whole.strides else ()
        return self.graph.lay_out(part, strides)

    def settle(self, x: StandIn) -> None:
        """Give a pending value memory of its own. Filling that is a pending write."""
        if x._array is None:
            root = x._root()
            target, node = self._allocate(root._node), root._node
            root._become(target.array)
            self._count_memory(node.shape)
            self.write(target, node)

    def write(self, target: Region, node: Node) -> None:
        self.graph.writes.append((target, node))
        self._clock = object()

    def is_current(self, x: StandIn) -> bool:
        """Whether a stand-in's array has its values already."""
        if x._array is None:
            return False
        return not any(self.region(x).overlaps(target) for target, _ in self.graph.writes)

    # Memory that other code can reach

    def expose(self, array: Any, keeper: Any = None) -> None:
        """Defer nothing on an array's memory while `keeper` lives; by default, its owner."""
        if keeper is None or keeper is self.backend.owner(array):
            array = keeper = self.backend.owner(array)
        region = self.backend.region(array)
        region.array = None
        self._exposed[id(keeper)] = ref(keeper), region

    def _is_exposed(self, region: Region) -> bool:
        self._exposed = {key: pair for key, pair in self._exposed.items() if pair[0]() is not None}
        return any(region.overlaps(exposed) for _, exposed in self._exposed.values())

    # Running what is pending

    def flush(self) -> set[kernels.Program]:
        """Compute all that is pending, and return the programs that did it."""
        graph, programs = self.graph, set()
        alive = [x for weak in self._pending if (x := weak()) is not None and x._array is None]
        self.graph, self._pending, self._new_arrays, self._clock = Graph(), [], 0, object()
        wanted: list[kernels.Statement] = []
        try:
            try:
                wanted = [(self._allocate(x._node), x._node) for x in alive]
            finally:  # If memory is short, the writes still happen.
                for batch in kernels.batches(graph, wanted, self._allocate):
                    programs.update(self._run(batch))
        except BaseException:
            self.finished = True  # The stand-ins that have no values now never get any.
            raise
        for x, (target, _) in zip(alive, wanted, strict=True):
            x._become(target.array)
        return programs

    def _run(self, batch: list[kernels.Kernel]) -> list[kernels.Program]:
        if self.report is not None:
            for kernel in batch:
                self.report.kernel(kernel, self.backend.source(kernel.program))
        self.backend.run(batch)
        return [kernel.program for kernel in batch]

    def cut_if_long(self, members: int) -> bool:
        """Compute what is pending if a chain has grown too long for one kernel.

        A loop is cut where it was cut before, if that is possible, so that its kernels repeat.
        """
        fits = self.graph.fits(members)
        if fits and not (self._cuts and self.graph.cost(members) > MAX_COST // 2):
            return False
        frames = islice(traceback.walk_stack(sys._getframe()), 16)
        place = tuple(frame.f_lasti for frame, _ in frames)
        if fits and place not in self._cuts:
            return False
        self._cuts.add(place)
        self._cut_kernels |= self.flush()
        return True

    def finish(self) -> None:
        with self.lock:
            try:
                self.flush()
            finally:
                self.finished = True

    def _limit_backlog(self) -> None:
        writes, arrays = len(self.graph.writes), self._new_arrays
        if writes >= _MAX_WRITES or arrays >= _MAX_ARRAYS or self.graph.count >= _MAX_NODES:
            self.flush()
        elif writes >= _EASY_WRITES or arrays >= _EASY_ARRAYS:
            alive = (weak() for weak in reversed(self._pending))
            if all(x is None or x._array is not None for x in alive):
                self.flush()

    def _allocate(self, like: Node | Region) -> Region:
        return self.backend.region(self.backend.empty(like.shape, like.dtype, like.strides))
