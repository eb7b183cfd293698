"""The rules for reductions. Each follows NumPy's own steps, and so rounds as they do."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..costs import Price
from ..ir.graph import Graph
from ..ir.maps import BOOL, INDEX, DType, Move, packed
from ..ir.nodes import Node, Reduction, Select
from ..ir.operations import COMBINERS, EMPTY
from ..plan.storing import levels
from ..trace import errors
from ..trace.classes import ARRAYS
from ..trace.pending import Pending
from ..trace.recorder import Recorder
from ..trace.step import Break, Retry, Step, broadcast
from .arguments import Call, General, OnNumPy, axes_of, small
from .base import UNUSUAL_FORM
from .registry import register

_DOUBLE = np.dtype(np.float64)
Axes = tuple[int, ...]


class Reducing(General):
    names: Any = "axis", "dtype", "out", "keepdims"
    takes_subclasses = True
    takes_selections = False
    """Whether it can reduce ``x[mask]`` without knowing how many elements that has."""
    is_quick = False
    """Whether NumPy stops early, or has one pass or BLAS. A kernel beats that only by taking in
    the work that feeds it."""

    def is_wanted(self, recorder: Recorder, args: Sequence[Any]) -> bool:
        if self.is_quick and recorder.floor and args:
            x = args[0].array if type(args[0]) is Pending else args[0]
            is_numpy_s = type(x) in ARRAYS and isinstance(ARRAYS[type(x)].storage(x), np.ndarray)
            if is_numpy_s and recorder.is_current(x):
                return isinstance(self, Norm) and x.ndim > 1 and recorder.wants((x,))
        return super().is_wanted(recorder, args)

    def value(self, step: Step, call: Call) -> Node:
        x, graph = step.node(0), step.graph
        try:
            is_lossy = x.dtype.kind == "c" and np.dtype(call.get("dtype") or x.dtype).kind != "c"
        except (TypeError, ValueError):
            raise Break(UNUSUAL_FORM) from None
        if is_lossy:
            raise Break("it discards an imaginary part")
        is_selection = isinstance(x, Select)
        if is_selection and (call.get("axis") == () or x.shape != x.args[1].shape):
            raise Retry(0)
        example = self._tried(call, np.ones(2, x.dtype) if is_selection else small(x))
        if is_selection:
            with graph.only_where(mask := x.args[1]):
                values = graph.cast(x.args[0], example.dtype) if self.takes_selections else x
            node = self.of_selection(graph, values, mask, example.dtype)
            step.check = _check_strict if node.errors() & EMPTY else None
        else:
            axes = axes_of(call.get("axis", self._default_axis()), len(x.shape))
            node = graph.cast(self.reduced(graph, x, axes, example.dtype, call), example.dtype)
        shape = (
            node.shape
            if call.get("keepdims")
            else _without(x.shape, axes)
            if not is_selection
            else ()
        )
        return _finished(graph, node, (1,) * example.ndim if is_selection else shape, example)

    def _tried(self, call: Call, example: Any) -> Any:
        return call.tried(example, ddof=0, correction=0)

    def _default_axis(self) -> int | None:
        return 0 if self.name.endswith(".reduce") else None

    def reduced(self, graph: Graph, x: Node, axes: Axes, dtype: DType, call: Call) -> Node:
        """With a length of 1 for each of the axes."""
        raise NotImplementedError

    def of_selection(self, graph: Graph, x: Node, mask: Node, dtype: DType) -> Node:
        raise Retry(0)


def _check_strict(recorder: Recorder, operands: tuple[Any, ...]) -> None:
    if not recorder.is_strict and errors.filters_raise():
        raise Break("the mean of no elements would raise, whatever NumPy's errstate")


def _without(shape: tuple[int, ...], axes: Axes) -> tuple[int, ...]:
    return tuple(length for axis, length in enumerate(shape) if axis not in axes)


def _finished(graph: Graph, node: Node, shape: tuple[int, ...], example: Any) -> Node:
    if len(shape) != example.ndim:
        raise Break(UNUSUAL_FORM)
    node = graph.laid_out(node, node.order)
    view = graph.view(node, Move("reshape", shape))
    return graph.laid_out(view, view.order, is_array=isinstance(example, np.ndarray))


def _everything(x: Node) -> Axes:
    return tuple(range(len(x.shape)))


def _count(x: Node, axes: Axes) -> int:
    return math.prod(x.shape[axis] for axis in axes)


def _check_integers(x: Node, dtype: DType) -> None:
    """The MLX namespace adds or subtracts wide integers before it rounds them."""
    if x.dtype.kind in "iu" and x.dtype.itemsize >= dtype.itemsize == 4:
        raise Break("its integers may be too large for float32")


def _divided(graph: Graph, total: Node, count: float) -> Node:
    """NumPy divides in double precision, which for a small count changes nothing."""
    dtype = total.dtype
    is_exact = dtype.kind == "f" and count == int(count) < 2**24
    working = dtype if is_exact or not graph.traits.keeps_order else np.result_type(dtype, _DOUBLE)
    quotient = graph.compute("divide", graph.cast(total, working), graph.constant(count, working))
    return graph.cast(quotient, dtype)


def _squared(graph: Graph, x: Node) -> Node:
    """The square of the absolute value."""
    if x.dtype.kind != "c":
        return graph.compute("multiply", x, x)
    real = np.finfo(x.dtype).dtype
    parts = (graph.compute(name, x, dtype=real) for name in ("real", "imag"))
    return graph.compute("add", *(graph.compute("multiply", part, part) for part in parts))


def _accurate_sum(graph: Graph, x: Node, axes: Axes) -> Node:
    """For what NumPy leaves to BLAS. A long sum in sequence would lose more digits than that."""
    if (
        graph.traits.keeps_order
        and x.dtype.char in "fF"
        and levels(Reduction(COMBINERS["add"], x.shape, axes, x.order))[1] > 8
    ):
        x = graph.cast(x, np.result_type(x.dtype, _DOUBLE))
    return graph.reduce("add", x, axes)


@register("sum add.reduce", inputs=2)
class Sum(Reducing):
    takes_selections = True
    _op = "add"

    def reduced(self, graph: Graph, x: Node, axes: Axes, dtype: DType, call: Call) -> Node:
        return graph.reduce(self._op, graph.cast(x, dtype), axes)

    def of_selection(self, graph: Graph, x: Node, mask: Node, dtype: DType) -> Node:
        x = graph.cast(x, dtype)
        if dtype.kind in "biu" or not graph.traits.keeps_order:
            neutral = graph.constant(self._op == "multiply", dtype)
            return graph.reduce(self._op, graph.compute("where", mask, x, neutral), _everything(x))
        if dtype.kind == "c" or self._op != "add":
            raise Retry(0)
        return graph.reduce("add", graph.selected(x, mask), _everything(x))


@register("prod multiply.reduce", inputs=2)
class Product(Sum):
    _op = "multiply"


@register("mean", inputs=2)
class Mean(Reducing):
    takes_selections = True
    price = Price(6000)

    def reduced(self, graph: Graph, x: Node, axes: Axes, dtype: DType, call: Call) -> Node:
        if dtype.kind not in "fc":
            raise Break(f"no kernel computes it in {dtype}")
        if not graph.traits.keeps_order:
            _check_integers(x, dtype)
        return _divided(graph, graph.reduce("add", graph.cast(x, dtype), axes), _count(x, axes))

    def of_selection(self, graph: Graph, x: Node, mask: Node, dtype: DType) -> Node:
        # Only a target that reports errors can pass on NumPy's warning of an empty selection.
        if dtype.kind != "f" or (graph.traits.keeps_order and not graph.traits.reports_errors):
            raise Retry(0)
        if not graph.traits.keeps_order:
            values = graph.compute("where", mask, graph.cast(x, dtype), graph.constant(0, dtype))
            total, count = (
                graph.reduce("add", y, _everything(x)) for y in (values, graph.cast(mask, INDEX))
            )
            return graph.compute("divide", total, graph.cast(count, dtype))
        chosen = graph.selected(graph.cast(x, dtype), mask)
        return graph.reduce("add", chosen, _everything(x), is_mean=True)


@register("var std", inputs=2)
class Variance(Reducing):
    names, keywords = ("axis", "dtype", "out", "ddof", "keepdims"), ("correction",)
    price = Price(15_000, passes=4)

    def reduced(self, graph: Graph, x: Node, axes: Axes, dtype: DType, call: Call) -> Node:
        lost = call.get("correction", call.get("ddof", 0))
        is_usual = call.get("dtype") is None and not {"correction", "ddof"} <= call.keys()
        if not (
            is_usual and isinstance(lost, int | float | np.number) and 0 <= lost < _count(x, axes)
        ):
            raise Break(UNUSUAL_FORM)
        _check_integers(x, dtype)
        x = x if x.dtype.kind in "fc" else graph.cast(x, dtype)
        mean = _divided(graph, graph.reduce("add", x, axes), _count(x, axes))
        squares = _squared(graph, graph.compute("subtract", x, mean))
        variance = _divided(
            graph, graph.reduce("add", squares, axes), _count(x, axes) - float(lost)
        )
        return graph.compute("sqrt", variance) if self.name == "std" else variance


@register("min max amin amax", inputs=2)
class Extreme(Reducing):
    names = "axis", "out", "keepdims"

    def reduced(self, graph: Graph, x: Node, axes: Axes, dtype: DType, call: Call) -> Node:
        if dtype.kind == "c":
            raise Break(f"no kernel computes it for {dtype}")
        op = "minimum" if "min" in self.name or self.name == "all" else "maximum"
        return graph.reduce(op, graph.cast(x, dtype), axes)


@register("all any", inputs=2)
class Truth(Extreme):
    """The same for booleans."""

    is_quick = True


@register("minimum.reduce maximum.reduce", inputs=2)
class ByUfunc(Extreme):
    names = Reducing.names


@register("logical_and.reduce logical_or.reduce", inputs=2)
class Logical(OnNumPy, Reducing):
    is_quick = True

    def reduced(self, graph: Graph, x: Node, axes: Axes, dtype: DType, call: Call) -> Node:
        op = "minimum" if self.name == "logical_and.reduce" else "maximum"
        return graph.reduce(op, graph.cast(x, BOOL), axes)


@register("argmin argmax", inputs=2)
class Place(Reducing):
    """`argmin` and `argmax`: the first place of the extreme value, or of a NaN."""

    names, keywords, is_quick = ("axis", "out"), ("keepdims",), True

    def reduced(self, graph: Graph, x: Node, axes: Axes, dtype: DType, call: Call) -> Node:
        if x.dtype.kind == "c":
            raise Break(f"no kernel computes it for {x.dtype}")
        extreme = graph.reduce("minimum" if self.name == "argmin" else "maximum", x, axes)
        is_it = graph.compute("equal", x, extreme, dtype=BOOL)
        if x.dtype.kind == "f":
            is_it = graph.compute("bitwise_or", is_it, graph.compute("isnan", x, dtype=BOOL))
        lengths = tuple(length if axis in axes else 1 for axis, length in enumerate(x.shape))
        places = graph.counter(lengths, packed(BOOL, lengths).strides)
        found = graph.compute("where", is_it, places, graph.constant(x.size, INDEX))
        return graph.laid_out(graph.reduce("minimum", found, axes), ())


@register("count_nonzero")
class Count(Reducing):
    names, keywords, is_quick = ("axis",), ("keepdims",), True

    def reduced(self, graph: Graph, x: Node, axes: Axes, dtype: DType, call: Call) -> Node:
        # Narrow numbers are quicker to add.
        working = np.dtype(np.int32) if _count(x, axes) < 2**31 else dtype
        return graph.reduce("add", graph.cast(graph.cast(x, BOOL), working), axes)


@register("linalg.norm linalg.vector_norm")
class Norm(Reducing):
    names, is_quick = ("ord", "axis", "keepdims"), True

    def reduced(self, graph: Graph, x: Node, axes: Axes, dtype: DType, call: Call) -> Node:
        power = call.get("ord")
        is_of_matrix = self.name == "norm" and len(axes) > 1
        if is_of_matrix and power not in (None, "fro"):
            raise Break("it is a norm of matrices")
        x = x if x.dtype.kind in "fc" else graph.cast(x, dtype)
        if power in (None, "fro", 2):
            squares = _squared(graph, x)
            total = (
                graph.reduce("add", squares, axes)
                if len(axes) == 1
                else _accurate_sum(graph, squares, axes)
            )
            return graph.compute("sqrt", total)
        size = graph.compute("abs", x, dtype=dtype)
        if math.isinf(power):
            return graph.reduce("maximum" if power > 0 else "minimum", size, axes)
        if power in (0, 1):
            return graph.reduce(
                "add", size if power else graph.cast(graph.cast(x, BOOL), dtype), axes
            )
        total = graph.reduce("add", graph.compute("pow", size, graph.constant(power, dtype)), axes)
        return graph.compute("pow", total, graph.constant(np.reciprocal(power, dtype=dtype), dtype))


@register("vecdot linalg.vecdot", inputs=2)
class VectorDot(General):
    arrays, keywords = 2, ("axis",)

    def value(self, step: Step, call: Call) -> Node:
        graph, a, b = step.graph, step.node(0), step.node(1)
        axis = call.get("axis", -1)
        example = call.tried(small(a), small(b))
        if len(a.shape) == len(b.shape):
            axis = axes_of(axis, len(a.shape))[0] - len(a.shape)
        if (
            example.dtype.kind == "b"
            or (axis != -1 and len(a.shape) != len(b.shape))
            or a.shape[axis] != b.shape[axis]
        ):
            raise Break(UNUSUAL_FORM)
        shape, (a, b) = broadcast(a.shape, b.shape), (graph.cast(x, example.dtype) for x in (a, b))
        products = graph.compute(
            "multiply", graph.compute("conj", a) if a.dtype.kind == "c" else a, b
        )
        total = graph.cast(
            _accurate_sum(graph, products, axes := (axis + len(shape),)), example.dtype
        )
        return _finished(graph, total, _without(shape, axes), example)
