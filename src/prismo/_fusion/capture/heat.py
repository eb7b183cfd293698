"""Finding the loops that are worth compiling."""

from __future__ import annotations

import ast
from collections.abc import Collection
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import costs
from .values import in_steps, is_on_device

if TYPE_CHECKING:
    from .session import Session

ENDED, BROKEN, RETURNED = 1, 2, 3
"""How a loop has ended that was taken from its twin."""

_SLOW = frozenset(
    """allclose clip column_stack cross fft gradient ifft inv isclose linspace mean median norm pad
    roll solve stack std tril triu var""".split()
)
_ITERATORS = enumerate, zip, reversed
_MADE = *_ITERATORS, type(reversed(range(0)))


class HotLoop:
    """One loop statement, over all calls. Its heat is the time that C would have saved so far."""

    def __init__(self, node: ast.For | ast.While, private: Collection[str]) -> None:
        self.node, self.private = node, frozenset(private)
        self.heat, self._needed = 0, costs.HOT_LOOP
        self.is_hot = self._needed <= 0
        self.is_fresh = True
        """Whether it has not been looked at since it became hot."""
        self.turn = 0
        """What one turn takes in Python, in ns."""
        self.entry = costs.TAKEOVER
        """What a takeover costs, by the same estimate."""
        self.hosted = 0
        """What of that it waits for the elements of a device's arrays."""
        self.has_arrays = False
        """Whether its turns have been seen to work on whole arrays."""
        self._has_waited = False
        self._doubt: int | None = None
        self._call = 0
        self.outline: Any = None
        self.verdicts: list[Any] = []

    @cached_property
    def contracts(self) -> bool:
        """Whether it sums a formula along several axes, which C does without storing the terms."""
        return any(map(_is_contraction, ast.walk(self.node)))

    @cached_property
    def slow_calls(self) -> int:
        """In hooks, for one turn."""
        body = (x for x in self.node.body if not isinstance(x, ast.If | ast.For | ast.While))
        calls = (x for node in body for x in ast.walk(node) if isinstance(x, ast.Call))
        return costs.SLOW_CALL * sum(getattr(x.func, "attr", "") in _SLOW for x in calls)

    @cached_property
    def runs_through(self) -> bool:
        """Whether only an exception can end it early."""
        return not any(map(_may_end, self.node.body))

    def foresee(self, time: int) -> None:
        """It is going to take so long, if it runs through."""
        if time >= self._needed > self.heat and self.runs_through:
            self.warm(self._needed - self.heat)

    def meet(self, doubt: int, missed: int) -> None:
        """In a call after so many bypassed ones. If it is new, it needs `doubt` more heat."""
        if self._doubt is None:
            self._doubt = doubt * (not self.is_hot)
            self.heat -= self._doubt
        if self._call:
            self.warm(missed * self._call)
            self._call = 0

    def expect(self, calls: int, time: int) -> None:
        """So many calls may be bypassed, each with this heat. In doubt, only those made count."""
        if self._doubt:
            self._call = time
        else:
            self.warm(calls * time)

    def trust(self, time: int) -> None:
        """It is likely to take so long, which may end the doubt."""
        if self._doubt and self.heat + time >= self._needed and self.is_untried:
            self.warm(self._doubt)
            self._doubt = 0

    def holds(self, other: HotLoop) -> bool:
        """Whether a loop of the same file lies inside it."""
        return self.node.lineno < other.node.lineno <= (self.node.end_lineno or 0)

    @property
    def is_untried(self) -> bool:
        """Whether it has never been found unfit, or not to pay."""
        return self._needed == costs.HOT_LOOP

    @property
    def may_be_long(self) -> bool:
        """Whether it has run for long enough to repay a build of many seconds."""
        return self._needed >= costs.LONG_UNIT * costs.HOT_LOOP

    def put_off(self) -> None:
        """Once it has been cooled, it is next hot when it `may_be_long`."""
        self._needed = max(self._needed, costs.LONG_UNIT * costs.HOT_LOOP // costs.COOLING)

    def warm(self, time: int) -> None:
        self.heat += time
        self.is_hot = self.heat >= self._needed

    def await_window(self) -> None:
        """Its arrays may be large in this entry, which a few turns with hooks will show."""
        if self.is_hot and self.has_arrays and self._needed > 0 and not self._has_waited:
            self.heat, self.is_hot, self._has_waited = self._needed - 1, False, True

    def calls_left(self, time: int) -> int:
        """How many more calls, that each add so much, make it hot."""
        return max(-((self.heat - self._needed) // time), 0)

    def cool(self) -> None:
        self.heat, self.is_hot, self.is_fresh = 0, False, True
        self._needed = costs.cooled(self._needed)

    def credit(self, s: Session, turns: int, trips: int = 0) -> None:
        """Enter so many turns that were taken from the twin, and the time for their transfers."""
        saving = turns * self.turn - self.entry - trips
        s.visits += turns * self.hosted // costs.VISIT
        is_underrated = self.has_arrays and saving > 0 and not self.hosted
        s.recorder.ledger.balance += saving * (costs.UNDERRATED if is_underrated else 1)
        s.unrun += self.entry // costs.COMPILED_HOOK  # A loop around it would save that.
        self.heat = min(self.heat + saving, self._needed)
        if self.heat < 0 < self._needed:
            self.cool()


def _may_end(node: ast.AST, is_inner: bool = False) -> bool:
    if isinstance(node, ast.Return) or (isinstance(node, ast.Break) and not is_inner):
        return True
    own = node.body if isinstance(node, ast.For | ast.While) else ()
    parts = (x for x in ast.iter_child_nodes(node) if not isinstance(x, ast.expr))
    return any(_may_end(x, is_inner or x in own) for x in parts)


def _is_contraction(node: ast.AST) -> bool:
    match node:
        case ast.Call(func=ast.Attribute(attr="sum", value=owner), args=args, keywords=keywords):
            classes = {type(x) for x in (owner, *args, *(keyword.value for keyword in keywords))}
            return classes >= {ast.BinOp, ast.Tuple}
    return False


def makes_iterator(node: ast.For) -> bool:
    name = getattr(getattr(node.iter, "func", None), "id", "")
    return any(name == cls.__name__ for cls in _ITERATORS)


def opened(s: Session, items: Any, vectors: Any, is_new: bool) -> Any:
    """What a loop steps through. An iterator that nothing else has is handed over too."""
    if (type(items) is np.ndarray and items.ndim) or type(items) is range:
        s.give(items := iter(items))
    elif is_on_device(items):
        s.give(items := in_steps(items))
    else:
        is_own = is_new and type(items) in _MADE and vectors is not None
        s.give(items if is_own else None)
        if s.begun is not None:
            s.begun.is_foreign = not is_own
    return items
