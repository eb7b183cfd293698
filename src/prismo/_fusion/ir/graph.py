"""What a recording is made of: regions of memory, and values computed from them."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import lru_cache
from itertools import accumulate
from operator import mul
from typing import Any, TypeAlias

import numpy as np

Shape: TypeAlias = tuple[int, ...]
DType: TypeAlias = np.dtype[Any]

DTYPES = frozenset(map(np.dtype, "? i1 i2 i4 i8 u1 u2 u4 u8 f4 f8 c8 c16".split()))
BOOL = np.dtype(bool)

UNARY = frozenset(
    """abs acos acosh asin asinh atan atanh bitwise_invert ceil conj cos cosh exp expm1 floor imag
    isfinite isinf isnan log log1p log2 log10 logical_not negative positive real reciprocal round
    sign signbit sin sinh sqrt square tan tanh trunc""".split()
)
BINARY = frozenset(
    """add atan2 bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor copysign
    divide equal floor_divide greater greater_equal hypot less less_equal logaddexp logical_and
    logical_or logical_xor maximum minimum multiply nextafter not_equal pow remainder
    subtract""".split()
)
COSTLY = frozenset(
    """acos acosh asin asinh atan atan2 atanh clip cos cosh exp expm1 floor_divide hypot log log1p
    log2 log10 logaddexp nextafter pow remainder scalar_pow sin sinh tan tanh""".split()
)
COSTLY_WEIGHT = 10
"""How many plain operations one of those is worth, to run or to compile."""

# These bound the time to compile a kernel, and keep its arguments within CUDA's 4 KiB.
MAX_COST = 160
MAX_LOADS = 32


@lru_cache(maxsize=1024)
def _extent(shape: Shape, strides: Shape) -> tuple[int, int, bool]:
    """How far elements lie below and above the first, and whether they are not in C order."""
    axes = [(length, step) for length, step in zip(shape, strides, strict=False) if length > 1]
    reaches, steps = [(n - 1) * step for n, step in axes], [abs(step) for _, step in axes if step]
    below, above = -sum(n for n in reaches if n < 0), sum(n for n in reaches if n > 0)
    return below, above, steps != sorted(steps, reverse=True)


class Region:
    """The elements of one array or view.

    Two regions can overlap only if they have the same `space` and their bounds meet. With the
    same `key`, they are the same elements in the same order.
    """

    __slots__ = (
        *("address", "array", "dtype", "high", "is_turned", "key", "low", "shape", "space"),
        "strides",
    )

    def __init__(
        self,
        array: Any,
        dtype: DType,
        shape: Shape,
        *,
        space: Hashable = None,
        address: int = 0,
        strides: Shape = (),
        layout: Hashable = None,
    ) -> None:
        self.array, self.dtype, self.shape = array, dtype, shape
        self.space, self.address, self.strides = space, address, strides
        self.key = (space, address, shape, strides, dtype, layout)
        below, above, self.is_turned = _extent(shape, strides)
        self.low, self.high = address - below, address + above + dtype.itemsize

    def overlaps(self, other: Region) -> bool:
        if self.low >= other.high or other.low >= self.high or self.space != other.space:
            return False
        if type(self.array) is type(other.array) is np.ndarray:
            # This tells interleaved views apart. It says yes if that takes too long.
            return bool(np.may_share_memory(self.array, other.array, max_work=256))  # type: ignore[arg-type, unused-ignore]
        return True

    def clashes(self, other: Region) -> bool:
        """Whether writing to one, element by element, would spoil reading the other."""
        return self.overlaps(other) and self.key != other.key

    def overlaps_itself(self) -> bool:
        """Whether two indices may lead to one element, which only `as_strided` brings about."""
        reach = self.dtype.itemsize
        for stride, length in sorted(zip(map(abs, self.strides), self.shape, strict=False)):
            if length > 1 and stride < reach:
                return True
            reach += (length - 1) * stride
        return False


class Node:
    """A value. It never changes: a load stands for what its region held at its `time`.

    `op` is "load", "scalar", or an operation on `args`, which have the dtypes that it works in.
    """

    __slots__ = ("args", "dtype", "members", "op", "shape", "source", "strides", "time")

    source: Any
    """A load's region, or a scalar's value as a NumPy scalar."""
    time: int
    """How many writes were pending when a load was recorded."""

    def __init__(
        self, op: str, dtype: DType, shape: Shape, args: tuple[Node, ...], members: int
    ) -> None:
        self.op, self.dtype, self.shape, self.args = op, dtype, shape, args
        self.members = members
        """One bit for each node that this is computed from, itself included."""
        self.strides: Shape = ()
        """Strides in the order that NumPy would give the result; none for C order."""

    def loads(self) -> list[Region]:
        found, seen, waiting = [], {self}, [self]
        for node in waiting:
            if node.op == "load":
                found.append(node.source)
            for arg in node.args:
                if arg not in seen:
                    seen.add(arg)
                    waiting.append(arg)
        return found


def outline(shape: Shape, strides: Shape = ()) -> Any:
    """An array to ask about shapes and layouts. It has no memory, so never read its values."""
    one = np.empty((), BOOL)
    if not strides:
        return np.broadcast_to(one, shape)
    return np.lib.stride_tricks.as_strided(one, shape, strides, writeable=False)


def _result_strides(args: tuple[Node, ...], shape: Shape) -> Shape:
    """NumPy's choice of layout, which decides the order of a sum and which reshapes are views."""
    if not any(arg.strides for arg in args):
        return ()
    models = []
    for arg in args:
        small = tuple(min(length, 2) for length in arg.shape)
        strides = arg.source.strides if arg.op == "load" else arg.strides
        models.append(outline(small, strides) if strides else np.empty(small, BOOL))
    result = np.nditer([*models, None], ["zerosize_ok"]).operands[-1]
    if result.flags.c_contiguous or result.ndim != len(shape):
        return ()
    order = sorted(range(len(shape)), key=result.strides.__getitem__)
    inner = dict(
        zip(order, accumulate((shape[axis] for axis in order), mul, initial=1), strict=False)
    )
    return tuple(inner[axis] for axis in range(len(shape)))


