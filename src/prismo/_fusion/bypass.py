"""Finding out which calls of a function recording does not help, so that those are simply made."""

from collections.abc import Iterator
from itertools import repeat
from operator import length_hint
from types import FunctionType
from typing import Any, NamedTuple

from . import costs
from .capture.session import Session
from .guards import Builder, Guard
from .trace.recorder import Recorder

_MAX_GUARDS = 8


class _Bypass(NamedTuple):
    guard: Guard
    uses: Iterator[bool]
    allowed: int
    reason: str


class Bypasses:
    """Those of one function. Threads may race here, which can only change the speed."""

    def __init__(self, function: Any, floor: int) -> None:
        self._function, self._floor = function, floor
        self.guards: list[Guard] = []
        """If one of these holds for a call's arguments, the function is simply called."""
        self._bypasses: list[_Bypass] = []
        self.never_repeats = False
        self._credit, self._built, self._new_calls = costs.Credit(), 0, 0
        self._last: tuple[int, ...] = ()
        """The counts of the call that the last guard was built for."""
        self._alike = 0
        """How many guards in a row have been built for calls with those counts."""
        self._numbers: list[float] = []

    def reason(self, args: tuple[Any, ...], options: dict[str, Any]) -> str | None:
        """Why this call is to be simply made, if it is."""
        return next((v.reason for v in self._bypasses if v.guard(args, options)), None)

    def judge(self, session: Session, args: tuple[Any, ...], options: dict[str, Any]) -> str | None:
        """Learn from a call. If such calls are simply made from now on, say why."""
        recorder, built = session.recorder, self._built
        self._new_calls = self._new_calls + 1 if recorder.ledger.misses else 0
        self.never_repeats = self._new_calls > costs.FREE_NEW_CALLS
        gain, has_fused = recorder.ledger.gain(session.steps), recorder.ledger.fused > 0
        if self._credit.covers(gain, has_fused):
            return None
        counts = recorder.ledger.work, recorder.ledger.fused, recorder.has_met_large
        alike = self._alike if counts == self._last else 0
        is_counting = costs.is_counting(alike, has_fused, self._floor)
        builder = Builder(
            self._floor,
            self._numbers if is_counting else (),
            integers=built < costs.GUARDS_WITH_INTEGERS,
            settings=built < costs.GUARDS_WITH_SETTINGS,
        )
        if is_watching := built < costs.GUARDS_WITH_ANYTHING:
            helpers = [entry[0] for entry in session.helpers.entries.values()]
            if type(f := self._function) is FunctionType:
                helpers.append((f.__code__, f.__globals__))
            builder.follow(f, helpers, session.fetched, args, options)
        is_large = builder.largest >= self._floor or not is_watching
        if not (allowed := self._credit.uses(gain, has_fused, is_large, builder.is_partial)):
            return None
        if (target := recorder.obstructed) is not None and target.obstacle():
            builder.require(target.obstacle)
        self._last, self._alike, self._numbers = counts, alike + 1, builder.numbers
        if is_counting and self._bypasses:  # The last guard was right, until a counter outgrew it.
            allowed = max(allowed, self._bypasses[0].allowed)
        return self._add(builder, allowed, why_unhelped(recorder, self._floor))

    def _add(self, builder: Builder, allowed: int, reason: str) -> str:
        lasting = [bypass for bypass in self._bypasses if length_hint(bypass.uses)]
        spent = [bypass.allowed for bypass in self._bypasses if not length_hint(bypass.uses)]
        allowed = costs.renewed(max(spent)) if spent else allowed
        uses = repeat(True, allowed)
        new = _Bypass(builder.guard(uses), uses, allowed, reason)
        self._bypasses = [new, *lasting[: _MAX_GUARDS - 1]]
        self.guards[:] = [bypass.guard for bypass in self._bypasses]
        self._built += not spent
        self._new_calls, self.never_repeats = 0, False
        return reason


def why_unhelped(recorder: Recorder, floor: int) -> str:
    if recorder.ledger.fused:
        return "recording it costs more than its kernels save, so such calls are simply made"
    if recorder.obstacle:
        return recorder.obstacle
    if not recorder.has_met_arrays:
        return "its own code does nothing to a plain array of the NumPy, CuPy or MLX namespace"
    if recorder.has_met_large:
        return "kernels can do none of its large operations, so such calls are simply made"
    return f"its operations are small: none has {floor} elements; min_size= sets that limit"
