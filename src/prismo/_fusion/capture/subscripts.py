"""The hooks for reading and assigning items."""

from collections import defaultdict
from contextlib import suppress
from typing import Any

import numpy as np

from .. import lazy
from ..costs import MASKED
from ..ir.maps import index
from ..ir.nodes import Zeros
from ..rules import shortcuts
from ..rules.assigning import ASSIGN, basic, picks_element, view_of
from ..rules.base import SPARSE
from ..rules.extending import end_to_end
from ..rules.indexing import (
    ASSIGN_WHERE,
    ELEMENT,
    SELECT,
    MaskedPart,
    gather,
    is_mask,
    is_sparse,
    masked_part,
    pick,
    viewed,
    with_arrays,
)
from ..rules.locating import are_indices, mask_for
from ..trace.backlog import NEEDED_WHOLE
from ..trace.classes import ARRAYS, DEVICES, INERT, INTEGERS, SIZED, is_array_class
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


def _visit(s: Session, array: Any, key: Any) -> None:
    parts = key if type(key) is tuple else (key,)
    s.visits += len(parts) == array.ndim and all(
        type(x) in INTEGERS or (type(x) in DEVICES and not x.ndim) for x in parts
    )


def getitem(s: Session, owner: Any, key: Any) -> Any:
    if type(owner) in DEVICES:
        _visit(s, owner, key)
    if (cls := type(key)) is Pending and are_indices(key):
        if (result := _by_indices(s, owner, key)) is not None:
            s.give(result)
            return DONE
        cls = type(key := s.keep(key))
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
        elif owner is np.r_ and cls is tuple and (result := end_to_end(s.recorder, key)):
            s.give(result)
            return DONE
        elif not _holds_items(s, owner, key := s.keep(key)):
            s.interrupt("getitem")
        owner, key = s.keep(owner), s.keep(key)
    s.give(key)
    return owner


def _by_indices(s: Session, owner: Any, key: Pending) -> Any:
    mask = mask_for(s.recorder, owner, key)
    return None if mask is None else selected(s, owner, mask)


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
    if (masked := masked_part(owner, key)) is None:
        result = pick(s.recorder, owner, key) or gather(s.recorder, owner, key)
    else:
        result = selected(s, viewed(s.recorder, owner, masked.parts), masked.mask, masked.axis)
    if result is None:
        owner, key = s.reading("getitem", s.recorder.refusal or SMALL, (owner, key))
        s.recorder.made += 1
        if masked and (found := _large_mask(s, owner, masked)):
            view, mask = found
            result = None if masked.axis else shortcuts.item(s.recorder, view, mask)
            if result is None and mask.ndim < owner.ndim:
                result = owner[shortcuts.with_indices(s.recorder, key, mask)]
    return result


def _large_mask(s: Session, array: Any, masked: MaskedPart) -> tuple[Any, Any] | None:
    """The view and the mask, if they are NumPy's and fit each other."""
    mask = s.keep(masked.mask)
    if not (type(array) is type(mask) is np.ndarray and mask.size >= MASKED):
        return None
    view = viewed(s.recorder, array, masked.parts)
    fits = view is not None and view.shape[masked.axis :][: mask.ndim] == mask.shape
    return (view, mask) if fits else None


