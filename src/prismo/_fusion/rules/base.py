"""A rule: how one kind of operation is recorded.

Its `call` sorts out the arguments, and runs every time. Its `build` adds to the graph, and runs
once for each state of the tree, so it sees no array and no scalar's value.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from operator import attrgetter
from typing import Any

import numpy as np

from .. import costs
from ..ir.nodes import Apply, Node, Select
from ..targets.base import Target
from ..trace import sampling
from ..trace.recorder import Recorder
from ..trace.step import Break, Builds, Check, Retry, Step, broadcast

Function = Callable[..., Any]

UNUSUAL_FORM = "kernels do not take these arguments"
SPARSE = "its mask may select few elements, and NumPy computes only those"
ANOTHER_S = "the function is another library's, or another device's"


class Rule(Builds):
    is_positional = False
    """Whether its operands are its first arguments, and the others alone make its parameters."""
    is_elementwise = takes_selections = False

    def __init__(self, name: str, function: Function | None = None, *, is_named: bool = False):
        self.name, self.function = name, function
        self.writes = type(self).writes  # Python reads it faster here.
        self._is_named = is_named
        """Whether `function` is from some library's namespace, which may not be the arrays'."""

    def call(self, recorder: Recorder, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        """The result; None if it has to run eagerly."""
        return recorder.record(self, args)

    def build(self, step: Step, params: Any) -> Node | None:
        if self._is_named and not accepts(step.target, self.function, step.target.device()):
            raise Break(ANOTHER_S)
        if self.takes_selections or Select not in map(type, step.operands):
            node = self._build(step, params)
        else:
            place = [*map(type, step.operands)].index(Select)
            if not self.is_elementwise or (self.writes and place):
                raise Retry(place)
            node = self._of_selections(step, params, place)
        if step.conditions:
            step.check = partial(_check_all, tuple(step.conditions))
        return node

    def _of_selections(self, step: Step, params: Any, place: int) -> Node:
        axis = step.operands[place].axis
        count, mask = step.graph.nodes, step.unselect()
        shape = broadcast(*(x.shape for x in step.operands if not isinstance(x, type)))
        with step.graph.only_where(step.widened(mask, shape, axis)):
            node = self._build(step, params)
        if step.check is not None or node is None:
            raise Retry(place)
        require_share(step, mask, costs.share_needed(_masked_work(node, mask, count)))
        return step.graph.selected(node, mask, axis)

    def _build(self, step: Step, params: Any) -> Node | None:
        raise NotImplementedError

    @staticmethod
    def _refuse(recorder: Recorder, reason: str = UNUSUAL_FORM) -> None:
        recorder.refusal = reason


def _masked_work(node: Node, mask: Node, count: int) -> int:
    """For each element: that of the nodes after the first `count`, and of those the mask feeds."""
    found, waiting, masked = {node}, [node], {mask}
    for x in waiting:
        # An earlier assignment has been weighed already.
        if x.serial > count or (x.serial > mask.serial and not _is_assignment(x, mask)):
            waiting += (new := {*x.args} - found)
            found |= new
    for x in sorted(found, key=attrgetter("serial")):
        if x.serial > count or not masked.isdisjoint(x.args):
            masked.add(x)
    return sum(x.operation.weight for x in masked - {mask} if isinstance(x, Apply))


def _is_assignment(node: Node, mask: Node) -> bool:
    return node.name == "where" and mask in (node.args[0], *node.args[0].args)


def require_share(step: Step, mask: Node, needed: float) -> None:
    """On a GPU, counting would wait for the device."""
    if needed and step.target.array_class is np.ndarray:
        step.conditions.append(partial(_check_share, mask, needed))


def _check_all(checks: tuple[Check, ...], recorder: Recorder, operands: tuple[Any, ...]) -> None:
    for check in checks:
        check(recorder, operands)


def _check_share(mask: Node, needed: float, recorder: Recorder, operands: tuple[Any, ...]) -> None:
    if recorder.floor and sampling.pending_share(recorder, mask) < needed:
        recorder.selections[mask] = set()  # The next mask in its place may select more.
        raise Break(SPARSE)


@lru_cache(maxsize=1024)
def accepts(target: Target, function: Function, device: object) -> bool:
    return target.accepts(function)
