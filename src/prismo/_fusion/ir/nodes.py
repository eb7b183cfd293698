"""Values. None ever changes, and each is equal only to itself."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import FrozenInstanceError
from operator import attrgetter
from typing import Any, ClassVar, NamedTuple, Self

from .maps import Access, DType, Form, Move, Shape, geometry, packed
from .operations import EMPTY, Combiner, Errors, Operation, cast_errors

_SHARED = tuple("dtype shape args order serial members depth time is_array".split())


class Reduction(NamedTuple):
    combiner: Combiner
    shape: Shape
    axes: tuple[int, ...]
    order: Shape
    """Strides in whose order the elements are taken; none for C order."""
    selects: bool = False
    """Whether it takes only what a mask selects."""
    is_mean: bool = False
    """Whether it divides by how many those are."""


class Draft:
    """A node whose fields are being set. It then takes on the node's class.

    That is five times as quick as setting the fields of a frozen object one by one.
    """

    __slots__ = """access args axis counter depth dtype ends is_array is_tuple members move
        operation order reduction serial shape source time""".split()


class Node(Draft):
    __slots__ = ()
    own: ClassVar[tuple[str, ...]] = ()
    """The fields that its class adds to those here."""
    dtype: DType
    shape: Shape
    args: tuple[Node, ...]
    order: Shape
    """Strides in the order that NumPy would give the result; none for C order."""
    serial: int
    """Its number in its graph."""
    members: int
    """A bit for the serial of each node that its kernel would compute, itself included."""
    depth: int
    time: int
    """How many writes, or after lowering how many places, come before it."""
    is_array: bool
    """False if NumPy would give a scalar, and for a selection, whose size is unknown."""

    name: str
    """That of its step in a kernel's program."""

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls):
            cls.name = cls.__name__.lower()

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(f"a node's {name} cannot be changed")

    def changed(self, **fields: Any) -> Self:
        """A copy, with other values for some fields."""
        new: Any = Draft()
        for name in _SHARED + self.own:
            setattr(new, name, fields[name] if name in fields else getattr(self, name))
        new.__class__ = type(self)
        return new  # type: ignore[no-any-return]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def form(self) -> Form:
        """That of an array to hold it."""
        return packed(self.dtype, self.shape, self.order)

    def strides(self) -> Shape:
        """Those that NumPy's array would have, which for a view need not be packed."""
        return packed(self.dtype, self.shape, self.order).strides

    def errors(self) -> Errors:
        """What NumPy may report when it computes this node from its arguments."""
        return 0


class Read(Node):
    """It stands for what memory held at its `time`."""

    __slots__ = ()
    own = ("access",)
    access: Access


class Load(Read):
    __slots__ = ()


class Masked(Read):
    """A load, only where the argument is true."""

    __slots__ = ()


class Gather(Read):
    """What lies at the argument's offsets, in bytes."""

    __slots__ = ()


class Scalar(Node):
    __slots__ = ()
    own = ("source",)
    source: int | bytes
    """Its number among the call's scalars, or its value."""


class Zeros(Node):
    """An array that can be made without writing to it."""

    __slots__ = ()


class Cast(Node):
    """The argument, in this dtype and broadcast to this shape."""

    __slots__ = ()
    name = "astype"

    def errors(self) -> Errors:
        return cast_errors(self.args[0].dtype, self.dtype)


class Apply(Node):
    """An elementwise operation, whose arguments have the dtypes that it works in."""

    __slots__ = ()
    own = ("operation",)
    operation: Operation

    name = property(attrgetter("operation.name"))

    def errors(self) -> Errors:
        return self.operation.errors.get(self.args[0].dtype.kind, 0)


class View(Node):
    __slots__ = ()
    own = ("move",)
    move: Move | None
    """None for the same value in an array of its own."""

    def strides(self) -> Shape:
        if self.move is None:
            return self.form().strides
        return geometry(self.args[0].shape, self.args[0].strides(), self.move)[1]


class Choice(Node):
    """That one of the further arguments in which the first, a counter, falls."""

    __slots__ = ()
    own = ("counter", "ends")
    counter: Access
    ends: Shape


class Reduce(Node):
    """It has a length of 1 for each of the axes."""

    __slots__ = ()
    own = ("reduction",)
    reduction: Reduction

    def errors(self) -> Errors:
        errors = self.reduction.combiner.operation.errors.get(self.dtype.kind, 0)
        return errors | EMPTY * self.reduction.is_mean


class Select(Node):
    """The first argument where the second, which may have only some of its axes, is true."""

    __slots__ = ()
    own = ("axis",)
    axis: int
    """The first of those."""


class Nonzero(Node):
    """The indices at which the argument is true: a tuple of them, or those of a vector.

    No other node is computed from it.
    """

    __slots__ = ()
    own = ("is_tuple",)
    is_tuple: bool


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


def unknown(root: Node, is_known: Callable[[Node], bool]) -> Iterator[Node]:
    """What a recursive pass would visit, each after its arguments. The caller makes each known."""
    waiting = [] if is_known(root) else [(root, iter(root.args))]
    while waiting:
        for arg in waiting[-1][1]:
            if not is_known(arg):
                waiting.append((arg, iter(arg.args)))
                break
        else:
            yield waiting.pop()[0]


def from_below(root: Node) -> list[Node]:
    """All that a recursive pass would visit, each after its arguments."""
    found, seen, waiting = [], {root}, [(root, iter(root.args))]
    while waiting:
        for arg in waiting[-1][1]:
            if arg not in seen:
                seen.add(arg)
                if arg.args:
                    waiting.append((arg, iter(arg.args)))
                    break
                found.append(arg)
        else:
            found.append(waiting.pop()[0])
    return found


def in_order(roots: Iterable[Node]) -> list[Node]:
    """The nodes that are `reached`, as they were recorded."""
    return sorted(reached(roots), key=attrgetter("serial"))


def strides_of(node: Node) -> Shape:
    """Those of the array that NumPy's function would be given."""
    return node.access.strides if isinstance(node, Load) else node.strides()
