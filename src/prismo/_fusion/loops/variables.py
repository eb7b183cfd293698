"""The kinds that each variable may have at one point of a unit, and its C variables.

A variable has a *tag*, which says what kind it has now, and the fields of each of its kinds.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..emit.expressions import c_type
from . import elementwise, inputs, numbers
from .code import Code
from .inputs import Local, Part, Variable
from .kinds import (
    ABSENT,
    MAX_AXES,
    NUMBERS,
    Array,
    Fixed,
    Group,
    Kind,
    Things,
    UnfitError,
    Zipped,
    is_number,
)
from .values import Map, Number, Parts, Value, View, constant, described

Kinds: TypeAlias = dict[Variable, frozenset[Kind]]
"""A variable that is not in it has the value that the unit was entered with."""

HEAD_WORDS = 6
_ENTRY = Fixed(object())
_UNTOUCHED = frozenset([_ENTRY])


class SplitError(Exception):
    """A statement has to be written once for each kind of this variable."""

    def __init__(self, variable: Variable, kinds: list[Kind]) -> None:
        self.variable, self.kinds = variable, kinds


class Written(NamedTuple):
    variable: Variable
    cls: str
    assignment: str
    """The beginning of the one that keeps it in the state, if that cannot wait for an exit."""


class Layout:
    """What the passes over one unit have found. It keeps none of the program's values."""

    def __init__(self) -> None:
        self.tags: dict[Kind, int] = {}
        self.inputs: dict[Variable, list[Kind]] = {}
        """The kinds that each may have at the entry, in the order in which they are fetched."""
        self.outputs: dict[Variable, None] = {}
        self.words: dict[tuple[Variable, str], int] = {}
        """Where in the state each field lies."""
        self.size = HEAD_WORDS
        self.guesses: dict[tuple[Variable, str], int | None] = {}
        """For each integer field, the one value that it has been seen to have."""
        self.quickly: Any = None
        """Its `Words`, once it has been entered."""
        self.needs: Any = None
        """What it needs of Python's objects."""

    def word(self, variable: Variable, field: str) -> int:
        if (variable, field) not in self.words:
            self.words[variable, field] = self.size
            self.size += 1 + (field == "c128")
        return self.words[variable, field]


def fields_of(kind: Kind) -> list[str]:
    if is_number(kind):
        return [c_type(NUMBERS[kind])]
    if type(kind) is not Array:
        return []
    return _array_fields(len(kind.ones))


@cache
def _array_fields(rank: int) -> list[str]:
    axes = range(rank)
    return ["data", "root", "serial", *(f"n{n}" for n in axes), *(f"s{n}" for n in axes)]


def joined(states: Iterable[Kinds | None]) -> Kinds | None:
    """None stands for a point that is never reached."""
    if not (reached := [state for state in states if state is not None]):
        return None
    names = dict.fromkeys(name for state in reached for name in state)
    return {x: frozenset().union(*(state.get(x, _UNTOUCHED) for state in reached)) for x in names}


