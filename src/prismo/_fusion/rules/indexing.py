"""The rules for masks, for integer arrays as indices, and for single elements."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._selection.data import to_numpy
from .. import costs
from ..costs import Price
from ..ir.maps import BOOL, INDEX, Access, Shape, index
from ..ir.nodes import Gather, Node, Select
from ..targets.base import Target
from ..trace import sampling
from ..trace.classes import ARRAYS, INTEGERS
from ..trace.pending import Pending
from ..trace.recorder import Recorder
from ..trace.step import Break, Retry, Step, broadcast
from .arguments import General, order_of, small
from .assigning import assigned, basic, written
from .base import ANOTHER_S, Rule
from .registry import register

_ONLY_ELEMENTWISE = "this backend's kernels take no index but integers and slices"


def is_mask(key: Any) -> bool:
    described = (key.node or key.array) if type(key) is Pending else key
    return (_is_plain(described) or isinstance(described, Node)) and described.dtype == BOOL


def is_sparse(recorder: Recorder, array: Any, mask: Any, *, writes: bool = False) -> bool:
    """Whether NumPy goes through a mask sooner than a kernel, with no work to finish first."""
    array, mask = (x.array if type(x) is Pending else x for x in (array, mask))
    if not (recorder.floor and type(array) is type(mask) is np.ndarray and mask.size):
        return False
    return (
        recorder.is_current(mask)
        and sampling.share(mask) < costs.SPARSE
        and (recorder.is_untouched(array) if writes else recorder.is_current(array))
    )


def _is_plain(value: Any) -> bool:
    return (cls := type(value)) in ARRAYS and cls is ARRAYS[cls].array_class


class _Element(Rule):
    """A copy of a 0-d view."""

    def _build(self, step: Step, params: Any) -> Node:
        if not step.target.is_general:
            raise Break("it reads one element")
        return step.graph.laid_out(step.node(0), ())


class _Select(Rule):
    """``x[mask]``. Its size is unknown, so it stays spread over the mask's shape."""

    price = Price(element=1)

    def _build(self, step: Step, params: Any) -> Node:
        if not (step.target.is_general and step.target.takes_indices):
            raise Break(_ONLY_ELEMENTWISE)
        x, mask = step.node(0), step.node(1)
        if x.shape != mask.shape or not (x.shape and step.is_plain(0)):
            raise Break("the mask has another shape than the array")
        step.shape([0, 1])
        return step.graph.selected(x, mask)


class _AssignWhere(Rule):
    """``x[mask] = value``, for one value, or for one that was selected by the same mask."""

    writes, price, takes_selections = True, Price(element=1), True

    def _build(self, step: Step, params: Any) -> Node | None:
        if not step.target.is_general:
            raise Break(_ONLY_ELEMENTWISE)
        graph, out, given = step.graph, step.operands[0], step.operands[2]
        if isinstance(step.operands[1], Select):
            raise Retry(1)
        mask = step.node(1)
        if not mask.shape or out.shape[: len(mask.shape)] != mask.shape or 0 in out.shape:
            raise Break("the mask has another shape than the array")
        step.limit([1, 2])
        if isinstance(given, Select):
            if given.args[1] is not mask or mask.shape != out.shape:
                raise Retry(2)
            step.operands = (out, mask, given.args[0])
        elif not step.is_scalar(2) and given.shape:
            raise Break("how many values it takes depends on the mask")
        with graph.only_where(mask):
            value = graph.cast(assigned(step, 2, out.dtype), out.dtype)
        mask = (
            graph.view(mask, index((..., *[None] * (len(out.shape) - len(mask.shape)))))
            if mask.shape != out.shape
            else mask
        )
        return written(step, graph.compute("where", mask, value, step.node(0)))


class _Gather(Rule):
    """The first operand, with the others as the indices of some of its axes."""

    price = Price(element=1)

    def _build(self, step: Step, params: Any) -> Node:
        axes, is_in_order = params
        graph, (table, *_) = step.graph, step.operands
        if not (step.target.is_general and step.is_plain(0)):
            raise Break(_ONLY_ELEMENTWISE)
        step.limit(range(1, len(step.operands)))
        indices = [step.node(place) for place in range(1, len(step.operands))]
        picked = broadcast(*(x.shape for x in indices))
        others = [axis for axis in range(len(table.shape)) if axis not in axes]
        # The indices' axes take their place if they are neighbours, and otherwise come first.
        first = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
        shape, strides = ([part[axis] for axis in others] for part in (table.shape, table.strides))
        shape[first:first], strides[first:first] = picked, [0] * len(picked)
        if 0 in shape:
            raise Break("its result is empty")
        step.check_size(math.prod(shape))
        offset: Node | None = graph.counter(tuple(shape), tuple(strides)) if others else None
        for axis, x in zip(axes, indices, strict=True):
            term = self._offset(step, x, table.shape[axis], table.strides[axis])
            term = graph.view(term, index((..., *[None] * (len(others) - first))))
            offset = term if offset is None else graph.compute("add", offset, term)
        assert offset is not None
        order = (
            () if is_in_order or not graph.traits.keeps_layout else self._order(step, axes, indices)
        )
        return graph.add(Gather, table.dtype, tuple(shape), (offset,), order, table)

    def _offset(self, step: Step, x: Node, length: int, stride: int) -> Node:
        graph = step.graph
        if step.target.wraps_indices:
            x = graph.compute("wrapped", graph.cast(x, INDEX), graph.constant(length, INDEX))
            return graph.compute("multiply", x, graph.constant(stride, INDEX))
        x, (zero, end, last) = (
            graph.cast(x, INDEX),
            (graph.constant(n, INDEX) for n in (0, length, length - 1)),
        )
        x = graph.compute(
            "where", graph.compute("less", x, zero, dtype=BOOL), graph.compute("add", x, end), x
        )
        # The indices have been checked. This is for a thread that changes them meanwhile.
        x = graph.compute("minimum", graph.compute("maximum", x, zero), last)
        return graph.compute("multiply", x, graph.constant(stride, INDEX))

    def _order(self, step: Step, axes: tuple[int, ...], indices: list[Node]) -> Shape:
        table: Access = step.operands[0]
        key: list[Any] = [slice(None)] * len(table.shape)
        for axis, x in zip(axes, indices, strict=True):
            key[axis] = small(x) * 0
        return order_of(step, small(step.node(0))[tuple(key)])


