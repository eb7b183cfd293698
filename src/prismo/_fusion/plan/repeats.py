"""Finding costly subexpressions that differ only in their scalars, whose values may be the same.

A kernel's scalars are arguments, so ``exp(-a * x)`` is two values if it is written twice. Whether
they are one can be seen only when the scalars are known.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

from ..ir.graph import Graph
from ..ir.nodes import Apply, Node, Read, Scalar, in_order, reached

_MAX_SCALARS = 16


def candidates(graph: Graph, wanted: Sequence[Node]) -> list[list[tuple[int, ...]]]:
    """For each set of such subexpressions, the scalars of each."""
    numbers: dict[Hashable, int] = {}
    kinds: dict[Node, int] = {}
    scalars: dict[Node, tuple[int, ...]] = {}
    found: defaultdict[int, list[tuple[int, ...]]] = defaultdict(list)
    if graph.costly < 2 or graph.scalars < 2:
        return []
    nodes = reached([*wanted, *(write.value for write in graph.writes)])
    costly = [node for node in nodes if type(node) is Apply and node.operation.weight > 1]
    classes = Counter([(node.operation, node.shape, node.depth) for node in costly])
    for node in in_order([x for x in costly if classes[x.operation, x.shape, x.depth] > 1]):
        own = tuple([n for arg in node.args for n in scalars[arg]])
        detail: Hashable = None
        if isinstance(node, Read):
            detail = node.access, node.time
        elif type(node) is Scalar and type(node.source) is int:
            own = (node.source,)
        elif node.own:
            detail = getattr(node, node.own[-1])
        key = node.name, node.dtype, node.shape, detail, tuple([kinds[arg] for arg in node.args])
        is_simple = len(own) <= _MAX_SCALARS
        kinds[node] = numbers.setdefault(key if is_simple else node, len(numbers))
        scalars[node] = own if is_simple else ()
        if own and is_simple and isinstance(node, Apply) and node.operation.weight > 1:
            found[kinds[node]].append(own)
    return [group for group in found.values() if len(set(group)) > 1]


def equal_scalars(
    groups: list[list[tuple[int, ...]]], values: list[bytes]
) -> tuple[tuple[int, int], ...]:
    """Each scalar for which an earlier one can stand, and that one."""
    same: dict[int, int] = {}
    for group in groups:
        firsts: dict[tuple[bytes, ...], tuple[int, ...]] = {}
        for numbers in group:
            first = firsts.setdefault(tuple(map(values.__getitem__, numbers)), numbers)
            if first != numbers:
                same.update((n, same.get(m, m)) for n, m in zip(numbers, first, strict=True))
    return tuple(same.items())
