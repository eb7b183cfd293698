"""Shifting the components of an interleaved array, as ``f[..., k] = roll(f[..., k], 1, 0)`` does.

A pass over one component brings in the cache lines of all, so they should share a wavefront.
"""

import math
from collections import defaultdict

from .. import costs
from ..ir.graph import Graph
from ..ir.maps import Access, packed
from ..ir.nodes import Load, Node, Read, reached
from .lowering import Statement
from .regions import Memory, Region


def in_one_pass(
    graph: Graph, statements: list[Statement], memory: Memory, own: int
) -> list[Statement]:
    """The statements are in order, and the slots from `own` on are the temporaries of that.

    What wraps around is read as early as it can be, so that no row waits for a far one. The rest
    goes through temporaries of one form, whose rows keep in step with the array's.
    """
    saves: defaultdict[int, list[Statement]] = defaultdict(list)
    for statement in statements:
        target, value = statement[:2]
        if target.space >= own and type(value) is Load and _is_component(memory.read_by(value)):
            saves[memory.read_by(value).space].append(statement)
    for space, found in saves.items():
        largest = max(x.value.size for x in found)
        bulk = [x.target for x in found if 2 * x.value.size > largest]
        if len(bulk) > 1 and largest >= costs.NESTED:
            statements = _in_one_form(graph, statements, memory, bulk)
            statements = _edges_first(graph, statements, memory, space, largest // 8)
    return statements


def _is_component(region: Region) -> bool:
    steps = [abs(step) for n, step in zip(region.shape, region.strides, strict=True) if n > 1]
    return region.space >= 0 and min(steps, default=0) > region.dtype.itemsize


def _load(graph: Graph, access: Access, like: Node) -> Node:
    return graph.add(Load, access.dtype, access.shape, (), like.order, access)


def _in_one_form(
    graph: Graph, statements: list[Statement], memory: Memory, bulk: list[Region]
) -> list[Statement]:
    if len({(len(region.shape), region.dtype) for region in bulk}) > 1:
        return statements
    shape = tuple(map(max, zip(*(region.shape for region in bulk), strict=True)))
    form, homes = packed(bulk[0].dtype, shape, bulk[0].strides), dict[int, Access]()
    if math.prod(shape) > 2 * math.prod(bulk[0].shape):
        return statements
    # Only those that are simply copied back can move.
    computed = (x.value for x in statements if type(x.value) is not Load)
    fixed = {node.access.slot for node in reached(computed) if isinstance(node, Read)}
    for region in bulk:
        if region.space not in fixed:
            homes[region.space] = Access(
                memory.new(form).slot, form.dtype, region.shape, form.strides
            )
    found = []
    for statement in statements:
        target, value = statement[:2]
        if target.space in homes:
            statement = statement._replace(target=memory.region(homes[target.space]))
        elif type(value) is Load and value.access.slot in homes:
            statement = statement._replace(value=_load(graph, homes[value.access.slot], value))
        found.append(statement)
    return found


def _edges_first(
    graph: Graph, statements: list[Statement], memory: Memory, space: int, most: int
) -> list[Statement]:
    """For the copies of up to `most` elements out of a space."""
    found: list[Statement] = []
    for statement in statements:
        value = statement.value
        is_edge = value.size <= most and statement.reduction is None
        if is_edge and type(value) is Load and (source := memory.read_by(value)).space == space:
            place = len(found)
            while place and not found[place - 1].target.overlaps(source):
                place -= 1
            home = memory.new(value.form())
            found.insert(place, Statement(memory.region(home), value))
            statement = statement._replace(value=_load(graph, home, value))
        found.append(statement)
    return found
