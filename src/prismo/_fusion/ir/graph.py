"""The values and the writes that are pending."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, Final, NamedTuple, TypeAlias, TypeVar

import numpy as np

from . import nodes
from .maps import (
    BOOL,
    Access,
    DType,
    Form,
    Move,
    Shape,
    broadcast,
    counting,
    extent,
    geometry,
    is_turned,
    outline,
    packed,
)
from .nodes import Draft, Node, Reduction
from .operations import COMBINERS, COSTLY, OPERATIONS, cast_errors

N = TypeVar("N", bound=Node)

MAX_DEPTH, _VIEW_DEPTH = 2048, 16
"""The passes recurse through views, so each counts as so many operations in a row."""


class Limits(NamedTuple):
    """What one kernel takes. These bound the time to compile it, and the size of its arguments."""

    cost: int
    loads: int
    outputs: int
    loop: int
    """The cost after which a loop's next turn begins a new kernel, so that its kernels repeat."""
    scalars: int = 1 << 16
    """In words of 8 bytes."""


class Traits(NamedTuple):
    """The capabilities of a target that the graph and its passes depend on."""

    limits: Limits = Limits(cost=160, loads=32, outputs=12, loop=160)
    keeps_layout: bool = False
    """Whether a result's axes lie in memory as its operands' do, and not always in C order."""
    is_memory: bool = False
    """Whether kernels take an array as bytes in the host's memory."""
    keeps_order: bool = False
    """Whether a reduction takes NumPy's steps, in NumPy's order."""
    reports_errors: bool = False
    """Whether the library warns of a division by zero, an overflow or an invalid value."""
    scalars_are_arrays: bool = False
    """Whether a single value is a 0-d array, which stays on the device."""
    launches_are_passes: bool = False
    """Whether each launch goes through memory, so that a plan should have few, as on a GPU."""
    writes_anew: bool = False
    """Whether what a kernel writes goes to new memory, and so cannot spoil what it reads."""


class Write(NamedTuple):
    target: Access
    value: Node
    is_output: bool = False
    """Whether the operation itself writes there, and so does even if it reports an error."""


class Place:
    """A statement of the user's."""

    __slots__ = "filename line module".split()

    def __init__(self, filename: str, line: int, module: str) -> None:
        self.filename: Final = filename
        self.line: Final = line
        self.module: Final = module


_LOADS = nodes.Read, nodes.Reduce
NOWHERE = Place("<unknown>", 0, "")
_Chain: TypeAlias = "tuple[Node, Place, _Chain] | None"


