"""The hooks for calls. Each way to prepare one gives the function to call, and its arguments."""

from __future__ import annotations

import builtins
import dataclasses
import math
from abc import ABCMeta
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from types import BuiltinMethodType, FunctionType, MethodType, UnionType
from typing import Any, TypeAlias, get_args

import numpy as np

from ..trace import catalogue, states
from ..trace.arguments import General
from ..trace.pending import Pending
from ..trace.rearranging import Join
from ..trace.recorder import ARRAYS, SIZED
from ..trace.rules import OPERATORS, Rule
from ..trace.standard import COMPLEX_METHODS, METHODS
from .attributes import Attributes, PendingMethod, is_plain_store
from .functions import KNOWN, ROLES, Known, Role, learn
from .operators import Operators
from .results import returning
from .session import FOREIGN, NOT_ELEMENTWISE, SMALL
from .values import (
    INERT,
    MAPPINGS,
    SEQUENCES,
    is_collection,
    is_inert,
    iterates_quietly,
    vectors_in,
)

Names: TypeAlias = tuple[str, ...]
"""Those of the last arguments, which are passed by keyword."""
Prepared: TypeAlias = tuple[Any, Sequence[Any]]

_STORING = frozenset("append appendleft insert setdefault".split())
_FETCHING = frozenset("clear copy get items keys pop popleft reverse values".split())


