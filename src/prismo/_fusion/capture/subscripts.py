"""The hooks for reading and assigning items."""

from __future__ import annotations

import sys
from collections import defaultdict
from typing import Any

from ..ir.maps import index
from ..trace.indexing import ASSIGN_WHERE, ELEMENT, SELECT, gather, is_mask
from ..trace.pending import Pending
from ..trace.recorder import ARRAYS, NEEDED_WHOLE, SIZED, is_array_class
from ..trace.rules import ASSIGN, basic, picks_element, view_of
from .results import DONE, SINK, Subscriptable
from .session import FOREIGN, SMALL, Session
from .values import INERT, MAPPINGS, is_sequence

_ADVANCED = "kernels do not take this index"
_ELEMENT = "it reads one element"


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
        view = self.view(whole, index(key if type(key) is tuple else (key,)))
        return self.keep(whole)[key] if view is None else view

    def getitem(self, owner: Any, key: Any) -> Any:
        cls = type(key)
        has_arrays = cls in SIZED or (cls is tuple and not SIZED.isdisjoint(map(type, key)))
        if self.arrays or has_arrays or self.report or type(owner) is Pending:
            if type(owner) in SIZED:
                result = self._by_arrays(owner, key) if has_arrays else self._item(owner, key)
                if result is not None:
                    self._give(result)
                    return DONE
            elif not self._holds_items(owner, key := self.keep(key)):
                self.interrupt("getitem")
            owner, key = self.keep(owner), self.keep(key)
        self._give(key)
        return owner

    def _item(self, owner: Any, key: Any) -> Any:
        """The result if it can be recorded. Otherwise all is made ready to read it."""
        if (parts := basic(key)) is None:
            self.reading("getitem", _ADVANCED, (owner, key))
            return None
        if type(owner) is Pending and owner.node is not None:
            view = self.view(owner, index(parts))
            is_copy = picks_element(parts, len(owner.node.shape))
            if view is not None and (self.target.elements_are_views or not is_copy):
                return view
            if view is not None and (element := self.record(ELEMENT, (view,))) is not None:
                return element
        array = self.keep(owner)
        if (
            type(array) in ARRAYS
            and picks_element(parts, array.ndim)
            and not ARRAYS[type(array)].elements_are_views
            and not self.is_current(array)
        ):
            if (self.may_join(self.state) and (view := view_of(array, parts)) is not None) and (
                element := self.record(ELEMENT, (view,))
            ) is not None:
                return element
            self.interrupt("getitem", _ELEMENT)
        return None

    def _by_arrays(self, owner: Any, key: Any) -> Any:
        self.refusal, result = SMALL, None
        if not is_mask(key):
            result = gather(self, owner, key)
        elif self.wants((owner, key)):
            twin = sys._getframe(2)
            self.refusal, place = (
                "how many elements it selects is needed",
                (id(twin.f_code), twin.f_lasti),
            )
            if not (self.floor and place in NEEDED_WHOLE) and (
                result := self.record(SELECT, (owner, key))
            ):
                self.selections.setdefault(result.node.args[1], set()).add(place)
        if result is None:
            self.reading("getitem", self.refusal or SMALL, (owner, key))
            self.made += 1
        return result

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
            elif self.arrays or self.report or type(value) is Pending or type(key) is Pending:
                _, key, value = self.writing("setitem", reason, (owner, key, value))
        elif type(key := self.keep(key)) is not slice and self._holds_items(owner, key):
            value = self.publish(value)
        else:
            (value,) = self.leaving_for("setitem", FOREIGN, (value,))
        self._give(key)
        self._give(owner)
        return value

    def _assigned(self, value: Any, array: Any, key: Any) -> str | None:
        """Record an assignment, or say why not."""
        is_waiting = type(value) is Pending and value.node is not None
        is_joining = bool(self.arrays) and self.may_join(self.state)
        if not (is_waiting or is_joining or array.size >= self.floor or self.counts_bases):
            return SMALL
        if (parts := basic(key)) is None:
            if not (is_mask(key) and self.wants((array, key, value))):
                return _ADVANCED
            return self.refusal if self.record(ASSIGN_WHERE, (array, key, value)) is None else None
        if self.floor and not (is_waiting or is_joining) and picks_element(parts, array.ndim):
            return SMALL
        if (view := view_of(array, parts)) is None:
            return "the index does not fit"
        if not (is_waiting or self.wants((view,))) and (
            not is_joining or (self.is_untouched(view) and self.can_read(value))
        ):
            return SMALL
        return self.refusal if self.record(ASSIGN, (view, value)) is None else None

    def put_back(self, new: Any, owner: Any, key: Any, old: Any, is_view: bool) -> Any:
        """The end of ``owner[key] += value``, which has already written through a view."""
        is_same = new is old and type(owner) in ARRAYS and type(old) in ARRAYS
        if is_same and (
            is_view or ((parts := basic(key)) and not picks_element(parts, owner.ndim))
        ):
            self._give(key)
            self._give(SINK)
            return new
        return self.setitem(new, owner, key)
