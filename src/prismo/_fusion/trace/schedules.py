"""Finding the kernels for a flush, and running them."""

from __future__ import annotations

from typing import Any

from ..ir.nodes import Node
from ..ir.operations import Errors
from ..plan import repeats
from ..plan.regions import aliasing
from ..stack import headroom
from ..targets.base import Target
from . import errors, memory
from .drafts import Draft, Request
from .signals import Hold
from .tree import Schedule, State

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

    def find(self, wanted: tuple[Node, ...]) -> Schedule | Draft | Request:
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

    def draft(self, request: Request) -> Draft:
        if len(schedules := self.state.schedules) >= _MAX_SCHEDULES:
            schedules.clear()
        draft = schedules[request[:-1]] = Draft(request, self.state, self.target, self.born)
        return draft

    def make(self, draft: Draft, hold: Hold, waits: bool) -> tuple[Schedule, BaseException | None]:
        """The schedule for this run, and what interrupted its compiling, to be raised later."""
        interruption, is_final = None, False
        with headroom():
            if (schedule := draft.unplanned(waits)) is not None:
                return schedule, None
            schedule = draft.planned()
            try:
                launches, is_final = hold.waiting_for(lambda: draft.launches(waits))
            except BaseException as error:
                # The function may already have stored arrays that only these kernels fill.
                batches = [batch.kernels for batch in schedule.plan.batches]
                launches, interruption = list(map(self.target.interpreted, batches)), error
        is_atomic = not self.state.graph.writes or (len(launches) == 1 and launches[0].is_atomic)
        schedule = schedule._replace(launches=launches, is_atomic=is_atomic)
        if is_final:
            self.state.schedules[draft.request[:-1]] = schedule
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
