"""What lowered pieces call. Each raises, and has then changed nothing, if the device must do it."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from types import FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from ... import costs
from ...callables import Function
from ...capture.frames import is_installed
from ...capture.helpers import decorated, package_of
from .. import inputs, outline, sequences
from ..kinds import MISSING, NUMBERS, NUMPY, PYTHON, Known, Thing, Things, UnfitError, Zipped
from ..numbers import OPERATORS
from ..pieces import Flow
from . import meaning
from .mirrors import Box
from .visit import Visit

_ARRAY = np.ndarray
_MAX_DEPTH = 16
_HELPERS = MethodType, Function, FunctionType
_NO_OWNERS = frozenset((*NUMBERS, Box, Known, _ARRAY))


class _Steps(NamedTuple):
    """An iterator or a list that has just been made, which only a `for` can use."""

    items: Any


class _Method(NamedTuple):
    name: str
    owner: Any


def require(flag: Any) -> None:
    if type(flag) is _ARRAY or not flag:
        raise UnfitError("it is left to the device")


def _read(x: Any) -> Any:
    """The value of an array with no axes. A large array is the device's to compute with."""
    if type(x) is not _ARRAY:
        return x
    require(x.size <= costs.HOSTED_SIZE)
    return x if x.ndim else x[()]


def _class(x: Any) -> type:
    require(type(x) in NUMBERS or type(x) is _ARRAY)
    return x.dtype.type if type(x) is _ARRAY else type(x)


def _number(x: Any) -> Any:
    require(type(x) in NUMBERS)
    return x


def _new(x: Any) -> Any:
    require(type(x) is not _ARRAY or (x.flags.c_contiguous and x.size <= costs.HOSTED_SIZE))
    return x


def nth(items: Any, place: int) -> Any:
    return tuple(nth(x, place) for x in items) if type(items) is Zipped else items[place]


