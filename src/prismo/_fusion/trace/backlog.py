"""The work that one call has pending: what may happen beside it, and when and how it is run."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any
from weakref import ref

import numpy as np

from .. import costs
from ..ir.graph import NOWHERE, Place, Write
from ..ir.maps import Access, Form, extent
from ..ir.nodes import Node, Nonzero, Read, Scalar, Select, Zeros
from ..plan.kernels import Program
from ..report import Report
from ..targets.base import Target
from . import errors, feeding, memory, results
from .pending import Pending, Spent
from .schedules import Request, Work
from .signals import Abandoned, Hold
from .step import Builds
from .tree import TREE, Schedule, State

# Pending work keeps arrays alive that the function has dropped. It is run when there are this many:
# at the first limit if no value is half computed, since that would need storing.
_EASY_ARRAYS, _MAX_ARRAYS = 2, 4

NEEDED_WHOLE: set[Place] = set()
"""The places whose selections have had to be made, which the library does in less memory."""
_forms: dict[Hashable, Form] = {}


class Backlog:
    """The recorder adds to it, and a flush empties it."""

    # Python reads slots fastest, and finds methods fastest if there is no `__dict__`.
    __slots__ = """_addresses _born _cut_kernels _cuts _is_tight _known _laps _lenders _parts
        _pending _scalars arrays counts_bases floor handlers has_met_arrays has_met_large hold
        is_active is_careful is_strict least ledger made obstacle obstructed place refusal report
        selections shares spent state target vetted watched""".split()
    target: Target

    def __init__(self, floor: int, report: Report | None) -> None:
        self.least, self.report, self.ledger = floor, report, costs.Ledger()
        self.arrays: list[Any] = []
        """One for each of the graph's buffers. If it is empty, nothing is pending."""
        self.is_active = False
        """Whether `finish` must come before any code that has no hooks."""
        self.vetted: set[object] = set()
        """The attributes that run no code, and the assumptions about classes that hold.

        Code that has no hooks may change any class, so it is emptied when the work begins anew.
        """
        self.is_strict = False
        """Whether pending work may raise, and so must be finished before any side effect."""
        self.made = 0
        """How many arrays may have been made since it last looked for dropped ones."""
        self.handlers = 0
        """How many `try` and `with` blocks that may catch a late error are in progress."""
        self.refusal = ""
        """Why the last operation was not recorded."""
        self.selections: dict[Node, set[Place]] = {}
        """For each mask, the places in the program that have selected by it."""
        self.shares: dict[Node, float] = {}
        """For the masks that have been sampled, how much they select."""
        self.spent: list[Spent] = []
        self.hold: Hold | None = None
        self._lenders: dict[int, int] = {}
        """By slot, the `id` of the owner of memory that NumPy has only borrowed."""
        self._laps: dict[Place, int] = {}
        """How many turns of loops have ended at each statement, since a chain has been long."""
        self._addresses: list[int] = []
        self._known: dict[int, Access] = {}
        self._scalars: list[bytes] = []
        self._pending: list[ref[Pending]] = []
        self._born: tuple[int, ...] = ()
        """The slots of the arrays that were made for pending values."""
        self._parts = 0
        """How often only a part of the pending work has been run."""
        self.reset()

    def reset(self) -> None:
        """Get ready for a call."""
        self.floor, self.place, self.state = self.least, NOWHERE, TREE.root
        self.counts_bases = False
        """Whether a small view is recorded for being part of a large array."""
        self.is_careful = False
        """Whether the function may go on after an exception, so that all work needs protection."""
        self.watched = 0
        """If the function can read the warnings so far, the `handlers` of the block in which."""
        self.obstacle = ""
        """Why it could not take in an array, if that has happened."""
        self.obstructed: Target | None = None
        """The target, if that was the cause."""
        self.has_met_arrays = self.has_met_large = self._is_tight = False
        self._cuts: tuple[tuple[Place | None, Builds | None], ...] = ()
        self._cut_kernels: tuple[tuple[Program, ...], ...] = ()
        self.ledger.reset()

    def _go_back(self, start: State) -> None:
        count = len(start.graph.buffers)
        for array in self.arrays[count:]:
            self._known.pop(id(array), None)
        del self.arrays[count:], self._addresses[count:], self._scalars[start.graph.scalars :]
        if self._lenders:
            self._lenders = {slot: x for slot, x in self._lenders.items() if slot < count}
        self.state = start

    # What may happen beside the pending work

    def is_current(self, array: Any) -> bool:
        """Whether an array can be read now."""
        writes = self.state.graph.writes
        return not self.arrays or self._avoids(array, [write[0].slot for write in writes])

    def is_untouched(self, array: Any) -> bool:
        """Whether an array can be written now."""
        return not self.arrays or self._avoids(array, range(len(self.arrays)))

    def _avoids(self, array: Any, slots: Any) -> bool:
        target = self.target
        if type(array) is not target.array_class:
            return False
        if (self._lenders or target.lends) and target.lender(array) is not None:
            return False
        self.ledger.balance -= costs.CHECK
        form = _forms.get(key := target.describe(array))
        if form is None:
            if len(_forms) > 4096:
                _forms.clear()
            form = _forms[key] = target.form(array)
        if 0 in form.shape:
            return True
        start, (low, high) = target.address(array), span(form)
        low, high, extents = start + low, start + high, self.state.graph.extents
        for slot in slots:
            address, (first, end) = self._addresses[slot], extents[slot]
            if address + first < high and low < address + end:
                return False
        return True

    def last_write(self, read: Read) -> Write | None:
        """The latest of the pending writes that may have changed what it reads."""
        earlier = reversed(self.state.graph.writes[: read.time])
        return next((x for x in earlier if self._meet(x.target.slot, read.access.slot)), None)

    def _meet(self, a: int, b: int) -> bool:
        extents, gap = self.state.graph.extents, self._addresses[b] - self._addresses[a]
        return extents[a][0] < gap + extents[b][1] and gap + extents[b][0] < extents[a][1]

    def are_same(self, *accesses: Access) -> bool:
        """Whether they are the same elements, in the same order."""
        keys = {(self._addresses[x.slot] + x.offset, x.dtype, *x.key[2:]) for x in accesses}
        return len(keys) == 1

    def are_equal(self, a: Any, b: Any) -> bool:
        """Whether two scalars, or two loads, have the same bits."""
        if isinstance(a, Scalar):
            return bool(self.scalar(a).tobytes() == self.scalar(b).tobytes())
        if not self.are_same(a.access, b.access):
            return False
        return a.time == b.time or self.last_write(a) is self.last_write(b)

    def scalar(self, node: Scalar) -> Any:
        data = node.source if isinstance(node.source, bytes) else self._scalars[node.source]
        return np.frombuffer(data, node.dtype)[0]

    def has_work(self) -> bool:
        return bool(self.state.graph.writes or self._alive())

    def may_fail(self) -> bool:
        return self._is_tight or self.state.graph.can_fail

    def protect(self) -> Hold:
        """Something is about to show how far the function has come.

        Until then a signal's handler finds the pending work done or not begun, and either is a
        state of the plain function. From then on it has to wait for `finish`.
        """
        if self.hold is None:
            self.hold = Hold()
            self.hold.begin()
        return self.hold

    # Running what is pending

    def finish(self) -> None:
        """Flush, and let the signals through. Any code may follow."""
        try:
            if self.arrays:
                self.flush()
        finally:
            self.is_active = False
            if (hold := self.hold) is not None:
                self.hold = None
                hold.end()

    def flush(self) -> list[Program]:
        """Compute all that is pending, and return the programs that did it."""
        if not self.arrays:
            return []
        if self.report is not None and self.report.findings:
            self.report.findings.flushing(self.state.charges)
        state, alive, failure = self.state, self._alive(), None
        if len(self.arrays) != len(state.graph.buffers):  # An exception came in mid-step.
            self._go_back(state)
        work = Work(state, self.target, self.arrays, self._addresses, self._scalars, self._born)
        wanted = results.wanted(alive, work) if alive else ()
        if wanted and (state.size >= costs.SPARE or state.largest >= costs.SPARE):
            work.spare = results.spare(alive, work, wanted)
        schedule, interruption = work.find(wanted), None
        if type(schedule) is not Schedule:
            schedule, interruption = self._scheduled(work, wanted)
        is_strict = self.is_strict and self.may_fail()
        if is_strict or not schedule.is_atomic:
            self.protect()
        selected = self._note_selections(alive) if self.selections else 0
        self._start_again()
        try:
            try:
                made = work.results(schedule)
            except MemoryError as error:
                if is_strict:
                    work.replay(wanted)
                    raise
                # The writes still happen.
                made, failure, (schedule, _) = [], error, self._scheduled(work, ())
            met = work.run_strictly(schedule, made) if is_strict else work.run(schedule, made)
            if failure is not None:
                raise failure
            if alive:
                results.hand_over(alive, work, wanted, made)
        except BaseException:
            failure = None
            self.ledger.fused += state.operations
            for x in alive:
                if x.node is not None:
                    x.become(None)
            raise
        finally:
            if self.hold is not None:
                self.hold.start_collector()
        if met:
            errors.warn(met, state.graph.fallible)
        if interruption is not None and not isinstance(interruption, Abandoned):
            raise interruption
        cost = schedule.cost + selected
        self.ledger.short_rows += state.short_rows
        self.ledger.wide += state.largest > 1 or state.size > 1
        if self.ledger.flushed(state.operations, state.work, state.steps, cost) and self.floor:
            self._raise_floor(2 * max(self.floor, state.largest, state.size))
        if self.report:
            self._report(self.report, state, schedule)
        if not self._cuts:
            return []
        return [kernel.program for batch in schedule.plan.batches for kernel in batch.kernels]

    def feed(self, values: Sequence[Pending]) -> bool:
        """Compute these and leave the rest pending, or else do nothing and say so.

        Nothing is written, so if a kernel meets an error its results can be thrown away. A whole
        flush then gives each warning in its turn.
        """
        alive, state, target = self._alive(), self.state, self.target
        if len(alive) <= len(values) and not state.graph.writes:
            return False
        is_due = self._parts >= costs.PARTIAL_FLUSHES or self._is_tight
        if is_due or target.array_class is not np.ndarray:
            return False
        nodes: Any = tuple([x.node for x in alive]), tuple([x.root().node for x in values])
        found = feeding.division(state, target, *nodes)
        if found is None or any(map(self.last_write, found.reads)):
            return False
        fed = [x for x in alive if x.node in found.values]
        if self._dropped() > len(alive) - len(fed):  # It would hold more than the plain function.
            return False
        wanted = tuple([found.values[x.node] for x in fed])  # type: ignore[index]
        if self.report is not None and self.report.findings:
            self.report.findings.flushing(found.part.charges)
        work = Work(found.part, target, self.arrays, self._addresses, self._scalars, ())
        schedule, interruption = self._scheduled(work, wanted)
        if interruption is not None and not isinstance(interruption, Abandoned):
            raise interruption
        self.ledger.balance -= costs.FLUSH + schedule.cost
        try:
            made = [*map(target.empty, schedule.results)]
            if work.run(schedule, made):
                return False
        except MemoryError:
            return False
        for x, array in zip(fed, made, strict=True):
            x.become(array)
        self.state, self._parts = found.rest, self._parts + 1
        if self.report:
            self._report(self.report, found.part, schedule)
        return True

    def _scheduled(self, work: Work, wanted: Any) -> tuple[Schedule, BaseException | None]:
        if not isinstance(found := work.find(wanted), Request):
            return found, None
        self.ledger.misses += work.state.operations
        return work.make(found, self.protect(), waits=bool(self.report))

    def _note_selections(self, alive: list[Pending]) -> int:
        """The result is how many elements the library has to go through for them."""
        nodes = [x.node for x in alive if isinstance(x.node, Select)]
        if len(NEEDED_WHOLE) < 4096:
            NEEDED_WHOLE.update(p for x in nodes for p in self.selections.get(x.args[1], ()))
        self.selections = {}
        return sum(node.size for node in nodes)

    def _report(self, report: Report, state: State, schedule: Schedule) -> None:
        report.operations += state.operations
        report.way = self.target.way() or report.way
        for launch in schedule.launches:
            for entry in launch.listing():
                report.launch(*entry)

    def _alive(self) -> list[Pending]:
        if self.spent:
            self._let_go()
        return [x for weak in self._pending if (x := weak()) is not None and x.node is not None]

    def _let_go(self) -> None:
        for marker in self.spent:
            marker.value = None
        self.spent.clear()

    def _start_again(self) -> None:
        self.arrays, self.state, self.made, self._born = [], TREE.root, 0, ()
        self._addresses, self._scalars, self._known, self._pending = [], [], {}, []
        self._parts = 0
        if self._lenders:
            self._lenders = {}
        if self._laps:
            self._laps = {}
        if self.shares:
            self.shares = {}

    def _raise_floor(self, floor: int) -> None:
        self.floor, self.counts_bases = floor, False
        if self.report is not None:
            self.report.notes[f"fusing did not pay, so from then on it took {floor} elements"] += 1

    def _dropped(self) -> int:
        self._let_go()
        return memory.count_dropped(self.arrays, self.target) if self.arrays else 0

    def limit_backlog(self) -> None:
        dropped, self.made = self._dropped() if self.made else 0, 0
        is_easy = dropped >= _EASY_ARRAYS and self._is_between_values()
        if is_easy or dropped >= _MAX_ARRAYS or self.state.is_full:
            self.flush()

    def _needs_no_memory(self) -> bool:
        """Whether a flush could leave all the pending values in arrays that have been dropped."""
        nodes: Any = [x.node for x in self._alive()]
        if len(nodes) > len(self.arrays) or any(type(x) in (Zeros, Select, Nonzero) for x in nodes):
            return False
        spare = memory.spare(self.arrays, self.target, self.state.graph.buffers, nodes)
        return len(spare) >= len(nodes)

    def make_room(self) -> None:
        """A large array is about to be made. The plain function would have freed dropped ones."""
        if self._dropped():
            self.flush()

    def free_dropped(self) -> None:
        """The same between two turns of a loop, unless a value would then have to be stored."""
        if self._is_between_values():
            self.make_room()

    def hold_no_more(self) -> None:
        """Flush, if the dropped arrays outnumber the values that the plain function would hold."""
        if self._dropped() > len(self._alive()):
            self.flush()

    def lap(self) -> None:
        """A loop's next turn begins. A long chain ends here, where fewest values are half done.

        Among nested loops it ends at the outermost that it has met, so that its kernels repeat.
        """
        length, laps, place = self.state.graph.length, self._laps, self.place
        if length >= 0.5:
            laps[place] = laps.get(place, 0) + 1
        if length >= 1:
            self._cut(min(laps, key=laps.__getitem__) if len(laps) > 1 else None, None)
        elif length >= 0.5 and (place, None) in self._cuts:
            self._cut(place, None)
        else:
            self.turn()

    def lap_early(self) -> None:
        """The same in a function that has not run for long, for which a short plan is best."""
        if len((state := self.state).graph.writes) >= costs.EARLY_WRITES and self.least:
            is_small = (
                max(state.largest, state.size) < costs.EARLY_SIZE and self.target.traits.is_memory
            )
            if is_small and self._is_between_values():
                self.flush()

    def _cut(self, place: Place | None, rule: Builds | None) -> None:
        """Flush. From now on a long chain ends at this operation, or with no rule this turn."""
        self._cuts = (*{*self._cuts, (place, rule)},)
        self._cut_kernels = (*{*self._cut_kernels, tuple(self.flush())},)

    def turn(self) -> None:
        """The same for a function's body, which may be a part of one long formula."""
        if self.state.is_overripe or (self.state.is_ripe and self._is_between_values()):
            self.flush()

    def _is_between_values(self) -> bool:
        self._pending = list(map(ref, self._alive()))
        return not self._pending


def span(form: Form) -> tuple[int, int]:
    return extent(form.shape, form.strides, form.dtype.itemsize)
