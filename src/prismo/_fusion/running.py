"""A call's way in and out: through the twin, with stand-ins, or straight to the function."""

from __future__ import annotations

import inspect
import os
from functools import partial
from types import CellType, FunctionType
from typing import Any

from .._values.switches import is_on
from .capture import twin
from .capture.functions import KNOWN
from .capture.helpers import Decorated, decorated, package_of
from .capture.hooks import Hooks
from .capture.session import Session
from .report import Report, place
from .trace.pending import Pending
from .trace.states import SMALL
from .verdicts import Verdicts, why_unhelped

# Asking `os.environ` for a variable that is not set would take a tenth of a small call.
_VARIABLES = vars(os.environ)["_data"]
_SWITCH = os.environ.encodekey("PRISMO_FUSE")


class Runner(Decorated):
    def __init__(self, function: Any, min_size: int | None) -> None:
        self.function, self._min_size = function, min_size
        self.floor = SMALL if min_size is None else min_size
        self.verdicts = Verdicts(function, self.floor)
        self.guards = self.verdicts.guards
        self._packages = (package_of(function),)
        self._is_plain = type(function) is FunctionType and decorated(function) is None

    def __reduce__(self) -> Any:
        """For cloudpickle. What it has learnt refers to whole modules."""
        return Runner, (self.function, self._min_size)

    def explain(self, /, *args: Any, **options: Any) -> str:
        f = self.function
        while isinstance(f, partial):
            f = f.func
        code = getattr(inspect.unwrap(f), "__code__", None)
        where = code and place(code.co_filename, code.co_firstlineno)
        report = Report(getattr(f, "__name__", type(f).__name__), where)
        if reason := self.verdicts.reason(args, options):
            self._simply(args, options, report, reason)
        else:
            self.run(args, options, report)
        return str(report)

    def run(self, args: tuple[Any, ...], options: dict[str, Any], report: Report | None) -> Any:
        if _SWITCH in _VARIABLES and not is_on("PRISMO_FUSE", True):
            return self._simply(args, options, report, "PRISMO_FUSE turns fusion off")
        f, session = self.function, Hooks(self.floor, report, self._packages)
        if self._min_size:
            session.counts_bases = True
        if self.floor and self.verdicts.never_repeats:
            session.free_misses = 0
        hooked: Any
        if self._is_plain:
            hooked = (code := twin.code_of(f)) and twin.bound(f, code, CellType(session))
        elif id(f) in KNOWN:
            hooked = partial(_calling, session, f)
        else:
            hooked = session.twin_of(f, args, is_fused=True)
        if hooked is None:
            return self._simply(args, options, report, "its source is not available")
        try:
            result = hooked(*args, **options)
        finally:
            session.flush()
            if self.floor or report:
                self._judge(session, args, options)
        return result.real() if type(result) is Pending else result

    def _simply(self, args: Any, options: Any, report: Report | None, reason: str) -> Any:
        if report is not None:
            report.bypass(reason)
        return self.function(*args, **options)

    def _judge(self, session: Session, args: tuple[Any, ...], options: dict[str, Any]) -> None:
        reason = self.verdicts.judge(session, args, options) if self.floor else None
        if session.report is None:
            return
        if not (reason or session.fused) and (session.obstacle or not session.has_met_large):
            reason = why_unhelped(session, self.floor)
        if reason:
            session.report.bypass(reason)


def _calling(session: Hooks, f: Any, /, *args: Any, **options: Any) -> Any:
    return session.spread(f, *args, **options)(*session.take(), **session.take())