class Operations(Visit):
    Box, require, real_nth = Box, staticmethod(require), staticmethod(nth)
    top: Callable[[], Any]
    """It gives the frame of the fused function."""

    def __init__(self, remote: Any, is_dry: bool = False) -> None:
        super().__init__(remote, is_dry)
        self._has_views, self._depth = remote.target.elements_are_views, 0
        self._own, self._is_single = meaning.own_numbers(remote), remote.has_numpy_s_scalars
        self._quick: dict[tuple[Any, ...], Callable[..., Any]] = {}

    # Operators

    def apply(self, ufunc: np.ufunc, *operands: Any) -> Any:
        return ufunc(*operands)

    def binary(self, name: str, a: Any, b: Any) -> Any:
        if self._has_views:
            a, b = _read(a), _read(b)
        if (quick := self._quick.get((name, type(a), type(b)))) is not None:
            return quick(a, b)
        if name == "matmul":
            return self._reduced(name, a, b)
        if type(a) is type(b) is str and name in ("equal", "not_equal"):
            return OPERATORS[name](a, b)
        return self.computed(name, None, a, b)

    def squared(self, x: Any) -> Any:
        if type(x) in self._own or np.dtype(_class(x)).kind != "f":
            return self.binary("pow", x, 2)
        return self.binary("multiply", x, x)

    def computed(self, name: str, function: Any, *given: Any) -> Any:
        operands = [*map(_read, given)]
        classes = [*map(_class, operands)]
        if self._own.issuperset(map(type, operands)) and function and self._is_single:
            require(len(operands) == getattr(np, name).nin)
            return _number(getattr(np, name)(*operands))
        if self._own.issuperset(map(type, operands)) and function is None:
            require((name, classes) != ("bitwise_invert", [bool]))  # Python warns of it.
            return self._quick.setdefault((name, *classes), OPERATORS[name])(*operands)
        dtypes, ufunc, way = meaning.planned(self.remote, name, function, *classes)
        is_real = all(dtype.kind != "c" for dtype in dtypes)
        is_quick = function is None and not way and name in meaning.QUICK and is_real
        if is_quick and _ARRAY not in map(type, operands):
            casts = (None if d.type is c else d.type for d, c in zip(dtypes, classes, strict=True))
            self._quick[name, *classes] = _casting(meaning.QUICK[name], *casts)
        operands = [
            x.astype(dtype, copy=False) if type(x) is _ARRAY else dtype.type(x)
            for x, dtype in zip(operands, dtypes, strict=True)
        ]
        return _new(way(self, *operands) if way else ufunc(*operands))

    def _reduced(self, name: str, *operands: Any) -> Any:
        require(all(type(_read(x)) is _ARRAY for x in operands))
        meaning.check_reduction(
            self.remote, name, [x.dtype for x in operands], [x.ndim for x in operands]
        )
        return _new((np.linalg.norm if name == "norm" else getattr(np, name))(*operands))

    def truth(self, x: Any) -> bool:
        require(type(x := _read(x)) in NUMBERS or x is None)
        return bool(x)

    def updated(self, name: str, old: Any, other: Any) -> Any:
        """An in-place operator."""
        new = self.binary(name, old, other)
        if type(old) is not _ARRAY:
            return new
        require(name != "matmul" and np.can_cast(new.dtype, old.dtype, "same_kind"))
        require(new.shape == old.shape)
        self._store(old, new)
        return old

    # Variables

    def kept(self, x: Any) -> Any:
        """A value that may get several names."""
        require(type(x) is not _Steps and type(x) is not _Method)
        return np.array(x) if self._has_views and type(x) in NUMPY else x

    def named(self, frame: Any, name: str) -> Any:
        if (found := self.load(inputs.item, frame.__globals__, name)) is MISSING:
            return self.shadow(inputs.item, frame.__builtins__)[name]
        return found

    def enclosed(self, frame: Any, name: str) -> Any:
        return self.shadow(inputs.contents, frame.cells[name])[None]

    def attribute(self, owner: Any, name: str) -> Any:
        if type(owner) is _ARRAY and name in meaning.SIZES:
            return getattr(owner, name)
        found = self.shadow(*self._member(owner))[name]
        if type(found) is property and type(owner) not in (type, ModuleType):
            return self.called(found.fget, (owner,), {})
        return found

    def _member(self, owner: Any) -> tuple[Any, Any]:
        require(type(owner) not in _NO_OWNERS and type(owner) not in (_Steps, _Method))
        is_module = type(owner) is ModuleType
        return (inputs.item, vars(owner)) if is_module else (inputs.attribute, owner)

    def set_named(self, frame: Any, name: str, value: Any) -> None:
        self._set(inputs.item, frame.__globals__, name, value)

    def set_enclosed(self, frame: Any, name: str, value: Any) -> None:
        self._set(inputs.contents, frame.cells[name], None, value)

    def check_settable(self, owner: Any, name: str) -> None:
        fetch, owner = self._member(owner)
        require(fetch is inputs.item or inputs.is_settable(owner, name) is None)

    def set_attribute(self, owner: Any, name: str, value: Any) -> None:
        self.check_settable(owner, name)
        self._set(*self._member(owner), name, value)

    def _set(self, fetch: Any, owner: Any, key: Any, value: Any) -> None:
        old = (shadow := self.shadow(fetch, owner)).found(key)
        # An object that is dropped may run code.
        is_plain = type(old) in NUMBERS or type(old) is _ARRAY
        require(not self.is_pure and (is_plain or type(Things(None).kind(old)) is not Thing))
        shadow[key] = value

    # Subscripts

    def _index(self, x: Any) -> int:
        """As `__index__` gives it."""
        if type(x) is int:
            return x
        require(self.remote.scalars_are_indices and _is_whole(x := _read(x)))
        return int(x)

    def sliced(self, *ends: Any) -> slice:
        return slice(*(None if x is None else self._index(x) for x in ends))

    def _place(self, owner: Any, key: Any) -> tuple[Any, bool, bool]:
        """The view that a key selects, if it is one element, and whether a read copies it."""
        require(type(owner) is _ARRAY and owner.ndim)
        parts, is_copy = [], False
        for part in key if type(key) is tuple else (key,):
            if not (type(part) is int or type(part) is slice or part is None):
                is_copy |= type(part) is _ARRAY or not self.remote.scalars_are_indices
                require(_is_whole(part := _read(part)))
                meaning.check_index(self.remote, type(part))
                part = int(part)
            parts.append(part)
        view = owner[*parts, ...]
        return view, not view.ndim, is_copy

    def item(self, owner: Any, key: Any) -> Any:
        cls = type(owner)
        if cls is _ARRAY:
            if type(key) is int and owner.ndim:
                return owner[key, ...] if self._has_views else owner[key]
            view, is_element, is_copy = self._place(owner, key)
            if is_element and (is_copy or not self._has_views):
                return view[()]
            return _read(view).copy() if is_copy else view
        if cls is dict:
            require(type(key) in (int, str))
            return self.shadow(inputs.item, owner)[key]
        require(cls in (tuple, range, list))
        place = self._index(key)
        return self.shadow(inputs.item, owner)[place] if cls is list else owner[place]

    def set_item(self, value: Any, owner: Any, key: Any) -> None:
        self._store(self._place(owner, key)[0], value)

    def update_item(self, name: str, owner: Any, key: Any, other: Any) -> None:
        view, is_element, _ = self._place(owner, key)
        if is_element and not self._has_views:
            self._store(view, self.binary(name, view[()], other))
        else:
            self.updated(name, view, other)

    def _store(self, out: Any, value: Any) -> None:
        require(not self.is_pure and out.size <= costs.HOSTED_SIZE)
        cls = _class(value := _read(value))
        if self._is_single:
            require(not out.ndim and type(value) in NUMBERS)
            require(np.dtype(cls).kind != "c" or out.dtype.kind == "c")
            element = np.empty(1, out.dtype)
            element[0] = value  # An error may come after the write.
            value = element[0]
        elif cls in PYTHON:
            is_lost = cls is float and not value and math.copysign(1, value) < 0
            require(self.remote.keeps_negative_zero or not (is_lost or cls is complex))
            value = np.array(value, out.dtype)
        elif cls is not out.dtype.type:
            meaning.check_store(value.dtype, out.dtype, not value.ndim)
            if value.dtype.kind == "f" and out.dtype.kind in "iu":
                value = np.array(float(value), out.dtype)  # It raises unless that is defined.
        if type(value) is _ARRAY and value.ndim:
            require(value.ndim <= out.ndim)
            if out.ndim == 1 and 0 <= value.strides[0] * out.strides[0] != out.strides[0] ** 2:
                # NumPy makes no copy of such a vector, and the device's may be NumPy's.
                require(not (self.remote.holds(out.dtype) and np.may_share_memory(out, value)))
            value = value.copy()
        out[...] = np.asarray(value)

    # Loops

    def listed(self, *items: Any) -> _Steps:
        return _Steps(items)

    def _sequence(self, x: Any) -> Any:
        found = x.items if type(x) is _Steps else x
        require(type(x) is _Steps or type(x) in (range, tuple, _ARRAY))
        require(type(found) is Zipped or sequences.remaining(found) is not None)
        return found

    def iterated(self, x: Any) -> Any:
        """The result is real, and so outlasts a trip to the device."""
        return self.mirrors.real(self._sequence(x))

    def places(self, items: Any) -> range:
        return range(sequences.length(items))

    def nth(self, items: Any, place: int) -> Any:
        if type(items) is range:
            return items[place]
        return self._nth(self.mirrors.brought(items), place)

    def _nth(self, items: Any, place: int) -> Any:
        if type(items) is Zipped:
            return tuple(self._nth(x, place) for x in items)
        return self.item(items, place)

    def unpacked(self, x: Any, pattern: tuple[Any, ...]) -> list[Any]:
        """The value for each leaf of a target, where the pattern has None."""
        require(sequences.length(items := self._sequence(x)) == len(pattern))
        parts = ((self._nth(items, place), inner) for place, inner in enumerate(pattern))
        return [
            y for x, inner in parts for y in ([x] if inner is None else self.unpacked(x, inner))
        ]

    # Calls

    def method(self, owner: Any, name: str) -> Any:
        if type(owner) is _ARRAY or type(owner) in NUMPY:
            require(name in meaning.METHODS)
            return _Method(name, owner)
        return self.attribute(owner, name)

    def called(self, f: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if type(f) not in _HELPERS:
            return self._result(f, args, options)
        was_pure, self.is_pure = self.is_pure, True
        try:
            return self.calling(f, args, options)()
        finally:
            self.is_pure = was_pure

    def calling(self, f: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Callable[[], Any]:
        """What gives the result. Only that may change something."""
        if type(f) is MethodType:
            f, args = f.__func__, (self.mirrors.brought(f.__self__), *args)
        if type(f) is Function or type(f) is FunctionType:
            return self._helper(f, args, options)
        result = self.kept(self._result(f, args, options))
        return lambda: result

    def _result(self, f: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if f is enumerate or f is zip or f is reversed:
            return _Steps(self._stepped(f, *args, **options))
        require(not options)
        if type(f) is _Method:
            if f.name not in ("item", "copy"):
                return self._reduced(f.name, f.owner, *args)
            require(not self._is_single or f.name == "item")
            require(not args and (f.name == "copy" or type(_read(f.owner)) in NUMPY))
            return _new(getattr(f.owner, f.name)())
        if type(f) is Known:
            if f.name in meaning.ON_WHOLES:
                return self._reduced(f.name, *args)
            return self.computed(f.name, f.function, *args)
        if f is abs or f is pow:
            require(len(args) == 1 + (f is pow))
            return self.computed(f.__name__, None, *args)
        if f is min or f is max:
            require(len(args) > 1)
            best, *others = args
            for x in others:
                best = (
                    x
                    if self.truth(self.binary("less" if f is min else "greater", x, best))
                    else best
                )
            return best
        if f is len:
            require(type(args[0]) in (_ARRAY, tuple, range, list, dict))
            return len(*args)
        if f is range:
            return range(*map(self._index, args))
        require(id(f) in meaning.ON_NUMBERS and not (f is round and args[1:]))
        return f(*(self._plain(f, _read(x)) for x in args))

    def _plain(self, f: Any, x: Any) -> Any:
        if type(x) in self._own:
            require(type(x) in PYTHON or x.dtype.kind != "c")  # NumPy would warn.
            return x
        return meaning.plain_class(self.remote, f, NUMPY[type(x)])(x.item())

    def _stepped(self, f: Any, *args: Any, start: Any = None) -> Any:
        if f is enumerate:
            require(len(args) + (start is not None) < 3)
            items = self._sequence(args[0])
            first = self._index(args[1] if args[1:] else 0 if start is None else start)
            return Zipped((range(first, first + sequences.length(items)), items))
        require(start is None and args)
        if f is zip:
            return Zipped(map(self._sequence, args))
        require(len(args) == 1 and type(args[0]) is not _Steps)
        return self._sequence(args[0])[::-1]

    def _helper(self, f: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Callable[[], Any]:
        f = f.func if type(f) is Function else f
        if type(f) is FunctionType and (mark := decorated(f)) is not None:
            return self.calling(mark.function, args, options)
        package, code, top = package_of(f), f.__code__, self.top()
        own = str(top.__globals__.get("__name__")).partition(".")[0]
        is_users = package == own or not is_installed(package, code.co_filename)
        require(is_users and package != "prismo" and self._depth < _MAX_DEPTH)
        frame = top.within(outline.of_helper(f), f)
        count = code.co_argcount
        names = code.co_varnames[: count + code.co_kwonlyargcount]
        require(
            len(args) <= count
            and options.keys() <= {*names[max(len(args), code.co_posonlyargcount) :]}
        )
        given = dict(zip(names, args, strict=False)) | options
        for number, name in enumerate(names):
            if name in given:
                frame.shadow[name] = self.kept(given[name])
            else:
                default = (
                    f.__defaults__[number - count] if number < count else f.__kwdefaults__[name]
                )
                frame.shadow[name] = self.mirrors.brought(default)
        return partial(self._run, frame)

    def _run(self, frame: Any) -> Any:
        self._depth += 1
        try:
            result = frame.piece(frame.outline.body[0])(frame, None) if frame.outline.body else None
        finally:
            self._depth -= 1
        return None if result is Flow.NEXT else result


def _is_whole(x: Any) -> bool:
    return type(x) in NUMPY and x.dtype.kind in "iu"


def _casting(function: Callable[..., Any], first: Any, second: Any) -> Callable[..., Any]:
    if first and second:
        return lambda a, b: function(first(a), second(b))
    if first:
        return lambda a, b: function(first(a), b)
    return (lambda a, b: function(a, second(b))) if second else function