def selected(s: Session, owner: Any, mask: Any, axis: int = 0) -> Any:
    """``owner[mask]``, with the mask's axes from this one on, if it is recorded."""
    if owner is None or not (recorder := s.recorder).wants((owner, mask)):
        return None
    recorder.refusal, place = "how many elements it selects is needed", recorder.place
    if is_sparse(recorder, owner, mask):
        recorder.refusal = SPARSE
    elif not (recorder.floor and place in NEEDED_WHOLE) and (
        result := recorder.record(SELECT, (owner, mask), axis)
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
    if type(key) is Pending and are_indices(key):
        if _is_assigned_by_indices(s, value, owner, key):
            return _nothing_left(s)
        key = s.keep(key)
    if type(owner) is Pending:
        if _is_blended(s, value, owner, key):
            return _nothing_left(s)
        owner = s.keep(owner)
    cls = type(owner)
    if cls in ARRAYS or (cls is not list and cls is not dict and is_array_class(cls)):
        if cls in DEVICES:
            _visit(s, owner, key)
        if (reason := assigned(s, value, owner, key)) is None:
            owner = NOWHERE
        elif (
            s.recorder.is_active
            or s.recorder.report
            or type(value) is Pending
            or type(key) is Pending
        ):
            _, key, value = s.writing("setitem", reason, (owner, with_arrays(owner, key), value))
        if reason and reason is not SMALL:
            owner, key = _quickest(s, value, owner, key)
    elif type(key := s.keep(key)) is not slice and _holds_items(s, owner, key):
        value = s.publish(value, old)
        if s.recorder.is_active:
            with suppress(LookupError, TypeError):
                dropping(s, (owner[key],))
    else:
        (value,) = s.leaving_for("setitem", FOREIGN, (value,))
        if cls is lazy.array_class() and _is_assigned_lazily(s, value, owner, key):
            owner = NOWHERE
    s.give(key)
    s.give(owner)
    return value


def _is_assigned_lazily(s: Session, value: Any, array: Any, key: Any) -> bool:
    from ..targets.dask.assigning import assigns  # It imports Dask.

    if is_done := assigns(array, key, value):
        s.helped_dask()
    return is_done


def _nothing_left(s: Session) -> None:
    s.give(None)
    s.give(NOWHERE)


def _is_assigned_by_indices(s: Session, value: Any, owner: Any, key: Pending) -> bool:
    if (mask := mask_for(s.recorder, owner, key)) is None:
        return False
    if type(owner) is Pending and _is_blended(s, value, owner, mask):
        return True
    return assigned(s, value, s.keep(owner), mask) is None


def _is_blended(s: Session, value: Any, owner: Pending, key: Any) -> bool:
    """Whether it has recorded ``owner[mask] = value`` as a new value, which needs no memory."""
    node, recorder = owner.node, s.recorder
    if node is None or not node.is_array or type(node) is Zeros or owner.parent or owner.views:
        return False
    is_plain = recorder.target.array_class is np.ndarray and is_mask(key)
    return is_plain and recorder.record(ASSIGN_WHERE, (owner, key, value), 0) is not None


def _quickest(s: Session, value: Any, array: Any, key: Any) -> tuple[Any, Any]:
    """The owner and the key for an assignment that is not recorded."""
    if (masked := masked_part(array, key)) is None:
        return NOWHERE if shortcuts.assigns(s.recorder, array, key, value) else array, key
    if (found := _large_mask(s, array, masked)) is None:
        return array, key
    view, mask = found
    if not masked.axis and shortcuts.assigns(s.recorder, view, mask, value):
        return NOWHERE, key
    return array, shortcuts.with_indices(s.recorder, key, mask) if mask.ndim < array.ndim else key


def assigned(s: Session, value: Any, array: Any, key: Any) -> str | None:
    """Record an assignment, or say why not."""
    is_waiting = type(value) is Pending and value.node is not None
    is_joining = s.recorder.may_join(s.recorder.state)
    if not (is_waiting or is_joining or array.size >= s.recorder.floor or s.recorder.counts_bases):
        return SMALL
    if (parts := basic(key)) is None:
        masked = masked_part(array, key)
        view = masked and viewed(s.recorder, array, masked.parts)
        if masked is None or view is None or not s.recorder.wants((view, masked.mask, value)):
            return _ADVANCED
        if not is_waiting and is_sparse(s.recorder, view, masked.mask, writes=True):
            return SPARSE
        done = s.recorder.record(ASSIGN_WHERE, (view, masked.mask, value), masked.axis)
        return s.recorder.refusal if done is None else None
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
