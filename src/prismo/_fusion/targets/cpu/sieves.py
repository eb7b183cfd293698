"""Finding the bounds between which masks keep one array, for the sieve of `selections.c`."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from ... import costs
from ...ir.maps import COUNTER
from ...plan.kernels import INPUTS, Program
from .records import Record

_MAX_STREAMS = 6
_SINGLE = "scalar", "uniform"
_DIRECTIONS = {"less": [1], "less_equal": [1], "greater": [-1], "greater_equal": [-1]}
_DIRECTIONS["equal"] = [1, -1]


class _Bounds(NamedTuple):
    """A load's number among the inputs, and two places as `selections.c` takes them."""

    key: int
    low: int
    high: int


def words(selections: list[Record]) -> list[int]:
    """The record of a sieve for these; none if they cannot have one."""
    if len(selections) < costs.SIEVED:
        return []
    found, keys, streams = [], set(), set()
    for record in selections:
        program, layout = record.kernel.program, record.layout
        if (bounds := _bounds(program)) is None:
            return []
        names = [step.name for step in program.steps if step.name in INPUTS] + ["load"]
        for number, region in enumerate(layout.regions[: record.reads]):
            if names[number] == "load":
                if region.space == COUNTER or not _is_contiguous(record, number):
                    return []
                streams.add((region.space, region.start, region.dtype.itemsize))
        key, skipped = layout.regions[bounds.key], len(record.code.heading)
        keys.add((key.space, key.start, key.dtype))
        found += [bounds.key, *(place + skipped * (place >= 0) for place in bounds[1:])]
    if len(keys) > 1 or len(streams) > _MAX_STREAMS:
        return []
    return [key.dtype.itemsize, key.dtype.kind == "f", *found]


def _is_contiguous(record: Record, number: int) -> bool:
    layout = record.layout
    step = layout.regions[number].dtype.itemsize
    for length, steps in zip(layout.shape[::-1], layout.steps[::-1], strict=True):
        if steps[number] != step:
            return False
        step *= length
    return True


@lru_cache(maxsize=256)
def _bounds(program: Program) -> _Bounds | None:
    """None too if it can meet an error, which might be in an element that does not pass."""
    steps = program.steps
    if any(map(program.errors, range(len(steps)))):
        return None
    pairs = list(_ordered_pairs(program, program.results[-1]))
    inputs = [n for n, step in enumerate(steps) if step.name in INPUTS]

    def place(n: int) -> int:
        if steps[n].name == "uniform":
            return ~inputs.index(n)
        return sum(step.dtype.itemsize for step in steps[:n] if step.name == "scalar")

    for low, key in pairs:
        name, dtype, _ = steps[key]
        if name == "load" and dtype.kind in "if" and dtype.itemsize >= 4:
            for high in [b for a, b in pairs if a == key]:
                if all(steps[n].name in _SINGLE and steps[n].dtype == dtype for n in (low, high)):
                    return _Bounds(inputs.index(key), place(low), place(high))
    return None


def _ordered_pairs(program: Program, mask: int) -> Iterator[tuple[int, ...]]:
    """Steps of which the first is at most the second, wherever the mask is true."""
    waiting = [mask]
    for n in waiting:
        name, _, args = program.steps[n]
        if name in ("bitwise_and", "logical_and"):
            waiting += [arg for arg in args if arg not in waiting]
        for direction in _DIRECTIONS.get(name, ()):
            yield args[::direction]
