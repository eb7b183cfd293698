"""The rules for functions that NumPy writes with a few elementwise operations and slices."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..costs import Price
from ..ir.graph import Graph
from ..ir.maps import BOOL, DType, Move, index, part
from ..ir.nodes import Node
from ..trace.recorder import Recorder
from ..trace.step import Break, Step
from .arguments import Call, OnNumPy, axes_of, order_of, small
from .base import UNUSUAL_FORM
from .indexing import shape_of
from .registry import Role, register

_DOUBLE = np.dtype(np.float64)
_MAX_CHOICES = 12


def _require_kind(dtype: DType, kinds: str) -> None:
    if dtype.kind not in kinds:
        raise Break(f"no kernel computes it for {dtype}")


def _is_moderate(number: Any) -> bool:
    """Whether it is a number that no float overflows for, and neither for its inverse."""
    return type(number) in (int, float, np.float32, np.float64) and 1e-30 < abs(number) < 1e30


def _several(rule: OnNumPy, recorder: Recorder, calls: Sequence[tuple[Any, Any]]) -> Any:
    """A tuple of the results for these operands and settings, which has to hold real arrays."""
    recorder.hold_no_more()
    found = []
    for operands, settings in calls:
        found.append(rule.recorded(recorder, operands, settings, {}))
        if found[-1] is None:
            return None
    return tuple(map(recorder.keep, found))


@register("meshgrid", Role.CREATE)
class Grid(OnNumPy):
    is_positional, names, price = False, ("axis", "shape"), Price(4000)

    def is_wanted(self, recorder: Recorder, args: Sequence[Any]) -> bool:
        shapes = list(map(shape_of, args))
        are_vectors = len(args) > 1 and all(len(shape) == 1 for shape in shapes)
        return are_vectors and math.prod(shape[0] for shape in shapes) >= max(recorder.floor, 1)

    def call(self, recorder: Recorder, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        indexing = options.get("indexing", "xy")
        is_plain = type(indexing) is str and indexing in ("xy", "ij")
        if not is_plain or options.keys() - {"indexing"} or self.function is not np.meshgrid:
            return self._refuse(recorder)
        axes = [*((1, 0) if indexing == "xy" else (0, 1)), *range(2, len(args))]
        shape = tuple([shape_of(args[axis])[0] for axis in axes])
        pairs = zip(args, axes, strict=True)
        return _several(self, recorder, [((x,), (axis, shape)) for x, axis in pairs])

    def value(self, step: Step, call: Call) -> Node:
        graph, shape = step.graph, call["shape"]
        step.check_size(math.prod(shape))
        line = graph.view(step.node(0), index((..., *[None] * (len(shape) - 1 - call["axis"]))))
        return graph.laid_out(graph.spread(line, shape), ())


@register("gradient", Role.COMPUTE)
class Gradient(OnNumPy):
    """With even spacing. Each axis is recorded by itself."""

    is_positional, names, price = False, ("axis", "spacing", "edges"), Price(10_000, passes=3)

    def call(self, recorder: Recorder, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        shape, edges = shape_of(args[0]), options.get("edge_order", 1)
        if options.keys() - {"axis", "edge_order"} or type(edges) is not int or not 0 < edges < 3:
            return self._refuse(recorder)
        given = options.get("axis")
        axes = range(len(shape)) if given is None else given if type(given) is tuple else [given]
        if not all(type(n) is int and -len(shape) <= n < len(shape) for n in axes):
            return self._refuse(recorder)
        axes = [n % len(shape) for n in axes]
        spacings = args[1:] if len(args) > 2 else (args[1:] or (1.0,)) * len(axes)
        is_plain = 0 < len({*axes}) == len(axes) == len(spacings)
        if not (is_plain and all(map(_is_moderate, spacings)) and all(shape[n] > 2 for n in axes)):
            return self._refuse(recorder)
        settings = [(*pair, edges) for pair in zip(axes, spacings, strict=True)]
        if len(axes) == 1:
            return self.recorded(recorder, args[:1], settings[0], {})
        return _several(self, recorder, [(args[:1], own) for own in settings])

    def value(self, step: Step, call: Call) -> Node:
        graph, x, axis, gap = step.graph, step.node(0), call["axis"], call["spacing"]
        _require_kind(x.dtype, "fiu")
        order = order_of(step, np.empty_like(small(x)))
        x, length = x if x.dtype.kind == "f" else graph.cast(x, _DOUBLE), x.shape[axis]
        working = np.result_type(x.dtype, gap)

        def rows(start: int, count: int = 1) -> Node:
            return graph.view(x, part(axis, start, start + count))

        def slope(later: Node, earlier: Node, distance: Any) -> Node:
            change = graph.cast(graph.compute("subtract", later, earlier), working)
            return graph.compute("divide", change, graph.constant(distance, working))

        def weighted(start: int, *weights: float) -> Node:
            a, b, c = (
                graph.compute(
                    "multiply",
                    graph.constant(weight / gap, working),
                    graph.cast(rows(start + n), working),
                )
                for n, weight in enumerate(weights)
            )
            return graph.compute("add", graph.compute("add", a, b), c)

        inside = slope(rows(2, length - 2), rows(0, length - 2), 2.0 * gap)
        if call["edges"] == 1:
            first, last = (slope(rows(n + 1), rows(n), gap) for n in (0, length - 2))
        else:
            first, last = weighted(0, -1.5, 2.0, -0.5), weighted(length - 3, 0.5, -2.0, 1.5)
        parts = [graph.cast(side, x.dtype) for side in (first, inside, last)]
        return graph.laid_out(graph.joined(parts, axis), order)


@register("cross linalg.cross", Role.COMPUTE)
class Cross(OnNumPy):
    arrays, price = 2, Price(20_000, passes=5)

    def value(self, step: Step, call: Call) -> Node:
        graph, a, b = step.graph, step.node(0), step.node(1)
        if not a.shape[-1] == b.shape[-1] == 3:
            raise Break(UNUSUAL_FORM)
        _require_kind(dtype := np.promote_types(a.dtype, b.dtype), "fiu")
        shape, (a, b) = step.shape(range(2)), (graph.cast(x, dtype) for x in (a, b))

        def product(i: int, j: int) -> Node:
            left, right = (
                graph.view(x, index((..., slice(n, n + 1)))) for x, n in ((a, i), (b, j))
            )
            return graph.compute("multiply", left, right)

        pairs = (1, 2), (2, 0), (0, 1)
        parts = [graph.compute("subtract", product(i, j), product(j, i)) for i, j in pairs]
        return graph.laid_out(graph.joined(parts, len(shape) - 1), ())


@register("select", Role.COMPUTE)
class Selection(OnNumPy):
    """Its operands are the conditions, as many choices, and the default."""

    is_positional, price = False, Price(15_000, element=3)

    def is_wanted(self, recorder: Recorder, args: Sequence[Any]) -> bool:
        return bool(args and type(args[0]) in (list, tuple) and recorder.wants(args[0][:1]))

    def call(self, recorder: Recorder, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        given = *args, *options.values()
        if len(args) < 2 or len(given) > 3 or options.keys() - {"default"}:
            return self._refuse(recorder)
        conditions, choices, default = *args[:2], (*given, 0)[2]
        if (
            type(choices) not in (list, tuple)
            or not len(conditions) == len(choices) <= _MAX_CHOICES
        ):
            return self._refuse(recorder)
        return self.recorded(recorder, (*conditions, *choices, default), (), {})

    def value(self, step: Step, call: Call) -> Node:
        graph, count = step.graph, len(step.operands) // 2
        places = range(len(step.operands))
        are_masks = all(not step.is_scalar(n) and step.kind(n) == BOOL for n in range(count))
        if not (are_masks and all(map(step.is_plain, places))):
            raise Break(UNUSUAL_FORM)
        shape = step.shape(places)
        examples = [x(0) if isinstance(x, type) else np.zeros(1, x.dtype) for x in step.operands]
        dtype = call.tried(examples[:count], examples[count:-1], examples[-1]).dtype
        node = step.node(2 * count, dtype)
        for n in reversed(range(count)):
            node = graph.compute("where", step.node(n), step.node(count + n, dtype), node)
        return graph.laid_out(graph.spread(node, shape), ())


@register("nan_to_num", inputs=0)  # Its ``copy=False`` writes to its argument.
class Finite(OnNumPy):
    keywords, price = ("nan", "posinf", "neginf"), Price(10_000, passes=4)

    def value(self, step: Step, call: Call) -> Node:
        graph, x = step.graph, step.node(0)
        _require_kind(x.dtype, "f")
        if not all(n is None or (type(n) in (int, float) and abs(n) < 1e38) for n in call.values()):
            raise Break(UNUSUAL_FORM)
        special, node = np.array([np.nan, np.inf, -np.inf], x.dtype), x
        for value, substitute in zip(special, call.tried(special), strict=True):
            operands = (x,) if value != value else (x, graph.constant(value, x.dtype))
            is_it = graph.compute("isnan" if value != value else "equal", *operands, dtype=BOOL)
            node = graph.compute("blend", is_it, graph.constant(substitute, x.dtype), node)
        return graph.laid_out(node, order_of(step, call.tried(small(x))))


@register("angle")
class Angle(OnNumPy):
    price = Price(1500, element=3)

    def value(self, step: Step, call: Call) -> Node:
        graph, z = step.graph, step.node(0)
        _require_kind(z.dtype, "c")
        real = np.finfo(z.dtype).dtype
        return graph.compute("atan2", *(graph.compute(x, z, dtype=real) for x in ("imag", "real")))


@register("isclose", Role.COMPUTE)
class Close(OnNumPy):
    arrays, names, price = 2, ("rtol", "atol"), Price(15_000, passes=7)

    def value(self, step: Step, call: Call) -> Node:
        graph, a, b, shape = step.graph, step.node(0), step.node(1), step.shape(range(2))
        _require_kind(a.dtype, "f")
        bounds = call.get("rtol", 1e-5), call.get("atol", 1e-8)
        if a.dtype != b.dtype or not all(type(n) in (int, float) and 0 <= n <= 1 for n in bounds):
            raise Break(UNUSUAL_FORM)
        node = _closeness(graph, a, b, *(graph.constant(n, a.dtype) for n in bounds))
        if self.name == "isclose":
            return node
        every = graph.reduce("minimum", node, axes_of(None, len(shape)))
        single = graph.view(graph.laid_out(every, ()), Move("reshape", ()))
        return graph.laid_out(single, (), is_array=False)


def _closeness(graph: Graph, a: Node, b: Node, relative: Node, absolute: Node) -> Node:
    """NumPy hides the invalid values that come of an infinite `b`, and this meets none."""
    is_finite = graph.compute("isfinite", b, dtype=BOOL)
    finite = graph.compute("blend", is_finite, b, graph.constant(0, b.dtype))
    distance = graph.compute("abs", graph.compute("subtract", a, finite))
    bound = graph.compute("multiply", relative, graph.compute("abs", finite))
    bound = graph.compute("add", absolute, bound)
    is_near = graph.compute("less_equal", distance, bound, dtype=BOOL)
    is_same = graph.compute("equal", a, b, dtype=BOOL)
    return graph.compute("bitwise_or", graph.compute("bitwise_and", is_near, is_finite), is_same)


@register("allclose", Role.COMPUTE)
class AllClose(Close):
    is_positional = False

    def call(self, recorder: Recorder, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        result = super().call(recorder, args, options)
        return None if result is None else bool(recorder.keep(result))