class Calls(Attributes, Operators):
    def call(self, f: Any, names: Names, *values: Any) -> Any:
        given: Sequence[Any]
        if (known := KNOWN.get(id(f))) is not None:
            f, given = self._known_call(known, names, values)
        else:
            f, given = self._unknown(f, names, values)
        self._stack += given[::-1]
        return f

    def joining(self, f: Any, names: Names, items: Any, *values: Any) -> Any:
        """A call whose first argument is a new list or tuple, which may hold `Pending` values."""
        known = KNOWN.get(id(f))
        if (known and isinstance(known.general, Join)) and (
            result := self._generally(known.general, names, (items, *values))
        ) is not None:
            self._stack += (items, *values)
            return returning(result)
        return self.call(f, names, type(items)(map(self.keep, items)), *values)

    def _known_call(self, known: Known, names: Names, values: Sequence[Any]) -> Prepared:
        if known.general is not None:
            if (result := self._generally(known.general, names, values)) is not None:
                return returning(result), values
            if self.report is not None:
                known = known._replace(reason=self.refusal or SMALL)
        return _WAYS[known.role](self, known, names, values)

    def _generally(self, rule: General, names: Names, values: Sequence[Any]) -> Any:
        args, options = _split(names, values) if names else (tuple(values), {})
        if (library := rule.library) is not None and not library.variant().is_general:
            self.refusal = NOT_ELEMENTWISE
            return None
        self.refusal = ""
        return rule.call(self, args, options) if rule.is_wanted(self, args) else None

    def spread(self, f: Any, /, *args: Any, **options: Any) -> Any:
        f = self.call(f, tuple(options), *args, *options.values())
        args = tuple([self.take() for _ in args])
        self._give({name: self.take() for name in options})
        self._give(args)
        return f

    def _unknown(self, f: Any, names: Names, values: Sequence[Any]) -> Prepared:
        cls = type(f)
        if cls is PendingMethod:
            return self._method(f.owner, f.name, None, names, values)
        if cls is BuiltinMethodType or cls is MethodType:
            kind = type(owner := f.__self__)
            if kind in ARRAYS:
                return self._method(owner, getattr(f, "__name__", ""), f, names, values)
            if (kind in SEQUENCES or kind in MAPPINGS) and cls is BuiltinMethodType:
                return f, self._for_container(kind, f.__name__, values)
            if kind in catalogue.UFUNC_CLASSES and (
                rule := catalogue.UFUNC_METHODS.get((owner, f.__name__))
            ):
                known = Known(f, rule.name, Role.READ, 2, None, rule)
                return self._known_call(known, names, values)
            if kind in (str, float, int, complex) and cls is BuiltinMethodType:
                return f, self.reading(f.__name__, NOT_ELEMENTWISE, values)
        elif cls is np.ufunc and id(getattr(np, f.__name__, None)) == id(f):
            reason = "no kernel computes it"
            return self._read(Known(f, f.__name__, Role.READ, f.nin), names, values, reason)
        elif cls is type and _only_stores(f):
            return f, self._kept(values)
        if (hooked := self.twin_of(f, values)) is not None:
            return hooked, values if self.takes_pending else self._kept(values)
        if learn((getattr(f, "__self__", None) if cls in _BOUND else None, *values)):
            if id(f) in KNOWN:
                return self._known_call(KNOWN[id(f)], names, values)
            return self._unknown(f, names, values)
        if self.arrays or self.report or Pending in map(type, values):
            values = self.leaving_for(_name_of(f) if self.report else "", FOREIGN, values)
        return self.keep(f), values

    def _kept(self, values: Sequence[Any]) -> Sequence[Any]:
        return list(map(self.keep, values)) if Pending in map(type, values) else values

    def _for_container(self, cls: type, name: str, values: Sequence[Any]) -> Sequence[Any]:
        if name in ("extend", "update"):
            is_quiet = all(type(x) in SEQUENCES or type(x) is dict for x in values)
        elif cls in MAPPINGS or name in ("insert", "pop"):
            is_quiet = name in _STORING | _FETCHING and all(map(self.can_read, values[:1]))
        else:
            is_quiet = name in _STORING or name in _FETCHING
        if not is_quiet:
            return self.leaving_for(name, FOREIGN, values)
        return self._kept(values) if name in _FETCHING else list(map(self.publish, values))

    def _method(
        self, owner: Any, name: str, f: Any, names: Names, values: Sequence[Any]
    ) -> Prepared:
        """A method of an array. For a `Pending`, there is no bound method yet."""
        args: Sequence[Any] = (owner, *values)
        rule = METHODS.get(name) or COMPLEX_METHODS.get(name)
        role, inputs = ROLES.get(name, (Role.READ, 0))
        reason = NOT_ELEMENTWISE
        if rule is not None and self._has_method(owner, name) and self.wants(args):
            if (result := rule.call(self, *_split(names, args))) is not None:
                return returning(result), values
            reason = self.refusal
        elif name in catalogue.METHODS and self._is_general(owner, name):
            if (result := self._generally(catalogue.METHODS[name], names, args)) is not None:
                return returning(result), values
            reason = self.refusal or SMALL
        if name == "__array_namespace__":
            owner, values = self.example(owner), self._kept(values)
        elif role is Role.VIEW:
            return self._view(
                Known(f or getattr(self.keep(owner), name), name, role), names, values, owner
            )
        elif role is Role.READ and _only_reads(inputs, names, args):
            owner, *values = self.reading(name, reason, args)
            self.made += 1
        else:
            owner, *values = self.leaving_for(name, reason, args)
        return f or getattr(owner, name), values

    def _is_general(self, owner: Any, name: str) -> bool:
        if type(owner) is Pending and owner.node is not None:
            target = self.target
        elif (cls := type(self.keep(owner))) in ARRAYS:
            target = ARRAYS[cls].variant()
        else:
            return False
        return target.is_general and hasattr(target.array_class, name)

    def _has_method(self, owner: Any, name: str) -> bool:
        if type(owner) is Pending and owner.node is not None:
            cls, dtype = self.target.array_class, owner.node.dtype
        else:
            cls, dtype = type(owner := self.keep(owner)), owner.dtype
        return hasattr(cls, name) and (name in METHODS or dtype.kind == "c")

    # A way for each role

    def _rule(self, known: Known, names: Names, values: Sequence[Any]) -> Prepared:
        rule: Rule = known.rule  # type: ignore[assignment]
        reason = SMALL
        if self.wants(values) and (not rule.writes or type(values[0]) in SIZED):
            args, options = _split(names, values) if names else (values, {})
            if (result := rule.call(self, args, options)) is not None:  # type: ignore[arg-type]
                return returning(result), values
            reason = self.refusal
            self.made += 1
        return self._read(known, names, values, reason)

    def _read(
        self, known: Known, names: Names, values: Sequence[Any], reason: str | None = None
    ) -> Prepared:
        if not (self.arrays or self.report or Pending in map(type, values)):
            return known.function, values
        reason = reason or known.reason
        if not _only_reads(known.inputs, names, values):
            return known.function, self.leaving_for(known.name, reason, values)
        self.made += known.role is Role.READ and not INERT.issuperset(map(type, values))
        return known.function, self.reading(known.name, reason, values)

    def _create(self, known: Known, names: Names, values: Sequence[Any]) -> Prepared:
        if (
            self.arrays
            and known.name == "empty"
            and values
            and _count(values[0]) >= max(self.floor, states.SMALL)
        ):
            self.make_room()
        self.made += 1
        return known.function, self.reading(known.name, known.reason, values)

    def _describe(self, known: Known, names: Names, values: Sequence[Any]) -> Prepared:
        if self.arrays and not all(type(x) in SIZED or self.can_read(x) for x in values):
            return known.function, self.leaving_for(known.name, FOREIGN, values)
        return known.function, list(map(self.example, values))

    def _like(self, known: Known, names: Names, values: Sequence[Any]) -> Prepared:
        if len(values) == len(names) or type(values[0]) not in SIZED:
            return self._create(known, names, values)
        others = self.reading(known.name, NOT_ELEMENTWISE, values[1:])
        self.made += 1
        return known.function, (self.example(values[0]), *others)

    def _view(
        self, known: Known, names: Names, values: Sequence[Any], owner: Any = None
    ) -> Prepared:
        given = self._kept(values)
        array, others = (
            (self.keep(owner), given)
            if owner is not None
            else (given[0] if given else None, given[1:])
        )
        if not self.arrays:
            return known.function, given
        if type(array) in ARRAYS and all(map(self.can_read, others)):
            if self.is_current(array):
                self.made += known.name in ("reshape", "ravel")
                return known.function, given
            args, options = _split(names, given)
            result, base = known.function(*args, **options), ARRAYS[type(array)].base
            if type(result) not in ARRAYS or result is array:
                is_view = result is array
            else:
                is_view = (root := base(result)) is not None and (
                    root is array or root is base(array)
                )
            if is_view:
                return returning(result), given
        self.interrupt(known.name, "it does not give a view")
        return known.function, given

    def _hold(self, known: Known, names: Names, values: Sequence[Any]) -> Prepared:
        return known.function, self._kept(values)

    def _iterate(self, known: Known, names: Names, values: Sequence[Any]) -> Prepared:
        values = self._kept(values)
        stepped = values[: len(values) - len(names)]
        if known.function in (enumerate, iter, reversed, zip):  # These only get ready to step.
            if self.arrays and not all(is_inert(x) or vectors_in(x) is not None for x in stepped):
                self.interrupt(known.name)
        elif self.arrays and not all(is_inert(x) or iterates_quietly(x) for x in stepped):
            self.interrupt(known.name)
        elif known.function is dict and stepped and type(stepped[0]) is not dict:
            self.interrupt(known.name)  # It unpacks each item.
        return known.function, values

    def _classify(self, known: Known, names: Names, values: Sequence[Any]) -> Prepared:
        if known.function is len:
            is_quiet = all(type(x) in SIZED or is_collection(type(x)) for x in values)
        else:
            is_quiet = all(map(_is_ordinary_class, values[1:]))
        if not is_quiet:
            self.interrupt(known.name)
        return known.function, list(map(self.example, values))

    def _get(self, known: Known, names: Names, values: Sequence[Any]) -> Prepared:
        if names or len(values) < 2 or type(name := values[1]) is not str or not name:
            return known.function, self.leaving_for(known.name, FOREIGN, values)
        if name not in self.fetched and len(self.fetched) < 64:
            self.fetched |= {name}
        owner, *others = self._kept(values)
        if (holder := self.attribute(owner, name)) is not owner and known.function is hasattr:
            self.interrupt(known.name)
            holder = owner
        return known.function, (holder, *others)

    def _set(self, known: Known, names: Names, values: Sequence[Any]) -> Prepared:
        if len(values) == 3 and type(values[1]) is str:
            owner, name, value = values
            if is_plain_store(type(owner), name, directly=known.function is not setattr):
                return known.function, (owner, name, self.publish(value))
        return known.function, self.leaving_for(known.name, FOREIGN, values)

    def _fold(self, known: Known, names: Names, values: Sequence[Any]) -> Prepared:
        """`sum` and `math.prod` of a list of arrays."""
        first: Any = values[0] if len(values) > len(names) else None
        if type(first) in (list, tuple) and self.wants(first[:1]):
            if known.function is sum and len(values) <= 2 and names in ((), ("start",)):
                return self.total, values
            if len(values) == 1 + len(names) and names in ((), ("start",)):
                return self._product, values
        return self._read(known, names, values)

    def _product(self, items: Iterable[Any], start: Any = 1) -> Any:
        for item in items:
            start = self.applied(OPERATORS["mul"], (start, item))
        return start

    # Builtins that the rewriting knows

    def is_builtin(self, f: Any, name: str) -> bool:
        return f is getattr(builtins, name)

    def total(self, items: Iterable[Any], start: Any = 0) -> Any:
        """`sum`. Numbers go to the builtin, which may add them more accurately."""
        iterator, rest = iter(items), []

        def numbers() -> Iterator[Any]:
            for item in iterator:
                if type(item) not in INERT:
                    rest.append(item)
                    return
                yield item

        result = sum(numbers(), start) if type(start) in INERT else start
        while rest:
            result = self.applied(OPERATORS["add"], (result, rest.pop()))
        for item in iterator:
            result = self.applied(OPERATORS["add"], (result, item))
            del item  # Or it would be stored, if the next one needs a flush.
        return result

    def visible(self, variables: Any) -> Any:
        """The result of `locals()` or `dir()`, without the twin's own variables."""
        if type(variables) is dict:
            for name in [name for name in variables if str(name)[:2] in (".f", ".s")]:
                del variables[name]
        if type(variables) is list:
            return [name for name in variables if str(name)[:2] not in (".f", ".s")]
        return variables


