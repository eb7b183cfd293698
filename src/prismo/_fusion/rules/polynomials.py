"""The rule for `polyval`."""

import numpy as np

from ..costs import Price
from ..ir.maps import index
from ..ir.nodes import Node
from ..trace.step import Break, Step
from .arguments import Call, General
from .base import UNUSUAL_FORM
from .registry import Role, register

_MAX_FACTORS = 12


@register("polyval", Role.COMPUTE)
class Polynomial(General):
    """Horner's steps, as NumPy takes them."""

    arrays = 2

    def value(self, step: Step, call: Call) -> Node:
        graph, factors, x = step.graph, step.node(0), step.node(1)
        is_plain = x.dtype == factors.dtype and x.dtype.kind == "f" and len(factors.shape) == 1
        if not is_plain or factors.size > _MAX_FACTORS or step.target.array_class is not np.ndarray:
            raise Break(UNUSUAL_FORM)
        step.price, total = Price(1000 * factors.size, 2 * factors.size), graph.constant(0, x.dtype)
        for n in range(factors.size):
            factor = graph.view(factors, index((n,)))
            total = graph.compute("add", graph.compute("multiply", total, x), factor)
        return total
