"""The ways in for code that has no decorator: functions, and statements at the top of a module."""

import ast
import operator
import sys
from collections.abc import Callable
from functools import partial
from types import FrameType, FunctionType
from typing import Any

from . import costs
from .capture import source
from .capture.hooks import Hooks
from .importlib_bootstrap_like import wrapper
from .running import Runner
from .trace.classes import DEVICES
from .trace.pending import Pending, Spent


class Entrance(Runner):
    """For all the functions that have some code.

    A closure is made the first argument of each call, so that its cells are not kept alive.
    """

    def __init__(self, function: FunctionType, packages: tuple[str, ...], is_sure: bool) -> None:
        """It `is_sure` if the work is known to be long enough to repay the loop compiler."""
        super().__init__(operator.call if function.__closure__ else function, None)
        self._packages += packages
        self.bypasses.warmth.is_wary = not DEVICES
        self.bypasses.warmth.doubt = 0 if is_sure else costs.DOUBT
        self._fused = wrapper(self)
        self._is_trifling = False

    def way_for(self, function: FunctionType) -> Callable[..., Any]:
        if function.__closure__:
            return partial(self._fused, function)
        return self._fused if function.__globals__ is self.function.__globals__ else function

    def is_in_vain(self, size: int) -> bool:
        """Whether calls on arrays of this size gain nothing, and are so short that asking shows."""
        is_warming = size >= costs.NOTICED and self.bypasses.warmth.may_heat()
        return self._is_trifling and size < costs.SMALL and not is_warming

    def judge(self, session: Hooks, args: Any, options: dict[str, Any], before: Any) -> None:
        super().judge(session, args, options, before)
        is_short = session.steps + session.unrun < costs.TAKEOVER // costs.COMPILED_HOOK
        self._is_trifling = is_short and session.recorder.ledger.gain(session.steps) < 0


def run_statements(
    function: FunctionType,
    node: ast.FunctionDef,
    given: list[Any],
    kept: list[str],
    packages: tuple[str, ...],
    is_sure: bool,
) -> None:
    """Call a function that was made of a module's statements, once.

    It begins by calling its argument, for the `given` values. However it ends, the variables that
    are to be `kept` become globals, apart from arrays that were never needed in memory.
    """
    frames: list[FrameType] = []

    def give() -> tuple[Any, ...]:
        frames.append(sys._getframe(1))
        values = tuple(given)
        given.clear()
        return values

    source.provide(function.__code__, node)
    try:
        Entrance(function, packages, is_sure).run((give,), {}, None)
    finally:
        variables = dict(frames.pop().f_locals) if frames else {}
        for name in filter(variables.__contains__, kept):
            if type(value := variables[name]) is Pending:
                value = Spent() if value.array is None else value.array
            if type(value) is not Spent:
                function.__globals__[name] = value
