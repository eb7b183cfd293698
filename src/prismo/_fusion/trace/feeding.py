"""Dividing the pending work into what feeds a call of the library's, and the rest."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from ..ir.maps import COUNTER
from ..ir.nodes import Load, Node, Read, Scalar, Zeros, in_order, reached
from ..targets.base import Target
from .tree import TREE, State


class Division(NamedTuple):
    part: State
    """A state with no writes, whose nodes are copies."""
    values: dict[Node, Node]
    """The copy of each live value that the part computes."""
    reads: tuple[Read, ...]
    """The part may go first only if no pending write feeds one of these."""
    rest: State


def division(
    state: State, target: Target, alive: tuple[Node, ...], needed: tuple[Node, ...]
) -> Division | None:
    """None if the two would share a computed value, or if no work would be left."""
    if (key := (alive, needed)) not in state.divisions:
        state.divisions[key] = _divided(state, target, alive, needed)
        TREE.grow(2)
    return state.divisions[key]  # type: ignore[no-any-return]


def _divided(
    state: State, target: Target, alive: tuple[Node, ...], needed: tuple[Node, ...]
) -> Division | None:
    graph = state.graph
    fallible, written = graph.fallible(), [write.value for write in graph.writes]
    if not all(map(_is_computed, needed)):
        return None
    fed = _connected(needed, [*alive, *fallible, *written])
    if not fed.isdisjoint(written) or not all(x.is_array for x in alive if x in fed):
        return None
    if not (written or any(_is_computed(x) and x not in fed for x in alive)):
        return None
    copies: dict[Node, Node] = {}
    for node in in_order(fed):
        copies[node] = node.changed(args=tuple(map(copies.__getitem__, node.args)), time=0)
    part, rest = State(graph.copy()), state.successor(target)
    part.graph.writes = ()
    part.graph.set_fallible({copies[x]: place for x, place in fallible.items() if x in fed})
    rest.graph.set_fallible({x: place for x, place in fallible.items() if x not in fed})
    for place in part.graph.fallible().values():
        part.charges = place, 1, part.charges
    reads = [x for x in copies if isinstance(x, Read) and x.access.slot != COUNTER and x.time]
    return Division(part, {x: copies[x] for x in alive if x in fed}, tuple(reads), rest)


def _is_computed(node: Node) -> bool:
    return not isinstance(node, Load | Scalar | Zeros)


def _connected(starts: tuple[Node, ...], roots: list[Node]) -> set[Node]:
    """The computed nodes that are linked to these, as arguments or as users."""
    users: defaultdict[Node, list[Node]] = defaultdict(list)
    for node in reached(roots):
        for arg in node.args:
            users[arg].append(node)
    found, waiting = set(starts), list(starts)
    for node in waiting:
        new = {*filter(_is_computed, (*node.args, *users[node]))} - found
        found |= new
        waiting += new
    return found
