"""What all hooks share: getting ready for an operation that is not recorded."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..costs import LAZY_WORK, Warmth, unfused
from ..report import Interruption, Report, place
from ..targets.facade import FACADES
from ..trace.classes import ARRAYS, INERT, SIZED
from ..trace.pending import Pending
from ..trace.recorder import Recorder
from ..trace.signals import CAUGHT
from . import frames
from .helpers import Helpers
from .values import is_inert

NOT_ELEMENTWISE = "no kernel does it"
SMALL = "it has too few elements to be recorded, and uses an array that has work pending"
FOREIGN = "it may run code that is not recorded, and that may use any array"
_NUMBER = "it needs a single value as a number"

# A list that is longer or deeper than this is not searched. Pending work is run instead.
_MAX_ITEMS, _MAX_DEPTH = 32, 3


class Session:
    """One call of a fused function, with everything that it calls.

    It owns the stack on which a hook hands operands to the twin.
    """

    __slots__ = """_helpers _packages begun computing exposed fetched give idle_laps is_learning
        keep loops missed recorder resting skipped stack steps take turns unrun vetted visits
        warmth""".split()

    def __init__(
        self, floor: int, report: Report | None, packages: tuple[str, ...], warmth: Warmth
    ) -> None:
        self.recorder, self._packages, self.warmth = Recorder(floor, report), packages, warmth
        self.stack: list[Any] = []
        self.take, self.give, self.keep = self.stack.pop, self.stack.append, self.recorder.keep
        self.vetted = self.recorder.vetted
        self.reset()

    def reset(self) -> None:
        self.steps = self.idle_laps = 0
        """The first is how many hooks have run, as far as the twins have said."""
        self.loops: dict[int, Any] = {}
        """The account of each loop, by the `id` of its place."""
        self.skipped = 0
        """Just after a loop's rest, how many turns without hooks each turn stands for."""
        self.unrun = 0
        """How many hooks such turns have gone without."""
        self.visits = 0
        """How many elements of a device's arrays have been read or assigned, one at a time."""
        self.begun: Any = None
        """The loop that was last entered."""
        self.resting: Any = None
        """The loop that last began to rest."""
        self.turns: Any = None
        """The iterator of the loop whose turn is being recorded, if a run may take more of them."""
        self.missed = 0
        """How many calls were bypassed just before this one."""
        self.is_learning = False
        """Whether runs are being specialized, so that the next call may cost less."""
        self.exposed = 0
        """How many flushes came before the variables were last made real."""
        self.fetched: tuple[str, ...] = ()
        """The names that were given to `getattr`."""
        self.computing: Callable[[Sequence[Any]], bool] | None = None
        """If the call has Dask's arrays, what fuses those among some values, before their end."""
        self.vetted.clear()
        self._helpers: Helpers | None = None
        self.stack.clear()

    @property
    def helpers(self) -> Helpers:
        self._helpers = self._helpers or Helpers(self.recorder, self._packages)
        return self._helpers

    def can_read(self, value: Any, depth: int = _MAX_DEPTH) -> bool:
        """Whether all of a value can be looked at while work is pending."""
        cls = type(value)
        if cls in INERT:
            return True
        if cls in SIZED:
            array = value.array if cls is Pending else value
            if type(array) is np.ndarray and array.dtype.hasobject:  # Its elements have code.
                return False
            return array is not None and (type(array) in INERT or self.recorder.is_current(array))
        if cls is slice:
            value = value.start, value.stop, value.step
        elif cls is not tuple and cls is not list:
            return is_inert(value)
        if not depth or len(value) > _MAX_ITEMS:
            return False
        return INERT.issuperset(map(type, value)) or all(self.can_read(x, depth - 1) for x in value)

    def reading(self, name: str, reason: str, values: Sequence[Any]) -> Sequence[Any]:
        """The real values, for an operation that reads them and does nothing else."""
        recorder = self.recorder
        if recorder.is_active and not all(map(self.can_read, values)):
            if not self._feed(values):
                self.interrupt(name, _NUMBER if _are_numbers(values) else reason)
            elif recorder.report is not None:
                self.note(recorder.report, name, reason)
            if recorder.hold is not None and not all(map(self.can_read, values)):
                self.finish()
        elif recorder.report and recorder.wants(values) and reason is not SMALL:
            self.note(recorder.report, name, reason)
        if recorder.report is not None and recorder.report.findings and reason is not SMALL:
            self._watch(recorder.report, name, reason, values)
        return _real(values) if Pending in map(type, values) else values

    def _feed(self, values: Sequence[Any]) -> bool:
        """Whether it could make them readable by computing only the pending ones."""
        waiting = [x for x in values if type(x) is Pending and x.node is not None]
        others = (x for x in values if type(x) is not Pending or x.node is None)
        return bool(waiting) and all(map(self.can_read, others)) and self.recorder.feed(waiting)

    def writing(self, name: str, reason: str, values: Sequence[Any]) -> Sequence[Any]:
        """The same for one that also writes to the first, which is an array."""
        if not (recorder := self.recorder).is_active:
            return self.reading(name, reason, values)
        if FACADES and FACADES[0].may_overflow([recorder.example(x) for x in values]):
            return self.leaving_for(name, reason, values)
        self.showing()
        out = values[0].array if type(values[0]) is Pending else values[0]
        if out is None or not recorder.is_untouched(out):
            self.interrupt(name, reason)
            reason = SMALL  # It has been noted.
        return self.reading(name, reason, values)

    def leaving_for(self, name: str, reason: str, values: Sequence[Any]) -> Sequence[Any]:
        """The same for one that may do anything."""
        if self.recorder.arrays:
            self.interrupt(name, reason)
            reason = SMALL
        if self.recorder.is_active:
            self.finish()
        return self.reading(name, reason, values)

    def interrupt(self, name: str, reason: str = FOREIGN) -> None:
        if (recorder := self.recorder).is_active:
            if recorder.report is not None and recorder.has_work():
                self.note(recorder.report, name, reason)
            if reason is FOREIGN:
                self.finish()
            else:
                recorder.flush()

    def finish(self) -> None:
        if CAUGHT:  # A handler is given the frame.
            frames.expose(self, self.recorder)
        self.recorder.finish()

    def note(self, report: Report, name: str, reason: str) -> None:
        at = self.recorder.place
        report.breaks[Interruption(name, place(at.filename, at.line), reason)] += 1

    def _watch(self, report: Report, name: str, reason: str, values: Sequence[Any]) -> None:
        """Note a large operation without asking the recorder, which would learn from that."""
        arrays = (x.array if type(x) is Pending else x for x in values)
        size = max((x.size for x in arrays if type(x) in ARRAYS), default=0)
        if size >= self.recorder.least and report.findings:
            self.note(report, name, reason)
            report.findings.calling(self.recorder.place, unfused(name, size))

    def will_compute(self, values: Sequence[Any]) -> None:
        """Any of Dask's arrays among these are about to be computed."""
        if self.computing is not None and self.computing(values):
            self.helped_dask()

    def helped_dask(self) -> None:
        """The loops and helpers around this place are to keep their hooks."""
        self.recorder.ledger.fused += 1
        self.recorder.ledger.balance += LAZY_WORK

    def showing(self) -> None:
        """A side effect follows, which must not come before an error of the pending work."""
        if (recorder := self.recorder).is_active:
            if recorder.is_strict and recorder.may_fail():
                recorder.flush()
            if recorder.hold is None:
                recorder.protect()

    def publish(self, value: Any, old: Any = None) -> Any:
        """A value that is about to be stored where other code can find it, in place of `old`."""
        cls, recorder = type(value), self.recorder
        if cls is Pending:
            value = self.keep(value)
        if not recorder.is_active or (value is old and cls in ARRAYS):
            return value
        self.showing()
        # A flag may tell a thread that an array is ready.
        is_sign = cls is bool or cls not in INERT
        if is_sign and recorder.state.graph.writes and threading.active_count() > 1:
            recorder.flush()
        return value


def _are_numbers(values: Sequence[Any]) -> bool:
    return all(
        type(x) in INERT or (type(x) is Pending and x.node and not x.node.shape) for x in values
    )


def _real(values: Sequence[Any]) -> list[Any]:
    return [x.real() if type(x) is Pending else x for x in values]
