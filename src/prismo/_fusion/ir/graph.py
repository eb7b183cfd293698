"""Values, and the writes that are pending."""

from __future__ import annotations

import copy
import sys
from typing import Any

import numpy as np

from .maps import BOOL, Access, DType, Form, Move, Shape, is_turned, moved, outline, packed
from .operations import COSTLY, weight

# These bound the time to compile a kernel, and keep its arguments within CUDA's 4 KiB.
MAX_COST = 160
MAX_LOADS = 32


class Node:
    """A value, which never changes.

    `op` is "load", "scalar", "astype", or an operation on `args`, which have the dtypes that it
    works in.
    """

    __slots__ = ("args", "dtype", "members", "op", "order", "shape", "source", "version")

    def __init__(
        self,
        op: str,
        dtype: DType,
        shape: Shape,
        args: tuple[Node, ...] = (),
        members: int = 0,
        order: Shape = (),
        source: Any = None,
        version: int = sys.maxsize,
    ) -> None:
        self.op, self.dtype, self.shape, self.args = op, dtype, shape, args
        self.members = members
        """One bit for each node that this is computed from, itself included."""
        self.order = order
        """Strides in the order that NumPy would give the result; none for C order."""
        self.source = source
        """A load's `Access`, or a scalar's number."""
        self.version: int = min((version, *(arg.version for arg in args)))
        """A load is what memory held after this many writes. Others have their earliest load's."""

    def loads(self) -> list[Node]:
        seen, waiting = {self}, [self]
        for node in waiting:
            for arg in node.args:
                if arg not in seen:
                    seen.add(arg)
                    waiting.append(arg)
        return [node for node in waiting if node.op == "load"]

    def form(self) -> Form:
        """That of an array to hold it."""
        return packed(self.dtype, self.shape, self.order)


class Graph:
    """What has been recorded since the last flush. An operation adds to a copy."""

    def __init__(self, keeps_layout: bool) -> None:
        self.keeps_layout = keeps_layout
        self.buffers: tuple[Form, ...] = ()
        self.writes: tuple[tuple[Access, Node], ...] = ()
        self.scalars = self.nodes = 0
        self._loads = self._costly = 0
        self._current: dict[Access, Node] = {}

    def copy(self) -> Graph:
        return copy.copy(self)

    def buffer(self, form: Form) -> Access:
        self.buffers += (form,)
        return Access(len(self.buffers) - 1, form.dtype, form.shape, form.strides)

    def write(self, target: Access, node: Node) -> None:
        self.writes += ((target, node),)
        self._current = {}

    def load(self, access: Access) -> Node:
        """What it holds now."""
        if access not in self._current:
            self._current = self._current | {access: self._load(access, len(self.writes))}
        return self._current[access]

    def _load(self, access: Access, version: int) -> Node:
        self._loads |= (bit := self._bit())
        turned = self.keeps_layout and is_turned(access.shape, access.strides)
        order = access.strides if turned else ()
        return Node("load", access.dtype, access.shape, (), bit, order, access, version)

    def scalar(self, dtype: DType) -> Node:
        self.scalars += 1
        return Node("scalar", dtype, (), (), self._bit(), source=self.scalars - 1)

    def apply(
        self,
        op: str,
        dtype: DType,
        shape: Shape,
        args: tuple[Node, ...],
        order: Shape | None = None,
    ) -> Node:
        members = self._bit()
        if weight(op) > 1:
            self._costly |= members
        for arg in args:
            members |= arg.members
        return Node(
            op, dtype, shape, args, members, _order(args, shape) if order is None else order
        )

    def cast(self, node: Node, dtype: DType) -> Node:
        return node if node.dtype == dtype else self.apply("astype", dtype, node.shape, (node,))

    def view(self, whole: Node, move: Move) -> Node:
        """A view of a value. It moves no data: only the maps of its loads change."""
        view = moved(outline(whole.shape, whole.form().strides), move)
        done: dict[Node, Node] = {}

        def mapped(node: Node) -> Node:
            if node.op == "scalar":
                return node
            if node not in done and node.op == "load":
                done[node] = self._load(node.source.moved(whole.shape, move), node.version)
            elif node not in done:
                args = tuple(map(mapped, node.args))
                done[node] = self.apply(node.op, node.dtype, view.shape, args, ())
            return done[node]

        turned = self.keeps_layout and is_turned(view.shape, view.strides)
        return laid_out(mapped(whole), view.strides if turned else ())

    def fits(self, members: int) -> bool:
        """Whether one kernel can compute all these nodes."""
        return self.cost(members) <= MAX_COST and (members & self._loads).bit_count() <= MAX_LOADS

    def cost(self, members: int) -> int:
        return members.bit_count() + COSTLY * (members & self._costly).bit_count()

    def _bit(self) -> int:
        self.nodes += 1
        return 1 << self.nodes - 1


def laid_out(node: Node, order: Shape) -> Node:
    """The same value in another layout."""
    result = copy.copy(node)
    result.order = order
    return result


def _order(args: tuple[Node, ...], shape: Shape) -> Shape:
    """NumPy's choice of layout, which decides the order of a sum and which reshapes are views."""
    if not any(arg.order for arg in args):
        return ()
    models = []
    for arg in args:
        small = tuple(min(length, 2) for length in arg.shape)
        strides = arg.source.strides if arg.op == "load" else arg.order
        models.append(outline(small, strides) if strides else np.empty(small, BOOL))
    types = [*(model.dtype for model in models), BOOL]
    result = np.nditer([*models, None], ["zerosize_ok"], op_dtypes=types).operands[-1]
    if result.flags.c_contiguous or result.ndim != len(shape):
        return ()
    return packed(BOOL, shape, result.strides).strides
