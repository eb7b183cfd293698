"""Finding costly subexpressions that differ only in their scalars, whose values may be the same.

A kernel's scalars are arguments, so ``exp(-a * x)`` is two values if it is written twice. Whether
they are one can be seen only when the scalars are known.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence

from ..ir.graph import Graph, Node, reached
from ..ir.operations import weight

_MAX_SCALARS = 16


def candidates(graph: Graph, wanted: Sequence[Node]) -> list[list[tuple[int, ...]]]:
    """For each set of such subexpressions, the scalars of each."""
    numbers: dict[Hashable, int] = {}
    kinds: dict[Node, int] = {}
    scalars: dict[Node, tuple[int, ...]] = {}
    found: defaultdict[int, list[tuple[int, ...]]] = defaultdict(list)
    for node in sorted(reached([*wanted, *(x for _, x in graph.writes)]), key=lambda x: x.serial):
        is_given = node.op == "scalar" and isinstance(node.source, int)
        own = (node.source,) if is_given else tuple([n for arg in node.args for n in scalars[arg]])
        detail = None if is_given else (node.source, node.time if node.reads else None)
        key = node.op, node.dtype, node.shape, detail, tuple([kinds[arg] for arg in node.args])
        is_simple = len(own) <= _MAX_SCALARS
        kinds[node] = numbers.setdefault(key if is_simple else node, len(numbers))
        scalars[node] = own if is_simple else ()
        if own and is_simple and weight(node.op) > 1:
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
