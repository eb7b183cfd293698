"""The rules for constant arrays and ramps, which are stored only if they must be."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..costs import Price
from ..ir.maps import BOOL, INDEX, DType
from ..ir.nodes import Node, Zeros
from ..trace.classes import INTEGERS, SCALAR_KINDS
from ..trace.recorder import Recorder
from ..trace.step import Break, Step
from .arguments import Call, General, order_of, small
from .base import UNUSUAL_FORM
from .registry import Role, register

_DOUBLE = np.dtype(np.float64)
_NUMBERS = frozenset((int, float, np.int64, np.float64))


class Creating(General):
    is_positional, price = False, Price(500)
    keywords: Any = ("device",)

    def is_wanted(self, recorder: Recorder, args: Sequence[Any]) -> bool:
        return not self.name.endswith("_like") or bool(recorder.wants(args[:1]))

    def _if_large(
        self, recorder: Recorder, size: int, scalars: Any, *parts: Any, dtype: Any = None
    ) -> Any:
        if size < max(recorder.floor, 1) or self.library is None:
            return None
        # The first operand tells the recorder which library this is for.
        return self.recorded(recorder, (self.library.current(dtype).anchor(), *scalars), *parts)


@register("zeros ones full", Role.CREATE)
@register("zeros_like ones_like full_like", Role.LIKE)
class Filled(Creating):
    """`zeros`, `ones` and `full`, and the same with ``_like``."""

    names = "shape", "dtype"

    def call(self, recorder: Recorder, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        count = 1 + self.name.startswith("full")
        if len(args) < count or "shape" in options:
            return None
        first, fill, others = args[0], args[1:count], args[count:]
        if not SCALAR_KINDS.keys() >= set(map(type, fill)):
            return None
        if self.name.endswith("_like"):
            return self.recorded(recorder, (first, *fill), (None, *others), options)
        shape = first if type(first) in (tuple, list) else (first,)
        if not (shape and INTEGERS.issuperset(map(type, shape)) and min(shape) > 0):
            return None
        shape = tuple(map(int, shape))
        size, dtype = math.prod(shape), options.get("dtype", others[0] if others else None)
        return self._if_large(recorder, size, fill, (shape, *others), options, dtype=dtype)

    def value(self, step: Step, call: Call) -> Node:
        graph, model, shape = step.graph, step.node(0), call["shape"]
        if call.get("device") not in step.target.devices:
            raise Break(UNUSUAL_FORM)
        fill = [kind(1) for kind in step.operands[1:]]
        example = call.without_first().tried(small(model) if shape is None else (1,), *fill)
        shape, dtype = shape or model.shape, example.dtype
        step.check_size(math.prod(shape) * dtype.itemsize)
        if fill and not np.can_cast(np.result_type(fill[0], dtype), dtype):
            raise Break(f"its value does not fit in {dtype}")
        if self.name.startswith("zeros") and not order_of(step, example):
            return graph.add(Zeros, dtype, shape)
        value = step.node(1, dtype) if fill else graph.constant(example.flat[0], dtype)
        return graph.laid_out(graph.spread(value, shape), order_of(step, example))


def _ramp(step: Step, length: int, dtype: DType) -> tuple[Node, Node]:
    """The counter, and the first scalar plus the counter times the second."""
    graph = step.graph
    step.check_size(length * dtype.itemsize)
    counter = graph.counter((length,), (1,))
    scaled = graph.compute("multiply", graph.cast(counter, dtype), step.node(2, dtype))
    return counter, graph.compute("add", scaled, step.node(1, dtype))


@register("arange", Role.CREATE)
class Range(Creating):
    names = "length", "dtype"

    def call(self, recorder: Recorder, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        library: Any = self.library
        if not (library.has_ramps and 1 <= len(args) <= 3 and _NUMBERS.issuperset(map(type, args))):
            return None
        start, stop, gap = (0, args[0], 1) if len(args) == 1 else (*args, 1)[:3]
        is_whole = INTEGERS.issuperset(map(type, args))
        if not (gap and all(abs(x) < 2**52 for x in args)):
            return None
        with np.errstate(all="ignore"):
            if not 2 < (length := (stop - start) / gap) < 2**52 or length < recorder.floor:
                return None
            try:
                dtype: Any = np.dtype(options.get("dtype") or (INDEX if is_whole else _DOUBLE))
            except (TypeError, ValueError):
                return None
            if dtype.kind == "f":
                first, second = dtype.type(start), dtype.type(start + gap)
                # NumPy sets the second element itself, and takes the step from the first two.
                gap = second - first if library.traits.keeps_order else dtype.type(gap)
                if first + gap != second or (first == 0 and np.signbit(first)):
                    return None
                # With whole numbers that the dtype holds, nothing is rounded.
                is_exact = is_whole and 2 * max(abs(start), abs(stop)) < 2 ** np.finfo(dtype).nmant
                if not (is_exact or library.rounds_ramps_twice(dtype)):
                    return None
            elif (
                is_whole
                and dtype.kind == "i"
                and max(abs(start), abs(stop)) < np.iinfo(dtype).max // 2
            ):
                first, gap = int(start), int(gap)
            else:
                return None
        options = {name: value for name, value in options.items() if name != "dtype"}
        return self._if_large(
            recorder, count := math.ceil(length), (first, gap), (count, dtype), options
        )

    def value(self, step: Step, call: Call) -> Node:
        if (
            call.get("device") not in step.target.devices
            or call["dtype"].char == "e"
            or not call["dtype"].isnative
            or call["dtype"].itemsize > 8
        ):
            raise Break(UNUSUAL_FORM)
        return _ramp(step, call["length"], call["dtype"])[1]


@register("linspace", Role.CREATE)
class EvenlySpaced(Creating):
    names, keywords = ("num",), ("endpoint", "dtype", "device")

    def call(self, recorder: Recorder, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        count: Any = args[2] if len(args) == 3 else options.get("num")
        endpoint = options.get("endpoint", True)
        if (
            not self.library.has_ramps  # type: ignore[union-attr]
            or len(args) not in (2, 3)
            or type(count) not in INTEGERS
            or count < 2
            or type(endpoint) is not bool
        ):
            return None
        if not (_NUMBERS.issuperset(map(type, args[:2])) and all(abs(x) < 2**52 for x in args[:2])):
            return None
        start, stop = map(float, args[:2])
        if not (gap := (stop - start) / (int(count) - endpoint)):
            return None
        return self._if_large(recorder, count, (start, gap, stop), args[2:], options)

    def value(self, step: Step, call: Call) -> Node:
        graph, dtype, count = step.graph, call.tried(0.0, 1.0, num=2).dtype, int(call["num"])
        if call.get("device") not in step.target.devices:
            raise Break(UNUSUAL_FORM)
        if dtype.kind != "f":
            raise Break(f"no kernel computes it in {dtype}")
        counter, node = _ramp(step, count, _DOUBLE)
        if call.get("endpoint", True):
            is_last = graph.compute("equal", counter, graph.constant(count - 1, INDEX), dtype=BOOL)
            node = graph.compute("where", is_last, step.node(3, _DOUBLE), node)
        return graph.cast(node, dtype)
