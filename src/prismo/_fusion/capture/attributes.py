"""The hooks for attributes. Most only find a value, and some run code."""

import math
from abc import ABCMeta
from collections import deque, namedtuple
from contextlib import suppress
from enum import EnumType
from types import (
    ClassMethodDescriptorType,
    FunctionType,
    MemberDescriptorType,
    MethodDescriptorType,
    ModuleType,
    SimpleNamespace,
    WrapperDescriptorType,
)
from typing import Any, NamedTuple

from ..callables import ClassMethod, Function
from ..ir.maps import Move
from ..rules.library import DRAWING, is_generator
from ..rules.standard import PARTS
from ..targets.facade import FACADES
from ..trace.classes import ARRAYS, INERT, is_array_class
from ..trace.pending import Pending
from .dropping import dropping
from .frames import expose
from .functions import UFUNC_CLASSES
from .results import with_property
from .session import Session

HEAP_TYPE = 1 << 9
_MISSING = object()
_MEMORY = "ctypes", "data"
"""Asking for these may turn a script's array of singles into one of doubles."""
_BINDING = frozenset(
    (
        *(FunctionType, classmethod, staticmethod, Function, ClassMethod, MemberDescriptorType),
        *(MethodDescriptorType, ClassMethodDescriptorType, WrapperDescriptorType),
        type(vars(namedtuple("Record", "field"))["field"]),
    )
)
"""Descriptors that only bind a function, or fetch a value."""
_USUAL = (object, tuple, list, dict, set, deque, SimpleNamespace, ModuleType, FunctionType)
_USUAL_GETTERS = frozenset(id(cls.__getattribute__) for cls in _USUAL)
_USUAL_SETTERS = frozenset(id(cls.__setattr__) for cls in _USUAL)
_FROM_NODE: dict[str, Any] = {
    "shape": lambda node: node.shape,
    "ndim": lambda node: len(node.shape),
    "size": lambda node: math.prod(node.shape),
}


class PendingMethod(NamedTuple):
    """A method of a value that has no memory yet."""

    owner: Pending
    name: str


def attribute(s: Session, owner: Any, name: str) -> Any:
    cls = type(owner)
    if cls is ModuleType:
        if name in owner.__dict__:
            return owner
    elif FACADES and cls in ARRAYS and name in _MEMORY:
        pass
    elif (cls, name) in s.vetted or (cls in ARRAYS and name[0] != "_") or cls in INERT:
        return owner
    elif cls is Pending:
        return _of_pending(s, owner, name)
    elif type(member := _member(s, owner, name)) is property:
        if (getter := s.helpers.twin_of(s, member.fget, ())) is not None:
            return with_property(name)(getter, owner)
    elif member is None:
        return owner
    s.interrupt(f".{name}")
    if name == "f_locals":
        expose(s, s.recorder)
    return owner


def method(s: Session, owner: Any, name: str) -> Any:
    cls = type(owner)
    if (cls is ModuleType and name in owner.__dict__) or cls in UFUNC_CLASSES:
        return owner
    if cls is Pending and owner.node is not None and name != "__class__":
        return SimpleNamespace(**{name: PendingMethod(owner, name)})
    is_known = cls in ARRAYS or (name in DRAWING and is_generator(cls))
    return owner if is_known else attribute(s, owner, name)


def peek(s: Session, owner: Any, name: str) -> Any:
    """An attribute, if reading it runs no code."""
    cls = type(owner)
    if (cls, name) not in s.vetted and not (cls in ARRAYS and name[0] != "_"):
        is_plain = (
            name in vars(owner)
            if cls is ModuleType
            else cls in INERT or _member(s, owner, name) is None
        )
        if cls is Pending or not is_plain:
            raise LookupError
    elif cls in ARRAYS and (
        (FACADES and name in _MEMORY)
        or (name in ("T", "mT") and ARRAYS[cls].objects_to_views(owner))
    ):
        raise LookupError
    return getattr(owner, name)


def _of_pending(s: Session, x: Pending, name: str) -> Any:
    if (node := x.node) is None or not (node.is_array or name == "dtype"):
        if node is not None:
            s.interrupt(f".{name}", "it needs the values")
        return attribute(s, x.real(), name)
    value = None
    if name in _FROM_NODE:
        value = _FROM_NODE[name](node)
    elif name == "dtype":
        value = s.recorder.target.public(node.dtype)
    elif name in ("device", "itemsize", "nbytes"):
        return s.recorder.example(x)
    elif name in ("T", "mT"):
        is_free = len(node.shape) == 2 or (s.recorder.target.is_general and len(node.shape) > 2)
        value = s.recorder.view(x, Move("attribute", name)) if is_free else None
    elif name in ("real", "imag") and hasattr(s.recorder.target.array_class, name):
        value = PARTS[name].call(s.recorder, (x,), {})
    return attribute(s, s.keep(x), name) if value is None else SimpleNamespace(**{name: value})