ELEMENT, SELECT, ASSIGN_WHERE = _Element("getitem"), _Select("getitem"), _AssignWhere("setitem")
_GATHER = _Gather("getitem")


def gather(recorder: Recorder, array: Any, key: Any, is_in_order: bool = False) -> Any:
    """``array[key]``, if the key has integer arrays and otherwise only integers and slices."""
    array = recorder.keep(array)
    recorder.refusal = "kernels do not take this index"
    if (target := _gathering(array)) is None:
        return None
    # CuPy's indices wrap around, so their values are not needed yet.
    wraps = target.wraps_indices
    parts = [
        part if wraps and _is_waiting(part) else recorder.keep(part)
        for part in (key if type(key) is tuple else (key,))
    ]
    places = [n for n, part in enumerate(parts) if type(part) in (type(array), Pending)]
    operands = [parts[n] for n in places]
    indices: list[Any] = [x.node if type(x) is Pending else x for x in operands]
    plain = tuple(slice(None) if n in places else part for n, part in enumerate(parts))
    if not (indices and basic(plain)) or any(part is None for part in plain):
        return None
    if not all(
        x.dtype.kind in "iu" and x.dtype != np.uint64 and x.shape and x.size for x in indices
    ):
        return None
    # An integer counts as an index array for where the result's axes go.
    advanced = [n for n, part in enumerate(parts) if n in places or type(part) in INTEGERS]
    is_spread = advanced[-1] - advanced[0] >= len(advanced)
    if is_spread and (len(advanced) > len(places) or Ellipsis in plain):
        return None
    try:
        table = array[plain]
    except (IndexError, ValueError):
        return None
    skipped = array.ndim - len(plain)
    axes = tuple(
        sum(1 + skipped if part is ... else type(part) is slice for part in plain[:n])
        for n in places
    )
    picked = math.prod(table.shape[axis] for axis in axes)
    if not picked or max(x.size for x in indices) * (table.size // picked) < recorder.floor:
        recorder.refusal = ""
        return None
    if wraps:
        return recorder.record(_GATHER, (table, *operands), (axes, is_in_order))
    if recorder.floor and table.size // picked >= costs.LONG_ROW:
        recorder.refusal = "NumPy copies such long rows faster"
        return None
    if not all(map(recorder.is_current, indices)):
        recorder.flush()
    if not all(_is_within(x, table.shape[axis]) for x, axis in zip(indices, axes, strict=True)):
        recorder.refusal = "an index is out of range"
        return None
    return recorder.record(_GATHER, (table, *indices), (axes, is_in_order))


def _gathering(array: Any) -> Target | None:
    """The target whose kernels gather from it, if there is one."""
    if not _is_plain(array):
        return None
    target = ARRAYS[type(array)].current(array)
    return target if target.takes_indices and not target.objects_to_views(array) else None


def _is_waiting(value: Any) -> bool:
    return type(value) is Pending and value.node is not None and value.node.is_array


def _is_within(x: Any, length: int) -> bool:
    x = x if type(x) is np.ndarray else to_numpy(x)
    # Seen as unsigned, a negative number is large, so one pass is usually enough.
    if x.dtype.isnative and x.itemsize == 8 and x.view(np.uint64).max() < length:
        return True
    return -length <= int(x.min()) and int(x.max()) < length


@register("take", inputs=3)
class Take(General):
    is_positional = False

    def is_wanted(self, recorder: Recorder, args: Sequence[Any]) -> bool:
        return bool(recorder.wants(args[:1]) or recorder.wants(args[1:2]))

    def call(self, recorder: Recorder, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        is_numpy_s = self.model in (np.take, np.ndarray.take)
        if (
            len(args) not in (2, 2 + is_numpy_s)
            or options.keys() - {"axis"}
            or len(args) + len(options) > 3
        ):
            return self._refuse(recorder)
        array = recorder.keep(args[0])
        axis: Any = (*args[2:], *options.values(), None)[0]
        if (target := _gathering(array)) is None or not array.ndim:
            return self._refuse(recorder)
        if not self.is_for(target):
            return self._refuse(recorder, ANOTHER_S)
        if axis is None and (
            array.ndim == 1 or (is_numpy_s and target.storage(array).flags.c_contiguous)
        ):
            array, axis = array.reshape(-1), 0
        if type(axis) not in INTEGERS or not -array.ndim <= axis < array.ndim:
            return self._refuse(recorder)
        return gather(recorder, array, (*[slice(None)] * (axis % array.ndim), args[1]), True)
