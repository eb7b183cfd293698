"""Values, and the writes that are pending."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .maps import (
    BOOL,
    Access,
    DType,
    Form,
    Move,
    Shape,
    counting,
    extent,
    geometry,
    is_turned,
    outline,
    packed,
)
from .operations import COSTLY, weight

MAX_DEPTH = 120
"""The passes recurse, and must leave most of Python's stack to the caller."""
_READS = frozenset(("load", "masked", "gather"))


class Limits(NamedTuple):
    """What one kernel takes. These bound the time to compile it, and the size of its arguments."""

    cost: int
    loads: int
    outputs: int


class Traits(NamedTuple):
    """What recording and planning know of a target."""

    limits: Limits = Limits(cost=160, loads=32, outputs=12)
    keeps_layout: bool = False
    """Whether a result's axes lie in memory as its operands' do, and not always in C order."""
    is_parallel: bool = False
    """Whether kernels are a GPU's: a launch is a pass over memory, and a single value an array."""
    writes_anew: bool = False
    """Whether what a kernel writes goes to new memory, and so cannot spoil what it reads."""


class Reduction(NamedTuple):
    op: str
    """"add", "multiply", "minimum" or "maximum"; or "sum" or "mean" of what a mask selects."""
    shape: Shape
    axes: tuple[int, ...]
    order: Shape
    """Strides in whose order the elements are taken; none for C order."""


class Node:
    """A value, which never changes. Besides the operations, whose `args` have the dtypes that they
    work in, `op` is one of these:

    ======== ================================== ==================================================
    op       source                             value
    ======== ================================== ==================================================
    load     an `Access`                        what it held after `time` writes
    scalar   its number, or its bytes           one number
    zeros                                       an array that can be made without writing to it
    astype                                      the argument, cast and broadcast
    view     a `Move`, or None to stay          part of the argument
    choice   where each argument ends           the one in which the first, a counter, falls
    masked   an `Access`                        a load, only where the argument is true
    gather   an `Access`                        what it held at the argument's offsets, in bytes
    reduce   a `Reduction`                      its result, with a length of 1 for each axis
    select                                      the first argument where the second is true
    ======== ================================== ==================================================
    """

    __slots__ = (
        "_form",
        "args",
        "depth",
        "dtype",
        "is_array",
        "members",
        "op",
        "order",
        "serial",
        "shape",
        "source",
        "time",
    )

    def __init__(
        self,
        op: str,
        dtype: DType,
        shape: Shape,
        args: tuple[Node, ...] = (),
        members: int = 0,
        order: Shape = (),
        source: Any = None,
        time: float = 0,
    ) -> None:
        self.op, self.dtype, self.shape, self.args = op, dtype, shape, args
        self.members = members
        """One bit for each node that its kernel would compute, itself included."""
        self.order = order
        """Strides in the order that NumPy would give the result; none for C order."""
        self.source, self.time, self.serial = source, time, members.bit_length()
        self.depth: int = 1 + max([arg.depth for arg in args], default=0) * (op != "reduce")
        self._form: Form | None = None
        self.is_array = bool(shape)
        """False if NumPy would give a scalar."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def reads(self) -> bool:
        return self.op in _READS

    def form(self) -> Form:
        """That of an array to hold it."""
        if self._form is None:
            self._form = packed(self.dtype, self.shape, self.order)
        return self._form

    def strides(self) -> Shape:
        """Those that NumPy's array would have, which for a view need not be packed."""
        if self.op != "view" or self.source is None:
            return self.form().strides
        return geometry(self.args[0].shape, self.args[0].strides(), self.source)[1]


def reached(roots: Iterable[Node]) -> list[Node]:
    """The nodes that these are computed from, themselves included."""
    waiting = list(dict.fromkeys(roots))
    seen = set(waiting)
    for node in waiting:
        for arg in node.args:
            if arg not in seen:
                seen.add(arg)
                waiting.append(arg)
    return waiting


