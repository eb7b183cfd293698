"""Where a unit's values lie in its state, in a form that is quick to go through at each entry."""

from __future__ import annotations

import struct
from typing import Any, NamedTuple

from . import inputs
from .inputs import Location, Variable
from .kinds import NUMBERS, Array, Kind, is_number
from .variables import Layout, fields_of

_FORMATS = {
    cls: struct.Struct({"F": "ff", "D": "dd"}.get(dtype.char, dtype.char))
    for cls, dtype in NUMBERS.items()
}


class Fields(NamedTuple):
    """The words of one variable that has one kind. One that it lacks is 0."""

    kind: Kind
    words: tuple[int, ...]
    format: Any
    """That of a number."""


class Words:
    def __init__(self, layout: Layout) -> None:
        self._layout, self._kinds = layout, [None, *layout.tags]
        self.inputs = [
            (
                layout.words.get((variable, "entry")),
                {
                    kind: (layout.tags.get(kind, 0), self._fields(variable, kind))
                    for kind in allowed
                },
            )
            for variable, allowed in layout.inputs.items()
        ]
        """For each, the word for its tag if it needs one, and that tag and its fields by kind."""
        self.stored = [
            (variable, layout.words[variable, "tag"])
            for variable in layout.outputs
            if type(variable) is Location and (variable, "tag") in layout.words
        ]
        """What it may assign outside its helpers, and the word for the tag of each."""
        self.shares = any(map(inputs.is_shared, layout.outputs))
        """Whether it may assign what other code can see."""
        self._left: dict[tuple[int, int], Fields] = {}

    def _fields(self, variable: Variable, kind: Kind) -> Fields:
        names = fields_of(kind) if is_number(kind) or type(kind) is Array else ()
        words = tuple(self._layout.words.get((variable, name), 0) for name in names)
        return Fields(kind, words, _FORMATS[kind] if is_number(kind) else None)

    def left(self, variable: Variable, word: int, tag: int) -> Fields:
        """Those of a variable that has been left with this tag, in this word."""
        if (found := self._left.get((word, tag))) is None:
            found = self._left[word, tag] = self._fields(variable, self._kinds[tag])
        return found
