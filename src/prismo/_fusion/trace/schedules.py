"""Finding the kernels for a flush, and running them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from .. import late
from ..ir.nodes import Node
from ..ir.operations import Errors
from ..plan.regions import Aliasing, aliasing
from ..stack import headroom
from ..targets.base import Target
from . import errors, memory
from .signals import Hold
from .tree import TREE, Schedule, State

if TYPE_CHECKING:
    from ..plan import layout, plans, repeats
else:
    late.bind(globals(), "..plan.layout", "..plan.plans", "..plan.repeats")

_MAX_ADDRESSES, _MAX_SCHEDULES = 256, 256


class Work:
    """What is pending: a state of the tree, and the arrays and scalars that it stands for."""

    __slots__ = "addresses arrays born scalars spare state target".split()

    def __init__(
        self,
        state: State,
        target: Target,
        arrays: list[Any],
        addresses: list[int],
        scalars: list[bytes],
        born: tuple[int, ...],
    ) -> None:
        self.state, self.target, self.born = state, target, born
        self.arrays, self.addresses, self.scalars = arrays, addresses, scalars
        self.spare: tuple[int, ...] = ()
        """The slots of dropped arrays whose memory the plan may use again."""

    def find(self, wanted: tuple[Node, ...]) -> Schedule | Request:
        state = self.state
        # A time step meets the same memory call after call.
        if (known := state.aliasings.get(places := (*self.addresses, *self.spare))) is None:
            if len(state.aliasings) >= _MAX_ADDRESSES:
                state.aliasings.clear()
            found = aliasing(state.graph, self.addresses, self.spare)
            known = state.aliasings[places] = found, repr(found)
        unread = memory.dropped(self.arrays, self.target, self.born) if self.born else ()
        if state.repeats is None:
            state.repeats = repeats.candidates(state.graph, wanted)
        same = repeats.equal_scalars(state.repeats, self.scalars) if state.repeats else ()
        key = known[1], wanted, unread, same, self.spare
        return state.schedules.get(key) or Request(*key, known[0])

    def make(
        self, request: Request, hold: Hold, *, waits: bool
    ) -> tuple[Schedule, BaseException | None]:
        """The schedule, and what interrupted its compiling, to be raised later."""
        _, wanted, unread, same, spare, overlaps = request
        state, target, graph = self.state, self.target, self.state.graph
        born, interruption = tuple(self.born) if target.traits.is_memory else (), None
        with headroom():
            planned = plans.plan(graph, wanted, overlaps, unread, dict(same), born, spare)
            batches = [batch.kernels for batch in planned.batches]
            ready = target.compiled if waits else target.begun
            try:
                launches = hold.waiting_for(lambda: list(map(ready, batches)))
            except BaseException as error:
                # The function may already have stored arrays that only these kernels fill.
                launches, interruption = list(map(target.interpreted, batches)), error
        cost = sum(layout.cost(x) + target.overheads.launch * target.count(x) for x in batches)
        given = {*range(len(graph.buffers))} - {*self.born}
        outputs = (r for x in batches for k in x for r in k.outputs if r.access.slot in given)
        saved = errors.overwritten(outputs) if graph.can_fail else []
        is_atomic = not graph.writes or (len(launches) == 1 and launches[0].is_atomic)
        schedule = Schedule(planned, launches, cost, [x.form() for x in wanted], saved, is_atomic)
        if interruption is None:
            if len(state.schedules) >= _MAX_SCHEDULES:
                state.schedules.clear()
            state.schedules[request[:-1]] = schedule
            TREE.grow(sum(map(len, batches)))
        return schedule, interruption

    def results(self, schedule: Schedule) -> list[Any]:
        """The arrays that a run will leave the wanted values in."""
        empty, forms = self.target.empty, schedule.results
        if not (heirs := schedule.plan.heirs):
            return [*map(empty, forms)]
        return [self.arrays[heirs[n]] if n in heirs else empty(x) for n, x in enumerate(forms)]

    def run(self, schedule: Schedule, results: list[Any]) -> Errors:
        target, scalars, met = self.target, self.scalars, 0
        arrays, addresses = self.arrays + results, [*self.addresses, *map(target.address, results)]
        if not (count := schedule.plan.temporaries):
            for launch in schedule.launches:
                met |= launch.run(arrays, addresses, scalars) or 0
            return met
        arrays += [None] * count
        addresses += [0] * count
        for batch, launch in zip(schedule.plan.batches, schedule.launches, strict=True):
            try:
                for slot, form in batch.made:
                    arrays[slot] = target.scratch(form)
                    addresses[slot] = target.address(arrays[slot])
            except MemoryError:
                if launch is schedule.launches[0] and target.traits.reports_errors:
                    del arrays[len(self.arrays) :]
                    self.replay(())  # The writes that come before the failure still happen.
                raise
            met |= launch.run(arrays, addresses, scalars) or 0
            for slot in batch.spent:
                arrays[slot] = None
        return met

    def run_strictly(self, schedule: Schedule, results: list[Any]) -> Errors:
        """It gives the warnings itself. If one is an exception, no later write has happened."""
        with errors.saved(schedule.overwritten, self.arrays) as copies:
            if self.run(schedule, results):
                for view, copy in copies:
                    view[...] = copy
                self.replay(())
                # No filter objected, and the results are to have the kernels' bits.
                for view, copy in copies:
                    view[...] = copy
                self.run(schedule, results)
        return 0

    def replay(self, wanted: tuple[Node, ...]) -> None:
        errors.replay(self.state.graph, wanted, self.arrays, self.scalars)


class Request(NamedTuple):
    """For a schedule that has not been made yet. All but the last are its key."""

    name: str
    wanted: tuple[Node, ...]
    unread: tuple[int, ...]
    same: tuple[tuple[int, int], ...]
    spare: tuple[int, ...]
    overlaps: Aliasing
