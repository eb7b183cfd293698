"""Finding out which calls of a function recording does not help, so that those are simply made."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import repeat
from operator import length_hint
from types import FunctionType
from typing import Any, NamedTuple

from .capture.session import Session
from .guards import Builder, Guard

_MAX_GUARDS = 8
# A guard may miss what matters. So after this many calls one is recorded again, and each time that
# confirms the verdict, four times as many go by.
_USES_IF_SMALL, _USES_IF_LARGE, _USES_IF_COSTLY, _USES_IF_PARTIAL = 1024, 64, 256, 2
# With large arrays at hand, one call may be a fluke, such as an early return. Not so if it lost:
_CLEAR_LOSS = 100_000
# What earlier calls have saved pays for later ones that lose, up to:
_MAX_CREDIT = 2_000_000
# What changes on every call is no size. After this many guards, floats, flags and strings stop
# counting, and later integers too.
_GUARDS_WITH_SETTINGS, _GUARDS_WITH_INTEGERS, _GUARDS_WITH_ANYTHING = 64, 256, 512
# Meeting new shapes is a cost once this many calls in a row have done so.
_FREE_NEW_CALLS = 8


class _Verdict(NamedTuple):
    guard: Guard
    uses: Iterator[bool]
    allowed: int
    reason: str


class Verdicts:
    """Those on one function. Threads may race here, which can only change the speed."""

    def __init__(self, function: Any, floor: int) -> None:
        self._function, self._floor = function, floor
        self.guards: list[Guard] = []
        """If one of these holds for a call's arguments, the function is simply called."""
        self._verdicts: list[_Verdict] = []
        self._credit = self._built = self._new_calls = 0
        self._has_strike = False

    @property
    def never_repeats(self) -> bool:
        return self._new_calls > _FREE_NEW_CALLS

    def reason(self, args: tuple[Any, ...], options: dict[str, Any]) -> str | None:
        """Why this call is to be simply made, if it is."""
        return next((v.reason for v in self._verdicts if v.guard(args, options)), None)

    def judge(self, session: Session, args: tuple[Any, ...], options: dict[str, Any]) -> str | None:
        """Learn from a call. If such calls are simply made from now on, say why."""
        self._new_calls = self._new_calls + 1 if session.misses else 0
        gain = session.gain()
        if gain >= 0:
            self._credit, self._has_strike = min(self._credit + gain, _MAX_CREDIT), False
            return None
        built = self._built
        builder = Builder(
            self._floor,
            integers=built < _GUARDS_WITH_INTEGERS,
            settings=built < _GUARDS_WITH_SETTINGS,
        )
        if session.fused and self._credit + gain > 0:
            self._credit += gain
            return None
        if built < _GUARDS_WITH_ANYTHING:
            helpers = [entry[0] for entry in session.helpers.values()]
            helpers += [self._function] * (type(self._function) is FunctionType)
            builder.follow(self._function, helpers, session.fetched, args, options)
        allowed = _USES_IF_COSTLY if gain < -10 * _CLEAR_LOSS else _USES_IF_SMALL
        if session.fused or builder.largest >= self._floor or built >= _GUARDS_WITH_ANYTHING:
            self._credit = max(self._credit + gain - _CLEAR_LOSS * (not session.fused), -1)
            if self._credit > 0 or (gain > -_CLEAR_LOSS and not self._has_strike):
                self._has_strike = True
                return None
            allowed = _USES_IF_LARGE if allowed == _USES_IF_SMALL else allowed
        if (target := session.obstructed) is not None and (target.problem() or target.obstacle()):
            builder.require(lambda: target.problem() or target.obstacle())
        return self._add(builder, allowed, why_unhelped(session, self._floor))

    def _add(self, builder: Builder, allowed: int, reason: str) -> str:
        lasting = [verdict for verdict in self._verdicts if length_hint(verdict.uses)]
        if builder.is_partial and allowed != _USES_IF_COSTLY:
            allowed = _USES_IF_PARTIAL
        spent = [verdict.allowed for verdict in self._verdicts if not length_hint(verdict.uses)]
        allowed = min(4 * max(spent), 1 << 20) if spent else allowed
        uses = repeat(True, allowed)
        new = _Verdict(builder.guard(uses), uses, allowed, reason)
        self._verdicts = [new, *lasting[: _MAX_GUARDS - 1]]
        self.guards[:] = [verdict.guard for verdict in self._verdicts]
        self._built += not spent
        self._new_calls = 0
        return reason


def why_unhelped(session: Session, floor: int) -> str:
    if session.fused:
        return "recording it costs more than its kernels save, so such calls are simply made"
    if session.obstacle:
        return session.obstacle
    if not session.has_met_arrays:
        return "its own code does nothing to a plain array of the NumPy, CuPy or MLX namespace"
    if session.has_met_large:
        return "kernels can do none of its large operations, so such calls are simply made"
    return f"its operations are small: none has {floor} elements; min_size= sets that limit"
