"""A program's run on the chunks of one task. It never writes to them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, product
from typing import Any

import numpy as np
from dask.array.core import concatenate3

from .machine import EAGER, Machine, is_plain
from .programs import (
    Apply,
    Box,
    Cast,
    Choose,
    Constant,
    Load,
    Program,
    Step,
    Tile,
    common,
    holds,
    lengths,
    slices,
)
from .reducing import reduced


@dataclass(frozen=True, eq=False)
class Work:
    """A task's function.

    With no tile, its other arguments are the sources' blocks. For a variance, a last one may be the
    chunk's part of the mean.
    """

    program: Program

    def __call__(self, tile: Tile | None, *chunks: Any) -> Any:
        return self.done(EAGER, 0, tile, chunks)

    def done(self, machine: Machine, floor: int, tile: Tile | None, chunks: Sequence[Any]) -> Any:
        """Parts with fewer elements than `floor` are not worth the machine."""
        values = [
            _value(machine, self.program.steps, (), lambda load: chunks[load.source])
            if tile is None
            else _Tiled(self.program, tile, chunks).value(machine, floor)
        ]
        # With no other reference to it, a value that is only reduced needs no memory.
        if self.program.ending is None:
            return machine.real(values.pop())
        further = chunks[len(self.program.sources) :] if tile is None else ()
        return reduced(machine, self.program.ending, values.pop(), further[0] if further else None)


def _value(
    machine: Machine,
    steps: Sequence[Step],
    box: Box,
    read: Callable[[Load], Any],
    is_wary: bool = False,
) -> Any:
    """The result within a box that no choice divides.

    If it `is_wary` of declared dtypes, what an assignment replaces is computed too, for its dtype.
    """
    needs: dict[int, tuple[int, ...]] = {}
    last_use = {len(steps) - 1: len(steps)}
    for n in reversed(range(len(steps))):
        if n in last_use:
            if type(step := steps[n]) is Choose:
                is_first = holds(step.box, box)
                needs_both = is_first and is_wary and step.is_assignment
                needs[n] = step.args if needs_both else (step.args[not is_first],)
            else:
                needs[n] = getattr(step, "args", ())
            for arg in needs[n]:
                last_use.setdefault(arg, n)
    values: dict[int, Any] = {}
    for n, args in reversed(needs.items()):
        values[n] = _step(machine, steps[n], [values[arg] for arg in args], read)
        for arg in args:
            if last_use[arg] == n:
                values.pop(arg, None)
    return values.popitem()[1]


def _step(machine: Machine, step: Step, args: list[Any], read: Callable[[Load], Any]) -> Any:
    match step:
        case Apply():
            return machine.call(step.function, *args)
        case Load():
            return read(step)
        case Constant():
            return step.value
        case Cast() if getattr(machine.example(args[0]), "dtype", step.dtype) != step.dtype:
            return machine.cast(args[0], step.dtype)
        case Choose() if len(args) == 2:
            return args[0].astype(args[1].dtype)
    return args[0]


class _Tiled:
    """A tile is cut wherever a load passes from one piece to the next, so no halo is copied in."""

    def __init__(self, program: Program, tile: Tile, chunks: Sequence[Any]) -> None:
        self._program, self._box, self._chunks = program, tile.box, chunks
        self._pieces: list[list[tuple[Box, Any]]] = [[] for _ in program.sources]
        for (source, box), chunk in zip(tile.pieces, chunks, strict=True):
            self._pieces[source].append((box, chunk))

    def value(self, machine: Machine, floor: int) -> Any:
        spans, shape, dtype = self._spans(), lengths(self._box), self._program.dtype
        if not self._is_as_declared():
            return self._joined(spans)
        # The thin parts come first, so that they meet no pending write.
        boxes = sorted(product(*spans), key=_size)
        out = None
        for box in boxes:
            worker = machine if _size(box) >= floor else EAGER
            value = _value(worker, self._program.steps, box, partial(self._read, box))
            like = worker.example(value)
            if len(boxes) == 1 and like.shape == shape:
                return value
            if like.dtype != dtype:  # `map_blocks` has been told another.
                return self._joined(spans)
            if out is None:
                out = machine.empty(max(self._chunks, key=_precedence), shape, dtype)
            worker.assign(out, slices(box, self._box), value)
            del value, like
        return out

    def _spans(self) -> list[list[tuple[int, int]]]:
        cuts = [set(span) for span in self._box]
        for step in self._program.steps:
            if not (isinstance(step, Load | Choose) and (box := common(step.box, self._box))):
                continue
            for found, span in zip(cuts, box, strict=True):
                found.update(span)
            if type(step) is Load and len(pieces := self._pieces[step.source]) > 1:
                reach = step.reach(box)
                for part in filter(None, (common(reach, piece) for piece, _ in pieces)):
                    for (axis, offset), (start, _) in zip(step.placing, part, strict=True):
                        if axis is not None:
                            cuts[axis].add(start - offset)
        return [list(pairwise(sorted(found))) for found in cuts]

    def _read(self, box: Box, load: Load) -> Any:
        reach = load.reach(box)
        piece, chunk = next(x for x in self._pieces[load.source] if holds(x[0], reach))
        view = chunk if piece == reach else chunk[slices(reach, piece)]
        followed = [axis for axis, _ in load.placing]
        if not followed or followed == list(range(len(box))):
            return view
        sizes = dict(zip(followed, view.shape, strict=True))
        return view.reshape([sizes.get(axis, 1) for axis in range(len(box))])

    def _is_as_declared(self) -> bool:
        """Dask does not check a chunk against its array's class, dtype and lengths."""
        return all(
            (is_plain(chunk) or isinstance(chunk, np.generic))
            and (chunk.dtype, chunk.shape) == (dtype, lengths(box))
            for pieces, dtype in zip(self._pieces, self._program.sources, strict=True)
            for box, chunk in pieces
        )

    def _joined(self, spans: list[list[tuple[int, int]]]) -> Any:
        parts = [self._spread(box) for box in product(*spans)]
        dtype = np.result_type(*{part.dtype for part in parts})
        parts = [part if part.dtype == dtype else part.astype(dtype) for part in parts]
        for count in map(len, reversed(spans)):
            parts = [parts[at : at + count] for at in range(0, len(parts), count)]
        return concatenate3(parts[0])

    def _spread(self, box: Box) -> Any:
        """A part, repeated along the axes that it does not vary on. `broadcast_to` drops masks."""
        steps, followed = self._program.steps, set[int | None]()

        def read(load: Load) -> Any:
            followed.update(axis for axis, _ in load.placing)
            return self._read(box, load)

        value = _value(EAGER, steps, box, read)
        if any(type(step) is Choose and step.is_assignment for step in steps):
            value = _value(EAGER, steps, box, partial(self._read, box), is_wary=True)
        if not np.ndim(value):
            value = np.asanyarray(value).reshape((1,) * len(box))
        for axis, length in enumerate(lengths(box)):
            if axis not in followed and length > 1:
                value = value.repeat(length, axis)
        return value


def _size(box: Box) -> int:
    return math.prod(lengths(box))


def _precedence(chunk: Any) -> bool:
    return not isinstance(chunk, np.ndarray | np.generic)