class Graph:
    """The writes that are pending, in order, and the maker of the nodes that they need."""

    def __init__(self) -> None:
        self.writes: list[tuple[Region, Node]] = []
        self.count = 0
        self._loads = self._costly = self._turned = 0
        self._loads_at: dict[int, int] = {}

    def node(self, op: str, dtype: DType, shape: Shape, args: tuple[Node, ...] = ()) -> Node:
        members = 1 << self.count
        self.count += 1
        if op in COSTLY:
            self._costly |= members
        for arg in args:
            members |= arg.members
        node = Node(op, dtype, shape, args, members)
        if members & self._turned:
            node.strides = _result_strides(args, shape)
        return node

    def lay_out(self, node: Node, strides: Shape) -> Node:
        """Overrule the layout of a new node."""
        node.strides = strides
        if strides:
            self._turned |= 1 << node.members.bit_length() - 1
        return node

    def load(self, region: Region, time: int | None = None) -> Node:
        node = self.node("load", region.dtype, region.shape)
        node.source, node.time = region, len(self.writes) if time is None else time
        self._loads |= node.members
        if region.is_turned:
            self.lay_out(node, region.strides)
        self._loads_at[node.time] = self._loads_at.get(node.time, 0) | node.members
        return node

    def scalar(self, value: np.generic) -> Node:
        node = self.node("scalar", value.dtype, ())
        node.source = value
        return node

    def cast(self, node: Node, dtype: DType) -> Node:
        return node if node.dtype == dtype else self.node("astype", dtype, node.shape, (node,))

    def fits(self, members: int) -> bool:
        """Whether one kernel can compute all these nodes."""
        return self.cost(members) <= MAX_COST and (members & self._loads).bit_count() <= MAX_LOADS

    def is_recent(self, node: Node, time: int) -> bool:
        """Whether all of a value's loads are of this time, so that no write has come between."""
        return not node.members & self._loads & ~self._loads_at.get(time, 0)

    def cost(self, members: int) -> int:
        return members.bit_count() + COSTLY_WEIGHT * (members & self._costly).bit_count()

    def sliced(
        self, node: Node, shape: Shape, cut: Callable[[Region], Region], done: dict[Node, Node]
    ) -> Node:
        """A part of a value, as the same operations on that part of each region that it reads."""
        if node.op == "scalar":
            return node
        if node not in done:
            if node.op == "load":
                done[node] = self.load(cut(node.source), node.time)
            else:
                args = tuple(self.sliced(arg, shape, cut, done) for arg in node.args)
                done[node] = self.node(node.op, node.dtype, shape, args)
        return done[node]
