"""One entry into a unit: handing it the program's values, and making objects of what it leaves."""

from __future__ import annotations

import copy
import ctypes
import struct
import threading
from types import BuiltinFunctionType, MethodType
from typing import Any

import numpy as np

from ..ir.maps import Access
from ..ir.operations import DIVIDE, INVALID, OVERFLOW
from ..targets.cpu.addresses import address, reached
from ..trace.errors import filters_raise
from . import inputs, objects, threads
from .code import Position
from .inputs import Part, Variable
from .kinds import MISSING, NUMBERS, WRITABLE, Fixed, Group, Kind, Thing, Things
from .outline import own_parts
from .pieces import Frame
from .unit import RAISES, Unit
from .variables import overlaps
from .words import Words

ENDED, BROKEN = -1, -2
"""The exits that are at no statement."""

_ERRORS = {"divide": DIVIDE, "over": OVERFLOW, "invalid": INVALID}
_BLOCK = struct.Struct("3q2i8q")
_UNREAD = object()
_FIRST_BLOCK = 1 << 16
"""A smaller root is the number of an input."""
_LOCKED = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p)
"""A function that keeps the interpreter's lock. Other threads get it at each look for signals."""
_running = threading.local()


@ctypes.CFUNCTYPE(ctypes.c_int)  # type: ignore[untyped-decorator]
def _is_disturbed() -> bool:
    """Calling it also lets Python see to signals, which a `Hold` then notes."""
    return _running.entry.is_disturbed()  # type: ignore[no-any-return]


_CALLBACK = ctypes.cast(_is_disturbed, ctypes.c_void_p).value or 0


def watched() -> int | None:
    """The errors that NumPy would report; None if it would report underflow, which no unit sees."""
    settings: Any = np.geterr()
    if settings["under"] != "ignore":
        return None
    modes = {bit: settings[name] for name, bit in _ERRORS.items() if settings[name] != "ignore"}
    may_raise = modes and (filters_raise() or any(mode != "warn" for mode in modes.values()))
    return sum(modes) | RAISES * bool(may_raise)


