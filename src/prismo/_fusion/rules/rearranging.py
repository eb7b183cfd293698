"""The rules for functions that only rearrange elements. They move no data."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..costs import Price
from ..ir.graph import Graph
from ..ir.maps import BOOL, INDEX, Move, NotAffineError, Shape, geometry, index, part
from ..ir.nodes import Node
from ..ir.operations import STANDARD
from ..targets.base import Target
from ..trace.classes import ARRAYS, INTEGERS, SIZED
from ..trace.pending import Pending
from ..trace.recorder import Recorder
from ..trace.step import Break, Step
from .arguments import Call, General, axes_of, order_of, require_numpy, small
from .base import UNUSUAL_FORM
from .elementwise import Elementwise
from .registry import Role, register

_MAX_PARTS, _FEW_TILES = 32, 8
_PAIRED = [x for x in STANDARD.values() if x.arity == 2 and x.name != "pow"]


@register("broadcast_to expand_dims flip fliplr flipud matrix_transpose", Role.VIEW)
@register("moveaxis permute_dims squeeze swapaxes transpose", Role.VIEW)
class Viewing(General):
    """A function that gives a view. On a real array it is simply called."""

    is_positional = False

    def call(self, recorder: Recorder, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        x = args[0] if args else None
        if (
            type(x) is not Pending
            or x.node is None
            or not (x.node.shape and self.is_for(recorder.target))
        ):
            return self._refuse(recorder)
        try:
            named = tuple((name, _whole(value)) for name, value in options.items())
            move = Move("call", (self._either, tuple(map(_whole, args[1:])), named))
        except Break:
            return self._refuse(recorder)
        return recorder.view(x, move)

    def _either(self, array: Any, /, *args: Any, **options: Any) -> Any:
        """A view's geometry is found on a NumPy array."""
        function: Any = self.model if isinstance(array, np.ndarray) else self.function
        return function(array, *args, **options)


def _whole(value: Any) -> Any:
    if type(value) in (tuple, list) and INTEGERS.issuperset(map(type, value)):
        return tuple(value)
    if value is None or type(value) in INTEGERS:
        return value
    raise Break(UNUSUAL_FORM)


