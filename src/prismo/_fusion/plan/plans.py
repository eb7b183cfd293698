"""The passes from a graph to batches of kernels, in order."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ..ir.graph import Graph, Node
from .dispatches import in_stages
from .kernels import grouped
from .lowering import lowered
from .ordering import ordered
from .regions import Aliasing, Memory
from .temporaries import Batch, batches


class Plan(NamedTuple):
    """The slots hold the recorded buffers, then the results, and then the temporaries."""

    temporaries: int
    batches: list[Batch]


def plan(
    graph: Graph,
    wanted: Sequence[Node],
    aliasing: Aliasing,
    unread: Collection[int],
    same: Mapping[int, int],
) -> Plan:
    """Do the graph's writes and compute some values.

    Nobody will read the buffers in `unread`, and each scalar in `same` equals another.
    """
    memory = Memory(graph.buffers, aliasing)
    results = [(memory.new(node.form()), node) for node in wanted]
    first_temporary = len(memory.forms)
    flat, statements = lowered(graph, results, memory, same)
    statements = ordered(flat, statements, memory)
    unneeded = {aliasing[slot][0] for slot in unread} | {*range(first_temporary, len(memory.forms))}
    kernels = grouped(flat, statements, memory, unneeded)
    if graph.traits.is_parallel:
        kernels = list(in_stages(kernels, memory))
    found = batches(kernels, memory, len(graph.buffers), first_temporary, graph.traits)
    return Plan(len(memory.forms) - first_temporary, found)
