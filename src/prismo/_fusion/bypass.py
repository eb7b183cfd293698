"""Finding out which calls of a function recording does not help, so that those are simply made."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import repeat
from operator import length_hint
from types import FunctionType
from typing import Any, NamedTuple

from . import costs
from .capture import loops
from .capture.session import Session
from .guards import Builder, Guard, Helper
from .ir.maps import Shape
from .trace.recorder import Recorder

_MAX_GUARDS, _MAX_SHAPES = 8, 4096
_NEW_SHAPES = "its arrays keep having new shapes, so a call is simply made until they repeat"
_Test = Callable[..., bool]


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
        self.foresee: Callable[[Any, Any], Builder] | None = None
        """After a long call that lost, what looks at the next one's arguments before it is made.

        Such a call may change them, as a model's `fit` does, and the next may have new ones.
        """
        self._credit, self._built, self._new_calls = costs.Credit(), 0, 0
        self._last: tuple[int, ...] = ()
        """The counts of the call that the last guard was built for."""
        self.warmth, self._made = costs.Warmth(), 0
        """The second is how many uses of its guards have been accounted for."""
        self._alike = 0
        """How many guards in a row have been built for calls with those counts."""
        self._numbers: list[float] = []
        self._sightings: dict[tuple[Shape, ...], int] = {}
        """Once calls have kept being new, how often their large arrays have had these shapes."""
        self._planned: tuple[tuple[Shape, ...], ...] = ()
        """Those of the last calls that were new, and lost."""

    def reason(self, args: tuple[Any, ...], options: dict[str, Any]) -> str | None:
        """Why this call is to be simply made, if it is."""
        return next((v.reason for v in self._bypasses if v.guard(args, options)), None)

    def missed(self) -> int:
        """How many calls have been simply made since this was last asked."""
        made = sum([x.allowed - length_hint(x.uses) for x in self._bypasses])
        missed, self._made = made - self._made, made
        return max(missed, 0)

    def judge(
        self, session: Session, args: Any, options: dict[str, Any], before: Builder | None
    ) -> str | None:
        """Learn from a call. If such calls are simply made from now on, say why."""
        self.foresee = None
        recorder, built = session.recorder, self._built
        self._new_calls = self._new_calls + 1 if recorder.ledger.misses else 0
        self.never_repeats = self._new_calls > costs.FREE_NEW_CALLS
        gain, has_fused = recorder.ledger.gain(session.steps), recorder.ledger.fused > 0
        is_excused = session.is_learning and recorder.ledger.is_near()
        if self._credit.covers(gain, has_fused) or is_excused:
            return None
        counts = recorder.ledger.work, recorder.ledger.fused, recorder.has_met_large
        alike = self._alike if counts == self._last else 0
        is_counting = costs.is_counting(alike, has_fused, self._floor)
        helpers = [entry[0] for entry in session.helpers.entries.values()]
        follow = partial(self._builder, is_counting, helpers, session.fetched)
        builder = before or follow(args, options)
        self.foresee = (
            follow if session.steps + session.unrun >= costs.LONG_CALL and not before else None
        )
        is_watching = built < costs.GUARDS_WITH_ANYTHING
        is_large = builder.largest >= self._floor or not is_watching
        if not (allowed := self._credit.uses(gain, has_fused, is_large, builder.is_partial)):
            return None
        if (target := recorder.obstructed) is not None and target.obstacle():
            builder.require(target.obstacle)
        self._last, self._alike, self._numbers = counts, alike + 1, builder.numbers
        if is_counting and self._bypasses:  # The last guard was right, until a counter outgrew it.
            allowed = max(allowed, self._bypasses[0].allowed)
        is_rare = self._rarity(recorder.ledger, (*builder.shapes.values(),))
        reason = _NEW_SHAPES if is_rare else why_unhelped(recorder, self._floor)
        return self._add(session, builder, allowed, reason, is_rare)

    def _builder(
        self, is_counting: bool, helpers: list[Helper], names: Any, args: Any, options: Any
    ) -> Builder:
        builder = Builder(
            self._floor,
            self._numbers if is_counting else (),
            integers=self._built < costs.GUARDS_WITH_INTEGERS,
            settings=self._built < costs.GUARDS_WITH_SETTINGS,
        )
        if self._built < costs.GUARDS_WITH_ANYTHING:
            if type(f := self._function) is FunctionType:
                helpers = [*helpers, (f.__code__, f.__globals__)]
            builder.follow(f, helpers, names, args, options)
        else:
            builder.exclude_dask()
        return builder

    def _rarity(self, ledger: costs.Ledger, shapes: tuple[Shape, ...]) -> _Test | None:
        """If calls lose by having ever new shapes, a test for those that are not worth a plan."""
        if not (ledger.misses and shapes):
            return None
        planned, self._sightings[shapes] = self._planned, costs.MOST_SIGHTINGS
        is_changing = len(planned) >= costs.FREE_SHAPES and shapes not in planned
        self._planned = (shapes, *planned[: _MAX_GUARDS - 1])
        return partial(_is_rare, self._sightings, costs.sightings(ledger)) if is_changing else None

    def _add(
        self, session: Session, builder: Builder, allowed: int, reason: str, is_rare: _Test | None
    ) -> str:
        lasting = [bypass for bypass in self._bypasses if length_hint(bypass.uses)]
        spent = [bypass.allowed for bypass in self._bypasses if not length_hint(bypass.uses)]
        allowed = costs.renewed(max(spent)) if spent else allowed
        allowed = loops.bypassed(session, min(allowed, self.warmth.calls_left()))
        uses = repeat(True, allowed)
        new = _Bypass(builder.guard(uses, is_rare), uses, allowed, reason)
        self._bypasses = [new, *lasting[: _MAX_GUARDS - 1]]
        self.guards[:] = [bypass.guard for bypass in self._bypasses]
        self._built += not (spent or is_rare)
        if is_rare is None:
            self._new_calls, self.never_repeats = 0, False
        self.missed()
        return reason


def _is_rare(seen: dict[tuple[Shape, ...], int], most: int, *shapes: Shape) -> bool:
    if len(seen) >= _MAX_SHAPES:
        seen.clear()
    count = seen[shapes] = seen.get(shapes, 0) + 1
    return count <= most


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
