"""The hooks for calls. Each way to prepare one gives the function to call, and its arguments."""

from __future__ import annotations

import builtins
import math
from abc import ABCMeta
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial, reduce
from types import BuiltinMethodType, FunctionType, MethodType, UnionType
from typing import Any, TypeAlias, get_args

import numpy as np

from ..costs import SMALL as LARGE
from ..rules import shortcuts
from ..rules.arguments import General
from ..rules.base import Rule
from ..rules.elementwise import OPERATORS, Elementwise
from ..rules.extending import extended
from ..rules.library import DRAWING, IN_PLACE_METHODS, OF_UFUNCS, OVERWRITING, is_generator
from ..rules.locating import located
from ..rules.rearranging import Join
from ..rules.registry import REGISTRY, Role
from ..rules.standard import COMPLEX_METHODS
from ..rules.standard import METHODS as ELEMENTWISE_METHODS
from ..rules.ufuncs import recorded_where
from ..targets.base import Target
from ..targets.facade import FACADES
from ..trace.classes import ARRAYS, INERT, SIZED
from ..trace.pending import Pending
from ..trace.signals import CAUGHT
from . import constructors, frames, overloads, spellings
from .attributes import PendingMethod, attribute, settable
from .dropping import dropping
from .functions import KNOWN, METHODS, UFUNC_CLASSES, UFUNC_METHODS, Known, learn
from .operators import applied
from .results import returning
from .session import FOREIGN, NOT_ELEMENTWISE, SMALL, Session
from .values import (
    MAPPINGS,
    SEQUENCES,
    in_steps,
    is_collection,
    is_inert,
    is_on_device,
    iterates_quietly,
    vectors_in,
)

Names: TypeAlias = tuple[str, ...]
"""Those of the last arguments, which are passed by keyword."""
Prepared: TypeAlias = tuple[Any, Sequence[Any]]

_LISTS = list, tuple
_ASSIGNING = np.copyto, np.place, np.putmask
_RETYPING = frozenset("array asarray ascontiguousarray astype byteswap frombuffer view".split())
_WIDENING = "it turns the array itself into one of doubles"
_NAMED = type, FunctionType, MethodType, BuiltinMethodType
_COMPUTING = frozenset(
    """bool complex compute float int item load persist store synchronize to_hdf5 to_netcdf
    to_numpy to_zarr transfer""".split()
)
"""These compute Dask's arrays. To take another function for one only ends its fusing early."""
_STORING = frozenset("append appendleft insert setdefault".split())
_LOOKING = frozenset("copy get items keys values".split())
_FETCHING = _LOOKING | {"clear", "pop", "popleft", "reverse"}


def call(s: Session, f: Any, names: Names, *values: Any) -> Any:
    given: Sequence[Any]
    if CAUGHT:
        s.finish()
    if s.computing is not None and _computes(f):
        s.will_compute((getattr(f, "__self__", None), *values))
    if (known := KNOWN.get(id(f))) is not None:
        f, given = _known_call(s, known, names, values)
    else:
        f, given = _unknown(s, f, names, values)
    s.stack += given[::-1]
    return f


def _computes(f: Any) -> bool:
    is_named = type(f) in _NAMED and getattr(f, "__name__", "") in _COMPUTING
    return is_named or f is np.asarray or f is np.array


def joining(s: Session, f: Any, names: Names, items: Any, *values: Any) -> Any:
    """A call whose first argument is a new list or tuple, which may hold `Pending` values."""
    known = KNOWN.get(id(f))
    if (known and isinstance(known.general, Join)) and (
        result := _generally(s, known.general, names, (items, *values))
    ) is not None:
        s.stack += (items, *values)
        return returning(result)
    if not values and (result := extended(s.recorder, f, (items,))) is not None:
        s.stack.append(items)
        return returning(result)
    if f is np.array and not values and (result := spellings.stacked(s, f, (items,))) is not None:
        s.stack.append(items)
        return returning(result)
    return call(s, f, names, type(items)(map(s.keep, items)), *values)


