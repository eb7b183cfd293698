"""A call's way in: through the twin, or straight to the function."""

import ast
import inspect
import operator
import sys
import threading
from functools import cache, partial
from types import CellType, FunctionType, ModuleType
from typing import Any, TypeAlias

from .._values import findings
from .._values.standins import original, steady
from .._values.switches import is_on, is_set
from . import costs, importlib_bootstrap_like, late
from .bypass import Bypasses, why_unhelped
from .capture import source, twin
from .capture.functions import KNOWN, learn
from .capture.heat import HotLoop
from .capture.helpers import Decorated, decorated, package_of
from .capture.hooks import Hooks
from .capture.loops import NO_SEQUENCE, may_be_taken, refuse
from .report import Explanation, Report, place, watching
from .trace.recorder import DEBUGGER, is_debugged

_NO_SOURCE = "its source is not available, or has changed, so it is simply called"
_LATER = "the body of a generator or coroutine runs after the call has returned"
Way: TypeAlias = tuple[Hooks | None, Any, tuple[Any, ...] | None]
"""The session if there is one, what to call, and what that was made from if it can serve again."""


@cache
def _takeover() -> ModuleType:
    return late.imported(".loops.takeover", __package__)  # Most programs never need it.


class _Hooks(Hooks):
    __slots__ = ()

    def taken(self, site: HotLoop, like: FunctionType, items: Any) -> int:
        """Run the rest of a hot loop, and say how it has ended; 0 if the twin is to go on with it.

        `like` has the twin's globals, and the cells that the loop uses.
        """
        if not may_be_taken(self, site):
            return 0
        if items is None and type(site.node) is ast.For:  # That needs no compiler to tell.
            refuse(self, site, sys._getframe(1).f_code.co_filename, NO_SEQUENCE)
            return 0
        takeover = _takeover()
        steady.append(thread := threading.get_ident())
        try:
            return takeover.take(self, site, like, items, sys._getframe(1))  # type: ignore[no-any-return]
        except BaseException as error:  # A bare `raise` adds no entry for this frame.
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise
        finally:
            steady.remove(thread)


class Runner(Decorated):
    """Pickles name this class, and use its `guards`, `function`, `run` and `explain`."""

    def __init__(self, function: Any, min_size: int | None) -> None:
        self.function, self.min_size = function, min_size
        self.floor = costs.SMALL if min_size is None else min_size
        self.bypasses = Bypasses(function, self.floor)
        self.guards = self.bypasses.guards
        self._packages: tuple[str, ...] = (package_of(function),)
        self._is_plain = type(function) is FunctionType and decorated(function) is None
        self.idle: list[Way] = []
        source.remember(function)

    def __reduce__(self) -> Any:
        """What it has learnt refers to whole modules."""
        return Runner, (self.function, self.min_size)

    run = importlib_bootstrap_like.run

    def explain(self, /, *args: Any, **options: Any) -> str:
        f = self.function
        while isinstance(f, partial):
            f = f.func
        code = getattr(inspect.unwrap(f), "__code__", None)
        where = code and place(code.co_filename, code.co_firstlineno)
        report = Report(getattr(f, "__name__", type(f).__name__), where)
        report.bypass = self.bypasses.reason(args, options)
        if report.bypass:
            self.function(*args, **options)
        else:
            self.run(args, options, report)
        text = Explanation(report)
        text.report = report
        return text

    def hindrance(self) -> str | None:
        """Why nothing at all is fused just now, if that is so."""
        if is_set(b"PRISMO_FUSE") and not is_on("PRISMO_FUSE", True):
            return "PRISMO_FUSE turns fusion off"
        return DEBUGGER if is_debugged() else None

    def begin(self, args: tuple[Any, ...], report: Report | None) -> Way:
        f = self.function
        if (reason := self.hindrance()) is None:
            parts = (f.__code__, f.__defaults__, f.__kwdefaults__) if self._is_plain else None
            try:
                way = self.idle.pop()
            except IndexError:
                way = None
            if way is None or report or not all(map(operator.is_, parts or (), way[2] or ())):
                way = self._new_way(args, report, None if report else parts)
            if (session := way[0]) is not None:
                if self.guards:
                    session.missed = self.bypasses.missed()
                    session.warmth.repeated(session.missed)
                if self.min_size:
                    session.recorder.counts_bases = True
                if self.floor and self.bypasses.never_repeats:
                    session.recorder.ledger.free_misses = 0
                return way
            reason = _LATER if twin.runs_later(f) else _NO_SOURCE
        if report is not None:
            report.bypass = reason
        return None, f, None

    def _new_way(self, args: tuple[Any, ...], report: Report | None, parts: Any) -> Way:
        if report is None and findings.current is not None:
            report = watching(findings.current)
        f, session = self.function, _Hooks(self.floor, report, self._packages, self.bypasses.warmth)
        learn(())
        hooked: Any
        if self._is_plain:
            session.warmth.meet(original(f.__code__))
            hooked = (code := twin.code_of(f)) and twin.bound(f, code, CellType(session))
        elif f is operator.call:
            hooked, parts = partial(_entering, session), None if report else ()
        elif id(f) in KNOWN:
            hooked = partial(_calling, session, f)
        else:
            hooked = session.helpers.twin_of(session, f, args, is_fused=True)
        return hooked and session, hooked, parts

    def judge(self, session: Hooks, args: Any, options: dict[str, Any], before: Any) -> None:
        recorder = session.recorder
        reason = self.bypasses.judge(session, args, options, before) if self.floor else None
        if recorder.report is not None and (found := recorder.report.findings) is not None:
            f = args[0] if self.function is operator.call else self.function
            if reason and (code := getattr(f, "__code__", None)) and code.co_name != "<module>":
                found.bypasses[code.co_filename, code.co_firstlineno] = reason
        elif recorder.report is not None:
            is_unused = recorder.obstacle or not recorder.has_met_large
            if not (reason or recorder.ledger.fused or recorder.report.loops) and is_unused:
                reason = why_unhelped(recorder, self.floor)
            recorder.report.bypass = reason


def _entering(session: Hooks, f: Any, /, *args: Any, **options: Any) -> Any:
    twin = session.helpers.twin_of(session, f, args, is_fused=True)
    return (twin or f)(*args, **options)


def _calling(session: Hooks, f: Any, /, *args: Any, **options: Any) -> Any:
    return session.spread(f, *args, **options)(*session.take(), **session.take())
