"""The hooks for reading and assigning items."""

from collections import defaultdict
from contextlib import suppress
from typing import Any

import numpy as np

from ..costs import MASKED
from ..ir.maps import index
from ..rules import shortcuts
from ..rules.assigning import ASSIGN, basic, picks_element, view_of
from ..rules.base import SPARSE
from ..rules.indexing import (
    ASSIGN_WHERE,
    ELEMENT,
    SELECT,
    gather,
    is_mask,
    is_sparse,
    pick,
    with_arrays,
    without_whole_axes,
)
from ..trace.backlog import NEEDED_WHOLE
from ..trace.classes import ARRAYS, INERT, SIZED, is_array_class
from ..trace.pending import Pending
from .dropping import dropping
from .results import DONE, NOWHERE, Subscriptable
from .session import FOREIGN, SMALL, Session
from .values import MAPPINGS, is_sequence

_ADVANCED = "kernels do not take this index"
_ELEMENT = "it reads one element"


def sliced(s: Session, owner: Any) -> Any:
    """For a constant index that gives a view of an array."""
    cls = type(owner)
    if cls in ARRAYS:
        return owner
    if cls is Pending:
        return owner.real() if owner.node is None else Subscriptable(_part, s, owner)
    if s.recorder.is_active and not (cls in INERT or is_sequence(cls)):
        s.interrupt("getitem")
    return owner


def _part(s: Session, whole: Pending, key: Any) -> Any:
    view = s.recorder.view(whole, index(key if type(key) is tuple else (key,)))
    return s.keep(whole)[key] if view is None else view


def getitem(s: Session, owner: Any, key: Any) -> Any:
    cls = type(key)
    has_arrays = cls in SIZED or (cls is tuple and not SIZED.isdisjoint(map(type, key)))
    if s.recorder.is_active or has_arrays or s.recorder.report or type(owner) is Pending:
        if type(owner) in SIZED:
            if not has_arrays and (converted := with_arrays(owner, key)) is not key:
                key = converted
                has_arrays = not SIZED.isdisjoint(map(type, key if cls is tuple else (key,)))
            result = _by_arrays(s, owner, key) if has_arrays else _item(s, owner, key)
            if result is not None:
                s.give(result)
                return DONE
        elif not _holds_items(s, owner, key := s.keep(key)):
            s.interrupt("getitem")
        owner, key = s.keep(owner), s.keep(key)
    s.give(key)
    return owner


def _item(s: Session, owner: Any, key: Any) -> Any:
    """The result if it can be recorded. Otherwise all is made ready to read it."""
    if (parts := basic(key)) is None:
        if (result := pick(s.recorder, owner, key)) is None:
            s.reading("getitem", _ADVANCED, (owner, key))
        return result
    if type(owner) is Pending and owner.node is not None:
        view = s.recorder.view(owner, index(parts))
        is_copy = picks_element(parts, len(owner.node.shape))
        if view is not None and (s.recorder.target.elements_are_views or not is_copy):
            return view
        if view is not None and (element := s.recorder.record(ELEMENT, (view,))) is not None:
            return element
    array = s.keep(owner)
    if (
        type(array) in ARRAYS
        and picks_element(parts, array.ndim)
        and not ARRAYS[type(array)].elements_are_views
        and not s.recorder.is_current(array)
    ):
        if (
            s.recorder.may_join(s.recorder.state) and (view := view_of(array, parts)) is not None
        ) and (element := s.recorder.record(ELEMENT, (view,))) is not None:
            return element
        s.interrupt("getitem", _ELEMENT)
    return None


def _by_arrays(s: Session, owner: Any, key: Any) -> Any:
    s.recorder.refusal = SMALL
    key = without_whole_axes(owner, key)
    result = selected(s, owner, key) if is_mask(key) else gather(s.recorder, owner, key)
    if result is None:
        owner, key = s.reading("getitem", s.recorder.refusal or SMALL, (owner, key))
        s.recorder.made += 1
        if type(key) is np.ndarray and key.size >= MASKED:
            result = shortcuts.item(s.recorder, owner, key)
    return result


