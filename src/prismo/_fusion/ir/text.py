"""Nodes as text, for finding out what a pass did."""

from collections.abc import Iterable

from .graph import Graph
from .maps import COUNTER, Access
from .nodes import Choice, Node, Read, Reduce, Scalar, View, in_order


def dump(graph: Graph, wanted: Iterable[Node] = ()) -> str:
    """The writes, the wanted values, and all that they need."""
    wanted = list(wanted)
    lines = [(n, 1, f"{place(t)} <- %{x.serial}") for n, (t, x, _) in enumerate(graph.writes)]
    nodes = in_order([*(write.value for write in graph.writes), *wanted])
    lines += [(node.time, 0, line(node)) for node in nodes]
    text = [entry[2] for entry in sorted(lines, key=lambda entry: entry[:2])]
    return "\n".join([*text, *(f"return %{node.serial}" for node in wanted)])


def line(node: Node) -> str:
    words = [node.name, *(f"%{arg.serial}" for arg in node.args)]
    match node:
        case Read(access=access):
            words.append(place(access))
        case Scalar(source=source):
            words.append(f"0x{source.hex()}" if isinstance(source, bytes) else f"s{source}")
        case View(move=move) if move is not None:
            words += move.kind, str(move.detail)
        case Choice(ends=ends):
            words.append(f"ending at {ends}")
        case Reduce(reduction=reduction):
            words.append(f"{reduction.combiner.function} over {reduction.axes}")
    return f"%{node.serial}: {node.dtype}{list(node.shape)} = {' '.join(words)}"


def place(access: Access) -> str:
    name = "counter" if access.slot == COUNTER else f"b{access.slot}"
    return f"{name}{access.offset:+} by {access.strides}"
