"""Giving memory to the values that are still referred to at a flush."""

from typing import TYPE_CHECKING, Any

from .. import late
from ..ir.nodes import Load, Node, Nonzero, Select, View, Zeros
from . import memory
from .pending import Pending
from .schedules import Work

if TYPE_CHECKING:
    from ..targets.cpu import routines
else:
    late.bind(globals(), "..targets.cpu.routines")


def wanted(alive: list[Pending], work: Work) -> tuple[Node, ...]:
    """What kernels have to store for them. Selections come last, and use what is stored anyway."""
    found: list[Node] = []
    selected: list[Node] = []
    for x in alive:
        node: Any = x.node
        if not node.is_array:
            parts = [part for part in _parts(node) if not _is_there(part, work)]
            (selected if isinstance(node, Select | Nonzero) else found).extend(parts)
        elif type(node) is not Zeros:
            found.append(node)
    if selected:
        found += [part for part in dict.fromkeys(selected) if part not in found]
    return tuple(found)


def spare(alive: list[Pending], work: Work, nodes: tuple[Node, ...]) -> tuple[int, ...]:
    """The slots of the dropped arrays that may hold these, unless `hand_over` reads an array."""
    slots = memory.spare(work.arrays, work.target, work.state.graph.buffers, nodes)
    values: Any = (x.node for x in alive)
    parts = (part for node in values if not node.is_array for part in _parts(node))
    return () if slots and any(_is_there(part, work) for part in parts) else slots


def hand_over(alive: list[Pending], work: Work, nodes: tuple[Node, ...], made: list[Any]) -> None:
    """`made` has an array for each of the `nodes`, which are those that were wanted."""
    arrays, target = iter(made), work.target
    zeros: list[Any] = []
    for x in alive:
        node: Any = x.node
        if type(node) is Zeros:
            zeros.append(x)
        elif node.is_array:
            x.become(next(arrays))
        elif type(node) is Select:
            parts: Any = node.args
            values, mask = (
                target.reached(part.access, work.arrays)
                if _is_there(part, work)
                else made[nodes.index(part)]
                for part in parts
            )
            quick = None if node.axis else routines.selected(values, mask)
            x.become(values[(*[slice(None)] * node.axis, mask)] if quick is None else quick)
        elif type(node) is Nonzero:
            mask = made[nodes.index(node.args[0])]
            found = routines.nonzero(mask) or mask.nonzero()
            x.become(found if node.is_tuple else found[0])
        elif _is_there(whole := _parts(node)[0], work):
            x.become(target.reached(whole.access, work.arrays)[()])  # type: ignore[attr-defined]
        else:
            x.become(target.as_scalar(next(arrays)))
    if zeros:
        work.arrays.clear()  # Some of them the function may have dropped.
    for x in zeros:
        x.become(target.zeros(x.node.form()))


def _is_there(node: Node, work: Work) -> bool:
    """Whether it can be read from its array after the flush. A new one may never be written."""
    is_late = node.time == len(work.state.graph.writes)
    return isinstance(node, Load) and is_late and node.access.slot not in work.born


def _parts(node: Node) -> tuple[Node, ...]:
    """What a selection, indices or a scalar are taken from."""
    is_element = isinstance(node, View) and node.move is None and isinstance(node.args[0], Load)
    return node.args if is_element or isinstance(node, Select | Nonzero) else (node,)
