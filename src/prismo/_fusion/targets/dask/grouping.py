"""Which layers are stored, and the program for each of those.

Slices are moved down to the loads. A value that is needed at two offsets or by two programs is
stored, so nothing is computed twice, and each step of a loop of stencils is one layer.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

from ... import costs
from .programs import (
    Apply,
    Box,
    Cast,
    Choose,
    Constant,
    Load,
    Placing,
    Program,
    Step,
    common,
    holds,
    hull,
)
from .reading import Elementwise, Meaning, Moving, Outline, Part, Reader, Reducing

_Use: TypeAlias = tuple[str, Placing]
"""A layer, as one program sees it."""


class _Member(NamedTuple):
    use: _Use
    meaning: Meaning
    operands: list[_Use | Constant]
    boxes: list[Box]
    """For one that moves elements, where each operand is taken."""


class Group:
    def __init__(self, name: str, is_exposed: bool) -> None:
        self.name, self.is_exposed = name, is_exposed
        """The second is whether its chunks have to be Dask's."""
        self.members: list[_Member] = []
        """Each before its operands."""
        self.loads: dict[_Use, Box] = {}
        self.choices = 0

    @property
    def sources(self) -> list[str]:
        return list(dict.fromkeys(name for name, _ in self.loads))

    @property
    def moves(self) -> bool:
        return any(type(member.meaning) is Moving for member in self.members)

    def program(self, reader: Reader) -> Program:
        sources = {name: n for n, name in enumerate(self.sources)}
        steps: list[Step] = [Load(sources[x], at, box) for (x, at), box in self.loads.items()]
        numbers = {use: n for n, use in enumerate(self.loads)}
        ending, last = None, self.name
        for use, meaning, operands, boxes in reversed(self.members):
            args = []
            for x in operands:
                if isinstance(x, Constant):
                    steps.append(x)
                args.append(len(steps) - 1 if isinstance(x, Constant) else numbers[x])
            result = args[-1]
            if isinstance(meaning, Reducing):
                ending, (last,) = meaning.ending, meaning.args
            elif isinstance(meaning, Moving):
                for box, arg in zip(boxes[-2::-1], args[-2::-1], strict=True):
                    steps.append(Choose(box, (arg, result), meaning.is_assignment))
                    result = len(steps) - 1
            else:
                if meaning.function is not None:
                    steps.append(Apply(meaning.function, tuple(args)))
                    result = len(steps) - 1
                if meaning.dtype is not None:
                    steps.append(Cast(meaning.dtype, (result,)))
                    result = len(steps) - 1
            numbers[use] = result
        dtypes = tuple(reader.outline(name).dtype for name in sources)
        return Program(tuple(steps[: result + 1]), dtypes, reader.outline(last).dtype, ending)


def grouped(
    order: list[str],
    needs: Mapping[str, set[str]],
    meanings: Mapping[str, Meaning],
    wanted: set[str],
    reader: Reader,
    layers: Mapping[str, Any],
) -> dict[str, Group | None]:
    """The layers that are still needed, each before its sources. With None, it stays Dask's."""
    stored: dict[str, Group | None] = {}
    exposed = set(wanted)
    uses: dict[str, dict[tuple[Group, Placing], Box]] = defaultdict(dict)
    for name in reversed(order):
        own, meaning = uses.pop(name, {}), meanings.get(name)
        if not own and name not in exposed:
            continue
        if meaning is None or name in exposed or _is_stored(meaning, own):
            for (group, placing), box in own.items():
                group.loads[name, placing] = box
            is_view = type(meaning) is Moving and not meaning.is_assignment
            if meaning is None or (is_view and name in exposed):
                stored[name] = None
                exposed |= needs[name]
                continue
            stored[name] = group = Group(name, name in exposed or type(meaning) is Reducing)
            box = reader.outline(name).box
            own = {(group, tuple((axis, 0) for axis in range(len(box)))): box}
        for (group, placing), box in own.items():
            group.members.append(member := _Member((name, placing), meaning, [], []))
            for operand, part in _operands(meaning, placing, box, name, reader):
                member.operands.append(operand)
                member.boxes.append(part)
                if not isinstance(operand, Constant):
                    earlier = uses[operand[0]].get((group, operand[1]), part)
                    uses[operand[0]][group, operand[1]] = hull(earlier, part)
            group.choices += len(member.boxes) - 1 if type(meaning) is Moving else 0
        for x in needs[name]:
            # A smaller operand would be computed again for each block that it is broadcast to.
            is_unlike = type(meaning) is not Moving and (
                reader.outline(x).chunks != reader.outline(name).chunks
            )
            if is_unlike or (layers[x].annotations or {}) != (layers[name].annotations or {}):
                exposed.add(x)
    for name, own in uses.items():  # What the function was given.
        for (group, placing), box in own.items():
            group.loads[name, placing] = box
    return stored


def _is_stored(meaning: Meaning, uses: dict[tuple[Group, Placing], Box]) -> bool:
    if not isinstance(meaning, Moving):
        return len(uses) > 1 or type(meaning) is Reducing
    if len(meaning.parts) == 1:
        return False
    is_crowded = any(group.choices >= costs.TILE_CHOICES for group, _ in uses)
    return is_crowded or len(uses) > (1 if meaning.is_assignment else 2)


def _operands(
    meaning: Meaning, placing: Placing, box: Box, name: str, reader: Reader
) -> Iterator[tuple[_Use | Constant, Box]]:
    """Each operand that is needed, and for what part of the result."""
    if isinstance(meaning, Elementwise | Reducing):
        own = reader.outline(name)
        for x in meaning.args:
            if isinstance(x, Constant):
                yield x, box
            else:
                yield (x, _broadcast(reader.outline(x), own, placing)), box
        return
    for part in meaning.parts:
        if (inside := _inside(part, placing, box)) is not None:
            moved = [(None, 0) if axis is None else placing[axis] for axis, _ in part.placing]
            pairs = zip(moved, part.placing, strict=True)
            yield (part.name, tuple((axis, m + n) for (axis, m), (_, n) in pairs)), inside
            if holds(inside, box):
                return


def _broadcast(operand: Outline, result: Outline, placing: Placing) -> Placing:
    start = len(placing) - len(operand.chunks)
    axes = zip(operand.chunks, result.chunks[start:], placing[start:], strict=True)
    return tuple(place if own == wanted else (None, 0) for own, wanted, place in axes)


def _inside(part: Part, placing: Placing, box: Box) -> Box | None:
    """What of the result's box lies in a part."""
    own = list(box)
    for (axis, offset), (start, stop) in zip(placing, part.box, strict=True):
        if axis is not None:
            own[axis] = start - offset, stop - offset
        elif not start <= offset < stop:
            return None
    return common(tuple(own), box)