def _member(s: Session, owner: Any, name: str) -> Any:
    """What runs when an attribute is read; None if nothing does."""
    cls = type(owner)
    if cls is super or issubclass(cls, type):
        return None if _is_plain_on_class(owner, name) else _MISSING
    if id(cls.__getattribute__) not in _USUAL_GETTERS:
        return _MISSING
    member, has_fallback = member_of(cls, name), member_of(cls, "__getattr__") is not _MISSING
    if not has_fallback:
        if type(member) is property:
            return member
        if member is _MISSING or _is_plain(member) or name in ("__class__", "__dict__"):
            s.vetted.add((cls, name))
            return None
    if type(member) is FunctionType:
        return None
    if is_array_class(cls) and name[0] != "_":
        return None
    is_stored = cls.__dictoffset__ and not _is_data(member) and name in vars(owner)
    return None if is_stored else _MISSING


def settable(s: Session, owner: Any, name: str, directly: bool = False) -> Any:
    """Before an attribute is set or deleted."""
    if issubclass(type(owner), type):  # Its instances' attributes may run code from now on.
        s.vetted.clear()
    if s.recorder.is_active:
        if not is_plain_store(cls := type(owner), name, directly=directly):
            s.interrupt(f"assignment to .{name}")
        elif type(slot := member_of(cls, name)) is MemberDescriptorType:
            with suppress(AttributeError):
                dropping(s, (slot.__get__(owner),))
        elif cls.__dictoffset__:
            dropping(s, (object.__getattribute__(owner, "__dict__").get(name),))
    return s.keep(owner)


def is_plain_store(cls: Any, name: str, *, directly: bool = False) -> bool:
    """Whether setting or deleting an attribute runs no code; `directly`, as `object` does it."""
    is_usual = id(cls.__setattr__) in _USUAL_SETTERS and type(cls.__delattr__) is not FunctionType
    if cls is Pending or not (is_usual or directly):
        return False
    return type(member := member_of(cls, name)) is MemberDescriptorType or not _is_data(member)


class Assumptions:
    """What a specialization takes for granted about some classes, which each call tests anew."""

    def __init__(self) -> None:
        self._absent: dict[type, tuple[tuple[type, ...], list[Any], set[str]]] = {}
        """For each class its bases, the names in those that can change, and some that they lack."""
        self._present: dict[tuple[type, str], type] = {}

    def reads(self, cls: type, name: str, kind: type | None = None) -> bool:
        """Whether the attribute is found in the usual way, and with no code unless of this kind."""
        self._note(cls, name, "__getattribute__", "__getattr__")
        member, has_fallback = member_of(cls, name), member_of(cls, "__getattr__") is not _MISSING
        is_usual = id(cls.__getattribute__) in _USUAL_GETTERS and not has_fallback
        return is_usual and (type(member) is kind or member is _MISSING or _is_plain(member))

    def stores(self, cls: type, name: str) -> bool:
        """Whether setting an attribute that can be read runs no code, and cannot fail."""
        self._note(cls, "__setattr__", "__delattr__")
        is_own = cls is SimpleNamespace or all(x.__flags__ & HEAP_TYPE for x in cls.__mro__[:-1])
        if not (is_own and self.reads(cls, name) and is_plain_store(cls, name)):
            return False
        if type(member := member_of(cls, name)) is MemberDescriptorType:
            return "__slots__" in vars(member.__objclass__)
        return bool(cls.__dictoffset__)

    def _note(self, cls: type, *names: str) -> None:
        if cls not in self._absent:
            own = [vars(base).keys() for base in cls.__mro__ if base.__flags__ & HEAP_TYPE]
            self._absent[cls] = cls.__mro__, own, set()
        _, own, absent = self._absent[cls]
        for name in names:
            if any(name in keys for keys in own):
                self._present[cls, name] = type(member_of(cls, name))
            else:
                absent.add(name)

    def hold(self, s: Session) -> bool:
        for cls, (bases, own, absent) in self._absent.items():
            if cls.__mro__ is not bases:
                return False
            for keys in own:
                if not keys.isdisjoint(absent):
                    return False
        for (cls, name), kind in self._present.items():
            if type(member_of(cls, name)) is not kind:
                return False
        s.vetted.add(self)
        return True


def has_default(cls: type, name: str) -> bool:
    """Whether an instance may give this attribute without having it."""
    return (member := member_of(cls, name)) is not _MISSING and not _is_data(member)


def are_apart(a: Any, b: Any) -> bool:
    """Whether a store in the second object leaves the attributes of the first as they are."""
    if a is b or not (type(a).__dictoffset__ and type(b).__dictoffset__):
        return a is not b
    return object.__getattribute__(a, "__dict__") is not object.__getattribute__(b, "__dict__")


def member_of(cls: type, name: str) -> Any:
    for base in cls.__mro__:
        if name in (members := base.__dict__):
            return members[name]
    return _MISSING


def _is_plain(member: Any) -> bool:
    return type(member) in _BINDING or member_of(type(member), "__get__") is _MISSING


def _is_data(member: Any) -> bool:
    cls = type(member)
    return member is not _MISSING and (hasattr(cls, "__set__") or hasattr(cls, "__delete__"))


def _is_plain_on_class(owner: Any, name: str) -> bool:
    cls: Any = type(owner)
    if cls is super:
        bases = getattr(owner.__self_class__, "__mro__", ())
        return all(_is_plain(vars(base).get(name)) for base in bases)
    return type(owner) is EnumType or (
        type(owner) in (type, ABCMeta) and _is_plain(member_of(owner, name))
    )
