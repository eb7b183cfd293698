"""One call with stand-ins: what they ask for, and which memory other code can reach."""

from __future__ import annotations

import operator
import threading
from collections.abc import Callable
from typing import Any
from weakref import ref

from ...ir.maps import index
from ...plan.kernels import Program
from ...report import Report
from ...targets.base import Target
from ...trace.pending import Pending
from ...trace.recorder import span
from ...trace.rules import ASSIGN, Rule, basic, picks_element, view_of
from ...trace.step import SCALAR_KINDS
from ..session import NOT_ELEMENTWISE, Session
from . import eager
from .stand_in import StandIn

_ADVANCED = "the index is not made of integers and slices"


class Recording(Session):
    """It sees only what is done to stand-ins, so it records nothing on other arrays."""

    def __init__(self, target: Target, cls: type[StandIn], report: Report | None) -> None:
        super().__init__(0, report)
        self.target, self.stand_in_class, self._context = target, cls, target.context()
        self.lock = threading.RLock()  # The function may hand its arguments to other threads.
        self.finished = False
        self._exposed: dict[int, tuple[ref[Any], tuple[int, int]]] = {}

    def apply(
        self,
        name: str,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        options: Any,
        rule: Rule | None,
    ) -> Any:
        """Record an operation if a kernel can do it, and otherwise carry it out now."""
        if self.finished:
            return eager.forward(function, args, options)
        options = options or {}
        with self.lock:
            self.steps += 25
            self.refusal = NOT_ELEMENTWISE
            if function is operator.getitem:
                result = self._getitem(*args)
            elif function is operator.setitem:
                if self._setitem(*args):
                    return None
                result = None
            else:
                result = rule and self._by_rule(rule, args, options)
            if result is not None:
                return result
            reason = self.refusal
        return eager.run(self, name, function, args, options, reason)

    def _by_rule(self, rule: Rule, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if type(out := options.get("out")) is tuple and len(out) == 1:
            options = options | {"out": out[0]}
        given = (*args, *options.values())
        if not self._may_record(given):
            return None
        named = {name: self._inside(value) for name, value in options.items()}
        if (result := rule.call(self, tuple(map(self._inside, args)), named)) is None:
            return None
        if type(result) is Pending and result.node is not None and not result.node.is_array:
            return self.keep(result)  # A stand-in cannot pass for a scalar.
        for x in given:
            if self.owns(x) and (x._value is result or x._array is result):
                return x
        return self.stand_in_class(self, result)

    def _getitem(self, x: StandIn, key: Any) -> Any:
        if (parts := basic(key)) is None or picks_element(parts, x.ndim):
            self.refusal = _ADVANCED if parts is None else "it reads one element"
            return None
        view = self.view(x._value, index(parts)) if x._array is None else None
        return self.stand_in_class(self, self.keep(x._value)[key] if view is None else view)

    def _setitem(self, x: StandIn, key: Any, value: Any) -> bool:
        if (parts := basic(key)) is None:
            self.refusal = _ADVANCED
        elif self._may_record((x, value)):
            if (view := view_of(self.keep(x._value), parts)) is not None:
                return self.record(ASSIGN, (view, self._inside(value))) is not None
            self.refusal = "the index does not fit"
        return False

    def _may_record(self, values: tuple[Any, ...]) -> bool:
        # No hook sees these change.
        obstacle = self.target.obstacle()
        if self.target.context() != self._context:
            obstacle = "another device or stream is current than at the start of the call"
        for x in values:
            if self.owns(x):
                if self._exposed and x._array is not None and self._is_exposed(x._array):
                    obstacle = "other code holds its memory, and could read or write it at any time"
            elif (
                type(x) not in SCALAR_KINDS
                and type(getattr(x, "ndim", None)) is int
                and not isinstance(x, eager.INERT)
            ):
                obstacle = "one of its arrays was not passed as an argument, or is unusual"
        self.refusal = obstacle or self.refusal
        return not obstacle

    # Stand-ins

    def owns(self, value: Any) -> bool:
        return isinstance(value, StandIn) and value._recording is self

    def _inside(self, value: Any) -> Any:
        return value._value if self.owns(value) else value

    def takes(self, array: Any) -> bool:
        return type(array) is self.target.array_class and self.target.is_usable(array)

    def adopt(self, array: Any) -> StandIn:
        self.made += 1
        return self.stand_in_class(self, array)

    def keep(self, value: Any) -> Any:
        if (
            type(value) is Pending
            and value.node is not None
            and self.target.context() != self._context
        ):
            self.flush()
        return super().keep(value)

    # Memory that other code can reach

    def owner(self, array: Any) -> Any:
        """The array whose memory this one shows. It lives as long as any view of it."""
        while isinstance(base := self.target.base(array), self.target.array_class):
            array = base
        return array

    def expose(self, array: Any, keeper: Any = None) -> None:
        """Defer nothing on an array's memory while `keeper` lives; by default, its owner."""
        if keeper is None:
            array = keeper = self.owner(array)
        self._exposed[id(keeper)] = ref(keeper), self._bounds(array)

    def meet(self, a: Any, b: Any) -> bool:
        return _meet(self._bounds(a), self._bounds(b))

    def _bounds(self, array: Any) -> tuple[int, int]:
        start, (low, high) = self.target.address(array), span(self.target.form(array))
        return start + low, start + high

    def _is_exposed(self, array: Any) -> bool:
        self._exposed = {key: pair for key, pair in self._exposed.items() if pair[0]() is not None}
        own = self._bounds(array)
        return any(_meet(own, bounds) for _, bounds in self._exposed.values())

    # Running what is pending

    def flush(self) -> list[Program]:
        if not self.arrays or self.target.context() == self._context:
            return super().flush()
        with self.target.inside(self._context):
            return super().flush()

    def finish(self) -> None:
        with self.lock:
            try:
                self.flush()
            finally:
                self.finished = True


def _meet(a: tuple[int, int], b: tuple[int, int]) -> bool:
    return a[0] < b[1] and b[0] < a[1]