def selected(s: Session, owner: Any, mask: Any) -> Any:
    """``owner[mask]``, if it is recorded."""
    if not (recorder := s.recorder).wants((owner, mask)):
        return None
    recorder.refusal, place = "how many elements it selects is needed", recorder.place
    if is_sparse(recorder, owner, mask):
        recorder.refusal = SPARSE
    elif not (recorder.floor and place in NEEDED_WHOLE) and (
        result := recorder.record(SELECT, (owner, mask))
    ):
        recorder.selections.setdefault(result.node.args[1], set()).add(place)
        return result
    return None


def _holds_items(s: Session, owner: Any, key: Any) -> bool:
    """Whether this subscript only finds a place in a container."""
    cls = type(owner)
    if not (type(key) in INERT or s.can_read(key)):
        return False
    if cls is defaultdict:
        return type(key) in INERT and key in owner
    return cls in MAPPINGS or cls in INERT or is_sequence(cls)


def setitem(s: Session, value: Any, owner: Any, key: Any, old: Any = None) -> Any:
    if type(owner) is Pending:
        owner = s.keep(owner)
    cls = type(owner)
    if cls in ARRAYS or (cls is not list and cls is not dict and is_array_class(cls)):
        if (reason := assigned(s, value, owner, key)) is None:
            owner = NOWHERE
        elif (
            s.recorder.is_active
            or s.recorder.report
            or type(value) is Pending
            or type(key) is Pending
        ):
            _, key, value = s.writing("setitem", reason, (owner, with_arrays(owner, key), value))
        is_advanced = reason and reason is not SMALL
        if is_advanced and shortcuts.assigns(
            s.recorder, owner, without_whole_axes(owner, key), value
        ):
            owner = NOWHERE
    elif type(key := s.keep(key)) is not slice and _holds_items(s, owner, key):
        value = s.publish(value, old)
        if s.recorder.is_active:
            with suppress(LookupError, TypeError):
                dropping(s, (owner[key],))
    else:
        (value,) = s.leaving_for("setitem", FOREIGN, (value,))
    s.give(key)
    s.give(owner)
    return value


def assigned(s: Session, value: Any, array: Any, key: Any) -> str | None:
    """Record an assignment, or say why not."""
    is_waiting = type(value) is Pending and value.node is not None
    is_joining = s.recorder.may_join(s.recorder.state)
    if not (is_waiting or is_joining or array.size >= s.recorder.floor or s.recorder.counts_bases):
        return SMALL
    if (parts := basic(key)) is None:
        key = without_whole_axes(array, key)
        if not (is_mask(key) and s.recorder.wants((array, key, value))):
            return _ADVANCED
        if not is_waiting and is_sparse(s.recorder, array, key, writes=True):
            return SPARSE
        return (
            s.recorder.refusal
            if s.recorder.record(ASSIGN_WHERE, (array, key, value)) is None
            else None
        )
    if s.recorder.floor and not (is_waiting or is_joining) and picks_element(parts, array.ndim):
        return SMALL
    if (library := ARRAYS[type(array)]).views_may_object and library.objects_to_views(array):
        return "the library has to see this assignment"
    if (view := view_of(array, parts)) is None:
        return "the index does not fit"
    if not (is_waiting or s.recorder.wants((view,))) and (
        not is_joining or (s.recorder.is_untouched(view) and s.can_read(value))
    ):
        return SMALL
    return s.recorder.refusal if s.recorder.record(ASSIGN, (view, value)) is None else None


def put_back(s: Session, new: Any, owner: Any, key: Any, old: Any, is_view: bool) -> Any:
    """The end of ``owner[key] += value``, which has already written through a view."""
    is_same = new is old and type(owner) in ARRAYS and type(old) in ARRAYS
    if is_same and (is_view or ((parts := basic(key)) and not picks_element(parts, owner.ndim))):
        s.give(key)
        s.give(NOWHERE)
        return new
    return setitem(s, new, owner, key, old)
