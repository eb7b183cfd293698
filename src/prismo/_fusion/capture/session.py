"""What all hooks share: whether to record an operation, and getting ready for one that is not."""

from __future__ import annotations

import math
import threading
from collections.abc import Sequence
from typing import Any

from ..report import Report
from ..trace import costs
from ..trace.pending import Pending
from ..trace.recorder import ARRAYS, SIZED, Recorder, is_array_class
from ..trace.step import Break, broadcast
from ..trace.tree import State
from .values import INERT, is_inert

NOT_ELEMENTWISE = "no kernel does it"
SMALL = "it has too few elements to be recorded, and uses an array that has work pending"
_NUMBER = "it needs a single value as a number"
FOREIGN = "it may run code that is not recorded, and that may use any array"

# A list that is longer or deeper than this is not searched. Pending work is run instead.
_MAX_ITEMS, _MAX_DEPTH = 32, 3
_MAX_SMALL_WRITES = 24


class Session(Recorder):
    """One call of a fused function, with everything that it calls."""

    __slots__ = ("_give", "_stack", "helpers", "least", "packages", "steps", "take")
    counts_bases = False
    """Whether a small view is recorded for being part of a large array."""

    # What a verdict on the call needs to know
    has_met_arrays = has_met_large = False
    fetched: frozenset[str] = frozenset()
    """The names that were given to `getattr`."""

    def __init__(self, floor: int, report: Report | None, packages: tuple[str, ...] = ()) -> None:
        Recorder.__init__(self, floor, report)
        self.least = floor
        """The floor that it began with."""
        self.packages = packages
        """Those of the fused functions, which count as the user's wherever they are installed."""
        self.helpers: dict[int, list[Any]] = {}
        """By its code's `id`: a function, its idle entries, and the operations before the last."""
        self.steps = 0
        """How many hooks have run, as far as the twins have said."""
        self._stack: list[Any] = []
        self.take, self._give = self._stack.pop, self._stack.append

    def lap(self, count: int) -> bool:
        self.steps += count
        if self.state.is_ripe:
            self.turn()
        return True

    def may_join(self, state: State) -> bool:
        """Whether a small operation may be recorded, so as not to end the work that is pending."""
        is_open = state.operations > 0 and state.small_writes < _MAX_SMALL_WRITES
        return is_open and self.floor == self.least and self.target.is_general

    def gain(self) -> int:
        """What the call has saved, beside the plain function."""
        margin = self.work // 5  # The estimates are no better than that.
        return self.balance - margin - costs.CALL - self.steps * costs.HOOK

    def raise_floor(self, floor: int) -> None:
        self.counts_bases = False
        super().raise_floor(floor)

    def wants(self, values: Sequence[Any]) -> bool:
        """Whether an elementwise operation on these is large enough to record."""
        floor, product, count = self.floor, 1, 0
        for x in values:
            if (cls := type(x)) in SIZED or (cls not in INERT and is_array_class(cls)):
                self.has_met_arrays = True
                if (size := x.size) >= floor or (self.counts_bases and _base_size(x) >= floor):
                    self.has_met_large = True
                    return True
                product *= size
                count += 1
        return count > 1 and product >= floor and _broadcast_size(values) >= floor

    # Before an operation that is not recorded

    def can_read(self, value: Any, depth: int = _MAX_DEPTH) -> bool:
        """Whether all of a value can be looked at while work is pending."""
        cls = type(value)
        if cls in INERT:
            return True
        if cls in SIZED:
            array = value.array if cls is Pending else value
            return array is not None and (type(array) in INERT or self.is_current(array))
        if cls is slice:
            value = value.start, value.stop, value.step
        elif cls is not tuple and cls is not list:
            return is_inert(value)
        if not depth or len(value) > _MAX_ITEMS:
            return False
        return INERT.issuperset(map(type, value)) or all(self.can_read(x, depth - 1) for x in value)

    def reading(self, name: str, reason: str, values: Sequence[Any]) -> Sequence[Any]:
        """The real values, for an operation that reads them and does nothing else."""
        if self.arrays and not all(map(self.can_read, values)):
            self.interrupt(name, _NUMBER if _are_numbers(values) else reason)
        elif self.report is not None and self.wants(values) and reason is not SMALL:
            self.report.interruption(name, reason)
        return _real(values) if Pending in map(type, values) else values

    def writing(self, name: str, reason: str, values: Sequence[Any]) -> Sequence[Any]:
        """The same for one that also writes to the first, which is an array."""
        out = values[0].array if type(values[0]) is Pending else values[0]
        if self.arrays and (out is None or not self.is_untouched(out)):
            self.interrupt(name, reason)
            return _real(values)
        return self.reading(name, reason, values)

    def leaving_for(self, name: str, reason: str, values: Sequence[Any]) -> Sequence[Any]:
        """The same for one that may do anything."""
        if self.arrays:
            self.interrupt(name, reason)
            return _real(values)
        return self.reading(name, reason, values)

    def interrupt(self, name: str, reason: str = FOREIGN) -> None:
        if self.arrays:
            if self.report is not None and (self.state.graph.writes or self._alive()):
                self.report.interruption(name, reason)
            self.flush()

    # Hooks for a single value

    def publish(self, value: Any) -> Any:
        """A value that is about to be stored where other code can find it."""
        cls = type(value)
        if cls is Pending:
            value = self.keep(value)
        elif cls in INERT and cls is not bool:  # A flag may tell a thread that an array is ready.
            return value
        if self.state.graph.writes and threading.active_count() > 1:
            self.flush()
        return value

    def spent(self, value: Any) -> Any:
        """What a variable holds once it has been read for the last time."""
        return None if type(value) is Pending and value.node is not None else value

    def first(self, value: Any, *spent: Any) -> Any:
        return value

    def now(self, value: Any) -> Any:
        self.interrupt("a statement")
        return self.keep(value)

    def read(self, value: Any) -> Any:
        if type(value) in INERT:
            return value
        return self.reading("a conversion", "it needs the values", (value,))[0]

    def truth(self, value: Any) -> Any:
        if (cls := type(value)) in INERT:
            return value
        if cls in SIZED:
            return self.reading("a condition", "it needs the values", (value,))[0]
        if (
            self.arrays
            and cls not in (tuple, list, dict)
            and (hasattr(cls, "__bool__") or hasattr(cls, "__len__"))
        ):
            self.interrupt("a condition")
        return value


def _are_numbers(values: Sequence[Any]) -> bool:
    return all(
        type(x) in INERT or (type(x) is Pending and x.node and not x.node.shape) for x in values
    )


def _real(values: Sequence[Any]) -> list[Any]:
    return [x.real() if type(x) is Pending else x for x in values]


def _base_size(x: Any) -> int:
    base: Any = None if type(x) is Pending else ARRAYS[type(x)].base(x)
    return int(base.size) if type(base) in ARRAYS else 0


def _broadcast_size(values: Sequence[Any]) -> int:
    shapes = {x.shape for x in _real(values) if type(x) in ARRAYS}
    try:
        return math.prod(broadcast(*shapes)) if len(shapes) > 1 else 0
    except Break:
        return 0
