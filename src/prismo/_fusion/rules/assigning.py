"""Basic indices, and the rule for assignment."""

from types import EllipsisType, NoneType
from typing import Any

import numpy as np

from ..ir.maps import Access, DType
from ..ir.nodes import Node, View
from ..trace.backlog import span
from ..trace.classes import INTEGERS, SCALAR_KINDS
from ..trace.recorder import Recorder
from ..trace.step import Break, Step, broadcast
from .base import Rule

_BOUNDS = INTEGERS | {NoneType}


def written(step: Step, node: Node, is_output: bool = False) -> Node | None:
    out = step.operands[0]
    node = step.graph.cast(node, out.dtype)
    if isinstance(out, Node):
        is_own = node.order == out.order and not isinstance(node, View)
        return node if is_own else step.graph.laid_out(node, out.order)
    if not step.graph.buffers[out.slot].is_writable:
        raise Break("the array is read-only, or its elements overlap")
    step.graph.write(out, node, is_output)
    return None


def check_cast(source: DType, target: DType) -> None:
    if source.kind == "c" and target.kind not in "cb":
        raise Break("it discards an imaginary part")


def basic(key: Any) -> tuple[Any, ...] | None:
    """The parts of an index, if they are only integers, slices, None and the ellipsis."""
    parts = key if type(key) is tuple else (key,)
    for part in parts:
        cls = type(part)
        if cls is slice:
            if not (
                type(part.start) in _BOUNDS
                and type(part.stop) in _BOUNDS
                and type(part.step) in _BOUNDS
            ):
                return None
        elif cls not in _BOUNDS and cls is not EllipsisType:
            return None
    return parts


def picks_element(parts: tuple[Any, ...], ndim: int) -> bool:
    return len(parts) == ndim and INTEGERS.issuperset(map(type, parts))


class _Assign(Rule):
    """``view[...] = value``."""

    writes = is_positional = True

    def _build(self, step: Step, params: Any) -> Node | None:
        out, value = step.operands
        if 0 in out.shape:
            raise Break("it assigns to no elements")
        if not step.is_scalar(1) and broadcast(value.shape, out.shape) != out.shape:
            raise Break(f"the shape {value.shape} does not broadcast to {out.shape}")
        if (
            isinstance(value, Access)
            and not step.target.buffers_copies
            and len(out.shape) == len(value.shape) == 1
            and abs(out.strides[0]) != abs(value.strides[0])
        ):
            step.check = _check_apart
        return written(step, assigned(step, 1, out.dtype))


def assigned(step: Step, place: int, dtype: DType) -> Node:
    """An operand that is to be assigned to an array of this dtype."""
    value = step.operands[place]
    if step.is_scalar(place):
        if SCALAR_KINDS[value] == "c" and dtype.kind in "iuf":
            raise Break(f"it rounds a scalar to {dtype}")
        return step.node(place, dtype)
    check_cast(value.dtype, dtype)
    if not value.shape and dtype.kind in "iu" and not np.can_cast(value.dtype, dtype):
        raise Break(f"NumPy checks that a single value fits in {dtype}")
    step.limit([place])
    return step.node(place)


def _check_apart(recorder: Recorder, operands: tuple[Any, ...]) -> None:
    ends = []
    for array in map(recorder.keep, operands):
        form, address = recorder.target.form(array), recorder.target.address(array)
        ends += [address + n for n in span(form)]
    if ends[0] < ends[3] and ends[2] < ends[1]:
        raise Break("NumPy copies between such overlapping views without a buffer")


ASSIGN = _Assign("assignment")


def view_of(array: Any, parts: tuple[Any, ...]) -> Any:
    """The place that a basic index assigns to; None if the index does not fit."""
    try:
        # With an ellipsis, even one element is a view.
        return array[parts if Ellipsis in parts else (*parts, Ellipsis)]
    except (IndexError, ValueError, OverflowError):
        return None