_BOUND = BuiltinMethodType, MethodType
_WAYS: dict[Role, Callable[[Calls, Known, Names, Sequence[Any]], Prepared]] = {
    role: getattr(Calls, f"_{role.name.lower()}") for role in Role
}


def _split(names: Names, values: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    count = len(values) - len(names)
    return tuple(values[:count]), dict(zip(names, values[count:], strict=True))


def _count(shape: Any) -> int:
    lengths = shape if type(shape) in (tuple, list) else (shape,)
    return math.prod(lengths) if all(type(n) is int for n in lengths) else 0


def _only_reads(inputs: int, names: Names, values: Sequence[Any]) -> bool:
    return len(values) - len(names) <= inputs and "out" not in names


def _is_ordinary_class(value: Any) -> bool:
    if type(value) is tuple or type(value) is UnionType:
        return all(map(_is_ordinary_class, value if type(value) is tuple else get_args(value)))
    return type(value) is type or type(value) is ABCMeta


def _name_of(f: Any) -> str:
    is_users = type(getattr(type(f), "__getattr__", None)) is FunctionType
    name = None if is_users else getattr(f, "__name__", None)
    return name if type(name) is str else type(f).__name__


@lru_cache(maxsize=1024)
def _only_stores(cls: Any) -> bool:
    """Whether it is a named tuple or a dataclass whose constructor is the generated one."""

    def is_generated(function: Any) -> bool:
        return type(function) is FunctionType and function.__code__.co_filename == "<string>"

    if issubclass(cls, tuple):
        return (
            hasattr(cls, "_fields") and is_generated(cls.__new__) and cls.__init__ is tuple.__init__
        )
    if not dataclasses.is_dataclass(cls) or hasattr(cls, "__post_init__"):
        return False
    parameters = vars(cls).get("__dataclass_params__")
    if not (parameters and parameters.init and is_generated(vars(cls).get("__init__"))):
        return False
    return cls.__new__ is object.__new__ and all(
        field.default_factory in (dataclasses.MISSING, list, dict)
        and is_plain_store(cls, field.name, directly=parameters.frozen)
        for field in dataclasses.fields(cls)
    )
