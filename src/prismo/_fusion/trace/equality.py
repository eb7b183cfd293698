"""Finding that two recorded values are the same, as a mask is that a statement spells out twice."""

from typing import TypeAlias

from ..ir.maps import COUNTER
from ..ir.nodes import Apply, Cast, Load, Node, Reduce, Scalar, View

Leaves: TypeAlias = list[tuple[Load, Load] | tuple[Scalar, Scalar]]
"""Pairs that only a call's addresses and scalars can show to be equal."""


def equal_if(first: Node, second: Node) -> Leaves | None:
    """The leaves that have to be equal for these to be; None if they are computed differently."""
    pairs, leaves = [(first, second)], Leaves()
    seen = set(pairs)
    for a, b in pairs:
        if a is b:
            continue
        if (type(a), a.dtype, a.shape, a.order) != (type(b), b.dtype, b.shape, b.order):
            return None
        if isinstance(a, Scalar) and isinstance(b, Scalar):
            leaves.append((a, b))
        elif isinstance(a, Load) and isinstance(b, Load):
            if COUNTER not in (a.access.slot, b.access.slot):
                leaves.append((a, b))
            elif a.access.key != b.access.key:
                return None
        elif isinstance(a, Apply | Cast | Reduce | View) and _own(a) == _own(b):
            new = [pair for pair in zip(a.args, b.args, strict=True) if pair not in seen]
            seen.update(new)
            pairs += new
        else:
            return None
    return leaves


def _own(node: Node) -> list[object]:
    return [getattr(node, name) for name in node.own]