class Variables:
    def __init__(self, code: Code, layout: Layout, things: Things, given: dict[Variable, Any]):
        self._code, self._layout, self._things, self._given = code, layout, things, given
        self.kinds: Kinds | None = {}
        self.assumed: dict[Variable, Kind] = {}
        """In one copy of a statement that has been split."""
        self.written: dict[str, Written] = {}
        """The C variables that have been assigned."""
        self.mixed: dict[Variable, None] = {}
        """Those that have been read where they may have several dtypes."""
        self._kept: dict[tuple[Variable, str], None] = {}
        """The fields that go to the state when the unit leaves."""
        self._sources: dict[str, set[str]] = {}
        """For each root in C, those that are assigned to it."""
        self._numbers: dict[Variable, int] = {}
        self._declared: dict[tuple[Variable, str], str] = {}

    @property
    def layout(self) -> Layout:
        return self._layout

    def now(self) -> Kinds:
        """A copy."""
        return dict(self.kinds or {})

    def sample(self, x: Any) -> Any:
        """The object that a `Thing` or a `Fixed` is at present."""
        return x.value if isinstance(x, Fixed) else self._things.objects[x.number]

    def field(self, variable: Variable, field: str) -> str:
        number = self._numbers.setdefault(variable, len(self._numbers))
        name = self._declared.setdefault((variable, field), f"v{number}_{field}")
        self._code.guesses[name] = self._layout.guesses.get((variable, field))
        return name

    def _at_entry(self, variable: Variable) -> list[Kind]:
        if isinstance(_root(variable), Local):
            return []
        if variable not in self._layout.inputs:
            value = self._given[variable] = inputs.fetched(variable, self._things, self._given)
            self._layout.inputs[variable] = [kind := self._things.kind(value)]
            if kind is int:
                self._seen(variable, "i64", value)
            for axis, length in enumerate(value.shape if type(kind) is Array else ()):
                self._seen(variable, f"n{axis}", length)
        return self._layout.inputs[variable]

    def _seen(self, variable: Variable, field: str, value: int | None) -> None:
        if self._layout.guesses.setdefault((variable, field), value) != value:
            self._layout.guesses[variable, field] = None

    def likely_size(self, array: Variable) -> int:
        guesses = self._layout.guesses
        return math.prod(guesses.get((array, f"n{axis}")) or 1 for axis in range(MAX_AXES))

    def possible(self, variable: Variable) -> list[Kind]:
        if variable in self.assumed:
            return [self.assumed[variable]]
        kinds = (self.kinds or {}).get(variable, _UNTOUCHED)
        if _ENTRY in kinds:
            kinds = kinds.union(self._at_entry(variable)) - _UNTOUCHED
        return sorted(kinds, key=self._code.tag)

    def read(self, variable: Variable, name: str = "a variable") -> Value:
        code, kinds = self._code, self.possible(variable)
        if not (present := [kind for kind in kinds if kind != ABSENT]):
            raise UnfitError(f"only Python can look up {name}")
        if present != kinds:
            code.leave_if(f"{self.field(variable, 'tag')} == {code.tag(ABSENT)}", "it has no value")
        if all(map(is_number, present)):
            for cls in present:
                code.type(NUMBERS[cls])
            forms = {cls: self.field(variable, c_type(NUMBERS[cls])) for cls in present}
            if len(set(forms.values())) > 1:
                self.mixed[variable] = None
            return Number(forms, self.field(variable, "tag"))
        if len(present) > 1:
            raise SplitError(variable, present)
        if type(kind := present[0]) is Group:
            return Parts(kind.cls, tuple(self.read(Part(variable, n)) for n in range(kind.size)))
        if type(kind) is not Array:
            return kind  # type: ignore[no-any-return]
        data, root, serial, *rest = (self.field(variable, x) for x in fields_of(kind))
        rank = len(kind.ones)
        shape = tuple("1" if is_one else n for is_one, n in zip(kind.ones, rest, strict=False))
        if kind.is_dense and not kind.ones[-1]:
            rest[-1] = str(kind.dtype.itemsize)
        elif kind.is_turned:
            rest[-2] = str(kind.dtype.itemsize)
        return View(kind.dtype, data, shape, tuple(rest[rank:]), root, serial, kind.is_writable)

    def prepared(self, value: Value) -> Value:
        """A value that can be written without fail, and that no write changes."""
        code = self._code
        if isinstance(value, Number):
            lets = {text: NUMBERS[cls] for cls, text in value.forms.items()}
            names = {
                text: code.let(dtype, text) if constant(text) is None else text
                for text, dtype in lets.items()
            }
            tag = code.let("int", value.tag) if len(value.forms) > 1 else ""
            return Number({cls: names[text] for cls, text in value.forms.items()}, tag)
        if isinstance(value, Parts):
            # Python never sees the lists of a helper that it can only run from its start.
            is_unseen = value.cls is list and code.last_foreign and code.keeps_lists
            if value.cls not in (tuple, range, slice, Zipped) and not is_unseen:
                raise UnfitError(f"it keeps {described(value)}")
            return Parts(value.cls, tuple(map(self.prepared, value.items)))
        if not isinstance(value, View | Map):
            return value
        x = elementwise.stored(code, value)
        shape, strides = (tuple(code.let("i64", n) for n in some) for some in (x.shape, x.strides))
        root, serial = code.let("i64", x.root), code.let("i64", x.serial or "--serial")
        data = code.let("char *", x.data)
        self._sources.setdefault(root, set()).add(x.root)
        return replace(x, data=data, shape=shape, strides=strides, root=root, serial=serial)

    def write(self, variable: Variable, value: Value) -> None:
        code, root = self._code, _root(variable)
        is_kept = not isinstance(root, Local) or root.is_kept
        fields: dict[str, str] = {}
        kinds: list[Kind] = [value]
        if isinstance(value, Number):
            kinds = list(value.forms)
            fields = {code.type(NUMBERS[cls]): text for cls, text in value.forms.items()}
        elif isinstance(value, View):
            kinds, texts = [value.kind], (*value.shape, *value.strides)
            texts = value.data, value.root, value.serial, *texts
            self._sources.setdefault(self.field(variable, "root"), set()).add(value.root)
            fields = dict(zip(fields_of(value.kind), texts, strict=True))
        elif isinstance(value, Parts):
            kinds = [Group(value.cls, len(value.items))]
            for number, part in enumerate(value.items):
                self.write(Part(variable, number), part)
        tag = str(code.tag(kinds[0]))
        if (self.kinds or {}).get(variable) != frozenset(kinds) or len(kinds) > 1:
            fields["tag"] = numbers.tag_of(code, value) if isinstance(value, Number) else tag
        for field, text in fields.items():
            name, place = self.field(variable, field), ""
            # The parts of a group that was given may never have been fetched.
            if field == "root" or (field == "tag" and self.was_a_group(variable)):
                place = f"{self._place(variable, field)} = "
            elif is_kept:
                self._kept[variable, field] = None
            self._seen(variable, field, code.guess(text))
            self.written[name] = Written(variable, _type(field), place)
            marks = code.strip.assigning(name, text) if code.strip else ""
            code.add(f"{marks if code.batch else place}{name} = {text};")
        if is_kept:
            self._layout.outputs[variable] = None
        self.assumed.pop(variable, None)
        if self.kinds is not None:
            self.kinds[variable] = frozenset(kinds)

    def _behind(self, roots: set[str]) -> set[str]:
        while more := {x for root in roots for x in self._sources.get(root, ())} - roots:
            roots = roots | more
        return roots

    def inputs_behind(self, roots: set[str]) -> list[Variable]:
        """The inputs whose memory arrays with these roots may have."""
        roots = self._behind(roots)
        return [x for x in self._layout.inputs if self._declared.get((x, "root")) in roots]

    def lone_arrays(self) -> list[Variable]:
        """The inputs that share no memory with the others, nor come to through an assignment."""
        layout = self._layout
        arrays = {x: self._given[x] for x in layout.inputs if (x, "data") in self._declared}
        moved = self.inputs_behind({self.field(x, "root") for x in arrays if x in layout.outputs})
        lone = [x for x in arrays if x not in moved and type(layout.inputs[x][0]) is Array]
        return [x for x in lone if not overlaps(x, self._given, layout.inputs)]

    def was_a_group(self, variable: Variable) -> bool:
        return any(type(kind) is Group for kind in self._layout.inputs.get(variable, ()))

    def forget(self, variable: Variable) -> None:
        """Nothing reads it again before it is written."""
        for kind in (self.kinds or {}).pop(variable, ()):
            for number in range(kind.size if type(kind) is Group else 0):
                self.forget(Part(variable, number))

    def drop(self, variable: Variable) -> None:
        """The same for one that Python has no more use for, so that it needs no register."""
        for owner, field in self._kept:
            if owner == variable or (type(owner) is Part and _root(owner) == variable):
                name = self.field(owner, field)
                marks = self._code.strip.assigning(name, "0") if self._code.strip else ""
                self.written[name] = Written(owner, _type(field), "")
                self._code.add(f"{marks}{name} = ({_type(field)}){{0}};")
        self.forget(variable)

    def _place(self, variable: Variable, field: str) -> str:
        word = self._layout.word(variable, field)
        # `block_for` reads the roots, and so they do not go through the restricted pointer.
        return f"AT({_type(field)}, {'(i64 *)head' if field == 'root' else 'state'} + {word})"

    def widened(self, head: Kinds) -> bool:
        """Let the unit be entered with what its own turns leave, and say if that is new."""
        is_new = any(field == "tag" and self.was_a_group(x) for x, field in self._kept)
        for variable, allowed in self._layout.inputs.items():
            for kind in sorted(head.get(variable, _UNTOUCHED) - _UNTOUCHED, key=self._code.tag):
                if kind not in allowed and (is_number(kind) or type(kind) is Array):
                    allowed.append(kind)
                    is_new = True
        return is_new

    def leaving(self) -> list[str]:
        """What every exit ends with."""
        return [f"{self._place(*key)} = {self.field(*key)};" for key in self._kept]

    def declarations(self, lone: list[Variable]) -> list[str]:
        """The data of the `lone` arrays are parameters."""
        lines = []
        for variable in self._layout.outputs:  # An exit hands back even what is not assigned.
            for kind in self._layout.inputs.get(variable, ()):
                for field in fields_of(kind):
                    self._layout.word(variable, field)
        for (variable, field), name in self._declared.items():
            kinds, start = self._layout.inputs.get(variable, []), "{0}"
            if field == "tag" and len(kinds) == 1:
                start = str(self._code.tag(kinds[0]))
            elif field == "tag" and kinds:
                start = self._place(variable, "entry")
            elif field == "data" and variable in lone:
                start = f"lone{lone.index(variable)}"
            elif any(field in fields_of(kind) for kind in kinds):
                start = self._place(variable, field)
            lines.append(f"{_type(field)} {name} = {start};")
        return [*lines, *self._holders()]

    def _holders(self) -> Iterator[str]:
        """For each site, where in the state a variable may refer to one of its blocks."""
        behind = {
            word: self._behind({self._declared.get(key, "")})
            for key, word in self._layout.words.items()
            if key[1] == "root"
        }
        for site, root in self._code.blocks.items():
            words = "".join(f"{word}, " for word, roots in behind.items() if root in roots)
            yield f"static const int roots{site}[] = {{{words}0}};"


def overlaps(variable: Variable, values: dict[Variable, Any], others: Iterable[Variable]) -> bool:
    x, rest = values[variable], (values[other] for other in others if other != variable)
    return any(type(y) is np.ndarray and np.may_share_memory(x, y) for y in rest)


def _root(variable: Variable) -> Variable:
    return _root(variable.whole) if isinstance(variable, Part) else variable


def _type(field: str) -> str:
    if field == "data":
        return "char *"
    if field == "tag":  # GCC would keep the flag of an overflow to stand for a 1 of its type.
        return "u32"
    return field if field[0] in "biufc" and field[1:].isdigit() else "i64"
