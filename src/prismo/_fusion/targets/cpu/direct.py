"""A graph, carried out by NumPy as it was recorded. That needs no plan."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from ...ir import nodes
from ...ir.graph import Graph, Write
from ...ir.maps import COUNTER, Access, Move, moved
from ...ir.nodes import Node
from ...ir.operations import Errors
from ...plan.regions import Aliasing
from ..base import Launch, Listing
from .interpreter import (
    Instruction,
    Noted,
    execute,
    function_for,
    gathered,
    reduced,
    view,
    with_output,
)

_ARRAYS, _SCALARS = 0, 1
"""The first places in the list of values hold what a run is given."""


class Direct(Launch):
    def __init__(self, graph: Graph, wanted: Sequence[Node], aliasing: Aliasing) -> None:
        self._instructions = _Translation(graph, wanted, aliasing).instructions()

    def run(self, arrays: list[Any], addresses: list[int], scalars: list[bytes]) -> Errors:
        with (noted := Noted()).errors():
            execute(self._instructions, [arrays, scalars, *[None] * len(self._instructions)])
        return noted.bits

    def listing(self) -> Iterable[Listing]:
        return ()


class _Translation:
    """Each instruction puts its value in a new place."""

    def __init__(self, graph: Graph, wanted: Sequence[Node], aliasing: Aliasing) -> None:
        self._spaces = [space for space, _ in aliasing]
        self._results: dict[Node, list[int]] = {}
        for slot, node in enumerate(wanted, len(graph.buffers)):
            self._results.setdefault(node, []).append(slot)
        waiting = [*wanted, *graph.fallible(), *(write.value for write in graph.writes)]
        needed = set(waiting)
        for node in waiting:
            waiting += (new := set(_needs(node)) - needed)
            needed |= new
        timed: list[tuple[tuple[int, int, int], Node | Write]]
        timed = [((node.time, 0, node.serial), node) for node in needed]
        timed += [((time, 1, 0), write) for time, write in enumerate(graph.writes)]
        self._steps = [step for _, step in sorted(timed, key=itemgetter(0))]
        self._last_use = {x: n for n, step in enumerate(self._steps) for x in _needs(step)}
        self._calls: list[tuple[Callable[..., Any], tuple[int, ...]]] = []
        self._places: dict[Node, int] = {}
        self._views: dict[Hashable, int] = {}
        self._own: set[Node] = set()
        """The values whose memory nothing else refers to."""
        self._borrowed: dict[Node, int] = {}
        """The values that are views of a buffer, each with its space."""

    def instructions(self) -> list[Instruction]:
        is_written = False
        for turn, step in enumerate(self._steps):
            if not isinstance(step, Write):
                is_written = self._compute(turn, step)
            elif is_written:
                is_written = False
            else:
                self._save(step.target, turn)
                self._add(_store, self._view(step.target), self._places[step.value])
        last_use = {x: n for n, (_, args) in enumerate(self._calls, 2) for x in args}
        return [
            Instruction(n, f, args, tuple([x for x in (*args, n) if last_use.get(x, n) == n]))
            for n, (f, args) in enumerate(self._calls, 2)
        ]

    def _add(self, function: Callable[..., Any], *args: int) -> int:
        self._calls.append((function, args))
        return len(self._calls) + 1

    def _view(self, access: Access) -> int:
        """The turns of a loop share theirs. A counter takes memory, and so is not kept."""
        if access.slot == COUNTER:
            return self._add(partial(view, access), _ARRAYS)
        key = access.slot, access.dtype, access.shape, access.strides, access.offset
        if key not in self._views:
            self._views[key] = self._add(partial(view, access), _ARRAYS)
        return self._views[key]

    def _save(self, target: Access, turn: int) -> None:
        """Copy what a write could change, if it is needed from this turn on."""
        for node, space in list(self._borrowed.items()):
            if self._last_use.get(node, -1) < turn:
                del self._borrowed[node]
            elif space == self._spaces[target.slot]:
                self._places[node] = self._add(np.array, self._places[node])
                del self._borrowed[node]

    def _compute(self, turn: int, node: Node) -> bool:
        """The result is whether that has also done the write that comes next."""
        slots, is_written = list(self._results.get(node, ())), False
        if not isinstance(node, nodes.Apply):
            place = self._other(node)
        else:
            function = function_for(node.name, node.dtype, tuple([x.dtype for x in node.args]))
            shapes = [x.shape for x in node.args]
            is_whole = node.shape in shapes or np.broadcast_shapes(*shapes) == node.shape
            home, is_own = list[int](), is_whole and bool(node.shape)
            if is_own and isinstance(function, np.ufunc):
                if slots:
                    home, is_own = [self._add(itemgetter(slots.pop()), _ARRAYS)], False
                elif (target := self._written_at_once(turn, node)) is not None:
                    self._save(target, turn + 1)
                    home, is_own, is_written = [self._view(target)], False, True
                else:
                    home = [self._places[x] for x in node.args if self._is_spare(x, node, turn)]
                function = with_output(function) if home else function
            place = self._add(function, *map(self._places.__getitem__, node.args), *home[:1])
            if not is_whole:
                place = self._add(partial(np.broadcast_to, shape=node.shape), place)
            if is_own:
                self._own.add(node)
        self._places[node] = place
        for slot in slots:
            self._add(_store, self._add(itemgetter(slot), _ARRAYS), place)
        return is_written

    def _written_at_once(self, turn: int, node: Node) -> Access | None:
        """Where it goes, if its only use is the very next step."""
        if self._last_use.get(node) != turn + 1 or not isinstance(
            x := self._steps[turn + 1], Write
        ):
            return None
        return x.target if (x.target.shape, x.target.dtype) == (node.shape, node.dtype) else None

    def _is_spare(self, arg: Node, node: Node, turn: int) -> bool:
        if arg not in self._own or self._last_use[arg] != turn:
            return False
        return arg.shape == node.shape and arg.dtype == node.dtype and arg.order == node.order

    def _other(self, node: Node) -> int:
        args = [self._places[x] for x in _needs(node)]
        match node:
            case nodes.Gather():
                return self._add(gathered, self._view(node.access), *args)
            case nodes.Read():
                if node.access.slot != COUNTER:
                    self._borrowed[node] = self._spaces[node.access.slot]
                return self._view(node.access)
            case nodes.Scalar():
                return self._add(partial(_scalar, node), _SCALARS)
            case nodes.Zeros():
                return self._add(partial(np.broadcast_to, node.dtype.type(), node.shape))
            case nodes.Choice():
                self._own.add(node)
                return self._add(partial(_joined, node.counter.strides.index(1)), *args)
            case nodes.Reduce():
                return self._add(partial(_reduced, node), *args)
            case nodes.Cast() if node.dtype != node.args[0].dtype:
                place = self._add(function_for("astype", node.dtype, ()), *args)
            case _:  # It is the same memory.
                place, whole = args[0], node.args[0]
                self._own.discard(whole)
                if whole in self._borrowed:
                    self._borrowed[node] = self._borrowed[whole]
        if isinstance(node, nodes.View) and node.move is not None:
            is_placed = node.move.kind == "extend"  # Only a choice takes it, and as it was.
            return place if is_placed else self._add(partial(_moved, node), place)
        if node.shape != node.args[0].shape:
            return self._add(partial(np.broadcast_to, shape=node.shape), place)
        return place


def _needs(step: Node | Write) -> tuple[Node, ...]:
    if isinstance(step, Write):
        return (step.value,)
    if isinstance(step, nodes.Reduce) and step.reduction.selects:
        return step.args[0].args
    return step.args[1:] if isinstance(step, nodes.Choice) else step.args


def _store(target: Any, value: Any) -> None:
    target[...] = value


def _scalar(node: nodes.Scalar, scalars: list[bytes]) -> Any:
    source = node.source
    return np.ndarray((), node.dtype, source if isinstance(source, bytes) else scalars[source])


def _joined(axis: int, *parts: Any) -> Any:
    return np.concatenate(parts, axis)


def _reduced(node: nodes.Reduce, *args: Any) -> Any:
    return np.asarray(reduced(node.reduction, *args)).reshape(node.shape)


def _moved(node: nodes.View, whole: Any) -> Any:
    move: Move = node.move  # type: ignore[assignment]
    whole = np.asarray(whole)
    return whole.reshape(node.shape) if move.kind == "reshape" else moved(whole, move)
