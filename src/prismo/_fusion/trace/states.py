"""Adding states to the tree. This is the slow path, which each sequence takes once."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any

from ..ir.graph import Graph, Node
from ..ir.maps import Access
from ..targets.base import Target
from . import costs
from .step import Break, Retry, Step
from .tree import TREE, Check, State

# Pending work is run when this much has piled up, which bounds the time to plan. The first limit
# waits for a moment at which no value is half computed, since that would need storing.
_EASY_WRITES, _MAX_WRITES, _MAX_BUFFERS, _MAX_NODES = 18, 48, 512, 2048


def entered(state: State, key: Hashable, target: Target, array: Any) -> State:
    """The state after taking in an array."""
    graph = state.graph.copy() if state.graph.buffers else Graph(target.keeps_layout)
    new = State(graph, state.operations, state.steps + 1, state.work)
    new.access, new.is_ripe = graph.buffer(target.form(array)), state.is_ripe
    return _linked(state, key, new)


def applied(state: State, key: tuple[Any, ...], target: Target) -> State:
    """The state after an operation. The key is its rule, its parameters and its operands."""
    rule, params, *operands = key
    step = Step(target, graph := state.graph.copy(), tuple(operands))
    new = State(graph, state.operations + rule.counts, state.steps + 1, state.work)
    try:
        new.node = node = rule.build(step, params)
    except (Break, Retry) as stop:
        new.check = _raising(stop)
        return _linked(state, key, new)
    if rule.counts:
        out = operands[0] if node is None else node
        arrays = [
            _shape_and_steps(x) for x in (*operands[rule.writes :], out) if not isinstance(x, type)
        ]
        new.work += costs.eager(target.call_cost, out.shape, arrays)
    new.scalars = tuple(step.scalars)
    new.check = _checking_length(step.check) if step.is_long else step.check
    new.is_ripe = len(graph.writes) >= _EASY_WRITES or is_full(graph)
    return _linked(state, key, new)


def is_full(graph: Graph) -> bool:
    return (
        len(graph.writes) >= _MAX_WRITES
        or len(graph.buffers) >= _MAX_BUFFERS
        or graph.nodes >= _MAX_NODES
    )


def largest(state: State) -> int:
    """The most elements that one of its arrays has."""
    return max(math.prod(form.shape) for form in state.graph.buffers)


def _linked(state: State, key: Hashable, new: State) -> State:
    TREE.grow()
    return state.next.setdefault(key, new)


def _shape_and_steps(x: Access | Node) -> tuple[tuple[int, ...], tuple[int, ...], int]:
    return x.shape, x.strides if isinstance(x, Access) else x.form().strides, x.dtype.itemsize


def _raising(stop: Break | Retry) -> Check:
    # A new exception each time, since one that is kept would keep its frames and their arrays.
    reason = str(stop) if isinstance(stop, Break) else None
    place, is_cut = (None, False) if isinstance(stop, Break) else (stop.place, stop.is_cut)

    def check(recorder: Any, operands: tuple[Any, ...]) -> None:
        raise Retry(place, is_cut=is_cut) if reason is None else Break(reason)

    return check


def _checking_length(other: Check | None) -> Check:
    def check(recorder: Any, operands: tuple[Any, ...]) -> None:
        recorder.check_long()
        if other is not None:
            other(recorder, operands)

    return check
