"""The seconds of each of the user's lines. Its size does not grow with the length of the run."""

import inspect
import sys
from collections import Counter, defaultdict
from collections.abc import Collection
from types import FrameType
from typing import Any, NamedTuple, TypeAlias

from ..._values.findings import Charges, Findings
from ..seen.events import Event
from .activities import Kind, activity
from .sampling import Frame

Line: TypeAlias = tuple[str, int]
NOWHERE: Line = "", 0

_LATER = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_MAX_FINDINGS, _MAX_FLUSHES, _MAX_EVENTS = 4096, 512, 16


class Caller(NamedTuple):
    """The innermost frame that tells why a line was fused or not. It may be the line's own."""

    line: Line
    bypass: str | None = None
    """Why its function is simply called. If there is no such reason, it is a twin or a piece."""
    is_piece: bool = False
    """Whether it has turns of a loop that has been taken over for compiling."""


class Item(NamedTuple):
    line: Line
    kind: Kind
    package: str = ""
    caller: Caller | None = None


class Ledger:
    def __init__(self, files: Collection[str], found: Findings, is_on_device: bool) -> None:
        self._files, self.found, self.is_on_device = files, found, is_on_device
        self.seconds: defaultdict[Item, float] = defaultdict(float)
        self.routes: defaultdict[Line, Counter[tuple[str, str]]] = defaultdict(Counter)
        """For what NumPy has done in the device's place, the seconds by its name and the reason."""
        self.copies: defaultdict[Line, Counter[str]] = defaultdict(Counter)
        """The bytes that went to or from the device, by what they were for."""
        self._owing: Counter[Line] = Counter()
        """The lines whose work the device is being waited for, and their shares."""
        self._flushes: dict[int, tuple[Charges, Counter[Line]]] = {}
        """By its `id`, each that has been met, since a loop has the same again and again."""

    def add(self, seconds: float, stack: list[Frame], flush: Charges) -> None:
        own = [n for n, frame in enumerate(stack) if frame[0].co_filename in self._files]
        if not own:
            self.seconds[Item(NOWHERE, Kind.PRISMO)] += seconds
            return
        kind, package, is_deferred = activity(frame := stack[own[0]], stack[: own[0]][::-1])
        if kind is Kind.KERNEL and self.is_on_device and any(map(_is_on_cpu, stack[: own[0]])):
            kind = Kind.DOUBLES
        if kind is not Kind.WAIT:
            shares, self._owing = self._shares(flush if is_deferred else None), Counter()
        else:
            shares = self._owing = self._queued() or self._owing
        total = sum(shares.values())
        for line, share in shares.items():
            is_fused = kind is Kind.WAIT and line not in self.found.unfused
            self.seconds[Item(line, Kind.KERNEL if is_fused else kind)] += seconds * share / total
        if not shares:
            caller = next(filter(None, (self._caller(stack[n]) for n in own)), None)
            self.seconds[Item(_line(frame), kind, package, caller)] += seconds
        _prune(self.found.breaks)
        _prune(self.found.notes)

    def hear(self, event: Event) -> None:
        """In the thread that has caused it."""
        frame: FrameType | None = sys._getframe(1)
        while frame is not None and frame.f_code.co_filename not in self._files:
            frame = frame.f_back
        if frame is not None:
            line = frame.f_code.co_filename, frame.f_lineno or 0
            if event.kind == "host":
                _count(self.routes[line], (event.name, event.reason), int(event.seconds * 1e9))
            else:
                _count(self.copies[line], event.name, event.nbytes)

    def _shares(self, flush: Charges) -> Counter[Line]:
        if (known := self._flushes.get(id(flush))) is None:
            if len(self._flushes) >= _MAX_FLUSHES:
                self._flushes.clear()
            known = self._flushes[id(flush)] = flush, Counter()
            while flush is not None:
                place, work, flush = flush
                if place.filename in self._files:
                    known[1][place.filename, place.line] += max(work, 1)
        return known[1]

    def _queued(self) -> Counter[Line]:
        shares: Counter[Line] = Counter()
        for _ in range(len(queue := self.found.queue)):
            shares.update(self._shares(queue.popleft()))
        return shares

    def _caller(self, frame: Frame) -> Caller | None:
        code = frame[0]
        if code.co_freevars[:1] == (".fuse",):
            return Caller(_line(frame))
        if code.co_varnames[:1] == (".frame",):
            return Caller(_line(frame), is_piece=True)
        if code.co_flags & _LATER and code.co_name != "<genexpr>":
            return Caller(_line(frame), "it is a generator or a coroutine")
        reason = self.found.bypasses.get((code.co_filename, code.co_firstlineno))
        return Caller(_line(frame), reason) if reason else None


def _line(frame: Frame) -> Line:
    code, _, line, _ = frame
    return code.co_filename, line or code.co_firstlineno


def _is_on_cpu(frame: Frame) -> bool:
    return str(frame[3].get("__name__")).startswith("prismo._fusion.targets.cpu.")


def _count(counter: Counter[Any], key: object, amount: int) -> None:
    if key in counter or len(counter) < _MAX_EVENTS:
        counter[key] += amount


def _prune(counter: Counter[Any]) -> None:
    """A reason may have shapes in it, and a program may go on making new ones."""
    if len(counter) > _MAX_FINDINGS:
        for key, _ in Counter(dict(counter)).most_common()[_MAX_FINDINGS // 2 :]:
            del counter[key]