def locating(s: Session, f: Any, is_first: bool, is_kept: bool, mask: Any) -> Any:
    """A call whose result, or the first item of that, is used only as a subscript."""
    if (found := located(s.recorder, f, mask, is_first, is_kept)) is None:
        return call(s, f, (), mask)
    s.give(mask)
    return returning((found,) if is_first else found)


def _known_call(s: Session, known: Known, names: Names, values: Sequence[Any]) -> Prepared:
    if FACADES and _may_widen(s, known.name, names, values):
        return known.function, s.leaving_for(known.name, _WIDENING, values)
    is_listed = values and type(values[0]) in _LISTS and len(values) > len(names)
    if is_listed and (whole := spellings.stacked(s, known.function, values)) is not None:
        if known.function in spellings.CONVERTING:
            return returning(whole), values
        values = (whole, *values[1:])
    if known.general is not None:
        if (result := _generally(s, known.general, names, values)) is not None:
            return returning(result), values
        if s.recorder.report is not None:
            known = known._replace(reason=s.recorder.refusal or SMALL)
    return _WAYS[known.role](s, known, names, values)


def _may_widen(s: Session, name: str, names: Names, values: Sequence[Any]) -> bool:
    if name not in _RETYPING or len(names) == len(values):
        return False
    first = s.recorder.example(values[0]) if type(values[0]) is Pending else values[0]
    return FACADES[0].may_widen(name, *_split(names, (first, *values[1:])))


def _generally(s: Session, rule: General, names: Names, values: Sequence[Any]) -> Any:
    args, options = _split(names, values) if names else (tuple(values), {})
    if (library := rule.library) is not None and not _may_be_general(s, library, values):
        s.recorder.refusal = NOT_ELEMENTWISE
        return None
    s.recorder.refusal = ""
    return rule.call(s.recorder, args, options) if rule.is_wanted(s.recorder, args) else None


def _may_be_general(s: Session, library: Target, values: Sequence[Any]) -> bool:
    """Whether the library's target is, or the one for any of these arrays and dtypes."""
    if library.current().is_general:
        return True
    parts = values[0] if values and type(values[0]) in (list, tuple) else ()
    return any(
        (s.recorder.target_of(x) or library.current(x)).is_general for x in (*values, *parts[:32])
    )


def spread(s: Session, f: Any, /, *args: Any, **options: Any) -> Any:
    f = call(s, f, tuple(options), *args, *options.values())
    args = tuple([s.take() for _ in args])
    s.give({name: s.take() for name in options})
    s.give(args)
    return f


def _unknown(s: Session, f: Any, names: Names, values: Sequence[Any]) -> Prepared:
    cls = type(f)
    if cls is PendingMethod:
        return _method(s, f.owner, f.name, None, names, values)
    if f is reduce and (folding := _folding(s, names, values)) is not None:
        return folding, values
    if cls is BuiltinMethodType or cls is MethodType:
        kind = type(owner := f.__self__)
        if kind in ARRAYS:
            return _method(s, owner, getattr(f, "__name__", ""), f, names, values)
        if (kind in SEQUENCES or kind in MAPPINGS) and cls is BuiltinMethodType:
            return f, _for_container(s, owner, f.__name__, values)
        if kind in UFUNC_CLASSES and (rule := UFUNC_METHODS.get((owner, f.__name__))):
            known = Known(f, rule.name, Role.READ, 2, None, rule)
            return _known_call(s, known, names, values)
        if kind is np.ufunc and f.__name__ in OF_UFUNCS and _is_numpy_s(owner):
            return _known_call(s, Known(f, f.__name__, *OF_UFUNCS[f.__name__]), names, values)
        if is_generator(kind) and _only_reads(DRAWING.get(f.__name__, -1), names, values):
            return _draw(s, f, names, values)
        if kind in (str, float, int, complex) and cls is BuiltinMethodType:
            return f, s.reading(f.__name__, NOT_ELEMENTWISE, values)
    elif cls is np.ufunc and _is_numpy_s(f):
        reason = "no kernel computes it"
        return _read(s, Known(f, f.__name__, Role.READ, f.nin), names, values, reason)
    elif cls is type and constructors.only_stores(f):
        return f, _kept(s, values)
    if (hooked := s.helpers.twin_of(s, f, values)) is not None:
        return hooked, values if s.helpers.takes_pending else _kept(s, values)
    if learn((getattr(f, "__self__", None) if cls in _BOUND else None, *values)):
        if id(f) in KNOWN:
            return _known_call(s, KNOWN[id(f)], names, values)
        return _unknown(s, f, names, values)
    recorder = s.recorder
    s.vetted.clear()
    if (recorder.arrays or recorder.ledger.flushes != s.exposed) and frames.may_peek(f):
        if recorder.report is not None and recorder.arrays:
            s.note(recorder.report, _name_of(f), FOREIGN)
        frames.expose(s, recorder)
        s.exposed, values = recorder.ledger.flushes, _kept(s, values)
        s.finish()
    elif recorder.is_active or recorder.report or Pending in map(type, values):
        values = s.leaving_for("" if recorder.report is None else _name_of(f), FOREIGN, values)
    return s.keep(f), values


