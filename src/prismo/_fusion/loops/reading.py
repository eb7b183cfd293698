"""Fetching a unit's inputs and finding their kinds, which is most of what an entry costs."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import inputs
from .inputs import Location, Part, Variable
from .kinds import MISSING, Array, Fixed, Kind, Things, is_number
from .pieces import Frame

_OF_RANGE = "start", "stop", "step"


class Reader:
    def __init__(self, wanted: dict[Variable, list[Kind]]) -> None:
        self._steps = [
            (
                x,
                x.key if type(x) is Location and x[:2] == (inputs.variable, 0) else None,
                allowed,
                {kind for kind in allowed if is_number(kind)},
                allowed[0] if type(allowed[0]) is Fixed else None,
            )
            for x, allowed in wanted.items()
        ]
        self._arrays: dict[Variable, tuple[Any, Any, Array]] = {}
        """The dtype, form and kind of the array that each has last been."""

    def read(
        self, things: Things, values: dict[Variable, Any], kinds: list[Kind]
    ) -> tuple[bool, bool]:
        """Whether the unit takes these kinds; and would do so, but for the classes of numbers."""
        frame, fits = things.objects[0], True
        cells = frame.cells if type(frame) is Frame else None
        for x, name, allowed, numbers, fixed in self._steps:
            if name is not None and cells is not None:
                try:
                    value = cells[name].cell_contents
                except ValueError:
                    value = MISSING
            elif type(x) is Part and type(whole := values.get(x.whole)) is range and x.number < 3:
                value = getattr(whole, _OF_RANGE[x.number])
            else:
                value = inputs.fetched(x, things, values)
            values[x], cls = value, type(value)
            if cls in numbers and (cls is not int or -(1 << 63) <= value < 1 << 63):
                kinds.append(cls)
            elif fixed is not None and value is fixed.value:
                kinds.append(fixed)
            else:
                kind = self._of_array(x, value, things) if cls is np.ndarray else things.kind(value)
                kinds.append(kind)
                if kind not in allowed:
                    if not (is_number(kind) and is_number(allowed[0])):
                        return False, False
                    fits = False
        return fits, True

    def _of_array(self, x: Variable, array: Any, things: Things) -> Kind:
        form = array.shape, array.strides, array.flags.num
        if (last := self._arrays.get(x)) and last[0] is array.dtype and last[1] == form:
            return last[2]
        if type(kind := things.kind(array)) is Array:
            self._arrays[x] = array.dtype, form, kind
        return kind
