"""The passes from a graph to batches of kernels, in order."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ..ir.graph import Graph
from ..ir.nodes import Node
from . import verifier
from .coverage import checks
from .dispatches import in_stages
from .kernels import grouped
from .lowering import lowered
from .ordering import ordered
from .packing import with_packed_inputs
from .regions import Aliasing, Memory
from .shifts import in_one_pass
from .slabs import in_slabs
from .temporaries import Batch, Slots, batches, shared

verifies = False
"""Whether each pass is followed by the verifier."""


class Plan(NamedTuple):
    """The slots hold the recorded buffers, then the results, and then the temporaries."""

    temporaries: int
    batches: list[Batch]
    heirs: dict[int, int]
    """For each result that is left in a spare buffer, by its number, the slot of that."""


def plan(
    graph: Graph,
    wanted: Sequence[Node],
    aliasing: Aliasing,
    unread: Collection[int],
    same: Mapping[int, int],
    born: Collection[int] = (),
    spare: Collection[int] = (),
) -> Plan:
    """Do the graph's writes and compute some values.

    Nobody will read the buffers in `unread`, and each scalar in `same` equals another. The `born`
    buffers hold nothing yet, and the `spare` ones are free once they have been read.
    """
    graph, memory = graph.copy(), Memory(graph.buffers, aliasing)
    first_temporary = len(graph.buffers) + len(wanted)
    values = [*wanted, *checks(graph, wanted)]
    if verifies:
        verifier.verify_graph(graph, values)
    flat, statements = lowered(graph, [(memory.new(x.form()), x) for x in values], memory, same)
    if verifies:
        verifier.verify_statements(statements)
    first_saved = len(memory.forms)
    statements = ordered(flat, statements, memory)
    if graph.traits.is_memory:
        statements = in_one_pass(flat, statements, memory, first_saved)
    if verifies:
        verifier.verify_statements(statements, None if graph.traits.writes_anew else memory)
    unneeded = {aliasing[slot][0] for slot in unread} | {*range(first_temporary, len(memory.forms))}
    passed = {aliasing[slot][0] for slot in unread if slot in born}
    kernels = grouped(flat, statements, memory, unneeded, passed)
    if graph.traits.launches_are_passes:
        kernels = list(in_stages(kernels, memory))
    elif graph.traits.is_memory:
        kernels = with_packed_inputs(in_slabs(kernels, memory, unneeded), memory)
    if verifies:
        verifier.verify_kernels(kernels, memory.forms)
    slots = Slots(range(len(graph.buffers), first_temporary), born, spare)
    kernels, heirs = shared(kernels, memory, slots, graph.traits)
    found = batches(kernels, memory, first_temporary, graph.traits)
    if verifies:
        verifier.verify_batches(found, memory.forms, first_temporary)
    return Plan(len(memory.forms) - first_temporary, found, heirs)
