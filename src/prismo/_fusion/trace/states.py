"""Adding states to the tree. This is the slow path, which each sequence takes once."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import Any

from ..ir.graph import Graph, Node
from ..ir.maps import Access
from ..targets.base import Target
from . import costs
from .step import Break, Retry, Step
from .tree import TREE, Check, State

# Pending work is run when this much has piled up, which bounds the time to plan. The first two
# limits wait for a loop's next turn, so that the same kernels come up again, and the first also for
# one at which no value is half computed, since that would need storing.
_EASY_WRITES, _MANY_WRITES, _MAX_WRITES, _MAX_BUFFERS, _MAX_NODES = 48, 96, 192, 1024, 8192
_SLOW_IN_THE_LIBRARY = {"complex_exp": 8}
"""Nanoseconds for each element, beyond what a kernel takes."""
SMALL = 8192
"""Below about this many elements, recording an operation costs more than a kernel can save."""


def empty(target: Target) -> Graph:
    return Graph(target.traits)


def entered(state: State, key: Hashable, target: Target, array: Any) -> State:
    """The state after taking in an array."""
    new = state.followed_by(graph := state.graph.copy() if state.graph.buffers else empty(target))
    new.access = graph.buffer(target.form(array))
    return linked(state, key, new)


def applied(state: State, key: tuple[Any, ...], target: Target) -> State:
    """The state after an operation. The key is its rule, its parameters and its operands."""
    rule, params, *operands = key
    new = state.followed_by(state.graph.copy())
    try:
        step = built(new, rule, params, operands, target)
    except (Break, Retry) as stop:
        new.check = _raising(stop)
        return linked(state, key, new)
    new.scalars = tuple(step.scalars)
    new.check = _checking_length(step.check) if step.is_long else step.check
    return linked(state, key, new)


def built(state: State, rule: Any, params: Any, operands: Sequence[Any], target: Target) -> Step:
    """Add an operation to a state that is not yet in the tree."""
    step = Step(target, graph := state.graph, tuple(operands))
    state.node = node = rule.build(step, params)
    if rule.counts and (node is None or node.op != "zeros"):
        out = operands[0] if node is None else node
        arrays = [
            _shape_and_steps(x) for x in (*operands[rule.writes :], out) if not isinstance(x, type)
        ]
        state.operations += 1
        state.work += costs.eager(target.call_cost, rule, arrays)
        if node is not None and node.op in _SLOW_IN_THE_LIBRARY:
            state.work += _SLOW_IN_THE_LIBRARY[node.op] * node.size
        state.size = max(state.size, size := max(math.prod(shape) for shape, _, _ in arrays))
        state.small_writes = 0 if size >= SMALL else state.small_writes + (node is None)
    writes = len(graph.writes)
    state.is_full = (
        writes >= _MAX_WRITES or len(graph.buffers) >= _MAX_BUFFERS or graph.nodes >= _MAX_NODES
    )
    state.is_overripe = (
        writes >= _MANY_WRITES
        or 2 * len(graph.buffers) >= _MAX_BUFFERS
        or 2 * graph.nodes >= _MAX_NODES
    )
    state.is_ripe = writes >= _EASY_WRITES or state.is_overripe
    return step


def linked(state: State, key: Hashable, new: State) -> State:
    TREE.grow()
    return state.next.setdefault(key, new)


def _shape_and_steps(x: Access | Node) -> tuple[tuple[int, ...], tuple[int, ...], int]:
    return x.shape, x.strides if isinstance(x, Access) else x.strides(), x.dtype.itemsize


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