def _is_numpy_s(ufunc: np.ufunc) -> bool:
    """Another ufunc may call any code."""
    return vars(np).get(ufunc.__name__) is ufunc


def _kept(s: Session, values: Sequence[Any]) -> Sequence[Any]:
    return list(map(s.keep, values)) if Pending in map(type, values) else values


def _for_container(s: Session, owner: Any, name: str, values: Sequence[Any]) -> Sequence[Any]:
    cls = type(owner)
    if name in ("extend", "update"):
        is_quiet = all(type(x) in SEQUENCES or type(x) is dict for x in values)
    elif cls in MAPPINGS or name in ("insert", "pop"):
        is_quiet = name in _STORING | _FETCHING and all(map(s.can_read, values[:1]))
    else:
        is_quiet = name in _STORING or name in _FETCHING
    if not is_quiet:
        return s.leaving_for(name, FOREIGN, values)
    values = _kept(s, values) if name in _FETCHING else list(map(s.publish, values))
    if s.recorder.is_active and name not in _LOOKING:
        s.showing()
        with suppress(LookupError, TypeError):  # The method itself will say so.
            dropping(s, _removed(owner, name, values))
    return values


def _removed(owner: Any, name: str, values: Sequence[Any]) -> list[Any]:
    """What a method of a container may take out of it."""
    if name == "popleft" or (name == "pop" and not values):
        return [owner[-(name == "pop")]]
    if name == "pop":
        return [owner[values[0]]]
    if name in ("append", "appendleft") and getattr(owner, "maxlen", None) == len(owner):
        return [owner[-(name != "append")]]
    if name == "update" and values and type(values[0]) is dict:
        return [owner.get(key) for key in values[0] if type(key) in INERT]
    if name in ("clear", "update") or (name == "extend" and getattr(owner, "maxlen", None)):
        return [*owner, *owner.values()] if type(owner) in MAPPINGS else [*owner]
    return []


def _method(
    s: Session, owner: Any, name: str, f: Any, names: Names, values: Sequence[Any]
) -> Prepared:
    """A method of an array. For a `Pending`, there is no bound method yet."""
    args: Sequence[Any] = (owner, *values)
    if FACADES and _may_widen(s, name, names, args):
        owner, *values = s.leaving_for(name, _WIDENING, args)
        return f or getattr(owner, name), values
    rule = ELEMENTWISE_METHODS.get(name) or COMPLEX_METHODS.get(name)
    role, inputs, _ = REGISTRY.get(name, (Role.READ, 0, None))
    reason = NOT_ELEMENTWISE
    if rule is not None and _has_method(s, owner, name) and s.recorder.wants(args):
        if (result := rule.call(s.recorder, *_split(names, args))) is not None:
            return returning(result), values
        reason = s.recorder.refusal
    elif name in METHODS and _is_general(s, owner, name):
        if (result := _generally(s, METHODS[name], names, args)) is not None:
            return returning(result), values
        reason = s.recorder.refusal or SMALL
    if name == "__array_namespace__":
        owner, values = s.recorder.example(owner), _kept(s, values)
    elif role is Role.VIEW:
        return _view(s, Known(f or getattr(s.keep(owner), name), name, role), names, values, owner)
    elif role is Role.WRITE or name in IN_PLACE_METHODS:
        f, (owner, *values) = _write(s, Known(f, name, Role.WRITE), names, args)
    elif role is Role.COMPUTE:
        shortcut, (owner, *values) = _compute(s, Known(None, name, role, inputs), names, args)
        f = shortcut or f
    elif role is Role.READ and _only_reads(inputs, names, args):
        owner, *values = s.reading(name, reason, args)
        s.recorder.made += 1
    else:
        owner, *values = s.leaving_for(name, reason, args)
    return f or getattr(owner, name), values


