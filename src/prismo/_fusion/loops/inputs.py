"""Where a unit's values come from, and go back to. None of the user's code runs on the way."""

from __future__ import annotations

from collections.abc import Callable
from types import (
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, NamedTuple, TypeAlias

from .kinds import MISSING, Fixed, Things, parts_of


class Location(NamedTuple):
    fetch: Callable[[Any, Any], Any]
    """One of the functions below. It gives `MISSING` for what only Python can look up."""
    owner: int | Fixed
    """The number of a `Thing`, of which the frame is the first."""
    key: Any = None

    def owner_in(self, things: Things) -> Any:
        return things.objects[self.owner] if isinstance(self.owner, int) else self.owner.value


class Part(NamedTuple):
    whole: Any
    number: int


class Local(NamedTuple):
    """A variable of a helper's, or one that holds the result of a choice."""

    scope: Any
    name: Any
    is_kept: bool
    """Whether Python may need it."""


Variable: TypeAlias = Location | Part | Local

_FIELD = type(Part.number)
_PLAIN: Any = object, SimpleNamespace, tuple


def fetched(variable: Variable, things: Things, values: dict[Variable, Any]) -> Any:
    """`values` has the inputs that come before this one."""
    if isinstance(variable, Location):
        return things.objects[0].load(variable.fetch, variable.owner_in(things), variable.key)
    if isinstance(variable, Local):
        return MISSING
    parts = parts_of(values.get(variable.whole))
    is_there = issubclass(type(parts), tuple) and variable.number < tuple.__len__(parts)
    return tuple.__getitem__(parts, variable.number) if is_there else MISSING


def is_shared(x: Variable) -> bool:
    """Whether code other than the unit's own function can see it."""
    return type(x) is Location and x.fetch is not variable and x.fetch is not new_list


def store(location: Location, things: Things, value: Any) -> None:
    things.objects[0].store(location.fetch, location.owner_in(things), location.key, value)


def put(fetch: Any, owner: Any, key: Any, value: Any) -> None:
    if fetch is item:
        owner[key] = value
    elif fetch is attribute:
        setattr(owner, key, value)
    else:
        cell = owner.cells[key] if fetch is variable else owner
        cell.cell_contents = value
        if value is MISSING:
            del cell.cell_contents


def contents(cell: Any, key: None = None) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING


def variable(frame: Any, name: str) -> Any:
    return contents(frame.cells[name])


def cell(owner: Any, key: Any) -> Any:
    return (owner.cells if type(key) is str else owner.__closure__)[key]


def field(owner: Any, name: str) -> Any:
    """Of a function, a method, a module or a frame."""
    return getattr(owner, name)


def item(owner: Any, key: Any) -> Any:
    if type(owner) is dict:
        return owner.get(key, MISSING)
    is_there = type(key) is int and -length(owner) <= key < length(owner)
    return owner[key] if is_there else MISSING


def new_list(frame: Any, site: Any) -> list[Any]:
    """One that only this entry has."""
    return []


def length(owner: Any, key: None = None) -> int:
    return len(owner)


def _member(cls: type, name: str) -> Any:
    for base in cls.__mro__:
        if name in (members := base.__dict__):
            return members[name]
    return MISSING


def _is_plain(cls: type, method: str) -> bool:
    return getattr(getattr(cls, method), "__objclass__", None) in _PLAIN


def attribute(owner: Any, name: str) -> Any:
    """A property is given as it is."""
    if (cls := type(owner)) is type:
        member = _member(owner, name) if _member(type, name) is MISSING else MISSING
        if type(member) is staticmethod:
            return member.__func__
        return member if type(member) is FunctionType or _is_data(member) else MISSING
    if not _is_plain(cls, "__getattribute__") or cls is ModuleType:
        return MISSING
    member = _member(cls, name)
    if type(member) is property:
        return member
    if type(member) in (MemberDescriptorType, _FIELD):
        try:
            return _no_property(member.__get__(owner))
        except AttributeError:
            return MISSING
    if member is not MISSING and hasattr(type(member), "__set__"):
        return MISSING
    if cls.__dictoffset__ and (found := vars(owner).get(name, MISSING)) is not MISSING:
        return _no_property(found)
    if type(member) is FunctionType:
        return MethodType(member, owner)
    if type(member) is staticmethod:
        return member.__func__
    return member if _is_data(member) else MISSING


def _no_property(value: Any) -> Any:
    return MISSING if type(value) is property else value


def _is_data(member: Any) -> bool:
    return not hasattr(type(member), "__get__")


def is_settable(owner: Any, name: str) -> Any:
    """None if the attribute is there, and setting it does nothing else."""
    cls = type(owner)
    if not (_is_plain(cls, "__setattr__") and _is_plain(cls, "__getattribute__")):
        return MISSING
    if type(member := _member(cls, name)) is MemberDescriptorType:
        return None if hasattr(member.__objclass__, "__slots__") else MISSING
    return None if _is_data(member) and cls.__dictoffset__ and name in vars(owner) else MISSING
