"""How much a mask selects, counted on a sample of its elements.

A kernel computes every element of a selection's array, and NumPy only the selected ones. The sample
depends on the shape alone, so the same values always lead to the same choice between the two.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from .. import costs
from ..ir import nodes
from ..ir.maps import COUNTER, Shape
from ..ir.nodes import Node
from ..targets.cpu.addresses import reached
from ..targets.interpreting import applied
from .backlog import Backlog


def share(mask: Any) -> float:
    """For a NumPy array that has elements."""
    sample = mask.flat[:: _gap(mask.size)]
    return int(np.count_nonzero(sample)) / len(sample)


def pending_share(backlog: Backlog, mask: Node) -> float:
    """The same for a recorded mask; 0 if finding out takes more than a sample of each array."""
    if mask not in backlog.shares:
        try:
            with np.errstate(all="ignore"):
                found = float(np.mean(_Sampler(backlog, mask.shape).sample(mask)))
        except _Unknown:
            found = 0.0
        backlog.shares[mask] = found
    return backlog.shares[mask]


@lru_cache(maxsize=256)
def _gap(size: int) -> int:
    """It shares no factor with any axis, or the sample might keep to a few columns."""
    gap = max(size // costs.MASK_SAMPLE, 1)
    while math.gcd(gap, size) > 1:
        gap += 1
    return gap


class _Unknown(Exception):
    pass


class _Sampler:
    """It evaluates elementwise work, all of which broadcasts to one shape."""

    def __init__(self, backlog: Backlog, shape: Shape) -> None:
        self._backlog, self._shape, self._gap = backlog, shape, _gap(math.prod(shape))
        self._samples: dict[Node, Any] = {}
        self._left = costs.SAMPLED_NODES

    def sample(self, node: Node) -> Any:
        if node not in self._samples:
            self._left -= 1
            if self._left < 0:
                raise _Unknown
            self._samples[node] = self._evaluated(node)
        return self._samples[node]

    def _evaluated(self, node: Node) -> Any:
        match node:
            case nodes.Load() if node.access.slot != COUNTER:
                return self._loaded(node)
            case nodes.Scalar():
                return self._backlog.scalar(node)
            case nodes.Zeros():
                return node.dtype.type()
            case nodes.Cast() if node.args[0].dtype.kind != "c":
                return self.sample(node.args[0]).astype(node.dtype)
            case nodes.View(move=None):
                return self.sample(node.args[0])
            case nodes.Apply():
                return np.asarray(applied(np, node.name, list(map(self.sample, node.args))))
        raise _Unknown

    def _loaded(self, load: nodes.Load) -> Any:
        backlog = self._backlog
        if (write := backlog.last_write(load)) is None:
            array = reached(load.access, backlog.arrays)
            return np.broadcast_to(array, self._shape).flat[:: self._gap]
        if not backlog.are_same(write.target, load.access):
            raise _Unknown
        return self.sample(write.value)