def _is_general(s: Session, owner: Any, name: str) -> bool:
    target = s.recorder.target_of(owner)
    return target is not None and target.is_general and hasattr(target.array_class, name)


def _has_method(s: Session, owner: Any, name: str) -> bool:
    if type(owner) is Pending and owner.node is not None:
        cls, dtype = s.recorder.target.array_class, owner.node.dtype
    else:
        cls, dtype = type(owner := s.keep(owner)), owner.dtype
    return hasattr(cls, name) and (name in ELEMENTWISE_METHODS or dtype.kind == "c")


# A way for each role


def _rule(s: Session, known: Known, names: Names, values: Sequence[Any]) -> Prepared:
    rule: Rule = known.rule  # type: ignore[assignment]
    reason = SMALL
    is_abs = known.function is abs and len(values) == 1 and not names
    if is_abs and (hooked := overloads.method_of(s, "abs", values[0])) is not None:
        return hooked, values
    if s.recorder.wants(values) and (not rule.writes or type(values[0]) in SIZED):
        args, options = _split(names, values) if names else (values, {})
        if "where" in options:
            result = recorded_where(s.recorder, rule, args, options)
        else:
            result = rule.call(s.recorder, args, options)  # type: ignore[arg-type]
        if result is not None:
            return returning(result), values
        reason = s.recorder.refusal
        s.recorder.made += 1
        if known.name == "where" and len(values) == 1:
            return _quickest(s, known, names, _read(s, known, names, values, reason)[1])
    return _read(s, known, names, values, reason)


def _read(
    s: Session, known: Known, names: Names, values: Sequence[Any], reason: str | None = None
) -> Prepared:
    if not (s.recorder.is_active or s.recorder.report is not None or Pending in map(type, values)):
        return known.function, values
    reason = reason or known.reason
    if not _only_reads(known.inputs, names, values):
        return known.function, s.leaving_for(known.name, reason, values)
    s.recorder.made += known.role is Role.READ and not INERT.issuperset(map(type, values))
    return known.function, s.reading(known.name, reason, values)


def _compute(s: Session, known: Known, names: Names, values: Sequence[Any]) -> Prepared:
    is_extract = known.function is np.extract and len(values) == 2 and not names
    if is_extract and (selection := spellings.extracted(s, *values)) is not None:
        return returning(selection), values
    if not names and (longer := extended(s.recorder, known.function, values)) is not None:
        return returning(longer), values
    _, values = _read(s, known, names, values)
    if (recorder := s.recorder).arrays and recorder.wants(values):
        recorder.hold_no_more()
        recorder.made += 1
    return _quickest(s, known, names, values)


def _quickest(s: Session, known: Known, names: Names, values: Sequence[Any]) -> Prepared:
    if known.name in shortcuts.COMPUTING:
        result = shortcuts.computed(s.recorder, known.name, known.function, *_split(names, values))
        if result is not None:
            return returning(result), values
    return known.function, values


def _draw(s: Session, f: Any, names: Names, values: Sequence[Any]) -> Prepared:
    """A method of one of NumPy's generators of random numbers, which changes only that."""
    if (recorder := s.recorder).is_active or Pending in map(type, values):
        s.showing()
        values = s.reading(f.__name__, NOT_ELEMENTWISE, values)
        if recorder.arrays:
            recorder.hold_no_more()
            recorder.made += 1
    result = shortcuts.drawn(recorder, f, *_split(names, values)) if values else None
    return f if result is None else returning(result), values