class Graph:
    """What has been recorded since the last flush. An operation adds to a copy."""

    __slots__ = """_costly _current _fallible _loads _mask _scalars _wide_scalars buffers extents
        joins length limits nodes place scalars traits writes""".split()

    def __init__(self, traits: Traits) -> None:
        self.traits, self.limits = traits, traits.limits
        self.buffers: tuple[Form, ...] = ()
        self.extents: tuple[tuple[int, int], ...] = ()
        self.writes: tuple[Write, ...] = ()
        self.scalars = self.nodes = self.joins = 0
        self.place = NOWHERE
        """Where the nodes that are being added come from."""
        self.length = 0.0
        """That of its longest chain, as a share of what a loop may put in one kernel."""
        self._loads = self._costly = self._scalars = self._wide_scalars = 0
        self._current: dict[Access, Node] = {}
        self._fallible: _Chain = None  # The copies share it.
        self._mask: Node | None = None

    def copy(self) -> Graph:
        new = Graph.__new__(Graph)  # `copy.copy` takes ten times as long.
        new.traits, new.limits, new.place = self.traits, self.limits, self.place
        new.buffers, new.extents, new.writes = self.buffers, self.extents, self.writes
        new.scalars, new.nodes, new.length = self.scalars, self.nodes, self.length
        new._loads, new._costly, new._mask = self._loads, self._costly, self._mask
        new._scalars, new._wide_scalars = self._scalars, self._wide_scalars
        new._current, new._fallible, new.joins = self._current, self._fallible, self.joins
        return new

    def buffer(self, form: Form) -> Access:
        self.buffers += (form,)
        self.extents += (extent(form.shape, form.strides, form.dtype.itemsize),)
        return Access(len(self.buffers) - 1, form.dtype, form.shape, form.strides)

    def write(self, target: Access, node: Node, is_output: bool = False) -> None:
        self.writes += (Write(target, node, is_output),)
        self._current = {}

    @property
    def can_fail(self) -> bool:
        return self._fallible is not None

    def fallible(self) -> dict[Node, Place]:
        """The nodes for which the library may report an error, needed or not, in their order."""
        found, link = [], self._fallible
        while link is not None:
            node, place, link = link
            found.append((node, place))
        return dict(reversed(found))

    def set_fallible(self, places: dict[Node, Place]) -> None:
        """For a copy that answers for only these of the errors."""
        self._fallible = None
        for node, place in places.items():
            self._fallible = node, place, self._fallible

    def add(
        self,
        cls: type[N],
        dtype: DType,
        shape: Shape,
        args: tuple[Node, ...] = (),
        order: Shape = (),
        *own: object,
        time: int | None = None,
        is_array: bool | None = None,
    ) -> N:
        """`own` has the fields that the class adds."""
        node: Any = Draft()
        members = bit = 1 << self.nodes
        node.serial = self.nodes = self.nodes + 1
        node.dtype, node.shape, node.args = dtype, shape, args
        node.order = order if order and self.traits.keeps_layout else ()
        node.time = len(self.writes) if time is None else time
        if is_array is None:
            is_array = shape != () or self.traits.scalars_are_arrays
        node.is_array, depth = is_array, 0
        if cls is nodes.Choice:  # A kernel computes only one of them.
            members |= max((arg.members for arg in args[1:]), key=self.cost)
            depth = max(arg.depth for arg in args)
        elif args and cls is not nodes.Reduce:
            for arg in args:
                members |= arg.members
                if arg.depth > depth:
                    depth = arg.depth
        node.members, node.depth = members, depth + (_VIEW_DEPTH if cls is nodes.View else 1)
        if cls is nodes.Apply:
            (node.operation,) = own
            if node.operation.weight > 1:
                self._costly |= bit
        elif cls is nodes.Scalar:
            (node.source,) = own
            self._scalars |= bit
            if dtype.itemsize > 8:
                self._wide_scalars |= bit
        elif cls is nodes.Load:
            (node.access,) = own
            self._loads |= bit
        else:
            for name, value in zip(cls.own, own, strict=True):
                setattr(node, name, value)
            if issubclass(cls, _LOADS):
                self._loads |= bit
        node.__class__ = cls
        if args and self.traits.reports_errors and node.errors():
            self._fallible = node, self.place, self._fallible
        return node  # type: ignore[no-any-return]

    def load(self, access: Access) -> Node:
        """What it holds now."""
        if (node := self._current.get(access)) is None:
            order = self._order_of(access.shape, access.strides)
            node = self.add(nodes.Load, access.dtype, access.shape, (), order, access)
            self._current = self._current | {access: node}
        return node

    def counter(self, shape: Shape, strides: Shape) -> nodes.Load:
        return self.add(nodes.Load, (one := counting(shape, strides)).dtype, shape, (), (), one)

    def scalar(self, dtype: DType) -> Node:
        self.scalars += 1
        return self.add(nodes.Scalar, dtype, (), (), (), self.scalars - 1)

    def constant(self, value: object, dtype: DType) -> Node:
        return self.add(nodes.Scalar, dtype, (), (), (), np.asarray(value, dtype).tobytes())

    def apply(self, name: str, dtype: DType, shape: Shape, args: tuple[Node, ...]) -> Node:
        operation, order = OPERATIONS[name], _order(args, shape)
        if self._mask is not None and args[0].dtype.kind in operation.errors:
            values, count = operation.harmless, len(operation.harmless)
            args = (*map(self._spared, args, values), *args[count:])
            shape = self._mask.shape
        return self.add(nodes.Apply, dtype, shape, args, order, operation)

    def compute(self, name: str, *args: Node, dtype: DType | None = None) -> Node:
        """An operation whose result has the last argument's dtype, unless another is given."""
        shape = broadcast(*[arg.shape for arg in args])
        return self.apply(name, args[-1].dtype if dtype is None else dtype, shape, args)

    def cast(self, node: Node, dtype: DType, *, copy: bool = False) -> Node:
        if node.dtype == dtype and not copy:
            return node
        if self._mask is not None and node.shape and cast_errors(node.dtype, dtype):
            node = self._spared(node, 1)
        return self.add(nodes.Cast, dtype, node.shape, (node,), _order((node,), node.shape))

    @contextmanager
    def only_where(self, mask: Node | None) -> Iterator[None]:
        """What is added is needed only there, and so must meet no error elsewhere."""
        self._mask = mask if self.traits.reports_errors else None
        try:
            yield
        finally:
            self._mask = None

    def _spared(self, node: Node, value: float) -> Node:
        assert self._mask is not None
        is_spared = all(arg.name == "spare" and arg.args[0] is self._mask for arg in node.args)
        if is_spared and value == 1 and node.name in ("square", "multiply", "divide"):
            return node  # Elsewhere it is 1 already.
        return self.compute("spare", self._mask, node, self.constant(value, node.dtype))

    def spread(self, node: Node, shape: Shape) -> Node:
        """The value, broadcast."""
        return self.add(nodes.Cast, node.dtype, shape, (node,))

    def selected(self, values: Node, mask: Node, axis: int = 0) -> Node:
        args = values, mask
        return self.add(nodes.Select, values.dtype, values.shape, args, (), axis, is_array=False)

    def laid_out(self, node: Node, order: Shape, *, is_array: bool | None = None) -> Node:
        """The same value in an array of its own."""
        return self.add(nodes.View, node.dtype, node.shape, (node,), order, None, is_array=is_array)

    def view(self, whole: Node, move: Move) -> Node:
        """It moves no data. If `move` is a reshape, the caller has seen to it that NumPy's can."""
        shape, strides, _ = geometry(whole.shape, whole.strides(), move)
        order = self._order_of(shape, strides)
        return self.add(nodes.View, whole.dtype, shape, (whole,), order, move, is_array=True)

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
            self.add(nodes.View, x.dtype, shape, (x,), (), Move("extend", (axis, start, ends[-1])))
            for x, start in zip(parts, (0, *ends), strict=False)
        ]
        args, self.joins = (counter, *placed), self.joins + 1
        return self.add(nodes.Choice, parts[0].dtype, shape, args, (), counter.access, ends)

    def reduce(self, name: str, node: Node, axes: Shape, *, is_mean: bool = False) -> nodes.Reduce:
        shape = tuple(1 if axis in axes else n for axis, n in enumerate(node.shape))
        selects = isinstance(node, nodes.Select)
        reduction = Reduction(COMBINERS[name], node.shape, axes, node.order, selects, is_mean)
        order = self._order_of(shape, node.form().strides)
        return self.add(nodes.Reduce, node.dtype, shape, (node,), order, reduction)

    def fits(self, members: int) -> bool:
        """Whether one kernel can compute all these nodes."""
        limits, count = self.limits, members.bit_count()
        if count <= limits.loads and 2 * count <= limits.scalars:
            return count * (1 + COSTLY) <= limits.cost or self.cost(members) <= limits.cost
        loads = (members & self._loads).bit_count()
        words = (members & self._scalars).bit_count() + (members & self._wide_scalars).bit_count()
        is_small = loads <= limits.loads and words <= limits.scalars
        return is_small and self.cost(members) <= limits.cost

    def cost(self, members: int, costly: int = COSTLY) -> int:
        return members.bit_count() + costly * (members & self._costly).bit_count()

    @property
    def costly(self) -> int:
        """How many of its operations are calls of functions."""
        return self._costly.bit_count()

    def _order_of(self, shape: Shape, strides: Shape) -> Shape:
        return strides if self.traits.keeps_layout and is_turned(shape, strides) else ()


def _order(args: tuple[Node, ...], shape: Shape) -> Shape:
    """NumPy's choice of layout, which decides the order of a sum and which reshapes are views."""
    for arg in args:
        if arg.order:
            return _common_order(shape, *[(x.shape, x.order or nodes.strides_of(x)) for x in args])
    return ()


@lru_cache(maxsize=1024)
def _common_order(shape: Shape, *operands: tuple[Shape, Shape]) -> Shape:
    models = []
    for own, strides in operands:
        small = tuple(min(length, 2) for length in own)
        models.append(outline(small, strides) if any(strides) else np.zeros((), BOOL))
    models.append(outline(tuple(min(length, 2) for length in shape)))
    types = [*(model.dtype for model in models), BOOL]
    result = np.nditer([*models, None], ["zerosize_ok"], op_dtypes=types).operands[-1]
    return () if result.flags.c_contiguous else packed(BOOL, shape, result.strides).strides