class Entry:
    def __init__(self, unit: Unit, frame: Frame) -> None:
        self.unit, self.things = unit, Things(frame)
        self._values: dict[Variable, Any] = {}
        self._kinds: list[Kind] = []
        self.has_all_cores = False
        """Whether it has run shares side by side."""
        values = self._values
        fits, is_like = unit.reader.read(self.things, values, self._kinds)
        self.is_like = is_like and not (unit.obstacle and unit.has_shrunk(values))
        """Whether the unit would take these values, but for the classes of numbers."""
        self.fits = fits and self.is_like and unit.keeps_apart(values)

    @property
    def _words(self) -> Words:
        layout = self.unit.layout
        layout.quickly = layout.quickly or Words(layout)
        return layout.quickly  # type: ignore[no-any-return]

    @property
    def calls_python(self) -> bool:
        return bool((needs := self.unit.layout.needs) and needs.is_used)

    def made(self, position: Position) -> dict[Any, Any]:
        """The results of the calls that it has made in the statement at which it left."""
        is_inside = self.calls_python and not position.is_head
        return self._table.made(position.scope, own_parts(position.node)) if is_inside else {}

    def largest(self) -> int:
        return max([x.size for x in self._values.values() if type(x) is np.ndarray], default=0)

    def inputs(self) -> list[Any]:
        return [*self._values.values()]

    def given(self, variable: Variable) -> Any:
        return self._values[variable]

    def overlaps(self, variable: Variable) -> bool:
        """Whether an array may share memory with another input."""
        return overlaps(variable, self._values, self._values)

    def pack(self, errors: int) -> None:
        layout = self.unit.layout
        self._state = (ctypes.c_int64 * layout.size)()
        self._sites = (ctypes.c_int64 * len(self.unit.dtypes))()
        self._arrays: dict[int, Any] = {}
        """By their serial numbers."""
        state, words, serials = self._state, layout.words, dict[int, int]()
        tables = map(ctypes.addressof, (self.unit.numpy_loops, self._sites))
        state[:4] = [errors, _CALLBACK, *tables]
        if self.calls_python:
            self._table = objects.Table(layout.needs, self.things.objects)
            state[words[objects.WORD]] = ctypes.addressof(self._table.words)
        given = zip(self._values.values(), self._kinds, self._words.inputs, strict=True)
        for value, kind, (entry, by_kind) in given:
            tag, (_, places, format) = by_kind[kind]
            if entry:
                state[entry] = tag
            if format is None and places:
                serial = serials.setdefault(id(value), len(serials) + 1)
                self._arrays[serial] = value
                fields = address(value), serial, serial, *value.shape, *value.strides
                for word, number in zip(places, fields, strict=True):
                    if word:
                        state[word] = number
            elif places and places[0]:
                parts = (value.real, value.imag) if format.format[1:] else (value,)
                format.pack_into(state, 8 * places[0], *parts)

    def share(self, counter: Variable, first: int, stop: int, has_company: bool) -> Entry:
        """A copy that runs from one turn of a range up to another `stop`."""
        new, words = copy.copy(self), self.unit.layout.words
        new._state, new._sites = (
            type(self._state).from_buffer_copy(self._state),
            type(self._sites)(),
        )
        new._arrays = dict(self._arrays)
        new._state[1] *= not has_company  # Other threads must not call Python.
        new._state[3] = ctypes.addressof(new._sites)
        new._state[words[self.unit.turns, "i64"]] = first
        new._state[words[Part(counter, 1), "i64"]] = stop
        return new

    @property
    def address(self) -> int:
        return ctypes.addressof(self._state)

    def adopt(self, share: Entry) -> None:
        """Take over the state and the memory of the share that has left."""
        self._state, self._arrays = share._state, share._arrays
        self._sites, share._sites = share._sites, self._sites

    def run(self) -> int:
        """The number of its exit."""
        _running.entry = self
        try:
            function = self.unit.function
            return (ctypes.cast(function, _LOCKED) if self.calls_python else function)(self._state)  # type: ignore[no-any-return]
        finally:
            _running.entry = None

    def may_race(self) -> bool:
        """Whether another thread may be updating the attributes or globals that it would hold."""
        return threading.active_count() > 1 and self._words.shares and not threads.only_serve()

    def is_disturbed(self) -> bool:
        if self.things.objects[0].is_disturbed():
            return True
        if threading.active_count() > 1 and self._words.shares:
            return True
        return any(
            not _is_same(inputs.fetched(variable, self.things, self._values), value)
            for variable, value in self._values.items()
            if inputs.is_shared(variable)
        )

    def unpack(self) -> None:
        """Store all that the unit has assigned outside its helpers."""
        state = self._state
        for variable, word in self._words.stored:
            if tag := state[word]:
                value, old = self._made(variable, word, tag), self._values.get(variable, _UNREAD)
                # Storing what it was given might undo another thread's assignment.
                if old is _UNREAD or not (inputs.is_shared(variable) and _is_same(value, old)):
                    inputs.store(variable, self.things, value)

    def clear(self) -> None:
        """Let go of the program's objects."""
        self._values.clear()
        self.things.objects.clear()
        for name in "_arrays", "_table":
            vars(self).pop(name, None)

    def release(self) -> None:
        if any(self._sites):
            self.unit.release(self._sites, len(self._sites))

    def value(self, variable: Variable) -> Any:
        word = self.unit.layout.words.get((variable, "tag"))
        return self._made(variable, word, tag) if word and (tag := self._state[word]) else MISSING

    def _made(self, variable: Variable, word: int, tag: int) -> Any:
        state, (kind, places, format) = self._state, self._words.left(variable, word, tag)
        if format is not None:
            parts = format.unpack_from(state, 8 * places[0])
            return kind(complex(*parts) if len(parts) > 1 else parts[0])
        if type(kind) is Fixed:
            return kind.value
        if type(kind) is Thing:
            return self.things.objects[kind.number]
        if type(kind) is Group:
            items = [self.value(Part(variable, n)) for n in range(kind.size)]
            return kind.cls(*items) if kind.cls in (range, slice) else kind.cls(items)
        data, root, serial, *rest = [state[n] if n else 0 for n in places]
        if root not in self._arrays:
            self._arrays[root] = _copy_of_block(root, self.unit.dtypes)
        if serial not in self._arrays:
            owner, rank = self._arrays[root], len(kind.ones)
            start = address(owner) if root < _FIRST_BLOCK else root + _BLOCK.size
            self._arrays[serial] = _view(owner, kind.dtype, data - start, rest[:rank], rest[rank:])
            if not kind.is_writable and self.things.kind(owner).is_writable:  # It is a diagonal.
                self._arrays[serial].flags.writeable = False
        return self._arrays[serial]


def _is_same(new: Any, old: Any) -> bool:
    if new is old or type(new) is not type(old):
        return new is old
    if type(new) in (int, str, MethodType, BuiltinFunctionType):
        return bool(new == old)
    return type(new) in NUMBERS and np.array(new).tobytes() == np.array(old).tobytes()


def _copy_of_block(root: int, dtypes: list[Any]) -> Any:
    _, _, _, site, rank, *shape = _BLOCK.unpack(ctypes.string_at(root, _BLOCK.size))
    dtype = dtypes[site]
    array = np.empty(shape[:rank], dtype) if rank >= 0 else np.empty(shape[1::-1], dtype, "F")
    ctypes.memmove(address(array), root + _BLOCK.size, array.nbytes)
    return array


def _view(owner: Any, dtype: Any, offset: int, shape: list[int], strides: list[int]) -> Any:
    base = owner.base if type(owner.base) is np.ndarray else owner
    is_writable = owner.flags.num & WRITABLE  # `flags.writeable` may warn.
    if is_writable and not base.flags.num & WRITABLE:
        base = owner
    if 0 in shape:
        view = np.ndarray(shape, dtype, base if base.flags.c_contiguous else None)
    elif base.flags.c_contiguous or base.flags.f_contiguous:
        view = np.ndarray(shape, dtype, base, offset + address(owner) - address(base), strides)
    else:
        view = reached(Access(0, dtype, tuple(shape), tuple(strides), offset), [owner])
    if not is_writable:
        view.flags.writeable = False
    return view