@register("reshape ravel", Role.VIEW)
@register("flatten")
class Reshaping(General):
    """`reshape`, `ravel` and `flatten`: a view where NumPy's is one, and otherwise a copy."""

    is_positional, names = False, ("shape",)

    def call(self, recorder: Recorder, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        x: Any = args[0] if args else None
        is_pending = type(x) is Pending and x.node is not None
        if is_pending and not x.node.is_array:
            return self._refuse(recorder)
        source = x.node if is_pending else recorder.keep(x)
        target = recorder.target if is_pending else ARRAYS.get(type(source))
        if not (target and (is_pending or type(source) is target.array_class)):
            return self._refuse(recorder)
        target = target if is_pending else target.current(source)
        if not self.is_for(target) or options.keys() - {"shape"}:
            return self._refuse(recorder)
        try:
            shape = self._shape(source.shape, tuple(map(_whole, args[1:])), options)
        except (Break, TypeError, ValueError):
            return self._refuse(recorder)
        strides = source.strides() if is_pending else target.form(source).strides
        if not self._is_view(source.shape, strides, source.dtype.itemsize, shape):
            if (
                self.name == "ravel"
                and not target.has_numpy_s_views
                and _reshapes(source.shape, strides, shape)
            ):
                return self._refuse(recorder)  # CuPy's is a view where NumPy's is not.
            return self.recorded(recorder, (x,), (shape,), {})
        if is_pending and _reshapes(source.shape, source.form().strides, shape):
            return recorder.view(x, Move("reshape", shape))
        return self._refuse(recorder)

    def _shape(self, shape: Shape, others: tuple[Any, ...], options: dict[str, Any]) -> Shape:
        if self.name == "reshape":
            return self.model(np.broadcast_to(False, shape), *others, **options).shape  # type: ignore[no-any-return]
        if others or options:
            raise Break(UNUSUAL_FORM)
        return (math.prod(shape),)

    def _is_view(self, shape: Shape, strides: Shape, size: int, new: Shape) -> bool:
        if self.name == "flatten" or not _reshapes(shape, strides, new):
            return False
        return (
            self.name == "reshape"
            or new == (1,)
            or geometry(shape, strides, Move("reshape", new))[1] == (size,)
        )

    def value(self, step: Step, call: Call) -> Node:
        return step.graph.laid_out(step.graph.reshaped(step.node(0), call["shape"]), ())


def _reshapes(shape: Shape, strides: Shape, new: Shape) -> bool:
    try:
        geometry(shape, strides, Move("reshape", new))
    except NotAffineError:
        return False
    return True


@register("copy")
class Copy(General):
    price = Price(300)

    def value(self, step: Step, call: Call) -> Node:
        x = step.node(0)
        return step.graph.laid_out(x, order_of(step, call.tried(small(x))))


@register("array", Role.CREATE)
class Array(Copy):
    names = ("dtype",)

    def value(self, step: Step, call: Call) -> Node:
        if call.get("dtype") is None:
            return super().value(step, call)
        require_numpy(step)
        if (x := step.node(0)).dtype.kind == "c":
            raise Break("it may discard an imaginary part")
        example = call.tried(small(x))
        return step.graph.laid_out(step.graph.cast(x, example.dtype), order_of(step, example))


def _flat(graph: Graph, x: Node) -> Node:
    return x if len(x.shape) == 1 else graph.reshaped(x, (x.size,))


def _integers(value: Any) -> list[int]:
    given = value if type(value) in (tuple, list) else [value]
    if not INTEGERS.issuperset(map(type, given)):
        raise Break(UNUSUAL_FORM)
    return list(map(int, given))


@register("roll")
class Roll(General):
    names, price = ("shift", "axis"), Price(8000)

    def call(self, recorder: Recorder, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if len(args) > 1 and type(shift := args[1]) is np.ndarray and self.function is np.roll:
            is_short = shift.ndim == 1 and shift.size <= 8 and shift.dtype.kind == "i"
            if is_short and recorder.is_current(shift):
                args = (args[0], shift.tolist(), *args[2:])
        return super().call(recorder, args, options)

    def value(self, step: Step, call: Call) -> Node:
        graph, whole = step.graph, step.node(0)
        example, is_flat = call.tried(small(whole)), call.get("axis") is None
        x = _flat(graph, whole) if is_flat else whole
        shifts = [0] * len(x.shape)
        for shift, axis in np.broadcast(
            _integers(call["shift"]), axes_of(call.get("axis"), len(x.shape))
        ):
            shifts[axis] += int(shift)
        for axis, (shift, length) in enumerate(zip(shifts, x.shape, strict=True)):
            if cut := -shift % length:
                x = graph.joined(
                    [graph.view(x, part(axis, *ends)) for ends in ((cut, None), (0, cut))], axis
                )
        return graph.laid_out(
            graph.reshaped(x, whole.shape) if is_flat else x, order_of(step, example)
        )


@register("concat concatenate stack", inputs=2)
@register("hstack vstack column_stack dstack")
class Join(General):
    """`concat`, `stack`, and NumPy's further ways to stack."""

    arrays, names, is_positional = 0, ("axis",), False

    def is_wanted(self, recorder: Recorder, args: Sequence[Any]) -> bool:
        parts = args[0] if args and type(args[0]) in (tuple, list) else ()
        return any(recorder.wants((x,)) for x in parts[: _MAX_PARTS + 1])

    def call(self, recorder: Recorder, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if not args or type(args[0]) not in (tuple, list) or not 0 < len(args[0]) <= _MAX_PARTS:
            return self._refuse(recorder)
        return self.recorded(recorder, tuple(args[0]), args[1:], options)

    def value(self, step: Step, call: Call) -> Node:
        graph, places = step.graph, range(len(step.operands))
        if any(
            step.is_scalar(n)
            or not step.is_plain(n)
            or not step.operands[n].shape
            or 0 in step.operands[n].shape
            for n in places
        ):
            raise Break("it is given a scalar, a subclass, or an array that is empty or 0-d")
        parts = list(map(step.node, places))
        example, axis = call.tried(list(map(small, parts))), call.get("axis", 0)
        if axis is None:
            parts, axis = [_flat(graph, x) for x in parts], 0
        if self.name == "dstack":
            parts = [graph.view(x, index((None,))) if len(x.shape) == 1 else x for x in parts]
        usual = {"hstack": int(example.ndim > 1), "column_stack": 1, "dstack": 2}
        axis = axes_of(usual.get(self.name, axis), example.ndim)[0]
        widen = index((*[slice(None)] * axis, None))
        parts = [x if len(x.shape) == example.ndim else graph.view(x, widen) for x in parts]
        if len({(*x.shape[:axis], *x.shape[axis + 1 :]) for x in parts}) > 1:
            raise Break("the shapes do not match")
        joined = graph.joined([graph.cast(x, example.dtype) for x in parts], axis)
        return graph.laid_out(joined, order_of(step, example) if graph.traits.keeps_layout else ())


@register("pad", inputs=2)
class Pad(General):
    names, keywords, price = ("pad_width", "mode"), ("constant_values",), Price(15_000)

    def value(self, step: Step, call: Call) -> Node:
        graph, x = step.graph, step.node(0)
        example, mode = call.tried(small(x), pad_width=1), call.get("mode", "constant")
        try:
            widths = np.broadcast_to(call["pad_width"], (len(x.shape), 2))
            fill = np.asarray(call.get("constant_values", 0))
        except ValueError:
            raise Break(UNUSUAL_FORM) from None
        if (
            widths.dtype.kind != "i"
            or widths.min() < 0
            or fill.ndim
            or fill.dtype.kind not in "bif"
        ):
            raise Break(UNUSUAL_FORM)
        if x.dtype.kind in "iu" and mode == "constant" and example.flat[0] != np.trunc(fill):
            raise Break(f"its value does not fit in {x.dtype}")
        for axis, (before, after) in enumerate(widths.tolist()):
            if mode == "constant":
                corner = graph.constant(example.flat[0], x.dtype)
                sides = [graph.spread(corner, _resized(x.shape, axis, n)) for n in (before, after)]
            else:
                sides = self._sides(graph, x, axis, mode, before, after)
            x = graph.joined([sides[0], x, sides[1]], axis)
        return graph.laid_out(x, order_of(step, example))

    def _sides(
        self, graph: Graph, x: Node, axis: int, mode: str, before: int, after: int
    ) -> list[Node]:
        length = x.shape[axis]
        if mode == "edge":
            edges = (graph.view(x, part(axis, *ends)) for ends in ((0, 1), (-1, None)))
            return [
                graph.spread(edge, _resized(x.shape, axis, n))
                for edge, n in zip(edges, (before, after), strict=True)
            ]
        skipped = int(mode == "reflect")
        if mode not in ("wrap", "reflect", "symmetric") or max(before, after) > length - skipped:
            raise Break(f"no kernel pads that far in the mode {mode}")
        source = x if mode == "wrap" else graph.view(x, part(axis, None, None, -1))
        ends = (length - skipped - before, length - skipped), (skipped, skipped + after)
        return [graph.view(source, part(axis, *pair)) for pair in ends]


def _resized(shape: Shape, axis: int, length: int) -> Shape:
    return (*shape[:axis], length, *shape[axis + 1 :])


@register("tril triu", Role.COMPUTE)
class Triangle(General):
    names, price = ("k",), Price(8000, element=1)

    def value(self, step: Step, call: Call) -> Node:
        graph, x, k = step.graph, step.node(0), call.get("k", 0)
        if len(x.shape) < 2 or type(k) not in INTEGERS or abs(int(k)) > max(x.shape):
            raise Break(UNUSUAL_FORM)
        example, (rows, columns) = call.tried(small(x), k=0), x.shape[-2:]
        diagonal = graph.compute("add", graph.counter((rows, 1), (1, 0)), graph.constant(k, INDEX))
        test = "less_equal" if self.name == "tril" else "greater_equal"
        is_kept = graph.compute(test, graph.counter((columns,), (1,)), diagonal, dtype=BOOL)
        kept = graph.compute("where", is_kept, x, graph.constant(0, x.dtype))
        return graph.laid_out(kept, order_of(step, example))


@register("diff")
class Difference(General):
    names = "n", "axis"

    def value(self, step: Step, call: Call) -> Node:
        graph, x = step.graph, step.node(0)
        call.tried(small(x))
        (count,), (axis,) = _integers(call.get("n", 1)), axes_of(call.get("axis", -1), len(x.shape))
        if not 0 < count < min(x.shape[axis], 7):
            raise Break(UNUSUAL_FORM)
        for _ in range(count):
            later, earlier = (graph.view(x, part(axis, *ends)) for ends in ((1, None), (0, -1)))
            x = graph.compute("not_equal" if x.dtype.kind == "b" else "subtract", later, earlier)
        return x


def _repeated(graph: Graph, x: Node, counts: Sequence[int], is_each: bool) -> Node:
    """Each element, or else the whole, so many times along each axis."""
    if min(counts) < 1:
        raise Break("its result is empty")
    pair = (slice(None), None) if is_each else (None, slice(None))
    pairs = list(zip(x.shape, counts, strict=True))
    fine = tuple(n for both in pairs for n in (both if is_each else both[::-1]))
    spread = graph.spread(graph.view(x, index(pair * len(pairs))), fine)
    return graph.reshaped(spread, tuple(map(math.prod, pairs)))


@register("tile")
class Tile(General):
    names = ("reps",)

    def value(self, step: Step, call: Call) -> Node:
        graph, x, counts = step.graph, step.node(0), _integers(call.get("reps"))
        call.tried(small(x), reps=1)
        if not counts or len(counts) > 8 or (x.order and max(counts) == 1):
            raise Break(UNUSUAL_FORM)
        if max(counts) == 1:
            step.check_copy_is_in_c_order(0)
        x = graph.view(x, index((None,) * (len(counts) - len(x.shape))))
        counts = [1] * (len(x.shape) - len(counts)) + counts
        step.check_size(x.size * math.prod(counts))
        if min(counts) < 1 or math.prod(counts) > _FEW_TILES:
            return graph.laid_out(_repeated(graph, x, counts, False), ())
        for axis, count in enumerate(counts):
            x = graph.joined([x] * count, axis)
        return graph.laid_out(x, ())


@register("repeat")
class Repeat(General):
    names, price = ("repeats", "axis"), Price(element=0.5)

    def value(self, step: Step, call: Call) -> Node:
        graph, x = step.graph, step.node(0)
        count: Any = call.get("repeats")
        if type(count) not in INTEGERS:
            raise Break(UNUSUAL_FORM)
        call.tried(small(x), repeats=1)
        step.check_size(x.size * int(count))
        x = _flat(graph, x) if call.get("axis") is None else x
        axes = axes_of(call.get("axis"), len(x.shape))
        counts = [int(count) if axis in axes else 1 for axis in range(len(x.shape))]
        return graph.laid_out(_repeated(graph, x, counts, True), ())


@register(" ".join(f"{x.name}.outer" for x in _PAIRED) + " outer", inputs=2)
class Outer(General):
    """`outer`, and a ufunc's."""

    arrays, price = 2, Price(1500)

    def is_wanted(self, recorder: Recorder, args: Sequence[Any]) -> bool:
        sizes = [x.size for x in args[:2] if type(x) in SIZED]
        return len(sizes) == 2 and math.prod(sizes) >= recorder.floor

    def value(self, step: Step, call: Call) -> Node:
        graph, a, b = step.graph, step.node(0), step.node(1)
        call.tried(small(a), small(b))
        name = self.name.removesuffix(".outer")
        if name == "outer":
            name, a, b = "multiply", _flat(graph, a), _flat(graph, b)
        step.operands = graph.view(a, index((..., *[None] * len(b.shape)))), b
        return Elementwise(name, getattr(np, name)).value(step, range(2), None)


class _Listed(Join):
    """The array that NumPy makes of a list of arrays."""

    def is_for(self, target: Target) -> bool:
        return target.array_class is np.ndarray

    def value(self, step: Step, call: Call) -> Node:
        return step.graph.laid_out(super().value(step, call), ())


LISTED = _Listed("array", np.stack, np.stack, None)
