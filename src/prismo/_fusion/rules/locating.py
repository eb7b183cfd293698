"""The rules for the indices of a mask, which as a subscript do what the mask does.

Only a subscript ever sees their pending value; the rewriting makes sure of that.
"""

from typing import Any

import numpy as np

from .. import costs
from ..ir.maps import BOOL
from ..ir.nodes import Node, Nonzero
from ..trace.pending import Pending
from ..trace.recorder import Recorder
from ..trace.step import Break, Step
from .arguments import require_numpy
from .base import UNUSUAL_FORM, Rule, require_share
from .indexing import is_mask, shape_of


class _Locate(Rule):
    def _build(self, step: Step, params: Any) -> Node:
        is_tuple, is_kept = params
        require_numpy(step)
        step.shape([0])
        graph, given = step.graph, step.node(0)
        mask = graph.laid_out(given, given.order)
        # A single use costs no more than the pass that a pending mask needs anyway.
        if is_kept or given is not step.operands[0]:
            require_share(step, mask, costs.LOCATED)
        return graph.add(Nonzero, BOOL, mask.shape, (mask,), (), is_tuple, is_array=False)


class _Mask(Rule):
    price = None

    def _build(self, step: Step, params: Any) -> Node:
        if not isinstance(found := step.operands[0], Nonzero):  # Making room has computed it.
            raise Break(UNUSUAL_FORM)
        return found.args[0]


_LOCATE, _MASK = _Locate("nonzero"), _Mask("nonzero")


def located(recorder: Recorder, f: Any, mask: Any, is_first: bool, is_kept: bool) -> Any:
    """``f(mask)``, or its first item, if that gives indices and is recorded.

    `is_kept` says that a variable takes them, and so that they may be used many times.
    """
    if f is np.where or f is np.nonzero:
        is_tuple = not is_first
    elif f is np.flatnonzero and not is_first:
        is_tuple = False
    else:
        return None
    axes = len(shape_of(mask))
    if not (axes and is_mask(mask) and (is_tuple or axes == 1) and recorder.wants((mask,))):
        return None
    return recorder.record(_LOCATE, (mask,), (is_tuple, is_kept))


def are_indices(key: Pending) -> bool:
    return type(key.node) is Nonzero or type(key.array) is tuple


def mask_for(recorder: Recorder, array: Any, key: Pending) -> Any:
    """The mask, if its indices are still pending and it fits the array."""
    if key.node is None or shape_of(array)[: len(key.node.shape)] != key.node.shape:
        return None
    return recorder.record(_MASK, (key,))
