"""The hooks for reading and assigning items."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from ..trace.pending import Pending
from ..trace.recorder import ARRAYS, is_array_class
from ..trace.rules import ASSIGN, basic, picks_element, view_of
from .results import DONE, SINK, Subscriptable
from .session import FOREIGN, SMALL, Session
from .values import INERT, MAPPINGS, is_sequence

_ADVANCED = "the index is not made of integers and slices"


class Subscripts(Session):
    def sliced(self, owner: Any) -> Any:
        """For a constant index that gives a view of an array."""
        cls = type(owner)
        if cls in ARRAYS:
            return owner
        if cls is Pending:
            return owner.real() if owner.node is None else Subscriptable(self._part, owner)
        if self.arrays and not (cls in INERT or is_sequence(cls)):
            self.interrupt("getitem")
        return owner

    def _part(self, whole: Pending, key: Any) -> Any:
        view = self.view(whole, key if type(key) is tuple else (key,))
        return self.keep(whole)[key] if view is None else view

    def getitem(self, owner: Any, key: Any) -> Any:
        if type(owner) is Pending:
            if owner.node is None:
                owner = owner.real()
            elif (parts := basic(key)) is None or picks_element(parts, len(owner.node.shape)):
                self.interrupt("getitem", _ADVANCED if parts is None else "it reads one element")
                owner = owner.real()
            elif (view := self.view(owner, parts)) is None:
                owner = self.keep(owner)
            else:
                self._give(view)
                return DONE
        if self.arrays or self.report:
            if type(owner) not in ARRAYS:
                if not self._holds_items(owner, key):
                    self.interrupt("getitem")
            elif (parts := basic(key)) is None:
                self.reading("getitem", _ADVANCED, (owner, key))
                self.made += 1
            elif picks_element(parts, owner.ndim):
                self.reading("getitem", "it reads one element", (owner,))
        self._give(key)
        return owner

    def _holds_items(self, owner: Any, key: Any) -> bool:
        """Whether this subscript only finds a place in a container."""
        cls = type(owner)
        if not (type(key) in INERT or self.can_read(key)):
            return False
        if cls is defaultdict:
            return type(key) in INERT and key in owner
        return cls in MAPPINGS or cls in INERT or is_sequence(cls)

    def setitem(self, value: Any, owner: Any, key: Any) -> Any:
        if type(owner) is Pending:
            owner = self.keep(owner)
        cls = type(owner)
        if cls in ARRAYS or (cls is not list and cls is not dict and is_array_class(cls)):
            if (reason := self._assigned(value, owner, key)) is None:
                owner = SINK
            elif self.arrays or self.report or type(value) is Pending:
                value = self.writing("setitem", reason, (owner, key, value))[2]
        elif type(key) is not slice and self._holds_items(owner, key):
            value = self.publish(value)
        else:
            (value,) = self.leaving_for("setitem", FOREIGN, (value,))
        self._give(key)
        self._give(owner)
        return value

    def _assigned(self, value: Any, array: Any, key: Any) -> str | None:
        """Record an assignment, or say why not."""
        is_waiting = type(value) is Pending and value.node is not None
        is_large = is_waiting or array.size >= self.floor
        if not (is_large or self.counts_bases):
            return SMALL
        if (parts := basic(key)) is None:
            return _ADVANCED
        if self.floor and picks_element(parts, array.ndim):
            return SMALL
        if (view := view_of(array, parts)) is None:
            return "the index does not fit"
        if not (is_waiting or self.wants((view,))):
            return SMALL
        return self.refusal if self.record(ASSIGN, (view, value)) is None else None

    def put_back(self, new: Any, owner: Any, key: Any, old: Any, is_view: bool) -> Any:
        """The end of ``owner[key] += value``, which has already written through a view."""
        if (
            new is old
            and type(owner) in ARRAYS
            and type(old) in ARRAYS
            and (is_view or ((parts := basic(key)) and not picks_element(parts, owner.ndim)))
        ):
            self._give(key)
            self._give(SINK)
            return new
        return self.setitem(new, owner, key)
