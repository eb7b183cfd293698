"""Finding the elements that NumPy would compute and no result needs. They too can have errors."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from ..ir.graph import Graph
from ..ir.maps import BOOL, Access, NotAffineError, Path, Shape, index, packed
from ..ir.nodes import Apply, Cast, Node, View, in_order
from .remainders import Box, Part, boxes_left

_MAX_PATHS, _MAX_CHECKS = 32, 8


def checks(graph: Graph, wanted: Sequence[Node]) -> list[Node]:
    """Booleans for which all those elements have to be computed. They are added to the graph."""
    fallible, found = graph.fallible(), []
    roots = [*wanted, *(write.value for write in graph.writes)]
    whole = _uncut(roots) if fallible else set()
    if whole.issuperset(fallible):
        return []
    paths: defaultdict[Node, list[Path]] = defaultdict(list)
    for node in reversed(in_order([*roots, *fallible])):
        if node not in whole and (node in fallible or paths[node]):
            left = _left(node.shape, tuple(paths[node]))
            if node in fallible:
                found += [_check(graph, node, box) for box in left]
            if node in fallible or not left:
                whole.add(node)
        own = [()] if node in whole else paths[node][:_MAX_PATHS]
        for arg in node.args:
            if isinstance(node, View) and node.move is not None and _cuts(node):
                paths[arg] += [((arg.shape, node.move), *path) for path in own]
            elif node in whole:
                whole.add(arg)
            elif isinstance(node, Apply | Cast) or (isinstance(node, View) and node.move is None):
                paths[arg] += own
    return found


def _uncut(roots: list[Node]) -> set[Node]:
    """The nodes that these need whole."""
    found = set(waiting := list(roots))
    for node in waiting:
        if type(node) is not View or not _cuts(node):
            for arg in node.args:
                if arg not in found:
                    found.add(arg)
                    waiting.append(arg)
    return found


def _cuts(view: View) -> bool:
    return view.move is not None and view.size < view.args[0].size


@lru_cache(maxsize=256)
def _left(shape: Shape, paths: tuple[Path, ...]) -> Sequence[Box]:
    everything = Access(0, BOOL, shape, packed(BOOL, shape).strides)
    parts: dict[Part, None] = {}
    for path in paths:
        with suppress(NotAffineError):
            part = everything.along(path).collapsed()
            parts[part.offset, part.shape, part.strides] = None
    left = boxes_left(shape, list(parts)) if shape or not parts else []
    return [tuple(map(range, shape))] if left is None or len(left) > _MAX_CHECKS else left


def _check(graph: Graph, node: Node, box: Box) -> Node:
    if tuple(map(len, box)) != node.shape:
        node = graph.view(node, index(tuple(slice(r.start, r.stop, r.step) for r in box)))
    return graph.cast(node, BOOL)