def _write(s: Session, known: Known, names: Names, values: Sequence[Any]) -> Prepared:
    if len(values) == len(names) or type(values[0]) not in SIZED:
        return known.function, s.leaving_for(known.name, known.reason, values)
    values = s.keep(values[0]), *values[1:]
    is_assignment = known.name == "fill" or known.function in _ASSIGNING
    if is_assignment and spellings.assigns(s, known.name, *_split(names, values)):
        return returning(None), values
    values = s.writing(known.name, known.reason, values)
    if len(values) == 3 and not names:
        if known.name == "at":
            values = shortcuts.left_of_at(s.recorder, known.function.__self__, *values) or values
        elif known.function is np.place and shortcuts.places(s.recorder, *values):
            return returning(None), values
    return known.function, values


def _create(s: Session, known: Known, names: Names, values: Sequence[Any]) -> Prepared:
    if (
        s.recorder.is_active
        and known.name == "empty"
        and values
        and _count(values[0]) >= max(s.recorder.floor, LARGE)
    ):
        s.recorder.make_room()
    s.recorder.made += 1
    return known.function, s.reading(known.name, known.reason, values)


def _describe(s: Session, known: Known, names: Names, values: Sequence[Any]) -> Prepared:
    if s.recorder.is_active and not all(type(x) in SIZED or s.can_read(x) for x in values):
        return known.function, s.leaving_for(known.name, FOREIGN, values)
    return known.function, list(map(s.recorder.example, values))


def _like(s: Session, known: Known, names: Names, values: Sequence[Any]) -> Prepared:
    if len(values) == len(names) or type(values[0]) not in SIZED:
        return _create(s, known, names, values)
    others = s.reading(known.name, NOT_ELEMENTWISE, values[1:])
    s.recorder.made += 1
    return known.function, (s.recorder.example(values[0]), *others)


def _view(
    s: Session, known: Known, names: Names, values: Sequence[Any], owner: Any = None
) -> Prepared:
    given = _kept(s, values)
    array, others = (
        (s.keep(owner), given) if owner is not None else (given[0] if given else None, given[1:])
    )
    if not s.recorder.is_active:
        return known.function, given
    if type(array) in ARRAYS and all(map(s.can_read, others)):
        if s.recorder.is_current(array):
            s.recorder.made += known.name in ("reshape", "ravel")
            return known.function, given
        args, options = _split(names, given)
        result = known.function(*args, **options)
        if all(_is_view(x, array) for x in (result if type(result) in (list, tuple) else [result])):
            return returning(result), given
    s.interrupt(known.name, "it does not give a view")
    return known.function, given


def _is_view(value: Any, array: Any) -> bool:
    if type(value) not in ARRAYS or value is array:
        return value is array
    target = ARRAYS[type(array)]
    root = target.base(value)
    return root is not None and (root is target.storage(array) or root is target.base(array))


def _hold(s: Session, known: Known, names: Names, values: Sequence[Any]) -> Prepared:
    return known.function, _kept(s, values)


def _iterate(s: Session, known: Known, names: Names, values: Sequence[Any]) -> Prepared:
    values = _kept(s, values)
    stepped = values[: len(values) - len(names)]
    if known.function in (enumerate, iter, reversed, zip):  # These only get ready to step.
        if s.recorder.is_active and not all(
            is_inert(x) or vectors_in(x) is not None for x in stepped
        ):
            s.interrupt(known.name)
        if known.function in (enumerate, zip) and any(is_on_device(x) for x in stepped):
            values = [
                *(in_steps(x) if is_on_device(x) else x for x in stepped),
                *values[len(stepped) :],
            ]
    elif s.recorder.is_active and not all(
        is_inert(x) or iterates_quietly(x) or (type(x) is np.ndarray and s.can_read(x))
        for x in stepped
    ):
        s.interrupt(known.name)
    elif known.function is dict and stepped and type(stepped[0]) is not dict:
        s.interrupt(known.name)  # It unpacks each item.
    return known.function, values


def _classify(s: Session, known: Known, names: Names, values: Sequence[Any]) -> Prepared:
    if known.function is len:
        is_quiet = all(type(x) in SIZED or is_collection(type(x)) for x in values)
    else:
        is_quiet = all(map(_is_ordinary_class, values[1:]))
    if not is_quiet:
        s.interrupt(known.name)
    return known.function, list(map(s.recorder.example, values))