class Graph:
    """What has been recorded since the last flush. An operation adds to a copy."""

    def __init__(self, traits: Traits) -> None:
        self.traits, self.limits = traits, traits.limits
        self.buffers: tuple[Form, ...] = ()
        self.extents: tuple[tuple[int, int], ...] = ()
        self.writes: tuple[tuple[Access, Node], ...] = ()
        self.scalars = self.nodes = 0
        self._loads = self._costly = 0
        self._current: dict[Access, Node] = {}

    def copy(self) -> Graph:
        return copy.copy(self)

    def buffer(self, form: Form) -> Access:
        self.buffers += (form,)
        self.extents += (extent(form.shape, form.strides, form.dtype.itemsize),)
        return Access(len(self.buffers) - 1, form.dtype, form.shape, form.strides)

    def write(self, target: Access, node: Node) -> None:
        self.writes += ((target, node),)
        self._current = {}

    def node(
        self,
        op: str,
        dtype: DType,
        shape: Shape,
        args: tuple[Node, ...] = (),
        order: Shape = (),
        source: Any = None,
    ) -> Node:
        members = 1 << self.nodes
        self.nodes += 1
        if op in _READS or op == "reduce":
            self._loads |= members
        elif weight(op) > 1:
            self._costly |= members
        for arg in args if op != "reduce" else ():
            members |= arg.members
        order = order if self.traits.keeps_layout else ()
        node = Node(op, dtype, shape, args, members, order, source, len(self.writes))
        node.is_array |= self.traits.is_parallel
        return node

    def load(self, access: Access) -> Node:
        """What it holds now."""
        if access not in self._current:
            order = self._order_of(access.shape, access.strides)
            node = self.node("load", access.dtype, access.shape, (), order, access)
            self._current = self._current | {access: node}
        return self._current[access]

    def counter(self, shape: Shape, strides: Shape) -> Node:
        return self.node("load", (access := counting(shape, strides)).dtype, shape, source=access)

    def scalar(self, dtype: DType) -> Node:
        self.scalars += 1
        return self.node("scalar", dtype, (), source=self.scalars - 1)

    def constant(self, value: Any, dtype: DType) -> Node:
        return self.node("scalar", dtype, (), source=np.asarray(value, dtype).tobytes())

    def apply(self, op: str, dtype: DType, shape: Shape, args: tuple[Node, ...]) -> Node:
        return self.node(op, dtype, shape, args, _order(args, shape))

    def compute(self, op: str, *args: Node, dtype: DType | None = None) -> Node:
        """An operation whose result has the last argument's dtype, unless another is given."""
        shape = np.broadcast_shapes(*(arg.shape for arg in args))
        return self.apply(op, args[-1].dtype if dtype is None else dtype, shape, args)

    def cast(self, node: Node, dtype: DType) -> Node:
        return node if node.dtype == dtype else self.apply("astype", dtype, node.shape, (node,))

    def spread(self, node: Node, shape: Shape) -> Node:
        """The value, broadcast."""
        return self.node("astype", node.dtype, shape, (node,))

    def laid_out(self, node: Node, order: Shape) -> Node:
        """The same value in an array of its own."""
        return self.node("view", node.dtype, node.shape, (node,), order)

    def view(self, whole: Node, move: Move) -> Node:
        """It moves no data. If `move` is a reshape, the caller has seen to it that NumPy's can."""
        shape, strides, _ = geometry(whole.shape, whole.strides(), move)
        view = self.node("view", whole.dtype, shape, (whole,), self._order_of(shape, strides), move)
        view.is_array = True
        return view

    def reshaped(self, node: Node, shape: Shape) -> Node:
        """A copy in C order."""
        return self.view(self.laid_out(node, ()), Move("reshape", shape))

    def joined(self, parts: Sequence[Node], axis: int) -> Node:
        """Values of one dtype, one after the other. Along the other axes they have one shape."""
        if len(parts := [x for x in parts if x.shape[axis]]) == 1:
            return parts[0]
        ends = tuple(np.cumsum([x.shape[axis] for x in parts]).tolist())
        shape = (*parts[0].shape[:axis], ends[-1], *parts[0].shape[axis + 1 :])
        counter = self.counter(shape, tuple(int(n == axis) for n in range(len(shape))))
        placed = [
            self.node("view", x.dtype, shape, (x,), (), Move("extend", (axis, start, ends[-1])))
            for x, start in zip(parts, (0, *ends), strict=False)
        ]
        node = self.node("choice", parts[0].dtype, shape, (counter, *placed), (), ends)
        # A kernel computes only one of them.
        node.members = 1 << node.serial - 1 | max((x.members for x in parts), key=self.cost)
        return node

    def reduce(self, op: str, node: Node, axes: tuple[int, ...]) -> Node:
        shape = tuple(1 if axis in axes else n for axis, n in enumerate(node.shape))
        reduction = Reduction(op, node.shape, axes, node.order)
        order = self._order_of(shape, node.form().strides)
        return self.node("reduce", node.dtype, shape, (node,), order, reduction)

    def fits(self, members: int) -> bool:
        """Whether one kernel can compute all these nodes."""
        loads = (members & self._loads).bit_count()
        return self.cost(members) <= self.limits.cost and loads <= self.limits.loads

    def cost(self, members: int, costly: int = COSTLY) -> int:
        return members.bit_count() + costly * (members & self._costly).bit_count()

    def _order_of(self, shape: Shape, strides: Shape) -> Shape:
        return strides if self.traits.keeps_layout and is_turned(shape, strides) else ()


def _order(args: tuple[Node, ...], shape: Shape) -> Shape:
    """NumPy's choice of layout, which decides the order of a sum and which reshapes are views."""
    if not any(arg.order for arg in args):
        return ()
    models = []
    for arg in args:
        small = tuple(min(length, 2) for length in arg.shape)
        strides = arg.source.strides if arg.op == "load" else arg.order or arg.strides()
        models.append(outline(small, strides) if any(strides) else np.zeros((), BOOL))
    models.append(outline(tuple(min(length, 2) for length in shape)))
    types = [*(model.dtype for model in models), BOOL]
    result = np.nditer([*models, None], ["zerosize_ok"], op_dtypes=types).operands[-1]
    return () if result.flags.c_contiguous else packed(BOOL, shape, result.strides).strides
