"""What a rule works with when an operation is met for the first time in a state."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import Any, TypeAlias

import numpy as np

from ..._runtimes.numpy import total_memory
from ..costs import LOOP_DEPTH, Price
from ..ir import maps
from ..ir.graph import MAX_DEPTH, Graph
from ..ir.maps import Access, DType, Shape, index, moved
from ..ir.nodes import Apply, Node, Select, strides_of
from ..ir.operations import OPERATIONS
from ..targets.base import Target
from .classes import SCALAR_KINDS
from .equality import equal_if

Convert: TypeAlias = Callable[[Any], bytes]
Check: TypeAlias = Callable[[Any, tuple[Any, ...]], None]
"""Given the recorder and the operands, it raises if the operation cannot be recorded as it is."""

_LEAST_MEMORY = 1 << 28
"""In bytes: what any machine has."""
_CODES = {"b1": "?", "i1": "b", "i2": "h", "i4": "i", "i8": "q", "f4": "f", "f8": "d"}
_CODES |= {"u1": "B", "u2": "H", "u4": "I", "u8": "Q", "c8": "ff", "c16": "dd"}


class Break(Exception):
    """An operation cannot be deferred. The message says why.

    That covers mistakes too: the operation then runs eagerly, and the library raises its own error.
    """


class Retry(Exception):
    """An operation can be recorded after a flush or, with a place, once that operand is stored."""

    def __init__(self, place: int | None = None, is_cut: bool = False) -> None:
        self.place, self.is_cut = place, is_cut


class Step:
    """Each operand is a pending `Node`, the `Access` to a real array, or a scalar's class."""

    def __init__(self, target: Target, graph: Graph, operands: tuple[Any, ...]) -> None:
        self.target, self.graph, self.operands = target, graph, operands
        self.price: Price | None = None
        """If it is not the rule's usual one."""
        self.scalars: list[tuple[int, Convert]] = []
        self.check: Check | None = None
        self.conditions: list[Check] = []
        """Those that come from its masks, which `Rule.build` makes its `check`."""
        self.is_long = False
        """Whether a chain is past half of what a kernel takes."""

    def is_scalar(self, place: int) -> bool:
        return isinstance(self.operands[place], type)

    def kind(self, place: int) -> DType | type:
        """An array's dtype, or a scalar's class."""
        operand = self.operands[place]
        return operand if self.is_scalar(place) else operand.dtype  # type: ignore[no-any-return]

    def is_plain(self, place: int) -> bool:
        operand = self.operands[place]
        return not isinstance(operand, Access) or self.graph.buffers[operand.slot].is_plain

    def shape(self, places: Iterable[int], *, may_be_scalar: bool = False) -> Shape:
        """What these operands broadcast to, if one kernel can take them all."""
        arrays = {n: self.operands[n] for n in places if not self.is_scalar(n)}
        shape = broadcast(*(x.shape for x in arrays.values()))
        may_be_scalar &= self.target.is_general
        may_be_scalar |= self.graph.traits.scalars_are_arrays
        if 0 in shape or not (shape or may_be_scalar):
            raise Break("its result is empty or 0-d")
        self.check_size(math.prod(shape))
        self.limit(arrays)
        return shape

    def check_size(self, size: int) -> None:
        if size > _LEAST_MEMORY and size > total_memory():
            raise Break("its result is larger than this machine's memory")

    def check_copy_is_in_c_order(self, place: int) -> None:
        if self.target.copies_keep_layout:
            node = self.node(place)
            strides = strides_of(node)
            steps = [abs(step) for step, n in zip(strides, node.shape, strict=True) if n > 1]
            if steps != sorted(steps, reverse=True):
                raise Break("its result may not be in C order")

    def limit(self, places: Iterable[int]) -> None:
        members = depth = 0
        for place in places:
            if isinstance(operand := self.operands[place], Node):
                members |= operand.members
                if operand.depth > depth:
                    depth = operand.depth
        if not members:
            self.is_long = False
            return
        graph = self.graph
        if not graph.fits(members) or depth >= MAX_DEPTH:
            raise Retry(None, True)
        limits, cost = graph.limits, graph.cost(members)
        self.is_long = 2 * cost > limits.cost or 2 * depth > MAX_DEPTH
        graph.length = max(graph.length, cost / limits.loop, depth / LOOP_DEPTH)

    def unselect(self) -> Node:
        """Put the whole values in place of operands that one mask has selected, and return that."""
        places = [n for n, x in enumerate(self.operands) if isinstance(x, Select)]
        first = self.operands[places[0]]
        mask: Node = first.args[1]
        row = len(first.shape) - first.axis - len(mask.shape)
        for n, x in enumerate(self.operands):
            if n in places and len(x.shape) == len(first.shape):
                self.require_mask(n, mask, first.axis)
            elif n in places or not (self.is_scalar(n) or self.fits_rows(n, row)):
                raise Retry(places[0])
        self.operands = tuple(x.args[0] if n in places else x for n, x in enumerate(self.operands))
        return mask

    def require_mask(self, place: int, mask: Node, axis: int) -> None:
        """An operand has to be a selection by this mask, or by one that equals it."""
        selection = self.operands[place]
        leaves = equal_if(mask, selection.args[1]) if selection.axis == axis else None
        if leaves is None or (leaves and not self.graph.traits.is_memory):
            raise Retry(place)
        if leaves:
            self.conditions.append(partial(_check_equal, leaves, place))

    def fits_rows(self, place: int, axes: int) -> bool:
        """Whether an array is the same for each selected element, or row of so many axes."""
        x = self.operands[place]
        is_row = len(x.shape) <= axes and not self.node(place).order
        return not x.shape or (is_row and self.target.array_class is np.ndarray)

    def widened(self, mask: Node, shape: Shape, axis: int = 0) -> Node:
        """A mask of the axes from this one on, for all elements of the shape."""
        if len(shape) == len(mask.shape):
            return mask
        count = len(shape) - axis - len(mask.shape)
        return self.graph.spread(self.graph.view(mask, index((..., *[None] * count))), shape)

    def node(self, place: int, dtype: DType | None = None) -> Node:
        """An operand's value, in this dtype."""
        operand = self.operands[place]
        if type(operand) is Access:
            operand = self.graph.load(operand)
        elif dtype is not None and isinstance(operand, type):
            return self.scalar(place, dtype, packer(operand, dtype))
        if dtype is None or dtype is operand.dtype:
            return operand  # type: ignore[no-any-return]
        return self.graph.cast(operand, dtype)

    def scalar(self, place: int, dtype: DType, convert: Convert) -> Node:
        self.scalars.append((place, convert))
        return self.graph.scalar(dtype)