def _get(s: Session, known: Known, names: Names, values: Sequence[Any]) -> Prepared:
    if names or len(values) < 2 or type(name := values[1]) is not str or not name:
        return known.function, s.leaving_for(known.name, FOREIGN, values)
    if name not in s.fetched and len(s.fetched) < 64:
        s.fetched += (name,)
    owner, *others = _kept(s, values)
    if (holder := attribute(s, owner, name)) is not owner and known.function is hasattr:
        s.interrupt(known.name)
        holder = owner
    return known.function, (holder, *others)


def _set(s: Session, known: Known, names: Names, values: Sequence[Any]) -> Prepared:
    if len(values) == 3 and type(values[1]) is str:
        owner, name, value = values
        value = s.publish(value)
        return known.function, (
            settable(s, owner, name, known.function is not setattr),
            name,
            value,
        )
    return known.function, s.leaving_for(known.name, FOREIGN, values)


def _fold(s: Session, known: Known, names: Names, values: Sequence[Any]) -> Prepared:
    """`sum` and `math.prod` of a list of arrays."""
    first: Any = values[0] if len(values) > len(names) else None
    if type(first) in (list, tuple) and s.recorder.wants(first[:1]):
        if known.function is sum and len(values) <= 2 and names in ((), ("start",)):
            return partial(total, s), values
        if len(values) == 1 + len(names) and names in ((), ("start",)):
            return partial(_product, s), values
    return _read(s, known, names, values)


def _folding(s: Session, names: Names, values: Sequence[Any]) -> Callable[..., Any] | None:
    """What does `functools.reduce`, for an elementwise function and a list of arrays."""
    known = KNOWN.get(id(values[0])) if len(values) in (2, 3) and not names else None
    if known is None or not isinstance(rule := known.rule, Elementwise) or rule.arity != 2:
        return None
    items = values[1]
    if type(items) not in _LISTS or not s.recorder.wants(items[:1]):
        return None
    if not all(type(x) in SIZED or type(x) in INERT for x in (*items, *values[2:])):
        return None
    return lambda f, *given: reduce(lambda *pair: applied(s, rule, pair), *given)


def _product(s: Session, items: Iterable[Any], start: Any = 1) -> Any:
    for item in items:
        start = applied(s, OPERATORS["mul"], (start, item))
    return start


# Builtins that the rewriting knows


def is_builtin(s: Session, f: Any, name: str) -> bool:
    return f is getattr(builtins, name)


def total(s: Session, items: Iterable[Any], start: Any = 0) -> Any:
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
        result = applied(s, OPERATORS["add"], (result, rest.pop()))
    for item in iterator:
        result = applied(s, OPERATORS["add"], (result, item))
        del item  # Or it would be stored, if the next one needs a flush.
    return result


_BOUND = BuiltinMethodType, MethodType
_WAYS: dict[Role, Callable[[Session, Known, Names, Sequence[Any]], Prepared]] = {
    role: globals()[f"_{role.name.lower()}"] for role in Role
}


def _split(names: Names, values: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    count = len(values) - len(names)
    return tuple(values[:count]), dict(zip(names, values[count:], strict=True))


def _count(shape: Any) -> int:
    lengths = shape if type(shape) in (tuple, list) else (shape,)
    return math.prod(lengths) if all(type(n) is int for n in lengths) else 0


def _only_reads(inputs: int, names: Names, values: Sequence[Any]) -> bool:
    return len(values) - len(names) <= inputs and OVERWRITING.isdisjoint(names)


def _is_ordinary_class(value: Any) -> bool:
    if type(value) is tuple or type(value) is UnionType:
        return all(map(_is_ordinary_class, value if type(value) is tuple else get_args(value)))
    return type(value) is type or type(value) is ABCMeta


def _name_of(f: Any) -> str:
    is_users = type(getattr(type(f), "__getattr__", None)) is FunctionType
    name = None if is_users else getattr(f, "__name__", None)
    return name if type(name) is str else type(f).__name__
