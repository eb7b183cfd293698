"""Cutting axes of unknown length at the same places, while they are computed.

Each new block ends where the shortest array's does, and the others carry their surplus on. So
blocks that already agree, as under one mask, stay as they are, and none waits for a later one.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

from . import _blocks
from ._blocks import Array, Index, along, key, replaced

Place = tuple[int, int]  # The number of an array, and one of its axes.


def paired(arrays: Sequence[Array], places: Sequence[Place]) -> list[Array]:
    """The arrays with these axes in blocks of the same lengths. Their totals must be equal."""
    found, steps = list(arrays), _steps([(arrays[n], axis) for n, axis in places])
    for n, axis in places:
        found[n] = _recut(found[n], axis, steps)
    return found


def _steps(operands: Sequence[tuple[Array, int]]) -> Array:
    """A block for each new one, with its length and how far each array has then come."""
    count = max(x.numblocks[axis] for x, axis in operands)
    name = _blocks.name_for("steps", [(x.name, axis) for x, axis in operands])
    tasks: dict[Any, Any] = {}
    for i in range(count):
        lengths: list[Any] = [0] * len(operands)
        for n, (x, axis) in enumerate(operands):
            if i < x.numblocks[axis]:
                lengths[n] = f"length-{name}", n, i
                block = key(x, replaced((0,) * x.ndim, axis, i))
                tasks[lengths[n]] = partial(_blocks.extent, axis=axis), block
        tasks[name, i] = _step, (name, i - 1) if i else None, lengths, i == count - 1
    distinct = {x.name: x for x, _ in operands}.values()
    meta = _blocks.meta_like(operands[0][0], 1)
    return _blocks.from_tasks(name, tasks, [_blocks.unknown(count)], meta, *distinct)


def _step(before: Any, lengths: list[int], is_last: bool) -> tuple[int, Index]:
    starts = before[1] if before else (0,) * len(lengths)
    ends = tuple(start + length for start, length in zip(starts, lengths, strict=True))
    if is_last and len(set(ends)) > 1:
        raise ValueError(
            f"axes of unknown length turned out to have the lengths {ends}, which must be "
            "equal; to broadcast a length of 1, call compute_chunk_sizes() on its array first"
        )
    return min(ends) - min(starts), ends


def _recut(x: Array, axis: int, steps: Array) -> Array:
    name = _blocks.name_for("pair", x, axis, steps)
    chunks = replaced(x.chunks, axis, steps.chunks[0])
    tasks: dict[Any, Any] = {}
    for index in _blocks.grid(chunks):
        i = index[axis]
        surplus = (f"surplus-{name}", *replaced(index, axis, i - 1)) if i else None
        given = axis, surplus, key(x, index) if i < x.numblocks[axis] else None, key(steps, [i])
        tasks[name, *index] = _front, *given
        tasks[f"surplus-{name}", *index] = _surplus, *given
    return _blocks.from_tasks(name, tasks, chunks, x._meta, x, steps)


def _split(axis: int, surplus: Any, block: Any, step: tuple[int, Index]) -> tuple[Any, Any]:
    """Views of the pieces before the cut, and of those after it."""
    front: list[Any] = []
    back, wanted = [], step[0]
    for piece in [*(surplus or ()), *([] if block is None else [block])]:
        if wanted or not front:
            front.append(piece[along(axis, slice(wanted))])
        if piece.shape[axis] > wanted:
            back.append(piece[along(axis, slice(wanted, None))])
        wanted = max(wanted - piece.shape[axis], 0)
    return front, back


def _front(axis: int, *given: Any) -> Any:
    pieces, _ = _split(axis, *given)
    pieces = [piece for piece in pieces if piece.shape[axis]] or pieces
    return pieces[0] if len(pieces) == 1 else _blocks.concatenated(pieces, axis)


def _surplus(axis: int, *given: Any) -> Any:
    front, back = _split(axis, *given)
    # An array with no further blocks still gives empty ones. A view would keep its block alive.
    return back or [front[0][along(axis, slice(0))].copy()]