def _check_equal(leaves: Any, place: int, recorder: Any, operands: tuple[Any, ...]) -> None:
    if not all(recorder.are_equal(*pair) for pair in leaves):
        raise Retry(place)


class Builds:
    """What the tree needs of a rule."""

    writes = False
    """Whether the first operand is where the result goes."""
    price: Price | None = Price()
    """None if the library makes no pass over memory for it."""

    def build(self, step: Step, params: Any) -> Node | None:
        """The value, or None after a write to an array."""
        raise NotImplementedError


class _View(Builds):
    price = None

    def build(self, step: Step, move: Any) -> Node:
        graph, whole = step.graph, step.node(0)
        step.limit([0])
        if move.kind == "attribute" and move.detail in ("real", "imag"):
            real, part = np.finfo(whole.dtype).dtype, OPERATIONS[move.detail]
            return graph.add(Apply, real, whole.shape, (whole,), whole.order, part, is_array=True)
        try:
            view = graph.view(whole, move)
            if move.kind == "call" and not step.target.has_numpy_s_views:
                moved(step.target.outline(whole.dtype, whole.shape), move)
        except (IndexError, ValueError, TypeError, OverflowError):
            raise Break("the index does not fit") from None
        if not view.size:
            raise Break("the view is empty")
        return view


class _Settle(Builds):
    """Storing a pending value in an array that was made for it."""

    writes, price = True, None

    def build(self, step: Step, params: Any) -> None:
        step.graph.write(*step.operands)


VIEW, SETTLE = _View(), _Settle()


def broadcast(*shapes: Shape) -> Shape:
    try:
        return maps.broadcast(*shapes)
    except (ValueError, RuntimeError):
        raise Break(f"the shapes {' and '.join(map(str, shapes))} do not broadcast") from None


@lru_cache
def packer(cls: type, dtype: DType) -> Convert:
    """From a scalar of this class to its bytes. It raises for a value that needs the library."""
    pack = struct.Struct("=" + _CODES[dtype.str[1:]]).pack
    if (dtype.kind == "b" and cls is not int) or (dtype.kind == "f" and SCALAR_KINDS[cls] in "bf"):
        return pack

    def whole(value: Any) -> bytes:
        if SCALAR_KINDS[cls] == "f" and not value.is_integer():
            raise Break(f"it rounds a scalar to {dtype}")
        return pack(int(value))

    def inexact(value: Any) -> bytes:
        if is_integer and not -(2**53) <= int(value) <= 2**53:
            raise Break("NumPy's functions differ in how they round or refuse so large an integer")
        return pack(value.real, value.imag) if is_complex else pack(value)

    is_integer, is_complex = SCALAR_KINDS[cls] in "iu", dtype.kind == "c"
    return whole if dtype.kind in "iu" else inexact
